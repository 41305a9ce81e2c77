//! What real servers do besides answering: think, cut, refuse, overload and drop a part of the prompt.

use crate::project::{Project, SAYS_YES, number, sandbox_flag, tally};
use crate::server::{Reply, Request, Server};
use serde_json::{Value, json};

const TWO_TURNS: &str =
    "tasks: [{ id: t, turns: [Count them., Sure?], checks: { ok: { says: 'yes' } } }]";
const ERROR: [u64; 3] = [0, 0, 1];
const PASS: [u64; 3] = [1, 1, 0];

fn read() -> Option<(&'static str, Value)> {
    Some(("read", json!({ "path": "src/lib.txt" })))
}

fn completion(message: Value, finish: &str, usage: Value) -> Reply {
    Reply::Json(
        json!({ "choices": [{ "message": message, "finish_reason": finish }], "usage": usage }),
    )
}

fn refusal(status: u16, error: Value) -> Reply {
    Reply::Raw(status, "", json!({ "error": error }).to_string())
}

/// The result of one sample.
fn once(project: &Project, server: &Server, keys: &str) -> Value {
    let line = format!("run --fixed --samples 1 --format json {}", sandbox_flag());
    project.api(server, keys).run(&line).json()
}

fn tally_of(server: &Server, keys: &str) -> [u64; 3] {
    tally(&once(&Project::pruned(SAYS_YES), server, keys)["head"])
}

#[test]
fn a_reply_that_thinking_used_up_is_an_error_even_after_a_tool_call() {
    let thinking = json!({ "content": [{ "type": "thinking", "thinking": "yes" }], "stop_reason": "max_tokens" });
    let reasoning = json!({ "status": "incomplete", "incomplete_details": { "reason": "max_output_tokens" }, "output": [] });
    let inline = completion(json!({ "content": "<think>yes, or" }), "length", Value::Null);
    for (api, cut) in [
        ("anthropic", Reply::Json(thinking)),
        ("responses", Reply::Json(reasoning)),
        ("openai", inline),
    ] {
        let server = Server::start(move |request, before| match before {
            0 => request.answer("", read()),
            _ => cut.clone(),
        });
        assert_eq!(tally_of(&server, &format!("api: {api}")), ERROR, "{api}");
    }
}

#[test]
fn reasoning_between_tags_is_no_part_of_the_answer() {
    let server = Server::start(|request, _| request.say("<think>Perhaps yes.</think>\nNo."));
    assert_eq!(tally_of(&server, "tools: false"), [0, 1, 0]);
}

#[test]
fn a_reply_that_the_server_gave_up_on_is_asked_for_again() {
    let server = Server::start(|request, before| match before {
        0 => completion(json!({ "content": "The answer is" }), "abort", Value::Null),
        _ => request.say("yes"),
    });
    assert_eq!(tally_of(&server, "tools: false"), PASS);
}

/// Counts no more tokens than its window holds.
fn with_window(window: usize, bytes_a_token: usize) -> Server {
    Server::start(move |request, _| {
        let tokens = window.min(request.body["messages"].to_string().len() / bytes_a_token);
        completion(json!({ "content": "yes" }), "stop", json!({ "prompt_tokens": tokens }))
    })
}

#[test]
fn a_server_that_drops_a_part_of_the_prompt_gives_no_verdict() {
    let project = Project::pruned(SAYS_YES);
    project.write("AGENTS.md", "- Dust each shelf from left to right, and twice.\n".repeat(400));
    for window in [1500, 4096] {
        let done = project.api(&with_window(window, 4), "tools: false").run("run");
        done.exits(3).says("raise the server's context length");
    }
    let frugal = with_window(100_000, 7);
    project.api(&frugal, "tools: false").run("run").exits(0);
    assert_eq!(frugal.requests().len(), 3 + 1, "one test serves every sample");
}

#[test]
fn anthropics_history_is_cached_and_thinking_has_room() {
    let server =
        Server::start(|request, before| request.answer("yes", read().filter(|_| before < 6)));
    assert_eq!(tally_of(&server, "api: anthropic"), PASS);
    let last = server.requests().pop().unwrap().body;
    assert!(last["messages"][12]["content"][0]["cache_control"].is_object());
    assert_eq!(last.to_string().matches("cache_control").count(), 2);
    assert!(number(&last["max_tokens"]) > 20_000.0);
}

#[test]
fn thinking_goes_back_only_while_what_came_before_it_is_unchanged() {
    for (place, goes_back) in [("user", true), ("context", false), ("system", false)] {
        let blocks = json!([{ "type": "thinking", "thinking": "Hm.", "signature": "signed" }, { "type": "text", "text": "yes" }]);
        let server = Server::start(move |_, _| Reply::Json(json!({ "content": blocks })));
        let project = Project::pruned(TWO_TURNS);
        project.write(
            ".agents/nudges.yaml",
            format!("n: {{ say: Twice., matches: Count, place: {place} }}"),
        );
        assert_eq!(tally(&once(&project, &server, "api: anthropic, tools: false")["head"]), PASS);
        assert_eq!(server.requests()[1].holds("signed"), goes_back, "{place}");
    }
}

#[test]
fn reasoning_goes_back_to_the_servers_that_want_it() {
    let message = json!({ "content": "yes", "reasoning_content": "Weighed." });
    let chat = Server::start(move |_, _| completion(message.clone(), "stop", Value::Null));
    once(&Project::pruned(TWO_TURNS), &chat, "tools: false");
    assert_eq!(chat.requests()[1].body["messages"][2]["reasoning_content"], "Weighed.");

    let responses =
        Server::start(|request, before| request.answer("yes", read().filter(|_| before == 0)));
    assert_eq!(tally_of(&responses, "api: responses, max_tokens: 99"), PASS);
    let second = responses.requests().remove(1).body;
    let kinds: Vec<&Value> =
        second["input"].as_array().unwrap()[1..].iter().map(|it| &it["type"]).collect();
    assert_eq!(kinds, ["reasoning", "message", "function_call", "function_call_output"]);
    assert_eq!((&second["store"], &second["max_output_tokens"]), (&json!(false), &json!(99)));
    assert!(second["instructions"].as_str().unwrap().contains("Be brief."));
}

