//! What to sample next, and what the samples prove. All of it is pure: it sees only outcomes.
//!
//! A live run, a resumed run and a simulation drive the same code. docs/statistics.md gives the
//! argument for its error rate.

mod belief;
pub mod counts;
pub mod drift;
mod errors;
mod evidence;
mod exact;
pub mod expectation;
mod history;
mod loss;
mod margin;
mod outage;
mod plan;
mod policy;
mod rule_status;
mod ruling;
pub mod search;
pub mod simulate;
mod slot;
mod status;
pub mod threshold;
mod trials;
mod verdicts;

pub use evidence::{Change, Evidence};
pub use history::{History, TaskHistory};
pub use margin::{RECHECK_MARGIN, TASK_MARGIN, largest_drop, largest_drop_in_a_check};
pub use outage::{Outage, Silence};
pub use plan::{ALPHA, Design, Plan, RuleChanges, Shard, TaskPlan};
pub use policy::{Policy, Purpose};
pub use rule_status::{RuleRuling, RuleStatus, RuleTest, WhyUntested, status_of_rule};
pub use ruling::{Basis, Gap, Ruling, TaskVerdict, Verdict};
pub use slot::{Group, PerArm, PerTask, Role, Slot, TaskId, Variant};
pub use status::{Status, Stop};
pub use trials::{Rounds, TaskTrials, Trials};
pub use verdicts::{rule, rule_after_edit, rule_from_counts};

#[cfg(test)]
mod tests;
