//! What running again can and cannot change: a confirmed regression, an outage, an inconclusive run.

use crate::project::{Project, number};
use crate::server::Server;
use crate::verdicts::tasks;
use serde_json::{Value, json};

/// Head fails until the file `lucky` exists, and from then on passes.
const LUCKY_LATER: &str = "grep -q RULE AGENTS.md || [ -e $NOTES/lucky ] && echo yes || echo no";

fn folder_of(result: &Value) -> String {
    result["run"].as_str().unwrap().rsplit('/').next().unwrap().into()
}

/// A project in which a comparison has confirmed a regression, with the folder of that run.
fn regressed() -> (Project, String) {
    let project = Project::pruned(&tasks(1));
    let first = project.agent("text", LUCKY_LATER).json("compare old new", 1);
    project.write("../lucky", "");
    (project, folder_of(&first))
}

#[test]
fn a_confirmed_regression_is_named_and_cleared_only_by_ruling_out_25_points() {
    let (project, first) = regressed();
    for design in ["--fixed", "--max-samples 12", "--quick --max-samples 8"] {
        let result = project.json(&format!("compare old new {design}"), 3);
        assert_eq!(result["earlier_regressions"], json!([first]));
    }
    let result = project.json("compare old new", 0);
    // It takes eleven passes in a row to put a rate above 75%.
    assert!(number(&result["tasks"][0]["head"]["scored"]) >= 11.0);
    assert!(number(&result["drop_still_possible"]["task"]) <= 0.25);
    project
        .run("report --format markdown")
        .says(&format!("The earlier run {first} confirmed a regression"));
}

#[test]
fn a_regression_is_not_held_against_other_instructions_or_another_check() {
    let (project, _) = regressed();
    project.write("AGENTS.md", "Be short.\n");
    assert_eq!(project.json("compare old --fixed", 0)["earlier_regressions"], json!([]));
    let pack = project.read(".prunecheck/packs/p.yaml");
    project.write(".prunecheck/packs/p.yaml", pack.replace("says: 'yes'", "matches: 'yes|no'"));
    assert_eq!(project.json("compare old new --fixed", 0)["earlier_regressions"], json!([]));
}

#[test]
fn the_gate_reports_a_regression_that_came_after_the_saved_summary() {
    let project = Project::pruned(&tasks(1));
    project.write("../lucky", "").agent("text", LUCKY_LATER).run("compare old new").exits(0);
    project.run("report --save").exits(0);
    let gate = "audit --base old --require-evidence";
    project.run(gate).exits(0);

    std::fs::remove_file(project.outer.join("lucky")).unwrap();
    project.run("compare old none").exits(1);
    project.run(gate).exits(0);
    let later = folder_of(&project.json("compare old new", 1));
    project.run(gate).exits(1).says(&format!("the run {later} has since found a regression"));

    project.write("../lucky", "").run("compare old new").exits(0);
    project.run("report --save").exits(0);
    project.run(gate).exits(0);
}

#[test]
fn an_older_run_is_not_resumed_past_a_regression_that_was_confirmed_since() {
    let project = Project::pruned(&tasks(1));
    project.agent("text", LUCKY_LATER).run("compare old new --max-samples 2").exits(3);
    let second = folder_of(&project.json("compare old new", 1));
    project.write("../lucky", "");
    project
        .run("compare --resume --max-samples 60")
        .exits(2)
        .says(&format!("the run {second} has since confirmed a regression"));
}

#[test]
fn the_gate_reports_a_regression_in_an_older_run_that_was_resumed_after_the_summary() {
    let project = Project::pruned(&tasks(1));
    project.write("../lucky", "").agent("text", LUCKY_LATER);
    let first = folder_of(&project.json("compare old new --max-samples 2", 3));
    project.run("compare old new").exits(0);
    project.run("report --save").exits(0);
    std::fs::remove_file(project.outer.join("lucky")).unwrap();
    project.run(&format!("compare --resume {first} --max-samples 90")).exits(1);
    project.run("audit --base old --require-evidence").exits(1).says(&first);
}

