//! Keeps files out of the workspaces that lie in the user's checkout and are no part of the code.
//!
//! After `prunecheck report --format html > report.html`, the checkout holds a page with every rule
//! that was cut. An agent in head would find them there with one search.

use crate::model::instructions::Arms;
use crate::model::instructions::rules::{Fate, Rule, key};
use crate::run::store::Untracked;
use crate::support::git::{Entry, FileKind, Tree};
use crate::support::path;
use crate::support::text::{self, static_regex};
use anyhow::{Result, bail};
use rustix::fs::fstat;
use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;

/// The extensions that people give to saved output and to copies. A file may have none, too.
const SAVED_OUTPUT: [&str; 14] = [
    "", "html", "htm", "md", "txt", "json", "xml", "csv", "log", "out", "patch", "diff", "bak",
    "orig",
];
/// A file that has this many words from the start of a rule quotes it.
const QUOTED_WORDS: usize = 8;
/// A shorter rule may stand in any text by chance.
const FEWEST_WORDS: usize = 4;

/// Takes prunecheck's own output out of the code. Refuses any other untracked file that quotes a deleted
/// rule. Gives the names of the files that it took out.
pub fn leave_out(built: &mut Arms) -> Result<BTreeSet<String>> {
    let code = &mut built.code;
    let suspects = code.untracked.iter().chain(&built.held_fixed);
    let suspects: BTreeSet<&String> = suspects.filter(|name| may_be_output(code, name)).collect();
    let (own, others): (Vec<&String>, Vec<&String>) =
        suspects.into_iter().partition(|name| is_own_output(code, name));
    for name in others.into_iter().filter(|name| code.untracked.contains(*name)) {
        refuse_if_it_quotes(code, name, &built.changed_rules)?;
    }
    let own: BTreeSet<String> = own.into_iter().cloned().collect();
    if !own.is_empty() {
        tracing::info!("leaving prunecheck's own output out of the workspaces: {own:?}");
        code.entries.retain(|name, _| !own.contains(name));
        built.held_fixed.retain(|name| !own.contains(name));
    }
    // An empty file may be about to take this run's output, so it is no part of the digest.
    let empty = untracked(code).empty;
    if !own.is_empty() || !empty.is_empty() {
        built.code_digest = Arms::digest(&code.ids()?, &empty);
    }
    Ok(own)
}

/// Makes a working tree what it was when a run began, as far as untracked files go. Those that have come
/// since are left out, and those that were empty then, such as the file that took its output, are empty again.
pub fn put_back(code: &mut Tree, was: &Untracked) {
    let new = code.untracked.iter().filter(|name| !was.others.contains(*name));
    for name in new.cloned().collect::<Vec<_>>() {
        code.entries.remove(&name);
    }
    for name in &was.empty {
        code.entries.insert(name.clone(), Entry::in_memory(FileKind::File, [].into()));
    }
}

/// The untracked files of the code.
pub fn untracked(code: &Tree) -> Untracked {
    let kept = code.untracked.iter().filter(|name| code.entries.contains_key(*name)).cloned();
    let is_empty = |name: &String| {
        let about = code.repo.root.join(name).symlink_metadata();
        code.kind(name) == Some(FileKind::File) && about.is_ok_and(|about| about.len() == 0)
    };
    let (empty, others) = kept.partition(is_empty);
    Untracked { empty, others }
}

fn may_be_output(code: &Tree, name: &str) -> bool {
    code.kind(name) == Some(FileKind::File) && SAVED_OUTPUT.contains(&&*path::extension(name))
}

/// A report names its run or its maker. What is being written at this moment may name neither yet.
fn is_own_output(code: &Tree, name: &str) -> bool {
    static_regex!(
        MARK,
        r"reports/runs/\d{8}-\d{6}-| · prunecheck</title>|<!-- prunecheck|(?m)^ *prunecheck (show|report) .*\d{8}-\d{6}-"
    );
    path::name(name) == "nohup.out"
        || is_written_by_this_process(code, name)
        || code.text(name).is_ok_and(|text| MARK.is_match(&text))
}

fn is_written_by_this_process(code: &Tree, name: &str) -> bool {
    let Ok(file) = code.repo.root.join(name).symlink_metadata() else { return false };
    let streams = [fstat(std::io::stdout()), fstat(std::io::stderr())];
    // A device's number has another type on macOS.
    #[allow(clippy::unnecessary_cast)]
    streams.iter().flatten().any(|it| (it.st_dev as u64, it.st_ino) == (file.dev(), file.ino()))
}

fn refuse_if_it_quotes(code: &Tree, name: &str, rules: &[Rule]) -> Result<()> {
    let mut deleted = rules.iter().filter(|rule| rule.fate == Fate::Deleted).peekable();
    let Some(text) = deleted.peek().and_then(|_| code.text(name).ok()) else { return Ok(()) };
    let words = format!(" {} ", key(&text));
    for rule in deleted {
        let own = key(&rule.text);
        let start: Vec<&str> = own.split(' ').take(QUOTED_WORDS).collect();
        if start.len() >= FEWEST_WORDS && words.contains(&format!(" {} ", start.join(" "))) {
            bail!(
                "{name} is untracked and holds a rule that head cut (\"{}\"), so head's agent could find the \
                 rule there; move the file out of the checkout, or `git add` it if it is part of your change",
                text::excerpt(&rule.text, 60)
            );
        }
    }
    Ok(())
}
