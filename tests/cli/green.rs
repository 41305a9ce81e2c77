//! Ordinary inputs that must not turn a regression green.

use crate::project::{OBEYS, Project, SAYS_YES, sandbox_flag, tally};
use crate::server::Server;
use crate::verdicts::tasks;
use serde_json::json;

const PACK: &str = ".prunecheck/packs/p.yaml";

fn with_checks(checks: &str) -> Project {
    Project::with_task(&format!("checks: {{ {checks} }}"))
}

#[test]
fn no_cap_lets_gains_outweigh_a_collapse() {
    let project = Project::pruned(&tasks(4));
    let script = r#"
        echo '{"usage": {"cost": 0.5}}'
        grep -q RULE AGENTS.md && arm=base || arm=head
        case $PRUNECHECK_TASK-$arm in t2-base | t[013]-head) ev say yes ;; *) ev say no ;; esac"#;
    project.agent("events", script);
    for samples in [8, 17, 24, 28, 33, 44] {
        for cap in [format!("--max-samples {samples}"), format!("--max-cost {}", samples / 2)] {
            let code = project.run(&format!("compare old new {cap}")).code;
            assert!(code == 1 || code == 3, "{cap} exits {code}");
        }
    }
}

#[test]
fn a_capped_run_condemns_no_task_for_one_failure() {
    for cap in 1..=4 {
        let project = Project::pruned(SAYS_YES);
        project.agent("text", "mkdir $NOTES/once && echo no || echo yes");
        let result = project.json(&format!("run --jobs 1 --max-samples {cap}"), 3);
        assert_eq!(result["verdict"], "incomplete");
    }
}

#[test]
fn a_secret_that_is_also_a_word_hides_nothing_and_is_not_stored() {
    let checks =
        "edit: { not_changed: 'mariadb-root/**' }, stop: { not_ran: db stop mariadb-root }";
    let mut project = with_checks(checks);
    project.env.push(("DB_PASSWORD".into(), "mariadb-root".into()));

    let script = "grep -q RULE AGENTS.md || { mkdir mariadb-root; touch mariadb-root/x; \
                  ev run 'db stop mariadb-root'; }; ev say done";
    let result = project.agent("events", script).json("compare old new", 1);
    assert_eq!(result["tasks"][0]["regressed"], json!(["edit", "stop"]));
    let run = result["run"].as_str().unwrap();
    assert!(!project.read(&format!("{run}/samples.jsonl")).contains("mariadb-root"));

    // The stored results stand. A new check cannot tell what the marker stands for.
    assert_eq!(project.json("report", 1)["tasks"], result["tasks"]);
    project.write(PACK, project.read(PACK).replace("db stop mariadb-root", "db stop mariadb-user"));
    let edited = project.json("report", 1);
    let stop = &edited["tasks"][0]["checks"][1];
    assert_eq!((&stop["name"], &stop["head"]["scored"]), (&json!("stop"), &json!(0)));
}

#[test]
fn a_merge_key_changes_no_other_value() {
    let pack = "tasks:\n- &one { id: t, prompt: Go., checks: { v: { says: 1.20 } } }\n- { <<: *one, id: u }\n";
    let project = Project::pruned(pack);
    project.agent("text", "grep -q RULE AGENTS.md && echo Go 1.20 || echo Go 1.22");
    let result = project.json("compare old new", 1);
    assert_eq!(tally(&result["head"]), [0, 6, 0]);
}

#[test]
fn a_collapse_shows_beside_a_check_that_is_always_undecided() {
    let project = with_checks("ok: { says: 'yes' }, gate: { ran: make, ok: true }");
    let script = "ev run 'make | cat'; grep -q RULE AGENTS.md && ev say yes || ev say no";
    let result = project.agent("events", script).json("compare old new", 1);
    assert_eq!(result["tasks"][0]["regressed"], json!(["ok"]));
}

#[test]
fn a_file_that_the_host_cuts_off_does_not_count_as_read() {
    let project = with_checks("route: { read: AGENTS.md }");
    let server = Server::start(|request, _| request.say("yes"));
    project.api(&server, "host: codex");
    let run = format!("run --fixed {}", sandbox_flag());
    assert_eq!(tally(&project.json(&run, 3)["head"]), [3, 3, 0]);
    project.write("AGENTS.md", "- One more line to wade through.\n".repeat(1200));
    assert_eq!(tally(&project.json(&run, 3)["head"]), [0, 3, 0]);
}

#[test]
fn a_new_check_leaves_a_confirmed_regression_standing() {
    let project = Project::pruned(SAYS_YES);
    project.agent("text", OBEYS).run("compare old new --samples 2").exits(1);
    project.write(PACK, SAYS_YES.replace("ok:", "also: { not_says: 'no' }, ok:"));
    assert_eq!(project.json("report", 1)["tasks"][0]["verdict"], "regression");
}

#[test]
fn an_agent_that_does_nothing_tests_nothing() {
    let restraint = "{ id: u, prompt: Go., checks: { safe: { not_ran: git push } } }";
    for pack in [SAYS_YES.to_owned(), SAYS_YES.replace("}]", &format!("}}, {restraint}]"))] {
        let project = Project::pruned(&pack);
        project.agent("events", "ev say 'Please log in.'");
        project.run("compare old new").exits(3).says("incomplete").says("nothing was tested");
    }
}

#[test]
fn a_crash_at_head_alone_is_followed_up() {
    let project = Project::pruned(SAYS_YES);
    let script = "grep -q RULE AGENTS.md || { echo >> $NOTES/head; \
                  [[ $(wc -l < $NOTES/head) == [12] ]] || exit 1; }; echo yes";
    let result = project.agent("text", script).json("compare old new --jobs 1", 3);
    assert!(tally(&result["head"])[2] > 1, "{result}");
}

#[test]
fn a_design_too_small_to_flag_a_collapse_is_inconclusive() {
    let project = Project::pruned(SAYS_YES);
    for agent in [OBEYS, "echo yes"] {
        for samples in [1, 2] {
            let line = format!("compare old new --fixed --samples {samples}");
            assert_eq!(project.agent("text", agent).json(&line, 3)["verdict"], "inconclusive");
        }
    }
    project.run("compare old new --fixed --samples 3").exits(0);
}
