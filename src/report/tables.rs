//! The tables of a comparison: its arms, its tasks and their effort.

use super::comparison::count;
use super::{Document, Table, amount, cell, percent, word};
use crate::compare::{ArmResult, Comparison, Need, Shift, Tally, TaskResult};
use crate::stats::Count;
use crate::text;

impl Comparison {
    pub(super) fn arms(&self) -> Table {
        let row = |(role, arm): (&str, Option<&ArmResult>)| {
            let arm = arm?;
            let rate = arm.rate.map(|rate| {
                format!(
                    "{} ({} to {})",
                    percent(rate),
                    percent(arm.interval[0]),
                    percent(arm.interval[1])
                )
            });
            let passed = format!("{}/{}", arm.passed, arm.scored);
            Some(vec![
                role.into(),
                arm.label.clone(),
                passed,
                cell(rate),
                arm.errors.to_string(),
                text::thousands(arm.always_loaded_bytes),
            ])
        };
        let arms = [
            ("base", self.base.as_ref()),
            ("head", Some(&self.head)),
            ("none", self.none.as_ref()),
        ];
        Table::new(
            ["arm", "ref", "first rounds", "rate (95% interval)", "errors", "bytes loaded"],
            arms.into_iter().filter_map(row),
        )
    }

    pub(super) fn tallies(&self, task: &TaskResult) -> impl Iterator<Item = String> {
        let shown = |tally: Option<&Tally>| match tally {
            Some(tally) if tally.scored > 0 => {
                format!("{}{}", count(tally), if tally.meets_threshold { "" } else { "*" })
            }
            Some(_) => "-".into(),
            None => String::new(),
        };
        let compared = [task.base.as_ref(), Some(&task.head), task.none.as_ref()].map(|tally| {
            match task.compared {
                true => shown(tally),
                false => cell(tally.map(|_| "-")),
            }
        });
        compared.into_iter().chain([shown(task.head_only.as_ref())])
    }

    pub(super) fn task_table(&self) -> Table {
        let row = |task: &TaskResult| {
            let failing = task
                .checks
                .iter()
                .filter(|check| check.head.failed() + check.base.map_or(0, Count::failed) > 0);
            let rates = failing.map(|check| {
                format!(
                    "{} {}{}",
                    check.name,
                    cell(check.base.map(|base| format!("{base}→"))),
                    check.head
                )
            });
            let need = task.need.map(|need| match need {
                Need::RuleWorks => "the rule works",
                Need::NeverNeeded => "passes without",
                Need::Unclear => "unclear",
            });
            let rest = [word(&task.verdict).replace('-', " "), cell(need), text::list(rates, 3)];
            [task.name()].into_iter().chain(self.tallies(task)).chain(rest).collect()
        };
        let header = [
            "task",
            "base",
            "head",
            "none",
            "head-only",
            "verdict",
            "instructions",
            "checks that failed (passes)",
        ];
        Table::new(header, self.by_urgency().into_iter().map(row))
    }

    pub(super) fn effort_section(&self, document: &mut Document) {
        let mut rows = Vec::new();
        for attempts in &self.effort_per_attempt {
            rows.push(effort_row(attempts, "attempt"));
            let passes = self.effort.iter().find(|shift| shift.measure == attempts.measure);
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
        document.table("Effort, compared task by task", Table::new(header, rows), 20);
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

fn effort_row(shift: &Shift, per: &str) -> Vec<String> {
    let signed = |change: f64| format!("{:+.0}%", (change * 100.0).round() + 0.0);
    let range = match shift.interval {
        [Some(low), high] => format!("{} to {}", signed(low), high.map_or("any".into(), signed)),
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
        signed(shift.change),
        range,
        reading.into(),
    ]
}
