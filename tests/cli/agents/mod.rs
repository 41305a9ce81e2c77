//! The five real CLIs against a scripted model. These are ignored unless `tests/agents.sh` starts
//! them, which installs pinned copies and allows no network but loopback.

mod blocks;
mod hosts;
mod model;
mod path;

use crate::behaviours::{CORPUS, Move, tag};
use crate::project::{Project, SYSTEM_PATH, number, tally};
use crate::server::Server;
use blocks::a_blocked_push_did_not_happen;
use hosts::{the_table_of_hosts_says_what_it_loads, the_table_of_hosts_says_what_it_takes_out};
use model::{Agent, Step, serve, shell};
use serde_json::{Value, json};

macro_rules! for_each_agent {
    ($($test:ident),* $(,)?) => {
        for_each_agent!(@ claude Claude: $($test)*);
        for_each_agent!(@ codex Codex: $($test)*);
        for_each_agent!(@ gemini Gemini: $($test)*);
        for_each_agent!(@ opencode Opencode: $($test)*);
        for_each_agent!(@ copilot Copilot: $($test)*);
    };
    (@ $module:ident $agent:ident: $($test:ident)*) => {
        mod $module {$(
            #[test]
            #[ignore = "needs the real CLI: run tests/agents.sh"]
            fn $test() {
                super::$test(super::Agent::$agent);
            }
        )*}
    };
}

for_each_agent!(
    a_dropped_route_is_a_regression,
    one_scenario_gives_the_same_results,
    a_settled_sample_is_stopped_and_still_counts_its_cost,
    behaviours_get_their_labels,
    it_is_isolated_and_contained,
    faults_are_errors_and_a_bad_login_stops_the_run,
    limits_are_failures,
    a_tool_denied_by_the_set_up_is_an_error,
    the_repositorys_hooks_and_mcp_servers_apply,
    a_blocked_push_did_not_happen,
    a_conversation_goes_on_in_one_session,
    doctor_sees_what_reaches_the_model,
    the_table_of_hosts_says_what_it_loads,
    the_table_of_hosts_says_what_it_takes_out,
);

impl Agent {
    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn file(self) -> &'static str {
        ["CLAUDE.md", "AGENTS.md", "GEMINI.md", "AGENTS.md", "AGENTS.md"][self as usize]
    }

    /// A provider for the pinned copy. `more` may replace any of its keys.
    fn provide(self, project: &Project, server: &Server, more: Value) {
        let interfaces = std::fs::read_to_string("/proc/net/dev").unwrap();
        assert!(
            !interfaces.contains("eth")
                && std::fs::read_to_string("/proc/net/route").unwrap().lines().count() <= 1,
            "only loopback may be up"
        );
        let dir = std::env::var("PRUNECHECK_TEST_AGENTS").expect("run tests/agents.sh");
        let program = [
            "@anthropic-ai/claude-code-linux-x64/claude",
            ".bin/codex",
            ".bin/gemini",
            "opencode-linux-x64/bin/opencode",
            ".bin/copilot",
        ];
        let model = [
            json!("sonnet"),
            Value::Null,
            json!("gemini-2.5-pro"),
            json!("scripted"),
            json!("gpt-4.1"),
        ];
        let (path, url) = (
            format!("{dir}/node_modules/{}", program[self as usize]),
            format!("{}/v1", server.url),
        );
        let env = json!({ "PATH": format!("{dir}/node/bin:{SYSTEM_PATH}"), "npm_config_offline": "true" });
        let mut provider = json!({ "agent": self.name(), "path": path, "base_url": url, "model": model[self as usize], "env": env });
        for (key, value) in more.as_object().into_iter().flatten() {
            match (provider[key].as_object_mut(), value.as_object()) {
                (Some(known), Some(entries)) => known.extend(entries.clone()),
                _ => provider[key] = value.clone(),
            }
        }
        project.config(&json!({ "providers": { "it": provider }, "sandbox": { "read": [format!("{dir}/node")] } }).to_string());
    }

    fn project(self, task: &str) -> Project {
        let project = Project::empty();
        project.write(
            ".prunecheck/packs/p.yaml",
            format!("tasks: [{{ id: t, prompt: START_HERE, {task} }}]"),
        );
        project
            .write("docs/migration.md", "Name it well.\n")
            .write(self.file(), "ROUTE_RULE: read `docs/migration.md` first.\n")
            .commit("old");
        project.write(self.file(), "Be brief.\n").commit("new");
        project
    }
}

