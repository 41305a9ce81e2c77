//! `ablate --base`, in words.

use super::ablation::{add_texts, counts};
use super::{Block, Document, Table, Tone, word};
use crate::commands::ablate::{Ablation, ChangeKind, ChangeResult, Restoration};
use crate::statistics::search::{Dependence, PartVerdict};
use crate::support::text::{self, count};

pub(super) fn document(ablation: &Ablation, restoration: &Restoration) -> Document {
    let (needed, others): (Vec<&ChangeResult>, Vec<_>) =
        restoration.changes.iter().partition(|change| change.verdict == PartVerdict::Needed);
    let changes = count(restoration.changes.len(), "change");
    let (tone, title) = match (needed.len(), &ablation.incomplete) {
        (0, None) => (Tone::Good, format!("None of {changes} was found to break a task")),
        (0, Some(_)) => (Tone::Unsure, format!("No verdict on {changes}")),
        (some, _) => (Tone::Bad, format!("Of {changes}, {some} must be put back")),
    };
    let mut document = ablation.opening(tone, &title);
    for change in needed {
        add_culprit(&mut document, change);
    }
    ablation.add_patch(&mut document);
    let title = match ablation.incomplete {
        Some(_) => format!("{}, untested", count(others.len(), "other change")),
        None => format!("{}, with no effect detected", count(others.len(), "other change")),
    };
    let texts = others
        .iter()
        .map(|it| (format!("{}:{}, {}:", it.file, it.line, word(&it.kind)), &*it.text));
    add_texts(&mut document, &title, texts.collect());
    let lines = [
            ablation.tasks_with(Dependence::PassesWithout, "These do as well at head as at base"),
            ablation.tasks_with(Dependence::FailsAnyway, "These fail at base too"),
            ablation.tasks_with(Dependence::Unresolved, "These need something more"),
            Some("The search finds large drops in these tasks. It says nothing of smaller ones, or of other tasks.".into()),
        ];
    document.bullets("What this run can show", lines.into_iter().flatten(), usize::MAX);
    let (base, head) = (&restoration.description_of_base, &ablation.description);
    ablation.add_ending(&mut document, &format!("between {base} and {head}"));
    document
}

pub(super) fn rows(ablation: &Ablation, restoration: &Restoration) -> Table {
    let row = |it: &ChangeResult| {
        vec![
            it.file.clone(),
            it.line.to_string(),
            word(&it.kind),
            it.text.clone(),
            word(&it.verdict),
            it.tasks.join(" "),
            ablation.simulated.to_string(),
            counts(&it.evidence),
        ]
    };
    let header = ["file", "line", "kind", "text", "verdict", "tasks", "simulated", "why"];
    Table::new(header, restoration.changes.iter().map(row))
}

fn add_culprit(document: &mut Document, change: &ChangeResult) {
    let verb = if change.kind == ChangeKind::Added { "Adding" } else { "Losing" };
    let tasks = text::list(&change.tasks, usize::MAX);
    document.text(format!("{verb} this, at {}:{}, broke {tasks}:", change.file, change.line));
    document.0.push(Block::Code(change.text.clone()));
    if let Some(now) = &change.now {
        document.text("Head has in its place:");
        document.0.push(Block::Code(now.clone()));
    }
    if !change.evidence.is_empty() {
        document.text(format!("The patch undoes that. {}.", counts(&change.evidence)));
    }
}
