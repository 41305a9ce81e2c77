//! Splits the refs of a run into one tree of code, and each ref's instructions.

use super::document::Style;
use super::rules::{self, Rule, Side};
use super::{
    Arm, Extras, Facts, File, Host, Instructions, Loaded, Loading, Ref, Revision, is_prose, targets,
};
use crate::support::git::{FileKind, Repo, Tree};
use crate::support::{path, text};
use anyhow::{Result, ensure};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};

pub struct Arms {
    pub arms: Vec<Arm>,
    /// The tree that every arm shares, without any instructions.
    pub code: Tree,
    pub code_revision: Revision,
    pub code_digest: String,
    /// Other files that differ between the refs.
    pub held_fixed: Vec<String>,
    /// What the last ref did to the rules of the one before it.
    pub changed_rules: Vec<Rule>,
}

type Ids<'a> = BTreeMap<&'a str, String>;

impl Arms {
    /// The code comes from the last ref that has any, or from the working tree. `hidden` files reach no workspace.
    pub fn build(
        repo: &Repo,
        refs: &[Ref],
        host: &Host,
        extras: &Extras,
        hidden: &dyn Fn(&str) -> bool,
    ) -> Result<Self> {
        let mut sources = refs.to_vec();
        if refs.iter().all(|at| at.revision == Revision::None) {
            sources.push(Ref::resolve(repo, None)?);
        }
        let donor =
            sources.iter().rposition(|at| at.revision != Revision::None).expect("just added");
        let open = |at: &Ref| {
            let mut view = at.open(repo)?;
            view.tree.entries.retain(|name, _| !hidden(name));
            anyhow::Ok(view)
        };
        let mut views = sources.iter().map(open).collect::<Result<Vec<_>>>()?;
        let load = |view: &Instructions| extras.hosts.iter().map(|host| view.load(host)).collect();
        let loadings: Vec<Vec<Loading>> = views.par_iter().map(load).collect::<Result<_>>()?;
        let changed_rules = rule_changes(&views[..refs.len()], &loadings, extras)?;

        let installed: BTreeSet<String> =
            views.iter_mut().flat_map(|view| view.install_skills(extras)).collect();
        let sets = views.par_iter().map(|view| view.set(extras)).collect::<Result<Vec<_>>>()?;
        let paths = all_paths(&views, &sets);
        refuse_closed_submodules(&views, refs, &paths, extras)?;

        let ids = views.par_iter().map(|view| view.tree.ids()).collect::<Result<Vec<_>>>()?;
        let donors_files = read_files(&views[donor].tree, paths.iter().collect())?;
        let mut arms = Vec::new();
        let mut held_fixed = BTreeSet::new();
        for (position, at) in refs.iter().enumerate() {
            let mut differing = differing(&ids[position], &ids[donor]);
            if at.revision == Revision::None {
                differing.retain(|name| {
                    !paths.contains(name)
                        || !is_a_readme(name) && !is_mere_import(&views[donor], name, extras)
                });
            } else {
                held_fixed.extend(differing.difference(&paths).cloned());
            }
            // Equal content is taken from one place, so that line-ending filters cannot set arms apart.
            let mut files = donors_files.clone();
            files.retain(|name, _| !differing.contains(name));
            files.extend(read_files(
                &views[position].tree,
                differing.intersection(&paths).collect(),
            )?);
            let borrowed = files.keys().filter(|name| !sets[position].contains(*name));
            let always = loadings[position].iter().flat_map(|loading| &loading.always);
            arms.push(Arm {
                origin: at.clone(),
                borrowed: borrowed.cloned().collect(),
                files,
                installed: installed.clone(),
                always_loaded: always.map(|file| file.path.clone()).collect(),
                provider: String::new(),
                facts: Facts::default(),
            });
        }

        let code_digest = Self::digest(&ids[donor], &paths);
        let code = &mut views[donor].tree;
        code.entries.retain(|name, _| !paths.contains(name));
        arms.par_iter_mut().try_for_each(|arm| arm.learn(code, host, extras, &paths))?;
        Ok(Self {
            arms,
            code: views.swap_remove(donor).tree,
            code_revision: sources[donor].revision.clone(),
            code_digest,
            held_fixed: held_fixed.into_iter().collect(),
            changed_rules,
        })
    }

