//! Arms: the instruction set at each ref, over one tree of code.

use super::rules::{self, Side};
use super::{Extras, Host, Instructions, Ref, Revision, Route, is_prose};
use crate::git::{Entry, FileKind, Repo, Tree};
use crate::{path, text};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct File {
    pub kind: FileKind,
    pub digest: String,
    /// Stored apart, under its digest.
    #[serde(skip)]
    pub bytes: Arc<[u8]>,
}

impl File {
    pub fn new(kind: FileKind, bytes: impl Into<Arc<[u8]>>) -> Self {
        let bytes = bytes.into();
        Self { kind, digest: text::digest(&bytes), bytes }
    }
}

impl PartialEq for File {
    fn eq(&self, other: &Self) -> bool {
        (self.kind, &self.digest) == (other.kind, &other.digest)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Arm {
    #[serde(flatten)]
    pub origin: Ref,
    pub files: BTreeMap<String, File>,
    /// Those of the files that are instructions only at another ref of the run.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub borrowed: BTreeSet<String>,
    /// The paths at which any arm of the run has a named skill installed. They are no files of the user's.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub installed: BTreeSet<String>,
    pub facts: Facts,
}

/// What scoring needs to know about an arm, as the provider's host sees it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Facts {
    /// The size of what is always loaded.
    pub bytes: u64,
    /// The real paths of the always-loaded files, in order.
    pub loaded: Vec<String>,
    /// Those of them that the host cuts off.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cut: Vec<String>,
    /// Each link to a file of the set, with that file.
    pub links: BTreeMap<String, String>,
    pub routes: BTreeMap<String, Route>,
    /// Each skill's name and the real path of its SKILL.md.
    pub skills: BTreeMap<String, String>,
    /// Paths that another arm has and this one lacks.
    pub lacks: BTreeSet<String>,
}

impl Arm {
    /// The code with this arm's instructions laid over it.
    pub fn over(&self, code: &Tree) -> Instructions {
        let mut entries = code.entries.clone();
        entries.extend(
            self.files.iter().map(|(name, file)| {
                (name.clone(), Entry::in_memory(file.kind, file.bytes.clone()))
            }),
        );
        Instructions::new(Tree::new(&code.repo, entries))
    }

    /// A name for the whole instruction set.
    pub fn digest(&self) -> String {
        let line = |(name, file): (&String, &File)| {
            format!("{name}\0{}\0", text::digest(text::lossy(&file.bytes)))
        };
        text::digest(self.files.iter().map(line).collect::<String>())
    }

    /// The paths at which two arms differ.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a str> {
        let names = self.files.keys().chain(other.files.keys());
        names
            .filter(|name| self.files.get(*name) != other.files.get(*name))
            .map(String::as_str)
            .collect()
    }

    /// The same, less what only follows from the user's own files.
    pub fn own_differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a str> {
        self.differences(other).into_iter().filter(|name| !self.installed.contains(*name))
    }

    /// Works out `facts` from `files`.
    pub fn learn(
        &mut self,
        code: &Tree,
        host: &Host,
        extras: &Extras,
        all: &BTreeSet<String>,
    ) -> Result<()> {
        let view = self.over(code);
        let loading = view.load(host)?;
        let mut starts: Vec<_> = loading.files().cloned().collect();
        if host.name == Host::generic().name {
            // An unknown program may follow any host's files.
            for host in &extras.hosts {
                starts.extend(view.load(host)?.files().cloned());
            }
        }
        let links =
            self.files.iter().filter(|(_, file)| file.kind == FileKind::Link).map(|(name, _)| name);
        let links = links.flat_map(|link| {
            view.tree
                .file(link)
                .map_or_else(|| view.tree.walk(link), |real| vec![(link.clone(), real)])
        });
        let cap = view.cap(host).unwrap_or(u64::MAX);
        self.facts = Facts {
            bytes: loading.bytes().min(cap),
            cut: loading.cut_at(cap),
            loaded: loading.always.iter().map(|file| file.path.clone()).collect(),
            links: links.collect(),
            routes: view.routes(&starts)?,
            skills: loading
                .skills
                .iter()
                .map(|skill| (skill.name.clone(), skill.file.path.clone()))
                .collect(),
            lacks: all.iter().filter(|name| view.tree.resolve(name).is_none()).cloned().collect(),
        };
        Ok(())
    }
}

pub struct Arms {
    pub arms: Vec<Arm>,
    /// The tree that every arm shares, without any instructions.
    pub code: Tree,
    pub code_revision: Revision,
    pub code_digest: String,
    /// Other files that differ between the refs.
    pub held_fixed: Vec<String>,
    /// What the last ref did to the rules of the one before it.
    pub rules: rules::Changes,
}

