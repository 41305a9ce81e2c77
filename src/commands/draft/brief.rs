//! The request to a drafter. It is the same whether prunecheck sends it or a user pastes it.

use super::Subject;
use crate::model::config::{self, EvalFolder};
use crate::model::instructions::rules::{Fate, Rule};
use crate::support::text;
use anyhow::Result;
use askama::Template;

/// Where a drafter in the sandbox finds the brief again, in the eval folder.
pub(super) const FILE: &str = "BRIEF.md";
const LONGEST_RULE: usize = 600;
/// Of the instructions' text, all versions together.
const MOST_BYTES: usize = 200_000;
const MOST_PROBLEMS: usize = 40;
const PROGRAMS: &str = "git sh bash make python3 pip uv node npm pnpm yarn bun deno cargo go java mvn gradle ruby \
    bundle php dotnet gcc rg jq curl gh docker";

#[derive(Template)]
#[template(path = "brief.md", escape = "none")]
struct Brief {
    folder: String,
    config: String,
    packs: String,
    fixtures: String,
    most_tasks: usize,
    has_base: bool,
    has_judge: bool,
    programs: String,
    already_tested: usize,
    rules: String,
    versions: String,
}

pub fn brief(folder: &EvalFolder, subject: &Subject) -> Result<String> {
    let programs = PROGRAMS.split_whitespace().filter(|name| which::which_global(name).is_ok());
    let rules: Vec<String> =
        (1..).zip(&subject.rules).map(|(number, it)| entry(number, it)).collect();
    let brief = Brief {
        folder: if folder.prefix.is_empty() {
            "packs` and `fixtures".into()
        } else {
            folder.prefix.clone()
        },
        config: folder.name(config::FILE),
        packs: folder.name("packs"),
        fixtures: folder.name("fixtures"),
        most_tasks: subject.most_tasks,
        has_base: subject.base.is_some(),
        has_judge: folder.config.judge.is_some(),
        programs: programs.collect::<Vec<_>>().join(", "),
        already_tested: subject.already_tested,
        rules: rules.join("\n"),
        versions: versions(subject),
    };
    Ok(text::inert(&brief.render()?) + "\n")
}

fn entry(number: usize, rule: &Rule) -> String {
    let mut about = vec![format!("{}:{}", rule.place.file, rule.place.line)];
    let fate = text::word(&rule.fate);
    match (rule.fate, &rule.to) {
        (Fate::Kept, _) => {}
        (Fate::Moved, Some(to)) => about.push(format!("{fate} to {}:{}", to.file, to.line)),
        (_, Some(to)) => about.push(format!("{fate} at {}:{}", to.file, to.line)),
        (_, None) => about.push(fate),
    }
    format!("{number}. ({}) {}", about.join(", "), text::excerpt(&rule.text, LONGEST_RULE))
}

/// Each file as it was and as it is, for as long as there is room.
fn versions(subject: &Subject) -> String {
    let mut sections = Vec::new();
    let mut bytes_left = MOST_BYTES;
    for file in subject.files() {
        let mut texts: Vec<_> = (subject.sides().into_iter().zip(["now", "before the change"]))
            .filter_map(|(side, when)| Some((side.view.tree.text(file).ok()?, when)))
            .collect();
        texts.dedup_by(|a, b| a.0 == b.0);
        for (text, when) in texts.into_iter().rev() {
            let heading = format!("### {file}, {when}");
            match bytes_left.checked_sub(text.len()) {
                Some(left) => {
                    bytes_left = left;
                    sections.push(format!("{heading}\n\n{}", text::fenced("markdown", &text)));
                }
                None => sections.push(format!("{heading}\n\nThere is no room for it here.")),
            }
        }
    }
    sections.join("\n\n")
}

/// What is sent back about a draft.
pub(super) fn corrections(folder: &EvalFolder, problems: &[String]) -> String {
    let shown: Vec<&str> = problems.iter().take(MOST_PROBLEMS).map(String::as_str).collect();
    format!(
        "prunecheck found these errors in the draft. Fix them in place, run `prunecheck score`, and end with your SKIP \
         lines again. The whole request is in {}.\n\n{}",
        folder.name(FILE),
        shown.join("\n\n")
    )
}
