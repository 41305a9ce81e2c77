//! The cases of `claude plugin eval`: a folder each, with `prompt.md`, `case.yaml` or both.

use super::Shelf;
use super::case::{Case, Suite};
use super::graders::Graders;
use crate::model::instructions::document::split_front_matter;
use crate::support::path;
use crate::support::yaml::Source;
use crate::support::yaml::one_or_many;
use anyhow::{Result, bail};
use serde_json::{Map, Value};
use std::collections::BTreeSet;

pub const MANIFEST: &str = ".claude-plugin/plugin.json";

/// Each with the task's key that it becomes.
const CARRIED: [(&str, &str); 4] = [
    ("description", "description"),
    ("runs", "samples"),
    ("max_turns", "max_turns"),
    ("timeout_seconds", "timeout"),
];
/// Without these it would be another case.
const ESSENTIAL: [&str; 6] =
    ["scaffold_script", "history_file", "add_dirs", "append_system_prompt", "env", "plugins"];
const LEFT_TO_THE_PROVIDER: [&str; 2] = ["model", "allowed_tools"];

/// `cases` are their folders.
pub fn read(shelf: &Shelf, cases: &[String]) -> Suite {
    let first = path::join(&cases[0], "prompt.md");
    let plugin = shelf.nearest(&first, MANIFEST).or(shelf.nearest(&first, "SKILL.md"));
    let manifest = plugin.and_then(|plugin| shelf.text(&path::join(plugin, MANIFEST)).ok());
    let manifest: Value =
        manifest.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
    let name = manifest["name"].as_str().or(plugin.map(path::name)).filter(|it| !it.is_empty());
    let name = name.unwrap_or("plugin").to_owned();
    let skills = plugin.map(|plugin| skills_of(shelf, plugin, &manifest)).unwrap_or_default();

    let names = skills.iter().filter_map(|skill| shelf.view.skill_name(skill)).collect();
    let graders = Graders { shelf, plugin: &name, skills: names };
    let cases =
        cases.iter().map(|case| (path::name(case).to_owned(), read_case(&graders, case))).collect();
    let others = [".mcp.json", "hooks", "agents", "commands"].into_iter();
    let others =
        others.filter(|part| plugin.is_some_and(|plugin| shelf.has(&path::join(plugin, part))));
    let lost = others
        .map(|part| (part.into(), "of a plugin, only the skills are installed".into()))
        .collect();
    Suite { name, skills, cases, lost }
}

fn skills_of(shelf: &Shelf, plugin: &str, manifest: &Value) -> Vec<String> {
    let own = &manifest["skills"];
    let named = one_or_many(own).iter().filter_map(Value::as_str);
    let mut skills = BTreeSet::new();
    for place in named.chain(["skills"]).map(|place| path::join(plugin, place)) {
        let files = shelf.view.tree.walk(&place).into_iter().map(|(seen, _)| seen);
        let folders = files
            .filter(|file| path::name(file) == "SKILL.md")
            .map(|file| path::parent(&file).to_owned());
        skills.extend(folders.filter(|folder| *folder == place || path::parent(folder) == place));
    }
    skills.extend(shelf.has(&path::join(plugin, "SKILL.md")).then(|| plugin.to_owned()));
    skills.into_iter().collect()
}

/// A file's front matter, and its body.
fn markdown(shelf: &Shelf, name: &str) -> Result<(Map<String, Value>, String)> {
    let text = shelf.text(name)?;
    let (body, front) = split_front_matter(&text);
    // The blank line keeps an error's line number right.
    let front = Source { name: name.into(), text: format!("\n{}", front.unwrap_or_default()) };
    Ok((front.parse::<Option<_>>()?.unwrap_or_default(), text[body..].trim().into()))
}

/// The keys of both its files, on one level.
fn settings(shelf: &Shelf, folder: &str) -> Result<Map<String, Value>> {
    let [yaml, prompt] = ["case.yaml", "prompt.md"].map(|name| path::join(folder, name));
    let mut settings = Map::new();
    if shelf.has(&yaml) {
        settings = Source { text: shelf.text(&yaml)?, name: yaml }.parse()?;
        for group in ["execution", "context"] {
            if let Some(Value::Object(keys)) = settings.remove(group) {
                settings.extend(keys);
            }
        }
    }
    if shelf.has(&prompt) {
        let (front, body) = markdown(shelf, &prompt)?;
        settings.extend(front);
        settings.insert("prompt".into(), body.into());
    }
    settings.retain(|_, value| !matches!(&*value.to_string(), "null" | "[]" | "{}"));
    Ok(settings)
}

fn read_case(graders: &Graders, folder: &str) -> Result<Case> {
    let shelf = graders.shelf;
    let settings = Value::Object(settings(shelf, folder)?);
    // Naming the plugin that the case lies in is only saying what holds anyway.
    let is_its_own =
        |plugin: &Value| plugin.as_str().is_some_and(|it| it.chars().all(|c| c == '.' || c == '/'));
    let names_no_other =
        settings["plugins"].as_array().is_some_and(|plugins| plugins.iter().all(is_its_own));
    let mut essential = ESSENTIAL.iter().filter(|key| **key != "plugins" || !names_no_other);
    if let Some(key) = essential.find(|key| !settings[key].is_null()) {
        bail!("its `{key}` cannot be carried over");
    }
    if [folder, path::parent(folder)].iter().any(|place| shelf.has(&path::join(place, "mocks"))) {
        bail!("its mocked MCP servers cannot be carried over");
    }

    let mut case = Case::new(settings["prompt"].as_str().unwrap_or_default());
    case.settings.extend(
        CARRIED.iter().filter_map(|(theirs, ours)| Some((*ours, settings.get(theirs)?.clone()))),
    );
    for key in LEFT_TO_THE_PROVIDER.iter().filter(|key| !settings[key].is_null()) {
        case.lose(key, "the provider decides that");
    }
    for grader in settings["graders"].as_array().into_iter().flatten() {
        graders.add(&mut case, grader["name"].as_str().unwrap_or("grader"), grader, "");
    }
    let files = shelf.view.tree.under(&path::join(folder, "graders"));
    for file in files.filter(|file| path::extension(file) == "md") {
        let name = crate::model::pack::name_of(file);
        match markdown(shelf, file) {
            Ok((grader, body)) => graders.add(&mut case, name, &grader.into(), &body),
            Err(why) => case.lose(name, why),
        }
    }
    Ok(case)
}
