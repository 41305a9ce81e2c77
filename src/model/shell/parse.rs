//! Walks a parsed command line, following `cd`, plain variables and what each exit code implies.

use super::heredocs::HereDocuments;
use super::reach::{Gate, GateKind};
use super::wrappers::{self, Inner};
use super::{Call, Script, Stage, Status, UNKNOWN};
use crate::model::transcript::locate;
use brush_parser::ast::{self, CommandPrefixOrSuffixItem as Item, CompoundCommand as Compound};
use brush_parser::{Parser, ParserOptions};
use std::collections::HashMap;

const MAX_DEPTH: usize = 12;
const MAX_CALLS: usize = 10_000;

pub fn parse(line: &str, cwd: &str, exit: Option<i32>) -> Script {
    let mut walker = Walker::default();
    walker.shell.cwd = locate("", cwd);
    // The parser panics on numbers that it cannot hold, as in `echo 12345678901>f`.
    let walk = std::panic::AssertUnwindSafe(|| walker.line(line, Status::of_exit(exit)));
    walker.script.opaque |= std::panic::catch_unwind(walk).is_err();
    walker.script.silence_hidden_pipelines();
    Script { cwd: walker.shell.cwd, ..walker.script }
}

/// The state that a subshell copies and does not give back.
#[derive(Default, Clone)]
pub(super) struct Shell {
    pub cwd: String,
    pub variables: HashMap<String, String>,
    functions: HashMap<String, Compound>,
    errexit: bool,
    pipefail: bool,
}

#[derive(Default)]
pub(super) struct Walker {
    pub script: Script,
    pub shell: Shell,
    pub here_documents: HereDocuments,
    depth: usize,
    /// The last gate on the way to the command that is being read.
    gate: Option<usize>,
    /// What decides how the command that was read last ended.
    last: Last,
}

#[derive(Default, Clone, Copy)]
enum Last {
    /// The call at this position.
    Call(usize),
    /// A `[[ … ]]`, an arithmetic test, or a command after `!`.
    Test,
    #[default]
    Several,
}

/// Where a command's input and output go.
#[derive(Default)]
struct Redirects {
    inputs: Vec<String>,
    outputs: Vec<String>,
    silenced: bool,
    here: Option<String>,
}

