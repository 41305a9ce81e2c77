//! Times the built program as users call it, and prints the tables in docs/performance.md.
//! `benches/speed.sh` adds promptfoo. An argument chooses groups: peers, workspace, witness, audit, scale.

mod bench;
mod scale;
mod server;

use bench::{Bench, Cost, PRUNECHECK, instructions};
use serde_json::{Value, json};
use server::ANSWER;
use std::time::Duration;

fn main() {
    let filter =
        std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    println!("| case | prunecheck | beside it | |\n|---|---|---|---|");
    let groups: [(&str, fn()); 7] = [
        ("peers", peers),
        ("workspace", first_round),
        ("workspace", further_samples),
        ("workspace", shared_setup),
        ("witness", witness),
        ("audit", audit),
        ("scale", scale::print),
    ];
    for (name, group) in groups {
        if name.contains(&filter) {
            group();
        }
    }
}

fn beside_promptfoo(bench: &Bench, case: &str, own: Cost, line: &str) {
    let Ok(promptfoo) = std::env::var("PROMPTFOO") else {
        return println!("| {case} | {own} | not run | |");
    };
    let peer = bench.time_once(&promptfoo, &format!("{line} --no-table --no-progress-bar"));
    let speed = peer.seconds / own.seconds;
    let memory = peer.megabytes / own.megabytes;
    println!(
        "| {case} | {own} | promptfoo: {peer} | {speed:.0}× as fast, in 1/{memory:.0} of the memory |"
    );
}

fn peers() {
    let bench = Bench::pruned(100);
    let asserts = json!([
        { "type": "icontains", "value": "pnpm" },
        { "type": "regex", "value": "run .* tests" },
        { "type": "not-icontains", "value": "yarn" },
    ]);
    let test = |n| json!({ "vars": { "q": format!("Install package {n}.") }, "assert": asserts });
    let tests: Value = (0..100).map(test).collect();
    for (name, bytes) in [("old", 36_000), ("new", 9_000)] {
        let system = json!({ "role": "system", "content": instructions(bytes) });
        bench.write(
            &format!("../{name}.json"),
            json!([system, { "role": "user", "content": "{{q}}" }]).to_string(),
        );
    }
    let cases =
        [("1,000 samples, instant replies", 0, 5), ("the same at 200 ms (ideal 6.25 s)", 200, 1)];
    for (case, delay, runs) in cases {
        let url = bench.serve("openai", Duration::from_millis(delay));
        let provider =
            json!({ "id": "openai:chat:m", "config": { "apiBaseUrl": url, "apiKey": "none" } });
        let config = json!({ "prompts": ["file://old.json", "file://new.json"], "providers": [provider], "tests": tests });
        bench.write("../promptfoo.json", config.to_string());
        let own = bench.time(PRUNECHECK, "compare old new --fixed --samples 5 --jobs 32", runs);
        beside_promptfoo(
            &bench,
            case,
            own,
            "eval -c ../promptfoo.json --repeat 5 -j 32 --no-cache",
        );
    }

    bench.serve("openai", Duration::ZERO);
    bench.time_once(PRUNECHECK, "compare old new --fixed --samples 50 --jobs 32");
    bench.write("../asserts.json", asserts.to_string());
    bench.write("../outputs.json", json!(vec![ANSWER; 10_000]).to_string());
    let own = bench.time(PRUNECHECK, "report", 5);
    let line = "eval --assertions ../asserts.json --model-outputs ../outputs.json";
    beside_promptfoo(&bench, "scoring 10,000 stored samples again", own, line);
}

/// One task, whose provider edits one file.
fn with_files(files: usize) -> Bench {
    let bench = Bench::pruned(1);
    bench.fill(files);
    let script = format!("echo x >> README.md; echo {ANSWER}");
    bench.provider(json!({ "command": ["sh", "-c", script], "sandbox": false }));
    bench
}

