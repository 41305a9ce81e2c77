//! One sample's conversation with an agent. The CLI is started once for each turn.

use super::decoded::{self, Decoded};
use super::guards::Guards;
use super::listener::{Listener, Stream};
use super::{Agent, Invocation, Surroundings, TurnStart, login};
use crate::model::transcript::{Act, Cause, Ending, Placement, Transcript};
use crate::sample::provider::{Attempt, Conversation, Message, Recording, blame};
use crate::sample::sandbox::{Access, Observed};
use crate::sample::workspace::Workspace;
use crate::support::process::{End, Environment, Output};
use anyhow::Result;
use serde_json::Value;
use std::ffi::OsString;
use std::time::{Duration, Instant};

pub struct Session<'a> {
    agent: &'a Agent,
    attempt: &'a Attempt<'a>,
    /// The CLI's own name for it, once the first turn has told.
    id: Option<String>,
}

/// One start of the CLI, as it was seen from outside.
struct Watched {
    output: Output,
    stream: Stream,
    /// Whether it printed nothing for the second half of its time.
    fell_silent: bool,
    /// Whether it had closed its turn, and was stopped only because it did not exit.
    lingered: bool,
    observed: Observed,
}

impl Conversation for Session<'_> {
    fn say(&mut self, message: &Message, recording: &mut Recording) -> Result<Ending> {
        let workspace = self.attempt.workspace()?;
        let calls_left = self.attempt.most_calls().saturating_sub(recording.model_calls());
        if calls_left == 0 {
            return Ok(self.attempt.out_of_turns());
        }
        let read = |file: &str| decoded::settings_file(&workspace.repo(), file);
        if let Some(why) = self.agent.choices.surprise_in(&read) {
            return Ok(Ending::error(blame::unknown(recording.model_calls() > 0), why));
        }
        let invocation = self.prepare(workspace, calls_left)?;
        // The settings are read first, since the agent may edit them. While it runs, the CLI is
        // asked nothing.
        let surroundings = Surroundings {
            home: workspace.home(),
            guards: Guards::read(&self.agent.host, &workspace.repo()),
            mcp_servers: decoded::mcp_servers(&workspace.repo()),
            model: self.agent.config.model.as_deref(),
            end: None,
            earlier: Transcript::usage(&recording.transcript.events),
            ask: &|_| None,
        };
        let mut watched = self.run(workspace, &invocation, message, &surroundings, recording)?;

        let decoding = Instant::now();
        let surroundings = Surroundings {
            end: Some(watched.output.end),
            ask: &|args| self.query(workspace, &invocation, args),
            ..surroundings
        };
        let mut decoded = self.agent.cli.decode(&watched.stream.events, &surroundings);
        recording.discount(decoding.elapsed());

        self.id = decoded.session.take().or(self.id.take());
        let start = watched.stream.start;
        let first = start.first_event;
        decoded.add_to(&mut recording.transcript, watched.stream.began, start.seconds);
        workspace.add_observations(
            &mut recording.transcript,
            start,
            std::mem::take(&mut watched.observed),
        )?;
        Ok(self
            .agent
            .pinned
            .change()
            .unwrap_or_else(|| self.ending(&watched, decoded, recording, first)))
    }
}

impl<'a> Session<'a> {
    pub fn new(agent: &'a Agent, attempt: &'a Attempt<'a>) -> Self {
        Self { agent, attempt, id: None }
    }

    /// Works out how to start this turn, and on the first writes the CLI's settings.
    fn prepare(&self, workspace: &Workspace, calls_left: u64) -> Result<Invocation> {
        let invocation = self.agent.cli.invoke(&TurnStart {
            config: &self.agent.config,
            host: &self.agent.host,
            place: &workspace.place,
            session: self.id.as_deref(),
            calls_left,
            has_login: self.agent.login.is_some(),
            is_sandboxed: workspace.sandbox().is_on(),
            environment: &self.agent.environment,
        });
        if self.id.is_none() {
            for (name, text) in &invocation.files {
                login::write_private(&workspace.home(), name, text)?;
            }
        }
        Ok(invocation)
    }

    fn environment(&self, workspace: &Workspace, invocation: &Invocation) -> Environment {
        let mut env = workspace.environment(true);
        // The dummy remote is a folder, so git has no reason to speak any other protocol.
        env.insert("GIT_ALLOW_PROTOCOL".into(), "file".into());
        env.extend(invocation.env.iter().map(|(name, value)| (name.into(), value.into())));
        env.extend(self.agent.environment.clone());
        env
    }

    /// Runs the CLI for one turn, with the user's login on loan if it runs on one.
    fn run(
        &self,
        workspace: &Workspace,
        invocation: &Invocation,
        message: &Message,
        surroundings: &Surroundings,
        recording: &mut Recording,
    ) -> Result<Watched> {
        let mut argv: Vec<OsString> = vec![self.agent.program.clone().into()];
        for args in [&invocation.args, &self.agent.config.args, &invocation.last_args] {
            argv.extend(args.iter().map(Into::into));
        }
        let child = workspace.agent(
            argv,
            self.environment(workspace, invocation),
            Some(&self.agent.access),
        )?;
        let prompt = message.with(&[Placement::User]);
        let time_left = recording.time_left(self.attempt.situation);
        let start = recording.now();
        let queued = Instant::now();
        let login = self.agent.login.as_ref();
        let loan = login.map(|login| login.lend(workspace.home(), time_left)).transpose()?;
        recording.discount(queued.elapsed());

        let mut listener = Listener {
            cli: self.agent.cli,
            attempt: self.attempt,
            child: &child,
            surroundings,
            earlier: &recording.transcript,
            stream: Stream::new(start),
        };
        let cancel = self.attempt.cancel;
        let mut watch = || {
            anyhow::Ok(
                child
                    .launch
                    .watch(&prompt, time_left, cancel, &mut |heard| listener.hear(heard))?,
            )
        };
        let output = match loan {
            Some(loan) => loan.while_running(&mut recording.secrets, watch)?,
            None => watch()?,
        };
        let stream = listener.stream;
        recording.raw.extend_from_slice(&output.stdout);
        let fell_silent = stream.last_event.elapsed() > time_left / 2;
        let lingered = matches!(output.end, End::Stopped | End::TimedOut)
            && self.agent.cli.has_closed(&stream.events);
        if lingered {
            recording.discount(stream.last_event.elapsed());
        }
        let observed = workspace.sandbox().observed(&child, &output, &workspace.place)?;
        Ok(Watched { output, stream, fell_silent, lingered, observed })
    }

