//! GitHub's Markdown, ready to paste into a pull request.

use super::document::spans;
use super::terminal::one_line;
use super::{Block, Document};
use crate::text::fenced;

pub fn render(document: &Document) -> String {
    let block = |block: &Block| match block {
        Block::Headline(_, text) => format!("## {}", inline(text)),
        Block::Heading(text) => format!("### {}", inline(text)),
        Block::Text(text) => inline(text),
        Block::Bullets(items) => {
            items.iter().map(|item| format!("- {}", inline(item))).collect::<Vec<_>>().join("\n")
        }
        Block::Table(table) => {
            let cell = |text: &String| inline(text).replace('|', "\\|");
            let row = |cells: &Vec<String>| {
                format!("| {} |\n", cells.iter().map(cell).collect::<Vec<_>>().join(" | "))
            };
            let rule: String = table
                .numeric_columns()
                .into_iter()
                .map(|is_numeric| if is_numeric { "--:|" } else { "---|" })
                .collect();
            format!(
                "{}|{rule}\n{}",
                row(&table.header),
                table.rows.iter().map(row).collect::<String>().trim_end()
            )
        }
        Block::Trend(_) | Block::Diff(..) | Block::Tasks(_) => String::new(),
        Block::Code(text) => fenced("text", text),
        Block::Next(purpose, command) => {
            format!("Next, {}:\n\n{}", inline(purpose), fenced("sh", command))
        }
    };
    document
        .0
        .iter()
        .filter(|block| block.is_text())
        .map(|each| block(each) + "\n")
        .collect::<Vec<_>>()
        .join("\n")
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
