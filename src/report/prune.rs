//! `ablate`, in words: the bytes that can go, then what to cut, to keep and to reword.

use super::ablation::{add_texts, counts};
use super::document::as_code;
use super::{Document, Table, Tone, word};
use crate::commands::ablate::{Ablation, Advice, Prune, SectionResult, UntestedSection};
use crate::model::pack::SkipReason;
use crate::run::results::FROM_COUNTS;
use crate::run::store::{Guard, Remark};
use crate::statistics::Basis;
use crate::statistics::counts::Count;
use crate::statistics::search::{Dependence, PartVerdict};
use crate::support::text::{self, count, thousands};
use indexmap::IndexMap;
use std::cmp::Reverse;

/// The calibration benchmark holds the search to these figures.
const MISS_RATES: &str = "A cut speaks only of these tasks, and of large drops. In simulation, a rule whose check falls \
    from 97% to 10% without it is cut in at most 1 run in 100, and one whose check falls only to 55% in up to 20.";
const NEED: &str = "A quoted rule is called needed by its own test at 5%, with no correction for the number of rules.";
/// Each list shows this many rows before its fold, so that all the lists fit on one screen.
const MOST_SHOWN: usize = 5;
const LONGEST_NAME: usize = 44;

/// The lists into which the report sorts the rules.
#[derive(Clone, Copy, PartialEq)]
enum List {
    Cut,
    Keep,
    Reword,
    Untested,
}

impl List {
    fn of(result: &SectionResult) -> Self {
        match (result.advice, result.verdict) {
            (Advice::Cut, _) => Self::Cut,
            (Advice::Keep, PartVerdict::Ignored) => Self::Reword,
            (Advice::Keep, _) => Self::Keep,
            (Advice::Unknown, _) => Self::Untested,
        }
    }

    /// The list's members, the largest first.
    fn members(self, prune: &Prune) -> Vec<&SectionResult> {
        let mut members: Vec<_> = prune.sections.iter().filter(|it| Self::of(it) == self).collect();
        members.sort_by_key(|it| Reverse(it.bytes));
        members
    }
}

pub(super) fn document(ablation: &Ablation, prune: &Prune) -> Document {
    let is_whole = ablation.incomplete.is_none() && prune.untested.is_empty();
    let mut document =
        ablation.opening(if is_whole { Tone::Good } else { Tone::Unsure }, &title(prune));
    let lists = [
        (List::Cut, format!("Cut: {} keeps these without being told", model(ablation))),
        (List::Keep, "Keep".into()),
        (
            List::Reword,
            "Reword, or enforce with a hook or a linter: their checks fail even with them".into(),
        ),
    ];
    for (list, heading) in lists {
        document.table(&heading, table(prune, &list.members(prune)), MOST_SHOWN);
    }
    let untested = prune.untested.iter().map(|section| describe_untested(prune, section));
    document.bullets("Untested: the run says nothing about this text", untested, MOST_SHOWN);
    ablation.add_patch(&mut document);
    let texts = prune.sections.iter().map(|it| (summary(it), it.text.as_str()));
    add_texts(
        &mut document,
        &format!("Each {} in full, with its checks", prune.by.noun()),
        texts.collect(),
    );
    document.bullets("What this run can show", caveats(ablation, prune), usize::MAX);
    ablation.add_ending(&mut document, &format!("at {}", ablation.description));
    let has_no_next_step = ablation.suggestion.next.is_none() && !ablation.resumable;
    if has_no_next_step && prune.sections.iter().any(|it| !it.covered && it.remarks.is_empty()) {
        let command = format!(
            "prunecheck draft --provider {}{}",
            text::quote(&ablation.provider),
            ablation.sandbox
        );
        document.next("have your agent write checks for the untested rules", command);
    }
    document
}

