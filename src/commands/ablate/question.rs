//! Works out what a search is to ask: which checks speak for each part, and which parts must stay.

use super::part_index::PartIndex;
use crate::model::config::Config;
use crate::model::instructions::rules::{Fate, Place, names_section};
use crate::model::outcome::Checks;
use crate::model::pack::{Check, Task};
use crate::run::store::{Extent, Guard, Manifest, Part, RunKind, Split};
use crate::score::Footprint;
use crate::score::coverage::Covered;
use crate::statistics::search::{Goal, Kept, Question, Quote, TaskQuestion};
use crate::statistics::{PerTask, Plan, TaskId, WhyUntested};
use crate::support::text;
use anyhow::Result;
use regex::Regex;

/// Ties the checks to the parts. It also marks, in `parts`, those that must stay and those whose checks
/// cannot test them.
pub(super) fn ask(
    manifest: &Manifest,
    tasks: &PerTask<Task>,
    config: &Config,
    parts: &mut [Part],
) -> Result<Question> {
    let goal = if manifest.base().is_some() { Goal::Restore } else { Goal::Prune };
    let index = PartIndex::new(&manifest.parts);
    let blank =
        |id| TaskQuestion { watched: watched_checks(&manifest.plan, id), ..Default::default() };
    let mut asker = Asker { manifest, tasks, questions: tasks.ids().map(blank).collect(), parts };
    let ids = tasks.ids_by_name();
    for covered in &manifest.rules {
        if goal == Goal::Restore && covered.rule.fate == Fate::Kept {
            continue;
        }
        for part in index.holding(&covered.rule) {
            for name in &covered.checks {
                match ids.get(&name.task) {
                    Some(id) => asker.tie(covered, *id, &name.check, part),
                    None => asker.leave_out(part),
                }
            }
        }
    }
    if manifest.kind == RunKind::Ablate(Split::Section) {
        asker.add_covers();
        asker.guard_what_is_partly_tested();
    }
    asker.guard_what_is_pinned(config, &index)?;

    let Asker { questions, parts, .. } = asker;
    let is_guarded = |part: &usize| goal == Goal::Prune && parts[*part].guard.is_some();
    // A guarded part that no task is about needs no guard: it is never advised for cutting.
    let guarded: Kept =
        questions.values().flat_map(TaskQuestion::parts).filter(is_guarded).collect();
    Ok(Question { goal, parts: parts.len(), guarded, tasks: questions })
}

/// Where a comparison named some checks of a task, the search goes by those. It always watches what
/// could hide them: the task's occasion, and its limits.
fn watched_checks(plan: &Plan, task: TaskId) -> Checks {
    named_checks(plan, task)
        | (plan.tasks[task].compared & (plan.tasks[task].occasion | Checks::LIMIT))
}

/// The checks that the last comparison named in a task, or else all that are compared.
pub(super) fn named_checks(plan: &Plan, task: TaskId) -> Checks {
    let compared = plan.tasks[task].compared;
    let named = plan.history.of(task).suspected & compared;
    if named.is_empty() { compared } else { named }
}

struct Asker<'a> {
    manifest: &'a Manifest,
    tasks: &'a PerTask<Task>,
    questions: PerTask<TaskQuestion>,
    parts: &'a mut [Part],
}

impl Asker<'_> {
    fn tie(&mut self, covered: &Covered, id: TaskId, name: &str, part: usize) {
        let task = &self.tasks[id];
        let quote = Quote { check: task.check_named(name), part };
        if self.manifest.base().is_none() {
            if task.checks.get(name).is_some_and(Check::is_a_ban) {
                self.guard(part, Guard::Ban);
            }
            if !Footprint::default().has_met(&covered.rule, task, None, self.manifest.head()) {
                self.parts[part].untestable = Some(WhyUntested::NeverLoaded);
                return;
            }
            if !self.manifest.has_a_subject(&self.manifest.plan, id, task, name) {
                self.parts[part].untestable = Some(WhyUntested::NeverApplied);
                return;
            }
        }
        let question = &mut self.questions[id];
        if question.watched.overlaps(quote.check) && !question.quotes.contains(&quote) {
            question.quotes.push(quote);
        }
    }

    /// Notes that a task which this run leaves out tests a part.
    fn leave_out(&mut self, part: usize) {
        self.guard(part, Guard::LeftOut);
        self.parts[part].untestable = Some(WhyUntested::LeftOpen);
    }

    fn add_covers(&mut self) {
        for (id, task) in self.tasks.with_ids() {
            for position in 0..self.parts.len() {
                if covers(task, &self.parts[position]) {
                    self.questions[id].covers.insert(position);
                    if task.checks.values().any(Check::is_a_ban) {
                        self.guard(position, Guard::Ban);
                    }
                }
            }
        }
    }

    /// Only `covers` speaks for a whole section. Quotes speak for it only if they reach each of its rules.
    fn guard_what_is_partly_tested(&mut self) {
        let tested = self.manifest.rules.iter().filter(|covered| !covered.checks.is_empty());
        let places: Vec<&Place> = tested.flat_map(|covered| covered.rule.places()).collect();
        let is_tested = |extent: &Extent| {
            let range = extent.edit.as_ref().and_then(|edit| edit.old.as_ref());
            let starts_in_it = |place: &&Place| {
                place.file == extent.file && range.is_some_and(|it| it.contains(&place.bytes.start))
            };
            places.iter().any(starts_in_it)
        };
        for part in 0..self.parts.len() {
            let is_covered = self.questions.values().any(|task| task.covers.contains(&part));
            if !is_covered && !self.parts[part].extents.iter().all(is_tested) {
                self.guard(part, Guard::PartlyTested);
            }
        }
    }

    /// Guards what `pins` and `protect` would not let a prune change.
    fn guard_what_is_pinned(&mut self, config: &Config, index: &PartIndex) -> Result<()> {
        let head = self.manifest.head();
        for (name, sentences) in &config.pins {
            let file = head.facts.links.get(name).unwrap_or(name);
            let text = text::lossy(head.bytes_of(file));
            for sentence in sentences.iter() {
                let words: Vec<String> = sentence.split_whitespace().map(regex::escape).collect();
                let Some(found) = Regex::new(&words.join(r"\s+"))?.find(&text) else { continue };
                for part in index.supporting(file, found.range()) {
                    self.guard(part, Guard::Pinned);
                }
            }
        }
        for position in 0..self.parts.len() {
            let mut extents = self.parts[position].extents.iter();
            if extents.any(|extent| config.protect.iter().any(|glob| glob.matches(&extent.file))) {
                self.guard(position, Guard::Protected);
            }
        }
        Ok(())
    }

    fn guard(&mut self, part: usize, guard: Guard) {
        self.parts[part].guard.get_or_insert(guard);
    }
}

/// Whether a task's `covers` names a section.
pub(super) fn covers(task: &Task, section: &Part) -> bool {
    task.covers.iter().any(|name| names_section(name, &section.file, &section.headings))
}
