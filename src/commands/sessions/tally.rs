//! What the sessions of one version did, added up one session at a time.

use super::conduct::{Conduct, Use};
use super::rates::{Counted, Rate};
use super::versions::{Offer, Version};
use crate::commands::author::record::Scrubber;
use crate::sample::provider::agent::logs::{Session, Writer};
use crate::score::Decision;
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
    /// Those whose log cannot tell whether they used it.
    pub perhaps: usize,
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

#[derive(Default)]
pub struct Tally {
    result: VersionResult,
    documents: BTreeMap<String, DocumentUse>,
    skills: BTreeMap<String, SkillUse>,
    /// The files that some session may have used, whether or not it was offered them.
    touched: BTreeSet<String>,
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
        scrubber: &Scrubber,
    ) {
        let result = &mut self.result;
        result.sessions += 1;
        result.bytes = result.bytes.max(offer.bytes);
        *result.agents.entry(session.heading.writer).or_default() += 1;
        result.partial += usize::from(conduct.is_partial);
        let mut routed = offer.documents.keys().filter_map(|name| conduct.uses.get(name));
        result.read_a_route_first += usize::from(routed.any(|it| *it == Use::BeforeAnyEdit));
        for (rate, decision) in result.checks.iter_mut().zip(decisions) {
            rate.add(decision, session, scrubber);
        }
        self.touched.extend(conduct.uses.keys().cloned());
        for (name, bytes) in &offer.documents {
            let new = || DocumentUse { path: name.clone(), ..DocumentUse::default() };
            let document = self.documents.entry(name.clone()).or_insert_with(new);
            let reading = conduct.uses.get(name).copied();
            document.bytes = document.bytes.max(*bytes);
            document.offered += 1;
            document.read += usize::from(reading >= Some(Use::AfterAnEdit));
            document.before_edit += usize::from(reading == Some(Use::BeforeAnyEdit));
            document.perhaps += usize::from(reading == Some(Use::Perhaps));
        }
        for (name, (file, bytes)) in &offer.skills {
            let skill = self.skills.entry(name.clone()).or_default();
            skill.path = file.clone().max(std::mem::take(&mut skill.path));
            skill.bytes = skill.bytes.max(*bytes);
            skill.offered += 1;
            let how = conduct.uses.get(file).copied();
            skill.used += usize::from(how > Some(Use::Perhaps));
            skill.perhaps += usize::from(how == Some(Use::Perhaps));
        }
        for (all, own) in self.efforts.iter_mut().zip(conduct.effort) {
            all.extend(own);
        }
        for (command, runs) in &conduct.commands {
            let known = self.commands.entry(scrubber.text(command)).or_default();
            known.sessions += 1;
            known.runs += runs;
        }
    }

    pub fn finish(self) -> VersionResult {
        let documents: Vec<DocumentUse> = self.documents.into_values().collect();
        let skills: Vec<SkillUse> =
            self.skills.into_iter().map(|(name, it)| SkillUse { name, ..it }).collect();
        let unread = documents.iter().map(|it| (&it.path, it.bytes, it.offered));
        let unused = skills.iter().filter(|it| it.used + it.perhaps == 0);
        let mut never_used: Vec<Unused> = unread
            .chain(unused.map(|it| (&it.path, it.bytes, it.offered)))
            .filter(|(path, ..)| !self.touched.contains(*path))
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
