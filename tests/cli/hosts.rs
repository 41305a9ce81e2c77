//! What each host loads, as `audit` reports it and as a comparison uses it.

use crate::audit::{findings, skill};
use crate::project::{Project, SAYS_YES};
use crate::server::Server;
use serde_json::{Value, json};

fn with(files: &[(&str, &str)]) -> Project {
    let project = Project::empty();
    for (name, text) in files {
        project.write(name, text);
    }
    project
}

fn host(project: &Project, name: &str) -> Value {
    project.run("audit --format json").json()["hosts"][name].take()
}

fn loads(project: &Project, name: &str) -> String {
    let files = host(project, name)["files"].take();
    let paths = files.as_array().unwrap().iter().map(|file| file["path"].as_str().unwrap());
    paths.collect::<Vec<_>>().join(" ")
}

#[test]
fn a_prune_of_a_file_that_only_a_hosts_settings_name_is_compared() {
    let server =
        Server::start(|request, _| request.say(if request.holds("JARS") { "yes" } else { "no" }));
    for (name, settings, text) in [
        ("opencode", ".opencode/opencode.jsonc", "{ instructions: ['CREW.md'], } // ours"),
        ("codex", ".codex/config.toml", "project_doc_fallback_filenames = [\n  'CREW.md',\n]"),
        ("gemini", ".gemini/settings.json", r#"{ "context": { "fileName": ["CREW.md"] } }"#),
        ("qwen", ".qwen/settings.json", r#"{ "context": { "fileName": "CREW.md" } }"#),
    ] {
        let project =
            with(&[(settings, text), ("CREW.md", "JARS"), (".prunecheck/packs/p.yaml", SAYS_YES)]);
        project.commit("old").write("CREW.md", "Be brief.");
        project.api(&server, &format!("host: {name}, tools: false")).run("compare old").exits(1);
    }
}

#[test]
fn fallbacks_count_only_where_nothing_comes_before_them() {
    for (name, files, loaded) in [
        ("claude", ".claude/AGENTS.md AGENTS.md", "AGENTS.md .claude/AGENTS.md"),
        ("claude", ".claude/AGENTS.md CLAUDE.md", "CLAUDE.md"),
        ("opencode", "CONTEXT.md", "CONTEXT.md"),
        ("opencode", "CONTEXT.md CLAUDE.md", "CLAUDE.md"),
        ("hermes", "SOUL.md .cursorrules .cursor/rules/a.mdc", ".cursorrules .cursor/rules/a.mdc"),
        ("hermes", ".cursor/rules/a.mdc CLAUDE.md", "CLAUDE.md"),
        ("zed", "AGENTS.md .windsurfrules .rules", ".rules"),
        ("zed", "AGENTS.md .clinerules/a.md", "AGENTS.md"),
        (
            "cline",
            "AGENTS.md .clinerules/a.md .clinerules/b.txt",
            "AGENTS.md .clinerules/a.md .clinerules/b.txt",
        ),
        ("cline", ".clinerules", ".clinerules"),
        ("qwen", "AGENTS.md QWEN.md", "QWEN.md AGENTS.md"),
    ] {
        let project = with(&files.split(' ').map(|file| (file, file)).collect::<Vec<_>>());
        assert_eq!(loads(&project, name), loaded, "{name} among {files}");
    }
}

#[test]
fn claude_is_not_given_comments_front_matter_or_excluded_files() {
    let agents = "Rule.\n\n<!-- A note.\n@docs/old.md is gone.\n-->\n";
    let project = with(&[
        ("AGENTS.md", agents),
        (".claude/rules/a.md", "---\ndescription: All of it.\n---\nRule.\n"),
        (".claude/rules/b.md", "Excluded."),
        (".claude/settings.json", r#"{ "claudeMdExcludes": ["**/b.md"] }"#),
    ]);
    assert_eq!(host(&project, "claude")["bytes"], "Rule.\n\nRule.\n".len());
    assert_eq!(host(&project, "codex")["bytes"], agents.len());
}

#[test]
fn imports_are_followed_as_each_host_follows_them() {
    let project = with(&[
        ("CLAUDE.md", "@docs/jar\\ rules.md\n"),
        ("AGENTS.md", "@docs/jar\\ rules.md\n"),
        ("GEMINI.md", "@docs/more.md\n"),
        ("docs/jar rules.md", "Jars."),
        ("docs/more.md", "More."),
    ]);
    assert_eq!(loads(&project, "claude"), "CLAUDE.md docs/jar rules.md");
    assert_eq!(loads(&project, "copilot"), "AGENTS.md GEMINI.md docs/jar rules.md");
}

#[test]
fn hermes_blocks_and_cuts_are_reported_where_it_is_used() {
    let project = with(&[("AGENTS.md", "Rule.\n<!-- prettier-ignore -->\n")]);
    assert_eq!(
        (findings(&project.json("audit", 0)), loads(&project, "hermes")),
        (vec![], String::new())
    );
    project.config("providers: { it: { api: openai, model: m, host: hermes } }");
    assert_eq!(findings(&project.json("audit", 0)), ["warning blocked-file AGENTS.md:2"]);
    let long = with(&[(".hermes.md", &"word ".repeat(5000))]);
    assert_eq!(findings(&long.json("audit", 0)), ["notice hermes-cutoff .hermes.md:1"]);
}

#[test]
fn each_host_lists_the_skills_that_it_finds_and_shows() {
    let project = with(&[("AGENTS.md", "Rule.")]);
    project
        .write(".agents/skills/plain/SKILL.md", skill("plain", ""))
        .write(
            ".agents/skills/hidden/SKILL.md",
            skill("hidden", "disable-model-invocation: true\n"),
        )
        .write(".agents/skills/group/deep/SKILL.md", skill("deep", ""))
        .link(".claude/skills", "../.agents/skills");
    for (name, listed) in [
        ("claude", json!(["plain"])),
        ("gemini", json!(["hidden", "plain"])),
        ("opencode", json!(["deep", "hidden", "plain"])),
    ] {
        assert_eq!(host(&project, name)["skills"]["names"], listed, "{name}");
    }
}

#[test]
fn skills_that_a_host_would_drop_are_reported_and_their_templates_are_not() {
    let project = with(&[
        (".claude/skills/ok", "../../.agents/skills/ok"),
        ("docs/linked/SKILL.md", &skill("linked", "")),
    ]);
    let at = |name: &str| format!(".agents/skills/{name}/SKILL.md");
    project
        .write(&at("ok"), skill("ok", ""))
        .write(&at("ok/assets/blank"), skill("your-skill", ""))
        .write(&at("Bad_Name"), skill("Bad_Name", ""))
        .write(&at("bare"), "---\nname: bare\n---\n")
        .write(&at("long"), skill("long", "").replace("Does it.", &"word ".repeat(300)))
        .link(&at("linked"), "../../../docs/linked/SKILL.md");
    let expected = [
        "error skill-link .claude/skills/ok:1".to_owned(),
        format!("warning skill-description {}:1", at("bare")),
        format!("warning skill-description {}:3", at("long")),
        format!("warning skill-link {}:1", at("linked")),
        format!("warning skill-name {}:2", at("Bad_Name")),
    ];
    assert_eq!(findings(&project.json("audit", 1)), expected);
}
