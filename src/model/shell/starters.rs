//! What a call may start: a script, inline code, or a command that it was handed.

use super::wrappers::{self, Code, Inner};
use super::{Call, Pattern, UNKNOWN, is_one_of, options, parse};
use crate::support::path;

/// Their operands name scripts and targets of the repository's, and no programs.
const TASK_RUNNERS: &str = "make just task rake gradle mvn npm";
/// The word after one of these is a package or a topic.
const BEFORE_A_NAME: &str =
    "install i add remove uninstall upgrade update show info list search view why help which";
/// These run their command somewhere that no witness sees.
const REMOTE: &str = "docker docker-compose podman kubectl ssh vagrant";

impl Call {
    pub fn is_shell(&self) -> bool {
        is_one_of(self.program(), "sh bash zsh dash ksh ash")
    }

    pub fn is_interpreter(&self) -> bool {
        self.program().starts_with("python") || is_one_of(self.program(), "node ruby perl tsx")
    }

    /// The line of `sh -c LINE`.
    pub fn shell_text(&self) -> Option<&str> {
        let Inner::Line { text, .. } = wrappers::unwrap(self, None).filter(|_| self.is_shell())?
        else {
            return None;
        };
        self.arguments().iter().map(String::as_str).find(|word| *word == text)
    }

    /// Whether it is a shell or an interpreter whose code is in an argument, or comes on its input.
    pub fn runs_inline_code(&self) -> bool {
        if self.is_shell() {
            return !matches!(wrappers::unwrap(self, None), Some(Inner::Words { .. }));
        }
        self.is_interpreter() && matches!(wrappers::code_of(self), Code::Inline)
    }

    /// The file whose code it runs: the one that a shell or an interpreter is given, or else its own.
    pub fn script_file(&self) -> &str {
        let takes_a_file =
            self.is_shell() || self.is_interpreter() || is_one_of(self.program(), "source . bun");
        let given =
            self.arguments().iter().find(|word| !options::is_option(word)).filter(|_| takes_a_file);
        given.or(self.words.first()).map_or("", String::as_str)
    }

    /// Whether this call, as it was typed, could be one that was seen to start.
    pub fn could_be(&self, started: &Call) -> bool {
        let is_literal = |word: &&String| !word.contains([UNKNOWN, '~']) && !path::is_glob(word);
        let mut seen = started.arguments().iter();
        let has_the_words =
            self.arguments().iter().filter(is_literal).all(|word| seen.any(|other| other == word));
        let has_room = self.words.len() == started.words.len()
            || !self.words.iter().all(|word| is_literal(&word));
        self.program() == started.program() && has_the_words && has_room
    }

    /// Whether it was given the command that some program below it started.
    pub fn hands_on(&self, started: &Call) -> bool {
        match wrappers::unwrap(self, None) {
            Some(Inner::Words { commands, .. })
                if commands.iter().any(|words| path::name(&words[0]) == started.program()) =>
            {
                true
            }
            Some(Inner::Line { text, .. }) => {
                parse(&text, &self.cwd, None).calls.iter().any(|call| call.could_be(started))
            }
            _ => {
                let commands = self.commands_it_may_run(started.program());
                commands.iter().any(|call| call.could_be(started))
            }
        }
    }

    /// Whether it may be a wrapper that no table knows, around a command that fits the pattern.
    pub fn may_wrap(&self, pattern: &Pattern) -> bool {
        let program = pattern.program_name();
        if !self.arguments().iter().any(|word| word.contains(program)) || self.is_surely_unwrapped()
        {
            return false;
        }
        self.commands_it_may_run(program).iter().any(|call| pattern.matches(call) != Some(false))
    }

    /// Whether it is a wrapper whose command is known. After an option that no table knows, the word
    /// that was taken for the command may be that option's value.
    fn is_surely_unwrapped(&self) -> bool {
        let Some(Inner::Words { commands, .. }) = wrappers::unwrap(self, None) else {
            return self.wrapper;
        };
        let before_the_command = self.words.len().saturating_sub(commands[0].len() + 1);
        let last = &self.words[before_the_command];
        self.is_interpreter() || !last.starts_with("--") || last == "--" || last.contains('=')
    }

    /// Whether it may run another program's code in its own process, as `coverage run -m pytest` does.
    pub fn may_run_a_module(&self) -> bool {
        !self.is_interpreter() && self.arguments().iter().any(|word| word == "-m")
    }

    pub fn runs_elsewhere(&self) -> bool {
        is_one_of(self.program(), REMOTE)
    }

    /// Each tail of its arguments that starts with this program, and each argument that is a line of its own.
    fn commands_it_may_run(&self, program: &str) -> Vec<Call> {
        let arguments = self.arguments();
        let mut commands = Vec::new();
        for position in self.places_for_a_command() {
            let word = &arguments[position];
            if word.contains(' ') {
                commands.extend(parse(word, &self.cwd, None).calls);
            } else if path::name(word).starts_with(program) {
                commands.push(Call::new(arguments[position..].to_vec(), self.cwd.clone()));
            }
        }
        commands
    }

    /// The arguments at which a command could start.
    fn places_for_a_command(&self) -> std::ops::Range<usize> {
        let (program, arguments) = (self.program(), self.arguments());
        let position_of = |words: &str| arguments.iter().position(|word| is_one_of(word, words));
        let end = match position_of(BEFORE_A_NAME) {
            Some(position) if !self.runs_elsewhere() => position + 1,
            _ => arguments.len(),
        };
        let start = match program {
            _ if self.starts_nothing()
                || self.runs_inline_code()
                || is_one_of(program, TASK_RUNNERS) =>
            {
                end
            }
            "pnpm" | "yarn" | "bun" => position_of("run").map_or(0, |_| end),
            "gh" | "go" | "cargo" => end,
            _ if options::has_subcommands(program) => {
                position_of("exec run").map_or(end, |position| position + 1)
            }
            _ => 0,
        };
        start..end
    }
}
