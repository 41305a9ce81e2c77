//! Skills' names, links and pinned settings, and front matter that hosts may not read.

use super::{AuditRule, Finding, Severity, Snapshot};
use crate::config::EvalFolder;
use crate::instructions::{SKILL_FOLDERS, Skill};
use crate::{path, text};
use anyhow::Result;
use serde_json::Value;
use std::collections::BTreeMap;

/// Every copy of each skill. The first is the canonical one: `.agents/skills` if it is there.
fn by_name(snapshot: &Snapshot) -> Result<BTreeMap<String, Vec<Skill>>> {
    let mut skills: BTreeMap<String, Vec<Skill>> = BTreeMap::new();
    for folder in SKILL_FOLDERS {
        snapshot
            .view
            .skills_in(folder)?
            .into_iter()
            .for_each(|skill| skills.entry(skill.name.clone()).or_default().push(skill));
    }
    Ok(skills)
}

fn line_of(skill: &Skill, key: &str) -> usize {
    skill
        .file
        .document
        .text
        .lines()
        .position(|line| line.starts_with(&format!("{key}:")))
        .unwrap_or(0)
        + 1
}

pub fn check(
    folder: &EvalFolder,
    head: &Snapshot,
    base: Option<&Snapshot>,
    findings: &mut Vec<Finding>,
) -> Result<()> {
    // Cursor has its own reading of front matter, in which `globs: *.ts` is fine.
    for file in head.entries().into_iter().filter(|file| !file.path.ends_with(".mdc")) {
        let unclosed = (file.document.text.starts_with("---\n")
            && file.document.front.is_empty()
            && file.seen.ends_with("SKILL.md"))
        .then(|| "it is empty or never closed".into());
        if let Some(fault) = file.document.front_fault.clone().or(unclosed) {
            findings.push(Finding::new(
                Severity::Warning,
                AuditRule::FrontMatter,
                &file.path,
                1,
                format!("its front matter is not valid YAML, so a host may skip it: {fault}"),
            ));
        }
    }
    let (skills, before) = (by_name(head)?, base.map(by_name).transpose()?.unwrap_or_default());
    for (name, copies) in &skills {
        let canonical = &copies[0].file;
        for skill in copies {
            let (file, folder_name) = (&skill.file, path::name(path::parent(&skill.file.path)));
            let mut add = |severity, rule, at: &str, line, message| {
                findings.push(Finding::new(severity, rule, at, line, message).about(name))
            };
            match file.document.setting("name") {
                _ if folder_name != name && file.document.setting("name") != Some(name) => {
                    add(
                        Severity::Error,
                        AuditRule::SkillLink,
                        path::parent(&file.seen),
                        1,
                        format!("it links to {}, which is another skill", file.path),
                    );
                }
                Some(declared) if declared != name => {
                    add(
                        Severity::Error,
                        AuditRule::SkillName,
                        &file.path,
                        line_of(skill, "name"),
                        format!("it declares the name `{declared}`, but its folder is `{name}`"),
                    );
                }
                None => add(
                    Severity::Warning,
                    AuditRule::SkillName,
                    &file.path,
                    1,
                    format!("it declares no name; add `name: {name}` to its front matter"),
                ),
                Some(_) if file.path == canonical.path => {}
                Some(_) if file.path != file.seen => {
                    add(
                        Severity::Error,
                        AuditRule::SkillLink,
                        path::parent(&file.seen),
                        1,
                        format!(
                            "it links to {}, and not to the canonical {}",
                            file.path, canonical.path
                        ),
                    );
                }
                Some(_) => {
                    let (severity, how) = if file.document.text == canonical.document.text {
                        (Severity::Notice, "a copy of")
                    } else {
                        (Severity::Warning, "a copy that differs from")
                    };
                    add(
                        severity,
                        AuditRule::SkillCopy,
                        &file.path,
                        1,
                        format!("it is {how} {}; make it a link", canonical.path),
                    );
                }
            }
        }
        if before.get(name).is_some_and(|old| !old[0].is_listed())
            && copies[0].is_listed()
            && !folder.config.skills.contains_key(name)
        {
            let message = "it no longer sets `disable-model-invocation: true`, so a model may now start it unasked".into();
            findings.push(
                Finding::new(
                    Severity::Warning,
                    AuditRule::PinnedSetting,
                    &canonical.path,
                    1,
                    message,
                )
                .about(name),
            );
        }
    }
    for (name, settings) in &folder.config.skills {
        let Some(copies) = skills.get(name) else {
            let message = format!(
                "settings are pinned for `{name}`, and no skill has that name; {}",
                text::suggest(name, skills.keys().map(String::as_str))
            );
            findings.push(
                Finding::new(
                    Severity::Error,
                    AuditRule::PinnedSetting,
                    &folder.source.name,
                    folder.source.line(&["skills", name]),
                    message,
                )
                .about(name),
            );
            continue;
        };
        for (skill, (key, wanted)) in
            copies.iter().flat_map(|skill| settings.iter().map(move |setting| (skill, setting)))
        {
            let found = skill.file.document.front.get(key);
            if found != Some(wanted) {
                let message = format!(
                    "`{key}` is pinned to {wanted}, but is {}",
                    found.map_or("not set".into(), Value::to_string)
                );
                findings.push(
                    Finding::new(
                        Severity::Error,
                        AuditRule::PinnedSetting,
                        &skill.file.path,
                        line_of(skill, key),
                        message,
                    )
                    .about(name),
                );
            }
        }
    }
    Ok(())
}
