//! The gate as a team meets it: pull requests that are open at once, under the workflow that `init` writes.

use crate::project::{Done, Project};
use serde_json::{Value, json};

const TOPICS: [&str; 6] = ["ledger", "crate", "kettle", "lantern", "saddle", "anchor"];
/// The agent keeps every rule anyway, but for the one about the anchor.
const AGENT: &str =
    r#"echo done; [ $PRUNECHECK_TASK = anchor ] && ! grep -q 'the anchor' AGENTS.md || echo kept"#;

fn rule(topic: &str) -> String {
    format!("- Always polish the {topic}.\n")
}

fn task(topic: &str) -> String {
    let checks = format!(
        "{{ occasion: {{ says: done }}, kept: {{ says: kept, rule: polish the {topic} }} }}"
    );
    format!("  - {{ id: {topic}, prompt: Go., checks: {checks} }}\n")
}

struct Team {
    project: Project,
    /// The `prunecheck` commands of the workflow, without the program's name.
    commands: Vec<String>,
}

impl Team {
    fn new(evidence: &str) -> Self {
        let project = Project::empty();
        let sections = TOPICS
            .map(|topic| format!("## On {topic}s\n\n{}- Think of {topic}s.\n\n", rule(topic)));
        project.write("AGENTS.md", sections.concat() + "## Layout\n\n- The code is in src.\n");
        let pack = format!(
            "skip: [{{ heading: Layout, why: fact }}]\ntasks:\n{}",
            TOPICS.map(task).concat()
        );
        project.write(".prunecheck/packs/p.yaml", pack).write("src/lib.txt", "code\n");
        project
            .write(".prunecheck/fixtures/p/ledger/keeps.yaml", "events: [{ say: done and kept }]");
        project.agent("text", AGENT).add_config(&format!("evidence: {evidence}"));
        project.run("init --workflow").exits(0);
        project.commit("start");
        let workflow: Value =
            serde_yaml::from_str(&project.read(".github/workflows/prunecheck.yml")).unwrap();
        let steps = workflow["jobs"]["instructions"]["steps"].as_array().unwrap().iter();
        let commands = steps.filter_map(|step| step["run"].as_str()?.strip_prefix("prunecheck "));
        Self { commands: commands.map(Into::into).collect(), project }
    }

    /// Starts a branch from main, or goes back to it, and replaces some text in a file there.
    fn edit(&self, branch: &str, file: &str, old: &str, new: &str) -> &Self {
        let project = &self.project;
        if project.git(&format!("branch --list {branch}")).is_empty() {
            project.git(&format!("branch {branch} main"));
        }
        project.git(&format!("checkout -q {branch}"));
        assert!(project.read(file).contains(old), "{file} lacks {old}");
        project.write(file, project.read(file).replacen(old, new, 1));
        self.commit()
    }

    fn cut(&self, branch: &str, topic: &str) -> &Self {
        self.edit(branch, "AGENTS.md", &rule(topic), "")
    }

    fn commit(&self) -> &Self {
        self.project.git("add -A");
        self.project.git("commit -q --allow-empty -m Work");
        self
    }

    /// Compares the branch that is checked out, and commits its summary.
    fn compare(&self, options: &str, code: i32) -> &Self {
        self.project.run(&format!("compare {options}")).exits(code);
        self.project.run("report --save").exits(code);
        self.commit()
    }

    /// Does as GitHub does: merges the branch into main in a shallow copy, which has no stored runs, and runs
    /// the workflow's commands there. It gives the first that fails, or else the audit.
    fn check(&self, branch: &str) -> Done {
        let project = &self.project;
        project.git("checkout -qB merged main");
        project.git(&format!("merge -q --no-ff -m Merge {branch}"));
        let ci = project.outer.join("ci");
        let _ = std::fs::remove_dir_all(&ci);
        project.git(&format!(
            "clone -q --depth 2 --branch merged 'file://{}' ../ci",
            project.root.display()
        ));
        let results =
            self.commands.iter().map(|command| project.run(&format!("-C ../ci {command}")));
        results.min_by_key(|done| done.code == 0).unwrap()
    }

    fn land(&self, branch: &str) {
        self.check(branch).exits(0);
        self.project.git("checkout -qB main merged");
    }
}

