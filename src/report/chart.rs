//! A value from run to run, laid out in percent of its box, so that it fits any width and its text keeps its size.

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
        for (slot, point) in self.points.iter().enumerate() {
            dots.push(Dot {
                x: axis.place(slot),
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
        let marked: Vec<_> = self
            .points
            .iter()
            .enumerate()
            .filter_map(|(slot, it)| Some((slot, it, it.mark.as_ref()?)))
            .collect();
        let latest = &marked[marked.len().saturating_sub(LETTERS.len())..];
        let mut marks: Vec<Mark> = Vec::new();
        for ((slot, point, what), letter) in latest.iter().zip(LETTERS.chars()) {
            let x = axis.place(*slot);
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

/// Each point has a slot of the same width, so that runs which are close in time stay apart.
struct TimeAxis {
    times: Vec<Timestamp>,
    /// From the earliest point to the latest, in seconds.
    length: i64,
}

impl TimeAxis {
    fn of(points: &[TrendPoint]) -> Self {
        let times: Vec<Timestamp> = points.iter().map(|point| point.at).collect();
        let [first, last] =
            [times.iter().min(), times.iter().max()].map(|at| at.map_or(0, |it| it.as_second()));
        Self { times, length: last - first }
    }

    fn place(&self, slot: usize) -> f64 {
        match self.times.len() {
            0 | 1 => 50.0,
            slots => rounded(slot as f64 / (slots - 1) as f64),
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

    /// The first slot, the middle one and the last.
    fn ticks(&self) -> Vec<(f64, String)> {
        let last = self.times.len().saturating_sub(1);
        let mut slots = vec![0, last / 2, last];
        slots.dedup();
        slots
            .into_iter()
            .filter_map(|slot| Some((self.place(slot), self.label(*self.times.get(slot)?))))
            .collect()
    }
}
