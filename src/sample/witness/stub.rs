//! Programs that stand first on an agent's PATH, and log each call.
//!
//! A stub answers in the real program's place. A wrapper runs the real program, to learn its exit code
//! where nothing is traced. Each is a script whose interpreter is this program, and whose body is a `Plan`.

use crate::model::pack::Answer;
use crate::model::shell::{Call, UNKNOWN};
use crate::model::transcript::{Program, locate};
use crate::support::process::exit_code;
use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::FileType;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::fs::{File, OpenOptions};
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

/// The first argument that turns this program into a stub or a wrapper.
pub const ARGUMENT: &str = "--stub";
/// The most that is kept of its input, and of each file that it is given.
const MOST_INPUT_BYTES: usize = 256 << 10;
/// How long a stub waits for a pipe that no argument tells it to read.
const PIPE_WAIT: Timespec = Timespec { tv_sec: 0, tv_nsec: 500_000_000 };

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub program: String,
    pub log: PathBuf,
    pub part: Part,
}

#[derive(Serialize, Deserialize)]
pub enum Part {
    Stub(Vec<Answer>),
    Wrapper,
}

/// Runs `SCRIPT ARGS...`, as the kernel starts it, and returns the exit code.
pub fn main(mut arguments: impl Iterator<Item = OsString>) -> Result<u8> {
    let script = PathBuf::from(arguments.next().context("a stub needs its script")?);
    let text = std::fs::read_to_string(&script)?;
    let plan: Plan = serde_json::from_str(text.split_once('\n').unwrap_or_default().1)?;
    let arguments: Vec<OsString> = arguments.collect();
    let words = arguments.iter().map(|word| word.to_string_lossy().into_owned());
    let mut call = Program::new([plan.program.clone()].into_iter().chain(words).collect());
    let mut log = OpenOptions::new().append(true).open(&plan.log)?;
    let mut record =
        |call: &Program| log.write_all((serde_json::to_string(call)? + "\n").as_bytes());
    match &plan.part {
        Part::Stub(answers) => {
            let answer = choose(answers, &call);
            call.exit = Some(answer.exit.into());
            record_input(&mut call);
            record(&call)?;
            print(std::io::stdout(), &answer.stdout);
            print(std::io::stderr(), &answer.stderr);
            Ok(answer.exit)
        }
        Part::Wrapper => {
            let exit = run_the_real_one(&script, &plan.program, &arguments)?;
            call.exit = Some(exit);
            call.broken_pipe = exit != 0 && has_hung_up(std::io::stdout(), &Timespec::default());
            record(&call)?;
            Ok(exit as u8)
        }
    }
}

/// A call that no entry matches succeeds, and prints nothing.
fn choose(answers: &[Answer], program: &Program) -> Answer {
    let cwd = std::env::current_dir().unwrap_or_default();
    let call = Call::new(program.words.clone(), locate("", &cwd.to_string_lossy()));
    let applies = |answer: &&Answer| {
        let pattern = answer.pattern(&program.words[0]);
        answer.when.is_none() || pattern.is_ok_and(|pattern| pattern.matches(&call) == Some(true))
    };
    answers.iter().find(applies).cloned().unwrap_or_default()
}

/// A reader that has gone is no failure of the stub's.
fn print(mut stream: impl Write, text: &str) {
    let end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    let _ = write!(stream, "{text}{end}");
}

/// Its standard input, and then each file that an argument names, as in `-F notes` or `body=@notes`.
fn record_input(call: &mut Program) {
    let arguments = &call.words[1..];
    let names: Vec<&str> =
        arguments.iter().map(|word| word.rsplit(['=', '@']).next().unwrap_or(word)).collect();
    let is_told_to_read = names.iter().any(|name| ["-", "/dev/stdin"].contains(name));
    let standard_input = standard_input(is_told_to_read).unwrap_or(None);
    let unread_input = standard_input.is_none();
    let mut parts = Vec::from_iter(standard_input);
    for name in names.into_iter().filter(|name| *name != "/dev/stdin") {
        if Path::new(name).is_file() || name.starts_with("/dev/fd/") {
            parts.extend(File::open(name).and_then(read_start));
        }
    }
    parts.retain(|part| !part.is_empty() && !part.contains(&0));
    for part in parts.iter_mut().filter(|part| part.len() == MOST_INPUT_BYTES) {
        part.push(UNKNOWN as u8);
    }
    call.input = Some(String::from_utf8_lossy(&parts.join(&b'\n')).into_owned());
    call.unread_input = unread_input;
}

fn read_start(file: impl Read) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(MOST_INPUT_BYTES as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Unless it is told to read it, a stub leaves its input in place: a loop around it may be reading it.
/// The answer is `None` for a pipe whose writer has not finished.
fn standard_input(is_told_to_read: bool) -> std::io::Result<Option<Vec<u8>>> {
    let input = File::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    match FileType::from_raw_mode(rustix::fs::fstat(&input)?.st_mode) {
        FileType::RegularFile => {
            let mut bytes = vec![0; MOST_INPUT_BYTES];
            let length = input.read_at(&mut bytes, 0)?;
            bytes.truncate(length);
            Ok(Some(bytes))
        }
        FileType::Fifo if is_told_to_read => read_start(input).map(Some),
        FileType::Fifo if has_hung_up(&input, &PIPE_WAIT) => peek(&input).map(Some),
        FileType::Fifo => Ok(None),
        _ => Ok(Some(Vec::new())),
    }
}

/// Whether the other end of a pipe is closed, or closes within this time.
fn has_hung_up(pipe: impl AsFd, wait: &Timespec) -> bool {
    rustix::event::poll(&mut [PollFd::new(&pipe, PollFlags::HUP)], Some(wait)) == Ok(1)
}

#[cfg(target_os = "linux")]
fn peek(pipe: &File) -> std::io::Result<Vec<u8>> {
    let (reader, writer) = std::io::pipe()?;
    rustix::pipe::tee(pipe, writer, MOST_INPUT_BYTES, rustix::pipe::SpliceFlags::NONBLOCK)?;
    read_start(reader)
}

/// Only Linux can look into a pipe without emptying it.
#[cfg(not(target_os = "linux"))]
fn peek(pipe: &File) -> std::io::Result<Vec<u8>> {
    read_start(pipe)
}

/// It gets a PATH without the wrappers, so that only the outermost call is logged.
fn run_the_real_one(script: &Path, program: &str, arguments: &[OsString]) -> Result<i32> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let others = std::env::split_paths(&path).filter(|dir| Some(&**dir) != script.parent());
    let status = std::process::Command::new(program)
        .args(arguments)
        .env("PATH", std::env::join_paths(others)?)
        .status()
        .with_context(|| format!("cannot start {program}"))?;
    Ok(exit_code(status))
}
