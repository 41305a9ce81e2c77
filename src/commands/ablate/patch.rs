//! The difference between two arms, as a patch that `git apply` takes.

use crate::model::instructions::Arm;
use crate::sample::workspace::write_instruction;
use crate::support::git;
use anyhow::{Result, ensure};

pub(super) fn between(old: &Arm, new: &Arm) -> Result<Vec<u8>> {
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
        crate::support::text::lossy(&output.stderr)
    );
    Ok(output.stdout)
}