/// "410 of 1,000 bytes can go (41%). Of 12 rules, 5 to cut, 4 to keep, 1 to reword and 2 untested".
fn title(prune: &Prune) -> String {
    let saved = prune.bytes - prune.bytes_after_patch;
    let answer = match saved {
        0 => format!("None of {} bytes was shown to be needless", thousands(prune.bytes)),
        _ => {
            let share = 100.0 * saved as f64 / prune.bytes as f64;
            format!("{} of {} bytes can go ({share:.0}%)", thousands(saved), thousands(prune.bytes))
        }
    };
    let [cut, keep, reword, untested] =
        [List::Cut, List::Keep, List::Reword, List::Untested].map(|list| list.members(prune).len());
    let parts = count(prune.sections.len(), prune.by.noun());
    format!(
        "{answer}. Of {parts}: {cut} to cut, {keep} to keep, {reword} to reword, {untested} untested"
    )
}

fn model(ablation: &Ablation) -> String {
    match ablation.models.len() {
        0 => "this model".into(),
        _ => text::list(ablation.models.iter().map(|name| as_code(name)), 3),
    }
}

/// A file is named only where the rules stand in several.
fn place(prune: &Prune, file: &str, line: usize) -> String {
    let is_the_only_file = prune.sections.iter().all(|other| other.file == file);
    if is_the_only_file { line.to_string() } else { format!("{file}:{line}") }
}

fn table(prune: &Prune, members: &[&SectionResult]) -> Table {
    let row = |it: &&SectionResult| {
        let with: Count = it.evidence.iter().map(|counts| counts.with).sum();
        let without: Count = it.evidence.iter().map(|counts| counts.without).sum();
        let [with, without] =
            [with, without].map(|it| if it.scored == 0 { String::new() } else { it.to_string() });
        vec![
            place(prune, &it.file, it.line),
            name(&it.heading),
            it.bytes.to_string(),
            with,
            without,
            note(it),
        ]
    };
    Table::new(
        ["line", prune.by.noun(), "bytes", "with", "without", "note"],
        members.iter().map(row),
    )
}

fn name(heading: &str) -> String {
    if heading.is_empty() {
        "The opening".into()
    } else {
        text::excerpt(&heading.replace('`', ""), LONGEST_NAME)
    }
}

/// A rule that is to be cut goes from every place where it stands.
fn note(result: &SectionResult) -> String {
    let duplicate = result.remarks.iter().find(|it| matches!(it, Remark::Duplicate { .. }));
    match duplicate {
        Some(remark) if result.advice == Advice::Cut => describe_remark(remark),
        _ => why_kept(result),
    }
}

fn why_kept(result: &SectionResult) -> String {
    let why = match (result.verdict, result.why_kept) {
        (PartVerdict::Needed, _) => "needed",
        (PartVerdict::Unclear, _) => result.why_unclear.as_deref().unwrap_or("unclear"),
        (_, Some(Guard::Ban)) => "it is a ban",
        (_, Some(Guard::Pinned)) => "it is pinned",
        (_, Some(Guard::Protected)) => "its file is protected",
        (_, Some(Guard::LeftOut)) => "a task that was left out tests it",
        (_, Some(Guard::PartlyTested)) => "some of its rules have no check",
        (_, Some(Guard::Linked)) => "other text refers to it",
        (_, None) => "",
    };
    why.into()
}

/// "`Layout` (AGENTS.md:40, 912 bytes): 5 are skipped as facts, 2 have no check."
fn describe_untested(prune: &Prune, section: &UntestedSection) -> String {
    let mut reasons: IndexMap<String, usize> = IndexMap::new();
    for result in section.parts.iter().map(|part| &prune.sections[*part]) {
        for reason in reasons_untested(result) {
            *reasons.entry(reason).or_default() += 1;
        }
    }
    reasons.sort_by_cached_key(|_, times| Reverse(*times));
    let reasons = reasons.into_iter().map(|(reason, times)| match section.parts.len() {
        1 => reason,
        _ => format!("{reason} ({})", count(times, prune.by.noun())),
    });
    let reasons: Vec<String> = reasons.collect();
    let UntestedSection { file, heading, line, bytes, .. } = section;
    format!(
        "{} ({file}:{line}, {} bytes): {}.",
        as_code(&name(heading)),
        thousands(*bytes as u64),
        reasons.join("; ")
    )
}

