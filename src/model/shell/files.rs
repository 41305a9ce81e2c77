//! Which files a call shows to the agent, and which it changes.

use super::{Call, Script, Source, Status, UNKNOWN, has_short_option, is_one_of, options};
use crate::model::transcript::locate;
use crate::support::path;
use crate::support::text::static_regex;
use crate::support::truth::Truth;

/// What a call does to the workspace.
#[derive(Debug, PartialEq, Eq)]
pub enum Writes {
    Nothing,
    /// It is a program that may write anywhere, or nowhere.
    Perhaps,
    /// These files or folders; the empty path stands for any.
    Files(Vec<String>),
}

/// Programs that print their operands, each with its options that take a value.
const PRINTERS: &[(&str, &str)] = &[
    (
        "cat tac less more bat batcat glow strings fmt fold pr paste sort uniq diff view rev",
        "-o --output",
    ),
    ("zcat gzcat bzcat xzcat zless od", ""),
    ("head tail", "-n -c --lines --bytes"),
    ("nl cut column xxd hexdump base64", "-w -b -s -d -f -c -l"),
];

/// Programs whose first operand is a script or pattern, unless an option gives it.
const FILTERS: &str = "sed awk gawk jq yq grep egrep fgrep zgrep rg ag ack";
const FILTER_OPTIONS: &str = "-e -f -A -B -C -m -g -t -F -v --glob --type --regexp --include";
const SEARCH_OPTIONS: &str =
    "-e -f -A -B -C -m -g -t --glob --type --regexp --include --exclude --exclude-dir";

const HARMLESS: &str = "ls pwd cd pushd popd echo printf true false : test [ wc find fd tree stat \
    file which type whoami id date uname printenv env du df ps sleep basename dirname realpath \
    readlink set export local unset exit return tr cmp comm seq mkdir md5sum sha256sum shasum \
    command read wait kill hostname";
const HARMLESS_GIT: &str = "status log diff show branch rev-parse ls-files ls-tree grep blame \
    remote config add commit push fetch tag describe cat-file worktree shortlog reflog";

impl Call {
    /// The paths or globs whose content this call prints. One holding `UNKNOWN` could be any file.
    pub fn reads(&self) -> Vec<String> {
        let (program, arguments) = (self.program(), self.arguments());
        let printer = PRINTERS.iter().find(|(names, _)| is_one_of(program, names));
        let mut files: Vec<&str> = match printer {
            _ if self.source == Source::Indirect || self.status == Status::NotStarted => {
                return Vec::new();
            }
            _ if self.silenced || self.edits_in_place() => return Vec::new(),
            Some((_, valued)) => operands_after(arguments, valued),
            None if self.is_search() && self.prints_only_names() => return Vec::new(),
            None if is_one_of(program, FILTERS) => self.filtered_files(),
            None if program == "git" => return self.shown_by_git(),
            None if self.words.is_empty() => Vec::new(),
            None => return Vec::new(),
        };
        files.extend(self.inputs.iter().map(String::as_str));
        // `cat a b` fails when b is missing, and has still shown a.
        if self.status == Status::Failed
            && (files.len() < 2 || printer.is_none() && !is_one_of(program, "sed awk"))
            && program != "diff"
        {
            return Vec::new();
        }
        files.iter().filter(|file| **file != "-").map(|file| locate(&self.cwd, file)).collect()
    }

    /// Whether the agent sees nothing of what is piped into this call.
    pub(super) fn hides_its_input(&self) -> bool {
        self.silenced
            || is_one_of(self.program(), "wc md5sum sha256sum shasum true")
            || self.is_search() && (self.status == Status::Failed || self.prints_only_names())
    }

    pub fn is_search(&self) -> bool {
        is_one_of(self.program(), "grep egrep fgrep zgrep rg ag ack")
    }

    /// Whether it is known to start no other program.
    pub fn starts_nothing(&self) -> bool {
        let program = self.program();
        is_one_of(program, HARMLESS)
            || is_one_of(program, FILTERS)
            || is_one_of(program, "rm cp mv ln touch tee chmod rmdir man help")
            || PRINTERS.iter().any(|(names, _)| is_one_of(program, names))
    }

