//! `try`, in words.

use super::document::as_code;
use super::{Block, Document, Report, Table, Tone, cell};
use crate::commands::rehearsal::{Rehearsal, SetupResult, Step};
use crate::support::text;

/// Adds what became of `setup`, if it ran.
pub(super) fn add_setup(document: &mut Document, setup: &SetupResult) {
    match setup {
        SetupResult::NotRun => {}
        SetupResult::Failed { why } => document.0.push(Block::Code(why.clone())),
        SetupResult::Succeeded { seconds, missing_folders } => {
            document.text(format!("`setup` succeeded in {seconds:.1} seconds."));
            if !missing_folders.is_empty() {
                let folders = text::list(missing_folders.iter().map(|it| as_code(it)), 5);
                document.text(format!("It did not make {folders}, which `path` lists."));
            }
        }
    }
}

fn add_steps(document: &mut Document, heading: &str, steps: &[Step]) {
    if !steps.is_empty() {
        document.heading(heading);
    }
    for step in steps {
        let end = step.exit.map_or("ran out of time".into(), |code| format!("exit {code}"));
        let lines = [format!("$ {}", step.command), step.output.clone(), format!("[{end}]")];
        let lines: Vec<String> = lines.into_iter().filter(|line| !line.is_empty()).collect();
        document.0.push(Block::Code(lines.join("\n")));
    }
}

impl Report for Rehearsal {
    fn document(&self) -> Document {
        let task = cell(self.task.as_ref());
        let mut document = if self.setup.has_failed() {
            Document::headline(Tone::Bad, format!("{task} cannot start, since `setup` failed"))
        } else {
            Document::headline(Tone::Neutral, format!("Tried {task}, with no agent"))
        };
        add_setup(&mut document, &self.setup);
        add_steps(&mut document, "Your commands, as the agent would meet them", &self.commands);
        add_steps(&mut document, "The task's `verify` commands, afterwards", &self.verify);
        document
    }

    fn rows(&self) -> Table {
        let mut rows = Vec::new();
        for (kind, steps) in [("command", &self.commands), ("verify", &self.verify)] {
            for step in steps {
                let Step { command, exit, output } = step;
                rows.push(vec![kind.into(), command.clone(), cell(*exit), output.clone()]);
            }
        }
        Table::new(["kind", "command", "exit", "output"], rows)
    }
}
