//! The names of a run's parts: its tasks, its arms, and each sample's place among them.

use crate::model::pack::Task;
use crate::statistics::counts::{Count, Table};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::ops::{Index, IndexMut};

/// A task's position in its run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TaskId(pub usize);

/// One value for each task of a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PerTask<T>(Vec<T>);

impl<T> PerTask<T> {
    pub fn ids(&self) -> impl Iterator<Item = TaskId> + Clone + use<T> {
        (0..self.0.len()).map(TaskId)
    }

    pub fn with_ids(&self) -> impl Iterator<Item = (TaskId, &T)> + Clone {
        self.ids().zip(&self.0)
    }

    pub fn map<U>(&self, convert: impl FnMut(&T) -> U) -> PerTask<U> {
        self.0.iter().map(convert).collect()
    }

    pub fn values(&self) -> std::slice::Iter<'_, T> {
        self.0.iter()
    }

    pub fn as_slice(&self) -> &[T] {
        &self.0
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }
}

impl PerTask<Task> {
    /// Each task's id, by its name as `pack/id`.
    pub fn ids_by_name(&self) -> HashMap<String, TaskId> {
        self.with_ids().map(|(id, task)| (task.name(), id)).collect()
    }
}

impl<T> FromIterator<T> for PerTask<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Self(values.into_iter().collect())
    }
}

impl<T> Index<TaskId> for PerTask<T> {
    type Output = T;
    fn index(&self, task: TaskId) -> &T {
        &self.0[task.0]
    }
}

impl<T> IndexMut<TaskId> for PerTask<T> {
    fn index_mut(&mut self, task: TaskId) -> &mut T {
        &mut self.0[task.0]
    }
}

/// The part that an arm plays in its run. A run with one arm has only `Head`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Role {
    Base,
    Head,
    /// The optional arm with no instructions.
    Control,
    /// Head with some of its sections cut out, or some changes put back, in an ablation.
    Variant(Variant),
}

/// Tells one ablation arm from another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Variant {
    /// How many sections it keeps.
    pub kept: usize,
    /// A hash of which ones.
    pub digest: u32,
}

impl Variant {
    pub fn keeping(kept: &super::search::Kept) -> Self {
        let positions: Vec<String> = kept.iter().map(usize::to_string).collect();
        Self { kept: kept.len(), digest: crate::support::text::short_hash(positions.join(" ")) }
    }
}

impl Role {
    pub const COMPARED: [Self; 2] = [Self::Base, Self::Head];
}

impl std::fmt::Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Base => f.write_str("base"),
            Self::Head => f.write_str("head"),
            Self::Control => f.write_str("none"),
            Self::Variant(Variant { kept, digest }) => write!(f, "keeps-{kept}-{digest:08x}"),
        }
    }
}

impl From<Role> for String {
    fn from(role: Role) -> Self {
        role.to_string()
    }
}

impl TryFrom<String> for Role {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match name.as_str() {
            "base" => Ok(Self::Base),
            "head" => Ok(Self::Head),
            "none" => Ok(Self::Control),
            _ => parse_variant(&name).map(Self::Variant).ok_or(format!("unknown arm `{name}`")),
        }
    }
}

fn parse_variant(name: &str) -> Option<Variant> {
    let (kept, digest) = name.strip_prefix("keeps-")?.split_once('-')?;
    Some(Variant { kept: kept.parse().ok()?, digest: u32::from_str_radix(digest, 16).ok()? })
}

/// One value for base and one for head.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct PerArm<T> {
    pub base: T,
    pub head: T,
}

impl<T> PerArm<T> {
    pub fn from_fn(mut value: impl FnMut(Role) -> T) -> Self {
        Self { base: value(Role::Base), head: value(Role::Head) }
    }
}

/// Any arm but base takes head's value.
impl<T> Index<Role> for PerArm<T> {
    type Output = T;
    fn index(&self, role: Role) -> &T {
        if role == Role::Base { &self.base } else { &self.head }
    }
}

impl<T> IndexMut<Role> for PerArm<T> {
    fn index_mut(&mut self, role: Role) -> &mut T {
        if role == Role::Base { &mut self.base } else { &mut self.head }
    }
}

/// One sample's place in a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot {
    pub task: TaskId,
    pub role: Role,
    /// Counts the task's samples in this arm, from 0.
    pub round: u32,
}

/// Samples that are taken together or not at all, so that a cap leaves the arms balanced.
pub type Group = Vec<Slot>;

/// A gain is looked for as a drop is: with the arms swapped, or in the rate of failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Direction {
    Drop,
    Gain,
}

impl Direction {
    pub const BOTH: [Self; 2] = [Self::Drop, Self::Gain];

    /// The arm that would do better after such a change.
    pub fn better(self) -> Role {
        if self == Self::Drop { Role::Base } else { Role::Head }
    }

    pub fn worse(self) -> Role {
        if self == Self::Drop { Role::Head } else { Role::Base }
    }

    /// The count with the samples that such a change makes rarer in head in the place of passes.
    pub fn hits(self, count: Count) -> Count {
        if self == Self::Drop { count } else { Count::new(count.failed(), count.scored) }
    }

    /// The table with the arm that would do better in base's place.
    pub fn orient(self, table: Table) -> Table {
        if self == Self::Drop { table } else { table.swapped() }
    }
}
