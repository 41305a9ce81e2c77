//! Works out, from what a child printed, which of the user's things it may have missed.

use super::registries::REGISTRIES;
use super::{Child, Observed, Place, Sandbox, home};
use crate::model::transcript::{Hidden, SAMPLE_DIR};
use crate::support::process::Output;
use anyhow::Result;
use regex::Regex;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// No advice is given to open these folders of the user's home.
const NEVER_ADVISED: [&str; 8] =
    [".ssh", ".gnupg", ".aws", ".azure", ".kube", ".claude", ".codex", ".gemini"];
/// An agent's stream has long lines, of which only this much on each side of a complaint is read.
const REACH: usize = 300;

static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    let words = "no such file|not found|cannot (find|open)|can't open|could not find|does not exist|\
                 enoent|not permitted";
    Regex::new(&format!("(?i-u){words}")).expect("it is valid")
});
static ABSOLUTE_PATH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?:^|[ \t'"`(=])(/[^ \t'"`:,;()\\]+)"#).expect("it is valid"));
static MISSING_PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?-u)command not found: ([\w.+-]+)|([\w.+-]+): (?:command not found|not found|No such)",
    )
    .expect("it is valid")
});

impl Sandbox {
    /// All that was seen of a child that has ended with this output.
    pub fn observed(&self, child: &Child, output: &Output, place: &Place) -> Result<Observed> {
        Ok(Observed { hidden: self.missed_in(&output.printed(), place), ..child.observed()? })
    }

    /// The files and programs that a child could not find, though the user has them.
    pub fn missed_in(&self, printed: &str, place: &Place) -> BTreeSet<Hidden> {
        let mut missed = BTreeSet::new();
        if !self.is_on() {
            return missed;
        }
        for line in complaints(printed) {
            for found in ABSOLUTE_PATH.captures_iter(line) {
                missed.extend(self.hidden_file(Path::new(found[1].trim_end_matches('.')), place));
            }
            for found in MISSING_PROGRAM.captures_iter(line) {
                let name = found.get(1).or(found.get(2)).map_or("", |name| name.as_str());
                missed.extend(self.program_in_the_checkout(name));
            }
        }
        missed
    }

    /// The same for a command that failed, with the settings and variables that it had to do without.
    pub fn missed_by(&self, command: &str, printed: &str, place: &Place) -> BTreeSet<Hidden> {
        let mut missed = self.missed_in(printed, place);
        let text = format!("{command}\n{printed}");
        let words: BTreeSet<&str> =
            text.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        let withheld = self.withheld_variables(place);
        for name in &withheld {
            // A name such as `CI` or `USER` is too common a word to go by.
            if name.contains('_') && name.len() > 1 && words.contains(name.as_str()) {
                missed.insert(Hidden::Variable(name.clone()));
            }
        }
        for registry in REGISTRIES {
            if !registry.programs.split(' ').any(|program| words.contains(program)) {
                continue;
            }
            for file in registry.files.split(' ') {
                if home().join(file).is_file() && !self.settings.contains(&file) {
                    missed.insert(Hidden::File(format!("~/{file}")));
                }
            }
            for name in &withheld {
                if registry.variables.split(' ').any(|it| name.to_uppercase().starts_with(it)) {
                    missed.insert(Hidden::Variable(name.clone()));
                }
            }
        }
        missed
    }

    fn withheld_variables(&self, place: &Place) -> Vec<String> {
        let passed = self.environment(place, true);
        let withheld = std::env::vars_os().filter(|(name, _)| !passed.contains_key(name));
        withheld.filter_map(|(name, _)| name.into_string().ok()).collect()
    }

    fn hidden_file(&self, path: &Path, place: &Place) -> Option<Hidden> {
        let real = path.canonicalize().ok()?;
        let samples_own =
            [&place.real, Path::new(SAMPLE_DIR), Path::new("/dev"), Path::new("/proc")];
        let is_private = NEVER_ADVISED.iter().any(|dir| path.starts_with(home().join(dir)));
        let is_too_wide = home().starts_with(path) || path.components().count() < 3;
        if samples_own.iter().any(|dir| real.starts_with(dir))
            || self.view.shows(&real)
            || self.checkout.holds(&real)
            || super::view::is_system(&real)
            || is_private
            || is_too_wide
        {
            return None;
        }
        let written = match path.strip_prefix(home()) {
            Ok(in_home) => Path::new("~").join(in_home),
            Err(_) => path.to_owned(),
        };
        Some(Hidden::File(written.display().to_string()))
    }

    fn program_in_the_checkout(&self, name: &str) -> Option<Hidden> {
        let path = self.environment.get(OsStr::new("PATH"))?;
        let dir: PathBuf = std::env::split_paths(path).find(|dir| dir.join(name).is_file())?;
        let in_repo = self.checkout.name_of(&dir)?.join(name);
        Some(Hidden::InCheckout(in_repo.display().to_string()))
    }
}

/// The lines that say that something is missing. In JSON, a line also ends at `\n`.
fn complaints(printed: &str) -> BTreeSet<&str> {
    let mut found = BTreeSet::new();
    for line in printed.lines().flat_map(|line| line.split("\\n")) {
        if let Some(words) = COMPLAINT.find(line) {
            let start = line.floor_char_boundary(words.start().saturating_sub(REACH));
            found.insert(&line[start..line.floor_char_boundary(words.end() + REACH)]);
        }
    }
    found
}