/// The whole of a comparison with one sample in each arm.
fn first_round() {
    for files in [7_600, 28_000] {
        let bench = with_files(files);
        let git = bench.time_once("git", "worktree add -q --detach ../tree").seconds;
        let own = bench.time_once(PRUNECHECK, "compare old files --fixed --samples 1");
        let ratio = own.seconds / git;
        println!(
            "| one round among {files} files | {own} | `git worktree add`: {git:.2} s | {ratio:.1}× as long |"
        );
    }
}

/// In milliseconds. `line` ends in `--samples`, and each round of it has `arms` samples.
fn each_further_sample(bench: &Bench, line: &str, arms: usize, rounds: usize) -> f64 {
    let few = bench.time(PRUNECHECK, &format!("{line} 1"), 3).seconds;
    let many = bench.time(PRUNECHECK, &format!("{line} {}", rounds + 1), 3).seconds;
    (many - few) * 1e3 / (arms * rounds) as f64
}

fn further_samples() {
    let bench = with_files(5_000);
    let own = each_further_sample(&bench, "compare old files --fixed --jobs 1 --samples", 2, 100);
    let line = "-c 'git worktree add -q --detach ../tree && git worktree remove --force ../tree'";
    let git = bench.time("sh", line, 5).seconds * 1e3;
    let ratio = git / own;
    println!(
        "| each further clean workspace of 5,000 files, with its diff | {own:.0} ms | \
         `git worktree add` and `remove`: {git:.0} ms | {ratio:.0}× as fast |"
    );
}

fn shared_setup() {
    let bench = with_files(100);
    bench.pack(10, |n| json!({ "prompt": "Go.", "files": { format!("case{n}.txt"): "A case." } }));
    let mut config: serde_json::Value =
        serde_json::from_slice(&std::fs::read(bench.path(".prunecheck/prunecheck.yaml")).unwrap())
            .unwrap();
    config["setup"] = json!("sleep 2");
    bench.write(".prunecheck/prunecheck.yaml", config.to_string());
    let own = bench.time_once(PRUNECHECK, "compare old files --fixed --samples 1");
    println!("| ten tasks with their own `files`, and a `setup` of 2 s | {own} | | |");
}

/// A provider that runs ten commands, with the witness and without.
fn witness() {
    let command =
        "git status --short | head -3; grep -c File src/m1/*/*.rs | tail -1; echo x >> README.md";
    let run = json!({ "run": command });
    let say = json!({ "say": ANSWER });
    let script =
        format!("for _ in $(seq 10); do bash -c '{command}' >&2; echo '{run}'; done; echo '{say}'");
    let provider = json!({ "command": ["bash", "-c", script], "output": "events" });
    for files in [500, 5_000] {
        let bench = with_files(files);
        let [seen, unseen] = [true, false].map(|witness| {
            let config =
                json!({ "providers": { "it": provider }, "sandbox": { "witness": witness } });
            bench.write(".prunecheck/prunecheck.yaml", config.to_string());
            each_further_sample(&bench, "run files --fixed --jobs 1 --samples", 1, 10)
        });
        let cost = seen - unseen;
        println!(
            "| a sample among {files} files | {seen:.0} ms | with `witness: false`: {unseen:.0} ms | {cost:.0} ms more |"
        );
    }
}

fn audit() {
    let bench = with_files(50_000);
    bench.write("AGENTS.md", instructions(4_000) + "\n\nRead docs/gone.md.\n");
    bench.commit("last");
    let git = bench.time("git", "ls-tree -r last", 9).seconds;
    for (case, line) in
        [("two commits", "audit last --base files"), ("the working tree", "audit --base files")]
    {
        let own = bench.time(PRUNECHECK, line, 9);
        let ratio = own.seconds / git;
        println!(
            "| `audit --base`, 50,000 files, {case} | {own} | `git ls-tree -r`: {git:.3} s | {ratio:.1}× as long |"
        );
    }
}
