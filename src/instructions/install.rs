//! Puts the skills that packs name where the hosts look for them.

use super::{Extras, Instructions};
use crate::git::{Entry, FileKind};
use crate::path::{self, is_within};
use crate::text;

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

    /// Also takes out their evals, in which an agent could read the answers.
    pub fn install_skills(&mut self, extras: &Extras) {
        for skill in &extras.skills {
            let (Some(name), Some(real)) = (self.skill_name(skill), self.real_folder(skill)) else {
                continue;
            };
            self.hide_evals(skill, &real);
            for folder in FOLDERS {
                let folder = self.tree.resolve(folder).unwrap_or(folder.into());
                let place = path::join(&folder, &name);
                let is_blocked = self.tree.entries.keys().any(|file| is_within(&place, file));
                if !is_blocked && self.tree.resolve(&place).is_none() {
                    self.install(&real, &place);
                }
            }
        }
    }

    fn real_folder(&self, skill: &str) -> Option<String> {
        if skill.is_empty() { Some(String::new()) } else { self.tree.resolve(skill) }
    }

    fn hide_evals(&mut self, skill: &str, real: &str) {
        let own = path::join(real, "evals");
        let of_its_plugin = path::join(path::parent(path::parent(skill)), "evals");
        let is_a_grader =
            |name: &str| name.contains("/graders/") || path::name(name) == "case.yaml";
        self.tree.entries.retain(|name, _| {
            !is_within(name, &own) && !(is_within(name, &of_its_plugin) && is_a_grader(name))
        });
    }

    fn install(&mut self, skill: &str, place: &str) {
        if !skill.is_empty() {
            return self.link(place, skill);
        }
        // A link to the root would be a loop, and Codex skips a SKILL.md that is a link.
        let Some(text) = self.tree.file("SKILL.md").and_then(|file| self.tree.text(&file).ok())
        else {
            return;
        };
        let tops = self.tree.entries.keys().filter_map(|name| name.split('/').next());
        let mentioned =
            tops.filter(|top| !top.starts_with('.') && *top != "SKILL.md" && text.contains(top));
        for top in mentioned.map(String::from).collect::<std::collections::BTreeSet<_>>() {
            self.link(&path::join(place, &top), &top);
        }
        let copy = Entry::in_memory(FileKind::File, text.as_bytes().into());
        self.tree.entries.insert(path::join(place, "SKILL.md"), copy);
    }

    fn link(&mut self, place: &str, target: &str) {
        let way = "../".repeat(place.matches('/').count()) + target;
        self.tree
            .entries
            .insert(place.into(), Entry::in_memory(FileKind::Link, way.as_bytes().into()));
    }
}
