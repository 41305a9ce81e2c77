//! What reaches Claude Code's model from the user's side: prompts, slash commands, attached files
//! and preloaded skills. Much that is logged as the user's was written by Claude Code itself.

use super::decoded::{Decoded, items, string, time, words};
use crate::model::transcript::{Act, Event};
use crate::support::text::static_regex;
use serde_json::{Value, json};

// Claude Code wraps its own text in these tags. Any other tag may be the user's, as in `<Banner>`.
static_regex!(
    OWN_TAG,
    [
        r"^<(system-reminder|task-notification|user-memory-input|ide_[a-z_]+|[a-z-]+-hook",
        r"local-command-[a-z]+|command-(?:name|message|args|contents)|bash-(?:input|stdout|stderr)",
        r"(?:teammate|agent|cross-session)-message)[ >]",
    ]
    .join("|")
);

#[derive(Default)]
pub struct UserSide {
    /// What the user typed last, if it may yet prove to be built in, as `/clear` is.
    command: Option<SlashCommand>,
}

struct SlashCommand {
    name: String,
    arguments: String,
    at: Option<i64>,
}

impl UserSide {
    /// Takes in a line of the type `user`. `is_main` is false for a sub-agent's.
    pub fn message(&mut self, line: &Value, is_main: bool, decoded: &mut Decoded) {
        let (at, content) = (time(&line["timestamp"]), &line["message"]["content"]);
        let whole = words(content);
        let command = within_tag("command-name", &whole).filter(|_| whole.starts_with("<command-"));
        let command = command.map(|name| name.trim_start_matches('/').to_owned());
        match command {
            Some(name) if !is_main || whole.contains("<skill-format>") => {
                give(Act::Skill { name, with: None, ok: true }, at, decoded)
            }
            Some(name) => {
                let arguments = within_tag("command-args", &whole).unwrap_or_default().into();
                self.command = Some(SlashCommand { name, arguments, at });
            }
            None if !is_main => {}
            None if whole.starts_with("<local-command-std") => self.command = None,
            None if is_from_a_person(line) => self.prompt(content, at, decoded),
            None if !OWN_TAG.is_match(&whole) => self.confirm_the_command(decoded),
            None => {}
        }
    }

    /// Takes in a line of the type `attachment`, which only logs have.
    pub fn attachment(&mut self, line: &Value, is_main: bool, decoded: &mut Decoded) {
        let (at, attachment) = (time(&line["timestamp"]), &line["attachment"]);
        let files = match string(&attachment["type"]) {
            "file" | "already_read_file" | "selected_lines_in_ide" => vec![&attachment["filename"]],
            "nested_memory" => vec![&attachment["path"]],
            "instructions" => items(&attachment["files"]).iter().map(|it| &it["path"]).collect(),
            "invoked_skills" => {
                for name in items(&attachment["skills"]).iter().map(|it| string(&it["name"])) {
                    give(Act::Skill { name: name.into(), with: None, ok: true }, at, decoded);
                }
                return;
            }
            // The user sent this while the agent was working.
            "queued_command" if is_main && is_from_a_person(attachment) => {
                if matches!(attachment["commandMode"].as_str(), None | Some("prompt")) {
                    self.prompt(&attachment["prompt"], at, decoded);
                }
                return;
            }
            _ => return,
        };
        for file in files.into_iter().filter_map(Value::as_str) {
            give(Act::Read { path: file.into(), ok: true }, at, decoded);
        }
    }

    /// Records the last slash command as a prompt and a skill, now that it has reached the model.
    pub fn confirm_the_command(&mut self, decoded: &mut Decoded) {
        let Some(SlashCommand { name, arguments, at }) = self.command.take() else { return };
        decoded.push(at, Act::User(format!("/{name} {arguments}").trim_end().into()));
        let with = (!arguments.is_empty()).then(|| json!({ "skill": name, "args": arguments }));
        decoded.push(at, Act::Skill { name, with, ok: true });
    }

    fn prompt(&mut self, content: &Value, at: Option<i64>, decoded: &mut Decoded) {
        let parts = items(content).iter().filter_map(|part| part["text"].as_str());
        let mut typed: Vec<&str> =
            content.as_str().into_iter().chain(parts).map(without_own_text).collect();
        typed.retain(|part| !part.is_empty() && !part.starts_with("[Request interrupted"));
        if !typed.is_empty() {
            self.command = None;
            decoded.push(at, Act::User(typed.join("\n")));
        }
    }
}

fn give(act: Act, at: Option<i64>, decoded: &mut Decoded) {
    decoded.events.push((at, Event::given(act)));
}

fn is_from_a_person(message: &Value) -> bool {
    let is_marked =
        ["isMeta", "isSynthetic", "isCompactSummary"].iter().any(|it| message[it] == true);
    !is_marked && matches!(message["origin"]["kind"].as_str(), None | Some("human"))
}

fn within_tag<'a>(tag: &str, text: &'a str) -> Option<&'a str> {
    Some(text.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0.trim())
}

/// Takes off the blocks that Claude Code put before what the user typed.
fn without_own_text(text: &str) -> &str {
    let mut rest = text.trim();
    while let Some(tag) = OWN_TAG.captures(rest) {
        let after = rest.split_once(&format!("</{}>", &tag[1]));
        // Nothing that follows a notification is the user's.
        rest = match after {
            Some((_, after)) if &tag[1] != "task-notification" => after.trim_start(),
            _ => "",
        };
    }
    rest
}
