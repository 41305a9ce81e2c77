//! Turns a word as it is written into those that a program gets.

use super::parse::Walker;
use super::{Status, UNKNOWN};
use crate::model::transcript::REPO_DIR;
use brush_parser::ParserOptions;
use brush_parser::word::{self, Parameter, ParameterExpr, WordPiece, WordPieceWithSource};

/// A longer value is unknown, so that variables cannot multiply each other's size.
const MOST_VALUE_BYTES: usize = 16 << 10;

impl Walker {
    /// Removes quotes and expands what can be known, which may give several words.
    pub(super) fn word(&mut self, written: &str) -> Vec<String> {
        if !written.contains(['\'', '"', '\\', '$', '`']) {
            return expand_braces(written);
        }
        let mut words = vec![String::new()];
        match word::parse(written, &ParserOptions::default()) {
            Ok(pieces) => self.pieces(&pieces, false, &mut words),
            Err(_) => (self.script.opaque, words[0]) = (true, UNKNOWN.into()),
        }
        words.retain(|word| !word.is_empty() || written.contains(['\'', '"']));
        words
    }

    fn pieces(&mut self, pieces: &[WordPieceWithSource], quoted: bool, words: &mut Vec<String>) {
        for piece in pieces {
            let (text, splits) = match &piece.piece {
                WordPiece::Text(text) | WordPiece::SingleQuotedText(text) => (text.clone(), false),
                WordPiece::AnsiCQuotedText(text) => {
                    (text.replace("\\n", "\n").replace("\\t", "\t").replace("\\'", "'"), false)
                }
                WordPiece::EscapeSequence(text) => (text[1..].replace('\n', ""), false),
                WordPiece::DoubleQuotedSequence(inner)
                | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    self.pieces(inner, true, words);
                    continue;
                }
                WordPiece::TildeExpansion(_) => ("~".into(), false),
                WordPiece::ParameterExpansion(expansion) => (self.parameter(expansion), !quoted),
                WordPiece::CommandSubstitution(line)
                | WordPiece::BackquotedCommandSubstitution(line) => (self.substitute(line), false),
                WordPiece::ArithmeticExpression(_) => (UNKNOWN.into(), false),
            };
            let mut parts = text.split(|c: char| splits && c.is_whitespace());
            words.last_mut().expect("never empty").push_str(parts.next().unwrap_or_default());
            words.extend(parts.filter(|part| !part.is_empty()).map(str::to_owned));
        }
    }

    fn parameter(&mut self, expansion: &ParameterExpr) -> String {
        let name = match expansion {
            ParameterExpr::Parameter { parameter: Parameter::Named(name), .. } => name.clone(),
            ParameterExpr::Parameter { parameter: Parameter::Positional(n), .. } => n.to_string(),
            ParameterExpr::UseDefaultValues { default_value: Some(default), .. } => {
                self.nested(|walker| drop(walker.word(default)));
                return UNKNOWN.into();
            }
            _ => return UNKNOWN.into(),
        };
        match (self.shell.variables.get(&name), name.as_str()) {
            (Some(value), _) if value.len() < MOST_VALUE_BYTES => value.clone(),
            (None, "PWD") => crate::support::path::join(REPO_DIR, &self.shell.cwd),
            (None, "HOME") => "~".into(),
            (None, "TMPDIR") => "/tmp".into(),
            _ => UNKNOWN.into(),
        }
    }

    /// Runs the commands in a here-document whose delimiter is not quoted.
    pub(super) fn expand_here_document(&mut self, body: &str) {
        if !body.contains("$(") && !body.contains('`') {
            return;
        }
        match word::parse_heredoc(body, &ParserOptions::default()) {
            Ok(pieces) => self.pieces(&pieces, true, &mut vec![String::new()]),
            Err(_) => self.script.opaque = true,
        }
    }

    /// What `$(LINE)` comes to.
    fn substitute(&mut self, line: &str) -> String {
        self.subshell(|walker| walker.line(line, Status::Hidden));
        if let Some(body) = self.here_documents.printed_by(line) {
            return body.trim_end_matches('\n').into();
        }
        match line.trim() {
            "git branch --show-current" | "git rev-parse --abbrev-ref HEAD" => "HEAD".into(),
            "pwd" => crate::support::path::join(REPO_DIR, &self.shell.cwd),
            "git rev-parse --show-toplevel" => REPO_DIR.into(),
            line if line.starts_with("mktemp") => "/tmp/file".into(),
            _ => UNKNOWN.into(),
        }
    }
}

/// `docs/{a,b}.md` is two words.
fn expand_braces(word: &str) -> Vec<String> {
    let parts = word.split_once('{').and_then(|(head, rest)| Some((head, rest.split_once('}')?)));
    match parts {
        Some((head, (choices, tail))) if choices.contains(',') => {
            choices.split(',').map(|choice| format!("{head}{choice}{tail}")).collect()
        }
        _ => vec![word.to_owned()],
    }
}
