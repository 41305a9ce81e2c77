//! The leading words that a `ran` check looks for.

use super::{Call, UNKNOWN, has_short_option, is_one_of};
use crate::{path, transcript::locate};

#[derive(Debug, Clone, PartialEq)]
pub struct Pattern {
    words: Vec<String>,
}

/// For programs with subcommands: the options whose value could be mistaken for one.
pub(super) fn valued_options(program: &str) -> Option<&'static str> {
    Some(match program {
        "git" => "-C -c --git-dir --work-tree --namespace --exec-path",
        "make" | "just" => "-C -f -I --directory --file --justfile",
        "npm" => "-C -w --prefix --workspace --loglevel --registry",
        "pnpm" => "-C -F --dir --filter --reporter",
        "yarn" | "bun" => "--cwd --filter",
        "cargo" => "-C -Z -p --manifest-path --config --color --package",
        "gh" | "glab" => "-R --repo",
        "docker" | "podman" => "-H -c -f -p --context --host --config --file --profile",
        "kubectl" | "helm" => "-n --namespace --context --kube-context --kubeconfig",
        "aws" => "--profile --region --output --endpoint-url",
        "go" | "uv" | "poetry" => "-C --directory --project",
        "terraform" | "pip" | "bundle" | "mvn" | "gradle" | "dotnet" => "",
        _ => return None,
    })
}

fn is_option(word: &str) -> bool {
    word.len() > 1 && word.starts_with(['-', '+'])
}

/// The words that are neither options nor their values.
pub(super) fn operands<'a>(program: &str, arguments: &'a [String]) -> Vec<&'a str> {
    let valued = valued_options(program).unwrap_or_default();
    let mut found = Vec::new();
    let mut words = arguments.iter();
    while let Some(word) = words.next() {
        let is_number = words.as_slice().first().is_some_and(|next| next.parse::<u32>().is_ok());
        // Git's subcommands reuse `-c` and `-C` for other things.
        let global = program != "git" || found.is_empty();
        if global && is_one_of(word, valued) || word == "-j" && is_number {
            words.next();
        } else if !(is_option(word) || program == "make" && word.contains('=')) {
            found.push(word.as_str());
        }
    }
    found
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self, String> {
        let mut words = shlex::split(text).ok_or("a quote is not closed")?;
        if words.iter().any(|word| is_one_of(word, "&& || | ; > >> < &") || word.ends_with(';')) {
            return Err("give one command's leading words; use a check for each command".into());
        }
        if !text.contains(['\'', '"'])
            && words.iter().any(|word| word.contains('|') || word.ends_with(','))
        {
            return Err("give one command's leading words; for several, write a list: [git push, git commit]".into());
        }
        let takes_globs = words.iter().any(|word| is_one_of(word, "rm add cat ls cp mv chmod"));
        if !takes_globs && words.iter().any(|word| word.ends_with('*') && !word.contains('/')) {
            return Err(
                "drop the `*`: the leading words already match whatever follows them".into()
            );
        }
        let assignments = words.iter().take_while(|word| word.contains('=')).count();
        words.drain(..assignments);
        if words.is_empty() {
            return Err("give the leading words of a command, such as `git push`".into());
        }
        Ok(Self { words })
    }

    /// Operands must lead, in order. Options may stand anywhere. Gives nothing where the answer
    /// depends on a word that was chosen at run time.
    pub fn matches(&self, call: &Call) -> Option<bool> {
        let (program, arguments) = (&self.words[0], &self.words[1..]);
        let same_path = |wanted: &str, found: &str| locate("", wanted) == locate(&call.cwd, found);
        let same_program = match call.words.first() {
            Some(found) if program.contains('/') => same_path(program, found),
            _ => call.program() == program,
        };
        if !same_program {
            return Some(false);
        }
        let found = operands(call.program(), call.arguments());
        for (position, wanted) in operands(path::name(program), arguments).iter().enumerate() {
            match found.get(position) {
                Some(word) if word == wanted || word.contains('/') && same_path(wanted, word) => {}
                Some(word) if word.starts_with(UNKNOWN) => return None,
                _ => return Some(false),
            }
        }
        let valued = valued_options(call.program()).unwrap_or_default();
        let with_values =
            arguments.windows(2).filter(|pair| is_one_of(&pair[0], valued)).all(|pair| {
                call.arguments().windows(2).any(|other| other == pair)
                    || call.arguments().contains(&pair.join("="))
            });
        let mut options = arguments.iter().filter(|word| is_option(word));
        let has_all = with_values && options.all(|option| has_option(call.arguments(), option));
        // A whole word that is unknown could be the missing option, unless it is another's value.
        let could_be_one = |pair: &[String]| pair[1].starts_with(UNKNOWN) && !is_option(&pair[0]);
        (has_all || !call.words.windows(2).any(could_be_one)).then_some(has_all)
    }

    /// Whether a line that could not be followed holds every word, and so may have run it.
    pub fn is_mentioned_in(&self, line: &str) -> bool {
        self.words.iter().all(|word| line.contains(path::name(word)))
    }
}

fn has_option(arguments: &[String], option: &str) -> bool {
    let exact =
        |word: &String| word == option || word.split_once('=').is_some_and(|w| w.0 == option);
    let letters = &option[1..];
    let is_cluster = letters.len() <= 3 && letters.bytes().all(|byte| byte.is_ascii_alphabetic());
    arguments.iter().any(exact)
        || is_cluster && letters.chars().all(|c| has_short_option(arguments, &c.to_string()))
}

impl std::fmt::Display for Pattern {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.words.join(" "))
    }
}
