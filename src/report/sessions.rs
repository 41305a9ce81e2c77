//! What real sessions did, in words: for `sessions` and for `fixture DIR`.

use super::{Document, Report, Table, Tone, cell};
use crate::commands::sessions::{Notes, Rate, Rates, Survey, VersionResult};
use crate::sample::provider::agent::logs::Skipped;
use crate::support::text::{self, count, thousands};
use std::cmp::Reverse;
use std::collections::HashSet;

const MOST_VERSIONS: usize = 20;
const MOST_MISSES: usize = 5;
const MOST_REASONS: usize = 3;

fn unless_zero(number: usize) -> String {
    cell((number > 0).then_some(number))
}

fn agents(version: &VersionResult) -> String {
    text::list(version.agents.iter().map(|(agent, n)| format!("{} {n}", text::word(agent))), 3)
}

fn version_row(version: &VersionResult) -> Vec<String> {
    let effort = &version.effort;
    let has_routes = !version.documents.is_empty();
    let mut row = vec![
        version.commit.as_ref().map_or("none yet", |commit| &commit[..10]).into(),
        cell(version.date.as_ref()),
        thousands(version.bytes),
        version.sessions.to_string(),
        cell(has_routes.then_some(version.read_a_route_first)),
    ];
    row.extend(
        [effort.turns, effort.input_tokens, effort.output_tokens].map(|it| cell(it.map(thousands))),
    );
    row
}

/// Each with its counts in all sessions, and in those of the newest version if there are several.
fn documents_read(document: &mut Document, all: &VersionResult, newest: Option<&VersionResult>) {
    let mut read: Vec<_> = all.documents.iter().filter(|it| it.read + it.perhaps > 0).collect();
    read.sort_by_key(|it| Reverse(it.read));
    let mut rows = Vec::new();
    for routed in read {
        let now =
            newest.and_then(|version| version.documents.iter().find(|it| it.path == routed.path));
        rows.push(vec![
            routed.path.clone(),
            thousands(routed.bytes),
            format!("{}/{}", routed.read, routed.offered),
            routed.before_edit.to_string(),
            unless_zero(routed.perhaps),
            cell(now.map(|now| format!("{}/{}", now.read, now.offered))),
        ]);
    }
    let header = ["document", "bytes", "read", "before an edit", "perhaps", "newest version"];
    let heading = "Routed documents, in the sessions that had a route to them";
    document.table(heading, Table::new(header, rows), 25);
}

fn skills_used(document: &mut Document, all: &VersionResult, newest: Option<&VersionResult>) {
    let rows = all.skills.iter().filter(|it| it.used + it.perhaps > 0).map(|it| {
        let now = newest.and_then(|version| version.skills.iter().find(|own| own.name == it.name));
        let now = cell(now.map(|now| format!("{}/{}", now.used, now.offered)));
        let (used, perhaps) = (format!("{}/{}", it.used, it.offered), unless_zero(it.perhaps));
        vec![it.name.clone(), thousands(it.bytes), used, perhaps, now]
    });
    document.table(
        "Skills",
        Table::new(["skill", "bytes", "used", "perhaps", "newest version"], rows),
        25,
    );
}

/// Less what the newest version has used, or no longer has.
fn never_used(document: &mut Document, all: &VersionResult, newest: Option<&VersionResult>) {
    let is_still_there =
        |path: &str| newest.is_none_or(|it| it.never_used.iter().any(|own| own.path == path));
    let unused = all.never_used.iter().filter(|it| is_still_there(&it.path));
    let rows = unused.map(|it| vec![it.path.clone(), thousands(it.bytes), it.offered.to_string()]);
    document.table(
        "Never seen used",
        Table::new(["file", "bytes", "sessions that had it"], rows),
        15,
    );
}

fn name_of(rate: &Rate) -> String {
    let is_ad_hoc = rate.task.starts_with("--check");
    if is_ad_hoc { rate.check.clone() } else { format!("{} {}", rate.task, rate.check) }
}

/// Says what a check's counts come to. More logs help only where few of them are undecided.
fn reading(rate: &Rate) -> String {
    let [low, high] = rate.interval;
    let is_hidden = 100 * (rate.sessions - rate.decided) >= rate.sessions;
    match rate.failed {
        _ if rate.not_applicable == rate.sessions => "never seen to apply".into(),
        _ if high < 1.0 => "rarer than 1%".into(),
        _ if low >= 1.0 => "commoner than 1%".into(),
        0 if is_hidden => "none seen; logs hide the rest".into(),
        seen if is_hidden => format!("at least {seen}; logs hide the rest"),
        _ => "too few logs to tell".into(),
    }
}

