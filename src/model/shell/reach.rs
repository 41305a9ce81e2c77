//! Works out why a command of a witnessed line was not seen to start.
//!
//! In `cd api && make test`, `make` may be missing, or the `cd` may have failed. In
//! `[ -f package-lock.json ] && npm install`, the agent may rightly have passed `npm` over. The parser
//! notes each such point of decision as a gate, and what the witness saw tells which gates were open.

use super::{Call, Status, is_one_of};
use crate::support::truth::Truth;

/// A point in a line beyond which the shell goes only on some condition.
#[derive(Debug, Clone, Copy)]
pub struct Gate {
    /// The position of the gate that the shell must pass before this one.
    pub outer: Option<usize>,
    pub kind: GateKind,
    /// The position of the call whose exit code opens or shuts it, where one call alone does.
    pub decider: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum GateKind {
    /// The agent expected to pass, and only a failure stops the shell: `make && …`, or `set -e`.
    UnlessItFails,
    /// The agent chose to pass only if a test succeeds: `if`, `case`, a loop, or `[ … ] && …`.
    IfItSucceeds,
    /// The agent chose to pass only if a command fails: `make || …`.
    IfItFails,
}

/// How far the shell came with one command of a line.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Reach {
    /// Whether the shell came to it, so that it started unless its program was missing.
    pub arrived: Truth,
    /// Whether the shell came to it, or would have but for a failure.
    pub intended: Truth,
}

impl Reach {
    pub const ARRIVED: Self = Self { arrived: Truth::Yes, intended: Truth::Yes };
    pub const PREVENTED: Self = Self { arrived: Truth::No, intended: Truth::Yes };
}

/// What was seen of one typed call.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sighting {
    Started(Status),
    /// The shell runs it itself, so no witness could have seen it start.
    Builtin,
    /// A witness would have seen it start, and did not.
    Absent,
}

/// What was seen of a whole line.
pub struct Evidence<'a> {
    pub calls: &'a [Call],
    /// One for each call.
    pub sightings: &'a [Sighting],
    /// Whether the shell looked for some program, and found none.
    pub lacked_a_program: Truth,
    /// Whether the shell was killed, or was still running when the sample ended.
    pub was_cut_short: bool,
}

/// The way from the start of a line through one gate.
#[derive(Clone, Copy)]
struct Way {
    is_open: Truth,
    /// Whether it holds a branch that is not known to have been taken.
    may_be_passed_over: bool,
    /// Whether a failure may have stopped the shell after the last such branch.
    may_be_prevented: bool,
}

impl Way {
    const START: Self =
        Self { is_open: Truth::Yes, may_be_passed_over: false, may_be_prevented: false };

    fn through(self, kind: GateKind, is_open: Truth) -> Self {
        let way = Self { is_open: self.is_open.min(is_open), ..self };
        match kind {
            _ if is_open == Truth::Yes => way,
            GateKind::UnlessItFails => {
                Self { may_be_prevented: self.may_be_prevented || self.is_open != Truth::No, ..way }
            }
            GateKind::IfItSucceeds | GateKind::IfItFails => {
                Self { may_be_passed_over: true, may_be_prevented: false, ..way }
            }
        }
    }

    fn reach(self) -> Reach {
        let intended = match self.is_open {
            _ if !self.may_be_passed_over => Truth::Yes,
            Truth::No if !self.may_be_prevented => Truth::No,
            _ => Truth::Perhaps,
        };
        Reach { arrived: self.is_open, intended }
    }
}

