//! What agents did in real sessions, from their own logs. It observes, stores nothing, and gives no verdict.

pub mod folders;
mod rates;
pub mod rooting;
mod tally;
mod versions;

pub use rates::{Miss, Rate, prompt};
pub use tally::VersionResult;

use crate::commands::author::record::Scrubber;
use crate::model::config::EvalFolder;
use crate::model::outcome::State;
use crate::model::pack::Task;
use crate::model::transcript::Transcript;
use crate::sample::provider::agent::logs::{Index, Session, Skipped};
use crate::score::Decision;
use crate::support::git::Tree;
use crate::support::text;
use anyhow::Result;
use rates::Counted;
use rayon::prelude::*;
use serde::Serialize;
use std::sync::Mutex;
use tally::{Conduct, Tally};

/// The result of `sessions`. Serialized, it is its JSON.
#[derive(Debug, Serialize)]
pub struct Survey {
    pub schema: u32,
    pub sessions: usize,
    /// Oldest first.
    pub versions: Vec<VersionResult>,
    /// The same for all versions together.
    pub all: VersionResult,
    #[serde(flatten)]
    pub notes: Notes,
    pub skipped: Vec<Skipped>,
}

/// The result of `fixture DIR`.
#[derive(Debug, Serialize)]
pub struct Rates {
    pub logs: usize,
    /// Files that held no session.
    pub skipped: usize,
    pub skipped_files: Vec<Skipped>,
    pub checks: Vec<Rate>,
    #[serde(flatten)]
    pub notes: Notes,
}

#[derive(Debug, Default, Serialize)]
pub struct Notes {
    /// Further copies of a session, which count once.
    pub copies: usize,
    /// The sessions that are counted though their logs lack something.
    pub partial: Vec<Skipped>,
    pub misses: Vec<Miss>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Prompts {
    Hidden,
    Quoted,
}

/// Reads sessions, holds some checks against each, and keeps nothing of them but notes.
struct Reader<'a> {
    files: Option<&'a Tree>,
    checks: Vec<Counted<'a>>,
    prompts: Prompts,
    scrubber: Scrubber,
    notes: Mutex<Notes>,
    skipped: Mutex<Vec<Skipped>>,
}

const POISONED: &str = "no thread panics while it counts";

impl<'a> Reader<'a> {
    fn new(
        index: &Index,
        files: Option<&'a Tree>,
        checks: Vec<Counted<'a>>,
        prompts: Prompts,
    ) -> Self {
        let notes = Mutex::new(Notes { copies: index.copies, ..Notes::default() });
        Self {
            files,
            checks,
            prompts,
            scrubber: Scrubber::new(),
            notes,
            skipped: Mutex::new(index.skipped.clone()),
        }
    }

    fn skip(&self, session: &Session, why: impl std::fmt::Display) {
        self.skipped.lock().expect(POISONED).push(Skipped::new(&session.file, why));
    }

    /// Nothing for a session that cannot be read.
    fn read(&self, session: &Session) -> Option<(Transcript, Vec<Decision>)> {
        let mut transcript =
            rooting::transcript(session, self.files).map_err(|why| self.skip(session, why)).ok()?;
        if self
            .checks
            .iter()
            .any(|counted| counted.check.with_inner().iter().any(|it| it.needs_workspace()))
        {
            rooting::add_the_diff(&mut transcript);
        }
        let decisions = rates::decide(&self.checks, &transcript);
        let quoted = prompt(&transcript).filter(|_| self.prompts == Prompts::Quoted);
        let quoted = quoted.map(|prompt| text::excerpt(&self.scrubber.text(prompt), 300));
        let failed = self
            .checks
            .iter()
            .zip(&decisions)
            .filter(|(_, decision)| decision.state == State::Fail);
        let misses: Vec<Miss> = failed
            .map(|(counted, why)| Miss {
                prompt: quoted.clone(),
                ..Miss::new(counted, why, session, &self.scrubber)
            })
            .collect();
        let mut notes = self.notes.lock().expect(POISONED);
        notes.misses.extend(misses);
        notes.partial.extend(transcript.gap.iter().map(|gap| Skipped::new(&session.file, gap)));
        Some((transcript, decisions))
    }

    fn finish(self) -> (Notes, Vec<Skipped>) {
        let mut notes = self.notes.into_inner().expect(POISONED);
        let mut skipped = self.skipped.into_inner().expect(POISONED);
        notes.misses.sort();
        notes.partial.sort();
        skipped.sort();
        (notes, skipped)
    }
}

/// `files` are the repository's today. Of the tasks' checks, only the prohibitions hold for any work.
pub fn survey(
    index: &Index,
    folder: &EvalFolder,
    files: &Tree,
    tasks: &[Task],
    prompts: Prompts,
) -> Result<Survey> {
    let placement = versions::place(&files.repo, folder, &index.sessions)?;
    let prohibitions = Counted::all(tasks).filter(|counted| counted.check.negated).collect();
    let reader = Reader::new(index, Some(files), prohibitions, prompts);
    let tally = |version| Mutex::new(Tally::new(version, &reader.checks));
    let all = tally(None);
    let tallies: Vec<_> = placement.versions.iter().map(|version| tally(Some(version))).collect();

    index.sessions.par_iter().zip(&placement.of_sessions).with_max_len(1).for_each(
        |(session, version)| {
            let Some(version) = *version else {
                return reader.skip(
                    session,
                    "it is older than this shallow clone; run `git fetch --unshallow`",
                );
            };
            let Some((transcript, decisions)) = reader.read(session) else { return };
            let offer = &placement.versions[version].offers[&session.heading.writer];
            let conduct = Conduct::of(&transcript, &placement.versions[version], offer, files);
            for tally in [&tallies[version], &all] {
                tally.lock().expect(POISONED).add(session, offer, &conduct, &decisions);
            }
        },
    );

    let finish = |tally: Mutex<Tally>| tally.into_inner().expect(POISONED).finish();
    let versions = tallies.into_iter().map(finish).filter(|version| version.sessions > 0).collect();
    let all = finish(all);
    let (notes, skipped) = reader.finish();
    Ok(Survey { schema: 1, sessions: all.sessions, versions, all, notes, skipped })
}

/// Holds every check of these tasks against every session.
pub fn count(index: &Index, files: Option<&Tree>, tasks: &[Task]) -> Rates {
    let reader = Reader::new(index, files, Counted::all(tasks).collect(), Prompts::Hidden);
    let rates = Mutex::new(reader.checks.iter().map(Rate::new).collect::<Vec<_>>());
    let counted = index.sessions.par_iter().with_max_len(1).filter_map(|session| {
        let (_, decisions) = reader.read(session)?;
        for (rate, decision) in rates.lock().expect(POISONED).iter_mut().zip(decisions) {
            rate.add(decision.state, session);
        }
        Some(())
    });
    let logs = counted.count();
    let (notes, skipped_files) = reader.finish();
    Rates {
        logs,
        skipped: skipped_files.len(),
        skipped_files,
        checks: rates.into_inner().expect(POISONED),
        notes,
    }
}
