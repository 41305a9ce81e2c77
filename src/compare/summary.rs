//! Works out every figure that a report shows.

use super::fixed::{ALPHA, Change};
use super::policy::threshold;
use super::trials::{BASE, CONTROL, HEAD, TaskTrials, each_check};
use super::verdict::{self, Ruling};
use super::*;
use crate::instructions::Revision;
use crate::score::{self, LIMIT, Mask, State};
use crate::stats::{Count, Table, newcombe, stratified_p, wilson};
use crate::store::Design;
use crate::text;
use crate::transcript::Ending;
use anyhow::{Context, Result};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};

pub fn summarize(ledger: &Ledger, run: String) -> Result<Comparison> {
    let (manifest, ruling) = (&ledger.run.manifest, verdict::rule(ledger));
    let plan = ledger.plan();
    let all: Vec<usize> = (0..ledger.tasks.len()).collect();
    let tasks = all.par_iter().map(|&at| task(ledger, &ruling, at)).collect::<Result<Vec<_>>>()?;
    let first = |arm: usize| -> Vec<Count> {
        ledger.trials.iter().map(|task| first_rounds(task, arm, plan.arms())).collect()
    };
    let (base, head) = (first(BASE), first(HEAD));
    let tables = base.iter().zip(&head).map(|(&base, &head)| Table { base, head });
    let difference = difference(&tables.collect::<Vec<_>>());
    let arm = |index| arm(ledger, index, &first(index));
    let head_result = arm(HEAD).context("the run has no head arm")?;

    // Without base, the most that can have been lost is what head may fall short of 100%.
    let lost = |difference: &Option<Difference>, head_low: f64| {
        difference.as_ref().map_or(1.0 - head_low, |d| -d.interval[0]).max(0.0)
    };
    let worst_task = tasks
        .iter()
        .filter(|task| task.compared)
        .map(|task| lost(&task.difference, task.head.interval[0]))
        .fold(0.0, f64::max);
    let reference = if plan.arms().contains(&BASE) { &base } else { &head };
    let mut ceiling = Ceiling::new(
        &ledger
            .tasks
            .iter()
            .map(|task| task.name())
            .zip(reference.iter().copied())
            .collect::<Vec<_>>(),
    );
    ceiling.floor.retain(|name| {
        tasks.iter().any(|task| {
            task.name() == *name && task.base.as_ref().is_some_and(|base| base.passed == 0)
        })
    });
    if plan.design == Design::Quick {
        ceiling.floor = tasks
            .iter()
            .filter(|task| task.base.as_ref().is_some_and(|b| b.scored > 0 && b.passed == 0))
            .map(TaskResult::name)
            .collect();
    }
    let pack_verdict = match (ruling.drops.pack, ruling.gains.pack) {
        (Change::Confirmed(_), _) => TaskVerdict::Regression,
        (Change::Suspect(_), _) => TaskVerdict::Suspect,
        (_, Change::Confirmed(_)) if super::verdict::gain_survives_errors(&ledger.trials) => {
            TaskVerdict::Improvement
        }
        _ => TaskVerdict::NoChangeDetected,
    };
    let changed = ledger
        .arm(BASE)
        .zip(ledger.arm(HEAD))
        .map(|(base, head)| base.differences(head))
        .unwrap_or_default();
    let instructions = InstructionChanges {
        changed: changed.into_iter().map(Into::into).collect(),
        held_fixed: manifest.held_fixed.clone(),
    };
    Ok(Comparison {
        schema: 1,
        run,
        verdict: ruling.verdict,
        kind: manifest.kind,
        design: ruling.design,
        started: manifest.started,
        seed: manifest.seed,
        shard: manifest.shard,
        provider: ProviderResult {
            name: manifest.provider.name.clone(),
            version: manifest.provider.version.clone(),
            models: ledger
                .models
                .values()
                .flatten()
                .cloned()
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect(),
            simulated: manifest.provider.simulated,
        },
        samples_run: ledger.entries.len(),
        follow_up_samples: ledger
            .entries
            .keys()
            .filter(|slot| {
                slot.round >= ledger.trials[slot.task].rounds || !plan.arms().contains(&slot.arm)
            })
            .count(),
        cost: ledger.cost,
        resumable: !manifest.finished && !ledger.rescored,
        base: arm(BASE),
        none: arm(CONTROL),
        pack_verdict: (plan.compares && plan.design != Design::Quick).then_some(pack_verdict),
        drop_still_possible: plan.compares.then(|| PossibleDrop {
            pack: lost(&difference, head_result.interval[0]),
            task: worst_task,
        }),
        head: head_result,
        difference,
        ceiling,
        threshold_zones: zones(ledger, &ruling),
        effort: effort::shifts(ledger, &all, 1),
        commands: effort::habits(ledger),
        turns: ledger.by_turn(),
        skills: ledger.skill_selection(),
        nudges: ledger.nudges(),
        removed: crate::audit::coverage::Removals::new(manifest.removed.clone(), &ledger.tasks),
        errors: errors(ledger)?,
        notes: notes(ledger, &ruling, &instructions),
        instructions,
        incomplete: ruling.gaps,
        tasks,
    })
}

