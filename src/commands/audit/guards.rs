//! The ratchet that a team sets for itself: budgets, protected files and pinned sentences.

use super::{AuditRule, Finding, Snapshot};
use crate::model::config::{Config, EvalFolder};
use crate::model::instructions::document::Document;
use crate::support::path;
use crate::support::text::{self, thousands};
use anyhow::Result;
use serde::Serialize;
use std::collections::BTreeSet;
use std::sync::Arc;

#[derive(Debug, Serialize)]
pub struct Budget {
    /// A file or a host.
    pub name: String,
    pub limit: u64,
    pub bytes: u64,
    /// The limit at base, where it differs.
    pub was: Option<u64>,
}

pub struct Guards<'a> {
    pub folder: &'a EvalFolder,
    pub head: &'a Snapshot,
    pub base: Option<&'a Snapshot>,
    /// Base's configuration, or an empty one.
    pub before: &'a Config,
}

impl Guards<'_> {
    pub fn check(&self, findings: &mut Vec<Finding>) -> Result<Vec<Budget>> {
        let budgets = self.budgets()?;
        findings.extend(budgets.iter().filter_map(|budget| self.overspent(budget)));
        findings.extend(self.loosened_budgets());
        findings.extend(self.lost_pins()?);
        findings.extend(self.changed_protected_files()?);
        Ok(budgets)
    }

    /// A name that only head lacks is no mistake in the configuration.
    fn is_known(&self, name: &str) -> bool {
        self.folder.root.join(name).exists()
            || self.base.is_some_and(|base| base.view.tree.file(name).is_some())
    }

    /// The file that a key of this setting names. It is empty if head lacks it.
    fn document(&self, setting: &str, name: &str) -> Result<Arc<Document>> {
        if let Some(real) = self.head.view.tree.file(&path::join("", name)) {
            return self.head.view.document(&real);
        }
        if self.is_known(name) {
            return Ok(Arc::default());
        }
        let files = self.head.always().into_iter().map(|file| file.path.as_str());
        let hosts = self.head.hosts.iter().map(|host| host.name.as_str());
        let fix = text::suggest(name, files.chain(hosts).collect::<BTreeSet<_>>());
        Err(self
            .folder
            .source
            .error(&[setting, name], &format!("`{name}` is no file or host; {fix}")))
    }

    fn budgets(&self) -> Result<Vec<Budget>> {
        let mut budgets = Vec::new();
        for (name, &limit) in &self.folder.config.budgets {
            let bytes = match self.head.loading_of(name) {
                Some(loading) => loading.bytes(),
                None => self.document("budgets", name)?.bytes,
            };
            let was = self.before.budgets.get(name).copied().filter(|was| *was != limit);
            budgets.push(Budget { name: name.clone(), limit, bytes, was });
        }
        Ok(budgets)
    }

    fn overspent(&self, budget: &Budget) -> Option<Finding> {
        let Budget { name, limit, bytes, .. } = budget;
        let excess = bytes.checked_sub(*limit).filter(|excess| *excess > 0)?;
        let message = format!(
            "{name} is {} bytes, {} over its budget of {}; cut it, or raise the budget",
            thousands(*bytes),
            thousands(excess),
            thousands(*limit)
        );
        let source = &self.folder.source;
        let (file, line) = match self.head.loading_of(name) {
            Some(_) => (&source.name, source.line(&["budgets", name])),
            None => (name, 1),
        };
        Some(Finding::error(AuditRule::OverBudget, file, line, message).about(name).over_by(excess))
    }

    fn loosened_budgets(&self) -> Vec<Finding> {
        let source = &self.folder.source;
        let mut findings = Vec::new();
        for (name, was) in &self.before.budgets {
            let change = match self.folder.config.budgets.get(name) {
                None => format!(", {} bytes, is removed", thousands(*was)),
                Some(limit) if limit > was => {
                    format!(" is raised from {} to {} bytes", thousands(*was), thousands(*limit))
                }
                Some(_) => continue,
            };
            let message = format!("a decision for reviewers: the budget of {name}{change}");
            let line = source.line(&["budgets", name]);
            findings.push(
                Finding::warning(AuditRule::BudgetRaised, &source.name, line, message).about(name),
            );
        }
        findings
    }

    fn lost_pins(&self) -> Result<Vec<Finding>> {
        let unwrapped = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let mut findings = Vec::new();
        for (name, sentences) in &self.folder.config.pins {
            let text = unwrapped(&self.document("pins", name)?.text);
            for sentence in sentences.iter().filter(|sentence| !text.contains(&unwrapped(sentence)))
            {
                let message =
                    format!("it must hold, word for word: {}", text::excerpt(sentence, 200));
                findings.push(
                    Finding::error(AuditRule::PinnedSentence, name, 1, message).about(sentence),
                );
            }
        }
        Ok(findings)
    }

    fn changed_protected_files(&self) -> Result<Vec<Finding>> {
        let protect = &self.folder.config.protect;
        for (position, glob) in protect.iter().enumerate() {
            let mut sides = [self.head].into_iter().chain(self.base);
            if !self.is_known(glob.as_str())
                && sides.all(|side| side.view.matching(glob).is_empty())
            {
                let why = format!("`{glob}` matches no file, so it protects nothing");
                return Err(self.folder.source.error(&["protect", &position.to_string()], &why));
            }
        }
        // Base's list counts too, so that a change cannot lift its own protection.
        let globs: Vec<_> = protect.iter().chain(self.before.protect.iter()).collect();
        let Some(base) = self.base.filter(|_| !globs.is_empty()) else { return Ok(Vec::new()) };
        let protection = |name: &str| globs.iter().find(|glob| glob.matches(name));
        let old = base.view.tree.ids_of(&|name| protection(name).is_some())?;
        let new = self.head.view.tree.ids_of(&|name| protection(name).is_some())?;
        let mut findings = Vec::new();
        for name in old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name)) {
            let glob = protection(name).expect("only those were taken");
            let message =
                format!("it is protected by `{glob}`, and differs from {}", base.at.label);
            findings.push(Finding::error(AuditRule::ProtectedFile, name, 1, message).about(name));
        }
        Ok(findings)
    }
}
