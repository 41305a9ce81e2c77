//! Which files are hooks, and so belong to an arm.

use crate::project::{Project, SAYS_YES, sandbox_flag};
use serde_json::{Value, json};

fn grouped(command: &str) -> String {
    let hooks =
        json!([{ "matcher": "Bash", "hooks": [{ "type": "command", "command": command }] }]);
    json!({ "hooks": { "PreToolUse": hooks } }).to_string()
}

/// Writes the files, edits those named in `edited`, and gives the instructions that `compare` sees change.
fn changed(files: &[(&str, &str)], edited: &[&str]) -> Value {
    let project = Project::pruned(SAYS_YES);
    for name in edited {
        project.write(name, "");
    }
    for (name, text) in files {
        project.write(name, text);
    }
    project.agent("text", "echo yes").commit("v1");
    for name in edited {
        project.write(name, project.read(name) + "\n\n");
    }
    project.commit("v2").json("compare v1 v2 --fixed --samples 1", 3)["instructions"]["changed"]
        .take()
}

#[test]
fn every_hosts_hooks_belong_to_their_arm() {
    let toml = "[[hooks.PreToolUse]]\n[[hooks.PreToolUse.hooks]]\ncommand = 'sh \"$(git rev-parse --show-toplevel)/bin/c\"'";
    let copilot = r#"{ "hooks": { "preToolUse": [{ "bash": "./e", "cwd": "bin" }, { "exec": "node", "args": ["bin/f"] }] } }"#;
    let files = [
        (".claude/settings.json", &*grouped("\"$CLAUDE_PROJECT_DIR\"/bin/a")),
        (".codex/hooks.json", &grouped("uv run python3 bin/b")),
        (".codex/config.toml", toml),
        (".gemini/settings.json", &grouped("cd ${GEMINI_PROJECT_DIR:-.} && deno run -A bin/d")),
        (".github/hooks/any.json", copilot),
        (".cursor/hooks.json", r#"{ "hooks": { "stop": [{ "command": "jq -f bin/g" }] } }"#),
        ("opencode.json", r#"{ "plugin": ["a-package", "./bin/h"] }"#),
        (".opencode/plugins/guard.ts", "import { no } from '../../bin/i.js'"),
        (".claude/agents/a.md", "---\nhooks: { Stop: [{ hooks: [{ command: bin/j }] }] }\n---\n"),
    ];
    let scripts: Vec<&str> =
        "bin/a bin/b bin/c bin/d bin/e bin/f bin/g bin/h bin/i.ts bin/j".split(' ').collect();
    assert_eq!(changed(&files, &scripts), json!(scripts));
}

#[test]
fn a_hooks_helpers_and_inputs_belong_to_its_arm() {
    let files = [
        (
            ".claude/settings.json",
            &*grouped("cat NOTES.md; sh 'my tools/run.sh' --rules=bans.toml"),
        ),
        ("my tools/run.sh", ". \"$(dirname \"$0\")/lib.sh\"\npython3 -m py.guard\n"),
        ("py/guard.py", "import os, words\n"),
    ];
    let edited = ["NOTES.md", "bans.toml", "my tools/lib.sh", "py/words.py"];
    assert_eq!(changed(&files, &edited), json!(edited));
}

#[test]
fn code_that_settings_name_or_that_a_hook_checks_is_the_same_in_both_arms() {
    let files = [
        (".claude/settings.json", &*grouped("ruff check src/a.py > src/log; node test/run.js")),
        (
            ".claude/settings.local.json",
            r#"{ "permissions": { "allow": ["Bash(python3 src/hooks.py)"] } }"#,
        ),
        (".mcp.json", r#"{ "mcpServers": { "a": { "command": "src/webhooks.ts" } } }"#),
        (
            ".codex/hooks.json",
            &grouped(".venv/bin/ruff src/a.py; deno fmt src/b.js; node --check src/b.js"),
        ),
        ("test/run.js", "require('../src/b.js')"),
    ];
    let edited =
        ["AGENTS.md", "src/a.py", "src/b.js", "src/hooks.py", "src/log", "src/webhooks.ts"];
    assert_eq!(changed(&files, &edited), json!(["AGENTS.md"]));
}

#[test]
fn only_the_agents_own_hooks_reach_it() {
    for (file, code) in [("bin/ours", 0), ("bin/theirs", 2), (".cursor/rules/hooks.mdc", 2)] {
        let project = Project::pruned(SAYS_YES);
        project
            .write(".prunecheck/claude", "#!/bin/sh\necho 1.0.0\n")
            .config(
                "providers: { it: { agent: claude, path: ./.prunecheck/claude, env: { A: b } } }",
            )
            .write(".claude/settings.json", grouped("bin/ours"))
            .write(".codex/hooks.json", grouped("bin/theirs"))
            .write(file, "old")
            .commit("v1")
            .write(file, "new");
        let done = project.run(&format!("compare v1 --dry-run {}", sandbox_flag())).exits(code);
        assert_eq!(done.stderr.contains("would load none"), code == 2, "{file}");
    }
}
