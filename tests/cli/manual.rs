//! The examples in the README and the manual are real.

use crate::project::{Project, SAYS_YES};

/// The fenced blocks of one language in a page.
pub fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(format!("{}/{page}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    text.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned()))
        .collect()
}

#[test]
fn the_readmes_path_leads_from_init_to_a_verdict() {
    let project = Project::empty();
    let rules = "When you change the database, read docs/db.md.\n\nNever run `git push`.\n";
    project
        .write("AGENTS.md", format!("{rules}\nWrite good code.\n"))
        .write("docs/db.md", "Go slowly.\n")
        .commit("start");
    let mut printed = String::new();
    for line in blocks("README.md", "sh")[1].lines() {
        let Some(line) = line.strip_prefix("prunecheck ") else {
            project.write("AGENTS.md", rules);
            continue;
        };
        let line = line.split(['#', '>']).next().unwrap();
        // The simulated agent cannot write tasks.
        let more = match line.split(' ').next().unwrap() {
            "draft" => "--provider simulated --dry-run",
            "compare" | "ablate" => "--provider simulated --seed 1",
            _ => "",
        };
        printed += &project.run(&format!("{line} {more}")).exits(0).stdout;
    }
    assert!(printed.contains("Verdict: no regression detected"));
}

#[test]
fn the_ablation_example_finds_a_needed_section() {
    let project = Project::empty();
    let outputs: Vec<_> = blocks("docs/ablation.md", "sh")[0]
        .lines()
        .map(|line| project.run(&line["prunecheck ".len()..]).exits(0))
        .collect();
    outputs
        .into_iter()
        .next_back()
        .unwrap()
        .says("Keep: a task needs these - `At the end of every task`");
}

#[test]
fn every_yaml_example_loads() {
    let pages = ["README.md"].into_iter().map(String::from).chain(
        "packs recipes providers sandbox audit conversations nudges judges skills"
            .split(' ')
            .map(|page| format!("docs/{page}.md")),
    );
    let nudges =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/nudges.yaml"))
            .unwrap();
    for example in pages.flat_map(|page| blocks(&page, "yaml")).chain([nudges]) {
        let project = Project::pruned(SAYS_YES);
        project.config(
            "judge: m\nproviders: { m: { api: openai, base_url: 'http://127.0.0.1:9', model: m } }",
        );
        let (file, line) = match &example {
            text if text.contains("tasks:") => (".prunecheck/packs/p.yaml", "run --dry-run"),
            text if text.contains("events:") => {
                (".prunecheck/fixtures/routing/add-migration/f.yaml", "score")
            }
            text if text.contains("  say:") => (".agents/nudges.yaml", "run --dry-run"),
            _ => (".prunecheck/prunecheck.yaml", "history"),
        };
        project
            .write(".prunecheck/packs/routing.yaml", &blocks("README.md", "yaml")[0])
            .write(file, &example)
            .run(line)
            .exits(0);
    }
}
