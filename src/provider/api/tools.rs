//! The five tools that a model gets. Only `shell` starts a program, and it starts it sandboxed.

use super::ToolCall;
use crate::process::End;
use crate::provider::{Attempt, Record};
use crate::transcript::{Act, locate};
use crate::workspace::Workspace;
use crate::{path, text};
use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};
use std::path::PathBuf;
use std::time::Duration;

const RESULT_CHARS: usize = 60_000;
const COMMAND_TIMEOUT: Duration = Duration::from_secs(300);

const TOOLS: [(&str, &str, &[&str]); 5] = [
    ("read", "Read a file, or list a folder. Paths start at the repository's root.", &["path"]),
    ("search", "Search the repository's files for a regular expression.", &["pattern"]),
    ("write", "Create a file, or replace all of it.", &["path", "content"]),
    (
        "edit",
        "Replace the one place in a file where `old` stands with `new`.",
        &["path", "old", "new"],
    ),
    ("shell", "Run a shell command at the repository's root.", &["command"]),
];

/// The APIs differ only in the key that holds a tool's schema.
pub fn definitions(schema_key: &str) -> impl Iterator<Item = Value> {
    TOOLS.iter().map(move |(name, description, keys)| {
        let properties: Map<_, _> = keys.iter().map(|key| (key.to_string(), json!({ "type": "string" }))).collect();
        json!({ "name": name, "description": description, schema_key: { "type": "object", "properties": properties, "required": keys } })
    })
}

/// Does what the model asked and records it. Gives the result's text, and whether it worked.
pub fn call(call: &ToolCall, attempt: &Attempt, record: &mut Record) -> Result<(String, bool)> {
    let workspace = attempt.workspace()?;
    let keys = TOOLS.iter().find(|(name, ..)| *name == call.name).map(|(_, _, keys)| *keys);
    let values: Option<Vec<&str>> =
        keys.and_then(|keys| keys.iter().map(|key| call.arguments[key].as_str()).collect());
    let other = |ok| Act::Tool { name: call.name.clone(), with: Some(call.arguments.clone()), ok };
    let edit = |path: &str, content: &str, result: Result<()>| {
        (
            Act::Edit { path: path.into(), content: Some(content.into()), ok: result.is_ok() },
            result.map(|()| "Done.".into()),
        )
    };
    let (act, result) = match (&*call.name, values.as_deref()) {
        ("read", Some(&[path])) => {
            let result = read(workspace, path);
            (Act::Read { path: path.into(), ok: result.is_ok() }, result)
        }
        ("search", Some(&[pattern])) => {
            let result = search(workspace, pattern);
            (other(result.is_ok()), result)
        }
        ("write", Some(&[path, content])) => edit(path, content, write(workspace, path, content)),
        ("edit", Some(&[path, old, new])) => edit(path, new, replace(workspace, path, old, new)),
        ("shell", Some(&[command])) if !command.contains('\0') && command.len() < 100_000 => {
            let before = workspace.fingerprint()?;
            let timeout = record.time_left(attempt.situation).min(COMMAND_TIMEOUT);
            let output =
                workspace.shell(command, attempt.situation.network, timeout, attempt.cancel)?;
            let exit = if let End::Exited(code) = output.end { code } else { 124 };
            let wrote = Some(workspace.fingerprint()? != before);
            let [out, err] = [&output.stdout, &output.stderr]
                .map(|bytes| text::lossy(&bytes[..bytes.len().min(RESULT_CHARS)]));
            (
                Act::Run { command: command.into(), exit: Some(exit), cwd: None, wrote },
                Ok(format!("exit code {exit}\n{out}{err}")),
            )
        }
        _ => {
            let usage =
                TOOLS.map(|(name, _, keys)| format!("{name}({})", keys.join(", "))).join(", ");
            (
                other(false),
                Err(anyhow::anyhow!(
                    "the tools are {usage}, with JSON strings under 100 KB as arguments"
                )),
            )
        }
    };
    record.push(act, Some(&call.name));
    Ok(match result {
        Ok(text) => (text::clip(&text, RESULT_CHARS), true),
        Err(error) => (format!("Error: {}", error.root_cause()), false),
    })
}

/// The real place of a path, if it stays in the repository once links are followed. No program of
/// the sample's is running meanwhile, so nothing can change between this check and the use.
fn inside(workspace: &Workspace, name: &str) -> Result<PathBuf> {
    let seen = workspace.place.seen.join("repo");
    let name = locate("", path::below(&seen.to_string_lossy(), name).unwrap_or(name));
    let (repo, file) = (workspace.repo(), workspace.repo().join(&name));
    let existing = file.ancestors().find(|part| part.symlink_metadata().is_ok());
    let real = existing.and_then(|part| part.canonicalize().ok());
    ensure!(
        path::is_inside(&name) && real.is_some_and(|real| real.starts_with(&repo)),
        "that path is outside the repository"
    );
    ensure!(!file.exists() || file.is_file() || file.is_dir(), "that is no ordinary file");
    Ok(file)
}

fn read(workspace: &Workspace, name: &str) -> Result<String> {
    let file = inside(workspace, name)?;
    if !file.is_dir() {
        return text::read(&file, name);
    }
    let shown = |entry: std::fs::DirEntry| {
        format!("{}{}", entry.file_name().display(), if entry.path().is_dir() { "/" } else { "" })
    };
    let mut names: Vec<String> = file.read_dir()?.flatten().map(shown).collect();
    names.sort();
    Ok(names.join("\n"))
}

fn write(workspace: &Workspace, name: &str, content: &str) -> Result<()> {
    let file = inside(workspace, name)?;
    std::fs::create_dir_all(file.parent().context("name a file")?)?;
    Ok(std::fs::write(file, content)?)
}

fn replace(workspace: &Workspace, name: &str, old: &str, new: &str) -> Result<()> {
    let text = std::fs::read_to_string(inside(workspace, name)?)?;
    let [old, new] = [old, new].map(|part| {
        if text.contains("\r\n") {
            part.replace("\r\n", "\n").replace('\n', "\r\n")
        } else {
            part.into()
        }
    });
    match text.matches(&old).count() {
        1 => write(workspace, name, &text.replacen(&old, &new, 1)),
        count => bail!("`old` stands in {count} places, and must stand in one"),
    }
}

fn search(workspace: &Workspace, pattern: &str) -> Result<String> {
    let (regex, repo) = (regex::Regex::new(pattern)?, inside(workspace, "")?);
    let mut walk = ignore::WalkBuilder::new(&repo);
    walk.hidden(false)
        .parents(false)
        .git_global(false)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| entry.file_name() != ".git");
    let mut found = String::new();
    for entry in
        walk.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()))
    {
        let name = entry.path().strip_prefix(&repo)?.to_string_lossy();
        let text = text::read(entry.path(), &name).unwrap_or_default();
        let lines = (1..).zip(text.lines()).filter(|(_, line)| regex.is_match(line));
        found.extend(
            lines.map(|(number, line)| format!("{name}:{number}:{}\n", text::clip(line, 200))),
        );
        if found.len() > RESULT_CHARS {
            break;
        }
    }
    Ok(if found.is_empty() { "No matches.".into() } else { found })
}
