//! What the first rounds show besides pass rates: compliance by turn, skills picked, and nudges.

use super::Ledger;
use super::trials::Slot;
use crate::pack::{Subject, Task, Turn};
use crate::score::{Scorer, State};
use crate::stats::Count;
use crate::transcript::Placement;
use crate::transcript::{Nudging, Transcript};
use serde::Serialize;
use std::collections::BTreeMap;

/// From one sample.
#[derive(Default)]
pub struct Observed {
    /// For each check that applies to each turn: its position, and its result by turn.
    turns: Vec<(usize, Vec<Option<bool>>)>,
    /// For a task with a `skill` check.
    skills: Option<Vec<String>>,
    nudges: Vec<Nudging>,
}

impl Observed {
    pub fn of(task: &Task, scorer: &Scorer, transcript: &Transcript) -> Self {
        let by_turn = |check| {
            let states =
                (1..=task.situation.turns.len()).map(|turn| scorer.within(check, Some(turn)).state);
            states
                .map(|state| (state != State::Undecided).then_some(state == State::Pass))
                .collect()
        };
        let each_turn =
            task.checks.values().enumerate().filter(|(_, check)| check.turn == Some(Turn::Each));
        let is_about_skills = skill_checks(task).next().is_some() && transcript.gap.is_none();
        Self {
            turns: each_turn.map(|(at, check)| (at, by_turn(check))).collect(),
            skills: is_about_skills.then(|| scorer.skills_used()),
            nudges: transcript.nudges.clone(),
        }
    }
}

/// Each skill that a task names, and whether it should be used.
fn skill_checks(task: &Task) -> impl Iterator<Item = (&String, bool)> {
    task.all_checks().flat_map(|check| {
        check.subjects().iter().filter_map(|it| {
            if let Subject::Skill { name, .. } = it { Some((name, !check.negated)) } else { None }
        })
    })
}

/// The sums of what was observed.
#[derive(Default)]
pub struct Behaviour {
    /// By task, check and arm.
    turns: BTreeMap<(usize, usize, usize), Vec<Count>>,
    /// By task and arm: the samples, and how many used each skill; the empty name stands for none.
    skills: BTreeMap<(usize, usize), (u32, BTreeMap<String, u32>)>,
    nudges: BTreeMap<(String, usize), NudgeSums>,
}

#[derive(Default)]
struct NudgeSums {
    place: Option<Placement>,
    fired: Count,
    /// When it did not fire, and when it did.
    complied: [Count; 2],
    /// Firings on turns labelled as not wanting it, and as wanting it.
    labelled: [Count; 2],
    judge_seconds: Vec<f64>,
    /// Cached tokens and input tokens, when it did not fire and when it did.
    tokens: [(u64, u64); 2],
}

#[derive(Debug, Serialize)]
pub struct ByTurn {
    pub task: String,
    pub check: String,
    pub arm: String,
    pub turns: Vec<Count>,
}

#[derive(Debug, Serialize)]
pub struct Selection {
    pub task: String,
    pub arm: String,
    pub should: Vec<String>,
    pub should_not: Vec<String>,
    pub samples: u32,
    /// How many samples used each skill, and how many used none.
    pub picked: BTreeMap<String, u32>,
    pub none: u32,
}

#[derive(Debug, Serialize)]
pub struct NudgeResult {
    pub name: String,
    pub arm: String,
    pub place: Option<Placement>,
    /// `passed` is how often it fired, of `scored` chances.
    pub fired: Count,
    pub complied: Count,
    pub complied_unnudged: Count,
    /// Of the turns labelled as not wanting it, and of those labelled as wanting it.
    pub false_nudges: Count,
    pub misses: Count,
    pub judge_seconds: Option<f64>,
    /// The share of the next call's prompt that came from the cache.
    pub cache_reuse: Option<f64>,
    pub cache_reuse_unnudged: Option<f64>,
}

