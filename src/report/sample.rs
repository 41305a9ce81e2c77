//! One sample: why each check came out as it did, every step, and what it changed.

use super::document::as_code;
use super::{Block, Document, Report, Table, Tone, Weight, amount, cell};
use crate::model::outcome::State;
use crate::model::transcript::{Act, Change, Ending, Event, Transcript};
use crate::run::results::SampleView;
use crate::support::text;

/// What the samples on one page may take, in bytes once escaped.
const ROOM_ON_A_PAGE: usize = 8_000_000;
/// No step is cut shorter than this. If they still do not fit, the least telling samples go.
const SHORTEST_CUT: usize = 200;
/// The markup around a step, and around a sample.
const STEP_MARKUP: usize = 12;
const SAMPLE_MARKUP: usize = 400;

/// Samples that stand one under another on a page.
#[derive(Debug, Clone)]
pub struct Column {
    pub title: String,
    pub samples: Vec<Shown>,
}

#[derive(Debug, Clone)]
pub struct Shown {
    pub tone: Tone,
    pub title: String,
    pub is_open: bool,
    pub reasons: Vec<(Tone, String)>,
    pub steps: Vec<Step>,
    /// Each file's name, and its lines.
    pub changes: Vec<(String, String)>,
    pub cost: String,
    /// The command that prints it, if anything was cut.
    pub in_full: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Step {
    pub text: String,
    /// The checks that fail here, or are undecided.
    pub decides: Vec<String>,
}

/// With what an edit wrote, and the programs that failed in a line of several.
fn describe(event: &Event) -> String {
    let act = &event.act;
    match act {
        Act::Run { command, .. } if let Some(refusal) = event.refusal => {
            format!("run {command} ({refusal})")
        }
        _ if let Some(refusal) = event.refusal => format!("{act} ({refusal})"),
        Act::Run { seen: Some(seen), .. } => {
            let own: Vec<_> = seen.programs.iter().filter(|program| !program.indirect).collect();
            let failed =
                own.iter().filter(|it| own.len() > 1 && it.exit.is_some_and(|code| code != 0));
            failed
                .take(5)
                .fold(act.to_string(), |text, program| format!("{text}\nin it: {program}"))
        }
        Act::Edit { content, removed, .. } => format!("{act}\n{}", signed_lines(removed, content)),
        _ => act.in_full(),
    }
}

fn signed_lines(removed: &Option<String>, added: &Option<String>) -> String {
    let mut text = String::new();
    for (sign, lines) in [('-', removed), ('+', added)] {
        for line in lines.iter().flat_map(|lines| lines.lines()) {
            text += &format!("{sign} {line}\n");
        }
    }
    text
}

fn name_of(change: &Change) -> String {
    match change {
        Change { undone: true, .. } => format!("{} (committed, and then put back)", change.path),
        Change { deleted: true, .. } => format!("{} (deleted)", change.path),
        _ => change.path.clone(),
    }
}

impl SampleView {
    fn result(&self) -> (Tone, &'static str) {
        match self.passed {
            Some(true) => (Tone::Good, "passed"),
            Some(false) => (Tone::Bad, "failed"),
            None => (Tone::Unsure, "is an error"),
        }
    }

    /// Each step with the position of its event. A `usage` event is no step.
    fn steps(&self) -> impl Iterator<Item = (usize, Step)> {
        let events = self.sample.transcript.events.iter().enumerate();
        events.filter(|(_, event)| event.act.is_a_step()).map(|(position, event)| {
            let decided = self.checks.iter().filter(|(_, decision)| {
                decision.state.passes() != Some(true) && decision.event == Some(position + 1)
            });
            let decides = decided.map(|(name, _)| name.clone()).collect();
            (position, Step { text: describe(event).trim().into(), decides })
        })
    }

    /// How it ended, if not as usual, and then each check, the failures first.
    fn reasons(&self) -> Vec<(Tone, String)> {
        let transcript = &self.sample.transcript;
        let mut reasons = Vec::from_iter(match &transcript.ending {
            Ending::Finished => None,
            Ending::Stopped => Some((Tone::Good, "Stopped once every check was settled.".into())),
            Ending::Limit(why) => Some((Tone::Bad, why.clone())),
            Ending::Error(fault) => Some((Tone::Unsure, fault.message.clone())),
        });
        let mut checks: Vec<_> = self.checks.iter().collect();
        checks.sort_by_key(|(_, decision)| decision.state);
        for (name, decision) in checks {
            let (tone, result) = match decision.state {
                State::Pass => (Tone::Good, "passed"),
                State::NotApplicable => (Tone::Neutral, "does not apply"),
                State::Fail => (Tone::Bad, "failed"),
                State::Undecided => (Tone::Unsure, "is undecided"),
            };
            let step = cell(decision.event.map(|it| format!(" (step {})", transcript.step_of(it))));
            reasons.push((tone, format!("{} {result}: {}{step}", as_code(name), decision.why)));
        }
        reasons
    }

    fn changes(&self) -> impl Iterator<Item = &Change> {
        self.sample.transcript.changes.iter().flatten().filter(|change| change.ignored.is_none())
    }

    fn cost(&self) -> String {
        let transcript = &self.sample.transcript;
        let usage = Transcript::usage(&transcript.events);
        let figures = [
            transcript.seconds.map(|seconds| format!("{} seconds", amount(seconds))),
            usage.calls.map(|calls| text::count(calls as usize, "model call")),
            usage.input.zip(usage.output).map(|(input, output)| {
                format!("{} tokens in and {} out", text::thousands(input), text::thousands(output))
            }),
            usage.cost.map(|cost| format!("${cost:.4}")),
            self.raw.as_ref().map(|file| format!("the agent's own stream is the run's {file}")),
        ];
        format!("It took {}.", figures.into_iter().flatten().collect::<Vec<_>>().join("; "))
    }

