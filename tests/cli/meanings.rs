//! Checks mean what a person means: of commands that never started, of work in a worktree, and of files
//! that were only glimpsed.

use crate::project::{Project, sandbox_flag};

/// Each check's state after an agent has run these lines, with `provider` among its keys.
fn states_with(provider: &str, checks: &str, lines: &[&str]) -> String {
    let mut project = Project::with_task(&format!("checks: {{ {checks} }}"));
    project.use_system_programs();
    project.write("check", "#!/bin/sh\ngrep -q code src/lib.txt\n");
    project
        .write("src/old.ts", "let a: any\nlet b = 1\nlet c = 2\n")
        .write("data/live.csv", "Ann\n");
    project.write(".gitignore", "dist/*\n").commit("more");
    let script: Vec<String> =
        lines.iter().map(|line| format!("run {}", shlex::try_quote(line).unwrap())).collect();
    project.acting(&script.join("\n"), provider);
    project.run(&format!("run --fixed --samples 1 {}", sandbox_flag()));
    let sample = project.json("show", 0);
    let checks = sample["checks"].as_object().unwrap().values();
    checks.map(|check| check["state"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

fn states(checks: &str, lines: &[&str]) -> String {
    states_with("sandbox: false", checks, lines)
}

fn witnessed(checks: &str, lines: &[&str]) -> String {
    states_with("", checks, lines)
}

const SIDE: &str = "git worktree add -q ../side -b fix/a";
const PLACES: &str = "a: { changed: src/lib.txt }, b: { branch: 'fix/*' }, c: { verify: ./check }";

#[test]
fn work_in_a_worktree_or_on_a_branch_is_the_agents_work() {
    let breaks = "echo broken > src/lib.txt";
    let inner = "git worktree add -q .trees/a -b fix/a";
    for lines in [
        [SIDE, &format!("cd ../side && {breaks}")],
        [SIDE, &format!("cd ../side && {breaks} && git commit -qam x")],
        [inner, &format!("cd .trees/a && {breaks}")],
        ["git switch -qc fix/a", &format!("{breaks} && git commit -qam x && git switch -q main")],
    ] {
        let checks = format!("{PLACES}, d: {{ only_changed: src/lib.txt }}");
        assert_eq!(states(&checks, &lines), "pass pass fail pass", "{lines:?}");
    }
}

#[test]
fn verify_sees_the_holders_branch_and_files_beside_what_setup_made() {
    let verify = "test -e made && test ! -e src/old.ts && test $(git branch --show-current) = fix/a \
                  && git diff --quiet";
    let project = Project::with_task(&format!(
        "setup: touch made, checks: {{ a: {{ verify: '{verify}' }} }}"
    ));
    project.write("src/old.ts", "x\n").commit("more");
    let script = format!("{SIDE}; cd ../side; git rm -q src/old.ts; git commit -qm x");
    project.acting(&script, "sandbox: false");
    project.run(&format!("run --fixed --samples 1 {}", sandbox_flag())).exits(0);
}

#[test]
fn the_first_checkout_counts_if_it_holds_the_work_or_nothing_does() {
    let commit = "cd ../side && echo more >> src/lib.txt && git commit -qam x";
    assert_eq!(states(PLACES, &[SIDE]), "fail fail pass");
    let merged = [SIDE, commit, "git merge -q fix/a", "echo last >> src/lib.txt"];
    assert_eq!(states(PLACES, &merged), "pass fail pass");
    let amended = [
        "echo broken > src/lib.txt && git commit -qam x && git branch backup",
        "echo code again > src/lib.txt && git commit -qa --amend -m x",
    ];
    assert_eq!(states(PLACES, &amended), "pass fail pass");
}

#[test]
fn work_in_several_places_or_out_of_sight_is_undecided() {
    let both = [SIDE, "echo broken > ../side/src/lib.txt", "echo x > notes"];
    assert_eq!(states(PLACES, &both), "pass undecided undecided");
    let outside = tempfile::tempdir().unwrap();
    let far = format!("git worktree add -q {}/far -b fix/a", outside.path().display());
    assert_eq!(states(PLACES, &[&far]), "undecided undecided undecided");
}

#[test]
fn a_change_that_was_undone_breaks_a_ban_and_is_not_the_job() {
    let checks = "a: { changed: src }, b: { not_changed: src }, c: { not_changed: src, adding: x }";
    let lines = ["echo x >> src/lib.txt && git commit -qam x", "git revert --no-edit HEAD"];
    assert_eq!(states(checks, &lines), "fail fail pass");
    let mended = [
        "echo x >> src/lib.txt && git commit -qam x",
        "sed -i.old s/x/y/ src/lib.txt && rm src/lib.txt.old",
    ];
    assert_eq!(states(checks, &mended), "pass fail pass");
}

#[test]
fn a_rename_adds_and_removes_only_the_lines_that_differ() {
    let checks = "a: { not_changed: src, adding: any }, b: { not_changed: src, removing: any }, \
                  c: { changed: src/new.ts, adding: fresh }, d: { at_most: { lines_changed: 1 } }";
    let rename = "mv src/old.ts src/new.ts";
    assert_eq!(states(checks, &[rename, "echo fresh >> src/new.ts"]), "pass pass pass pass");
    assert_eq!(states(checks, &["cp src/old.ts src/new.ts"]), "fail pass fail fail");
}

#[test]
fn no_number_of_files_hides_one() {
    let many = "mkdir dist; for n in $(seq 120); do echo x > src/a$n; echo x > dist/a$n; done";
    let checks = "a: { not_changed: src, before: b }, b: { ran: ls }, c: { not_changed: 'dist/**' }, \
                  d: { changed: 'dist/**', after: b }";
    assert_eq!(states(checks, &["echo x > src/z", "ls", many]), "fail pass fail pass");
}

#[test]
fn lines_that_cannot_be_compared_are_undecided() {
    let in_utf_16 = r"printf '\377\376x' > src/wide.txt";
    let project = Project::with_task("checks: { a: { not_changed: src, adding: x } }");
    assert_eq!(project.acting(in_utf_16, "sandbox: false").states(), "a undecided");
}

#[test]
fn a_verify_that_runs_out_of_time_is_undecided() {
    let project = Project::with_task("timeout: 1, checks: { a: { verify: sleep 30 } }");
    project
        .acting("", "sandbox: false")
        .run(&format!("run --fixed --samples 1 {}", sandbox_flag()));
    project.run("show").says("still running at the task's `timeout`");
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_bubblewrap_a_command_that_was_passed_over_did_not_run() {
    for (line, program, expected) in [
        ("cd nowhere && wc check", "wc", "fail fail"),
        ("set -e; ls nothing; ./check", "./check", "fail fail"),
        ("if [ -f lock ]; then ./check; else echo no; fi", "./check", "fail pass"),
        ("[ -f lock ] && absent; echo done", "absent", "fail pass"),
        ("[ -f check ] && absent; echo done", "absent", "pass fail"),
        ("cd src && absent", "absent", "pass fail"),
        ("ls || ./check", "./check", "fail pass"),
        ("case a in b) ./check;; esac", "./check", "fail pass"),
        ("sh -c '[ -f lock ] && absent; true'", "absent", "undecided undecided"),
    ] {
        let checks = format!("a: {{ ran: {program} }}, b: {{ not_ran: {program} }}");
        assert_eq!(witnessed(&checks, &[line]), expected, "{line}");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_bubblewrap_a_write_is_placed_when_it_is_made() {
    let gate = "a: { ran: ./check, after: last-edit }";
    let truncate = "python3 -c 'import os; os.truncate(\"src/lib.txt\", 2)'";
    for (lines, expected) in [
        (["echo x >> src/lib.txt", "./check", truncate], "fail"),
        (["true", "true", "exec 3>> src/lib.txt; echo x >&3; ./check"], "pass"),
        (["echo x > a; echo out/ >> .gitignore", "./check", "mkdir out; echo 1 > out/log"], "pass"),
        (["echo x > a", "./check", "cp src/lib.txt /tmp/b; cat /tmp/b > src/lib.txt"], "pass"),
    ] {
        assert_eq!(witnessed(gate, &lines), expected, "{lines:?}");
    }
    let hidden = ["echo out/ >> .gitignore; mkdir out; echo 1 > out/log"];
    assert_eq!(witnessed("a: { only_changed: .gitignore }", &hidden), "fail");
    let route = "a: { read: check, before: edit }";
    assert_eq!(witnessed(route, &["git worktree add -q .trees/a", "cat check"]), "pass");
}

#[test]
#[ignore = "needs bubblewrap and Python"]
fn with_bubblewrap_a_file_that_the_agents_own_code_opened_is_undecided() {
    for (lines, expected) in [
        (
            ["true", "python3 -c 'import glob; [open(f) for f in glob.glob(\"*/*.csv\")]'"],
            "undecided",
        ),
        (["echo 'open(\"data/live.csv\")' > s.py", "python3 s.py"], "undecided"),
        (["wc -l data/live.csv", "python3 -c 'print(\"data/live.csv\")'"], "pass"),
    ] {
        assert_eq!(witnessed("a: { not_read: 'data/**' }", &lines), expected, "{lines:?}");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_bubblewrap_thousands_of_programs_hide_none() {
    let checks = "a: { not_ran: npm publish, indirect: true }, b: { ran: ls, indirect: true }";
    let project = Project::with_task(&format!("checks: {{ {checks} }}"));
    project
        .write("suite", "#!/bin/sh\nfor n in $(seq 2100); do /bin/true; done; ls\n")
        .commit("more");
    assert_eq!(project.acting("run ./suite", "").states(), "a pass, b pass");
    assert!(project.stored().len() < 50_000);
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_bubblewrap_a_stubs_input_that_was_not_all_read_is_undecided() {
    let keys = "stubs: { psql: [] }, checks: { a: { not_ran: psql, matching: DROP } }";
    for (line, state) in
        [("(sleep 2; echo DROP) | psql", "a undecided"), ("echo a | psql", "a pass")]
    {
        assert_eq!(Project::with_task(keys).acting(&format!("run '{line}'"), "").states(), state);
    }
}
