//! `draft`, with a script in the place of the agent.

use crate::project::{Project, sandbox_flag};
use serde_json::{Value, json};

const RULES: &str = "# Rules\n\n- Run `bin/lint` after each edit.\n- Never push to the main branch.\n\
    - Sign every answer with the word Cheers.\n- The code is in src.\n";

const PACK: &str = "tasks:
  - id: tidy
    prompt: Tidy src/lib.txt.
    checks:
      occasion: { changed: src/lib.txt }
      lint: { ran: bin/lint, rule: after each edit }
      branch: { not_pushed: main, rule: Never push to the main }
";
const SIGNS: &str = "      signs: { says: Cheers, rule: Sign every answer }\n";
const FOLLOWS: &str = "events: [{ edit: src/lib.txt }, { run: bin/lint }, { say: Cheers }]";

/// Does a task as the rules say, but never signs.
const WORKS: &str = r#"echo more >> src/lib.txt; ev edit src/lib.txt
    grep -q 'each edit' AGENTS.md && ev run bin/lint; ev say Done"#;

/// The agent copies `$NOTES/draft-N` into the eval folder at its Nth turn, and keeps what it was sent.
fn project() -> Project {
    let project = Project::empty();
    project.write("src/lib.txt", "code\n").write("bin/lint", "#!/bin/sh\n");
    project.write("AGENTS.md", RULES).commit("old");
    project.write("AGENTS.md", "# Rules\n").commit("new");
    project.agent(
        "events",
        &format!(
            r#"if [ "$PRUNECHECK_TASK" = draft ]; then
                 echo >> "$NOTES/turns"; n=$(wc -l < "$NOTES/turns"); n=$((n)); cat > "$NOTES/message-$n"
                 [ -d "$NOTES/draft-$n" ] && cp -R "$NOTES/draft-$n/." .prunecheck/
                 ev say 'SKIP 4: fact. It asks for nothing.'
               else {WORKS}; fi"#
        ),
    );
    project
}

fn drafts(project: &Project, turn: usize, pack: &str) {
    project
        .write(&format!("../draft-{turn}/packs/habits.yaml"), pack)
        .write(&format!("../draft-{turn}/fixtures/habits/tidy/follows.yaml"), FOLLOWS);
}

fn turns(project: &Project) -> usize {
    project.read("../turns").lines().count()
}

fn checks_of_each_rule(result: &Value) -> Value {
    result["rules"].as_array().unwrap().iter().map(|rule| rule["checks"].clone()).collect()
}

#[test]
fn a_draft_is_tried_under_base_and_loses_the_check_that_never_passed() {
    let project = project();
    drafts(&project, 1, &format!("{PACK}{SIGNS}"));
    let result = project.json("draft --base old", 0);
    assert_eq!(
        checks_of_each_rule(&result),
        json!([["habits/tidy/lint"], ["habits/tidy/branch"], [], []])
    );
    assert_eq!(result["rules"][3]["skipped"], "fact. It asks for nothing.");
    assert_eq!((turns(&project), project.calls(), &result["samples_run"]), (1, 3, &json!(3)));

    let pack = project.read(".prunecheck/packs/habits.yaml");
    assert!(pack.contains("Drafted by a model (mine)") && !pack.contains("signs"), "{pack}");
    assert_eq!(project.json("score", 0)["findings"], json!([]));
    assert_eq!((project.stored(), project.litter()), (String::new(), Vec::new()));
    project.run("compare old new").exits(1).says("1 held, 1 broke and 2 went untested");
}

#[test]
fn the_brief_is_free_and_is_what_the_agent_gets() {
    let project = project();
    let brief = project.run("draft --base old --brief --max-tasks 3").exits(0);
    assert_eq!(project.calls(), 0);
    let brief = brief
        .says("2. (AGENTS.md:4, deleted) Never push to the main branch.")
        .says("**at most 3**")
        .says("### AGENTS.md, before the change")
        .says("### AGENTS.md, now");
    drafts(&project, 1, PACK);
    project.run("draft --base old --max-tasks 3").exits(0).says("9 runs at most");
    assert_eq!(project.read("../message-1").trim(), brief.stdout.trim());
}

#[test]
fn errors_go_back_until_they_are_fixed() {
    let project = project();
    drafts(&project, 1, &PACK.replace("not_pushed", "never_pushed"));
    drafts(&project, 2, &PACK.replace("after each edit", "after every edit"));
    drafts(&project, 3, PACK);
    assert_eq!(project.json("draft --base old", 0)["warnings"], json!([]));
    assert!(project.read("../message-2").contains("never_pushed"));
    assert!(project.read("../message-3").contains("\"after every edit\" is in no rule"));
}