/// The parser backtracks, so its time grows exponentially with nested parentheses, and it
/// recurses, so nested keywords fill the stack.
fn nests_too_deeply(text: &str) -> bool {
    let (mut depth, mut blocks) = (0usize, 0usize);
    text.split([' ', '\n', '\t', ';']).any(|word| {
        match word {
            "then" | "do" | "case" | "!" | "coproc" => blocks += 1,
            "fi" | "done" | "esac" => blocks = blocks.saturating_sub(1),
            _ => {}
        }
        blocks > 100
    }) || text.bytes().any(|byte| {
        match byte {
            b'(' | b'{' => depth += 1,
            b')' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > MAX_DEPTH + 4
    })
}

impl Walker {
    pub(super) fn nested(&mut self, work: impl FnOnce(&mut Self)) {
        if self.depth >= 4 * MAX_DEPTH || self.script.calls.len() > MAX_CALLS {
            self.script.opaque = true;
            return;
        }
        self.depth += 1;
        work(self);
        self.depth -= 1;
    }

    pub(super) fn subshell(&mut self, work: impl FnOnce(&mut Self)) {
        let outer = self.shell.clone();
        work(self);
        self.shell = outer;
    }

    /// Puts a gate before whatever is read next.
    fn add_gate(&mut self, kind: GateKind, last: Last) {
        let decider = if let Last::Call(position) = last { Some(position) } else { None };
        self.script.gates.push(Gate { outer: self.gate, kind, decider });
        self.gate = Some(self.script.gates.len() - 1);
    }

    /// Reads something that the shell may or may not come to, such as a branch of `if`.
    fn branch(&mut self, work: impl FnOnce(&mut Self)) {
        let outer = self.gate;
        self.add_gate(GateKind::IfItSucceeds, Last::Several);
        work(self);
        self.gate = outer;
    }

    fn gate_after_and(&self) -> GateKind {
        match self.last {
            Last::Test => GateKind::IfItSucceeds,
            Last::Call(position) if self.script.calls[position].is_a_test() => {
                GateKind::IfItSucceeds
            }
            Last::Call(_) | Last::Several => GateKind::UnlessItFails,
        }
    }

    pub(super) fn line(&mut self, line: &str, status: Status) {
        let line = self.here_documents.lift_out(line);
        let parse = || Parser::new(line.as_bytes(), &ParserOptions::default()).parse_program().ok();
        let Some(program) = (!nests_too_deeply(&line)).then(parse).flatten() else {
            self.script.opaque = true;
            return;
        };
        let items: Vec<_> = program.complete_commands.iter().flat_map(|list| &list.0).collect();
        self.nested(|walker| walker.items(&items, status));
    }

    fn list(&mut self, list: &ast::CompoundList, status: Status) {
        self.items(&list.0.iter().collect::<Vec<_>>(), status);
    }

    fn items(&mut self, items: &[&ast::CompoundListItem], status: Status) {
        let outer = self.gate;
        let mut may_have_exited = false;
        for (position, ast::CompoundListItem(chain, separator)) in items.iter().enumerate() {
            let checked = self.shell.errexit && chain.additional.is_empty() && !chain.first.bang;
            let is_background = matches!(separator, ast::SeparatorOperator::Async);
            self.script.has_background |= is_background;
            let own = match status {
                _ if is_background => Status::Hidden,
                Status::Succeeded if may_have_exited => Status::Hidden,
                _ if position + 1 == items.len() => status,
                Status::Succeeded if checked || ends_in_failure(chain, "exit") => status,
                _ => Status::Hidden,
            };
            let start = self.script.calls.len();
            self.chain(chain, own);
            let calls = self.script.calls[start..].iter();
            let exits: Vec<&Call> =
                calls.filter(|call| ["exit", "return"].contains(&call.program())).collect();
            may_have_exited |=
                exits.iter().any(|call| call.arguments().first().is_none_or(|code| code == "0"));
            if !exits.is_empty() {
                self.add_gate(GateKind::IfItSucceeds, Last::Several);
            } else if checked && !is_background {
                self.add_gate(GateKind::UnlessItFails, self.last);
            }
        }
        self.gate = outer;
    }

    /// `a && b || c`: works out from the right what the chain's status says about each part.
    fn chain(&mut self, chain: &ast::AndOrList, status: Status) {
        let mut parts = Vec::new();
        let mut left = status;
        for link in chain.additional.iter().rev() {
            let (pipeline, own, before) = match (link, left) {
                (ast::AndOr::And(p), Status::Succeeded) => (p, left, left),
                (ast::AndOr::And(p), _) => (p, left, Status::Hidden),
                (ast::AndOr::Or(p), Status::Failed) => (p, left, left),
                (ast::AndOr::Or(p), Status::Succeeded) if always_fails(p).is_some() => {
                    (p, Status::Failed, left)
                }
                (ast::AndOr::Or(p), _) => (p, Status::Hidden, Status::Hidden),
            };
            parts.push((pipeline, own));
            left = before;
        }
        parts.push((&chain.first, left));
        let outer = self.gate;
        for (position, (pipeline, own)) in parts.iter().rev().enumerate() {
            if position > 0 {
                self.add_link(&chain.additional[..position], outer);
            }
            // `set -e` does not reach into any part but the last.
            let suspended = position + 1 < parts.len() && std::mem::take(&mut self.shell.errexit);
            let start = self.script.calls.len();
            let follows_a_test =
                self.script.calls.last().is_some_and(|call| call.program() != "cd");
            self.pipeline(pipeline, *own);
            self.shell.errexit |= suspended;
            // A pipe or group would have hidden its own failure, so the chain broke before it.
            let is_last_and = position > 0 && position + 1 == parts.len() && pipeline.seq.len() > 1;
            if is_last_and && follows_a_test && *own == Status::Failed {
                self.script.calls[start..].iter_mut().for_each(|call| call.may_be_skipped = true);
            }
        }
        self.gate = outer;
    }

    /// Adds the gate of the last of these links. `outer` is the gate before their chain.
    fn add_link(&mut self, links: &[ast::AndOr], outer: Option<usize>) {
        match links {
            [ast::AndOr::Or(_)] => self.add_gate(GateKind::IfItFails, self.last),
            // The shell comes to `c` in `a && b || c` and in `a || b && c` without having run `b`.
            [.., ast::AndOr::Or(_)] => {
                self.gate = outer;
                self.add_gate(GateKind::IfItFails, Last::Several);
            }
            [.., ast::AndOr::Or(_), ast::AndOr::And(_)] => {
                self.gate = outer;
                self.add_gate(self.gate_after_and(), Last::Several);
            }
            _ => self.add_gate(self.gate_after_and(), self.last),
        }
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline, status: Status) {
        let status = match status {
            Status::Succeeded if pipeline.bang => Status::Failed,
            _ if pipeline.bang => Status::Hidden,
            status => status,
        };
        match &pipeline.seq[..] {
            [only] => self.command(only, status),
            stages => self.stages(stages, status),
        }
        if pipeline.bang {
            self.last = Last::Test;
        }
    }

    fn stages(&mut self, stages: &[ast::Command], status: Status) {
        let start = self.script.calls.len();
        for (position, command) in stages.iter().enumerate() {
            let is_last = position + 1 == stages.len();
            let is_known = if self.shell.pipefail { status == Status::Succeeded } else { is_last };
            let first = self.script.calls.len();
            self.subshell(|walker| {
                walker.command(command, if is_known { status } else { Status::Hidden })
            });
            // Of a last stage with several calls, the last one is what the agent sees.
            let first =
                if is_last { first.max(self.script.calls.len().saturating_sub(1)) } else { first };
            for call in &mut self.script.calls[first..] {
                call.stage = Some(Stage { pipeline: start, is_first: position == 0, is_last });
            }
        }
        if self.shell.pipefail {
            self.last = Last::Several;
        }
    }

    fn silence(&mut self, from: usize) {
        self.script.calls[from..].iter_mut().for_each(|call| call.silenced = true);
    }

    fn command(&mut self, command: &ast::Command, status: Status) {
        match command {
            ast::Command::Simple(simple) => self.simple(simple, status),
            ast::Command::Compound(compound, redirects) => {
                let mut io = Redirects::default();
                redirects.iter().flat_map(|list| &list.0).for_each(|r| self.redirect(r, &mut io));
                let start = self.script.calls.len();
                self.nested(|walker| walker.compound(compound, status));
                if io.silenced {
                    self.silence(start);
                }
                if !io.inputs.is_empty() || !io.outputs.is_empty() {
                    self.call(Vec::new(), io, Status::Hidden);
                }
                let is_a_test = matches!(compound, Compound::Arithmetic(_));
                self.last = if is_a_test { Last::Test } else { Last::Several };
            }
            ast::Command::Function(function) => {
                self.shell.functions.insert(function.fname.value.clone(), function.body.0.clone());
                self.last = Last::Several;
            }
            ast::Command::ExtendedTest(test, _) => {
                self.word(&test.expr.to_string());
                self.last = Last::Test;
            }
        }
    }

    fn compound(&mut self, compound: &Compound, status: Status) {
        let hidden = Status::Hidden;
        match compound {
            Compound::BraceGroup(group) => self.list(&group.list, status),
            Compound::Subshell(inner) => self.subshell(|walker| walker.list(&inner.list, status)),
            Compound::ForClause(each) => {
                let mut values: Vec<String> =
                    each.values.iter().flatten().flat_map(|word| self.word(&word.value)).collect();
                if values.is_empty() {
                    values.push(UNKNOWN.into());
                }
                let outer = self.gate;
                if values.iter().any(|value| value.contains(UNKNOWN)) {
                    self.add_gate(GateKind::IfItSucceeds, Last::Several);
                }
                for value in values {
                    self.shell.variables.insert(each.variable_name.clone(), value);
                    self.nested(|walker| walker.list(&each.body.list, hidden));
                }
                self.gate = outer;
            }
            Compound::IfClause(branch) => {
                let elses = branch.elses.iter().flatten();
                let rest = elses.flat_map(|other| other.condition.iter().chain([&other.body]));
                self.list(&branch.condition, hidden);
                for list in [&branch.then].into_iter().chain(rest) {
                    self.branch(|walker| walker.list(list, hidden));
                }
            }
            Compound::CaseClause(case) => {
                self.word(&case.value.value);
                for list in case.cases.iter().flat_map(|item| &item.cmd) {
                    self.branch(|walker| walker.list(list, hidden));
                }
            }
            Compound::WhileClause(repeat) | Compound::UntilClause(repeat) => {
                self.list(&repeat.0, hidden);
                self.branch(|walker| walker.list(&repeat.1.list, hidden));
            }
            Compound::ArithmeticForClause(repeat) => {
                self.branch(|walker| walker.list(&repeat.body.list, hidden))
            }
            Compound::Coprocess(coprocess) => self.command(&coprocess.body, hidden),
            // The parser reads `((a; b))` as arithmetic even where it is two subshells.
            Compound::Arithmetic(sum) => self.subshell(|w| w.line(&sum.expr.value, hidden)),
        }
    }

    fn simple(&mut self, simple: &ast::SimpleCommand, status: Status) {
        let (mut words, mut io) = (Vec::new(), Redirects::default());
        for item in simple.prefix.iter().flat_map(|prefix| &prefix.0) {
            self.item(item, &mut words, &mut io);
        }
        let assignments = std::mem::take(&mut words);
        words.extend(simple.word_or_name.iter().flat_map(|word| self.word(&word.value)));
        for item in simple.suffix.iter().flat_map(|suffix| &suffix.0) {
            self.item(item, &mut words, &mut io);
        }
        if words.is_empty() {
            self.assign(&assignments);
        }
        let position = self.script.calls.len();
        self.call(words, io, status);
        self.last = Last::Call(position);
    }

    fn assign(&mut self, assignments: &[String]) {
        for (name, value) in assignments.iter().filter_map(|word| word.split_once('=')) {
            self.shell.variables.insert(name.to_owned(), value.to_owned());
        }
    }

    fn item(&mut self, item: &Item, words: &mut Vec<String>, io: &mut Redirects) {
        match item {
            Item::Word(word) => words.extend(self.word(&word.value)),
            Item::AssignmentWord(_, word) => words.push(self.word(&word.value).join(" ")),
            Item::IoRedirect(redirect) => self.redirect(redirect, io),
            Item::ProcessSubstitution(_, inner) => {
                self.subshell(|walker| walker.list(&inner.list, Status::Hidden));
                words.push("/dev/fd/63".into());
            }
        }
    }

    fn redirect(&mut self, redirect: &ast::IoRedirect, io: &mut Redirects) {
        use ast::{IoFileRedirectKind as Kind, IoFileRedirectTarget as Target, IoRedirect};
        match redirect {
            IoRedirect::File(_, Kind::Read, Target::Filename(file)) => {
                io.inputs.extend(self.word(&file.value));
            }
            IoRedirect::File(None | Some(1), _, Target::Filename(file))
            | IoRedirect::OutputAndError(file, _) => {
                let files = self.word(&file.value);
                io.silenced = !files.iter().any(|file| file.starts_with("/dev/std"));
                io.outputs.extend(files);
            }
            IoRedirect::File(_, _, Target::Filename(file)) => {
                io.outputs.extend(self.word(&file.value))
            }
            IoRedirect::File(_, _, Target::ProcessSubstitution(_, inner)) => {
                self.subshell(|walker| walker.list(&inner.list, Status::Hidden));
            }
            IoRedirect::File(..) => {}
            IoRedirect::HereString(_, word) => io.here = Some(self.word(&word.value).join(" ")),
            IoRedirect::HereDocument(_, here) => {
                let body = self.here_documents.body(&here.doc.value).to_owned();
                if here.requires_expansion {
                    self.expand_here_document(&body);
                }
                io.here = Some(body);
            }
        }
    }

    fn call(&mut self, words: Vec<String>, io: Redirects, status: Status) {
        let Redirects { inputs, outputs, silenced, here } = io;
        let mut call =
            Call { status, inputs, outputs, silenced, ..Call::new(words, self.shell.cwd.clone()) };
        call.gate = self.gate;
        self.script.opaque |= call.program().contains(UNKNOWN);
        self.builtin(&call);
        let function = call.words.first().and_then(|name| self.shell.functions.remove_entry(name));
        let inner = wrappers::unwrap(&call, here.as_deref());
        call.wrapper = function.is_some() || inner.is_some();
        let (inputs, program) = (call.inputs.clone(), call.program().to_owned());
        let arguments = call.arguments().to_vec();
        self.script.calls.push(call);
        if let Some((name, body)) = function {
            self.set_positional(arguments.into_iter(), 1);
            self.nested(|walker| walker.compound(&body, status));
            self.shell.functions.insert(name, body);
            return;
        }
        self.nested(|walker| match inner {
            None => {}
            Some(Inner::Unknown) => walker.script.opaque = true,
            Some(Inner::Line { text, .. }) if program == "eval" => walker.line(&text, status),
            Some(Inner::Line { text, options, arguments }) => walker.subshell(|walker| {
                (walker.shell.errexit, walker.shell.pipefail) = (false, false);
                walker.set_options(&options);
                walker.set_positional(arguments.into_iter(), 0);
                walker.line(&text, status);
            }),
            Some(Inner::Words { commands, cwd, passes_status }) => walker.subshell(|walker| {
                walker.shell.cwd = locate(&walker.shell.cwd, cwd.as_deref().unwrap_or(""));
                for words in commands {
                    let inputs = inputs.clone();
                    let io =
                        Redirects { inputs, silenced, here: here.clone(), outputs: Vec::new() };
                    if passes_status {
                        walker.call(words, io, status);
                    } else {
                        // `xargs` and `find` start nothing if they find nothing.
                        walker.branch(|walker| walker.call(words, io, Status::Hidden));
                    }
                }
            }),
        });
    }

    fn set_positional(&mut self, values: impl Iterator<Item = String>, first: usize) {
        self.shell.variables.extend((first..).map(|n| n.to_string()).zip(values));
    }

    fn set_options(&mut self, options: &[String]) {
        let mut on = true;
        for option in options {
            if let Some(letters) = option.strip_prefix(['-', '+']).filter(|l| !l.starts_with('-')) {
                on = option.starts_with('-');
                self.shell.errexit = if letters.contains('e') { on } else { self.shell.errexit };
            }
            match option.as_str() {
                "pipefail" => self.shell.pipefail = on,
                "errexit" => self.shell.errexit = on,
                _ => {}
            }
        }
    }

    fn builtin(&mut self, call: &Call) {
        match call.program() {
            "cd" | "pushd" => {
                let target = call.arguments().iter().find(|w| *w == "-" || !w.starts_with('-'));
                let next = match target.map(String::as_str) {
                    Some("-") => self.shell.variables.get("OLDPWD").cloned().unwrap_or_default(),
                    Some(target) => locate(&self.shell.cwd, target),
                    None => "/~".into(),
                };
                let old = std::mem::replace(&mut self.shell.cwd, next);
                self.shell.variables.insert("OLDPWD".into(), old);
            }
            "popd" => self.shell.cwd = self.shell.variables.remove("OLDPWD").unwrap_or_default(),
            "set" => self.set_options(call.arguments()),
            "export" | "local" | "declare" | "readonly" => self.assign(call.arguments()),
            _ => {}
        }
    }
}

/// The name of the program, if this pipeline is `false`, `exit 1` or a group that ends so.
fn always_fails(pipeline: &ast::Pipeline) -> Option<&str> {
    match &pipeline.seq[..] {
        [ast::Command::Simple(simple)] => {
            let name = simple.word_or_name.as_ref()?.value.as_str();
            let code = simple.suffix.as_ref().and_then(|suffix| suffix.0.first());
            let code = code.and_then(|code| code.to_string().parse::<u8>().ok());
            (name == "false" || name == "exit" && code > Some(0)).then_some(name)
        }
        [ast::Command::Compound(Compound::BraceGroup(group), _)] => {
            let last = &group.list.0.last()?.0;
            always_fails(&last.first).filter(|_| last.additional.is_empty())
        }
        _ => None,
    }
}

fn ends_in_failure(chain: &ast::AndOrList, program: &str) -> bool {
    matches!(chain.additional.last(), Some(ast::AndOr::Or(p)) if always_fails(p) == Some(program))
}
