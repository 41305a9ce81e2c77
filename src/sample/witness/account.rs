//! Adds what a witness saw to the transcript: the programs of each command, and the writes.

use super::Record;
use super::log::version;
use super::origin::Origins;
use super::processes::{Process, Root, processes, roots};
use crate::model::shell::{self, NOT_FOUND};
use crate::model::transcript::{Act, During, Program, Seen, Transcript, Write, locate};
use crate::support::path::Glob;
use crate::support::truth::Truth;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

/// With more writes than this in one turn, the parser places the edits.
const MOST_WRITES: usize = 5_000;

/// One start of a provider or a shell, as its witness saw it.
pub struct Account<'a> {
    pub records: &'a [Record],
    /// The position of the first event that came of it.
    pub first_event: usize,
    /// When it began, in seconds into the sample.
    pub began: f64,
    /// The globs of the files whose opening it was to log.
    pub watched: &'a [Glob],
    /// Where a file's content at the start of the sample is kept, if it had any.
    pub original: &'a dyn Fn(&str) -> Option<PathBuf>,
    /// Where the child saw its sample's folder.
    pub sample_folder: &'a str,
}

impl Account<'_> {
    pub fn add_to(&self, transcript: &mut Transcript) {
        if self.records.is_empty()
            || self.records.iter().any(|record| matches!(record, Record::LostEverything))
        {
            return;
        }
        let all = processes(self.records, self.sample_folder);
        let roots = roots(&all, &transcript.events[self.first_event..]);
        // Times tell the scorer that no write is missing, so they go with the writes.
        let writes = self.writes(transcript);
        let is_timed = writes.is_some();
        transcript.writes.extend(writes.into_iter().flatten());
        if self.records.iter().any(|record| matches!(record, Record::LostOpenings)) {
            transcript.watched.clear();
        } else if !roots.is_empty() {
            transcript.watched.extend(self.watched.iter().map(Glob::to_string));
        }
        let written = self.files_written(transcript);
        let has_written = |file: &str| written.contains(file) && (self.original)(file).is_none();

        for (Root { event, process }, members) in roots.iter().zip(members(&all, &roots)) {
            let event = &mut transcript.events[self.first_event + event];
            let Act::Run { command, seen, .. } = &mut event.act else { continue };
            // Its shell started, so whatever its output says, nothing refused it.
            event.refusal = None;
            let origins = Origins::new(&all, *process, command, &has_written);
            let mut found = self.programs(&all, (*process, &members), origins, is_timed);
            found.during = is_timed.then(|| self.during(&all[*process]));
            *seen = Some(found);
        }
    }

    fn seconds(&self, microseconds: u64) -> f64 {
        ((self.began * 1e6).round() + microseconds as f64) / 1e6
    }

    fn during(&self, process: &Process) -> During {
        During(self.seconds(process.started), self.seconds(process.ended))
    }

    fn programs(
        &self,
        all: &[Process],
        (root, members): (usize, &[usize]),
        mut origins: Origins,
        is_timed: bool,
    ) -> Seen {
        let mut seen = Seen { missing: lacked_a_program(all, root), ..Seen::default() };
        for &id in members {
            let process = &all[id];
            let is_own = origins.is_own(id);
            seen.is_partial |= process.was_released;
            if is_own && process.call.shell_text().is_some() {
                seen.missing = seen.missing.max(lacked_a_program(all, id));
            }
            if origins.runs_own_code(id) {
                seen.opened.extend(self.opened_during(process));
            }
            seen.programs.push(Program {
                cwd: Some(process.call.cwd.clone()).filter(|cwd| !cwd.is_empty()),
                exit: process.exit,
                indirect: !is_own,
                broken_pipe: process.broken_pipe && process.exit != Some(0),
                during: is_timed.then(|| self.during(process)),
                ..Program::new(process.call.words.clone())
            });
        }
        seen
    }

    fn opened_during(&self, process: &Process) -> impl Iterator<Item = String> {
        let life = process.started..=process.ended;
        self.records.iter().filter_map(move |record| match record {
            Record::Opened { path, at } if life.contains(at) => Some(path.clone()),
            _ => None,
        })
    }

    /// The files that the agent has written so far, in the repository or outside it.
    fn files_written(&self, transcript: &Transcript) -> HashSet<String> {
        let mut files: HashSet<String> = HashSet::new();
        for record in self.records {
            if let Record::Wrote { path, .. } = record {
                files.insert(path.clone());
            }
        }
        for event in &transcript.events {
            match &event.act {
                Act::Edit { path, ok: true, .. } => _ = files.insert(locate("", path)),
                Act::Run { command, cwd, .. } if command.contains('>') => {
                    for call in shell::parse(command, cwd.as_deref().unwrap_or(""), None).calls {
                        files.extend(call.outputs.iter().map(|file| locate(&call.cwd, file)));
                    }
                }
                _ => {}
            }
        }
        files.extend(transcript.writes.iter().map(|write| write.path.clone()));
        files
    }

    /// Those that changed a file's content, less those to files that came and went. Nothing if some are lost.
    fn writes(&self, transcript: &Transcript) -> Option<Vec<Write>> {
        let mut writes = Vec::new();
        let mut latest: HashMap<&str, &str> = HashMap::new();
        for record in self.records {
            match record {
                Record::LostWrites => return None,
                Record::MovedFolder { path, at } => {
                    writes.push(Write {
                        path: path.clone(),
                        at: self.seconds(*at),
                        was: None,
                        now: Write::MISSING.into(),
                    });
                }
                Record::Wrote { path, version, at } => {
                    let was = match latest.insert(path, version) {
                        Some(previous) => Some(previous.to_owned()),
                        None => self.version_before(path, transcript),
                    };
                    if was.as_ref() != Some(version) {
                        writes.push(Write {
                            path: path.clone(),
                            at: self.seconds(*at),
                            was,
                            now: version.clone(),
                        });
                    }
                }
                _ => {}
            }
        }
        let came_and_went = |file: &str| {
            latest.get(file) == Some(&Write::MISSING) && (self.original)(file).is_none()
        };
        writes.retain(|write| !came_and_went(&write.path));
        writes.sort_by(|a, b| a.at.total_cmp(&b.at));
        (writes.len() <= MOST_WRITES).then_some(writes)
    }

    /// What a file held when the witness began. Nothing if a tool may have changed it unseen.
    fn version_before(&self, file: &str, transcript: &Transcript) -> Option<String> {
        if let Some(write) = transcript.writes.iter().rfind(|write| write.path == file) {
            return Some(write.now.clone());
        }
        let mut earlier = transcript.events[..self.first_event].iter();
        let was_edited = earlier
            .any(|event| matches!(&event.act, Act::Edit { path, .. } if locate("", path) == file));
        (!was_edited).then(|| {
            (self.original)(file).map_or(Write::MISSING.into(), |original| version(&original))
        })
    }
}