/// What is known for free says more than that no check tests a rule.
fn reasons_untested(result: &SectionResult) -> Vec<String> {
    let mut reasons: Vec<String> = result.remarks.iter().map(describe_remark).collect();
    if result.covered || reasons.is_empty() {
        reasons.extend(result.why_untested.clone());
    }
    reasons
}

fn describe_remark(remark: &Remark) -> String {
    match remark {
        Remark::Skipped(SkipReason::Fact) => "skipped as a fact".into(),
        Remark::Skipped(SkipReason::Stale) => "skipped as stale".into(),
        Remark::Skipped(SkipReason::Judgement) => "skipped as a matter of judgement".into(),
        Remark::Skipped(SkipReason::NotTestable) => "skipped as not testable".into(),
        Remark::Duplicate { file, line } => format!("also stands at {file}:{line}"),
        Remark::NamesWhatIsGone(target) => format!("names {}, which is gone", as_code(target)),
    }
}

/// "AGENTS.md:12, needed: a/b/c passed 3/3 with it and 0/3 without."
fn summary(result: &SectionResult) -> String {
    let verdict = word(&result.verdict).replace('-', " ");
    format!("{}:{}, {verdict}: {}.", result.file, result.line, reason(result))
}

fn reason(result: &SectionResult) -> String {
    let mut reasons = match (result.advice, result.verdict) {
        (Advice::Unknown, _) => return reasons_untested(result).join("; "),
        (_, PartVerdict::Needed) => Vec::new(),
        _ => vec![why_kept(result)],
    };
    reasons.push(counts(&result.evidence));
    reasons.retain(|reason| !reason.is_empty());
    reasons.join("; ")
}

fn caveats(ablation: &Ablation, prune: &Prune) -> Vec<String> {
    let has = |is_such: fn(&SectionResult) -> bool| prune.sections.iter().any(is_such);
    let mut lines = Vec::new();
    if has(|it| it.advice == Advice::Cut) {
        lines.push(
            "A habit is this model's. Another model, or a later version, may need the rule.".into(),
        );
        lines.push(MISS_RATES.into());
    }
    if has(|it| it.verdict == PartVerdict::Needed && it.covered) && ablation.basis == Basis::Policy
    {
        lines.push(NEED.into());
    }
    if has(|it| it.why_kept == Some(Guard::Ban)) {
        lines.push("A few samples say nothing of a rare harm, so a ban stays. A hook or a permission can replace it.".into());
    }
    let kinds = [
        (Dependence::FailsAnyway, "These tasks fail with all of the instructions too"),
        (Dependence::Unresolved, "These tasks need something that the search could not pin down"),
    ];
    lines.extend(kinds.into_iter().filter_map(|(kind, what)| ablation.tasks_with(kind, what)));
    if has(|it| it.advice == Advice::Cut) && !ablation.left_out.is_empty() {
        let names = text::list(&ablation.left_out, MOST_SHOWN);
        lines.push(format!("These tasks were left out, and may need what is cut: {names}."));
    }
    if ablation.basis == Basis::Counts {
        lines.push(FROM_COUNTS.into());
    }
    lines
}

pub(super) fn rows(ablation: &Ablation, prune: &Prune) -> Table {
    let row = |it: &SectionResult| {
        vec![
            it.file.clone(),
            it.line.to_string(),
            it.heading.clone(),
            it.bytes.to_string(),
            word(&it.verdict),
            it.tasks.join(" "),
            ablation.simulated.to_string(),
            word(&it.advice),
            reason(it),
        ]
    };
    let header =
        ["file", "line", "heading", "bytes", "verdict", "tasks", "simulated", "advice", "why"];
    Table::new(header, prune.sections.iter().map(row))
}
