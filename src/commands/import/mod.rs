//! `import`: packs from skill-creator's evals, trigger sets and the cases of `claude plugin eval`.

mod assertions;
mod case;
mod graders;
mod plugin;
mod set_ups;
mod skill_creator;

use crate::commands::author::{self, Draft};
use crate::model::config::{self, EvalFolder};
use crate::model::instructions::Instructions;
use crate::model::pack::{self, Task, Test};
use crate::run::store;
use crate::support::git::{Repo, Tree};
use crate::support::{path, text};
use anyhow::{Context, Result, bail, ensure};
use case::Suite;
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The result of `import`. Serialized, it is its JSON.
#[derive(Debug, Default, Serialize)]
pub struct Imported {
    pub schema: u32,
    pub tasks: Vec<NewTask>,
    pub skipped: Vec<Skipped>,
    pub written: Vec<String>,
    /// Whether some of the checks need a judge, and the configuration names none.
    pub needs_a_judge: bool,
}

#[derive(Debug, Serialize)]
pub struct NewTask {
    pub pack: String,
    pub id: String,
    pub file: String,
    pub case: String,
}

#[derive(Debug, Serialize)]
pub struct Skipped {
    pub file: String,
    /// Nothing if it is about the whole file.
    pub case: Option<String>,
    /// Nothing if the whole case or file is left out.
    pub part: Option<String>,
    pub why: String,
}

/// The repository's working tree, which eval files are read from.
struct Shelf {
    view: Instructions,
    /// The files that each arm of a run takes from its own ref.
    instructions: BTreeSet<String>,
}

impl Shelf {
    fn text(&self, name: &str) -> Result<String> {
        let file = self.view.tree.file(name).with_context(|| format!("there is no file {name}"))?;
        text::read(&self.view.tree.repo.root.join(file), name)
    }

    fn has(&self, name: &str) -> bool {
        self.view.tree.resolve(name).is_some()
    }

    /// The nearest folder above this path that holds `marker`.
    fn nearest<'a>(&self, name: &'a str, marker: &str) -> Option<&'a str> {
        let mut above = path::steps(path::parent(name)).rev().chain([""]);
        above.find(|folder| self.has(&path::join(folder, marker)))
    }

    /// A path that the user typed, from the repository's root.
    fn name_of(&self, typed: &Path) -> Result<String> {
        let shown = typed.display();
        let real =
            typed.canonicalize().with_context(|| format!("there is no file or folder {shown}"))?;
        let root = self.view.tree.repo.root.canonicalize()?;
        let name = real.strip_prefix(root).ok().map(|name| name.to_string_lossy().into_owned());
        name.filter(|name| name.is_empty() || self.has(name)).with_context(|| {
            format!("{shown} is outside this repository, or ignored by git; import evals where their skill is kept")
        })
    }
}

pub fn import(repo: &Repo, folder: &EvalFolder, paths: &[PathBuf]) -> Result<Imported> {
    let mut known = pack::load(folder)?;
    let view = Instructions::new(Tree::working(repo)?);
    let shelf = Shelf { instructions: view.set(&pack::extras(folder, &known))?, view };
    let suites = suites(&shelf, folder, paths)?;
    ensure!(
        !suites.is_empty(),
        "found no evals there; `import` reads skill-creator's evals.json, trigger sets, and the cases of `claude plugin eval`"
    );
    if let Some((file, Err(why))) =
        suites.first().filter(|_| suites.iter().all(|(_, suite)| suite.is_err()))
    {
        bail!("{file}: {why:#}");
    }
    let mut imported = Imported { schema: 1, ..Imported::default() };
    for (file, suite) in suites {
        match suite.and_then(|suite| with_skills_of_its_own(suite, &known)) {
            Ok(suite) => imported.add(folder, &file, suite, &mut known)?,
            Err(why) => imported.skip(&file, None, None, why),
        }
    }
    if !imported.tasks.is_empty() {
        let settings = "# provider: claude\n# judge: claude\n";
        let is_new = store::write_new(&folder.path(config::FILE), settings)?;
        imported.written.extend(is_new.then(|| folder.name(config::FILE)));
    }
    Ok(imported)
}

fn with_skills_of_its_own(suite: Suite, known: &[Task]) -> Result<Suite> {
    for other in known.iter().flat_map(|task| &task.situation.skills) {
        if let Some(skill) =
            suite.skills.iter().find(|it| *it != other && path::name(it) == path::name(other))
        {
            bail!(
                "its skill {skill} would be installed under the same name as {other}, which a pack names"
            );
        }
    }
    Ok(suite)
}

