//! `--dry-run`, in words.

use super::{Document, Report, Table, Tone, cell, percent};
use crate::runner::Forecast;
use crate::text::{count, thousands};

fn duration(seconds: f64) -> String {
    match seconds {
        ..90.0 => format!("about {}", count(seconds.ceil() as usize, "second")),
        ..5400.0 => format!("about {:.0} minutes", seconds / 60.0),
        _ => format!("about {:.1} hours", seconds / 3600.0),
    }
}

impl Report for Forecast {
    fn document(&self) -> Document {
        let mut document = Document::headline(
            Tone::Good,
            format!(
                "Dry run of {} with {}: nothing was spent",
                count(self.tasks, "task"),
                self.provider
            ),
        );
        let [first, expected, most] =
            [self.samples.first_rounds, self.samples.expected, self.samples.most]
                .map(|n| thousands(n as u64));
        let from = format!("going by {}", count(self.earlier_samples, "earlier sample"));
        let mut lines = vec![
            match first == most {
                true => format!("Samples: {first}."),
                false => format!(
                    "Samples: {first} at first, about {expected} in all if nothing has changed (simulated), and at most {most}."
                ),
            },
            self.seconds.map_or(
                "Time: unknown, until this provider has had a run.".into(),
                |seconds| {
                    format!(
                        "Time: {} at {} at a time, {from}, once workspaces are set up.",
                        duration(seconds),
                        self.jobs
                    )
                },
            ),
            self.cost.map_or("Cost: unknown, until a run has recorded one.".into(), |cost| {
                format!("Cost: about ${cost:.2}, {from}.")
            }),
        ];
        lines.extend((self.samples.stored > 0).then(|| {
            format!("That leaves out the {} already stored.", count(self.samples.stored, "sample"))
        }));
        lines.extend(self.payer.iter().map(|payer| format!("Paid for by {payer}.")));
        if let Some(drop) = &self.detectable_drop {
            let size = |drop: Option<f64>| {
                drop.map_or("no drop, however large,".into(), |drop| {
                    format!("a drop of {:.0} points", drop * 100.0)
                })
            };
            lines.push(format!(
                "Four times in five, this plan catches {} in one task, and {} in every task at once (simulated, from earlier \
                 pass rates or else 95%). Raise `--samples` to catch smaller ones.",
                size(drop.task),
                size(drop.pack)
            ));
        }
        lines.extend(self.threshold_zone.map(|[low, high]| {
            format!(
                "A true pass rate between {} and {} may meet the threshold or not.",
                percent(low),
                percent(high)
            )
        }));
        document.bullets("", lines, 10);
        document.text("To start, run the same command without `--dry-run`.");
        document
    }

    fn rows(&self) -> Table {
        let drop = self.detectable_drop.as_ref();
        let samples = [self.samples.first_rounds, self.samples.expected, self.samples.most]
            .map(|n| n.to_string());
        let figures = [
            self.seconds,
            self.cost,
            drop.and_then(|drop| drop.task),
            drop.and_then(|drop| drop.pack),
        ]
        .map(cell);
        Table::new(
            ["first_rounds", "expected", "most", "seconds", "cost", "task_drop", "pack_drop"],
            [[&samples[..], &figures].concat()],
        )
    }
}
