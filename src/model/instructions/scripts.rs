//! Finds the repository's files that a hook's command line runs, and the helpers that those use.

use super::{Instructions, is_prose};
use crate::model::shell::{self, Call, UNKNOWN};
use crate::model::transcript::{REPO_DIR, locate};
use crate::support::path;
use crate::support::text::static_regex;
use anyhow::Result;
use std::collections::BTreeSet;

/// The variables in which hosts give a hook the repository's root.
const ROOT_VARIABLES: [&str; 5] = [
    "CLAUDE_PROJECT_DIR",
    "GEMINI_PROJECT_DIR",
    "COPILOT_PROJECT_DIR",
    "CURSOR_PROJECT_DIR",
    "QWEN_PROJECT_DIR",
];

/// Programs that run the first file among their arguments, besides the shell parser's interpreters.
const RUNNERS: &str = "source . bun deno ts-node vite-node go java kotlin swift dart dotnet php lua \
                       Rscript elixir pwsh powershell fish nu pipx hatch";
/// The options with which an interpreter runs inline code, or only checks a file.
const RUN_NO_FILE: [&str; 7] = ["-c", "-e", "-p", "-l", "--eval", "--print", "--check"];
/// Programs that run the file after `-f`.
const FILTERS: &str = "awk gawk jq sed grep";

/// A script that a command line starts.
pub struct Script {
    /// Its path from the repository's root.
    pub path: String,
    /// Whether the line surely means this path, and does not first test that it exists.
    pub is_required: bool,
}

impl Instructions {
    /// The scripts that a line starts, and its inputs: the documents that it names, and the files
    /// that it gives to those scripts. A source file that it hands to a linter is neither.
    ///
    /// `home` is the folder of the file that holds the line.
    pub(super) fn files_in_line(
        &self,
        line: &str,
        cwd: &str,
        home: &str,
    ) -> (Vec<Script>, Vec<String>) {
        let variables = ROOT_VARIABLES.map(|name| format!("{name}={REPO_DIR}")).join(" ");
        let calls = shell::parse(&format!("{variables}\n{line}"), cwd, None).calls;
        let (mut scripts, mut inputs) = (Vec::new(), Vec::new());
        for call in &calls {
            let script = self.script_of(call, home);
            let is_our_script =
                script.as_ref().is_some_and(|it| self.tree.file(&it.path).is_some());
            let values = call.arguments().iter().map(|word| option_value(word));
            for word in values.chain(call.inputs.iter().map(String::as_str)) {
                let Some(file) = self.file_named(word, call, home) else { continue };
                if is_our_script || is_prose(&file) {
                    inputs.push(file);
                }
            }
            scripts.extend(script);
        }
        for script in &mut scripts {
            script.is_required &= !calls.iter().any(|call| tests_for(call, &script.path));
        }
        (scripts, inputs)
    }

    /// The script of the repository's that one call starts, if it starts one.
    fn script_of(&self, call: &Call, home: &str) -> Option<Script> {
        let program = call.words.first()?;
        let is_among = |names: &str| names.split(' ').any(|name| name == call.program());
        let is_a_runner = call.is_shell() || call.is_interpreter() || is_among(RUNNERS);
        let is_a_file =
            |word: &&String| looks_like_a_file(word) || self.file_named(word, call, home).is_some();
        let word = if is_a_runner {
            let first = call.arguments().first()?;
            if first == "-m" {
                return self.python_module(call);
            }
            // `go vet main.go` and `node --check app.js` do not run their file.
            let is_a_subcommand = !first.starts_with('-') && first != "run" && !is_a_file(&first);
            let runs_no_file = !call.is_shell() && RUN_NO_FILE.contains(&first.as_str());
            if is_a_subcommand || runs_no_file || call.shell_text().is_some() {
                return None;
            }
            call.arguments().iter().filter(|word| !word.starts_with('-')).find(is_a_file)?
        } else if is_among(FILTERS) {
            &call.arguments().windows(2).find(|pair| pair[0] == "-f")?[1]
        } else if program.contains('/') || looks_like_a_file(program) {
            program
        } else {
            return None;
        };
        if let Some(path) = self.file_named(word, call, home) {
            return Some(Script { path, is_required: true });
        }
        let path = locate(&call.cwd, word);
        let is_on_the_path = word == program && !word.contains('/');
        let is_known = path::is_inside(&path) && !path.contains(UNKNOWN) && !path::is_glob(&path);
        (is_known && !is_on_the_path).then_some(Script { path, is_required: true })
    }

