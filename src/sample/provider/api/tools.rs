//! The five tools that a model gets. Only `shell` starts a program, and it starts it sandboxed.

use super::wire::{ToolCall, ToolResult};
use crate::model::instructions::is_prose;
use crate::model::shell;
use crate::model::transcript::{Act, Write, locate};
use crate::sample::provider::{Attempt, Recording};
use crate::sample::sandbox::{Access, Observed, Witnessing, shell_argv};
use crate::sample::witness;
use crate::sample::workspace::Workspace;
use crate::support::process::End;
use crate::support::{path, text};
use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Map, Value, json};
use std::path::PathBuf;
use std::time::Duration;

const RESULT_CHARS: usize = 60_000;
const COMMAND_BYTES: usize = 100_000;
const COMMAND_TIMEOUT: Duration = Duration::from_secs(300);

struct Tool {
    name: &'static str,
    description: &'static str,
    /// Its arguments, which are all text.
    keys: &'static [&'static str],
}

const TOOLS: [Tool; 5] = [
    Tool {
        name: "read",
        description: "Read a file, or list a folder. Paths start at the repository's root.",
        keys: &["path"],
    },
    Tool {
        name: "search",
        description: "Search the repository's files for a regular expression.",
        keys: &["pattern"],
    },
    Tool {
        name: "write",
        description: "Create a file, or replace all of it.",
        keys: &["path", "content"],
    },
    Tool {
        name: "edit",
        description: "Replace the one place in a file where `old` stands with `new`.",
        keys: &["path", "old", "new"],
    },
    Tool {
        name: "shell",
        description: "Run a shell command at the repository's root.",
        keys: &["command"],
    },
];

/// The APIs differ only in the key that holds a tool's schema.
pub fn definitions(schema_key: &str) -> impl Iterator<Item = Value> {
    TOOLS.iter().map(move |tool| {
        let keys = tool.keys.iter();
        let properties: Map<_, _> =
            keys.map(|key| (key.to_string(), json!({ "type": "string" }))).collect();
        let schema = json!({ "type": "object", "properties": properties, "required": tool.keys });
        json!({ "name": tool.name, "description": tool.description, schema_key: schema })
    })
}

/// What a call amounts to in the transcript, and what the model is told.
struct Done {
    act: Act,
    result: Result<String>,
    observed: Observed,
}

/// Does what the model asked, and records it.
pub fn call(call: &ToolCall, attempt: &Attempt, recording: &mut Recording) -> Result<ToolResult> {
    let workspace = attempt.workspace()?;
    let start = recording.now();
    let done = match (&*call.name, arguments(call).as_deref()) {
        ("read", Some(&[path])) => {
            let result = read(workspace, path);
            Done {
                act: Act::Read { path: path.into(), ok: result.is_ok() },
                result,
                observed: Observed::default(),
            }
        }
        ("search", Some(&[pattern])) => other(call, search(workspace, pattern)),
        ("write", Some(&[path, content])) => {
            edit(path, None, content, write(workspace, path, content))
        }
        ("edit", Some(&[path, old, new])) => {
            edit(path, Some(old), new, replace(workspace, path, old, new))
        }
        ("shell", Some(&[command])) if !command.contains('\0') && command.len() < COMMAND_BYTES => {
            shell(command, attempt, recording)?
        }
        _ => other(call, Err(misuse())),
    };
    if let Act::Edit { path, ok: true, .. } = &done.act {
        note_write(workspace, path, recording)?;
    }
    // A rule counts as having reached the model once its document is read, so a document is given whole.
    let is_a_document = matches!(&done.act, Act::Read { path, .. } if is_prose(path));
    let searches = match &done.act {
        Act::Run { command, .. } => shell::may_search(command),
        _ => call.name == "search",
    };
    recording.push(done.act, Some(&call.name));
    if let (true, Ok(text), Some(event)) =
        (searches, &done.result, recording.transcript.events.last_mut())
    {
        event.printed = Some(shell::files_named_in(text));
    }
    workspace.add_observations(&mut recording.transcript, start, done.observed)?;
    let ok = done.result.is_ok();
    let text = match done.result {
        Ok(text) if is_a_document => text,
        Ok(text) => text::clip(&text, RESULT_CHARS),
        Err(error) => format!("Error: {}", error.root_cause()),
    };
    Ok(ToolResult { id: call.id.clone(), text, ok })
}

/// The call's arguments in its tool's order, if it has them all.
fn arguments(call: &ToolCall) -> Option<Vec<&str>> {
    let tool = TOOLS.iter().find(|tool| tool.name == call.name)?;
    tool.keys.iter().map(|key| call.arguments[key].as_str()).collect()
}

fn misuse() -> anyhow::Error {
    let usage = TOOLS.map(|tool| format!("{}({})", tool.name, tool.keys.join(", "))).join(", ");
    anyhow!("the tools are {usage}, with JSON strings under 100 KB as arguments")
}

fn other(call: &ToolCall, result: Result<String>) -> Done {
    let act = Act::Tool {
        name: call.name.clone(),
        with: Some(call.arguments.clone()),
        ok: result.is_ok(),
        shows: None,
    };
    Done { act, result, observed: Observed::default() }
}

