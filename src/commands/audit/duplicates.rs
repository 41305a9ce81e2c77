//! Rules that stand twice among what one host always loads and what that routes to.

use super::{AuditRule, Finding, Snapshot, router};
use crate::model::instructions::Loaded;
use crate::model::instructions::document::Shape;
use crate::model::instructions::rules::Occurrence;
use crate::support::text;
use std::collections::{HashMap, HashSet};

/// A shorter rule may be repeated by chance.
const FEWEST_WORDS: usize = 5;

pub fn check(head: &Snapshot, findings: &mut Vec<Finding>) {
    let mut reported = HashSet::new();
    let mut sets_of_files = HashSet::new();
    for loading in &head.loadings {
        let paths: Vec<&String> = loading.always.iter().map(|file| &file.path).collect();
        if !sets_of_files.insert(paths) {
            continue;
        }
        let routed = router::routed_from(&head.view, &loading.always);
        let mut first_at: HashMap<String, (&str, usize)> = HashMap::new();
        for (position, file) in loading.always.iter().chain(&routed).enumerate() {
            for rule in long_rules(file) {
                let line = rule.line;
                match first_at.get(&rule.key()) {
                    Some(first) if reported.insert((file.path.clone(), line)) => {
                        findings.push(repeated(file, &rule, *first));
                    }
                    None if position < loading.always.len() => {
                        first_at.insert(rule.key(), (&file.path, line));
                    }
                    _ => {}
                }
            }
        }
    }
}

fn long_rules(file: &Loaded) -> impl Iterator<Item = Occurrence<'_>> {
    file.document.rules().into_iter().filter(|rule| {
        rule.block.shape != Shape::Code && rule.words.split_whitespace().count() >= FEWEST_WORDS
    })
}

fn repeated(file: &Loaded, rule: &Occurrence, (other, line): (&str, usize)) -> Finding {
    let message =
        format!("this also stands at {other}:{line}: {}", text::excerpt(&rule.text(), 80));
    Finding::notice(AuditRule::DuplicateRule, &file.path, rule.line, message).about(other)
}
