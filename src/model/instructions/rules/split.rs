//! Splits a document into the rules that a reviewer would count.

use crate::model::instructions::document::{Block, Document, Mention, Shape, Style};
use crate::support::text::{self, static_regex};
use std::ops::Range;

/// A label has at most this many words.
const LONGEST_LABEL: usize = 5;

/// A bullet with its children, one instruction of a paragraph, a table's row, or a block of code.
#[derive(Debug, Clone)]
pub struct Rule<'a> {
    /// Without emphasis or links, and with code in backticks.
    pub text: String,
    pub line: usize,
    /// The block that it starts in.
    pub block: &'a Block,
    /// The words that introduce its list, such as "Never do any of these:".
    pub intro: Option<String>,
    pub mentions: Vec<&'a Mention>,
}

/// A text's words alone, so that wrapping, case and markup make no difference.
pub fn key(text: &str) -> String {
    text::fold(&text.replace(|c: char| !c.is_alphanumeric(), " "))
}

/// Whether a text holds the words of a quote, whole and in their order.
pub fn holds(text: &str, quote: &str) -> bool {
    format!(" {} ", key(text)).contains(&format!(" {} ", key(quote)))
}

impl<'a> Rule<'a> {
    pub fn key(&self) -> String {
        key(&self.text)
    }

    fn add(&mut self, block: &'a Block) {
        self.text += " ";
        self.text += &own_text(block);
        self.mentions.extend(&block.mentions);
    }

    /// An import, a link within the page or a bare HTML tag tells an agent nothing.
    fn says_something(&self) -> bool {
        static_regex!(MARKUP, r"^(</?\w[^>]*>\s*)*$|^@\S+$");
        let is_contents = matches!(&self.mentions[..], [link] if link.style == Style::Link
            && link.text.strip_prefix('#').is_some_and(|anchor| key(anchor) == self.key()));
        self.text.contains(char::is_alphanumeric) && !MARKUP.is_match(&self.text) && !is_contents
    }
}

impl Document {
    pub fn rules(&self) -> Vec<Rule<'_>> {
        let mut splitter = Splitter { document: self, rules: Vec::new(), intro: None };
        splitter.split(&self.blocks);
        splitter.rules.retain(Rule::says_something);
        splitter.rules
    }
}

struct Splitter<'a> {
    document: &'a Document,
    rules: Vec<Rule<'a>>,
    intro: Option<String>,
}

impl<'a> Splitter<'a> {
    fn split(&mut self, mut blocks: &'a [Block]) {
        while let [block, rest @ ..] = blocks {
            let inside = rest.iter().take_while(|next| next.range.start < block.range.end).count();
            let (children, after) = rest.split_at(inside);
            blocks = after;
            match block.shape {
                Shape::Heading => self.intro = None,
                Shape::Item { .. } => self.item(block, children),
                Shape::Row { .. } | Shape::Code => self.rules.push(self.whole(block)),
                Shape::Paragraph => {
                    if self.paragraph(block, after.first()) {
                        blocks = &after[1..];
                    }
                }
            }
        }
    }

