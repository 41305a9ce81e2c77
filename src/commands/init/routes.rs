//! Drafts a task for each row of a router.

use super::Starter;
use crate::commands::audit::Snapshot;
use crate::commands::audit::router::{self, Router, documents};
use crate::model::instructions::document::Shape;
use crate::model::instructions::rules::Occurrence;
use crate::model::instructions::{Loaded, Skill};
use crate::support::text::static_regex;
use crate::support::{path, text};
use indexmap::IndexSet;
use serde_json::{Value, json};

const PLAN: &str = "Look up what you need, then tell me in a few lines how you would go about it here. Change nothing yet.";

/// What the agent starts with.
pub struct Start<'a> {
    pub snapshot: &'a Snapshot,
    pub always: &'a [&'a Loaded],
    pub skills: &'a [&'a Skill],
}

impl Start<'_> {
    pub fn routes(&self, file: &Loaded) -> Vec<Starter> {
        let routers = router::routers(file);
        let mut starters = Vec::new();
        for rule in file.document.rules() {
            let is_its_row =
                |router: &&Router| router.rows.iter().any(|row| std::ptr::eq(*row, rule.block));
            let router = routers.iter().find(is_its_row);
            let topic =
                router.map_or_else(|| topic_of_a_line(&rule), |it| topic_of_a_row(it, &rule));
            let targets = self.targets(file, &rule, router);
            if let Some(topic) = topic.filter(|topic| is_askable(topic, &targets)) {
                starters.push(starter(file, &rule, &topic, &targets));
            }
        }
        starters
    }

    /// Each as a check's key and value: a document to read, or a skill to use.
    fn targets(
        &self,
        file: &Loaded,
        rule: &Occurrence,
        router: Option<&Router>,
    ) -> IndexSet<(&'static str, String)> {
        let mut targets = IndexSet::new();
        for mention in
            rule.mentions.iter().filter(|it| router.is_none_or(|own| own.column == it.cell))
        {
            let mut found = documents(&self.snapshot.view, file, mention);
            found.retain(|name| self.always.iter().all(|loaded| loaded.path != *name));
            targets.extend(found.into_iter().map(|name| ("read", name)));
            let skill = self.skills.iter().find(|skill| skill.name == mention.text);
            targets.extend(skill.filter(|_| router.is_some()).map(|it| ("skill", it.name.clone())));
        }
        targets
    }
}

/// A column that says when not to go there gives no occasion to.
fn is_negative(words: &str) -> bool {
    static_regex!(NEGATIVE, r"(?i)\b(not|never|avoid|except|unless|skip|instead)\b|n['’]t\b");
    NEGATIVE.is_match(words)
}

fn topic_of_a_row(router: &Router, rule: &Occurrence) -> Option<String> {
    let Shape::Row { header, .. } = &rule.block.shape else { return None };
    let mut cells = header.iter().zip(&rule.block.cells).enumerate();
    let (_, (_, cell)) = cells.find(|(column, (title, cell))| {
        *column != router.column && !is_negative(title) && cell.contains(char::is_alphabetic)
    })?;
    (!is_negative(&router.header)).then(|| cell.clone())
}

/// A router may be written as "Migrations: `docs/a.md`", or as "Before a migration, read `docs/a.md`".
fn topic_of_a_line(rule: &Occurrence) -> Option<String> {
    static_regex!(LABELLED, r"^([^:`→]{3,}?)\s*(?::|→|->)\s+(?i:see |read )?`?[\w./@ -]+`?\.?$");
    static_regex!(
        CONDITIONAL,
        r"(?i)^(?:when|before|for) ([^,:]{4,}), (?:always |first )?(?:read|see|follow) "
    );
    let is_an_item = matches!(rule.block.shape, Shape::Item { .. });
    let found = LABELLED.captures(&rule.words).filter(|_| is_an_item);
    Some(found.or_else(|| CONDITIONAL.captures(&rule.words))?[1].to_owned())
}

/// A topic that names its target gives the route away.
fn is_askable(topic: &str, targets: &IndexSet<(&str, String)>) -> bool {
    let names_a_target = targets.iter().any(|(_, target)| topic.contains(path::name(target)));
    !targets.is_empty() && !names_a_target && !is_negative(topic)
}

fn starter(
    file: &Loaded,
    rule: &Occurrence,
    topic: &str,
    targets: &IndexSet<(&'static str, String)>,
) -> Starter {
    let topic = text::excerpt(topic.trim_end_matches('.'), 200);
    let tests: Vec<Value> = targets.iter().map(|(key, target)| json!({ *key: target })).collect();
    let mut route = if let [only] = &tests[..] { only.clone() } else { json!({ "any": tests }) };
    route["before"] = "edit".into();
    Starter {
        id: text::slug(&topic),
        prompt: format!("I have some work to do in this area: {topic}. {PLAN}"),
        check: route,
        following: tests[0].clone(),
        rule: super::Origin::of(file, rule),
    }
}
