//! Turns a search that has ended into a verdict for each part.

use super::watch::{Standing, Watch};
use super::{
    Contrast, Dependence, Findings, Goal, NEEDS_NOTHING, Obstacle, OutOfSamples, PartFinding,
    PartVerdict, SMALLEST_DROP, Search,
};
use crate::model::outcome::Checks;
use crate::statistics::belief::Belief;
use crate::statistics::counts::{Count, Table};
use crate::statistics::rule_status::is_exercised;
use crate::statistics::{PerTask, TaskId};
use std::collections::BTreeMap;

/// A rule is no habit if one of its checks passes less often than this without it.
const HABIT: f64 = 0.75;
/// A rule is ignored if one of its checks passes no more often than this, both in enough samples with
/// the rule and in all its samples. The second condition tells it from a check that is merely noisy.
const IGNORED: f64 = 0.25;
pub(super) const FEWEST_TO_BE_IGNORED: u32 = 3;

pub(super) fn findings(search: &Search, ending: Result<(), OutOfSamples>) -> Findings {
    let ids = search.plan.tasks.ids();
    let tasks: PerTask<Dependence> = match ending {
        Ok(()) => ids.map(|task| search.dependence(task)).collect(),
        Err(OutOfSamples) => ids.map(|_| Dependence::Unknown).collect(),
    };
    let has_a_task = |wanted| tasks.values().any(|dependence| *dependence == wanted);
    let bar_to_any_cut = if has_a_task(Dependence::Unknown) {
        Some(Obstacle::Unfinished)
    } else if has_a_task(Dependence::Unresolved) {
        Some(Obstacle::Unresolved)
    } else {
        None
    };
    let mut helped = search.helped_checks();
    let mut parts = Vec::new();
    for part in 0..search.question.parts {
        let mut finding = search.finding(part, helped.remove(&part).unwrap_or_default());
        let is_final = matches!(finding.verdict, PartVerdict::Needed | PartVerdict::Ignored)
            || finding.obstacle == Some(Obstacle::NoCheck)
            || bar_to_any_cut == Some(Obstacle::Unresolved) && finding.obstacle.is_some();
        if let Some(obstacle) = bar_to_any_cut.filter(|_| !is_final) {
            finding = PartFinding::blocked_by(obstacle, finding.counts);
        }
        parts.push(finding);
    }
    Findings { parts, tasks }
}

