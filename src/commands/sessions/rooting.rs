//! Makes a log's paths those of the repository, whichever machine and checkout it came from.

use crate::model::transcript::{Act, REPO_DIR, Redactor, Transcript};
use crate::sample::provider::agent::logs::Session;
use crate::score::Timeline;
use crate::support::git::Tree;
use crate::support::path::{self, is_within};
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};

/// How many of a command's words are tried as paths.
const MOST_WORDS: usize = 30;
/// Another folder is a checkout too, if this many files in its subfolders are the repository's.
const FEWEST_FILES: usize = 2;

/// Without the repository's files, the folder in which a session began is taken for its root.
pub fn transcript(session: &Session, files: Option<&Tree>) -> Result<Transcript> {
    let mut transcript = session.read()?;
    let cwd = &session.heading.cwd;
    if cwd.len() <= 1 {
        return Ok(transcript);
    }
    if cwd.contains('\\') {
        transcript.gap.get_or_insert("it ran on Windows, whose commands cannot be followed".into());
    }
    let cwd = &cwd.replace('\\', "/");
    transcript.events.iter_mut().for_each(|event| make_absolute(&mut event.act, cwd));

    let found = files.map(|files| roots(&transcript, files)).unwrap_or_default();
    let here = files.map(|files| files.repo.root.to_string_lossy());
    let above = found.iter().filter(|(root, _)| is_within(cwd, root));
    let main = above.max_by_key(|(root, files)| (files.len(), root.len())).map(|(root, _)| &**root);
    let main = main.or(here.as_deref().filter(|root| is_within(cwd, root))).unwrap_or(cwd);

    let mut mover = Redactor::replacing(main, REPO_DIR);
    for (number, root) in other_checkouts(&found, main).enumerate() {
        // The scorer knows a worktree there.
        mover.replace(root, &format!("{REPO_DIR}/.claude/worktrees/{}", number + 1));
    }
    mover.clean(&mut transcript)?;
    Ok(transcript)
}

/// Gives it the diff that its events show.
pub fn add_the_diff(transcript: &mut Transcript) {
    let diff = Timeline::new(transcript).logged_diff();
    transcript.changes = Some(diff.changes.into_values().collect());
    transcript.unseen_changes = diff.unseen;
}

fn make_absolute(act: &mut Act, cwd: &str) {
    let place = match act {
        Act::Read { path, .. } | Act::Edit { path, .. } | Act::Delete(path) => path,
        Act::Tool { shows: Some(path), .. } => path,
        Act::Run { cwd: own, .. } => own.get_or_insert_default(),
        _ => return,
    };
    if place.get(1..3) == Some(":\\") {
        *place = place.replace('\\', "/");
    } else if !place.starts_with(['/', '~']) {
        *place = path::join(cwd, place);
    }
}

/// Each folder in which the session named one of the repository's files, with those files.
fn roots(transcript: &Transcript, files: &Tree) -> BTreeMap<String, BTreeSet<String>> {
    let named: BTreeSet<String> =
        transcript.events.iter().flat_map(|event| paths_in(&event.act)).collect();
    let mut roots = BTreeMap::<String, BTreeSet<String>>::new();
    for name in &named {
        let mut splits =
            name.match_indices('/').skip(1).map(|(at, _)| (&name[..at], &name[at + 1..]));
        if let Some((root, file)) = splits.find(|(_, file)| files.entries.contains_key(*file)) {
            roots.entry(root.into()).or_default().insert(file.into());
        }
    }
    roots
}

/// A command's are guessed from its words, which is enough to tell where it worked.
fn paths_in(act: &Act) -> Vec<String> {
    match act {
        Act::Read { path, .. } | Act::Edit { path, .. } | Act::Delete(path) => vec![path.clone()],
        Act::Run { command, cwd: Some(cwd), .. } => {
            let words = command.split_whitespace().take(MOST_WORDS);
            let words: Vec<&str> = words.map(|word| word.trim_matches(['\'', '"', ';'])).collect();
            let cwd =
                if let ["cd", dir, ..] = words[..] { path::join(cwd, dir) } else { cwd.clone() };
            words
                .iter()
                .filter(|word| word.contains('.'))
                .map(|word| path::join(&cwd, word))
                .collect()
        }
        _ => Vec::new(),
    }
}

/// Those that are named after the main one, or as worktrees.
fn other_checkouts<'a>(
    found: &'a BTreeMap<String, BTreeSet<String>>,
    main: &'a str,
) -> impl Iterator<Item = &'a str> {
    let is_a_checkout = move |(root, files): &(&String, &BTreeSet<String>)| {
        let own_part = path::below(path::parent(main), root).unwrap_or(root);
        let is_named_so = own_part.contains("worktree")
            || !is_within(root, main) && own_part.contains(path::name(main));
        let telling = files.iter().filter(|file| file.contains('/') && !file.starts_with('.'));
        !is_within(main, root) && is_named_so && telling.count() >= FEWEST_FILES
    };
    found.iter().filter(is_a_checkout).map(|(root, _)| &**root)
}
