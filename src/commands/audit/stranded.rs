//! Documents that a change moved rules to, where the agents that had those rules will not find them.

use super::{AuditRule, Finding, Snapshot, router};
use crate::model::instructions::rules::{Destination, Fate, Rule};
use crate::score::coverage::RuleList;
use crate::support::{path, text};
use anyhow::Result;
use std::collections::{BTreeMap, HashSet};

/// A shorter rule may stand elsewhere by chance.
const FEWEST_WORDS: usize = 5;
/// So may a few that are only alike.
const FEWEST_REWORDED: usize = 3;
/// What these hold is news, or a page for people.
const NOT_FOR_AGENTS: [&str; 6] = ["readme", "changelog", "changes", "news", "history", "index"];

pub fn check(removed: &RuleList, head: &Snapshot, base: &Snapshot) -> Result<Vec<Finding>> {
    let by_file = moves_out_of_reach(removed, base);
    if by_file.is_empty() {
        return Ok(Vec::new());
    }
    let reached = head.view.routes(head.entries())?;
    let always: HashSet<&str> =
        [head, base].iter().flat_map(|side| side.always()).map(|file| file.path.as_str()).collect();
    let mut findings = Vec::new();
    for (file, moves) in by_file {
        let is_sure = moves.len() >= FEWEST_REWORDED
            || moves.iter().any(|(rule, _)| rule.fate == Fate::Moved);
        // Which hosts reach a skill or a guide is too often settled by a script to be told here.
        let is_between_hosts = always.contains(file)
            || moves.iter().any(|(rule, _)| rule.places().any(|it| always.contains(&*it.file)));
        let loss = match reached.contains_key(file) {
            _ if !is_sure => continue,
            false => "nothing routes here",
            true if is_between_hosts => "a host that had them is not sent here",
            true => continue,
        };
        let (rule, to) = moves[0];
        let rules = text::count(moves.len(), "rule");
        let message =
            format!("{rules} moved here, from {} first, and {loss}; add a route", rule.place.file);
        findings
            .push(Finding::warning(AuditRule::UnroutedMove, file, to.line, message).about(file));
    }
    Ok(findings)
}

/// By the file that they went to. Only rules that an agent was surely given count.
fn moves_out_of_reach<'a>(
    removed: &'a RuleList,
    base: &Snapshot,
) -> BTreeMap<&'a str, Vec<(&'a Rule, &'a Destination)>> {
    let routed = router::routed_from(&base.view, base.always());
    let routed =
        routed.iter().filter(|file| !NOT_FOR_AGENTS.contains(&&*router::own_name(&file.path)));
    let given: HashSet<&str> =
        base.entries().into_iter().chain(routed).map(|it| it.path.as_str()).collect();
    let mut by_file: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for rule in removed.rules.iter().map(|covered| &covered.rule) {
        let Some(to) = rule.to.as_ref().filter(|to| !to.routed && to.file != rule.place.file)
        else {
            continue;
        };
        let is_news =
            path::is_within(&to.file, ".changeset") || router::own_name(&to.file) == "changelog";
        if rule.places().any(|place| given.contains(&*place.file))
            && rule.text.split_whitespace().count() >= FEWEST_WORDS
            && !is_news
        {
            by_file.entry(&to.file).or_default().push((rule, to));
        }
    }
    by_file
}
