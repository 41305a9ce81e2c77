//! A value over time, laid out in percent of its box, so that it fits any width and its text keeps its size.

use super::{amount, percent};
use jiff::Timestamp;

/// More marks than letters go unlabelled.
const LETTERS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
/// Labels nearer than this, in percent of the width, take turns at three heights.
const CROWDED: f64 = 5.0;

#[derive(Debug, Clone)]
pub struct Trend {
    pub title: String,
    pub is_rate: bool,
    /// Oldest first.
    pub points: Vec<TrendPoint>,
}

#[derive(Debug, Clone)]
pub struct TrendPoint {
    pub at: Timestamp,
    pub value: f64,
    pub range: Option<[f64; 2]>,
    /// What it is, such as a commit.
    pub name: String,
    /// What happened here, if it is worth a mark.
    pub mark: Option<String>,
}

pub struct Chart {
    pub dots: Vec<Dot>,
    /// Each with its place and its text.
    pub levels: [(f64, String); 3],
    pub times: Vec<(f64, String)>,
    pub marks: Vec<Mark>,
}

pub struct Dot {
    pub x: f64,
    pub y: f64,
    pub range: Option<[f64; 2]>,
    pub title: String,
}

pub struct Mark {
    pub x: f64,
    pub letter: char,
    /// Pixels above the box.
    pub lift: usize,
    pub legend: String,
}

fn rounded(share: f64) -> f64 {
    (share * 1000.0).round() / 10.0
}

impl Trend {
    pub fn chart(&self) -> Chart {
        let values = self.points.iter().map(|point| point.value);
        let top = if self.is_rate { 1.0 } else { values.fold(1e-9, f64::max) };
        let y = |value: f64| rounded(1.0 - value / top);
        let shown = |value: f64| match value {
            _ if self.is_rate => percent(value),
            0.0 => "0".into(),
            _ => amount(value),
        };
        let axis = TimeAxis::of(&self.points);
        let mut dots = Vec::new();
        for point in &self.points {
            dots.push(Dot {
                x: axis.place(point.at),
                y: y(point.value),
                range: point.range.map(|range| range.map(y)),
                title: format!("{}, {}: {}", axis.label(point.at), point.name, shown(point.value)),
            });
        }
        Chart {
            dots,
            levels: [0.0, 0.5, 1.0].map(|share| (y(top * share), shown(top * share))),
            times: axis.ticks(),
            marks: self.marks(&axis),
        }
    }

    /// The latest, if there are more than letters.
    fn marks(&self, axis: &TimeAxis) -> Vec<Mark> {
        let marked: Vec<_> =
            self.points.iter().filter_map(|it| Some((it, it.mark.as_ref()?))).collect();
        let latest = &marked[marked.len().saturating_sub(LETTERS.len())..];
        let mut marks: Vec<Mark> = Vec::new();
        for ((point, what), letter) in latest.iter().zip(LETTERS.chars()) {
            let x = axis.place(point.at);
            let neighbour = marks.last().filter(|last| x - last.x < CROWDED);
            marks.push(Mark {
                x,
                letter,
                lift: neighbour.map_or(0, |last| (last.lift + 12) % 36),
                legend: format!("{}, {}: {what}", axis.label(point.at), point.name),
            });
        }
        marks
    }
}

struct TimeAxis {
    /// In seconds since 1970.
    start: i64,
    length: i64,
}

impl TimeAxis {
    fn of(points: &[TrendPoint]) -> Self {
        let seconds = || points.iter().map(|point| point.at.as_second());
        let start = seconds().min().unwrap_or(0);
        Self { start, length: seconds().max().unwrap_or(0) - start }
    }

    fn place(&self, at: Timestamp) -> f64 {
        match self.length {
            0 => 50.0,
            length => rounded((at.as_second() - self.start) as f64 / length as f64),
        }
    }

    /// In UTC, and as fine as tells the ends apart.
    fn label(&self, at: Timestamp) -> String {
        let format = match self.length {
            1..600 => "%H:%M:%S",
            600..259_200 => "%b %-d %H:%M",
            _ => "%Y-%m-%d",
        };
        at.strftime(format).to_string()
    }

    fn ticks(&self) -> Vec<(f64, String)> {
        let mut seconds = vec![self.start, self.start + self.length / 2, self.start + self.length];
        seconds.dedup();
        let times = seconds.into_iter().filter_map(|second| Timestamp::from_second(second).ok());
        times.map(|at| (self.place(at), self.label(at))).collect()
    }
}
