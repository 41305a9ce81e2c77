//! Which skills were picked, in the tasks that check for one.

use crate::model::pack::{Action, Task};
use crate::model::transcript::Transcript;
use crate::score::Scorer;
use crate::statistics::{PerTask, Role, Slot, TaskId};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Serialize)]
pub struct SkillChoice {
    pub task: String,
    pub arm: Role,
    pub should: Vec<String>,
    pub should_not: Vec<String>,
    #[serde(flatten)]
    pub picks: Picks,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Picks {
    pub samples: u32,
    /// How many samples used each skill, and how many used none.
    pub picked: BTreeMap<String, u32>,
    pub none: u32,
}

/// The skills that one sample used. Nothing if its task is about none, or its actions may be missing.
pub fn used(task: &Task, scorer: &Scorer, transcript: &Transcript) -> Option<BTreeSet<String>> {
    let is_about_skills = task.all_actions().any(|action| matches!(action, Action::Skill { .. }));
    (is_about_skills && transcript.gap.is_none()).then(|| scorer.timeline.skills_used())
}

/// By task and arm.
#[derive(Default)]
pub struct SkillCounts(BTreeMap<(TaskId, Role), Picks>);

impl SkillCounts {
    pub fn add(&mut self, slot: Slot, used: Option<BTreeSet<String>>) {
        let Some(used) = used else { return };
        let picks = self.0.entry((slot.task, slot.role)).or_default();
        picks.samples += 1;
        picks.none += u32::from(used.is_empty());
        for skill in used {
            *picks.picked.entry(skill).or_default() += 1;
        }
    }

    pub fn rows(&self, tasks: &PerTask<Task>) -> Vec<SkillChoice> {
        let mut rows = Vec::new();
        for (&(id, arm), picks) in &self.0 {
            let task = &tasks[id];
            let mut row = SkillChoice {
                task: task.name(),
                arm,
                should: Vec::new(),
                should_not: Vec::new(),
                picks: picks.clone(),
            };
            for check in task.all_checks() {
                let names = if check.negated { &mut row.should_not } else { &mut row.should };
                for action in check.actions() {
                    if let Action::Skill { name, .. } = action {
                        names.push(name.clone());
                    }
                }
            }
            rows.push(row);
        }
        rows
    }
}
