//! What is known of a part without any sample: that a pack skips it, that it stands twice, or that it
//! names a path which is gone.

use super::part_index::PartIndex;
use crate::commands::audit;
use crate::model::config::EvalFolder;
use crate::model::instructions::document::Document;
use crate::model::instructions::rules::{Place, Rule};
use crate::model::pack::Packs;
use crate::run::runner::Experiment;
use crate::run::store::{Part, Remark};
use crate::score::coverage::{self, Versions};
use crate::support::text;
use anyhow::Result;

/// Adds the remarks to `parts`, which are those of the experiment.
pub(super) fn add(folder: &EvalFolder, experiment: &Experiment, parts: &mut [Part]) -> Result<()> {
    let manifest = &experiment.manifest;
    let head = manifest.head();
    let given = manifest.given_files(&experiment.tasks);
    let book = head.rulebook();
    let mut rules = Vec::new();
    for name in &given {
        let document = Document::parse(text::lossy(head.bytes_of(name)), 0);
        let own = Rule::all_in(name, &document).into_iter();
        rules.extend(own.map(|rule| book.get(&rule.key()).cloned().unwrap_or(rule)));
    }
    let versions = || Ok(Versions { base: None, head: book });
    let index = PartIndex::new(&manifest.parts);
    // A copy that only another host loads is a mirror, and no duplicate.
    let is_a_mirror =
        |place: &Place| head.always_loaded.contains(&place.file) && !given.contains(&place.file);
    for covered in coverage::cover(rules, &Packs::load(folder)?, versions)? {
        let second = covered.rule.places().filter(|place| !is_a_mirror(place)).nth(1);
        for part in index.holding(&covered.rule) {
            let remarks = &mut parts[part].remarks;
            remarks.extend(covered.skip.map(Remark::Skipped));
            remarks.extend(
                second.map(|it| Remark::Duplicate { file: it.file.clone(), line: it.line }),
            );
        }
    }
    for finding in audit::missing_paths(folder, &experiment.code.repo, &head.origin)? {
        let Some(target) = finding.target else { continue };
        let names_it = |part: &&mut Part| {
            let lines = part.line..part.line + part.text.lines().count();
            part.file == finding.file
                && lines.contains(&finding.line)
                && part.text.contains(&target)
        };
        if let Some(part) = parts.iter_mut().find(names_it) {
            part.remarks.insert(Remark::NamesWhatIsGone(target));
        }
    }
    Ok(())
}
