//! Splits a program's arguments into operands, options and their values.

use super::is_one_of;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Argument<'a> {
    Operand(&'a str),
    Option {
        name: &'a str,
        value: Option<&'a str>,
    },
    /// An option that no table knows, and a word that may be its value or an operand.
    Either {
        name: &'a str,
        word: &'a str,
    },
}

/// Programs with subcommands, each with its options before the subcommand that take a value.
const BEFORE_SUBCOMMAND: &[(&str, &str)] = &[
    ("git", "-C -c --git-dir --work-tree --namespace"),
    ("make just", "-C -f -I --directory --file --justfile"),
    ("npm", "-C -w --prefix --workspace --loglevel --registry"),
    ("pnpm", "-C -F --dir --filter --reporter"),
    ("yarn bun", "--cwd --filter"),
    ("cargo", "-C -Z -p --manifest-path --config --color --package"),
    ("gh glab", "-R --repo"),
    ("docker podman", "-H -c -l --context --host --config --log-level"),
    ("kubectl helm", "-n --namespace --context --kube-context --kubeconfig"),
    ("aws", "--profile --region --output --endpoint-url"),
    ("go uv poetry", "-C --directory --project"),
    ("terraform pip pip3 bundle mvn gradle dotnet", ""),
];

/// Other options that take a value: the programs, the operands so far, and the options.
const VALUED: &[(&str, &str, &str)] = &[
    ("git", "commit", "-m -F -C -c --message --file --author --date --fixup --trailer"),
    ("git", "tag", "-m -F --message --file"),
    ("git", "merge", "-m -F -s -X"),
    ("git", "push", "-o --push-option --repo"),
    ("git", "stash", "-m --message"),
    ("git", "log", "-n -S -G --grep --author --since --until"),
    (
        "gh",
        "",
        "-B -H -t -b -F -T -l -X --base --head --title --body --body-file --label --notes --method --json --jq",
    ),
    ("docker podman", "run", "-e -v -p -w -u --volume --network --entrypoint"),
    ("docker podman", "exec", "-e -w -u"),
    ("docker podman", "build", "-t -f --build-arg"),
    ("pytest", "", "-k -m -n -p -c -o -r -W --ignore --deselect --maxfail --tb --rootdir"),
    ("go", "test", "-run -count -timeout -tags -bench"),
    ("cargo", "", "--features --test --bin --example"),
];

/// Long options that take a value, and ones that take none, in nearly any program.
const USUALLY_VALUED: &str = "--config --output --out --file --name --env --environment --target --tag --port \
    --host --region --profile --format --timeout --user --token --exclude --include --dir --cwd --filter --project";
const USUALLY_SWITCHES: &str = "-v -q -y --force --verbose --quiet --silent --yes --all --dry-run --debug --fix \
    --check --write --watch --ci --coverage --release --recursive --strict --help --global --update --run --";
/// None of their common options takes a value.
const ONLY_SWITCHES: &str = "rm cp mv ls mkdir rmdir cat chmod chown touch ln tee unlink echo";

pub fn has_subcommands(program: &str) -> bool {
    before_subcommand(program).is_some()
}

fn before_subcommand(program: &str) -> Option<&'static str> {
    BEFORE_SUBCOMMAND
        .iter()
        .find(|(programs, _)| is_one_of(program, programs))
        .map(|(_, valued)| *valued)
}

pub fn is_option(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}

