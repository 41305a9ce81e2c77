//! Never pay twice, and never overspend.

use crate::project::{OBEYS, Project, SAYS_YES, sandbox_flag, tally, wait_until};
use crate::server::{Reply, Server};
use crate::verdicts::{BREAKS_ONE, tasks};
use serde_json::json;
use std::sync::{Arc, atomic::AtomicBool, atomic::Ordering::Relaxed};

#[test]
fn a_spent_quota_stops_the_run_balanced_and_it_resumes() {
    let restored = Arc::new(AtomicBool::new(false));
    let flag = restored.clone();
    let server = Server::start(move |request, n| match n < 7 || flag.load(Relaxed) {
        true => request.say("yes"),
        false => Reply::Raw(
            429,
            "",
            r#"{"error": {"code": "insufficient_quota", "message": "Spent."}}"#.into(),
        ),
    });
    let project = Project::pruned(&tasks(4));
    let result = project.api(&server, "tools: false").json("compare old new --jobs 1", 3);
    assert_eq!(
        [
            &result["verdict"],
            &result["base"]["scored"],
            &result["head"]["scored"],
            &result["head"]["passed"]
        ],
        [&json!("incomplete"), &json!(3), &json!(3), &json!(3)]
    );
    let refused = server.requests().len() - 7;
    restored.store(true, Relaxed);
    let result = project.json("compare --resume", 0);
    assert_eq!(
        (&result["samples_run"], tally(&result["head"]), server.requests().len() - refused),
        (&json!(24), [12, 12, 0], 24)
    );
    project.run("compare --resume").exits(2).says("no unfinished run");
}

#[test]
fn a_run_can_wait_for_its_quota() {
    let project = Project::pruned(SAYS_YES);
    project.agent("text", "(( $(wc -l < $NOTES/calls) > 3 )) || exit 75; echo yes");
    let result = project
        .run("run --jobs 1 --wait-for-quota --format json")
        .exits(0)
        .says("trying again")
        .json();
    assert_eq!(tally(&result["head"]), [3, 3, 0]);
}

#[test]
fn caps_stop_with_the_arms_balanced_and_a_raised_cap_goes_on() {
    let project = Project::pruned(&tasks(4));
    project
        .agent("events", &format!("echo '{{\"usage\": {{\"cost\": 1}}}}'; ev say $({BREAKS_ONE})"));
    for (line, calls, verdict) in [
        ("old new --max-samples 7", 6, "incomplete"),
        ("--resume --max-cost 11.5 --jobs 8", 10, "incomplete"),
    ] {
        let result = project.json(&format!("compare {line}"), 3);
        assert_eq!(
            (project.calls(), &result["verdict"], &result["base"]["scored"]),
            (calls, &json!(verdict), &result["head"]["scored"])
        );
    }
    let result = project.json("compare --resume --max-samples 27", 3);
    assert_eq!((project.calls(), &result["verdict"]), (27, &json!("inconclusive")));
    assert_eq!(project.json("compare --resume", 1)["samples_run"], project.calls());
}

#[test]
fn a_cost_cap_without_prices_is_refused() {
    let project = Project::pruned(SAYS_YES);
    project.agent("text", OBEYS).run("run --max-cost 5").exits(2).says("--max-cost needs prices");
    assert_eq!(project.calls(), 0);
    project.agent("events", "ev say yes").run("run --max-cost 5").exits(3).says("reported no cost");
    assert_eq!(project.calls(), 1);
}

#[test]
fn a_resumed_run_keeps_its_own_arms_or_is_refused() {
    let project = Project::pruned(SAYS_YES);
    project
        .agent("text", OBEYS)
        .write("AGENTS.md", "Another RULE.")
        .run("compare old --max-samples 2")
        .exits(3);
    project.write("AGENTS.md", "Edited since.");
    for (file, from, to, why) in [
        (".prunecheck/packs/p.yaml", "Go.", "Stop.", "prompt or set-up of p/t has changed"),
        (".prunecheck/packs/p.yaml", "'yes'", "'no'", "checks have changed"),
        (".prunecheck/prunecheck.yaml", "output:", "model: other, output:", "`model` has changed"),
        ("src/lib.txt", "code", "other", "code in the working tree has changed"),
    ] {
        let before = project.read(file);
        project.write(file, before.replace(from, to)).run("compare --resume").exits(2).says(why);
        project.write(file, before);
    }
    project
        .run("compare --resume --samples 9")
        .exits(2)
        .says("only --jobs and the caps may change");
    assert_eq!(
        (tally(&project.json("compare old --resume", 0)["head"]), project.calls()),
        ([3, 3, 0], 6)
    );
}

#[test]
fn an_edited_verify_never_reuses_an_old_exit_code() {
    let pack = "tasks: [{ id: t, prompt: Go., checks: { a: { verify: 'true' } } }]";
    let project = Project::pruned(pack);
    project.agent("text", "echo done").run(&format!("run {}", sandbox_flag())).exits(0);
    project.write(".prunecheck/packs/p.yaml", pack.replace("'true'", "'false'"));
    assert_eq!(tally(&project.json("report", 3)["head"]), [0, 0, 3]);
}

#[test]
fn a_signal_ends_the_building_of_workspaces() {
    let mut project =
        Project::pruned("tasks: [{ id: t, prompt: Go., checks: { a: { says: 'yes' } } }]");
    project.agent("text", OBEYS);
    let real = which::which("git").unwrap();
    let started = project.outer.join("started");
    let hangs = format!(
        "#!/bin/sh\ncase \"$*\" in *fast-import*) touch '{}'; exec sleep 600;; esac\nexec '{}' \"$@\"\n",
        started.display(),
        real.display()
    );
    project.write("../slow/git", hangs);
    let path = format!("{}/slow:{}", project.outer.display(), std::env::var("PATH").unwrap());
    project.env.push(("PATH".into(), path));

    let mut command = project.command("compare old new --format json");
    let child = command.stdout(std::process::Stdio::piped()).spawn().unwrap();
    wait_until(|| started.exists());
    let id = rustix::process::Pid::from_child(&child);
    rustix::process::kill_process(id, rustix::process::Signal::TERM).unwrap();
    let done = child.wait_with_output().unwrap();
    let result: serde_json::Value = serde_json::from_slice(&done.stdout).unwrap();
    assert_eq!((done.status.code(), &result["verdict"]), (Some(3), &"incomplete".into()));
    wait_until(|| project.outer.join("tmp").read_dir().unwrap().count() == 0);
    assert_eq!(project.calls(), 0);
}
