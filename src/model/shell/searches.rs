//! Wide searches, such as `grep -r`, which may print a few lines of any file below some folders.
//!
//! One such line follows no route, so it is no `read`. It does break a ban on reading the file.

use super::{Call, has_short_option, is_one_of};
use crate::model::transcript::locate;
use crate::support::text::static_regex;
use std::collections::BTreeSet;

/// Programs that pass on each line of a search with the file's name still in front of it.
const KEEP_NAMES: &str = "head tail cat tee less more sort uniq";

impl Call {
    /// The folders, files or globs whose lines it may print with their names, if it is a wide search.
    pub fn searched_places(&self) -> Option<Vec<String>> {
        let is_gits = self.program() == "git" && self.title() == "git grep";
        if !self.is_search() && !is_gits || self.prints_only_names() {
            return None;
        }
        let mut places = self.operands_after_the_pattern();
        if is_gits {
            // Its other operands may be revisions.
            let paths = self.arguments().iter().skip_while(|word| *word != "--").skip(1);
            places = paths.map(String::as_str).collect();
        }
        let is_recursive = !self.program().ends_with("grep")
            || has_short_option(self.arguments(), "rR")
            || self.arguments().iter().any(|word| word.ends_with("recursive"));
        let reads_a_pipe = self.stage.is_some_and(|stage| !stage.is_first);
        if places.is_empty() && is_recursive && !reads_a_pipe {
            places.push("");
        }
        Some(places.iter().map(|place| locate(&self.cwd, place)).collect())
    }

    /// Whether it prints the changes to files, each under its path from the repository's root.
    pub fn prints_a_diff(&self) -> bool {
        self.program() == "git" && ["git diff", "git show", "git log"].contains(&&*self.title())
    }

    /// Whether each line that it finds, or passes on, starts with the name of its file.
    pub fn keeps_file_names(&self) -> bool {
        if !self.is_search() && self.title() != "git grep" {
            return is_one_of(self.program(), KEEP_NAMES);
        }
        let hides_them = |word: &String| is_one_of(word, "--no-filename --heading --json --pretty");
        let letters = if self.program() == "rg" { "Ip" } else { "h" };
        !has_short_option(self.arguments(), letters) && !self.arguments().iter().any(hides_them)
    }
}

/// The files that the output of a search or a diff names beside their lines, as it spells them.
pub fn files_named_in(output: &str) -> Vec<String> {
    static_regex!(
        NAMES_A_FILE,
        r"(?m)^(?:(?:--- a|\+\+\+ b)/([^\t\n]+)|File: (.+)$|([\w./@+\[\]()-][\w./@+\[\]() -]*):)"
    );
    let names = NAMES_A_FILE.captures_iter(output).filter_map(|found| {
        let name = found.iter().skip(1).flatten().next()?.as_str();
        // Words before a colon are a message, unless they have the shape of a path.
        (!name.contains(' ') || name.contains('/')).then_some(name)
    });
    names.collect::<BTreeSet<_>>().into_iter().map(Into::into).collect()
}

/// Whether a command line may hold a search or a diff. It spares the reading of most outputs.
pub fn may_search(line: &str) -> bool {
    static_regex!(SEARCHES, r"grep\b|\b(rg|ag|ack)\b|\bgit\b.*\b(diff|show|log)\b");
    SEARCHES.is_match(line)
}
