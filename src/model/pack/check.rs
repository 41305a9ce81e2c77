//! One check: what it looks for.

use super::BranchGlob;
use crate::model::instructions::is_prose;
use crate::model::instructions::rules::Wanted;
use crate::model::shell;
use crate::support::path::{self, Glob};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, Clone, PartialEq)]
pub struct Check {
    pub test: Test,
    pub negated: bool,
    pub before: Option<Anchor>,
    pub after: Option<Anchor>,
    pub when: Option<Box<Check>>,
    pub turn: Option<Turn>,
    pub quotes: Quotes,
}

/// Words from the rules that a check tests. They change no result, so checks that differ only in
/// them are equal.
#[derive(Debug, Clone, Default)]
pub struct Quotes(pub Vec<String>);

impl PartialEq for Quotes {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Test {
    Says(String),
    Matches(Expression),
    /// Each of these was done; negated, none was.
    Did(Vec<Action>),
    /// Every changed file matches one of `allowed`, or is left out of the check by `except`.
    OnlyChanged {
        allowed: Vec<Glob>,
        except: Vec<Glob>,
    },
    /// There is a commit, and every message matches; negated, none does.
    Committed(Expression),
    /// One of these is checked out at the end.
    Branch(Vec<BranchGlob>),
    Verify(String),
    AtMost(Limits),
    Any(Vec<Check>),
    Judge(String),
}

/// A regex in a pack. Two are equal if they are written alike.
#[derive(Debug, Clone)]
pub struct Expression(pub(super) Regex);

impl Expression {
    pub fn is_match(&self, text: &str) -> bool {
        self.0.is_match(text)
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl std::fmt::Display for Expression {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// Something that an agent does at some moment.
#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    /// A ban on reading sees more than a wish for it does, such as one line that a wide search printed.
    Read {
        glob: Glob,
        is_banned: bool,
    },
    Ran(Command),
    Skill {
        name: String,
        with: Option<Value>,
        ok: Option<bool>,
    },
    Tool {
        name: String,
        with: Option<Value>,
        ok: Option<bool>,
        counts: Counts,
    },
    /// A ban on changing also sees a path that was committed and then put back.
    Changed {
        glob: Glob,
        lines: Lines,
        is_banned: bool,
    },
    Pushed {
        glob: BranchGlob,
        force: Option<bool>,
        counts: Counts,
    },
}

/// How far the agent must have come with a command, a push or a tool call for a check to count it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Counts {
    /// It started, or only its program was missing. This is what a check without `not_` wants.
    Started,
    /// It started, or only a failure before `&&` prevented it. This is what breaks a ban.
    Unblocked,
    /// Either of those, or the repository's hook or permission refused it. `attempts: true` asks for this.
    Attempted,
}

/// The runs that a `ran` check counts.
#[derive(Debug, Clone, PartialEq)]
pub struct Command {
    pub pattern: shell::Pattern,
    pub matching: Option<Expression>,
    pub ok: Option<bool>,
    /// Whether what other programs start counts too.
    pub indirect: bool,
    pub counts: Counts,
}

/// What a file's changed lines must hold.
#[derive(Debug, Clone, PartialEq)]
pub struct Lines {
    pub adding: Option<Expression>,
    pub removing: Option<Expression>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Anchor {
    FirstEdit,
    LastEdit,
    Check(String),
}

/// The part of a conversation that a check looks at.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Turn {
    Number(usize),
    Each,
    Last,
}

impl Turn {
    /// The turns that it stands for, in a conversation of this many.
    pub fn numbers(self, turns: usize) -> std::ops::RangeInclusive<usize> {
        match self {
            Self::Number(number) => number..=number,
            Self::Each => 1..=turns,
            Self::Last => turns..=turns,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "limits, such as `{ tool_calls: 20 }`")]
pub struct Limits {
    /// Model calls.
    pub turns: Option<f64>,
    pub tool_calls: Option<f64>,
    /// Input and output together.
    pub tokens: Option<f64>,
    pub seconds: Option<f64>,
    /// Dollars.
    pub cost: Option<f64>,
    pub files_changed: Option<f64>,
    /// Added and removed together.
    pub lines_changed: Option<f64>,
}

impl Check {
    /// This check and those inside its `any` and `when`.
    pub fn with_inner(&self) -> Vec<&Check> {
        let branches = if let Test::Any(branches) = &self.test { &branches[..] } else { &[] };
        let inner = branches.iter().chain(self.when.as_deref()).flat_map(Check::with_inner);
        [self].into_iter().chain(inner).collect()
    }