impl Arms {
    /// The code comes from the last ref that has any. `hidden` files reach no workspace.
    pub fn build(
        repo: &Repo,
        refs: &[Ref],
        host: &Host,
        extras: &Extras,
        hidden: &dyn Fn(&str) -> bool,
    ) -> Result<Self> {
        let open = |at: &Ref| {
            let mut view = at.open(repo)?;
            view.tree.entries.retain(|name, _| !hidden(name));
            anyhow::Ok(view)
        };
        let mut views = refs.iter().map(open).collect::<Result<Vec<_>>>()?;
        let rules = rule_changes(&views, extras)?;
        let fallback = Ref::resolve(repo, None)?;
        let code_ref = refs.iter().rfind(|at| at.revision != Revision::None).unwrap_or(&fallback);
        let mut donor = open(code_ref)?;
        let installed: BTreeSet<String> = views
            .iter_mut()
            .chain([&mut donor])
            .flat_map(|view| view.install_skills(extras))
            .collect();
        let mut paths = donor.set(extras)?;
        let mut own_sets = Vec::new();
        for (view, at) in views.iter().zip(refs) {
            own_sets.push(if at.revision == code_ref.revision {
                paths.clone()
            } else {
                view.set(extras)?
            });
        }
        paths.extend(own_sets.iter().flatten().cloned());
        // A path that is a link in one ref may be a folder in another.
        let trees = views.iter().chain([&donor]).map(|view| &view.tree);
        let inside: Vec<String> = trees
            .flat_map(|tree| paths.iter().flat_map(|name| tree.under(name)))
            .map(Into::into)
            .collect();
        paths.extend(inside);

        refuse_closed_submodules(&views, refs, &paths, extras)?;

        let code_ids = donor.tree.ids()?;
        let (mut arms, mut held_fixed) = (Vec::new(), BTreeSet::new());
        for ((view, at), own_set) in views.iter().zip(refs).zip(&own_sets) {
            let own_ids =
                (at.revision != code_ref.revision).then(|| view.tree.ids()).transpose()?;
            let ids = own_ids.as_ref().unwrap_or(&code_ids);
            let mut files = BTreeMap::new();
            for name in &paths {
                // Equal content is taken from one place, so that line-ending filters cannot set arms apart.
                let same = ids.get(&**name) == code_ids.get(&**name);
                let is_code = at.revision == Revision::None && is_mere_import(&donor, name, extras);
                let tree = if same || is_code { &donor.tree } else { &view.tree };
                if let Some(kind) = tree.kind(name).filter(|kind| *kind != FileKind::Submodule) {
                    files.insert(name.clone(), File::new(kind, tree.bytes(name)?));
                }
            }
            if at.revision != Revision::None {
                let differs = |name: &&&str| {
                    ids.get(**name) != code_ids.get(**name) && !paths.contains(**name)
                };
                held_fixed.extend(
                    ids.keys().chain(code_ids.keys()).filter(differs).map(|name| name.to_string()),
                );
            }
            let borrowed = files.keys().filter(|name| !own_set.contains(*name)).cloned().collect();
            arms.push(Arm {
                origin: at.clone(),
                files,
                borrowed,
                installed: installed.clone(),
                facts: Facts::default(),
            });
        }
        let code_digest = Self::digest(&code_ids, &paths);
        let mut code = donor.tree;
        code.entries.retain(|name, _| !paths.contains(name));
        for arm in &mut arms {
            arm.learn(&code, host, extras, &paths)?;
        }
        let (code_revision, held_fixed) =
            (code_ref.revision.clone(), held_fixed.into_iter().collect());
        Ok(Self { arms, code, code_revision, code_digest, held_fixed, rules })
    }

    /// A name for the code: everything outside `paths`.
    pub fn digest(ids: &BTreeMap<&str, String>, paths: &BTreeSet<String>) -> String {
        let code = ids.iter().filter(|(name, _)| !paths.contains(**name));
        text::digest(code.map(|(name, id)| format!("{name}\0{id}\0")).collect::<String>())
    }
}

/// What the last of these did to the rules of the one before it.
fn rule_changes(views: &[Instructions], extras: &Extras) -> Result<rules::Changes> {
    let [.., base, head] = views else { return Ok(rules::Changes::default()) };
    let (hosts, globs) = (&extras.hosts, &extras.globs);
    let loadings =
        |view: &Instructions| hosts.iter().map(|host| view.load(host)).collect::<Result<Vec<_>>>();
    rules::changes(
        &Side { view: base, hosts, loadings: &loadings(base)?, globs },
        &Side { view: head, hosts, loadings: &loadings(head)?, globs },
    )
}

/// Refuses a comparison whose instructions reach into a submodule that one ref cannot open. Its files
/// would be missing from that arm, or from both, whatever the ref says.
fn refuse_closed_submodules(
    views: &[Instructions],
    refs: &[Ref],
    paths: &BTreeSet<String>,
    extras: &Extras,
) -> Result<()> {
    for (view, at) in views.iter().zip(refs) {
        for (folder, _) in
            view.tree.entries.iter().filter(|(_, entry)| entry.kind == FileKind::Submodule)
        {
            let inside = format!("{folder}/");
            let is_imported = |name: &String| {
                view.tree.text(name).is_ok_and(|text| text.contains(&format!("@{inside}")))
            };
            let holds_instructions = paths
                .iter()
                .any(|name| name.starts_with(&inside) || is_prose(name) && is_imported(name))
                || extras.globs.iter().any(|glob| glob.as_str().starts_with(&inside));
            ensure!(
                !holds_instructions,
                "the instructions reach into the submodule {folder}, whose files at {} are not here; run \
                 `git submodule update --init`, and `git fetch` inside it",
                at.label
            );
        }
    }
    Ok(())
}

/// A source file that instructions import: the arm with no instructions keeps it.
fn is_mere_import(view: &Instructions, name: &str, extras: &Extras) -> bool {
    let is_import = |host: &Host| {
        view.load(host).is_ok_and(|loading| {
            loading.files().any(|file| file.path == name && file.imported_by.is_some())
        })
    };
    !is_prose(name)
        && path::extension(name) != "txt"
        && !name.starts_with('.')
        && extras.hosts.iter().any(is_import)
}
