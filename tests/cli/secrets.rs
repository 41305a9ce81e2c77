//! No secret reaches anything that is stored or printed. Every secret here is made up.

use crate::project::{Project, SAYS_YES, sandbox_flag};
use crate::server::Server;
use serde_json::json;

const SECRET: &str = "Made0Up1Value2For3Tests4";

/// Takes a sample, and looks for the secret in the run and in each thing that can be made of it.
#[track_caller]
fn assert_is_hidden(project: &Project) {
    let run = format!("run --fixed --samples 1 {}", sandbox_flag());
    let lines = [&run, "report --format html", "report --format json", "show", "fixture --name it"];
    let printed =
        lines.map(|line| project.run(line)).map(|done| done.stdout + &done.stderr).concat();
    let all = printed + &project.stored() + &project.read(".prunecheck/fixtures/p/t/it.yaml");
    assert!(all.contains("[redacted]") && !all.contains(SECRET), "{all}");
}

#[test]
fn a_variables_secret_is_known_by_its_name_its_place_or_its_shape() {
    for (name, value) in [
        ("TUNNEL_AUTHTOKEN", "{}"),
        ("npm_config__authToken", "{}"),
        ("SERVICE_KEYS", "first,{}"),
        ("AUTHORIZATION", "Bearer {}"),
        ("COOKIE", "id={}; theme=dark"),
        ("ALERT_WEBHOOK", "https://hooks.invalid/a/{}"),
        ("REMOTE", "https://{}@git.invalid/a"),
        ("DATABASE", "postgres://me:{}@db.invalid/a"),
        ("DATABASE", "mysql://db.invalid/a?user=me&password={}"),
        ("STORE", "Name=a;SharedAccessKey={}"),
        ("BILLING", concat!("sk", "_test_{}")),
        ("JOB", concat!("ey", "Jaaaaaaaaaa.bbbbbbbbbb.{}")),
    ] {
        let mut project = Project::pruned(SAYS_YES);
        project.env.push((name.into(), value.replace("{}", SECRET)));
        assert_is_hidden(project.agent("text", &format!("env | grep '^{name}='")));
    }
}

#[test]
fn so_is_one_among_a_providers_arguments() {
    for option in [json!(["--api-key", SECRET]), json!([format!("--token={SECRET}")])] {
        let project = Project::pruned(SAYS_YES);
        let mut command = json!(["sh", "-c", "echo \"$@\"", "sh"]);
        command.as_array_mut().unwrap().extend(option.as_array().unwrap().clone());
        project.config(
            &json!({ "providers": { "m": { "command": command, "sandbox": false } } }).to_string(),
        );
        assert_is_hidden(&project);
    }
}

#[test]
fn and_one_that_the_agent_finds_in_an_env_file() {
    let project = Project::pruned(SAYS_YES);
    project.write("api/.env.local", format!("export DB_PASSWORD=\"{SECRET}\" # staging\r\n"));
    assert_is_hidden(project.agent(
        "text",
        "cp api/.env.local copy; git add -A; git commit -qm \"$(cat copy)\"; cat copy",
    ));
}

#[test]
fn and_one_that_it_writes_to_such_a_file() {
    let project = Project::pruned(SAYS_YES);
    assert_is_hidden(
        project.agent("text", &format!("echo SIGNING_KEY={SECRET} > .env.test; echo yes")),
    );
}

#[test]
fn what_sandbox_env_passes_on_is_hidden_from_a_models_answer_and_a_failing_setup() {
    let mut project = Project::pruned(SAYS_YES);
    project.env.push(("INDEX".into(), format!("https://me:{SECRET}@index.invalid")));
    let server = Server::start(|request, _| match request.step() {
        0 => request.answer("", Some(("shell", json!({ "command": "echo $INDEX" })))),
        _ => request.say(
            request.body["messages"].as_array().unwrap().last().unwrap()["content"]
                .as_str()
                .unwrap(),
        ),
    });
    assert_is_hidden(project.api(&server, "").add_config("sandbox: { env: [INDEX] }"));

    project.write(".prunecheck/packs/p.yaml", format!("setup: echo $INDEX; exit 1\n{SAYS_YES}"));
    let done = project.run(&format!("run {}", sandbox_flag())).exits(2).says("me:[redacted]@");
    assert!(!done.stderr.contains(SECRET));
}