impl Evidence<'_> {
    /// The reach of each call.
    pub fn reaches(&self, gates: &[Gate]) -> Vec<Reach> {
        let mut passed = self.gates_passed(gates);
        let mut ways = self.ways(gates, &passed);
        if let Some(gate) = self.only_gate_before_a_missing_program(&ways) {
            mark_passed(&mut passed, gates, Some(gate));
            ways = self.ways(gates, &passed);
        }
        let reach = |(call, sighting): (&Call, &Sighting)| {
            let way = call.gate.map_or(Way::START, |gate| ways[gate]);
            if *sighting == Sighting::Absent && self.was_cut_short && self.has_every_program() {
                return Way { is_open: Truth::No, ..way }.reach();
            }
            way.reach()
        };
        self.calls.iter().zip(self.sightings).map(reach).collect()
    }

    fn has_every_program(&self) -> bool {
        self.lacked_a_program == Truth::No
    }

    fn absent_calls(&self) -> impl Iterator<Item = &Call> {
        let calls = self.calls.iter().zip(self.sightings);
        calls.filter(|(_, sighting)| **sighting == Sighting::Absent).map(|(call, _)| call)
    }

    /// For each gate, whether a call behind it was seen to start, or is proved by the line's exit code.
    fn gates_passed(&self, gates: &[Gate]) -> Vec<bool> {
        let mut passed = vec![false; gates.len()];
        for (call, sighting) in self.calls.iter().zip(self.sightings) {
            if matches!(sighting, Sighting::Started(_)) || call.status == Status::Succeeded {
                mark_passed(&mut passed, gates, call.gate);
            }
        }
        passed
    }

    /// The way through each gate. A gate comes after the one that lies before it.
    fn ways(&self, gates: &[Gate], passed: &[bool]) -> Vec<Way> {
        let mut hides_a_program = vec![false; gates.len()];
        for gate in self.absent_calls().filter_map(|call| call.gate) {
            hides_a_program[gate] = self.has_every_program();
        }
        let mut ways: Vec<Way> = Vec::new();
        for (position, gate) in gates.iter().enumerate() {
            let is_open = if passed[position] { Truth::Yes } else { self.opens(gate) };
            let outer = gate.outer.map_or(Way::START, |outer| ways[outer]);
            let mut way = outer.through(gate.kind, is_open);
            // Had the shell come here, it would have started that program.
            if hides_a_program[position] && way.is_open == Truth::Perhaps {
                way.is_open = Truth::No;
            }
            ways.push(way);
        }
        ways
    }

    /// Whether the gate's decider, if the shell came to it, ended so that the gate opened.
    fn opens(&self, gate: &Gate) -> Truth {
        let Some(decider) = gate.decider else { return Truth::Perhaps };
        let has_succeeded = match self.sightings[decider] {
            Sighting::Started(Status::Succeeded) => true,
            Sighting::Started(Status::Failed) => false,
            Sighting::Absent if self.calls[decider].status != Status::Succeeded => false,
            Sighting::Builtin if self.calls[decider].cannot_fail() => true,
            _ => return Truth::Perhaps,
        };
        Truth::from(has_succeeded != (gate.kind == GateKind::IfItFails))
    }

    /// Where a program was missing, and the shell may have come to only one place that names an absent one.
    fn only_gate_before_a_missing_program(&self, ways: &[Way]) -> Option<usize> {
        if self.lacked_a_program != Truth::Yes {
            return None;
        }
        let gates = self.absent_calls().map(|call| call.gate);
        let mut possible =
            gates.filter(|gate| gate.is_none_or(|gate| ways[gate].is_open != Truth::No));
        let first = possible.next()?;
        if possible.all(|other| other == first) { first } else { None }
    }
}

/// Marks a gate as passed, and every gate on the way to it.
fn mark_passed(passed: &mut [bool], gates: &[Gate], mut next: Option<usize>) {
    while let Some(gate) = next.filter(|gate| !passed[*gate]) {
        passed[gate] = true;
        next = gates[gate].outer;
    }
}

impl Call {
    fn cannot_fail(&self) -> bool {
        let goes_to_the_root =
            self.program() == "cd" && self.arguments() == [crate::model::transcript::REPO_DIR];
        goes_to_the_root
            || self.outputs.is_empty() && is_one_of(self.program(), "echo export true :")
    }

    /// Whether it asks a question, so that `&&` after it chooses a branch and is no mere sequence.
    pub(super) fn is_a_test(&self) -> bool {
        let is_quiet = self.arguments().iter().any(|word| word == "--quiet")
            || super::has_short_option(self.arguments(), "q");
        match self.program() {
            "[" | "test" | "which" | "type" | "hash" => true,
            "command" => !self.wrapper,
            "git" => is_quiet && self.title() == "git diff",
            _ => is_quiet && self.is_search(),
        }
    }
}
