//! Tells a file that the instructions say to write in, such as a changelog, from one to be read.
//!
//! Such a file is part of the work and no instruction. In doubt, a file is an instruction.

use super::document::{Block, Mention, Shape};
use crate::support::text::static_regex;

/// A longer one is not searched once for each of its paths, so those are in doubt.
const LONGEST_BLOCK: usize = 8 << 10;

// What is written must be a record. In "Write tests that conform to FILE", the file is one to read.
static_regex!(
    ASKS_TO_WRITE,
    concat!(
        r"(?i)(\b(add|append|write|record|log|note|put|place|save|store|create|generate)",
        r"(( [\w'-]+){0,3} (it|them|entry|entries|summary|summaries|(note|line|item|change|changeset|fragment",
        r"|decision|plan|spec|report|result|finding|lesson|learning|record|log|file|output)s?))?",
        r" (to|in|into|under|at)|\b(update|append to|create|write|bump)",
        r"|\b(saved|written|recorded|logged|an entry) (to|in|into|under)|\bgoes (in|into|under))( the)?( file| folder)? $",
    )
);
static_regex!(KEEPS_CURRENT, r"(?i)\bkeep +(up[ -]to[ -]date|updated|current)\b");
static_regex!(
    MAY_ASK_TO_READ,
    concat!(
        r"(?i)\b(read\w*|see|load\w*|follow\w*|consult\w*|refer\w*|open|check\w*|review\w*|look|search|obey|apply|",
        r"as|like|per|according|using|use|from|describ\w+|explain\w+|document(ed|s)|defined|listed|shown|given|",
        r"guide\w*|rules?|conventions?|instructions?|steps|patterns?|style|format|templates?|examples?|way|how|",
        r"never|not|don't|avoid)\b",
    )
);

/// Whether the text around a mention says to write there, and nothing in its block says to read.
pub fn is_output(block: &Block, mention: &Mention) -> bool {
    if !matches!(block.shape, Shape::Paragraph | Shape::Item { .. }) {
        return false;
    }
    let (before, rest) = block.sentence_at(mention);
    let says_to_write = ASKS_TO_WRITE.is_match(before)
        || KEEPS_CURRENT.is_match(&mention.words_around(before, rest));
    let text = &block.cells[mention.cell];
    says_to_write
        && text.len() <= LONGEST_BLOCK
        && !MAY_ASK_TO_READ.is_match(&mention.words_around(text, ""))
}

#[cfg(test)]
mod tests {
    use crate::model::instructions::document::Document;

    fn is_output(text: &str) -> bool {
        let document = Document::parse(text.into(), 0);
        let block = &document.blocks[0];
        super::is_output(block, block.mentions.last().unwrap())
    }

    #[test]
    fn a_file_to_write_in_is_an_output() {
        for text in [
            "Add an entry to `CHANGELOG.md` for each change.",
            "- Update CHANGELOG.md before a release.",
            "Put a changeset in `.changeset/`.",
            "Plans are saved to `docs/plans/`.",
            "Record each decision in [the log](docs/decisions.md).",
            "Keep `CHANGELOG.md` up to date.",
            "Every change needs an entry in `NEWS.md`.",
        ] {
            assert!(is_output(text), "{text}");
        }
    }

    #[test]
    fn in_doubt_a_file_is_an_instruction() {
        for text in [
            "Add tests as described in `docs/testing.md`.",
            "To add a migration, go to `docs/db.md`.",
            "Write commit messages in the style in `docs/commits.md`.",
            "Record lessons in `docs/lessons.md`, and read them before you start.",
            "Add notes to `docs/notes.md`. Check it first.",
            "Put new rules in `docs/more.md`.",
            "| Task | Guide |\n|---|---|\n| Add a column to | `docs/db.md` |",
            "When you add a column: `docs/db.md`.",
            "Write tests that conform to `docs/testing.md`.",
            "Create components true to `docs/design.md`.",
            "Never write to `docs/api.md`.",
        ] {
            assert!(!is_output(text), "{text}");
        }
    }
}
