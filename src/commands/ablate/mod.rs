//! Which rules can go, or which changes broke a check. It uses the runner and the scorer that `compare`
//! does; only the choice of arms is its own.

mod arms;
mod changes;
mod drive;
mod earlier;
mod part_index;
mod parts;
mod patch;
mod question;
mod remarks;
mod result;
mod sections;

pub use changes::{ChangeKind, ChangeResult, Restoration};
pub use drive::{drive, prepare};
pub use result::{Ablation, CheckCounts, Subject, conclude};
pub use sections::{Advice, Prune, SectionResult, UntestedSection};
