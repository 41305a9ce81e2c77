//! The graders of `claude plugin eval`, as checks.

use super::Shelf;
use super::case::{Case, regex};
use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

pub struct Graders<'a> {
    pub shelf: &'a Shelf,
    /// The plugin's name, and those of its skills.
    pub plugin: &'a str,
    pub skills: Vec<String>,
}

/// What a grader looks at.
enum Target<'a> {
    Answer,
    File(&'a str),
    Other(&'a str),
}

impl<'a> Target<'a> {
    fn of(written: &'a Value) -> Self {
        match (written.as_str(), written["path"].as_str()) {
            (_, Some(file)) => Self::File(file),
            (Some("last_message"), _) => Self::Answer,
            _ if written.is_null() => Self::Answer,
            (other, _) => Self::Other(other.unwrap_or("that")),
        }
    }
}

impl Graders<'_> {
    /// `body` is the text of its file, which may hold its pattern or its criteria.
    pub fn add(&self, case: &mut Case, name: &str, grader: &Value, body: &str) {
        let own = |key: &str| grader[key].as_str().unwrap_or(body);
        let check = match grader["type"].as_str().unwrap_or_default() {
            "regex" => self.regex(grader, own("pattern")),
            "llm" => judge(grader, own("criteria")),
            "file_exists" => self.file_exists(grader),
            "tool_used" => self.tool_used(grader),
            "tool_order" => self.tool_order(case, name, grader),
            kind => Err(anyhow::anyhow!("a grader of the type `{kind}` has no counterpart")),
        };
        if check.is_ok() && grader["weight"].as_f64().is_some_and(|weight| weight != 1.0) {
            case.lose(&format!("{name}'s weight"), "every check must pass");
        }
        case.add(name, check);
    }

    fn regex(&self, grader: &Value, pattern: &str) -> Result<Value> {
        let not = match grader["match"].as_str().unwrap_or("contains") {
            "contains" => "",
            "not_contains" => "not_",
            other => bail!("`match: {other}` has no counterpart"),
        };
        let pattern = regex(pattern, grader["flags"].as_str().unwrap_or_default())?;
        match Target::of(&grader["target"]) {
            Target::Answer => Ok(json!({ format!("{not}matches"): pattern })),
            Target::File(file) => {
                ensure!(
                    !self.shelf.has(file),
                    "{file} is in the repository already, and a check sees only what is added to it"
                );
                Ok(json!({ format!("{not}changed"): file, "adding": pattern }))
            }
            Target::Other(target) => bail!("no check sees `{target}` as Claude Code writes it"),
        }
    }

    fn file_exists(&self, grader: &Value) -> Result<Value> {
        let file = grader["path"].as_str().context("it names no path")?;
        ensure!(
            !self.shelf.has(file),
            "{file} is in the repository already, so no agent can create it"
        );
        Ok(json!({ if grader["exists"] == false { "not_changed" } else { "changed" }: file }))
    }

    fn tool_used(&self, grader: &Value) -> Result<Value> {
        let (key, names) = self.calls(grader)?;
        match (grader["min"].as_u64().unwrap_or(1), grader["max"].as_u64()) {
            (1, None) => Ok(any(key, &names)),
            (0, Some(0)) => Ok(json!({ format!("not_{key}"): names })),
            (0, None) => bail!("with `min: 0` and no `max` it cannot fail"),
            _ => bail!("no check counts the calls of one tool"),
        }
    }

    /// The later call gets a check of its own, which the earlier one is ordered by.
    fn tool_order(&self, case: &mut Case, name: &str, grader: &Value) -> Result<Value> {
        let (first, second) = (self.calls(&grader["before"])?, self.calls(&grader["after"])?);
        let anchor = case.free_name(&format!("then {name}"));
        case.add(&anchor, Ok(any(second.0, &second.1)));
        let mut check = any(first.0, &first.1);
        check["before"] = anchor.into();
        Ok(check)
    }

    /// A check's key, and the tools or skills of which any one will do.
    fn calls(&self, written: &Value) -> Result<(&'static str, Vec<String>)> {
        let tool = written.as_str().or(written["tool"].as_str()).context("it names no tool")?;
        let input = written["input_match"].as_str();
        if tool != "Skill" {
            ensure!(
                input.is_none(),
                "`input_match` sees Claude Code's own JSON; write a `ran` or `read` check"
            );
            return Ok(("tool", vec![tool.into()]));
        }
        let pattern =
            input.map(|input| anyhow::Ok(regex::Regex::new(&regex(input, "")?)?)).transpose()?;
        let fits = |skill: &&String| {
            let names = [(*skill).clone(), format!("{}:{skill}", self.plugin)];
            let mut calls = names.iter().map(|name| json!({ "skill": name }).to_string());
            pattern.as_ref().is_none_or(|pattern| calls.any(|call| pattern.is_match(&call)))
        };
        let skills: Vec<String> = self.skills.iter().filter(fits).cloned().collect();
        ensure!(!skills.is_empty(), "it is about no skill that the plugin has");
        Ok(("skill", skills))
    }
}

fn any(key: &str, names: &[String]) -> Value {
    let checks: Vec<Value> = names.iter().map(|name| json!({ key: name })).collect();
    if let [only] = &checks[..] { only.clone() } else { json!({ "any": checks }) }
}

fn judge(grader: &Value, criteria: &str) -> Result<Value> {
    ensure!(!criteria.trim().is_empty(), "it has no criteria");
    let subject = match Target::of(&grader["focus"]) {
        Target::Answer => "Go by the final answer alone.\n".into(),
        Target::File(file) => format!("Go by the file {file} alone, as the diff shows it.\n"),
        Target::Other("trace" | "files") => String::new(),
        Target::Other(target) => bail!("a judge is not shown `{target}`"),
    };
    Ok(json!({ "judge": subject + criteria.trim() }))
}