    fn shown(&self) -> Shown {
        let (tone, result) = self.result();
        let failed = self.checks.iter().filter(|(_, decision)| decision.state == State::Fail);
        let failed = text::list(failed.map(|(name, _)| name), 6);
        let changes = self.changes().map(|it| (name_of(it), signed_lines(&it.removed, &it.added)));
        Shown {
            tone,
            title: format!("Sample {} {result} {failed}", self.number).trim_end().into(),
            is_open: false,
            reasons: self.reasons(),
            steps: self.steps().map(|(_, step)| step).collect(),
            changes: changes.collect(),
            cost: self.cost(),
            in_full: None,
        }
    }
}

impl Shown {
    /// Its texts that may be long.
    fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let steps = self.steps.iter_mut().map(|step| &mut step.text);
        steps.chain(self.changes.iter_mut().map(|(_, lines)| lines))
    }

    /// The bytes of each of those on a page, and of all the rest.
    fn sizes(&mut self) -> (Vec<usize>, usize) {
        let long: Vec<usize> = self.texts().map(|text| size_on_a_page(text)).collect();
        let reasons = self.reasons.iter().map(|(_, text)| text);
        let short = reasons.chain(self.changes.iter().map(|(name, _)| name));
        let rest: usize = short.map(|text| size_on_a_page(text) + 5 * STEP_MARKUP).sum();
        let markup = SAMPLE_MARKUP + STEP_MARKUP * long.len();
        (long, rest + markup)
    }

    /// Whether anything was cut.
    fn cut_to(&mut self, limit: usize) -> bool {
        let mut is_cut = false;
        for text in self.texts().filter(|text| size_on_a_page(text) > limit) {
            let mut size = 0;
            let end = text.char_indices().find(|(_, c)| {
                size += escaped_size(*c);
                size > limit
            });
            text.replace_range(end.map_or(0, |(at, _)| at).., "…");
            is_cut = true;
        }
        is_cut
    }
}

fn escaped_size(c: char) -> usize {
    match c {
        '\n' => 1,
        '<' | '>' | '&' | '"' | '\'' | '\t' => 5,
        c if text::is_unsafe_to_print(c) => 8,
        c => c.len_utf8(),
    }
}

fn size_on_a_page(text: &str) -> usize {
    text.chars().map(escaped_size).sum()
}

/// The samples as a page shows them, in the same order. Those that come first matter most: they stay
/// whole the longest, and the last are left off a page that has no room. No step is ever left out.
pub fn for_a_page(samples: &[SampleView], run: &str) -> Vec<Shown> {
    let mut shown: Vec<Shown> = samples.iter().map(SampleView::shown).collect();
    let sizes: Vec<(Vec<usize>, usize)> = shown.iter_mut().map(Shown::sizes).collect();
    let size = |(long, rest): &(Vec<usize>, usize), limit: usize| {
        rest + long.iter().map(|size| limit.min(*size)).sum::<usize>()
    };
    // Every sample is first given the least, and then as many as fit are made whole.
    let mut room = ROOM_ON_A_PAGE;
    let fitting = sizes.iter().take_while(|sizes| {
        let left = room.checked_sub(size(sizes, SHORTEST_CUT));
        room = left.unwrap_or(room);
        left.is_some()
    });
    shown.truncate(fitting.count());
    for ((sample, sizes), view) in shown.iter_mut().zip(&sizes).zip(samples) {
        let rest = size(sizes, usize::MAX) - size(sizes, SHORTEST_CUT);
        // One huge sample must not take the room of all the others.
        if rest <= room.min(ROOM_ON_A_PAGE / 8) {
            room -= rest;
        } else if sample.cut_to(SHORTEST_CUT) {
            sample.in_full = Some(format!("prunecheck show {} {run}", view.number));
        }
    }
    shown
}

impl Report for SampleView {
    fn document(&self) -> Document {
        let (tone, result) = self.result();
        let (number, sample) = (self.number, &self.sample);
        let title = format!("Sample {number} {result}: {} at {}", sample.task, sample.arm);
        let mut document = Document::headline(tone, title);
        document.bullets("", self.reasons().into_iter().map(|(_, text)| text), usize::MAX);
        let mut transcript = String::new();
        for (number, (_, step)) in (1..).zip(self.steps()) {
            transcript += &format!("{number:>3}  {}\n", step.text.replace('\n', "\n     "));
            if !step.decides.is_empty() {
                transcript += &format!("     ^ decides {}\n", step.decides.join(", "));
            }
        }
        document.heading("Transcript");
        document.0.push(Block::Code(transcript));
        document.bullets("Changed", self.changes().map(name_of), usize::MAX);
        let lines = self
            .changes()
            .map(|it| format!("{}\n{}", name_of(it), signed_lines(&it.removed, &it.added)));
        let lines: String = lines.collect();
        if !lines.is_empty() {
            document.fold("The changed lines", Weight::Optional, vec![Block::Code(lines)]);
        }
        document.text(self.cost());
        document
    }

    fn is_a_summary(&self) -> bool {
        false
    }

    fn rows(&self) -> Table {
        let rows = (1..).zip(self.steps()).map(|(number, (position, step)): (usize, _)| {
            let at = cell(self.sample.transcript.events[position].at);
            vec![
                (position + 1).to_string(),
                at,
                step.text,
                step.decides.join(" "),
                number.to_string(),
            ]
        });
        Table::new(["event", "at", "text", "decides", "step"], rows)
    }
}
