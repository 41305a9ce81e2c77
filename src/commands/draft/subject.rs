//! The rules that a draft is to test.

use crate::commands::audit::{self, Snapshot, StandingRules};
use crate::model::config::EvalFolder;
use crate::model::instructions::rules::Rule;
use crate::model::instructions::{Extras, Host, Ref};
use crate::model::pack::{self, Packs};
use crate::score::coverage::{self, ListedRule};
use crate::support::git::Repo;
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashSet};

/// One draft cannot do justice to more rules than this. The rest wait for the next one.
const MOST_RULES: usize = 400;
/// The rules of routed documents fill a draft only up to this many, so that they do not crowd out the
/// rules that cost bytes in every session.
const MOST_WITH_ROUTED_RULES: usize = 200;

/// What the user asked to have drafted.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Commission {
    /// With a base, only the rules that have changed since then are wanted.
    pub base: Option<String>,
    pub provider: Option<String>,
    pub most_tasks: usize,
}

pub struct Subject {
    pub commission: Commission,
    pub head: Snapshot,
    pub base: Option<Snapshot>,
    /// The provider's host. It is `None` where that is not known, and then every host's rules count.
    pub host: Option<Host>,
    extras: Extras,
    /// The rules that no check tests and no pack skips, the always-loaded ones first.
    pub rules: Vec<Rule>,
    pub already_tested: usize,
    /// How many more such rules there are, which are left for another draft.
    pub left_for_later: usize,
}

impl Subject {
    pub fn new(folder: &EvalFolder, commission: Commission) -> Result<Self> {
        let repo = Repo::discover(&folder.root)?;
        let open = |name| Snapshot::open(&repo, folder, Ref::resolve(&repo, name)?);
        let packs = Packs::load(folder)?;
        let mut subject = Self {
            head: open(None)?,
            base: commission.base.as_deref().map(|name| open(Some(name))).transpose()?,
            host: audit::host_of_provider(folder, commission.provider.as_deref())?,
            commission: commission.clone(),
            extras: pack::extras(folder, &packs.tasks),
            rules: Vec::new(),
            already_tested: 0,
            left_for_later: 0,
        };
        let StandingRules { always_loaded, routed } = subject.candidates()?;
        let always_loaded_keys: HashSet<String> = always_loaded.iter().map(Rule::key).collect();
        subject.rules = [always_loaded, routed].concat();
        ensure!(!subject.rules.is_empty(), "{}, so there is nothing to draft", subject.why_none());

        let listed = subject.coverage(&packs)?;
        subject.already_tested = listed.iter().filter(|rule| !rule.checks.is_empty()).count();
        subject.rules =
            listed.into_iter().filter(ListedRule::lacks_a_check).map(|it| it.rule).collect();
        ensure!(
            !subject.rules.is_empty(),
            "some check already tests each of the rules that no pack skips, so there is nothing to draft"
        );

        let always_loaded =
            subject.rules.iter().filter(|rule| always_loaded_keys.contains(&rule.key())).count();
        let room = match subject.base {
            Some(_) => MOST_RULES,
            None => always_loaded.clamp(MOST_WITH_ROUTED_RULES, MOST_RULES),
        };
        subject.left_for_later = subject.rules.len().saturating_sub(room);
        subject.rules.truncate(room);
        Ok(subject)
    }

    /// Every rule that the commission is about, whether or not it has a check.
    fn candidates(&self) -> Result<StandingRules> {
        let Some(base) = &self.base else {
            return StandingRules::of(&self.head, self.host.as_ref());
        };
        let mut changed = audit::changed_rules(&self.head, base, &self.extras)?;
        let foreign = self.files_of_other_hosts()?;
        changed.retain(|rule| rule.places().any(|place| !foreign.contains(&place.file)));
        let always = self.sides().into_iter().flat_map(Snapshot::always);
        let always: HashSet<&String> = always.map(|file| &file.path).collect();
        let (always_loaded, routed) = changed
            .into_iter()
            .partition(|rule| rule.places().any(|place| always.contains(&place.file)));
        Ok(StandingRules { always_loaded, routed })
    }

    /// The files that some host reaches, and that the provider's host reaches in neither version.
    fn files_of_other_hosts(&self) -> Result<BTreeSet<String>> {
        let Some(own_host) = &self.host else { return Ok(BTreeSet::new()) };
        let (mut own, mut all) = (BTreeSet::new(), BTreeSet::new());
        for side in self.sides() {
            own.extend(side.reached_by(own_host)?);
            for host in &side.hosts {
                all.extend(side.reached_by(host)?);
            }
        }
        all.retain(|name| !self.extras.globs.iter().any(|glob| glob.matches(name)));
        Ok(&all - &own)
    }

    fn why_none(&self) -> String {
        let rule = match &self.host {
            Some(host) => format!("rule that the host {} reads", host.name),
            None => "rule".into(),
        };
        match &self.commission.base {
            Some(base) => format!("no {rule} has changed since {base}"),
            None => format!("there is no {rule}"),
        }
    }

    /// Each of its rules, in order, with what these packs say of it.
    pub fn coverage(&self, packs: &Packs) -> Result<Vec<ListedRule>> {
        let versions = || self.head.versions(self.base.as_ref(), &self.extras);
        let covered = coverage::cover(self.rules.clone(), packs, versions)?;
        Ok(covered.iter().take(self.rules.len()).map(ListedRule::before_any_run).collect())
    }

    /// Head first.
    pub fn sides(&self) -> Vec<&Snapshot> {
        [&self.head].into_iter().chain(&self.base).collect()
    }
}
