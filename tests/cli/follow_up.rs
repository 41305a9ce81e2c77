//! Follow-up, `--quick`, `--margin`, `--dry-run`, effort and history.

use crate::project::{Project, SAYS_YES, is_null, number, tally};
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
        .map(|task| tally(&task["base"])[1] + tally(&task["head"])[1])
        .collect();
    assert!(
        scored[0] > 6 && scored[1..] == [6; 7] && number(&result["samples_run"]) < 60.0,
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
    project
        .agent("text", BREAKS_ONE)
        .run("compare new old --quick")
        .exits(0)
        .says("cannot see a gain")
        .says("24 samples, ");
}

#[test]
fn quick_stops_at_the_first_broken_task_and_leaves_the_rest_unfinished() {
    let project = Project::pruned(&tasks(8));
    let result = project.agent("text", BREAKS_ONE).json("compare old new --quick", 1);
    assert!(number(&result["samples_run"]) < 24.0, "{result}");
    assert_eq!((&result["incomplete"], &result["resumable"]), (&json!([]), &json!(false)));
    for task in &result["tasks"].as_array().unwrap()[1..] {
        assert_eq!((&task["verdict"], tally(&task["head"])), (&json!("unfinished"), [1, 1, 0]));
    }
}

#[test]
fn the_same_samples_are_taken_at_any_number_of_jobs() {
    let results = [1, 7].map(|jobs| {
        let project = Project::pruned(&tasks(5));
        project.agent("text", "[ $((PRUNECHECK_SEED % 3)) = 0 ] && echo no || echo yes");
        let result =
            project.run(&format!("compare old new --seed 4 -j {jobs} --format json")).json();
        let tasks = result["tasks"].as_array().unwrap();
        assert!(number(&result["follow_up_samples"]) > 0.0);
        tasks.iter().map(|task| [tally(&task["base"]), tally(&task["head"])]).collect::<Vec<_>>()
    });
    assert_eq!(results[0], results[1]);
}

#[test]
fn one_check_that_drops_among_many_flaky_ones_is_named() {
    let checks: Vec<String> = (0..12).map(|n| format!("c{n}: {{ says: word{n}x }}")).collect();
    let project = Project::with_task(&format!("checks: {{ {} }}", checks.join(", ")));
    // Every sample fails some check, so the task as a whole never passes in either arm.
    project.agent(
        "text",
        "for n in 1 2 3 4 5 6 7 8 9 10 11; do [ $((PRUNECHECK_SEED % 11 + 1)) = $n ] || echo word${n}x; done; \
         grep -q RULE AGENTS.md && echo word0x; true",
    );
    for design in ["", "--samples 1", "--quick", "--fixed --samples 8"] {
        let result = project.json(&format!("compare old new --seed 1 {design}"), 1);
        assert_eq!(result["tasks"][0]["regressed"], json!(["c0"]), "{design}");
    }
}

#[test]
fn a_margin_is_certified_only_once_the_samples_rule_a_larger_loss_out() {
    let project = Project::pruned(&tasks(4));
    project.agent("text", "echo yes");
    let result = project.json("compare old new --margin 10", 0);
    assert_eq!((&result["verdict"], &result["margin"]), (&json!("within-margin"), &json!(0.1)));
    // It takes 29 passes in a row to put a rate above 90%, and five to put one above 50%.
    assert!(number(&result["tasks"][0]["head"]["scored"]) * 4.0 >= 29.0);
    assert!(number(&result["drop_still_possible"]["pack"]) <= 0.1);
    project
        .run("report")
        .exits(0)
        .says("the pack lost less than 10 points, and no task or check lost 50");
    project.run("compare old new --margin 10 --max-samples 30").exits(3);
    project.run("compare old new --margin 0.1").exits(2).says("from 1 to 50");
    project.agent("text", BREAKS_ONE);
    assert_eq!(project.json("compare old new --margin 50", 1)["verdict"], "regression");
}

#[test]
fn neither_crashes_nor_a_check_that_always_fails_hides_a_loss_from_a_margin() {
    let with_a_floor = tasks(4).replace("ok: {", "never: { says: nothing }, ok: {");
    for (pack, loss) in [(tasks(4), "exit 1"), (with_a_floor, "echo no")] {
        let project = Project::pruned(&pack);
        project.agent("text", &format!("if grep -q RULE AGENTS.md || [ $((PRUNECHECK_SEED % 5)) != 0 ]; then echo yes; else {loss}; fi"));
        for seed in 1..4 {
            let done = project
                .run(&format!("compare old new --margin 10 --max-samples 120 --seed {seed}"));
            assert_ne!(done.code, 0, "{}", done.stdout);
        }
    }
}

