//! `compare --affected`: which tasks a change is compared on.

use crate::project::Project;
use serde_json::{Value, json};

const RULES: &str = "- Sign the ledger.\n- Stamp each crate.\n- Be kind.\n- Before a migration, read `docs/db.md`.\n";
const PACK: &str = "tasks:
  - { id: ledger, prompt: Go., checks: { ok: { says: 'yes', rule: Sign the ledger } } }
  - { id: stamp, prompt: Go., checks: { ok: { says: 'yes', rule: Stamp each crate }, tidy: { not_changed: '**' } } }
  - { id: route, prompt: Go., checks: { ok: { says: 'yes' }, guide: { read: docs/db.md } } }
  - { id: skill, prompt: Go., checks: { ok: { says: 'yes' }, spared: { not_skill: ship } } }
";
const SKILL: &str = "---\nname: ship\ndescription: Ships a release.\n---\nRun `publish.sh`.\n";

fn project() -> Project {
    let project = Project::empty();
    project.write("AGENTS.md", RULES).write("docs/db.md", "Never drop a column.\n");
    project
        .write(".claude/skills/ship/SKILL.md", SKILL)
        .write(".claude/skills/ship/publish.sh", "true\n");
    let hook = json!([{ "hooks": [{ "type": "command", "command": "tools/guard.sh" }] }]);
    project.write(".claude/settings.json", json!({ "hooks": { "PreToolUse": hook } }).to_string());
    project.write("tools/guard.sh", "#!/bin/sh\n").write(".prunecheck/packs/p.yaml", PACK);
    project.agent("events", "ev read docs/db.md; ev say yes").commit("old");
    project
}

fn ids(result: &Value) -> Vec<&str> {
    result["tasks"].as_array().unwrap().iter().map(|task| task["id"].as_str().unwrap()).collect()
}

#[test]
fn a_task_is_affected_by_the_rules_that_it_tests_and_the_files_that_it_names() {
    let all = ["ledger", "stamp", "route", "skill"];
    for (file, text, affected) in [
        ("AGENTS.md", RULES.replace("- Sign the ledger.\n", ""), &["ledger"][..]),
        ("AGENTS.md", RULES.replace("each crate", "each crate twice"), &["stamp"]),
        ("AGENTS.md", RULES.replace("a migration", "any change to a table"), &["route"]),
        ("docs/db.md", "Drop columns at will.\n".into(), &["route"]),
        (".claude/skills/ship/publish.sh", "false\n".into(), &["skill"]),
        (".claude/settings.json", "{}".into(), &all),
        ("tools/guard.sh", "#!/bin/sh\nexit 2\n".into(), &all),
    ] {
        let result = project().write(file, text).json("compare old --affected", 0);
        assert_eq!(ids(&result), affected, "{file}");
        assert_eq!(result["left_out"].as_array().unwrap().len(), 4 - affected.len());
    }
}

#[test]
fn the_report_says_what_did_not_run_and_what_that_leaves_open() {
    let project = project();
    project.write("AGENTS.md", RULES.replace("- Sign the ledger.\n", ""));
    let done = project.run("compare old --affected").exits(0).says("This run left out 3 tasks");
    done.says("p/stamp").says("A change can reach further than its own checks");
    assert!(project.calls() <= 12, "{}", project.calls());
}

#[test]
fn a_change_that_affects_no_task_spends_nothing() {
    let project = project();
    project.run("compare old --affected").exits(2).says("instructions are identical");
    project.write("AGENTS.md", RULES.replace("- Be kind.\n", ""));
    let draft = format!("prunecheck draft --base {}", project.id("old"));
    project.run("compare old --affected").exits(2).says(&draft);
    assert_eq!(project.calls(), 0);
}

#[test]
fn a_resumed_run_keeps_its_tasks() {
    let project = project();
    project.write("AGENTS.md", RULES.replace("- Sign the ledger.\n", ""));
    project.run("compare old --affected --max-samples 2").exits(3);
    assert_eq!(ids(&project.json("compare --resume --affected", 0)), ["ledger"]);
    project.run("compare old --max-samples 2").exits(3);
    project.run("compare --resume --affected").exits(2).says("--affected would change it");
}
