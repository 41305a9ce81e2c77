//! A check as users write it, and the validation that turns it into one kind with its refinements.

use super::BranchGlob;
use super::check::{
    Action, Anchor, Check, Command, Counts, Expression, Limits, Lines, Quotes, Test, Turn,
};
use crate::model::shell;
use crate::support::path::Glob;
use crate::support::yaml::Many;
use regex::RegexBuilder;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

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
    /// A shell command with these leading words started.
    ran: Option<Many<String>>,
    not_ran: Option<Many<String>>,
    skill: Option<Many<String>>,
    not_skill: Option<Many<String>>,
    tool: Option<Many<String>>,
    not_tool: Option<Many<String>>,
    /// The work that the agent left touches this glob.
    changed: Option<Many<Glob>>,
    not_changed: Option<Many<Glob>>,
    /// The diff touches nothing else.
    only_changed: Option<Many<Glob>>,
    /// The agent made a commit, and each of its messages matches this regex.
    committed: Option<String>,
    not_committed: Option<String>,
    /// The branch that holds the agent's work matches this glob.
    branch: Option<Many<String>>,
    not_branch: Option<Many<String>>,
    /// A push to a branch matching this glob started.
    pushed: Option<Many<String>>,
    not_pushed: Option<Many<String>>,
    /// This command exits 0 in the workspace afterwards.
    verify: Option<String>,
    at_most: Option<Limits>,
    /// One of these checks passes.
    #[schemars(with = "Option<Vec<WrittenCheck>>")]
    any: Option<Vec<Check>>,
    /// A judge model finds this rubric met.
    judge: Option<String>,

    /// With `ran`, `skill` or `tool`: whether it succeeded.
    ok: Option<bool>,
    /// With `ran`: a regex on its arguments, and for a stub on its input and the files that it is given.
    matching: Option<String>,
    /// With `ran`: count what scripts and other programs start too.
    indirect: Option<bool>,
    /// With `ran`, `pushed` or `tool`: also count an attempt that the repository's hook or permission refused.
    attempts: Option<bool>,
    /// With `read`, `changed` or `only_changed`: the paths to leave out.
    except: Many<Glob>,
    /// With `pushed`: count only forced pushes.
    force: Option<bool>,
    /// With `skill` or `tool`: what its arguments hold.
    with: Option<Value>,
    /// With `changed`: a regex on the added lines.
    adding: Option<String>,
    /// With `changed`: a regex on the removed lines.
    removing: Option<String>,
    /// `edit`, `last-edit` or another check's name.
    before: Option<String>,
    after: Option<String>,
    /// The check applies only if this one holds.
    #[schemars(with = "Option<Box<WrittenCheck>>")]
    when: Option<Box<Check>>,
    /// In a conversation: a turn's number, `each` or `last`.
    #[schemars(with = "Option<Value>")]
    turn: Option<String>,
    /// Words quoted from the one rule that it tests, or a list of such quotes.
    rule: Many<String>,
}

