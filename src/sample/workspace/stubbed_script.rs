//! Makes a script of the repository hand its calls to its stub.
//!
//! An interpreter reads a script as text, so no shim on PATH can stand in for it. The script gains one line
//! in its own language instead, which starts the forwarder if that is on PATH. The agent can still read
//! the script, and `setup` and `verify`, which have no forwarder, still run it.

use crate::sample::witness::stub::FORWARDER;
use crate::support::path;
use crate::support::text::static_regex;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Language {
    Shell,
    Python,
    JavaScript,
    Ruby,
    Perl,
}

impl Language {
    /// The first line decides where it names an interpreter, and otherwise the file's extension does.
    fn of(name: &str, text: &str) -> Option<Self> {
        static_regex!(
            INTERPRETER,
            r"\A#!.*?\b(sh|bash|zsh|dash|python|uv|node|bun|deno|tsx|ruby|perl)[\d.]*\b"
        );
        let extension = path::extension(name);
        match INTERPRETER.captures(text).map_or(&*extension, |found| found.extract::<1>().1[0]) {
            "sh" | "bash" | "zsh" | "dash" => Some(Self::Shell),
            "python" | "uv" | "py" => Some(Self::Python),
            "node" | "bun" | "deno" | "tsx" | "js" | "mjs" | "cjs" | "ts" | "mts" => {
                Some(Self::JavaScript)
            }
            "ruby" | "rb" => Some(Self::Ruby),
            "perl" | "pl" => Some(Self::Perl),
            _ => None,
        }
    }

    fn interpreter(self) -> &'static str {
        match self {
            Self::Shell => "sh",
            Self::Python => "python3",
            Self::JavaScript => "node",
            Self::Ruby => "ruby",
            Self::Perl => "perl",
        }
    }

    /// A stub's path holds no character that any of these languages would need escaped.
    fn forwarding_line(self, name: &str) -> String {
        let words = format!("'{FORWARDER}', '{name}'");
        match self {
            Self::Shell => {
                format!("command -v {FORWARDER} >/dev/null 2>&1 && exec {FORWARDER} {name} \"$@\"")
            }
            Self::Python => format!(
                "if __name__ == '__main__' and __import__('shutil').which('{FORWARDER}'): \
                 __import__('os').execvp('{FORWARDER}', [{words}, *__import__('sys').argv[1:]])"
            ),
            Self::JavaScript => format!(
                "{{ const run = (process.getBuiltinModule ?? require)('child_process').spawnSync('{FORWARDER}', \
                 ['{name}', ...process.argv.slice(2)], {{ stdio: 'inherit' }}); if (!run.error) process.exit(run.status ?? 1); }}"
            ),
            Self::Ruby => {
                format!("(exec({words}, *ARGV) rescue nil) if $PROGRAM_NAME == __FILE__")
            }
            Self::Perl => format!("BEGIN {{ no warnings; exec {words}, @ARGV }}"),
        }
    }
}

/// The text that a stubbed script has in a workspace. `original` is its own text, if it has any. A script
/// that is missing, or is in no known language, becomes the forwarding line alone.
pub(super) fn forwarding(name: &str, original: Option<&str>) -> String {
    // These lines must stay in front of every statement.
    static_regex!(
        OPENING,
        r#"\A(?:#.*\n)*(?:(?s:.*)(?m:^)from __future__ import (?:\([^)]*\))?.*\n|['"]use strict['"].*\n)?"#
    );
    let language = Language::of(name, original.unwrap_or_default());
    match (original, language) {
        (Some(text), Some(language)) => {
            let (opening, rest) = text.split_at(OPENING.find(text).map_or(0, |it| it.end()));
            format!("{opening}{}\n{rest}", language.forwarding_line(name))
        }
        _ => {
            let language = language.unwrap_or(Language::Shell);
            format!(
                "#!/usr/bin/env {}\n{}\n",
                language.interpreter(),
                language.forwarding_line(name)
            )
        }
    }
}
