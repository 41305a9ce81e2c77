//! The rules that turn evidence into a verdict for each task and for the run.

use super::fixed::{self, ALPHA, Change, Evidence};
use super::policy::{self, Policy, threshold};
use super::trials::{BASE, Direction, HEAD, TaskTrials, each_check};
use super::{Ledger, TaskVerdict, Verdict};
use crate::score::Mask;
use crate::stats::{Count, Table, stratified_p};
use crate::store::Design;
use crate::text;

pub struct Ruling {
    pub verdict: Verdict,
    pub tasks: Vec<TaskVerdict>,
    pub drops: Evidence,
    pub gains: Evidence,
    /// The design by which it was judged.
    pub design: Design,
    /// Why the run is incomplete, whatever else was found.
    pub gaps: Vec<String>,
}

pub fn rule(ledger: &Ledger) -> Ruling {
    let (manifest, trials) = (&ledger.run.manifest, &ledger.trials[..]);
    let mut plan = ledger.plan();
    if ledger.rescored || manifest.policy != policy::VERSION {
        plan.design = Design::Fixed;
    }
    let mut policy = Policy::new(plan, trials);
    let wanted: usize = policy.wanted(trials).iter().map(Vec::len).sum();
    let [drops, gains] = Direction::BOTH.map(|direction| policy.evidence(trials, direction));
    // A cap that the user chose ends follow-up as the default cap would.
    let is_over = wanted == 0 || manifest.capped && policy.is_following_up();

    let mut gaps = Vec::new();
    if let Some(shard) = manifest.shard {
        gaps.push(format!(
            "this is shard {} of {}; merge the shards with `prunecheck report`",
            shard.index, shard.count
        ));
    } else if !is_over {
        let why = manifest.stopped.as_deref().unwrap_or("the run has not finished");
        gaps.push(format!("at least {} still missing: {why}", text::count(wanted, "sample")));
    }
    let (mut tasks, mut unscored, mut error_prone) = (Vec::new(), Vec::new(), Vec::new());
    for (at, task) in trials.iter().enumerate() {
        let needs =
            |arm: &usize| *arm == HEAD || plan.arms().contains(arm) || !task.all(*arm).is_empty();
        let lacks_score = [BASE, HEAD]
            .iter()
            .filter(|arm| needs(arm))
            .any(|arm| task.count(*arm, task.all(*arm), task.compared).scored == 0);
        let checks = threshold::checks(task, plan.compares);
        let rounds = if plan.design == Design::Fixed { task.first() } else { task.all(HEAD) };
        let count = task.count(HEAD, rounds.clone(), checks);
        let is_settled = is_over
            || plan.design == Design::Fixed
            || policy.is_following_up() && !threshold::wants_more(task, plan.compares, rounds.end);
        let at_best = count + Count::new(task.missing(HEAD), task.missing(HEAD));
        let is_below = is_settled && at_best.meets(task.threshold) == Some(false);
        let with_errors = Count::new(count.passed, task.outcomes(HEAD, rounds).count() as u32);
        let is_shard = manifest.shard.is_some();
        tasks.push(match (drops.tasks[at], gains.tasks[at]) {
            (Change::Confirmed(_), _) if !is_shard => TaskVerdict::Regression,
            _ if is_below && !is_shard => TaskVerdict::BelowThreshold,
            _ if lacks_score || is_shard || checks != 0 && count.scored == 0 => {
                TaskVerdict::Unscored
            }
            _ if !plan.compares && count.meets(task.threshold) == Some(true) => {
                TaskVerdict::MeetsThreshold
            }
            _ if !plan.compares => TaskVerdict::Suspect,
            (Change::Suspect(_), _) => TaskVerdict::Suspect,
            (_, Change::Confirmed(_)) if gain_survives_errors(&trials[at..=at]) => {
                TaskVerdict::Improvement
            }
            _ => TaskVerdict::NoChangeDetected,
        });
        let hides_a_miss = checks != 0
            && !is_below
            && with_errors.meets(task.threshold) == Some(false)
            && with_errors != count;
        if tasks[at] == TaskVerdict::Unscored {
            unscored.push(ledger.tasks[at].name());
        } else if hides_a_miss || plan.compares && errors_could_hide_a_drop(task) {
            error_prone.push(ledger.tasks[at].name());
        }
    }
    if is_over && !unscored.is_empty() {
        gaps.push(format!("an arm has no scored sample of {}", text::list(unscored, 5)));
    }
    if !error_prone.is_empty() {
        gaps.push(format!(
            "head's errors could be hiding failures of {}",
            text::list(error_prone, 5)
        ));
    } else if plan.compares && errors_could_hide_a_slip(trials) {
        gaps.push("head's errors could be hiding a drop across the pack".into());
    }

    let has = |verdict| tasks.contains(&verdict);
    let verdict = match () {
        () if manifest.shard.is_some() => Verdict::Incomplete,
        () if drops.is_confirmed() => Verdict::Regression,
        () if has(TaskVerdict::BelowThreshold) => Verdict::BelowThreshold,
        () if !gaps.is_empty() => Verdict::Incomplete,
        () if !plan.compares => Verdict::MeetsThreshold,
        () if drops.has_suspect() => Verdict::Inconclusive,
        () if has(TaskVerdict::Improvement)
            || gains.pack.is_confirmed() && gain_survives_errors(trials) =>
        {
            Verdict::Improvement
        }
        () => Verdict::NoRegressionDetected,
    };
    Ruling { verdict, tasks, drops, gains, design: plan.design, gaps }
}

/// Every sample of the task, and the same with head's errors counted as failures.
fn with_and_without_errors(task: &TaskTrials, checks: Mask, first_only: bool) -> [Table; 2] {
    let rounds = |arm| if first_only { task.first() } else { task.all(arm) };
    let [base, head] = [BASE, HEAD].map(|arm| task.count(arm, rounds(arm), checks));
    let attempts = task.outcomes(HEAD, rounds(HEAD)).count() as u32;
    [Table { base, head }, Table { base, head: Count::new(head.passed, attempts) }]
}

/// Each check is looked at alone too, since one that always fails would mask another's errors.
fn errors_could_hide_a_drop(task: &TaskTrials) -> bool {
    each_check(task.compared).chain([task.compared]).any(|checks| {
        let [plain, mut worst] = with_and_without_errors(task, checks, false);
        let errors = worst.head.scored - plain.head.scored;
        let in_base = task.outcomes(BASE, task.all(BASE)).count() as u32 - plain.base.scored;
        // `--quick` may never have sampled base, which could be passing every time.
        if task.all(BASE).is_empty() {
            worst.base = Count::new(worst.head.scored, worst.head.scored);
        }
        let is_mostly_errors = errors >= in_base + 2 && errors >= plain.head.scored;
        errors > 0 && worst.p_drop() <= ALPHA
            || is_mostly_errors && worst.head.rate() < worst.base.rate()
    })
}

fn errors_could_hide_a_slip(trials: &[TaskTrials]) -> bool {
    let (plain, worst): (Vec<Table>, Vec<Table>) =
        trials.iter().map(|task| with_and_without_errors(task, task.compared, true).into()).unzip();
    plain != worst && stratified_p(&worst) <= fixed::ALPHA / 2.0
}

/// A head that crashes where base fails has not improved.
pub(super) fn gain_survives_errors(trials: &[TaskTrials]) -> bool {
    let (plain, worst): (Vec<Table>, Vec<Table>) = trials
        .iter()
        .map(|task| with_and_without_errors(task, task.compared, false).map(Table::swapped).into())
        .unzip();
    plain == worst || stratified_p(&worst) <= ALPHA / 2.0
}
