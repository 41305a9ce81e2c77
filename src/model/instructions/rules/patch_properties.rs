//! What holds for the patch of any cut, in generated documents that have every kind of block.
//!
//! The result is read with the Markdown parser, so that the splitter does not vouch for itself.

use super::{Document, Occurrence, still_referred_to, without};
use crate::support::text::{self, static_regex};
use proptest::prelude::*;
use pulldown_cmark::{Event, Options, Parser, Tag};
use std::ops::Range;

#[derive(Debug, Clone, Copy)]
enum Kind {
    Heading(usize),
    Paragraph,
    Quotation,
    Bullets,
    BulletsWithALeadIn,
    NestedBullets,
    /// A numbered list, of which the last item has children.
    Steps,
    /// A numbered list that reaches two digits, and a sentence that mentions one of its steps.
    MentionedSteps,
    Table,
    Code,
    Details,
    Link,
    ReferenceLink,
    Footnote,
    HorizontalLine,
}

const KINDS: [Kind; 17] = [
    Kind::Heading(1),
    Kind::Heading(2),
    Kind::Heading(3),
    Kind::Paragraph,
    Kind::Quotation,
    Kind::Bullets,
    Kind::BulletsWithALeadIn,
    Kind::NestedBullets,
    Kind::Steps,
    Kind::MentionedSteps,
    Kind::Table,
    Kind::Code,
    Kind::Details,
    Kind::Link,
    Kind::ReferenceLink,
    Kind::Footnote,
    Kind::HorizontalLine,
];

/// Writes a document in which each rule has a word of its own, and that has none of the faults.
#[derive(Default)]
struct Author {
    rules: usize,
    headings: usize,
    definitions: String,
}

impl Author {
    fn document(blocks: &[(Kind, usize)], has_contents: bool) -> String {
        let mut author = Self::default();
        let mut body = author.block(Kind::Heading(2), 1);
        for (kind, size) in blocks {
            body += &format!("\n{}", author.block(*kind, *size));
        }
        let mut contents = String::new();
        if has_contents {
            let entries = (1..=author.headings).map(|n| format!("{n}. [Part {n}](#part-{n})\n"));
            contents = format!("## Contents\n\n{}\n", entries.collect::<String>());
        }
        format!("# Guide\n\n{contents}{body}{}", author.definitions)
    }

    fn rule(&mut self) -> String {
        self.rules += 1;
        format!("Keep **word{}x** in `its.place` at all times.", self.rules)
    }

    fn lines(&mut self, count: usize, start: impl Fn(usize) -> String) -> String {
        (1..=count).map(|n| format!("{}{}\n", start(n), self.rule())).collect()
    }

    fn wrapped(&mut self, sentences: usize, margin: &str) -> String {
        let rules: Vec<String> = (0..sentences).map(|_| self.rule() + " It matters.").collect();
        let options = textwrap::Options::new(37)
            .word_separator(textwrap::WordSeparator::AsciiSpace)
            .initial_indent(margin)
            .subsequent_indent(margin);
        textwrap::fill(&rules.join(" "), options) + "\n"
    }