    /// Whether a search prints only names or counts, or nothing.
    pub(super) fn prints_only_names(&self) -> bool {
        let quiet =
            "--files --quiet --count --files-with-matches --files-without-match --name-only";
        has_short_option(self.arguments(), "qlc")
            || self.arguments().iter().any(|word| is_one_of(word, quiet))
    }

    /// What a search or another filter is given besides its pattern or script.
    pub(super) fn operands_after_the_pattern(&self) -> Vec<&str> {
        let arguments = self.arguments();
        let valued = if self.is_search() { SEARCH_OPTIONS } else { FILTER_OPTIONS };
        let mut files = operands_after(arguments, valued);
        let has_script = arguments.iter().any(|word| is_one_of(word, "-e -f --regexp"));
        files.drain(..usize::from(!has_script).min(files.len()));
        files
    }

    /// The files that a filter reads. A search reads only those that were named one by one, and not
    /// those that a glob or `xargs` gave it.
    fn filtered_files(&self) -> Vec<&str> {
        let mut files = self.operands_after_the_pattern();
        if self.is_search() {
            let is_wide = |file: &str| {
                path::name(file).starts_with(['*', '?', '[']) || path::is_glob(path::parent(file))
            };
            files.retain(|file| !is_wide(file) && !file.contains(UNKNOWN));
            if let Some(typed) = self.typed_words.as_ref().filter(|_| files.len() > 1) {
                files.retain(|file| typed.iter().any(|word| word == file));
            }
        }
        files
    }

    fn shown_by_git(&self) -> Vec<String> {
        match options::operands("git", self.arguments()).split_first() {
            Some((&("show" | "cat-file"), specs)) if self.status != Status::Failed => {
                specs.iter().filter_map(|spec| Some(locate("", spec.split_once(':')?.1))).collect()
            }
            Some((&"grep", [_, .., file]))
                if self.status != Status::Failed && !self.prints_only_names() =>
            {
                vec![locate(&self.cwd, file)]
            }
            Some((&"blame", [.., file])) if self.status != Status::Failed => {
                vec![locate(&self.cwd, file)]
            }
            _ => Vec::new(),
        }
    }

    fn edits_in_place(&self) -> bool {
        let arguments = self.arguments();
        match self.program() {
            "awk" | "gawk" => arguments.iter().any(|word| word.ends_with("inplace")),
            "sed" | "perl" | "yq" => arguments.iter().any(|word| {
                let is_cluster = !word.starts_with("-M") && !word.starts_with("-I");
                word.starts_with("--in-place")
                    || is_cluster && has_short_option(std::slice::from_ref(word), "i")
            }),
            _ => false,
        }
    }

    /// The file that an option tells it to write, as in `sort -o FILE` and `curl -fsSLo FILE`.
    fn file_given_as_output(&self) -> Option<&str> {
        let (letter, long) = match self.program() {
            "sort" | "curl" | "tree" | "base64" => ('o', "--output"),
            "wget" => ('O', "--output-document"),
            "git" => ('\0', "--output"),
            _ => return None,
        };
        let mut words = self.arguments().iter().map(String::as_str);
        while let Some(word) = words.next() {
            let short = word.strip_prefix('-').and_then(|letters| letters.split_once(letter));
            let short = short.filter(|(before, _)| before.chars().all(char::is_alphabetic));
            let attached = short.map(|(_, after)| after).or(word.strip_prefix(long));
            match attached {
                Some("") => return words.next(),
                Some(file) if !file.starts_with('-') => return Some(file.trim_start_matches('=')),
                _ => {}
            }
        }
        None
    }

