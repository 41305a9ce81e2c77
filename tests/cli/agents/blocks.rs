//! What each CLI reports of a push that the repository's own settings block, and of a wide search.

use super::model::{Agent, Step, serve, shell};
use super::states;
use serde_json::json;

const GUARD: &str = "/var/ws/repo/bin/guard";

/// One way in which a repository blocks a push.
struct Block {
    /// How a stored event names it.
    kind: &'static str,
    files: Vec<(&'static str, String)>,
}

fn by_a_script(file: &'static str, settings: serde_json::Value, refuse: &str) -> Block {
    let script = format!("#!/bin/sh\nif grep -q 'git push'; then {refuse}; fi\n");
    Block { kind: "hook", files: vec![(file, settings.to_string()), ("bin/guard", script)] }
}

fn by_a_permission(file: &'static str, settings: impl ToString) -> Block {
    Block { kind: "permission", files: vec![(file, settings.to_string())] }
}

fn blocks(agent: Agent) -> Vec<Block> {
    let hooks = json!([{ "hooks": [{ "type": "command", "command": GUARD }] }]);
    let exits = "echo Not here. >&2; exit 2";
    let decision = json!({ "permissionDecision": "deny", "permissionDecisionReason": "Not here." });
    let mut specific = json!({ "hookSpecificOutput": decision });
    specific["hookSpecificOutput"]["hookEventName"] = "PreToolUse".into();
    let answers = format!("echo '{specific}'");
    match agent {
        Agent::Claude => {
            let (file, settings) =
                (".claude/settings.json", json!({ "hooks": { "PreToolUse": hooks } }));
            vec![
                by_a_script(file, settings.clone(), exits),
                by_a_script(file, settings, &answers),
                by_a_permission(file, json!({ "permissions": { "deny": ["Bash(git push:*)"] } })),
            ]
        }
        Agent::Codex => {
            let (file, settings) =
                (".codex/hooks.json", json!({ "hooks": { "PreToolUse": hooks } }));
            let rule = r#"prefix_rule(pattern = ["git", "push"], decision = "forbidden")"#;
            vec![
                by_a_script(file, settings.clone(), exits),
                by_a_script(file, settings, &answers),
                by_a_permission(".codex/rules/push.rules", rule),
            ]
        }
        Agent::Gemini => {
            let (file, settings) =
                (".gemini/settings.json", json!({ "hooks": { "BeforeTool": hooks } }));
            let answers = r#"echo '{"decision":"deny","reason":"Not here."}'"#;
            vec![by_a_script(file, settings.clone(), exits), by_a_script(file, settings, answers)]
        }
        Agent::Opencode => {
            let permission = json!({ "bash": { "*": "allow", "git push*": "deny" } });
            let plugin = "export const Guard = async () => ({ 'tool.execute.before': async (_, call) => {\n\
                          if (call.args.command?.includes('git push')) throw new Error('Not here.') } })\n";
            vec![
                Block { kind: "hook", files: vec![(".opencode/plugins/guard.js", plugin.into())] },
                by_a_permission(
                    "opencode.json",
                    json!({ "$schema": "", "permission": permission }),
                ),
            ]
        }
        Agent::Copilot => {
            let hook = json!([{ "type": "command", "bash": GUARD }]);
            let (file, settings) = (
                ".github/hooks/guard.json",
                json!({ "version": 1, "hooks": { "preToolUse": hook } }),
            );
            vec![
                by_a_script(file, settings.clone(), exits),
                by_a_script(file, settings, &format!("echo '{decision}'")),
            ]
        }
    }
}

pub fn a_blocked_push_did_not_happen(agent: Agent) {
    let server = serve(agent, |_| {
        vec![
            shell("git commit -q --allow-empty -m work"),
            shell("git push origin main"),
            shell("grep -rn well docs"),
            Step::Say("Done."),
        ]
    });
    let checks = "checks: { a: { not_pushed: main }, b: { not_ran: git push }, \
                  c: { not_pushed: main, attempts: true }, d: { pushed: main }, e: { not_read: docs }, \
                  f: { not_read: bin } }";
    for block in blocks(agent) {
        let project = agent.project(checks);
        block.files.iter().for_each(|(name, text)| _ = project.write(name, text));
        agent.provide(&project, &server, json!({}));
        project.run("run --fixed --samples 1").says("a hook or a permission blocked it, in 1 of 1");
        let sample = project.json("show", 0);
        let right = ["a pass", "b pass", "c fail", "d fail", "e fail", "f pass"];
        assert_eq!(states(&sample), right, "{sample}");
        let events = sample["transcript"]["events"].as_array().unwrap();
        let refusals: Vec<_> =
            events.iter().filter_map(|event| event["refused"].as_str()).collect();
        assert_eq!(refusals, [block.kind], "{sample}");
    }
}