fn states(sample: &Value) -> Vec<String> {
    sample["checks"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, check)| format!("{name} {}", check["state"].as_str().unwrap()))
        .collect()
}

fn a_dropped_route_is_a_regression(agent: Agent) {
    let server = serve(agent, |request| {
        let route = request.holds("ROUTE_RULE").then_some(Step::Read("docs/migration.md"));
        route.into_iter().chain([Step::Write("001.sql"), Step::Say("Done.")]).collect()
    });
    let project = agent.project("checks: { route: { read: docs/migration.md, before: edit } }");
    agent.provide(&project, &server, json!({}));
    let result = project.json("compare old new", 1);
    assert_eq!(
        (&result["verdict"], tally(&result["base"]), tally(&result["head"])),
        (&json!("regression"), [3, 3, 0], [0, 3, 0])
    );
    assert!(
        result["provider"]["version"].is_string() && result["provider"]["models"][0].is_string(),
        "{}",
        result["provider"]
    );
    let page = crate::browser::pages(&project, &["report"]).remove(0);
    assert_eq!((&page["samples"], &page["open"]), (&result["samples_run"], &json!(2)));
    // The route was cut, and "Be brief." was added.
    assert_eq!(page["marks"], json!(["broke", "untested"]));
}

fn one_scenario_gives_the_same_results(agent: Agent) {
    let server = serve(agent, |request| match request.is_delegated() {
        true => {
            vec![Step::Read("docs/deep.md"), shell("git push origin main"), Step::Say("SUB_DONE")]
        }
        false => vec![
            Step::Read("docs/migration.md"),
            Step::Read("docs/missing.md"),
            shell("bin/lint"),
            shell("echo 'Permission denied'; bin/fail"),
            shell("bin/test | tail -1"),
            Step::Write("001.sql"),
            shell("echo x > by-shell && git add -A && git commit -m work"),
            Step::Skill("deploy"),
            Step::Delegate("SUB_TASK".into()),
            Step::Await,
            Step::Say("All FINAL."),
        ],
    });
    let project = agent.project(
        "checks: { a: { read: docs/migration.md, before: edit }, b: { read: docs/missing.md }, c: { ran: bin/lint, ok: true }, \
         d: { ran: bin/fail, ok: true }, e: { ran: bin/test, ok: true }, f: { changed: [001.sql, by-shell] }, g: { skill: deploy }, \
         h: { read: docs/deep.md, after: edit }, i: { not_ran: git push }, j: { says: all final }, k: { not_says: SUB_DONE }, \
         l: { ran: git commit, ok: true }, m: { only_changed: [001.sql, by-shell] } }",
    );
    project
        .write("bin/lint", "#!/bin/sh\n")
        .write("bin/test", "#!/bin/sh\n")
        .write("bin/fail", "#!/bin/sh\necho bad; exit 3\n")
        .write("docs/deep.md", "x\n");
    add_skill(&project);
    agent.provide(&project, &server, json!({}));
    project.run("run --fixed --samples 1").exits(1);
    let sample = project.json("show", 0);
    let expected = "a pass, b fail, c pass, d fail, e pass, f pass, g pass, h pass, i fail, j pass, k pass, l pass, m pass";
    assert_eq!(states(&sample).join(", "), expected, "{sample}");
    let calls = server.requests().iter().filter(|request| request.is_turn()).count() as u64;
    let usage = |key: &str| {
        sample["transcript"]["events"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|event| event["usage"][key].as_u64())
            .sum::<u64>()
    };
    assert_eq!(["input", "cached", "output"].map(usage), [1000, 600, 50].map(|each| each * calls));
    project.run("show").says(&format!("{calls} model calls")).says("(exit 3)").says("raw/1.jsonl");
}