/// Whether two tasks came from one case, though their checks may have been edited since.
fn are_of_one_case(a: &Task, b: &Task) -> bool {
    a.situation.turns == b.situation.turns
        && a.situation.skills == b.situation.skills
        && a.checks.keys().any(|name| b.checks.contains_key(name))
}

/// Each by its file, or by the folder of its cases.
fn suites(
    shelf: &Shelf,
    folder: &EvalFolder,
    paths: &[PathBuf],
) -> Result<Vec<(String, Result<Suite>)>> {
    let (mut files, mut cases) = (IndexSet::new(), IndexMap::<String, IndexSet<String>>::new());
    for typed in paths {
        let place = shelf.name_of(typed)?;
        let below = shelf.view.tree.under(&place).filter(|name| !folder.owns(name));
        let found = below.filter(|name| author::is_an_eval_file(&shelf.view.tree, name));
        for name in found.chain(shelf.view.tree.kind(&place).map(|_| &*place)) {
            if author::CASE_FILES.contains(&path::name(name)) {
                let case = path::parent(name);
                let suite = shelf.nearest(name, plugin::MANIFEST).map(|it| path::join(it, "evals"));
                let suite = suite.filter(|suite| path::is_within(case, suite) && shelf.has(suite));
                let key = suite.unwrap_or(path::parent(case).into());
                cases.entry(key).or_default().insert(case.into());
            } else {
                files.insert(name.to_owned());
            }
        }
    }
    let of_files = files.into_iter().map(|file| (file.clone(), skill_creator::read(shelf, &file)));
    let of_cases = cases
        .into_iter()
        .map(|(suite, cases)| (suite, Ok(plugin::read(shelf, &Vec::from_iter(cases)))));
    Ok(of_files.chain(of_cases).collect())
}

impl Imported {
    fn skip(
        &mut self,
        file: &str,
        case: Option<&str>,
        part: Option<String>,
        why: impl std::fmt::Display,
    ) {
        let why = text::excerpt(&format!("{why:#}"), 300);
        self.skipped.push(Skipped { file: file.into(), case: case.map(Into::into), part, why });
    }

    /// Its tasks join the `known` ones.
    fn add(
        &mut self,
        folder: &EvalFolder,
        file: &str,
        suite: Suite,
        known: &mut Vec<Task>,
    ) -> Result<()> {
        let note = format!("Imported from {file}.");
        let skills = suite.skills.iter().map(|skill| if skill.is_empty() { "." } else { skill });
        let defaults = (!suite.skills.is_empty()).then(|| ("skills", skills.collect::<Vec<_>>()));
        let defaults = author::mapping(defaults.into_iter().collect::<IndexMap<_, _>>())?;
        let mut pack = Draft { name: text::slug(&suite.name), note, defaults, tasks: Vec::new() };
        let mut origins = Vec::new();
        for (part, why) in suite.lost {
            self.skip(file, None, Some(part), why);
        }
        for (name, case) in suite.cases {
            let drafted = case.and_then(|case| {
                let (task, lost) = case.into_task(&name)?;
                let alone = Draft {
                    tasks: vec![task.clone()],
                    defaults: pack.defaults.clone(),
                    name: pack.name.clone(),
                    ..Draft::default()
                };
                let parsed = alone.parse(folder)?.tasks.remove(0);
                if let Some(earlier) =
                    known.iter().find(|earlier| are_of_one_case(earlier, &parsed))
                {
                    bail!("it is imported already, in {}", earlier.source.name);
                }
                Ok((task, lost, parsed))
            });
            match drafted {
                Ok((task, lost, parsed)) => {
                    let is_judged =
                        parsed.all_checks().any(|check| matches!(check.test, Test::Judge(_)));
                    self.needs_a_judge |= is_judged && folder.config.judge.is_none();
                    for (part, why) in lost {
                        self.skip(file, Some(&name), Some(part), why);
                    }
                    pack.tasks.push(task);
                    origins.push(name);
                }
                Err(why) => self.skip(file, Some(&name), None, why),
            }
        }
        if pack.tasks.is_empty() {
            return Ok(());
        }
        pack.tell_tasks_apart();
        if let Err(why) = pack.parse(folder) {
            self.skip(file, None, None, why);
            return Ok(());
        }
        self.written.extend(pack.write(folder)?);
        known.extend(pack.parse(folder)?.tasks);
        for (task, case) in pack.tasks.iter().zip(origins) {
            self.tasks.push(NewTask {
                pack: pack.name.clone(),
                id: task.id(),
                file: file.into(),
                case,
            });
        }
        Ok(())
    }
}