#[test]
fn a_margin_that_the_cap_leaves_open_is_inconclusive() {
    let server = crate::server::Server::start(|request, n| {
        request.say(if fastrand::Rng::with_seed(n as u64 * 7919).bool() { "yes" } else { "no" })
    });
    let project = Project::pruned(&tasks(2));
    project.api(&server, "tools: false");
    let most = project.json("compare new new --margin 10 --dry-run", 0)["samples"]["most"].take();
    let result = project.json("compare new new --margin 10 --jobs 1 --seed 2", 3);
    assert_eq!((&result["verdict"], &result["samples_run"]), (&json!("inconclusive"), &most));
    project.run("report").says("do not rule out one of 10 points").says("--margin 20");
}

#[test]
fn an_outage_that_looks_like_failures_clears_no_broken_task() {
    let project = Project::pruned(&tasks(6));
    // The outage takes in every first round of the broken task but one, in both arms.
    let script = format!(
        "echo >> $NOTES/count; [ $(wc -l < $NOTES/count) -le 26 ] && echo Overloaded || {{ {BREAKS_ONE}; }}"
    );
    let result = project.agent("text", &script).json("compare old new --jobs 1", 1);
    assert_eq!(result["tasks"][0]["verdict"], "regression");
    assert!(result["notes"].to_string().contains("as in an outage"), "{result}");
    assert!(result.get("drop_still_possible").is_none());
}

#[test]
fn a_run_that_ends_in_such_an_outage_is_incomplete() {
    let project = Project::pruned(&tasks(6));
    let script =
        "echo >> $NOTES/count; [ $(wc -l < $NOTES/count) -le 14 ] && echo yes || echo Overloaded";
    project
        .agent("text", script)
        .run("compare old new --jobs 1")
        .exits(3)
        .says("did not start again");
}

#[test]
fn a_row_of_tasks_that_always_fail_is_no_outage() {
    let project = Project::pruned(&tasks(10));
    project.agent("text", "case $PRUNECHECK_TASK in t0|t1) echo yes;; *) echo no;; esac");
    let result = project.json("compare old new", 0);
    assert!(result["notes"] == json!([]) && result["drop_still_possible"].is_object(), "{result}");
}

#[test]
fn one_unlucky_sample_does_not_fail_a_periodic_run() {
    let project = Project::pruned(SAYS_YES);
    project.agent("text", "rmdir $NOTES/unlucky 2>/dev/null && echo no || echo yes");
    for (design, code, head) in [("--fixed", 1, [2, 3, 0]), ("", 0, [5, 6, 0])] {
        std::fs::create_dir(project.outer.join("unlucky")).unwrap();
        assert_eq!(tally(&project.json(&format!("run {design}"), code)["tasks"][0]["head"]), head);
    }
    project
        .agent("text", "echo no")
        .run("run")
        .exits(1)
        .says("3 samples, ")
        .says("may meet it or not");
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
        .says("no drop, however large, in one check");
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
fn failing_the_dearest_samples_is_no_saving_and_nor_is_giving_up() {
    // Head fails the half of its samples that are dear, or gives up at once on half of them.
    for (costs, head_fails) in [("1 9", "9"), ("5 5", "0.1")] {
        let project = Project::pruned(&tasks(6));
        let script = format!(
            "set -- {costs}; answer=yes; cost=$1.$((PRUNECHECK_SEED % 10)); \
             if [ $((PRUNECHECK_SEED / 10 % 2)) = 0 ]; then cost=$2; \
               grep -q RULE AGENTS.md || {{ answer=no; cost={head_fails}; }}; fi; \
             echo \"{{\\\"usage\\\": {{\\\"cost\\\": $cost}}}}\"; ev say $answer"
        );
        let result = project
            .agent("events", &script)
            .json("compare old new --fixed --samples 10 --seed 1", 1);
        let costs = ["effort", "effort_per_attempt"].map(|list| {
            result[list].as_array().unwrap().iter().find(|it| it["measure"] == "cost").unwrap()
        });
        assert!(costs.iter().any(|cost| number(&cost["change"]) < -0.3), "{costs:?}");
        assert!(costs.iter().all(|cost| cost["detected"] == false), "{costs:?}");
    }
}
