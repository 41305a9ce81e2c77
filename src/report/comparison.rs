//! The result of `compare` and `run` in each form: the verdict first, and the next command last.

use super::{Block, Case, Document, Report, Status, Table, cell, word};
use crate::model::instructions::describe_ref;
use crate::run::results::{ArmResult, Comparison, ProviderResult, Tally, TaskResult};
use crate::statistics::{Design, TaskVerdict};
use crate::support::text;

impl Report for Comparison {
    fn document(&self) -> Document {
        let mut document = self.opening();
        self.add_rules(&mut document);
        self.add_task_table(&mut document);
        self.add_background(&mut document);
        self.next_steps(&mut document);
        document
    }

    fn cases(&self) -> Vec<Case> {
        let simulated = if self.is_simulated() { " (simulated agent)" } else { "" };
        let mut sentences = vec![format!("{}{simulated}.", word(&self.verdict)), self.finding()];
        sentences.extend(self.earlier_regression());
        sentences.extend(self.control());
        sentences.extend(self.limit_of_the_affected());
        sentences.extend(self.incomplete.iter().map(|gap| format!("Incomplete: {gap}.")));
        let whole = Case::new("prunecheck", "verdict", self.tone().into(), sentences.join(" "));
        [whole].into_iter().chain(self.tasks.iter().map(case)).collect()
    }

    fn rows(&self) -> Table {
        let header = "pack id verdict threshold base_passed base_scored base_errors head_passed head_scored head_errors \
                      head_only_passed head_only_scored head_only_errors difference low high p_drop failing_check \
                      run_verdict simulated none_passed none_scored none_errors need";
        Table::new(header.split_whitespace(), self.tasks.iter().map(|task| self.row(task)))
    }
}

fn case(task: &TaskResult) -> Case {
    let status = match task.verdict {
        TaskVerdict::Regression | TaskVerdict::BelowThreshold => Status::Failed,
        verdict if verdict.passes() => Status::Passed,
        _ => Status::NoVerdict,
    };
    let mut sentences = vec![format!("{}.", word(&task.verdict))];
    sentences.extend(task.describe_failure());
    sentences.extend(task.need.map(|need| format!("With no instructions: {}.", need.in_words())));
    Case::new(&task.pack, &task.id, status, sentences.join(" "))
}

fn figures(tally: Option<&Tally>) -> [String; 3] {
    [tally.map(|it| it.passed), tally.map(|it| it.scored), tally.map(|it| it.errors)].map(cell)
}

impl Comparison {
    /// For the demo, which shows several.
    pub fn in_brief(&self) -> Document {
        let mut document = self.opening();
        self.add_task_table(&mut document);
        document.bullets("What this run can show", self.reach(), usize::MAX);
        document
    }

    fn row(&self, task: &TaskResult) -> Vec<String> {
        let mut row = vec![task.pack.clone(), task.id.clone(), word(&task.verdict)];
        row.push(task.threshold.to_string());
        for tally in [task.base.as_ref(), Some(&task.head), task.head_only.as_ref()] {
            row.extend(figures(tally));
        }
        row.extend(match &task.difference {
            Some(it) => {
                [it.estimate, it.interval[0], it.interval[1], it.p_drop].map(|n| n.to_string())
            }
            None => Default::default(),
        });
        row.push(cell(task.failure.as_ref().map(|failure| &failure.check)));
        row.extend([word(&self.verdict), self.is_simulated().to_string()]);
        row.extend(figures(task.none.as_ref()));
        row.push(cell(task.need.as_ref().map(word)));
        row
    }

    pub(super) fn add_rules(&self, document: &mut Document) {
        self.rules.add_the_changed(document);
        let heading = if self.base.is_some() && self.base_provider.is_none() {
            "Tested rules that did not change"
        } else {
            "Tested rules"
        };
        self.rules.add_the_kept(document, heading);
    }

    fn add_task_table(&self, document: &mut Document) {
        let urgent = self.tasks.iter().filter(|task| !task.verdict.passes()).count();
        document.table("Tasks", self.task_table(), urgent.clamp(60, 200));
        if self.tasks.iter().any(|task| self.tallies(task).any(|tally| tally.ends_with('*'))) {
            let caution =
                if self.base.is_some() { " That is a score, and no test of change." } else { "" };
            document.text(format!("* Under the task's threshold.{caution}"));
        }
        document.0.extend(self.new_routes().map(Block::Text));
    }

    pub(super) fn new_routes(&self) -> Option<String> {
        let text = "A new route leads to a document that only head sends the agent to. Base cannot be expected \
                    to follow it, so its checks are held to the threshold, and not compared.";
        self.tasks.iter().any(|task| task.head_only.is_some()).then(|| text.into())
    }

    /// Everything after the tasks: limits, figures, errors, and where the run came from.
    pub(super) fn add_background(&self, document: &mut Document) {
        document.bullets("What this run can show", self.reach(), usize::MAX);
        document.table("Pass rates", self.versions(), usize::MAX);
        super::behaviour::sections(self, document);
        self.effort_section(document);
        let errors = self.errors.iter().map(|it| {
            format!("{} in {} (see sample {}): {}", it.count, it.arm, it.sample, it.message)
        });
        document.bullets("Errors, which are not counted as failures", errors, 5);
        document.bullets("Notes", self.notes.iter().cloned(), usize::MAX);
        document.text(self.provenance());
    }

    pub(super) fn by_urgency(&self) -> Vec<&TaskResult> {
        let mut tasks: Vec<&TaskResult> = self.tasks.iter().collect();
        tasks.sort_by_key(|task| task.urgency());
        tasks
    }

    fn provenance(&self) -> String {
        let design = match self.design {
            Design::Fixed => "fixed design".into(),
            _ => format!("{} of them follow-up", self.follow_up_samples),
        };
        // A model call that was under way when its sample stopped reports nothing.
        let bound = if self.samples_stopped > 0 { "at least " } else { "" };
        let cost = cell(self.cost.map(|cost| format!(", {bound}${cost:.2}")));
        let samples = text::count(self.samples_run, "sample");
        format!("{samples}, {design}{cost}. Seed {}; stored in {}.", self.seed, self.run)
    }
}

impl ArmResult {
    pub(super) fn describe(&self) -> String {
        describe_ref(&self.label, self.commit.as_deref(), self.on_commit.as_deref())
    }
}

impl ProviderResult {
    /// Its name, its version and the models that served it.
    pub(super) fn describe(&self) -> String {
        let version = cell(self.version.as_ref().map(|version| format!(" {version}")));
        match self.models.is_empty() {
            true => format!("{}{version}", self.name),
            false => format!("{}{version} ({})", self.name, self.models.join(", ")),
        }
    }
}
