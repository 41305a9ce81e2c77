//! Packs of tasks, and the fixtures that prove their checks.

mod branch;
mod check;
mod dead_globs;
mod fixture;
mod mistakes;
mod nudge;
pub mod schema;
mod skip;
mod stub;
mod written;
mod written_check;

pub use branch::BranchGlob;
pub use check::{Action, Anchor, Check, Command, Counts, Expression, Limits, Lines, Test, Turn};
pub use dead_globs::{DeadGlob, GlobChecker, checks_with_new_globs};
pub use fixture::{Fixture, WrittenFixture};
pub use mistakes::{mistakes, refuse_mistakes};
pub use nudge::{Nudge, Trigger, WrittenNudge};
pub use skip::{Skip, SkipReason, SkipTarget};
pub use stub::{Answer, Stubs, stubbed_script};
pub use written::WrittenPack;
pub use written_check::WrittenCheck;

use crate::model::config::EvalFolder;
use crate::model::instructions::Extras;
use crate::model::outcome::Checks;
use crate::support::{path, text, yaml::Source};
use anyhow::{Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

/// The name of the check that shows that a task's job was done.
pub const OCCASION: &str = "occasion";

/// What one pack holds, or several together.
#[derive(Debug, Clone, Default)]
pub struct Packs {
    pub tasks: Vec<Task>,
    pub skips: Vec<Skip>,
}

/// What must meet a task's threshold.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ThresholdOf {
    /// The share of samples that pass every check.
    #[default]
    Task,
    /// The pass rate of each check by itself.
    EachCheck,
}

