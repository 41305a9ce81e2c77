//! The request to a drafter.

use super::Subject;
use crate::model::config::{self, EvalFolder};
use crate::model::instructions::rules::{Fate, Rule};
use crate::support::redact::Redactor;
use crate::support::text;
use anyhow::Result;
use askama::Template;

/// Where a drafter in the sandbox finds the brief again, in the eval folder.
pub(super) const FILE: &str = "BRIEF.md";
const LONGEST_RULE: usize = 600;
const MOST_PROBLEMS: usize = 40;
const PROGRAMS: &str = "git sh bash make python3 pip uv poetry node npm pnpm yarn bun deno cargo go java mvn \
    gradle ruby bundle php dotnet gcc rg jq curl gh docker";
/// The example pack, whose stub for `gh` stands between `stubs:` and `tasks:`.
const PULL_REQUEST_PACK: &str = include_str!("../../../packs/pull-request.yaml");

/// Who reads the brief.
#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    /// The provider that `draft` starts, in a sandboxed copy whose last commit is base.
    Drafter,
    /// An agent in the user's own checkout, into which the user pastes it.
    UsersAgent,
}

#[derive(Template)]
#[template(path = "brief.md", escape = "none")]
struct Brief {
    folder: String,
    config: String,
    packs: String,
    fixtures: String,
    most_tasks: usize,
    /// The ref under which the reader finds base.
    base: Option<String>,
    has_judge: bool,
    programs: String,
    /// The repository's own `setup` and `path`, as lines of the configuration.
    setup: String,
    try_command: &'static str,
    /// Where the reader finds the brief as a file, if it does.
    own_file: Option<String>,
    gh_stub: &'static str,
    already_tested: usize,
    left_for_later: usize,
    rules: String,
}

pub fn brief(folder: &EvalFolder, subject: &Subject, reader: Reader) -> Result<String> {
    let programs = PROGRAMS.split_whitespace().filter(|name| which::which_global(name).is_ok());
    let base = subject.commission.base.as_deref();
    let (base, try_command, own_file) = match reader {
        // One sandbox cannot be started inside another.
        Reader::Drafter => (base.map(|_| "HEAD"), "prunecheck try --no-sandbox", Some(FILE)),
        Reader::UsersAgent => (base, "prunecheck try", None),
    };
    let brief = Brief {
        folder: if folder.prefix.is_empty() {
            "packs`, `fixtures` and `prunecheck.yaml".into()
        } else {
            folder.prefix.clone()
        },
        config: folder.name(config::FILE),
        packs: folder.name("packs"),
        fixtures: folder.name("fixtures"),
        most_tasks: subject.commission.most_tasks,
        base: base.map(text::quote),
        has_judge: folder.config.judge.is_some(),
        programs: programs.collect::<Vec<_>>().join(", "),
        setup: Redactor::of_environment().apply(&folder.setup().lines().join("\n")).into_owned(),
        try_command,
        own_file: own_file.map(|file| folder.name(file)),
        gh_stub: gh_stub(),
        already_tested: subject.already_tested,
        left_for_later: subject.left_for_later,
        rules: listed(&subject.rules),
    };
    Ok(text::inert(&brief.render()?) + "\n")
}

fn gh_stub() -> &'static str {
    let [start, end] = ["\nstubs:\n", "\ntasks:\n"]
        .map(|key| PULL_REQUEST_PACK.find(key).expect("the example pack has both keys"));
    &PULL_REQUEST_PACK[start + 1..end]
}

/// Each rule once, under its file and its headings.
fn listed(rules: &[Rule]) -> String {
    let mut sections = Vec::new();
    for section in
        rules.chunk_by(|a, b| (&a.place.file, &a.headings) == (&b.place.file, &b.headings))
    {
        let headings = section[0].headings.iter().rev().filter(|heading| !heading.is_empty());
        let title: Vec<&str> =
            [&section[0].place.file].into_iter().chain(headings).map(String::as_str).collect();
        let entries: Vec<String> = section.iter().map(entry).collect();
        sections.push(format!("### {}\n\n{}", title.join(" > "), entries.join("\n")));
    }
    sections.join("\n\n")
}

fn entry(rule: &Rule) -> String {
    let mut about = vec![format!("line {}", rule.place.line)];
    let fate = text::word(&rule.fate);
    match (rule.fate, &rule.to) {
        (Fate::Kept, _) => {}
        (Fate::Moved, Some(to)) => about.push(format!("{fate} to {}:{}", to.file, to.line)),
        (_, Some(to)) => about.push(format!("{fate} at {}:{}", to.file, to.line)),
        (_, None) => about.push(fate),
    }
    format!("- ({}) {}", about.join(", "), text::excerpt(&rule.text, LONGEST_RULE))
}

/// What is sent back about a draft.
pub(super) fn corrections(folder: &EvalFolder, problems: &[String]) -> String {
    format!(
        "prunecheck found these errors in the draft. Fix them in place, and run `prunecheck score`. The whole \
         request is in {}.\n\n{}",
        folder.name(FILE),
        first_of(problems)
    )
}

/// What is added to the brief for a drafter that takes over an earlier one's files.
pub(super) fn resumption(folder: &EvalFolder, problems: &[String]) -> String {
    let mut text = format!(
        "\n## The draft so far\n\nAn earlier session began this job, and left its work in `{}` and `{}`. Keep what is \
         good in it, and finish it.\n",
        folder.name("packs"),
        folder.name("fixtures")
    );
    if !problems.is_empty() {
        text += &format!("\nprunecheck found these errors in it.\n\n{}\n", first_of(problems));
    }
    text
}

fn first_of(problems: &[String]) -> String {
    problems[..problems.len().min(MOST_PROBLEMS)].join("\n\n")
}
