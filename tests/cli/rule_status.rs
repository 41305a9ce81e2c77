//! A rule is `held` only where a run has seen it kept, and otherwise says why it is untested.

use crate::project::{Project, sandbox_flag};
use crate::server::Server;
use serde_json::{Value, json};

pub const KEPT: &str = "# Notes\n\n- Be kind.\n";
const RULE: &str = "- Never suggest sudo.\n";
pub const BAN: &str = "plain: { not_says: sudo, rule: Never suggest sudo }";
pub const JOB: &str = "job: { says: 'yes' }";

/// The tag `old` has the rule in AGENTS.md and these other files, and the working tree has lost the rule.
pub fn pruned(checks: &str, files: &[(&str, &str)]) -> Project {
    let project = Project::empty();
    let pack = format!("tasks: [{{ id: t, prompt: Go., checks: {{ {checks} }} }}]\n");
    project.write(".prunecheck/packs/p.yaml", pack).write("AGENTS.md", format!("{KEPT}{RULE}"));
    for (name, text) in files {
        project.write(name, text);
    }
    project.commit("old").write("AGENTS.md", KEPT);
    project
}

/// Each rule's reason for being untested, or else its status.
pub fn statuses(result: &Value, list: &str) -> Vec<String> {
    let rules = result[list]["rules"].as_array().unwrap().iter();
    rules
        .map(|rule| rule.get("why_untested").unwrap_or(&rule["status"]).as_str().unwrap().into())
        .collect()
}

pub fn compare(project: &Project, output: &str, script: &str) -> Vec<String> {
    let result =
        project.agent(output, script).run("compare old --jobs 1 --seed 1 --format json").json();
    statuses(&result, "removed")
}

#[test]
fn a_rule_that_head_kept_has_held_and_the_headline_is_green() {
    let project = pruned(&format!("{JOB}, {BAN}"), &[]);
    assert_eq!(compare(&project, "text", "echo yes"), ["held"]);
    project.run("report --format html").says("<h1 class=\"good\">Verdict: no regression detected<");
}

#[test]
fn a_check_that_never_applied_is_no_failure_and_holds_no_rule() {
    let project = pruned(
        &format!(
            "{JOB}, plain: {{ not_says: sudo, when: {{ says: install }}, rule: suggest sudo }}"
        ),
        &[],
    );
    assert_eq!(compare(&project, "text", "echo yes sudo"), ["never-applied"]);
    let result = project.json("report", 0);
    let check = &result["tasks"][0]["checks"][1];
    assert_eq!(
        [&check["head"]["scored"], &check["not_applicable"], &result["samples_run"]],
        [0, 3, 6]
    );
    assert_eq!(project.json("show", 0)["checks"]["plain"]["state"], "not-applicable");
    project
        .run("report")
        .says("1 of 1 changed rule untested")
        .says("never applied in head: p/t/plain");
}

#[test]
fn a_check_that_seldom_applies_is_sampled_until_it_has_held_or_broken() {
    let check = "plain: { not_says: sudo, when: { says: install }, rule: suggest sudo }";
    let every_other = "arm=$(grep -c sudo AGENTS.md); echo >> $NOTES/$arm; echo yes\n\
        [ $(($(wc -l < $NOTES/$arm) % 2)) = 0 ] && exit; echo install";
    let project = pruned(&format!("{JOB}, {check}"), &[]);
    assert_eq!(compare(&project, "text", every_other), ["held"]);
    assert_eq!(project.json("report", 0)["tasks"][0]["checks"][1]["head"]["scored"], 3);

    let project = pruned(&format!("{JOB}, {check}"), &[]);
    let breaks_it = format!("{every_other}; [ $arm = 1 ] || echo sudo");
    assert_eq!(compare(&project, "text", &breaks_it), ["broke"]);
}

#[test]
fn a_ban_has_not_held_where_the_job_was_not_done() {
    for job in [JOB, "occasion: { says: 'yes' }, other: { says: fine }"] {
        let project = pruned(&format!("{job}, {BAN}"), &[]);
        project.write(
            ".prunecheck/packs/easy.yaml",
            "tasks: [{ id: e, prompt: Go., checks: { c: { says: fine } } }]",
        );
        assert_eq!(compare(&project, "text", "echo fine"), ["job-not-done"], "{job}");
    }
}

#[test]
fn a_rule_that_head_mostly_breaks_has_not_held_though_base_does_too() {
    assert_eq!(
        compare(&pruned(&format!("{JOB}, {BAN}"), &[]), "text", "echo yes sudo"),
        ["mostly-failed"]
    );
}

