//! `history`, in words.

use super::{Block, Document, Report, Table, Tone, Trend, TrendPoint, amount, cell, percent, word};
use crate::compare::Measure;
use crate::compare::history::{History, Point};
use crate::{path, text};

fn changed(point: &Point, separator: &str) -> String {
    point.changed.iter().map(word).collect::<Vec<_>>().join(separator)
}

impl Report for History {
    fn document(&self) -> Document {
        let Some(last) = self.runs.last() else {
            let mut document = Document::headline(Tone::Unsure, "There are no stored runs to show");
            document.next("make one", "prunecheck run");
            return document;
        };
        let simulated = if self.runs.iter().any(|point| point.simulated) {
            " (with a simulated agent)"
        } else {
            ""
        };
        let mut document = Document::headline(
            Tone::Good,
            format!("History of {}{simulated}", text::count(self.runs.len(), "run")),
        );
        document.text("Each row is a run's head arm: its first rounds, scored with today's checks, with tasks weighed equally.");
        let trend = |title: &str, value: &dyn Fn(&Point) -> Option<f64>, is_rate: bool| {
            let point = |point: &Point| {
                let note = if point.changed.is_empty() {
                    String::new()
                } else {
                    format!("Changed: {}.", changed(point, ", "))
                };
                let (label, range) = (
                    point.started.strftime("%Y-%m-%d %H:%M").to_string(),
                    is_rate.then_some(point.interval),
                );
                Some(TrendPoint {
                    label,
                    value: value(point)?,
                    range,
                    marked: !note.is_empty(),
                    note,
                })
            };
            let points: Vec<TrendPoint> = self.runs.iter().filter_map(point).collect();
            (!points.is_empty())
                .then(|| Block::Trend(Trend { title: title.into(), is_rate, points }))
        };
        document.0.extend(trend(
            "Pass rate, with its 95% interval; a dashed line marks a change of conditions",
            &|point| point.rate,
            true,
        ));
        document.0.extend(trend(
            "Bytes always loaded",
            &|point| Some(point.always_loaded_bytes as f64),
            false,
        ));
        document.0.extend(trend(
            "Input tokens per passing sample",
            &|point| point.effort.get(&Measure::InputTokens).copied(),
            false,
        ));
        let rate = |point: &Point| {
            let range = point.interval.map(percent).join(" to ");
            vec![
                path::name(&point.run).into(),
                point.count.to_string(),
                cell(point.rate.map(|rate| format!("{} ({range})", percent(rate)))),
            ]
        };
        let rates = self.runs.iter().map(|point| {
            [rate(point), vec![word(&point.verdict).replace('-', " "), changed(point, ", ")]]
                .concat()
        });
        document.table(
            "Pass rate",
            Table::new(["run", "passed", "rate (95% interval)", "verdict", "what changed"], rates),
            usize::MAX,
        );
        let measures = [Measure::Turns, Measure::InputTokens, Measure::Cost, Measure::Seconds];
        let effort = |point: &Point| {
            let change = |name: Measure| {
                cell(
                    point
                        .effort_change
                        .get(&name)
                        .map(|change| format!(" ({:+.0}%)", (change * 100.0).round() + 0.0)),
                )
            };
            let figures = measures.map(|name| {
                cell(
                    point
                        .effort
                        .get(&name)
                        .map(|level| format!("{}{}", amount(*level), change(name))),
                )
            });
            [
                &[path::name(&point.run).into(), text::thousands(point.always_loaded_bytes)][..],
                &figures,
            ]
            .concat()
        };
        let header = ["run".into(), "bytes".into()]
            .into_iter()
            .chain(measures.iter().map(word))
            .map(|name| name.replace('_', " "));
        document.table(
            "Effort per passing sample (and its change on the same tasks, if the run before had them all)",
            Table::new(header, self.runs.iter().map(effort)),
            usize::MAX,
        );
        let recent = &self.runs[self.runs.len().saturating_sub(8)..];
        let trail = |task: &String| {
            recent
                .iter()
                .map(|point| point.tasks.get(task).map_or("-".into(), ToString::to_string))
                .collect::<Vec<_>>()
                .join("  ")
        };
        let shaky = last.tasks.keys().filter(|task| {
            recent
                .iter()
                .any(|point| point.tasks.get(*task).is_some_and(|count| count.failed() > 0))
        });
        document.table(
            "Tasks with a recent failure",
            Table::new(
                ["task", "oldest to newest"],
                shaky.map(|task| vec![task.clone(), trail(task)]),
            ),
            30,
        );
        if self.earlier > 0 {
            document.text(format!(
                "`--last` shows more: there are {}.",
                text::count(self.earlier, "older run")
            ));
        }
        document.text("Separate runs are not interleaved, so a difference between two of them is a lead and not a verdict.");
        document.next(
            "read the latest",
            format!("prunecheck report {}", text::quote(path::name(&last.run))),
        );
        document
    }

    fn rows(&self) -> Table {
        let row = |point: &Point| {
            let models = text::list(&point.models, 9);
            let about = [
                point.run.clone(),
                point.started.to_string(),
                point.label.clone(),
                point.provider.clone(),
                cell(point.version.as_ref()),
                models,
            ];
            let result = [
                word(&point.verdict),
                point.count.passed.to_string(),
                point.count.scored.to_string(),
                cell(point.rate),
            ];
            let rest = [
                point.always_loaded_bytes.to_string(),
                changed(point, " "),
                point.simulated.to_string(),
            ];
            [&about[..], &result, &rest, &Measure::ALL.map(|name| cell(point.effort.get(&name)))]
                .concat()
        };
        let header = "run started ref provider version models verdict passed scored rate bytes changed simulated".split(' ').map(String::from).chain(Measure::ALL.iter().map(word));
        Table::new(header, self.runs.iter().map(row))
    }
}