/// The first rounds that every arm has had, so that a run cut short is still balanced.
fn first_rounds(task: &TaskTrials, arm: usize, arms: &[usize]) -> Count {
    let is_even = |round: &u32| {
        arms.contains(&arm) && arms.iter().all(|arm| task.get(*arm, *round).is_some())
    };
    task.first()
        .filter(|round| task.is_compared() && is_even(round))
        .filter_map(|round| task.get(arm, round)?.passes(task.compared))
        .collect()
}

/// The mean of the tasks' rates, and the number of samples that it is worth.
pub(super) fn weighed(counts: impl Iterator<Item = Count>) -> Option<(f64, f64)> {
    let (rates, inverse): (Vec<f64>, Vec<f64>) =
        counts.filter_map(|count| Some((count.rate()?, 1.0 / f64::from(count.scored)))).unzip();
    Some((effort::mean(&rates)?, (rates.len() as f64).powi(2) / inverse.iter().sum::<f64>()))
}

fn interval(counts: &[Count]) -> [f64; 2] {
    let (rate, n) = weighed(counts.iter().copied()).unwrap_or_default();
    wilson(rate, n).map(rounded)
}

fn rounded(value: f64) -> f64 {
    (value * 1e4).round() / 1e4 + 0.0
}

fn difference(tables: &[Table]) -> Option<Difference> {
    let both = || tables.iter().filter(|table| table.base.scored.min(table.head.scored) > 0);
    let (base, head) =
        (weighed(both().map(|table| table.base))?, weighed(both().map(|table| table.head))?);
    let swapped: Vec<Table> = tables.iter().map(|table| table.swapped()).collect();
    let (estimate, interval) = (rounded(head.0 - base.0), newcombe(base, head).map(rounded));
    Some(Difference {
        estimate,
        interval,
        p_drop: stratified_p(tables),
        p_gain: stratified_p(&swapped),
    })
}

fn error_count(ledger: &Ledger, task: usize, arm: usize, checks: Mask) -> u32 {
    ledger.entries_of(task, arm).filter(|(_, entry)| entry.outcome.passes(checks).is_none()).count()
        as u32
}

fn arm(ledger: &Ledger, index: usize, counts: &[Count]) -> Option<ArmResult> {
    let arm = ledger.arm(index)?;
    let total = counts.iter().fold(Count::default(), |sum, count| sum + *count);
    Some(ArmResult {
        label: arm.origin.label.clone(),
        commit: if let Revision::Commit(commit) = &arm.origin.revision {
            Some(commit.clone())
        } else {
            None
        },
        argument: arm.origin.argument().map(Into::into),
        passed: total.passed,
        scored: total.scored,
        errors: ledger
            .trials
            .iter()
            .enumerate()
            .map(|(at, task)| error_count(ledger, at, index, task.compared))
            .sum(),
        replaced: ledger.replaced.get(&index).copied().unwrap_or(0),
        rate: weighed(counts.iter().copied()).map(|(rate, _)| rounded(rate)),
        interval: interval(counts),
        always_loaded_bytes: arm.facts.bytes,
        instructions_digest: arm.digest(),
    })
}