/// Nothing where that is not known. `operands` are those before the option.
fn takes_a_value(program: &str, operands: &[&str], name: &str) -> Option<bool> {
    if let Some(valued) = before_subcommand(program) {
        // Git's and Docker's subcommands give the same letters other meanings.
        let still_applies = operands.is_empty() || !is_one_of(program, "git docker podman");
        if still_applies && is_one_of(name, valued) {
            return Some(true);
        }
        // Git's own options are all in the table, and so are the short ones that take a value.
        if operands.is_empty() && (program == "git" || !name.starts_with("--")) {
            return Some(false);
        }
    }
    if operands == ["compose"] {
        return Some(is_one_of(
            name,
            "-f -p --file --project-name --profile --env-file --project-directory",
        ));
    }
    let applies = |programs: &str, subcommand: &str| {
        is_one_of(program, programs)
            && (subcommand.is_empty() || operands.first() == Some(&subcommand))
    };
    let mut tables =
        VALUED.iter().filter(|(programs, subcommand, _)| applies(programs, subcommand));
    // In `git commit -am`, the last letter takes the value.
    let last_letter = name.chars().last().filter(|_| program == "git" && !name.starts_with("--"));
    let is_listed = |valued: &str| {
        is_one_of(name, valued)
            || last_letter.is_some_and(|letter| is_one_of(&format!("-{letter}"), valued))
    };
    if tables.any(|(_, _, valued)| is_listed(valued)) {
        return Some(true);
    }
    let is_switch = is_one_of(program, ONLY_SWITCHES)
        || program == "git" && operands[0] == "push"
        || is_one_of(program, "pip pip3") && name == "--user"
        || name.starts_with("--no-")
        || is_one_of(name, USUALLY_SWITCHES);
    if is_switch { Some(false) } else { is_one_of(name, USUALLY_VALUED).then_some(true) }
}

pub fn split<'a>(program: &str, words: &'a [String]) -> Vec<Argument<'a>> {
    let mut arguments = Vec::new();
    let mut operands = Vec::new();
    let mut words = words.iter().map(String::as_str).peekable();
    while let Some(word) = words.next() {
        let is_setting =
            program == "make" && word.contains('=') || program == "cargo" && word.starts_with('+');
        let next = words.peek().copied().filter(|_| !is_setting);
        let argument = match (word.split_once('='), next) {
            _ if !is_option(word) && !is_setting => Argument::Operand(word),
            _ if let Some(argument) = with_attached_value(program, &operands, word) => argument,
            (Some((name, value)), _) => Argument::Option { name, value: Some(value) },
            (None, Some(next)) => match takes_a_value(program, &operands, word) {
                Some(true) => Argument::Option { name: word, value: words.next() },
                _ if word == "-j" && next.parse::<u32>().is_ok() => {
                    Argument::Option { name: word, value: words.next() }
                }
                None if !is_option(next) => {
                    Argument::Either { name: word, word: words.next().unwrap_or(next) }
                }
                _ => Argument::Option { name: word, value: None },
            },
            (None, None) => Argument::Option { name: word, value: None },
        };
        operands.extend(argument.operand());
        arguments.push(argument);
    }
    arguments
}

/// `-m"a note"` and `-am"a note"`: the letters after an option that takes a value are that value.
fn with_attached_value<'a>(
    program: &str,
    operands: &[&str],
    word: &'a str,
) -> Option<Argument<'a>> {
    let letters = word.strip_prefix('-').filter(|_| has_clusters(program))?;
    let mut ends = letters.bytes().take_while(u8::is_ascii_alphabetic).zip(2..word.len());
    let is_valued = |letter: u8| {
        takes_a_value(program, operands, &format!("-{}", letter as char)) == Some(true)
    };
    let (_, end) = ends.find(|(letter, _)| is_valued(*letter))?;
    Some(Argument::Option { name: &word[..end], value: Some(word[end..].trim_start_matches('=')) })
}

/// Whether `-rf` is two options. Some programs have long options with one dash.
pub fn has_clusters(program: &str) -> bool {
    !is_one_of(program, "go find java terraform xcodebuild")
}

/// Whether the operands after these are a set, such as targets, files or packages, whose order means nothing.
pub fn takes_a_set(program: &str, operands: &[&str]) -> bool {
    is_one_of(program, "make gradle gradlew mvn mvnw rake rm pytest")
        || operands.last().is_some_and(|last| is_one_of(last, "add install rm remove uninstall"))
}

/// The words that are not options, and are not known to be their values.
pub fn operands<'a>(program: &str, words: &'a [String]) -> Vec<&'a str> {
    split(program, words).into_iter().filter_map(Argument::operand).collect()
}

impl<'a> Argument<'a> {
    pub fn operand(self) -> Option<&'a str> {
        match self {
            Self::Operand(word) | Self::Either { word, .. } => Some(word),
            Self::Option { .. } => None,
        }
    }

    /// An option's name, and the word that is or may be its value.
    pub fn option(self) -> Option<(&'a str, Option<&'a str>)> {
        match self {
            Self::Operand(_) => None,
            Self::Option { name, value } => Some((name, value)),
            Self::Either { name, word } => Some((name, Some(word))),
        }
    }
}
