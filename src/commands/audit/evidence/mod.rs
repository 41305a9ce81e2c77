//! The gate: does a committed summary show that this change was compared, and passed? It needs no agent,
//! so CI can ask it of every pull request.

mod binding;
mod summary;

pub use binding::Binding;
pub use summary::save;

use super::{AuditRule, Finding, Severity, Snapshot};
use crate::model::config::{EvalFolder, EvidenceConfig, EvidenceTasks, UntestedRules};
use crate::model::instructions::rules::Fate;
use crate::model::instructions::{Arm, Arms, Extras, Host, Ref};
use crate::model::pack::{self, Packs, SkipReason, Task};
use crate::run::results::StoredRuns;
use crate::run::store::{Fingerprint, InstructionSet, Run};
use crate::score::coverage::{self, Covered, ListedRule, Versions};
use crate::statistics::Verdict;
use crate::support::git::Repo;
use crate::support::text;
use anyhow::Result;
use std::collections::BTreeSet;
use summary::{Summaries, Summary};

pub(super) struct Gate<'a> {
    pub repo: &'a Repo,
    pub folder: &'a EvalFolder,
    pub packs: &'a Packs,
    pub head: &'a Snapshot,
    pub base: Option<Base<'a>>,
    pub is_required: bool,
}

/// What the gate needs to know of base.
pub(super) struct Base<'a> {
    pub at: &'a Ref,
    /// The eval folder with base's own configuration.
    pub folder: &'a EvalFolder,
}

/// A change to the instructions, as `compare` would see it.
struct Change<'a> {
    name: String,
    base: &'a Arm,
    head: &'a Arm,
    rules: Vec<Covered>,
    affected: BTreeSet<String>,
    settings: EvidenceConfig,
}

/// Why the gate stays shut.
struct Shortfall {
    /// The summary that falls short, if there is one.
    file: Option<String>,
    why: String,
    way_out: WayOut,
}

enum WayOut {
    Compare,
    Mend,
    Draft,
    SaveAgain,
    KeepListed,
}

impl Shortfall {
    fn of(summary: &Summary, why: String, way_out: WayOut) -> Option<Self> {
        Some(Self { file: Some(summary.name.clone()), why, way_out })
    }
}