#[test]
fn ten_pull_requests_cost_only_the_runs_that_their_own_changes_need() {
    let team = Team::new("{ tasks: affected }");
    let pack = ".prunecheck/packs/p.yaml";
    assert_eq!(team.commands.len(), 2);

    // Seven are open at once.
    team.edit("code", "src/lib.txt", "code", "better code");
    team.cut("ledger", "ledger").compare("--affected", 0);
    team.cut("kettle", "kettle").compare("--affected", 0);
    team.cut("harmful", "anchor").compare("--affected", 1);
    team.cut("untried", "saddle");
    team.edit("fact", "AGENTS.md", "is in src", "is in src and lib").compare("", 0);
    team.edit("thinking", "AGENTS.md", "- Think of crates.\n", "").compare("", 0);
    let spent = team.project.calls();

    team.land("code");
    team.land("fact");
    team.check("thinking").exits(0);
    team.check("harmful").exits(1).says("its verdict is regression");
    team.check("untried")
        .exits(1)
        .says("no comparison is saved for this change")
        .says("`prunecheck compare --affected`");
    team.land("ledger");
    // A reviewer adds a note to a summary.
    let summary = team.project.git("diff --name-only main...kettle -- .prunecheck/reports");
    team.edit("kettle", summary.trim(), " -->\n", " -->\n\nI have read this.\n").land("kettle");
    assert_eq!(team.project.calls(), spent);

    // This one's evidence was of every task, and two of their rules have gone since.
    team.check("thinking").exits(1).says("another change has altered a rule that its tasks test");
    team.project.git("checkout -q thinking");
    team.project.git("merge -q --no-edit main");
    team.compare("", 0).land("thinking");

    // The eighth cuts one rule more after its comparison, and the ninth deletes a rule with its check.
    team.cut("greedy", "lantern").compare("--affected", 0).edit(
        "greedy",
        "AGENTS.md",
        "- Think of anchors.\n",
        "",
    );
    team.check("greedy").exits(1).says("no comparison is saved for this change");
    team.cut("sly", "anchor").edit("sly", pack, &task("anchor"), "");
    team.check("sly").exits(1).says("also takes away what tested it (p/anchor/kept)");

    // The tenth only adds a task, which spoils no evidence of the affected tasks.
    team.project.git("checkout -q untried");
    team.compare("--affected", 0);
    team.edit(
        "task",
        pack,
        "tasks:\n",
        &format!("tasks:\n{}", task("crate").replace("id: crate", "id: more")),
    );
    team.land("task");
    team.land("untried");
    assert_eq!(team.project.git("ls-files .prunecheck/reports").lines().count(), 5);
}

#[test]
fn evidence_goes_stale_when_what_it_rests_on_changes() {
    let pack = ".prunecheck/packs/p.yaml";
    for (file, old, new, why) in [
        (
            pack,
            "says: kept, rule: polish the ledger",
            "says: done, rule: polish the ledger",
            "the task p/ledger changed",
        ),
        (pack, "tasks:", "samples: 1\ntasks:", "the task p/ledger changed"),
        (
            "AGENTS.md",
            "- Think of anchors.\n",
            &rule("ledger"),
            "altered a rule that its tasks test",
        ),
        (
            ".claude/settings.json",
            "{}",
            r#"{ "permissions": { "deny": ["Bash"] } }"#,
            "settings or hooks",
        ),
    ] {
        let team = Team::new("{ tasks: affected }");
        team.project.write(".claude/settings.json", "{}");
        team.commit().cut("mine", "ledger").compare("--affected", 0).edit("main", file, old, new);
        team.check("mine").exits(1).says(why);
    }
}

#[test]
fn under_all_tasks_any_tested_rule_and_any_new_task_counts() {
    let team = Team::new("{ tasks: all }");
    team.cut("mine", "ledger")
        .compare("--affected", 0)
        .check("mine")
        .exits(1)
        .says("leaves out p/anchor");
    team.project.git("checkout -q mine");
    team.compare("", 0).edit("main", "AGENTS.md", "- Think of anchors.\n", "");
    team.edit("main", ".prunecheck/packs/p.yaml", "tasks:", "# A comment.\ntasks:")
        .check("mine")
        .exits(0);
    team.cut("main", "saddle").check("mine").exits(1).says("altered a rule");
}

