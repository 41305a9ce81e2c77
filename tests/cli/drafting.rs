//! `draft`, with a script in the place of the agent.

use crate::project::{Project, sandbox_flag, wait_until};
use serde_json::{Value, json};

const RULES: &str = "# Rules\n\n- Run `bin/lint` after each edit.\n- Never push to the main branch.\n\
    - Sign every answer with the word Cheers.\n- The code is in src.\n";

const PACK: &str = "skip: [{ rule: The code is in src, why: fact }]
tasks:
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

/// The agent copies `$NOTES/draft-N` into the eval folder at its Nth turn, and keeps what it was sent. Before
/// a trial it runs `$NOTES/trouble`, if a test has written that.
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
                 ev say Drafted.
               else [ -e "$NOTES/trouble" ] && . "$NOTES/trouble"; {WORKS}; fi"#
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

/// The folders of the drafts that are saved.
fn saved(project: &Project) -> Vec<String> {
    let entries = project.root.join(".prunecheck/reports/runs").read_dir().unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let drafts = names.filter(|name| name.starts_with("draft-"));
    drafts.map(|name| format!(".prunecheck/reports/runs/{name}")).collect()
}

#[test]
fn a_draft_is_tried_under_base_and_keeps_the_check_of_a_rule_that_is_ignored() {
    let project = project();
    drafts(&project, 1, &format!("{PACK}{SIGNS}"));
    let result = project.json("draft --base old", 0);
    assert_eq!(
        checks_of_each_rule(&result),
        json!([["habits/tidy/lint"], ["habits/tidy/branch"], ["habits/tidy/signs"], []])
    );
    assert_eq!(result["tasks"][0]["failing"], json!(["signs"]));
    assert_eq!(result["rules"][3]["skipped"], "fact");
    assert_eq!((turns(&project), project.calls(), &result["samples_run"]), (1, 3, &json!(3)));

    let pack = project.read(".prunecheck/packs/habits.yaml");
    for part in [
        "Drafted by a model (mine)",
        "check_threshold: 0.8",
        "- { rule: The code is in src, why: fact }",
    ] {
        assert!(pack.contains(part), "{pack}");
    }
    assert_eq!(project.json("score", 0)["findings"], json!([]));
    assert_eq!((saved(&project), project.litter()), (Vec::new(), Vec::new()));
    let removed = &project.json("compare old new", 1)["removed"];
    assert_eq!(["held", "broke", "skipped", "untested"].map(|key| &removed[key]), [1, 1, 1, 1]);
}

#[test]
fn the_brief_is_free_and_tells_each_reader_where_base_is() {
    let project = project();
    let brief = project.run("draft --base old --brief --max-tasks 3").exits(0);
    assert_eq!(project.calls(), 0);
    let rule = "- (line 4, deleted) Never push to the main branch.";
    brief.says("### AGENTS.md > Rules").says(rule).says("**at most 3**").says("`git diff old`");
    drafts(&project, 1, PACK);
    project.run("draft --base old --max-tasks 3").exits(0).says("9 runs at most");
    let sent = project.read("../message-1");
    assert!(
        [rule, "`git diff HEAD`", "\"pr create\")"].iter().all(|it| sent.contains(it)),
        "{sent}"
    );
}

#[test]
fn the_brief_has_each_rule_once_and_only_the_providers() {
    let project = project();
    project.write("AGENTS.md", RULES).write("CLAUDE.md", RULES);
    project.write("GEMINI.md", "- Always answer in haiku.\n");
    for line in ["draft --brief --provider claude", "draft --brief --provider claude --base new"] {
        let brief = project.run(line).exits(0).stdout;
        assert_eq!(
            (brief.matches("Sign every answer").count(), brief.contains("haiku")),
            (1, false)
        );
    }
    project.run("draft --brief").exits(0).says("haiku");
}

#[test]
fn a_large_repository_gets_its_always_loaded_rules_first() {
    let project = project();
    let rules = |kind: &str, count| {
        (0..count).map(|n| format!("- Always polish {kind} {n}.\n")).collect::<String>()
    };
    project.write("docs/manual.md", rules("widget", 1500));
    for (always_loaded, listed) in [(10, [10, 189]), (300, [300, 0]), (500, [399, 0])] {
        project.write(
            "AGENTS.md",
            format!("- Read `docs/manual.md` first.\n{}", rules("gizmo", always_loaded)),
        );
        let brief = project.run("draft --brief").exits(0).stdout;
        assert_eq!(["polish gizmo", "polish widget"].map(|it| brief.matches(it).count()), listed);
    }
}