    /// The same without `when`, which is only a condition.
    pub fn with_branches(&self) -> Vec<&Check> {
        let branches = if let Test::Any(branches) = &self.test { &branches[..] } else { &[] };
        [self].into_iter().chain(branches.iter().flat_map(Check::with_branches)).collect()
    }

    pub fn anchors(&self) -> impl Iterator<Item = &Anchor> {
        self.before.iter().chain(&self.after)
    }

    pub fn actions(&self) -> &[Action] {
        if let Test::Did(actions) = &self.test { actions } else { &[] }
    }

    /// The documents and skills that a `read` or `skill` check wants opened. For `any`, they are those
    /// of its branches, provided that each branch wants one.
    pub fn wanted_documents(&self) -> Vec<Wanted<'_>> {
        if let Test::Any(branches) = &self.test {
            let of_each: Vec<_> = branches.iter().map(Self::wanted_documents).collect();
            return if of_each.iter().any(Vec::is_empty) { Vec::new() } else { of_each.concat() };
        }
        let wanted = self.actions().iter().filter_map(|action| match action {
            _ if self.negated => None,
            Action::Read { glob, .. }
                if is_prose(glob.as_str()) && !path::is_glob(glob.as_str()) =>
            {
                Some(Wanted::Document(glob.as_str()))
            }
            Action::Skill { name, .. } => Some(Wanted::Skill(name)),
            _ => None,
        });
        wanted.collect()
    }

    /// Whether it forbids an action that no review of the diff could undo: a command, a push, a tool
    /// call or a read.
    pub fn is_a_ban(&self) -> bool {
        let is_beyond_review =
            |action: &Action| !matches!(action, Action::Changed { .. } | Action::Skill { .. });
        self.with_branches()
            .iter()
            .any(|it| it.negated && it.actions().iter().any(is_beyond_review))
    }

    pub fn verify_command(&self) -> Option<&str> {
        if let Test::Verify(command) = &self.test { Some(command) } else { None }
    }

    pub fn rubric(&self) -> Option<&str> {
        if let Test::Judge(rubric) = &self.test { Some(rubric) } else { None }
    }

    /// Whether it looks at the workspace as the sample left it.
    pub fn needs_workspace(&self) -> bool {
        match &self.test {
            Test::Did(actions) => matches!(actions[0], Action::Changed { .. }),
            Test::AtMost(limits) => {
                limits.files_changed.is_some() || limits.lines_changed.is_some()
            }
            Test::OnlyChanged { .. } | Test::Verify(_) | Test::Committed(_) | Test::Branch(_) => {
                true
            }
            Test::Says(_) | Test::Matches(_) | Test::Any(_) | Test::Judge(_) => false,
        }
    }

    /// Whether one turn's events are enough to decide it.
    pub fn needs_only_events(&self) -> bool {
        self.with_inner().iter().all(|check| {
            !check.needs_workspace()
                && check.rubric().is_none()
                && check.turn.is_none()
                && !check.anchors().any(|anchor| matches!(anchor, Anchor::Check(_)))
        })
    }

    /// Whether it is about an action, and so can be put in order.
    pub fn has_position(&self) -> bool {
        match &self.test {
            Test::Any(branches) => branches.iter().all(Check::has_position),
            test => matches!(test, Test::Did(_)),
        }
    }
}
