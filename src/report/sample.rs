//! One sample's transcript, with the events that decided its checks marked.

use super::{Block, Document, Report, Table, Tone, amount, cell, word};
use crate::compare::SampleView;
use crate::outcome::State;
use crate::text;
use crate::transcript::{Act, Ending};

/// With the programs that failed in a line of several, which its exit code may hide.
fn describe(act: &Act) -> String {
    let Act::Run { seen: Some(seen), .. } = act else { return act.to_string() };
    let own: Vec<_> = seen.programs.iter().filter(|program| !program.indirect).collect();
    let failed =
        own.iter().filter(|program| own.len() > 1 && program.exit.is_some_and(|code| code != 0));
    failed.take(5).fold(act.to_string(), |text, program| format!("{text}\nin it: {program}"))
}

impl SampleView {
    pub(super) fn title(&self) -> (Tone, String) {
        let (tone, result) = match self.passed {
            Some(true) => (Tone::Good, "passed"),
            Some(false) => (Tone::Bad, "failed"),
            None => (Tone::Unsure, "is an error"),
        };
        (
            tone,
            format!("Sample {} {result}: {} at {}", self.number, self.sample.task, self.sample.arm),
        )
    }

    /// Each event but `usage`: its number, its text, and the checks that it failed.
    pub(super) fn events(&self) -> impl Iterator<Item = (usize, String, Vec<&str>)> {
        let events = (1..)
            .zip(&self.sample.transcript.events)
            .filter(|(_, event)| !matches!(event.act, Act::Usage(_)));
        events.map(|(number, event)| {
            let decided = self.checks.iter().filter(|(_, decision)| {
                decision.state != State::Pass && decision.event == Some(number)
            });
            (number, describe(&event.act), decided.map(|(name, _)| name.as_str()).collect())
        })
    }

    /// What did not pass, and why.
    pub(super) fn reasons(&self) -> Vec<String> {
        let ending = match &self.sample.transcript.ending {
            Ending::Finished => None,
            Ending::Stopped => Some("stopped once every check was settled".into()),
            Ending::Limit(why) => Some(why.clone()),
            Ending::Error(fault) => Some(fault.message.clone()),
        };
        let checks = self.checks.iter().filter(|(_, decision)| decision.state != State::Pass);
        ending
            .into_iter()
            .chain(checks.map(|(name, decision)| {
                format!("`{name}` ({}): {}", word(&decision.state), decision.why)
            }))
            .collect()
    }
}

impl Report for SampleView {
    fn document(&self) -> Document {
        let (tone, title) = self.title();
        let mut document = Document::headline(tone, title);
        document.bullets("", self.reasons(), 100);
        let line = |(number, text, decided): (usize, String, Vec<&str>)| {
            let mark = if decided.is_empty() {
                String::new()
            } else {
                format!("\n     ^ decides {}", decided.join(", "))
            };
            format!(
                "{number:>3}  {}{mark}\n",
                text::clip(text.trim(), 4000).replace('\n', "\n     ")
            )
        };
        document.heading("Transcript");
        document.0.push(Block::Code(self.events().map(line).collect()));
        let transcript = &self.sample.transcript;
        let changes = transcript.changes.iter().flatten().filter(|change| change.ignored.is_none());
        document.bullets(
            "Changed",
            changes.map(|change| {
                format!("{}{}", change.path, if change.deleted { " (deleted)" } else { "" })
            }),
            30,
        );
        let usage = crate::transcript::Transcript::usage(&transcript.events);
        let figures = [
            transcript.seconds.map(|seconds| format!("{} seconds", amount(seconds))),
            usage.calls.map(|calls| text::count(calls as usize, "model call")),
            usage.input.zip(usage.output).map(|(input, output)| {
                format!("{} tokens in and {} out", text::thousands(input), text::thousands(output))
            }),
            usage.cost.map(|cost| format!("${cost:.4}")),
            self.raw.as_ref().map(|file| format!("the agent's own stream is the run's {file}")),
        ];
        document.text(format!(
            "It took {}.",
            figures.into_iter().flatten().collect::<Vec<_>>().join("; ")
        ));
        document
    }

    fn rows(&self) -> Table {
        let at = |number: usize| cell(self.sample.transcript.events[number - 1].at);
        Table::new(
            ["event", "at", "text", "decides"],
            self.events()
                .map(|(n, text, decided)| vec![n.to_string(), at(n), text, decided.join(" ")]),
        )
    }
}