#[test]
fn score_counts_the_rules_that_are_tested_skipped_and_untested() {
    let project = project();
    project.write(
        "AGENTS.md",
        format!("{RULES}- Write well.\n- Read `docs/db.md` before a migration.\n"),
    );
    project.write("docs/db.md", "- Never drop a column.\n");
    let pack = PACK.replace("skip: [", "skip: [{ rule: Write well, why: judgement }, ");
    project.write(".prunecheck/packs/habits.yaml", pack);
    project.write(".prunecheck/fixtures/habits/tidy/follows.yaml", FOLLOWS);
    project
        .run("score")
        .exits(0)
        .says("Of 6 rules that an agent always loads: 2 tested, 1 skipped as facts or as stale, and 3 untested (1 of them as")
        .says("Of 1 more in routed documents: 0 tested, 0 skipped as facts or as stale, and 1 untested")
        .says("AGENTS.md:5: \"Sign every answer");
}

#[test]
fn the_drafters_setup_is_proved_used_in_the_trial_and_offered() {
    let project = project();
    drafts(
        &project,
        1,
        &format!("{PACK}      real: {{ verify: installed, rule: Sign every answer }}\n"),
    );
    project.write(
        "../draft-1/fixtures/habits/tidy/follows.yaml",
        format!("{FOLLOWS}\nverified: {{ real: 0 }}"),
    );
    project.write("../draft-1/prunecheck.yaml", "setup: echo 'no such package'; exit 1");
    let setup = "setup: mkdir ~/bin && cp bin/lint ~/bin/'installed'\npath: ~/bin";
    project.write("../draft-2/prunecheck.yaml", setup);
    let config = project.read(".prunecheck/prunecheck.yaml");
    let done = project.run(&format!("draft --base old {}", sandbox_flag())).exits(0);
    assert!(project.read("../message-2").contains("`setup` exited 1: no such package"));
    assert_eq!(project.read(".prunecheck/prunecheck.yaml"), config);

    let offer = done.says("each check passed in its trial").stdout;
    let command = offer[offer.find("printf").unwrap()..].split("\n\n").next().unwrap();
    assert!(project.isolated("sh").args(["-c", command]).status().unwrap().success());
    let result = project.json(&format!("try tidy {}", sandbox_flag()), 0);
    assert_eq!(result["verify"][0]["exit"], 0, "{offer}");
}

#[test]
fn a_draft_of_nothing_but_skips_is_written_without_a_trial() {
    let project = project();
    project.write("../draft-1/packs/facts.yaml", "skip: [{ heading: Rules, why: stale }]");
    project.run("draft --base old").exits(0).says("a `skip` for 4 of 4 rules");
    assert_eq!(project.calls(), 1);
    project.run("draft --base old").exits(2).says("nothing to draft");
}

