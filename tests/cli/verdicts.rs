//! What a run may claim, and how it says so.

use crate::project::{OBEYS, Project, SAYS_YES, tally};
use serde_json::json;

pub fn tasks(count: usize) -> String {
    (0..count).fold("tasks:\n".to_owned(), |pack, n| {
        pack + &format!("  - {{ id: t{n}, prompt: Go., checks: {{ ok: {{ says: 'yes' }} }} }}\n")
    })
}

/// Breaks the task t0 when the rule is gone.
pub const BREAKS_ONE: &str =
    "[ $PRUNECHECK_TASK != t0 ] || grep -q RULE AGENTS.md && echo yes || echo no";

#[test]
fn eighteen_of_eighteen_twice_has_a_real_interval_and_a_ceiling_in_words() {
    let project = Project::pruned(&tasks(6));
    let result = project.agent("text", "echo yes").json("compare old new", 0);
    assert_eq!(
        (&result["verdict"], &result["samples_run"]),
        (&json!("no-regression-detected"), &json!(36))
    );
    assert_eq!(result["head"]["interval"], json!([0.8241, 1.0]));
    assert_eq!(
        result["difference"],
        json!({ "estimate": 0.0, "interval": [-0.1759, 0.1759], "p_drop": 1.0, "p_gain": 1.0 })
    );
    assert_eq!(result["ceiling"]["room_for_gain"], false);

    let text = project
        .run("report")
        .exits(0)
        .says("room for a gain is at most 18 points")
        .says("a drop of 18 points")
        .says("15 → 10 bytes")
        .stdout;
    assert!(text.starts_with("Verdict: no regression detected") && !text.contains("safe"));
    assert!(text.lines().last().unwrap().starts_with("  prunecheck "));
    assert!(text.lines().all(|line| line.chars().count() <= 100));
    assert_eq!(project.calls(), 36);
}

#[test]
fn every_repeat_is_a_new_call_and_so_is_every_run() {
    let project = Project::pruned(SAYS_YES);
    project.agent("text", "(( $(wc -l < $NOTES/calls) % 2 )) && echo yes || echo no");
    for runs in 1..=2 {
        let result = project.json("run --fixed --samples 4 --jobs 1", 1);
        assert_eq!((tally(&result["head"]), project.calls()), ([2, 4, 0], 4 * runs));
    }
}

#[test]
fn an_empty_or_failed_run_is_an_error_even_with_only_negative_checks() {
    let project =
        Project::pruned("tasks: [{ id: t, prompt: Go., checks: { a: { not_ran: git push } } }]");
    for script in [
        "true",
        "echo '{\"usage\": {\"input\": 1}}'",
        "ev say fine; exit 1",
        "ev ran 'git push'; ev say fine",
    ] {
        assert_eq!(
            tally(&project.agent("events", script).json("run", 3)["head"]),
            [0, 0, 3],
            "{script}"
        );
    }
    project.agent("text", "echo fine").run("run").exits(3).says("give it `output: events`");
}

#[test]
fn working_until_the_time_limit_fails_and_never_answering_is_an_error() {
    let project = Project::pruned(&format!("timeout: 1\nsamples: 1\n{SAYS_YES}"));
    assert_eq!(
        tally(&project.agent("events", "ev say yes; sleep 60").json("run --fixed", 1)["head"]),
        [0, 1, 0]
    );
    assert_eq!(
        tally(&project.agent("events", "sleep 60").json("run --fixed", 3)["head"]),
        [0, 0, 1]
    );
}

#[test]
fn with_a_fixed_design_one_collapse_at_three_samples_is_only_suspect() {
    let project = Project::pruned(&tasks(6));
    let result = project.agent("text", BREAKS_ONE).json("compare old new --fixed", 3);
    assert_eq!([&result["verdict"], &result["tasks"][0]["verdict"]], ["inconclusive", "suspect"]);
    assert_eq!(
        project.json("compare old new --fixed --samples 4", 1)["tasks"][0]["verdict"],
        "regression"
    );
}

#[test]
fn a_collapse_is_not_hidden_by_another_tasks_gain_or_by_a_check_that_always_fails() {
    let project = Project::pruned(&tasks(2));
    project
        .agent("text", "grep -q RULE AGENTS.md; [ $PRUNECHECK_TASK = t$? ] && echo yes || echo no");
    let hopeless = Project::pruned(
        "tasks: [{ id: t, prompt: Go., checks: { never: { says: impossible }, ok: { says: 'yes' } } }]",
    );
    hopeless.agent("text", OBEYS);
    for design in ["", "--quick", "--fixed --samples 6"] {
        assert_eq!(
            project.json(&format!("compare old new {design}"), 1)["tasks"][0]["verdict"],
            "regression"
        );
        assert_eq!(
            hopeless.json(&format!("compare old new {design}"), 1)["tasks"][0]["failure"]["check"],
            "ok"
        );
    }
}

#[test]
fn errors_that_could_hide_a_drop_make_the_run_incomplete() {
    let project = Project::pruned(SAYS_YES);
    project.agent("text", "grep -q RULE AGENTS.md || mkdir $NOTES/once && echo yes");
    let result = project.json("compare old new --samples 6", 3);
    assert_eq!(result["verdict"], "incomplete");
    assert_eq!(tally(&result["head"])[..2], [1, 1]);
}

#[test]
fn the_floor_and_a_gain_too_small_for_this_n_are_put_in_words() {
    let pack =
        "tasks: [{ id: t, prompt: Go., checks: { ok: { says: 'yes' }, works: { says: 'no' } } }]";
    let project = Project::pruned(pack);
    let done = project.agent("text", "echo no").run("compare old new --fixed").exits(0);
    done.says("could not show one; it would take 4")
        .says("base always fails cannot show a regression");
}

#[test]
fn report_scores_again_with_todays_checks_and_starts_no_provider() {
    let project = Project::pruned(SAYS_YES);
    project.agent("text", OBEYS).run("compare old new --samples 4").exits(1);
    let calls = project.calls();
    project.write(".prunecheck/packs/p.yaml", SAYS_YES.replace("says: 'yes'", "matches: 'yes|no'"));
    project.run("report").exits(0).says("judged by the `--fixed` rule");
    std::fs::remove_file(project.root.join(".prunecheck/packs/p.yaml")).unwrap();
    project.run("report").exits(1).says("keep the checks that they ran with");
    assert_eq!(project.calls(), calls);
}

#[test]
fn the_demo_leads_from_a_bloated_file_to_a_green_prune_with_no_sandbox_tool() {
    let project = Project::empty();
    let _ = std::fs::remove_file(project.outer.join("tools/bwrap"));
    let done = project.run("demo --keep play").exits(0).says("(simulated agent)");
    let done = done.says("bytes can go").says("0 broke and 0 went untested");
    done.says("Verdict: regression").says(
        "broke notes/add-migration: | Migrations and columns | `docs/patterns/migration.md` |",
    );
    let good = project.run("-C play compare bloated good-prune --seed 1 --format html");
    good.exits(0).says("<h1 class=\"good\">");
    project.run("-C play score").exits(0);
    project.run("demo --keep play").exits(2).says("not empty");
}
