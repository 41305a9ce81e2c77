//! Recognises routers: tables in which one column sends the agent to a document or a skill.

use crate::model::instructions::document::{Block, Mention, Shape, Style};
use crate::model::instructions::{Instructions, Loaded, is_prose, targets};
use crate::support::path;
use std::collections::{BTreeMap, BTreeSet};

pub struct Router<'a> {
    pub rows: Vec<&'a Block>,
    /// The column that holds the targets, and its header in lower case.
    pub column: usize,
    pub header: String,
}

/// What a name with no path may stand for, as in "the `deploy` skill".
pub const NAMED_KINDS: [&str; 3] = ["skill", "pattern", "checklist"];

pub fn names_document(mention: &Mention) -> bool {
    targets(mention).iter().any(|target| is_prose(target))
}

/// Whether a column's header says that its cells are places to go.
pub fn sends_there(header: &str) -> bool {
    let words = "read guide doc location file see load route target path where reference";
    words.split(' ').any(|word| header.to_lowercase().contains(word))
}

/// A bare name such as `add-migration`.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_lowercase())
        && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c))
}

/// What a document is called: a skill's folder, or else the file's stem.
pub fn own_name(file: &str) -> String {
    match path::name(file) {
        "SKILL.md" => path::name(path::parent(file)).to_lowercase(),
        name => name.split('.').next().unwrap_or(name).to_lowercase(),
    }
}

impl Router<'_> {
    /// Whether at least half of its rows have such a target.
    pub fn has_in_most_rows(&self, fits: impl Fn(&Mention) -> bool) -> bool {
        2 * self.rows.iter().filter(|row| self.mentions(row).any(&fits)).count() >= self.rows.len()
    }

    /// Whether its header says that the column holds names of this kind.
    pub fn kind(&self) -> Option<&'static str> {
        NAMED_KINDS.into_iter().find(|kind| self.header.contains(kind))
    }

    pub fn mentions<'a>(&self, row: &'a Block) -> impl Iterator<Item = &'a Mention> + use<'a> {
        let column = self.column;
        row.mentions.iter().filter(move |mention| mention.cell == column)
    }
}

pub fn routers(file: &Loaded) -> Vec<Router<'_>> {
    let mut tables: BTreeMap<usize, (&[String], Vec<&Block>)> = BTreeMap::new();
    for block in &file.document.blocks {
        if let Shape::Row { header, table } = &block.shape {
            tables.entry(*table).or_insert((header, Vec::new())).1.push(block);
        }
    }
    tables.into_values().filter_map(|(header, rows)| recognise(header, rows)).collect()
}

fn recognise<'a>(header: &[String], rows: Vec<&'a Block>) -> Option<Router<'a>> {
    let filled = |column: &usize| {
        let is_filled = |row: &Block| {
            row.mentions.iter().any(|it| it.cell == *column && is_a_target(it, &header[*column]))
        };
        rows.iter().filter(|row| is_filled(row)).count()
    };
    let column = (0..header.len()).rev().max_by_key(filled)?;
    let title = header[column].to_lowercase();
    // Under a header that sends the agent there, most cells may be shorthand.
    let is_a_guide = ["guide", "read", "see"].contains(&title.as_str()) && filled(&column) >= 2;
    let is_mostly_filled = 2 * filled(&column) >= rows.len().max(1);
    (is_a_guide || is_mostly_filled).then_some(Router { column, header: title, rows })
}

fn is_a_target(mention: &Mention, header: &str) -> bool {
    if names_document(mention) {
        // Under "Tool", a bare word such as Backlog.md is a product's name.
        let is_bare = mention.style == Style::Plain && !mention.text.contains('/');
        return !is_bare || sends_there(header);
    }
    let holds_names = NAMED_KINDS.iter().any(|kind| header.to_lowercase().contains(kind));
    holds_names && mention.style == Style::Code && is_name(&mention.text)
}

/// The documents that a mention leads straight to.
pub fn documents(view: &Instructions, file: &Loaded, mention: &Mention) -> Vec<String> {
    let found = |written: String| {
        Instructions::places(file, &written).into_iter().find_map(|place| view.tree.file(&place))
    };
    targets(mention).into_iter().filter_map(found).filter(|name| is_prose(name)).collect()
}

/// The documents one step from these files.
pub fn routed_from<'a>(
    view: &Instructions,
    files: impl IntoIterator<Item = &'a Loaded> + Clone,
) -> Vec<Loaded> {
    let names = files.clone().into_iter().flat_map(|file| {
        file.document.mentions().flat_map(|mention| documents(view, file, mention))
    });
    let mut names: BTreeSet<String> = names.collect();
    for file in files {
        names.remove(&file.path);
    }
    let load = |name: String| Some(Loaded::at(&name, view.document(&name).ok()?));
    names.into_iter().filter_map(load).collect()
}
