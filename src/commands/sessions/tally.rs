//! What the sessions of one version did, added up one session at a time.

use super::rates::{Counted, Rate};
use super::versions::{Offer, Version};
use crate::model::shell::UNKNOWN;
use crate::model::transcript::Transcript;
use crate::run::results::habits;
use crate::sample::provider::agent::logs::{Session, Writer};
use crate::score::{Decision, Timeline};
use crate::support::git::Tree;
use crate::support::path::{self, Glob};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet, HashMap};

const MOST_COMMANDS: usize = 15;

/// Unless it says otherwise, each number counts sessions.
#[derive(Debug, Default, Serialize)]
pub struct VersionResult {
    /// The oldest commit of this version that a session had, and its date.
    pub commit: Option<String>,
    pub date: Option<String>,
    /// What was always loaded, by the agent that loaded most.
    pub bytes: u64,
    pub sessions: usize,
    pub agents: BTreeMap<Writer, usize>,
    /// Those whose logs lack something, so that they may have read and used more.
    pub partial: usize,
    /// Those that read some routed document before their first edit.
    pub read_a_route_first: usize,
    pub documents: Vec<DocumentUse>,
    pub skills: Vec<SkillUse>,
    pub never_used: Vec<Unused>,
    pub checks: Vec<Rate>,
    pub effort: Effort,
    pub commands: Vec<CommandUse>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct DocumentUse {
    pub path: String,
    pub bytes: u64,
    /// Those whose agent was routed to it.
    pub offered: usize,
    pub read: usize,
    pub before_edit: usize,
    /// Those whose log cannot tell whether they read it.
    pub perhaps: usize,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct SkillUse {
    pub name: String,
    pub path: String,
    pub bytes: u64,
    pub offered: usize,
    pub used: usize,
}

#[derive(Debug, Serialize)]
pub struct Unused {
    pub path: String,
    pub bytes: u64,
    pub offered: usize,
}

/// The median session's.
#[derive(Debug, Default, Serialize)]
pub struct Effort {
    /// Model calls.
    pub turns: Option<u64>,
    pub tool_calls: Option<u64>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
}

#[derive(Debug, Default, Serialize)]
pub struct CommandUse {
    pub command: String,
    pub sessions: usize,
    pub runs: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reading {
    Perhaps,
    AfterAnEdit,
    BeforeAnyEdit,
}

/// What one session did.
pub struct Conduct {
    readings: BTreeMap<String, Reading>,
    skills: BTreeSet<String>,
    /// In the order of `Effort`.
    effort: [Option<u64>; 4],
    commands: HashMap<String, usize>,
    is_partial: bool,
}

impl Conduct {
    /// `files` are today's, which say where links lead.
    pub fn of(transcript: &Transcript, version: &Version, offer: &Offer, files: &Tree) -> Self {
        let timeline = Timeline::new(transcript);
        let first_edit = timeline.first_sure_edit(|place| version.may_track(place));
        let mut readings = BTreeMap::new();
        for read in timeline.reads(timeline.whole()) {
            let reading = match first_edit {
                _ if read.doubt.is_some() || read.operand.contains(UNKNOWN) => Reading::Perhaps,
                Some(edit) if edit < read.when.latest => Reading::AfterAnEdit,
                _ => Reading::BeforeAnyEdit,
            };
            for document in documents_in(&read.operand, offer, files) {
                let best = readings.entry(document).or_insert(reading);
                *best = reading.max(*best);
            }
        }
        let mut commands = HashMap::new();
        for command in habits::commands(&timeline).into_iter().filter(|it| !it.contains(UNKNOWN)) {
            *commands.entry(command).or_default() += 1;
        }
        let usage = Transcript::usage(&transcript.events);
        let calls =
            transcript.events.iter().filter(|event| event.act.is_tool_call()).count() as u64;
        // A plugin's skill is called with the plugin's name before its own.
        let bare = |name: String| {
            name.rsplit(':').next().unwrap_or_default().trim_start_matches(['/', '$']).into()
        };
        Self {
            readings,
            skills: timeline.skills_used().into_iter().map(bare).collect(),
            effort: [usage.calls, Some(calls), usage.input, usage.output],
            commands,
            is_partial: transcript.gap.is_some(),
        }
    }
}

/// The routed documents that a path or a glob stands for.
fn documents_in(operand: &str, offer: &Offer, files: &Tree) -> Vec<String> {
    let pattern = operand.replace(UNKNOWN, "*");
    if path::is_glob(&pattern)
        && let Ok(glob) = Glob::try_from(pattern)
    {
        // With nothing but a name that was chosen at run time, it is too little to go by.
        let is_telling = operand.contains('/') || !operand.contains(UNKNOWN);
        return offer
            .documents
            .keys()
            .filter(|name| is_telling && glob.matches(name))
            .cloned()
            .collect();
    }
    let mut names = [operand.to_owned()].into_iter().chain(files.file(operand));
    names.find(|name| offer.documents.contains_key(name)).into_iter().collect()
}

#[derive(Default)]
pub struct Tally {
    result: VersionResult,
    documents: BTreeMap<String, DocumentUse>,
    skills: BTreeMap<String, SkillUse>,
    efforts: [Vec<u64>; 4],
    commands: HashMap<String, CommandUse>,
}

impl Tally {
    pub fn new(version: Option<&Version>, checks: &[Counted]) -> Self {
        let (commit, time) = version.and_then(|it| it.commit.clone()).unzip();
        let time = time.and_then(|time| jiff::Timestamp::from_second(time).ok());
        let date = time.map(|time| time.strftime("%F").to_string());
        let checks = checks.iter().map(Rate::new).collect();
        Self {
            result: VersionResult { commit, date, checks, ..VersionResult::default() },
            ..Self::default()
        }
    }

    pub fn add(
        &mut self,
        session: &Session,
        offer: &Offer,
        conduct: &Conduct,
        decisions: &[Decision],
    ) {
        let result = &mut self.result;
        result.sessions += 1;
        result.bytes = result.bytes.max(offer.bytes);
        *result.agents.entry(session.heading.writer).or_default() += 1;
        result.partial += usize::from(conduct.is_partial);
        result.read_a_route_first +=
            usize::from(conduct.readings.values().any(|it| *it == Reading::BeforeAnyEdit));
        for (rate, decision) in result.checks.iter_mut().zip(decisions) {
            rate.add(decision.state, session);
        }
        for (name, bytes) in &offer.documents {
            let new = || DocumentUse { path: name.clone(), ..DocumentUse::default() };
            let document = self.documents.entry(name.clone()).or_insert_with(new);
            let reading = conduct.readings.get(name).copied();
            document.bytes = document.bytes.max(*bytes);
            document.offered += 1;
            document.read += usize::from(reading >= Some(Reading::AfterAnEdit));
            document.before_edit += usize::from(reading == Some(Reading::BeforeAnyEdit));
            document.perhaps += usize::from(reading == Some(Reading::Perhaps));
        }
        for (name, (file, bytes)) in &offer.skills {
            let skill = self.skills.entry(name.clone()).or_default();
            skill.path = file.clone().max(std::mem::take(&mut skill.path));
            skill.bytes = skill.bytes.max(*bytes);
            skill.offered += 1;
            skill.used += usize::from(conduct.skills.contains(name));
        }
        for (all, own) in self.efforts.iter_mut().zip(conduct.effort) {
            all.extend(own);
        }
        for (command, runs) in &conduct.commands {
            let known = self.commands.entry(command.clone()).or_default();
            known.sessions += 1;
            known.runs += runs;
        }
    }

    pub fn finish(self) -> VersionResult {
        let documents: Vec<DocumentUse> = self.documents.into_values().collect();
        let skills: Vec<SkillUse> =
            self.skills.into_iter().map(|(name, it)| SkillUse { name, ..it }).collect();
        let unread = documents
            .iter()
            .filter(|it| it.read + it.perhaps == 0)
            .map(|it| (&it.path, it.bytes, it.offered));
        let unused =
            skills.iter().filter(|it| it.used == 0).map(|it| (&it.path, it.bytes, it.offered));
        let mut never_used: Vec<Unused> = unread
            .chain(unused)
            .map(|(path, bytes, offered)| Unused { path: path.clone(), bytes, offered })
            .collect();
        never_used.sort_by_key(|it| std::cmp::Reverse(it.bytes));

        let mut commands: Vec<CommandUse> =
            self.commands.into_iter().map(|(command, it)| CommandUse { command, ..it }).collect();
        commands.sort_by(|a, b| {
            (b.sessions, b.runs, &a.command).cmp(&(a.sessions, a.runs, &b.command))
        });
        commands.truncate(MOST_COMMANDS);

        let [turns, tool_calls, input_tokens, output_tokens] = self.efforts.map(|mut values| {
            values.sort_unstable();
            values.get(values.len() / 2).copied()
        });
        let effort = Effort { turns, tool_calls, input_tokens, output_tokens };
        VersionResult { documents, skills, never_used, commands, effort, ..self.result }
    }
}
