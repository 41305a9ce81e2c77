//! What the English around a path says of it. Most paths that do not exist are not meant to.

use crate::model::instructions::Loaded;
use crate::model::instructions::document::{Block, Mention, Shape};
use crate::support::text::static_regex;

static_regex!(
    HYPOTHETICAL,
    concat!(
        r"(?i)\b(e\.g|for example|examples?|such as|like|if (it|present|there|one|the|a|any|you|available|needed)|exists?|",
        r"optional(ly)?|never|not|no|don't|instead of|rather than|creat(e|es|ed|ing)|generat(e|es|ed)|writ(e|es|ten)|sav(e|es|ed)|",
        r"outputs?|produces?|add|put|place|new|emit(s|ted)?|renamed?|removed?|deleted?|former(ly)?|legacy|old|was|",
        r"upstream|repo|repository|downstream|consumer|template|scaffold\w*)\b"
    )
);
static_regex!(
    DIRECTIVE,
    r"(?i)\b(read|see|load|follow|consult|refer|open|check|documented|described|details|guide|reference)\b|→|->"
);
static_regex!(ABOUT_MAKING, r"(?i)example|output|template|artifact|creat|generat");

/// Whether the text speaks of the file as an example, or as one to make or to avoid.
pub fn is_hypothetical(file: &Loaded, block: &Block, mention: &Mention) -> bool {
    let (before, rest) = block.sentence_at(mention);
    let header = match &block.shape {
        Shape::Row { header, .. } => header.get(mention.cell),
        _ => None,
    };
    HYPOTHETICAL.is_match(&mention.words_around(before, rest))
        || is_under_examples(file, block)
        || header.is_some_and(|header| ABOUT_MAKING.is_match(header))
}

/// Whether its heading speaks of examples, or of things to make.
pub fn is_under_examples(file: &Loaded, block: &Block) -> bool {
    ABOUT_MAKING.is_match(&file.document.sections[block.section].heading)
}

/// Whether the words just before a mention tell the agent to go there.
pub fn is_directive(block: &Block, mention: &Mention) -> bool {
    let cell = &block.cells[mention.cell];
    let before = &cell[..cell.floor_char_boundary(mention.offset)];
    let last_words = &before[before.floor_char_boundary(before.len().saturating_sub(24))..];
    let is_entry = matches!(block.shape, Shape::Item { .. })
        && before.trim_end().ends_with(':')
        && cell.len() <= mention.offset + mention.text.len() + 3;
    DIRECTIVE.is_match(last_words) || is_entry
}
