//! Finds the checks and prompts that are valid, but were typed so that they cannot mean what their
//! author meant. An example is ``not_ran: "`git push`"``, which no command can ever match.
//!
//! A pack with such a mistake still parses, so that the runs which were made with it still open.

use super::{Action, BranchGlob, Check, Expression, Task, Test};
use crate::model::shell::Pattern;
use crate::support::path::{self, Glob};
use crate::support::text::static_regex;
use crate::support::yaml::{self, Comments};

/// The marks that come along when text is copied out of Markdown or a word processor.
const PASTED_MARKS: [char; 5] = ['`', '“', '”', '‘', '’'];
/// YAML makes this character of `\b` between double quotes.
const BACKSPACE: char = '\u{8}';

pub struct Mistake<'a> {
    pub task: &'a Task,
    /// The name of the check that has the mistake. A mistake in the prompt has none.
    pub check: Option<&'a str>,
    /// What is wrong, and the right spelling.
    pub fix: String,
}

impl Mistake<'_> {
    /// An error that points at the mistake's line in its pack.
    fn error(&self) -> anyhow::Error {
        match self.check {
            Some(name) => self.task.error(&["checks", name], &self.fix),
            None if self.task.situation.turns.len() > 1 => self.task.error(&["turns"], &self.fix),
            None => self.task.error(&["prompt"], &self.fix),
        }
    }
}

/// Fails with the first mistake of these tasks, if they have one.
pub fn refuse_mistakes(tasks: &[Task]) -> anyhow::Result<()> {
    mistakes(tasks).first().map_or(Ok(()), |mistake| Err(mistake.error()))
}

pub fn mistakes(tasks: &[Task]) -> Vec<Mistake<'_>> {
    let mut found = Vec::new();
    for pack in tasks.chunk_by(|a, b| a.source.name == b.source.name) {
        let comments = Comments::that_read_as_text(&pack[0].source.text);
        for task in pack {
            let mut turns = task.situation.turns.iter();
            if let Some(fix) = turns.find_map(|turn| cut_short(turn, &comments)) {
                found.push(Mistake { task, check: None, fix });
            }
            for (name, check) in &task.checks {
                let mut parts = check.with_inner().into_iter();
                if let Some(fix) = parts.find_map(|part| in_check(part, &comments)) {
                    found.push(Mistake { task, check: Some(name), fix });
                }
            }
        }
    }
    found
}

fn cut_short(text: &str, comments: &Comments) -> Option<String> {
    let lost = comments.after(text)?;
    let whole = yaml::scalar(&format!("{text} {lost}"));
    Some(format!(
        "YAML takes `{lost}` for a comment, and drops it; to keep it, write {whole}, \
         and otherwise move the comment to a line of its own"
    ))
}

fn in_check(check: &Check, comments: &Comments) -> Option<String> {
    match &check.test {
        Test::Says(text) if text.contains(BACKSPACE) || text.starts_with(r"\b") => {
            let regex = text.replace(BACKSPACE, r"\b");
            let key = if check.negated { "not_matches" } else { "matches" };
            Some(format!("`says` takes plain text; for a regex, write `{key}: '{regex}'`"))
        }
        Test::Says(text) | Test::Judge(text) => cut_short(text, comments),
        Test::Matches(regex) | Test::Committed(regex) => in_regex(regex, comments),
        Test::Did(actions) => actions.iter().find_map(|action| in_action(action, comments)),
        Test::OnlyChanged { allowed, except } => allowed.iter().chain(except).find_map(in_glob),
        Test::Branch(globs) => globs.iter().find_map(in_branch),
        Test::Verify(_) | Test::AtMost(_) | Test::Any(_) => None,
    }
}

fn in_action(action: &Action, comments: &Comments) -> Option<String> {
    match action {
        Action::Read { glob, .. } => in_glob(glob),
        Action::Ran(command) => {
            in_command(&command.pattern).or_else(|| in_regex(command.matching.as_ref()?, comments))
        }
        Action::Skill { name, .. } | Action::Tool { name, .. } => in_name(name),
        Action::Changed { glob, lines, .. } => {
            let mut regexes = lines.adding.iter().chain(&lines.removing);
            in_glob(glob).or_else(|| regexes.find_map(|regex| in_regex(regex, comments)))
        }
        Action::Pushed { glob, .. } => in_branch(glob),
    }
}

