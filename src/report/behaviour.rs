//! Compliance by turn, skill selection, nudges, and a judge's agreement, in words.

use super::{Document, Report, Table, Tone, cell, percent, word};
use crate::compare::{ByTurn, Comparison, NudgeResult, SkillChoice};
use crate::runner::agreement::{Agreement, Share};
use crate::stats::Count;
use crate::text;

pub(super) fn sections(comparison: &Comparison, document: &mut Document) {
    let row = |it: &ByTurn| {
        vec![
            it.task.clone(),
            it.check.clone(),
            it.arm.to_string(),
            it.turns.iter().map(Count::to_string).collect::<Vec<_>>().join("  "),
        ]
    };
    document.table(
        "Compliance by turn",
        Table::new(
            ["task", "check", "version", "passes, from turn 1"],
            comparison.turns.iter().map(row),
        ),
        30,
    );

    let is_wrong = |it: &&SkillChoice| {
        it.should.iter().any(|skill| it.picks.picked.get(skill) != Some(&it.picks.samples))
            || it.should_not.iter().any(|skill| it.picks.picked.contains_key(skill))
    };
    let row = |it: &SkillChoice| {
        let picked = it
            .picks
            .picked
            .iter()
            .map(|(skill, count)| format!("{skill} {count}"))
            .chain((it.picks.none > 0).then(|| format!("no skill {}", it.picks.none)));
        vec![
            it.task.clone(),
            it.arm.to_string(),
            it.should.join(", "),
            it.should_not.join(", "),
            format!("{} (of {})", text::list(picked, 5), it.picks.samples),
        ]
    };
    let table = Table::new(
        ["task", "version", "should use", "should not", "picked"],
        comparison.skills.iter().filter(is_wrong).map(row),
    );
    document.table("Where skills were picked wrongly", table, 30);

    let shown = |count: Count| cell((count.scored > 0).then_some(count));
    let row = |it: &NudgeResult| {
        let reuse = it.cache_reuse.map(|share| {
            format!(
                "{}{}",
                percent(share),
                cell(it.cache_reuse_unnudged.map(|other| format!(" ({})", percent(other))))
            )
        });
        let complied = format!(
            "{}{}",
            shown(it.complied),
            cell((it.complied_unnudged.scored > 0).then(|| format!(" ({})", it.complied_unnudged)))
        );
        let latency = it.judge_seconds.map(|seconds| format!("{seconds:.2} s"));
        vec![
            it.name.clone(),
            it.arm.to_string(),
            word(&it.place),
            it.fired.to_string(),
            complied,
            shown(it.false_nudges),
            shown(it.misses),
            cell(latency),
            cell(reuse),
        ]
    };
    let table = Table::new(
        [
            "nudge",
            "version",
            "place",
            "fired",
            "complied",
            "false",
            "missed",
            "judge",
            "cache reuse",
        ],
        comparison.nudges.iter().map(row),
    );
    document.table("Nudges (in brackets: on the turns where it did not fire)", table, 30);
}

impl Report for Agreement {
    fn document(&self) -> Document {
        let mut document = Document::headline(
            Tone::Neutral,
            format!("How far the judge {} agrees with the fixtures' labels", self.judge),
        );
        let row = |(name, it): (&str, &Share)| {
            let counts =
                [it.false_passes, it.false_fails, it.errors].map(|count| count.to_string());
            [
                &[
                    name.into(),
                    format!("{}/{}", it.agreed, it.decided),
                    it.interval.map(percent).join(" to "),
                ][..],
                &counts,
            ]
            .concat()
        };
        let header =
            ["labels", "agreed", "95% interval", "false passes", "false fails", "no verdict"];
        document.table(
            "",
            Table::new(
                header,
                [("for tuning", &self.tuning), ("held out", &self.held_out)].map(row),
            ),
            2,
        );
        let line = |it: &crate::runner::agreement::Disagreement| {
            format!(
                "{} is labelled {}. The judge: {}",
                it.fixture,
                if it.label { "met" } else { "unmet" },
                it.reason
            )
        };
        document.bullets(
            "Disagreements among the labels for tuning",
            self.disagreements.iter().map(line),
            20,
        );
        document.text("Reword a rubric to settle these, and go by the held-out figure, whose cases are not shown.");
        document
    }

    fn rows(&self) -> Table {
        let row = |(name, it): (&str, &Share)| {
            [name.into()]
                .into_iter()
                .chain(
                    [it.agreed, it.decided, it.false_passes, it.false_fails, it.errors]
                        .map(|n| n.to_string()),
                )
                .collect()
        };
        Table::new(
            ["labels", "agreed", "decided", "false_passes", "false_fails", "errors"],
            [("tuning", &self.tuning), ("held_out", &self.held_out)].map(row),
        )
    }
}