    fn whole(&self, block: &'a Block) -> Rule<'a> {
        Rule {
            text: own_text(block),
            line: block.line,
            block,
            intro: self.intro.clone(),
            mentions: block.mentions.iter().collect(),
        }
    }

    /// The children of a bullet that is only a label are each a rule. One that names a command or an
    /// occasion is more than a label.
    fn item(&mut self, block: &'a Block, children: &'a [Block]) {
        static_regex!(SAYS_MORE, r"(?i)`|^(when|before|after|if|while|once|to)\b");
        let has_a_list = children.iter().any(|child| matches!(child.shape, Shape::Item { .. }));
        if has_a_list && self.is_a_label(block) && !SAYS_MORE.is_match(&block.text()) {
            let outer = self.intro.replace(own_text(block));
            self.split(children);
            self.intro = outer;
            return;
        }
        let mut rule = self.whole(block);
        children.iter().for_each(|child| rule.add(child));
        self.rules.push(rule);
    }

    /// Says whether its last rule took in the next block, as "Run this:" does its code.
    fn paragraph(&mut self, block: &'a Block, next: Option<&'a Block>) -> bool {
        let whole = &block.cells[0];
        let next = next.filter(|next| next.shape != Shape::Heading);
        let is_a_label = self.is_a_label(block);
        let leads_on = is_a_label || whole.trim_end().ends_with(':');
        let leads_to_code = leads_on && next.is_some_and(|next| next.shape == Shape::Code);
        self.intro = None;

        let mut parts: Vec<Range<usize>> = self.sentences_of(block);
        if !leads_to_code && (is_a_label || leads_on && next.is_some()) {
            self.intro = parts.pop().map(|last| whole[last].trim().to_owned());
        }
        for part in instructions(whole, parts) {
            let mentions = block.mentions.iter().filter(|mention| part.contains(&mention.offset));
            self.rules.push(Rule {
                text: whole[part.clone()].trim().to_owned(),
                line: block.line + block.breaks.partition_point(|start| *start <= part.start + 1),
                block,
                intro: None,
                mentions: mentions.collect(),
            });
        }
        if let (true, Some(code), Some(rule)) = (leads_to_code, next, self.rules.last_mut()) {
            rule.add(code);
        }
        leads_to_code
    }

    /// A few words that end in a colon, or that are all bold and no sentence.
    fn is_a_label(&self, block: &Block) -> bool {
        static_regex!(ALL_BOLD, r"^([-*+] |\d+[.)] )?(\*\*|__)[^*_.!]+(\*\*|__):?$");
        let words = block.cells[0].trim();
        let first_line = self.document.text[block.range.clone()].lines().next().unwrap_or_default();
        let is_bold = ALL_BOLD.is_match(first_line.trim()) && !text::is_prohibition(words);
        words.split_whitespace().count() <= LONGEST_LABEL && (words.ends_with(':') || is_bold)
    }

    /// A paragraph's sentences. A line that opens in bold starts one, whatever ended the line before.
    fn sentences_of(&self, block: &Block) -> Vec<Range<usize>> {
        let lines = self.document.text[block.range.clone()].lines().skip(1);
        let labelled =
            block.breaks.iter().zip(lines).filter(|(_, line)| line.trim_start().starts_with("**"));
        let whole = &block.cells[0];
        let mut start = 0;
        let mut ranges = Vec::new();
        for end in labelled.map(|(offset, _)| *offset).chain([whole.len()]) {
            ranges.extend(sentences(&whole[start..end]).map(|it| start + it.start..start + it.end));
            start = end;
        }
        ranges.retain(|range| !whole[range.clone()].trim().is_empty());
        ranges
    }
}

/// Each line of a block of code stands in backticks, as a command in a sentence would.
fn own_text(block: &Block) -> String {
    let text = block.text();
    if block.shape != Shape::Code || text.starts_with('<') {
        return text.trim().to_owned();
    }
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.map(|line| format!("`{}`", line.replace('`', "'"))).collect::<Vec<_>>().join(" ")
}

/// Joins each sentence that only explains or qualifies to the one before it.
fn instructions(text: &str, sentences: Vec<Range<usize>>) -> Vec<Range<usize>> {
    static_regex!(
        LEANS_BACK,
        r"(?i)^\W*(this|that|these|those|it|its|they|them|both|such|otherwise|then|so|but|and|or|instead|because|see|note|for example|for instance|e\.g|if so|if not|in that case)\b"
    );
    static_regex!(DESCRIBES, r"(?i)^\W*(the|an?|our|we|there|most|many|some)\b");
    static_regex!(DEMANDS, r"(?i)\b(must|should|never|always|requires?|needs?)\b");
    let mut joined: Vec<Range<usize>> = Vec::new();
    for range in sentences {
        let sentence = text[range.clone()].trim();
        let stands_alone = sentence.contains(' ')
            && !LEANS_BACK.is_match(sentence)
            && (!DESCRIBES.is_match(sentence) || DEMANDS.is_match(sentence));
        match joined.last_mut() {
            // One word, such as "Important.", belongs to what follows it.
            Some(last) if !stands_alone || !text[last.clone()].trim().contains(' ') => {
                last.end = range.end
            }
            _ => joined.push(range),
        }
    }
    joined
}

/// Where each sentence lies. A full stop inside code ends none.
pub fn sentences(text: &str) -> impl Iterator<Item = Range<usize>> {
    let (mut in_code, mut start) = (false, 0);
    let ends = text.char_indices().filter(move |(at, c)| {
        in_code ^= *c == '`';
        let starts_next = || {
            text[at + 1..]
                .strip_prefix(' ')
                .is_some_and(|rest| !rest.starts_with(char::is_lowercase))
        };
        !in_code
            && ".!?".contains(*c)
            && starts_next()
            && !["e.g", "i.e", "vs"].iter().any(|short| text[..*at].ends_with(short))
    });
    ends.map(|(at, _)| at + 1)
        .chain([text.len()])
        .map(move |end| std::mem::replace(&mut start, end)..end)
}
