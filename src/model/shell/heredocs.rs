//! Takes the bodies of here-documents out of a line before it is parsed.
//!
//! They are data. Inside `$(...)` the parser would read their quotes and brackets as the shell's.

use crate::support::text::static_regex;

/// Stands before a body's number, in the body's place.
const MARK: char = '\u{2}';

static_regex!(OPENING, r#"(?:^|[^<])<<-?[ \t]*['"\\]?([A-Za-z_][\w-]*)"#);
static_regex!(
    PLAIN_CAT,
    r#"^\s*cat[ \t]*<<-?[ \t]*(['"\\]?)[\w-]+['"]?[ \t]*\n(\x02\d+)\n\s*[\w-]+\s*$"#
);

#[derive(Default)]
pub struct HereDocuments(Vec<String>);

impl HereDocuments {
    pub fn lift_out(&mut self, text: &str) -> String {
        let lines: Vec<&str> = text.split_inclusive('\n').collect();
        let mut kept = String::new();
        let mut next = 0;
        while let Some(line) = lines.get(next) {
            kept += line;
            next += 1;
            for opening in OPENING.captures_iter(line) {
                let rest = &lines[next..];
                let Some(length) = rest
                    .iter()
                    .position(|line| line.trim_start_matches('\t').trim_end() == &opening[1])
                else {
                    return kept + &rest.concat();
                };
                let body = self.body(&rest[..length].concat()).to_owned();
                kept += &format!("{MARK}{}\n{}", self.0.len(), rest[length]);
                self.0.push(body);
                next += length + 1;
            }
        }
        kept
    }

    /// The body that a mark stands for. Any other text is its own body.
    pub fn body<'a>(&'a self, text: &'a str) -> &'a str {
        let number = text.trim().strip_prefix(MARK).and_then(|number| number.parse::<usize>().ok());
        number.and_then(|number| self.0.get(number)).map_or(text, String::as_str)
    }

    /// What a line prints, if it is only a `cat` of a here-document with nothing to expand.
    pub fn printed_by<'a>(&'a self, line: &'a str) -> Option<&'a str> {
        let found = PLAIN_CAT.captures(line)?;
        let is_quoted = !found[1].is_empty();
        Some(self.body(found.get(2)?.as_str()))
            .filter(|body| is_quoted || !body.contains(['$', '`']))
    }
}
