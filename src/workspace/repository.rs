//! Builds the layers that make a repository with one neutral commit and a dummy remote.

use super::layer::Layer;
use super::scratch::Scratch;
use crate::git::{self, FileKind, Tree};
use crate::instructions::{Arm, NUDGES_FILE};
use anyhow::{Context, Result};
use std::collections::BTreeMap;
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
    let to = root.join(name);
    let parents = Path::new(name).ancestors().skip(1).filter(|dir| !dir.as_os_str().is_empty());
    if !to.parent().is_some_and(|dir| dir.symlink_metadata().is_ok_and(|about| about.is_dir()))
        || name.matches('/').count() > 1
    {
        let through_link = parents.map(|dir| root.join(dir)).any(|dir| dir.is_symlink());
        anyhow::ensure!(!through_link, "{name} lies behind a link; name the file that it leads to");
        fs::create_dir_all(to.parent().unwrap_or(root))?;
    }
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

/// A submodule whose files are not at hand becomes an empty folder.
fn export(tree: &Tree, dir: &Path) -> Result<()> {
    fs::create_dir_all(dir)?;
    for (name, entry) in &tree.entries {
        match entry.kind {
            FileKind::Submodule => fs::create_dir_all(dir.join(name))?,
            kind => write(dir, name, kind, |file| tree.copy(name, file))?,
        }
    }
    Ok(())
}

fn empty_git(dir: &Path, config: &str) -> Result<()> {
    ["objects/pack", "refs/heads", "refs/tags"]
        .iter()
        .try_for_each(|inner| fs::create_dir_all(dir.join(inner)))?;
    put(dir, "HEAD", "ref: refs/heads/main\n")?;
    put(dir, "config", config)
}

/// Adds every file of `work_tree` to the index, writing one pack in place of many objects.
fn add(git_dir: &Path, work_tree: &Path) -> Result<()> {
    let mut git = git::neutral(work_tree);
    git.env("GIT_DIR", git_dir).env("GIT_WORK_TREE", work_tree);
    git.args([
        "-c",
        "core.bigFileThreshold=1",
        "-c",
        "pack.compression=1",
        "add",
        "--force",
        "--ignore-removal",
        ".",
    ]);
    git::line(&mut git).map(drop)
}

pub fn blank(scratch: &Scratch) -> Result<Layer> {
    let dir = scratch.folder()?;
    ["home", "tmp"].iter().try_for_each(|name| fs::create_dir(dir.join(name)))?;
    empty_git(&dir.join("repo/.git"), CONFIG)?;
    Layer::of(&dir)
}

/// The code, and a git folder that holds its objects and no instructions.
pub fn code(tree: &Tree, scratch: &Scratch) -> Result<(Layer, PathBuf)> {
    let dir = scratch.folder()?;
    ["home", "tmp"].iter().try_for_each(|name| fs::create_dir(dir.join(name)))?;
    export(tree, &dir.join("repo"))?;
    let git_dir = dir.join("repo/.git");
    empty_git(&git_dir, CONFIG)?;
    add(&git_dir, &dir.join("repo"))?;
    // With its trees packed here, an arm's layer holds only the few that it changes.
    for step in [&["write-tree"][..], &["repack", "-d", "-n", "-q", "--window=0"]] {
        git::line(git::neutral(&dir.join("repo")).args(step))?;
    }
    empty_git(&dir.join("origin.git"), "[core]\n\trepositoryformatversion = 0\n\tbare = true\n")?;
    put(&dir, "origin.git/objects/info/alternates", "../../repo/.git/objects\n")?;
    Ok((Layer::of(&dir)?, git_dir))
}

/// An arm's instructions, a task's files, and the one commit that holds them with the code.
pub fn commit(
    code_git: &Path,
    arm: &Arm,
    files: &BTreeMap<String, String>,
    scratch: &Scratch,
) -> Result<Layer> {
    let dir = scratch.folder()?;
    let (repo, git_dir) = (dir.join("repo"), dir.join("repo/.git"));
    empty_git(&git_dir, CONFIG)?;
    for (name, file) in
        arm.files.iter().filter(|(name, _)| *name != NUDGES_FILE && !files.contains_key(*name))
    {
        write_instruction(&repo, name, file)?;
    }
    for (name, text) in files {
        let kind = if text.starts_with("#!") { FileKind::Executable } else { FileKind::File };
        write(&repo, name, kind, |to| Ok(to.write_all(text.as_bytes())?))?;
    }
    if code_git.join("index").exists() {
        fs::copy(code_git.join("index"), git_dir.join("index"))?;
        // A task's file may replace one of the same size and time, which the index would trust.
        let names = files.keys().flat_map(|name| name.bytes().chain([0])).collect::<Vec<u8>>();
        git::output(
            git::neutral(&repo).args(["update-index", "--force-remove", "-z", "--stdin"]),
            &names,
        )?;
    }
    add(&git_dir, &repo)?;
    let git = || {
        let mut git = git::neutral(&repo);
        git.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", code_git.join("objects"));
        git
    };
    let tree = git::line(git().arg("write-tree"))?;
    let commit = git::line(git().args(["commit-tree", "-m", "Initial commit", &tree]))? + "\n";
    for name in [
        "repo/.git/refs/heads/main",
        "repo/.git/refs/remotes/origin/main",
        "origin.git/refs/heads/main",
    ] {
        put(&dir, name, &commit)?;
    }
    Layer::of(&dir)
}

pub fn write_instruction(root: &Path, name: &str, file: &crate::instructions::File) -> Result<()> {
    write(root, name, file.kind, |to| Ok(to.write_all(&file.bytes)?))
}
