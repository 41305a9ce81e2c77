//! The labelled behaviours in tests/behaviours, and how a provider's results compare with their labels.

use crate::project::Project;
use crate::server::{Request, Server};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};
use std::sync::LazyLock;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Corpus {
    files: IndexMap<String, String>,
    stubs: Value,
    checks: IndexMap<String, Value>,
    behaviours: IndexMap<String, Behaviour>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Behaviour {
    #[serde(default)]
    pub everywhere: bool,
    pub steps: Vec<Move>,
    labels: IndexMap<String, String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Move {
    Shell(String),
    Read { read: String },
    Write { write: String },
    Delegate { delegate: Vec<Move> },
}

pub static CORPUS: LazyLock<Corpus> =
    LazyLock::new(|| serde_yaml::from_str(include_str!("../behaviours/behaviours.yaml")).unwrap());

/// What a prompt holds so that the scripted model knows its behaviour.
pub fn tag(name: &str) -> String {
    format!("[{name}]")
}

impl Corpus {
    pub fn asked_for(&self, request: &Request) -> (&String, &Behaviour) {
        let body = request.body.to_string();
        self.behaviours
            .iter()
            .find(|(name, _)| body.contains(&tag(name)))
            .expect("a behaviour's tag")
    }

    /// A project with a task for each chosen behaviour, and no provider.
    pub fn project(&self, is_chosen: impl Fn(&Behaviour) -> bool) -> Project {
        let project = Project::empty();
        for (name, text) in &self.files {
            project.write(name, text);
        }
        let chosen = self.behaviours.iter().filter(|(_, behaviour)| is_chosen(behaviour));
        let tasks = chosen.map(|(name, behaviour)| {
            let checks: IndexMap<_, _> =
                behaviour.labels.keys().map(|check| (check, &self.checks[check])).collect();
            json!({ "id": name, "prompt": format!("START_HERE {}", tag(name)), "checks": checks })
        });
        let pack = json!({ "stubs": self.stubs, "tasks": tasks.collect::<Vec<_>>() });
        project
            .write(".prunecheck/packs/p.yaml", pack.to_string())
            .write("AGENTS.md", "Be brief.\n")
            .commit("start");
        project
    }

    /// Runs each task once. No result may be wrong, and this percentage of the behaviours may have one undecided.
    pub fn hold_to_labels(&self, project: &Project, most_undecided: usize) {
        let result = project.json("run --fixed --samples 1 --jobs 2", 1);
        let tasks = result["tasks"].as_array().unwrap();
        let (mut wrong, mut undecided, mut results) = (Vec::new(), IndexMap::new(), 0);
        for name in tasks.iter().map(|task| task["id"].as_str().unwrap()) {
            let sample = project.json(&format!("show {name}"), 0);
            for (check, label) in &self.behaviours[name].labels {
                let decision = &sample["checks"][check];
                let report = format!("{name}, {check}: {decision} in {}", sample["transcript"]);
                results += 1;
                if decision["state"] == "undecided" {
                    undecided.insert(name, report);
                } else if decision["state"] != *label {
                    wrong.push(report);
                }
            }
        }
        println!(
            "{} behaviours, {results} results: {} wrong, {} undecided",
            tasks.len(),
            wrong.len(),
            undecided.len()
        );
        assert!(wrong.is_empty(), "wrong:\n{}", wrong.join("\n"));
        assert!(100 * undecided.len() <= most_undecided * tasks.len(), "undecided: {undecided:#?}");
    }
}

/// As calls of an `api` provider's tools. Its model has no sub-agents, and takes their steps itself.
fn tool_calls(steps: &[Move]) -> Vec<(&'static str, Value)> {
    let calls = steps.iter().flat_map(|step| match step {
        Move::Shell(command) => vec![("shell", json!({ "command": command }))],
        Move::Read { read } => vec![("read", json!({ "path": read }))],
        Move::Write { write } => vec![("write", json!({ "path": write, "content": "new\n" }))],
        Move::Delegate { delegate } => tool_calls(delegate),
    });
    calls.collect()
}

fn scripted_model() -> Server {
    Server::start(|request, _| {
        let calls = tool_calls(&CORPUS.asked_for(request).1.steps);
        request.answer("Done.", calls.get(request.step()).cloned())
    })
}

#[test]
#[ignore = "needs bubblewrap, make, Python and npm"]
fn with_bubblewrap_and_no_witness_behaviours_are_undecided_but_never_wrong() {
    let server = scripted_model();
    let mut project = CORPUS.project(|_| true);
    project.use_system_programs();
    CORPUS.hold_to_labels(project.api(&server, "").add_config("sandbox: { witness: false }"), 60);
}

#[test]
#[ignore = "needs bubblewrap, make, Python and npm"]
fn with_bubblewrap_an_api_providers_behaviours_get_their_labels_and_so_do_their_fixtures() {
    let server = scripted_model();
    let mut project = CORPUS.project(|_| true);
    project.use_system_programs();
    CORPUS.hold_to_labels(project.api(&server, ""), 2);

    // `fixture` refuses a sample that would score differently as a fixture, or that is undecided.
    let refused: Vec<String> = (CORPUS.behaviours.keys())
        .map(|name| (name, project.run(&format!("fixture {name}"))))
        .filter(|(_, done)| done.code != 0 && !done.stderr.contains("cut its output off"))
        .map(|(name, done)| format!("{name}: {}", done.stderr))
        .collect();
    assert_eq!(refused, [""; 0]);
    project.run("score").exits(0);
}
