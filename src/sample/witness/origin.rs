//! Tells the agent's own commands from those that other programs start.
//!
//! Its own are what it typed, through any wrapper, variable or shell, and what its own scripts start.

use super::processes::{Process, lineage};
use crate::model::shell::{self, Call, Script};
use crate::model::transcript::{SAMPLE_DIR, locate};
use crate::support::path;
use std::collections::HashMap;

/// Which of the programs that a process starts are the agent's own commands.
enum Children {
    All,
    /// Those that this text names. A shell also runs its profile, and whatever its CLI has put there.
    Typed(Script),
    None,
}

/// The origins of the programs under one root.
pub struct Origins<'a> {
    all: &'a [Process],
    /// Whether the agent wrote the file at this path.
    has_written: &'a dyn Fn(&str) -> bool,
    children: HashMap<usize, Children>,
    own: Vec<usize>,
}

impl<'a> Origins<'a> {
    pub fn new(
        all: &'a [Process],
        root: usize,
        command: &str,
        has_written: &'a dyn Fn(&str) -> bool,
    ) -> Self {
        let mut origins = Self { all, has_written, children: HashMap::new(), own: Vec::new() };
        origins.children.insert(root, origins.typed(command, &all[root].call.cwd));
        origins
    }

    /// Whether a process is one of the agent's own commands. Ask about its parent first.
    pub fn is_own(&mut self, id: usize) -> bool {
        let process = &self.all[id];
        let is_own = match process.parent.and_then(|parent| self.children.get(&parent)) {
            Some(Children::All) => true,
            Some(Children::Typed(script)) => {
                script.opaque && process.call.program() != "rm"
                    || script.calls.iter().any(|typed| is_named_by(&process.call, typed))
            }
            _ => self.is_handed_on(id),
        };
        let children = self.children_of(&process.call, is_own);
        self.children.insert(id, children);
        self.own.extend(is_own.then_some(id));
        is_own
    }

    /// Whether a process runs code that the agent wrote, and is no shell, whose programs are seen one by one.
    pub fn runs_own_code(&self, id: usize) -> bool {
        matches!(self.children.get(&id), Some(Children::All)) && !self.all[id].call.is_shell()
    }

    /// Whether the agent gave this command to a wrapper above it.
    fn is_handed_on(&self, id: usize) -> bool {
        let mut above =
            lineage(self.all, id).skip(1).filter(|above| self.own.binary_search(above).is_ok());
        above.any(|wrapper| self.all[wrapper].call.hands_on(&self.all[id].call))
    }

    fn children_of(&self, call: &Call, is_own: bool) -> Children {
        if self.runs_the_agents_script(call, is_own) {
            return Children::All;
        }
        match call.shell_text() {
            _ if !is_own => Children::None,
            Some(text) => self.typed(text, &call.cwd),
            None if call.runs_inline_code() => Children::All,
            None => Children::None,
        }
    }

    fn typed(&self, text: &str, cwd: &str) -> Children {
        let script = shell::parse(text, cwd, None);
        let mut sourced =
            script.calls.iter().filter(|call| ["source", "."].contains(&call.program()));
        let may_hide_an_rm = script.opaque && text.contains("rm");
        if may_hide_an_rm || sourced.any(|call| self.runs_the_agents_script(call, true)) {
            return Children::All;
        }
        Children::Typed(script)
    }

    /// A temporary file that the agent runs itself is one that it wrote.
    fn runs_the_agents_script(&self, call: &Call, is_own: bool) -> bool {
        let file = locate(&call.cwd, call.script_file());
        let is_temporary = path::below("/tmp", &file)
            .or(path::below(&format!("{SAMPLE_DIR}/tmp"), &file))
            .is_some();
        let is_installed = path::parent(&file).ends_with("bin");
        (self.has_written)(&file) || is_own && is_temporary && !is_installed
    }
}

/// Claude Code puts an `rm` of its own in every command, so that program is told by its arguments.
fn is_named_by(started: &Call, typed: &Call) -> bool {
    if started.program() == "rm" {
        typed.could_be(started)
    } else {
        typed.program() == started.program()
    }
}
