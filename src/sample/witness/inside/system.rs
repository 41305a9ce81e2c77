//! The system calls that tracing needs, each behind a safe function. They are called directly, since
//! the usual wrappers cannot name the real-time signals that threads and language runtimes use.

use libc::{c_int, c_void, pid_t};
use rustix::event::{PollFd, PollFlags};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeWriter, Read};
use std::os::fd::{AsFd, BorrowedFd, FromRawFd};
use std::os::unix::process::CommandExt;
use std::ptr::null_mut;

pub type ProcessId = pid_t;

/// A child that starts its program only once it is released.
pub struct HeldChild {
    pub id: ProcessId,
    hold: PipeWriter,
}

impl HeldChild {
    /// Call it before any thread is started.
    pub fn fork(argv: Vec<OsString>) -> io::Result<Self> {
        let (mut held, hold) = io::pipe()?;
        // SAFETY: this process has one thread, so the child may do anything that the parent could.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                drop(hold);
                let _ = held.read_to_end(&mut Vec::new());
                let error = std::process::Command::new(&argv[0]).args(&argv[1..]).exec();
                eprintln!("cannot start {}: {error}", argv[0].display());
                std::process::exit(127)
            }
            id => Ok(Self { id, hold }),
        }
    }

    pub fn release(self) {
        drop(self.hold);
    }
}

/// SIGCHLD as a file, so that one `poll` waits for children and for writes.
pub struct ChildSignals(File);

impl ChildSignals {
    pub fn block() -> io::Result<Self> {
        // SAFETY: the set is initialised before it is read, and the new descriptor has no other owner.
        unsafe {
            let mut set: libc::sigset_t = std::mem::zeroed();
            libc::sigemptyset(&mut set);
            libc::sigaddset(&mut set, libc::SIGCHLD);
            libc::pthread_sigmask(libc::SIG_BLOCK, &set, null_mut());
            match libc::signalfd(-1, &set, libc::SFD_NONBLOCK | libc::SFD_CLOEXEC) {
                -1 => Err(io::Error::last_os_error()),
                descriptor => Ok(Self(File::from_raw_fd(descriptor))),
            }
        }
    }

    /// Returns once a child has news, or `other` can be read.
    pub fn wait(&self, other: Option<BorrowedFd>) {
        let files = [self.0.as_fd()].into_iter().chain(other);
        let mut files: Vec<PollFd> =
            files.map(|file| PollFd::from_borrowed_fd(file, PollFlags::IN)).collect();
        let _ = rustix::event::poll(&mut files, None);
        let _ = (&self.0).read(&mut [0; size_of::<libc::signalfd_siginfo>()]);
    }
}

/// What has become of a process or a thread. After any but the first, it waits to be resumed.
pub enum News {
    /// With its exit code, or 128 plus the signal that ended it.
    Ended(i32),
    Forked(ProcessId),
    Executed,
    /// It is new, or was woken.
    Paused,
    /// By SIGSTOP or the like.
    Stopped,
    /// This signal is about to be delivered to it.
    Signalled(c_int),
}

/// Nothing if no child has any.
pub fn next_news() -> io::Result<Option<(ProcessId, News)>> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG | libc::__WALL) } {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(None),
        id => Ok(Some((id, news(id, status)))),
    }
}

fn news(id: ProcessId, status: c_int) -> News {
    if libc::WIFEXITED(status) {
        return News::Ended(libc::WEXITSTATUS(status));
    }
    if libc::WIFSIGNALED(status) {
        return News::Ended(128 + libc::WTERMSIG(status));
    }
    match (status >> 16, libc::WSTOPSIG(status)) {
        (libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK | libc::PTRACE_EVENT_CLONE, _) => {
            let mut child: libc::c_ulong = 0;
            // SAFETY: the kernel writes one unsigned long there.
            unsafe { libc::ptrace(libc::PTRACE_GETEVENTMSG, id, null_mut::<c_void>(), &mut child) };
            News::Forked(child as ProcessId)
        }
        (libc::PTRACE_EVENT_EXEC, _) => News::Executed,
        (libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => News::Paused,
        (libc::PTRACE_EVENT_STOP, _) => News::Stopped,
        (_, signal) => News::Signalled(signal),
    }
}

/// Whether the request was granted. One that is made of a process that has since been killed is not.
macro_rules! request {
    ($request:ident, $id:expr, $number:expr) => {
        // SAFETY: these requests take a number, and touch none of this process's memory.
        unsafe { libc::ptrace(libc::$request, $id, null_mut::<c_void>(), $number as usize) == 0 }
    };
}

/// Starts to trace a process and all that it starts. False where tracing is not allowed.
pub fn seize(id: ProcessId) -> bool {
    let options = libc::PTRACE_O_TRACEFORK
        | libc::PTRACE_O_TRACEVFORK
        | libc::PTRACE_O_TRACECLONE
        | libc::PTRACE_O_TRACEEXEC;
    request!(PTRACE_SEIZE, id, options)
}

pub fn resume(id: ProcessId, signal: Option<c_int>) {
    let _ = request!(PTRACE_CONT, id, signal.unwrap_or(0));
}

/// Leaves it stopped until something sends it SIGCONT.
pub fn leave_stopped(id: ProcessId) {
    let _ = request!(PTRACE_LISTEN, id, 0);
}

pub fn release(id: ProcessId) {
    let _ = request!(PTRACE_DETACH, id, 0);
}

pub fn kill(id: ProcessId) {
    if let Some(id) = rustix::process::Pid::from_raw(id) {
        let _ = rustix::process::kill_process(id, rustix::process::Signal::KILL);
    }
}
