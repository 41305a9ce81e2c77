//! Whose login pays, and that a refresh never loses it. The "agent" is a shell script.

use crate::project::{Project, SAYS_YES, sandbox_flag};

const LOGIN: &str = "../home/.claude/.credentials.json";

fn login(generation: u32, expires: u64) -> String {
    format!(
        r#"{{"claudeAiOauth":{{"accessToken":"access-{generation}-token","refreshToken":"refresh-{generation}-token","expiresAt":{expires}}},"mcpOAuth":"personal"}}"#
    )
}

/// `script` runs with the login at `$F`, and the answer repeats the file and the key.
fn project(script: &str, expires: u64) -> Project {
    let project = Project::pruned(SAYS_YES);
    let answer = r#"printf '{"type":"assistant","message":{"id":"1","content":[{"type":"text","text":"yes %s"}]}}\n{"type":"result","subtype":"success"}\n' "$(tr -d '"' < $F) $ANTHROPIC_API_KEY""#;
    project.write(".prunecheck/claude", format!("#!/bin/bash\n[ $1 = --version ] && cat \"$0.version\" && exit\nF=~/.claude/.credentials.json\n{script}\n{answer}\n"));
    project
        .write(".prunecheck/claude.version", "1.0.0")
        .config("providers: { it: { agent: claude, path: ./.prunecheck/claude } }")
        .write(LOGIN, login(1, expires));
    project
}

#[test]
fn the_login_pays_before_a_key_that_is_merely_exported_and_no_token_is_stored() {
    let mut project = project("", 4_102_444_800_000);
    project.env.push(("ANTHROPIC_API_KEY".into(), "exported-key".into()));
    project
        .run(&format!("run {}", sandbox_flag()))
        .exits(0)
        .says("Paid for by your claude login in ~/.claude/.credentials.json");
    let stored = project.stored();
    assert!(
        stored.contains("accessToken:[redacted]")
            && !stored.contains("-1-token")
            && !stored.contains("personal")
            && !stored.contains("exported")
    );
    std::fs::remove_file(project.root.join(LOGIN)).unwrap();
    project.run("run --dry-run").exits(0).says("the key in ANTHROPIC_API_KEY");
    project.env.clear();
    project.run("run").exits(2).says("found no claude login");
}

#[test]
fn each_refresh_token_is_spent_once_and_the_last_comes_home() {
    let refresh = r#"n=$(grep -o 'refresh-[0-9]*' $F | tr -dc 0-9); sleep 0.1; sed "s/-$n-token/-$((n + 1))-token/g" $F > $F.new; mv $F.new $F"#;
    let project = project(refresh, 1000);
    project.run(&format!("run --samples 4 --jobs 4 {}", sandbox_flag())).exits(0);
    let now: serde_json::Value = serde_json::from_str(&project.read(LOGIN)).unwrap();
    assert_eq!(now, serde_json::from_str::<serde_json::Value>(&login(5, 1000)).unwrap());
    assert!(!project.stored().contains("-token"));
}

#[test]
fn a_login_that_a_sample_wrecks_is_not_written_back() {
    for script in ["echo '{}' > $F", "sed -i s/refresh-1-token// $F", "echo junk > $F"] {
        let project = project(script, 1000);
        project.run(&format!("run --samples 1 {}", sandbox_flag())).exits(0);
        assert_eq!(project.read(LOGIN), login(1, 1000), "{script}");
    }
}

#[test]
fn another_version_of_the_agent_cannot_resume_a_run() {
    let project = project("", 1000);
    project.run(&format!("run --max-samples 1 {}", sandbox_flag())).exits(3);
    project
        .write(".prunecheck/claude.version", "1.1.0")
        .run("run --resume")
        .exits(2)
        .says("from version 1.0.0 to 1.1.0");
}
