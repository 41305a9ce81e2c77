//! Skills' names, descriptions, links and pinned settings, and front matter that hosts may not read.

use super::{AuditRule, Finding, Snapshot};
use crate::model::config::EvalFolder;
use crate::model::instructions::{Depth, Loaded, SKILL_FOLDERS, Skill, Unlisted};
use crate::support::path;
use crate::support::text::{self, static_regex, thousands};
use anyhow::Result;
use serde_json::Value;
use std::collections::BTreeMap;

// From the Agent Skills specification.
static_regex!(VALID_NAME, r"^[\p{Ll}\p{Lo}\p{N}]+(-[\p{Ll}\p{Lo}\p{N}]+)*$");
const LONGEST_NAME: usize = 64;
const LONGEST_DESCRIPTION: usize = 1024;

/// Every copy of each skill. The first is the canonical one: `.agents/skills` if it is there.
type Skills = BTreeMap<String, Vec<Skill>>;

fn by_name(snapshot: &Snapshot) -> Result<Skills> {
    let mut skills = Skills::new();
    for folder in SKILL_FOLDERS {
        for skill in snapshot.view.skills_in(folder, Depth::Outermost)? {
            skills.entry(skill.name.clone()).or_default().push(skill);
        }
    }
    Ok(skills)
}

fn line_of(skill: &Skill, key: &str) -> usize {
    let start = format!("{key}:");
    skill.file.document.text.lines().position(|line| line.starts_with(&start)).unwrap_or(0) + 1
}

pub fn check(folder: &EvalFolder, head: &Snapshot, findings: &mut Vec<Finding>) -> Result<()> {
    findings.extend(head.entries().into_iter().filter_map(unreadable_front_matter));
    let skills = by_name(head)?;
    for (name, copies) in &skills {
        for skill in copies {
            let name_or_copy = misnamed(skill).or_else(|| stray_copy(skill, &copies[0].file));
            let found = [name_or_copy, badly_described(skill), skipped_as_a_link(head, skill)];
            findings.extend(found.into_iter().flatten().map(|finding| finding.about(name)));
        }
    }
    check_pins(folder, &skills, findings);
    Ok(())
}

fn unreadable_front_matter(file: &Loaded) -> Option<Finding> {
    let document = &file.document;
    let is_unclosed = file.seen.ends_with("SKILL.md")
        && document.text.starts_with("---\n")
        && document.front.is_empty();
    let fault = match &document.front_fault {
        // Cursor has its own reading of front matter, in which `globs: *.ts` is fine.
        _ if file.path.ends_with(".mdc") => return None,
        Some(fault) => fault,
        None if is_unclosed => "it is empty or never closed",
        None => return None,
    };
    let message = format!("its front matter is not valid YAML, so a host may skip it: {fault}");
    Some(Finding::warning(AuditRule::FrontMatter, &file.path, 1, message))
}

fn misnamed(skill: &Skill) -> Option<Finding> {
    let Skill { name, file, .. } = skill;
    let declared = file.document.setting("name");
    let line = line_of(skill, "name");
    if path::name(path::parent(&file.path)) != name && declared != Some(name) {
        let message = format!("it links to {}, which is another skill", file.path);
        return Some(Finding::error(AuditRule::SkillLink, path::parent(&file.seen), 1, message));
    }
    let Some(declared) = declared else {
        let message = format!("it declares no name; add `name: {name}` to its front matter");
        return Some(Finding::warning(AuditRule::SkillName, &file.path, 1, message));
    };
    if declared != name {
        let message = format!("it declares the name `{declared}`, but its folder is `{name}`");
        return Some(Finding::error(AuditRule::SkillName, &file.path, line, message));
    }
    let is_valid = VALID_NAME.is_match(name) && name.chars().count() <= LONGEST_NAME;
    let message = format!(
        "a host may skip `{name}`: a skill's name is up to {LONGEST_NAME} lower-case letters, digits and single hyphens"
    );
    (!is_valid).then(|| Finding::warning(AuditRule::SkillName, &file.path, line, message))
}

