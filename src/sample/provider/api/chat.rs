//! One sample's conversation with a model: the tool loop, which is the same for every API.

use super::wire::{Finish, Reply};
use super::{Client, quirks, tools};
use crate::model::transcript::{Act, Cause, Ending, Fault, Placement};
use crate::sample::provider::{Attempt, Conversation, Message, Recording};
use anyhow::Result;
use serde_json::{Value, json};

pub struct Chat<'a> {
    client: &'a Client,
    attempt: &'a Attempt<'a>,
    /// The system prompt of the latest turn.
    system: String,
    messages: Vec<Value>,
}

impl Conversation for Chat<'_> {
    fn say(&mut self, message: &Message, recording: &mut Recording) -> Result<Ending> {
        let mut system = String::new();
        for (_, nudge) in
            message.nudges.iter().filter(|(placement, _)| *placement == Placement::System)
        {
            system += &format!("{nudge}\n\n");
        }
        system += self.attempt.system;
        if system != self.system {
            self.system = system;
            self.client.wire.unbind(&mut self.messages);
        }

        let position = self.messages.len();
        self.messages.push(user_message(message.with(&[Placement::User, Placement::Context])));
        let ending = self.work(recording);
        // A `context` nudge leaves the history once its turn is over.
        let remembered = user_message(message.with(&[Placement::User]));
        if self.messages[position] != remembered {
            self.messages[position] = remembered;
            self.client.wire.unbind(&mut self.messages);
        }
        ending
    }
}

fn user_message(text: String) -> Value {
    json!({ "role": "user", "content": text })
}

impl<'a> Chat<'a> {
    pub fn new(client: &'a Client, attempt: &'a Attempt<'a>) -> Self {
        Self { client, attempt, system: String::new(), messages: Vec::new() }
    }

    /// Calls the model and its tools by turns, until it has answered.
    fn work(&mut self, recording: &mut Recording) -> Result<Ending> {
        let first = recording.next_event();
        loop {
            let reply = match self.call_model(recording) {
                Ok(reply) => reply,
                Err(fault) => return Ok(Ending::Error(fault)),
            };
            if let Some(ending) = ending_of(&reply, recording.has_answered_since(first)) {
                return Ok(ending);
            }
            let mut results = Vec::new();
            for call in &reply.calls {
                results.push(tools::call(call, self.attempt, recording)?);
            }
            self.messages.extend(self.client.wire.results(results));
            if recording.time_left(self.attempt.situation).is_zero() {
                return Ok(self.attempt.out_of_time());
            }
            if recording.model_calls() >= self.attempt.most_calls() {
                return Ok(self.attempt.out_of_turns());
            }
            if self.attempt.sink.is_some_and(|sink| sink.has_enough(recording.transcript.clone())) {
                return Ok(Ending::Stopped);
            }
        }
    }

    /// One model call. Its reply goes into the recording and the history.
    fn call_model(&mut self, recording: &mut Recording) -> Result<Reply, Fault> {
        let (client, attempt) = (self.client, self.attempt);
        let mut reply =
            client.ask(&client.config, &self.system, &self.messages, attempt, recording)?;
        recording.transcript.models.extend(reply.model.take());
        recording.push(Act::Usage(reply.usage), None);
        if let Some(tokens) = reply.usage.input {
            client.check_window(&self.system, &self.messages, tokens, attempt, recording)?;
        }
        reply.text = quirks::without_reasoning(&reply.text).to_owned();
        if !reply.text.trim().is_empty() {
            recording.push(Act::Say(reply.text.clone()), None);
        }
        self.messages.append(&mut reply.history);
        if !client.config.tools {
            reply.calls.clear();
        }
        Ok(reply)
    }
}

/// Nothing if the turn goes on.
fn ending_of(reply: &Reply, has_answered: bool) -> Option<Ending> {
    let has_calls = !reply.calls.is_empty();
    let why = match reply.finish {
        Finish::Filtered => "the vendor's content filter or schema check ended the reply",
        Finish::Cut if has_calls || reply.text.trim().is_empty() => {
            "the reply was cut off before it did anything; raise `max_tokens`"
        }
        Finish::Unknown => {
            "the server ended the reply for a reason that is not known, so it may not be whole"
        }
        Finish::Paused => return None,
        Finish::Done if has_calls => return None,
        Finish::Done if !has_answered => "the model's reply was empty",
        Finish::Done | Finish::Cut => return Some(Ending::Finished),
    };
    Some(Ending::error(Cause::Sample, why))
}
