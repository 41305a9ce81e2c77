//! Looks at what a stub was given besides its arguments, so that checks and `matching` can see it.

use crate::model::shell::UNKNOWN;
use crate::model::transcript::Program;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::FileType;
use std::fs::File;
use std::io::Read;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// The most that is kept of a stub's input, and of each file that it is given.
const MOST_INPUT_BYTES: usize = 256 << 10;
/// How long a stub waits for a pipe that no argument tells it to read.
const PIPE_WAIT: Timespec = Timespec { tv_sec: 0, tv_nsec: 500_000_000 };

/// The start of a stream, and whether the next reader will still find it there.
enum Seen {
    LeftInPlace(Vec<u8>),
    Taken(Vec<u8>),
}

impl Seen {
    fn into_bytes(self) -> Vec<u8> {
        let (Self::LeftInPlace(bytes) | Self::Taken(bytes)) = self;
        bytes
    }
}

/// Notes a call's standard input, and then each file that an argument names, as in `-F notes` or `body=@notes`.
///
/// It gives the bytes that it had to take out of the standard input in order to see them.
pub(super) fn record(call: &mut Program) -> Vec<u8> {
    let arguments = &call.words[1..];
    let names: Vec<&str> =
        arguments.iter().map(|word| word.rsplit(['=', '@']).next().unwrap_or(word)).collect();
    let is_told_to_read = names.iter().any(|name| ["-", "/dev/stdin"].contains(name));
    let standard_input = standard_input(is_told_to_read).unwrap_or(None);
    let unread_input = standard_input.is_none();
    let (mut parts, taken) = match standard_input {
        Some(Seen::LeftInPlace(bytes)) => (vec![bytes], Vec::new()),
        Some(Seen::Taken(bytes)) => (vec![bytes.clone()], bytes),
        None => (Vec::new(), Vec::new()),
    };
    for name in names.into_iter().filter(|name| *name != "/dev/stdin") {
        if Path::new(name).is_file() {
            parts.extend(File::open(name).and_then(read_start));
        } else if name.starts_with("/dev/fd/")
            && let Ok(pipe) = File::open(name)
        {
            // The stub's own script may need a pipe such as `<(…)`, so it is left in place if it can be.
            let has_ended = has_hung_up(&pipe, &PIPE_WAIT);
            parts.extend(if has_ended {
                peek(&pipe).map(Seen::into_bytes)
            } else {
                read_start(pipe)
            });
        }
    }
    parts.retain(|part| !part.is_empty() && !part.contains(&0));
    for part in parts.iter_mut().filter(|part| part.len() == MOST_INPUT_BYTES) {
        part.push(UNKNOWN as u8);
    }
    call.input = Some(String::from_utf8_lossy(&parts.join(&b'\n')).into_owned());
    call.unread_input = unread_input;
    taken
}

fn read_start(file: impl Read) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(MOST_INPUT_BYTES as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Unless it is told to read it, a stub leaves its input in place: a loop around it may be reading it.
/// The answer is `None` for a pipe whose writer has not finished.
fn standard_input(is_told_to_read: bool) -> std::io::Result<Option<Seen>> {
    let input = File::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    match FileType::from_raw_mode(rustix::fs::fstat(&input)?.st_mode) {
        FileType::RegularFile => {
            let mut bytes = vec![0; MOST_INPUT_BYTES];
            let length = input.read_at(&mut bytes, 0)?;
            bytes.truncate(length);
            Ok(Some(Seen::LeftInPlace(bytes)))
        }
        FileType::Fifo if is_told_to_read => read_start(input).map(Seen::Taken).map(Some),
        FileType::Fifo if has_hung_up(&input, &PIPE_WAIT) => peek(&input).map(Some),
        FileType::Fifo => Ok(None),
        _ => Ok(Some(Seen::LeftInPlace(Vec::new()))),
    }
}

/// Whether the other end of a pipe is closed, or closes within this time.
pub(super) fn has_hung_up(pipe: impl AsFd, wait: &Timespec) -> bool {
    rustix::event::poll(&mut [PollFd::new(&pipe, PollFlags::HUP)], Some(wait)) == Ok(1)
}

#[cfg(target_os = "linux")]
fn peek(pipe: &File) -> std::io::Result<Seen> {
    let (reader, writer) = std::io::pipe()?;
    rustix::pipe::tee(pipe, writer, MOST_INPUT_BYTES, rustix::pipe::SpliceFlags::NONBLOCK)?;
    read_start(reader).map(Seen::LeftInPlace)
}

/// Only Linux can look into a pipe without emptying it.
#[cfg(not(target_os = "linux"))]
fn peek(pipe: &File) -> std::io::Result<Seen> {
    read_start(pipe).map(Seen::Taken)
}
