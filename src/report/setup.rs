//! What `init` and `fixture` did, in words.

use super::{Document, Report, Table, Tone};
use crate::init::{Setup, WORKFLOW};
use crate::text::{self, count};
use indexmap::IndexMap;
use serde::Serialize;

impl Report for Setup {
    fn document(&self) -> Document {
        let place = if self.folder.is_empty() { "this repository" } else { &self.folder };
        let mut document = match self.written.len() {
            0 => {
                Document::headline(Tone::Good, format!("Nothing to add: {place} is already set up"))
            }
            _ => Document::headline(
                Tone::Good,
                format!(
                    "Set up {place} with {}; nothing was spent",
                    count(self.tasks.len(), "new task")
                ),
            ),
        };
        let mut packs = IndexMap::<&str, usize>::new();
        self.tasks.iter().for_each(|task| {
            *packs.entry(task.task.split('/').next().unwrap_or_default()).or_default() += 1
        });
        let agents = match (&self.agents[..], self.provider) {
            ([], _) => "No agent is on PATH. Install one and set `provider:` in prunecheck.yaml, or describe an API there.".into(),
            (agents, None) => format!("Installed: {}, but none would load these files; choose a `provider:` in prunecheck.yaml.", agents.join(", ")),
            (agents, Some(provider)) => format!("Installed: {}. The starter tasks are drawn from what {provider} loads.", agents.join(", ")),
        };
        let has_workflow = self.written.iter().chain(&self.kept).any(|name| name == WORKFLOW);
        let kept: Vec<&String> =
            self.kept.iter().filter(|name| !name.contains("schemas/")).collect();
        let lines = [
            (!self.instructions.is_empty()).then(|| format!("Always loaded: {}.", text::list(&self.instructions, 6))),
            Some(agents),
            (!packs.is_empty()).then(|| format!("Packs: {}. Each task has a passing and a negative fixture.", text::list(packs.iter().map(|(pack, n)| format!("{pack} ({n})")), 9))),
            packs.contains_key("starter").then(|| "No rule here gives a task by itself, so that one is only an example.".into()),
            (self.tasks.len() > 20).then(|| "Every task costs agent runs: delete those that matter least, or choose some with `--pack` and `--task`.".into()),
            (!kept.is_empty()).then(|| format!("Left as they were: {}.", text::list(kept, 6))),
            Some(match has_workflow {
                true => format!("For {WORKFLOW}, set the repository variable PRUNECHECK_GIT_URL to the URL that you installed prunecheck from."),
                false => "`prunecheck init --workflow` adds a GitHub Actions workflow that runs `audit` and `score`, with no secrets.".into(),
            }),
        ];
        document.bullets("", lines.into_iter().flatten(), 9);
        document.text(format!(
            "These files have {}, and `init` drafts only router rows and exact prohibitions. For the rest, `prunecheck draft` \
             has your agent write tasks, and `prunecheck draft --base REF` does so for the rules that you change.",
            count(self.rules, "rule")
        ));
        if !self.tasks.is_empty() || self.evals.is_empty() {
            document.next("prove that the checks can pass and fail", "prunecheck score");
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
        let lines = [
            self.pack.as_ref().map(|pack| format!("The task {} is new, in {pack}. Make its checks say what should have happened.", self.task)),
            Some(match self.fails.is_empty() {
                true => "It passes every check. If it shows a miss, add the check that it breaks, and name that under `fails:`.".into(),
                false => format!("It must fail: {}.", self.fails.join(", ")),
            }),
            (!self.undecided.is_empty()).then(|| format!("The log cannot decide {}; the fixture holds only what it shows.", self.undecided.join(", "))),
            Some("Paths are made relative, and what looks like a secret is removed. Read it before you commit it.".into()),
        ];
        document.bullets("", lines.into_iter().flatten(), 9);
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
