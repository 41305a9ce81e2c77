//! The evidence gate: which saved comparison lets a change through.

use crate::project::{OBEYS, Project, SAYS_YES};
use crate::verdicts::tasks;

const GATE: &str = "audit --base old --require-evidence";

/// A harmless prune, with two tasks.
fn harmless() -> Project {
    let project = Project::pruned(&tasks(2));
    project.agent("text", "echo yes");
    project
}

fn save(project: &Project, line: &str) {
    let code = project.run(line).code;
    project.run("report --save").exits(code);
}

#[test]
fn only_the_whole_comparison_with_base_is_evidence() {
    let falls_short = [
        ("compare old new --task t1", "leaves out p/t0"),
        ("compare new new", "no comparison is saved for this change"),
        ("compare none new", "no comparison is saved for this change"),
        ("run new", "no comparison is saved for this change"),
        ("compare old new --fixed --samples 1", "its verdict is inconclusive"),
        ("compare new old", "no comparison is saved for this change"),
    ];
    for (line, why) in falls_short {
        let project = harmless();
        save(&project, line);
        project.run(GATE).exits(1).says(why);
        save(&project, "compare old new");
        project.run(GATE).exits(0);
    }
}

#[test]
fn a_comparison_in_which_nothing_passed_is_no_evidence() {
    let project = harmless();
    project.agent("text", "echo Please log in.").run("compare old new").exits(3);
    project.run("report --save").exits(2).says("no verdict to save");
    project.run(GATE).exits(1).says("no comparison is saved");
}

#[test]
fn a_file_to_write_in_is_an_instruction_only_if_it_is_also_to_be_read() {
    let rules = [
        ("Add a line to `NEWS.md` for every fix.", 0),
        ("Read `NEWS.md` first, and add a line to `NEWS.md` for every fix.", 1),
        ("See `NEWS.md`.", 1),
    ];
    for (rule, code) in rules {
        let project = harmless();
        project.write("NEWS.md", "# News\n").write("AGENTS.md", rule).commit("news");
        save(&project, "compare old news");
        project.run(GATE).exits(0);
        project.write("NEWS.md", "# News\n\n- Faster start.\n").run(GATE).exits(code);
    }
}

#[test]
fn a_change_cannot_ignore_its_own_protection() {
    let project = Project::pruned(&tasks(1));
    project.config("protect: [AGENTS.md]").commit("protected");
    project.write("AGENTS.md", "Anything goes.\n");
    project.config("protect: [AGENTS.md]\nignore: [{ rule: protected-file, reason: Mine. }]");
    project.run("audit --base protected").exits(1).says("protected-file");
}

#[test]
fn a_saved_summary_that_quotes_a_rule_is_not_where_it_moved() {
    let project = Project::pruned(SAYS_YES);
    let rule = "- Keep the lid of every jar shut overnight.\n";
    project.write("AGENTS.md", format!("RULE\n\n{rule}")).commit("full");
    project.write("AGENTS.md", "RULE\n").agent("text", OBEYS).run("compare full").exits(0);
    project.run("report --save").exits(0);
    assert!(project.summaries().contains("every jar"));
    let audit = project.json("audit --base full --require-evidence", 0);
    assert_eq!(audit["findings"], serde_json::json!([]));
    assert_eq!(audit["removed"]["rules"][0]["fate"], "deleted");
}

#[test]
fn a_note_below_the_newest_summary_does_not_bring_back_an_older_one() {
    let project = harmless();
    save(&project, "compare old new");
    let summaries = || {
        let files = project.root.join(".prunecheck/reports").read_dir().unwrap().flatten();
        files.map(|file| file.path()).filter(|file| file.extension() == Some("md".as_ref()))
    };
    let passing = std::fs::read(summaries().next().unwrap()).unwrap();
    save(&project, "compare old new --fixed --samples 1");
    for file in summaries() {
        let text = std::fs::read_to_string(&file).unwrap();
        std::fs::write(file, text + "\nI will run this again.\n").unwrap();
    }
    project.write(".prunecheck/reports/older.md", passing);
    project.run(GATE).exits(1).says("its verdict is inconclusive");
}

#[test]
fn a_summary_of_an_earlier_version_is_no_evidence_and_is_saved_again_for_free() {
    let project = harmless();
    project.run("compare old new").exits(0);
    let mark = r#"<!-- prunecheck-evidence {"format":2,"started":"2026-01-01T00:00:00Z"} -->"#;
    project.write(".prunecheck/reports/comparison.md", mark);
    project.run(GATE).exits(1).says("run `prunecheck report --save` again");
    project.run("report --save").exits(0);
    project.run(GATE).exits(0);
}
