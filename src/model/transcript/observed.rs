//! What was observed in a workspace, beyond what the provider said.

use crate::support::text;
use crate::support::truth::Truth;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// From when to when, in seconds into the sample.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct During(pub f64, pub f64);

impl During {
    pub fn contains(self, time: f64) -> bool {
        self.0 <= time && time <= self.1
    }
}

/// What one command line really started.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Seen {
    /// The life of its shell. It is given only if every write was seen too.
    pub during: Option<During>,
    /// In the order in which they started.
    pub programs: Vec<Program>,
    /// Whether some that other programs started are missing, and even their names are unknown.
    pub is_partial: bool,
    /// The names of the programs that other programs started, and that were left out to save room.
    pub omitted: BTreeSet<String>,
    /// Whether the shell looked for some program, and found none.
    pub missing: Truth,
    /// Those of the transcript's watched files that were opened while the agent's own code ran.
    pub opened: BTreeSet<String>,
}

/// One start of a program.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a program, such as `{ ran: make test, exit: 2 }`")]
pub struct Program {
    /// The program and its arguments: one line, or a list.
    #[serde(rename = "ran", with = "words")]
    #[schemars(with = "words::Written")]
    pub words: Vec<String>,
    /// Its own exit code: 0 if left out, null if unknown.
    #[serde(default = "success", skip_serializing_if = "is_success")]
    pub exit: Option<i32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// Whether another program started it, and not the agent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub indirect: bool,
    /// Whether it failed after writing to a pipe that no one was reading.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub broken_pipe: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub during: Option<During>,
    /// For a stub: its standard input, and the files that its arguments name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
    /// For a stub: whether its standard input was a pipe that was still open when it answered.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unread_input: bool,
}

fn success() -> Option<i32> {
    Some(0)
}

fn is_success(exit: &Option<i32>) -> bool {
    *exit == success()
}

impl Program {
    pub fn new(words: Vec<String>) -> Self {
        Self {
            words,
            exit: None,
            cwd: None,
            indirect: false,
            broken_pipe: false,
            during: None,
            input: None,
            unread_input: false,
        }
    }
}

impl std::fmt::Display for Program {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let words: Vec<String> = self.words.iter().map(|word| text::quote(word)).collect();
        f.write_str(&words.join(" "))?;
        match self.exit {
            Some(0) => Ok(()),
            Some(code) => write!(f, " (exit {code})"),
            None => f.write_str(" (exit unknown)"),
        }
    }
}

mod words {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

    #[derive(Deserialize, schemars::JsonSchema)]
    #[serde(untagged, expecting = "a command line, or a list of words in quotes")]
    #[schemars(rename = "Words")]
    pub enum Written {
        Line(String),
        List(Vec<String>),
    }

    /// As a line, where that needs no quotes.
    pub fn serialize<S: Serializer>(words: &[String], to: S) -> Result<S::Ok, S::Error> {
        let line = words.join(" ");
        if shlex::split(&line).is_some_and(|split| split == words) {
            line.serialize(to)
        } else {
            words.serialize(to)
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
        let words = match Written::deserialize(from)? {
            Written::Line(line) => {
                shlex::split(&line).ok_or_else(|| Error::custom("a quote is not closed"))?
            }
            Written::List(words) => words,
        };
        if words.is_empty() { Err(Error::custom("name the program that ran")) } else { Ok(words) }
    }
}

/// One change to a file's content, or the moving away of a folder.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Write {
    pub path: String,
    /// Seconds into the sample.
    pub at: f64,
    /// Short names for the content before, where that is known, and after.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub was: Option<String>,
    #[serde(default)]
    pub now: String,
}

impl Write {
    /// The name for the content of a file that is not there.
    pub const MISSING: &str = "none";

    pub fn is_to_an_existing_file(&self) -> bool {
        self.was.as_ref().is_some_and(|was| was != Self::MISSING)
    }
}

/// The repository and its remote at the end of a sample.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GitState {
    /// The branch of the first checkout. It is empty for a detached HEAD.
    pub branch: String,
    #[serde(skip_serializing_if = "WorkPlace::is_the_first_checkout")]
    pub work: WorkPlace,
    pub branches: Vec<String>,
    /// The message of each new commit on any branch, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commits: Vec<String>,
    /// The branches that have changed on the remote.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pushes: Vec<Push>,
}

/// Where the agent left its work.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WorkPlace {
    /// The first checkout holds the work, or nothing does.
    #[default]
    FirstCheckout,
    /// One other worktree or branch holds it. The name is empty for a worktree with a detached HEAD.
    Branch(String),
    /// These places hold different work.
    Several(Vec<String>),
    /// The agent added this worktree outside its sample's folder, where its files cannot be looked at.
    OutOfSight(String),
}

impl WorkPlace {
    fn is_the_first_checkout(&self) -> bool {
        *self == Self::FirstCheckout
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Push {
    pub branch: String,
    pub force: bool,
}
