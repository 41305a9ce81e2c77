//! One ref, as every host loads it.

use crate::model::config::{self, Config, EvalFolder};
use crate::model::instructions::rules::Rulebook;
use crate::model::instructions::rules::{Removed, Side};
use crate::model::instructions::{Host, Instructions, Loaded, Loading, Ref, is_prose};
use crate::model::pack::Task;
use crate::score::coverage::Removals;
use crate::support::git::Repo;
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

    pub(super) fn loading_of(&self, host: &str) -> Option<&Loading> {
        self.hosts.iter().position(|it| it.name == host).map(|position| &self.loadings[position])
    }

    /// Whether this host looks for a file at the root, and no other host does.
    pub(super) fn is_only_for(&self, host: &Host, file: &str) -> bool {
        let looks = |host: &Host| host.root_files().any(|name| name == file);
        self.hosts.iter().all(|other| looks(other) == (other.name == host.name))
    }

    /// Finds the checks that test each of these rules of its own.
    pub fn removals(&self, removed: Vec<Removed>, tasks: &[Task]) -> Result<Removals> {
        let mut rules = Rulebook::default();
        if tasks.iter().any(|task| task.all_quotes().next().is_some()) {
            let always = self.always().into_iter().map(|file| &file.path);
            let files: BTreeSet<&String> =
                always.chain(removed.iter().map(|it| &it.file)).collect();
            // A rule that head added may be in a file that this side lacks.
            for file in files.into_iter().filter(|file| self.view.tree.kind(file).is_some()) {
                rules.add_all(&*self.view.document(file)?);
            }
        }
        Ok(Removals::new(removed, tasks, rules))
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