fn stray_copy(skill: &Skill, canonical: &Loaded) -> Option<Finding> {
    let (file, original) = (&skill.file, &canonical.path);
    if file.path == *original {
        return None;
    }
    if file.path != file.seen {
        let message = format!("it links to {}, and not to the canonical {original}", file.path);
        return Some(Finding::error(AuditRule::SkillLink, path::parent(&file.seen), 1, message));
    }
    Some(if file.document.text == canonical.document.text {
        let message = format!("it is a copy of {original}; make it a link");
        Finding::notice(AuditRule::SkillCopy, &file.path, 1, message)
    } else {
        let message = format!("it is a copy that differs from {original}; make it a link");
        Finding::warning(AuditRule::SkillCopy, &file.path, 1, message)
    })
}

fn badly_described(skill: &Skill) -> Option<Finding> {
    let message = match skill.description().chars().count() {
        0 => {
            "it has no description, so some hosts drop it, and no model knows when to use it".into()
        }
        length if length > LONGEST_DESCRIPTION => format!(
            "its description has {} characters, and a host may skip one of over {}",
            thousands(length as u64),
            thousands(LONGEST_DESCRIPTION as u64)
        ),
        _ => return None,
    };
    let line = line_of(skill, "description");
    Some(Finding::warning(AuditRule::SkillDescription, &skill.file.path, line, message))
}

fn skipped_as_a_link(head: &Snapshot, skill: &Skill) -> Option<Finding> {
    let seen = &skill.file.seen;
    let host = head.hosts.iter().find(|host| {
        skill.is_a_link
            && host.skills.unlisted.contains(&Unlisted::LinkedFile)
            && host.skills.folders.iter().any(|folder| path::is_within(seen, folder))
    })?;
    let message =
        format!("{} skips a SKILL.md that is itself a link; link the skill's folder", host.name);
    Some(Finding::warning(AuditRule::SkillLink, seen, 1, message))
}

fn check_pins(folder: &EvalFolder, skills: &Skills, findings: &mut Vec<Finding>) {
    for (name, settings) in &folder.config.skills {
        let Some(copies) = skills.get(name) else {
            let fix = text::suggest(name, skills.keys().map(String::as_str));
            let message =
                format!("settings are pinned for `{name}`, and no skill has that name; {fix}");
            let (file, line) = (&folder.source.name, folder.source.line(&["skills", name]));
            findings
                .push(Finding::error(AuditRule::PinnedSetting, file, line, message).about(name));
            continue;
        };
        for skill in copies {
            for (key, wanted) in settings {
                findings.extend(unpinned(skill, key, wanted));
            }
        }
    }
}

fn unpinned(skill: &Skill, key: &str, wanted: &Value) -> Option<Finding> {
    let found = match skill.file.document.front.get(key) {
        Some(found) if found == wanted => return None,
        Some(found) => found.to_string(),
        None => "not set".into(),
    };
    let message = format!("`{key}` is pinned to {wanted}, but is {found}");
    let line = line_of(skill, key);
    Some(
        Finding::error(AuditRule::PinnedSetting, &skill.file.path, line, message)
            .about(&skill.name),
    )
}

/// The skills that only a user could start at base, and that a model now may.
pub fn newly_open(folder: &EvalFolder, head: &Snapshot, base: &Snapshot) -> Result<Vec<Finding>> {
    let before = by_name(base)?;
    let mut findings = Vec::new();
    for (name, copies) in by_name(head)? {
        let was_closed = before.get(&name).is_some_and(|old| old[0].is(Unlisted::ForUsersOnly));
        let is_pinned = folder.config.skills.contains_key(&name);
        if was_closed && !copies[0].is(Unlisted::ForUsersOnly) && !is_pinned {
            let message = "it no longer sets `disable-model-invocation: true`, so a model may now start it unasked";
            let file = &copies[0].file.path;
            findings
                .push(Finding::warning(AuditRule::PinnedSetting, file, 1, message).about(&name));
        }
    }
    Ok(findings)
}
