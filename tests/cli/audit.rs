//! `audit`.

use crate::project::Project;
use serde_json::{Value, json};

/// "severity rule file:line" for each finding.
pub fn findings(result: &Value) -> Vec<String> {
    let line = |it: &Value| {
        format!("{} {} {}:{}", it["severity"], it["rule"], it["file"], it["line"]).replace('"', "")
    };
    result["findings"].as_array().unwrap().iter().map(line).collect()
}

fn filler(start: &str, bytes: usize) -> String {
    format!("{start}{}\n", "x".repeat(bytes - start.len() - 1))
}

pub fn skill(name: &str, more: &str) -> String {
    format!("---\nname: {name}\ndescription: Does it.\n{more}---\nBody.\n")
}

#[test]
fn a_prune_is_measured_by_file_and_by_host() {
    let project = Project::empty();
    project
        .write("AGENTS.md", filler("", 36_914))
        .write("CLAUDE.md", filler("@AGENTS.md\n", 1_770))
        .commit("before");
    project.write("AGENTS.md", filler("", 8_890)).write("CLAUDE.md", filler("@AGENTS.md\n", 748));
    let result = project.json("audit --base before", 0);
    assert_eq!(
        [
            &result["base"]["hosts"]["claude"]["proxy_tokens"],
            &result["hosts"]["claude"]["proxy_tokens"]
        ],
        [9_671, 2_410]
    );
    project.run("audit --base before").says("36,914 → 8,890 (-75.9%)").says("9,671 → 2,410");
}

