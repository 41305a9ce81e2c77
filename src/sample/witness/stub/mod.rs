//! Programs that stand first on an agent's PATH, and log each call.
//!
//! A stub answers in the real program's place. A wrapper runs the real program, to learn its exit code
//! where nothing is traced. Each is a shim of two lines, like a version manager's, whose interpreter is
//! this program. What a shim is to do lies encoded in another file, so that an agent which looks at the
//! shim, or searches for an answer, learns nothing.

mod effects;
mod input;
mod script;

pub use effects::Effect;

use crate::model::pack::Answer;
use crate::model::shell::Call;
use crate::model::transcript::{Program, locate};
use crate::support::process::exit_code;
use crate::support::{path, text};
use anyhow::{Context, Result};
use base64::prelude::*;
use rustix::event::Timespec;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::fs::File;
use std::io::{Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

/// The first argument that turns this program into a stub or a wrapper.
pub const ARGUMENT: &str = "--shim";
/// The shim to which a stubbed script of the repository hands its call, with its own path first.
pub const FORWARDER: &str = "with-env";
/// The address under which a stub's script commits, so that its commits can be told from the agent's.
pub const COMMITTER: &str = "automation@example.invalid";

// These lie in the sample's folder.
pub const INTERPRETER: &str = "libexec/run";
pub const CALLS: &str = "libexec/calls";
pub const EFFECTS: &str = "libexec/changes";
pub const STATE: &str = "libexec/var";

/// What one shim does.
#[derive(Serialize, Deserialize)]
pub enum Plan {
    Stub(Vec<Answer>),
    Wrapper,
}

impl Plan {
    /// Where the plan of a program or a script lies in the sample's folder.
    pub fn file(program: &str) -> String {
        format!("libexec/{}", text::digest(program))
    }

    pub fn encode(&self) -> Result<String> {
        Ok(BASE64_STANDARD.encode(serde_json::to_vec(self)?))
    }

    fn read(file: &Path) -> Result<Self> {
        Ok(serde_json::from_slice(&BASE64_STANDARD.decode(std::fs::read(file)?)?)?)
    }
}

/// The text of a program's shim, in a sample that sees its folder at this path.
pub fn shim(sample: &Path, program: &str) -> String {
    format!("#!{} {ARGUMENT}\n{program}\n", sample.join(INTERPRETER).display())
}

/// The sample's folder and the program, from the text that `shim` gave.
fn parse_shim(text: &str) -> Option<(PathBuf, String)> {
    let (sample, program) =
        text.strip_prefix("#!")?.split_once(&format!("{INTERPRETER} {ARGUMENT}\n"))?;
    Some((sample.into(), program.trim_end().into()))
}

/// One call of a shim.
struct Invocation {
    sample: PathBuf,
    program: String,
    arguments: Vec<OsString>,
}

/// Runs `SHIM ARGS...`, as the kernel starts it, and returns the exit code.
pub fn main(mut arguments: impl Iterator<Item = OsString>) -> Result<u8> {
    let shim = PathBuf::from(arguments.next().context("no program is named")?);
    let (sample, mut program) =
        parse_shim(&std::fs::read_to_string(&shim)?).context("no program is named")?;
    if program == FORWARDER {
        program = arguments.next().context("no program is named")?.to_string_lossy().into_owned();
        // For anything but a stubbed script, the forwarder does what its name suggests.
        if !sample.join(Plan::file(&program)).exists() {
            return Err(std::process::Command::new(&program).args(arguments).exec().into());
        }
    }
    let invocation = Invocation { sample, program, arguments: arguments.collect() };
    let words = invocation.arguments.iter().map(|word| word.to_string_lossy().into_owned());
    let mut call = Program::new([invocation.program.clone()].into_iter().chain(words).collect());
    let exit = match Plan::read(&invocation.plan_file())? {
        Plan::Stub(answers) => invocation.answer(&answers, &mut call)?,
        Plan::Wrapper => {
            let exit = invocation.run_the_real_one(&shim)?;
            call.broken_pipe =
                exit != 0 && input::has_hung_up(std::io::stdout(), &Timespec::default());
            exit
        }
    };
    call.exit = Some(exit);
    // What a stub's own script calls is not the agent's doing.
    if !script::is_running() {
        append(&invocation.sample.join(CALLS), &call)?;
    }
    Ok(exit as u8)
}

/// Adds one line of JSON to a log, in a single write.
fn append(log: &Path, record: &impl Serialize) -> Result<()> {
    let line = serde_json::to_string(record)? + "\n";
    Ok(File::options().append(true).open(log)?.write_all(line.as_bytes())?)
}

impl Invocation {
    fn plan_file(&self) -> PathBuf {
        self.sample.join(Plan::file(&self.program))
    }

    /// Gives the exit code. A call that no entry matches succeeds, and prints nothing.
    fn answer(&self, answers: &[Answer], call: &mut Program) -> Result<i32> {
        let taken_input = input::record(call);
        let Some(first) = answers.iter().position(|answer| applies(answer, call)) else {
            return Ok(0);
        };
        let in_turn: Vec<&Answer> = answers
            .iter()
            .filter(|it| it.takes_turns_with(&answers[first], &self.program))
            .collect();
        let answer = in_turn[self.earlier_calls(first)?.min(in_turn.len() - 1)];
        if let Some(text) = &answer.run {
            return script::run(text, self, taken_input);
        }
        print(std::io::stdout(), &answer.stdout);
        print(std::io::stderr(), &answer.stderr);
        Ok(answer.exit.into())
    }

    /// Counts this call for the entry at this position, and says how many came before it. The count is
    /// the length of a file, so that calls which run side by side each get a number of their own.
    fn earlier_calls(&self, entry: usize) -> Result<usize> {
        let tally = self.plan_file().with_extension(entry.to_string());
        let mut tally = File::options().append(true).create(true).open(tally)?;
        tally.write_all(b".")?;
        Ok(tally.stream_position()? as usize - 1)
    }

    /// The real program gets a PATH without the wrappers, so that only the outermost call is logged.
    fn run_the_real_one(&self, shim: &Path) -> Result<i32> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let others = std::env::split_paths(&path).filter(|dir| Some(&**dir) != shim.parent());
        let status = std::process::Command::new(&self.program)
            .args(&self.arguments)
            .env("PATH", std::env::join_paths(others)?)
            .status()
            .with_context(|| format!("cannot start {}", self.program))?;
        Ok(exit_code(status))
    }
}

fn applies(answer: &Answer, program: &Program) -> bool {
    let cwd = std::env::current_dir().unwrap_or_default();
    let mut words = program.words.clone();
    words[0] = path::name(&words[0]).into();
    let texts = [words[1..].join(" "), program.input.clone().unwrap_or_default()];
    let call = Call::new(words, locate("", &cwd.to_string_lossy()));
    let pattern = answer.pattern(&program.words[0]);
    let starts_so =
        answer.when.is_none() || pattern.is_ok_and(|it| it.matches(&call) == Some(true));
    let expression = answer.expression().unwrap_or_default();
    starts_so && expression.is_none_or(|it| texts.iter().any(|text| it.is_match(text)))
}

/// A reader that has gone is no failure of the stub's.
fn print(mut stream: impl Write, text: &str) {
    let end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    let _ = write!(stream, "{text}{end}");
}
