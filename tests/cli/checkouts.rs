//! A clean checkout is its commit, whatever git's settings are.

use crate::project::{Project, SAYS_YES};

fn assert_is_clean(project: &Project) {
    project.run("compare HEAD").exits(2).says("the instructions are identical");
    let audit = project.json("audit --base HEAD", 0);
    assert_eq!(audit["hosts"]["codex"], audit["base"]["hosts"]["codex"]);
    assert!(audit["hosts"]["codex"]["bytes"].is_u64());
}

fn routed() -> Project {
    let project = Project::pruned(SAYS_YES);
    project.agent("text", "grep -q RULE docs/db.md && echo yes || echo no");
    project.write("docs/db.md", "A RULE.\n").write("AGENTS.md", "Read docs/db.md.\nBe brief.\n");
    project.commit("routed");
    project
}

#[test]
fn a_file_outside_a_sparse_checkout_is_not_deleted() {
    let project = routed();
    project.git("sparse-checkout set src .prunecheck");
    assert_is_clean(&project);
    project.write("AGENTS.md", "Read docs/db.md.\n");
    assert_eq!(project.json("compare routed", 0)["verdict"], "no-regression-detected");
}

#[test]
fn line_endings_that_git_converts_are_no_change() {
    let project = routed();
    project.git("config core.autocrlf true");
    std::fs::remove_file(project.root.join("AGENTS.md")).unwrap();
    project.git("checkout AGENTS.md");
    assert!(project.read("AGENTS.md").contains('\r'));
    assert_is_clean(&project);
}

#[test]
fn a_mode_bit_that_git_ignores_is_no_change() {
    use std::os::unix::fs::PermissionsExt;
    let project = routed();
    project.git("config core.fileMode false");
    let executable = std::fs::Permissions::from_mode(0o755);
    std::fs::set_permissions(project.root.join("AGENTS.md"), executable).unwrap();
    assert_is_clean(&project);
}