fn task(ledger: &Ledger, ruling: &Ruling, at: usize) -> Result<TaskResult> {
    let (task, trials) = (&ledger.tasks[at], &ledger.trials[at]);
    let count = |arm: usize, checks| {
        trials.count(
            arm,
            if ruling.design == Design::Fixed { trials.first() } else { trials.all(arm) },
            checks,
        )
    };
    let tally = |arm: usize, checks: Mask| {
        let count = count(arm, checks);
        let (errors, meets_threshold) =
            (error_count(ledger, at, arm, checks), count.meets(task.threshold) == Some(true));
        Tally {
            passed: count.passed,
            scored: count.scored,
            errors,
            meets_threshold,
            interval: interval(&[count]),
        }
    };
    let of = |arm: usize| ledger.arm(arm).map(|_| tally(arm, trials.compared));
    let limit = [BASE, HEAD].iter().any(|arm| count(*arm, LIMIT).failed() > 0).then_some(LIMIT);
    let masks: Vec<Mask> = each_check(score::all(task) & !LIMIT).chain(limit).collect();
    let check = |mask: &Mask| CheckResult {
        name: score::names(task, *mask).concat(),
        head_only: trials.head_only & mask != 0,
        base: ledger.arm(BASE).filter(|_| trials.head_only & mask == 0).map(|_| count(BASE, *mask)),
        head: count(HEAD, *mask),
    };
    let checks: Vec<CheckResult> = masks.iter().map(check).collect();
    let loss = |(mask, check): &(&Mask, &CheckResult)| {
        let decides = (ruling.tasks[at] == TaskVerdict::BelowThreshold)
            == (threshold::checks(trials, ledger.plan().compares) & **mask != 0);
        check.base.and_then(Count::rate).unwrap_or(1.0) - check.head.rate().unwrap_or(1.0)
            + f64::from(decides) * 2.0
    };
    let failing = masks.iter().zip(&checks).rev().filter(|(_, check)| check.head.failed() > 0);
    let worst = failing.max_by(|a, b| loss(a).total_cmp(&loss(b))).map(|(mask, _)| *mask);
    Ok(TaskResult {
        pack: task.pack.clone(),
        id: task.id.clone(),
        verdict: ruling.tasks[at],
        threshold: task.threshold,
        samples: task.samples,
        compared: trials.is_compared(),
        base: of(BASE),
        head: tally(HEAD, trials.compared),
        none: of(CONTROL),
        need: ledger.arm(CONTROL).map(|_| need(trials)),
        head_only: (trials.head_only != 0).then(|| tally(HEAD, trials.head_only)),
        difference: difference(&[Table {
            base: count(BASE, trials.compared),
            head: count(HEAD, trials.compared),
        }])
        .filter(|_| trials.is_compared()),
        effort: effort::shifts(ledger, &[at], ledger.tasks.len()),
        failure: worst.map(|check| failure(ledger, at, check)).transpose()?.flatten(),
        checks,
    })
}

fn need(task: &TaskTrials) -> Need {
    let [base, head, none] =
        [BASE, HEAD, CONTROL].map(|arm| task.count(arm, task.first(), task.compared));
    let p = |with: Count| Table { base: with, head: none }.p_drop();
    match () {
        () if p(base).min(p(head)) <= ALPHA => Need::RuleWorks,
        () if task.is_compared() && none.meets(task.threshold) == Some(true) => Need::NeverNeeded,
        () => Need::Unclear,
    }
}

fn failure(ledger: &Ledger, task: usize, check: Mask) -> Result<Option<Failure>> {
    let Some((_, entry)) =
        ledger.entries_of(task, HEAD).find(|(_, entry)| entry.outcome.failed & check != 0)
    else {
        return Ok(None);
    };
    let (sample, score) = ledger.open(task, entry)?;
    let (why, event) =
        match (&sample.transcript.ending, score.findings.get(check.trailing_zeros() as usize)) {
            (_, Some(finding)) => (finding.why.clone(), finding.event),
            (Ending::Limit(why), _) => (why.clone(), None),
            _ => return Ok(None),
        };
    let event_text = event
        .map(|number| text::excerpt(&sample.transcript.events[number - 1].act.to_string(), 160));
    Ok(Some(Failure {
        sample: entry.number,
        check: score::names(&ledger.tasks[task], check).concat(),
        why,
        event,
        event_text,
    }))
}

