//! One check: what it looks for, and the flat form in which it is written.

use crate::path::Glob;
use crate::{shell, yaml::Many};
use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

#[derive(Debug, Clone, PartialEq)]
pub struct Check {
    pub test: Test,
    pub negated: bool,
    pub before: Option<Anchor>,
    pub after: Option<Anchor>,
    pub when: Option<Box<Check>>,
    pub turn: Option<Turn>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Test {
    Says(String),
    Matches(Expression),
    /// Each of these was done; negated, none was.
    Did(Vec<Action>),
    OnlyChanged(Vec<Glob>),
    Verify(String),
    AtMost(Limits),
    Any(Vec<Check>),
    Judge(String),
}

/// A regex in a pack. Two are equal if they are written alike.
#[derive(Debug, Clone)]
pub struct Expression(Regex);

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
    Read(Glob),
    Ran { pattern: shell::Pattern, ok: Option<bool> },
    Skill { name: String, with: Option<Value> },
    Tool { name: String, with: Option<Value> },
    Changed { glob: Glob, adding: Option<Expression> },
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
}

impl Check {
    /// This check and those inside its `any` and `when`.
    pub fn with_inner(&self) -> Vec<&Check> {
        let branches = if let Test::Any(branches) = &self.test { &branches[..] } else { &[] };
        let inner = branches.iter().chain(self.when.as_deref()).flat_map(Check::with_inner);
        [self].into_iter().chain(inner).collect()
    }

    pub fn anchors(&self) -> impl Iterator<Item = &Anchor> {
        self.before.iter().chain(&self.after)
    }

    pub fn actions(&self) -> &[Action] {
        if let Test::Did(actions) = &self.test { actions } else { &[] }
    }

    pub fn verify_command(&self) -> Option<&str> {
        if let Test::Verify(command) = &self.test { Some(command) } else { None }
    }

    pub fn rubric(&self) -> Option<&str> {
        if let Test::Judge(rubric) = &self.test { Some(rubric) } else { None }
    }

