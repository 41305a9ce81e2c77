//! Tasks with so many checks that they never pass whole, and figures that count the checks instead.

use crate::project::{Project, number};
use crate::server::Server;
use serde_json::json;
use std::sync::Mutex;

const CHECKS: usize = 20;

/// Four tasks of twenty checks. `rate` gives a check's pass rate, from its number and whether the arm has
/// the rule.
fn dense(
    keys: &str,
    rate: impl Fn(usize, bool) -> f64 + Send + Sync + 'static,
) -> (Project, Server) {
    let checks: Vec<String> = (0..CHECKS).map(|n| format!("c{n}: {{ says: w{n}x }}")).collect();
    let task =
        |n| format!("  - {{ id: t{n}, prompt: Go., checks: {{ {} }} }}\n", checks.join(", "));
    let project =
        Project::pruned(&format!("{keys}\ntasks:\n{}", (0..4).map(task).collect::<String>()));
    let dice = Mutex::new(fastrand::Rng::with_seed(1));
    let server = Server::start(move |request, _| {
        let has_the_rule = request.holds("RULE");
        let passing = (0..CHECKS).filter(|n| dice.lock().unwrap().f64() < rate(*n, has_the_rule));
        request.say(&format!("ok{}", passing.map(|n| format!(" w{n}x")).collect::<String>()))
    });
    project.api(&server, "tools: false");
    (project, server)
}

/// One check in ten never passes, so no task does.
fn never_whole(check: usize) -> f64 {
    if check % 10 == 9 { 0.0 } else { 1.0 }
}

#[test]
fn the_headline_and_the_ceiling_count_checks() {
    let (project, _server) = dense("", |check, _| never_whole(check));
    let result = project.json("compare old new --fixed", 0);
    assert_eq!([&result["head"]["passed"], &result["head"]["checks"]["passed"]], [0, 216]);
    let ceiling = &result["ceiling"];
    assert_eq!(
        [&ceiling["floor"], &ceiling["checks_at_the_floor"][0]],
        [&json!([]), &json!("p/t0/c9")]
    );
    project.run("report").says("Base passed 216 of 240 checks and head 216 of 240");

    // Each task fails one sample in three here, and still no check has room for a gain.
    let (project, _server) = dense("", |_, _| 0.98);
    let result = project.json("compare old new --fixed --samples 6 -j 1", 0);
    assert!(number(&result["base"]["rate"]) < 0.9 && result["ceiling"]["room_for_gain"] == false);
}

#[test]
fn a_margin_is_not_met_where_every_check_lost_more_though_no_task_could() {
    let noisy = |check: usize| if check.is_multiple_of(2) { 0.6 } else { 0.97 };
    let (project, _server) =
        dense("", move |check, has_the_rule| noisy(check) - if has_the_rule { 0.0 } else { 0.12 });
    let result = project.run("compare old new --margin 10 -j 1 --seed 1 --format json");
    assert_ne!(result.code, 0, "{}", result.json()["verdict"]);
}

#[test]
fn a_margin_is_met_where_no_check_lost_anything() {
    let (project, _server) = dense("", |check, _| never_whole(check));
    let result = project.json("compare old new --margin 10 -j 1 --seed 1", 0);
    assert_eq!(result["verdict"], "within-margin");
    assert!(number(&result["drop_still_possible"]["check"]) <= 0.5);
}

#[test]
fn a_control_is_read_check_by_check() {
    let (project, _server) =
        dense(
            "",
            |check, has_the_rule| {
                if check == 0 && !has_the_rule { 0.0 } else { never_whole(check) }
            },
        );
    let result = project.run("run old --control --fixed --format json").json();
    let checks = &result["tasks"][0]["checks"];
    assert_eq!(
        [&checks[0]["none"], &checks[1]["none"]],
        [&json!({ "passed": 0, "scored": 3 }), &json!({ "passed": 3, "scored": 3 })]
    );
    assert_eq!(
        [&checks[0]["need"], &checks[1]["need"], &result["tasks"][0]["need"]],
        ["rule-works", "never-needed", "rule-works"]
    );
    project.run("report").says("make a difference to p/t0/c0, p/t1/c0");
}

#[test]
fn a_check_threshold_holds_each_check_to_it_and_names_the_one_that_misses() {
    let (project, _server) = dense("check_threshold: 0.8", |_, _| 0.97);
    assert_eq!(project.json("run -j 1", 0)["verdict"], "meets-threshold");
    project.write(
        ".prunecheck/packs/p.yaml",
        project.read(".prunecheck/packs/p.yaml").replace("check_", ""),
    );
    project.run("run -j 1").exits(1);

    let (project, _server) =
        dense("check_threshold: 0.8", |check, _| if check == 3 { 0.05 } else { 0.97 });
    assert_eq!(project.json("run -j 1", 1)["tasks"][0]["below_threshold"], json!(["c3"]));
    project.run("report").says("missed on 4 of 80 checks, in 4 of 4 tasks");
}

#[test]
fn a_task_has_one_threshold_and_its_own_comes_before_the_packs() {
    let task = "{ id: t, prompt: Go., checks: { c: { says: x } }";
    for (pack, message) in [
        (format!("threshold: 0.5\ncheck_threshold: 0.5\ntasks: [{task} }}]"), "not both"),
        (format!("tasks: [{task}, threshold: 0.5, check_threshold: 0.5 }}]"), "not both"),
        (
            format!("check_threshold: 80\ntasks: [{task} }}]"),
            "`check_threshold` must be from 0 to 1",
        ),
    ] {
        Project::pruned(&pack).agent("text", "echo x").run("run").exits(2).says(message);
    }
    let project =
        Project::pruned(&format!("check_threshold: 0.9\ntasks: [{task}, threshold: 0.5 }}]"));
    let result = project.agent("text", "echo x").json("run", 0);
    assert_eq!(
        [&result["tasks"][0]["threshold"], &result["tasks"][0]["threshold_of"]],
        [&json!(0.5), &json!("task")]
    );
}

#[test]
fn a_dry_run_allows_for_the_checks_and_after_a_run_for_their_rates() {
    let (project, _server) = dense("", |check, _| if check % 3 == 1 { 0.65 } else { 0.97 });
    let forecast = || project.json("compare old new --task t0 --dry-run", 0);
    let taken = |seed: u32| {
        let line = format!("compare old new --task t0 -j 1 --seed {seed} --format json");
        let result = project.run(&line).json();
        (number(&result["samples_run"]), project.root.join(result["run"].as_str().unwrap()))
    };
    assert!(number(&forecast()["samples"]["expected"]) >= 1.5 * 6.0);
    taken(1);
    let forecast = forecast();
    let mut mean = 0.0;
    for seed in 2..12 {
        let (samples, run) = taken(seed);
        std::fs::remove_dir_all(run).unwrap();
        mean += samples / 10.0;
    }
    let expected = number(&forecast["samples"]["expected"]);
    assert!(expected <= 2.0 * mean && mean <= 2.0 * expected, "{expected} against {mean}");
    assert!(number(&forecast["detectable_drop"]["task"]) < 1.0);
}