    /// The file that `python -m tools.guard` runs, if it is the repository's.
    fn python_module(&self, call: &Call) -> Option<Script> {
        let module = call.arguments().get(1)?;
        let stem = locate(&call.cwd, &module.replace('.', "/"));
        let places = [format!("{stem}.py"), format!("{stem}/__main__.py")];
        let path = places.into_iter().find(|place| self.tree.file(place).is_some())?;
        Some(Script { path, is_required: true })
    }

    /// The existing file that a word names. Where the start of the word is known only when the hook
    /// runs, as in `$(dirname "$0")/lib.sh`, its end is looked for beside the line and at the root.
    fn file_named(&self, word: &str, call: &Call, home: &str) -> Option<String> {
        let whole = if word.contains(UNKNOWN) { word.into() } else { locate(&call.cwd, word) };
        let places = match whole.rsplit_once(UNKNOWN) {
            Some((_, end)) => {
                let end = end.strip_prefix('/')?;
                vec![path::join(home, end), path::join("", end)]
            }
            None => vec![whole],
        };
        places.into_iter().find(|place| self.tree.file(place).is_some())
    }

    /// Those of the scripts that exist, with every helper that they start or import.
    pub(super) fn with_helpers(&self, mut queue: Vec<String>) -> Result<BTreeSet<String>> {
        let mut found = BTreeSet::new();
        while let Some(script) = queue.pop() {
            let Some(real) = self.tree.file(&script) else { continue };
            if !found.insert(script) {
                continue;
            }
            let (text, home) = (self.tree.text(&real)?, path::parent(&real));
            if is_shell_script(&real, &text) {
                let (scripts, inputs) = self.files_in_line(&text, "", home);
                queue.extend(scripts.into_iter().map(|script| script.path));
                // What a script hands to other scripts is most often the code that they check.
                found.extend(inputs.into_iter().filter(|input| is_prose(input)));
                continue;
            }
            // A test runner imports the application, which must stay the same in both arms.
            let is_a_helper = |module: &String| {
                home.starts_with('.') || !home.is_empty() && path::is_within(module, home)
            };
            queue.extend(imported_places(&text, home).into_iter().filter(is_a_helper));
        }
        Ok(found)
    }
}

/// The value of `--rules=FILE`, or any other word as it is.
fn option_value(word: &str) -> &str {
    match word.split_once('=') {
        Some((option, value)) if option.starts_with('-') => value,
        _ => word,
    }
}

/// Whether a word is a path with an extension, as opposed to inline code or a subcommand.
fn looks_like_a_file(word: &str) -> bool {
    static_regex!(FILE, r"^[\w./\x01-]*\w\.[a-z][a-z0-9]{0,3}$");
    FILE.is_match(word)
}

fn tests_for(call: &Call, script: &str) -> bool {
    ["[", "test", "command"].contains(&call.program())
        && call.arguments().iter().any(|word| locate(&call.cwd, word) == script)
}

fn is_shell_script(name: &str, text: &str) -> bool {
    static_regex!(SHEBANG, r"\A#!.*\b(ba|z|da|k)?sh\b");
    SHEBANG.is_match(text) || ["sh", "bash", "zsh"].contains(&&*path::extension(name))
}

/// The paths that the imports of a JavaScript or Python file in the folder `home` could mean.
fn imported_places(text: &str, home: &str) -> Vec<String> {
    static_regex!(JAVASCRIPT, r#"\b(?:from|import|require)\s*\(?\s*["'](\.\.?/[^"']+)["']"#);
    static_regex!(PYTHON, r"(?m)^\s*(?:from\s+\.?([\w.]*)\s+)?import\s+\(?\s*([\w., ]+)");
    let mut places = Vec::new();
    for import in JAVASCRIPT.captures_iter(text) {
        let written = path::join(home, &import[1]);
        // TypeScript imports a file by the name that it will have once it is compiled.
        let stem = written.strip_suffix(".js").unwrap_or(&written);
        let endings = ["", ".js", ".ts", ".mjs", ".cjs", "/index.js", "/index.ts"];
        places.extend(endings.map(|ending| format!("{stem}{ending}")));
    }
    for import in PYTHON.captures_iter(text) {
        let package = import.get(1).map_or("", |package| package.as_str());
        let names = import[2].split(',').filter_map(|name| name.split_whitespace().next());
        for module in names.map(|name| format!("{package}.{name}")).chain([package.into()]) {
            let stem = path::join(home, module.replace('.', "/").trim_start_matches('/'));
            places.extend([format!("{stem}.py"), format!("{stem}/__init__.py")]);
        }
    }
    places
}
