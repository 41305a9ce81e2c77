//! What a scored sample comes to, small enough to keep for every sample of a run.

use serde::{Deserialize, Serialize};

/// The most checks that a task may have: each takes one bit, and so do the task's limits.
pub const MAX_CHECKS: usize = 63;

/// A set of one task's checks, by their positions in it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Checks(u64);

impl Checks {
    pub const NONE: Self = Self(0);
    /// Finishing within the task's turn and time limits, which counts as one more check.
    pub const LIMIT: Self = Self(1 << MAX_CHECKS);

    pub const fn one(position: usize) -> Self {
        Self(1 << position)
    }

    /// Every check of a task that has this many, and its limits.
    pub fn all(count: usize) -> Self {
        Self((1 << count) - 1) | Self::LIMIT
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    /// How many checks the set has.
    pub fn count(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn overlaps(self, other: Self) -> bool {
        !(self & other).is_empty()
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// The position of its first check.
    pub fn position(self) -> usize {
        self.0.trailing_zeros() as usize
    }

    /// Each of its checks, as a set of one.
    pub fn each(self) -> impl Iterator<Item = Self> + Clone {
        let mut left = self;
        std::iter::from_fn(move || {
            if left.is_empty() {
                return None;
            }
            let first = Self::one(left.position());
            left = left.without(first);
            Some(first)
        })
    }
}

impl std::ops::BitOr for Checks {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl std::ops::BitOrAssign for Checks {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl std::ops::BitAnd for Checks {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl FromIterator<Checks> for Checks {
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        sets.into_iter().fold(Self::NONE, |all, set| all | set)
    }
}

/// One check's result. A worse result sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Fail,
    Undecided,
    /// The check's occasion did not arise. That is no failure of the sample, and no evidence for the check.
    NotApplicable,
    Pass,
}

impl State {
    /// Whether a sample with this result passes. The answer is `None` if it is undecided.
    pub fn passes(self) -> Option<bool> {
        match self {
            Self::Fail => Some(false),
            Self::Undecided => None,
            Self::NotApplicable | Self::Pass => Some(true),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Outcome {
    pub failed: Checks,
    pub undecided: Checks,
    /// The checks that did not apply. The limits do not apply to a sample that was stopped early.
    pub inapplicable: Checks,
    /// Whether the agent called a tool or changed a file.
    pub acted: bool,
}

impl Outcome {
    /// The provider gave nothing to score.
    pub const ERROR: Self = Self {
        failed: Checks::NONE,
        undecided: Checks(u64::MAX),
        inapplicable: Checks::NONE,
        acted: false,
    };

    /// The result on these checks together: a failure outweighs an undecided check.
    pub fn state(self, checks: Checks) -> State {
        if self.failed.overlaps(checks) {
            State::Fail
        } else if self.undecided.overlaps(checks) {
            State::Undecided
        } else if !checks.is_empty() && checks.without(self.inapplicable).is_empty() {
            State::NotApplicable
        } else {
            State::Pass
        }
    }

    /// Pass or fail on these checks; nothing for an error.
    pub fn passes(self, checks: Checks) -> Option<bool> {
        self.state(checks).passes()
    }

    /// Pass or fail on these checks, if any of them applied and the sample is no error.
    pub fn evidence(self, checks: Checks) -> Option<bool> {
        match self.state(checks) {
            State::NotApplicable => None,
            state => state.passes(),
        }
    }

    /// Those of these checks that applied and passed.
    pub fn passed(self, checks: Checks) -> Checks {
        checks.without(self.failed | self.undecided | self.inapplicable)
    }

    /// Whether the provider answered at all.
    pub fn is_answered(self) -> bool {
        !self.undecided.overlaps(Checks::LIMIT)
    }

    /// Whether the sample crashed, or ran out of time or turns.
    pub fn has_ended_badly(self) -> bool {
        (self.failed | self.undecided).overlaps(Checks::LIMIT)
    }

    pub fn record(&mut self, check: Checks, state: State) {
        match state {
            State::Fail => self.failed |= check,
            State::Undecided => self.undecided |= check,
            State::NotApplicable => self.inapplicable |= check,
            State::Pass => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_outweighs_an_undecided_check_and_an_undecided_one_a_pass() {
        let [first, second] = [0, 1].map(Checks::one);
        let undecided = Outcome { undecided: second, ..Outcome::default() };
        assert_eq!(Outcome { failed: first, ..undecided }.passes(first | second), Some(false));
        assert_eq!(undecided.passes(first | second), None);
        assert_eq!(undecided.passes(first), Some(true));
    }

    #[test]
    fn a_check_that_did_not_apply_is_no_failure_and_no_evidence() {
        let [first, second] = [0, 1].map(Checks::one);
        let outcome = Outcome { inapplicable: first, ..Outcome::default() };
        assert_eq!((outcome.passes(first), outcome.evidence(first)), (Some(true), None));
        assert_eq!(outcome.passed(first | second), second);
    }
}