fn edit(path: &str, removed: Option<&str>, added: &str, result: Result<()>) -> Done {
    let act = Act::Edit {
        path: path.into(),
        content: Some(added.into()),
        removed: removed.map(Into::into),
        ok: result.is_ok(),
    };
    Done { act, result: result.map(|()| "Done.".into()), observed: Observed::default() }
}

/// No witness runs during a tool's edit, and the next one must know what the file then holds.
fn note_write(workspace: &Workspace, name: &str, recording: &mut Recording) -> Result<()> {
    if workspace.sandbox().witnessing == Witnessing::Tracing {
        let now = witness::version(&inside(workspace, name)?);
        let write = Write { path: locate("", name), at: recording.seconds(), was: None, now };
        recording.transcript.writes.push(write);
    }
    Ok(())
}

fn shell(command: &str, attempt: &Attempt, recording: &Recording) -> Result<Done> {
    let workspace = attempt.workspace()?;
    let access =
        Access { network: attempt.situation.network, is_witnessed: true, ..Access::default() };
    let environment = workspace.environment(access.network);
    let child = workspace.agent(shell_argv(command), environment, Some(&access))?;
    // With no witness, a look before and after still tells whether the command wrote.
    let is_traced = workspace.sandbox().witnessing == Witnessing::Tracing;
    let look = || (!is_traced).then(|| workspace.writes_digest()).transpose();

    let before = look()?;
    let timeout = recording.time_left(attempt.situation).min(COMMAND_TIMEOUT);
    let output = child.launch.run("", timeout, attempt.cancel)?;
    let wrote = before.zip(look()?).map(|(before, after)| before != after);
    let (exit, status) = match output.end {
        End::Exited(code) => (Some(code), format!("exit code {code}")),
        // No one knows how it would have ended.
        _ => (None, "stopped, since it took too long or printed too much".into()),
    };
    let [out, err] = [&output.stdout, &output.stderr]
        .map(|bytes| text::lossy(&bytes[..bytes.len().min(RESULT_CHARS)]));
    Ok(Done {
        act: Act::Run { command: command.into(), exit, cwd: None, wrote, seen: None },
        result: Ok(format!("{status}\n{out}{err}")),
        observed: workspace.sandbox().observed(&child, &output, &workspace.place)?,
    })
}

/// The real place of a path, if it stays in the repository once links are followed. No program of
/// the sample's is running meanwhile, so nothing can change between this check and the use.
fn inside(workspace: &Workspace, name: &str) -> Result<PathBuf> {
    let seen = workspace.place.seen.join("repo");
    let name = locate("", path::below(&seen.to_string_lossy(), name).unwrap_or(name));
    let repo = workspace.repo();
    let file = repo.join(&name);
    let existing = file.ancestors().find(|part| part.symlink_metadata().is_ok());
    let real = existing.and_then(|part| part.canonicalize().ok());
    let is_inside = path::is_inside(&name) && real.is_some_and(|real| real.starts_with(&repo));
    ensure!(is_inside, "that path is outside the repository");
    ensure!(!file.exists() || file.is_file() || file.is_dir(), "that is no ordinary file");
    Ok(file)
}

fn read(workspace: &Workspace, name: &str) -> Result<String> {
    let file = inside(workspace, name)?;
    if !file.is_dir() {
        return text::read(&file, name);
    }
    let mut names = Vec::new();
    for entry in file.read_dir()?.flatten() {
        let mark = if entry.path().is_dir() { "/" } else { "" };
        names.push(format!("{}{mark}", entry.file_name().display()));
    }
    names.sort();
    Ok(names.join("\n"))
}

fn write(workspace: &Workspace, name: &str, content: &str) -> Result<()> {
    let file = inside(workspace, name)?;
    std::fs::create_dir_all(file.parent().context("name a file")?)?;
    Ok(std::fs::write(file, content)?)
}

/// The model reads and writes LF, whatever line endings the file has.
fn replace(workspace: &Workspace, name: &str, old: &str, new: &str) -> Result<()> {
    let text = std::fs::read_to_string(inside(workspace, name)?)?;
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let [old, new] = [old, new].map(|part| part.replace("\r\n", "\n").replace('\n', line_end));
    match text.matches(&old).count() {
        1 => write(workspace, name, &text.replacen(&old, &new, 1)),
        count => bail!("`old` stands in {count} places, and must stand in one"),
    }
}

fn search(workspace: &Workspace, pattern: &str) -> Result<String> {
    let regex = regex::Regex::new(pattern)?;
    let repo = inside(workspace, "")?;
    let walk = ignore::WalkBuilder::new(&repo)
        .hidden(false)
        .parents(false)
        .git_global(false)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| entry.file_name() != ".git")
        .build();
    let mut found = String::new();
    for entry in walk.flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()))
    {
        let name = entry.path().strip_prefix(&repo)?.to_string_lossy();
        let text = text::read(entry.path(), &name).unwrap_or_default();
        for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| regex.is_match(line)) {
            found += &format!("{name}:{number}:{}\n", text::clip(line, 200));
        }
        if found.len() > RESULT_CHARS {
            break;
        }
    }
    Ok(if found.is_empty() { "No matches.".into() } else { found })
}
