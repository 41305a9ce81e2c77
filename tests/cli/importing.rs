//! `import`, and the skills that packs name.

use crate::project::Project;
use serde_json::{Value, json};

const SKILL: &str =
    "---\nname: jars\ndescription: Counts jars.\n---\nSay JARS. See references/more.md.\n";

fn project() -> Project {
    let project = Project::empty();
    project.write("skills/jars/SKILL.md", SKILL);
    project
}

fn pack(project: &Project, name: &str) -> Value {
    serde_yaml::from_str(&project.read(&format!(".prunecheck/packs/{name}.yaml"))).unwrap()
}

/// Each case and part that was left out.
fn skipped(result: &Value) -> Value {
    result["skipped"].as_array().unwrap().iter().map(|it| json!([it["case"], it["part"]])).collect()
}

#[test]
fn evals_in_each_shape_become_judged_tasks_with_their_files() {
    let project = project();
    let evals = json!([
        { "id": 1, "prompt": "Count: \"all\"\n- of them", "expectations": ["Gives a number"], "files": ["evals/files/shelf.txt"] },
        { "name": "By Shelf", "task": "Count.", "assertions": [{ "id": "2.1", "text": "Goes by shelf" }, { "type": "not_contains", "value": "a.b" }] },
        { "question": "How many?", "expected_output": "Twelve." },
    ]);
    project.write("skills/jars/evals/files/shelf.txt", "12\r\n");
    project
        .write("skills/jars/evals/evals.json", format!("\u{feff}{evals:#}").replace('\n', "\r\n"));
    project.run("init").exits(0).says("prunecheck import .");
    let result = project.json("import .", 0);
    assert_eq!((skipped(&result), &result["needs_a_judge"]), (json!([]), &json!(true)));
    let expected = json!({ "skills": ["skills/jars"], "tasks": [
        { "id": "case-1", "prompt": "Count: \"all\"\n- of them\n\nInput files: evals/files/shelf.txt",
          "files": { "evals/files/shelf.txt": "12\n" }, "checks": { "gives-a-number": { "judge": "Gives a number" } } },
        { "id": "by-shelf", "prompt": "Count.",
          "checks": { "goes-by-shelf": { "judge": "Goes by shelf" }, "type-not-contains-value-a-b": { "not_matches": r"a\.b" } } },
        { "id": "case-3", "prompt": "How many?", "checks": { "as-expected": { "judge": "The work fits this description: Twelve." } } },
    ]});
    assert_eq!(pack(&project, "jars"), expected);
    project.run("import skills").exits(0).says("imported already");
    assert!(!project.root.join(".prunecheck/packs/jars-2.yaml").exists());
}

#[test]
fn what_could_not_pass_or_could_not_fail_is_listed() {
    let project = project();
    let evals = json!({ "skill_name": "jars", "evals": [
        { "id": "empty", "prompt": "Go.", "assertions": [] },
        { "id": "no-input", "prompt": "Go.", "assertions": ["Fine"], "files": ["gone.txt"] },
        { "id": "binary", "prompt": "Go.", "assertions": ["Fine"], "files": ["logo.png"] },
        { "id": "escapes", "prompt": "Go.", "assertions": ["Fine"], "files": ["../../../home/x"] },
        { "id": "elsewhere", "prompt": "Review my app at ~/Projects/App.", "assertions": ["Fine"] },
        { "id": "partly", "prompt": "Go.", "assertions": ["Fine", { "name": "runs", "type": "script", "value": "x.py" },
            { "name": "any", "type": "regex", "value": ".*" }] },
    ]});
    project.write("evals/logo.png", b"\x89PNG\0").write("evals/evals.json", evals.to_string());
    project.write("broken/evals.json", "{");
    let result = project.json("import .", 0);
    assert_eq!(result["tasks"].as_array().unwrap().len(), 1);
    assert_eq!(
        skipped(&result),
        json!([
            [null, null],
            ["empty", null],
            ["no-input", null],
            ["binary", null],
            ["escapes", null],
            ["elsewhere", null],
            ["partly", "runs"],
            ["partly", "any"]
        ])
    );
    assert_eq!(pack(&project, "jars")["skills"], json!(["skills/jars"]));
    project.run("import broken").exits(2).says("broken/evals.json: it is not valid JSON");
    project.run("import skills").exits(2).says("found no evals");
}