impl ThresholdOf {
    /// The key of a pack that sets such a threshold.
    pub fn key(self) -> &'static str {
        match self {
            Self::Task => "threshold",
            Self::EachCheck => "check_threshold",
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Task {
    pub pack: String,
    pub id: String,
    pub situation: Situation,
    pub checks: IndexMap<String, Check>,
    pub samples: u32,
    pub threshold: f64,
    pub threshold_of: ThresholdOf,
    /// Headings of the instructions that this task tests.
    pub covers: Vec<String>,
    /// For each nudge named, the turns on which it should fire.
    pub nudges: BTreeMap<String, Vec<usize>>,
    pub source: Arc<Source>,
    /// Its place in the pack's list.
    pub position: usize,
}

/// Everything about a task that can change what the agent does. Samples are bound to it.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize)]
pub struct Situation {
    /// What the user says, turn by turn.
    pub turns: Vec<String>,
    pub files: BTreeMap<String, String>,
    pub setup: Option<String>,
    pub system: Option<String>,
    pub max_turns: u32,
    /// Seconds.
    pub timeout: f64,
    pub network: bool,
    /// Proxy tokens of context to reach with filler.
    pub pad: Option<usize>,
    #[serde(skip_serializing_if = "Stubs::is_empty")]
    pub stubs: Stubs,
    /// Variables for the agent, `setup` and `verify`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// The folders of the skills to install.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub skills: BTreeSet<String>,
}

impl Situation {
    /// The paths of the repository's scripts that have a stub.
    pub fn stubbed_scripts(&self) -> impl Iterator<Item = String> {
        self.stubs.keys().filter_map(|key| stubbed_script(key))
    }

    /// A digest of what decides the files that a sample starts with, besides its arm.
    pub fn start(&self) -> String {
        let scripts: Vec<String> = self.stubbed_scripts().collect();
        text::digest(serde_json::json!((&self.files, scripts, &self.setup, &self.env)).to_string())
    }

    pub fn digest(&self) -> String {
        text::digest(serde_json::to_vec(self).expect("it holds only text and numbers"))
    }
}

impl Task {
    /// "pack/id".
    pub fn name(&self) -> String {
        format!("{}/{}", self.pack, self.id)
    }

    /// Every check, those inside `any` and `when` included.
    pub fn all_checks(&self) -> impl Iterator<Item = &Check> {
        self.checks.values().flat_map(Check::with_inner)
    }

    pub fn all_actions(&self) -> impl Iterator<Item = &Action> {
        self.all_checks().flat_map(Check::actions)
    }

    /// The words that its checks quote from the rules that they test.
    pub fn all_quotes(&self) -> impl Iterator<Item = &str> {
        let parts = self.checks.values().flat_map(Check::with_branches);
        parts.flat_map(|check| &check.quotes.0).map(String::as_str)
    }

    /// Whether any of its checks quotes a rule, or wants a document that some rule may route to.
    pub fn may_test_rules(&self) -> bool {
        self.all_quotes().next().is_some()
            || self.checks.values().any(|check| !check.wanted_documents().is_empty())
    }

    /// Every named check, and the limits.
    pub fn every_check(&self) -> Checks {
        Checks::all(self.checks.len())
    }

    /// The checks of which something is true.
    pub fn checks_such(&self, is_such: impl Fn(&Check) -> bool) -> Checks {
        let such = self.checks.values().enumerate().filter(|(_, check)| is_such(check));
        such.map(|(position, _)| Checks::one(position)).collect()
    }

    /// The check that has this name, or no check if there is none.
    pub fn check_named(&self, name: &str) -> Checks {
        self.checks.get_index_of(name).map_or(Checks::NONE, Checks::one)
    }

    pub fn check_names(&self, checks: Checks) -> Vec<&str> {
        let own = (checks & self.every_check()).each();
        own.map(|check| self.checks.get_index(check.position()).map_or("(limit)", |(name, _)| name))
            .collect()
    }

    /// In the order written, which is the order in which they run.
    pub fn verify_commands(&self) -> IndexSet<&str> {
        self.all_checks().filter_map(Check::verify_command).collect()
    }

    /// Whether some check looks at the workspace as the sample left it.
    pub fn needs_workspace(&self) -> bool {
        self.all_checks().any(Check::needs_workspace)
    }

    /// The programs whose own exit codes some check depends on.
    pub fn programs_whose_exits_matter(&self) -> BTreeSet<&str> {
        let programs = self.all_actions().filter_map(|action| match action {
            Action::Ran(command) if command.ok.is_some() => command.pattern.program(),
            // It reads a file only if it finds something there.
            Action::Read { .. } => Some("grep"),
            _ => None,
        });
        programs.collect()
    }

    /// The programs that some check looks for even where a script or another program starts them.
    pub fn programs_sought_at_any_depth(&self) -> BTreeSet<&str> {
        let programs = self.all_actions().filter_map(|action| match action {
            Action::Ran(command) if command.indirect => Some(command.pattern.program_name()),
            Action::Pushed { .. } => Some("git"),
            _ => None,
        });
        programs.collect()
    }

    /// The globs of the files that some check forbids the agent to read.
    pub fn forbidden_to_read(&self) -> impl Iterator<Item = &path::Glob> {
        self.all_actions().filter_map(|action| match action {
            Action::Read { glob, is_banned: true } => Some(glob),
            _ => None,
        })
    }

    /// An error that points at one of this task's keys.
    pub fn error(&self, keys: &[&str], message: &str) -> anyhow::Error {
        let position = self.position.to_string();
        self.source.error(&[&["tasks", &position], keys].concat(), message)
    }
}

/// What the configuration and the tasks add to the instruction set.
pub fn extras(folder: &EvalFolder, tasks: &[Task]) -> Extras {
    let skills = tasks.iter().flat_map(|task| &task.situation.skills).cloned().collect();
    Extras::new(
        &folder.config,
        tasks.iter().filter_map(|task| task.situation.system.as_ref()),
        skills,
    )
}

/// The tasks of one pack file.
pub fn parse(source: Source) -> Result<Vec<Task>> {
    Ok(Packs::parse(source)?.tasks)
}

/// A pack is named after its file.
pub fn name_of(file: &str) -> &str {
    let file = path::name(file);
    file.rsplit_once('.').map_or(file, |(stem, _)| stem)
}

/// Every task in the eval folder.
pub fn load(folder: &EvalFolder) -> Result<Vec<Task>> {
    Ok(Packs::load(folder)?.tasks)
}

impl Packs {
    pub fn parse(source: Source) -> Result<Self> {
        let source = Arc::new(source);
        source.parse::<WrittenPack>()?.into_pack(name_of(&source.name), &source)
    }

    /// Every pack in the eval folder.
    pub fn load(folder: &EvalFolder) -> Result<Self> {
        let mut all = Self::default();
        let mut files = HashMap::new();
        for name in folder.yaml_files("packs")? {
            let pack = Self::parse(Source::read(&folder.root.join(&name), &name)?)?;
            if let Some(other) = files.insert(name_of(&name).to_owned(), name.clone()) {
                bail!("{other} and {name} are both the pack `{}`; rename one", name_of(&name));
            }
            all.tasks.extend(pack.tasks);
            all.skips.extend(pack.skips);
        }
        Ok(all)
    }

    /// These tasks, with no skips.
    pub fn of_tasks(tasks: &[Task]) -> Self {
        Self { tasks: tasks.into(), skips: Vec::new() }
    }

    /// A name for the text of all the packs.
    pub fn digest(&self) -> String {
        let of_tasks = self.tasks.iter().map(|task| &task.source);
        let sources = of_tasks.chain(self.skips.iter().map(|skip| &skip.source));
        let texts: BTreeMap<&str, &str> = sources.map(|it| (&*it.name, &*it.text)).collect();
        text::digest(serde_json::to_vec(&texts).expect("it holds only text"))
    }
}

/// The tasks that `--pack` and `--task` choose; all of them if neither is given.
pub fn select(
    folder: &EvalFolder,
    all: &[Task],
    packs: &[String],
    ids: &[String],
) -> Result<Vec<Task>> {
    ensure!(
        !all.is_empty(),
        "found no packs in {}; run `prunecheck draft` to have your agent write some",
        folder.name("packs")
    );
    let in_pack = |task: &Task, pack: &String| task.pack == *pack || task.source.name == *pack;
    let is_named = |task: &Task, id: &String| task.id == *id || task.name() == *id;
    if let Some(pack) = packs.iter().find(|pack| !all.iter().any(|task| in_pack(task, pack))) {
        let known: BTreeSet<_> = all.iter().map(|task| &*task.pack).collect();
        bail!("unknown pack `{pack}`; {}", text::suggest(pack, known));
    }
    let mut tasks = all.to_vec();
    tasks.retain(|task| packs.is_empty() || packs.iter().any(|pack| in_pack(task, pack)));
    if let Some(id) = ids.iter().find(|id| !tasks.iter().any(|task| is_named(task, id))) {
        bail!("unknown task `{id}`; {}", text::suggest(id, tasks.iter().map(|task| &*task.id)));
    }
    tasks.retain(|task| ids.is_empty() || ids.iter().any(|id| is_named(task, id)));
    Ok(tasks)
}
