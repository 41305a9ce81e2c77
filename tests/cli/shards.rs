//! One run on several machines.

use crate::project::Project;
use crate::verdicts::{BREAKS_ONE, tasks};

#[test]
fn shards_merge_into_a_run_that_resumes_for_its_follow_up() {
    let project = Project::pruned(&tasks(5));
    project.agent("text", BREAKS_ONE);
    let shard = |refs: &str, index: usize| {
        let result = project.json(&format!("compare {refs} --shard {index}/3"), 3);
        assert!(result["verdict"] == "incomplete" && result["samples_run"] == 10);
        result["run"].as_str().unwrap().to_owned()
    };
    let [one, two, three] = [1, 2, 3].map(|index| shard("old new", index));
    let other = shard("new old", 3);
    project
        .run(&format!("report {one} {two} {other}"))
        .exits(2)
        .says("they differ in instructions");
    project.run(&format!("report {one} {two} {two}")).exits(2).says("shard 2 of 3 is given twice");
    project
        .run(&format!("report {one} {three}"))
        .exits(3)
        .says("Verdict: incomplete")
        .says("shard 2 of 3 is missing");

    let merged = project.json(&format!("report {three} {one} {two}"), 3);
    assert_eq!(merged["samples_run"], 30);
    let result = project.json(&format!("compare --resume {}", merged["run"].as_str().unwrap()), 1);
    assert_eq!(result["samples_run"], project.calls() - 10);
    project.run(&format!("report {one} {two} {three}")).exits(1);
    project
        .run(&format!("report {one} {}", merged["run"].as_str().unwrap()))
        .exits(2)
        .says("is no shard");
}
