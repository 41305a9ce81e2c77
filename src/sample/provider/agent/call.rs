//! The five CLIs' tool calls, in one vocabulary.

use super::decoded::{items, string};
use crate::model::shell;
use crate::model::transcript::{Act, Event};
use crate::support::path;
use serde_json::Value;

/// One tool call, in the CLI's own words.
pub struct Call<'a> {
    pub name: &'a str,
    pub arguments: &'a Value,
    pub ok: bool,
    /// For a shell tool.
    pub exit: Option<i32>,
    /// What the model was told, for a search tool or a shell.
    pub output: &'a str,
}

impl Call<'_> {
    pub fn events(&self, mcp_servers: &[String]) -> Vec<Event> {
        let acts = self.acts().unwrap_or_default();
        if acts.is_empty() {
            let name = mcp_name(self.name, mcp_servers);
            let with = Some(self.arguments.clone());
            let act = Act::Tool { name, with, ok: self.ok, shows: self.file_shown() };
            return vec![Event { printed: self.files_printed(&act), ..act.into() }];
        }
        let event = |act: Act| Event {
            via: Some(self.name.into()),
            printed: self.files_printed(&act),
            ..act.into()
        };
        acts.into_iter().map(event).collect()
    }

    /// For a search or a diff: the files that its output names beside their lines.
    fn files_printed(&self, act: &Act) -> Option<Vec<String>> {
        let may_print_lines = match act {
            // The output of a command that is still running comes later, by another tool.
            Act::Run { command, exit, .. } => exit.is_some() && shell::may_search(command),
            Act::Tool { .. } => self.is_a_search_that_prints_lines(),
            _ => false,
        };
        may_print_lines.then(|| shell::files_named_in(self.output))
    }

    fn is_a_search_that_prints_lines(&self) -> bool {
        let is_a_search = ["grep", "rg", "grep_search", "search_file_content"]
            .contains(&&*self.name.to_lowercase());
        // Claude's prints only names unless it is told otherwise.
        let usual_mode = if self.name == "Grep" { "files_with_matches" } else { "content" };
        is_a_search && self.arguments["output_mode"].as_str().unwrap_or(usual_mode) == "content"
    }

    /// Nothing for a tool that is not known, or that lacks its arguments.
    fn acts(&self) -> Option<Vec<Act>> {
        let ok = self.ok;
        let acts = match &*self.name.to_lowercase() {
            "bash" | "shell" | "run_shell_command" | "exec_command" | "shell_command"
            | "monitor" => vec![self.run()?],
            // What Copilot types into a shell that is running.
            "write_bash" => {
                vec![Act::run(self.argument(&["input"])?.replace("{enter}", "\n"), None)]
            }
            "read" | "read_file" | "view" | "view_image" => {
                vec![Act::Read { path: self.file()?, ok }]
            }
            "read_many_files" => {
                let paths = ["include", "paths"].iter().flat_map(|key| items(&self.arguments[key]));
                paths.map(|path| Act::Read { path: string(path).into(), ok }).collect()
            }
            "write" | "edit" | "multiedit" | "notebookedit" | "write_file" | "replace"
            | "create" => vec![self.edit()?],
            "apply_patch" | "patch" => match self.arguments.as_str() {
                Some(patch) => patched(patch, ok),
                None => patched(&self.argument(&["patchText", "input", "patch"])?, ok),
            },
            "skill" | "activate_skill" => {
                let name = self.argument(&["skill", "name", "command"]).unwrap_or_default();
                let with = self.arguments.get("args").map(|_| self.arguments.clone());
                vec![Act::Skill { name, with, ok }]
            }
            _ => return None,
        };
        Some(acts)
    }

    /// One argument, by each name that a CLI has for it.
    fn argument(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.arguments[name].as_str()).map(Into::into)
    }

    fn file(&self) -> Option<String> {
        self.argument(&["file_path", "filePath", "path", "absolute_path", "notebook_path"])
    }

    fn run(&self) -> Option<Act> {
        let is_set = |name: &&str| self.arguments[name] == true;
        let is_detached = self.name == "Monitor"
            || ["run_in_background", "is_background", "detach"].iter().any(is_set);
        Some(Act::Run {
            command: self.argument(&["command", "cmd"])?,
            exit: self.exit.filter(|_| !is_detached),
            cwd: self.argument(&["workdir", "dir_path", "cwd"]),
            wrote: None,
            seen: None,
        })
    }

    fn edit(&self) -> Option<Act> {
        Some(Act::Edit {
            path: self.file()?,
            content: self.argument(&["content", "file_text", "new_string", "newString", "new_str"]),
            removed: self.argument(&["old_string", "oldString", "old_str"]),
            ok: self.ok,
        })
    }

    /// The one file whose lines a search tool printed, as `grep` would.
    fn file_shown(&self) -> Option<String> {
        let has_found = !self.output.trim().is_empty()
            && !["No matches", "No files found"].iter().any(|words| self.output.starts_with(words));
        let file = self.argument(&["path", "paths", "dir_path"])?;
        let has_shown_lines = self.is_a_search_that_prints_lines() && self.ok && has_found;
        (has_shown_lines && !path::extension(&file).is_empty()).then_some(file)
    }
}

/// `mcp__server__tool`, however this CLI spells it.
fn mcp_name(name: &str, servers: &[String]) -> String {
    for server in servers {
        let rest = name.trim_start_matches("mcp_").strip_prefix(server);
        if let Some(tool) = rest.and_then(|rest| rest.strip_prefix(['_', '-'])) {
            return format!("mcp__{server}__{tool}");
        }
    }
    name.to_owned()
}

/// The files of an `apply_patch` envelope, with the lines that it adds to each and removes.
fn patched(patch: &str, ok: bool) -> Vec<Act> {
    let mut acts = Vec::new();
    for line in patch.lines() {
        let header = line.strip_prefix("*** ").and_then(|header| header.split_once(": "));
        match (header, acts.last_mut()) {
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