/// `now` is the same check's rate under the newest version.
fn rate_row(rate: &Rate, now: Option<&Rate>) -> Vec<String> {
    let undecided = rate.sessions - rate.decided;
    let at_least = if undecided > 0 { "+" } else { "" };
    vec![
        name_of(rate),
        format!("{}/{}", rate.failed, rate.sessions),
        unless_zero(undecided),
        unless_zero(rate.not_applicable),
        cell(rate.per_100.map(|rate| format!("{rate:.1}{at_least}"))),
        format!("{:.1} to {:.1}", rate.interval[0], rate.interval[1]),
        cell(now.map(|now| format!("{}/{}", now.failed, now.sessions))),
        reading(rate),
    ]
}

/// Each rate comes with the same check's rate under the newest version.
fn failures(document: &mut Document, heading: &str, mut rates: Vec<(&Rate, Option<&Rate>)>) {
    if rates.is_empty() {
        return;
    }
    rates.sort_by_key(|(rate, _)| Reverse(rate.failed));
    let header = [
        "check",
        "failed",
        "undecided",
        "no occasion seen",
        "in 100",
        "95% interval",
        "newest version",
        "reading",
    ];
    let rows = rates.into_iter().map(|(rate, now)| rate_row(rate, now));
    document.table(heading, Table::new(header, rows), 40);
    document.text(
        "Each check was held against every session, even where the user asked for what it forbids. The failures \
         are those that the logs show, so they are a lower bound, and the interval's top counts the undecided as \
         failures too. A rule for a failure rarer than 1% seldom earns its place, unless the rule is what made it \
         rare: `prunecheck ablate` tells the two apart.",
    );
}

/// The checks that were written for one task's work, and do not say when else they apply.
fn other_checks(document: &mut Document, rates: Vec<(&Rate, Option<&Rate>)>) {
    if rates.is_empty() {
        return;
    }
    let met = |rate: &Rate| format!("{}/{}", rate.passed, rate.sessions);
    let rows = rates.into_iter().map(|(rate, now)| {
        let undecided = unless_zero(rate.sessions - rate.decided);
        vec![name_of(rate), met(rate), rate.failed.to_string(), undecided, cell(now.map(met))]
    });
    let header = ["check", "met", "not met", "undecided", "newest version"];
    document.table("Other checks", Table::new(header, rows), 40);
    document.text(
        "A session that does not meet one of these may have had other work to do, so it is no miss. Give the \
         check a `when:` to count its misses.",
    );
}

/// The commonest reasons for which each check was undecided.
fn doubts(document: &mut Document, rates: &[Rate]) {
    let mut rates: Vec<&Rate> = rates.iter().collect();
    rates.sort_by_key(|rate| rate.decided);
    let mut rows = Vec::new();
    for rate in rates {
        let mut reasons: Vec<(&String, &usize)> = rate.undecided_by.iter().collect();
        reasons.sort_by_key(|(_, sessions)| Reverse(**sessions));
        let rest = reasons.split_off(reasons.len().min(MOST_REASONS));
        for (reason, sessions) in reasons {
            rows.push(vec![name_of(rate), sessions.to_string(), reason.clone()]);
        }
        if !rest.is_empty() {
            let more = format!("and {}, in `--format json`", count(rest.len(), "other reason"));
            rows.push(vec![name_of(rate), String::new(), more]);
        }
    }
    document.table(
        "What left checks undecided",
        Table::new(["check", "sessions", "reason"], rows),
        24,
    );
}

fn checks(document: &mut Document, survey: &Survey, newest: Option<&VersionResult>) {
    let all = &survey.all.checks;
    if all.is_empty() {
        document.text("No pack has a check to count. `prunecheck draft` writes some.");
    }
    let rates = all.iter().enumerate();
    let rates = rates.map(|(position, rate)| (rate, newest.map(|it| &it.checks[position])));
    let (for_any_work, others) = rates.partition(|(rate, _)| rate.fits_any_work);
    failures(document, "Bans, and checks with a `when`", for_any_work);
    other_checks(document, others);
    doubts(document, all);
    if survey.checks_left_out > 0 {
        document.text(format!(
            "Left out {} with `verify` or `judge`, whose results no log holds.",
            count(survey.checks_left_out, "check")
        ));
    }
}

fn notes(document: &mut Document, notes: &Notes, skipped: &[Skipped]) {
    let named = |file: &Skipped| format!("{}: {}", file.file, file.why);
    let heading =
        format!("{} may have done more than the log shows", count(notes.partial.len(), "session"));
    document.bullets(&heading, notes.partial.iter().map(named), 3);
    document.bullets(
        &format!("Skipped {}", count(skipped.len(), "file")),
        skipped.iter().map(named),
        5,
    );
    if notes.copies > 0 {
        document.text(format!(
            "Left out {} of logs that are counted already.",
            count(notes.copies, "further file")
        ));
    }
    if notes.chores > 0 {
        document.text(format!(
            "Left out {} of an agent's own chores, such as the review of an approval.",
            count(notes.chores, "log")
        ));
    }
    misses(document, notes);
}

