//! `doctor`, in words.

use super::{Document, Report, Table, Tone, cell};
use crate::commands::doctor::{Checkup, Diagnosis};
use crate::commands::rehearsal::SetupResult;
use crate::sample::sandbox::Witnessing;
use crate::support::text;

fn files(checkup: &Checkup) -> String {
    text::list(
        checkup
            .files
            .iter()
            .map(|file| format!("{}{}", file.path, if file.whole { "" } else { " (cut off)" })),
        30,
    )
}

fn how_commands_are_known(witnessing: Witnessing) -> &'static str {
    match witnessing {
        Witnessing::Tracing => {
            "Witnessed by tracing: each command's own arguments and exit code, and each write, are seen."
        }
        Witnessing::Wrappers => {
            "Not traced here: commands are parsed, and wrappers learn the exit codes that checks ask for."
        }
        Witnessing::Off => {
            "Not witnessed, since `sandbox.witness` is off: commands are only parsed."
        }
    }
}

fn about_the_program(checkup: &Checkup) -> Vec<String> {
    let mut lines = Vec::new();
    match &checkup.version {
        _ if !checkup.installed => {}
        Some(version) => lines.push(format!("Installed: version {version}.")),
        None => lines.push("Installed.".into()),
    }
    lines.extend(
        checkup.payer.iter().map(|payer| format!("Paid for by {payer}; it was not tried.")),
    );
    match checkup.contained {
        Some(true) => lines.push("Contained: it cannot see your checkout or your SSH keys.".into()),
        Some(false) => lines.push("Not contained.".into()),
        None => {}
    }
    lines.extend(checkup.witnessing.map(|witnessing| how_commands_are_known(witnessing).into()));
    lines
}

fn about_what_it_loads(checkup: &Checkup, label: &str) -> Vec<String> {
    let mut lines = Vec::new();
    match checkup.isolated {
        Some(true) => {
            lines.push("Isolated: none of your personal instructions reach the model.".into())
        }
        None if checkup.installed && checkup.problems.is_empty() => {
            lines.push("It is your own program, so what it loads is not known.".into());
        }
        _ => {}
    }
    if !checkup.files.is_empty() {
        let source =
            if checkup.observed { "seen in its first request" } else { "as its system prompt" };
        lines.push(format!("Reaches the model at {label}, {source}: {}.", files(checkup)));
    }
    if !checkup.skills.is_empty() {
        lines.push(format!("Skills listed: {}.", text::list(&checkup.skills, 12)));
    }
    if !checkup.not_loaded.is_empty() {
        lines.push(format!("Loaded by other hosts only: {}.", text::list(&checkup.not_loaded, 8)));
    }
    lines
}

impl Report for Diagnosis {
    fn document(&self) -> Document {
        let ready: Vec<&Checkup> =
            self.providers.iter().filter(|checkup| checkup.problems.is_empty()).collect();
        let mut document = match self.providers.len() {
            _ if self.setup.as_ref().is_some_and(SetupResult::has_failed) => {
                Document::headline(Tone::Bad, "No sample can start, since `setup` failed")
            }
            0 => Document::headline(
                Tone::Bad,
                "No provider is configured, and no agent is installed",
            ),
            all => Document::headline(
                if self.ok { Tone::Good } else { Tone::Bad },
                format!("Ready: {} of {}", ready.len(), text::count(all, "provider")),
            ),
        };
        for checkup in &self.providers {
            let mut lines = about_the_program(checkup);
            lines.extend(about_what_it_loads(checkup, &self.label));
            lines.extend(checkup.problems.iter().map(|problem| format!("Problem: {problem}.")));
            document.bullets(&checkup.name, lines, 30);
        }
        if self.providers.is_empty() {
            document.text("Install one of these agents, or describe an API under `providers:` in prunecheck.yaml.");
        }
        if !self.not_installed.is_empty() {
            document.text(format!("Not on PATH: {}.", self.not_installed.join(", ")));
        }
        let mut again = "prunecheck doctor";
        match &self.setup {
            None => {}
            Some(SetupResult::NotRun) => {
                document.text("The repository's `setup` was not run; `--setup` tries it.");
            }
            Some(setup) => {
                super::rehearsal::add_setup(&mut document, setup);
                again = "prunecheck doctor --setup";
            }
        }
        match ready.first().filter(|_| self.ok) {
            Some(checkup) => document.next(
                "see what a run would cost",
                format!("prunecheck run --dry-run --provider {}", text::quote(&checkup.name)),
            ),
            None => document.next("once that is put right, check again", again),
        }
        document
    }

    fn rows(&self) -> Table {
        let row = |it: &Checkup| {
            vec![
                it.name.clone(),
                it.installed.to_string(),
                cell(it.version.as_ref()),
                cell(it.contained),
                cell(it.isolated),
                files(it),
                it.problems.join("; "),
            ]
        };
        Table::new(
            ["provider", "installed", "version", "contained", "isolated", "files", "problems"],
            self.providers.iter().map(row),
        )
    }
}
