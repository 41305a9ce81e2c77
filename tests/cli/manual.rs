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
fn the_readmes_path_leads_from_init_to_a_verdict_on_a_patch() {
    let project = Project::empty();
    project.run("demo --keep play").exits(0);
    project.git("-C play switch --quiet --create prune bloated");
    let mut printed = String::new();
    let mut patch = String::new();
    for line in blocks("README.md", "sh")[1].lines() {
        let line = line.split('#').next().unwrap().trim();
        if line.starts_with("git apply") {
            project.git(&format!("-C play apply {patch}"));
            continue;
        }
        let line = line.strip_prefix("prunecheck ").unwrap();
        // The simulated agent cannot write tasks, and the demo's repository has them already.
        let more = match line.split(' ').next().unwrap() {
            "draft" => "--dry-run",
            "compare" | "ablate" => "--seed 1",
            _ => "",
        };
        printed += &project.run(&format!("-C play {line} {more}")).exits(0).stdout;
        if line == "ablate" {
            patch = project.json("-C play report", 0)["patch"].as_str().unwrap().into();
        }
    }
    assert!(
        printed.contains("bytes can go") && printed.contains("Verdict: no regression detected")
    );
}

#[test]
fn the_ablation_example_prints_what_the_manual_shows() {
    let project = Project::empty();
    let lines = &blocks("docs/ablation.md", "sh")[0];
    let mut printed = String::new();
    for line in lines.lines() {
        printed = project.run(&line["prunecheck ".len()..]).exits(0).stdout;
    }
    let shown = &blocks("docs/ablation.md", "text")[0];
    assert!(printed.starts_with(shown), "{printed}");
}

#[test]
fn the_skill_passes_an_audit_and_names_only_commands_that_exist() {
    let page = "examples/prune-instructions/SKILL.md";
    let skill = std::fs::read_to_string(format!("{}/{page}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let project = Project::pruned(SAYS_YES);
    project.write(".claude/skills/prune-instructions/SKILL.md", &skill).commit("skill");
    let findings = project.json("audit", 0)["findings"].take();
    assert!(findings.as_array().unwrap().iter().all(|it| it["severity"] == "notice"), "{findings}");
    let command = regex::Regex::new(r"(?m)(?:^|`)prunecheck ([a-z][^`#>\n]*)").unwrap();
    for found in command.captures_iter(&skill) {
        // With `--help` after them, the arguments are checked and nothing is run.
        project.run(&format!("{} --help", &found[1])).exits(0);
    }
}

#[test]
fn every_yaml_example_loads() {
    let pages = ["README.md"].into_iter().map(String::from).chain(
        "packs recipes stubs arms ci providers sandbox audit conversations nudges judges skills"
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
            text if text.contains("tasks:\n") => (".prunecheck/packs/p.yaml", "run --dry-run"),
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