impl Search<'_> {
    fn dependence(&self, task: TaskId) -> Dependence {
        let watches = &self.watches[task];
        let mostly_passes = |watch: &Watch| {
            let count = self.count(task, watch.check, self.with_the_candidate(task, *watch));
            watch.check != Checks::LIMIT && count.passed >= count.failed()
        };
        if !self.record.samples[task].iter().any(|sample| sample.outcome.is_answered()) {
            Dependence::Unknown
        } else if watches.iter().any(|watch| matches!(watch.standing, Standing::Unresolved)) {
            Dependence::Unresolved
        } else if !watches.iter().any(mostly_passes) {
            Dependence::FailsAnyway
        } else if watches.iter().any(|watch| watch.stage > 0 && mostly_passes(watch)) {
            Dependence::Explained
        } else {
            Dependence::PassesWithout
        }
    }

    /// By part, the checks that began to pass when that part alone was put back. They are listed under
    /// it with no test of their own.
    fn helped_checks(&self) -> BTreeMap<usize, Vec<Contrast>> {
        let mut helped: BTreeMap<usize, Vec<Contrast>> = BTreeMap::new();
        for (task, watches) in self.watches.with_ids() {
            for watch in watches {
                let Some(dropped_at) = watch.dropped_at else { continue };
                let [before, after] = [dropped_at, watch.stage]
                    .map(|stage| self.record.kept(self.candidates[task][stage]));
                let [&part] = after.difference(before).collect::<Vec<_>>()[..] else { continue };
                let check = watch.check;
                let with = self.count(task, check, self.with_the_candidate(task, *watch));
                let without = self.count(task, check, self.record.outcomes(task, part, false));
                if with.passed > with.failed() {
                    helped.entry(part).or_default().push(Contrast {
                        task,
                        checks: check,
                        with,
                        without,
                    });
                }
            }
        }
        helped
    }

    fn finding(&self, part: usize, helped: Vec<Contrast>) -> PartFinding {
        if let Some(proof) = self.proved.get(&part) {
            return needed([*proof].into_iter().chain(helped).collect());
        }
        if self.question.goal == Goal::Restore {
            return PartFinding::new(PartVerdict::NoEffectDetected, Vec::new());
        }
        let by_quotes = self.by_its_quotes(part);
        let is_needed = by_quotes.as_ref().is_some_and(|it| it.verdict == PartVerdict::Needed);
        if let Some(&(task, check)) = self.suspected.get(&part).filter(|_| !is_needed) {
            let counts = vec![self.contrast(task, check, part)];
            return PartFinding::blocked_by(Obstacle::SupportsAnother, counts);
        }
        let by_covers = self.by_the_tasks_that_cover(part);
        match (by_quotes, by_covers) {
            (Some(quoted), Some(covered)) if overrules(&covered, &quoted) => covered,
            (Some(finding), _) | (None, Some(finding)) => finding,
            (None, None) => PartFinding::blocked_by(Obstacle::NoCheck, Vec::new()),
        }
    }

    /// The answer is `None` for a part that no check quotes.
    fn by_its_quotes(&self, part: usize) -> Option<PartFinding> {
        let mut counts = self.contrasts(part);
        if counts.is_empty() {
            return None;
        }
        if self.prove_a_need(&counts) {
            counts.retain(|it| it.with.rate() > it.without.rate() && it.without.scored > 0);
            return Some(needed(counts));
        }
        let is_a_habit = !self.missed.contains(&part) && counts.iter().all(passes_without);
        let has_failed = counts.iter().any(|it| (it.with + it.without).failed() > 0);
        Some(if is_a_habit && counts.iter().any(|it| is_exercised(it.without)) {
            PartFinding::new(PartVerdict::NoEffectDetected, counts)
        } else if let Some(other) = counts.iter().find_map(|it| self.other_support(it)) {
            PartFinding::blocked_by(Obstacle::LeansOn(other), counts)
        } else if counts.iter().any(fails_with) {
            PartFinding::new(PartVerdict::Ignored, counts)
        } else if counts.iter().any(|it| it.gain() >= Some(SMALLEST_DROP)) {
            PartFinding::blocked_by(Obstacle::Unproved, counts)
        } else if has_failed {
            PartFinding::blocked_by(Obstacle::Noisy, counts)
        } else {
            PartFinding::blocked_by(self.why_unexercised(&counts), counts)
        })
    }

    /// A task that covers a section speaks for it with all of its checks. The answer is `None` for a
    /// part that no task covers.
    fn by_the_tasks_that_cover(&self, part: usize) -> Option<PartFinding> {
        let mut counts = Vec::new();
        let mut is_noisy = false;
        for (task, question) in self.question.tasks.with_ids() {
            if question.covers.contains(&part) {
                let watches = self.watches[task].iter();
                is_noisy |= watches.clone().any(|it| matches!(it.standing, Standing::Noisy));
                let own = watches.filter(|watch| watch.check != Checks::LIMIT);
                counts.extend(own.map(|watch| self.contrast_of_a_cover(task, *watch, part)));
            }
        }
        if counts.is_empty() {
            return None;
        }
        is_noisy |= counts.iter().any(does_worse_without);
        let all: Count = counts.iter().map(|it| it.with + it.without).sum();
        Some(if !is_noisy && counts.iter().any(|it| is_exercised(it.without)) {
            PartFinding::new(PartVerdict::NoEffectDetected, counts)
        } else if all.failed() > all.passed {
            PartFinding::blocked_by(Obstacle::TasksFail, counts)
        } else if is_noisy || all.failed() > 0 {
            PartFinding::blocked_by(Obstacle::Noisy, counts)
        } else {
            PartFinding::blocked_by(self.why_unexercised(&counts), counts)
        })
    }

    /// Samples that lacked something else which the check needs are left out.
    fn contrast_of_a_cover(&self, task: TaskId, watch: Watch, part: usize) -> Contrast {
        let check = watch.check;
        let with = self.record.count_shown(task, check, self.with_everything(task));
        let without = if self.is_in_the_candidate(task, part) {
            self.record.count_shown(task, check, self.record.outcomes(task, part, false))
        } else {
            self.record.count_shown(task, check, self.with_the_candidate(task, watch))
        };
        Contrast { task, checks: check, with, without }
    }

    fn why_unexercised(&self, counts: &[Contrast]) -> Obstacle {
        let mut closest = Obstacle::JobNotDone;
        for &Contrast { task, checks, .. } in counts {
            for sample in &self.record.samples[task] {
                if !self.plan.tasks[task].did_the_job(sample.outcome) {
                    continue;
                }
                if !sample.outcome.inapplicable.overlaps(checks) {
                    return Obstacle::TooFewResults;
                }
                closest = Obstacle::NeverApplied;
            }
        }
        closest
    }
}

fn needed(counts: Vec<Contrast>) -> PartFinding {
    let mut needed_by = Vec::new();
    for contrast in &counts {
        if !needed_by.contains(&contrast.task) {
            needed_by.push(contrast.task);
        }
    }
    PartFinding { needed_by, ..PartFinding::new(PartVerdict::Needed, counts) }
}

/// A task that covers a section may cast doubt on the cut that its quotes allow.
fn overrules(covered: &PartFinding, quoted: &PartFinding) -> bool {
    quoted.verdict == PartVerdict::NoEffectDetected && covered.verdict == PartVerdict::Unclear
}

/// Whether a check gives no reason to keep its rule.
fn passes_without(contrast: &Contrast) -> bool {
    let Contrast { with, without, .. } = *contrast;
    let odds = Belief::new(Table { base: with, head: without }, SMALLEST_DROP).odds;
    without.failed() == 0 || without.rate() >= Some(HABIT) && odds < NEEDS_NOTHING
}

/// Whether a check of a task that covers a section did notably worse without it. With no sample of the
/// section, the check is taken to pass with it.
fn does_worse_without(contrast: &Contrast) -> bool {
    let with = contrast.with.rate().unwrap_or(1.0);
    contrast.without.rate().is_some_and(|without| without < with * HABIT)
}

fn fails_with(contrast: &Contrast) -> bool {
    let Contrast { with, without, .. } = *contrast;
    with.scored >= FEWEST_TO_BE_IGNORED
        && with.rate() <= Some(IGNORED)
        && (with + without).rate() <= Some(IGNORED)
}
