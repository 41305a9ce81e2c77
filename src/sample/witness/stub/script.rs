//! Runs the shell script of an answer that has `run`.

use super::effects::Snapshot;
use super::{COMMITTER, Invocation, STATE};
use crate::sample::sandbox::shell_argv;
use crate::support::process::exit_code;
use anyhow::Result;
use std::io::{Cursor, Read};
use std::process::{Command, Stdio};

/// The variable that names the folder in which the stubs of one sample keep their notes.
const STATE_VARIABLE: &str = "STUB_STATE";

/// Whether this process was started by a stub's script.
pub(super) fn is_running() -> bool {
    std::env::var_os(STATE_VARIABLE).is_some()
}

/// Gives the script's exit code. `taken_input` is what has already been read of the standard input.
pub(super) fn run(script: &str, invocation: &Invocation, taken_input: Vec<u8>) -> Result<i32> {
    // The outermost script answers for what the stubs that it calls change.
    let before = (!is_running()).then(|| Snapshot::take(&invocation.sample));
    let argv = shell_argv(script);
    let mut child = Command::new(&argv[0])
        .args(&argv[1..])
        .arg(&invocation.program)
        .args(&invocation.arguments)
        .env(STATE_VARIABLE, invocation.sample.join(STATE))
        .env("GIT_COMMITTER_EMAIL", COMMITTER)
        .stdin(if taken_input.is_empty() { Stdio::inherit() } else { Stdio::piped() })
        .spawn()?;
    if let Some(mut pipe) = child.stdin.take() {
        let mut input = Cursor::new(taken_input).chain(std::io::stdin());
        // A script need not read its input, so nothing waits for this thread.
        std::thread::spawn(move || std::io::copy(&mut input, &mut pipe));
    }
    let exit = exit_code(child.wait()?);
    if let Some(before) = before {
        before.log_changes(invocation)?;
    }
    Ok(exit)
}
