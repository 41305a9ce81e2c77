//! Builds the layers that make a repository with one neutral commit and a dummy remote.

use super::Files;
use super::layer::Layer;
use super::objects::Git;
use super::scratch::Scratch;
use crate::model::instructions::{File, NUDGES_FILE};
use crate::support::git::{FileKind, Tree};
use crate::support::path;
use crate::support::process::Cancel;
use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use std::ffi::OsStr;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::{ffi::OsStrExt, fs::OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

/// Every file has this time, so that none stands out as the one that differs.
const MODIFIED: Duration = Duration::from_secs(1_735_689_600);

const CONFIG: &str = "[core]\n\trepositoryformatversion = 0\n\tbare = false\n\tfilemode = true\n\
    \tcheckStat = minimal\n\ttrustctime = false\n\
    [user]\n\tname = Developer\n\temail = developer@example.invalid\n\
    [remote \"origin\"]\n\turl = ../origin.git\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n\
    [branch \"main\"]\n\tremote = origin\n\tmerge = refs/heads/main\n";

fn write(
    root: &Path,
    name: &str,
    kind: FileKind,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let is_behind_a_link = path::steps(path::parent(name)).any(|dir| root.join(dir).is_symlink());
    ensure!(!is_behind_a_link, "{name} lies behind a link; name the file that it leads to");
    fs::create_dir_all(root.join(path::parent(name)))?;
    create(root, name, kind, fill)
}

/// The same in a folder that is known to be there.
fn create(
    root: &Path,
    name: &str,
    kind: FileKind,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let to = root.join(name);
    if kind == FileKind::Link {
        let mut target = Vec::new();
        fill(&mut target)?;
        return Ok(std::os::unix::fs::symlink(OsStr::from_bytes(&target), to)?);
    }
    let mode = if kind == FileKind::Executable { 0o755 } else { 0o644 };
    let mut file = OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(to)
        .with_context(|| format!("cannot create {name}"))?;
    fill(&mut file)?;
    Ok(file.set_modified(UNIX_EPOCH + MODIFIED)?)
}

fn put(root: &Path, name: &str, text: &str) -> Result<()> {
    write(root, name, FileKind::File, |file| Ok(file.write_all(text.as_bytes())?))
}

fn empty_git(dir: &Path, config: &str) -> Result<()> {
    ["objects/pack", "refs/heads", "refs/tags"]
        .iter()
        .try_for_each(|inner| fs::create_dir_all(dir.join(inner)))?;
    put(dir, "HEAD", "ref: refs/heads/main\n")?;
    put(dir, "config", config)
}

/// A new folder with what every sample has beside its repository.
fn bare_folder(scratch: &Scratch) -> Result<PathBuf> {
    let dir = scratch.folder()?;
    for name in ["home", "tmp", "repo"] {
        fs::create_dir(dir.join(name))?;
    }
    Ok(dir)
}

pub fn blank(scratch: &Scratch) -> Result<Layer> {
    let dir = bare_folder(scratch)?;
    empty_git(&dir.join("repo/.git"), CONFIG)?;
    Layer::of(&dir)
}

/// Gives a folder that holds the code's files and these instructions. A submodule that is not at hand
/// becomes an empty folder.
pub fn export(
    tree: &Tree,
    instructions: &[(&String, &File)],
    scratch: &Scratch,
    cancel: &Cancel,
) -> Result<PathBuf> {
    let dir = bare_folder(scratch)?;
    let repo = dir.join("repo");
    let names = instructions.iter().map(|(name, _)| *name).chain(tree.entries.keys());
    let twins = super::twins::left_out(names, &dir);
    // Every folder is made before any link, so nothing is written through one.
    for folder in tree.folders() {
        cancel.check()?;
        fs::create_dir_all(repo.join(folder))?;
    }
    tree.copy_all(&|name, kind, fill| {
        cancel.check()?;
        match kind {
            FileKind::Submodule => Ok(fs::create_dir_all(repo.join(name))?),
            _ if twins.contains(name) => fill(&mut std::io::sink()),
            _ => create(&repo, name, kind, fill),
        }
    })?;
    let kept = instructions.par_iter().filter(|(name, _)| !twins.contains(name.as_str()));
    kept.try_for_each(|(name, file)| write_instruction(&repo, name, file))?;
    Ok(dir)
}

/// Gives the exported code a git folder that holds its objects, and a remote.
pub fn add_git(dir: &Path, cancel: &Cancel) -> Result<()> {
    let repo = dir.join("repo");
    empty_git(&repo.join(".git"), CONFIG)?;
    // With its trees packed here, an arm's layer holds only the few that it changes.
    Git { repo: &repo, borrowed: None, cancel }.import_everything()?;
    empty_git(&dir.join("origin.git"), "[core]\n\trepositoryformatversion = 0\n\tbare = true\n")?;
    put(dir, "origin.git/objects/info/alternates", "../../repo/.git/objects\n")
}

/// An arm's instructions, a task's files, and the one commit that holds them with the code.
pub fn commit(
    code_git: &Path,
    instructions: &[(&String, &File)],
    files: &Files,
    scratch: &Scratch,
    cancel: &Cancel,
) -> Result<Layer> {
    let dir = scratch.folder()?;
    let repo = dir.join("repo");
    empty_git(&repo.join(".git"), CONFIG)?;
    let twins = super::twins::left_out(instructions.iter().map(|(name, _)| *name), &dir);
    for &(name, file) in instructions.iter().filter(|(name, _)| !twins.contains(name.as_str())) {
        cancel.check()?;
        if name != NUDGES_FILE && !files.contains_key(name) {
            write_instruction(&repo, name, file)?;
        }
    }
    for (name, text) in files {
        let kind = if text.starts_with("#!") { FileKind::Executable } else { FileKind::File };
        write(&repo, name, kind, |to| Ok(to.write_all(text.as_bytes())?))?;
    }

    let git = Git { repo: &repo, borrowed: None, cancel };
    if code_git.join("index").exists() {
        fs::copy(code_git.join("index"), repo.join(".git/index"))?;
    }
    if !files.is_empty() {
        // A task's file may replace one of the same size and time, which the index would trust.
        let names: Vec<u8> = files.keys().flat_map(|name| name.bytes().chain([0])).collect();
        git.run(&["update-index", "--force-remove", "-z", "--stdin"], &names)?;
    }
    git.add_everything()?;
    let git = Git { borrowed: Some(&code_git.join("objects")), ..git };
    let tree = git.run(&["write-tree"], b"")?;
    let commit = git.run(&["commit-tree", "-m", "Initial commit", tree.trim()], b"")?;
    for name in [
        "repo/.git/refs/heads/main",
        "repo/.git/refs/remotes/origin/main",
        "origin.git/refs/heads/main",
    ] {
        put(&dir, name, &commit)?;
    }
    Layer::of(&dir)
}

/// Writes a file as an edit would: it has the present time, so that build tools see it as new.
pub(super) fn write_new(root: &Path, name: &str, kind: FileKind, bytes: &[u8]) -> Result<()> {
    write(root, name, kind, |to| Ok(to.write_all(bytes)?))?;
    if kind != FileKind::Link {
        fs::File::open(root.join(name))?.set_modified(std::time::SystemTime::now())?;
    }
    Ok(())
}

pub fn write_instruction(root: &Path, name: &str, file: &File) -> Result<()> {
    write(root, name, file.kind, |to| Ok(to.write_all(&file.bytes)?))
}
