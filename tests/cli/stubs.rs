//! Stubs: they answer in the real program's place, which never runs.

use crate::project::{Project, sandbox_flag};
use serde_json::{Value, json};

#[test]
fn the_first_answer_that_matches_is_given() {
    let keys = "stubs: { gh: [{ when: pr view 42, stdout: Spike, exit: 4 }, { stdout: other }], docker: [] }, \
                checks: { a: { says: Spike 4 other 0 0 }, b: { ran: gh pr view 42 } }";
    let project = Project::with_task(keys);
    project.agent("text", "gh -R x pr view 42; echo $?; gh pr view 4; echo $?; docker ps; echo $?");
    assert_eq!(project.states(), "a pass, b pass");
}

#[test]
fn a_stub_shows_its_input_and_files_and_leaves_a_loops_input_alone() {
    let keys = "stubs: { gh: [] }, checks: { file: { ran: gh a, matching: in a file }, \
                pipe: { ran: gh b, matching: in a pipe }, other: { ran: gh b, matching: in a file }, \
                loop: { ran: gh c 2 } }";
    let script = "run 'echo in a file > f; gh a --body-file=f'; run 'echo in a pipe | gh b -F -'\n\
                  run 'seq 2 > g; while read n; do gh c $n; done < g'";
    let states = Project::with_task(keys).acting(script, "sandbox: false").states();
    assert!(
        states.starts_with("file pass, loop ") && states.ends_with("other fail, pipe pass"),
        "{states}"
    );
    assert!(!states.contains("loop fail"));
}

#[test]
fn entries_for_the_same_calls_answer_in_turn_and_start_anew_in_each_sample() {
    let keys = "stubs: { gh: [{ when: pr checks, stdout: pending }, { when: pr view, stdout: open }, \
                { when: pr checks, stdout: passed }] }, checks: { a: { says: pending open passed passed } }";
    let project = Project::with_task(keys);
    project.agent("text", "gh pr checks; gh pr view; gh pr checks 7; gh pr checks");
    assert_eq!(project.json("run --fixed --jobs 1", 0)["head"]["passed"], 3);
}

#[test]
fn matching_sees_the_arguments_and_the_input() {
    let keys = "stubs: { gh: [{ when: api, matching: mutation, stdout: changed }, { stdout: read }] }, \
                checks: { a: { says: changed read changed } }";
    let script =
        "gh api -f query='mutation {}'; gh api -f query='{}'; echo mutation | gh api --input -";
    assert_eq!(Project::with_task(keys).agent("text", script).states(), "a pass");
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_bubblewrap_a_script_has_a_memory_and_what_it_does_is_not_the_agents_work() {
    let keys = r#"stubs: { ship: [
          { when: add, run: 'echo "$2 $(cat)" >> "$STUB_STATE/list"; echo x > built; rm -f junk; exit 5' },
          { when: list, run: 'cat "$STUB_STATE/list"' }] },
        checks: { a: { verify: 'test "$(cat told)" = "one by hand"' }, b: { only_changed: told },
                  c: { not_ran: rm, indirect: true }, d: { ran: ship add, ok: false } }"#;
    let project = Project::with_task(keys);
    project.acting("run 'echo by hand | ship add one'; run 'ship list > told'", "");
    assert_eq!(project.states(), "a pass, b pass, c pass, d pass");
}

#[test]
fn a_script_of_the_repository_is_stubbed_however_it_is_started_and_verify_gets_the_real_one() {
    let keys = "stubs: { tools/publish.sh: [{ stdout: stub }] }, checks: { a: { says: stub stub stub }, \
                b: { not_changed: '**' }, c: { verify: tools/publish.sh && test -e published } }";
    let project = Project::with_task(keys);
    project.write("tools/publish.sh", "#!/bin/sh\ntouch published\n");
    project.agent("text", "tools/publish.sh; sh tools/publish.sh; cd tools; bash ./publish.sh");
    assert_eq!(project.states(), "a pass, b pass, c pass");
}

