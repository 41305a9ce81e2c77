//! `--dry-run`, in words.

use super::{Document, Report, Table, Tone, cell, percent};
use crate::run::runner::Forecast;
use crate::support::text::{count, thousands};

fn duration(seconds: f64) -> String {
    match seconds {
        ..90.0 => format!("about {}", count(seconds.ceil() as usize, "second")),
        ..5400.0 => format!("about {:.0} minutes", seconds / 60.0),
        _ => format!("about {:.1} hours", seconds / 3600.0),
    }
}

fn drop_of(share: Option<f64>) -> String {
    match share {
        Some(share) => format!("a drop of {:.0} points", share * 100.0),
        None => "no drop, however large,".into(),
    }
}

impl Forecast {
    fn about_samples(&self) -> String {
        let first = thousands(self.samples.first_rounds as u64);
        if self.samples.first_rounds == self.samples.most {
            return format!("Samples: {first}.");
        }
        let expected = thousands(self.samples.expected as u64);
        let most = thousands(self.samples.most as u64);
        let basis = if self.kind.is_ablation() {
            "(as the same search took before, or else simulated)"
        } else {
            "if nothing has changed (simulated)"
        };
        format!("Samples: {first} at first, about {expected} in all {basis}, and at most {most}.")
    }

    fn about_time_and_money(&self) -> Vec<String> {
        let from = format!("going by {}", count(self.earlier_samples, "earlier sample"));
        let time = match self.seconds.map(duration) {
            Some(time) => format!(
                "Time: {time} at {} at a time, {from}, once workspaces are set up.",
                self.jobs
            ),
            None => "Time: unknown, until this provider has had a run.".into(),
        };
        let cost = match self.cost {
            Some(cost) => format!("Cost: about ${cost:.2}, {from}."),
            None => "Cost: unknown, until a run has recorded one.".into(),
        };
        let mut lines = vec![time, cost];
        if self.samples.stored > 0 {
            lines.push(format!(
                "That leaves out the {} already stored.",
                count(self.samples.stored, "sample")
            ));
        }
        lines.extend(self.payers.iter().cloned());
        lines
    }

    fn about_power(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some(drop) = &self.detectable_drop {
            lines.push(format!(
                "Four times in five, this plan catches {} in one check, and {} in every check at once (simulated, from each \
                 check's earlier pass rate or else 95%). Raise `--samples` to catch smaller ones.",
                drop_of(drop.task),
                drop_of(drop.pack)
            ));
        }
        if let Some([low, high]) = self.threshold_zone.map(|zone| zone.map(percent)) {
            lines.push(format!(
                "A true pass rate between {low} and {high} may meet the threshold or not."
            ));
        }
        lines
    }
}

impl Report for Forecast {
    fn document(&self) -> Document {
        let tasks = count(self.tasks, "task");
        let checks = count(self.checks, "check");
        let base = cell(self.base_provider.as_ref().map(|name| format!("{name} against ")));
        let title = format!(
            "Dry run of {tasks} and {checks} with {base}{}: nothing was spent",
            self.provider
        );
        let mut document = Document::headline(Tone::Good, title);
        let mut lines = vec![self.about_samples()];
        lines.extend(self.about_time_and_money());
        lines.extend(self.about_power());
        document.bullets("", lines, usize::MAX);
        document.text("To start, run the same command without `--dry-run`.");
        document
    }

    fn rows(&self) -> Table {
        let drop = self.detectable_drop.as_ref();
        let row = vec![
            self.samples.first_rounds.to_string(),
            self.samples.expected.to_string(),
            self.samples.most.to_string(),
            cell(self.seconds),
            cell(self.cost),
            cell(drop.and_then(|drop| drop.task)),
            cell(drop.and_then(|drop| drop.pack)),
        ];
        Table::new(
            ["first_rounds", "expected", "most", "seconds", "cost", "task_drop", "pack_drop"],
            [row],
        )
    }
}
