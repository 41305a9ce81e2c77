//! What agents did in real sessions, from their own logs. It observes, stores nothing, and gives no verdict.

mod conduct;
pub mod folders;
mod observed;
mod rates;
mod rooting;
mod tally;
mod versions;

pub use observed::Observed;
pub use rates::{Miss, Rate};
pub use rooting::Repository;
pub use tally::VersionResult;

use crate::commands::author::record::Scrubber;
use crate::model::config::EvalFolder;
use crate::model::outcome::State;
use crate::model::pack::Task;
use crate::sample::provider::agent::logs::{Index, Session, Skipped};
use crate::score::Decision;
use crate::support::git::Tree;
use crate::support::text;
use anyhow::Result;
use conduct::Conduct;
use rates::Counted;
use rayon::prelude::*;
use serde::Serialize;
use std::sync::Mutex;
use tally::Tally;
use versions::Catalog;

/// The result of `sessions`. Serialized, it is its JSON.
#[derive(Debug, Serialize)]
pub struct Survey {
    pub schema: u32,
    pub sessions: usize,
    /// Oldest first.
    pub versions: Vec<VersionResult>,
    /// The same for all versions together.
    pub all: VersionResult,
    /// How many checks are left out, since they need the result of `verify` or `judge`.
    pub checks_left_out: usize,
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
    /// Logs of an agent's own chores, such as the review of an approval, which are no sessions.
    pub chores: usize,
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
    repository: Repository<'a>,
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
        let notes =
            Mutex::new(Notes { copies: index.copies, chores: index.chores, ..Notes::default() });
        Self {
            repository: Repository::new(files),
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

    /// Gives nothing for a session that cannot be read, and notes it as skipped. A failure is noted
    /// as a miss if `is_a_miss` says so of its check.
    fn read(
        &self,
        session: &Session,
        is_a_miss: impl Fn(&Counted) -> bool,
    ) -> Option<(Observed, Vec<Decision>)> {
        let mut observed = Observed::read(session, &self.repository)
            .map_err(|why| self.skip(session, why))
            .ok()?;
        let mut parts = self.checks.iter().flat_map(|counted| counted.task.all_checks());
        if parts.any(|check| check.needs_workspace()) {
            observed.add_the_diff(&self.repository);
        }
        let decisions = rates::decide(&self.checks, &observed);
        let mut misses = Vec::new();
        for (counted, decision) in self.checks.iter().zip(&decisions) {
            if decision.state == State::Fail && is_a_miss(counted) {
                let prompt = self.quoted_request(&observed, decision);
                misses
                    .push(Miss { prompt, ..Miss::new(counted, decision, session, &self.scrubber) });
            }
        }
        let mut notes = self.notes.lock().expect(POISONED);
        notes.misses.extend(misses);
        let gap = observed.own().likeliest.gap.iter();
        notes.partial.extend(gap.map(|gap| Skipped::new(&session.file, gap)));
        drop(notes);
        Some((observed, decisions))
    }

    fn quoted_request(&self, observed: &Observed, miss: &Decision) -> Option<String> {
        if self.prompts == Prompts::Hidden {
            return None;
        }
        let request = observed.whole.likeliest.requests(miss.event).pop()?;
        Some(text::excerpt(&self.scrubber.text(request), 300))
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

/// `files` are the repository's today.
pub fn survey(
    index: &Index,
    folder: &EvalFolder,
    files: &Tree,
    tasks: &[Task],
    prompts: Prompts,
) -> Result<Survey> {
    let placement = versions::place(&files.repo, folder, &index.sessions)?;
    let catalog = Catalog::of(&placement.versions);
    let (checks, left_out): (Vec<_>, Vec<_>) = Counted::all(tasks).partition(Counted::suits_logs);
    let reader = Reader::new(index, Some(files), checks, prompts);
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
            let Some((observed, decisions)) = reader.read(session, |it| it.fits_any_work()) else {
                return;
            };
            let offer = &placement.versions[version].offers[&session.heading.writer];
            let conduct =
                Conduct::of(observed.own(), &placement.versions[version], &catalog, files);
            for tally in [&tallies[version], &all] {
                tally.lock().expect(POISONED).add(
                    session,
                    offer,
                    &conduct,
                    &decisions,
                    &reader.scrubber,
                );
            }
        },
    );

    let finish = |tally: Mutex<Tally>| tally.into_inner().expect(POISONED).finish();
    let versions = tallies.into_iter().map(finish).filter(|version| version.sessions > 0).collect();
    let all = finish(all);
    let (notes, skipped) = reader.finish();
    let checks_left_out = left_out.len();
    Ok(Survey { schema: 1, sessions: all.sessions, versions, all, checks_left_out, notes, skipped })
}

/// Holds every check of these tasks against every session.
pub fn count(index: &Index, files: Option<&Tree>, tasks: &[Task]) -> Rates {
    let reader = Reader::new(index, files, Counted::all(tasks).collect(), Prompts::Hidden);
    let rates = Mutex::new(reader.checks.iter().map(Rate::new).collect::<Vec<_>>());
    let counted = index.sessions.par_iter().with_max_len(1).filter_map(|session| {
        let (_, decisions) = reader.read(session, |_| true)?;
        for (rate, decision) in rates.lock().expect(POISONED).iter_mut().zip(decisions) {
            rate.add(&decision, session, &reader.scrubber);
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