#[test]
fn a_regression_across_one_pack_is_not_held_against_another() {
    let project = Project::pruned(&tasks(8));
    project.agent("text", LUCKY_LATER).run("compare old new --fixed --samples 1").exits(1);
    let other = "tasks: [{ id: o, prompt: Other., checks: { c: { says: 'yes' } } }]";
    project.write("../lucky", "").write(".prunecheck/packs/other.yaml", other);
    assert_eq!(project.json("compare old new --pack other", 0)["earlier_regressions"], json!([]));
}

/// An agent that answers "Overloaded" in these of its samples, counted from 0.
fn with_an_outage(samples: std::ops::Range<usize>) -> (Project, Server) {
    let project = Project::pruned(&tasks(8));
    let server = Server::start(move |request, n| {
        request.say(if samples.contains(&n) { "Overloaded" } else { "yes" })
    });
    project.api(&server, "tools: false");
    (project, server)
}

#[test]
fn run_blames_no_instruction_for_an_outage() {
    for design in ["", "--fixed"] {
        let (project, _server) = with_an_outage(8..usize::MAX);
        project
            .run(&format!("run -j 1 {design}"))
            .exits(3)
            .says("the agent stopped doing anything");
    }
    let (project, _server) = with_an_outage(8..30);
    project.run("run -j 1").exits(0).says("as in an outage");
    let (project, _server) = with_an_outage(8..20);
    assert_eq!(project.json("run -j 1 --fixed", 3)["verdict"], "inconclusive");
}

#[test]
fn a_fixed_comparison_clears_nothing_on_an_outage() {
    let (project, _server) = with_an_outage(16..32);
    assert_eq!(project.json("compare old new -j 1 --fixed", 3)["verdict"], "inconclusive");
}

#[test]
fn run_gives_no_verdict_on_an_agent_that_does_nothing() {
    let bans = "tasks: [{ id: t, prompt: Go., checks: { c: { not_ran: git push } } }]";
    for pack in [&tasks(3), bans] {
        let project = Project::pruned(pack);
        project
            .agent("events", "ev say 'Not logged in'")
            .run("run")
            .exits(3)
            .says("nothing was tested");
    }
    // An agent that is seen at work, and fails, has missed its threshold.
    Project::pruned(&tasks(3)).agent("events", "ev run ls; ev say no").run("run").exits(1);
    Project::pruned(bans).agent("events", "ev run ls").run("run").exits(0);
}

#[test]
fn an_inconclusive_run_goes_on_under_a_higher_cap() {
    // A rate of 75% takes more samples to tell from 80% than a run allows. Later, it always passes.
    let server =
        Server::start(|request, n| request.say(if n < 40 && n % 4 == 0 { "no" } else { "yes" }));
    let project = Project::pruned(&tasks(1));
    let first = project.api(&server, "tools: false").json("run -j 1", 3);
    assert_eq!([&first["verdict"], &first["extendable"]], [&json!("inconclusive"), &json!(true)]);
    let (run, twice) = (folder_of(&first), 2.0 * number(&first["samples_run"]));
    project.run("report").says(&format!("--resume {run} --max-samples {twice}"));
    project.run("run --resume").exits(2).says("under a higher `--max-samples`");

    let second = project.json("run --resume --max-samples 200", 0);
    assert_eq!(
        (&second["run"], number(&second["samples_run"])),
        (&first["run"], server.requests().len() as f64)
    );
}

#[test]
fn a_comparison_that_its_own_cap_left_open_goes_on_too() {
    let server = Server::start(|request, n| {
        request.say(if fastrand::Rng::with_seed(n as u64 * 7919).bool() { "yes" } else { "no" })
    });
    let project = Project::pruned(&tasks(2));
    let first =
        project.api(&server, "tools: false").json("compare new new --margin 10 -j 1 --seed 2", 3);
    let cap = number(&first["samples_run"]) + 50.0;
    let second = project.run(&format!("compare --resume --max-samples {cap} --format json")).json();
    assert!(number(&second["samples_run"]) > number(&first["samples_run"]));
    assert_eq!(number(&second["samples_run"]), server.requests().len() as f64);
}
