//! Tracing, and what stands in for it: it must change no result, and never give a wrong one.

use crate::project::Project;

const GATE: &str = "checks: { gate: { ran: suite, ok: true } }";

/// Its program `suite` is on PATH, and has this body.
fn with_suite(body: &str) -> Project {
    let project = Project::with_task(GATE);
    project.write("../tools/suite", format!("#!/bin/sh\n{body}\n"));
    project
}

#[test]
fn with_no_sandbox_a_wrapper_learns_the_exit_code_that_a_pipe_hides() {
    for (body, state) in
        [("exit 0", "gate pass"), ("exit 1", "gate fail"), ("seq 200000", "gate undecided")]
    {
        let project = with_suite(body);
        assert_eq!(project.acting("run 'suite | head -1'", "sandbox: false").states(), state);
    }
}

#[test]
fn a_setting_leaves_commands_to_the_parser() {
    let project = with_suite("exit 0");
    project
        .acting("run 'suite | tail'", "sandbox: false")
        .add_config("sandbox: { witness: false }");
    assert_eq!(project.states(), "gate undecided");
    assert_eq!(project.json("doctor", 0)["providers"][0]["witnessing"], "off");
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_bubblewrap_a_command_provider_is_confined_and_traced_by_default() {
    let mut project = with_suite("exit 3");
    project.env.push(("SSH_AUTH_SOCK".into(), "/nonexistent".into()));
    let script = format!(
        "touch '{}/stray'; [ -z \"$SSH_AUTH_SOCK\" ] && run 'suite; true'",
        project.root.display()
    );
    assert_eq!(project.acting(&script, "").states(), "gate fail");
    assert!(!project.root.join("stray").exists());
    assert_eq!(project.json("show", 0)["transcript"]["events"][1]["started"][0]["exit"], 3);
    assert_eq!(project.json("doctor", 0)["providers"][0]["witnessing"], "tracing");
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_bubblewrap_the_providers_own_commands_are_not_the_agents() {
    let project = Project::with_task(
        "checks: { a: { not_ran: git add, indirect: true }, b: { ran: git status } }",
    );
    assert_eq!(
        project.acting("git add -A; run 'git status'; sh -c 'git add .'", "").states(),
        "a pass, b pass"
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_bubblewrap_signals_and_job_control_work_as_untraced() {
    let body = "sleep 30 & child=$!\nkill -STOP $child; sleep 0.2\n\
                grep -qi 'State:.t' /proc/$child/status || exit 1\n\
                kill -CONT $child; kill -RTMIN $child; wait $child; [ $? -gt 128 ]";
    let project = with_suite(body);
    assert_eq!(project.acting("run 'suite | cat'", "").states(), "gate pass");
}

#[test]
#[ignore = "needs bubblewrap and a C compiler"]
fn with_bubblewrap_a_leak_checker_gives_its_own_result() {
    let checks = "checks: { clean: { ran: ./clean, ok: true }, leaky: { ran: ./leaky, ok: false }, \
                  piped: { ran: ./again, ok: true } }";
    let mut project = Project::with_task(checks);
    project.use_system_programs();
    project.write("clean.c", "int main(void) { return 0; }");
    project.write(
        "leaky.c",
        "#include <stdlib.h>\nint main(void) { for (int i = 0; i < 9; i++) malloc(9); }",
    );
    let script = "for name in clean leaky; do cc -w -fsanitize=address -o $name $name.c; run ./$name; done\n\
                  cp clean again; run './again | cat'";
    assert_eq!(project.acting(script, "").states(), "clean pass, leaky pass, piped undecided");
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_bubblewrap_a_write_beside_a_background_command_is_undecided() {
    let project = with_suite("sleep 0.5");
    project.write(
        ".prunecheck/packs/p.yaml",
        project.read(".prunecheck/packs/p.yaml").replace("ok: true", "after: last-edit"),
    );
    let script = "run 'touch a'; run 'suite & sleep 0.2; touch b; wait'";
    assert_eq!(project.acting(script, "").states(), "gate undecided");
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_bubblewrap_a_search_of_many_files_reads_none_and_work_in_a_worktree_is_placed() {
    let checks = "checks: { a: { read: docs/b.md }, b: { ran: git status, after: last-edit } }";
    let project = Project::with_task(checks);
    project.write("docs/a.md", "rule\n").write("docs/b.md", "other\n");
    let script = "run 'grep rule docs/*.md'; run 'git worktree add -q /tmp/w -b w'\n\
                  run 'cd /tmp/w && echo x > src/lib.txt && git status && git commit -qam x'";
    assert_eq!(project.acting(script, "").states(), "a fail, b pass");
}