impl<'de> Deserialize<'de> for Check {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::support::yaml::converted(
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

fn all<T, U>(items: Many<T>, convert: impl FnMut(T) -> Parsed<U>) -> Parsed<Vec<U>> {
    if items.is_empty() {
        return Err("this list is empty, so the check could never fail".into());
    }
    items.0.into_iter().map(convert).collect()
}

fn each<T>(items: Many<T>, action: impl FnMut(T) -> Parsed<Action>) -> Parsed<Test> {
    all(items, action).map(Test::Did)
}

/// An exception that lies within an allowed glob narrows that glob, as `src/gen/**` narrows `src/**`.
/// One that lies outside them all leaves its paths out of the check, so that they may change too.
fn only_changed(allowed: Vec<Glob>, except: &[Glob]) -> Parsed<Test> {
    let is_within_one = |inner: &Glob| allowed.iter().any(|glob| glob.matches(inner.as_str()));
    let (narrowing, except): (Vec<Glob>, Vec<Glob>) =
        except.iter().cloned().partition(is_within_one);
    for exception in &except {
        if let Some(glob) = allowed.iter().find(|glob| may_share_paths(exception, glob)) {
            return Err(format!(
                "`{exception}` lies partly inside `{glob}`, so it could allow those paths or forbid them; to allow them, \
                 list it under `only_changed`, and to forbid them, start it as `{glob}` starts"
            ));
        }
    }
    let allowed = allowed.into_iter().map(|glob| glob.except(&narrowing)).collect();
    Ok(Test::OnlyChanged { allowed, except })
}

/// Whether two globs agree, folder by folder, for as long as that can be told.
fn may_share_paths(one: &Glob, other: &Glob) -> bool {
    let (one, other): (Vec<&str>, Vec<&str>) =
        (one.as_str().split('/').collect(), other.as_str().split('/').collect());
    let fits = |pattern: &str, name: &str| {
        Glob::try_from(pattern.to_owned()).is_ok_and(|it| it.matches(name))
    };
    for (own, others) in one.iter().zip(&other) {
        if own.contains("**") || others.contains("**") {
            return true;
        }
        if !fits(own, others) && !fits(others, own) {
            return false;
        }
    }
    one.len() == other.len()
}

impl WrittenCheck {
    fn into_check(self) -> Parsed<Check> {
        let (ok, with) = (self.ok, self.with);
        let optional = |pattern: &Option<String>| pattern.as_deref().map(regex).transpose();
        let lines = Lines { adding: optional(&self.adding)?, removing: optional(&self.removing)? };
        let matching = optional(&self.matching)?;
        let is_banned = self.not_read.is_some()
            || self.not_ran.is_some()
            || self.not_tool.is_some()
            || self.not_changed.is_some()
            || self.not_pushed.is_some();
        let counts = match self.attempts {
            Some(true) => Counts::Attempted,
            _ if is_banned => Counts::Unblocked,
            _ => Counts::Started,
        };
        let mut kinds: Vec<(&str, bool, Parsed<Test>)> = Vec::new();
        macro_rules! kind {
            ($key:ident $(/ $negation:ident)?, $make:expr) => {
                kinds.extend(self.$key.map(|value| (stringify!($key), false, $make(value))));
                $(kinds.extend(self.$negation.map(|value| (stringify!($key), true, $make(value))));)?
            };
        }
        kind!(says / not_says, |text| filled(text).map(Test::Says));
        kind!(matches / not_matches, |text: String| regex(&text).map(Test::Matches));
        kind!(read / not_read, |globs| each(globs, |glob: Glob| {
            Ok(Action::Read { glob: glob.except(&self.except), is_banned })
        }));
        kind!(ran / not_ran, |lines| each(lines, |line: String| {
            let (pattern, indirect) = (shell::Pattern::new(&line)?, self.indirect.unwrap_or(false));
            Ok(Action::Ran(Command { pattern, matching: matching.clone(), ok, indirect, counts }))
        }));
        kind!(skill / not_skill, |names| each(names, |name| {
            Ok(Action::Skill { name: filled(name)?, with: with.clone(), ok })
        }));
        kind!(tool / not_tool, |names| each(names, |name| {
            Ok(Action::Tool { name: filled(name)?, with: with.clone(), ok, counts })
        }));
        kind!(changed / not_changed, |globs| each(globs, |glob: Glob| {
            Ok(Action::Changed { glob: glob.except(&self.except), lines: lines.clone(), is_banned })
        }));
        kind!(pushed / not_pushed, |names| each(names, |name: String| {
            Ok(Action::Pushed { glob: BranchGlob::new(&name)?, force: self.force, counts })
        }));
        kind!(committed / not_committed, |text: String| regex(&text).map(Test::Committed));
        kind!(branch / not_branch, |names| all(names, |name: String| BranchGlob::new(&name))
            .map(Test::Branch));
        kind!(only_changed, |globs: Many<Glob>| only_changed(globs.0, &self.except));
        kind!(verify, |command| filled(command).map(Test::Verify));
        kind!(judge, |rubric| filled(rubric).map(Test::Judge));
        kind!(at_most, |limits| match limits == Limits::default() {
            true => Err("give a limit, such as `tool_calls`, `tokens` or `files_changed`".into()),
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
            ("ok", ok.is_some(), "ran, skill, tool"),
            ("matching", matching.is_some(), "ran"),
            ("indirect", self.indirect.is_some(), "ran"),
            ("attempts", self.attempts.is_some(), "ran, pushed, tool"),
            ("except", !self.except.is_empty(), "read, changed, only_changed"),
            ("force", self.force.is_some(), "pushed"),
            ("with", with.is_some(), "skill, tool"),
            ("adding", lines.adding.is_some(), "changed"),
            ("removing", lines.removing.is_some(), "changed"),
            ("before` or `after", ordered, "read, ran, skill, tool, changed, pushed, any"),
            (
                "turn",
                self.turn.is_some(),
                "says, matches, read, ran, skill, tool, pushed, at_most, any, judge",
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
        if self.rule.iter().any(|quote| !quote.contains(char::is_alphanumeric)) {
            return Err("`rule` needs some words of the rule that the check tests".into());
        }
        let quotes = Quotes(self.rule.0);
        let check = Check {
            test: test?,
            negated,
            before,
            after,
            when: self.when,
            turn: turn.transpose()?,
            quotes,
        };
        if ordered && !check.has_position() {
            return Err("only actions can be put in order; move `before` or `after` inside".into());
        }
        if check.turn.is_some() && check.needs_workspace() {
            return Err("the diff is of the whole conversation; remove `turn`".into());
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
