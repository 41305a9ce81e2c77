//! `judge`, in words.

use super::{Document, Report, Table, Tone, percent};
use crate::run::runner::agreement::{Agreement, Disagreement, Share};

impl Report for Agreement {
    fn document(&self) -> Document {
        let title = format!("How far the judge {} agrees with the fixtures' labels", self.judge);
        let mut document = Document::headline(Tone::Neutral, title);
        let header =
            ["labels", "agreed", "95% interval", "false passes", "false fails", "no verdict"];
        let rows = [in_words("for tuning", &self.tuning), in_words("held out", &self.held_out)];
        document.table("", Table::new(header, rows), 2);
        let disagreements = self.disagreements.iter().map(describe);
        document.bullets("Disagreements among the labels for tuning", disagreements, 20);
        document.text("Reword a rubric to settle these, and go by the held-out figure, whose cases are not shown.");
        document
    }

    fn rows(&self) -> Table {
        let header = ["labels", "agreed", "decided", "false_passes", "false_fails", "errors"];
        Table::new(
            header,
            [in_figures("tuning", &self.tuning), in_figures("held_out", &self.held_out)],
        )
    }
}

fn in_words(name: &str, share: &Share) -> Vec<String> {
    vec![
        name.into(),
        format!("{}/{}", share.agreed, share.decided),
        share.interval.map(percent).join(" to "),
        share.false_passes.to_string(),
        share.false_fails.to_string(),
        share.errors.to_string(),
    ]
}

fn in_figures(name: &str, share: &Share) -> Vec<String> {
    let figures =
        [share.agreed, share.decided, share.false_passes, share.false_fails, share.errors];
    let mut row = vec![name.to_owned()];
    row.extend(figures.map(|figure| figure.to_string()));
    row
}

fn describe(disagreement: &Disagreement) -> String {
    let label = if disagreement.label { "met" } else { "unmet" };
    format!("{} is labelled {label}. The judge: {}", disagreement.fixture, disagreement.reason)
}
