//! Tells the text that only introduces or describes from the text that instructs.
//!
//! These tests read English, and so can be wrong. They decide where one rule ends and the next begins,
//! and `forbids` also bears on a rule's fate and on whether it is a route. None decides a check.

use super::sentences::FULL_WIDTH_STOPS;
use crate::model::instructions::document::{Block, Shape};
use crate::model::instructions::is_prose;
use crate::support::text::{self, static_regex};
use std::ops::Range;

/// A label, such as `**Testing:**`, has at most this many words.
const LONGEST_LABEL: usize = 5;
/// A title that ends in a full stop, such as `**Common mistakes.**`, has at most this many.
const LONGEST_TITLE: usize = 3;

static_regex!(pub DEMANDS, r"(?i)\b(must|should|never|always|requires?|needs?)\b");

/// A script that has no spaces has about a word for every two characters.
pub fn word_count(words: &str) -> usize {
    let ideographs = words.chars().filter(|c| *c >= '\u{2e80}' && c.is_alphabetic()).count();
    words.split_whitespace().filter(|word| word.contains(char::is_alphanumeric)).count()
        + ideographs / 2
}

pub fn ends_in_a_colon(words: &str) -> bool {
    words.trim_end().ends_with([':', '：'])
}

/// Whether the letters of this part of a block's words are all in bold.
fn is_bold(block: &Block, part: &Range<usize>) -> bool {
    let words = &block.cells[0][part.clone()];
    let is_no_letter = |c: char| !c.is_alphanumeric();
    let start = part.end - words.trim_start_matches(is_no_letter).len();
    let end = part.start + words.trim_end_matches(is_no_letter).len();
    block.bold.iter().any(|bold| bold.start <= start && end <= bold.end)
}

/// Whether these words tell the agent to do something, or not to, without any that follow them.
pub fn gives_an_order(words: &str) -> bool {
    static_regex!(
        ORDER,
        r"(?i)(^\W*|: )(add|ask|be|check|commit|do|follow|keep|make|no|prefer|read|run|stay|stop|use|write) |\w (before|after) \w"
    );
    let is_an_order =
        ORDER.is_match(words) || DEMANDS.is_match(words) || text::is_prohibition(words);
    is_an_order && !is_unfinished(words)
}

/// Whether these words need a list to finish them, as "Never" and "Do all of the following." do.
pub fn is_unfinished(words: &str) -> bool {
    static_regex!(
        UNFINISHED,
        r"(?i)\b(never|always|must|not|don.?ts?|dos?|avoid|(the|as) follow(ing|s)( \w+)?|these( \w+)?|below)\W*$"
    );
    UNFINISHED.is_match(words)
}

/// Whether a heading, a lead-in or a table's head turns what stands under it into things not to do.
pub fn forbids(words: &str) -> bool {
    static_regex!(
        FORBIDS,
        r"(?i)\b(never|not|don.?ts?|avoid|anti-?patterns?|bad|wrong|mistakes|pitfalls|forbidden|prohibited|banned|deprecated|ignore)\b|[❌🚫⛔]"
    );
    FORBIDS.is_match(words)
}

/// Whether this sentence of a block only names what follows, as "Anti-patterns." does.
pub fn is_a_title(block: &Block, sentence: &Range<usize>) -> bool {
    let words = block.cells[0][sentence.clone()].trim();
    match word_count(words) {
        1 => !words.contains(['`', '/', '@', '<']),
        count => count <= LONGEST_TITLE && is_bold(block, sentence) && !gives_an_order(words),
    }
}

/// Whether a whole block is a few words that end in a colon, a heading in bold, or a title.
pub fn is_a_label(block: &Block) -> bool {
    let whole = 0..block.cells[0].len();
    let words = block.cells[0].trim();
    let is_a_heading =
        is_bold(block, &whole) && !words.contains(['.', '!']) && !gives_an_order(words);
    word_count(words) <= LONGEST_LABEL
        && (ends_in_a_colon(words) || is_a_heading || is_a_title(block, &whole))
}

