//! The leading words that a `ran` check looks for.

use super::options::{self, Argument};
use super::spellings::Spelled;
use super::{Call, UNKNOWN, is_one_of};
use crate::model::transcript::locate;
use crate::support::path;

#[derive(Debug, Clone, PartialEq)]
pub struct Pattern {
    words: Vec<String>,
}

/// Whether a call has what is wanted. The worst of several answers is the least.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Answer {
    No,
    Perhaps,
    Yes,
}

impl From<bool> for Answer {
    fn from(is_so: bool) -> Self {
        if is_so { Self::Yes } else { Self::No }
    }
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

    /// Its program, unless it names one by its path.
    pub fn program(&self) -> Option<&str> {
        Some(self.words[0].as_str()).filter(|program| !program.contains('/'))
    }

    /// Operands must lead, in order. Options may stand anywhere, each with its value. Gives nothing where
    /// the answer depends on a word that was chosen at run time, or on whether an option takes a value.
    pub fn matches(&self, call: &Call) -> Option<bool> {
        let wanted = Spelled::new(path::name(&self.words[0]), &self.words[1..]);
        if !call.program().starts_with(wanted.program) {
            return Some(false);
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
            Answer::No => Some(false),
            Answer::Perhaps => None,
            Answer::Yes => Some(true),
        }
    }

    /// Whether a line that could not be followed holds every word, and so may have run it.
    pub fn is_mentioned_in(&self, line: &str) -> bool {
        self.words.iter().all(|word| line.contains(path::name(word)))
    }
}

fn is_same_path(wanted: &str, found: &str, cwd: &str) -> bool {
    locate("", wanted) == locate(cwd, found)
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
    fn answer(mut self) -> Answer {
        let mut answer = Answer::Yes;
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
                    Answer::No => {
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

    fn has_option(&self, name: &str) -> Answer {
        Answer::from(self.found.has_option(name)).max(self.has_an_unknown_word())
    }

    /// A whole word that is unknown could be any option, unless it is another's value.
    fn has_an_unknown_word(&self) -> Answer {
        let is_unknown = |argument: &Argument| matches!(argument, Argument::Operand(word) if word.starts_with(UNKNOWN));
        if self.found.arguments.iter().any(is_unknown) { Answer::Perhaps } else { Answer::No }
    }

    fn has_value(&self, name: &str, value: &str) -> Answer {
        let answers = self.found.options().map(|option| match option {
            (own, Some(word)) if own == name && word.contains(UNKNOWN) => Answer::Perhaps,
            (own, Some(word)) if own == name => Answer::from(word == value),
            // `-n4` is `-n 4`, and `-am x` holds `-m x`.
            (own, _) if name.len() == 2 && own.strip_prefix(name) == Some(value) => Answer::Yes,
            (own, word) => Answer::from(
                name.len() == 2
                    && !own.starts_with("--")
                    && own.ends_with(&name[1..])
                    && word == Some(value),
            ),
        });
        answers.fold(self.has_an_unknown_word(), Answer::max)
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

    fn leads_with(&self, wanted: &[Operand], found: &[Argument]) -> Answer {
        let Some((first, rest)) = wanted.split_first() else { return Answer::Yes };
        let is_it = |word: &str| {
            word == first.word || word.contains('/') && is_same_path(first.word, word, self.cwd)
        };
        let mut best = Answer::No;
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
                    return best.max(Answer::Perhaps);
                }
                Argument::Operand(word) if word.starts_with(UNKNOWN) => {
                    best = best.max(Answer::Perhaps)
                }
                Argument::Operand(_) if !first.is_of_a_set => break,
                Argument::Either { word, .. } if word.starts_with(UNKNOWN) => {
                    best = best.max(Answer::Perhaps)
                }
                Argument::Either { name, word } if is_it(word) => {
                    best = best.max(self.is_a_switch(name, first).min(then_the_rest()));
                }
                _ => {}
            }
        }
        best
    }

    /// For an option that no table knows, and that stands before this operand in the call.
    fn is_a_switch(&self, name: &str, operand: &Operand) -> Answer {
        if self.wanted.has_option(name) {
            Answer::Yes
        } else if operand.follows_an_option {
            Answer::No
        } else if name.starts_with("--")
            && !options::has_subcommands(self.found.program)
            && !operand.word.contains('/')
        {
            Answer::Perhaps
        } else {
            Answer::Yes
        }
    }
}

impl std::fmt::Display for Pattern {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.words.join(" "))
    }
}
