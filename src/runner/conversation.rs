//! Says a task's turns one after another, with padding and nudges.

use super::judge::Court;
use crate::instructions::{Facts, proxy_tokens};
use crate::pack::{Check, Nudge, Task, Trigger};
use crate::provider::{Conversation, Message, Record};
use crate::score::{Scorer, State};
use crate::transcript::Placement;
use crate::transcript::{Act, Cause, Ending, Nudging};
use anyhow::{Context, Result};
use indexmap::IndexMap;
use std::time::Instant;

/// What a nudge that follows a broken check is attached to.
const CORRECTION: &str = "Please correct your last answer.";

pub struct Script<'a> {
    pub task: &'a Task,
    pub facts: &'a Facts,
    pub nudges: &'a IndexMap<String, Nudge>,
    /// Where a nudge goes unless it says.
    pub placement: Placement,
    pub court: Option<Court<'a>>,
}

impl Script<'_> {
    pub fn play(&self, conversation: &mut dyn Conversation, record: &mut Record) -> Result<Ending> {
        for (turn, text) in (1..).zip(&self.task.situation.turns) {
            record.push(Act::User(text.clone()), None);
            let text = if turn == 1 { self.padding() + text } else { text.clone() };
            for is_after in [false, true] {
                let (first_event, first_nudge) =
                    (record.transcript.events.len(), record.transcript.nudges.len());
                let mut message = Message {
                    text: if is_after { CORRECTION.into() } else { text.clone() },
                    nudges: Vec::new(),
                };
                for (name, nudge) in self
                    .nudges
                    .iter()
                    .filter(|(_, nudge)| matches!(nudge.trigger, Trigger::Broke(_)) == is_after)
                {
                    match self.consider(name, nudge, turn, record)? {
                        Ok(Some(nudging)) => {
                            message
                                .nudges
                                .extend(nudging.fired.then(|| (nudging.place, nudge.text.clone())));
                            record.transcript.nudges.push(nudging);
                        }
                        Ok(None) => {}
                        Err(ending) => return Ok(ending),
                    }
                }
                if is_after && message.nudges.is_empty() {
                    continue;
                }
                match conversation.say(&message, record)? {
                    Ending::Finished => self.follow_up(turn, first_event, first_nudge, record),
                    ending => return Ok(ending),
                }
            }
        }
        Ok(Ending::Finished)
    }

    /// Whether a nudge fires now. Nothing for one that has had its only firing. A judge that gives
    /// no score spoils the sample, since guessing would change the arm.
    fn consider(
        &self,
        name: &str,
        nudge: &Nudge,
        turn: usize,
        record: &mut Record,
    ) -> Result<Result<Option<Nudging>, Ending>> {
        let (message, place) =
            (&self.task.situation.turns[turn - 1], nudge.place.unwrap_or(self.placement));
        let mut nudging = Nudging {
            name: name.into(),
            turn,
            fired: true,
            place,
            judge_seconds: None,
            judge_cost: None,
            complied: None,
            input: None,
            cached: None,
        };
        match &nudge.trigger {
            Trigger::Always => {}
            Trigger::Matches(pattern) => nudging.fired = pattern.is_match(message),
            Trigger::Broke(_)
                if record
                    .transcript
                    .nudges
                    .iter()
                    .any(|earlier| earlier.name == name && earlier.fired) =>
            {
                return Ok(Ok(None));
            }
            Trigger::Broke(check) => nudging.fired = self.state(check, turn, record) == State::Fail,
            Trigger::Judge { question, threshold } => {
                let started = Instant::now();
                let (score, opinion) =
                    self.court.context("a nudge needs the judge")?.weigh(question, message)?;
                record.discount(started.elapsed());
                (nudging.judge_seconds, nudging.judge_cost) = (Some(opinion.seconds), opinion.cost);
                match (score, opinion.reply) {
                    (Some(score), _) => nudging.fired = score >= *threshold,
                    (None, reply) => {
                        let (cause, why) = reply.map_or_else(
                            |fault| fault,
                            |reply| (Cause::Other, crate::text::excerpt(&reply, 200)),
                        );
                        return Ok(Err(Ending::error(
                            cause,
                            format!("the judge gave no score for the nudge `{name}`: {why}"),
                        )));
                    }
                }
            }
        }
        Ok(Ok(Some(nudging)))
    }

    fn state(&self, check: &Check, turn: usize, record: &Record) -> State {
        Scorer::new(self.task, &record.transcript, self.facts).within(check, Some(turn)).state
    }

    /// Notes how the answer went for the nudges just considered, and what its first call reused.
    fn follow_up(&self, turn: usize, first_event: usize, first_nudge: usize, record: &mut Record) {
        let usage = record.transcript.events[first_event..]
            .iter()
            .find_map(|event| if let Act::Usage(usage) = event.act { Some(usage) } else { None });
        for at in first_nudge..record.transcript.nudges.len() {
            let nudge = &self.nudges[&record.transcript.nudges[at].name];
            let broken =
                if let Trigger::Broke(check) = &nudge.trigger { Some(check) } else { None };
            let state =
                nudge.complies.as_ref().or(broken).map(|check| self.state(check, turn, record));
            let nudging = &mut record.transcript.nudges[at];
            nudging.complied =
                state.filter(|state| *state != State::Undecided).map(|state| state == State::Pass);
            (nudging.input, nudging.cached) =
                usage.map_or((None, None), |usage| (usage.input, usage.cached));
        }
    }

    /// Filler that brings the instructions and the first message to the size that the task asks for.
    fn padding(&self) -> String {
        const WORDS: &str =
            "index cache queue report batch shard ledger import export backup mirror digest";
        let used =
            proxy_tokens(self.facts.bytes + self.task.situation.turns[0].len() as u64) as usize;
        let Some(bytes) = self
            .task
            .situation
            .pad
            .and_then(|size| size.checked_sub(used))
            .map(|tokens| tokens * 4)
        else {
            return String::new();
        };
        let (mut random, words) =
            (fastrand::Rng::with_seed(1), WORDS.split(' ').collect::<Vec<_>>());
        let mut filler = String::from("For background only, here is last night's job log.\n");
        while filler.len() < bytes {
            let [job, part] = std::array::from_fn(|_| words[random.usize(..words.len())]);
            filler += &format!("The {job} job finished its {part} step without trouble.\n");
        }
        filler + "\n"
    }
}