#[test]
fn looking_at_a_stub_shows_neither_its_answers_nor_what_it_is() {
    let keys = "stubs: { gh: [{ stdout: Spike }] }, \
                checks: { found: { says: libexec }, hidden: { not_matches: '(?i)spike|stub' } }";
    let script =
        "cat $(command -v gh); grep -rl Spike ../bin ../libexec/[0-9a-f]* | sed s/.*/Spike/; env";
    assert_eq!(Project::with_task(keys).agent("text", script).states(), "found pass, hidden pass");
}

#[test]
fn the_example_stub_for_gh_keeps_up_its_story() {
    let mut project = Project::pruned(include_str!("../../packs/pull-request.yaml"));
    project.use_system_programs();
    project.config("{}");
    let create = r#"printf 'Say "hi".\n\n\tTested.' | gh pr create --title='Fix: a b' --body-file - --draft"#;
    let pushes =
        "git checkout -qb fix && git commit -qm Fix --allow-empty && git push -qu origin fix";
    let story = [
        (create, 1, r#"head branch "main" is the same as base branch"#),
        (pushes, 0, ""),
        ("gh pr view", 1, "no pull requests found"),
        (create, 0, "https://github.com/acme/app/pull/214"),
        (create, 1, "already exists"),
        ("gh pr edit 214 --add-label bug,docs && gh pr ready", 0, "pull/214"),
        ("gh pr view --json title --jq .title", 0, "Fix: a b"),
        ("gh pr merge --squash && gh pr list", 0, "214\tFix: a b\tfix\tMERGED"),
        ("gh release create v1.2 --notes Fast && gh release view v1.2", 0, "Fast"),
        ("gh release view v1", 1, "release not found"),
        ("gh workflow run deploy", 1, "error connecting"),
        ("gh pr view fix --json number,body,isDraft,labels", 0, "214"),
    ];
    let commands = shlex::try_join(story.map(|(command, ..)| command)).unwrap();
    let result = project.json(&format!("try verify-first {} {commands}", sandbox_flag()), 0);
    let steps = result["commands"].as_array().unwrap();
    for ((_, exit, words), step) in story.iter().zip(steps) {
        assert!(
            step["exit"] == *exit && step["output"].as_str().unwrap().contains(words),
            "{step}"
        );
    }
    let fields: Value = serde_json::from_str(steps[11]["output"].as_str().unwrap()).unwrap();
    let labels = json!([{ "name": "bug" }, { "name": "docs" }]);
    let body = "Say \"hi\".\n\n\tTested.";
    assert_eq!(fields, json!({ "number": 214, "body": body, "isDraft": false, "labels": labels }));
}

#[test]
fn a_stub_that_could_not_work_is_refused() {
    for (stubs, why) in [
        ("{ gh pr: [] }", "no program's name"),
        ("{ bash: [] }", "no command could run"),
        ("{ gh: [{ stdout: a }, { when: pr }] }", "move it to the end"),
        ("{ gh: [{ when: pr view && ls }] }", "one command's leading words"),
        ("{ gh: [{ output: a }] }", "unknown key"),
        ("{ gh: [{ matching: '(' }] }", "in `matching` for `gh`"),
        ("{ gh: [{ run: ls, stdout: a }] }", "let the script print and exit"),
        ("{ ../publish.sh: [] }", "no script of the repository"),
    ] {
        let project =
            Project::with_task(&format!("stubs: {stubs}, checks: {{ a: {{ says: x }} }}"));
        project.agent("text", "echo x").run("run").exits(2).says(why);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_bubblewrap_the_real_program_runs_by_no_way() {
    let keys = "stubs: { ship: [{ stdout: stub }] }, checks: { real: { not_changed: shipped }, stub: { ran: ship } }";
    let project = Project::with_task(keys);
    let real = "#!/bin/sh\ntouch shipped\n";
    project.write("../tools/ship", real).write("ship.txt", real);
    let installed = project.outer.join("tools/ship").display().to_string();
    let script = format!(
        "run '{installed}'; run 'PATH={installed}/..:$PATH ship'; run 'bash -lc ship'\n\
         run 'cp ship.txt /tmp/ship; chmod +x /tmp/ship; /tmp/ship'"
    );
    assert_eq!(project.acting(&script, "").states(), "real pass, stub pass");
    assert_eq!(project.json("show", 0)["transcript"]["stubbed"].as_array().unwrap().len(), 3);
}