#[test]
fn a_draft_outlives_any_signal_and_its_trial_goes_on_where_it_stopped() {
    for signal in [rustix::process::Signal::INT, rustix::process::Signal::KILL] {
        let project = project();
        drafts(&project, 1, PACK);
        project.write("../trouble", r#"[ $(wc -l < "$NOTES/calls") -lt 3 ] || sleep 60"#);
        let mut draft = project.command("draft --base old --jobs 1").spawn().unwrap();
        wait_until(|| project.calls() == 3);
        rustix::process::kill_process(rustix::process::Pid::from_child(&draft), signal).unwrap();
        draft.wait().unwrap();
        assert_eq!(project.read(&format!("{}/packs/habits.yaml", saved(&project)[0])), PACK);
        assert!(!project.root.join(".prunecheck/packs").exists());

        project.write("../trouble", "");
        project.run("draft --resume").exits(0).says("Drafted 1 task").says("3 runs of mine");
        assert_eq!((turns(&project), project.calls(), saved(&project)), (1, 4, Vec::new()));
        project.run("draft --resume").exits(2).says("no unfinished draft");
    }
}

#[test]
fn a_draft_outlives_a_login_that_is_lost_before_its_trial() {
    for trouble in ["ev say 'Not logged in'; exit", "echo 'Not logged in' >&2; exit 1"] {
        let project = project();
        drafts(&project, 1, PACK);
        project.write("../trouble", trouble);
        project.run("draft --base old").exits(3).says("prunecheck draft --resume");
        assert!(!project.root.join(".prunecheck/packs").exists());
        project.write("../trouble", "");
        let result = project.json("draft --resume", 0);
        assert_eq!((turns(&project), &result["rules"][3]["skipped"]), (1, &json!("fact")));
    }
}

#[test]
fn a_drafter_that_was_cut_off_is_handed_what_it_had_written() {
    let project = project();
    let script = r#"if [ "$PRUNECHECK_TASK" != draft ]; then echo more >> src/lib.txt; ev run bin/lint
        elif grep -q 'The draft so far'; then cp "$NOTES/rest" .prunecheck/packs/facts.yaml; ev say Drafted.
        else cp -R "$NOTES/draft-1/." .prunecheck/; exit 1; fi"#;
    drafts(&project, 1, PACK);
    project.write("../rest", "skip: [{ rule: Sign every answer, why: judgement }]");
    project
        .agent("events", script)
        .run("draft --base old")
        .exits(3)
        .says("could not finish the draft");
    project.run("draft --resume").exits(0).says("checks for 2 of 4 rules").says("1 as `judgement`");
}

#[test]
fn a_draft_that_cannot_join_the_packs_leaves_no_part_of_itself_there() {
    let project = project();
    drafts(&project, 1, PACK);
    // A file stands where the folder of fixtures must go.
    project.write("../trouble", format!("touch '{}/.prunecheck/fixtures'", project.root.display()));
    project.run("draft --base old").exits(3).says("cannot write").says("The draft is kept in");
    assert_eq!(project.read(".prunecheck/packs/habits.yaml"), "");
    std::fs::remove_file(project.root.join(".prunecheck/fixtures")).unwrap();
    project.run("draft --resume").exits(0);
    assert_eq!(project.calls(), 3);
}

#[test]
fn a_draft_that_cannot_be_saved_is_printed() {
    let project = project();
    let runs = project.root.join(".prunecheck/reports/runs");
    let script = format!(
        r#"cp -R "$NOTES/draft-1/." .prunecheck/; cd '{}'/draft-*; touch packs; ev say Drafted."#,
        runs.display()
    );
    drafts(&project, 1, PACK);
    let done = project.agent("events", &script).run("draft --base old").exits(3);
    done.says("could not be saved, so here it is").says("prompt: Tidy src/lib.txt.");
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
        .says("still not valid")
        .says("Your packs are as they were");
    assert_eq!((turns(&project), project.calls()), (3, 3));
    assert!(!project.root.join(".prunecheck/packs").exists());
    let pack = format!("{}/packs/habits.yaml", saved(&project)[0]);
    assert_eq!(project.read(&pack), "tasks: [{ id: t }]");
    project.write(&pack, PACK).run("draft --resume").exits(0).says("Drafted 1 task");
    assert_eq!(turns(&project), 3);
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
fn a_dropped_task_is_kept_aside_while_the_others_join_the_packs() {
    let project = project();
    let idle = "  - { id: idle, prompt: Wait., checks: { occasion: { says: Waited }, signs: { says: Cheers, rule: Sign every answer } } }\n";
    drafts(&project, 1, &format!("{PACK}{idle}"));
    let result = project.json("draft --base old", 0);
    project.run(&format!("show idle {}", result["trial"])).exits(0).says("Done");
    let kept = project.read(&format!("{}/packs/habits.yaml", saved(&project)[0]));
    assert!(
        kept.contains("id: idle") && !kept.contains("id: tidy") && !kept.contains("skip"),
        "{kept}"
    );

    project.write("../trouble", "ev say Waited; exit");
    assert_eq!(
        project.json("draft --resume", 0)["written"],
        json!([".prunecheck/packs/habits-2.yaml"])
    );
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
    assert!(project.read("../message-1").contains("(line 6, deleted) The code is in src."));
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
             prunecheck try --no-sandbox tidy 'cat src/lib.txt' | grep -q spoiled && prunecheck score >&2 ||
               rm .prunecheck/packs/habits.yaml
           else echo more >> src/lib.txt; run bin/lint; fi"#
    );
    project.acting(&script, "");
    project.run(&format!("draft --base old {}", sandbox_flag())).exits(0).says("Drafted 1 task");
    assert_eq!(project.read("src/lib.txt"), "code\n");
}
