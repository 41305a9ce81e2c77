//! The result of `score`, in words.

use super::{Case, Document, Report, Status, Table, Tone, word};
use crate::commands::audit::{Finding, RuleCensus, RuleCounts};
use crate::score::fixtures::{Scored, Scoring};
use crate::support::text;
use serde::Serialize;

/// Serialized, it is the JSON of `score`.
#[derive(Serialize)]
pub struct PacksScored {
    #[serde(flatten)]
    pub scoring: Scoring,
    pub findings: Vec<Finding>,
    /// It is `None` outside a repository.
    pub rules: Option<RuleCensus>,
}

/// "80 tested, 40 skipped as facts or as stale, and 21 untested (15 of them as `judgement` or `not-testable`)".
fn counted(counts: &RuleCounts) -> String {
    let RuleCounts { tested, skipped, untested, explained } = counts;
    let reasons = match explained {
        0 => String::new(),
        _ => format!(" ({explained} of them as `judgement` or `not-testable`)"),
    };
    format!(
        "{tested} tested, {skipped} skipped as facts or as stale, and {untested} untested{reasons}"
    )
}

fn add_census(document: &mut Document, census: &RuleCensus) {
    let (always_loaded, routed) = (&census.always_loaded, &census.routed);
    if always_loaded.all() == 0 {
        return;
    }
    let reader = census.host.as_ref().map_or("an agent".into(), |host| format!("the host {host}"));
    let rules = text::count(always_loaded.all(), "rule");
    let mut sentences =
        format!("Of {rules} that {reader} always loads: {}.", counted(always_loaded));
    if routed.all() > 0 {
        sentences +=
            &format!(" Of {} more in routed documents: {}.", routed.all(), counted(routed));
    }
    document.text(sentences);
    let rules = census.without_a_check.iter().map(|rule| {
        format!("{}:{}: \"{}\"", rule.place.file, rule.place.line, text::excerpt(&rule.text, 100))
    });
    document.bullets("Always-loaded rules with no check and no `skip`", rules, 15);
}

impl PacksScored {
    fn headline(&self) -> Document {
        let fixtures = &self.scoring.fixtures;
        if fixtures.is_empty() {
            return Document::headline(Tone::Unsure, "No fixture to score");
        }
        let all = text::count(fixtures.len(), "fixture");
        let wrong = fixtures.iter().filter(|fixture| !fixture.ok).count();
        if wrong > 0 {
            return Document::headline(Tone::Bad, format!("{wrong} of {all} scored wrongly"));
        }
        let passing = fixtures.iter().filter(|fixture| fixture.expected.is_empty()).count();
        let negative = fixtures.len() - passing;
        let title = format!("{all} scored as expected: {passing} passing, {negative} negative");
        Document::headline(Tone::Good, title)
    }
}

impl Report for PacksScored {
    fn document(&self) -> Document {
        let scoring = &self.scoring;
        let mut document = self.headline();
        document.bullets("", scoring.surprises(), 100);
        document.bullets("Warnings", self.findings.iter().map(Finding::on_one_line), 20);
        let untripped = scoring.untripped.iter().map(|it| format!("{}: `{}`", it.task, it.check));
        document.bullets(
            "No fixture trips these checks, so nothing shows that they can fail",
            untripped,
            30,
        );
        document.bullets(
            "No fixture shows that these tasks can pass",
            scoring.never_passed.iter().cloned(),
            30,
        );
        if let Some(census) = &self.rules {
            add_census(&mut document, census);
        }
        if scoring.fixtures.iter().all(|fixture| fixture.ok) {
            document.next("see what a live run would cost", "prunecheck run --dry-run");
        } else {
            document.next(
                "fix the check or the fixture's `fails:`, and score again",
                "prunecheck score",
            );
        }
        document
    }

    fn cases(&self) -> Vec<Case> {
        let case = |fixture: &Scored| Case {
            suite: fixture.task.clone(),
            name: fixture.path.clone(),
            status: if fixture.ok { Status::Passed } else { Status::Failed },
            message: fixture
                .surprises
                .iter()
                .map(|it| format!("`{}` {}. ", it.check, it.message))
                .collect(),
            place: fixture.surprises.first().map(|it| (fixture.path.clone(), it.line)),
        };
        let warning = |finding: &Finding| Case {
            suite: finding.task.clone().unwrap_or_default(),
            name: word(&finding.rule),
            status: Status::Warning,
            message: finding.message.clone(),
            place: Some((finding.file.clone(), finding.line)),
        };
        self.scoring.fixtures.iter().map(case).chain(self.findings.iter().map(warning)).collect()
    }

    fn rows(&self) -> Table {
        let rows = self.scoring.fixtures.iter().map(|f| {
            vec![
                f.path.clone(),
                f.task.clone(),
                f.ok.to_string(),
                f.failed.join(" "),
                f.expected.join(" "),
            ]
        });
        Table::new(["path", "task", "ok", "failed", "expected"], rows)
    }
}
