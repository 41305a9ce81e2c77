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
const HISTORY: [(&str, &str, &str); 4] = [
    ("start", "Start the notes service", include_str!("files/service.txt")),
    ("bloated", "Add a rule to AGENTS.md after every incident", include_str!("files/bloated.txt")),
    ("good-prune", "Prune AGENTS.md to a router", include_str!("files/good-prune.txt")),
    ("bad-prune", "Trim the router", include_str!("files/bad-prune.txt")),
];

/// `entry` holds the keys of a provider of the user's own.
pub fn build(dir: &Path, provider: &str, entry: Option<Map<String, Value>>) -> Result<()> {
    ensure!(
        !dir.read_dir().is_ok_and(|mut entries| entries.next().is_some()),
        "{} is not empty; name a new folder",
        dir.display()
    );
    fs::create_dir_all(dir.join(".prunecheck"))
        .with_context(|| format!("cannot create {}", dir.display()))?;
    let git = |args: &[&str]| git::line(git::neutral(dir).args(args));
    git(&["init", "--quiet", "--initial-branch=main", "--template="])?;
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
        git(&["add", "--all"])?;
        git(&["commit", "--quiet", "--message", message])?;
        git(&["tag", tag])?;
    }
    Ok(())
}
