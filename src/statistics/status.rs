//! How a run ended, or that it has not.

use crate::support::text;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// It is under way, or it was killed.
    Running,
    /// Its design has nothing left to sample.
    Finished,
    Stopped(Stop),
}

/// Why sampling ended before the design did.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stop {
    Interrupted,
    /// `--max-samples` or `--max-cost`, with its value.
    Cap(String),
    Quota(String),
    /// The latest samples were all errors. They are taken again when the run is resumed.
    Outage(String),
    Fault(String),
    /// It was put together from shards, which take no follow-up.
    Merged {
        missing: Vec<usize>,
        count: usize,
    },
}

impl Status {
    pub fn after(stop: Option<Stop>) -> Self {
        stop.map_or(Self::Finished, Self::Stopped)
    }
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Running => f.write_str("the run has not finished"),
            Self::Finished => f.write_str("the run has finished"),
            Self::Stopped(Stop::Interrupted) => f.write_str("it was interrupted"),
            Self::Stopped(Stop::Cap(flag)) => write!(f, "it reached {flag}"),
            Self::Stopped(Stop::Quota(why)) => {
                write!(f, "the provider's quota or rate limit was reached ({why})")
            }
            Self::Stopped(Stop::Outage(why)) => {
                write!(f, "its last samples were all errors ({why})")
            }
            Self::Stopped(Stop::Fault(why)) => f.write_str(why),
            Self::Stopped(Stop::Merged { missing, .. }) if missing.is_empty() => {
                f.write_str("the shards' own rounds and any follow-up are not all taken yet")
            }
            Self::Stopped(Stop::Merged { missing, count }) => {
                let numbers = text::list(missing.iter().map(usize::to_string), 9);
                write!(f, "shard {numbers} of {count} is missing")
            }
        }
    }
}
