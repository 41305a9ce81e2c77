//! GitHub's Markdown, ready to paste into a pull request.

use super::document::{Fold, left_out, spans};
use super::terminal::one_line;
use super::{Block, Document, Table, Weight};
use crate::support::text::{self, fenced};

/// GitHub takes 65,536 characters in a comment, and a saved summary has a binding after it.
const MOST_CHARACTERS: usize = 64_000;
const ALL: usize = usize::MAX;

/// How much of a document is written out.
#[derive(Clone, Copy)]
struct Room {
    /// For one item of a list, or one block of code.
    characters: usize,
    /// For the items of a list that a decision needs.
    items: usize,
    /// The same for one that it does not.
    optional_items: usize,
}

/// Tried in turn until the document fits. Texts are cut short long before any needed item is dropped.
const ROOMS: [Room; 9] = [
    Room { characters: ALL, items: ALL, optional_items: ALL },
    Room { characters: 2000, items: ALL, optional_items: 20 },
    Room { characters: 400, items: ALL, optional_items: 0 },
    Room { characters: 200, items: ALL, optional_items: 0 },
    Room { characters: 100, items: ALL, optional_items: 0 },
    Room { characters: 60, items: ALL, optional_items: 0 },
    Room { characters: 60, items: 500, optional_items: 0 },
    Room { characters: 60, items: 100, optional_items: 0 },
    Room { characters: 60, items: 10, optional_items: 0 },
];

pub fn render(document: &Document) -> String {
    let mut text = String::new();
    for room in ROOMS {
        text = room.blocks(&document.0);
        if text.chars().count() <= MOST_CHARACTERS {
            break;
        }
    }
    text
}

/// With nothing cut, for what is no summary.
pub fn render_whole(document: &Document) -> String {
    ROOMS[0].blocks(&document.0)
}

impl Room {
    fn blocks(self, blocks: &[Block]) -> String {
        let texts = blocks.iter().filter(|block| block.is_text()).map(|it| self.block(it) + "\n");
        texts.collect::<Vec<_>>().join("\n")
    }

    fn block(self, block: &Block) -> String {
        match block {
            Block::Headline(_, text) => format!("## {}", inline(text)),
            Block::Heading(text) => format!("### {}", inline(text)),
            Block::Text(text) => inline(text),
            Block::Bullets(items) => {
                self.lines(items, |item| format!("- {}", inline(&self.cut(item))))
            }
            Block::Table(table) => self.table(table),
            Block::Code(text) => fenced("text", &self.cut(text)),
            Block::Next(purpose, command) => {
                format!("Next, {}:\n\n{}", inline(purpose), fenced("sh", command))
            }
            Block::Fold(fold) => self.fold(fold),
            Block::Trend(_) | Block::Diff(_) | Block::Tasks(_) | Block::Samples(_) => String::new(),
        }
    }

    fn cut(self, text: &str) -> String {
        text::clip(text, self.characters)
    }

    fn lines<T>(self, items: &[T], line: impl Fn(&T) -> String) -> String {
        let mut lines: Vec<String> = items.iter().take(self.items).map(line).collect();
        if lines.len() < items.len() {
            lines.push(format!("\n{}", left_out(items.len() - lines.len())));
        }
        lines.join("\n")
    }

    fn table(self, table: &Table) -> String {
        let row = |cells: &Vec<String>| {
            let cells = cells.iter().map(|text| inline(&self.cut(text)).replace('|', "\\|"));
            format!("| {} |", cells.collect::<Vec<_>>().join(" | "))
        };
        let sides = table.numeric_columns().into_iter();
        let rule: String =
            sides.map(|is_numeric| if is_numeric { "--:|" } else { "---|" }).collect();
        format!("{}\n|{rule}\n{}", row(&table.header), self.lines(&table.rows, row))
    }

    fn fold(self, fold: &Fold) -> String {
        let room = match fold.weight {
            Weight::Needed => self,
            Weight::Optional if self.optional_items == 0 => {
                return format!("{}: see `--format html`.", inline(&fold.title));
            }
            Weight::Optional => Self { items: self.optional_items, ..self },
        };
        let (title, body) = (summary(&fold.title), room.blocks(&fold.blocks));
        format!("<details>\n<summary>{title}</summary>\n\n{body}\n</details>")
    }
}

/// A fold's title is HTML, and holds users' text only as code.
fn summary(title: &str) -> String {
    let mut html = String::new();
    for (piece, is_code) in spans(&one_line(title)) {
        let piece = piece.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        html += &if is_code { format!("<code>{piece}</code>") } else { piece };
    }
    html
}

fn inline(text: &str) -> String {
    let text = one_line(text);
    let mut out = String::new();
    for (piece, is_code) in spans(text.trim()) {
        if is_code {
            code(piece, &mut out);
            continue;
        }
        for word in piece.split_inclusive(' ') {
            // GitHub turns these into mentions and links even when they are escaped.
            let is_live = word.contains('@')
                || word.contains("://")
                || word.contains("www.")
                || word.contains('#') && word.contains(char::is_numeric);
            if is_live {
                code(&word.trim_end().replace('`', "'"), &mut out);
                out += &word[word.trim_end().len()..];
                continue;
            }
            for c in word.chars() {
                let opens_block = out.chars().all(|c| c.is_ascii_digit())
                    && (out.is_empty() && "-+=".contains(c)
                        || word.trim_end().ends_with(c) && ".)".contains(c));
                match c {
                    '<' => out += "&lt;",
                    '>' => out += "&gt;",
                    '&' => out += "&amp;",
                    c if "\\`*_[]~#$".contains(c) || opens_block => out.extend(['\\', c]),
                    c => out.push(c),
                }
            }
        }
    }
    out
}

/// Two spans side by side would read as one run of backticks.
fn code(text: &str, out: &mut String) {
    *out += &format!("{}`{text}`", if out.ends_with('`') { " " } else { "" });
}
