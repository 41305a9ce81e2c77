//! Adds what a witness saw to the transcript: the programs of each command, and the writes.

use super::Record;
use super::log::version;
use super::origin::Origins;
use super::processes::{Process, Root, processes, roots};
use crate::model::shell;
use crate::model::transcript::{Act, During, Program, Seen, Transcript, Write, locate};
use crate::support::text;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

/// With more writes than this in one turn, the parser places the edits.
const MOST_WRITES: usize = 5_000;
/// For one command, of the programs that other programs started.
const MOST_INDIRECT: usize = 2_000;
const MOST_INDIRECT_CHARS: usize = 4_000;

/// One start of a provider or a shell, as its witness saw it.
pub struct Account<'a> {
    pub records: &'a [Record],
    /// The position of the first event that came of it.
    pub first_event: usize,
    /// When it began, in seconds into the sample.
    pub began: f64,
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
        let written = self.files_written(transcript);
        let has_written = |file: &str| written.contains(file) && (self.original)(file).is_none();

        for (Root { event, process }, members) in roots.iter().zip(members(&all, &roots)) {
            let Act::Run { command, seen, .. } =
                &mut transcript.events[self.first_event + event].act
            else {
                continue;
            };
            let origins = Origins::new(&all, *process, command, &has_written);
            let mut found = self.programs(&all, &members, origins, is_timed);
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
        members: &[usize],
        mut origins: Origins,
        is_timed: bool,
    ) -> Seen {
        let mut seen = Seen::default();
        let mut indirect = 0;
        for &id in members {
            let process = &all[id];
            let is_own = origins.is_own(id);
            seen.is_partial |= process.was_released;
            indirect += usize::from(!is_own);
            if !is_own && indirect > MOST_INDIRECT {
                seen.is_partial = true;
                continue;
            }
            let limit = if is_own { usize::MAX } else { MOST_INDIRECT_CHARS };
            seen.programs.push(Program {
                words: process.call.words.iter().map(|word| text::clip(word, limit)).collect(),
                cwd: Some(process.call.cwd.clone()).filter(|cwd| !cwd.is_empty()),
                exit: process.exit,
                indirect: !is_own,
                broken_pipe: process.broken_pipe && process.exit != Some(0),
                during: is_timed.then(|| self.during(process)),
                input: None,
            });
        }
        seen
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