    /// A name for the code: everything outside `paths`.
    pub fn digest(ids: &Ids, paths: &BTreeSet<String>) -> String {
        let code = ids.iter().filter(|(name, _)| !paths.contains(**name));
        text::digest(code.map(|(name, id)| format!("{name}\0{id}\0")).collect::<String>())
    }
}

/// Every path that is an instruction at any of the refs.
fn all_paths(views: &[Instructions], sets: &[BTreeSet<String>]) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    for name in sets.iter().flatten() {
        paths.insert(name.clone());
        // A path that is a link in one ref may be a folder in another.
        paths.extend(views.iter().flat_map(|view| view.tree.under(name)).map(Into::into));
    }
    paths
}

/// The files that two trees do not have alike.
fn differing(one: &Ids, other: &Ids) -> BTreeSet<String> {
    let names = one.keys().chain(other.keys());
    names.filter(|name| one.get(*name) != other.get(*name)).map(|name| name.to_string()).collect()
}

/// Those of these files that the tree has.
fn read_files(tree: &Tree, names: Vec<&String>) -> Result<BTreeMap<String, File>> {
    let read = |name: &String| {
        let kind = tree.kind(name).filter(|kind| *kind != FileKind::Submodule)?;
        Some(tree.bytes(name).map(|bytes| (name.clone(), File::new(kind, bytes))))
    };
    names.into_par_iter().filter_map(read).collect()
}

/// What the last of these did to the rules of the one before it.
fn rule_changes(
    views: &[Instructions],
    loadings: &[Vec<Loading>],
    extras: &Extras,
) -> Result<Vec<Rule>> {
    let Some(base) = views.len().checked_sub(2) else { return Ok(Vec::new()) };
    let [base, head] = [base, base + 1].map(|position| Side {
        view: &views[position],
        hosts: &extras.hosts,
        loadings: &loadings[position],
        globs: &extras.globs,
        reports: &[],
    });
    rules::changes(&base, &head)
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
        let closed: Vec<&String> = (view.tree.entries.iter())
            .filter(|(_, entry)| entry.kind == FileKind::Submodule)
            .map(|(folder, _)| folder)
            .collect();
        if closed.is_empty() {
            continue;
        }
        let wanted = places_wanted(view, paths)?;
        for folder in closed {
            let inside = format!("{folder}/");
            let holds_instructions = paths.iter().any(|name| name.starts_with(&inside))
                || wanted.iter().any(|place| path::is_within(place, folder))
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

/// The paths that these instruction files link to, import, or name as a document.
fn places_wanted(view: &Instructions, paths: &BTreeSet<String>) -> Result<Vec<String>> {
    let mut places = Vec::new();
    for name in paths {
        match view.tree.kind(name) {
            Some(FileKind::Link) => {
                places.push(path::join(path::parent(name), &view.tree.text(name)?))
            }
            Some(FileKind::Submodule) | None => {}
            Some(_) if is_prose(name) => {
                let file = Loaded::at(name, view.document(name)?);
                for mention in file.document.mentions() {
                    let is_wanted =
                        |written: &String| mention.style == Style::Import || is_prose(written);
                    let written = targets(mention).into_iter().filter(is_wanted);
                    places.extend(written.flat_map(|it| Instructions::places(&file, &it)));
                }
            }
            Some(_) => {}
        }
    }
    Ok(places)
}

/// A package's build may need its README, so the arm with no instructions keeps that. One in a hidden folder
/// belongs to an agent's own files.
fn is_a_readme(name: &str) -> bool {
    !name.starts_with('.') && path::name(name).to_uppercase().starts_with("README.")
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
