//! The patch that a search suggests, and the command that applies and checks it.

use crate::model::instructions::{Arm, Revision};
use crate::run::store::{self, Manifest, Run};
use crate::sample::workspace::write_instruction;
use crate::support::git::{self, Repo};
use crate::support::path;
use crate::support::text::{self, quote};
use anyhow::{Result, ensure};
use serde::Serialize;

/// All of it is empty where a search suggests no change.
#[derive(Debug, Default, Serialize)]
pub struct Suggestion {
    /// The file that holds the patch.
    pub patch: Option<String>,
    /// The command that applies and checks it, from the repository's root.
    pub next: Option<String>,
    /// The patch's text.
    #[serde(skip)]
    pub diff: String,
}

impl Suggestion {
    /// Writes the patch from head to `patched` into the run's folder, which reports call `name`.
    pub(super) fn write(run: &Run, name: &str, patched: &Arm, repo: Option<&Repo>) -> Result<Self> {
        let manifest = &run.manifest;
        let head = manifest.head();
        if head.own_differences(patched).next().is_none() {
            return Ok(Self::default());
        }
        let file = if manifest.base().is_some() { "restore.patch" } else { "prune.patch" };
        let diff = between(head, patched)?;
        store::write_whole(&run.dir.join(file), &diff)?;
        let patch = format!("{name}/{file}");
        let mut steps = Vec::new();
        // The patch is for the files of the commit that was searched.
        if let Revision::Commit(commit) = &head.origin.revision
            && repo.and_then(|repo| repo.try_commit("HEAD")).as_ref() != Some(commit)
        {
            let branch = quote(&format!("prunecheck-{}", path::name(name)));
            steps.push(format!("git switch --create {branch} {}", &commit[..10]));
        }
        steps.push(format!("git apply {}", quote(&patch)));
        // With every change undone, there would be nothing to compare.
        if manifest.base().is_none_or(|base| base.own_differences(patched).next().is_some()) {
            steps.push(comparison(manifest));
        }
        Ok(Self { patch: Some(patch), next: Some(steps.join(" && ")), diff: text::lossy(&diff) })
    }
}

/// The command that checks the patched instructions.
fn comparison(manifest: &Manifest) -> String {
    let arguments = match manifest.base() {
        Some(base) => {
            let whole = if manifest.stops_early { "" } else { " --whole" };
            format!("{} --quick{whole}", quote(base.origin.argument().unwrap_or("HEAD")))
        }
        None => {
            let head = &manifest.head().origin;
            quote(head.argument().or(head.commit_below()).unwrap_or("HEAD"))
        }
    };
    let provider = quote(&manifest.provider().name);
    format!("prunecheck compare {arguments} --provider {provider}{}", manifest.sandbox_option())
}

/// The difference between two arms, as `git apply` takes it.
fn between(old: &Arm, new: &Arm) -> Result<Vec<u8>> {
    let dir = tempfile::tempdir()?;
    for (side, arm) in [("a", old), ("b", new)] {
        let root = dir.path().join(side);
        std::fs::create_dir(&root)?;
        for name in old.own_differences(new) {
            if let Some(file) = arm.files.get(name) {
                write_instruction(&root, name, file)?;
            }
        }
    }
    let mut diff = git::neutral(dir.path());
    diff.args(["diff", "--no-index", "--no-prefix", "--no-renames", "--binary", "a", "b"]);
    let output = diff.output()?;
    // It exits 1 if they differ.
    ensure!(
        output.status.code() == Some(1),
        "git cannot make the patch: {}",
        text::lossy(&output.stderr)
    );
    Ok(output.stdout)
}
