//! Joins a line as it was typed with the programs that it was seen to start.
//!
//! What was seen has the real words and exit codes. What was typed has the redirections, the builtins,
//! and the attempts that never started.

use super::reach::{Evidence, Reach, Sighting};
use super::wrappers::{self, Inner};
use super::{Call, Script, Source, Status, is_one_of};
use crate::model::transcript::{During, Program, Seen, locate};
use crate::support::truth::Truth;

/// Bash runs these itself, so no witness sees them start. The last two are well-known functions.
const BUILTINS: &str = ". : [ alias bg bind break builtin caller cd command compgen complete compopt continue \
    declare dirs disown echo enable eval exec exit export false fc fg getopts hash help history jobs kill let \
    local logout mapfile popd printf pushd pwd read readarray readonly return set shift shopt source suspend test \
    time times trap true type typeset ulimit umask unalias unset wait deactivate nvm";
/// A shell gives these exit codes to a program that it cannot find, or cannot execute.
pub const NOT_FOUND: [i32; 2] = [126, 127];
/// From this exit code up, a shell was killed or ran out of time.
const KILLED: i32 = 124;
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
        self.has_unread_input = program.unread_input;
    }

    /// Takes what only its text shows.
    fn take_plumbing(&mut self, typed: &Call) {
        self.inputs = typed.inputs.clone();
        self.outputs = typed.outputs.clone();
        self.silenced = typed.silenced;
        self.typed_words = (typed.words != self.words).then(|| typed.words.clone());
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

    /// Takes what is known of a typed call that was not seen to start.
    fn take_reach(&mut self, reach: Reach, sighting: Sighting, lacked_a_program: Truth) {
        self.reach = reach;
        // Where the shell came to it and lacked no program, its name was a function's or an alias.
        let may_have_run = match sighting {
            _ if reach.arrived == Truth::No => false,
            Sighting::Absent => self.status == Status::Succeeded || lacked_a_program == Truth::No,
            _ => true,
        };
        if !may_have_run {
            self.status = Status::NotStarted;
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
    /// The same line, if its tool refused to run it.
    pub fn refused(mut self) -> Self {
        for call in &mut self.calls {
            (call.status, call.reach) = (Status::NotStarted, Reach::PREVENTED);
        }
        self
    }

    /// `cwd` is where a program started that does not say, and `exit` is the line's exit code.
    pub fn with_what_was_seen(self, seen: &Seen, cwd: &str, exit: Option<i32>) -> Self {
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
        let lacked_a_program = seen.missing.max(exit_tells_of_a_missing_program(exit, seen));
        let sightings: Vec<Sighting> = (self.calls.iter().zip(&partners))
            .map(|(typed, partner)| sighting(typed, partner.map(|partner| &started[partner])))
            .collect();
        let was_cut_short = exit.is_none_or(|code| code >= KILLED);
        let evidence =
            Evidence { calls: &self.calls, sightings: &sightings, lacked_a_program, was_cut_short };
        let reaches = evidence.reaches(&self.gates);

        // Each typed call that was not seen goes after the partner of the one before it.
        let mut unseen = Vec::new();
        let mut after = None;
        for (position, mut typed) in self.calls.into_iter().enumerate() {
            match partners[position] {
                Some(partner) => {
                    started[partner].take_plumbing(&typed);
                    after = Some(partner);
                }
                None => {
                    let before =
                        after.map_or(seen.during, |partner: usize| started[partner].during);
                    typed.take_reach(reaches[position], sightings[position], lacked_a_program);
                    typed.during =
                        before.map(|During(start, _)| During(start + INSTANT, start + INSTANT));
                    unseen.push((after, typed));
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

/// The names of a program and of those that it wraps: `python` and `pytest` for `python3 -m pytest`.
pub fn programs_run_by(words: &[String]) -> Vec<String> {
    let calls = std::iter::successors(Some(Call::new(words.to_vec(), String::new())), Call::inner);
    calls.map(|call| call.program_spelled().to_owned()).collect()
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

fn sighting(typed: &Call, started: Option<&Call>) -> Sighting {
    match started {
        Some(started) => Sighting::Started(started.status),
        None if typed.words.is_empty() || is_one_of(typed.program(), BUILTINS) => Sighting::Builtin,
        None => Sighting::Absent,
    }
}

/// A shell that ends on a missing program gives that program's exit code as its own. So does a shell
/// that ends on a script which lacked one.
fn exit_tells_of_a_missing_program(exit: Option<i32>, seen: &Seen) -> Truth {
    if !exit.is_some_and(|code| NOT_FOUND.contains(&code)) {
        return Truth::No;
    }
    let may_be_passed_on = seen.programs.iter().any(|program| program.exit == exit);
    if may_be_passed_on { Truth::Perhaps } else { Truth::Yes }
}
