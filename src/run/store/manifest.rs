//! `run.json`: what a run was asked to do, with what, and how it ended. docs/runs.md describes it.

use super::{Part, TaskDependencies};
use crate::model::config::ProviderRecord;
use crate::model::instructions::{Arm, Revision, is_prose};
use crate::model::pack::{self, DeadGlob, Task};
use crate::score::coverage::{Covered, Versions};
use crate::statistics::search::{Findings, Kept, Question};
use crate::statistics::{PerTask, Plan, Role, Ruling, Status, TaskId, Verdict};
use crate::support::path;
use crate::support::redact::Redactor;
use crate::support::yaml::Source;
use anyhow::{Context, Result, ensure};
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// Raise this, and add a migration with a test, when an old run would no longer read the same.
pub const FORMAT: u32 = 3;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub prunecheck: String,
    pub started: jiff::Timestamp,
    pub kind: RunKind,
    pub seed: u64,
    pub plan: Plan,
    /// Whether a sample is stopped once its checks are settled.
    #[serde(default)]
    pub stops_early: bool,
    /// Whether it was started with `--no-sandbox`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_sandbox: bool,
    /// A digest of the settings `sandbox`, `setup` and `path`. Formats 1 and 2 did not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<String>,
    /// Each provider that an arm names, by its name.
    pub providers: BTreeMap<String, ProviderRecord>,
    pub judge: Option<ProviderRecord>,
    pub arms: IndexMap<Role, Arm>,
    pub code: Revision,
    pub code_digest: String,
    /// For code from the working tree: the files in it that git did not track.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub untracked: Option<Untracked>,
    /// The files of the checkout that were prunecheck's own output, and so were no part of the code.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub own_output: BTreeSet<String>,
    pub held_fixed: Vec<String>,
    /// The rules that the change removed or added, and the others that some check tests.
    pub rules: Vec<Covered>,
    /// A digest of every pack that the eval folder had. The rules are tied to those packs' checks.
    #[serde(default)]
    pub packs_digest: String,
    /// For an ablation: what it takes out or puts back, and which of those parts each arm has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Part>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub kept: BTreeMap<Role, Kept>,
    /// For an ablation: what its search was told of those parts. Formats 1 and 2 had no such thing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<Question>,
    /// The folders of the earlier runs that confirmed a regression in this very comparison.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_regressions: Vec<String>,
    /// The text of each pack file, so that the run opens whatever becomes of them.
    pub packs: BTreeMap<String, String>,
    pub tasks: PerTask<StoredTask>,
    /// The tasks that `--pack` and `--task` did not choose.
    pub left_out: Vec<String>,
    pub status: Status,
    /// The numbers of the samples that an outage spoiled, and that were taken again.
    pub set_aside: BTreeSet<usize>,
    /// What the run came to when it last ended.
    pub conclusion: Option<Conclusion>,
    /// How many samples it held then. Formats 1 and 2 did not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub samples: Option<usize>,
    /// Whether it comes from an older format, whose migration needs the instruction files to finish.
    #[serde(skip)]
    pub is_half_migrated: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Untracked {
    pub empty: BTreeSet<String>,
    pub others: BTreeSet<String>,
}

/// The command that made a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RunKind {
    Compare,
    Run,
    Ablate(Split),
}

/// What an ablation removes at a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Split {
    Section,
    Bullet,
    /// One change since base, which is put back.
    #[value(skip)]
    Change,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Conclusion {
    Ruling(Ruling),
    Search(Findings),
    /// Only format 2 stored this.
    Ablation(TaskDependencies),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredTask {
    pub name: String,
    /// A digest of everything about it that can change what the agent does.
    pub situation: String,
    /// Its checks' names. A stored set of checks has one bit for each, in this order.
    pub checks: Vec<String>,
    /// The globs of its checks that matched no file when the run began.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dead_globs: Vec<DeadGlob>,
}

impl StoredTask {
    pub fn of(task: &Task) -> Self {
        Self {
            name: task.name(),
            situation: task.situation.digest(),
            checks: task.checks.keys().cloned().collect(),
            dead_globs: Vec::new(),
        }
    }
}

impl Split {
    /// What the manual calls one part.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Section => "section",
            Self::Bullet => "rule",
            Self::Change => "change",
        }
    }
}

impl RunKind {
    /// What an ablation removes at a time. Any other run takes the change as a whole.
    pub fn split(self) -> Split {
        if let Self::Ablate(by) = self { by } else { Split::Change }
    }

    pub fn is_ablation(self) -> bool {
        matches!(self, Self::Ablate(_))
    }

    /// Whether one command makes both.
    pub fn is_like(self, other: Self) -> bool {
        self == other || self.is_ablation() && other.is_ablation()
    }
}

impl Manifest {
    /// Refuses a manifest whose lists do not fit together.
    pub(super) fn check(&self) -> Result<()> {
        let tasks = self.tasks.count();
        let concluded = match &self.conclusion {
            Some(Conclusion::Ruling(ruling)) => ruling.tasks.count(),
            Some(Conclusion::Search(found)) => found.tasks.count(),
            Some(Conclusion::Ablation(found)) => found.tasks.count(),
            None => tasks,
        };
        ensure!(
            self.plan.tasks.count() == tasks && concluded == tasks,
            "its lists of tasks disagree"
        );
        if let Some(question) = &self.question {
            ensure!(
                question.fits(tasks, self.parts.len()),
                "its search names a task or a part that it lacks"
            );
        }
        if let Some(Conclusion::Search(found)) = &self.conclusion {
            ensure!(
                found.fit(tasks, self.parts.len()),
                "its findings name a task or a part that it lacks"
            );
        }
        ensure!(self.arms.contains_key(&Role::Head), "it has no head arm");
        ensure!(
            self.arms.values().all(|arm| self.providers.contains_key(&arm.provider)),
            "an arm names a provider that it does not describe"
        );
        Ok(())
    }

