//! A copy of this program that stands between the runner and each child.
//!
//! It kills the child's whole tree when the child exits, when the runner says so, and when the
//! runner has been killed. On Linux it adopts orphans, so `setsid` is no way out. On macOS it
//! finds them by the folder that they work in.

use rustix::process::{self, Pid, Signal, WaitOptions};
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Arc, atomic::AtomicBool, atomic::Ordering};
use std::time::Duration;

/// The first argument that turns this program into a supervisor.
pub const ARGUMENT: &str = "--supervise";

pub(super) fn command(argv: &[OsString]) -> std::io::Result<Command> {
    let mut command = super::own_program()?;
    command.arg(ARGUMENT).arg(std::process::id().to_string()).args(argv);
    Ok(command)
}

pub(super) fn stop(supervisor: u32) {
    if let Some(id) = Pid::from_raw(supervisor as i32) {
        let _ = process::kill_process(id, Signal::TERM);
    }
}

/// Runs `RUNNER_ID PROGRAM ARGS...` and returns the exit code to pass on.
pub fn main(mut args: impl Iterator<Item = OsString>) -> u8 {
    let runner = args.next().and_then(|id| Pid::from_raw(id.to_str()?.parse().ok()?));
    let program = args.next().unwrap_or_default();
    let told_to_stop = Arc::new(AtomicBool::new(false));
    let _ = signal_hook::flag::register(signal_hook::consts::SIGTERM, told_to_stop.clone());
    let interrupted = Arc::new(AtomicBool::new(false));
    let _ = signal_hook::flag::register(signal_hook::consts::SIGINT, interrupted.clone());
    #[cfg(target_os = "linux")]
    let _ = process::set_child_subreaper(Some(process::getpid()));
    let mut child = match in_a_new_session(Command::new(&program).args(args)).spawn() {
        Ok(child) => child,
        Err(error) => {
            eprintln!("cannot start {}: {error}", program.display());
            return 127;
        }
    };
    let group = Pid::from_child(&child);
    std::thread::spawn(move || {
        while !told_to_stop.load(Ordering::Relaxed) && process::getppid() == runner {
            if interrupted.swap(false, Ordering::Relaxed) {
                let _ = process::kill_process_group(group, Signal::INT);
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        let _ = process::kill_process_group(group, Signal::TERM);
        std::thread::sleep(Duration::from_secs(1));
        let _ = process::kill_process_group(group, Signal::KILL);
        let _ = process::kill_process(group, Signal::KILL);
    });
    let status = child.wait();
    let _ = process::kill_process_group(group, Signal::KILL);
    kill_orphans();
    if cfg!(target_os = "macos") {
        super::strays::kill_those_in_this_folder();
    }
    status.map_or(1, |status| super::exit_code(status) as u8)
}

/// A new session has no terminal. So a child that asks a question there fails at once, where the
/// terminal would stop it and wait. The child leads its own process group too.
fn in_a_new_session(command: &mut Command) -> &mut Command {
    // SAFETY: `setsid` is one system call, which may be made between `fork` and `exec`.
    unsafe { command.pre_exec(|| Ok(process::setsid().map(drop)?)) }
}

/// Killing an orphan hands us its own children, so this goes on until none is left.
fn kill_orphans() {
    while process::wait(WaitOptions::NOHANG).is_ok() {
        let own = process::getpid();
        for orphan in super::interrupt::processes().into_iter().filter(|it| it.parent == own) {
            let _ = process::kill_process(orphan.id, Signal::KILL);
            let _ = process::waitpid(Some(orphan.id), WaitOptions::empty());
        }
    }
}
