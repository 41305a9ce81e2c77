//! Tells the text that only introduces or describes from the text that instructs.
//!
//! These tests read English, and so can be wrong. They decide only where one rule ends and the next
//! begins, and never what a check or a run makes of a rule.

use crate::model::instructions::document::{Block, Shape};
use crate::model::instructions::is_prose;
use crate::support::text::{self, static_regex};
use std::ops::Range;

/// A label, such as `**Testing:**`, has at most this many words.
const LONGEST_LABEL: usize = 5;
/// A title that ends in a full stop, such as `**Common mistakes.**`, has at most this many.
const LONGEST_TITLE: usize = 3;
/// A list item with fewer words is not understood without the words above its list.
const SHORTEST_SENTENCE: usize = 4;

static_regex!(pub DEMANDS, r"(?i)\b(must|should|never|always|requires?|needs?)\b");

fn word_count(words: &str) -> usize {
    words.split_whitespace().count()
}

/// Whether this part of a block's words is all in bold, but for the punctuation that ends it.
fn is_bold(block: &Block, part: &Range<usize>) -> bool {
    let words = &block.cells[0][part.clone()];
    let start = part.end - words.trim_start().len();
    let end = part.start + words.trim_end_matches([' ', '.', ':']).len();
    block.bold.iter().any(|bold| bold.start <= start && end <= bold.end)
}

fn gives_an_order(words: &str) -> bool {
    static_regex!(
        ORDER,
        r"(?i)^\W*(add|ask|be|check|commit|do|follow|keep|make|no|prefer|read|run|stay|stop|use|write)[\s:]"
    );
    ORDER.is_match(words) || DEMANDS.is_match(words) || text::is_prohibition(words)
}

/// Whether this sentence of a block only names what follows, as "Anti-patterns." does.
pub fn is_a_title(block: &Block, sentence: &Range<usize>) -> bool {
    let words = block.cells[0][sentence.clone()].trim();
    match word_count(words) {
        1 => true,
        count => count <= LONGEST_TITLE && is_bold(block, sentence) && !gives_an_order(words),
    }
}

/// Whether a whole block is a few words that end in a colon, a heading in bold, or a title.
pub fn is_a_label(block: &Block) -> bool {
    let whole = 0..block.cells[0].len();
    let words = block.cells[0].trim();
    if word_count(words) > LONGEST_LABEL {
        false
    } else if words.ends_with(':') {
        true
    } else if let Some(name) = words.strip_suffix('.') {
        !name.contains(['`', '/', '@']) && is_a_title(block, &whole)
    } else {
        is_bold(block, &whole) && !words.contains(['.', '!']) && !text::is_prohibition(words)
    }
}

/// Whether a list item that has a list of its own only names that list. An item that names a command
/// or an occasion says more than that.
pub fn names_its_list(item: &Block) -> bool {
    static_regex!(SAYS_MORE, r"(?i)`|^(when|before|after|if|while|once|to)\b");
    is_a_label(item) && !SAYS_MORE.is_match(item.cells[0].trim())
}

/// Whether this bold part of a paragraph starts an entry, as in `**Build:** run make`.
pub fn opens_an_entry(cell: &str, bold: &Range<usize>) -> bool {
    let words = &cell[bold.clone()];
    let is_followed_by = |mark: &&str| cell[bold.end..].starts_with(*mark);
    !words.starts_with(char::is_lowercase)
        && (words.ends_with(':') || [":", " - ", " – ", " — "].iter().any(is_followed_by))
}

/// Whether a rule would lose some of its meaning without the words that introduce it. Only a whole
/// sentence under the bare name of a topic would not.
pub fn needs_its_lead_in(words: &str, lead_in: &str) -> bool {
    static_regex!(
        QUALIFIES,
        r"(?i)\b(not?|don.?ts?|anti|bad|wrong|mistakes?|forbidden|prohibited|banned|except|before|after|when|while|if|unless|only|for|in|on|to)\b"
    );
    let is_a_topic = word_count(lead_in) <= LONGEST_TITLE
        && !gives_an_order(lead_in)
        && !QUALIFIES.is_match(lead_in);
    let is_a_sentence =
        words.starts_with(char::is_uppercase) && word_count(words) >= SHORTEST_SENTENCE;
    !(is_a_topic && is_a_sentence)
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
        let first_word = first_word.trim_matches(['`', ':']);
        let is_a_path = first_word.trim_end_matches('.').contains(['/', '.']);
        let mut mentions = item.mentions.iter();
        let routes = mentions.any(|it| is_prose(&it.text) && !first_word.contains(&it.text));
        if !is_a_path || routes || gives_an_order(rest) {
            return false;
        }
        folders += usize::from(first_word.ends_with('/'));
    }
    folders >= 2
}
