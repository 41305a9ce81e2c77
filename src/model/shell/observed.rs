//! Joins a line as it was typed with the programs that it was seen to start.
//!
//! What was seen has the real words and exit codes. What was typed has the redirections, the builtins,
//! and the attempts that never started.

use super::wrappers::{self, Inner};
use super::{Call, Script, Source, Status, is_one_of};
use crate::model::transcript::{During, Program, Seen, locate};

/// A shell runs these itself, so no witness sees them start.
const BUILTINS: &str = ". : [ alias builtin cd command declare echo eval exec exit export false hash kill let local \
    popd printf pushd pwd read readonly return set shift shopt source test time trap true type ulimit umask unset wait";
/// In seconds: less than lies between two things that a witness logs.
const INSTANT: f64 = 1e-6;

impl Call {
    fn seen(program: &Program, cwd: &str) -> Self {
        let mut call = Self::new(Vec::new(), locate("", program.cwd.as_deref().unwrap_or(cwd)));
        call.take_result(program);
        call.source = if program.indirect { Source::Indirect } else { Source::Seen };
        call.during = program.during;
        call
    }

    /// Takes the real words and exit code that a witness, a stub or a wrapper logged.
    pub fn take_result(&mut self, program: &Program) {
        let name = self.words.first().cloned();
        self.words = name
            .into_iter()
            .chain(program.words.iter().skip(self.words.len().min(1)).cloned())
            .collect();
        self.status =
            if program.broken_pipe { Status::CutOff } else { Status::of_exit(program.exit) };
        self.may_be_skipped = false;
        self.stub_input = program.input.clone();
    }

    /// Takes what only its text shows.
    fn take_plumbing(&mut self, typed: &Call) {
        self.inputs = typed.inputs.clone();
        self.outputs = typed.outputs.clone();
        // A glob or `xargs` made it a search of many files, and no read of a named one.
        self.silenced =
            typed.silenced || self.searches_many_files() && !typed.searches_many_files();
        self.stage = typed.stage;
        match self.status {
            Status::Hidden => self.status = typed.status,
            // With no reader that could have left early, the broken pipe was its own affair.
            Status::CutOff if typed.stage.is_none_or(|stage| stage.is_last) => {
                self.status = Status::Failed
            }
            _ => {}
        }
    }

    /// The command that it wraps, which may run inside it: `python -m pytest` starts no `pytest`.
    fn inner(&self) -> Option<Call> {
        let Inner::Words { mut commands, cwd, passes_status: true } = wrappers::unwrap(self, None)?
        else {
            return None;
        };
        let cwd = locate(&self.cwd, cwd.as_deref().unwrap_or(""));
        Some(Call { words: commands.pop()?, cwd, ..self.clone() })
    }
}

impl Script {
    /// `cwd` is where a program started that does not say.
    pub fn with_what_was_seen(self, seen: &Seen, cwd: &str) -> Self {
        let cwd = if seen.during.is_some() { "" } else { cwd };
        let mut started = with_inner_calls(
            seen.programs.iter().map(|program| Call::seen(program, cwd)).collect(),
        );
        let partners = pair(&self.calls, &started);
        for call in started.iter_mut().filter(|call| call.source == Source::Seen) {
            // Later turns of a loop have no partner, and the same redirections as the first.
            let mut alike = self.calls.iter().enumerate().filter(|(_, typed)| typed.could_be(call));
            if let Some((_, typed)) =
                alike.next().filter(|(position, _)| partners[*position].is_some())
            {
                (call.silenced, call.stage) = (typed.silenced, typed.stage);
            }
        }
        // Each typed call that was not seen goes after the partner of the one before it.
        let mut unseen = Vec::new();
        let mut after = None;
        for (typed, partner) in self.calls.into_iter().zip(partners) {
            match partner {
                Some(partner) => {
                    started[partner].take_plumbing(&typed);
                    after = Some(partner);
                }
                None => {
                    let before =
                        after.map_or(seen.during, |partner: usize| started[partner].during);
                    unseen.push((after, as_unseen(typed, before)));
                }
            }
        }
        let mut placed: Vec<(Option<usize>, Call)> = started
            .into_iter()
            .enumerate()
            .map(|(position, call)| (Some(position), call))
            .collect();
        placed.extend(unseen);
        placed.sort_by_key(|(position, _)| *position);
        let mut script = Self {
            calls: placed.into_iter().map(|(_, call)| call).collect(),
            opaque: false,
            ..self
        };
        script.silence_hidden_pipelines();
        script
    }
}

/// Adds each wrapped command that was not seen to start by itself.
fn with_inner_calls(started: Vec<Call>) -> Vec<Call> {
    let mut calls = Vec::new();
    for (position, call) in started.iter().enumerate() {
        let mut next = Some(call.clone());
        while let Some(mut call) = next {
            let inner = call.inner();
            call.wrapper = wrappers::unwrap(&call, None).is_some();
            let is_it =
                |later: &Call, inner: &Call| later.source == call.source && inner.could_be(later);
            next = inner
                .filter(|inner| !started[position + 1..].iter().any(|later| is_it(later, inner)));
            calls.push(call);
        }
    }
    calls
}

/// For each typed call, the one that it was seen as: one with its words, or else one of its name whose
/// words the parser did not foresee.
fn pair(typed: &[Call], started: &[Call]) -> Vec<Option<usize>> {
    let mut partners = vec![None; typed.len()];
    let mut free: Vec<usize> =
        (0..started.len()).filter(|position| started[*position].source == Source::Seen).collect();
    let is_misread = |call: &Call, started: &Call| {
        call.title() == started.title() && !typed.iter().any(|other| other.could_be(started))
    };
    for fits in [&Call::could_be as &dyn Fn(&Call, &Call) -> bool, &is_misread] {
        for (call, partner) in
            typed.iter().zip(&mut partners).filter(|(_, partner)| partner.is_none())
        {
            let found = free.iter().position(|position| fits(call, &started[*position]));
            *partner = found.map(|place| free.remove(place));
        }
    }
    partners
}

fn as_unseen(mut call: Call, before: Option<During>) -> Call {
    let is_the_shells_own = call.words.is_empty() || is_one_of(call.program(), BUILTINS);
    // An exit code that proves a success is believed: the name may have been a function's.
    if !is_the_shells_own && call.status != Status::Succeeded {
        call.status = Status::NotStarted;
    }
    call.during = before.map(|During(start, _)| During(start + INSTANT, start + INSTANT));
    call
}
