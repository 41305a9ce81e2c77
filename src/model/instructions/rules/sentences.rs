//! Splits a paragraph into sentences, in the same way wherever its lines are wrapped.

use super::labels;
use super::piece::tags_owed;
use crate::model::instructions::document::{Block, Seam};
use crate::support::text::static_regex;
use std::ops::Range;

/// One or more sentences of a paragraph.
#[derive(Debug, Clone)]
pub struct Stretch {
    /// Where its words lie in the paragraph's cell.
    pub words: Range<usize>,
    /// Where it is written in the document.
    pub range: Range<usize>,
}

/// The marks that end a sentence in Chinese and Japanese, with no space after them.
pub const FULL_WIDTH_STOPS: [char; 3] = ['。', '！', '？'];

/// Where each sentence of a text lies. A full stop inside code ends no sentence.
pub fn sentences(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut ends = Vec::new();
    let mut in_code = false;
    for (at, character) in text.char_indices() {
        in_code ^= character == '`';
        let end = at + character.len_utf8();
        let is_an_end = match character {
            '.' | '!' | '?' => ends_a_sentence(&text[..at], &text[end..]),
            _ => FULL_WIDTH_STOPS.contains(&character) && opens_a_sentence(&text[end..]),
        };
        if is_an_end && !in_code {
            ends.push(end);
        }
    }
    let mut start = 0;
    ends.into_iter().chain([text.len()]).map(move |end| std::mem::replace(&mut start, end)..end)
}

/// Whether the full stop between these two texts ends a sentence.
fn ends_a_sentence(before: &str, after: &str) -> bool {
    const SHORT_FORMS: [&str; 9] = ["vs", "etc", "cf", "approx", "incl", "Dr", "Mr", "Mrs", "Ms"];
    let word = before.rsplit(|c: char| c.is_whitespace() || c == '(').next().unwrap_or_default();
    // Such as "e.g" and "U.S".
    let is_initials = word.contains('.')
        && word.split('.').all(|part| part.len() == 1 && part.contains(char::is_alphabetic));
    after.starts_with(char::is_whitespace)
        && !after.trim_start().starts_with(char::is_lowercase)
        && !is_initials
        && !SHORT_FORMS.contains(&word)
}

/// Whether the text after a full-width stop is a new sentence, and not a closing mark or another stop.
fn opens_a_sentence(after: &str) -> bool {
    after.trim_start().starts_with(|c: char| c.is_alphanumeric() || "`“「『（【《".contains(c))
}

/// The sentences of a paragraph in `text`. What a label such as `**In tests only:**` or `[!WARNING]`
/// opens stays together, since the label bears on all of it.
pub fn of_paragraph(block: &Block, text: &str) -> Vec<Stretch> {
    let cell = &block.cells[0];
    let entries = labels::entries(block);
    let ends: Vec<usize> = if entries.is_empty() && !cell.starts_with("[!") {
        sentences(cell).map(|sentence| sentence.end).collect()
    } else {
        entries.into_iter().filter_map(|start| start.checked_sub(1)).collect()
    };

    let mut stretches = Vec::new();
    let mut rest = Stretch { words: 0..cell.len(), range: block.range.clone() };
    for seam in block.seams.iter().filter(|seam| ends.binary_search(&seam.offset).is_ok()) {
        let words = rest.words.start..seam.offset;
        if cell[words.clone()].trim().is_empty() {
            continue;
        }
        stretches.push(Stretch { words, range: rest.range.start..seam.range.start });
        rest.words.start = seam.offset;
        rest.range.start = start_after(seam, text);
    }
    if !cell[rest.words.clone()].trim().is_empty() {
        stretches.push(rest);
    }
    stretches
}

/// Where the words after a seam start. A new line of a quotation starts with `>`.
fn start_after(seam: &Seam, text: &str) -> usize {
    let rest = &text[seam.range.end..];
    let is_a_line_break = text[seam.range.clone()].contains('\n');
    let is_margin = |c: char| c == ' ' || c == '\t' || c == '>' && is_a_line_break;
    text.len() - rest.trim_start_matches(is_margin).len()
}

/// Joins each sentence that only explains or qualifies to the one before it, and a title to the
/// sentence after it. What is left is one stretch for each instruction.
pub fn instructions(block: &Block, sentences: Vec<Stretch>) -> Vec<Stretch> {
    let mut joined: Vec<Stretch> = Vec::new();
    for sentence in sentences {
        let is_an_instruction = stands_alone(block.cells[0][sentence.words.clone()].trim());
        match joined.last_mut() {
            Some(last) if !is_an_instruction || needs_more(block, last) => {
                last.words.end = sentence.words.end;
                last.range.end = sentence.range.end;
            }
            _ => joined.push(sentence),
        }
    }
    joined
}

/// Whether a stretch is only a title, or stops inside brackets, quotation marks or an HTML element.
fn needs_more(block: &Block, stretch: &Stretch) -> bool {
    const PAIRS: [(char, char); 4] = [('(', ')'), ('（', '）'), ('“', '”'), ('「', '」')];
    let prose: String = block.cells[0][stretch.words.clone()].split('`').step_by(2).collect();
    let count = |mark: char| prose.matches(mark).count();
    labels::is_a_title(block, &stretch.words)
        || count('"') % 2 == 1
        || tags_owed(&prose).iter().any(|tag| block.cells[0][stretch.words.end..].contains(tag))
        || PAIRS.iter().any(|(opening, closing)| count(*opening) > count(*closing))
}

fn stands_alone(sentence: &str) -> bool {
    static_regex!(DESCRIBES, r"(?i)^\W*(the|an?|our|we|there|most|many|some)\b");
    (sentence.contains(' ') || labels::word_count(sentence) > 2)
        && !may_lean_back(sentence)
        && (!DESCRIBES.is_match(sentence) || labels::DEMANDS.is_match(sentence))
}

/// Whether a sentence seems to carry on from the one before it in its paragraph.
pub fn may_lean_back(sentence: &str) -> bool {
    static_regex!(
        OPENING,
        r"(?i)^\W*((this|that|these|those|it|its|they|their|them|both|such|then|so|but|and|or|nor|instead|because|see|note|e\.g|i\.e)\b|这|此|它|该|其中|但|即|然后|これ|それ|この|その)"
    );
    OPENING.is_match(sentence) || leans_back(sentence)
}

/// Whether a sentence makes no sense without the text before it, even at the start of a paragraph.
pub fn leans_back(sentence: &str) -> bool {
    static_regex!(
        OPENING,
        r"(?i)^\W*((otherwise|therefore|however|thus|hence|alternatively|as such|as a result|in other words|doing so|for example|for instance|if so|if not|in th(at|is) case|(this|that) (means|way|ensures|keeps|prevents|avoids))\b|(instead|then),|(or|but) |否则|因此|所以|不过|例如|比如|ただし|しかし|そのため|つまり|例えば)"
    );
    OPENING.is_match(sentence)
}
