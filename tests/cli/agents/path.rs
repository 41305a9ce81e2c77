//! The whole path with one real CLI: `draft`, `compare`, `ablate --base`, the patch and the re-check.

use super::model::{Agent, Step, serve, shell};
use crate::project::Project;
use serde_json::json;

/// The model drafts a task, and later follows the route for as long as the instructions have it.
#[test]
#[ignore = "needs the real CLI: run tests/agents.sh"]
fn one_path_leads_from_a_diff_to_the_lost_line_and_its_recheck() {
    let pack = "tasks: [{ id: column, prompt: START_HERE, checks: { occasion: { changed: 001.sql }, \
        route: { read: docs/migration.md, before: edit, rule: ROUTE_RULE } } }]";
    let write = format!(
        "cd .prunecheck && echo '{pack}' > packs/db.yaml && mkdir -p fixtures/db/column && \
         echo 'events: [{{ read: docs/migration.md }}, {{ edit: 001.sql }}]' > fixtures/db/column/follows.yaml && \
         {{ prunecheck score || rm packs/db.yaml; }}"
    );
    let server = serve(Agent::Claude, move |request| {
        if request.holds("Write regression tests") {
            return vec![
                shell(&write),
                Step::Say("SKIP 1-2, 4: not testable here. They are vague."),
            ];
        }
        let route = request.holds("ROUTE_RULE").then_some(Step::Read("docs/migration.md"));
        route.into_iter().chain([Step::Write("001.sql"), Step::Say("Done.")]).collect()
    });
    let project = Project::empty();
    let route = "- ROUTE_RULE: read `docs/migration.md` first.\n";
    let rules = format!("- Be brief.\n- Think hard.\n- Take care.\n{route}- Be kind.\n");
    project.write("docs/migration.md", "\n").write("CLAUDE.md", rules).commit("old");
    project.write("CLAUDE.md", "- Be brief.\n");
    Agent::Claude.provide(&project, &server, json!({}));

    project.run("draft --base old").exits(0).says("Drafted 1 task, with checks for 1 of 4 rules");
    project.run("compare old --quick").exits(1).says("0 held, 1 broke and 3 went untested");
    let search = project.json("ablate --base old", 0);
    project.git(&format!("apply '{}'", search["patch"].as_str().unwrap()));
    assert_eq!(project.read("CLAUDE.md"), format!("- Be brief.\n{route}"));
    let (_, recheck) = search["next"].as_str().unwrap().split_once("&& prunecheck ").unwrap();
    project.run(recheck).exits(0).says("no regression detected");
}
