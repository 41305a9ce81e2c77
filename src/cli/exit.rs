//! The exit codes.

use super::tell;
use crate::statistics::Verdict;
use anyhow::Result;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Exit {
    FoundNothing = 0,
    FoundSomething = 1,
    /// Nothing was spent.
    BadInput = 2,
    NoVerdict = 3,
}

impl Exit {
    pub fn of_check(is_ok: bool) -> Self {
        if is_ok { Self::FoundNothing } else { Self::FoundSomething }
    }

    /// Tells the user of an error, and gives this code for it.
    pub fn unless_ok(self, result: Result<Self>) -> Self {
        result.unwrap_or_else(|error| {
            tell(&format!("error: {error:#}"));
            self
        })
    }

    /// The code of a result once it has been printed, or that has failed. What was found stands, and
    /// a pass that no one can read is none.
    pub fn after_printing(self, printed: Result<()>) -> Self {
        let otherwise = if self == Self::FoundNothing { Self::NoVerdict } else { self };
        otherwise.unless_ok(printed.map(|()| self))
    }
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Regression | Verdict::BelowThreshold => Self::FoundSomething,
            Verdict::Incomplete | Verdict::Inconclusive => Self::NoVerdict,
            Verdict::WithinMargin
            | Verdict::Improvement
            | Verdict::NoRegressionDetected
            | Verdict::MeetsThreshold => Self::FoundNothing,
        }
    }
}