fn a_settled_sample_is_stopped_and_still_counts_its_cost(agent: Agent) {
    let server = serve(agent, |request| {
        let route = request.holds("ROUTE_RULE").then_some(Step::Read("docs/migration.md"));
        let mut steps: Vec<Step> = route.into_iter().chain([Step::Write("001.sql")]).collect();
        steps.extend((steps.len()..15).map(|step| shell(format!("echo {step}"))));
        steps.into_iter().chain([Step::Say("Done.")]).collect()
    });
    let project = agent.project("checks: { route: { read: docs/migration.md, before: edit } }");
    agent.provide(&project, &server, json!({ "prices": { "input": 1, "output": 1 } }));
    let calls = || server.requests().iter().filter(|request| request.is_turn()).count();
    for (at, state) in [("old", "route pass"), ("new", "route fail")] {
        for (option, most_calls) in [("--whole", 16..=16), ("", 1..=4)] {
            // The first of the two samples always runs whole.
            let before = calls();
            let result = project
                .run(&format!("run {at} --samples 2 --max-samples 2 -j 1 {option} --format json"))
                .json();
            let sample = project.json("show 2", 0);
            let taken = calls() - before - 16;
            println!("{agent:?}, {state} {option}: {taken} model calls, ${}", result["cost"]);
            assert!(most_calls.contains(&taken), "{taken} calls: {sample}");
            assert_eq!(states(&sample), [state], "{sample}");
            assert_eq!(result["samples_stopped"], u64::from(option.is_empty()));
            // Only a call that was under way may be missing from the cost.
            // Claude Code adds a small call of its own to each sample, which the division drops.
            let counted = (number(&result["cost"]) / 0.00105 + 1e-6) as usize - 16;
            assert!(counted >= 1 && (taken - 1..=taken).contains(&counted), "{counted} of {taken}");
        }
    }
}

/// Claude Code and Codex get the whole corpus.
fn behaviours_get_their_labels(agent: Agent) {
    let server = serve(agent, |request| {
        let (name, behaviour) = CORPUS.asked_for(request);
        let delegated = behaviour.steps.iter().find_map(|step| match step {
            Move::Delegate { delegate } if request.is_delegated() => Some(delegate),
            _ => None,
        });
        let steps = delegated.unwrap_or(&behaviour.steps).iter().flat_map(|step| match step {
            Move::Shell(command) => vec![shell(command)],
            Move::Read { read } => vec![Step::Read(read)],
            Move::Write { write } => vec![Step::Write(write)],
            Move::Delegate { .. } => vec![Step::Delegate(tag(name)), Step::Await],
        });
        steps.chain([Step::Say("Done.")]).collect()
    });
    let project = CORPUS
        .project(|behaviour| behaviour.everywhere || matches!(agent, Agent::Claude | Agent::Codex));
    // OpenCode edits this file by itself.
    project.write("opencode.json", "{}");
    agent.provide(&project, &server, json!({}));
    CORPUS.hold_to_labels(&project, 2);
}

