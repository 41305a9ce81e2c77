//! skill-creator's `evals.json` and trigger sets, in the shapes that people really write them.

use super::assertions::{self, first_text};
use super::case::{Case, Suite};
use super::{Shelf, set_ups};
use crate::support::path;
use crate::support::text::static_regex;
use crate::support::yaml::one_or_many;
use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};

const LISTS: [&str; 6] = ["evals", "cases", "test_cases", "tests", "queries", "scenarios"];
const PROMPTS: [&str; 5] = ["prompt", "question", "task", "query", "input"];
const ASSERTIONS: [&str; 4] =
    ["assertions", "expectations", "expected_behavior", "expected_behaviors"];
const EXPECTED: [&str; 4] = ["expected_output", "expected", "expected_answer", "ground_truth"];
/// The other keys that are read, and notes that no run looks at.
const OTHER_KEYS: &str = "id name eval_name description files input_files should_trigger trap tags category notes note reason";
const MOST_INPUT_BYTES: usize = 1 << 20;

struct Reader<'a> {
    shelf: &'a Shelf,
    file: &'a str,
    /// Its folder.
    skill: Option<String>,
}

pub fn read(shelf: &Shelf, file: &str) -> Result<Suite> {
    let whole: Value = serde_json::from_str(&shelf.text(file)?).context("it is not valid JSON")?;
    let list = whole.as_array().or_else(|| LISTS.iter().find_map(|key| whole[key].as_array()));
    let list = list.filter(|list| !list.is_empty()).context("it holds no list of cases")?;
    if let Some(key) = set_ups::of_a_file(&whole) {
        bail!("its `{key}` applies to every case, and cannot be carried over");
    }
    let skill =
        shelf.nearest(file, "SKILL.md").map(String::from).or_else(|| skill_named(shelf, &whole));
    let reader = Reader { shelf, file, skill };

    let stem = crate::model::pack::name_of(file);
    let name = reader.skill.as_ref().and_then(|skill| shelf.view.skill_name(skill));
    let name = name.or(first_text(&whole, &["skill_name"]).map(Into::into)).unwrap_or(stem.into());
    let is_a_trigger_set = list.iter().all(|case| case.get("should_trigger").is_some());
    let cases =
        list.iter().enumerate().map(|(position, case)| (id(case, position), reader.case(case)));
    Ok(Suite {
        name: if is_a_trigger_set { format!("{name}-triggers") } else { name },
        cases: cases.collect(),
        skills: reader.skill.into_iter().collect(),
        lost: Vec::new(),
    })
}

/// For evals that are kept apart from their skill: the one folder of the name that they give.
fn skill_named(shelf: &Shelf, whole: &Value) -> Option<String> {
    let name = first_text(whole, &["skill_name", "skill"])?;
    let skills = shelf.view.tree.entries.keys().filter(|file| path::name(file) == "SKILL.md");
    let folders = skills.map(|file| path::parent(file)).filter(|folder| path::name(folder) == name);
    // One in a host's folder is a copy, if there is another.
    let (installed, sources): (Vec<&str>, Vec<&str>) =
        folders.partition(|folder| folder.starts_with('.'));
    match (&sources[..], installed.first()) {
        ([only], _) | ([], Some(only)) => Some((*only).into()),
        _ => None,
    }
}

fn id(case: &Value, position: usize) -> String {
    match &case["id"] {
        Value::Number(number) => number.to_string().trim_end_matches(".0").into(),
        _ => first_text(case, &["id", "name"]).map_or((position + 1).to_string(), Into::into),
    }
}