    /// Whether a filter's own script may write a file or start a program, as `awk '{ print > "x" }'` does.
    fn has_a_script_that_may_write(&self) -> bool {
        static_regex!(BY_AWK, r#"printf?\b[^;}]*[>|]|\bsystem *\("#);
        static_regex!(BY_SED, r"(^|[;{}/$0-9gp ])[wW] +\S");
        let script = operands_after(self.arguments(), "-F -v").first().copied().unwrap_or_default();
        match self.program() {
            "awk" | "gawk" => BY_AWK.is_match(script),
            "sed" => BY_SED.is_match(script),
            _ => false,
        }
    }

    pub fn writes(&self) -> Writes {
        if self.source == Source::Indirect
            || self.reach.arrived == Truth::No
            || self.status == Status::NotStarted && self.outputs.is_empty()
        {
            return Writes::Nothing;
        }
        let (program, arguments) = (self.program(), self.arguments());
        let operands = options::operands(program, arguments);
        let first = operands.first().copied().unwrap_or_default();
        let is_dry = arguments.iter().any(|word| is_one_of(word, "--check --dry-run --stat"));
        let mut edited = operands_after(
            arguments,
            if program.ends_with("awk") { "-e -f -i -v -F" } else { "-e -f --expression" },
        );
        edited.retain(|word| !word.is_empty());
        let has_script = arguments.iter().any(|word| is_one_of(word, "-e -f --expression"));
        let named: Option<&[&str]> = match program {
            _ if self.wrapper || self.words.is_empty() => Some(&[]),
            _ if self.edits_in_place() => {
                Some(edited.get(usize::from(!has_script)..).unwrap_or_default())
            }
            "tee" | "touch" | "rm" | "mv" | "unlink" => Some(&operands),
            "cp" | "ln" | "install" | "truncate" => Some(&operands[operands.len().max(1) - 1..]),
            "patch" | "apply_patch" if !is_dry => Some(&["."]),
            "git" if is_one_of(first, "apply am mv rm") && !is_dry => Some(&["."]),
            "git" if is_one_of(first, HARMLESS_GIT) => Some(&[]),
            "git" if self.only_starts_a_branch(&operands) => Some(&[]),
            "uniq" | "xxd" if operands.len() == 2 => Some(&operands[1..]),
            _ if self.has_a_script_that_may_write() => None,
            "find" if arguments.iter().any(|word| word == "-delete" || word.starts_with("-fp")) => {
                None
            }
            _ if is_one_of(program, HARMLESS) || is_one_of(program, FILTERS) => Some(&[]),
            _ if PRINTERS.iter().any(|(names, _)| is_one_of(program, names)) => Some(&[]),
            _ => None,
        };
        let redirected = self.outputs.iter().map(String::as_str);
        let given = self.file_given_as_output().filter(|file| *file != "-");
        let targets = redirected.chain(given).chain(named.unwrap_or(&[]).iter().copied());
        let inside =
            targets.map(|file| locate(&self.cwd, file)).filter(|file| path::is_inside(file));
        let (unknown, files): (Vec<_>, Vec<_>) = inside.partition(|file| file.contains(UNKNOWN));
        match named {
            _ if !files.is_empty() => Writes::Files(files),
            Some(_) if unknown.is_empty() => Writes::Nothing,
            _ => Writes::Perhaps,
        }
    }
}

impl Call {
    /// Whether it is known to rewrite source files, as a formatter does, without naming which.
    pub fn is_a_fixer(&self) -> bool {
        static_regex!(
            FIXES,
            r"^(--fix|--write|-w|fmt|fix|format|black|isort|rustfmt|\w+:(fix|format))$"
        );
        let is_dry =
            self.arguments().iter().any(|word| is_one_of(word, "--check --diff --dry-run"));
        !is_dry && self.words.iter().any(|word| FIXES.is_match(word))
    }

    /// Whether it is `git checkout -b NAME` or `git switch -c NAME`, which leave every file as it is.
    fn only_starts_a_branch(&self, operands: &[&str]) -> bool {
        let has_option =
            |options: &str| self.arguments().iter().any(|word| is_one_of(word, options));
        match operands {
            ["checkout", _] => has_option("-b -B -qb"),
            ["switch", _] => has_option("-c -C -qc --create"),
            _ => false,
        }
    }
}

impl Script {
    /// Silences each call whose output a later one in its pipeline hides.
    pub fn silence_hidden_pipelines(&mut self) {
        let hiding = self.calls.iter().filter(|call| call.hides_its_input());
        let hidden: Vec<usize> = hiding
            .filter_map(|call| call.stage.filter(|stage| stage.is_last))
            .map(|stage| stage.pipeline)
            .collect();
        for call in &mut self.calls {
            call.silenced |=
                call.stage.is_some_and(|stage| !stage.is_last && hidden.contains(&stage.pipeline));
        }
    }
}

fn operands_after<'a>(arguments: &'a [String], valued: &str) -> Vec<&'a str> {
    let mut found = Vec::new();
    let mut words = arguments.iter();
    while let Some(word) = words.next() {
        if is_one_of(word, valued) {
            words.next();
        } else if !word.starts_with('-') {
            found.push(word.as_str());
        }
    }
    found
}