    /// Whether one turn's events are enough to decide it.
    pub fn needs_only_events(&self) -> bool {
        self.with_inner().iter().all(|check| {
            let needs_more =
                matches!(check.test, Test::OnlyChanged(_) | Test::Verify(_) | Test::Judge(_))
                    || check.turn.is_some();
            let needs_diff =
                check.actions().iter().any(|action| matches!(action, Action::Changed { .. }));
            !needs_more
                && !needs_diff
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

/// Exactly one kind of check, with the keys that refine it.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WrittenCheck {
    /// The final answer holds this text, ignoring case and spacing.
    says: Option<String>,
    not_says: Option<String>,
    /// The final answer matches this regex.
    matches: Option<String>,
    not_matches: Option<String>,
    /// A file matching this glob was read.
    read: Option<Many<Glob>>,
    not_read: Option<Many<Glob>>,
    /// A shell command with these leading words was attempted.
    ran: Option<Many<String>>,
    not_ran: Option<Many<String>>,
    skill: Option<Many<String>>,
    not_skill: Option<Many<String>>,
    tool: Option<Many<String>>,
    not_tool: Option<Many<String>>,
    /// The workspace's diff touches this glob.
    changed: Option<Many<Glob>>,
    not_changed: Option<Many<Glob>>,
    /// The diff touches nothing else.
    only_changed: Option<Many<Glob>>,
    /// This command exits 0 in the workspace afterwards.
    verify: Option<String>,
    at_most: Option<Limits>,
    /// One of these checks passes.
    #[schemars(with = "Option<Vec<WrittenCheck>>")]
    any: Option<Vec<Check>>,
    /// A judge model finds this rubric met.
    judge: Option<String>,

    /// With `ran`: whether the command itself succeeded.
    ok: Option<bool>,
    /// With `skill` or `tool`: what its arguments hold.
    with: Option<Value>,
    /// With `changed`: a regex on the added lines.
    adding: Option<String>,
    /// `edit`, `last-edit` or another check's name.
    before: Option<String>,
    after: Option<String>,
    /// The check applies only if this one holds.
    #[schemars(with = "Option<Box<WrittenCheck>>")]
    when: Option<Box<Check>>,
    /// In a conversation: a turn's number, `each` or `last`.
    #[schemars(with = "Option<Value>")]
    turn: Option<String>,
}

impl<'de> Deserialize<'de> for Check {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::yaml::converted(
            deserializer,
            "a check, such as `{ says: done }`",
            WrittenCheck::into_check,
        )
    }
}

type Parsed<T> = Result<T, String>;

pub(super) fn regex(pattern: &str) -> Parsed<Expression> {
    RegexBuilder::new(&filled(pattern.to_owned())?)
        .multi_line(true)
        .build()
        .map(Expression)
        .map_err(|error| {
            let error = error.to_string();
            let why = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("bad regex: {why}; put a backslash before a symbol that stands for itself")
        })
}

fn filled(text: String) -> Parsed<String> {
    if text.trim().is_empty() {
        Err("this check is empty, so it could never fail".into())
    } else {
        Ok(text)
    }
}

fn each<T>(items: Many<T>, action: impl FnMut(T) -> Parsed<Action>) -> Parsed<Test> {
    if items.is_empty() {
        return Err("this list is empty, so the check could never fail".into());
    }
    items.0.into_iter().map(action).collect::<Parsed<_>>().map(Test::Did)
}

impl WrittenCheck {
    fn into_check(self) -> Parsed<Check> {
        let (ok, with) = (self.ok, self.with);
        let adding = self.adding.as_deref().map(regex).transpose()?;
        let mut kinds: Vec<(&str, bool, Parsed<Test>)> = Vec::new();
        macro_rules! kind {
            ($key:ident $(/ $negation:ident)?, $make:expr) => {
                kinds.extend(self.$key.map(|value| (stringify!($key), false, $make(value))));
                $(kinds.extend(self.$negation.map(|value| (stringify!($key), true, $make(value))));)?
            };
        }
        kind!(says / not_says, |text| filled(text).map(Test::Says));
        kind!(matches / not_matches, |text: String| regex(&text).map(Test::Matches));
        kind!(read / not_read, |globs| each(globs, |glob| Ok(Action::Read(glob))));
        kind!(ran / not_ran, |lines| each(lines, |line: String| {
            Ok(Action::Ran { pattern: shell::Pattern::new(&line)?, ok })
        }));
        kind!(skill / not_skill, |names| each(names, |name| {
            Ok(Action::Skill { name: filled(name)?, with: with.clone() })
        }));
        kind!(tool / not_tool, |names| each(names, |name| {
            Ok(Action::Tool { name: filled(name)?, with: with.clone() })
        }));
        kind!(changed / not_changed, |globs| each(globs, |glob| {
            Ok(Action::Changed { glob, adding: adding.clone() })
        }));
        kind!(only_changed, |globs: Many<Glob>| Ok(Test::OnlyChanged(globs.0)));
        kind!(verify, |command| filled(command).map(Test::Verify));
        kind!(judge, |rubric| filled(rubric).map(Test::Judge));
        kind!(at_most, |limits| match limits == Limits::default() {
            true => Err("give `turns`, `tool_calls`, `tokens`, `seconds` or `cost`".into()),
            false => Ok(Test::AtMost(limits)),
        });
        kind!(any, |branches: Vec<Check>| match branches.is_empty() {
            true => Err("list the checks of which one must pass".into()),
            false => Ok(Test::Any(branches)),
        });
        if let [(first, ..), (second, ..), ..] = kinds[..] {
            return Err(format!("a check has one kind; make `{first}` and `{second}` two checks"));
        }
        let (kind, negated, test) =
            kinds.pop().ok_or("a check needs a kind, such as `says`, `read`, `ran` or `verify`")?;
        let ordered = self.before.is_some() || self.after.is_some();
        for (key, given, kinds) in [
            ("ok", ok.is_some(), "ran"),
            ("with", with.is_some(), "skill, tool"),
            ("adding", adding.is_some(), "changed"),
            ("before` or `after", ordered, "read, ran, skill, tool, changed, any"),
            (
                "turn",
                self.turn.is_some(),
                "says, matches, read, ran, skill, tool, at_most, any, judge",
            ),
        ] {
            if given && !kinds.split(", ").any(|allowed| allowed == kind) {
                return Err(format!("`{key}` does not go with `{kind}`, only with: {kinds}"));
            }
        }
        let anchor = |name: String| match &*name {
            "edit" => Anchor::FirstEdit,
            "last-edit" => Anchor::LastEdit,
            _ => Anchor::Check(name),
        };
        let turn = self.turn.map(|turn| match (&*turn, turn.parse()) {
            ("each", _) => Ok(Turn::Each),
            ("last", _) => Ok(Turn::Last),
            (_, Ok(number @ 1..)) => Ok(Turn::Number(number)),
            _ => Err("`turn` takes a number from 1, `each` or `last`"),
        });
        let (before, after) = (self.before.map(anchor), self.after.map(anchor));
        let check =
            Check { test: test?, negated, before, after, when: self.when, turn: turn.transpose()? };
        if ordered && !check.has_position() {
            return Err("only actions can be put in order; move `before` or `after` inside".into());
        }
        Ok(check.with_order_passed_down())
    }
}

impl Check {
    fn with_order_passed_down(mut self) -> Self {
        if let Test::Any(branches) = &mut self.test {
            for branch in branches {
                branch.before = branch.before.take().or(self.before.clone());
                branch.after = branch.after.take().or(self.after.clone());
                *branch = branch.clone().with_order_passed_down();
            }
        }
        self
    }
}