#[test]
fn a_plugins_graders_become_checks() {
    let project = project();
    let grader = |name: &str, front: &str, body: &str| {
        project.write(
            &format!("evals/count/graders/{name}.md"),
            format!("---\n{front}\n---\n{body}\n"),
        );
    };
    project.write(".claude-plugin/plugin.json", r#"{ "name": "pantry" }"#);
    project.write("evals/count/prompt.md", "---\nruns: 2\nmax_turns: 8\n---\nCount them.\n");
    grader("a", "type: regex\nflags: i", r"^\d+ jars");
    grader("b", "type: regex\nmatch: not_contains\ntarget: { source: file, path: out.sh }", "sudo");
    grader(
        "c",
        "type: tool_used\ntool: Skill\ninput_match: '\"skill\"\\s*:\\s*\"pantry:jars\"'",
        "",
    );
    grader("d", "type: llm\nfocus: trace", "It looks first.");
    grader("e", "type: file_exists\npath: out.sh", "");
    grader("f", "type: tool_order\nbefore: Read\nafter: Write", "");
    grader("g", "type: regex", "jars(?! of)");
    grader("h", "type: tool_used\ntool: Bash\nmax: 0\nmin: 0\ninput_match: rm", "");
    let yaml = "schema_version: '1.1'\nexecution: { prompt: Go. }\ngraders: [{ name: quiet, type: tool_used, tool: Skill, min: 0, max: 0 }]\n";
    project.write("evals/quiet/case.yaml", yaml);
    project.write(
        "evals/scaffolded/case.yaml",
        format!("{yaml}context: {{ scaffold_script: make.sh }}\n"),
    );

    let result = project.json("import evals", 0);
    assert_eq!(skipped(&result), json!([["count", "g"], ["count", "h"], ["scaffolded", null]]));
    let expected = json!({ "skills": ["skills/jars"], "tasks": [
        { "id": "count", "prompt": "Count them.", "samples": 2, "max_turns": 8, "checks": {
            "a": { "matches": r"(?i-m)^\d+ jars" }, "b": { "not_changed": "out.sh", "adding": "sudo" }, "c": { "skill": "jars" },
            "d": { "judge": "It looks first." }, "e": { "changed": "out.sh" },
            "f": { "tool": "Read", "before": "then-f" }, "then-f": { "tool": "Write" } } },
        { "id": "quiet", "prompt": "Go.", "checks": { "quiet": { "not_skill": ["jars"] }, "answers": { "matches": r"\w" } } },
    ]});
    assert_eq!(pack(&project, "pantry"), expected);
}

#[test]
fn a_trigger_set_tests_its_skill_as_each_ref_has_it_wherever_it_is_kept() {
    for folder in ["skills/jars/", "plugins/a/skills/jars/", ""] {
        let project = Project::empty();
        let queries = json!([{ "query": "Count jars.", "should_trigger": true }, { "query": "Sing.", "should_trigger": false }]);
        project.write(&format!("{folder}evals/trigger-eval.json"), queries.to_string());
        project.write(&format!("{folder}references/more.md"), "More.\n");
        project.write(".agents/skills/jars/SKILL.md", SKILL);
        project.write(&format!("{folder}SKILL.md"), SKILL).commit("old");
        project.write(
            &format!("{folder}SKILL.md"),
            SKILL.replace("Counts jars", "Helps").replace("Say JARS. ", ""),
        );
        project.agent(
            "events",
            r#"for dir in .claude/skills/jars .agents/skills/jars; do
                 [ -f $dir/references/more.md ] && [ ! -e $dir/evals ] && [ ! -L $dir/SKILL.md ] || exit 1
               done
               grep -q jars && grep -q 'Counts jars' $dir/SKILL.md && ev read $dir/SKILL.md; ev say Done"#,
        );
        project.run("import .").exits(0).says("Imported 2 tasks");
        project.run("compare old --max-samples 4").exits(3);
        let result = project.json("compare old --resume", 1);
        assert_eq!(
            [&result["tasks"][0]["verdict"], &result["tasks"][1]["verdict"]],
            ["regression", "no-change-detected"]
        );
        assert_eq!(result["removed"]["rules"].as_array().unwrap().len(), 1, "{folder}");

        let search = project.json("ablate --base old", 0);
        project.git(&format!("apply '{}'", search["patch"].as_str().unwrap()));
        assert!(project.read(&format!("{folder}SKILL.md")).contains("description: Counts jars."));

        project.write(&format!("{folder}SKILL.md"), format!("{SKILL}More.\n"));
        project.run("compare old").exits(0);
        project.run("report --save").exits(0);
        project.run("audit --base old --require-evidence").exits(0);
        project.write(&format!("{folder}references/more.md"), "Less.\n");
        project.run("audit --base old --require-evidence").exits(1).says("stale");
    }
}

#[test]
fn a_skill_that_no_ref_has_is_refused() {
    let project = Project::with_task("skills: skills/jras, checks: { c: { skill: jras } }");
    project
        .agent("events", "ev say Done")
        .run("compare old new")
        .exits(2)
        .says("there is no skills/jras/SKILL.md");
}

#[test]
fn an_assertion_keeps_its_meaning_or_is_listed() {
    let project = project();
    let assertions = json!([
        { "name": "a", "type": "contains", "value": "sudo", "negate": true },
        { "name": "b", "type": "not_contains", "text": "not found" },
        { "name": "c", "type": "contains", "value": " Hi ", "case_sensitive": false },
        { "name": "d", "type": "regex", "value": "/jars?/i" },
        { "name": "e", "type": "not_contains", "value": "TODO", "file": "skills/jars/SKILL.md" },
    ]);
    let evals = json!([
        { "id": 1, "prompt": "Go.", "assertions": assertions, "must_not": ["Swear"] },
        { "id": 2, "prompt": "Sum this up.", "input": "A long text.", "assertions": ["Is short"] },
    ]);
    project.write("skills/jars/evals/evals.json", evals.to_string());
    project.write("z/jars/SKILL.md", SKILL).write("z/jars/evals/evals.json", evals.to_string());
    let result = project.json("import .", 0);
    assert_eq!(skipped(&result), json!([["1", "must_not"], ["1", "e"], ["2", null], [null, null]]));
    assert_eq!(
        pack(&project, "jars")["tasks"][0]["checks"],
        json!({ "a": { "not_matches": "sudo" }, "b": { "not_matches": "not found" },
                "c": { "matches": "(?i) Hi " }, "d": { "matches": "(?i)jars?" } })
    );
}

#[test]
fn a_skill_may_be_named_through_a_link() {
    let project = Project::with_task("skills: plugin/skills/jars, checks: { c: { says: JARS } }");
    project
        .write(".agents/skills/jars/SKILL.md", SKILL)
        .link("plugin/skills/jars", "../../.agents/skills/jars");
    project.commit("linked").write(".agents/skills/jars/SKILL.md", "Say nothing.\n");
    project.agent("text", "cat .claude/skills/jars/SKILL.md").run("compare linked").exits(1);
}

#[test]
fn an_input_that_is_an_instruction_is_not_copied_into_the_pack() {
    let project = project();
    let inputs = ["references/more.md", "references", "docs/guide.md", "evals/files/AGENTS.md"];
    let case = json!([{ "prompt": "Count.", "files": inputs, "assertions": ["It counts."] }]);
    project
        .write("AGENTS.md", "Read docs/guide.md.")
        .write("docs/guide.md", "Be exact.")
        .write("skills/jars/references/more.md", "Count twice.")
        .write("skills/jars/evals/files/AGENTS.md", "A sample.")
        .write("skills/jars/evals/evals.json", case.to_string())
        .run("import skills")
        .exits(0);
    let task = &pack(&project, "jars")["tasks"][0];
    assert_eq!(task["files"], json!({ "evals/files/AGENTS.md": "A sample." }));
    assert!(task["prompt"].as_str().unwrap().contains("(at skills/jars/references/more.md)"));
}

#[test]
fn a_case_that_needs_a_project_is_left_out_and_one_with_a_note_is_not() {
    let project = project();
    let keys = [
        ("fixture", "old-runner"),
        ("projectDir", "/srv/shop"),
        ("start_from", "shop"),
        ("difficulty", "easy"),
        ("setup", ""),
    ];
    let cases = keys.map(|(key, value)| json!({ "id": key, "prompt": format!("Count {key}."), key: value, "assertions": ["It counts."] }));
    project.write("skills/jars/evals/shop/a.txt", "a");
    project.write("skills/jars/evals/evals.json", json!(cases).to_string());
    let result = project.json("import skills", 0);
    let imported: Vec<&Value> =
        result["tasks"].as_array().unwrap().iter().map(|it| &it["case"]).collect();
    assert_eq!(imported, ["difficulty", "setup"]);

    project.write(
        "skills/jars/evals/evals.json",
        json!({ "fixture": "shop", "evals": cases }).to_string(),
    );
    project.run("import skills").exits(2).says("its `fixture` applies to every case");
}

#[test]
fn an_applications_own_evals_json_stays_in_the_workspace() {
    let project =
        Project::with_task("skills: skills/jars, checks: { c: { matches: '^src/evals.json$' } }");
    project
        .write("skills/jars/SKILL.md", SKILL)
        .write("src/evals.json", "[]")
        .write("tests/evals.json", r#"{ "skill_name": "jars" }"#);
    assert_eq!(project.agent("text", "echo */evals.json").states(), "c pass");
}
