//! `npm run` scripts and `make` targets that the instructions name and no manifest defines.

use super::paths::Paths;
use super::wording;
use super::{AuditRule, Finding};
use crate::model::instructions::Loaded;
use crate::model::instructions::document::{Block, Shape, Style};

const SHELLS: [&str; 6] = ["sh", "bash", "zsh", "shell", "console", "shell-session"];

pub fn check(file: &Loaded, block: &Block, paths: &mut Paths, findings: &mut Vec<Finding>) {
    for (line, command) in commands(file, block) {
        if let Some(why) = undefined(command, paths) {
            findings
                .push(Finding::warning(AuditRule::StalePath, &file.path, line, why).about(command));
        }
    }
}

/// The commands that a block tells the agent to run, each with its line.
fn commands<'a>(file: &Loaded, block: &'a Block) -> Vec<(usize, &'a str)> {
    if block.shape != Shape::Code {
        let spans =
            block.mentions.iter().filter(|it| it.style == Style::Code && it.text.contains(' '));
        let meant = spans.filter(|span| {
            named(&span.text).is_some() && !wording::is_hypothetical(file, block, span)
        });
        return meant.map(|span| (span.line, span.text.as_str())).collect();
    }
    let opening = file.document.text[block.range.clone()].lines().next().unwrap_or_default();
    let language = opening.trim().trim_start_matches(['`', '~']).split([' ', ',']).next();
    // After a clone, the commands are another repository's.
    let is_elsewhere =
        block.cells[0].contains("git clone") || wording::is_under_examples(file, block);
    if !language.is_some_and(|it| SHELLS.contains(&it.to_lowercase().as_str())) || is_elsewhere {
        return Vec::new();
    }
    let mut commands = Vec::new();
    for (above, line) in block.cells[0].lines().enumerate() {
        let typed = line.trim().trim_start_matches("$ ").split('#').next().unwrap_or_default();
        let parts = typed.split(['&', ';', '|']).map(str::trim);
        commands.extend(parts.map(|command| (block.line + 1 + above, command)));
    }
    commands
}

/// The kind of manifest that a command needs, and the name that it needs there.
fn named(command: &str) -> Option<(&'static str, &str)> {
    let words: Vec<&str> = command.split_whitespace().collect();
    let (manifest, name) = match words[..] {
        ["npm" | "pnpm" | "yarn" | "bun", "run", name, ..] => ("package.json", name),
        ["make", name, ref rest @ ..] if rest.iter().all(|word| word.contains('=')) => {
            ("Makefile", name)
        }
        _ => return None,
    };
    let is_plain = name.starts_with(char::is_alphabetic)
        && name.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c));
    is_plain.then_some((manifest, name))
}

/// Any manifest in the repository may be the one that is meant.
fn undefined(command: &str, paths: &mut Paths) -> Option<String> {
    let (manifest, name) = named(command)?;
    let tree = paths.tree();
    let may_define = |file: &&str| {
        let Ok(text) = tree.text(file) else { return true };
        match manifest {
            "Makefile" => [name, "include ", "%:"].iter().any(|words| text.contains(words)),
            _ => text.contains(&format!("\"{name}\"")),
        }
    };
    let manifests = paths.named(manifest);
    let is_undefined = !manifests.is_empty() && !manifests.iter().any(may_define);
    is_undefined.then(|| format!("no {manifest} defines `{name}`"))
}