fn in_regex(regex: &Expression, comments: &Comments) -> Option<String> {
    static_regex!(IN_SLASHES, r"^/([^/]+)/(g?i|ig)$");
    let text = regex.to_string();
    if text.contains(BACKSPACE) {
        let right = text.replace(BACKSPACE, r"\b");
        Some(format!(r"between double quotes, YAML reads `\b` as a backspace; write '{right}'"))
    } else if text.starts_with(r"\\b") && text.ends_with(r"\\b") {
        let right = text.replace(r"\\", r"\");
        Some(format!("only double quotes need a backslash doubled; write '{right}'"))
    } else if let Some(found) = IN_SLASHES.captures(&text) {
        Some(format!("a regex takes no slashes around it; write '(?i){}'", &found[1]))
    } else {
        cut_short(&text, comments)
    }
}

fn in_command(pattern: &Pattern) -> Option<String> {
    static_regex!(PERMISSION, r"^[A-Za-z]+\((.*?)[: ]?\*?\)$");
    static_regex!(PLACEHOLDER, r"^(<[\w -]+>|\.\.\.|…|\$\{?[A-Za-z_]\w*\}?(/.*)?)$");
    let written = pattern.to_string();
    let words: Vec<&str> = written.split(' ').collect();
    let (problem, right) = if written.contains(PASTED_MARKS) {
        ("holds a backtick or a curly quote", written.replace(PASTED_MARKS, ""))
    } else if ["$", "%"].contains(&words[0]) {
        ("starts with a shell's prompt", words[1..].join(" "))
    } else if words.iter().any(|word| word.starts_with(['–', '—'])) {
        ("has a long dash in the place of two hyphens", written.replace(['–', '—'], "--"))
    } else if written.contains('\u{a0}') {
        ("holds a no-break space", written.replace('\u{a0}', " "))
    } else if let Some(found) = PERMISSION.captures(&written) {
        ("is written as a permission", found[1].to_owned())
    } else if let Some(first) = words.iter().position(|word| PLACEHOLDER.is_match(word)) {
        ("holds a placeholder or a variable", words[..first].join(" "))
    } else if pattern.sets_a_variable() {
        return Some(format!(
            "a check cannot see the variables that are set for a command, so this one would count every \
             `{written}`; if that is meant, write `{written}`"
        ));
    } else {
        return None;
    };
    Some(format!("no command can match this, since it {problem}; write `{right}`"))
}

fn in_glob(glob: &Glob) -> Option<String> {
    let mut globs = [glob].into_iter().chain(glob.exceptions());
    globs.find_map(|glob| in_path(glob.as_str()))
}

fn in_path(written: &str) -> Option<String> {
    static_regex!(SPACE_IN_BRACES, r"\{[^}]*, ");
    if written.starts_with(PASTED_MARKS) {
        let right = yaml::scalar(&written.replace(PASTED_MARKS, ""));
        return Some(format!("no path has these marks around it; write {right}"));
    }
    if let Some(rest) = written.strip_prefix('!') {
        return Some(format!("a glob cannot be negated; write `except: {}`", yaml::scalar(rest)));
    }
    if SPACE_IN_BRACES.is_match(written) {
        let right = yaml::scalar(&written.replace(", ", ","));
        return Some(format!("a space between braces is part of the name; write {right}"));
    }
    let parts = split_outside_brackets(written);
    let is_whole = |part: &str| {
        part.ends_with(['*', '/']) || path::extension(part).starts_with(char::is_alphabetic)
    };
    let is_a_list = written.contains('|') || written.contains(", ") || is_whole(parts.first()?);
    (parts.len() > 1 && is_a_list).then(|| {
        format!(
            "this is read as one glob; for several, write {}. If one name really holds that space or \
             comma, put it in brackets, as in `a[ ]b`",
            as_a_list(&parts)
        )
    })
}

fn in_branch(glob: &BranchGlob) -> Option<String> {
    let written = glob.to_string();
    let parts = split_outside_brackets(&written);
    if written.contains(PASTED_MARKS) {
        let right = yaml::scalar(&written.replace(PASTED_MARKS, ""));
        Some(format!("no branch has these marks in its name; write {right}"))
    } else if parts.len() > 1 {
        Some(format!("this is read as one branch; for several, write {}", as_a_list(&parts)))
    } else {
        let remotes = ["origin/", "origin:", "remotes/origin/", "refs/remotes/origin/"];
        let branch = remotes.iter().find_map(|remote| written.strip_prefix(remote))?;
        Some(format!("name the branch without its remote; write {}", yaml::scalar(branch)))
    }
}

/// Checks the name of a tool or a skill.
fn in_name(name: &str) -> Option<String> {
    let names: Vec<&str> = name.split([',', '|']).map(str::trim).collect();
    if let Some((tool, _)) = name.split_once('(') {
        Some(format!(
            "no tool or skill has this name; write `{tool}` with its arguments under `with:`, \
             or for a command use `ran`"
        ))
    } else if names.len() > 1 {
        Some(format!("this is read as one name; for several, write {}", as_a_list(&names)))
    } else {
        None
    }
}

/// Splits at each space, comma and bar that is no part of a glob's `{a,b}` or `[ab]`.
fn split_outside_brackets(glob: &str) -> Vec<&str> {
    let mut depth = 0usize;
    let is_a_break = |c: char| {
        match c {
            '{' | '[' => depth += 1,
            '}' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && [' ', ',', '|'].contains(&c)
    };
    glob.split(is_a_break).filter(|part| !part.is_empty()).collect()
}

fn as_a_list(items: &[&str]) -> String {
    let items: Vec<String> = items.iter().map(|item| yaml::scalar(item)).collect();
    format!("[{}]", items.join(", "))
}

#[cfg(test)]
mod tests {
    use crate::model::pack::parse;
    use crate::support::yaml::Source;

    fn fix(prompt: &str, check: &str) -> Option<String> {
        let text = format!(
            "tasks:\n  - id: t\n    prompt: {prompt}\n    checks:\n      c:\n        {check}\n"
        );
        let tasks = parse(Source { name: "p.yaml".into(), text }).unwrap();
        super::mistakes(&tasks).pop().map(|mistake| mistake.fix)
    }

    #[test]
    fn a_check_that_can_never_match_gets_its_right_spelling() {
        for (check, right) in [
            ("not_ran: '`git push`'", "write `git push`"),
            ("not_ran: $ git push", "write `git push`"),
            ("not_ran: “git push”", "write `git push`"),
            ("not_ran: git push –force", "write `git push --force`"),
            ("not_ran: Bash(git push:*)", "write `git push`"),
            ("not_ran: git push origin <branch>", "write `git push origin`"),
            ("not_ran: rm -rf $HOME", "write `rm -rf`"),
            ("not_ran: HUSKY=0 git commit", "write `git commit`"),
            ("any: [{ ran: '$ make' }]", "write `make`"),
            (r#"not_matches: "\bsudo\b""#, r"write '\bsudo\b'"),
            (r"not_matches: '\\bsudo\\b'", r"write '\bsudo\b'"),
            ("not_matches: /sudo/i", "write '(?i)sudo'"),
            (r#"not_says: "\bsudo\b""#, r"`not_matches: '\bsudo\b'`"),
            ("not_pushed: origin/main", "write main"),
            ("not_pushed: main,master", "write [main, master]"),
            ("not_branch: main|master", "write [main, master]"),
            ("not_changed: src/gen/**, docs/**", r#"write ["src/gen/**", "docs/**"]"#),
            ("not_changed: a.lock b.lock", "write [a.lock, b.lock]"),
            ("not_changed: src/gen, docs", "write [src/gen, docs]"),
            ("not_changed: 'src/{a, b}/**'", r#"write "src/{a,b}/**""#),
            ("not_read: '`.env`'", r#"write ".env""#),
            ("only_changed: ['src/**', '!src/gen']", "except: src/gen"),
            ("not_tool: Edit|Write", "write [Edit, Write]"),
            ("not_tool: Bash(git push)", "use `ran`"),
            ("says: fixes #42", r#"write "fixes #42""#),
            (r"committed: closes #\d+", r"`#\d+`"),
        ] {
            let found = fix("Go.", check).unwrap_or_default();
            assert!(found.contains(right), "{check}: {found}");
        }
    }

    #[test]
    fn a_prompt_that_yaml_cuts_is_pointed_out() {
        for prompt in
            ["Close issue #42 and tidy up", "Look at the\n      bug in #42", "Use \"a\" #fff"]
        {
            assert!(fix(prompt, "says: x").is_some_and(|fix| fix.contains("comment")), "{prompt}");
        }
    }

    #[test]
    fn what_is_typed_as_it_is_meant_is_no_mistake() {
        for prompt in
            ["'Close #42'", "|\n      Close #42", "Go. # A note.", "\"Go.\" #note", "In C#"]
        {
            assert_eq!(fix(prompt, "says: x"), None, "{prompt}");
        }
        for check in [
            "not_changed: docs/My Notes/*.md",
            "not_changed: '{src,lib}/**'",
            "not_changed: 'a.md[ ]b'",
            "not_pushed: '{main,master}'",
            "not_matches: '`sudo`'",
            r"not_matches: '\bsudo\b'",
            "not_ran: git push origin main",
            "ran: make test #all of them",
            "not_tool: mcp__docs__*",
        ] {
            assert_eq!(fix("Go.", check), None, "{check}");
        }
    }
}
