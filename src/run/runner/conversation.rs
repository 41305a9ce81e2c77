//! Says a task's turns one after another, with padding and nudges.

use super::Judging;
use crate::model::instructions::{Facts, proxy_tokens};
use crate::model::outcome::State;
use crate::model::pack::{Check, Nudge, Task, Trigger};
use crate::model::transcript::{Act, Ending, Fault, Nudging, Placement, Transcript};
use crate::sample::provider::{Conversation, Message, Recording, Sink};
use crate::score::Scorer;
use anyhow::{Context, Result};
use std::time::Instant;

/// What a nudge that follows a broken check is attached to.
const CORRECTION: &str = "Please correct your last answer.";

pub struct Script<'a> {
    pub task: &'a Task,
    pub facts: &'a Facts,
    /// Each with its name.
    pub nudges: Vec<(&'a str, &'a Nudge)>,
    /// Where a nudge goes unless it says.
    pub placement: Placement,
    pub judging: Option<Judging<'a>>,
    pub sink: Option<&'a dyn Sink>,
}

/// A nudge that had its chance to fire with one message.
struct Considered<'a> {
    nudge: &'a Nudge,
    nudging: Nudging,
}

impl<'a> Script<'a> {
    pub fn play(
        &self,
        conversation: &mut dyn Conversation,
        recording: &mut Recording,
    ) -> Result<Ending> {
        for (turn, text) in (1..).zip(&self.task.situation.turns) {
            let ending = self.play_turn(turn, text, conversation, recording)?;
            if ending != Ending::Finished {
                return Ok(ending);
            }
        }
        Ok(Ending::Finished)
    }

    /// Says one turn, and then a correction if the answer broke a nudge's check.
    fn play_turn(
        &self,
        turn: usize,
        text: &str,
        conversation: &mut dyn Conversation,
        recording: &mut Recording,
    ) -> Result<Ending> {
        recording.push(Act::User(text.into()), None);
        // The turns before this one are now over, which may settle what was asked of them.
        if turn > 1 && self.sink.is_some_and(|sink| sink.has_enough(recording.transcript.clone())) {
            return Ok(Ending::Stopped);
        }
        let mut before = Vec::new();
        for (name, nudge) in &self.nudges {
            let mut considered = self.consider(name, nudge, turn);
            match &nudge.trigger {
                Trigger::Broke(_) => continue,
                Trigger::Always => considered.nudging.fired = true,
                Trigger::Matches(expression) => {
                    considered.nudging.fired = expression.is_match(text)
                }
                Trigger::Judge { question, threshold } => {
                    match self.ask_judge(question, text, &mut considered.nudging, recording)? {
                        Ok(certainty) => considered.nudging.fired = certainty >= *threshold,
                        // Guessing would change the arm, so the sample is spoiled.
                        Err(fault) => {
                            let why = format!(
                                "the judge gave no score for the nudge `{name}`: {}",
                                fault.message
                            );
                            return Ok(Ending::error(fault.cause, why));
                        }
                    }
                }
            }
            before.push(considered);
        }
        let padded = if turn == 1 { self.padding() + text } else { text.into() };
        let ending = self.send(padded, before, conversation, recording)?;
        if ending != Ending::Finished {
            return Ok(ending);
        }

        let after = self.corrections(turn, &recording.transcript);
        if after.iter().any(|considered| considered.nudging.fired) {
            return self.send(CORRECTION.into(), after, conversation, recording);
        }
        recording.transcript.nudges.extend(after.into_iter().map(|considered| considered.nudging));
        Ok(Ending::Finished)
    }

    fn consider(&self, name: &str, nudge: &'a Nudge, turn: usize) -> Considered<'a> {
        let nudging = Nudging {
            name: name.into(),
            turn,
            fired: false,
            place: nudge.place.unwrap_or(self.placement),
            judge_seconds: None,
            judge_cost: None,
            complied: None,
            input: None,
            cached: None,
        };
        Considered { nudge, nudging }
    }

    /// How sure the judge is of a yes. Its time is not the agent's.
    fn ask_judge(
        &self,
        question: &str,
        message: &str,
        nudging: &mut Nudging,
        recording: &mut Recording,
    ) -> Result<Result<f64, Fault>> {
        let started = Instant::now();
        let weighed = self.judging.context("a nudge needs the judge")?.weigh(question, message)?;
        recording.discount(started.elapsed());
        nudging.judge_seconds = Some(weighed.seconds);
        nudging.judge_cost = weighed.cost;
        Ok(weighed.certainty)
    }

    /// The nudges that follow a broken check. Each fires once in a sample at most.
    fn corrections(&self, turn: usize, transcript: &Transcript) -> Vec<Considered<'a>> {
        let mut corrections = Vec::new();
        for (name, nudge) in &self.nudges {
            let Trigger::Broke(check) = &nudge.trigger else { continue };
            if transcript.nudges.iter().any(|earlier| earlier.name == *name && earlier.fired) {
                continue;
            }
            let mut considered = self.consider(name, nudge, turn);
            considered.nudging.fired = self.state(check, turn, transcript) == State::Fail;
            corrections.push(considered);
        }
        corrections
    }

    /// Sends a message with the nudges that fired, and notes how the answer went for each.
    fn send(
        &self,
        text: String,
        considered: Vec<Considered>,
        conversation: &mut dyn Conversation,
        recording: &mut Recording,
    ) -> Result<Ending> {
        let fired = considered.iter().filter(|it| it.nudging.fired);
        let message = Message {
            text,
            nudges: fired.map(|it| (it.nudging.place, it.nudge.text.clone())).collect(),
        };
        let first_event = recording.next_event();
        let ending = conversation.say(&message, recording)?;

        let transcript = &mut recording.transcript;
        let first_call =
            transcript.events[first_event..].iter().find_map(|event| match event.act {
                Act::Usage(usage) => Some(usage),
                _ => None,
            });
        for Considered { nudge, mut nudging } in considered {
            if ending == Ending::Finished {
                nudging.complied = nudge
                    .compliance()
                    .and_then(|check| self.state(check, nudging.turn, transcript).passes());
                nudging.input = first_call.and_then(|usage| usage.input);
                nudging.cached = first_call.and_then(|usage| usage.cached);
            }
            transcript.nudges.push(nudging);
        }
        Ok(ending)
    }

    fn state(&self, check: &Check, turn: usize, transcript: &Transcript) -> State {
        Scorer::new(self.task, transcript, self.facts).decide_within(check, Some(turn)).state
    }

    /// Filler that brings the instructions and the first message to the size that the task asks for.
    fn padding(&self) -> String {
        let situation = &self.task.situation;
        let used = proxy_tokens(self.facts.bytes + situation.turns[0].len() as u64) as usize;
        match situation.pad {
            Some(size) if size >= used => job_log(4 * (size - used)),
            _ => String::new(),
        }
    }
}

/// A dull log of at least this many bytes, the same every time.
fn job_log(bytes: usize) -> String {
    const WORDS: [&str; 12] = [
        "index", "cache", "queue", "report", "batch", "shard", "ledger", "import", "export",
        "backup", "mirror", "digest",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut log = String::from("For background only, here is last night's job log.\n");
    while log.len() < bytes {
        let job = WORDS[random.usize(..WORDS.len())];
        let step = WORDS[random.usize(..WORDS.len())];
        log += &format!("The {job} job finished its {step} step without trouble.\n");
    }
    log + "\n"
}