/// Whether a whole paragraph is set in bold and is no sentence, as the caption of an example is.
pub fn is_a_caption(paragraph: &Block) -> bool {
    let words = &paragraph.cells[0];
    is_bold(paragraph, &(0..words.len())) && !ends_in_a_stop(words)
}

/// Whether a paragraph is a few plain words, such as "Common mistakes", with a list right under them.
pub fn heads_a_list(paragraph: &Block, item: &Block) -> bool {
    let words = &paragraph.cells[0];
    item.line == paragraph.line + 1
        && word_count(words) <= LONGEST_LABEL
        && paragraph.mentions.is_empty()
        && !ends_in_a_stop(words)
        && !gives_an_order(words)
}

fn ends_in_a_stop(words: &str) -> bool {
    let words = words.trim_end();
    words.ends_with(['.', '!', '?']) || words.ends_with(FULL_WIDTH_STOPS)
}

/// Whether a list item that has a list of its own only names that list. An item that names a command
/// or an occasion says more than that.
pub fn names_its_list(item: &Block) -> bool {
    static_regex!(SAYS_MORE, r"(?i)`|^(when|before|after|if|while|once|to)\b");
    let is_set_apart =
        ends_in_a_colon(&item.cells[0]) || !item.bold.is_empty() || forbids(&item.cells[0]);
    is_set_apart && is_a_label(item) && !SAYS_MORE.is_match(item.cells[0].trim())
}

/// Whether a list item with no list of its own is only a label among its neighbours.
pub fn labels_its_neighbours(item: &Block) -> bool {
    !item.bold.is_empty() && item.cells[0].trim_end().ends_with(['.', ':']) && names_its_list(item)
}

/// Where each entry starts in a paragraph of entries, such as `**Build:** run make. **Test:** ...`. There
/// are none unless the paragraph opens with one.
pub fn entries(block: &Block) -> Vec<usize> {
    let cell = &block.cells[0];
    let mark_of = |bold: &Range<usize>| {
        let after = &cell[cell.floor_char_boundary(bold.end.saturating_sub(1))..];
        let is_marked =
            |mark: &&str| after.starts_with(*mark) || cell[bold.end..].starts_with(*mark);
        [":", "：", " - ", " – ", " — "].into_iter().find(is_marked)
    };
    let Some(mark) = block.bold.first().filter(|bold| bold.start == 0).and_then(mark_of) else {
        return Vec::new();
    };
    let labels = block.bold.iter().filter(|bold| mark_of(bold) == Some(mark));
    labels
        .map(|bold| bold.start)
        .filter(|at| !cell[*at..].starts_with(char::is_lowercase))
        .collect()
}

/// Whether a paragraph draws a tree of folders with lines such as `├── src/`.
pub fn draws_a_tree(paragraph: &Block) -> bool {
    static_regex!(BRANCH, r"[├└]─|[|+`]-- ");
    BRANCH.find_iter(&paragraph.cells[0]).nth(1).is_some()
}

/// Whether these blocks are a list that only says what lies in which folder.
pub fn lists_folders(list: &[Block]) -> bool {
    let mut folders = 0;
    for item in list {
        let Shape::Item { .. } = item.shape else { return false };
        let words = item.cells[0].trim();
        let (first_word, rest) = words.split_once(' ').unwrap_or((words, ""));
        let name = first_word.trim_matches(['`', ':']);
        let is_a_path =
            first_word.starts_with('`') || name.trim_end_matches('.').contains(['/', '.']);
        let routes = item.mentions.iter().any(|it| is_prose(&it.text) && !name.contains(&it.text));
        if !is_a_path || routes || gives_an_order(rest) {
            return false;
        }
        folders += usize::from(name.ends_with('/'));
    }
    folders >= 2
}
