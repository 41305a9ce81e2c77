//! What the five decoders share: one vocabulary of tools, and one reading of errors.

use crate::instructions::Host;
use crate::provider::blame;
use crate::text::static_regex;
use crate::transcript::{Act, Cause, Ending, Event, Transcript};
use crate::{path, text};
use serde_json::Value;
use std::collections::BTreeSet;
use std::io::BufRead;
use std::path::Path;

#[derive(Debug, Default)]
pub struct Decoded {
    /// Each with its time in milliseconds since 1970, where that is known.
    pub events: Vec<(Option<i64>, Event)>,
    pub session: Option<String>,
    pub models: BTreeSet<String>,
    pub gap: Option<String>,
    /// How the CLI says that the turn ended; nothing if it never said.
    pub ending: Option<Ending>,
    /// A fault that it was still retrying when its stream stopped.
    pub trouble: Option<Ending>,
    /// A tool that no rule of the repository's denied.
    pub denied: Option<String>,
    /// Whether a tool was still running when its stream stopped.
    pub busy: bool,
}

/// One tool call, in the CLI's own words.
pub struct Call<'a> {
    pub name: &'a str,
    pub arguments: &'a Value,
    pub ok: bool,
    /// For a shell tool.
    pub exit: Option<i32>,
    /// What the model was told, for a search tool.
    pub output: &'a str,
}

impl Call<'_> {
    /// The one file whose lines a search tool printed, as `grep` would.
    fn file_shown(&self) -> Option<String> {
        let is_a_search = ["grep", "rg", "grep_search", "search_file_content"]
            .contains(&&*self.name.to_lowercase());
        // Claude's prints only names unless it is told otherwise.
        let usual_mode = if self.name == "Grep" { "files_with_matches" } else { "content" };
        let prints_lines =
            self.arguments["output_mode"].as_str().unwrap_or(usual_mode) == "content";
        let has_found = !self.output.trim().is_empty()
            && !["No matches", "No files found"].iter().any(|words| self.output.starts_with(words));
        let file =
            ["path", "paths", "dir_path"].iter().find_map(|key| self.arguments[key].as_str())?;
        (is_a_search && self.ok && prints_lines && has_found && !path::extension(file).is_empty())
            .then(|| file.into())
    }
}

pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// Milliseconds, or a date and time.
pub fn time(value: &Value) -> Option<i64> {
    value
        .as_i64()
        .or_else(|| Some(value.as_str()?.parse::<jiff::Timestamp>().ok()?.as_millisecond()))
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Text that is given as a string, or as parts with a `text` each.
pub fn words(content: &Value) -> String {
    content
        .as_str()
        .into_iter()
        .chain(items(content).iter().filter_map(|part| part["text"].as_str()))
        .collect()
}

pub fn exit_code(value: &Value) -> Option<i32> {
    value.as_i64()?.try_into().ok()
}

/// The number that follows the last `label` in a tool's output.
pub fn number_after(label: &str, text: &str) -> Option<i32> {
    text.rsplit_once(label)?.1.split(|c: char| !c.is_ascii_digit() && c != '-').next()?.parse().ok()
}

impl Decoded {
    pub fn push(&mut self, at: Option<i64>, act: Act) {
        if !matches!(&act, Act::Say(text) if text.trim().is_empty()) {
            self.events.push((at, act.into()));
        }
    }

    pub fn model(&mut self, name: &Value) {
        self.models.extend(name.as_str().filter(|name| !name.starts_with('<')).map(Into::into));
    }

    pub fn call(&mut self, at: Option<i64>, call: Call, mcp_servers: &[String]) {
        let Call { name, arguments, ok, exit, .. } = call;
        let first =
            |keys: &str| keys.split(' ').find_map(|key| arguments[key].as_str()).map(str::to_owned);
        let file = first("file_path filePath path absolute_path notebook_path");
        let acts = match (&*name.to_lowercase(), file, first("command cmd")) {
            (
                "bash" | "shell" | "run_shell_command" | "exec_command" | "shell_command"
                | "monitor",
                _,
                Some(command),
            ) => {
                let detached = ["run_in_background", "is_background", "detach"]
                    .iter()
                    .any(|key| arguments[key] == true);
                vec![Act::Run {
                    command,
                    exit: exit.filter(|_| !detached && name != "Monitor"),
                    cwd: first("workdir dir_path cwd"),
                    wrote: None,
                    seen: None,
                }]
            }
            ("read" | "read_file" | "view" | "view_image", Some(path), _) => {
                vec![Act::Read { path, ok }]
            }
            ("read_many_files", ..) => {
                let paths = ["include", "paths"].iter().flat_map(|key| items(&arguments[key]));
                paths.map(|path| Act::Read { path: string(path).into(), ok }).collect()
            }
            (
                "write" | "edit" | "multiedit" | "notebookedit" | "write_file" | "replace"
                | "create",
                Some(path),
                _,
            ) => {
                vec![Act::Edit {
                    path,
                    content: first("content file_text new_string newString new_str"),
                    removed: first("old_string oldString old_str"),
                    ok,
                }]
            }
            ("apply_patch" | "patch", ..) => patched(
                arguments
                    .as_str()
                    .or(first("patchText input patch").as_deref())
                    .unwrap_or_default(),
                ok,
            ),
            ("skill" | "activate_skill", ..) => {
                let with = arguments.get("args").map(|_| arguments.clone());
                vec![Act::Skill { name: first("skill name command").unwrap_or_default(), with, ok }]
            }
            _ => Vec::new(),
        };
        let via = Some(name.to_owned()).filter(|_| !acts.is_empty());
        let other = acts.is_empty().then(|| Act::Tool {
            name: mcp_name(name, mcp_servers),
            with: Some(arguments.clone()),
            ok,
            shows: call.file_shown(),
        });
        self.events.extend(
            acts.into_iter()
                .chain(other)
                .map(|act| (at, Event { act, via: via.clone(), at: None })),
        );
    }

    /// Puts a sub-agent's events among its parent's.
    pub fn sort(&mut self) {
        self.events.sort_by_key(|(at, _)| *at);
    }

    /// Adds the events of the turn that began at `began`, `offset` seconds into the sample.
    pub fn add_to(&mut self, transcript: &mut Transcript, began: i64, offset: f64) {
        let own = self.events.drain(..).filter(|(at, event)| {
            at.is_none_or(|at| at >= began) && !matches!(event.act, Act::User(_))
        });
        let seconds = |at: i64| ((offset * 1e3).round() + at.saturating_sub(began) as f64) / 1e3;
        transcript.events.extend(own.map(|(at, event)| Event { at: at.map(seconds), ..event }));
        transcript.models.append(&mut self.models);
        transcript.gap = transcript.gap.take().or(self.gap.take());
    }
}

/// `mcp__server__tool`, however this CLI spells it.
fn mcp_name(name: &str, servers: &[String]) -> String {
    let split = |server: &String| {
        Some(format!(
            "mcp__{server}__{}",
            name.trim_start_matches("mcp_").strip_prefix(server)?.strip_prefix(['_', '-'])?
        ))
    };
    servers.iter().find_map(split).unwrap_or_else(|| name.to_owned())
}

/// The files of an `apply_patch` envelope, with the lines that it adds to each and removes.
fn patched(patch: &str, ok: bool) -> Vec<Act> {
    let mut acts = Vec::new();
    for line in patch.lines() {
        match (
            line.strip_prefix("*** ").and_then(|header| header.split_once(": ")),
            acts.last_mut(),
        ) {
            (Some(("Delete File", path)), _) if ok => acts.push(Act::Delete(path.into())),
            (Some((_, path)), _) => acts.push(Act::Edit {
                path: path.into(),
                content: Some(String::new()),
                removed: Some(String::new()),
                ok,
            }),
            (None, Some(Act::Edit { content: Some(content), removed: Some(removed), .. })) => {
                content.extend(line.strip_prefix('+').map(|line| format!("{line}\n")));
                removed.extend(line.strip_prefix('-').map(|line| format!("{line}\n")));
            }
            _ => {}
        }
    }
    acts
}

/// Reads the cause out of a CLI's error, which often gives its status only in words.
pub fn failure(status: Option<i64>, message: &str, otherwise: Cause) -> Ending {
    static_regex!(STATUS, r#"(?i)(status|http|error|code)[":= ]+([45]\d\d)\b"#);
    let status = status.or_else(|| STATUS.captures(message)?[2].parse().ok());
    let status = status.and_then(|status| u16::try_from(status).ok());
    let cause = blame::cause(status, message).unwrap_or(otherwise);
    Ending::error(cause, text::excerpt(message, 600))
}

/// Each line of a file that is a JSON object.
pub fn json_lines(file: &Path) -> Vec<Value> {
    let lines = std::fs::File::open(file)
        .into_iter()
        .flat_map(|file| std::io::BufReader::new(file).split(b'\n').map_while(Result::ok));
    lines
        .filter_map(|line| {
            serde_json::from_str(text::lossy(&line).trim()).ok().filter(Value::is_object)
        })
        .collect()
}

/// The session logs below a folder of the throwaway home. Links are not followed out of it.
pub fn session_logs(home: &Path, folder: &str) -> Vec<Vec<Value>> {
    let dir = home.join(folder);
    let is_here = crate::path::is_real(&dir);
    let entries =
        walkdir::WalkDir::new(dir).sort_by_file_name().into_iter().flatten().filter(|_| is_here);
    let logs = entries.filter(|entry| {
        entry.file_type().is_file()
            && path::extension(&entry.file_name().to_string_lossy()) == "jsonl"
    });
    logs.map(|entry| json_lines(entry.path())).collect()
}

fn settings_file(repo: &Path, name: &str) -> Option<String> {
    let file = repo
        .join(name)
        .canonicalize()
        .ok()
        .filter(|real| real.starts_with(repo) && real.is_file())?;
    text::read(&file, name).ok()
}

/// The repository's own permissions for a host, as one text.
pub fn permissions(host: &Host, repo: &Path) -> String {
    host.permissions.iter().filter_map(|name| settings_file(repo, name)).collect()
}

/// The MCP servers that the repository declares, longest name first.
pub fn mcp_servers(repo: &Path) -> Vec<String> {
    let files: BTreeSet<&str> =
        Host::built_in().iter().flat_map(|host| host.mcp).copied().collect();
    let settings: Vec<Value> =
        files.iter().filter_map(|name| json5::from_str(&settings_file(repo, name)?).ok()).collect();
    let tables = settings
        .iter()
        .flat_map(|settings| [&settings["mcpServers"], &settings["mcp"]])
        .filter_map(Value::as_object);
    let mut names: Vec<String> = tables.flat_map(|table| table.keys().cloned()).collect();
    names.sort_by_key(|name| std::cmp::Reverse(name.len()));
    names
}
