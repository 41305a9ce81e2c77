//! The ratchet that a team sets for itself: budgets, protected files and pinned sentences.

use super::{AuditRule, Finding, Severity, Sizes, Snapshot};
use crate::config::EvalFolder;
use crate::text::{self, thousands};
use anyhow::Result;
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Budget {
    /// A file or a host.
    pub name: String,
    pub limit: u64,
    pub bytes: u64,
    /// The limit at base, where it differs.
    pub was: Option<u64>,
}

pub fn check(
    folder: &EvalFolder,
    head: &Snapshot,
    base: Option<&Snapshot>,
    sizes: &Sizes,
    findings: &mut Vec<Finding>,
) -> Result<Vec<Budget>> {
    let (config, source) = (&folder.config, &folder.source);
    let before = base.and_then(|base| base.config(folder)).unwrap_or_default();
    let unknown = |keys: &[&str], name: &str| {
        let known = sizes
            .hosts
            .iter()
            .flat_map(|(host, size)| size.files.iter().map(|file| &*file.path).chain([&**host]));
        source.error(
            keys,
            &format!(
                "`{name}` is no file or host; {}",
                text::suggest(name, known.collect::<std::collections::BTreeSet<_>>())
            ),
        )
    };
    let exists = |name: &str| {
        folder.root.join(name).exists()
            || base.is_some_and(|base| base.view.tree.file(name).is_some())
    };
    let document = |name: &str| {
        head.view
            .tree
            .file(&crate::path::join("", name))
            .map(|real| head.view.document(&real))
            .transpose()
    };

    let mut budgets = Vec::new();
    for (name, &limit) in &config.budgets {
        let bytes = match (sizes.hosts.get(name), document(name)?) {
            (Some(host), _) => host.size.bytes,
            (None, Some(document)) => document.bytes,
            (None, None) if exists(name) => 0,
            (None, None) => return Err(unknown(&["budgets", name], name)),
        };
        let (line, was) = (
            source.line(&["budgets", name]),
            before.budgets.get(name).copied().filter(|was| *was != limit),
        );
        if bytes > limit {
            let message = format!(
                "{name} is {} bytes, {} over its budget of {}; cut it, or raise the budget",
                thousands(bytes),
                thousands(bytes - limit),
                thousands(limit)
            );
            let (file, line) =
                if sizes.hosts.contains_key(name) { (&source.name, line) } else { (name, 1) };
            findings.push(
                Finding::new(Severity::Error, AuditRule::OverBudget, file, line, message)
                    .about(name),
            );
        }
        if let Some(was) = was.filter(|was| *was < limit) {
            let message = format!(
                "a decision for reviewers: the budget of {name} is raised from {} to {} bytes",
                thousands(was),
                thousands(limit)
            );
            findings.push(
                Finding::new(
                    Severity::Warning,
                    AuditRule::BudgetRaised,
                    &source.name,
                    line,
                    message,
                )
                .about(name),
            );
        }
        budgets.push(Budget { name: name.clone(), limit, bytes, was });
    }
    for (name, was) in before.budgets.iter().filter(|(name, _)| !config.budgets.contains_key(*name))
    {
        let message = format!(
            "a decision for reviewers: the budget of {name}, {} bytes, is removed",
            thousands(*was)
        );
        findings.push(
            Finding::new(Severity::Warning, AuditRule::BudgetRaised, &source.name, 1, message)
                .about(name),
        );
    }

    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    for (name, sentences) in &config.pins {
        let text = match document(name)? {
            None if !exists(name) => return Err(unknown(&["pins", name], name)),
            found => words(&found.unwrap_or_default().text),
        };
        for sentence in sentences.iter().filter(|sentence| !text.contains(&words(sentence))) {
            let message = format!("it must hold, word for word: {}", text::excerpt(sentence, 200));
            findings.push(
                Finding::new(Severity::Error, AuditRule::PinnedSentence, name, 1, message)
                    .about(sentence),
            );
        }
    }

    // Base's list counts too, so that a change cannot lift its own protection.
    let globs: Vec<_> = config.protect.iter().chain(before.protect.iter()).collect();
    for (position, glob) in config.protect.iter().enumerate() {
        if !exists(glob.as_str())
            && [head].into_iter().chain(base).all(|side| side.view.matching(glob).is_empty())
        {
            return Err(source.error(
                &["protect", &position.to_string()],
                &format!("`{glob}` matches no file, so it protects nothing"),
            ));
        }
    }
    if let Some(base) = base.filter(|_| !globs.is_empty()) {
        let (old, new) = (base.view.tree.ids()?, head.view.tree.ids()?);
        let changed = old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name));
        for (name, glob) in
            changed.filter_map(|name| Some((name, globs.iter().find(|glob| glob.matches(name))?)))
        {
            let message =
                format!("it is protected by `{glob}`, and differs from {}", base.at.label);
            findings.push(
                Finding::new(Severity::Error, AuditRule::ProtectedFile, name, 1, message)
                    .about(name),
            );
        }
    }
    Ok(budgets)
}
