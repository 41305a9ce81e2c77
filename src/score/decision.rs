//! What one check made of one transcript, and the reasons for which it may be undecided.

use crate::outcome::State;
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
}

impl Decision {
    pub fn pass() -> Self {
        Self::sure(State::Pass, "")
    }

    pub fn sure(state: State, why: impl Into<String>) -> Self {
        Self { state, why: why.into(), event: None, doubt: None }
    }

    /// `otherwise` says why it failed.
    pub(super) fn pass_if(passed: bool, otherwise: String) -> Self {
        if passed { Self::pass() } else { Self::sure(State::Fail, otherwise) }
    }

    pub(super) fn undecided(doubt: Doubt) -> Self {
        Self { state: State::Undecided, why: doubt.to_string(), event: None, doubt: Some(doubt) }
    }

    pub(super) fn at(self, event: Option<usize>) -> Self {
        Self { event, ..self }
    }

    /// The same, with these words before its reason.
    pub(super) fn introduced(self, opening: &str) -> Self {
        Self { why: format!("{opening}: {}", self.why), ..self }
    }

    /// A failure before an undecided one, and that before a pass.
    pub(super) fn worst(decisions: impl IntoIterator<Item = Self>) -> Self {
        decisions.into_iter().min_by_key(|decision| decision.state).unwrap_or_else(Self::pass)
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
    /// The judge's reply, or why there was none.
    NoVerdict(String),
    /// Some of the agent's actions may be missing, for this reason.
    Gap(String),
    FilesChosenAtRunTime,
    ArgumentsChosenAtRunTime,
    SkillReadAsFile,
    MayBeSkipped,
    HiddenExit,
    Unfollowed,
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
    /// To this file.
    AddedLines(String),
}

impl std::fmt::Display for Doubt {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::NotRecorded(Unrecorded::Diff) => f.write_str("no diff was recorded"),
            Self::NotRecorded(Unrecorded::ExitCode(command)) => {
                write!(f, "no exit code is recorded for `{command}`")
            }
            Self::NotRecorded(Unrecorded::Verdict) => {
                f.write_str("no verdict is recorded for this rubric")
            }
            Self::NotRecorded(Unrecorded::Usage(unit)) => {
                write!(f, "the {unit} used are not recorded")
            }
            Self::NotRecorded(Unrecorded::AddedLines(file)) => {
                write!(f, "the lines added to {file} were not recorded")
            }
            Self::ConversationEnded => f.write_str("the conversation ended before it"),
            Self::NoVerdict(reply) => write!(f, "the judge gave no verdict: {reply}"),
            Self::Gap(why) => f.write_str(why),
            Self::FilesChosenAtRunTime => f.write_str("it read files that were chosen at run time"),
            Self::ArgumentsChosenAtRunTime => f.write_str("its arguments were chosen at run time"),
            Self::SkillReadAsFile => f.write_str("a skill that is read as a file has no arguments"),
            Self::MayBeSkipped => f.write_str("the line failed, perhaps before that command"),
            Self::HiddenExit => f.write_str("its own exit code is hidden or unknown"),
            Self::Unfollowed => f.write_str("the command line could not be followed"),
            Self::UnknownOrder => f.write_str("the order of the two is unknown"),
            Self::Redacted => f.write_str("a secret was taken out of what it looks at"),
        }
    }
}
