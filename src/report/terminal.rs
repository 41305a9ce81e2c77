//! Plain text within 100 columns, coloured only on a terminal.

use super::{Block, Document, Table, Tone};
use crate::text::inert;
use console::{Alignment, measure_text_width, pad_str, style};

const WIDTH: usize = 100;

pub(super) fn one_line(text: &str) -> String {
    inert(text).replace('\n', " ")
}

fn wrap(text: &str, width: usize, first: &str, rest: &str) -> String {
    let options = textwrap::Options::new(width).initial_indent(first).subsequent_indent(rest);
    let options = options
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(text, options.wrap_algorithm(textwrap::WrapAlgorithm::FirstFit))
}

pub fn render(document: &Document) -> String {
    let prose = |text: &str| wrap(&one_line(text), WIDTH, "", "");
    let mut out = String::new();
    let mut after_heading = true;
    for block in document.0.iter().filter(|block| block.is_text()) {
        out += if after_heading { "" } else { "\n" };
        after_heading = matches!(block, Block::Heading(_));
        out += &match block {
            Block::Headline(Tone::Good, text) => style(prose(text)).green().bold().to_string(),
            Block::Headline(Tone::Bad, text) => style(prose(text)).red().bold().to_string(),
            Block::Headline(Tone::Unsure, text) => style(prose(text)).yellow().bold().to_string(),
            Block::Heading(text) => style(prose(text)).bold().to_string(),
            Block::Text(text) => prose(text),
            Block::Bullets(items) => items
                .iter()
                .map(|item| wrap(&one_line(item), WIDTH, "  - ", "    "))
                .collect::<Vec<_>>()
                .join("\n"),
            Block::Trend(_) | Block::Diff(..) | Block::Tasks(_) => continue,
            Block::Table(rows) => table(rows),
            Block::Code(text) => wrap(inert(text).trim_end(), WIDTH, "  ", "  "),
            Block::Next(purpose, line) => {
                format!("{}\n{}", prose(&format!("Next, {purpose}:")), style(command(line)).cyan())
            }
        };
        out += "\n";
    }
    out
}

/// A long command is continued with backslashes, between words and outside quotes.
fn command(line: &str) -> String {
    let (mut out, mut width, mut word) = (String::from(" "), 1, String::new());
    for piece in one_line(line).split(' ') {
        word += " ";
        word += piece;
        if shlex::split(&word).is_some() {
            if width > 4 && width + measure_text_width(&word) > WIDTH - 2 {
                (out, width) = (out + " \\\n   ", 3);
            }
            width += measure_text_width(&word);
            out += &std::mem::take(&mut word);
        }
    }
    out + &word
}

/// The widest columns give way, and their cells wrap.
fn table(table: &Table) -> String {
    let rows: Vec<Vec<String>> = [&table.header]
        .into_iter()
        .chain(&table.rows)
        .map(|row| row.iter().map(|cell| one_line(cell)).collect())
        .collect();
    let columns = 0..table.header.len();
    let widest = |at: usize| {
        rows.iter().map(|row| measure_text_width(&row[at]).min(WIDTH)).max().unwrap_or(0)
    };
    let mut widths: Vec<usize> = columns.clone().map(widest).collect();
    let words = |at: usize| rows.iter().flat_map(move |row| row[at].split(' '));
    let longest_words: Vec<_> =
        columns.clone().map(|at| words(at).map(measure_text_width).max().max(Some(12))).collect();
    while widths.iter().sum::<usize>() + 2 * widths.len() > WIDTH {
        // A path is split only once no column can wrap between words.
        let gives_way =
            columns.clone().max_by_key(|at| (Some(widths[*at]) > longest_words[*at], widths[*at]));
        gives_way.into_iter().for_each(|at| widths[at] -= 1);
    }
    let side = |is_numeric| if is_numeric { Alignment::Right } else { Alignment::Left };
    let sides: Vec<Alignment> = table.numeric_columns().into_iter().map(side).collect();
    let mut lines = Vec::new();
    for (number, row) in rows.iter().enumerate() {
        let cells: Vec<String> =
            row.iter().zip(&widths).map(|(cell, width)| wrap(cell, *width, "", "")).collect();
        let mut cells: Vec<_> = cells.iter().map(|cell| cell.lines().peekable()).collect();
        while cells.iter_mut().any(|cell| cell.peek().is_some()) {
            let pad = |at: usize| {
                format!(
                    "  {}",
                    pad_str(cells[at].next().unwrap_or_default(), widths[at], sides[at], None)
                )
            };
            let line = columns.clone().map(pad).collect::<String>().trim_end().to_owned();
            lines.push(if number == 0 { style(line).dim().to_string() } else { line });
        }
    }
    lines.join("\n")
}
