//! Finds the processes that a child has left behind, on a system where orphans cannot be adopted.
//!
//! Agents start each command in a session of its own, so a server outlives the agent's process group and
//! would answer the next sample. Such a process still works in the sample's repository, and has lost its
//! parent. A shell that the user has opened there has not.

use crate::support::text;
use rustix::process::{self, Pid, Signal};
use std::path::Path;
use std::process::Command;

/// Killing a stray makes strays of its children, so they are looked for again, at most this often.
const MOST_ROUNDS: usize = 8;
/// The process that is given every orphan.
const INIT: &str = "1";

/// A supervisor's own folder is always the repository of one sample.
pub fn kill_those_in_this_folder() {
    let Ok(folder) = std::env::current_dir() else { return };
    for _ in 0..MOST_ROUNDS {
        let mut lsof = Command::new("/usr/sbin/lsof");
        lsof.args(["-nPw", "-a", "-d", "cwd", "-FpRn", "-u"]);
        lsof.arg(process::getuid().as_raw().to_string());
        let Ok(listing) = lsof.current_dir("/").output() else { return };
        let mut strays = strays(&text::lossy(&listing.stdout), &folder);
        // The supervisor is an orphan too, once the runner has been killed.
        strays.retain(|id| *id != process::getpid());
        if strays.is_empty() {
            return;
        }
        for id in strays {
            let _ = process::kill_process(id, Signal::KILL);
        }
    }
}

/// Reads lsof's fields, one on each line: `p` is a process, `R` its parent, and `n` its folder.
fn strays(listing: &str, folder: &Path) -> Vec<Pid> {
    let mut found = Vec::new();
    let (mut id, mut is_an_orphan) = (None, false);
    for line in listing.lines() {
        match line.split_at_checked(1) {
            Some(("p", number)) => {
                id = number.parse().ok().and_then(Pid::from_raw);
                is_an_orphan = false;
            }
            Some(("R", parent)) => is_an_orphan = parent == INIT,
            Some(("n", dir)) if is_an_orphan && Path::new(dir).starts_with(folder) => {
                found.extend(id)
            }
            _ => {}
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stray_is_an_orphan_that_works_in_the_folder() {
        let listing =
            "p20\nR1\nfcwd\nn/s/repo/web\np21\nR7\nfcwd\nn/s/repo\np22\nR1\nfcwd\nn/s/repo2\n";
        assert_eq!(strays(listing, Path::new("/s/repo")), [Pid::from_raw(20).unwrap()]);
    }
}
