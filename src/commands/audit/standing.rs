//! The rules that stand in front of one agent, and how many of them the packs test.

use super::{Snapshot, router};
use crate::model::config::{EvalFolder, ProviderKind};
use crate::model::instructions::rules::{Rule, counted_once};
use crate::model::instructions::{Host, Loaded};
use crate::model::pack::{self, Packs};
use crate::sample::provider;
use crate::score::coverage::{self, ListedRule};
use anyhow::Result;
use serde::Serialize;
use std::collections::HashSet;

/// Each rule stands once in these lists, however many files hold it.
pub struct StandingRules {
    pub always_loaded: Vec<Rule>,
    /// The other rules of the documents that the always-loaded files route straight to.
    pub routed: Vec<Rule>,
}

/// How far the packs test the standing rules. Serialized, it is `rules` in the JSON of `score`.
#[derive(Debug, Serialize)]
pub struct RuleCensus {
    /// The host whose rules were counted. It is `None` where every host's were.
    pub host: Option<String>,
    pub always_loaded: RuleCounts,
    pub routed: RuleCounts,
    /// The always-loaded rules that no check tests and no pack skips.
    pub without_a_check: Vec<Rule>,
}

#[derive(Debug, Default, Serialize)]
pub struct RuleCounts {
    pub tested: usize,
    /// A pack says that these are facts, or stale.
    pub skipped: usize,
    pub untested: usize,
    /// For this many of the untested rules, a pack says why they have no check.
    pub explained: usize,
}

/// The host of the named provider, or of the default one. The answer is `None` where it is not known
/// what the agent loads.
pub fn host_of_provider(folder: &EvalFolder, name: Option<&str>) -> Result<Option<Host>> {
    let Some(name) = name.or(folder.default_provider()) else { return Ok(None) };
    let (name, config) = folder.provider(Some(name))?;
    if config.host.is_none() && matches!(config.kind, ProviderKind::Command(_)) {
        return Ok(None);
    }
    provider::host(folder, &name, &config).map(Some)
}

impl StandingRules {
    /// With no host, these are the rules of all hosts together.
    pub fn of(snapshot: &Snapshot, host: Option<&Host>) -> Result<Self> {
        let loading = host.map(|host| snapshot.view.load(host)).transpose()?;
        let always: Vec<&Loaded> = match &loading {
            Some(loading) => loading.always.iter().collect(),
            None => snapshot.always(),
        };
        let documents = router::routed_from(&snapshot.view, always.iter().copied());
        let always_loaded = counted_once(always.into_iter().flat_map(rules_in));
        let known: HashSet<String> = always_loaded.iter().map(Rule::key).collect();
        let mut routed = counted_once(documents.iter().flat_map(rules_in));
        routed.retain(|rule| !known.contains(&rule.key()));
        Ok(Self { always_loaded, routed })
    }
}

fn rules_in(file: &Loaded) -> Vec<Rule> {
    Rule::all_in(&file.path, &file.document)
}

impl RuleCensus {
    /// Counts the rules that the default provider meets.
    pub fn take(folder: &EvalFolder, snapshot: &Snapshot, packs: &Packs) -> Result<Self> {
        let host = host_of_provider(folder, None)?;
        let StandingRules { always_loaded, routed } = StandingRules::of(snapshot, host.as_ref())?;
        let (first, all) = (always_loaded.len(), always_loaded.len() + routed.len());
        let versions = || snapshot.versions(None, &pack::extras(folder, &packs.tasks));
        let covered = coverage::cover([always_loaded, routed].concat(), packs, versions)?;
        let listed: Vec<ListedRule> =
            covered[..all].iter().map(ListedRule::before_any_run).collect();
        let (always_loaded, routed) = listed.split_at(first);
        let without_a_check = always_loaded.iter().filter(|listed| listed.lacks_a_check());
        Ok(Self {
            host: host.map(|host| host.name),
            always_loaded: RuleCounts::of(always_loaded),
            routed: RuleCounts::of(routed),
            without_a_check: without_a_check.map(|listed| listed.rule.clone()).collect(),
        })
    }
}

impl RuleCounts {
    fn of(rules: &[ListedRule]) -> Self {
        let mut counts = Self::default();
        for rule in rules {
            if !rule.checks.is_empty() {
                counts.tested += 1;
            } else if rule.is_untested() {
                counts.untested += 1;
                counts.explained += usize::from(rule.skip.is_some());
            } else {
                counts.skipped += 1;
            }
        }
        counts
    }

    pub fn all(&self) -> usize {
        self.tested + self.skipped + self.untested
    }
}