#[test]
fn each_host_loads_its_own_files() {
    let project = Project::empty();
    let plain = "AGENTS.md GEMINI.md SUBAGENTS.md SOUL.md .github/copilot-instructions.md sub/AGENTS.md shared/r.md prompts/plan.md docs/one.md docs/no.md";
    plain.split(' ').for_each(|name| _ = project.write(name, format!("{name}\n")));
    project
        .write("CLAUDE.md", "@docs/one.md and `@docs/no.md`\n")
        .link(".claude/rules", "../shared")
        .write("shared/s.md", "---\npaths: [src/**]\n---\n");
    project
        .write(".cursor/rules/a.mdc", "\u{feff}---\r\nglobs: *.ts\r\nalwaysApply: true\r\n---\r\n")
        .write(".cursor/rules/b.mdc", "---\nalwaysApply: false\n---\n");
    project.write(
        ".github/instructions/a.instructions.md",
        "---\napplyTo: '**'\nexcludeAgent: code-review\n---\n",
    );
    project.config("hosts: { planner: [prompts/plan.md, AGENTS.md] }");
    let result = project.json("audit", 0);
    let files = |host: &str| {
        result["hosts"][host]["files"]
            .as_array()
            .unwrap()
            .iter()
            .map(|file| file["path"].as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    };
    for (host, expected) in [
        ("claude", "CLAUDE.md shared/r.md docs/one.md"),
        ("codex", "AGENTS.md"),
        ("gemini", "GEMINI.md"),
        ("opencode", "AGENTS.md"),
        (
            "copilot",
            "AGENTS.md CLAUDE.md GEMINI.md .github/copilot-instructions.md shared/r.md .github/instructions/a.instructions.md docs/one.md",
        ),
        ("copilot-review", ".github/copilot-instructions.md AGENTS.md CLAUDE.md GEMINI.md"),
        ("cursor", "AGENTS.md CLAUDE.md .cursor/rules/a.mdc"),
        ("hermes", "AGENTS.md"),
        ("planner", "prompts/plan.md AGENTS.md"),
    ] {
        assert_eq!(files(host), expected, "{host}");
    }
    assert_eq!(
        [
            &result["hosts"]["claude"]["conditional"]["files"],
            &result["hosts"]["codex"]["conditional"]["files"]
        ],
        [&json!(["shared/s.md"]), &json!(["sub/AGENTS.md"])]
    );
}

#[test]
fn the_lines_that_codex_would_cut_off_are_named() {
    let project = Project::empty();
    let lines = |count| filler("", 1024).repeat(count);
    project
        .write("AGENTS.md", lines(30))
        .write("api/AGENTS.md", lines(5))
        .write("web/AGENTS.md", lines(2));
    assert_eq!(findings(&project.json("audit", 0)), ["warning codex-cutoff api/AGENTS.md:3"]);
    project
        .config("provider: codex")
        .run("audit")
        .exits(1)
        .says("when started in api, so lines 3 to 5 are lost");
}

#[test]
fn routes_to_nothing_are_errors_and_say_where_the_target_went() {
    let project = Project::empty();
    let router = "| Task | Read |\n|---|---|\n| **Data** | |\n| a | `docs/patterns/a.md` → Rules |\n| b | [b](docs/b.md) |\n| c | |\n| d | `docs/patterns/A.md` |\n\n\
                  Before a release, read `docs/release.md`.\n\nUse the `ship` skill. Run `bin/gone.sh`, then `npm run lint`.\n";
    project
        .write("AGENTS.md", router)
        .write("docs/patterns/a.md", "")
        .write("docs/patterns/orphan.md", "")
        .write("guides/b.md", "")
        .write("bin/x", "")
        .write("package.json", "{}");
    let expected = [5, 6, 7, 9].map(|line| format!("error broken-route AGENTS.md:{line}"));
    let warnings = [
        "missing-document AGENTS.md:11",
        "stale-path AGENTS.md:11",
        "stale-path AGENTS.md:11",
        "unrouted-document docs/patterns/orphan.md:1",
    ];
    assert_eq!(
        findings(&project.json("audit", 1)),
        [&expected[..], &warnings.map(|it| format!("warning {it}"))].concat()
    );
    project
        .run("audit")
        .says("did it move to guides/b.md?")
        .says("did it move to docs/patterns/a.md?");
    project
        .config("ignore: [{ rule: broken-route, reason: Soon. }]")
        .run("audit")
        .exits(0)
        .says("Soon.");
    project.config("ignore: [{ rule: broken-route }]").run("audit").exits(2).says("reason");
}

#[test]
fn words_that_only_look_like_paths_are_not_reported() {
    let project = Project::empty();
    let text = "See `skills/<name>/SKILL.md`, `docs/*.md`, `docs/{a,b}.md`, `/flow:plan`, @scope/package, me@host.md, `~/notes.md`, `/etc/x.md`,\n\
                Cmd/Ctrl+Enter, [top](#top), [site](https://example.com/a.md), `dist/report.md`, `real.md` in docs.\n\n\
                For example, see `docs/sample.md`. Do not create `docs/NOTES.md`.\n\n```\n@docs/fenced.md\n```\n<!-- read docs/comment.md -->\n";
    project.write("AGENTS.md", text).write("docs/real.md", "").write(".gitignore", "dist/\n");
    assert_eq!(findings(&project.json("audit", 0)), [""; 0]);
}

#[test]
fn skills_keep_their_names_links_and_pinned_settings() {
    let project = Project::empty();
    project
        .write(".agents/skills/a/SKILL.md", skill("a", ""))
        .write(".agents/skills/b/SKILL.md", skill("bee", ""));
    project
        .write(".agents/skills/c/SKILL.md", skill("c", "disable-model-invocation: false\n"))
        .write("old/c/SKILL.md", skill("c", "disable-model-invocation: true\n"));
    project
        .link(".claude/skills/a", "../../.agents/skills/a")
        .link(".claude/skills/c", "../../old/c");
    project.config("skills: { c: { disable-model-invocation: true } }");
    let expected = [
        "error pinned-setting .agents/skills/c/SKILL.md:4",
        "error skill-link .claude/skills/c:1",
        "error skill-name .agents/skills/b/SKILL.md:2",
    ];
    assert_eq!(findings(&project.json("audit", 1)), expected);
}

#[test]
fn damaged_instructions_give_findings_and_nothing_outside_is_read() {
    let project = Project::empty();
    project
        .write("../outside.md", "secret words")
        .link("GEMINI.md", "../outside.md")
        .link("AGENTS.md", "AGENTS.md")
        .link(".claude/rules", "..");
    project
        .write("CLAUDE.md", "@a.md @../outside.md")
        .write("a.md", "@CLAUDE.md")
        .write(".agents/skills/s/SKILL.md", "---\nname: s\ndescription: a: [b\n---\n");
    let result = project.json("audit", 1);
    let expected = [
        "error broken-link AGENTS.md:1",
        "warning front-matter .agents/skills/s/SKILL.md:1",
        "warning import-cycle a.md:1",
        "warning outside-link GEMINI.md:1",
    ];
    assert_eq!(
        (findings(&result), &result["hosts"]["gemini"]["bytes"]),
        (expected.map(String::from).to_vec(), &json!(0))
    );
}

#[test]
fn budgets_pins_and_protected_files_hold_the_line() {
    let project = Project::empty();
    project.write("AGENTS.md", "Never push\nunasked.\n").write("SOUL.md", "Calm.");
    project.config("budgets: { AGENTS.md: 20, codex: 20 }\npins: { AGENTS.md: Never push unasked. }\nprotect: SOUL.md\n").commit("base");
    assert_eq!(findings(&project.json("audit --base base", 0)), [""; 0]);
    project
        .write("AGENTS.md", "Push whenever you like.\n")
        .write("SOUL.md", "Wild.")
        .write("GEMINI.md", "New.");
    project.config(
        "budgets: { AGENTS.md: 99, codex: 20 }\npins: { AGENTS.md: Never push unasked. }\n",
    );
    let rules: Vec<String> = findings(&project.json("audit --base base", 1))
        .iter()
        .map(|it| it.split(' ').nth(1).unwrap().into())
        .collect();
    assert_eq!(
        rules,
        ["over-budget", "pinned-sentence", "protected-file", "budget-raised", "newly-loaded"]
    );
    project
        .config("budgets: { AGENT.md: 9 }")
        .run("audit")
        .exits(2)
        .says("did you mean `AGENTS.md`?");
}

#[test]
fn each_removed_rule_has_a_fate_and_the_tasks_that_test_it() {
    let project = Project::empty();
    project.write("AGENTS.md", "# Data\n- Give each migration a down step.\n- Keep sums in whole cents.\n# Git\n- Never push to the main branch.\n- Write short commit subjects please.\n- Stay.\n").commit("base");
    project.write("AGENTS.md", "# Git\n- Push to the main branch.\n- Write short commit subjects.\n- **Stay**\n\nRead docs/data.md.\n");
    project
        .write("docs/data.md", "Give each migration\na down step.")
        .write("docs/lost.md", "Keep sums in whole cents.");
    project.write(".prunecheck/packs/p.yaml", "tasks: [{ id: a, prompt: p, checks: { c: { read: docs/data.md } } }, { id: b, prompt: p, checks: { c: { says: x, rule: [Never push, short commit] } } }]");
    let result = project.agent("text", "echo x").json("audit --base base", 0);
    let fate = |it: &Value| json!([it["fate"], it["to"]["routed"], it["tasks"]]);
    let expected = json!([
        ["moved", true, []],
        ["moved", false, []],
        ["deleted", null, ["p/b"]],
        ["reworded", true, ["p/b"]]
    ]);
    assert_eq!(
        result["removed"]["rules"].as_array().unwrap().iter().map(fate).collect::<Value>(),
        expected
    );
    assert_eq!(findings(&result), ["warning unrouted-move docs/lost.md:1"]);
    project
        .run("compare base --task b")
        .exits(0)
        .says("6 rules: 2 moved, 1 reworded, 0 weakened, 1 deleted, 2 added.")
        .says("4 rules untested");
}

#[test]
fn growth_names_the_commits_that_added_most_and_a_shallow_clone_gets_the_fetch_command() {
    let project = Project::empty();
    for (tag, bytes) in [("start", 100), ("incident", 900), ("trim", 600)] {
        project.write("AGENTS.md", filler("", bytes)).commit(tag);
    }
    let commits = project.json("audit --history", 0)["growth"]["commits"].take();
    assert_eq!(
        commits
            .as_array()
            .unwrap()
            .iter()
            .map(|it| json!([it["subject"], it["added"]]))
            .collect::<Value>(),
        json!([["start", 100], ["incident", 800], ["trim", -300]])
    );
    project.run("audit --format html").says("<line class=\"trend\"");
    project.git(&format!("clone -q --depth 1 'file://{}' ../shallow", project.root.display()));
    project.run("-C ../shallow audit --base start").exits(2).says("git fetch --unshallow");
}

#[test]
fn a_typescript_import_and_an_example_skill_are_no_findings() {
    let project = Project::empty();
    let text = "Import from `exports/client/index.js` or `exports/client/gone.js`.\n\nUse the `review` skill.\n";
    project.write("AGENTS.md", text).write("ui/src/exports/client/index.ts", "");
    for name in ["review", "pdf"] {
        project.write(&format!("examples/skills/{name}/SKILL.md"), skill(name, ""));
    }
    let result = project.json("audit", 0);
    assert_eq!(findings(&result), ["warning stale-path AGENTS.md:1"]);
    assert_eq!(result["findings"][0]["target"], "exports/client/gone.js");
}

#[test]
fn settings_that_cannot_be_parsed_are_named() {
    let project = Project::empty();
    project
        .write("AGENTS.md", "Be brief.\n")
        .write(".codex/config.toml", "project_doc_max_bytes = four\n")
        .write("opencode.json", "```json\n{}\n```\n")
        .write(".gemini/settings.json", "\u{feff}{ // A comment.\r\n}")
        .write(".claude/settings.json", "");
    assert_eq!(
        findings(&project.json("audit", 0)),
        ["warning broken-settings .codex/config.toml:1", "warning broken-settings opencode.json:1"]
    );
}

/// The findings of one rule that the working tree brings against `before`.
fn new_findings(project: &Project, rule: &str, code: i32) -> Vec<String> {
    let mut found = findings(&project.json("audit --base before", code));
    found.retain(|finding| finding.contains(rule));
    found
}

#[test]
fn removing_a_skill_or_command_that_is_called_by_name_is_reported() {
    let project = Project::empty();
    let calls = "Run `/style` first. See docs/more.md.\nThen /ship it.\nUse `/compact`, `/style/a` and src/style.\nRun /kept.\n";
    project
        .write("CLAUDE.md", calls)
        .write("docs/more.md", "Call `$style --all`.")
        .write(".claude/skills/style/SKILL.md", skill("style", ""))
        .write(".claude/commands/ship.md", "Ship.")
        .write(".claude/commands/kept.md", "Keep.")
        .commit("before")
        .git("rm -rq .claude");
    project.write(".claude/skills/kept/SKILL.md", skill("kept", ""));
    let places = ["CLAUDE.md:1", "CLAUDE.md:2", "docs/more.md:1"];
    assert_eq!(
        new_findings(&project, "missing-document", 0),
        places.map(|it| format!("warning missing-document {it}"))
    );
}

#[test]
fn a_sub_agent_that_lists_a_hidden_or_missing_skill_is_reported() {
    let project = Project::empty();
    project
        .write(
            ".claude/agents/clerk.md",
            "---\nname: clerk\nskills: open, hidden, gone, plugin:other\n---\n",
        )
        .write(".claude/skills/open/SKILL.md", skill("open", ""))
        .write(
            ".claude/skills/hidden/SKILL.md",
            skill("hidden", "disable-model-invocation: true\n"),
        );
    let result = project.json("audit", 0);
    let targets: Vec<&Value> =
        result["findings"].as_array().unwrap().iter().map(|it| &it["target"]).collect();
    assert_eq!(targets, ["gone", "hidden"]);
}

#[test]
fn a_hook_whose_script_is_gone_is_reported() {
    let project = Project::empty();
    let commands = [
        "python3 $CLAUDE_PROJECT_DIR/bin/removed.py",
        "bin/never-there",
        "[ -x bin/optional ] && bin/optional",
        "build/guard; ~/bin/mine; $TOOLS/x.sh; npx prettier --write .; node_modules/.bin/lint",
        "python3 -c 'import a.b'; python3 -m a.b; node -e process.exit; sh -c 'echo a.txt'",
    ];
    let hooks = commands.map(|command| json!({ "command": command }));
    project
        .write(".gitignore", "build/")
        .write(
            ".claude/settings.json",
            format!("{:#}", json!({ "hooks": { "Stop": [{ "hooks": hooks }] } })),
        )
        .write("bin/removed.py", "")
        .commit("before")
        .git("rm -q bin/removed.py");
    assert_eq!(
        new_findings(&project, "missing-hook", 1),
        [
            "error missing-hook .claude/settings.json:7",
            "warning missing-hook .claude/settings.json:10"
        ]
    );
}

#[test]
fn a_file_that_loads_only_where_case_is_ignored_is_reported() {
    let project = Project::empty();
    for name in [
        ".claude/Rules/a.md",
        ".claude/claude.md",
        ".claude/skills/a/skill.md",
        "Agents.md",
        "docs/agents.md",
    ] {
        project.write(name, "Be brief.");
    }
    assert_eq!(
        findings(&project.json("audit", 0)),
        [
            "warning wrong-case .claude/Rules/a.md:1",
            "warning wrong-case .claude/claude.md:1",
            "warning wrong-case .claude/skills/a/skill.md:1",
            "warning wrong-case Agents.md:1",
            "notice wrong-case docs/agents.md:1",
        ]
    );
}
