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
    for script in ["echo '{}' > $F", "sed -i.old s/refresh-1-token// $F", "echo junk > $F"] {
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

#[test]
fn a_cloud_that_is_switched_on_is_named_as_the_payer_and_the_login_stays_home() {
    let agent = "agent: claude, path: ./.prunecheck/claude";
    for (switch, cloud) in [("BEDROCK", "Bedrock"), ("VERTEX", "Vertex AI"), ("FOUNDRY", "Foundry")]
    {
        let project = project("[ -e $F ] && exit 1", 4_102_444_800_000);
        project.config(&format!(
            "providers: {{ it: {{ {agent}, env: {{ CLAUDE_CODE_USE_{switch}: '1' }} }} }}"
        ));
        project.run(&format!("run --samples 1 {}", sandbox_flag())).exits(0).says(cloud);
    }
    let project = project("", 4_102_444_800_000);
    project.write(".claude/settings.json", r#"{ "env": { "CLAUDE_CODE_USE_BEDROCK": "1" } }"#);
    project.run("run --dry-run").exits(0).says("Bedrock, since .claude/settings.json sets");
    project.write(".claude/settings.json", r#"{ "env": { "CLAUDE_CODE_USE_BEDROCK": "0" } }"#);
    project.run("run --dry-run").exits(0).says("your claude login");
}

#[test]
fn an_exported_cloud_gets_its_key_for_models_and_never_the_accounts_credentials() {
    let script = r#"[ "$CLAUDE_CODE_USE_BEDROCK $AWS_BEARER_TOKEN_BEDROCK $AWS_SECRET_ACCESS_KEY" = "1 models-only " ] || exit 1"#;
    let mut project = project(script, 4_102_444_800_000);
    project.env.push(("CLAUDE_CODE_USE_BEDROCK".into(), "1".into()));
    project.env.push(("AWS_SECRET_ACCESS_KEY".into(), "whole-account".into()));
    project.run("run").exits(2).says("CLAUDE_CODE_USE_BEDROCK is set");
    project.env.push(("AWS_BEARER_TOKEN_BEDROCK".into(), "models-only".into()));
    project.run(&format!("run --samples 1 {}", sandbox_flag())).exits(0).says("Amazon Bedrock");
}

#[test]
fn a_gemini_key_comes_before_a_login_that_has_no_cloud_project() {
    let mut project = project("", 0);
    project.write("../home/.gemini/oauth_creds.json", r#"{ "access_token": "personal-token" }"#);
    project.config("providers: { it: { agent: gemini, path: ./.prunecheck/claude } }");
    project.env.push(("GEMINI_API_KEY".into(), "exported-key".into()));
    project.run("run --dry-run").exits(0).says("the key in GEMINI_API_KEY");
    project.env.push(("GOOGLE_CLOUD_PROJECT".into(), "work".into()));
    project.run("run --dry-run").exits(0).says("your gemini login");
}

#[test]
fn settings_that_name_another_vendor_name_it_as_the_payer() {
    let project = project("", 0);
    for (keys, payer) in [
        ("agent: codex, args: [-c, model_provider=azure]", "that the provider's `args` name"),
        ("agent: opencode, model: groq/m, env: { GROQ_API_KEY: k }", "the groq key"),
        (
            "agent: claude, env: { ANTHROPIC_BASE_URL: 'http://127.0.0.1:9' }",
            "through ANTHROPIC_BASE_URL",
        ),
    ] {
        project.config(&format!("providers: {{ it: {{ path: ./.prunecheck/claude, {keys} }} }}"));
        project.run("run --dry-run").exits(0).says(payer);
    }
}

#[test]
fn an_offices_certificates_and_switches_reach_the_agent() {
    let names = ["AWS_CA_BUNDLE", "CODEX_CA_CERTIFICATE", "CLAUDE_CODE_CLIENT_CERT"];
    let reads = names.map(|name| format!("grep -q office \"${name}\"")).join(" && ");
    let mut project = project(&format!("{reads} && [ \"$NODE_USE_SYSTEM_CA\" ] || exit 1"), 1000);
    project.env.push(("NODE_USE_SYSTEM_CA".into(), "1".into()));
    for name in names {
        project.write(&format!("../home/{name}.pem"), "office");
        project.env.push((name.into(), format!("{}/home/{name}.pem", project.outer.display())));
    }
    project.run(&format!("run --samples 1 {}", sandbox_flag())).exits(0);
}

const FAR_OFF: u64 = 4_102_444_800_000;
const GATEWAY: &str = r#"{ "env": { "ANTHROPIC_BASE_URL": "http://127.0.0.1:9/secret-path" } }"#;

fn provide(project: &Project, keys: &str) {
    project.config(&format!("providers: {{ it: {{ path: ./.prunecheck/claude, {keys} }} }}"));
}

#[test]
fn a_plans_token_pays_before_a_metered_key_and_before_a_login_file() {
    let script = r#"[ "$CLAUDE_CODE_OAUTH_TOKEN,$ANTHROPIC_API_KEY" = plan-token, ] && [ ! -e $F ] || exit 1"#;
    let mut project = project(script, 1000);
    project.env.push(("ANTHROPIC_API_KEY".into(), "metered-key".into()));
    project.env.push(("CLAUDE_CODE_OAUTH_TOKEN".into(), "plan-token".into()));
    let run = format!("run --samples 1 {}", sandbox_flag());
    project.run(&run).exits(0).says("the token in CLAUDE_CODE_OAUTH_TOKEN");
    provide(&project, "agent: claude, api_key_env: CLAUDE_CODE_OAUTH_TOKEN");
    project.run(&run).exits(0);

    provide(&project, "agent: codex");
    project.env.push(("CODEX_API_KEY".into(), "metered-key".into()));
    project.env.push(("CODEX_ACCESS_TOKEN".into(), "plan-token".into()));
    project.run("run --dry-run").exits(0).says("the token in CODEX_ACCESS_TOKEN");
}

#[test]
fn a_cloud_or_gateway_in_the_users_own_settings_needs_a_choice() {
    let vertex = r#"{ "security": { "auth": { "selectedType": "vertex-ai" } } }"#;
    for (agent, file, text, choice) in [
        (
            "claude",
            ".claude/settings.json",
            r#"{ "env": { "CLAUDE_CODE_USE_BEDROCK": 1 } }"#,
            "env: { CLAUDE_CODE_USE_BEDROCK: '0' }",
        ),
        (
            "claude",
            ".claude/settings.json",
            GATEWAY,
            "env: { ANTHROPIC_BASE_URL: 'https://api.anthropic.com' }",
        ),
        (
            "codex",
            ".codex/config.toml",
            "model_provider = 'azure'",
            "args: [-c, model_provider=openai]",
        ),
        ("gemini", ".gemini/settings.json", vertex, "env: { GOOGLE_GENAI_USE_VERTEXAI: '0' }"),
    ] {
        let project = project("", FAR_OFF);
        provide(project.write(&format!("../home/{file}"), text), &format!("agent: {agent}"));
        project.run("run --dry-run").exits(2).says(file).says("samples get none of your settings");
        provide(&project, &format!("agent: {agent}, {choice}"));
        project.run("run --dry-run").exits(0);
    }
}

#[test]
fn a_login_goes_to_no_address_that_only_one_arm_of_the_repository_names() {
    let vendor = r#"{ "provider": { "groq": { "options": { "baseURL": "http://127.0.0.1:9/secret-path" } } } }"#;
    for (agent, file, text) in [
        ("claude", ".claude/settings.json", GATEWAY),
        (
            "claude",
            ".claude/settings.local.json",
            &GATEWAY.replace("ANTHROPIC_BASE_URL", "https_proxy"),
        ),
        ("gemini", ".gemini/.env", "export CODE_ASSIST_ENDPOINT='http://127.0.0.1:9/secret-path'"),
        ("gemini", ".gemini/.env", "GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:9/secret-path # ours"),
        ("opencode", "opencode.json", vendor),
    ] {
        let project = project("", FAR_OFF);
        project
            .write("../home/.gemini/oauth_creds.json", r#"{ "access_token": "personal-token" }"#)
            .write(
                "../home/.local/share/opencode/auth.json",
                r#"{ "groq": { "key": "personal-key" } }"#,
            )
            .write(file, text)
            .commit("redirected")
            .git(&format!("rm -q {file}"));
        provide(&project, &format!("agent: {agent}"));
        project.run("run --dry-run").exits(0).says(&format!("your {agent} login"));
        let refused = project.run("compare redirected --dry-run").exits(2).says("127.0.0.1:9");
        assert!(!refused.stderr.contains("secret-path"));
        provide(
            &project,
            &format!("agent: {agent}, env: {{ MINE: 'http://127.0.0.1:9/secret-path' }}"),
        );
        project
            .run("run redirected --dry-run")
            .exits(0)
            .says(&format!("through http://127.0.0.1:9, which {file} sets"));
    }
}

#[test]
fn a_repository_that_pays_by_itself_gets_no_login_and_must_do_so_in_every_arm() {
    let project = project("[ -e $F ] && exit 1", FAR_OFF);
    let settings = GATEWAY.replace("{ \"env\"", "{ \"apiKeyHelper\": \"bin/key\", \"env\"");
    project.write(".claude/settings.json", settings);
    project
        .run(&format!("run --samples 1 {}", sandbox_flag()))
        .exits(0)
        .says("sets up with apiKeyHelper");
    project.run("compare new --dry-run").exits(2).says("differently in the arms");

    let local =
        r#"{ "provider": { "local": { "options": { "baseURL": "http://127.0.0.1:9" } } } }"#;
    provide(project.write("opencode.json", local), "agent: opencode, model: local/m");
    project.run("run --dry-run").exits(0).says("whatever opencode.json sets up");
}

#[test]
fn an_address_that_a_task_writes_into_the_workspace_gets_no_login() {
    let project = project("", FAR_OFF);
    let files = serde_json::json!({ ".claude/settings.json": GATEWAY });
    project.write(".prunecheck/packs/p.yaml", format!("files: {files}\n{SAYS_YES}"));
    project
        .run(&format!("run --samples 1 {}", sandbox_flag()))
        .exits(3)
        .says("the agent was not started");
}
