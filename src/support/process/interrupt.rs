//! Ctrl-C for a supervised program, so that it can say what it used before it ends.

use rustix::process::{self, Pid, Signal};

/// One process, as /proc shows it.
pub(super) struct Entry {
    pub id: Pid,
    pub parent: Pid,
}

/// Every process there is. Empty where there is no /proc.
pub(super) fn processes() -> Vec<Entry> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids = entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
    ids.filter_map(|id| Some(Entry { id, parent: parent_of(id)? })).collect()
}

fn read(id: Pid, file: &str) -> Option<String> {
    let bytes = std::fs::read(format!("/proc/{}/{file}", id.as_raw_nonzero())).ok()?;
    Some(crate::support::text::lossy(&bytes))
}

fn parent_of(id: Pid) -> Option<Pid> {
    Pid::from_raw(read(id, "stat")?.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?)
}

fn arguments(id: Pid) -> Vec<String> {
    read(id, "cmdline").unwrap_or_default().split_terminator('\0').map(Into::into).collect()
}

/// Signals the supervisor's descendants, but for those that only launch another. Such a one would
/// die at once, and take the real program with it.
pub(super) fn interrupt(supervisor: u32) {
    let Some(supervisor) = Pid::from_raw(supervisor as i32) else { return };
    let all = processes();
    if all.is_empty() {
        // It passes the signal on to its child's group.
        let _ = process::kill_process(supervisor, Signal::INT);
    }
    let children = |parent: Pid| all.iter().filter(move |it| it.parent == parent).map(|it| it.id);
    let mut waiting: Vec<Pid> = children(supervisor).collect();
    while let Some(id) = waiting.pop() {
        let own = arguments(id);
        let is_the_sandbox =
            own.first().is_some_and(|program| crate::support::path::name(program) == "bwrap");
        let hands_its_arguments_on = |child: Pid| {
            let theirs = arguments(child);
            theirs != own && theirs.last() == own.last()
        };
        if !is_the_sandbox && !children(id).any(hands_its_arguments_on) {
            let _ = process::kill_process(id, Signal::INT);
        }
        waiting.extend(children(id));
    }
}
