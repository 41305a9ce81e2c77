//! Stubs: they answer in the real program's place, which never runs.

use crate::project::Project;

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
fn a_stub_that_could_not_work_is_refused() {
    for (stubs, why) in [
        ("{ gh pr: [] }", "no program's name"),
        ("{ bash: [] }", "no command could run"),
        ("{ gh: [{ stdout: a }, { when: pr }] }", "move it to the end"),
        ("{ gh: [{ when: pr view && ls }] }", "one command's leading words"),
        ("{ gh: [{ output: a }] }", "unknown key"),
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