fn misses(document: &mut Document, notes: &Notes) {
    // One of each check comes before a second of any.
    let mut checks = HashSet::new();
    let (mut misses, others): (Vec<_>, Vec<_>) =
        notes.misses.iter().partition(|it| checks.insert(&it.check));
    misses.extend(others);
    if misses.len() > MOST_MISSES {
        document.text(format!(
            "There are {} misses; `--format json` has the command for each.",
            misses.len()
        ));
    }
    for miss in misses.into_iter().take(MOST_MISSES) {
        let asked = cell(miss.prompt.as_ref().map(|prompt| format!(", when asked \"{prompt}\"")));
        document.next(
            format!("make a fixture and a task of a miss ({}{asked})", miss.why),
            &miss.command,
        );
    }
}

impl Report for Survey {
    fn document(&self) -> Document {
        let all = &self.all;
        if self.sessions == 0 {
            let mut document = Document::headline(Tone::Unsure, "Found no session to count");
            if self.skipped.is_empty() {
                document.text(
                    "It reads the `.jsonl` logs of Claude Code, Codex and Copilot: those that you name, or else this \
                     repository's in the agents' usual folders.",
                );
            }
            notes(&mut document, &self.notes, &self.skipped);
            return document;
        }
        let title = format!(
            "{} ({}), under {} of the instructions",
            count(self.sessions, "real session"),
            agents(all),
            count(self.versions.len(), "version")
        );
        let mut document = Document::headline(Tone::Good, title);
        document.text(
            "This is observation, and no verdict: the mix of work may have changed between versions. \
             `prunecheck compare` tests a change.",
        );
        let header = [
            "commit",
            "date",
            "bytes",
            "sessions",
            "read a route first",
            "turns",
            "tokens in",
            "tokens out",
        ];
        let rows = self.versions.iter().rev().map(version_row);
        document.table(
            "Versions, newest first, with the median session's effort",
            Table::new(header, rows),
            MOST_VERSIONS,
        );

        let newest = self.versions.last().filter(|_| self.versions.len() > 1);
        documents_read(&mut document, all, newest);
        skills_used(&mut document, all, newest);
        never_used(&mut document, all, newest);
        let rows = all
            .commands
            .iter()
            .map(|it| vec![it.command.clone(), it.sessions.to_string(), it.runs.to_string()]);
        document.table(
            "Commonest commands",
            Table::new(["command", "sessions", "runs"], rows),
            usize::MAX,
        );
        checks(&mut document, self, newest);
        notes(&mut document, &self.notes, &self.skipped);
        document
    }

    fn rows(&self) -> Table {
        let mut rows = Vec::new();
        for version in &self.versions {
            let documents =
                version.documents.iter().map(|it| ("read", it.path.clone(), it.read, it.offered));
            let skills =
                version.skills.iter().map(|it| ("used", it.name.clone(), it.used, it.offered));
            let checks = version.checks.iter().flat_map(|it| {
                let first =
                    if it.fits_any_work { ("failed", it.failed) } else { ("met", it.passed) };
                let name = format!("{}/{}", it.task, it.check);
                [first, ("undecided", it.sessions - it.decided)]
                    .map(|(kind, sessions)| (kind, name.clone(), sessions, it.sessions))
            });
            for (kind, name, sessions, of) in documents.chain(skills).chain(checks) {
                let commit = cell(version.commit.as_ref());
                rows.push(vec![
                    commit,
                    version.bytes.to_string(),
                    kind.into(),
                    name,
                    sessions.to_string(),
                    of.to_string(),
                ]);
            }
        }
        Table::new(["version", "bytes", "kind", "name", "sessions", "of"], rows)
    }
}

impl Report for Rates {
    fn document(&self) -> Document {
        let mut document = Document::headline(
            Tone::Good,
            format!("Failures in {}", count(self.logs, "real session")),
        );
        failures(&mut document, "", self.checks.iter().map(|rate| (rate, None)).collect());
        doubts(&mut document, &self.checks);
        notes(&mut document, &self.notes, &self.skipped_files);
        document
    }

    fn rows(&self) -> Table {
        let row = |it: &Rate| {
            vec![
                it.task.clone(),
                it.check.clone(),
                it.failed.to_string(),
                it.decided.to_string(),
                cell(it.per_100),
                it.interval[0].to_string(),
                it.interval[1].to_string(),
            ]
        };
        Table::new(
            ["task", "check", "failed", "decided", "per_100", "low", "high"],
            self.checks.iter().map(row),
        )
    }
}
