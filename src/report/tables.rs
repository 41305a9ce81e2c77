//! The tables of a comparison: its versions, its tasks and their effort.

use super::{Document, Table, amount, cell, percent, signed_percent, word};
use crate::run::results::{ArmResult, Comparison, Need, Shift, Tally, TaskResult};
use crate::statistics::counts::Count;
use crate::support::text;

impl Comparison {
    pub(super) fn versions(&self) -> Table {
        let arms = [
            ("base", self.base.as_ref()),
            ("head", Some(&self.head)),
            ("none", self.none.as_ref()),
        ];
        let rows = arms
            .into_iter()
            .filter_map(|(role, arm)| Some(version_row(role, arm?, self.counts_checks())));
        Table::new(
            [
                "version",
                "ref",
                "first rounds",
                "rate (95% interval)",
                "checks passed",
                "errors",
                "bytes loaded",
            ],
            rows,
        )
    }

    /// A task's counts at base, at head, with no instructions, and on new routes.
    pub(super) fn tallies(&self, task: &TaskResult) -> impl Iterator<Item = String> {
        let compared = [task.base.as_ref(), Some(&task.head), task.none.as_ref()];
        let compared = compared
            .map(|it| cell(it.map(|it| if task.compared { marked(it) } else { "-".into() })));
        compared.into_iter().chain([cell(task.head_only.as_ref().map(marked))])
    }

    pub(super) fn task_table(&self) -> Table {
        let rows = self.by_urgency().into_iter().map(|task| {
            let mut row = vec![task.name()];
            row.extend(self.tallies(task));
            row.push(word(&task.verdict).replace('-', " "));
            row.push(cell(task.need.map(Need::in_words)));
            row.push(failing_checks(task));
            row
        });
        let header = "task|base|head|none|new routes|verdict|with no instructions|checks that failed (passes)";
        Table::new(header.split('|'), rows)
    }

    pub(super) fn effort_section(&self, document: &mut Document) {
        let mut rows = Vec::new();
        for attempts in &self.effort_per_attempt {
            let passes = self.effort.iter().find(|shift| shift.measure == attempts.measure);
            if passes.is_some_and(|passes| effort_row(passes, "") == effort_row(attempts, "")) {
                rows.push(effort_row(attempts, "either"));
                continue;
            }
            rows.push(effort_row(attempts, "attempt"));
            rows.extend(passes.map(|it| effort_row(it, "pass")));
        }
        let header = [
            "measure",
            "per",
            "tasks",
            "base",
            "head",
            "change",
            "joint 95% interval",
            "difference",
        ];
        document.table(
            "Effort per attempt and per pass, compared task by task",
            Table::new(header, rows),
            20,
        );
        let habits = self.commands.iter().map(|habit| {
            vec![habit.command.clone(), format!("{:.1}", habit.base), format!("{:.1}", habit.head)]
        });
        document.table(
            "Commands whose use changed most",
            Table::new(["runs per sample", "base", "head"], habits),
            5,
        );
    }
}

fn version_row(role: &str, arm: &ArmResult, counts_checks: bool) -> Vec<String> {
    let range = arm.interval.map(percent).join(" to ");
    vec![
        role.into(),
        arm.label.clone(),
        format!("{}/{}", arm.passed, arm.scored),
        cell(arm.rate.map(|rate| format!("{} ({range})", percent(rate)))),
        cell(counts_checks.then_some(arm.checks.count)),
        arm.errors.to_string(),
        text::thousands(arm.always_loaded_bytes),
    ]
}

/// With a star if it is under the threshold.
fn marked(tally: &Tally) -> String {
    match tally.scored {
        0 => "-".into(),
        _ if tally.meets_threshold => tally.count().to_string(),
        _ => format!("{}*", tally.count()),
    }
}

fn failing_checks(task: &TaskResult) -> String {
    let failing =
        task.checks.iter().filter(|it| it.head.failed() + it.base.map_or(0, Count::failed) > 0);
    let counts = failing.map(|it| {
        format!("{} {}{}", it.name, cell(it.base.map(|base| format!("{base}→"))), it.head)
    });
    text::list(counts, usize::MAX)
}

fn effort_row(shift: &Shift, per: &str) -> Vec<String> {
    let range = match shift.interval {
        [Some(low), high] => {
            format!("{} to {}", signed_percent(low), high.map_or("any".into(), signed_percent))
        }
        _ => "no spread".into(),
    };
    let reading = match shift.detected {
        true if shift.change < 0.0 => "less",
        true => "more",
        false => "not detected",
    };
    vec![
        word(&shift.measure).replace('_', " "),
        per.into(),
        shift.tasks.to_string(),
        amount(shift.base),
        amount(shift.head),
        signed_percent(shift.change),
        range,
        reading.into(),
    ]
}