    /// Runs the CLI with other arguments, and gives the JSON that it prints.
    fn query(
        &self,
        workspace: &Workspace,
        invocation: &Invocation,
        args: &[&str],
    ) -> Option<Value> {
        // Through a pipe, a long answer is cut short when the CLI exits.
        let through_a_file =
            ["sh", "-c", r#""$@" > "$TMPDIR/answer" && cat "$TMPDIR/answer""#, "sh"];
        let mut argv: Vec<OsString> = through_a_file.map(Into::into).into();
        argv.push(self.agent.program.clone().into());
        argv.extend(args.iter().map(Into::into));
        let access = Access { is_witnessed: false, ..self.agent.access.clone() };
        let child = workspace
            .sandbox()
            .confine(argv, self.environment(workspace, invocation), &workspace.place, &access)
            .ok()?;
        let output = child.launch.run("", Duration::from_secs(120), self.attempt.cancel).ok()?;
        decoded::event(&output.stdout)
    }

    /// How the turn whose events start at `first` ended.
    fn ending(
        &self,
        watched: &Watched,
        decoded: Decoded,
        recording: &Recording,
        first: usize,
    ) -> Ending {
        // Whatever the CLI makes of being interrupted is no error.
        if watched.stream.has_settled {
            return Ending::Stopped;
        }
        if let Some(ending) = self.trouble(watched, &decoded) {
            return ending;
        }
        let name = self.agent.config.agent.name();
        let end = if watched.lingered { End::Exited(0) } else { watched.output.end };
        // OpenCode reports a tool only once it has ended.
        let has_answered =
            recording.has_answered_since(first) || decoded.busy && end == End::TimedOut;
        match (end, decoded.ending) {
            (End::Stopped, _) | (_, Some(Ending::Limit(_))) => self.attempt.out_of_turns(),
            (End::TimedOut, _) if has_answered && watched.fell_silent && !decoded.busy => {
                // A server that hangs cannot be told from a model that thinks for long.
                Ending::error(Cause::Sample, "the model stopped answering")
            }
            (End::Exited(0), Some(Ending::Finished)) if !has_answered => {
                Ending::error(Cause::Sample, format!("{name} did and said nothing"))
            }
            (End::Exited(0), Some(Ending::Finished))
                if recording.model_calls() > self.attempt.most_calls() =>
            {
                self.attempt.out_of_turns()
            }
            (End::Exited(0), Some(Ending::Finished)) => Ending::Finished,
            (End::Exited(code), _) => {
                let mut events = recording.transcript.events.iter();
                let reached_the_model =
                    has_answered || events.any(|event| matches!(event.act, Act::Usage(_)));
                crash(name, code, &watched.output, reached_the_model)
            }
            _ => self.attempt.cut_short(end, has_answered).unwrap_or_default(),
        }
    }

    /// An error that the CLI itself made known.
    fn trouble(&self, watched: &Watched, decoded: &Decoded) -> Option<Ending> {
        let name = self.agent.config.agent.name();
        if let Some(tool) = &decoded.denied {
            let why = format!(
                "{name} was denied a tool by how it was started ({tool}); check the provider's `args` and `env`"
            );
            return Some(Ending::error(Cause::Setup, why));
        }
        if watched.stream.is_stuck() {
            return Some(Ending::error(
                Cause::Transport,
                format!("{name} kept getting replies that ended early"),
            ));
        }
        let reported = decoded.ending.clone().filter(|ending| ending.fault().is_some());
        if reported.is_none() && watched.stream.is_damaged {
            let why =
                format!("{name} printed an event that cannot be read; see the run's raw/ folder");
            return Some(Ending::error(Cause::Sample, why));
        }
        let damage = decoded.damage.clone().map(|why| Ending::error(Cause::Sample, why));
        reported
            .or(damage)
            .or(decoded.trouble.clone().filter(|_| watched.output.end == End::TimedOut))
    }
}

/// The ending of a CLI that exited without saying how its turn ended.
///
/// Its stdout holds what tools printed, and so may its stderr once it is at work. So words are read
/// only from the stderr of a CLI that never reached its model.
fn crash(name: &str, code: i32, output: &Output, reached_the_model: bool) -> Ending {
    let why = format!("{name} exited {code} without finishing");
    if output.stderr.trim_ascii().is_empty() {
        return Ending::error(blame::unknown(reached_the_model), why);
    }
    let why = format!("{why}: {}", output.complaint());
    if reached_the_model {
        return Ending::error(Cause::Sample, why);
    }
    decoded::failure(None, &why, Cause::Setup)
}
