//! A pack as users write it, and the validation that turns it into tasks.

use super::skip::WrittenSkip;
use super::{Anchor, Answer, Check, Packs, Situation, Task, ThresholdOf, Turn, WrittenCheck};
use crate::model::outcome::MAX_CHECKS;
use crate::support::text::static_regex;
use crate::support::yaml::{Many, Source};
use crate::support::{path, text};
use anyhow::Result;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

const ONE_THRESHOLD: &str = "give `threshold` or `check_threshold`, not both";

macro_rules! with_shared_keys {
    ($(#[$about:meta])* $name:ident { $($own:tt)* }) => {
        #[derive(Debug, Default, Deserialize, JsonSchema)]
        $(#[$about])*
        pub struct $name {
            $($own)*
            /// A note for readers. No agent sees it.
            description: Option<String>,
            /// Samples for each arm before any follow-up; 3 by default.
            samples: Option<u32>,
            /// The pass rate to meet, from 0 to 1; 0.8 by default.
            threshold: Option<f64>,
            /// In place of `threshold`: the pass rate that each check must meet by itself.
            check_threshold: Option<f64>,
            /// Starting files, by path.
            files: BTreeMap<String, String>,
            /// A shell command that prepares the workspace, after the repository's own `setup`.
            setup: Option<String>,
            /// Variables for the agent, `setup` and `verify`.
            env: BTreeMap<String, String>,
            /// A role prompt in the arm, used as the system prompt by `api` providers.
            system: Option<String>,
            /// The most model calls before the sample fails; 40 by default.
            max_turns: Option<u32>,
            /// The most seconds before the sample fails; 600 by default.
            timeout: Option<f64>,
            /// Whether `verify` and an `api` provider's shell may use the network.
            network: Option<bool>,
            /// Pads the context with filler to this many proxy tokens.
            pad: Option<usize>,
            /// Programs that stand first on the agent's PATH, or scripts of the repository, each with its answers.
            stubs: BTreeMap<String, Option<Vec<Answer>>>,
            /// Folders of skills that no host loads by itself, to install from each arm's ref.
            skills: Many<String>,
        }
    };
}

with_shared_keys! {
    /// A pack. Its other keys are defaults for its tasks.
    #[serde(default, deny_unknown_fields, expecting = "a pack, with a list under `tasks:`")]
    WrittenPack {
        tasks: Vec<WrittenTask>,
        /// Rules and sections that need no test, or that can have none.
        skip: Vec<WrittenSkip>,
    }
}

with_shared_keys! {
    #[serde(default, deny_unknown_fields, expecting = "a task, with `id`, `prompt` and `checks`")]
    WrittenTask {
        id: String,
        prompt: Option<String>,
        /// In place of `prompt`: what the user says, turn by turn.
        turns: Vec<String>,
        #[schemars(with = "IndexMap<String, WrittenCheck>")]
        checks: Option<IndexMap<String, Check>>,
        /// Headings of the instructions that this task tests.
        covers: Many<String>,
        /// Labels: for each nudge named, the turns on which it should fire.
        nudges: BTreeMap<String, Vec<usize>>,
    }
}

impl WrittenPack {
    pub(super) fn into_pack(mut self, pack: &str, source: &Arc<Source>) -> Result<Packs> {
        if self.tasks.is_empty() && self.skip.is_empty() {
            return Err(
                source.error(&["tasks"], "this pack has no tasks; list some under `tasks:`")
            );
        }
        if self.threshold.is_some() && self.check_threshold.is_some() {
            return Err(source.error(&["check_threshold"], ONE_THRESHOLD));
        }
        let skips = std::mem::take(&mut self.skip).into_iter().enumerate();
        let skips = skips.map(|(position, skip)| skip.into_skip(source, position));
        Ok(Packs { skips: skips.collect::<Result<_>>()?, tasks: self.tasks(pack, source)? })
    }

    fn tasks(mut self, pack: &str, source: &Arc<Source>) -> Result<Vec<Task>> {
        let (mut tasks, mut ids) = (Vec::new(), HashSet::new());
        for (position, written) in std::mem::take(&mut self.tasks).into_iter().enumerate() {
            let has_both = written.prompt.is_some() && !written.turns.is_empty();
            let own_keys = written.keys();
            let task = written.into_task(&self, pack, source, position);
            if has_both {
                return Err(task.error(&["turns"], "give `prompt` or `turns`, not both"));
            }
            if own_keys.contains(&"threshold") && own_keys.contains(&"check_threshold") {
                return Err(task.error(&["check_threshold"], ONE_THRESHOLD));
            }
            if let Some((key, fix)) = fault(&task) {
                let inherited = self.keys().contains(&key) && !own_keys.contains(&key);
                return Err(if inherited {
                    source.error(&[key], &fix)
                } else {
                    task.error(&[key], &fix)
                });
            }
            if !ids.insert(task.id.to_lowercase()) {
                return Err(task.error(&["id"], &format!("duplicate id `{}`; rename one", task.id)));
            }
            for (name, check) in &task.checks {
                if let Some(fix) = check_fault(&task, name, check) {
                    return Err(task.error(&["checks", name], &fix));
                }
            }
            tasks.push(task);
        }
        Ok(tasks)
    }
}

macro_rules! keys_that_are_set {
    ($($name:ident),*) => {$(
        impl $name {
            fn keys(&self) -> Vec<&'static str> {
                let set = [
                    ("description", self.description.is_some()),
                    ("samples", self.samples.is_some()),
                    ("threshold", self.threshold.is_some()),
                    ("check_threshold", self.check_threshold.is_some()),
                    ("files", !self.files.is_empty()),
                    ("max_turns", self.max_turns.is_some()),
                    ("timeout", self.timeout.is_some()),
                    ("pad", self.pad.is_some()),
                    ("skills", !self.skills.0.is_empty()),
                    ("stubs", !self.stubs.is_empty()),
                    ("env", !self.env.is_empty()),
                ];
                set.into_iter().filter_map(|(key, set)| set.then_some(key)).collect()
            }

            fn own_threshold(&self) -> Option<(f64, ThresholdOf)> {
                let of_each_check = self.check_threshold.map(|rate| (rate, ThresholdOf::EachCheck));
                of_each_check.or(self.threshold.map(|rate| (rate, ThresholdOf::Task)))
            }
        }
    )*};
}

keys_that_are_set!(WrittenPack, WrittenTask);

impl WrittenTask {
    fn into_task(
        self,
        defaults: &WrittenPack,
        pack: &str,
        source: &Arc<Source>,
        position: usize,
    ) -> Task {
        let (threshold, threshold_of) =
            self.own_threshold().or(defaults.own_threshold()).unwrap_or((0.8, ThresholdOf::Task));
        let files = defaults.files.clone().into_iter().chain(self.files);
        let stubs = defaults.stubs.clone().into_iter().chain(self.stubs);
        let skills = defaults.skills.0.iter().chain(&self.skills.0);
        let skills = skills
            .map(|name| path::join("", name.strip_suffix("SKILL.md").unwrap_or(name)))
            .collect();
        Task {
            pack: pack.to_owned(),
            id: self.id,
            situation: Situation {
                turns: self.prompt.map_or(self.turns, |prompt| vec![prompt]),
                files: files.map(|(name, content)| (path::join("", &name), content)).collect(),
                setup: self.setup.or(defaults.setup.clone()),
                system: self.system.or(defaults.system.clone()).map(|name| path::join("", &name)),
                max_turns: self.max_turns.or(defaults.max_turns).unwrap_or(40),
                timeout: self.timeout.or(defaults.timeout).unwrap_or(600.0),
                network: self.network.or(defaults.network).unwrap_or(false),
                pad: self.pad.or(defaults.pad),
                skills,
                env: defaults.env.clone().into_iter().chain(self.env).collect(),
                stubs: stubs
                    .map(|(program, answers)| (program, answers.unwrap_or_default()))
                    .collect(),
            },
            checks: self.checks.unwrap_or_default(),
            samples: self.samples.or(defaults.samples).unwrap_or(3),
            threshold,
            threshold_of,
            covers: self.covers.0,
            nudges: self.nudges,
            source: source.clone(),
            position,
        }
    }
}

/// The key at fault and the fix.
fn fault(task: &Task) -> Option<(&'static str, String)> {
    let situation = &task.situation;
    let is_stray = |name: &String| {
        name.is_empty()
            || !path::is_inside(name)
            || name.split('/').any(|p| p.eq_ignore_ascii_case(".git"))
    };
    let bad_id = task.id.trim().is_empty()
        || task.id.starts_with('.')
        || task.id.contains(|c: char| c == '/' || c.is_control());
    let (key, fix) = if bad_id {
        ("id", "give the task an `id` that can be a folder's name, such as `add-migration`")
    } else if situation.turns.is_empty()
        || situation.turns.iter().any(|turn| turn.trim().is_empty())
    {
        ("prompt", "this task needs a `prompt`")
    } else if task.checks.is_empty() {
        ("checks", "this task has no checks, so it could never fail; add one under `checks:`")
    } else if task.checks.len() > MAX_CHECKS {
        return Some(("checks", format!("a task may have {MAX_CHECKS} checks; split this one")));
    } else if !(1..=100_000).contains(&task.samples) {
        ("samples", "`samples` must be from 1 to 100000")
    } else if !(0.0..=1.0).contains(&task.threshold) {
        let key = task.threshold_of.key();
        return Some((key, format!("`{key}` must be from 0 to 1; write 80% as 0.8")));
    } else if situation.max_turns == 0 {
        ("max_turns", "`max_turns` must be at least 1")
    } else if !(situation.timeout > 0.0 && situation.timeout <= 86_400.0) {
        ("timeout", "`timeout` must be a number of seconds, up to 86400")
    } else if situation.pad > Some(2_000_000) {
        ("pad", "`pad` may be up to 2000000 proxy tokens")
    } else if situation.files.keys().any(is_stray) {
        ("files", "starting files must lie inside the repository, and outside .git")
    } else if situation.skills.iter().any(|skill| !skill.is_empty() && is_stray(skill)) {
        ("skills", "a skill's folder must lie inside the repository")
    } else {
        let in_stubs = super::stub::fault(&situation.stubs).map(|fix| ("stubs", fix));
        return in_stubs.or_else(|| variable_fault(&situation.env).map(|fix| ("env", fix)));
    };
    Some((key, fix.into()))
}

fn variable_fault(variables: &BTreeMap<String, String>) -> Option<String> {
    static_regex!(NAME, r"^[A-Za-z_][A-Za-z0-9_]*$");
    for (name, value) in variables {
        if !NAME.is_match(name) || value.contains('\0') {
            return Some(format!(
                "`{name}` is no variable's name; write `env: {{ APP_MODE: test }}`"
            ));
        }
        if name == "PATH" {
            return Some("list the folders for PATH under `path` in prunecheck.yaml".into());
        }
        if ["HOME", "TMPDIR", "PWD", "STUB_STATE"].contains(&name.as_str()) {
            return Some(format!("prunecheck sets `{name}` for each sample; remove it"));
        }
    }
    None
}

fn check_fault(task: &Task, name: &str, check: &Check) -> Option<String> {
    let turns = task.situation.turns.len();
    if check
        .with_inner()
        .iter()
        .any(|inner| matches!(inner.turn, Some(Turn::Number(n)) if n > turns))
    {
        return Some(format!("this task has only {}", text::count(turns, "turn")));
    }
    let (mut queue, mut seen) = (vec![check], HashSet::new());
    while let Some(check) = queue.pop() {
        for anchor in check.with_inner().into_iter().flat_map(Check::anchors) {
            let Anchor::Check(other) = anchor else { continue };
            let Some(target) = task.checks.get(other) else {
                let known = task.checks.keys().map(String::as_str).chain(["edit", "last-edit"]);
                return Some(format!(
                    "no check is named `{other}`; {}",
                    text::suggest(other, known)
                ));
            };
            if other == name {
                return Some(format!(
                    "`{name}` is ordered by itself; keep one `before` or `after`"
                ));
            }
            if !target.has_position() {
                return Some(format!(
                    "`{other}` happens at no one moment; order by an action instead"
                ));
            }
            if seen.insert(other) {
                queue.push(target);
            }
        }
    }
    None
}
