//! Compliance by turn, skill selection and nudges, in words.

use super::{Document, Table, cell, percent, word};
use crate::run::results::{ByTurn, Comparison, NudgeResult, SkillChoice};
use crate::statistics::counts::Count;
use crate::support::text;

const MOST_ROWS: usize = 30;

pub(super) fn sections(comparison: &Comparison, document: &mut Document) {
    let header = ["task", "check", "version", "passes, from turn 1"];
    let table = Table::new(header, comparison.turns.iter().map(turns_row));
    document.table("Compliance by turn", table, MOST_ROWS);

    let header = ["task", "version", "should use", "should not", "picked"];
    let wrong = comparison.skills.iter().filter(|choice| was_ever_wrong(choice));
    document.table(
        "Where skills were picked wrongly",
        Table::new(header, wrong.map(skills_row)),
        MOST_ROWS,
    );

    let header = [
        "nudge",
        "version",
        "place",
        "fired",
        "complied",
        "false",
        "missed",
        "judge",
        "cache reuse",
    ];
    let table = Table::new(header, comparison.nudges.iter().map(nudge_row));
    document.table("Nudges (in brackets: on the turns where it did not fire)", table, MOST_ROWS);
}

fn turns_row(check: &ByTurn) -> Vec<String> {
    let turns: Vec<String> = check.turns.iter().map(Count::to_string).collect();
    vec![check.task.clone(), check.check.clone(), check.arm.to_string(), turns.join("  ")]
}

fn was_ever_wrong(choice: &SkillChoice) -> bool {
    let picks = &choice.picks;
    choice.should.iter().any(|skill| picks.picked.get(skill) != Some(&picks.samples))
        || choice.should_not.iter().any(|skill| picks.picked.contains_key(skill))
}

fn skills_row(choice: &SkillChoice) -> Vec<String> {
    let picks = &choice.picks;
    let mut picked: Vec<String> =
        picks.picked.iter().map(|(skill, count)| format!("{skill} {count}")).collect();
    if picks.none > 0 {
        picked.push(format!("no skill {}", picks.none));
    }
    vec![
        choice.task.clone(),
        choice.arm.to_string(),
        choice.should.join(", "),
        choice.should_not.join(", "),
        format!("{} (of {})", text::list(picked, 5), picks.samples),
    ]
}

fn nudge_row(nudge: &NudgeResult) -> Vec<String> {
    let mut reuse = cell(nudge.cache_reuse.map(percent));
    if nudge.cache_reuse.is_some() {
        reuse += &in_brackets(nudge.cache_reuse_unnudged.map(percent));
    }
    vec![
        nudge.name.clone(),
        nudge.arm.to_string(),
        word(&nudge.place),
        nudge.fired.to_string(),
        cell(if_scored(nudge.complied)) + &in_brackets(if_scored(nudge.complied_unnudged)),
        cell(if_scored(nudge.false_nudges)),
        cell(if_scored(nudge.misses)),
        cell(nudge.judge_seconds.map(|seconds| format!("{seconds:.2} s"))),
        reuse,
    ]
}

fn if_scored(count: Count) -> Option<String> {
    (count.scored > 0).then(|| count.to_string())
}

fn in_brackets(figure: Option<String>) -> String {
    cell(figure.map(|figure| format!(" ({figure})")))
}
