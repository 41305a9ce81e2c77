//! Follow-up, `--quick`, `--dry-run`, effort and history.

use crate::project::{OBEYS, Project, SAYS_YES, is_null, number, tally};
use crate::verdicts::{BREAKS_ONE, tasks};
use serde_json::json;

#[test]
fn follow_up_spends_only_where_the_arms_differ() {
    let project = Project::pruned(&tasks(8));
    let result = project.agent("text", BREAKS_ONE).json("compare old new", 1);
    let scored: Vec<_> = result["tasks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|task| task["head"]["scored"].as_u64().unwrap())
        .collect();
    assert!(
        scored[0] > 3 && scored[1..] == [3; 7] && number(&result["samples_run"]) < 60.0,
        "{scored:?}"
    );
    assert_eq!(
        (&result["tasks"][0]["verdict"], tally(&result["head"])),
        (&json!("regression"), [21, 24, 0])
    );
    assert_eq!(project.json("compare new old", 0)["tasks"][0]["verdict"], "improvement");
}

#[test]
fn quick_samples_base_only_where_head_fails_and_says_what_it_cannot_see() {
    let project = Project::pruned(&tasks(8));
    let result = project.agent("text", BREAKS_ONE).json("compare old new --quick", 1);
    assert!(number(&result["samples_run"]) < 36.0 && result["tasks"][1]["base"]["scored"] == 0);
    project
        .run("compare new old --quick")
        .exits(0)
        .says("cannot see a gain")
        .says("24 samples from mine");
}

#[test]
fn one_unlucky_sample_does_not_fail_a_periodic_run() {
    let project = Project::pruned(SAYS_YES);
    project.agent("text", "rmdir $NOTES/unlucky 2>/dev/null && echo no || echo yes");
    for (design, code, head) in [("--fixed", 1, [2, 3, 0]), ("", 0, [4, 5, 0])] {
        std::fs::create_dir(project.outer.join("unlucky")).unwrap();
        assert_eq!(tally(&project.json(&format!("run {design}"), code)["tasks"][0]["head"]), head);
    }
    project
        .agent("text", "echo no")
        .run("run")
        .exits(1)
        .says("3 samples from mine")
        .says("may get either answer");
}

#[test]
fn the_same_ref_twice_seldom_raises_an_alarm() {
    let server = crate::server::Server::start(|request, n| {
        request.say(if fastrand::Rng::with_seed(n as u64 * 7919).f64() < 0.7 {
            "yes"
        } else {
            "no"
        })
    });
    let project = Project::pruned(&tasks(4));
    project.api(&server, "tools: false");
    let verdicts: Vec<_> = (0..60)
        .map(|seed| {
            project.run(&format!("compare new new --jobs 1 --seed {seed} --format json")).json()
                    ["verdict"]
                    .take()
        })
        .collect();
    assert!(
        verdicts.iter().filter(|verdict| *verdict != "no-regression-detected").count() <= 3,
        "{verdicts:?}"
    );
}

#[test]
fn a_dry_run_spends_nothing_and_knows_costs_only_from_earlier_runs() {
    let project = Project::pruned(&tasks(6));
    project.agent("events", "echo '{\"usage\": {\"cost\": 0.5}}'; ev say yes");
    let plan = project.json("compare old new --dry-run", 0);
    assert!(
        plan["samples"]["first_rounds"] == 36
            && is_null(&plan, "cost")
            && is_null(&plan, "seconds")
    );
    assert!((0.4..0.9).contains(&plan["detectable_drop"]["task"].as_f64().unwrap()), "{plan}");
    project
        .run("compare old new --dry-run --fixed")
        .exits(0)
        .says("Cost: unknown")
        .says("no drop, however large, in one task");
    assert!(project.calls() == 0 && project.stored().is_empty());
    project.run("run --samples 1").exits(0);
    assert_eq!(project.json("compare old new --fixed --dry-run", 0)["cost"], 18.0);
}

#[test]
fn a_third_arm_tells_a_rule_that_works_from_one_that_was_never_needed() {
    let project = Project::pruned(&tasks(2));
    let result = project.agent("text", BREAKS_ONE).json("compare old old --control", 0);
    assert_eq!(
        [&result["tasks"][0]["need"], &result["tasks"][1]["need"]],
        ["rule-works", "never-needed"]
    );
}

#[test]
fn effort_and_ritual_commands_are_compared_at_the_ceiling() {
    let project = Project::pruned(&tasks(4));
    project.agent(
        "events",
        "ev run ls; grep -q RULE AGENTS.md && ev run 'git -C . log -5'; ev say yes",
    );
    let result = project.json("compare old new", 0);
    assert_eq!(result["commands"], json!([{ "command": "git log", "base": 1.0, "head": 0.0 }]));
    let calls = &result["effort"][0];
    assert!(
        calls["measure"] == "tool_calls"
            && calls["detected"] == true
            && (calls["change"].as_f64().unwrap() + 0.5).abs() < 1e-9
    );
}

#[test]
fn history_marks_what_changed_between_runs() {
    let project = Project::pruned(SAYS_YES);
    project.agent("text", OBEYS);
    for (at, code) in [("old", 0), ("old", 0), ("new", 1)] {
        project.run(&format!("run {at}")).exits(code);
    }
    project.write(
        ".prunecheck/prunecheck.yaml",
        project.read(".prunecheck/prunecheck.yaml").replace("output:", "model: next, output:"),
    );
    project.run("run new").exits(1);
    let runs = project.json("history", 0)["runs"].take();
    let each = |key: &str| {
        runs.as_array().unwrap().iter().map(|run| run[key].clone()).collect::<serde_json::Value>()
    };
    assert_eq!(
        [each("rate"), each("changed")],
        [json!([1.0, 1.0, 0.0, 0.0]), json!([[], [], ["instructions"], ["model"]])]
    );
}
