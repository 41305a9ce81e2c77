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

    pub fn one(position: usize) -> Self {
        Self(1 << position)
    }

    /// Every check of a task that has this many, and its limits.
    pub fn all(count: usize) -> Self {
        Self((1 << count) - 1) | Self::LIMIT
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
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
#[serde(rename_all = "lowercase")]
pub enum State {
    Fail,
    Undecided,
    Pass,
}

impl State {
    /// Nothing if it is undecided.
    pub fn passes(self) -> Option<bool> {
        match self {
            Self::Fail => Some(false),
            Self::Undecided => None,
            Self::Pass => Some(true),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Outcome {
    pub failed: Checks,
    pub undecided: Checks,
    /// Whether the agent called a tool or changed a file.
    pub acted: bool,
}

impl Outcome {
    /// The provider gave nothing to score.
    pub const ERROR: Self =
        Self { failed: Checks::NONE, undecided: Checks(u64::MAX), acted: false };

    /// The result on these checks together: a failure outweighs an undecided check.
    pub fn state(self, checks: Checks) -> State {
        if self.failed.overlaps(checks) {
            State::Fail
        } else if self.undecided.overlaps(checks) {
            State::Undecided
        } else {
            State::Pass
        }
    }

    /// Pass or fail on these checks; nothing for an error.
    pub fn passes(self, checks: Checks) -> Option<bool> {
        self.state(checks).passes()
    }

    /// Those of these checks that passed.
    pub fn passed(self, checks: Checks) -> Checks {
        checks.without(self.failed | self.undecided)
    }

    /// Whether the provider answered at all.
    pub fn is_answered(self) -> bool {
        !self.undecided.overlaps(Checks::LIMIT)
    }

    pub fn record(&mut self, check: Checks, state: State) {
        match state {
            State::Fail => self.failed |= check,
            State::Undecided => self.undecided |= check,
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
}
