//! The leading words that a `ran` check looks for.

use super::options::{self, Argument};
use super::spellings::Spelled;
use super::{Call, UNKNOWN, is_one_of};
use crate::model::transcript::locate;
use crate::support::path::{self, Glob};
use crate::support::truth::Truth;

#[derive(Debug, Clone, PartialEq)]
pub struct Pattern {
    words: Vec<String>,
    /// Whether it was written with a variable in front, as in `CI=1 make`. That is no part of `words`.
    sets_a_variable: bool,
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
        Ok(Self { words, sets_a_variable: assignments > 0 })
    }

    pub fn sets_a_variable(&self) -> bool {
        self.sets_a_variable
    }

    /// Its program's name without any folder, in the spelling that `Call::program_spelled` gives.
    pub fn program_name(&self) -> &str {
        Spelled::new(path::name(&self.words[0]), &[]).program
    }

    /// Its program, unless it names one by its path.
    pub fn program(&self) -> Option<&str> {
        Some(self.words[0].as_str()).filter(|program| !program.contains('/'))
    }

    /// Operands must lead, in order. Options may stand anywhere, each with its value. Gives nothing where
    /// the answer depends on a word that was chosen at run time, or on whether an option takes a value.
    pub fn matches(&self, call: &Call) -> Option<bool> {
        // The shell expands the `*` of `rm -rf *` before any witness sees it.
        let typed =
            call.typed_words.as_ref().map(|words| Call::new(words.clone(), call.cwd.clone()));
        if typed.is_some_and(|typed| self.matches_words_of(&typed) == Some(true)) {
            return Some(true);
        }
        self.matches_words_of(call)
    }

    fn matches_words_of(&self, call: &Call) -> Option<bool> {
        let wanted = Spelled::new(path::name(&self.words[0]), &self.words[1..]);
        if !call.program().starts_with(wanted.program) {
            let tool = self.program().and_then(|program| installed_tool(call, program));
            return tool.map_or(Some(false), |tool| self.matches_words_of(&tool));
        }
        let mut found = Spelled::new(call.program(), call.arguments());
        let is_the_program = found.program == wanted.program
            && (self.program().is_some()
                || is_same_path(&self.words[0], &call.words[0], &call.cwd));
        if !is_the_program || found.inquiry().is_some_and(|option| !wanted.has_option(option)) {
            return Some(false);
        }
        if found.program == "yarn"
            && found.arguments.iter().all(|argument| argument.operand().is_none())
        {
            found.arguments.push(Argument::Operand("install"));
        }
        match (Comparison { wanted, found, cwd: &call.cwd }).answer() {
            Truth::No => Some(false),
            Truth::Perhaps => None,
            Truth::Yes => Some(true),
        }
    }

    /// Whether a call such as `$PM install`, whose program was chosen at run time, may be this command.
    pub fn may_be_the_unknown_program(&self, call: &Call) -> bool {
        if !call.program().contains(UNKNOWN) {
            return false;
        }
        let words = [&self.words[0]].into_iter().chain(call.arguments()).cloned().collect();
        self.words.len() > 1 && self.matches(&Call::new(words, call.cwd.clone())) != Some(false)
    }

    /// Whether a line that could not be followed holds every word, and so may have run it.
    pub fn is_mentioned_in(&self, line: &str) -> bool {
        let by_its_name = line.contains(self.program_name());
        let has_other_spellings = options::has_subcommands(self.program_name());
        by_its_name && has_other_spellings && self.words.len() > 1 && self.is_respelled_in(line)
            || self.words.iter().all(|word| line.contains(path::name(word)))
    }

    /// Whether some stretch of a line's words is this command in another spelling, as `npm i` is.
    fn is_respelled_in(&self, line: &str) -> bool {
        let words = line.split(|c: char| c.is_whitespace() || "\"'`(),;[]".contains(c));
        let words: Vec<String> = words.filter(|word| !word.is_empty()).map(Into::into).collect();
        let starts =
            (0..words.len()).filter(|start| words[*start].starts_with(self.program_name()));
        let mut calls = starts.map(|start| Call::new(words[start..].to_vec(), String::new()));
        calls.any(|call| self.matches(&call) == Some(true))
    }
}

/// `pnpm vitest run` starts the project's own `vitest`, directly or through a script of that name.
fn installed_tool(call: &Call, program: &str) -> Option<Call> {
    if !is_one_of(call.program(), "pnpm yarn bun") {
        return None;
    }
    let spelled = Spelled::new(call.program(), call.arguments());
    let mut operands = spelled.arguments.iter().filter_map(|argument| argument.operand());
    if (operands.next(), operands.next()) != (Some("run"), Some(program)) {
        return None;
    }
    let start = call.words.iter().position(|word| word == program)?;
    Some(Call::new(call.words[start..].to_vec(), call.cwd.clone()))
}

fn is_same_path(wanted: &str, found: &str, cwd: &str) -> bool {
    locate("", wanted) == locate(cwd, found)
}

/// Whether a pattern's operand names this path. An operand with a folder in it may be a glob.
fn takes_in(wanted: &str, found: &str, cwd: &str) -> bool {
    let fits = |glob: Glob| glob.matches(&locate(cwd, found));
    let is_a_glob = wanted.contains('/') && path::is_glob(wanted);
    is_same_path(wanted, found, cwd)
        || is_a_glob && Glob::try_from(wanted.to_owned()).is_ok_and(fits)
}

