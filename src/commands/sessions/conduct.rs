//! What one session read, used and ran.

use super::observed::Readings;
use super::versions::{Catalog, Version};
use crate::model::shell::UNKNOWN;
use crate::model::transcript::Transcript;
use crate::run::results::habits;
use crate::score::Timeline;
use crate::support::git::Tree;
use crate::support::path::{self, Glob, is_within};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// How a session used a document or a skill. The weakest claim sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    /// Its log cannot tell.
    Perhaps,
    AfterAnEdit,
    BeforeAnyEdit,
}

/// The use of each document or skill, by the path of its file. One that is absent was not used.
type Uses = BTreeMap<String, Use>;

pub struct Conduct {
    pub uses: Uses,
    /// In the order of `Effort`.
    pub effort: [Option<u64>; 4],
    pub commands: HashMap<String, usize>,
    pub is_partial: bool,
}

impl Conduct {
    /// `files` are today's, which say where links lead.
    pub fn of(readings: &Readings, version: &Version, catalog: &Catalog, files: &Tree) -> Self {
        let transcript = &readings.likeliest;
        let timeline = Timeline::new(transcript);
        let search = Search { version, catalog, files };
        let mut uses = search.uses(transcript, &timeline);
        for (_, other) in &readings.others {
            uses = agreed(&uses, &search.uses(other, &Timeline::new(other)));
        }
        let mut commands = HashMap::new();
        for command in habits::commands(&timeline).into_iter().filter(|it| !it.contains(UNKNOWN)) {
            *commands.entry(command).or_default() += 1;
        }
        let usage = Transcript::usage(&transcript.events);
        let calls = transcript.events.iter().filter(|event| event.is_own_call()).count() as u64;
        Self {
            uses,
            effort: [usage.calls, Some(calls), usage.input, usage.output],
            commands,
            is_partial: transcript.gap.is_some(),
        }
    }
}

/// Keeps the weaker claim of two readings. What only one of them used was perhaps used.
fn agreed(first: &Uses, second: &Uses) -> Uses {
    let weaker = |file| first.get(file).min(second.get(file)).copied().unwrap_or(Use::Perhaps);
    first.keys().chain(second.keys()).map(|file| (file.clone(), weaker(file))).collect()
}

struct Search<'a> {
    version: &'a Version,
    catalog: &'a Catalog,
    files: &'a Tree,
}

impl Search<'_> {
    fn uses(&self, transcript: &Transcript, timeline: &Timeline) -> Uses {
        let mut found: Vec<(&str, Use)> = Vec::new();
        let first_edit = timeline.first_sure_edit(|place| self.version.may_track(place));
        for read in timeline.reads(timeline.whole()) {
            let how = match first_edit {
                _ if read.doubt.is_some() || read.operand.contains(UNKNOWN) => Use::Perhaps,
                Some(edit) if edit < read.when.latest => Use::AfterAnEdit,
                _ => Use::BeforeAnyEdit,
            };
            found.extend(self.files_in(&read.operand).into_iter().map(|file| (file, how)));
            let skills = self.skill_files().filter(|it| is_within(&read.operand, path::parent(it)));
            found.extend(skills.map(|file| (file, Use::Perhaps)));
        }
        for called in timeline.skills_used() {
            // A plugin's skill is called with the plugin's name before its own.
            let name = called.rsplit(':').next().unwrap_or_default().trim_start_matches(['/', '$']);
            let files = self.catalog.skills.get(name).into_iter().flatten();
            found.extend(files.map(|file| (&**file, Use::AfterAnEdit)));
        }
        let texts = timeline.calls_that_may_read();
        for file in &self.catalog.files {
            // A skill is also in use when one of its scripts is run.
            let name = file.strip_suffix("SKILL.md").unwrap_or(path::name(file));
            if transcript.gap.is_some() || texts.iter().any(|text| text.contains(name)) {
                found.push((file, Use::Perhaps));
            }
        }
        // The strongest use of a file is the last to be collected, and so the one that stays.
        found.sort();
        found.into_iter().map(|(file, how)| (file.to_owned(), how)).collect()
    }

    fn skill_files(&self) -> impl Iterator<Item = &str> {
        self.catalog.skills.values().flatten().map(String::as_str)
    }

    /// The documents and skills that a path, a glob or a word with unknown parts may stand for.
    fn files_in(&self, operand: &str) -> BTreeSet<&str> {
        let all = self.catalog.files.iter().map(String::as_str);
        if let (Some((start, _)), Some((_, end))) =
            (operand.split_once(UNKNOWN), operand.rsplit_once(UNKNOWN))
        {
            // The unknown part may be the repository's own folder, as in `$ROOT/docs/db.md`.
            let end = end.trim_start_matches('/');
            let fits = |file: &&str| {
                file.starts_with(start) && (file.ends_with(end) || path::is_glob(end))
            };
            return all.filter(fits).collect();
        }
        let glob =
            path::is_glob(operand).then(|| Glob::try_from(operand.to_owned()).ok()).flatten();
        let target = self.files.file(operand);
        all.filter(|file| {
            *file == operand
                || target.as_deref() == Some(*file)
                || glob.as_ref().is_some_and(|glob| glob.matches(file))
        })
        .collect()
    }
}
