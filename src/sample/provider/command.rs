//! The user's own program: the prompt on stdin, and the answer or its events on stdout.

use super::program::{self, Pinned};
use super::{Attempt, Backend, Conversation, Message, Profile, Recording};
use crate::model::config::{CommandConfig, EvalFolder, Home, OutputKind};
use crate::model::instructions::Host;
use crate::model::transcript::{Act, Cause, Ending, Event, Placement};
use crate::sample::sandbox::{Access, Child};
use crate::sample::workspace::Start;
use crate::support::process::{End, Environment, Heard, Order, Output};
use crate::support::redact::Redactor;
use crate::support::{git, json, path, text};
use anyhow::Result;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// `EX_TEMPFAIL`: how a program says that it is out of quota.
const TRY_LATER: i32 = 75;
/// Events that come without a pause are shown to the sink after this long.
const LONGEST_UNSEEN: Duration = Duration::from_millis(50);

pub struct Program {
    config: CommandConfig,
    argv: Vec<OsString>,
    pinned: Pinned,
    /// The provider's own `env`.
    environment: Environment,
    access: Access,
    profile: Profile,
}

impl Program {
    pub fn new(folder: &EvalFolder, config: &CommandConfig) -> Result<Self> {
        let program = if config.is_simulated() {
            std::env::current_exe()?
        } else {
            program::find(folder, &config.words[0])?
        };
        let mut access = Access::of_provider(&program);
        let mut argv: Vec<OsString> = vec![program.into()];
        for word in &config.words[1..] {
            let file = folder.root.join(word);
            // A script that is kept in the eval folder is in no workspace.
            let is_kept_apart = folder.owns(&path::join("", word)) && file.is_file();
            argv.push(if is_kept_apart { file.into() } else { word.into() });
        }
        let files: Vec<PathBuf> = argv
            .iter()
            .map(PathBuf::from)
            .filter(|file| file.is_absolute() && file.is_file())
            .collect();

        access.read.extend(files.iter().cloned());

        let mut redactor = Redactor::of_environment();
        redactor.hide_arguments(&config.words);
        let environment = program::environment(&config.env, &mut redactor)?;
        access.connect_to_provider(None, &environment);
        let prints_events = config.output == OutputKind::Events;
        access.is_witnessed = prints_events;
        let profile = Profile {
            works_in_files: true,
            confined: config.sandbox,
            blind: (!prints_events)
                .then_some("the provider prints only its answer; give it `output: events`"),
            reports_cost: prints_events,
            jobs: 4,
            script: if config.is_simulated() { None } else { digest_of_scripts(folder, &files) },
            redactor,
            ..Profile::default()
        };
        Ok(Self {
            config: config.clone(),
            argv,
            pinned: Pinned::new(files),
            environment,
            access,
            profile,
        })
    }

    fn child(&self, attempt: &Attempt, turn: usize) -> Result<Child> {
        let workspace = attempt.workspace()?;
        let mut env = workspace.environment(true);
        if !self.config.sandbox {
            env.extend(users_environment(self.config.home));
        }
        env.extend(self.environment.clone());
        env.insert("PRUNECHECK_TASK".into(), attempt.task.into());
        env.insert("PRUNECHECK_SEED".into(), attempt.seed.to_string().into());
        env.insert("PRUNECHECK_TURN".into(), turn.to_string().into());
        workspace.agent(self.argv.clone(), env, self.config.sandbox.then_some(&self.access))
    }
}

/// Of those of the files that lie in the repository.
fn digest_of_scripts(folder: &EvalFolder, files: &[PathBuf]) -> Option<String> {
    let own = files.iter().filter(|file| file.starts_with(&folder.root));
    let digests: String =
        own.filter_map(|file| std::fs::read(file).ok()).map(text::digest).collect();
    (!digests.is_empty()).then(|| text::digest(digests))
}

/// The user's variables, less those that would lead a program out of its workspace or its home.
fn users_environment(home: Home) -> Environment {
    let hosts = Host::built_in();
    let mut environment = Environment::new();
    for (key, value) in std::env::vars_os() {
        let name = key.to_str().unwrap_or_default();
        let leads_out =
            matches!(name, "PWD" | "OLDPWD" | "TMPDIR") || git::is_location_variable(name);
        let leads_home = name == "HOME"
            || name.starts_with("XDG_")
            || name.ends_with("_CONFIG_DIR")
            || hosts.iter().any(|host| host.home_variable == Some(name));
        if !leads_out && (home == Home::User || !leads_home) {
            environment.insert(key, value);
        }
    }
    environment
}

impl Backend for Program {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    fn open<'a>(&'a self, attempt: &'a Attempt) -> Box<dyn Conversation + 'a> {
        Box::new(Starts { program: self, attempt, turn: 0, model_calls: 0 })
    }
}

