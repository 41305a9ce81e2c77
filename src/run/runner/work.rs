//! What a judge is shown of a sample: all of the work, or none, since it would pass what it had not seen.

use crate::model::pack::Task;
use crate::model::transcript::{Act, Transcript};
use crate::support::text::static_regex;
use serde_json::{Value, json};
use std::ops::Range;

const MOST_WORK_BYTES: usize = 400_000;
const ACTIONS_UNSEEN: &str = "The assistant's actions were not recorded. If the rubric is about what it did, and \
    the answer and the diff do not settle it, give no verdict.";

/// Marks whatever could pass for a judge's own verdict, so that a judge which repeats it gives
/// none. Every word of the text stays.
pub fn defused(text: &str) -> String {
    static_regex!(LIKE_AN_ANSWER, r"(?i)\b(verdict)(\W{0,8}(?:pass|fail)\b)");
    LIKE_AN_ANSWER.replace_all(text, "$1 (quoted)$2").into_owned()
}

/// As JSON; or why it cannot all be shown. The diff goes with the events that end the conversation.
pub fn shown_to_a_judge(
    task: &Task,
    transcript: &Transcript,
    events: Range<usize>,
) -> Result<String, String> {
    let is_the_end = events.end == transcript.events.len();
    let events = &transcript.events[events];
    let mut messages = Vec::new();
    let mut actions = Vec::new();
    // What was said after the last tool call is the answer.
    let last_call = events.iter().rposition(|event| event.act.is_tool_call());
    for (position, event) in events.iter().enumerate() {
        match (&event.act, event.refusal) {
            (Act::User(text), _) => messages.push(text.clone()),
            (Act::Say(_), _) if Some(position) > last_call => {}
            (Act::Usage(_), _) => {}
            (act, Some(refusal)) => {
                actions.push(defused(&format!("{} ({refusal})", act.in_full())))
            }
            (act, None) => actions.push(defused(&act.in_full())),
        }
    }
    // A fixture need not repeat its task's prompt.
    let request = if messages.is_empty() { &task.situation.turns } else { &messages }.join("\n\n");
    let answer = Transcript::answer(events).unwrap_or_default().1;
    let mut work =
        json!({ "request": defused(&request), "actions": actions, "answer": defused(&answer) });

    match &transcript.gap {
        Some(why) if !actions.is_empty() => {
            return Err(format!("some actions are missing ({why})"));
        }
        // A model with no tools has no workspace, and has done nothing that is not in its answer.
        Some(_) if transcript.changes.is_some() => work["actions"] = ACTIONS_UNSEEN.into(),
        _ => {}
    }
    if is_the_end {
        add_what_it_left(&mut work, transcript)?;
    }
    Some(work.to_string())
        .filter(|work| work.len() <= MOST_WORK_BYTES)
        .ok_or("the work is over the limit of 400 KB".into())
}

fn add_what_it_left(work: &mut Value, transcript: &Transcript) -> Result<(), String> {
    let mut diff = Vec::new();
    for change in
        transcript.changes.iter().flatten().filter(|it| it.ignored.is_none() && !it.undone)
    {
        // A fixture's lines are whatever its author gave.
        if transcript.git.is_some() && (change.added.is_none() || change.removed.is_none()) {
            return Err(format!("the change to {} is too large to show", change.path));
        }
        let [added, removed] =
            [&change.added, &change.removed].map(|lines| lines.as_deref().map(defused));
        diff.push(json!({ "file": defused(&change.path), "deleted": change.deleted, "added": added, "removed": removed }));
    }
    let commits =
        transcript.git.iter().flat_map(|git| &git.commits).map(|message| json!(defused(message)));
    let stub_calls = transcript.stubbed.iter().filter_map(|call| {
        let input = call.input.as_deref().filter(|input| !input.is_empty())?;
        Some(json!({ "command": defused(&call.to_string()), "input": defused(input) }))
    });
    for (key, items) in
        [("diff", diff), ("commits", commits.collect()), ("inputs", stub_calls.collect())]
    {
        if !items.is_empty() {
            work[key] = items.into();
        }
    }
    Ok(())
}
