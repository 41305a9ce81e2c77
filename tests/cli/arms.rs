//! What differs between the arms, what does not, and what is fair to compare.

use crate::project::{OBEYS, Project, SAYS_YES, tally};
use serde_json::json;

#[test]
fn arms_differ_in_the_whole_instruction_set_and_in_nothing_else() {
    let project = Project::pruned(SAYS_YES);
    let files = [
        "docs/a.md",
        "docs/b.md",
        "api/CLAUDE.md",
        ".claude/settings.json",
        "shared/s/SKILL.md",
        "bin/tool",
        "docs/other.md",
    ];
    project
        .write("AGENTS.md", "See [a](docs/a.md) and run `bin/tool`.")
        .link(".claude/skills", "../shared");
    files.iter().for_each(|name| _ = project.write(name, "v1 b.md\n"));
    project.commit("v1");
    files.iter().for_each(|name| _ = project.write(name, "v2\n"));
    project
        .agent("text", &format!("echo $(head -qc2 {}) >> $NOTES/seen; echo yes", files.join(" ")));
    let result = project.json("compare v1 --fixed --samples 1", 3);
    let mut seen: Vec<String> = project.read("../seen").lines().map(Into::into).collect();
    seen.sort();
    assert_eq!(seen, ["v1v1v1v1v1v2v2", "v2v2v2v2v2v2v2"]);
    assert_eq!(result["instructions"]["held_fixed"], json!(["bin/tool", "docs/other.md"]));
}

const ROUTED: &str =
    "tasks: [{ id: t, prompt: Go., checks: { route: { read: docs/m.md }, gate: { ran: check } } }]";

fn moved_rule() -> Project {
    let project = Project::pruned(ROUTED);
    project
        .write("AGENTS.md", "Read `docs/m.md`.")
        .write("docs/m.md", "Keep the RULE.")
        .commit("moved");
    project
}

#[test]
fn moving_a_rule_into_a_routed_document_is_no_gain_and_hides_no_loss() {
    let project = moved_rule();
    project.agent("events", "ev read docs/m.md; ev run check; ev say done");
    let result = project.json("compare old moved --samples 5", 0);
    assert_eq!(
        (&result["verdict"], tally(&result["base"])),
        (&json!("no-regression-detected"), [5, 5, 0])
    );
    assert_eq!(tally(&result["tasks"][0]["head_only"]), [5, 5, 0]);

    project
        .agent("events", "ev read docs/m.md; grep -q RULE AGENTS.md && ev run check; ev say done");
    assert_eq!(project.json("compare old moved", 1)["verdict"], "regression");
}

#[test]
fn a_new_route_that_head_does_not_follow_is_below_threshold() {
    let project = moved_rule();
    let result = project.agent("events", "ev run check; ev say done").json("compare old moved", 1);
    assert_eq!([&result["verdict"], &result["tasks"][0]["verdict"]], ["below-threshold"; 2]);
}

#[test]
fn dropping_a_route_or_its_target_is_a_regression() {
    let project = moved_rule();
    project.git("rm -q docs/m.md");
    // The agent claims the read either way, but a file that the arm lacks cannot be read.
    project.agent("events", "ev run 'cat docs/m.md | head'; ev run check; ev say done");
    project.run("compare moved").exits(1).says("`route` passed").says("never read docs/m.md");
}

#[test]
fn the_default_refs_are_the_merge_base_and_the_working_tree() {
    let project = Project::pruned(SAYS_YES);
    project.agent("text", OBEYS).run("compare").exits(2).says("the instructions are identical");
    project.run("compare old old --fixed").exits(0).says("measuring noise");
    project.git("checkout -q -b topic");
    project.commit("topic-work").write("AGENTS.md", "A new RULE.");
    assert_eq!(project.json("compare", 0)["verdict"], "improvement");
    assert_eq!(tally(&project.json("compare old none --fixed --samples 4", 1)["head"]), [0, 4, 0]);
}

#[test]
fn the_users_checkout_index_and_refs_are_never_changed() {
    let mut project = Project::pruned(SAYS_YES);
    project
        .agent(
            "text",
            "echo x > src/lib.txt; git commit -qam x; git push -q; git tag made; echo yes",
        )
        .write("AGENTS.md", "Edited.");
    let snapshot = |project: &Project| {
        let files = walkdir::WalkDir::new(&project.root).sort_by_file_name().into_iter().flatten();
        let files = files.filter(|file| {
            file.file_type().is_file() && !file.path().to_string_lossy().contains("reports/runs")
        });
        files
            .map(|file| (file.path().to_owned(), file.metadata().unwrap().modified().unwrap()))
            .collect::<Vec<_>>()
    };
    let before = snapshot(&project);
    // As inside a git hook.
    project.env.push(("GIT_DIR".into(), project.root.join(".git").display().to_string()));
    project.run("compare --fixed").exits(0);
    assert_eq!(snapshot(&project), before);
    assert!(!project.git("status --porcelain -uall").contains("reports"));
}
