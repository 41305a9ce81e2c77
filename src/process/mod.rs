//! Runs a child to its end, and leaves none of its descendants behind.

pub mod supervisor;

use crate::text;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::{LazyLock, atomic::AtomicBool, atomic::Ordering};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

/// The most that one child may print.
pub const MAX_OUTPUT_BYTES: usize = 256 << 20;
const STDERR_KEPT: usize = 64 << 10;

/// Children and HTTP share one reactor; everything else is plain threads.
pub fn block_on<F: Future>(future: F) -> F::Output {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder.worker_threads(1).enable_all().build().expect("the runtime starts")
    });
    RUNTIME.block_on(future)
}

/// Set by Ctrl-C: whatever is in flight stops, and is not stored.
#[derive(Debug, Default)]
pub struct Cancel(pub std::sync::Arc<AtomicBool>);

impl Cancel {
    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub async fn wait(&self) {
        while !self.is_set() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// Sleeps, unless cancelled first.
    pub fn sleep(&self, time: Duration) {
        let _ = block_on(async { tokio::time::timeout(time, self.wait()).await });
    }
}

pub type Environment = BTreeMap<OsString, OsString>;

/// A program to start, with its whole environment.
#[derive(Debug, Clone, Default)]
pub struct Launch {
    pub argv: Vec<OsString>,
    pub env: Environment,
    pub cwd: PathBuf,
}

/// Every way that a child can end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    /// Its exit code, or 128 plus the signal that ended it.
    Exited(i32),
    TimedOut,
    Flooded,
    /// The caller's watcher had seen enough.
    Stopped,
    Cancelled,
}

impl End {
    /// As a shell would give it, with `timeout`'s code for a child that was stopped.
    pub fn code(self) -> i32 {
        if let Self::Exited(code) = self { code } else { 124 }
    }
}

/// As a shell would give it: 128 plus the signal, for a child that one ended.
pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(128 + status.signal().unwrap_or(0))
}

#[derive(Debug)]
pub struct Output {
    pub end: End,
    pub stdout: Vec<u8>,
    /// The end of what it wrote to stderr.
    pub stderr: Vec<u8>,
}

impl Output {
    /// The last words of a child that failed, for a message.
    pub fn complaint(&self) -> String {
        let bytes = if self.stderr.trim_ascii().is_empty() { &self.stdout } else { &self.stderr };
        let cut = bytes.len().saturating_sub(400);
        let tail = text::lossy(&bytes[cut..]);
        text::excerpt(tail.trim_start_matches(|c| cut > 0 && text::is_token_part(c)), 400)
    }
}

impl Launch {
    pub fn run(&self, stdin: &str, timeout: Duration, cancel: &Cancel) -> std::io::Result<Output> {
        self.watch(stdin, timeout, cancel, &mut |_| true)
    }

    /// Runs it, showing `watcher` each line of stdout as it comes. The watcher stops the child by
    /// returning false.
    pub fn watch(
        &self,
        stdin: &str,
        timeout: Duration,
        cancel: &Cancel,
        watcher: &mut dyn FnMut(&[u8]) -> bool,
    ) -> std::io::Result<Output> {
        block_on(async {
            let mut command = tokio::process::Command::from(supervisor::command(&self.argv)?);
            command.env_clear().envs(&self.env).current_dir(&self.cwd).process_group(0);
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
            let mut child = command.spawn()?;
            let (Some(mut input), Some(mut out), Some(mut err)) =
                (child.stdin.take(), child.stdout.take(), child.stderr.take())
            else {
                unreachable!("all three are piped");
            };
            let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
            let work = async {
                // A child that does not read its input has not failed.
                let feed = async move { input.write_all(stdin.as_bytes()).await.or(Ok(())) };
                let lines = read_lines(&mut out, &mut stdout, watcher);
                tokio::try_join!(feed, lines, read_tail(&mut err, &mut stderr))?;
                let status = child.wait().await.map_err(|_| End::Stopped)?;
                Ok(End::Exited(exit_code(status)))
            };
            let end = tokio::select! {
                end = work => end.unwrap_or_else(|early: End| early),
                () = tokio::time::sleep(timeout) => End::TimedOut,
                () = cancel.wait() => End::Cancelled,
            };
            if let Some(id) = child.id() {
                supervisor::stop(id);
                child.wait().await?;
            }
            Ok(Output { end, stdout, stderr })
        })
    }
}

async fn read_lines(
    pipe: &mut (impl AsyncRead + Unpin),
    all: &mut Vec<u8>,
    watcher: &mut dyn FnMut(&[u8]) -> bool,
) -> Result<(), End> {
    let mut line_start = 0;
    loop {
        let known = all.len();
        all.reserve(8 << 10);
        if pipe.read_buf(all).await.unwrap_or(0) == 0 {
            let go_on = line_start == all.len() || watcher(&all[line_start..]);
            return if go_on { Ok(()) } else { Err(End::Stopped) };
        }
        for end in (known..all.len()).filter(|&at| all[at] == b'\n') {
            if !watcher(&all[std::mem::replace(&mut line_start, end + 1)..end]) {
                return Err(End::Stopped);
            }
        }
        if all.len() >= MAX_OUTPUT_BYTES {
            return Err(End::Flooded);
        }
    }
}

async fn read_tail(pipe: &mut (impl AsyncRead + Unpin), tail: &mut Vec<u8>) -> Result<(), End> {
    while pipe.read_buf(tail).await.unwrap_or(0) > 0 {
        if tail.len() > 2 * STDERR_KEPT {
            tail.drain(..tail.len() - STDERR_KEPT);
        }
    }
    Ok(())
}
