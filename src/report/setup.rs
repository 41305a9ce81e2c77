//! What `init` and `fixture` did, in words.

use super::{Document, Report, Table, Tone};
use crate::commands::init::{Setup, WORKFLOW};
use crate::support::text::{self, count};
use indexmap::IndexMap;
use serde::Serialize;

const MANY_TASKS: usize = 20;

impl Setup {
    fn title(&self) -> String {
        let place = if self.folder.is_empty() { "this repository" } else { &self.folder };
        if self.written.is_empty() {
            return format!("Nothing to add: {place} is already set up");
        }
        if self.written == [WORKFLOW] {
            return format!("Added {WORKFLOW}");
        }
        format!("Set up {place} with {}; nothing was spent", count(self.tasks.len(), "new task"))
    }

    fn about_agents(&self) -> String {
        let agents = self.agents.join(", ");
        match self.provider {
            _ if agents.is_empty() => {
                "No agent is on PATH. Install one and set `provider:` in prunecheck.yaml, or describe an API there.".into()
            }
            None => format!("Installed: {agents}, but none would load these files; choose a `provider:` in prunecheck.yaml."),
            Some(_) if self.tasks.is_empty() => format!("Installed: {agents}."),
            Some(provider) => format!("Installed: {agents}. The starter tasks are drawn from what {provider} loads."),
        }
    }

    fn about_packs(&self) -> Vec<String> {
        let mut packs = IndexMap::<&str, usize>::new();
        for task in &self.tasks {
            *packs.entry(task.task.split('/').next().unwrap_or_default()).or_default() += 1;
        }
        let mut lines = Vec::new();
        if !packs.is_empty() {
            let sizes =
                text::list(packs.iter().map(|(pack, tasks)| format!("{pack} ({tasks})")), 9);
            lines.push(format!("Packs: {sizes}. Each task has a passing and a negative fixture."));
        }
        if self.tasks.len() > MANY_TASKS {
            lines.push("Every task costs agent runs: delete those that matter least, or choose some with `--pack` and `--task`.".into());
        }
        lines
    }

    fn about_the_workflow(&self) -> String {
        if self.written.iter().chain(&self.kept).any(|name| name == WORKFLOW) {
            return format!(
                "For {WORKFLOW}, set the repository variable PRUNECHECK_GIT_URL to the URL that you installed prunecheck from."
            );
        }
        "`prunecheck init --workflow` adds a GitHub Actions workflow that runs `audit` and `score`, with no secrets.".into()
    }
}

impl Report for Setup {
    fn document(&self) -> Document {
        let mut document = Document::headline(Tone::Good, self.title());
        let mut lines = Vec::new();
        if !self.instructions.is_empty() {
            lines.push(format!("Always loaded: {}.", text::list(&self.instructions, 6)));
        }
        lines.push(self.about_agents());
        lines.extend(self.about_packs());
        let kept: Vec<&String> =
            self.kept.iter().filter(|name| !name.contains("schemas/")).collect();
        if !kept.is_empty() {
            lines.push(format!("Left as they were: {}.", text::list(kept, 6)));
        }
        lines.push(self.about_the_workflow());
        document.bullets("", lines, usize::MAX);
        document.text(format!(
            "These files have {}, and `init` drafts tasks only for router rows. For the rest, `prunecheck draft` \
             has your agent write tasks, and `prunecheck draft --base REF` does so for the rules that you change.",
            count(self.rules, "rule")
        ));
        if !self.tasks.is_empty() {
            document.next("prove that the checks can pass and fail", "prunecheck score");
        } else if self.evals.is_empty() {
            document.next("see what drafting tasks would take", "prunecheck draft --dry-run");
        }
        if !self.evals.is_empty() {
            document.next(
                format!("make packs of your evals ({})", text::list(&self.evals, 2)),
                "prunecheck import .",
            );
        }
        document
    }

    fn rows(&self) -> Table {
        Table::new(
            ["task", "from"],
            self.tasks.iter().map(|task| vec![task.task.clone(), task.from.clone()]),
        )
    }
}

#[derive(Debug, Serialize)]
pub struct Recorded {
    pub path: String,
    pub task: String,
    pub fails: Vec<String>,
    /// The checks that the log could not decide, and that the fixture decides by what it does show.
    pub undecided: Vec<String>,
    /// The pack that a new task was added to.
    pub pack: Option<String>,
}

impl Report for Recorded {
    fn document(&self) -> Document {
        let mut document = Document::headline(Tone::Good, format!("Wrote {}", self.path));
        let mut lines = Vec::new();
        if let Some(pack) = &self.pack {
            lines.push(format!(
                "The task {} is new, in {pack}. Make its checks say what should have happened.",
                self.task
            ));
        }
        if self.fails.is_empty() {
            lines.push("It passes every check. If it shows a miss, add the check that it breaks, and name that under `fails:`.".into());
        } else {
            lines.push(format!("It must fail: {}.", self.fails.join(", ")));
        }
        if !self.undecided.is_empty() {
            let checks = self.undecided.join(", ");
            lines.push(format!(
                "The log cannot decide {checks}; the fixture holds only what it shows."
            ));
        }
        lines.push("Paths are made relative, and what looks like a secret is removed. Read it before you commit it.".into());
        document.bullets("", lines, usize::MAX);
        document.next("score it", format!("prunecheck score --task={}", text::quote(&self.task)));
        document
    }

    fn rows(&self) -> Table {
        Table::new(
            ["path", "task", "fails"],
            [vec![self.path.clone(), self.task.clone(), self.fails.join(" ")]],
        )
    }
}