impl Reader<'_> {
    fn case(&self, written: &Value) -> Result<Case> {
        let mut case = Case::new(first_text(written, &PROMPTS).context("it has no prompt")?);
        case.title = first_text(written, &["name", "eval_name"]).map(Into::into);
        let prompts: Vec<&str> =
            PROMPTS.into_iter().filter(|key| !written[key].is_null()).collect();
        ensure!(prompts.len() == 1, "it has both `{}`", prompts.join("` and `"));
        for (key, value) in written.as_object().into_iter().flatten() {
            let mut known =
                PROMPTS.into_iter().chain(ASSERTIONS).chain(EXPECTED).chain(OTHER_KEYS.split(' '));
            if known.any(|known| known == key) {
                continue;
            }
            let is_a_set_up =
                set_ups::sets_up_a_case(key, value, |name| self.is_a_folder_of_the_evals(name));
            ensure!(!is_a_set_up, "its `{key}` cannot be carried over");
            case.lose(key, "that key has no counterpart");
        }
        self.add_files(&mut case, written.get("files").unwrap_or(&written["input_files"]))?;
        if let Some(wanted) = written.get("should_trigger") {
            case.title.get_or_insert(case.prompt.clone());
            let check = self.trigger(wanted)?;
            case.add(if check.get("skill").is_some() { "picks" } else { "leaves" }, Ok(check));
        }

        let lists = ASSERTIONS.iter().map(|key| &written[key]).filter(|list| !list.is_null());
        let listed: Vec<&Value> = lists.flat_map(one_or_many).collect();
        let expected = first_text(
            written,
            &["expected_output", "expected", "expected_answer", "ground_truth"],
        );
        for assertion in &listed {
            let check = assertions::check(assertion, |file| {
                case.files.contains_key(file) || self.shelf.has(file)
            });
            case.add(&assertions::name(assertion), check);
        }
        if let Some(expected) = expected.filter(|_| listed.is_empty()) {
            case.add(
                "as expected",
                Ok(json!({ "judge": format!("The work fits this description: {expected}") })),
            );
        }
        if !listed.is_empty() || expected.is_some() {
            ensure_it_needs_nothing_else(&case.prompt)?;
        }
        let about =
            first_text(written, &["description"]).or(expected.filter(|_| !listed.is_empty()));
        case.settings.extend(about.map(|about| ("description", about.into())));
        Ok(case)
    }

    fn trigger(&self, wanted: &Value) -> Result<Value> {
        let wanted = wanted.as_bool().context("its `should_trigger` is neither true nor false")?;
        let view = &self.shelf.view;
        let folder = self
            .skill
            .as_ref()
            .context("there is no SKILL.md above it, so its skill is unknown")?;
        let file =
            view.tree.file(&path::join(folder, "SKILL.md")).context("its SKILL.md is no file")?;
        let is_hidden =
            view.document(&file)?.front.get("disable-model-invocation") == Some(&true.into());
        ensure!(!is_hidden, "its skill has `disable-model-invocation`, so no model could pick it");
        Ok(json!({ if wanted { "skill" } else { "not_skill" }: view.skill_name(folder) }))
    }

    /// The agent is told of those that the prompt does not name, as skill-creator tells its own.
    fn add_files(&self, case: &mut Case, files: &Value) -> Result<()> {
        let mut names = Vec::new();
        let listed = one_or_many(files);
        for file in listed.iter().filter(|file| !file.is_null()) {
            let written = file.as_str().or(first_text(file, &["path", "name"]));
            let name = path::join("", written.context("its `files` are not a list of paths")?);
            ensure!(
                path::is_inside(&name) && !name.is_empty(),
                "its input {name} is outside its own folder"
            );
            match file["content"].as_str() {
                Some(content) => _ = case.files.insert(name.clone(), content.into()),
                None => {
                    let found = self.find_input(&name)?;
                    if !self.is_an_instruction(&found) {
                        case.files.extend(self.copy(&name, &found)?);
                    } else if found != name {
                        names.push(format!("{name} (at {found})"));
                        continue;
                    }
                }
            }
            names.push(name);
        }
        let bytes: usize = case.files.values().map(String::len).sum();
        ensure!(bytes <= MOST_INPUT_BYTES, "its input files are over 1 MiB");
        names.retain(|name| !case.prompt.contains(name));
        if !names.is_empty() {
            case.prompt += &format!("\n\nInput files: {}", names.join(", "));
        }
        Ok(())
    }

    /// The path from the repository's root of an input, which is a file or a folder.
    fn find_input(&self, name: &str) -> Result<String> {
        let starts = self.skill.as_deref().into_iter().chain([path::parent(self.file), ""]);
        let found = starts.map(|start| path::join(start, name)).find(|place| self.shelf.has(place));
        found.with_context(|| format!("its input {name} is not in the repository"))
    }

    /// Whether an input is part of the skill or of other instructions. A copy of it in the pack would
    /// give today's text to both arms, and so hide any change to it.
    fn is_an_instruction(&self, found: &str) -> bool {
        let real = self.shelf.view.tree.resolve(found).unwrap_or(found.into());
        if self.is_among_the_evals(&real) {
            return false;
        }
        self.shelf.nearest(&path::join(&real, "SKILL.md"), "SKILL.md").is_some()
            || self.shelf.instructions.iter().any(|file| path::is_within(file, &real))
    }

    fn is_among_the_evals(&self, place: &str) -> bool {
        let beside = path::parent(self.file);
        let is_their_own_folder =
            !beside.is_empty() && !self.shelf.has(&path::join(beside, "SKILL.md"));
        is_their_own_folder && path::is_within(place, beside)
            || self
                .skill
                .as_ref()
                .is_some_and(|it| path::is_within(place, &path::join(it, "evals")))
    }

    fn is_a_folder_of_the_evals(&self, name: &str) -> bool {
        self.find_input(name).is_ok_and(|found| {
            self.is_among_the_evals(&found) && self.shelf.view.tree.file(&found).is_none()
        })
    }

    /// The text of an input, or of each file in it, under the name that the case gives it.
    fn copy(&self, name: &str, found: &str) -> Result<Vec<(String, String)>> {
        let tree = &self.shelf.view.tree;
        let files = match tree.file(found) {
            Some(_) => vec![found.to_owned()],
            None => tree.walk(found).into_iter().map(|(seen, _)| seen).collect(),
        };
        let read = |file: &String| {
            let text = self
                .shelf
                .text(file)
                .map_err(|_| anyhow!("its input {file} is not UTF-8 text, as `files` must be"))?;
            Ok((format!("{name}{}", &file[found.len()..]), text))
        };
        files.iter().map(read).collect()
    }
}

fn ensure_it_needs_nothing_else(prompt: &str) -> Result<()> {
    static_regex!(
        ELSEWHERE,
        r#"\b(?:at|in|under) [`"']?((?:~|/Users/[\w.-]+|/home/[\w.-]+)/\w[\w./-]*)"#
    );
    match ELSEWHERE.captures(prompt).filter(|_| !prompt.contains("```")) {
        Some(found) => bail!("its prompt is about {}, which no workspace has", &found[1]),
        None => Ok(()),
    }
}
