//! The documents and skills to which one rule sends an agent.
//!
//! This reads English, and leans towards "none": a rule that is wrongly taken for a route would be held
//! by a check that never tested it, whereas one that is missed only needs a `rule:` on its check.

use super::{Occurrence, labels};
use crate::model::instructions::document::{Block, Mention, Shape, Style};
use crate::model::instructions::outputs::is_output;
use crate::model::instructions::{Instructions, Loaded, is_prose, targets};
use crate::support::text::static_regex;
use std::collections::HashSet;

/// What a check wants the agent to open.
#[derive(Debug, Clone, Copy)]
pub enum Wanted<'a> {
    Document(&'a str),
    Skill(&'a str),
}

#[derive(Default)]
pub struct Routes {
    /// Each path that a mention of a document could mean.
    documents: Vec<String>,
    /// The names that may be those of skills.
    names: Vec<String>,
}

impl Routes {
    pub fn of(file: &Loaded, rule: &Occurrence) -> Self {
        static_regex!(SKILL, r"(?i)([\w-]+)`? skill\b");
        let mut routes = Self::default();
        if rule.lead_in.as_deref().is_some_and(labels::forbids) {
            return routes;
        }
        if !labels::forbids(&rule.words) {
            routes.names.extend(SKILL.captures_iter(&rule.words).map(|found| found[1].to_owned()));
        }
        let heading = &file.document.sections[rule.block.section].heading;
        let context = rule.lead_in.as_ref().unwrap_or(heading);
        for &mention in &rule.mentions {
            let mut blocks = [&rule.block].into_iter().chain(&rule.other_blocks);
            let block = blocks
                .find(|block| block.mentions.as_ptr_range().contains(&std::ptr::from_ref(mention)));
            if let Some(block) = block {
                routes.add(file, block, mention, context);
            }
        }
        routes
    }

    fn add(&mut self, file: &Loaded, block: &Block, mention: &Mention, context: &str) {
        static_regex!(INVOKES, r"(?i)\b(use|invoke|run)\b");
        for written in targets(mention) {
            let is_a_name = mention.style == Style::Code || written.starts_with(['/', '$']);
            if !is_prose(&written) && !is_a_name {
                continue;
            }
            let clause = clause_around(block, mention);
            if is_negated(&clause) {
                continue;
            }
            let directs = directs(block, mention, &clause, context);
            if !is_prose(&written) && (directs || INVOKES.is_match(&clause)) {
                self.names.push(written.trim_start_matches(['/', '$']).into());
            } else if directs && !is_output(block, mention) {
                self.documents.extend(Instructions::places(file, &written));
            }
        }
    }

    pub fn extend(&mut self, other: Self) {
        self.documents.extend(other.documents);
        self.names.extend(other.names);
    }

    /// `known` are the paths of all the instruction files. A mention that is none of them may have left
    /// out the folders that its sentence takes for granted.
    pub fn lead_to(&self, wanted: Wanted, known: &HashSet<String>) -> bool {
        let mut documents = self.documents.iter();
        match wanted {
            Wanted::Document(path) => documents.any(|own| {
                own == path || !known.contains(own) && path.ends_with(&format!("/{own}"))
            }),
            Wanted::Skill(name) => {
                self.names.iter().any(|own| own == name)
                    || documents
                        .any(|own| format!("/{own}").ends_with(&format!("/{name}/SKILL.md")))
            }
        }
    }
}

/// The words of the clause that a mention stands in, without the mention and without code.
fn clause_around(block: &Block, mention: &Mention) -> String {
    let (before, rest) = block.sentence_at(mention);
    let boundaries = ["; ", ": ", " (", " — ", " - "];
    let start = boundaries.iter().filter_map(|mark| Some(before.rfind(mark)? + mark.len())).max();
    let end = boundaries.iter().filter_map(|mark| rest.find(mark)).min();
    mention.words_around(&before[start.unwrap_or(0)..], &rest[..end.unwrap_or(rest.len())])
}

/// "Never migrate without reading it" is a route all the same.
fn is_negated(clause: &str) -> bool {
    static_regex!(
        UNLESS_READ,
        r"(?i)\b(without|before|until)\b.*\b(read|reading|consulting|checking)\b"
    );
    labels::forbids(clause) && !UNLESS_READ.is_match(clause)
}

/// Whether a mention is in a table's row, is a link, stands as an entry such as "Migrations: docs/db.md",
/// or comes after words that tell the agent to look. `context` is the rule's lead-in, or else its heading.
fn directs(block: &Block, mention: &Mention, clause: &str, context: &str) -> bool {
    static_regex!(
        LOOKS,
        r"(?i)\b(read|reading|see|look|load|follow|consult|refer|references?|open|check|review|documented|described|details|guides?)\b|→|->|阅读|参见"
    );
    let is_an_entry = !clause.contains(char::is_alphanumeric) && !labels::forbids(&block.cells[0]);
    matches!(block.shape, Shape::Row { .. })
        || mention.style == Style::Link
        || LOOKS.is_match(clause)
        || is_an_entry && (mention.offset > 0 || LOOKS.is_match(context))
}