/// The program is started once for each turn, in the same workspace and home.
struct Starts<'a> {
    program: &'a Program,
    attempt: &'a Attempt<'a>,
    turn: usize,
    model_calls: u64,
}

impl Conversation for Starts<'_> {
    fn say(&mut self, message: &Message, recording: &mut Recording) -> Result<Ending> {
        self.turn += 1;
        let start = recording.now();
        let time_left = recording.time_left(self.attempt.situation);
        let kind = self.program.config.output;
        let cancel = self.attempt.cancel;
        let child = self.program.child(self.attempt, self.turn)?;
        let mut progress = Progress::Seen;
        let prompt = message.with(&[Placement::User]);
        let output = child.launch.watch(&prompt, time_left, cancel, &mut |heard| match kind {
            OutputKind::Text => Order::GoOn,
            OutputKind::Events => self.hear(heard, &mut progress, recording, start, &child),
        })?;
        let early_ending = match progress {
            Progress::Settled { .. } => Some(Ending::Stopped),
            Progress::Ended(ending) => Some(ending),
            Progress::Seen | Progress::UnseenSince(_) => None,
        };
        if kind == OutputKind::Text && output.end != End::Flooded {
            recording.push(Act::Say(text::lossy(&output.stdout).trim().to_owned()), None);
        }
        let workspace = self.attempt.workspace()?;
        let observed = workspace.sandbox().observed(&child, &output, &workspace.place)?;
        workspace.add_observations(&mut recording.transcript, start, observed)?;
        let has_answered = recording.has_answered_since(start.first_event);
        Ok(self
            .program
            .pinned
            .change()
            .or(early_ending)
            .unwrap_or_else(|| self.ending(&output, has_answered)))
    }
}

/// How far the sink has followed one start of the program.
enum Progress {
    Seen,
    UnseenSince(Instant),
    /// It has been interrupted, after this many model calls, and may still say what it used.
    Settled {
        model_calls: u64,
    },
    Ended(Ending),
}

impl Starts<'_> {
    /// The sink is shown the events at a pause, so that a program that prints them all at once, with
    /// nothing left to save, ends by itself.
    fn hear(
        &mut self,
        heard: Heard,
        progress: &mut Progress,
        recording: &mut Recording,
        start: Start,
        child: &Child,
    ) -> Order {
        let is_a_pause = matches!(heard, Heard::Silence);
        let ending = match heard {
            Heard::Line(line) => self.take_event(&text::lossy(line), recording),
            Heard::Silence => None,
        };
        match (&*progress, ending) {
            (Progress::Settled { model_calls }, _) if self.model_calls > *model_calls => {
                return Order::Stop;
            }
            (Progress::Settled { .. }, _) => {}
            (_, Some(ending)) => {
                *progress = Progress::Ended(ending);
                return Order::Stop;
            }
            (Progress::Seen, None) if !is_a_pause && self.attempt.sink.is_some() => {
                *progress = Progress::UnseenSince(Instant::now());
            }
            (Progress::UnseenSince(since), None)
                if is_a_pause || since.elapsed() > LONGEST_UNSEEN =>
            {
                if self.attempt.settles_midway(recording.transcript.clone(), start, child) {
                    *progress = Progress::Settled { model_calls: self.model_calls };
                    return Order::Interrupt;
                }
                *progress = Progress::Seen;
            }
            _ => {}
        }
        Order::GoOn
    }

    /// Records one line of output. Gives an ending if the program is to be stopped.
    fn take_event(&mut self, line: &str, recording: &mut Recording) -> Option<Ending> {
        if line.trim().is_empty() {
            return None;
        }
        let event: Event = match json::parse(line) {
            Ok(event) => event,
            Err(error) => {
                let why = format!(
                    "it printed a line that is no event ({error}): {}",
                    text::excerpt(line, 80)
                );
                return Some(Ending::error(Cause::Sample, why));
            }
        };
        match &event.act {
            // prunecheck records the user's turns itself.
            Act::User(_) => return None,
            Act::Usage(usage) => {
                self.model_calls = self.model_calls.saturating_add(usage.calls.unwrap_or(1))
            }
            _ => {}
        }
        recording.push(event.act, event.via.as_deref());
        (self.model_calls > self.attempt.most_calls()).then(|| self.attempt.out_of_turns())
    }

    fn ending(&self, output: &Output, has_answered: bool) -> Ending {
        if let Some(ending) = self.attempt.cut_short(output.end, has_answered) {
            return ending;
        }
        match output.end {
            End::Exited(TRY_LATER) => Ending::error(Cause::Quota, output.complaint()),
            End::Exited(code @ 1..) => {
                Ending::error(Cause::Sample, format!("it exited {code}: {}", output.complaint()))
            }
            _ if !has_answered => Ending::error(Cause::Sample, "it printed no answer"),
            _ => Ending::Finished,
        }
    }
}