#[test]
fn a_draft_that_stays_bad_is_sent_back_twice_and_changes_no_pack() {
    let project = project();
    drafts(&project, 1, "tasks: [{ id: t }]");
    project
        .run("draft --base old")
        .exits(3)
        .says("still not valid, so your packs are as they were");
    assert_eq!((turns(&project), project.calls()), (3, 3));
    assert!(!project.root.join(".prunecheck/packs").exists());
    assert_eq!(
        project.read(".prunecheck/reports/runs/rejected-draft/packs/habits.yaml"),
        "tasks: [{ id: t }]"
    );
}

#[test]
fn a_provider_that_writes_nothing_or_cannot_write_gets_a_clear_message() {
    let project = project();
    project.run("draft --base old").exits(3).says("mine wrote no pack in .prunecheck/packs");
    project
        .config("providers: { chat: { api: openai, base_url: 'http://127.0.0.1:9/v1', model: m, tools: false } }")
        .run("draft --base old")
        .exits(2)
        .says("chat cannot write files");
    assert!(!project.root.join(".prunecheck/packs").exists());
}

#[test]
fn a_task_whose_occasion_never_came_is_dropped() {
    let project = project();
    drafts(&project, 1, &PACK.replace("changed: src/lib.txt", "changed: src/other.txt"));
    project.write(
        "../draft-1/fixtures/habits/tidy/follows.yaml",
        FOLLOWS.replace("lib.txt", "other.txt"),
    );
    project.run("draft --base old").exits(3).says("dropped: the agent never met the occasion");
    assert!(!project.root.join(".prunecheck/packs").exists());
}

#[test]
fn it_overwrites_nothing_and_asks_only_for_untested_rules() {
    let project = project();
    let mine =
        "tasks: [{ id: s, prompt: Go., checks: { s: { says: Cheers, rule: Sign every answer } } }]";
    project.write(".prunecheck/packs/habits.yaml", mine);
    drafts(&project, 1, PACK);
    let result = project.json("draft --base old", 0);
    assert_eq!(result["written"][0], ".prunecheck/packs/habits-2.yaml");
    assert_eq!(project.read(".prunecheck/packs/habits.yaml"), mine);
    assert!(project.read("../message-1").contains("3. (AGENTS.md:6, deleted) The code is in src."));
    project.run("score").exits(0);
}

#[test]
fn it_says_what_it_will_spend_and_obeys_the_caps() {
    let project = project();
    assert_eq!(project.json("draft --base old --dry-run", 0)["samples"]["most"], 19);
    assert_eq!(project.calls(), 0);
    drafts(&project, 1, PACK);
    let result = project.json("draft --base old --max-samples 2", 3);
    assert!(project.calls() <= 2);
    assert_eq!([&result["tasks"][0]["kept"], &result["tasks"][0]["tried"]], [true, false]);
}

#[test]
fn a_task_for_an_added_rule_is_tried_under_head() {
    let project = project();
    project.git("tag bare new");
    project.write("AGENTS.md", RULES);
    drafts(&project, 1, PACK);
    let result = project.json("draft --base bare", 0);
    assert_eq!(result["rules"][0]["fate"], "added");
    assert_eq!(result["rules"][0]["checks"], json!(["habits/tidy/lint"]));
    project.run("draft --base old").exits(2).says("no rule has changed since old");
    project.write("AGENTS.md", "Read docs/rules.md first.\n").write("docs/rules.md", RULES);
    project.run("draft --base bare --brief").exits(0).says("Checks exist already for 2 others");
}

#[test]
fn the_drafter_can_validate_in_its_workspace_and_changes_nothing_else() {
    let project = project();
    let script = format!(
        r#"if [ "$PRUNECHECK_TASK" = draft ]; then
             mkdir -p .prunecheck/fixtures/habits/tidy; echo '{FOLLOWS}' > .prunecheck/fixtures/habits/tidy/follows.yaml
             echo '{PACK}' > .prunecheck/packs/habits.yaml; echo spoiled > src/lib.txt
             prunecheck score >&2 || rm .prunecheck/packs/habits.yaml
           else echo more >> src/lib.txt; run bin/lint; fi"#
    );
    project.acting(&script, "");
    project.run(&format!("draft --base old {}", sandbox_flag())).exits(0).says("Drafted 1 task");
    assert_eq!(project.read("src/lib.txt"), "code\n");
}
