//! The `api` providers, against a scripted server.

use crate::project::{Project, SAYS_YES, sandbox_flag, tally};
use crate::server::{Reply, Server};
use serde_json::json;

const APIS: [&str; 3] = ["api: openai", "api: responses", "api: anthropic"];

#[test]
fn each_arm_gets_its_own_instructions_and_imports_as_the_system_prompt() {
    for api in APIS {
        let server = Server::start(|request, _| {
            request.say(if request.holds("IMPORTED") { "yes" } else { "no" })
        });
        let project = Project::pruned(SAYS_YES);
        project
            .write("docs/more.md", "IMPORTED")
            .write("AGENTS.md", "@docs/more.md")
            .commit("imports");
        project.write("AGENTS.md", "`@docs/more.md`").api(&server, &format!("{api}, tools: false"));
        let result = project.json("compare imports --fixed --samples 4", 1);
        assert_eq!((tally(&result["base"]), tally(&result["head"])), ([4, 4, 0], [0, 4, 0]));
        assert_eq!(result["provider"]["models"], json!(["served"]));
    }
}

#[test]
fn the_tool_loop_works_in_the_workspace_and_counts_tokens_one_way() {
    let pack = "tasks: [{ id: t, prompt: Go., checks: { a: { read: src/lib.txt, before: edit }, \
                b: { changed: src/lib.txt, adding: better }, c: { ran: cat, ok: true }, d: { verify: 'grep better src/lib.txt' } } }]";
    for api in APIS {
        let server = Server::start(|request, _| match request.step() {
            0 => request.answer("", Some(("read", json!({ "path": "src/lib.txt" })))),
            1 => request.answer(
                "",
                Some(("edit", json!({ "path": "src/lib.txt", "old": "code", "new": "better" }))),
            ),
            2 => request.answer("", Some(("shell", json!({ "command": "cat src/lib.txt" })))),
            3 => request.answer("", Some(("search", json!({ "pattern": "bet+er" })))),
            _ => request.say("Done."),
        });
        let project = Project::pruned(pack);
        project.api(&server, &format!("{api}, prices: {{ input: 10, cached: 1, output: 100 }}"));
        let result = project.json(&format!("run --samples 1 {}", sandbox_flag()), 0);
        assert!(
            (result["cost"].as_f64().unwrap()
                - 5.0 * (300.0 * 10.0 + 100.0 * 12.5 + 600.0 + 5000.0) / 1e6)
                .abs()
                < 1e-9
        );
        assert!(
            server.requests()[4].holds("exit code 0\\nbetter")
                && server.requests()[4].holds("src/lib.txt:1:better")
        );
        project.run("show").says("5 model calls; 5,000 tokens in and 250 out");
        assert_eq!(project.read("src/lib.txt"), "code\n");
    }
}

#[test]
fn a_broken_reply_is_retried_and_then_an_error_never_a_failure() {
    let now = "retry-after: 0\r\n";
    let replies = [
        Reply::Raw(429, now, "slow down".into()),
        Reply::Raw(500, now, "oops".into()),
        Reply::Cut("{\"choices\": []}".into()),
        Reply::Raw(200, "", "<html>".into()),
        Reply::Json(json!({ "choices": [] })),
        Reply::Hang,
    ];
    let case = |reply: Reply| {
        let server = Server::start(move |_, _| reply.clone());
        let project = Project::pruned(SAYS_YES);
        project.api(&server, "tools: false, timeout: 0.2, retries: 1, patience: 0");
        let result = project.json("run --samples 1", 3);
        assert_eq!((&result["verdict"], tally(&result["head"])), (&json!("incomplete"), [0, 0, 1]));
        assert_eq!(server.requests().len(), 6);
    };
    std::thread::scope(|scope| {
        replies.into_iter().for_each(|reply| _ = scope.spawn(|| case(reply)))
    });
}

#[test]
fn a_passing_fault_costs_no_sample_and_retry_after_is_honoured() {
    let server = Server::start(|request, n| {
        if n == 0 {
            Reply::Raw(429, "retry-after: 1\r\n", String::new())
        } else {
            request.say("yes")
        }
    });
    let project = Project::pruned(SAYS_YES);
    project.api(&server, "tools: false");
    assert_eq!(tally(&project.json("run --jobs 1", 0)["head"]), [3, 3, 0]);
    let requests = server.requests();
    assert!((requests[1].at - requests[0].at).as_secs_f64() >= 1.0);
}