    /// The provider that took head's samples.
    pub fn provider(&self) -> &ProviderRecord {
        &self.providers[&self.head().provider]
    }

    /// The rules of base and of head. The run must have its instructions loaded.
    pub fn versions(&self) -> Versions {
        let (base, head) =
            rayon::join(|| self.base().map(Arm::rulebook), || self.head().rulebook());
        Versions { base, head }
    }

    /// Knows the secrets in every arm's files. The run must have its instructions loaded.
    pub fn secrets(&self) -> Redactor {
        let mut redactor = Redactor::default();
        let mut seen = HashSet::new();
        let files = self.arms.values().flat_map(|arm| &arm.files);
        for (name, file) in files.filter(|(_, file)| seen.insert(&file.digest)) {
            let is_settings =
                ["json", "jsonc", "toml", "yaml", "yml", "env"].contains(&&*path::extension(name));
            if let Ok(text) = str::from_utf8(&file.bytes) {
                redactor.hide_those_of_a_file(text, is_settings);
            }
        }
        redactor
    }

    /// Whether a check's passes can show anything. They cannot if it names files that do not exist,
    /// unless the agent must act to pass it: such a check has found its files whenever it passes.
    pub fn has_a_subject(&self, plan: &Plan, id: TaskId, task: &Task, check: &str) -> bool {
        !self.tasks[id].dead_globs.iter().any(|dead| dead.is_in(task, check))
            || plan.tasks[id].needs_action.head.overlaps(task.check_named(check))
    }

    /// The fewest samples that its conclusion can rest on.
    pub(super) fn fewest_samples(&self) -> usize {
        match &self.conclusion {
            Some(_) => self.samples.unwrap_or(usize::from(self.status == Status::Finished)),
            None => 0,
        }
    }

    /// The run's verdict, if it has ended with one.
    pub fn stored_verdict(&self) -> Option<Verdict> {
        match &self.conclusion {
            Some(Conclusion::Ruling(ruling)) => Some(ruling.verdict),
            _ => None,
        }
    }

    /// What a further run on the same machine needs, after a space.
    pub fn sandbox_option(&self) -> &'static str {
        if self.no_sandbox { " --no-sandbox" } else { "" }
    }

    pub fn head(&self) -> &Arm {
        &self.arms[&Role::Head]
    }

    pub fn base(&self) -> Option<&Arm> {
        self.arms.get(&Role::Base)
    }

    /// The files that some task's agent is given at head: those that are always loaded, or a role prompt
    /// in their place.
    pub fn given_files<'a>(&'a self, tasks: &'a PerTask<Task>) -> IndexSet<&'a String> {
        let mut files = IndexSet::new();
        if tasks.values().any(|task| task.situation.system.is_none()) {
            files.extend(&self.head().facts.loaded);
        }
        let prompts = tasks.values().filter_map(|task| task.situation.system.as_ref());
        files.extend(prompts.collect::<BTreeSet<_>>());
        files.retain(|name| {
            self.head().files.contains_key(*name) && (is_prose(name) || name.starts_with('.'))
        });
        files
    }

    /// The tasks as they were when the run began. `today` spares parsing a pack that is unchanged.
    pub fn original_tasks(&self, today: &[Task]) -> Result<PerTask<Task>> {
        let names: Vec<&str> = self.tasks.values().map(|task| task.name.as_str()).collect();
        let tasks = tasks_named(&names, &self.packs, today)?;
        let mut originals = Vec::new();
        for ((id, stored), mut task) in self.tasks.with_ids().zip(tasks) {
            let has_its_checks = task.checks.len() == stored.checks.len()
                && stored.checks.iter().all(|name| task.checks.contains_key(name));
            ensure!(has_its_checks, "the run has lost the checks of {}", stored.name);
            task.checks
                .sort_by_cached_key(|name, _| stored.checks.iter().position(|own| own == name));
            task.samples = self.plan.tasks[id].rounds;
            originals.push(task);
        }
        Ok(originals.into_iter().collect())
    }
}

/// The tasks with these names in these packs, given as each file's name and text.
pub(super) fn tasks_named(
    names: &[&str],
    packs: &BTreeMap<String, String>,
    today: &[Task],
) -> Result<Vec<Task>> {
    // A pack's text is compared once, and not for each of its tasks.
    let unchanged = today
        .chunk_by(|a, b| a.source.name == b.source.name)
        .filter(|pack| packs.get(&pack[0].source.name) == Some(&pack[0].source.text));
    let mut all: HashMap<String, Task> =
        unchanged.flatten().map(|task| (task.name(), task.clone())).collect();
    if !names.iter().all(|name| all.contains_key(*name)) {
        for (name, text) in packs {
            let tasks = pack::parse(Source { name: name.clone(), text: text.clone() })?;
            all.extend(tasks.into_iter().map(|task| (task.name(), task)));
        }
    }
    names
        .iter()
        .map(|name| all.remove(*name).with_context(|| format!("the run has lost the task {name}")))
        .collect()
}
