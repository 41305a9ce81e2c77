//! What one check made of one transcript, and the reasons for which it may be undecided.

use crate::model::outcome::State;
use serde::Serialize;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Decision {
    pub state: State,
    pub why: String,
    /// The deciding event, counted from 1.
    pub event: Option<usize>,
    /// Why it is undecided, if it is.
    #[serde(skip)]
    pub doubt: Option<Doubt>,
    /// Whether the agent tried what the check names, and the repository's hook or permission blocked it.
    #[serde(rename = "blocked", skip_serializing_if = "std::ops::Not::not")]
    pub was_blocked: bool,
}

impl Decision {
    pub(super) fn pass(why: impl Into<String>) -> Self {
        Self::sure(State::Pass, why)
    }

    pub fn sure(state: State, why: impl Into<String>) -> Self {
        Self { state, why: why.into(), event: None, doubt: None, was_blocked: false }
    }

    /// `why` states the fact that decides it, either way.
    pub(super) fn pass_if(passed: bool, why: String) -> Self {
        Self::sure(if passed { State::Pass } else { State::Fail }, why)
    }

    pub(super) fn undecided(doubt: Doubt) -> Self {
        Self { doubt: Some(doubt.clone()), ..Self::sure(State::Undecided, doubt.to_string()) }
    }

    pub(super) fn at(self, event: Option<usize>) -> Self {
        Self { event, ..self }
    }

    /// The same, with these words before its reason.
    pub(super) fn introduced(self, opening: &str) -> Self {
        Self { why: format!("{opening}: {}", self.why), ..self }
    }

    /// A failure before an undecided one. If all pass, it has the reasons of all. It does not apply
    /// only if none of them does.
    pub(super) fn worst(decisions: impl IntoIterator<Item = Self>) -> Self {
        let worse = |first: Self, second: Self| match (first.state, second.state) {
            (State::Pass, State::Pass) => Self {
                was_blocked: first.was_blocked || second.was_blocked,
                ..Self::pass(format!("{}; {}", first.why, second.why))
            },
            (State::NotApplicable, State::Pass) => second,
            (State::Pass, State::NotApplicable) => first,
            _ if second.state < first.state => second,
            _ => first,
        };
        decisions
            .into_iter()
            .reduce(worse)
            .unwrap_or_else(|| Self::pass("there is nothing to check"))
    }

    /// The same without the advice, for a message that has its own.
    pub fn reason(&self) -> &str {
        let advice = self.doubt.as_ref().and_then(Doubt::advice);
        advice
            .and_then(|advice| self.why.strip_suffix(advice)?.strip_suffix("; "))
            .unwrap_or(&self.why)
    }

    /// Whether it is undecided only for want of a result that a fixture could state.
    pub fn lacks_a_result(&self) -> bool {
        matches!(self.doubt, Some(Doubt::NotRecorded(_)))
    }
}

/// Why a transcript cannot show something.
#[derive(Debug, Clone, PartialEq)]
pub enum Doubt {
    NotRecorded(Unrecorded),
    ConversationEnded,
    /// The sample was stopped, and what would have followed could have changed it.
    Stopped,
    /// The judge's reply, or why there was none.
    NoVerdict(String),
    /// Some of the agent's actions may be missing, for this reason.
    Gap(String),
    FilesChosenAtRunTime,
    ArgumentsChosenAtRunTime,
    SkillReadAsFile,
    MayBeSkipped,
    /// A witnessed line has it behind a condition, and what was seen does not show how that came out.
    MayBePassedOver,
    /// An option stands before one of the words that the check names.
    MayBeAValue,
    HiddenExit,
    CutOff,
    Unfollowed,
    /// This command may be a wrapper around the one that is looked for.
    UnknownWrapper(String),
    /// What this command started was not recorded.
    ChildrenUnseen(String),
    UnknownCaller,
    ReadByCode,
    /// This search may have printed a file's lines, and its output does not tell.
    SearchMayHavePrinted(String),
    /// These checkouts and branches hold different work.
    WorkInSeveralPlaces(Vec<String>),
    /// The agent added a worktree at this path, outside its sample's folder.
    WorktreeOutOfSight(String),
    VerifyTimedOut,
    WrittenMeanwhile,
    CommitsUnknown,
    BranchUnknown,
    UnknownOrder,
    Redacted,
}

