//! `compare --base-provider`: one model or agent against another.

use crate::project::{Project, tally};
use serde_json::json;

const PACK: &str = "tasks:
  - id: books
    prompt: Go.
    checks:
      occasion: { says: done }
      signs: { says: signed, rule: Sign the ledger }
      stamps: { says: stamped, rule: Stamp each crate }
";

/// Each provider is a script that prints events, with these other keys.
fn with_providers([old, new]: [(&str, &str); 2]) -> Project {
    let project = Project::empty();
    project.write("AGENTS.md", "- Sign the ledger.\n- Stamp each crate.\n");
    project.write(".prunecheck/packs/p.yaml", PACK);
    let script = format!(
        r#"echo $1 >> "$NOTES/order"; if [ $1 = old ]; then {}; else {}; fi"#,
        old.0, new.0
    );
    let provider = |name, keys| {
        format!(
            "  {name}: {{ command: [./.prunecheck/agent, {name}], output: events, sandbox: false, {keys} }}\n"
        )
    };
    let config =
        format!("provider: new\nproviders:\n{}{}", provider("old", old.1), provider("new", new.1));
    project.agent("events", &script).config(&config).commit("start");
    project
}

fn saying(old: &str, new: &str) -> Project {
    with_providers([(&format!("ev say '{old}'"), ""), (&format!("ev say '{new}'"), "")])
}

const COMPARE: &str = "compare --base-provider old";

#[test]
fn the_report_names_the_rules_that_the_new_one_drops_and_gains_and_what_each_costs() {
    let usage = |calls, cost| {
        format!(r#"echo '{{"usage":{{"input":9,"output":9,"calls":{calls},"cost":{cost}}}}}'"#)
    };
    let old = format!("{}; ev say 'done, signed'", usage(12, 0.5));
    let new = format!("{}; ev say 'done, stamped'", usage(7, 0.125));
    let project = with_providers([(&old, ""), (&new, "")]);
    let done = project.run(&format!("{COMPARE} --jobs 1")).exits(1).says("with old against new");
    let done = done.says("Rules that new drops - \"Sign the ledger.\" (AGENTS.md:1)");
    let done = done.says("base old 12.0 $0.500 head new 7.0 $0.125");
    assert!(
        done.stdout.trim_end().ends_with("prunecheck ablate --provider new"),
        "{}",
        done.stdout
    );
    assert!(!done.stdout.contains("measuring noise"));
    let order = project.read("../order");
    assert!(
        order.lines().take(2).any(|it| it == "old") && order.lines().take(2).any(|it| it == "new")
    );

    let project = saying("done, signed", "done, signed and stamped");
    project.run(COMPARE).exits(0).says("Rules that new gains - \"Stamp each crate.\"");
    let result = project.json("report", 0);
    assert_eq!([&result["base_provider"]["name"], &result["provider"]["name"]], ["old", "new"]);
    assert_eq!(result["tasks"][0]["improved"], json!(["stamps"]));
}

#[test]
fn each_provider_gets_what_its_own_host_loads() {
    let project = with_providers([("ev say done", "host: gemini"), ("ev say done", "host: codex")]);
    project.write("GEMINI.md", "Be brief.\n");
    let result = project.json(COMPARE, 0);
    assert_eq!(
        [&result["base"]["always_loaded_bytes"], &result["head"]["always_loaded_bytes"]],
        [10, 39]
    );
}

#[test]
fn a_provider_that_is_down_by_itself_gives_no_verdict() {
    let works = "ev say 'done, signed and stamped'";
    let is_down = "ev say 'Not logged in'";
    let goes_down = format!(r#"[ $(grep -c $1 "$NOTES/order") -le 2 ] && {works} || {is_down}"#);
    for (old, new) in [(works, is_down), (is_down, works), (works, &goes_down)] {
        let project = with_providers([(old, ""), (new, "")]);
        let result = project.json(&format!("{COMPARE} --jobs 1"), 3);
        assert_eq!(
            (&result["verdict"], &result["kept"]["broke"]),
            (&json!("incomplete"), &json!(0)),
            "{new}"
        );
    }
}

#[test]
fn it_can_be_capped_resumed_and_sharded_with_the_same_two_providers_only() {
    let project = saying("done, signed", "done, signed");
    project.run(&format!("{COMPARE} --max-samples 2")).exits(3);
    project
        .run("compare --resume --base-provider new")
        .exits(2)
        .says("--base-provider would change it");
    let config = project.read(".prunecheck/prunecheck.yaml");
    project.config(&config.replacen("output:", "model: other, output:", 1));
    project.run("compare --resume").exits(2).says("`model` has changed");
    let result = project.config(&config).json("compare --resume", 0);
    assert_eq!([tally(&result["base"])[1], tally(&result["head"])[1]], [3, 3]);

    let shard = |line: &str| project.json(line, 3)["run"].as_str().unwrap().to_owned();
    let [first, second] = [1, 2].map(|number| shard(&format!("{COMPARE} --shard {number}/2")));
    let of_one_provider = shard("compare HEAD HEAD --shard 2/2");
    project
        .run(&format!("report {first} {of_one_provider}"))
        .exits(2)
        .says("not shards of one run");
    project.run(&format!("report {first} {second}"));
    assert_eq!(project.json("compare --resume", 0)["base_provider"]["name"], "old");
}

#[test]
fn it_is_never_evidence_for_a_prune_or_against_one() {
    let project = saying("done, signed", "done");
    project.write("AGENTS.md", "- Sign the ledger.\n");
    project.run("compare start").exits(0);
    project.run("report --save").exits(0);
    project.run("compare start --base-provider old").exits(1);
    project.run("report --save").exits(2).says("no evidence for a change");
    project.run("audit --base start --require-evidence").exits(0);
    assert_eq!(project.json("compare start", 0)["earlier_regressions"], json!([]));
    project.run("compare --base-provider new").exits(2).says("would both run with `new`");
}

#[test]
fn both_payers_are_named() {
    let mut project = saying("", "");
    project.env.extend(["A_KEY", "B_KEY"].map(|name| (name.into(), format!("made-up-{name}"))));
    let api = |key| {
        format!("{{ api: openai, model: m, base_url: 'http://127.0.0.1:9', api_key_env: {key} }}")
    };
    project.config(&format!(
        "provider: new\nproviders: {{ old: {}, new: {} }}",
        api("A_KEY"),
        api("B_KEY")
    ));
    let line = format!("{COMPARE} --dry-run");
    project
        .run(&line)
        .exits(0)
        .says("The samples of old are paid for by")
        .says("The samples of new are");
    project.run(&format!("{line} --max-cost 1")).exits(2).says("`old` has none");
    let result = project.json(&line, 0);
    for (key, name) in [("base_payer", "A_KEY"), ("payer", "B_KEY")] {
        assert!(result[key].as_str().unwrap().contains(name), "{result}");
    }
}
