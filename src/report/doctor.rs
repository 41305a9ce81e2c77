//! `doctor`, in words.

use super::{Document, Report, Table, Tone, cell};
use crate::doctor::{Checkup, Diagnosis};
use crate::sandbox::Witnessing;
use crate::text;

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

impl Report for Diagnosis {
    fn document(&self) -> Document {
        let ready: Vec<&Checkup> =
            self.providers.iter().filter(|checkup| checkup.problems.is_empty()).collect();
        let mut document = match self.providers.len() {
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
            let source =
                if checkup.observed { "seen in its first request" } else { "as its system prompt" };
            let lines = [
                checkup.installed.then(|| {
                    format!(
                        "Installed{}.",
                        cell(
                            checkup.version.as_ref().map(|version| format!(": version {version}"))
                        )
                    )
                }),
                checkup
                    .payer
                    .as_ref()
                    .map(|payer| format!("Paid for by {payer}; it was not tried.")),
                checkup.contained.map(|yes| {
                    if yes {
                        "Contained: it cannot see your checkout or your SSH keys."
                    } else {
                        "Not contained."
                    }
                    .into()
                }),
                checkup.witnessing.map(|witnessing| how_commands_are_known(witnessing).into()),
                checkup.isolated.filter(|yes| *yes).map(|_| {
                    "Isolated: none of your personal instructions reach the model.".into()
                }),
                (checkup.installed && checkup.isolated.is_none() && checkup.problems.is_empty())
                    .then(|| "It is your own program, so what it loads is not known.".into()),
                (!checkup.files.is_empty()).then(|| {
                    format!("Reaches the model at {}, {source}: {}.", self.label, files(checkup))
                }),
                (!checkup.skills.is_empty())
                    .then(|| format!("Skills listed: {}.", text::list(&checkup.skills, 12))),
                (!checkup.not_loaded.is_empty()).then(|| {
                    format!("Loaded by other hosts only: {}.", text::list(&checkup.not_loaded, 8))
                }),
            ];
            let problems = checkup.problems.iter().map(|problem| format!("Problem: {problem}."));
            document.bullets(&checkup.name, lines.into_iter().flatten().chain(problems), 30);
        }
        if !self.not_installed.is_empty() {
            document.text(format!("Not on PATH: {}.", self.not_installed.join(", ")));
        }
        match ready.first().filter(|_| self.ok) {
            Some(checkup) => document.next(
                "see what a run would cost",
                format!("prunecheck run --dry-run --provider {}", text::quote(&checkup.name)),
            ),
            None => document.next("once that is put right, check again", "prunecheck doctor"),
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
