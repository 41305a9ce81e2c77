//! One session as checks see it: each transcript that its logs allow, and what those agree on.

use super::rooting::{self, Repository, Rooting};
use crate::model::instructions::Facts;
use crate::model::outcome::State;
use crate::model::pack::{Check, Task};
use crate::model::transcript::Transcript;
use crate::sample::provider::agent::logs::{Logged, Session};
use crate::score::{Decision, Doubt, Scorer, Timeline};
use crate::support::git::Ignores;
use anyhow::Result;

pub struct Observed {
    /// The whole conversation.
    pub whole: Readings,
    /// For a fork: the part that it added to the history of another session.
    own: Option<Readings>,
}

/// The same events, under each guess at where the repository lay.
pub struct Readings {
    pub likeliest: Transcript,
    /// Each comes with the doubt that it stands for.
    pub others: Vec<(String, Transcript)>,
}

impl Observed {
    pub fn read(session: &Session, repository: &Repository) -> Result<Self> {
        let Logged { mut whole, mut own } = session.read()?;
        rooting::make_absolute(&mut whole, &session.heading);
        let rooting = repository.find(&session.heading, &mut whole);
        if let Some(own) = &mut own {
            rooting::make_absolute(own, &session.heading);
        }
        Ok(Self {
            whole: Readings::new(whole, &rooting),
            own: own.map(|own| Readings::new(own, &rooting)),
        })
    }

    /// What this session did, less any history that another session counts.
    pub fn own(&self) -> &Readings {
        self.own.as_ref().unwrap_or(&self.whole)
    }

    /// Gives each transcript the diff that its events show. Only checks on paths need it.
    pub fn add_the_diff(&mut self, repository: &Repository) {
        let mut ignores = Ignores::new(|name| Some(repository.files?.text(name).ok()?.to_string()));
        for readings in [&mut self.whole].into_iter().chain(&mut self.own) {
            let others = readings.others.iter_mut().map(|(_, transcript)| transcript);
            for transcript in others.chain([&mut readings.likeliest]) {
                let mut diff = Timeline::new(transcript).logged_diff();
                for change in diff.changes.values_mut() {
                    // A command's target may be a folder, which a line such as `dist/` ignores.
                    let as_a_folder = ignores.root(&format!("{}/", change.path));
                    let as_a_folder = as_a_folder.filter(|root| !root.ends_with('/'));
                    change.ignored = ignores.root(&change.path).or(as_a_folder);
                }
                transcript.changes = Some(diff.changes.into_values().collect());
                transcript.unseen_changes = diff.unseen;
            }
        }
    }

    /// Gives one decision for each of these checks.
    pub fn decide(&self, checks: &[(&Task, &Check)]) -> Vec<Decision> {
        let in_whole = self.whole.decide(checks);
        let Some(own) = &self.own else { return in_whole };
        let copied = self.whole.likeliest.events.len().saturating_sub(own.likeliest.events.len());
        // A fork is not to blame for the history that it copied, and may rely on it.
        let of_the_fork = |(whole, own): (Decision, Decision)| {
            let is_own_failure = whole.state == State::Fail && whole.event > Some(copied);
            if is_own_failure || whole.state >= own.state { whole } else { own }
        };
        in_whole.into_iter().zip(own.decide(checks)).map(of_the_fork).collect()
    }
}

impl Readings {
    fn new(mut transcript: Transcript, rooting: &Rooting) -> Self {
        let mut others = Vec::new();
        for (doubt, roots) in &rooting.others {
            let mut other = transcript.clone();
            rooting::move_into(roots.clone(), &mut other);
            others.push((doubt.clone(), other));
        }
        rooting::move_into(rooting.likeliest.clone(), &mut transcript);
        Self { likeliest: transcript, others }
    }

    /// A check is undecided where the readings disagree.
    fn decide(&self, checks: &[(&Task, &Check)]) -> Vec<Decision> {
        let mut decisions = decide(checks, &self.likeliest);
        for (doubt, transcript) in &self.others {
            for (decision, other) in decisions.iter_mut().zip(decide(checks, transcript)) {
                if decision.state != other.state && decision.state != State::Undecided {
                    *decision = Decision {
                        doubt: Some(Doubt::Gap(doubt.clone())),
                        ..Decision::sure(State::Undecided, doubt)
                    };
                }
            }
        }
        decisions
    }
}

fn decide(checks: &[(&Task, &Check)], transcript: &Transcript) -> Vec<Decision> {
    let Some((first_task, _)) = checks.first() else { return Vec::new() };
    let facts = Facts::default();
    let mut scorer = Scorer::new(first_task, transcript, &facts);
    let mut decisions: Vec<Decision> = Vec::new();
    for (position, (task, check)) in checks.iter().enumerate() {
        scorer.turn_to(task);
        // Many tasks have the same ban, which needs deciding only once.
        let stands_alone =
            check.with_inner().iter().all(|it| it.anchors().next().is_none() && it.turn.is_none());
        let same = checks[..position].iter().position(|(_, it)| stands_alone && it == check);
        decisions.push(match same {
            Some(earlier) => decisions[earlier].clone(),
            None => scorer.decide(check, None),
        });
    }
    decisions
}
