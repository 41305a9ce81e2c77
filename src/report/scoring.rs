//! The result of `score`, in words.

use super::{Case, Document, Report, Status, Table, Tone};
use crate::score::fixtures::{Scored, Scoring};
use crate::text;

impl Report for Scoring {
    fn document(&self) -> Document {
        let (wrong, all) = (
            self.fixtures.iter().filter(|fixture| !fixture.ok).count(),
            text::count(self.fixtures.len(), "fixture"),
        );
        let negative = self.fixtures.iter().filter(|fixture| !fixture.expected.is_empty()).count();
        let mut document = match wrong {
            0 => Document::headline(
                Tone::Good,
                format!(
                    "{all} scored as expected: {} passing, {negative} negative",
                    self.fixtures.len() - negative
                ),
            ),
            _ => Document::headline(Tone::Bad, format!("{wrong} of {all} scored wrongly")),
        };
        let surprises = self.fixtures.iter().flat_map(|fixture| {
            fixture
                .surprises
                .iter()
                .map(|it| format!("{}:{}: `{}` {}", fixture.path, it.line, it.check, it.message))
        });
        document.bullets("", surprises, 100);
        let untripped = self.untripped.iter().map(|it| format!("{}: `{}`", it.task, it.check));
        document.bullets(
            "No fixture trips these checks, so nothing shows that they can fail",
            untripped,
            30,
        );
        document.bullets(
            "No fixture shows that these tasks can pass",
            self.never_passed.iter().cloned(),
            30,
        );
        match wrong {
            0 => document
                .next("see what a live comparison would cost", "prunecheck compare --dry-run"),
            _ => document.next(
                "fix the check or the fixture's `fails:`, and score again",
                "prunecheck score",
            ),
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
        self.fixtures.iter().map(case).collect()
    }

    fn rows(&self) -> Table {
        let rows = self.fixtures.iter().map(|f| {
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