impl Behaviour {
    pub fn add(&mut self, slot: Slot, task: &Task, observed: Observed) {
        let add = |sum: &mut Count, value: Option<bool>| *sum = *sum + value.into_iter().collect();
        for (check, results) in observed.turns {
            let sums = self
                .turns
                .entry((slot.task, check, slot.arm))
                .or_insert_with(|| vec![Count::default(); results.len()]);
            sums.iter_mut().zip(results).for_each(|(sum, result)| add(sum, result));
        }
        if let Some(used) = observed.skills {
            let (samples, picked) = self.skills.entry((slot.task, slot.arm)).or_default();
            *samples += 1;
            let none = used.is_empty().then(String::new);
            used.into_iter().chain(none).for_each(|skill| *picked.entry(skill).or_default() += 1);
        }
        for nudging in observed.nudges {
            let (label, side) = (
                task.nudges.get(&nudging.name).map(|turns| turns.contains(&nudging.turn)),
                usize::from(nudging.fired),
            );
            let sums = self.nudges.entry((nudging.name, slot.arm)).or_default();
            sums.place = Some(nudging.place);
            add(&mut sums.fired, Some(nudging.fired));
            add(&mut sums.complied[side], nudging.complied);
            label.into_iter().for_each(|wanted| {
                add(&mut sums.labelled[usize::from(wanted)], Some(nudging.fired))
            });
            sums.judge_seconds.extend(nudging.judge_seconds);
            if let Some((cached, input)) = nudging.cached.zip(nudging.input) {
                sums.tokens[side] = (sums.tokens[side].0 + cached, sums.tokens[side].1 + input);
            }
        }
    }
}

impl Ledger {
    fn role(&self, arm: usize) -> String {
        Self::arm_name(&self.run.manifest, arm).into()
    }

    pub(super) fn by_turn(&self) -> Vec<ByTurn> {
        let row = |((task, check, arm), turns): (&(usize, usize, usize), &Vec<Count>)| {
            let task = &self.tasks[*task];
            Some(ByTurn {
                task: task.name(),
                check: task.checks.get_index(*check)?.0.clone(),
                arm: self.role(*arm),
                turns: turns.clone(),
            })
        };
        self.behaviour.turns.iter().filter_map(row).collect()
    }

    pub(super) fn skill_selection(&self) -> Vec<Selection> {
        let row =
            |((task, arm), (samples, picked)): (&(usize, usize), &(u32, BTreeMap<_, u32>))| {
                let named = |wanted: bool| {
                    skill_checks(&self.tasks[*task])
                        .filter(|(_, should)| *should == wanted)
                        .map(|(name, _)| name.clone())
                        .collect()
                };
                let mut picked = picked.clone();
                let none = picked.remove("").unwrap_or(0);
                Selection {
                    task: self.tasks[*task].name(),
                    arm: self.role(*arm),
                    should: named(true),
                    should_not: named(false),
                    samples: *samples,
                    picked,
                    none,
                }
            };
        self.behaviour.skills.iter().map(row).collect()
    }

    pub(super) fn nudges(&self) -> Vec<NudgeResult> {
        let row = |((name, arm), sums): (&(String, usize), &NudgeSums)| {
            let [cache_reuse_unnudged, cache_reuse] = sums
                .tokens
                .map(|(cached, input)| (input > 0).then(|| cached as f64 / input as f64));
            NudgeResult {
                name: name.clone(),
                arm: self.role(*arm),
                place: sums.place,
                fired: sums.fired,
                complied: sums.complied[1],
                complied_unnudged: sums.complied[0],
                false_nudges: sums.labelled[0],
                misses: Count::new(sums.labelled[1].failed(), sums.labelled[1].scored),
                judge_seconds: super::effort::mean(&sums.judge_seconds),
                cache_reuse,
                cache_reuse_unnudged,
            }
        };
        self.behaviour.nudges.iter().map(row).collect()
    }
}