    fn block(&mut self, kind: Kind, size: usize) -> String {
        let id = self.rules;
        let bullet = |_| "- ".to_owned();
        let number = |n| format!("{n}. ");
        match kind {
            Kind::Heading(level) => {
                self.headings += 1;
                format!("{} Part {}\n\n", "#".repeat(level), self.headings) + &self.rule() + "\n"
            }
            Kind::Paragraph => self.wrapped(size, ""),
            Kind::Quotation => self.wrapped(size, "> "),
            Kind::Bullets => self.lines(1, |_| String::new()) + "\n" + &self.lines(size, bullet),
            Kind::BulletsWithALeadIn => {
                format!(
                    "{} Never do these in case {id}:\n\n{}",
                    self.rule(),
                    self.lines(size, bullet)
                )
            }
            Kind::NestedBullets => {
                let children = self.lines(size, |_| "  - ".into());
                format!("For case {id}:\n- Group {id}:\n{children}{}", self.lines(1, bullet))
            }
            Kind::Steps => {
                let (above, steps) = (self.rule(), self.lines(size, number));
                format!("{above}\n\n{steps}{}", self.lines(2, |_| "   - ".into()))
            }
            Kind::MentionedSteps => {
                let steps = self.lines(10, number) + &self.lines(1, |_| "    - ".into());
                format!("In order {id}:\n\n{steps}\nRedo step {size} for word{}x.\n", id + size)
            }
            Kind::Table => format!("| case {id} |\n|---|\n{}", self.lines(size, |_| "| ".into())),
            Kind::Code => format!("Run this:\n\n```sh\n# {}\n\nmake\n```\n", self.rule()),
            Kind::Details => {
                let items = self.lines(size, bullet);
                format!("<details>\n<summary>More</summary>\n\n{items}\n</details>\n")
            }
            Kind::Link => {
                format!("Read [it](#part-{}) first. {}\n", size.min(self.headings), self.rule())
            }
            Kind::ReferenceLink => {
                self.definitions += &format!("\n[ref{id}]: #part-{}\n", self.headings);
                format!("{} Read [it][ref{id}] first.\n", self.rule())
            }
            Kind::Footnote => {
                self.definitions += &format!("\n[^{id}]: Ask Kim about it.\n");
                format!("{} Mind the gap[^{id}].\n", self.rule())
            }
            Kind::HorizontalLine => format!("---\n\n{}\n", self.rule()),
        }
    }
}

fn documents() -> impl Strategy<Value = String> {
    let blocks = prop::collection::vec((prop::sample::select(&KINDS[..]), 1..4usize), 1..10);
    (blocks, any::<bool>())
        .prop_map(|(blocks, has_contents)| Author::document(&blocks, has_contents))
}

/// For each rule, whether to cut it. Some cuts take few rules, and some take nearly all.
fn choices() -> impl Strategy<Value = Vec<bool>> {
    let shares = prop::sample::select(&[0.2, 0.6, 0.9][..]);
    shares.prop_flat_map(|share| prop::collection::vec(prop::bool::weighted(share), 64))
}

/// The chosen rules' ranges, less those that text which stays refers to.
fn cut_of(file: &str, choices: &[bool]) -> Vec<Range<usize>> {
    let document = Document::parse(file.into(), 0);
    let rules = document.rules().into_iter().zip(choices.iter().cycle());
    let mut cut: Vec<_> = rules.filter(|(_, is_cut)| **is_cut).map(|(it, _)| it.range).collect();
    let kept =
        still_referred_to(&[("a.md", file.as_bytes())].into(), &[("a.md", cut.clone())].into());
    cut.retain(|range| kept.iter().all(|(_, kept)| kept != range));
    cut
}

/// The words of each rule that lies outside these ranges, after its lead-in.
fn rules_outside(file: &str, cut: &[Range<usize>]) -> Vec<String> {
    let document = Document::parse(file.into(), 0);
    document.rules().iter().filter(|it| !cut.contains(&it.range)).map(Occurrence::text).collect()
}

/// A block that lies in no other, as the Markdown parser reads it.
#[derive(Debug, PartialEq)]
enum Seen {
    Heading(usize),
    LeadIn,
    ListOrCode,
    HorizontalLine,
    OpeningTag,
    ClosingTag,
    Prose,
    /// The start or the end of the file.
    Edge,
}

fn blocks_of(file: &str) -> Vec<Seen> {
    let mut blocks = vec![Seen::Edge];
    let mut covered = 0;
    for (event, range) in Parser::new_ext(file, Options::ENABLE_TABLES).into_offset_iter() {
        let source = file[range.clone()].trim();
        if range.start < covered || source.starts_with("[^") {
            continue;
        }
        covered = range.end;
        blocks.push(match event {
            Event::Start(Tag::Heading { level, .. }) => Seen::Heading(level as usize),
            Event::Start(Tag::List(_) | Tag::CodeBlock(_)) => Seen::ListOrCode,
            Event::Rule => Seen::HorizontalLine,
            _ if source.ends_with(':') => Seen::LeadIn,
            _ if source.starts_with("</") => Seen::ClosingTag,
            _ if source.starts_with('<') => Seen::OpeningTag,
            _ => Seen::Prose,
        });
    }
    blocks.push(Seen::Edge);
    blocks
}

