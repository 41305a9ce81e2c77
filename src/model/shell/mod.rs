//! What a shell command line did: the programs it started, and the files they read and wrote.

mod files;
pub mod git;
mod heredocs;
mod moves;
mod observed;
mod options;
mod parse;
mod pattern;
mod reach;
mod searches;
mod spellings;
mod starters;
mod words;
mod wrappers;

pub use files::Writes;
pub use observed::{NOT_FOUND, programs_run_by};
pub use parse::parse;
pub use pattern::Pattern;
pub use reach::Reach;
pub use searches::{files_named_in, may_search};

use crate::model::transcript::During;

/// Stands in a word for text that is known only when the command runs.
pub const UNKNOWN: char = '\u{1}';

/// How one program ended, as far as its line's exit code or a witness tells.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Succeeded,
    /// It failed, or perhaps never started.
    Failed,
    Hidden,
    /// It failed, perhaps only because its reader had gone.
    CutOff,
    /// It was seen not to start. Its `Reach` says why.
    NotStarted,
}

/// How a call is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// From the text of its line.
    Typed,
    /// It was seen to start, as one of the agent's own commands.
    Seen,
    /// It was seen to be started by another program.
    Indirect,
}

/// One program start, with wrappers such as `sudo` and `bash -c` also given as calls of their own.
#[derive(Debug, Clone)]
pub struct Call {
    pub words: Vec<String>,
    /// From the repository's root, or absolute.
    pub cwd: String,
    pub status: Status,
    pub source: Source,
    /// Without a witness, the shell is taken to have come to every command of a line.
    pub reach: Reach,
    /// The position in its script of the last gate that the shell must pass to come to it.
    gate: Option<usize>,
    /// Its words as they were typed, where a witness saw it start with others, as after a glob.
    typed_words: Option<Vec<String>>,
    pub during: Option<During>,
    /// Files on its standard input.
    pub inputs: Vec<String>,
    /// Files that it is redirected to.
    pub outputs: Vec<String>,
    /// Whether its standard output goes where the agent does not see it.
    pub silenced: bool,
    /// Whether it follows an `&&` in a chain that failed.
    pub may_be_skipped: bool,
    /// Whether it only starts the calls that follow it.
    pub wrapper: bool,
    /// Its place in a pipeline, if it stands in one.
    pub stage: Option<Stage>,
    /// For a stub: its standard input, and the files that its arguments name.
    pub stub_input: Option<String>,
    /// For a stub: whether its standard input was a pipe that was still open when it answered.
    pub has_unread_input: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stage {
    /// Tells one pipeline of a line from another.
    pub pipeline: usize,
    pub is_first: bool,
    pub is_last: bool,
}

#[derive(Debug, Default)]
pub struct Script {
    /// In the order in which they would start.
    pub calls: Vec<Call>,
    gates: Vec<reach::Gate>,
    /// Part of the line could not be parsed, or starts a program chosen at run time.
    pub opaque: bool,
    /// Whether something in it runs in the background.
    pub has_background: bool,
    /// Where the shell is left.
    pub cwd: String,
}

impl Status {
    pub fn of_exit(exit: Option<i32>) -> Self {
        match exit {
            Some(0) => Self::Succeeded,
            Some(_) => Self::Failed,
            None => Self::Hidden,
        }
    }
}

impl Call {
    pub fn new(words: Vec<String>, cwd: String) -> Self {
        Self {
            words,
            cwd,
            status: Status::Hidden,
            source: Source::Typed,
            reach: Reach::ARRIVED,
            gate: None,
            typed_words: None,
            during: None,
            inputs: Vec::new(),
            outputs: Vec::new(),
            silenced: false,
            may_be_skipped: false,
            wrapper: false,
            stage: None,
            stub_input: None,
            has_unread_input: false,
        }
    }

    /// The same call in another folder.
    pub fn moved_to(&self, cwd: String) -> Self {
        Self { cwd, ..self.clone() }
    }

    /// The program's name without its folder.
    pub fn program(&self) -> &str {
        self.words.first().map_or("", |word| crate::support::path::name(word))
    }

    /// The same in its one spelling, so that `python3.12` is `python`.
    pub fn program_spelled(&self) -> &str {
        spellings::Spelled::new(self.program(), &[]).program
    }

    pub fn arguments(&self) -> &[String] {
        self.words.get(1..).unwrap_or_default()
    }

    /// The program with its subcommand, as people name a command: `git push`, `npm run lint`.
    pub fn title(&self) -> String {
        let program = match self.words.first() {
            Some(word) if word.contains('/') && !word.starts_with('/') => {
                crate::model::transcript::locate(&self.cwd, word)
            }
            _ => self.program().to_owned(),
        };
        let operands = options::operands(self.program(), self.arguments());
        let depth = match operands.first() {
            _ if !options::has_subcommands(self.program()) => 0,
            Some(&("run" | "pr" | "compose")) => 2,
            _ => 1,
        };
        operands.iter().take(depth).fold(program, |title, word| format!("{title} {word}"))
    }
}

/// `parse` survives them, so they are nothing for the user to read.
pub fn quiet_parser_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !panic.location().is_some_and(|place| place.file().contains("brush-parser")) {
            report(panic);
        }
    }));
}

fn is_one_of(word: &str, words: &str) -> bool {
    words.split_ascii_whitespace().any(|known| known == word)
}

/// Whether a cluster of short options, such as `-ni`, holds one of these letters.
fn has_short_option(words: &[String], letters: &str) -> bool {
    let clusters = words.iter().filter_map(|word| word.strip_prefix('-'));
    clusters
        .flat_map(|c| c.chars().take_while(char::is_ascii_alphabetic))
        .any(|c| letters.contains(c))
}

#[cfg(test)]
mod tests;
