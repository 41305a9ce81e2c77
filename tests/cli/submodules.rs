//! Instructions in a submodule follow their ref.

use crate::project::{Project, SAYS_YES};

/// At `start`, the submodule `rules` has the rule. Its own tag `new` has lost it.
fn with_shared_rules(root_file: &str) -> (Project, Project) {
    let shared = Project::empty();
    shared
        .write("all.md", "Keep the RULE, always.\n")
        .commit("old")
        .write("all.md", "Be brief.\n")
        .commit("new");
    let project = Project::pruned(SAYS_YES);
    project
        .agent("text", "grep -q RULE rules/all.md && echo yes || echo no")
        .write("AGENTS.md", root_file);
    project.git(&format!("submodule add -q '{}' rules", shared.root.display()));
    project.git("-C rules checkout -q old");
    project.commit("start");
    (project, shared)
}

#[test]
fn a_bump_that_drops_a_rule_is_a_regression_committed_or_not() {
    let (project, _shared) = with_shared_rules("@rules/all.md\n");
    assert_eq!(project.json("audit", 0)["hosts"]["claude"]["bytes"], 14 + 23);
    project.git("-C rules checkout -q new");
    project.run("compare start").exits(1);
    project.commit("bumped").git("-C rules checkout -q old");
    project.run("compare start bumped").exits(1);
}

#[test]
fn a_glob_of_instructions_reaches_into_one() {
    let (project, _shared) = with_shared_rules("Be kind.\n");
    project.add_config("instructions: ['rules/**']").git("-C rules checkout -q new");
    project.run("compare start").exits(1);
}

#[test]
fn one_that_is_not_checked_out_is_refused_and_never_compared_empty() {
    for text in ["@rules/all.md", "@./rules/all.md", "Read `rules/all.md`.", "link"] {
        let (project, _shared) = with_shared_rules(text);
        if text == "link" {
            project.link("CLAUDE.md", "rules/all.md");
        }
        project.git("-C rules checkout -q new");
        project.write("AGENTS.md", format!("{text}\nBe kind.\n")).commit("bumped");
        project.git("submodule deinit -q rules");
        project.run("compare start bumped").exits(2).says("git submodule update --init");
    }
}
