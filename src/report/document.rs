//! A report in words, before any format. Text between backticks is code.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Good,
    Bad,
    Unsure,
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
    /// Only HTML shows these three: a chart, a file's diff, and the tasks with their transcripts.
    Trend(Trend),
    Diff(String, String),
    Tasks(super::cards::Cards),
}

impl Block {
    pub fn is_text(&self) -> bool {
        !matches!(self, Self::Trend(_) | Self::Diff(..) | Self::Tasks(_))
    }
}

#[derive(Debug, Clone)]
pub struct Trend {
    pub title: String,
    pub is_rate: bool,
    pub points: Vec<TrendPoint>,
}

#[derive(Debug, Clone)]
pub struct TrendPoint {
    pub label: String,
    pub value: f64,
    pub range: Option<[f64; 2]>,
    pub note: String,
    /// Whether the conditions changed here.
    pub marked: bool,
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

    pub fn heading(&mut self, text: impl Into<String>) {
        self.0.push(Block::Heading(text.into()));
    }

    pub fn text(&mut self, text: impl Into<String>) {
        self.0.push(Block::Text(text.into()));
    }

    /// Adds nothing for an empty list, not even its heading. A long one is cut, and says so.
    pub fn bullets(&mut self, heading: &str, items: impl IntoIterator<Item = String>, most: usize) {
        let mut items = items.into_iter();
        let mut shown: Vec<String> = items.by_ref().take(most).collect();
        shown.extend(
            Some(items.count())
                .filter(|more| *more > 0)
                .map(|more| format!("and {more} more; `--format json` has them all")),
        );
        if !shown.is_empty() {
            self.0.extend((!heading.is_empty()).then(|| Block::Heading(heading.into())));
            self.0.push(Block::Bullets(shown));
        }
    }

    /// The same for a table.
    pub fn table(&mut self, heading: &str, mut table: Table, most: usize) {
        let more = table.rows.split_off(most.min(table.rows.len())).len();
        if !table.rows.is_empty() {
            self.0.extend((!heading.is_empty()).then(|| Block::Heading(heading.into())));
            self.0.push(Block::Table(table.without_empty_columns()));
            self.0.extend(
                (more > 0).then(|| {
                    Block::Text(format!("And {more} more; `--format json` has them all."))
                }),
            );
        }
    }

    pub fn next(&mut self, purpose: impl Into<String>, command: impl Into<String>) {
        self.0.push(Block::Next(purpose.into(), command.into()));
    }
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
