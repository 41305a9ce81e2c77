//! Reads a script for the other files that it cannot run without.
//!
//! A script may also name the user's keys and settings. So only its interpreter, the program that it
//! hands over to with `exec`, and the libraries of its own installation count.

use super::installation::{is_or_holds_the_home, is_the_users_data};
use crate::support::text;
use regex::Regex;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// A launcher is short, so no more of a script is read.
const MOST_BYTES: u64 = 32 << 10;
/// An interpreter runs these, though they may not be executable.
const CODE_EXTENSIONS: [&str; 6] = ["js", "cjs", "mjs", "py", "rb", "jar"];

/// It matches `$(dirname "$0")`, with at most one more command inside.
static OWN_FOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\(dirname [^()]*(\([^()]*\))?[^()]*\)").expect("it is valid"));
/// It matches `../lib/NAME` and `$PREFIX/lib/NAME`, but not `/usr/lib/NAME`.
static LIBRARY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)(?:\.\.|[)}"]|\$\w+)/((?:lib|lib64|libexec|share)/\w[\w.+-]*)"#)
        .expect("it is valid")
});

/// The start of a script's text. It is empty for a compiled program.
pub struct Script(String);

impl Script {
    pub fn read(program: &Path) -> Self {
        let mut bytes = Vec::new();
        if let Ok(mut file) = File::open(program)
            && file.by_ref().take(2).read_to_end(&mut bytes).is_ok()
            && bytes == b"#!"
            && file.take(MOST_BYTES).read_to_end(&mut bytes).is_ok()
        {
            return Self(text::lossy(&bytes));
        }
        Self(String::new())
    }

    /// The programs that it starts by their paths. `dir` is the folder that it lies in.
    pub fn programs(&self, dir: &Path) -> Vec<PathBuf> {
        let first_line = self.0.lines().next().unwrap_or_default();
        let interpreter = first_line.trim_start_matches("#!").split_whitespace().next();
        let mut programs: Vec<PathBuf> = interpreter.iter().map(PathBuf::from).collect();
        for line in self.0.lines().filter(|line| line.contains("exec")) {
            programs.extend(handed_over_to(line, dir));
        }
        programs.retain(|file| file.is_absolute() && is_code(file));
        programs
    }

    /// The files beside its `bin` that it names. Some may not exist.
    pub fn libraries(&self, prefix: &Path) -> Vec<PathBuf> {
        let mut named: Vec<PathBuf> =
            LIBRARY.captures_iter(&self.0).map(|found| prefix.join(&found[1])).collect();
        named.retain(|file| !is_or_holds_the_home(prefix) && !is_the_users_data(file));
        named
    }
}

/// The first two operands of a line's `exec`: a program, and the script that it may be given.
fn handed_over_to(line: &str, dir: &Path) -> Vec<PathBuf> {
    let line = OWN_FOLDER.replace_all(line, regex::NoExpand("$here"));
    let words = shlex::split(&line).unwrap_or_default();
    let operands = words.iter().skip_while(|word| *word != "exec").skip(1);
    let operands = operands.filter(|word| !word.starts_with('-') && !word.contains('='));
    let mut files = Vec::new();
    for word in operands.filter(|word| !matches!(word.as_str(), "env" | "/usr/bin/env")).take(2) {
        // A launcher's variable at the start of a path most often holds its own folder.
        match word.split_once('/') {
            Some((variable, rest)) if variable.starts_with('$') => files.push(dir.join(rest)),
            _ => files.push(word.into()),
        }
    }
    files
}

fn is_code(file: &Path) -> bool {
    is_executable(file)
        || file.ancestors().any(|dir| dir.ends_with("node_modules"))
        || file.extension().is_some_and(|own| CODE_EXTENSIONS.iter().any(|it| own == *it))
}

pub fn is_executable(file: &Path) -> bool {
    file.metadata().is_ok_and(|about| about.is_file() && about.permissions().mode() & 0o111 != 0)
}
