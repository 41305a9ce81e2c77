//! Plain text within 100 columns, coloured only on a terminal.

use super::document::{Fold, left_out};
use super::{Block, Document, Table, Tone, Weight};
use crate::support::text::inert;
use console::{Alignment, measure_text_width, pad_str, style};

const WIDTH: usize = 100;
/// A longer list would scroll the verdict out of reach.
const MOST_ITEMS: usize = 200;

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

fn prose(text: &str) -> String {
    wrap(&one_line(text), WIDTH, "", "")
}

pub fn render(document: &Document) -> String {
    blocks(&document.0)
}

fn blocks(blocks: &[Block]) -> String {
    let mut out = String::new();
    let mut is_after_a_heading = true;
    for each in blocks.iter().filter(|block| block.is_text()) {
        out += if is_after_a_heading { "" } else { "\n" };
        is_after_a_heading = matches!(each, Block::Heading(_));
        out += &block(each);
        out += "\n";
    }
    out
}

fn block(block: &Block) -> String {
    match block {
        Block::Headline(tone, text) => {
            let text = style(prose(text)).bold();
            match tone {
                Tone::Good => text.green().to_string(),
                Tone::Bad => text.red().to_string(),
                Tone::Unsure => text.yellow().to_string(),
                Tone::Neutral => text.to_string(),
            }
        }
        Block::Heading(text) => style(prose(text)).bold().to_string(),
        Block::Text(text) => prose(text),
        Block::Bullets(items) => bullets(items),
        Block::Table(rows) => table(rows),
        Block::Code(text) => wrap(inert(text).trim_end(), WIDTH, "  ", "  "),
        Block::Next(purpose, line) => {
            format!("{}\n{}", prose(&format!("Next, {purpose}:")), style(command(line)).cyan())
        }
        Block::Fold(Fold { title, weight: Weight::Needed, blocks: inside }) => {
            format!("{}\n{}", prose(&format!("{title}:")), blocks(inside).trim_end())
        }
        Block::Fold(Fold { title, weight: Weight::Optional, .. }) => {
            style(prose(&format!("{title}: see `--format html` or `markdown`."))).dim().to_string()
        }
        Block::Trend(_) | Block::Diff(_) | Block::Tasks(_) | Block::Samples(_) => String::new(),
    }
}

fn bullets(items: &[String]) -> String {
    let shown = items.iter().take(MOST_ITEMS);
    let mut lines: Vec<String> =
        shown.map(|item| wrap(&one_line(item), WIDTH, "  - ", "    ")).collect();
    lines.extend((items.len() > MOST_ITEMS).then(|| left_out(items.len() - MOST_ITEMS)));
    lines.join("\n")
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

fn table(table: &Table) -> String {
    let rows = [&table.header].into_iter().chain(&table.rows);
    let rows: Vec<Vec<String>> =
        rows.map(|row| row.iter().map(|it| one_line(it)).collect()).collect();
    let widths = column_widths(&rows);
    let side = |is_numeric| if is_numeric { Alignment::Right } else { Alignment::Left };
    let sides: Vec<Alignment> = table.numeric_columns().into_iter().map(side).collect();
    let mut lines = Vec::new();
    for line in row_lines(&rows[0], &widths, &sides) {
        lines.push(style(line).dim().to_string());
    }
    for row in &rows[1..] {
        lines.extend(row_lines(row, &widths, &sides));
    }
    lines.join("\n")
}

/// The widest columns give way, and their cells wrap.
fn column_widths(rows: &[Vec<String>]) -> Vec<usize> {
    let mut widths = vec![0; rows[0].len()];
    let mut longest_words = vec![12; widths.len()];
    for (at, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
        widths[at] = measure_text_width(cell).min(WIDTH).max(widths[at]);
        longest_words[at] =
            cell.split(' ').map(measure_text_width).fold(longest_words[at], usize::max);
    }
    while widths.iter().sum::<usize>() + 2 * widths.len() > WIDTH {
        // A path is split only once no column can wrap between words.
        let columns = 0..widths.len();
        let gives_way = columns.max_by_key(|at| (widths[*at] > longest_words[*at], widths[*at]));
        widths[gives_way.expect("it has a column")] -= 1;
    }
    widths
}

fn row_lines(row: &[String], widths: &[usize], sides: &[Alignment]) -> Vec<String> {
    let cells: Vec<String> =
        row.iter().zip(widths).map(|(it, width)| wrap(it, *width, "", "")).collect();
    let height = cells.iter().map(|cell| cell.lines().count()).max().unwrap_or(0);
    let mut lines = vec![String::new(); height];
    for (at, cell) in cells.iter().enumerate() {
        let pieces = cell.lines().chain(std::iter::repeat(""));
        for (line, piece) in lines.iter_mut().zip(pieces) {
            *line += &format!("  {}", pad_str(piece, widths[at], sides[at], None));
        }
    }
    lines.iter().map(|line| line.trim_end().to_owned()).collect()
}
