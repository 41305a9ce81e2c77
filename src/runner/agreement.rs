//! Measures a judge against the labels in the fixtures.

use super::judge::{self, Court};
use crate::config::EvalFolder;
use crate::pack::{Fixture, Task, Turn};
use crate::stats::{Count, wilson};
use crate::text;
use anyhow::{Result, bail, ensure};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Agreement {
    pub judge: String,
    /// The labels to tune a rubric on.
    pub tuning: Share,
    /// The labels kept back, chosen by a hash of each fixture's path.
    pub held_out: Share,
    /// Of the tuning share only, so that the other stays unseen.
    pub disagreements: Vec<Disagreement>,
}

#[derive(Debug, Default, Serialize)]
pub struct Share {
    pub agreed: u32,
    pub decided: u32,
    pub interval: [f64; 2],
    /// Labelled unmet, and passed.
    pub false_passes: u32,
    pub false_fails: u32,
    /// Replies with no single verdict.
    pub errors: u32,
}

#[derive(Debug, Serialize)]
pub struct Disagreement {
    pub fixture: String,
    pub label: bool,
    pub reason: String,
}

/// The fixtures that have a label for some rubric.
pub fn labelled<'a>(
    folder: &EvalFolder,
    all: &'a [Task],
    chosen: &[Task],
) -> Result<Vec<Fixture<'a>>> {
    let files = Fixture::find(folder, all)?
        .into_iter()
        .filter(|(_, task)| chosen.iter().any(|other| other.name() == task.name()));
    let mut fixtures =
        files.map(|(file, task)| Fixture::load(folder, &file, task)).collect::<Result<Vec<_>>>()?;
    fixtures.retain(|fixture| !fixture.transcript.judged.is_empty());
    ensure!(
        !fixtures.is_empty(),
        "no fixture has a label; add `judged: {{ CHECK: true }}` to fixtures of a task with a `judge` check"
    );
    Ok(fixtures)
}

pub fn measure(court: Court, fixtures: &[Fixture], held_out: f64) -> Result<Agreement> {
    let mut agreement = Agreement {
        judge: court.judge.name.clone(),
        tuning: Share::default(),
        held_out: Share::default(),
        disagreements: Vec::new(),
    };
    for (fixture, label) in fixtures
        .iter()
        .flat_map(|fixture| fixture.transcript.judged.iter().map(move |label| (fixture, label)))
    {
        let (turns, check) = (
            fixture.transcript.turns(),
            fixture.task.all_checks().find(|check| check.rubric() == Some(&label.rubric)),
        );
        let part = match check.and_then(|check| check.turn) {
            Some(Turn::Number(number)) => turns.get(number - 1),
            Some(Turn::Last) => turns.last(),
            _ => None,
        };
        let events = part.map_or(&fixture.transcript.events[..], |range| {
            &fixture.transcript.events[range.clone()]
        });
        let (judgement, cause) = court.grade(
            &label.rubric,
            &judge::request(events, &fixture.task.situation.turns),
            events,
        )?;
        if court.cancel.is_set() || cause.is_some_and(|cause| cause.is_replaced()) {
            bail!("the judge did not answer: {}", judgement.reason);
        }
        let is_held_out =
            f64::from(u16::from_str_radix(&text::digest(&fixture.source.name)[..4], 16)?)
                < held_out * 65536.0;
        let share = if is_held_out { &mut agreement.held_out } else { &mut agreement.tuning };
        *match judgement.met {
            None => &mut share.errors,
            met if met == label.met => &mut share.agreed,
            Some(true) => &mut share.false_passes,
            Some(false) => &mut share.false_fails,
        } += 1;
        if !is_held_out && judgement.met != label.met {
            agreement.disagreements.push(Disagreement {
                fixture: fixture.source.name.clone(),
                label: label.met == Some(true),
                reason: judgement.reason,
            });
        }
    }
    for share in [&mut agreement.tuning, &mut agreement.held_out] {
        share.decided = share.agreed + share.false_passes + share.false_fails;
        share.interval = wilson(
            Count::new(share.agreed, share.decided).rate().unwrap_or(0.0),
            share.decided.into(),
        );
    }
    Ok(agreement)
}
