//! A report in words, before any format. Text between backticks is code.

use super::cards::Cards;
use super::chart::Trend;
use super::diff::Diff;
use super::sample::Column;

/// A fold holds no more of a long list than this.
const MOST_FOLDED: usize = 2000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Good,
    Bad,
    Unsure,
    /// It is no verdict.
    Neutral,
}

#[derive(Debug, Clone)]
pub enum Block {
    Headline(Tone, String),
    Heading(String),
    Text(String),
    Bullets(Vec<String>),
    Table(Table),
    /// Shown as it is.
    Code(String),
    /// What to do next, and the command that does it.
    Next(String, String),
    Fold(Fold),
    /// Only HTML has room for the rest.
    Trend(Trend),
    Diff(Diff),
    Tasks(Cards),
    Samples(Vec<Column>),
}

/// Blocks that a page shows at a click.
#[derive(Debug, Clone)]
pub struct Fold {
    pub title: String,
    pub weight: Weight,
    pub blocks: Vec<Block>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Weight {
    /// A decision needs it, so a terminal prints it, and Markdown drops it last.
    Needed,
    /// A terminal prints only its title.
    Optional,
}

impl Block {
    pub fn is_text(&self) -> bool {
        match self {
            Self::Trend(_) | Self::Diff(_) | Self::Tasks(_) | Self::Samples(_) => false,
            Self::Fold(fold) => fold.blocks.iter().any(Self::is_text),
            _ => true,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new<S: ToString>(
        header: impl IntoIterator<Item = S>,
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Self {
        Self {
            header: header.into_iter().map(|name| name.to_string()).collect(),
            rows: rows.into_iter().collect(),
        }
    }

    pub fn without_empty_columns(mut self) -> Self {
        let used: Vec<bool> = (0..self.header.len())
            .map(|at| self.rows.iter().any(|row| !row[at].is_empty()))
            .collect();
        for row in self.rows.iter_mut().chain([&mut self.header]) {
            let mut used = used.iter();
            row.retain(|_| *used.next().unwrap_or(&true));
        }
        self
    }

    /// Which columns hold figures, and so are set to the right.
    pub fn numeric_columns(&self) -> Vec<bool> {
        let is_figure =
            |cell: &str| cell.chars().all(|c| c.is_ascii_digit() || "+-.,%/$ *".contains(c));
        (0..self.header.len())
            .map(|column| self.rows.iter().all(|row| is_figure(&row[column])))
            .collect()
    }
}

#[derive(Debug, Clone, Default)]
pub struct Document(pub Vec<Block>);

impl Document {
    pub fn headline(tone: Tone, text: impl Into<String>) -> Self {
        Self(vec![Block::Headline(tone, text.into())])
    }

    /// The first headline.
    pub fn title(&self) -> Option<(Tone, &str)> {
        self.0.iter().find_map(|block| match block {
            Block::Headline(tone, text) => Some((*tone, text.as_str())),
            _ => None,
        })
    }

    /// Adds nothing for no text.
    pub fn heading(&mut self, text: impl Into<String>) {
        self.0.extend(Some(text.into()).filter(|text| !text.is_empty()).map(Block::Heading));
    }

    pub fn text(&mut self, text: impl Into<String>) {
        self.0.push(Block::Text(text.into()));
    }

    /// Adds nothing for an empty list, not even its heading. What follows the first `most` is folded.
    pub fn bullets(&mut self, heading: &str, items: impl IntoIterator<Item = String>, most: usize) {
        self.list(heading, items.into_iter().collect(), most, Block::Bullets);
    }

    /// The same for a table.
    pub fn table(&mut self, heading: &str, table: Table, most: usize) {
        let Table { header, rows } = table.without_empty_columns();
        self.list(heading, rows, most, |rows| Block::Table(Table { header: header.clone(), rows }));
    }

    fn list<T>(
        &mut self,
        heading: &str,
        mut items: Vec<T>,
        most: usize,
        block: impl Fn(Vec<T>) -> Block,
    ) {
        if items.is_empty() {
            return;
        }
        self.heading(heading);
        let mut rest = items.split_off(most.min(items.len()));
        self.0.push(block(items));
        if rest.is_empty() {
            return;
        }
        let title = format!("{} more", rest.len());
        let beyond = rest.split_off(MOST_FOLDED.min(rest.len())).len();
        let mut blocks = vec![block(rest)];
        blocks.extend((beyond > 0).then(|| Block::Text(left_out(beyond))));
        self.fold(title, Weight::Optional, blocks);
    }

    pub fn fold(&mut self, title: impl Into<String>, weight: Weight, blocks: Vec<Block>) {
        self.0.push(Block::Fold(Fold { title: title.into(), weight, blocks }));
    }

    /// A folded list. Adds nothing for an empty one.
    pub fn folded(&mut self, title: impl Into<String>, weight: Weight, items: Vec<String>) {
        if !items.is_empty() {
            self.fold(title, weight, vec![Block::Bullets(items)]);
        }
    }

    pub fn next(&mut self, purpose: impl Into<String>, command: impl Into<String>) {
        self.0.push(Block::Next(purpose.into(), command.into()));
    }

    /// Takes out the commands to run next, and gives them.
    pub fn take_next_steps(&mut self) -> Vec<Block> {
        self.0.extract_if(.., |block| matches!(block, Block::Next(..))).collect()
    }
}

/// For the end of a list that a format has no room for.
pub fn left_out(count: usize) -> String {
    format!("And {count} more; `--format json` has them all.")
}

/// Users' text as code, which no format reads as anything else.
pub fn as_code(text: &str) -> String {
    format!("`{}`", text.replace('`', "'"))
}

/// Splits text into its pieces, each with whether it is code. An unpaired backtick is plain text.
pub fn spans(text: &str) -> Vec<(&str, bool)> {
    let (mut pieces, mut rest) = (Vec::new(), text);
    while let Some((plain, (code, after))) =
        rest.split_once('`').and_then(|(plain, tail)| Some((plain, tail.split_once('`')?)))
    {
        pieces.extend(if code.trim().is_empty() {
            vec![(&rest[..rest.len() - after.len()], false)]
        } else {
            vec![(plain, false), (code, true)]
        });
        rest = after;
    }
    pieces.push((rest, false));
    pieces
}