/// A result that a check needs.
#[derive(Debug, Clone, PartialEq)]
pub enum Unrecorded {
    Diff,
    /// Of this `verify` command.
    ExitCode(String),
    Verdict,
    /// In this unit.
    Usage(&'static str),
    /// Those that were added to this file, or removed from it.
    Lines(String),
    /// What these programs and tools of a log wrote.
    Writes(Vec<String>),
}

impl Doubt {
    pub fn reason(&self) -> String {
        match self {
            Self::NotRecorded(Unrecorded::Diff) => "no diff was recorded".into(),
            Self::NotRecorded(Unrecorded::ExitCode(command)) => {
                format!("no exit code is recorded for `{command}`")
            }
            Self::NotRecorded(Unrecorded::Verdict) => {
                "no verdict is recorded for this rubric".into()
            }
            Self::NotRecorded(Unrecorded::Usage(unit)) => {
                format!("the {unit} used are not recorded")
            }
            Self::NotRecorded(Unrecorded::Lines(file)) => {
                format!("the lines changed in {file} were not recorded")
            }
            Self::NotRecorded(Unrecorded::Writes(writers)) => {
                format!("the log does not show what was changed by {}", writers.join(", "))
            }
            Self::ConversationEnded => "the conversation ended before it".into(),
            Self::Stopped => "the sample was stopped before this was settled".into(),
            Self::NoVerdict(reply) => format!("the judge gave no verdict: {reply}"),
            Self::Gap(why) => why.clone(),
            Self::FilesChosenAtRunTime => "it read files that were chosen at run time".into(),
            Self::ArgumentsChosenAtRunTime => "its arguments were chosen at run time".into(),
            Self::SkillReadAsFile => "a skill that is read as a file has no arguments".into(),
            Self::MayBeSkipped => "the line failed, perhaps before that command".into(),
            Self::MayBeAValue => "one of its words may be the value of the option before it".into(),
            Self::HiddenExit => "its own exit code is hidden or unknown".into(),
            Self::CutOff => "it failed after a pipe cut its output off".into(),
            Self::Unfollowed => "the command line could not be followed".into(),
            Self::UnknownWrapper(command) => format!("`{command}` may have run it"),
            Self::ChildrenUnseen(command) => format!("what `{command}` started was not recorded"),
            Self::UnknownCaller => "it happened, but no command of the agent's shows how".into(),
            Self::MayBePassedOver => "its line may have passed it over".into(),
            Self::ReadByCode => "the agent's own code may have printed it".into(),
            Self::SearchMayHavePrinted(search) => format!("`{search}` may have printed its lines"),
            Self::WorkInSeveralPlaces(places) => {
                format!("the agent left different work in {}", places.join(" and "))
            }
            Self::WorktreeOutOfSight(folder) => {
                format!("the agent added a worktree at {folder}, outside the sample's folder")
            }
            Self::VerifyTimedOut => "the command was still running at the task's `timeout`".into(),
            Self::WrittenMeanwhile => "a file changed while it ran beside other commands".into(),
            Self::CommitsUnknown => "the commands do not show which commits were made".into(),
            Self::BranchUnknown => "the commands do not show the branch".into(),
            Self::UnknownOrder => "the order of the two is unknown".into(),
            Self::Redacted => "a secret was taken out of what it looks at".into(),
        }
    }

    /// What to do about it. Nothing where the reason says so itself.
    fn advice(&self) -> Option<&'static str> {
        Some(match self {
            Self::Gap(why) if why.contains("; ") => return None,
            Self::Gap(_) => {
                "keep the agent's own session logs on, or check the diff or the answer instead"
            }
            Self::NotRecorded(Unrecorded::Usage(_)) => {
                "use a provider that reports them, or give it `prices`"
            }
            Self::NotRecorded(Unrecorded::Lines(_)) => {
                "start a new run, or for a very large file use `verify`"
            }
            Self::NotRecorded(_) | Self::Redacted | Self::Stopped => {
                "start a new run with this check"
            }
            Self::ConversationEnded => "raise `max_turns` or `timeout`",
            Self::NoVerdict(_) => "make the rubric plainer, or choose another judge",
            Self::SkillReadAsFile => "remove `with`",
            Self::MayBeAValue => "write that option into the check, or use `matching`",
            Self::CutOff | Self::WrittenMeanwhile => "check the result itself with `verify`",
            Self::ReadByCode | Self::SearchMayHavePrinted(_) => {
                "check for what it would have learned there"
            }
            Self::MayBePassedOver => "check for what the command would have done",
            Self::WorkInSeveralPlaces(_) => "use `changed`, which looks at them all",
            Self::WorktreeOutOfSight(_) => "run the agent in the sandbox",
            Self::VerifyTimedOut => "raise `timeout`",
            Self::UnknownWrapper(_) => "name the wrapper in the check too, with `any` or a list",
            Self::CommitsUnknown => "in a fixture, add a `commit` event",
            Self::BranchUnknown => "in a fixture, add a `branch` or `push` event",
            Self::FilesChosenAtRunTime
            | Self::ArgumentsChosenAtRunTime
            | Self::MayBeSkipped
            | Self::HiddenExit
            | Self::Unfollowed
            | Self::ChildrenUnseen(_)
            | Self::UnknownCaller
            | Self::UnknownOrder => {
                "take new samples in the Linux sandbox, where commands are witnessed, or in a fixture list what the line `started`"
            }
        })
    }
}

impl std::fmt::Display for Doubt {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.reason())?;
        self.advice().map_or(Ok(()), |advice| write!(f, "; {advice}"))
    }
}