/// The first pair of neighbouring blocks that has nothing where something should be.
fn empty_frame(file: &str) -> Option<String> {
    let blocks = blocks_of(file);
    let pair = blocks.windows(2).find(|pair| match pair {
        [Seen::Heading(level), Seen::Heading(next)] => next <= level,
        [Seen::Heading(_) | Seen::HorizontalLine, next] => {
            matches!(next, Seen::HorizontalLine | Seen::Edge)
        }
        [Seen::Edge, next] => *next == Seen::HorizontalLine,
        [Seen::LeadIn | Seen::OpeningTag, next] => *next != Seen::ListOrCode,
        [above, Seen::ClosingTag] => *above != Seen::ListOrCode,
        _ => false,
    });
    pair.map(|pair| format!("{pair:?}"))
}

/// The first line that is out of step with the line above it.
fn stray_line(file: &str) -> Option<&str> {
    static_regex!(NUMBERED, r"^(\d+)\. ");
    let number = |line: &str| NUMBERED.captures(line).map(|it| it[1].parse::<usize>().unwrap());
    let lines: Vec<&str> = file.lines().chain([""]).collect();
    let mut count = 0;
    let pair = lines.windows(2).find(|pair| {
        let (above, line) = (pair[0], pair[1]);
        count = number(above).unwrap_or(if above.starts_with(' ') { count } else { 0 });
        let indentation = line.len() - line.trim_start().len();
        number(line).is_some_and(|number| number != count + 1)
            || count > 0 && indentation > 0 && indentation != count.to_string().len() + 2
            || above.starts_with("- Group") && indentation == 0
            || above == "|---|" && !line.starts_with('|')
    });
    pair.map(|pair| pair[1])
}

/// The first link, definition or mention of a step whose other end is missing.
fn loose_end(file: &str) -> Option<&str> {
    static_regex!(ANCHOR, r"#part-(\d+)");
    static_regex!(LABEL, r"\[(ref|\^)\d+\]");
    static_regex!(STEP, r"step (\d+) for (word\d+x)");
    let link =
        ANCHOR.captures_iter(file).find(|it| !file.contains(&format!("# Part {}\n", &it[1])));
    let label = LABEL.captures_iter(file).find(|it| file.matches(&it[0]).count() != 2);
    let step = STEP
        .captures_iter(file)
        .find(|it| !file.contains(&format!("\n{}. Keep **{}", &it[1], &it[2])));
    link.or(label).or(step).map(|found| found.get_match().as_str())
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn any_cut_leaves_a_file_that_reads_well(file in documents(), choices in choices()) {
        let cut = cut_of(&file, &choices);
        let pruned = String::from_utf8(without(file.as_bytes(), &cut)).unwrap();
        prop_assert_eq!(rules_outside(&pruned, &[]), rules_outside(&file, &cut), "{}", pruned);
        prop_assert_eq!(empty_frame(&pruned), None, "{}", pruned);
        prop_assert_eq!(stray_line(&pruned), None, "{}", pruned);
        prop_assert_eq!(loose_end(&pruned), None, "{}", pruned);
        if file.contains("## Contents") {
            prop_assert_eq!(pruned.matches(". [Part ").count(), pruned.matches("# Part ").count());
        }

        let as_on_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let copy = without(as_on_windows(&file).as_bytes(), &cut);
        let expected = if pruned.is_empty() { String::new() } else { as_on_windows(&pruned) };
        prop_assert_eq!(String::from_utf8(copy).unwrap(), expected);
    }

    #[test]
    fn cutting_nothing_changes_no_byte(file in documents(), is_from_windows in any::<bool>()) {
        let saved = if is_from_windows { format!("\u{feff}{}", file.replace('\n', "\r\n")) } else { file };
        let end = text::lossy(saved.as_bytes()).len();
        // A range after the last rule cuts nothing, but has the whole file written anew.
        for cut in [None, Some(end..end + 1)] {
            prop_assert_eq!(&String::from_utf8(without(saved.as_bytes(), cut.as_slice())).unwrap(), &saved);
        }
    }
}