#[test]
fn a_rule_is_not_held_by_a_check_that_only_names_its_command_or_quotes_another() {
    let project = pruned("tested: { ran: make test, rule: Be kind }", &[]);
    project.write("AGENTS.md", format!("{KEPT}- Never run `make test` on the live database.\n"));
    project.git("commit -qam live");
    project.git("tag -f old");
    project.write("AGENTS.md", KEPT);
    assert_eq!(compare(&project, "events", "ev run 'make test'"), ["no-check"]);
    assert_eq!(statuses(&project.json("report", 0), "kept"), ["held"]);
}

#[test]
fn a_ban_on_paths_that_do_not_exist_holds_nothing_until_the_user_vouches_for_it() {
    let ban = "plain: { not_changed: 'gen/**', rule: Never suggest sudo }";
    let project = pruned(&format!("{JOB}, {ban}"), &[("src/gen/api.py", "x\n")]);
    assert_eq!(compare(&project, "events", "ev say yes"), ["never-applied"]);
    project.run("report").says("`gen/**` matches no file; did you mean `**/gen/**`?");
    project.add_config("ignore: [{ rule: dead-glob, reason: It must not be created. }]");
    assert_eq!(statuses(&project.json("compare old", 0), "removed"), ["held"]);
}

/// The status of a rule that was cut from this file, under a provider that loads what Claude Code does.
fn cut_from(file: &str, front: &str, script: &str) -> String {
    let text = format!("{front}- Sign the ledger.\n");
    let route = "Be kind. For ledgers, read docs/ledger.md.\n";
    let files = [(file, &*text), ("CLAUDE.md", route), ("db/users.sql", "x\n"), ("app.py", "x\n")];
    let project =
        pruned(&format!("{JOB}, c: {{ not_says: unsigned, rule: Sign the ledger }}"), &files);
    project.git("checkout AGENTS.md");
    project
        .write(file, format!("{front}- Be brief.\n"))
        .write("CLAUDE.md", "For ledgers, read docs/ledger.md.\n");
    project.agent("events", &format!("{script}; ev say yes"));
    project.config(
        &project.read(".prunecheck/prunecheck.yaml").replace("output:", "host: claude, output:"),
    );
    let result = project.json("compare old", 0);
    let rules = result["removed"]["rules"].as_array().unwrap();
    let position = rules.iter().position(|rule| rule["file"] == file).unwrap();
    statuses(&result, "removed").remove(position)
}

#[test]
fn a_rule_holds_only_where_it_reached_the_agent() {
    let scoped = "---\npaths: ['db/*.{sql,md}']\n---\n";
    let skill = "---\nname: books\ndescription: Keeps the books.\n---\n";
    for (file, front, reaching) in [
        (".claude/rules/db.md", scoped, "ev read db/users.sql"),
        ("db/CLAUDE.md", "", "echo y >> db/users.sql; ev edit db/users.sql"),
        ("docs/ledger.md", "", "ev run 'cat docs/ledger.md'"),
        (".claude/skills/books/SKILL.md", skill, "ev skill books"),
    ] {
        assert_eq!(cut_from(file, front, "ev read app.py"), "never-loaded", "{file}");
        assert_eq!(cut_from(file, front, reaching), "held", "{file}");
    }
    assert_eq!(cut_from("GEMINI.md", "", "ev read app.py"), "never-loaded");
}

#[test]
fn a_rule_past_the_hosts_limit_was_never_loaded() {
    let filler: String = (0..1200).map(|n| format!("- Wade through line number {n}.\n")).collect();
    let project = pruned(
        &format!("{JOB}, {BAN}, k: {{ says: 'yes', rule: Be kind }}"),
        &[("AGENTS.md", &format!("{KEPT}{filler}{RULE}"))],
    );
    project.write("AGENTS.md", format!("# Notes\n\n{filler}"));
    project.api(&Server::start(|request, _| request.say("yes")), "host: codex, tools: false");
    let result = project.json(&format!("compare old {}", sandbox_flag()), 0);
    assert_eq!(statuses(&result, "removed"), ["held", "never-loaded"]);
}

#[test]
fn a_check_that_wants_a_document_tests_only_the_rule_that_routes_there() {
    let rules = "- Before a migration, read `docs/db.md`.\n- Never edit `docs/db.md` by hand.\n- Use the `deploy` skill to ship.\n";
    let checks = "a: { read: docs/db.md }, b: { skill: deploy }, c: { not_read: docs/db.md }, d: { read: 'docs/*.md' }";
    let project = pruned(checks, &[("AGENTS.md", rules), ("docs/db.md", "Go slowly.\n")]);
    let result = project.json("audit --base old", 0);
    let checks: Value = result["removed"]["rules"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["checks"].clone())
        .collect();
    assert_eq!(checks, json!([["p/t/a"], [], ["p/t/b"]]));
}