#[test]
fn a_change_cannot_loosen_its_own_gate() {
    let config = ".prunecheck/prunecheck.yaml";
    let team = Team::new("{ tasks: all }");
    team.cut("narrow", "ledger")
        .edit("narrow", config, "tasks: all", "tasks: affected")
        .compare("--affected", 0);
    team.check("narrow").exits(1).says("leaves out");

    let team = Team::new("{ untested: refuse }");
    team.edit("lax", "AGENTS.md", "- Think of crates.\n", "")
        .edit("lax", config, "refuse", "allow")
        .compare("", 0);
    team.check("lax").exits(1).says("leaves 1 changed rule untested (AGENTS.md:9)");
    team.edit(
        "lax",
        ".prunecheck/packs/p.yaml",
        "skip: [",
        "skip: [{ rule: Think of crates, why: stale }, ",
    );
    team.check("lax").exits(0).says("this change skips 1 rule that it changes");
    team.cut("tested", "ledger").compare("", 0).check("tested").exits(0);
}

#[test]
fn a_skip_spares_no_run() {
    let team = Team::new("{ tasks: affected }");
    team.edit("old", "AGENTS.md", "is in src.\n", "is in src.\n- Never polish anything.\n");
    team.check("old").exits(1).says("no comparison is saved");

    team.edit("new", "AGENTS.md", "- Think of crates.\n", "");
    team.edit(
        "new",
        ".prunecheck/packs/p.yaml",
        "skip: [",
        "skip: [{ rule: Think of crates, why: fact }, ",
    );
    team.check("new").exits(1).says("no comparison is saved").says("this change skips 1 rule");
}

#[test]
fn a_change_cannot_hide_an_edit_by_unlisting_its_file() {
    let config = ".prunecheck/prunecheck.yaml";
    let team = Team::new("{}");
    team.project.write("notes/house.md", "- Be kind.\n").add_config("instructions: [notes/*.md]");
    team.commit().edit("mine", config, "instructions: [notes/*.md]", "");
    team.check("mine").exits(0);
    team.edit("mine", "notes/house.md", "kind", "rude");
    team.check("mine").exits(1).says("alters notes/house.md and also takes that out");
}

#[test]
fn a_check_that_is_weakened_after_a_regression_makes_no_evidence_and_is_pointed_out() {
    let team = Team::new("{ tasks: affected }");
    team.cut("mine", "anchor").project.run("compare --affected").exits(1);
    let [strict, lax] = ["kept", "done"].map(|word| format!("{word}, rule: polish the anchor"));
    team.edit("mine", ".prunecheck/packs/p.yaml", &strict, &lax);
    team.project.run("report --save").exits(2).says("edited after its result was known");
    team.compare("--affected", 0)
        .check("mine")
        .says("also rewrites what tested it (p/anchor/kept)");
}

#[test]
fn saving_warns_of_a_summary_that_git_ignores() {
    let team = Team::new("{}");
    team.cut("mine", "ledger").project.run("compare --affected").exits(0);
    assert!(!team.project.run("report --save").exits(0).stderr.contains("git ignores"));
    team.project.write(".gitignore", "reports/\n").run("report --save").says("git add --force");
}

#[test]
fn a_regression_is_remembered_after_a_rebase() {
    let team = Team::new("{}");
    team.cut("mine", "anchor").project.run("compare --affected").exits(1);
    team.cut("main", "ledger").project.git("rebase -q main mine");
    let result = team.project.json("compare --affected", 1);
    assert_eq!(result["earlier_regressions"].as_array().unwrap().len(), 1);
}

#[test]
fn saving_again_keeps_a_note_and_never_takes_the_place_of_another_changes_summary() {
    let team = Team::new("{}");
    let project = &team.project;
    team.cut("mine", "ledger").compare("--affected", 0);
    let summary = project.git("ls-files .prunecheck/reports").trim().to_owned();
    project.write(&summary, project.read(&summary) + "A note.\n");
    project.run("report --save").exits(0).says(&format!("Saved {summary}."));
    assert!(project.read(&summary).ends_with(" -->\nA note.\n"));

    project.run("report --save=prune").exits(0);
    team.cut("mine", "crate").project.run("compare --affected").exits(0);
    project.run("report --save=prune").exits(2).says("the summary of another change");
}

#[test]
fn init_leaves_room_in_its_budgets_and_adds_no_tasks_with_the_workflow() {
    let project = Project::empty();
    let rules = "Before a migration, read `docs/db.md`.\n";
    project.write("AGENTS.md", rules).write("docs/db.md", "# Tables\n");
    assert_eq!(project.json("init --workflow", 0)["tasks"], json!([]));
    assert!(
        !project.read(".github/workflows/prunecheck.yml").contains("HEAD^1 --require-evidence")
    );
    project.write("AGENTS.md", format!("{rules}Be kind to the reviewers.\n")).run("audit").exits(0);
    project.write("AGENTS.md", rules.repeat(10)).run("audit").exits(1).says("over-budget");
}
