//! What the five decoders share: their result, and one reading of logs and errors.

use super::call::Call;
use crate::model::instructions::Host;
use crate::model::transcript::{Act, Cause, Ending, Event, LOST_SUB_AGENT, Refusal, Transcript};
use crate::sample::provider::blame;
use crate::support::text::static_regex;
use crate::support::{json, path, text};
use serde_json::Value;
use std::collections::BTreeSet;
use std::path::Path;

#[derive(Debug, Default)]
pub struct Decoded {
    /// Each with its time in milliseconds since 1970, where that is known.
    pub events: Vec<(Option<i64>, Event)>,
    pub session: Option<String>,
    pub models: BTreeSet<String>,
    pub gap: Option<String>,
    /// Says what was wrong with a log that events were taken from. Any event may then be missing.
    pub damage: Option<String>,
    /// How the CLI says that the turn ended; nothing if it never said.
    pub ending: Option<Ending>,
    /// A fault that it was still retrying when its stream stopped.
    pub trouble: Option<Ending>,
    /// A tool that no rule of the repository's denied.
    pub denied: Option<String>,
    /// Whether a tool was still running when its stream stopped.
    pub busy: bool,
}

pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// Milliseconds, or a date and time.
pub fn time(value: &Value) -> Option<i64> {
    value
        .as_i64()
        .or_else(|| Some(value.as_str()?.parse::<jiff::Timestamp>().ok()?.as_millisecond()))
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Text that is given as a string, or as parts with a `text` each.
pub fn words(content: &Value) -> String {
    content
        .as_str()
        .into_iter()
        .chain(items(content).iter().filter_map(|part| part["text"].as_str()))
        .collect()
}

pub fn exit_code(value: &Value) -> Option<i32> {
    value.as_i64()?.try_into().ok()
}

/// The number that follows the last `label` in a tool's output.
pub fn number_after(label: &str, text: &str) -> Option<i32> {
    text.rsplit_once(label)?.1.split(|c: char| !c.is_ascii_digit() && c != '-').next()?.parse().ok()
}

impl Decoded {
    pub fn push(&mut self, at: Option<i64>, act: Act) {
        if !matches!(&act, Act::Say(text) if text.trim().is_empty()) {
            self.events.push((at, act.into()));
        }
    }

    pub fn model(&mut self, name: &Value) {
        self.models.extend(name.as_str().filter(|name| !name.starts_with('<')).map(Into::into));
    }

    /// Adds a call that may have been refused.
    pub fn call(
        &mut self,
        refusal: Option<Refusal>,
        at: Option<i64>,
        call: Call,
        mcp_servers: &[String],
    ) {
        let call = Call { ok: call.ok && refusal.is_none(), ..call };
        let events = call.events(mcp_servers).into_iter();
        self.events.extend(events.map(|event| (at, Event { refusal, ..event })));
    }

    pub fn lose_a_sub_agent(&mut self) {
        self.gap.get_or_insert(LOST_SUB_AGENT.into());
    }

    /// Whether the model did or said anything.
    pub fn has_reached_the_model(&self) -> bool {
        self.events.iter().any(|(_, event)| !matches!(event.act, Act::User(_)))
    }

    /// Puts a sub-agent's events among its parent's.
    pub fn sort(&mut self) {
        self.events.sort_by_key(|(at, _)| *at);
    }

    /// Adds the events of the turn that began at `began`, `offset` seconds into the sample.
    pub fn add_to(&mut self, transcript: &mut Transcript, began: i64, offset: f64) {
        let own = self.events.drain(..).filter(|(at, event)| {
            at.is_none_or(|at| at >= began) && !matches!(event.act, Act::User(_))
        });
        let seconds = |at: i64| ((offset * 1e3).round() + at.saturating_sub(began) as f64) / 1e3;
        transcript.events.extend(own.map(|(at, event)| Event { at: at.map(seconds), ..event }));
        transcript.models.append(&mut self.models);
        transcript.gap = transcript.gap.take().or(self.gap.take());
    }
}

/// Reads the cause out of a CLI's error, which often gives its status only in words.
pub fn failure(status: Option<i64>, message: &str, otherwise: Cause) -> Ending {
    static_regex!(STATUS, r#"(?i)(status|http|error|code)[":= ]+([45]\d\d)\b"#);
    let status = status.or_else(|| STATUS.captures(message)?[2].parse().ok());
    let status = status.and_then(|status| u16::try_from(status).ok());
    let cause = blame::cause(status, message).unwrap_or(otherwise);
    Ending::error(cause, text::excerpt(message, 600))
}

/// One line of a stream or a log as an event, or `None` if it is no JSON object.
pub fn event(line: &[u8]) -> Option<Value> {
    json::parse(text::lossy(line).trim()).ok().filter(Value::is_object)
}

/// The session logs that a CLI left in its throwaway home.
#[derive(Default)]
pub struct SessionLogs {
    /// The events of each log.
    pub files: Vec<Vec<Value>>,
    /// Says what was wrong, if a file or a line could not be read.
    pub damage: Option<String>,
}

impl SessionLogs {
    /// Reads those below one folder of the home. Links are not followed out of it.
    pub fn read(home: &Path, folder: &str) -> Self {
        let mut logs = Self::default();
        let dir = home.join(folder);
        if !path::is_real(&dir) {
            return logs;
        }
        for entry in walkdir::WalkDir::new(dir).sort_by_file_name() {
            if let Err(error) = entry.map_err(Into::into).and_then(|entry| logs.add(&entry)) {
                logs.damage = Some(format!("the agent's session log cannot be read: {error}"));
            }
        }
        logs
    }

    fn add(&mut self, entry: &walkdir::DirEntry) -> std::io::Result<()> {
        if !entry.file_type().is_file() || entry.path().extension() != Some("jsonl".as_ref()) {
            return Ok(());
        }
        let mut events = Vec::new();
        for line in std::fs::read(entry.path())?.split(|byte| *byte == b'\n') {
            match event(line) {
                Some(event) => events.push(event),
                None if line.trim_ascii().is_empty() => {}
                None => self.damage = Some("a line of the agent's session log is damaged".into()),
            }
        }
        self.files.push(events);
        Ok(())
    }
}

pub fn settings_file(repo: &Path, name: &str) -> Option<String> {
    let file = repo
        .join(name)
        .canonicalize()
        .ok()
        .filter(|real| real.starts_with(repo) && real.is_file())?;
    text::read(&file, name).ok()
}

/// The MCP servers that the repository declares, longest name first.
pub fn mcp_servers(repo: &Path) -> Vec<String> {
    let files: BTreeSet<&str> =
        Host::built_in().iter().flat_map(|host| host.mcp).copied().collect();
    let settings: Vec<Value> =
        files.iter().filter_map(|name| json5::from_str(&settings_file(repo, name)?).ok()).collect();
    let tables = settings
        .iter()
        .flat_map(|settings| [&settings["mcpServers"], &settings["mcp"]])
        .filter_map(Value::as_object);
    let mut names: Vec<String> = tables.flat_map(|table| table.keys().cloned()).collect();
    names.sort_by_key(|name| std::cmp::Reverse(name.len()));
    names
}
