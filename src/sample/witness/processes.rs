//! The tree of programs in a witness's log, and the shells in it that ran the agent's commands.

use super::Record;
use crate::model::shell::Call;
use crate::model::transcript::{Act, Event, SAMPLE_DIR, locate};
use indexmap::IndexMap;

pub struct Process {
    pub call: Call,
    pub parent: Option<usize>,
    pub started: u64,
    /// For one that was still running, the log's last moment.
    pub ended: u64,
    pub exit: Option<i32>,
    /// Whether it, or something that it started, wrote to a pipe that no one was reading.
    pub broken_pipe: bool,
    pub was_released: bool,
    /// Whether one of its children found no program to execute.
    pub lacked_a_program: bool,
}

/// Each at the position of its number, and so after its parent.
pub fn processes(records: &[Record], sample_folder: &str) -> Vec<Process> {
    let times = records.iter().filter_map(|record| match record {
        Record::Started { at, .. }
        | Record::Ended { at, .. }
        | Record::Wrote { at, .. }
        | Record::Opened { at, .. } => Some(*at),
        _ => None,
    });
    let last_moment = times.max();
    let mut all: Vec<Process> = Vec::new();
    for record in records {
        match *record {
            Record::Started { id, parent, ref words, ref cwd, at } if id == all.len() => {
                all.push(Process {
                    call: Call::new(
                        as_typed(words),
                        locate("", &cwd.replacen(sample_folder, SAMPLE_DIR, 1)),
                    ),
                    parent: parent.filter(|parent| *parent < id),
                    started: at,
                    ended: last_moment.unwrap_or(at),
                    exit: None,
                    broken_pipe: false,
                    was_released: false,
                    lacked_a_program: false,
                })
            }
            Record::Ended { id, exit, at } if id < all.len() => {
                all[id].exit = Some(exit);
                all[id].ended = at;
            }
            Record::Released { id } if id < all.len() => all[id].was_released = true,
            Record::NotFound { id } if id < all.len() => all[id].lacked_a_program = true,
            Record::BrokenPipe { id } if id < all.len() => {
                for affected in lineage(&all, id).collect::<Vec<_>>() {
                    all[affected].broken_pipe = true;
                }
            }
            _ => {}
        }
    }
    // A released program ended no later than what started it.
    for id in 0..all.len() {
        if let Some(parent) = all[id].parent.filter(|_| all[id].was_released) {
            all[id].ended = all[parent].ended;
        }
    }
    all
}

/// Claude Code may answer `grep` and `find` with programs of its own.
fn as_typed(words: &[String]) -> Vec<String> {
    let mut words = words.to_vec();
    match words.first().map(String::as_str) {
        Some("ugrep") => words[0] = "grep".into(),
        Some("bfs") => words[0] = "find".into(),
        _ => {}
    }
    words
}

/// A process, and then its ancestors.
pub fn lineage(all: &[Process], id: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(id), |id| all[*id].parent)
}

/// A shell that the provider started for one `run` event.
pub struct Root {
    pub event: usize,
    pub process: usize,
}

/// The events and the shells that hold one command's text.
#[derive(Default)]
struct Namesakes {
    /// Each with its exit code.
    events: Vec<(usize, Option<i32>)>,
    /// Those of the events that are said to have been refused.
    refused: Vec<usize>,
    shells: Vec<usize>,
}

/// Whatever lies under no root is the provider's own housekeeping.
pub fn roots(all: &[Process], events: &[Event]) -> Vec<Root> {
    let mut by_command: IndexMap<&str, Namesakes> = IndexMap::new();
    for (position, event) in events.iter().enumerate() {
        if let Act::Run { command, exit, .. } = &event.act {
            let namesakes = by_command.entry(command.trim()).or_default();
            namesakes.events.push((position, *exit));
            namesakes.refused.extend(event.refusal.map(|_| position));
        }
    }
    // One command may be a line of another.
    by_command.sort_by(|a, _, b, _| b.len().cmp(&a.len()));
    let mut is_in_a_command = vec![false; all.len()];
    for (id, process) in all.iter().enumerate() {
        is_in_a_command[id] = process.parent.is_some_and(|parent| is_in_a_command[parent]);
        let Some(text) = process.call.shell_text().filter(|_| !is_in_a_command[id]) else {
            continue;
        };
        let line = unwrapped(text);
        if let Some((_, namesakes)) =
            by_command.iter_mut().find(|(command, _)| holds(&line, command))
        {
            namesakes.shells.push(id);
            is_in_a_command[id] = true;
        }
    }
    by_command.into_values().flat_map(|namesakes| namesakes.pair_up(all)).collect()
}

/// Claude Code hands its command to `eval`, between steps of its own. Copilot puts `command` before one
/// that is only a path.
fn unwrapped(text: &str) -> String {
    let by_claude =
        text.split_once("&& eval ").filter(|_| text.contains("pwd -P")).map(|(_, rest)| rest);
    let by_copilot =
        text.strip_prefix("command ").filter(|rest| rest.starts_with('\'') && rest.ends_with('\''));
    let command = by_claude.or(by_copilot).and_then(|rest| shlex::Shlex::new(rest).next());
    command.unwrap_or_else(|| text.to_owned())
}

/// Gemini CLI puts its command on lines of its own, between others.
fn holds(line: &str, command: &str) -> bool {
    line.trim() == command || line.contains("__code=$?") && line.contains(&format!("\n{command}\n"))
}

impl Namesakes {
    /// In order. Where some were blocked and never started, their exit codes may tell which; if not,
    /// all are left to the parser.
    fn pair_up(mut self, all: &[Process]) -> Vec<Root> {
        if self.events.len() == self.shells.len() + self.refused.len() {
            self.events.retain(|(event, _)| !self.refused.contains(event));
        }
        if self.events.len() > self.shells.len() {
            self.events
                .retain(|(_, exit)| self.shells.iter().any(|shell| all[*shell].exit == *exit));
        }
        if self.events.len() != self.shells.len() {
            return Vec::new();
        }
        let pairs = self.events.into_iter().zip(self.shells);
        pairs.map(|((event, _), process)| Root { event, process }).collect()
    }
}
