//! Conversations, padding, nudges and skill selection.

use crate::project::{Project, SAYS_YES};
use crate::server::Server;
use serde_json::{Value, json};

const TALK: &str = "samples: 1\ntasks: [{ id: t, turns: [install a, chat, get b], nudges: { n: [1, 3] }, checks: { ok: { says: 'yes', turn: each } } }]";

fn nudged(nudge: &str, server: &Server) -> Project {
    let project = Project::pruned(TALK);
    project
        .write(".agents/nudges.yaml", format!("n: {{ say: NUDGE, {nudge} }}"))
        .api(server, "tools: false");
    project.write(
        ".prunecheck/prunecheck.yaml",
        project.read(".prunecheck/prunecheck.yaml") + "judge: m",
    );
    project
}

fn passes(counts: &Value) -> Vec<u64> {
    counts.as_array().unwrap().iter().map(|count| count["passed"].as_u64().unwrap()).collect()
}

#[test]
fn compliance_is_shown_by_turn() {
    let project = Project::pruned(TALK);
    project.agent("text", "echo >> said; (( PRUNECHECK_TURN < 3 && $(wc -l < said) == PRUNECHECK_TURN )) && echo yes || echo no");
    let result = project.json("run --fixed --samples 2", 1);
    assert_eq!(passes(&result["turns"][0]["turns"]), [2, 2, 0]);
    assert!(result["tasks"][0]["failure"]["why"].as_str().unwrap().starts_with("turn 3"));
}

#[test]
fn padding_brings_both_arms_to_one_size() {
    let server = Server::start(|request, _| request.say("yes"));
    let project = Project::pruned(&format!("pad: 5000\n{SAYS_YES}"));
    project
        .write("AGENTS.md", "Long. ".repeat(1000))
        .api(&server, "tools: false")
        .run("compare --samples 1")
        .exits(0);
    let size = |request: &crate::server::Request| {
        request.body["messages"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["content"].as_str().unwrap().len())
            .sum::<usize>()
    };
    assert!(
        server.requests().iter().all(|request| size(request).abs_diff(20_000) < 100)
            && project.stored().len() < 20_000
    );
}

#[test]
fn each_placement_puts_the_nudge_where_it_says() {
    for (place, first, later) in
        [("system", Some(0), None), ("user", Some(1), Some(1)), ("context", Some(1), None)]
    {
        let server = Server::start(|request, _| {
            request.say(if request.holds("NUDGE") { "yes" } else { "no" })
        });
        let result = nudged(
            &format!("matches: install, place: {place}, complies: {{ says: 'yes' }}"),
            &server,
        )
        .run("run --fixed --format json")
        .json();
        let at = |n: usize| {
            server.requests()[n].body["messages"]
                .as_array()
                .unwrap()
                .iter()
                .position(|it| it.to_string().contains("NUDGE"))
        };
        assert_eq!((at(0), at(1)), (first, later), "{place}");
        let nudge = &result["nudges"][0];
        assert_eq!(
            passes(&json!([
                nudge["fired"],
                nudge["complied"],
                nudge["false_nudges"],
                nudge["misses"]
            ])),
            [1, 1, 0, 1]
        );
        assert_eq!(nudge["cache_reuse"], 0.6);
    }
}

#[test]
fn a_judge_fires_a_nudge_above_its_threshold() {
    let server = Server::start(|request, _| match request.holds("Question:") {
        true => request.say(if request.holds("get b") { "SCORE: 60" } else { "Score: 90" }),
        false => request.say("yes"),
    });
    let nudge =
        nudged("judge: Packages?, threshold: 0.7", &server).json("run", 0)["nudges"][0].take();
    assert_eq!(passes(&json!([nudge["fired"], nudge["false_nudges"], nudge["misses"]])), [2, 1, 1]);
    assert!(nudge["judge_seconds"].is_number());
}

#[test]
fn a_broken_check_fires_its_nudge_once() {
    let server = Server::start(|request, n| request.say(if n == 1 { "yes" } else { "no" }));
    let result = nudged("broke: { says: 'yes' }", &server).json("run --fixed", 1);
    assert_eq!((passes(&result["turns"][0]["turns"]), server.requests().len()), (vec![1, 0, 0], 4));
    assert_eq!(result["nudges"][0]["complied"], json!({ "passed": 1, "scored": 1 }));
}

#[test]
fn a_placement_that_the_provider_cannot_do_is_refused_and_no_agent_sees_the_file() {
    let project = Project::pruned(SAYS_YES);
    project
        .agent("text", "test ! -e .agents/nudges.yaml && grep -q banana && echo yes")
        .write(".agents/nudges.yaml", "n: { say: banana, place: system }");
    project.run("run").exits(2).says("can only be nudged in the user's turn");
    project.write(".agents/nudges.yaml", "n: { say: banana }").run("run").exits(0);
}

#[test]
fn the_skill_that_was_picked_instead_is_shown() {
    let project =
        Project::pruned("tasks: [{ id: t, prompt: Go., checks: { a: { skill: release } } }]");
    let done = project.agent("events", "ev skill preview; ev say done").run("run").exits(1);
    done.says("p/t head release preview 3 (of 3)");
}