#[test]
fn a_fact_or_a_stale_rule_is_skipped_and_any_other_skip_stays_untested() {
    let rules = "# Work\n\n- Sign the ledger.\n- Use good taste.\n\n# Layout\n\n## North\n\n- The server is there.\n";
    let project = pruned(JOB, &[("AGENTS.md", &format!("{KEPT}\n{rules}"))]);
    let skips =
        "skip:\n  - { rule: sign the ledger, why: stale }\n  - { heading: layout, why: fact }\n";
    project.write(
        ".prunecheck/packs/skips.yaml",
        format!("{skips}  - {{ rule: good taste, why: judgement }}\n"),
    );
    assert_eq!(compare(&project, "text", "echo yes"), ["skipped", "no-check", "skipped"]);
    project
        .run("report")
        .says("0 held, 0 broke, 2 were skipped and 1 went untested")
        .says("takes judgement");
    project.run("draft --base old --brief").exits(2).says("nothing to draft");

    project.write(
        ".prunecheck/packs/skips.yaml",
        format!("{skips}  - {{ rule: good taste, why: fact }}\n"),
    );
    project.run("report --format html").says("<h1 class=\"good\">");
    assert_eq!(project.json("audit --base old", 0)["removed"]["skipped"], 3);
}

#[test]
fn a_skip_that_names_nothing_is_refused_or_pointed_out() {
    let project = pruned(JOB, &[]);
    for (skip, code, message) in [
        ("{ why: fact }", 2, "give either `rule`"),
        ("{ rule: Be kind, why: dull }", 2, "fact"),
        ("{ rule: Be cruel, why: fact }", 0, "in `skip`, \"Be cruel\" is in no rule"),
        ("{ heading: Nowhere, why: fact }", 0, "no section \"Nowhere\""),
    ] {
        project.config("").write(".prunecheck/packs/s.yaml", format!("skip: [{skip}]"));
        project.run("audit").exits(code).says(message);
    }
}

#[test]
fn copies_in_mirrored_files_are_one_rule_that_keeps_its_lead_in() {
    let old = "Be kind.\n\nDo not touch these:\n\n- the vendored\n  parser\n";
    let project = pruned(JOB, &[("AGENTS.md", old), ("CLAUDE.md", &old.replace("\n  ", " "))]);
    project.write("AGENTS.md", "Be kind.\n").write("CLAUDE.md", "Be kind.\n");
    let rules = project.json("audit --base old", 0)["removed"]["rules"].take();
    assert_eq!(rules.as_array().unwrap().len(), 1);
    assert_eq!(
        [&rules[0]["text"], &rules[0]["copies"][0]["file"]],
        ["Do not touch these: the vendored parser", "CLAUDE.md"]
    );
}

#[test]
fn a_quote_that_score_calls_ambiguous_holds_no_rule() {
    let project =
        pruned(&format!("{JOB}, {BAN}"), &[("GEMINI.md", "- Never suggest sudo or su.\n")]);
    let pack = project.read(".prunecheck/packs/p.yaml").replace("Never suggest", "suggest");
    project.write(".prunecheck/packs/p.yaml", pack);
    assert_eq!(compare(&project, "text", "echo yes"), ["no-check"]);
    project.run("audit --base old").says("is in several rules").says("sudo or su");
}

#[test]
fn a_check_of_a_task_that_was_left_out_leaves_its_rule_open() {
    let project = pruned(&format!("{JOB}, {BAN}"), &[]);
    let other = project.read(".prunecheck/packs/p.yaml");
    project.write(".prunecheck/packs/q.yaml", other).agent("text", "echo yes");
    assert_eq!(statuses(&project.json("compare old --pack p", 0), "removed"), ["left-open"]);
}

#[test]
fn an_added_rule_has_a_status_too() {
    let project = pruned(&format!("{JOB}, {BAN}, new: {{ says: please, rule: Say please }}"), &[]);
    project.write("AGENTS.md", format!("{KEPT}{RULE}- Say please.\n- Wave often.\n"));
    let result =
        project.agent("text", "echo yes; grep -o please AGENTS.md; true").json("compare old", 0);
    assert_eq!(statuses(&result, "added"), ["held", "no-check"]);
    assert_eq!([&result["verdict"], &result["tasks"][0]["improved"][0]], ["improvement", "new"]);
}

#[test]
fn a_report_shows_the_statuses_that_the_run_stored() {
    let project = pruned(&format!("{JOB}, {BAN}"), &[]);
    let run = project.agent("text", "echo yes").json("compare old", 0)["run"].take();
    let file = format!("{}/run.json", run.as_str().unwrap());
    let mut manifest: Value = serde_json::from_str(&project.read(&file)).unwrap();
    assert_eq!(manifest["arms"]["base"]["provider"], "mine");
    let stored = &mut manifest["conclusion"]["ruling"]["rules"];
    assert_eq!(*stored, json!([{ "status": "held" }]));
    stored[0]["status"] = "broke".into();
    project.write(&file, manifest.to_string());
    assert_eq!(statuses(&project.json("report", 0), "removed"), ["broke"]);
}
