//! How each rule and each check has fared across the stored runs of one provider, model and branch.

mod point;
mod selection;

pub use point::{Condition, Point};
pub use selection::{Apart, Filter, Series};

use super::{ScoredRun, StoredRuns};
use crate::model::config::EvalFolder;
use crate::model::instructions::rules::Fate;
use crate::model::pack::Packs;
use crate::statistics::counts::Count;
use crate::statistics::drift::{self, Certainty};
use crate::statistics::{Outage, Role, Rounds, RuleStatus, TaskId, Verdict};
use crate::support::secrets;
use anyhow::Result;
use indexmap::IndexMap;
use point::Standing;
use serde::Serialize;

#[derive(Debug, Default, Serialize)]
pub struct History {
    pub schema: u32,
    #[serde(flatten)]
    pub series: Series,
    /// The surest comes first.
    pub drifts: Vec<Drift>,
    /// Oldest first.
    pub runs: Vec<Point>,
    pub rules: Vec<RuleTrail>,
    pub checks: Vec<CheckTrail>,
    /// Older runs that were left out.
    pub earlier: usize,
    pub apart: Apart,
    /// Of stored runs that do not open.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// One check's counts, with an entry for each run. A run that lacks the check has `None`.
#[derive(Debug, Serialize)]
pub struct CheckTrail {
    /// As `pack/task/check`.
    pub name: String,
    pub counts: Vec<Option<Count>>,
}

/// One rule's statuses, with an entry for each run. A run whose instructions lack the rule has `None`.
#[derive(Debug, Serialize)]
pub struct RuleTrail {
    /// Where the rule last stood.
    pub file: String,
    pub line: usize,
    pub text: String,
    pub checks: Vec<String>,
    pub statuses: Vec<Option<RuleStatus>>,
}

/// A lasting shift in one check's pass rate.
#[derive(Debug, Serialize)]
pub struct Drift {
    pub check: String,
    /// The positions in `rules` of the rules that the check tests.
    pub rules: Vec<usize>,
    /// The positions in `runs` of the last run before the shift, and of the first one after it. Any run between
    /// them says nothing of the check.
    pub until: usize,
    pub since: usize,
    pub before: Count,
    pub after: Count,
    pub p: f64,
    pub certainty: Certainty,
}

pub fn history(folder: &EvalFolder, today: &Packs, filter: &Filter) -> Result<History> {
    let mut stored = StoredRuns::such(folder, |run| {
        !run.manifest.kind.is_ablation() && run.manifest.plan.shard.is_none()
    });
    let (series, apart) = selection::select(folder, &mut stored.runs, filter)?;
    let earlier = stored.runs.len().saturating_sub(filter.last);
    stored.runs.drain(..earlier);

    let mut trails = Trails::default();
    let mut previous = None;
    for mut run in stored.scored(&today.tasks) {
        let mut tasks: Vec<TaskId> = run.tasks.ids().collect();
        tasks.retain(|id| {
            filter.tasks.as_ref().is_none_or(|names| names.contains(&run.tasks[*id].name()))
        });
        if !tasks.is_empty() && !run.samples.is_empty() {
            secrets::add(&run.run.manifest.secrets());
            run.tie_rules_to(today)?;
            let standing = Standing::of(&run, &tasks);
            trails.add(
                point::point(folder, &run, &tasks, &standing, previous.as_ref()),
                &run,
                &tasks,
            );
            previous = Some(standing);
        }
    }
    Ok(History { schema: 1, series, earlier, apart, warnings: stored.warnings, ..trails.finish() })
}

/// What has been gathered of the runs so far.
#[derive(Default)]
struct Trails {
    points: Vec<Point>,
    /// For each run, whether its samples can show a drift. Those of an outage show only the outage.
    is_sound: Vec<bool>,
    checks: IndexMap<String, Vec<Option<Count>>>,
    /// By each rule's key.
    rules: IndexMap<String, RuleTrail>,
}

impl Trails {
    fn add(&mut self, point: Point, run: &ScoredRun, tasks: &[TaskId]) {
        let position = self.points.len();
        for id in tasks {
            let (task, trials) = (&run.tasks[*id], &run.trials[*id]);
            for name in task.checks.keys() {
                let outcomes = trials.outcomes(Role::Head, Rounds::First);
                let count = outcomes.filter_map(|it| it.evidence(task.check_named(name))).collect();
                let counts = self.checks.entry(format!("{}/{name}", task.name())).or_default();
                counts.resize(position, None);
                counts.push(Some(count));
            }
        }
        let ruling = run.ruling();
        for (covered, judged) in run.rules.iter().zip(run.rule_rulings(&ruling)) {
            let own = covered.checks.iter().filter(|it| point.tasks.contains_key(&it.task));
            let checks: Vec<String> = own.map(|it| format!("{}/{}", it.task, it.check)).collect();
            let rule = &covered.rule;
            if checks.is_empty() || rule.fate == Fate::Deleted {
                continue;
            }
            let known = self.rules.get_mut(&rule.key());
            let mut statuses = known.map(|it| std::mem::take(&mut it.statuses)).unwrap_or_default();
            statuses.resize(position, None);
            statuses.push(Some(judged.status));
            let (file, line, text) = (rule.place.file.clone(), rule.place.line, rule.text.clone());
            self.rules.insert(rule.key(), RuleTrail { file, line, text, checks, statuses });
        }
        self.is_sound
            .push(ruling.verdict != Verdict::Incomplete && ruling.evidence.outage == Outage::None);
        self.points.push(point);
    }

    fn finish(self) -> History {
        let runs = self.points.len();
        let mut rules: Vec<RuleTrail> = self.rules.into_values().collect();
        for rule in &mut rules {
            rule.statuses.resize(runs, None);
        }
        let mut checks = Vec::new();
        for (name, mut counts) in self.checks {
            counts.resize(runs, None);
            checks.push(CheckTrail { name, counts });
        }
        let drifts = drifts(&checks, &rules, &self.is_sound);
        History { runs: self.points, drifts, rules, checks, ..History::default() }
    }
}

/// Only the checks that the latest run has can drift.
fn drifts(checks: &[CheckTrail], rules: &[RuleTrail], is_sound: &[bool]) -> Vec<Drift> {
    let current: Vec<&CheckTrail> =
        checks.iter().filter(|check| check.counts.last().is_some_and(Option::is_some)).collect();
    let sound_counts = |check: &&CheckTrail| {
        let counts = check.counts.iter().zip(is_sound);
        counts
            .map(
                |(count, is_sound)| {
                    if *is_sound { count.unwrap_or_default() } else { Count::default() }
                },
            )
            .collect()
    };
    let counts: Vec<Vec<Count>> = current.iter().map(sound_counts).collect();
    let mut drifts = Vec::new();
    for shift in drift::shifts(&counts) {
        let earlier = &counts[shift.check][..shift.run];
        let check = current[shift.check].name.clone();
        drifts.push(Drift {
            rules: (0..rules.len()).filter(|rule| rules[*rule].checks.contains(&check)).collect(),
            check,
            until: earlier.iter().rposition(|count| count.scored > 0).unwrap_or_default(),
            since: shift.run,
            before: shift.before,
            after: shift.after,
            p: shift.p,
            certainty: shift.certainty,
        });
    }
    drifts
}
