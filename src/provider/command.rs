//! The user's own program: the prompt on stdin, and the answer or its events on stdout.

use super::{Attempt, Conversation, Message, Provider, Record, Traits};
use crate::config::{EvalFolder, Home, OutputKind, ProviderConfig};
use crate::process::{End, Environment, Launch};
use crate::sandbox::Access;
use crate::transcript::Placement;
use crate::transcript::{Act, Cause, Ending, Event, Redactor};
use crate::{git, text};
use anyhow::Result;
use std::ffi::OsString;

/// `EX_TEMPFAIL`: how a program says that it is out of quota.
const TRY_LATER: i32 = 75;

pub struct Program {
    argv: Vec<OsString>,
    environment: Environment,
    access: Access,
    keeps_home: bool,
    traits: Traits,
}

impl Program {
    pub fn new(folder: &EvalFolder, config: &ProviderConfig) -> Result<Self> {
        let words = config.command.as_deref().unwrap_or_default();
        let program = if config.is_simulated() {
            std::env::current_exe()?
        } else {
            super::find_program(folder, &words[0])?
        };
        let mut access = Access { network: true, read: Vec::new() };
        access.allow_program(&program);
        let mut argv = vec![program.into()];
        for word in &words[1..] {
            // A script kept in the eval folder is in no workspace.
            let file = folder.root.join(word);
            let is_hidden = folder.owns(&crate::path::join("", word)) && file.is_file();
            access.read.extend(is_hidden.then(|| file.clone()));
            argv.push(if is_hidden { file.into() } else { word.into() });
        }
        let own = argv
            .iter()
            .map(std::path::Path::new)
            .filter(|file| file.starts_with(&folder.root) && !config.is_simulated());
        let script: String =
            own.filter_map(|file| std::fs::read(file).ok()).map(text::digest).collect();
        let mut redactor = Redactor::default();
        let environment = super::configured_environment(config, &mut redactor)?;
        redactor.hide_environment();
        let prints_events = config.output == Some(OutputKind::Events);
        let traits = Traits {
            works_in_files: true,
            confined: config.sandbox == Some(true),
            blind: (!prints_events)
                .then_some("the provider prints only its answer; give it `output: events`"),
            reports_cost: prints_events,
            jobs: 4,
            script: (!script.is_empty()).then(|| text::digest(script)),
            redactor,
            ..Traits::default()
        };
        Ok(Self { argv, environment, access, keeps_home: config.home == Some(Home::User), traits })
    }

    fn launch(&self, attempt: &Attempt, turn: usize) -> Result<Launch> {
        let workspace = attempt.workspace()?;
        let (sandbox, place) = (workspace.sandbox(), &workspace.place);
        let mut env = sandbox.environment(place, true);
        if !self.traits.confined {
            let points_home = |name: &str| {
                name.starts_with("XDG_")
                    || name.ends_with("_CONFIG_DIR")
                    || HOST_HOMES.contains(&name)
            };
            let own =
                std::env::vars_os().filter(|(name, _)| match name.to_str().unwrap_or_default() {
                    "PWD" | "OLDPWD" | "TMPDIR" => false,
                    name => {
                        !git::is_location_variable(name) && (self.keeps_home || !points_home(name))
                    }
                });
            env.extend(own);
        }
        env.extend(self.environment.clone());
        let told = [
            ("TASK", attempt.task.to_owned()),
            ("SEED", attempt.seed.to_string()),
            ("TURN", turn.to_string()),
        ];
        env.extend(told.map(|(name, value)| (format!("PRUNECHECK_{name}").into(), value.into())));
        Ok(match self.traits.confined {
            true => sandbox.confine(self.argv.clone(), env, place, &self.access),
            false => Launch { argv: self.argv.clone(), env, cwd: workspace.repo() },
        })
    }
}

const HOST_HOMES: [&str; 4] = ["HOME", "CODEX_HOME", "GEMINI_CLI_HOME", "COPILOT_HOME"];

impl Provider for Program {
    fn traits(&self) -> &Traits {
        &self.traits
    }

    fn open<'a>(&'a self, attempt: &'a Attempt) -> Box<dyn Conversation + 'a> {
        Box::new(Calls { program: self, attempt, turn: 0 })
    }
}

/// The program is started once for each turn, in the same workspace and home.
struct Calls<'a> {
    program: &'a Program,
    attempt: &'a Attempt<'a>,
    turn: usize,
}

impl Conversation for Calls<'_> {
    fn say(&mut self, message: &Message, record: &mut Record) -> Result<Ending> {
        let Self { program, attempt, .. } = *self;
        self.turn += 1;
        let (first, time_left) =
            (record.transcript.events.len(), record.time_left(attempt.situation));
        let (mut fault, mut calls) = (None, record.model_calls());
        let mut on_line = |line: &[u8]| {
            let line = text::lossy(line);
            if program.traits.blind.is_some() || line.trim().is_empty() {
                return true;
            }
            match serde_json::from_str::<Event>(&line) {
                // prunecheck records the user's turns itself.
                Ok(Event { act: Act::User(_), .. }) => {}
                Ok(event) => {
                    calls += if let Act::Usage(usage) = &event.act {
                        usage.calls.unwrap_or(1)
                    } else {
                        0
                    };
                    record.push(event.act, event.via.as_deref());
                    fault = (calls > attempt.situation.max_turns.into())
                        .then(|| attempt.out_of_turns());
                }
                Err(error) => {
                    let why = format!(
                        "it printed a line that is no event ({error}): {}",
                        text::excerpt(&line, 80)
                    );
                    fault = Some(Ending::error(Cause::Other, why));
                }
            }
            fault.is_none()
        };
        let launch = program.launch(attempt, self.turn)?;
        let output = launch.watch(
            &message.with(&[Placement::User]),
            time_left,
            attempt.cancel,
            &mut on_line,
        )?;
        if program.traits.blind.is_some() && output.end != End::Flooded {
            record.push(Act::Say(text::lossy(&output.stdout).trim().to_owned()), None);
        }
        let answered = record.has_answered_since(first);
        Ok(fault.or(attempt.cut_short(&output, answered)).unwrap_or_else(|| match output.end {
            End::Exited(TRY_LATER) => Ending::error(Cause::Quota, output.complaint()),
            End::Exited(code @ 1..) => {
                Ending::error(Cause::Other, format!("it exited {code}: {}", output.complaint()))
            }
            _ if !answered => Ending::error(Cause::Other, "it printed no answer"),
            _ => Ending::Finished,
        }))
    }
}
