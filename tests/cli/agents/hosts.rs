//! Holds the table of hosts, which `audit` reports from, to what `doctor` sees each real CLI load.

use super::model::{Agent, Step, serve};
use crate::project::Project;
use serde_json::{Value, json};
use std::collections::BTreeSet;

type Files = &'static [(&'static str, &'static str)];

/// Every host's own files, imports, rules and settings at once.
const OWN_FILES: Files = &[
    ("AGENTS.md", "@docs/of-agents.md"),
    ("CLAUDE.md", "Start at @docs/1.md: it is short.\n\n`@docs/quoted.md`"),
    (".claude/CLAUDE.md", ""),
    ("CLAUDE.local.md", ""),
    ("GEMINI.md", "@docs/of-gemini.md"),
    (".github/copilot-instructions.md", "@../docs/of-copilot.md"),
    ("CONTEXT.md", ""),
    ("CREW.md", ""),
    ("sub/AGENTS.md", ""),
    ("docs/1.md", "@2.md"),
    ("docs/2.md", "@3.md"),
    ("docs/3.md", "@4.md"),
    ("docs/4.md", "@5.md"),
    ("docs/5.md", ""),
    ("docs/quoted.md", ""),
    ("docs/of-agents.md", ""),
    ("docs/of-gemini.md", ""),
    ("docs/of-copilot.md", ""),
    ("team/a.md", ""),
    ("team/b.md", ""),
    (".claude/rules/always.md", ""),
    (".claude/rules/excluded.md", ""),
    (".claude/rules/scoped.md", "---\npaths: [src/**]\n---\n"),
    (".github/instructions/all.instructions.md", "---\napplyTo: '**'\n---\n@beside.md"),
    (".github/instructions/beside.md", ""),
    (
        ".github/instructions/not.instructions.md",
        "---\napplyTo: '**'\nexcludeAgent: cloud-agent\n---\n",
    ),
    (".claude/settings.json", r#"{ "claudeMdExcludes": ["**/excluded.md"] }"#),
    (".gemini/settings.json", r#"{ "context": { "fileName": "CREW.md" } }"#),
    ("opencode.json", r#"{ "instructions": ["team/a.md"] }"#),
    (".opencode/opencode.json", r#"{ "instructions": ["team/b*.md"] }"#),
];
const FIRST_FALLBACKS: Files = &[
    ("AGENTS.md", ""),
    ("AGENTS.override.md", ""),
    (".claude/AGENTS.md", ""),
    ("GEMINI.md", ""),
    (".gemini/settings.json", r#"{ "contextFileName": "AGENTS.md" }"#),
];
const LAST_FALLBACKS: Files = &[
    ("CONTEXT.md", ""),
    ("CREW.md", ""),
    ("GEMINI.md", ""),
    (".claude/AGENTS.md", ""),
    (".codex/config.toml", "project_doc_fallback_filenames = ['CREW.md']"),
];
const SKILL_FOLDERS: &str = ".agents/skills .claude/skills .codex/skills .gemini/skills \
                             .github/skills .opencode/skills .opencode/skill";

/// Each kind of skill, in each host's folder.
fn add_skills(project: &Project) {
    for (number, folder) in SKILL_FOLDERS.split_whitespace().enumerate() {
        let text =
            |kind: &str, more: &str| format!("---\nname: {kind}{number}\n{more}---\nBody.\n");
        let described = "description: Does it.\n";
        let for_users = "description: Does it.\ndisable-model-invocation: true\n";
        let inner = format!("plain{number}/assets/");
        for (above, kind, more) in [
            ("", "plain", described),
            ("", "hidden", for_users),
            ("", "bare", ""),
            ("group/", "deep", described),
            (&inner, "inner", described),
        ] {
            project.write(&format!("{folder}/{above}{kind}{number}/SKILL.md"), text(kind, more));
        }
        project.write(&format!("elsewhere/{number}.md"), text("linked", described));
        project.link(
            &format!("{folder}/linked{number}/SKILL.md"),
            &format!("../../../elsewhere/{number}.md"),
        );
    }
}

fn names(list: &Value) -> BTreeSet<&str> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|it| it.get("path").unwrap_or(it).as_str().unwrap())
        .collect()
}

pub fn the_table_of_hosts_says_what_it_loads(agent: Agent) {
    let server = serve(agent, |_| vec![Step::Say("Unused.")]);
    let mut mismatches = Vec::new();
    for (layout, files) in [OWN_FILES, FIRST_FALLBACKS, LAST_FALLBACKS].into_iter().enumerate() {
        let project = Project::empty();
        for (name, text) in files {
            let own_words = if name.ends_with(".md") {
                format!("\n\nThis is {name}.\n")
            } else {
                String::new()
            };
            project.write(name, format!("{text}{own_words}"));
        }
        if layout == 0 {
            add_skills(&project);
        }
        agent.provide(project.commit("only"), &server, json!({}));
        let seen = project.run("doctor --format json").json()["providers"][0].take();
        let table = project.run("audit --format json").json()["hosts"][agent.name()].take();
        assert!(seen["observed"] == true && !names(&seen["files"]).is_empty(), "{seen}");
        for (seen, stated) in
            [(&seen["files"], &table["files"]), (&seen["skills"], &table["skills"]["names"])]
        {
            let (seen, stated) = (names(seen), names(stated));
            mismatches
                .extend(seen.difference(&stated).map(|it| format!("{layout}: it loads {it}")));
            mismatches
                .extend(stated.difference(&seen).map(|it| format!("{layout}: it skips {it}")));
        }
    }
    assert!(mismatches.is_empty(), "{mismatches:?}");
}

pub fn the_table_of_hosts_says_what_it_takes_out(agent: Agent) {
    let server = serve(agent, |_| vec![Step::Say("Done.")]);
    let project = agent.project("checks: { a: { says: Done } }");
    let text = "A rule.\n\n<!-- FOR_PEOPLE\nonly -->\n";
    agent.provide(project.write(agent.file(), text), &server, json!({}));
    project.json("run --fixed --samples 1", 0);
    let is_sent = server.requests().iter().any(|request| request.holds("FOR_PEOPLE"));
    let bytes = project.json("audit", 0)["hosts"][agent.name()]["bytes"].take();
    assert_eq!(bytes == text.len(), is_sent);
}