#[test]
fn reasoning_is_paid_for_once_whether_or_not_the_stated_output_holds_it() {
    for stated in [10, 5010] {
        let usage =
            json!({ "prompt_tokens": 40, "completion_tokens": stated, "total_tokens": 5050 });
        let server = Server::start(move |_, _| {
            completion(json!({ "content": "yes" }), "stop", usage.clone())
        });
        let result = once(
            &Project::pruned(SAYS_YES),
            &server,
            "tools: false, prices: { input: 0, output: 100 }",
        );
        assert!((number(&result["cost"]) - 0.501).abs() < 1e-9);
    }
}

#[test]
fn a_refusal_of_what_one_sample_did_costs_that_sample_alone() {
    let too_long = json!([{ "error": { "code": 400, "message": "The input token count (9) exceeds the maximum." } }]);
    for fault in [
        refusal(400, json!({ "code": "tool_use_failed", "message": "Failed to call a function." })),
        Reply::Raw(400, "", too_long.to_string()),
        refusal(400, json!({ "code": "cyber_policy", "message": "No." })),
        refusal(400, json!({ "message": "Words that no table knows." })),
        refusal(422, json!({ "message": "Invalid.", "failed_generation": "a usage limit" })),
        completion(json!({ "content": "yes, but" }), "SAFETY", Value::Null),
        refusal(200, json!({ "code": 400, "message": "The maximum context length is 8192." })),
    ] {
        let server = Server::start(move |request, before| match before {
            1 => fault.clone(),
            _ => request.say("yes"),
        });
        let project = Project::pruned(SAYS_YES);
        let done = project
            .api(&server, "tools: false")
            .run("run --fixed --samples 4 --jobs 1 --format json");
        assert_eq!(tally(&done.json()["head"])[2], 1);
        assert!(done.json()["head"]["passed"].as_u64() >= Some(3));
    }
}

#[test]
fn overload_is_waited_out_and_a_wait_in_the_body_is_kept() {
    let overloaded = Server::start(|request, before| match before {
        0..4 => refusal(529, json!({ "type": "overloaded_error", "message": "Overloaded" })),
        _ => request.say("yes"),
    });
    let project = Project::pruned(SAYS_YES);
    project
        .api(&overloaded, "tools: false, retries: 0")
        .run("run --samples 1")
        .exits(0)
        .says("The server is busy");

    let details = json!([{ "retryDelay": "1.5s" }]);
    let limited = Server::start(move |request, before| match before {
        0 => refusal(
            429,
            json!({ "message": "You exceeded your current quota.", "details": details }),
        ),
        _ => request.say("yes"),
    });
    assert_eq!(tally_of(&limited, "tools: false"), PASS);
    assert!((limited.requests()[1].at - limited.requests()[0].at).as_secs_f64() >= 1.5);
}

#[test]
fn overload_in_the_middle_of_a_sample_loses_none_of_its_calls() {
    let server = Server::start(|request, before| match before {
        0 => request.answer("", read()),
        1 | 2 => refusal(503, json!({ "message": "Busy" })),
        _ => request.say("yes"),
    });
    assert_eq!(tally_of(&server, "retries: 0"), PASS);
    assert_eq!(server.requests().iter().map(Request::step).collect::<Vec<_>>(), [0, 1, 1, 1]);
}

#[test]
fn a_server_that_wants_the_newer_name_for_the_limit_gets_it_from_then_on() {
    let server = Server::start(|request, _| match request.body["max_completion_tokens"].as_u64() {
        Some(50) => request.say("yes"),
        _ => refusal(
            400,
            json!({ "message": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead." }),
        ),
    });
    Project::pruned(SAYS_YES)
        .api(&server, "tools: false, max_tokens: 50")
        .run("run --jobs 1")
        .exits(0);
    assert_eq!(server.requests().len(), 1 + 3);
}

#[test]
fn a_refusal_that_a_setting_would_mend_names_the_setting() {
    for (message, advice) in [
        ("Function tools are not supported here. Use /v1/responses.", "set `api: responses`"),
        ("`temperature` is deprecated for this model.", "remove `temperature`"),
    ] {
        let server = Server::start(move |_, _| refusal(400, json!({ "message": message })));
        let project = Project::pruned(SAYS_YES);
        project.api(&server, "tools: false, temperature: 1").run("run").exits(3).says(advice);
    }
}

#[test]
fn a_reply_that_outlasts_the_tasks_limit_is_not_asked_for_again() {
    let server = Server::start(|_, _| Reply::Hang);
    let project = Project::with_task("timeout: 1, checks: { ok: { says: 'yes' } }");
    project.api(&server, "tools: false").run("run --fixed --samples 1 --max-samples 1").exits(3);
    assert_eq!(project.json("show", 0)["transcript"]["ending"]["error"]["cause"], "other");
}

#[test]
fn a_long_document_is_read_to_its_end() {
    let read = ("read", json!({ "path": "docs/long.md" }));
    let server = Server::start(move |request, before| {
        request.answer("yes", (before == 0).then(|| read.clone()))
    });
    let project = Project::pruned(SAYS_YES);
    once(project.write("docs/long.md", "x".repeat(70_000) + " The last rule."), &server, "");
    assert!(server.requests()[1].holds("The last rule."));
}
