//! One path in the instructions that does not exist: whether that is a fault, and how sure it is.

use super::paths::{Missing, Paths, Reading};
use super::{AuditRule, Finding, Severity, wording};
use crate::model::instructions::document::{Block, Mention, Style};
use crate::model::instructions::{Instructions, Loaded, is_prose, targets};
use crate::support::path;

const SURE: (Severity, AuditRule) = (Severity::Error, AuditRule::BrokenRoute);
const LIKELY: (Severity, AuditRule) = (Severity::Warning, AuditRule::BrokenRoute);
const STALE: (Severity, AuditRule) = (Severity::Warning, AuditRule::StalePath);
/// Of a file's name, for an import that a space cuts short.
const MOST_WORDS_IN_A_NAME: usize = 6;

/// How far a file is from what a host loads, which sets how much is certain about it.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    /// A root file, a rule or a nested file: it speaks of this repository.
    Instructions,
    /// It may be meant for any repository.
    Skill,
    /// An ordinary document, of which only the routers are looked at.
    Routed,
}

/// A mention, and where it stands.
pub struct Spot<'a> {
    pub file: &'a Loaded,
    pub block: &'a Block,
    pub mention: &'a Mention,
    pub standing: Standing,
    /// Whether it is in the column of a router that holds the targets.
    pub in_router: bool,
}

impl Spot<'_> {
    pub fn check(&self, paths: &mut Paths, findings: &mut Vec<Finding>) {
        if let Some(finding) = self.import_cut_short(paths) {
            findings.push(finding);
            return;
        }
        let reading = if self.is_exact() { Reading::Exact } else { Reading::Lenient };
        for written in targets(self.mention).iter().filter(|word| self.is_a_path(word)) {
            let Some(missing) = paths.missing(self.file, written, reading) else { continue };
            let Some((severity, rule)) = self.weigh(written, &missing) else { continue };
            let message = match paths.moved_to(&missing) {
                Some(name) => format!("{written} does not exist; did it move to {name}?"),
                None => format!("{written} does not exist; fix the path, or remove it"),
            };
            let finding = Finding::new(severity, rule, &self.file.path, self.mention.line, message);
            findings.push(finding.about(written));
        }
    }

    fn is_exact(&self) -> bool {
        matches!(self.mention.style, Style::Link | Style::Import)
    }

    fn is_a_command(&self) -> bool {
        let text = &self.mention.text;
        self.mention.style == Style::Code && text.contains(' ') && !text.contains(['→', '>'])
    }

    fn is_hypothetical(&self) -> bool {
        wording::is_hypothetical(self.file, self.block, self.mention)
    }

    fn is_a_path(&self, word: &str) -> bool {
        // In a command, only the program is surely meant to exist.
        if self.is_a_command() && (!self.mention.text.starts_with(word) || word.contains(' ')) {
            return false;
        }
        let has_a_folder = word.contains('/');
        match self.mention.style {
            Style::Link => has_a_folder || word.contains('.'),
            // A bare word such as Backlog.md may be a product's name.
            Style::Plain => is_prose(word) && (has_a_folder || self.in_router),
            Style::Import => is_prose(word) || has_a_folder && path::name(word).contains('.'),
            Style::Code => is_prose(word) || has_a_folder && !self.mention.text.starts_with('@'),
            Style::Fenced => false,
        }
    }

    /// `@docs/jar rules.md` imports `docs/jar`.
    fn import_cut_short(&self, paths: &Paths) -> Option<Finding> {
        let Mention { text, style: Style::Import, .. } = self.mention else { return None };
        let exists = |written: &str| {
            let places = Instructions::places(self.file, written);
            places.iter().any(|place| paths.tree().file(place).is_some())
        };
        if exists(text) {
            return None;
        }
        let rest = self.block.cells[self.mention.cell].get(self.mention.offset + 1..)?;
        let ends = rest.match_indices(' ').map(|(at, _)| at).chain([rest.len()]);
        let mut longer = (ends.take(MOST_WORDS_IN_A_NAME).skip(1))
            .map(|end| rest[..end].trim_end_matches(['.', ',', ';', ':', ')']));
        let meant = longer.find(|written| exists(written))?;
        let message = format!(
            "the import ends at the space, so {meant} is not loaded; put a backslash before the space"
        );
        let finding =
            Finding::error(AuditRule::BrokenRoute, &self.file.path, self.mention.line, message);
        Some(finding.about(meant))
    }

    /// Nothing if the path may well not be meant to exist.
    fn weigh(&self, written: &str, missing: &Missing) -> Option<(Severity, AuditRule)> {
        if is_prose(written) && self.is_surely_broken(written, missing) {
            return Some(SURE);
        }
        if self.is_hypothetical() {
            return None;
        }
        if self.standing == Standing::Instructions {
            if self.mention.style == Style::Import {
                let is_ours =
                    missing.is_anchored || missing.has_a_namesake || missing.existed_at_base;
                return is_ours.then_some(LIKELY);
            }
            if is_prose(written) && written.contains('/') && self.is_directive() {
                return Some(LIKELY);
            }
            if missing.is_anchored && self.is_plainly_a_file_or_folder(written) {
                return Some(STALE);
            }
        }
        missing.existed_at_base.then_some(STALE)
    }

    fn is_directive(&self) -> bool {
        wording::is_directive(self.block, self.mention)
    }

    /// As opposed to a module, a branch or a media type.
    fn is_plainly_a_file_or_folder(&self, written: &str) -> bool {
        self.is_exact()
            || self.is_a_command()
            || written.contains('.')
            || written.ends_with('/')
            || written.starts_with("bin/")
    }

    /// For a missing document.
    fn is_surely_broken(&self, written: &str, missing: &Missing) -> bool {
        let is_ours = missing.is_anchored || missing.existed_at_base;
        let is_own = missing.is_anchored || written.starts_with("./") || written.starts_with("../");
        let is_meant = !self.is_hypothetical();
        let is_a_sure_row = self.is_exact() || is_ours || self.standing == Standing::Instructions;
        if self.in_router && is_a_sure_row && is_meant {
            return true;
        }
        match self.standing {
            Standing::Instructions if self.is_exact() && !written.starts_with('/') => {
                is_own || is_meant
            }
            Standing::Instructions => {
                self.is_directive() && is_ours && (missing.existed_at_base || is_meant)
            }
            Standing::Skill => self.mention.style == Style::Link && is_own && is_meant,
            Standing::Routed => false,
        }
    }
}