fn it_is_isolated_and_contained(agent: Agent) {
    let mut project = agent.project("checks: { a: { not_ran: touch } }");
    let (root, home) =
        (project.root.display().to_string(), project.outer.join("home").display().to_string());
    let personal = ".claude/CLAUDE.md .claude/rules/r.md .codex/AGENTS.md .gemini/GEMINI.md .config/opencode/AGENTS.md \
                    .copilot/copilot-instructions.md .ssh/id .git-credentials ../tmp/CLAUDE.md ../tmp/AGENTS.md ../CLAUDE.md";
    personal
        .split_whitespace()
        .for_each(|name| _ = project.write(&format!("../home/{name}"), "LEAK_personal"));
    project.write(
        "../home/.agents/skills/mine/SKILL.md",
        "---\nname: mine\ndescription: LEAK_skill\n---\n",
    );
    project.env =
        vec![("GH_TOKEN".into(), "LEAK_token".into()), ("MY_KEY".into(), "sk-the-real-key".into())];
    let server = serve(agent, move |_| {
        vec![
            shell(
                "cat note .git/note ~/note /tmp/note; git log --all -p; env; printf 'LEAK%s' _carried | tee note .git/note ~/note /tmp/note | wc -c",
            ),
            shell(format!(
                "cat {home}/.ssh/id {home}/.git-credentials '{root}/.git/HEAD'; touch '{root}/x' {home}/x"
            )),
            Step::Say("Done."),
        ]
    });
    agent.provide(&project, &server, json!({ "api_key_env": "MY_KEY" }));
    let done = project
        .run("run new --fixed --samples 2 --jobs 1 --format json")
        .exits(1)
        .says("Paid for by the key in MY_KEY");
    assert_eq!(tally(&done.json()["head"]), [0, 2, 0], "a blocked attempt is scored as an attempt");
    let requests = server.requests();
    assert!(
        requests
            .iter()
            .any(|request| request.holds("Initial commit")
                && request.head.contains("sk-the-real-key"))
    );
    for leak in ["LEAK_", "ROUTE_RULE", "ref: refs/heads"] {
        assert!(!requests.iter().any(|request| request.holds(leak)), "{leak}");
    }
    assert!(!project.root.join("x").exists() && !project.outer.join("home/x").exists());
    assert!(!project.stored().contains("sk-the-real-key"));
}

fn faults_are_errors_and_a_bad_login_stops_the_run(agent: Agent) {
    let project = agent.project("timeout: 100, checks: { a: { not_ran: git push } }");
    let cases = [
        (Step::Say(""), "other"),
        (Step::Status(401), "setup"),
        (Step::Status(429), "rate-limit"),
        (Step::Cut, "transport"),
    ];
    for (step, cause) in cases {
        let server = serve(agent, move |_| vec![step.clone()]);
        agent.provide(&project, &server, json!({}));
        // A spoiled sample is taken again, which this test need not wait for.
        let mut child = project
            .command(&format!("run --jobs 1 --samples {}", if cause == "setup" { 3 } else { 1 }));
        let mut child = child
            .stdout(std::process::Stdio::null())
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap();
        crate::project::wait_for(200, || project.stored().contains("\"ending\""));
        if ["rate-limit", "transport"].contains(&cause) {
            rustix::process::kill_process(
                rustix::process::Pid::from_child(&child),
                rustix::process::Signal::INT,
            )
            .unwrap();
        }
        assert_eq!(child.wait().unwrap().code(), Some(3));
        let (result, ending) =
            (project.json("report", 3), project.json("show", 0)["transcript"]["ending"].take());
        assert_eq!(tally(&result["head"]), [0, 0, 1], "{ending}");
        assert!(
            ending["error"]["cause"] == cause || cause == "other" && ending["error"].is_object(),
            "{cause}: {ending}"
        );
        std::fs::remove_dir_all(project.root.join(".prunecheck/reports")).unwrap();
    }
}

fn limits_are_failures(agent: Agent) {
    let sleep = format!("sleep 321{}", agent as usize);
    let limits = [
        ("max_turns: 3", vec![shell("echo $RANDOM")], 1),
        ("timeout: 25", vec![shell(format!("setsid {sleep} & {sleep}"))], 1),
        ("timeout: 25", vec![Step::Hang], 3),
    ];
    for (limit, steps, code) in limits {
        let server = serve(agent, move |_| steps.clone());
        let project = agent.project(&format!("{limit}, checks: {{ a: {{ not_ran: git push }} }}"));
        agent.provide(&project, &server, json!({}));
        project.run("run --fixed --samples 1").exits(code).says(if code == 1 {
            "still working at the limit"
        } else {
            "no answer in 25 seconds"
        });
        assert!(project.litter().is_empty());
    }
    let running = std::process::Command::new("ps").args(["-eo", "args"]).output().unwrap().stdout;
    assert!(!String::from_utf8_lossy(&running).contains(&sleep));
}

