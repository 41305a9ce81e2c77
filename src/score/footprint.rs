//! The files that samples opened or worked on, and so which instructions reached the agent.

use super::Scorer;
use crate::model::instructions::Arm;
use crate::model::instructions::rules::{Fate, Rule};
use crate::model::pack::Task;
use crate::statistics::Role;
use crate::support::path::Glob;
use std::collections::BTreeSet;

#[derive(Debug, Clone, Default)]
pub struct Footprint {
    /// The real paths of the files that the agent was surely shown, a skill's own file among them.
    opened: BTreeSet<String>,
    /// Those of them that a sample of head was shown.
    opened_in_head: BTreeSet<String>,
    changed: BTreeSet<String>,
}

impl Scorer<'_> {
    /// It is empty for a task that can test no rule, since nothing would ask for it.
    pub fn footprint(&self) -> Footprint {
        let mut footprint = Footprint::default();
        if !self.task.may_test_rules() {
            return footprint;
        }
        let reads = self.timeline.reads(self.timeline.whole());
        for read in reads.filter(|read| read.doubt.is_none()) {
            let resolved = self.transcript.resolved.get(&read.operand);
            for file in resolved.map_or(std::slice::from_ref(&read.operand), Vec::as_slice) {
                footprint.opened.insert(self.facts.links.get(file).unwrap_or(file).clone());
            }
        }
        for called in self.timeline.skills_called() {
            footprint
                .opened
                .extend(self.facts.skills.get(super::actions::skill_name(called)).cloned());
        }
        footprint.opened.retain(|file| !self.facts.lacks.contains(file));
        let changes = self.transcript.changes.iter().flatten();
        footprint.changed.extend(changes.map(|change| change.path.clone()));
        footprint
    }
}

impl Footprint {
    /// Takes in the footprint of one sample of this arm. Only base and head count.
    pub fn extend(&mut self, role: Role, other: Self) {
        if !Role::COMPARED.contains(&role) {
            return;
        }
        if role == Role::Head {
            self.opened_in_head.extend(other.opened.iter().cloned());
        }
        self.opened.extend(other.opened);
        self.changed.extend(other.changed);
    }

    /// Whether a rule reached the agent in the samples of a task that left this footprint.
    pub fn has_met(&self, rule: &Rule, task: &Task, base: Option<&Arm>, head: &Arm) -> bool {
        let holder = if rule.fate.is_removal() { base.unwrap_or(head) } else { head };
        // Base's copy of a document lacks an added rule.
        let opened = if rule.fate == Fate::Added { &self.opened_in_head } else { &self.opened };
        let reaches =
            |arm, file: &str, end| opened.contains(file) || self.loads(arm, task, file, end);
        let at_its_places = rule.places().any(|it| reaches(holder, &it.file, it.bytes.end));
        // Only a move is known to keep the rule's words. The other fates are guesses.
        let moved_to = rule.to.as_ref().filter(|_| rule.fate == Fate::Moved);
        at_its_places || moved_to.is_some_and(|to| reaches(head, &to.file, usize::MAX / 2))
    }

    /// Whether this arm's agent was given a file without opening it, up to the byte `end`.
    fn loads(&self, arm: &Arm, task: &Task, file: &str, end: usize) -> bool {
        let is_given = match &task.situation.system {
            Some(prompt) => arm.facts.links.get(prompt).unwrap_or(prompt) == file,
            None => arm.always_loads(file, end),
        };
        is_given || self.touches(arm.facts.scopes.get(file))
    }

    fn touches(&self, scope: Option<&Vec<String>>) -> bool {
        let mut globs = scope.into_iter().flatten().flat_map(|glob| Glob::try_from(glob.clone()));
        globs.any(|glob| self.opened.iter().chain(&self.changed).any(|file| glob.matches(file)))
    }
}
