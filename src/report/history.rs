//! `history`, in words.

use super::chart::{Trend, TrendPoint};
use super::commands::run_argument;
use super::{Block, Document, Report, Table, Tone, amount, cell, percent, signed_percent, word};
use crate::model::instructions::describe_ref;
use crate::run::results::Measure;
use crate::run::results::history::{History, Point};
use crate::statistics::RuleStatus;
use crate::statistics::counts::Count;
use crate::support::{path, text};

const MEASURES_SHOWN: [Measure; 4] =
    [Measure::Turns, Measure::InputTokens, Measure::Cost, Measure::Seconds];
/// The tables of rules and checks show this many of the latest runs.
const RECENT_RUNS: usize = 8;

impl Point {
    fn changes(&self, separator: &str) -> String {
        self.changed.iter().map(word).collect::<Vec<_>>().join(separator)
    }

    pub(super) fn describe(&self) -> String {
        describe_ref(&self.label, self.commit.as_deref(), self.on_commit.as_deref())
    }

    fn rate_row(&self) -> Vec<String> {
        let range = self.interval.map(percent).join(" to ");
        vec![
            path::name(&self.run).into(),
            self.describe(),
            self.count.to_string(),
            cell(self.rate.map(|rate| format!("{} ({range})", percent(rate)))),
            word(&self.verdict).replace('-', " "),
            self.changes(", "),
        ]
    }

    fn effort_row(&self) -> Vec<String> {
        let mut row = vec![path::name(&self.run).into(), text::thousands(self.always_loaded_bytes)];
        for measure in MEASURES_SHOWN {
            let change = self.effort_change.get(&measure);
            let change = cell(change.map(|change| format!(" ({})", signed_percent(*change))));
            row.push(cell(self.effort.get(&measure).map(|level| amount(*level) + &change)));
        }
        row
    }

    fn plain_row(&self) -> Vec<String> {
        let mut row = vec![
            self.run.clone(),
            self.started.to_string(),
            self.label.clone(),
            self.provider.clone(),
            cell(self.version.as_ref()),
            text::list(&self.models, usize::MAX),
            word(&self.verdict),
            self.count.passed.to_string(),
            self.count.scored.to_string(),
            cell(self.rate),
            self.always_loaded_bytes.to_string(),
            self.changes(" "),
            self.simulated.to_string(),
        ];
        row.extend(Measure::ALL.map(|measure| cell(self.effort.get(&measure))));
        row.extend([&self.commit, &self.on_commit].map(|commit| cell(commit.as_ref())));
        row
    }
}

impl Report for History {
    fn document(&self) -> Document {
        let Some(last) = self.runs.last() else {
            let mut document = Document::headline(Tone::Unsure, "There are no stored runs to show");
            self.add_what_is_apart(&mut document);
            document.next("see what one would take", "prunecheck run --dry-run");
            return document;
        };
        let mut document = self.opening(last);
        document.text(
            "Each row is the version that a run tested, or in a comparison the later one: its first rounds, \
             scored with today's checks, with tasks weighed equally.",
        );
        document.0.extend(self.trends());
        let header = ["run", "version", "passed", "rate (95% interval)", "verdict", "what changed"];
        document.table(
            "Pass rate",
            Table::new(header, self.runs.iter().map(Point::rate_row)),
            usize::MAX,
        );
        let measures = MEASURES_SHOWN.map(|measure| word(&measure).replace('_', " "));
        let header = ["run".into(), "bytes".into()].into_iter().chain(measures);
        document.table(
            "Effort per passing sample (and its change on the same tasks, if the run before had them all)",
            Table::new(header, self.runs.iter().map(Point::effort_row)),
            usize::MAX,
        );
        document.table("Rules that did not always hold", self.shaky_rules(), 20);
        document.table("Checks with a recent failure", self.shaky_checks(), 20);
        self.add_what_is_apart(&mut document);
        if self.earlier > 0 {
            document.text(format!(
                "`--last` shows more: there are {}.",
                text::count(self.earlier, "older run")
            ));
        }
        document.text("Separate runs are not interleaved, so a difference between two of them is a lead and not a verdict.");
        self.add_way_to_test_a_drift(&mut document);
        document.next("read the latest", format!("prunecheck report {}", run_argument(&last.run)));
        document
    }

