//! `score`.

use crate::project::Project;
use serde_json::json;

const PACK: &str = "setup: touch ran\ntasks: [{ id: t, prompt: Go., checks: { a: { ran: make }, b: { says: done }, c: { verify: touch ran } } }]";

fn with_fixture(text: impl AsRef<[u8]>) -> Project {
    let project = Project::pruned(PACK);
    project.agent("text", "echo yes").write(".prunecheck/fixtures/p/t/f.yaml", text);
    project
}

#[test]
fn the_shipped_fixtures_trip_every_check_and_pass_every_task() {
    let result = Project::empty().json(&format!("-C '{}' score", env!("CARGO_MANIFEST_DIR")), 0);
    assert_eq!([&result["untripped"], &result["never_passed"]], [&json!([]); 2]);
    let skipped = result["fixtures"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["path"] == "fixtures/routing/add-migration/skips-the-router.yaml");
    assert_eq!(skipped.unwrap()["failed"], json!(["route"]));
}

#[test]
fn a_negative_fixture_must_fail_exactly_the_checks_that_it_names() {
    for (fails, code) in [("[a]", 0), ("a", 0), ("[]", 1), ("[a, b]", 1), ("[b]", 1)] {
        let project =
            with_fixture(format!("fails: {fails}\nevents: [say: done]\nverified: {{ c: 0 }}"));
        let result = project.json("score", code);
        assert_eq!(
            (&result["fixtures"][0]["failed"], &result["fixtures"][0]["ok"]),
            (&json!(["a"]), &json!(code == 0))
        );
        assert_eq!(
            result["untripped"],
            json!([{ "task": "p/t", "check": "b" }, { "task": "p/t", "check": "c" }])
        );
        assert!(project.calls() == 0 && !project.root.join("ran").exists());
    }
}

#[test]
fn a_fixture_that_cannot_be_scored_is_bad_input() {
    with_fixture("events: [say: done]")
        .run("score")
        .exits(2)
        .says("f.yaml:1")
        .says("verified: { c: 0 }");
    with_fixture("fails: [aa]\nevents: [say: done]")
        .run("score")
        .exits(2)
        .says("did you mean `a`?");
    with_fixture("events:\n  - say: x\n  - read: a\n    exit: 1")
        .run("score")
        .exits(2)
        .says("f.yaml:3")
        .says("`exit` does not go with");
    Project::pruned(PACK).config("").run("score").exits(2).says("found no fixtures");
}

#[test]
fn files_as_people_save_them_score_the_same() {
    let clean = "events:\n  - run: make\n  - say: |\n      All\n      done\nverified: { c: 0 }\n";
    let variants = [
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        format!("---\n\n# note\n{clean}\n\n"),
        clean.replace("- run: make", "- <<: { run: make }"),
    ];
    for text in variants {
        with_fixture(text).run("score").exits(0);
    }
    let wide: Vec<u8> =
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    with_fixture(wide).run("score").exits(2).says("save it as UTF-8");
}

#[test]
fn a_ban_that_can_never_fail_is_refused_before_anything_is_spent() {
    let project = Project::with_task("checks: { ok: { says: 'yes' }, ban: { not_ran: git push } }");
    project.agent("events", "ev say yes").run("run").exits(0);
    let (pack, calls) = (project.read(".prunecheck/packs/p.yaml"), project.calls());
    project.write(".prunecheck/packs/p.yaml", pack.replace("git push", "'`git push`'"));
    for command in ["score", "run", "compare old new", "ablate"] {
        project.run(command).exits(2).says("write `git push`").says("packs/p.yaml:1");
    }
    assert_eq!(project.calls(), calls);
    project.run("report").exits(0).says("in `ban`, no command can match this");
}

#[test]
fn a_runs_report_says_what_score_knows_to_be_wrong_with_its_tasks() {
    let checks = "{ a: { says: Go }, b: { not_says: x, rule: Never say what nobody wrote } }";
    let project = Project::with_task(&format!("checks: {checks}"));
    project.agent("text", "echo Go");
    let report = project.run("compare old new").exits(0);
    report.says("so `a` can pass without the instructions").says("Never say what nobody wrote");
    project.add_config("ignore: [{ rule: gives-away, reason: It is meant. }]");
    assert!(!project.run("report").stdout.contains("can pass without"));
}