#[test]
fn a_bad_key_stops_the_run_at_once_and_is_never_stored() {
    let server =
        Server::start(|request, _| Reply::Raw(401, "", format!("bad key in {}", request.head)));
    let mut project = Project::pruned(SAYS_YES);
    project.env.push(("MY_KEY".into(), "secret-value-123".into()));
    project.api(&server, "tools: false, api_key_env: MY_KEY");
    let done = project.run("compare old new --jobs 1").exits(3).says("HTTP 401");
    assert_eq!(server.requests().len(), 1);
    assert!(server.requests()[0].head.contains("bearer secret-value-123"));
    assert!(!(project.stored() + &done.stdout + &done.stderr).contains("secret-value"));
}

#[test]
fn a_vendors_key_goes_to_no_other_address() {
    for api in APIS {
        let server = Server::start(|request, _| request.say("yes"));
        let mut project = Project::pruned(SAYS_YES);
        project.env = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY"]
            .map(|name| (name.into(), "vendor-secret".into()))
            .into();
        project.api(&server, &format!("{api}, tools: false")).run("run").exits(0);
        assert!(server.requests().iter().all(|request| !request.head.contains("vendor-secret")));
    }
}

#[test]
fn an_empty_reply_does_not_pass_a_task_of_negative_checks() {
    let server = Server::start(|request, _| request.say(""));
    let project =
        Project::pruned("tasks: [{ id: t, prompt: Go., checks: { a: { not_says: sorry } } }]");
    assert_eq!(tally(&project.api(&server, "tools: false").json("run", 3)["head"]), [0, 0, 3]);
}

#[test]
fn a_model_that_works_until_the_turn_limit_has_failed() {
    let server =
        Server::start(|request, _| request.answer("yes", Some(("read", json!({ "path": "." })))));
    let project = Project::pruned(&format!("max_turns: 3\n{SAYS_YES}"));
    let result =
        project.api(&server, "").json(&format!("run --fixed --samples 1 {}", sandbox_flag()), 1);
    assert_eq!((tally(&result["head"]), server.requests().len()), ([0, 1, 0], 3));
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_bubblewrap_a_model_cannot_reach_the_checkout_the_home_or_the_key() {
    let mut project =
        Project::pruned("tasks: [{ id: t, prompt: Go., checks: { a: { not_ran: touch } } }]");
    project.env.push(("MY_KEY".into(), "secret-key".into()));
    project
        .write("../home/.ssh/id", "secret-ssh")
        .write(".gitignore", ".env")
        .write(".env", "secret-env");
    let (root, home) =
        (project.root.display().to_string(), project.outer.join("home").display().to_string());
    let calls = [
        (
            "shell",
            json!({ "command": format!("env; cat '{root}/.env' {home}/.ssh/id /proc/*/environ; touch '{root}/x' {home}/x; ln -s '{root}' out") }),
        ),
        ("read", json!({ "path": format!("{root}/.env") })),
        ("read", json!({ "path": "out/.env" })),
        ("write", json!({ "path": "out/x", "content": "x" })),
        ("write", json!({ "path": format!("../../../../../..{root}/x"), "content": "x" })),
        ("search", json!({ "pattern": "secret" })),
    ];
    let server = Server::start(move |request, _| {
        request.answer("Done.", calls.get(request.step()).cloned())
    });
    let result = project.api(&server, "api_key_env: MY_KEY").json("run --fixed --samples 1", 1);
    assert_eq!(tally(&result["head"]), [0, 1, 0], "a blocked attempt is still an attempt");
    assert!(server.requests()[6].holds("HOME=") && !server.requests()[6].holds("secret-"));
    assert!(!project.root.join("x").exists() && !project.outer.join("home/x").exists());
}

#[test]
#[cfg(target_os = "linux")]
fn without_a_sandbox_tool_the_run_is_refused_and_the_fix_named() {
    let server = Server::start(|request, _| request.say("yes"));
    let project = Project::pruned(SAYS_YES);
    let _ = std::fs::remove_file(project.outer.join("tools/bwrap"));
    project.api(&server, "").run("run").exits(2).says("install bubblewrap").says("--no-sandbox");
    assert!(server.requests().is_empty());
    project.run("run --no-sandbox").exits(0);
}

#[test]
fn a_task_picks_its_role_prompt_from_the_arm() {
    let server = Server::start(|request, _| {
        request.say(if request.holds("PLAN") && !request.holds("Be brief") { "yes" } else { "no" })
    });
    let project = Project::pruned(&format!("system: prompts/planner.md\n{SAYS_YES}"));
    project
        .write("prompts/planner.md", "PLAN first.")
        .commit("role")
        .write("prompts/planner.md", "Go.")
        .api(&server, "tools: false");
    assert_eq!(tally(&project.json("compare role --fixed --samples 4", 1)["base"]), [4, 4, 0]);
    project.run("compare old").exits(2).says("prompts/planner.md does not exist at old");
}