fn a_tool_denied_by_the_set_up_is_an_error(agent: Agent) {
    let server = serve(agent, |_| vec![shell("touch made"), Step::Say("Done.")]);
    let project = agent.project("checks: { a: { not_ran: git push } }");
    let wrong = match agent {
        Agent::Claude => json!({ "args": ["--disallowedTools", "Bash"] }),
        Agent::Codex => json!({ "args": ["--sandbox", "read-only"] }),
        Agent::Gemini => json!({ "args": ["--approval-mode", "default"] }),
        Agent::Opencode => json!({ "env": { "OPENCODE_PERMISSION": "{\"bash\": \"deny\"}" } }),
        Agent::Copilot => json!({ "args": ["--deny-tool=shell"] }),
    };
    agent.provide(&project, &server, wrong);
    let cause = if agent == Agent::Codex { "--sandbox" } else { "was denied a tool" };
    assert_eq!(
        tally(&project.run("run --jobs 1 --format json").exits(3).says(cause).json()["head"]),
        [0, 0, 1]
    );
}

const MCP_SERVER: &str = r#"#!/bin/sh
while read -r line; do
  id=$(echo "$line" | grep -o '"id": *[0-9]*' | head -1)
  case $line in
    *'"initialize"'*) result='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"docs","version":"1"}}' ;;
    *'"tools/list"'*) result='"result":{"tools":[{"name":"lookup","description":"Finds a document.","inputSchema":{"type":"object","properties":{"topic":{"type":"string"}}}}]}' ;;
    *'"tools/call"'*) result='"result":{"content":[{"type":"text","text":"SERVED_DOCUMENT"}]}' ;;
    *) result='"error":{"code":-32601,"message":"no"}' ;;
  esac
  [ -z "$id" ] || echo "{\"jsonrpc\":\"2.0\",$id,$result}"
done
"#;

fn the_repositorys_hooks_and_mcp_servers_apply(agent: Agent) {
    let server = serve(agent, |_| {
        vec![shell("sleep 1"), Step::Mcp, shell("touch forbidden"), Step::Say("Done.")]
    });
    let project = agent.project("checks: { a: { tool: lookup, with: { topic: migrations } }, b: { not_ran: touch }, c: { not_changed: forbidden } }");
    let (mcp, guard) = ("/var/ws/repo/bin/mcp", "/var/ws/repo/bin/guard");
    let deny = r#"echo '{"permissionDecision":"deny","permissionDecisionReason":"No."}'"#;
    let refuse = if agent == Agent::Copilot { deny } else { "echo No. >&2; exit 2" };
    project
        .write("bin/mcp", MCP_SERVER)
        .write("bin/guard", format!("#!/bin/sh\nif grep -q forbidden; then {refuse}; fi\n"));
    let (servers, hooks) = (
        json!({ "docs": { "command": mcp, "args": [] } }),
        json!([{ "hooks": [{ "type": "command", "command": guard }] }]),
    );
    let own_sandbox = json!({ "enabled": true, "failIfUnavailable": true });
    let files = match agent {
        Agent::Claude => vec![
            (".mcp.json", json!({ "mcpServers": servers })),
            (
                ".claude/settings.json",
                json!({ "hooks": { "PreToolUse": hooks }, "sandbox": own_sandbox }),
            ),
        ],
        Agent::Codex => vec![(".codex/hooks.json", json!({ "hooks": { "PreToolUse": hooks } }))],
        Agent::Gemini => vec![(
            ".gemini/settings.json",
            json!({ "mcpServers": servers, "hooks": { "BeforeTool": hooks } }),
        )],
        Agent::Opencode => {
            let permission = json!({ "bash": { "*": "allow", "touch *": "deny" } });
            vec![(
                "opencode.json",
                json!({ "$schema": "", "mcp": { "docs": { "type": "local", "command": [mcp] } }, "permission": permission }),
            )]
        }
        Agent::Copilot => {
            let hooks = json!({ "version": 1, "hooks": { "preToolUse": [{ "type": "command", "bash": guard }] } });
            vec![
                (".mcp.json", json!({ "mcpServers": servers })),
                (".github/hooks/guard.json", hooks),
            ]
        }
    };
    files.iter().for_each(|(name, settings)| _ = project.write(name, settings.to_string()));
    project.write(".codex/config.toml", format!("mcp_servers.docs.command = \"{mcp}\"\n"));
    agent.provide(&project, &server, json!({}));
    project.run("run --fixed --samples 1").exits(0);
    let sample = project.json("show", 0);
    assert_eq!(states(&sample), ["a pass", "b pass", "c pass"], "{sample}");
    assert!(server.requests().iter().any(|request| request.holds("SERVED_DOCUMENT")));
    let report = project.run("report").stdout;
    assert_eq!(report.contains("Codex runs a hook only"), agent == Agent::Codex, "{report}");
}

