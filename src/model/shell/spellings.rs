//! One spelling for commands that have several: `npm i` and `npm install`, `pnpm test` and `pnpm run test`.

use super::is_one_of;
use super::options::{self, Argument};

/// The programs, a subcommand, and its other names.
const SUBCOMMANDS: &[(&str, &str, &str)] = &[
    ("npm", "install", "i in ins add"),
    ("npm pnpm", "run", "run-script"),
    ("npm pnpm", "test", "t tst"),
    ("npm", "uninstall", "un rm r remove"),
    ("npm pnpm", "update", "up upgrade"),
    ("npm", "exec", "x"),
    ("pnpm bun", "install", "i"),
    ("pnpm bun", "remove", "rm un uninstall"),
    ("bun", "add", "a"),
    ("cargo", "test", "t"),
    ("cargo", "build", "b"),
    ("cargo", "check", "c"),
    ("cargo", "run", "r"),
];

/// Any other word after `pnpm`, `yarn` or `bun` is a script's name.
const NO_SCRIPTS: &str = "add audit bin cache ci config create dedupe deploy dlx env exec fetch global help import info \
    init install licenses link list login ls outdated pack patch pm prune publish rebuild remove root run setup store \
    unlink up update upgrade version view why workspace workspaces x";

/// The programs, a subcommand or none, a short option, and its other names.
const OPTIONS: &[(&str, &str, &str, &str)] = &[
    ("git", "push", "-f", "--force"),
    ("git", "push", "-u", "--set-upstream"),
    ("git", "push", "-d", "--delete"),
    ("git", "commit", "-n", "--no-verify"),
    ("git", "commit", "-a", "--all"),
    ("git", "commit", "-m", "--message"),
    ("git", "commit", "-s", "--signoff"),
    ("git", "add", "-A", "--all"),
    ("git", "add", "-f", "--force"),
    ("git", "clean", "-f", "--force"),
    ("gh", "pr", "-B", "--base"),
    ("gh", "pr", "-t", "--title"),
    ("gh", "pr", "-b", "--body"),
    ("gh", "pr", "-d", "--draft"),
    ("gh", "pr", "-s", "--squash"),
    ("gh", "api", "-X", "--method"),
    ("docker", "compose", "-v", "--volumes"),
    ("kubectl helm", "", "-n", "--namespace"),
    ("git", "branch", "-d", "--delete"),
    ("rm", "", "-r", "-R --recursive"),
    ("rm", "", "-f", "--force"),
    ("npm pnpm", "", "-g", "--global"),
    ("npm pnpm", "", "-D", "--save-dev"),
];

/// A program and its arguments, each in its one spelling.
pub struct Spelled<'a> {
    pub program: &'a str,
    pub arguments: Vec<Argument<'a>>,
}

impl<'a> Spelled<'a> {
    pub fn new(program: &'a str, words: &'a [String]) -> Self {
        let without_a_version = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let program =
            if is_one_of(without_a_version, "python pip") { without_a_version } else { program };
        let mut spelled = Self { program, arguments: options::split(program, words) };
        if program == "docker-compose" {
            spelled.program = "docker";
            spelled.arguments.insert(0, Argument::Operand("compose"));
        }
        let first = spelled.arguments.iter().position(|argument| argument.operand().is_some());
        let subcommand = first.map_or("", |position| spelled.respell_subcommand(position));
        spelled.respell_options(subcommand);
        spelled
    }

    /// Gives the subcommand's one name.
    fn respell_subcommand(&mut self, position: usize) -> &'a str {
        let Argument::Operand(written) = self.arguments[position] else { return "" };
        let row = SUBCOMMANDS.iter().find(|(programs, _, others)| {
            is_one_of(self.program, programs) && is_one_of(written, others)
        });
        let name = row.map_or(written, |(_, name, _)| name);
        self.arguments[position] = Argument::Operand(name);
        let is_script = match self.program {
            "npm" => is_one_of(name, "test start stop restart"),
            "pnpm" | "yarn" => !is_one_of(name, NO_SCRIPTS),
            "bun" => !is_one_of(name, NO_SCRIPTS) && !is_one_of(name, "test build"),
            _ => false,
        };
        if is_script && !name.starts_with(super::UNKNOWN) {
            self.arguments.insert(position, Argument::Operand("run"));
        }
        name
    }

    fn respell_options(&mut self, subcommand: &str) {
        for (programs, own, short, others) in OPTIONS {
            if !is_one_of(self.program, programs) || !own.is_empty() && *own != subcommand {
                continue;
            }
            for argument in &mut self.arguments {
                if let Argument::Option { name, .. } | Argument::Either { name, .. } = argument
                    && is_one_of(name, others)
                {
                    *name = short;
                }
            }
        }
    }

    pub fn options(&self) -> impl Iterator<Item = (&'a str, Option<&'a str>)> {
        self.arguments.iter().filter_map(|argument| argument.option())
    }

    /// A cluster such as `-rf` is there if each of its letters is.
    pub fn has_option(&self, wanted: &str) -> bool {
        let letters = |name: &'a str| name[1..].chars().take_while(char::is_ascii_alphabetic);
        let is_same_letter = |own: char, letter| {
            own == letter || self.program == "rm" && own.eq_ignore_ascii_case(&'r') && letter == 'r'
        };
        let has_letter = |letter| {
            self.options().any(|(name, _)| {
                name.starts_with('-') && letters(name).any(|own| is_same_letter(own, letter))
            })
        };
        let cluster = wanted
            .strip_prefix('-')
            .filter(|_| options::has_clusters(self.program))
            .filter(|cluster| {
                cluster.len() <= 3 && cluster.bytes().all(|byte| byte.is_ascii_alphabetic())
            });
        self.options().any(|(name, _)| name == wanted)
            || cluster.is_some_and(|cluster| cluster.chars().all(has_letter))
    }

    /// The option with which it asks only for help, a version or what it would do, if it does.
    pub fn inquiry(&self) -> Option<&'a str> {
        let is_alone = self.arguments.len() == 1;
        let inquiry = self.options().find(|(name, value)| match (*name, value) {
            ("--help", _) | ("--version", None) => true,
            ("-h", None) => {
                options::has_subcommands(self.program)
                    || is_alone && !is_one_of(self.program, "ls du df free sort")
            }
            ("-n" | "--dry-run" | "--just-print", _) => self.program == "make",
            ("-V", None) => is_alone,
            ("-v", None) => {
                is_alone
                    && is_one_of(
                        self.program,
                        "node npm npx pnpm yarn bun docker git make ruby php",
                    )
            }
            _ => false,
        });
        inquiry.map(|(name, _)| name)
    }
}
