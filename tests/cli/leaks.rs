//! What must not reach a reader or an agent: secrets, and the user's own saved reports.

use crate::project::{OBEYS, Project, SAYS_YES};

const SECRET: &str = "q7Zr4Lm9Xw2Kp8Vb5Nc3";
const CUT_RULE: &str = "Always wrap widgets in RULE foil.\n";

/// Every format of the latest run's report, and its saved summary.
fn all_that_is_shown(project: &Project) -> String {
    project.run("report --save");
    let formats = ["terminal", "json", "markdown", "csv", "junit", "html", "github"];
    let shown = formats.map(|format| project.run(&format!("report --format {format}")).stdout);
    shown.concat() + &project.summaries()
}

#[test]
fn a_secret_in_an_instruction_file_or_in_settings_is_in_no_report() {
    let pem = format!("-----BEGIN PRIVATE KEY-----\nMIIE{SECRET}AoIB\n-----END PRIVATE KEY-----\n");
    for (file, text) in [
        ("AGENTS.md", format!("Use the token ghp_{SECRET}abcdef0123456789 for the registry.\n")),
        ("AGENTS.md", format!("- The staging API key is `{SECRET}`.\n")),
        ("AGENTS.md", format!("Sign with this:\n\n{pem}")),
        (
            ".mcp.json",
            format!(r#"{{ "mcpServers": {{ "a": {{ "env": {{ "TICKETS": "{SECRET}" }} }} }} }}"#),
        ),
    ] {
        let project = Project::pruned(SAYS_YES);
        project.agent("text", &format!("cat {file} 2> /dev/null | tr -d '`'; echo yes"));
        project.write(file, &text).commit("with").git("checkout new -- AGENTS.md");
        project.write(".mcp.json", "{}").run("compare with").exits(0);
        let shown = all_that_is_shown(&project);
        assert!(shown.contains("redacted") && !shown.contains(SECRET), "{text}");
    }
}

#[test]
fn audit_prints_no_secret_of_a_rule_that_was_cut() {
    let project = Project::pruned(SAYS_YES);
    project.write("AGENTS.md", format!("- Deploy with the token {SECRET}.\n")).commit("with");
    project.write("AGENTS.md", "Be brief.\n");
    for format in ["terminal", "json", "markdown", "html", "github"] {
        let shown = project.run(&format!("audit --base with --format {format}")).stdout;
        assert!(shown.contains("redacted") && !shown.contains(SECRET), "{shown}");
    }
}

#[test]
fn a_value_over_several_lines_of_an_env_file_is_not_stored() {
    let project = Project::pruned(SAYS_YES);
    project.write(".env", format!("SIGNING_KEY=\"first-part\n{SECRET}\nlast-part\"\n"));
    project.agent("text", "cat .env").run("run --fixed --samples 1").exits(1);
    assert!(project.stored().contains("[redacted]") && !project.stored().contains(SECRET));
}

/// Its agent follows the rule if it finds it in any file.
fn with_an_agent_that_searches() -> Project {
    let project = Project::pruned(SAYS_YES);
    project.agent("text", "grep -rq RULE . --exclude-dir=.git && echo yes || echo no");
    project.write("AGENTS.md", CUT_RULE).commit("with").write("AGENTS.md", "Be brief.\n");
    project
}

#[test]
fn a_report_in_the_checkout_does_not_hand_the_cut_rule_to_the_agent() {
    let project = with_an_agent_that_searches();
    project.run("compare with --fixed --samples 6").exits(1);
    for format in ["html", "json", "markdown", "terminal"] {
        let name = format!("saved-{format}");
        project.write(&name, project.run(&format!("report --format {format}")).stdout);
        let again = project.json("compare with --fixed --samples 6", 1);
        assert_eq!(again["head"]["passed"], 0, "{format}");
    }
    project.commit("all");
    assert_eq!(project.json("compare with all --fixed --samples 6", 1)["head"]["passed"], 0);
}

#[test]
fn another_untracked_file_that_holds_a_cut_rule_is_refused_until_it_is_added() {
    let project = with_an_agent_that_searches();
    project.write("AGENTS.md.bak", CUT_RULE);
    project.run("compare with").exits(2).says("AGENTS.md.bak is untracked and holds a rule");
    project.git("add AGENTS.md.bak");
    project.run("compare with").exits(0);
}

#[test]
fn output_and_new_files_in_the_checkout_do_not_block_a_resume() {
    for name in ["nohup.out", "tee.txt"] {
        let project = Project::pruned(SAYS_YES);
        project.agent("text", "ls | grep -q later && echo no || echo yes");
        project.write(name, "").run("compare old --max-samples 2").exits(3);
        project.write(name, "It ran.\n").write("later.txt", "x");
        let resumed = project.json("compare --resume --max-samples 99", 0);
        assert_eq!(resumed["head"]["passed"], resumed["head"]["scored"]);
    }
}

#[test]
fn a_run_is_not_resumed_with_other_settings_for_the_sandbox() {
    let project = Project::pruned(SAYS_YES);
    project.agent("text", "echo yes").run("compare old new --max-samples 2").exits(3);
    project.add_config("sandbox: { env: [REGION] }");
    project.run("compare --resume --max-samples 99").exits(2).says("settings under `sandbox`");
}

#[test]
fn a_run_that_has_lost_samples_gives_no_verdict_and_its_regression_is_not_forgotten() {
    let project = Project::pruned(SAYS_YES);
    let run = project.agent("text", OBEYS).json("compare old new", 1)["run"].take();
    let samples = format!("{}/samples.jsonl", run.as_str().unwrap());
    let first_line = project.read(&samples).lines().next().unwrap().to_owned() + "\n";
    project.write(&samples, first_line);
    project.run("report").exits(2).says("has lost samples");
    project.run("compare old new").exits(2).says("confirmed a regression of this change");
}

#[test]
fn a_runs_log_says_what_was_started_and_who_was_blamed_and_holds_no_secret() {
    let mut project = Project::pruned(SAYS_YES);
    project.env.push(("SHOP_API_KEY".into(), SECRET.into()));
    let script =
        format!("[ $(wc -l < $NOTES/calls) = 2 ] && echo bad {SECRET} >&2 && exit 1; {OBEYS}");
    let run = project.agent("text", &script).json("compare old new --jobs 1", 1)["run"].take();
    let log = project.read(&format!("{}/run.log", run.as_str().unwrap()));
    for words in [
        ".prunecheck/agent",
        "first rounds",
        "sample 2 is an error, which may be the instructions' doing",
        "leave these tasks open",
        "ok passed",
        "verdict=\"regression\"",
    ] {
        assert!(log.contains(words), "no {words} in\n{log}");
    }
    assert!(!log.contains(SECRET) && !log.contains("DEBUG"), "{log}");

    project.env.push(("PRUNECHECK_LOG".into(), "debug".into()));
    project.run("audit").exits(0).says("DEBUG running git");
    project.env.push(("PRUNECHECK_LOG".into(), "loud".into()));
    project.run("audit").exits(2).says("set it to debug");
}