    fn rows(&self) -> Table {
        let names = "run started ref provider version models verdict passed scored rate bytes changed simulated";
        let mut header: Vec<String> = names.split(' ').map(String::from).collect();
        header.extend(Measure::ALL.iter().map(word));
        header.extend(["commit".into(), "on_commit".into()]);
        Table::new(header, self.runs.iter().map(Point::plain_row))
    }
}

impl History {
    fn trends(&self) -> impl Iterator<Item = Block> {
        let mut rate = self.trend("Pass rate, with its 95% interval; times are UTC", |it| it.rate);
        rate.is_rate = true;
        for (dot, point) in
            rate.points.iter_mut().zip(self.runs.iter().filter(|it| it.rate.is_some()))
        {
            dot.range = Some(point.interval);
            dot.mark =
                (!point.changed.is_empty()).then(|| format!("changed {}", point.changes(", ")));
        }
        let bytes = self.trend("Bytes always loaded", |it| Some(it.always_loaded_bytes as f64));
        let tokens = self.trend("Input tokens per passing sample", |it| {
            it.effort.get(&Measure::InputTokens).copied()
        });
        [rate, bytes, tokens].into_iter().filter(|trend| !trend.points.is_empty()).map(Block::Trend)
    }

    fn trend(&self, title: &str, value: impl Fn(&Point) -> Option<f64>) -> Trend {
        let dots = self.runs.iter().filter_map(|point| {
            let name = point.describe();
            Some(TrendPoint {
                at: point.started,
                value: value(point)?,
                range: None,
                name,
                mark: None,
            })
        });
        Trend { title: title.into(), is_rate: false, points: dots.collect() }
    }

    fn shaky_rules(&self) -> Table {
        let mut rows = Vec::new();
        for rule in &self.rules {
            let statuses = recent(&rule.statuses);
            if statuses.iter().flatten().any(|status| *status != RuleStatus::Held) {
                let place = format!("{}:{}", rule.file, rule.line);
                rows.push(vec![place, text::excerpt(&rule.text, 60), trail(statuses, word)]);
            }
        }
        Table::new(["place", "rule", "oldest to newest"], rows)
    }

    fn shaky_checks(&self) -> Table {
        let mut rows = Vec::new();
        for check in &self.checks {
            let counts = recent(&check.counts);
            if counts.iter().flatten().any(|count| count.failed() > 0) {
                rows.push(vec![check.name.clone(), trail(counts, Count::to_string)]);
            }
        }
        Table::new(["check", "passes, oldest to newest"], rows)
    }

    fn add_what_is_apart(&self, document: &mut Document) {
        let apart = &self.apart;
        let mut lines = Vec::new();
        for (kind, counts) in [
            ("provider", &apart.other_providers),
            ("model", &apart.other_models),
            ("branch", &apart.other_branches),
        ] {
            for (name, runs) in counts {
                let runs = text::count(*runs, "run");
                lines.push(format!(
                    "{runs} of another {kind}: `--{kind} {}` shows that.",
                    text::quote(name)
                ));
            }
        }
        if apart.subsets > 0 {
            let runs = text::count(apart.subsets, "run");
            lines.push(format!(
                "{runs} of only some tasks: `--task` or `--pack` shows the history of those."
            ));
        }
        if apart.older_commits > 0 {
            let runs = text::count(apart.older_commits, "run");
            lines.push(format!(
                "{runs} that went back to an older commit: `--branch COMMIT` shows the history up to one."
            ));
        }
        document.bullets("Kept apart", lines, 10);
    }
}

fn recent<T>(entries: &[T]) -> &[T] {
    &entries[entries.len().saturating_sub(RECENT_RUNS)..]
}

/// The entries side by side, with a dash for a run that has none.
fn trail<T>(entries: &[Option<T>], shown: impl Fn(&T) -> String) -> String {
    let words = entries.iter().map(|entry| entry.as_ref().map_or("-".into(), &shown));
    words.collect::<Vec<_>>().join("  ")
}
