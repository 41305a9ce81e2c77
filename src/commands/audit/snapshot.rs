//! One ref, as every host loads it.

use crate::model::config::{self, Config, EvalFolder};
use crate::model::instructions::rules::Rulebook;
use crate::model::instructions::rules::Side;
use crate::model::instructions::{Extras, Host, Instructions, Loaded, Loading, Ref, is_prose};
use crate::score::coverage::Versions;
use crate::support::git::{FileKind, Repo};
use crate::support::path::{self, Glob};
use crate::support::yaml::Source;
use anyhow::Result;
use indexmap::IndexMap;
use std::collections::{BTreeMap, BTreeSet};

pub struct Snapshot {
    pub at: Ref,
    pub view: Instructions,
    pub hosts: Vec<Host>,
    pub loadings: Vec<Loading>,
    reports: Vec<String>,
}

impl Snapshot {
    pub fn open(repo: &Repo, folder: &EvalFolder, at: Ref) -> Result<Self> {
        let view = at.open(repo)?;
        let hosts = Host::all(&folder.config);
        let loadings = hosts.iter().map(|host| view.load(host)).collect::<Result<_>>()?;
        let files = view.tree.entries.keys();
        let reports = files.filter(|name| is_prose(name) && folder.owns(name)).cloned().collect();
        Ok(Self { at, view, hosts, loadings, reports })
    }

    /// The files that any host opens by itself, each once.
    pub fn entries(&self) -> Vec<&Loaded> {
        let files = self.loadings.iter().rev().flat_map(Loading::files);
        let by_path: BTreeMap<&str, &Loaded> = files.map(|file| (&*file.path, file)).collect();
        by_path.into_values().collect()
    }

    /// The files that any host always loads, each once.
    pub fn always(&self) -> Vec<&Loaded> {
        let files = self.loadings.iter().flat_map(|loading| &loading.always);
        let by_path: IndexMap<&str, &Loaded> = files.map(|file| (&*file.path, file)).collect();
        by_path.into_values().collect()
    }

    /// The files that a host opens by itself, or is sent to.
    pub fn reached_by(&self, host: &Host) -> Result<BTreeSet<String>> {
        Ok(self.view.routes(self.view.load(host)?.files())?.into_keys().collect())
    }

    pub(super) fn loading_of(&self, host: &str) -> Option<&Loading> {
        self.hosts.iter().position(|it| it.name == host).map(|position| &self.loadings[position])
    }

    /// Whether this host looks for a file at the root, and no other host does.
    pub(super) fn is_only_for(&self, host: &Host, file: &str) -> bool {
        let looks = |host: &Host| host.root_files().any(|name| name == file);
        self.hosts.iter().all(|other| looks(other) == (other.name == host.name))
    }

    /// The rules of all its instruction files. A run has the same ones, from its stored arm.
    pub fn rulebook(&self, extras: &Extras) -> Result<Rulebook> {
        let mut files = self.view.set(extras)?;
        files.retain(|name| {
            is_prose(name)
                && !self.reports.contains(name)
                && self.view.tree.kind(name) != Some(FileKind::Link)
        });
        let documents = files.iter().map(|name| Ok((name.as_str(), self.view.document(name)?)));
        let always: BTreeSet<&str> = self.always().into_iter().map(|it| it.path.as_str()).collect();
        Ok(Rulebook::new(documents.collect::<Result<_>>()?, |name| always.contains(name)))
    }

    /// Its rules as head's, beside those of any base.
    pub fn versions(&self, base: Option<&Self>, extras: &Extras) -> Result<Versions> {
        let (base, head) = rayon::join(
            || base.map(|it| it.rulebook(extras)).transpose(),
            || self.rulebook(extras),
        );
        Ok(Versions { base: base?, head: head? })
    }

    pub fn side<'a>(&'a self, globs: &'a [Glob]) -> Side<'a> {
        Side {
            view: &self.view,
            hosts: &self.hosts,
            loadings: &self.loadings,
            globs,
            reports: &self.reports,
        }
    }

    /// The eval folder with its configuration as it stands in this tree, or with none if that cannot
    /// be read. A change may have moved it into or out of the hidden folder.
    pub(super) fn own_folder(&self, today: &EvalFolder) -> EvalFolder {
        let beside = today.prefix.trim_end_matches(config::HIDDEN_FOLDER);
        let places =
            [today.prefix.clone(), beside.into(), path::join(beside, config::HIDDEN_FOLDER)];
        let tree = &self.view.tree;
        let file = places.iter().find_map(|dir| tree.file(&path::join(dir, config::FILE)));
        let text = file.and_then(|file| tree.text(&file).ok()).unwrap_or_default();
        let source = Source { name: today.source.name.clone(), text: text.to_string() };
        let config = Config::parse(&source).unwrap_or_default();
        EvalFolder { root: today.root.clone(), prefix: today.prefix.clone(), config, source }
    }
}