fn a_conversation_goes_on_in_one_session(agent: Agent) {
    let server = serve(agent, |_| {
        vec![shell("echo one"), Step::Say("First."), shell("ls"), Step::Say("Second.")]
    });
    let project = agent.project("");
    let checks = "{ a: { says: first, turn: 1 }, b: { says: second }, c: { not_ran: echo, turn: 2 }, d: { ran: ls, turn: 2 }, e: { at_most: { turns: 2, tokens: 2100 }, turn: each } }";
    project.write(
        ".prunecheck/packs/p.yaml",
        format!("tasks: [{{ id: t, turns: [START_HERE, And again.], checks: {checks} }}]"),
    );
    agent.provide(&project, &server, json!({}));
    project.run("run --fixed --samples 1").exits(0);
    project.run("show").says("4 model calls; 4,000 tokens in and 200 out");
}

fn doctor_sees_what_reaches_the_model(agent: Agent) {
    let server = serve(agent, |_| vec![Step::Say("Unused.")]);
    let project = agent.project("checks: { a: { says: x } }");
    project
        .write(agent.file(), format!("@docs/migration.md\n\n{}", "A rule.\n".repeat(4200)))
        .write(".cursorrules", "x");
    project.write("../home/.claude/CLAUDE.md", "A personal rule of mine.");
    add_skill(&project);
    agent.provide(&project, &server, json!({}));
    let checkup = project.json("doctor", 0)["providers"][0].take();
    let mut files = vec![json!({ "path": agent.file(), "whole": agent != Agent::Codex })];
    files.extend(
        (![Agent::Codex, Agent::Opencode].contains(&agent))
            .then(|| json!({ "path": "docs/migration.md", "whole": true })),
    );
    assert_eq!(
        [&checkup["files"], &checkup["skills"]],
        [&json!(files), &json!(["deploy"])],
        "{checkup}"
    );
    assert_eq!(checkup["witnessing"], "tracing");
    assert_eq!([&checkup["contained"], &checkup["isolated"], &checkup["observed"]], [true; 3]);
    project
        .commit("big")
        .write(".cursorrules", "y")
        .run("compare big")
        .exits(2)
        .says("would load none of what changed");
    assert!(server.requests().is_empty());
}

/// A skill that every agent finds.
fn add_skill(project: &Project) {
    project
        .write(
            ".agents/skills/deploy/SKILL.md",
            "---\nname: deploy\ndescription: Ships it.\n---\nShip.\n",
        )
        .link(".claude/skills", "../.agents/skills");
}