/// Whether a shell looked for some program, and found none. Bash and zsh fork before they find that
/// out, so the witness sees it. Other shells need not.
fn lacked_a_program(all: &[Process], shell: usize) -> Truth {
    let process = &all[shell];
    let gives_that_code = |it: &Process| it.exit.is_some_and(|code| NOT_FOUND.contains(&code));
    if !process.lacked_a_program && !gives_that_code(process) {
        let always_forks = ["bash", "zsh"].contains(&process.call.program());
        return if always_forks { Truth::No } else { Truth::Perhaps };
    }
    // A shell, or a subshell, also ends with that code when its last program does.
    let mut children = all[shell..].iter().filter(|other| other.parent == Some(shell));
    if children.any(gives_that_code) { Truth::Perhaps } else { Truth::Yes }
}

/// The processes under each root, in the order in which they started.
fn members(all: &[Process], roots: &[Root]) -> Vec<Vec<usize>> {
    let mut members = vec![Vec::new(); roots.len()];
    let mut root_of: HashMap<usize, usize> =
        roots.iter().enumerate().map(|(position, root)| (root.process, position)).collect();
    for (id, process) in all.iter().enumerate() {
        if let Some(&root) = process.parent.and_then(|parent| root_of.get(&parent)) {
            root_of.insert(id, root);
            members[root].push(id);
        }
    }
    members
}