impl Gate<'_> {
    pub fn check(&self) -> Result<Option<Finding>> {
        let is_in_use = self.base.is_some() && summary::any_is_saved(self.folder);
        if !self.is_required && !is_in_use {
            return Ok(None);
        }
        let refs: Vec<Ref> =
            self.base.iter().map(|base| base.at).chain([&self.head.at]).cloned().collect();
        let extras = pack::extras(self.folder, &self.packs.tasks);
        let built = self.arms(&refs, &extras)?;
        let (Some(known), [base, head]) = (&self.base, &built.arms[..]) else {
            let shortfall = self.shortfall_of_a_version(&built.arms[0])?;
            return Ok(shortfall.map(|shortfall| self.finding(shortfall, "")));
        };
        if let Some(shortfall) = self.unlisted_edits(known, &refs, [base, head])? {
            return Ok(Some(self.finding(shortfall, "")));
        }
        let Some(name) = base.change_to(head) else { return Ok(None) };

        let versions = || Ok(Versions::of_arms(Some(base), head));
        let rules = coverage::cover(built.changed_rules.clone(), self.packs, versions)?;
        let tasks = &self.packs.tasks;
        let affected =
            coverage::affected_tasks(tasks, &rules, [base, head], &built.code, &extras.hosts)?;
        let [at_base, today] =
            [known.folder, self.folder].map(|folder| folder.config.evidence.unwrap_or_default());
        let settings = at_base.and(today);
        let change = Change { name, base, head, rules, affected, settings };
        let is_narrow = settings.tasks == EvidenceTasks::Affected && !change.affected.is_empty();
        let options = if is_narrow { " --affected" } else { "" };
        Ok(self.shortfall_of_a_change(&change)?.map(|shortfall| self.finding(shortfall, options)))
    }

    fn arms(&self, refs: &[Ref], extras: &Extras) -> Result<Arms> {
        Arms::build(self.repo, refs, &Host::generic(), extras, &|name| self.folder.owns(name))
    }

    /// A change may edit a file, and also take it off the configuration's list of instructions. No comparison
    /// would see that edit.
    fn unlisted_edits(
        &self,
        known: &Base,
        refs: &[Ref],
        [base, head]: [&Arm; 2],
    ) -> Result<Option<Shortfall>> {
        if known.folder.source.text == self.folder.source.text {
            return Ok(None);
        }
        let extras = pack::extras(known.folder, &self.packs.tasks);
        let as_it_was = self.arms(refs, &extras)?.arms;
        let seen: BTreeSet<&str> = base.own_differences(head).collect();
        let unseen: Vec<&str> = (as_it_was[0].own_differences(&as_it_was[1]))
            .filter(|name| !seen.contains(name))
            .collect();
        if unseen.is_empty() {
            return Ok(None);
        }
        let why = format!(
            "this change alters {} and also takes that out of the instructions, so no comparison would see it",
            text::list(unseen, 4)
        );
        Ok(Some(Shortfall { file: None, why, way_out: WayOut::KeepListed }))
    }

    /// How the change's author names base to `compare`, with a space before it. CI audits a trial merge
    /// against its first parent. The author's branch may be behind that commit, so they name no base, and
    /// `compare` takes their merge base.
    fn base_for_the_author(&self) -> String {
        let Some(base) = &self.base else { return String::new() };
        let is_a_trial_merge = self.repo.try_commit("HEAD^2").is_some()
            && self.repo.try_commit("HEAD^1").as_deref() == base.at.commit();
        match base.at.argument() {
            Some(name) if !is_a_trial_merge => format!(" {name}"),
            _ => String::new(),
        }
    }

    /// `options` are those that the suggested comparison needs.
    fn finding(&self, shortfall: Shortfall, options: &str) -> Finding {
        let base = self.base_for_the_author();
        let compare =
            format!("`prunecheck compare{base}{options}`, then `prunecheck report --save`");
        let way_out = match shortfall.way_out {
            WayOut::Draft if self.base.is_none() => {
                format!("get tasks with `prunecheck draft`, and run {compare}")
            }
            WayOut::Draft => {
                format!("get checks with `prunecheck draft --base{base}`, and run {compare}")
            }
            WayOut::Compare => format!("run {compare}"),
            WayOut::Mend => format!("mend the instructions, and run {compare}"),
            WayOut::SaveAgain => "run `prunecheck report --save` again".into(),
            WayOut::KeepListed => {
                format!(
                    "keep it in the configuration until this has been merged, and run {compare}"
                )
            }
        };
        let severity = if self.is_required { Severity::Error } else { Severity::Warning };
        let file = shortfall.file.unwrap_or_else(|| self.folder.source.name.clone());
        Finding::new(
            severity,
            AuditRule::StaleEvidence,
            &file,
            1,
            format!("{}; {way_out}", shortfall.why),
        )
    }

    fn shortfall_of_a_change(&self, change: &Change) -> Result<Option<Shortfall>> {
        let summaries = Summaries::read(self.folder)?;
        let is_about_it =
            |summary: &&Summary| summary.binding.change.as_ref() == Some(&change.name);
        let Some(summary) = summaries.current.iter().rfind(is_about_it) else {
            return Ok(Some(self.nothing_saved(&summaries, change)));
        };
        let binding = &summary.binding;
        let needed = match change.settings.tasks {
            EvidenceTasks::Affected => change.affected.clone(),
            EvidenceTasks::All => self.packs.tasks.iter().map(Task::name).collect(),
        };
        if let Some(shortfall) = self.shortfall_in_the_run(summary, &needed)? {
            return Ok(Some(shortfall));
        }
        let tested = binding::tested_rules_digest(
            &change.rules,
            &binding.tasks,
            Some(change.base),
            change.head,
        );
        if tested != binding.tested_rules {
            let why = "this evidence is stale, since another change has altered a rule that its tasks test";
            return Ok(Shortfall::of(summary, why.into(), WayOut::Compare));
        }
        if binding::machinery_digest(change.head) != binding.machinery {
            let why = "this evidence is stale, since another change has altered a host's settings or hooks";
            return Ok(Shortfall::of(summary, why.into(), WayOut::Compare));
        }
        let untested = change.untested(&binding.held);
        if change.settings.untested == UntestedRules::Refuse && !untested.is_empty() {
            let places =
                untested.iter().map(|it| format!("{}:{}", it.rule.place.file, it.rule.place.line));
            let why = format!(
                "this evidence leaves {} untested ({}), which `evidence.untested` refuses",
                text::count(untested.len(), "changed rule"),
                text::list(places, 4)
            );
            return Ok(Shortfall::of(summary, why, WayOut::Draft));
        }
        Ok(None)
    }

    fn nothing_saved(&self, summaries: &Summaries, change: &Change) -> Shortfall {
        if let Some(name) = summaries.outdated.last().filter(|_| summaries.current.is_empty()) {
            let why = "an earlier version saved this evidence, and bound it to no change";
            return Shortfall {
                file: Some(name.clone()),
                why: why.into(),
                way_out: WayOut::SaveAgain,
            };
        }
        let files = text::list(change.base.own_differences(change.head), 4);
        let unchecked =
            change.changed_rules().any(|it| ListedRule::before_any_run(it).is_untested());
        let must_draft = self.packs.tasks.is_empty()
            || unchecked && change.settings.untested == UntestedRules::Refuse;
        Shortfall {
            file: None,
            why: format!("no comparison is saved for this change to {files}"),
            way_out: if must_draft { WayOut::Draft } else { WayOut::Compare },
        }
    }

    /// With no base there is no change, so the summary must be about these very instructions.
    fn shortfall_of_a_version(&self, head: &Arm) -> Result<Option<Shortfall>> {
        let summaries = Summaries::read(self.folder)?;
        let today = InstructionSet::of(head).files;
        let differences = |summary: &Summary| -> Vec<String> {
            let saved = &summary.binding.head;
            let names: BTreeSet<&String> = saved.keys().chain(today.keys()).collect();
            names.into_iter().filter(|name| saved.get(*name) != today.get(*name)).cloned().collect()
        };
        if let Some(summary) = summaries.current.iter().rfind(|it| differences(it).is_empty()) {
            return self
                .shortfall_in_the_run(summary, &self.packs.tasks.iter().map(Task::name).collect());
        }
        Ok(match summaries.current.last() {
            Some(newest) => Shortfall::of(newest, stale(&differences(newest)), WayOut::Compare),
            None => {
                let way_out =
                    if self.packs.tasks.is_empty() { WayOut::Draft } else { WayOut::Compare };
                Some(Shortfall { file: None, why: "no comparison is saved".into(), way_out })
            }
        })
    }

    /// What is wrong with a summary's own run, which must have had the `needed` tasks.
    fn shortfall_in_the_run(
        &self,
        summary: &Summary,
        needed: &BTreeSet<String>,
    ) -> Result<Option<Shortfall>> {
        let binding = &summary.binding;
        let today = binding::task_digests(&self.packs.tasks)?;
        let edited = binding.tasks.iter().filter(|(name, digest)| today.get(*name) != Some(digest));
        let edited: Vec<String> = edited.map(|(name, _)| format!("the task {name}")).collect();
        let left_out: Vec<&String> =
            needed.iter().filter(|name| !binding.tasks.contains_key(*name)).collect();
        let (why, way_out) = if !edited.is_empty() {
            (stale(&edited), WayOut::Compare)
        } else if binding.simulated {
            ("this evidence is current, but its agent was simulated".into(), WayOut::Compare)
        } else if !binding.verdict.passes() {
            let verdict = text::word(&binding.verdict);
            let way_out =
                if binding.verdict == Verdict::Regression { WayOut::Mend } else { WayOut::Compare };
            (format!("this evidence is current, but its verdict is {verdict}"), way_out)
        } else if let Some(run) = self.later_regression(binding)? {
            let why = format!(
                "this evidence is current, but the run {run} has since found a regression in the same change"
            );
            (why, WayOut::Mend)
        } else if !left_out.is_empty() {
            (format!("this evidence leaves out {}", text::list(left_out, 4)), WayOut::Compare)
        } else {
            return Ok(None);
        };
        Ok(Shortfall::of(summary, why, way_out))
    }

    /// The newest stored run that compared the same change, and that confirms a regression with today's
    /// checks which the summary's run did not know of. An older run may have been resumed since.
    fn later_regression(&self, binding: &Binding) -> Result<Option<String>> {
        let started = binding.started;
        let mut later = StoredRuns::such(self.folder, |run| {
            !run.manifest.provider().simulated && run.manifest.base_provider().is_none()
        });
        let own = later.runs.iter().find(|run| run.manifest.started == started).cloned();
        later.runs.retain(|run| {
            let was_not_ruled_out = |own: &Run| {
                own.manifest.provider().differences(run.manifest.provider()).is_empty()
                    && !own.manifest.earlier_regressions.contains(&run.folder_name())
            };
            run.manifest.started > started
                || run.manifest.started < started && own.as_ref().is_some_and(was_not_ruled_out)
        });
        let is_the_same_change =
            |other: &Fingerprint| other.change.is_some() && other.change == binding.change;
        let found = later.regressions(&self.packs.tasks, is_the_same_change)?;
        Ok(found.last().map(|(scored, _)| scored.run.folder_name()))
    }
}

fn stale(changed: &[String]) -> String {
    format!("this evidence is stale, since {} changed after it", text::list(changed, 4))
}

impl Change<'_> {
    fn changed_rules(&self) -> impl Iterator<Item = &Covered> {
        self.rules.iter().filter(|covered| covered.rule.fate != Fate::Kept)
    }

    /// The changed rules that neither held nor are skipped.
    fn untested(&self, held: &BTreeSet<String>) -> Vec<&Covered> {
        let is_settled = |covered: &&Covered| {
            held.contains(&binding::rule_digest(&covered.rule))
                || covered.skip.is_some_and(SkipReason::needs_no_test)
        };
        self.changed_rules().filter(|covered| !is_settled(covered)).collect()
    }
}
