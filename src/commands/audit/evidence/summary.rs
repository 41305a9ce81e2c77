//! The saved summaries in `reports/`. Each change has a file of its own, so that two never conflict.

use super::binding::{Binding, FORMAT};
use crate::model::config::EvalFolder;
use crate::run::store;
use crate::support::{path, text};
use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

const OPENING: &str = "<!-- prunecheck-evidence ";
const CLOSING: &str = " -->";

pub(super) struct Summary {
    /// Its path from the repository's root.
    pub name: String,
    pub binding: Binding,
}

#[derive(Default)]
pub(super) struct Summaries {
    /// The newest comes last.
    pub current: Vec<Summary>,
    /// The paths of those that an earlier version saved, and that are bound to no change.
    pub outdated: Vec<String>,
}

/// What a file's last mark says.
enum Mark {
    Missing,
    Outdated,
    Current(Box<Binding>),
}

impl Summaries {
    pub fn read(folder: &EvalFolder) -> Result<Self> {
        let mut all = Self::default();
        for entry in folder.path("reports").read_dir().into_iter().flatten().flatten() {
            let name = folder.name(&format!("reports/{}", entry.file_name().display()));
            if path::extension(&name) != "md" {
                continue;
            }
            match mark(&text::read(&entry.path(), &name)?, &name)? {
                Mark::Missing => {}
                Mark::Outdated => all.outdated.push(name),
                Mark::Current(binding) => all.current.push(Summary { name, binding: *binding }),
            }
        }
        all.current.sort_by_key(|summary| (summary.binding.started, summary.name.clone()));
        all.outdated.sort();
        Ok(all)
    }
}

/// Whether `reports/` has any Markdown file. A team that has saved none hears nothing about evidence.
pub(super) fn any_is_saved(folder: &EvalFolder) -> bool {
    let mut entries = folder.path("reports").read_dir().into_iter().flatten().flatten();
    entries.any(|entry| {
        let file = entry.path();
        file.extension() == Some("md".as_ref())
            && std::fs::read_to_string(file).is_ok_and(|text| text.contains(OPENING))
    })
}

/// Splits a file into its last mark's JSON, and any note that someone has added below that.
fn split(text: &str) -> Option<(&str, &str)> {
    let start =
        text.rmatch_indices(OPENING).find(|(at, _)| *at == 0 || text[..*at].ends_with('\n'))?.0;
    let rest = &text[start + OPENING.len()..];
    Some(rest.split_once('\n').unwrap_or((rest, "")))
}

fn mark(text: &str, name: &str) -> Result<Mark> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let Some((line, _)) = split(text) else { return Ok(Mark::Missing) };
    let damaged = || {
        format!(
            "the mark at the end of {name} is damaged; delete the file, and save the report again"
        )
    };
    let json = line.trim_end().strip_suffix(CLOSING).with_context(damaged)?;
    let Versioned { format } = serde_json::from_str(json).with_context(damaged)?;
    ensure!(format <= FORMAT, "{name} is from a newer prunecheck; upgrade to read it");
    if format < FORMAT {
        return Ok(Mark::Outdated);
    }
    Ok(Mark::Current(serde_json::from_str(json).with_context(damaged)?))
}

/// Writes a summary, and gives its path. It replaces only an earlier summary of the same change, and keeps
/// the note below that one's mark.
pub fn save(
    folder: &EvalFolder,
    markdown: &str,
    binding: &Binding,
    name: Option<&str>,
) -> Result<String> {
    let stem =
        name.map_or_else(|| binding.subject(), |name| text::slug(name.trim_end_matches(".md")));
    let name = folder.name(&format!("reports/{stem}.md"));
    let file = folder.root.join(&name);
    let mut note = String::new();
    if file.exists() {
        let before = text::read(&file, &name)?;
        match mark(&before, &name)? {
            Mark::Missing => {
                bail!(
                    "{name} is no saved summary, and is left alone; choose another name with --save=NAME"
                )
            }
            Mark::Current(other) if other.subject() != binding.subject() => {
                bail!(
                    "{name} is the summary of another change, and is left alone; choose another name, or none"
                )
            }
            Mark::Current(_) | Mark::Outdated => note = split(&before).unwrap_or_default().1.into(),
        }
    }
    // No name in the mark may close its comment.
    let json = serde_json::to_string(binding)?.replace('>', "\\u003e").replace('<', "\\u003c");
    std::fs::create_dir_all(folder.path("reports"))?;
    store::write_whole(&file, format!("{markdown}\n{OPENING}{json}{CLOSING}\n{note}").as_bytes())?;
    Ok(name)
}