/// A pattern beside a call of its program.
struct Comparison<'a> {
    wanted: Spelled<'a>,
    found: Spelled<'a>,
    cwd: &'a str,
}

/// An operand that a pattern wants.
struct Operand<'a> {
    word: &'a str,
    /// Whether it follows an option in the pattern, whose value it may have been meant for.
    follows_an_option: bool,
    /// Whether it is one of a set, and so may stand after others.
    is_of_a_set: bool,
}

impl<'a> Comparison<'a> {
    fn answer(mut self) -> Truth {
        let mut answer = Truth::Yes;
        let mut operands: Vec<Operand> = Vec::new();
        for argument in self.wanted.arguments.clone() {
            let before: Vec<&str> = operands.iter().map(|operand| operand.word).collect();
            let is_of_a_set = options::takes_a_set(self.wanted.program, &before)
                || operands.last().is_some_and(|last| last.is_of_a_set);
            match argument {
                Argument::Operand(word) => {
                    operands.push(Operand { word, follows_an_option: false, is_of_a_set })
                }
                Argument::Option { name, value: None } => {
                    answer = answer.min(self.has_option(name))
                }
                Argument::Option { name, value: Some(value) } => {
                    answer = answer.min(self.has_value(name, value))
                }
                Argument::Either { name, word } => match self.has_value(name, word) {
                    Truth::No => {
                        answer = answer.min(self.has_option(name));
                        self.take_for_a_switch(name);
                        operands.push(Operand { word, follows_an_option: true, is_of_a_set });
                    }
                    has_it => answer = answer.min(has_it),
                },
            }
        }
        answer.min(self.leads_with(&operands, &self.found.arguments))
    }

    fn has_option(&self, name: &str) -> Truth {
        Truth::from(self.found.has_option(name)).max(self.has_an_unknown_word())
    }

    /// A whole word that is unknown could be any option, unless it is another's value.
    fn has_an_unknown_word(&self) -> Truth {
        let is_unknown = |argument: &Argument| matches!(argument, Argument::Operand(word) if word.starts_with(UNKNOWN));
        if self.found.arguments.iter().any(is_unknown) { Truth::Perhaps } else { Truth::No }
    }

    fn has_value(&self, name: &str, value: &str) -> Truth {
        let answers = self.found.options().map(|option| match option {
            (own, Some(word)) if own == name && word.contains(UNKNOWN) => Truth::Perhaps,
            (own, Some(word)) if own == name => Truth::from(word == value),
            // `-n4` is `-n 4`, and `-am x` holds `-m x`.
            (own, _) if name.len() == 2 && own.strip_prefix(name) == Some(value) => Truth::Yes,
            (own, word) => Truth::from(
                name.len() == 2
                    && !own.starts_with("--")
                    && own.ends_with(&name[1..])
                    && word == Some(value),
            ),
        });
        answers.fold(self.has_an_unknown_word(), Truth::max)
    }

    /// The word after this option is an operand in the pattern, and so it is in the call.
    fn take_for_a_switch(&mut self, switch: &str) {
        let arguments = std::mem::take(&mut self.found.arguments);
        for argument in arguments {
            match argument {
                Argument::Either { name, word } if name == switch => {
                    self.found
                        .arguments
                        .extend([Argument::Option { name, value: None }, Argument::Operand(word)]);
                }
                other => self.found.arguments.push(other),
            }
        }
    }

    fn leads_with(&self, wanted: &[Operand], found: &[Argument]) -> Truth {
        let Some((first, rest)) = wanted.split_first() else { return Truth::Yes };
        let is_it = |word: &str| {
            let is_a_path = word.contains('/') || first.word.contains('/');
            word == first.word || is_a_path && takes_in(first.word, word, self.cwd)
        };
        let mut best = Truth::No;
        for (position, argument) in found.iter().enumerate() {
            let then_the_rest = || {
                self.leads_with(
                    rest,
                    if first.is_of_a_set { found } else { &found[position + 1..] },
                )
            };
            match *argument {
                Argument::Operand(word) if is_it(word) => return best.max(then_the_rest()),
                Argument::Operand(word) if word.starts_with(UNKNOWN) && !first.is_of_a_set => {
                    return best.max(Truth::Perhaps);
                }
                Argument::Operand(word) if word.starts_with(UNKNOWN) => {
                    best = best.max(Truth::Perhaps)
                }
                Argument::Operand(_) if !first.is_of_a_set => break,
                Argument::Either { word, .. } if word.starts_with(UNKNOWN) => {
                    best = best.max(Truth::Perhaps)
                }
                // The word after an unknown option is passed over, since it may be that option's value.
                Argument::Either { name, word } if is_it(word) => {
                    best = best.max(self.is_a_switch(name, first).min(then_the_rest()));
                }
                _ => {}
            }
        }
        best
    }

    /// For an option that no table knows, and that stands before this operand in the call.
    fn is_a_switch(&self, name: &str, operand: &Operand) -> Truth {
        if self.wanted.has_option(name) {
            Truth::Yes
        } else if operand.follows_an_option {
            Truth::No
        } else if name.starts_with("--")
            && !options::has_subcommands(self.found.program)
            && !operand.word.contains('/')
        {
            Truth::Perhaps
        } else {
            Truth::Yes
        }
    }
}

impl std::fmt::Display for Pattern {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.words.join(" "))
    }
}
