//! Runs a child to its end, and leaves none of its descendants behind.

mod interrupt;
mod strays;
pub mod supervisor;

use crate::support::text;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::{LazyLock, atomic::AtomicBool, atomic::Ordering};
use std::time::{Duration, Instant};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

/// The most that one child may print.
pub const MAX_OUTPUT_BYTES: usize = 256 << 20;
const STDERR_KEPT: usize = 64 << 10;
/// A watcher hears of a silence after this long, and again each time that it has doubled.
const SHORTEST_SILENCE: Duration = Duration::from_millis(10);
/// How long an interrupted child has to end by itself.
const GRACE: Duration = Duration::from_secs(1);

/// Children and HTTP share one reactor; everything else is plain threads.
pub fn block_on<F: Future>(future: F) -> F::Output {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder.worker_threads(1).enable_all().build().expect("the runtime starts")
    });
    RUNTIME.block_on(future)
}

/// Set by Ctrl-C: whatever is in flight stops, and is not stored.
#[derive(Debug, Default, Clone)]
pub struct Cancel(pub std::sync::Arc<AtomicBool>);

impl Cancel {
    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// For work that has many small steps.
    pub fn check(&self) -> anyhow::Result<()> {
        anyhow::ensure!(!self.is_set(), "interrupted");
        Ok(())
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

/// This program, to be started in one of its helper roles.
pub fn own_program() -> std::io::Result<std::process::Command> {
    // This link keeps working if the binary is replaced during a long run.
    let link = PathBuf::from("/proc/self/exe");
    let program = if link.exists() { link } else { std::env::current_exe()? };
    let mut command = std::process::Command::new(program);
    command.arg0("prunecheck");
    Ok(command)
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

/// What a watcher is told of a child's stdout.
pub enum Heard<'a> {
    Line(&'a [u8]),
    Silence,
}

/// What a watcher wants done with the child.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Order {
    GoOn,
    /// Send it Ctrl-C, and go on listening for a moment.
    Interrupt,
    Stop,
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
    /// Both of its streams, as text.
    pub fn printed(&self) -> String {
        format!("{}\n{}", without_colours(&self.stdout), without_colours(&self.stderr))
    }

    /// The last words of a child that failed, for a message.
    pub fn complaint(&self) -> String {
        // Maven prints its errors to stdout, and only a reset of the colours to stderr.
        let [stdout, stderr] = [&self.stdout, &self.stderr].map(|bytes| without_colours(bytes));
        let words = if stderr.trim().is_empty() { stdout } else { stderr };
        let cut = words.floor_char_boundary(words.len().saturating_sub(400));
        let tail = &words[cut..];
        text::excerpt(tail.trim_start_matches(|c| cut > 0 && text::is_token_part(c)), 400)
    }
}

fn without_colours(bytes: &[u8]) -> String {
    let text = text::lossy(bytes);
    if text.contains('\x1b') { console::strip_ansi_codes(&text).into_owned() } else { text }
}

impl Launch {
    pub fn run(&self, stdin: &str, timeout: Duration, cancel: &Cancel) -> std::io::Result<Output> {
        self.watch(stdin, timeout, cancel, &mut |_| Order::GoOn)
    }

    /// Runs it, showing `watcher` each line of stdout as it comes.
    pub fn watch(
        &self,
        stdin: &str,
        timeout: Duration,
        cancel: &Cancel,
        watcher: &mut dyn FnMut(Heard) -> Order,
    ) -> std::io::Result<Output> {
        let variables = self.env.keys();
        tracing::debug!(?variables, cwd = ?self.cwd, ?timeout, "launching {:?}", self.argv);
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
                let mut watch = Watch { watcher, supervisor: child.id(), deadline: None };
                let lines = read_lines(&mut out, &mut stdout, &mut watch);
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

/// Carries out a watcher's orders.
struct Watch<'a> {
    watcher: &'a mut dyn FnMut(Heard) -> Order,
    supervisor: Option<u32>,
    /// When a child that has been interrupted is stopped.
    deadline: Option<Instant>,
}

impl Watch<'_> {
    fn tell(&mut self, heard: Heard) -> Result<(), End> {
        match ((self.watcher)(heard), self.deadline) {
            (Order::Stop, _) => return Err(End::Stopped),
            (_, Some(deadline)) if Instant::now() >= deadline => return Err(End::Stopped),
            (Order::Interrupt, None) => {
                self.supervisor.into_iter().for_each(interrupt::interrupt);
                self.deadline = Some(Instant::now() + GRACE);
            }
            _ => {}
        }
        Ok(())
    }
}

async fn read_lines(
    pipe: &mut (impl AsyncRead + Unpin),
    all: &mut Vec<u8>,
    watch: &mut Watch<'_>,
) -> Result<(), End> {
    let mut line_start = 0;
    let mut patience = SHORTEST_SILENCE;
    loop {
        let known = all.len();
        all.reserve(8 << 10);
        let Ok(read) = tokio::time::timeout(patience, pipe.read_buf(all)).await else {
            watch.tell(Heard::Silence)?;
            patience = if watch.deadline.is_some() { SHORTEST_SILENCE } else { patience * 2 };
            continue;
        };
        patience = SHORTEST_SILENCE;
        if read.unwrap_or(0) == 0 {
            let rest = &all[line_start..];
            return if rest.is_empty() { Ok(()) } else { watch.tell(Heard::Line(rest)) };
        }
        for end in (known..all.len()).filter(|&at| all[at] == b'\n') {
            watch.tell(Heard::Line(&all[std::mem::replace(&mut line_start, end + 1)..end]))?;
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
