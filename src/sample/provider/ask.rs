//! One question to a provider on prunecheck's own account, outside any task.

use super::{Attempt, Message, Provider, Recording};
use crate::model::pack::Situation;
use crate::model::transcript::{Cause, Ending, Fault, Transcript};
use crate::sample::workspace::Workspace;
use crate::support::process::Cancel;
use crate::support::redact::Redactor;
use anyhow::Result;
use std::time::Instant;

const MOST_MODEL_CALLS: u32 = 10;

pub struct Question<'a> {
    /// What a command provider is told in place of a task's id.
    pub purpose: &'a str,
    pub text: &'a str,
    /// Seconds.
    pub timeout: f64,
    /// Where an agent or a command works.
    pub workspace: Option<&'a Workspace<'a>>,
    pub cancel: &'a Cancel,
}

/// It holds none of the provider's secrets.
pub struct Answer {
    pub reply: Result<String, Fault>,
    pub seconds: f64,
    pub cost: Option<f64>,
}

impl Provider {
    /// Waits out an overload by itself, so that no sample is taken again for a judge's sake.
    pub fn ask(&self, question: &Question) -> Result<Answer> {
        let started = Instant::now();
        loop {
            let mut answer = self.ask_once(question)?;
            let fault = answer.reply.as_mut().err().filter(|fault| fault.cause.is_waited_out());
            let Some(fault) = fault.filter(|_| !question.cancel.is_set()) else {
                return Ok(answer);
            };
            let Some(wait) = self.wait_after(started.elapsed()) else {
                fault.cause = fault.cause.once_it_lasts();
                return Ok(answer);
            };
            question.cancel.sleep(wait);
        }
    }

    fn ask_once(&self, question: &Question) -> Result<Answer> {
        let situation = Situation {
            max_turns: MOST_MODEL_CALLS,
            timeout: question.timeout,
            ..Situation::default()
        };
        let attempt = Attempt {
            sink: None,
            task: question.purpose,
            situation: &situation,
            system: "",
            workspace: question.workspace,
            seed: 0,
            cancel: question.cancel,
        };
        let mut recording = Recording::start();
        let ending = self.open(&attempt).say(&Message::plain(question.text), &mut recording)?;
        self.price(&mut recording.transcript);

        let redactor = self.redactor(&recording);
        let events = &recording.transcript.events;
        let reply = match ending {
            Ending::Finished | Ending::Stopped => {
                Ok(redactor.apply(&Transcript::answer(events).unwrap_or_default().1).into_owned())
            }
            Ending::Limit(message) => Err(Fault { cause: Cause::Sample, message }),
            Ending::Error(fault) => {
                Err(Fault { message: redactor.apply(&fault.message).into_owned(), ..fault })
            }
        };
        Ok(Answer { reply, seconds: recording.seconds(), cost: Transcript::usage(events).cost })
    }

    /// Gives each model call its cost at the configured prices, if there are any.
    pub(super) fn price(&self, transcript: &mut Transcript) {
        let Some(prices) = &self.config.prices else { return };
        for usage in transcript.usages_mut() {
            usage.cost = prices.cost(usage).or(usage.cost);
        }
    }

    /// Knows the provider's keys, and those that turned up during this recording.
    pub fn redactor(&self, recording: &Recording) -> Redactor {
        let mut redactor = self.profile().redactor.clone();
        for secret in &recording.secrets {
            redactor.hide(secret);
        }
        for text in &recording.secret_files {
            redactor.hide_settings(text);
        }
        redactor
    }
}