fn zones(ledger: &Ledger, ruling: &Ruling) -> Vec<Zone> {
    let judged =
        ledger.trials.iter().filter(|task| threshold::checks(task, ledger.plan().compares) != 0);
    let kinds: BTreeSet<(u64, u32)> =
        judged.map(|task| (task.threshold.to_bits(), task.rounds)).collect();
    let zone = |(bits, samples): (u64, u32)| {
        let threshold = f64::from_bits(bits);
        Zone {
            threshold,
            samples,
            zone: threshold::zone(samples, threshold, ruling.design != Design::Fixed),
        }
    };
    kinds.into_iter().take(10).map(zone).collect()
}

/// The errors, by arm and message, commonest first.
fn errors(ledger: &Ledger) -> Result<Vec<ErrorCount>> {
    let mut found = BTreeMap::<(usize, String), (usize, usize)>::new();
    let mut reasons = BTreeMap::<(usize, Mask), String>::new();
    for (slot, entry) in &ledger.entries {
        let task = &ledger.trials[slot.task];
        let head_only = if slot.arm == HEAD { task.head_only } else { 0 };
        let message = match &entry.error {
            Some((_, message)) => message.to_string(),
            None if [task.compared, head_only]
                .iter()
                .all(|checks| entry.outcome.passes(*checks).is_some()) =>
            {
                continue;
            }
            None => match reasons.get(&(slot.task, entry.outcome.undecided)) {
                Some(known) => known.clone(),
                None => {
                    let findings = ledger.open(slot.task, entry)?.1.findings;
                    let undecided = ledger.tasks[slot.task]
                        .checks
                        .keys()
                        .zip(findings)
                        .find(|(_, f)| f.state == State::Undecided);
                    let why = undecided
                        .map(|(name, finding)| format!("`{name}` is undecided: {}", finding.why))
                        .unwrap_or_default();
                    reasons.entry((slot.task, entry.outcome.undecided)).or_insert(why).clone()
                }
            },
        };
        found.entry((slot.arm, message)).or_insert((0, entry.number)).0 += 1;
    }
    let name = |arm| Ledger::arm_name(&ledger.run.manifest, arm).to_owned();
    let mut errors: Vec<_> = found
        .into_iter()
        .map(|((arm, message), (count, sample))| ErrorCount {
            arm: name(arm),
            count,
            message,
            sample,
        })
        .collect();
    errors.sort_by_key(|error| std::cmp::Reverse(error.count));
    errors.truncate(50);
    Ok(errors)
}

fn notes(ledger: &Ledger, ruling: &Ruling, instructions: &InstructionChanges) -> Vec<String> {
    let mut notes = Vec::new();
    if ledger.arm(BASE).is_some() && instructions.changed.is_empty() {
        notes.push("Both arms have the same instructions, so this run is measuring noise.".into());
    }
    if ruling.design != ledger.run.manifest.design {
        let why = if ledger.rescored {
            "Today's checks score some samples differently"
        } else {
            "Another version chose the follow-up"
        };
        notes.push(format!("{why}, so the first N rounds are judged by the `--fixed` rule and the follow-up is set aside."));
    }
    if !ledger.outdated.is_empty() {
        let names = text::list(&ledger.outdated, 5);
        notes.push(format!("These tasks have since been changed or removed, and keep the checks that they ran with: {names}."));
    }
    let served: BTreeSet<&BTreeSet<String>> =
        ledger.models.values().filter(|models| !models.is_empty()).collect();
    if served.len() > 1 || served.iter().any(|models| models.len() > 1) {
        let each = ledger.models.iter().map(|(arm, models)| {
            format!("{}: {}", Ledger::arm_name(&ledger.run.manifest, *arm), text::list(models, 4))
        });
        notes.push(format!(
            "More than one model served this run ({}), so a difference may be theirs.",
            each.collect::<Vec<_>>().join("; ")
        ));
    }
    if !instructions.held_fixed.is_empty() {
        let (count, names) = (
            text::count(instructions.held_fixed.len(), "other file"),
            text::list(&instructions.held_fixed, 3),
        );
        notes.push(format!(
            "The refs also differ in {count}, held fixed at head's version: {names}."
        ));
    }
    notes
}
