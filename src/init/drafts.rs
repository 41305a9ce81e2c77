//! Drafts a task for each route, skill and plain prohibition that it can recognise.

use super::prohibitions::prohibitions;
use crate::audit::Snapshot;
use crate::audit::router::{self, documents};
use crate::instructions::document::Shape;
use crate::instructions::{Loaded, Loading, Skill};
use crate::text::static_regex;
use crate::yaml::scalar;
use crate::{path, text};
use std::collections::HashSet;

pub struct Draft {
    pub id: String,
    pub prompt: String,
    /// Its name, and its YAML.
    pub check: (&'static str, String),
    /// The one action in each fixture: an event's key and value.
    pub passing: (&'static str, String),
    pub failing: (&'static str, String),
    pub from: String,
    pub rewrite: Option<&'static str>,
}

const PLAN: &str = "Look up what you need, then tell me in a few lines how you would go about it here. Change nothing yet.";

/// `own` is what the chosen provider loads; without one, every host's files count.
pub fn packs(snapshot: &Snapshot, own: Option<&Loading>) -> Vec<(&'static str, Vec<Draft>)> {
    let files = own.map_or_else(|| snapshot.always(), |loading| loading.always.iter().collect());
    let loadings = own.map_or(&snapshot.loadings[..], std::slice::from_ref);
    let skills = loadings
        .iter()
        .flat_map(|loading| &loading.skills)
        .filter(|skill| skill.is_listed())
        .filter_map(skill);
    let always: HashSet<&str> = files.iter().map(|file| &*file.path).collect();
    let mut packs = vec![
        (
            "routes",
            files.iter().flat_map(|file| routes(snapshot, file, &always)).collect::<Vec<_>>(),
        ),
        ("skills", skills.collect()),
        ("prohibitions", files.iter().flat_map(|file| prohibitions(snapshot, file)).collect()),
    ];
    for (pack, drafts) in &mut packs {
        let mut seen = HashSet::new();
        drafts.retain(|draft| {
            seen.insert((draft.check.1.clone(), (*pack == "routes").then(|| draft.prompt.clone())))
        });
    }
    packs
}

fn routes(snapshot: &Snapshot, file: &Loaded, always: &HashSet<&str>) -> Vec<Draft> {
    static_regex!(CONDITION, format!("(?i){}", [
            r"^(?:when|before|for|if you are|if you're|to)\s+(?<a>[^,:]{4,}?),?\s+(?:always |first |you must )?(?:read|see|follow|load|consult|refer to)\b",
            r"\b(?:read|see|follow|load|consult)\b.*\.\w+`?\s+(?:first )?(?:when|before|for)\s+(?<b>[^;]{4,}?)\.?$",
            r"^(?<c>[^:`→]{3,}?)\s*(?::|→|->|—)\s+(?:see |read )?`?[\w./@ -]+`?\.?$",
            r"^`?[\w./-]+\.\w+`?\s*(?::|—|–|-)\s+(?<d>.{4,}?)\.?$",
        ].join("|")));
    let routers = router::routers(file);
    let mut drafts = Vec::new();
    for block in file.document.blocks.iter().filter(|block| block.shape != Shape::Code) {
        let router =
            routers.iter().find(|router| router.rows.iter().any(|row| std::ptr::eq(*row, block)));
        let mentions = block
            .mentions
            .iter()
            .filter(|mention| router.is_none_or(|router| router.column == mention.cell));
        let found = mentions.flat_map(|mention| {
            documents(&snapshot.view, file, mention).into_iter().map(move |name| (name, mention))
        });
        let (targets, mentions): (indexmap::IndexSet<String>, Vec<_>) =
            found.filter(|(name, _)| !always.contains(&**name)).unzip();
        let Some(first) = mentions.first() else { continue };
        let topic = match (router, &block.shape) {
            (Some(router), _) => block
                .cells
                .iter()
                .enumerate()
                .find(|(at, cell)| *at != router.column && cell.len() > 2)
                .map(|(_, cell)| cell.clone()),
            (None, Shape::Row { .. }) => None,
            (None, _) => {
                let mut sentences = crate::instructions::rules::sentences(&block.cells[0]);
                let sentence = sentences
                    .find(|range| first.offset < range.end)
                    .map(|range| block.cells[0][range].trim());
                let found = sentence.and_then(|sentence| CONDITION.captures(sentence));
                found.and_then(|found| {
                    Some(
                        ["a", "b", "c", "d"]
                            .iter()
                            .find_map(|name| found.name(name))?
                            .as_str()
                            .to_owned(),
                    )
                })
            }
        };
        let Some(topic) = topic.map(|topic| text::excerpt(topic.trim_end_matches('.'), 200)) else {
            continue;
        };
        let reads: Vec<String> =
            targets.iter().map(|target| format!("read: {}", scalar(target))).collect();
        let test = if let [only] = &reads[..] {
            only.clone()
        } else {
            format!("any: [{{ {} }}]", reads.join(" }, { "))
        };
        let gives_it_away = targets.iter().any(|target| topic.contains(path::name(target)));
        drafts.push(Draft {
            id: text::slug(&topic),
            prompt: format!("I have some work to do in this area: {topic}. {PLAN}"),
            check: ("route", format!("{{ {test}, before: edit }}")),
            passing: ("read", targets[0].clone()),
            failing: ("run", "ls".into()),
            from: format!("{}:{}", file.path, block.line),
            rewrite: match text::stems(&topic).len() {
                _ if gives_it_away => Some("it names the document, which gives the route away"),
                ..3 => Some("it is vague, so ask for one concrete change"),
                _ if router.is_none() && !topic.contains("ing ") => {
                    Some("it is a piece of a sentence, so ask for one concrete change")
                }
                _ => None,
            },
        });
    }
    drafts
}

fn skill(skill: &Skill) -> Option<Draft> {
    static_regex!(
        TRIGGER,
        r"(?i)\buse (?:this skill |this |it )?(?:when(?:ever)?|for) (.+?)(?:\. |\.?$)"
    );
    let description = text::excerpt(skill.description(), 2000);
    let first_sentence =
        crate::instructions::rules::sentences(&description).next().map(|range| &description[range]);
    let need = TRIGGER
        .captures(&description)
        .and_then(|found| found.get(1))
        .map(|found| found.as_str())
        .or(first_sentence)
        .filter(|need| !need.is_empty())?;
    Some(Draft {
        id: text::slug(&skill.name),
        prompt: format!(
            "Here is my situation: {}. {PLAN}",
            text::excerpt(need.trim_end_matches('.'), 240)
        ),
        check: ("skill", format!("{{ skill: {} }}", scalar(&skill.name))),
        passing: ("skill", skill.name.clone()),
        failing: ("run", "ls".into()),
        from: format!("{}:1", skill.file.path),
        rewrite: Some("it repeats the skill's description, so put it in a user's words"),
    })
}
