//! The demo's repository: a small service whose AGENTS.md is pruned twice.

pub mod agent;

use crate::support::{git, yaml};
use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Each holds several files, under lines of the form `=== path`. They are kept under inert names,
/// so that no tool takes them for this repository's own instructions.
const HISTORY: [(&str, &str, &str); 2] = [
    ("start", "Start the notes service", include_str!("files/service.txt")),
    (BLOATED, "Add a rule to AGENTS.md after every incident", include_str!("files/bloated.txt")),
];

// The tags of the three versions of the instructions.
pub const BLOATED: &str = "bloated";
pub const GOOD_PRUNE: &str = "good-prune";
pub const BAD_PRUNE: &str = "bad-prune";

/// The bad prune drops the row of the router that names this document.
const LOST_ROUTE: &str = "docs/patterns/migration.md";

/// `entry` holds the keys of a provider of the user's own.
pub fn build(dir: &Path, provider: &str, entry: Option<Map<String, Value>>) -> Result<()> {
    ensure!(
        !dir.read_dir().is_ok_and(|mut entries| entries.next().is_some()),
        "{} is not empty; name a new folder",
        dir.display()
    );
    fs::create_dir_all(dir.join(".prunecheck"))
        .with_context(|| format!("cannot create {}", dir.display()))?;
    git(dir, &["init", "--quiet", "--initial-branch=main", "--template="])?;
    let mut settings = serde_json::json!({ "provider": provider });
    if let Some(entry) = entry {
        settings["providers"] = serde_json::json!({ provider: entry });
    }
    fs::write(dir.join(".prunecheck/prunecheck.yaml"), yaml::to_string(&settings)?)?;
    for (tag, message, bundle) in HISTORY {
        for (name, content) in
            format!("\n{bundle}").split("\n=== ").filter_map(|file| file.split_once('\n'))
        {
            let file = dir.join(name);
            fs::create_dir_all(file.parent().unwrap_or(dir))?;
            fs::write(&file, format!("{}\n", content.trim_end()))?;
            fs::set_permissions(
                &file,
                fs::Permissions::from_mode(if content.starts_with("#!") { 0o755 } else { 0o644 }),
            )?;
        }
        commit(dir, tag, message)?;
    }
    Ok(())
}

/// Applies the patch that `ablate` suggested, if it suggested one.
pub fn commit_the_good_prune(dir: &Path, patch: Option<&str>) -> Result<()> {
    if let Some(patch) = patch {
        git(dir, &["apply", patch])?;
    }
    commit(dir, GOOD_PRUNE, "Cut the rules that the agent keeps anyway")
}

pub fn commit_the_bad_prune(dir: &Path) -> Result<()> {
    let file = dir.join("AGENTS.md");
    let text = fs::read_to_string(&file)?;
    let lines = text.split_inclusive('\n').filter(|line| !line.contains(LOST_ROUTE));
    fs::write(&file, lines.collect::<String>())?;
    commit(dir, BAD_PRUNE, "Trim the router")
}

fn commit(dir: &Path, tag: &str, message: &str) -> Result<()> {
    git(dir, &["add", "--all"])?;
    git(dir, &["commit", "--quiet", "--allow-empty", "--message", message])?;
    git(dir, &["tag", tag])
}

fn git(dir: &Path, arguments: &[&str]) -> Result<()> {
    git::line(git::neutral(dir).args(arguments)).map(drop)
}
