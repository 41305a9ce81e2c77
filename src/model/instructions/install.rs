//! Puts the skills that packs name where the hosts look for them.

use super::{Extras, Instructions};
use crate::support::git::{Entry, FileKind};
use crate::support::path::{self, is_within};
use crate::support::text;
use std::collections::BTreeSet;

/// Between them, every agent reads one of these.
const FOLDERS: [&str; 2] = [".agents/skills", ".claude/skills"];

impl Instructions {
    /// The name under which the skill in this folder is installed. Nothing if there is none.
    pub fn skill_name(&self, folder: &str) -> Option<String> {
        let file = self.tree.file(&path::join(folder, "SKILL.md"))?;
        if !folder.is_empty() {
            return Some(path::name(folder).into());
        }
        Some(self.document(&file).ok()?.setting("name").map_or("skill".into(), text::slug))
    }

    /// Gives the paths that it made. It takes out the skills' evals, in which an agent could read the answers.
    pub fn install_skills(&mut self, extras: &Extras) -> BTreeSet<String> {
        let mut made = BTreeSet::new();
        for skill in &extras.skills {
            let (Some(name), Some(real)) = (self.skill_name(skill), self.real_folder(skill)) else {
                continue;
            };
            // What has been worked out about the tree is about to be out of date.
            self.steps = Default::default();
            self.markdown_by_name = Default::default();
            self.hide_evals(skill, &real);
            for folder in FOLDERS {
                let folder = self.tree.resolve(folder).unwrap_or(folder.into());
                let place = path::join(&folder, &name);
                let is_blocked = self.tree.entries.keys().any(|file| is_within(&folder, file));
                if is_blocked || self.tree.resolve(&place).as_ref() == Some(&real) {
                    continue;
                }
                // A copy that is kept there would be loaded in its place, in both arms.
                self.tree.entries.retain(|name, _| !is_within(name, &place));
                let entries = self.entries_for(&real, &place);
                made.extend(entries.iter().map(|(name, _)| name.clone()));
                self.tree.entries.extend(entries);
            }
        }
        made
    }

    fn real_folder(&self, skill: &str) -> Option<String> {
        if skill.is_empty() { Some(String::new()) } else { self.tree.resolve(skill) }
    }

    fn hide_evals(&mut self, skill: &str, real: &str) {
        let own = path::join(real, "evals");
        let of_its_plugin = path::join(path::parent(path::parent(skill)), "evals");
        let skill_name = self.skill_name(skill).unwrap_or_default();
        // A file of that name which has nothing to do with the skill is the application's own.
        let is_about_the_skill = |name: &&String| {
            is_within(name, real)
                || path::parent(name).split('/').any(|it| it == "evals" || it == skill_name)
                || self.tree.text(name).map_or(true, |text| text.contains(&skill_name))
        };
        let lists = self.tree.entries.keys().filter(|name| path::name(name) == "evals.json");
        let lists: BTreeSet<String> = lists.filter(is_about_the_skill).cloned().collect();
        let holds_answers = |name: &str| {
            let is_a_grader = name.contains("/graders/") || name.ends_with("/case.yaml");
            is_within(name, &own)
                || lists.contains(name)
                || is_a_grader && is_within(name, &of_its_plugin)
        };
        self.tree.entries.retain(|name, _| !holds_answers(name));
    }

    fn entries_for(&self, skill: &str, place: &str) -> Vec<(String, Entry)> {
        if !skill.is_empty() {
            return vec![link(place.into(), skill)];
        }
        // A link to the root would be a loop, and Codex skips a SKILL.md that is a link.
        let Some(text) = self.tree.file("SKILL.md").and_then(|file| self.tree.text(&file).ok())
        else {
            return Vec::new();
        };
        let tops: BTreeSet<&str> =
            self.tree.entries.keys().filter_map(|name| name.split('/').next()).collect();
        let named = tops
            .into_iter()
            .filter(|top| !top.starts_with('.') && *top != "SKILL.md" && text.contains(top));
        let copy = (
            path::join(place, "SKILL.md"),
            Entry::in_memory(FileKind::File, text.as_bytes().into()),
        );
        named.map(|top| link(path::join(place, top), top)).chain([copy]).collect()
    }
}

fn link(place: String, target: &str) -> (String, Entry) {
    let way = "../".repeat(place.matches('/').count()) + target;
    (place, Entry::in_memory(FileKind::Link, way.as_bytes().into()))
}
