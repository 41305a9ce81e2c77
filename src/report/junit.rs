//! JUnit XML. What has no verdict is an error, so that no CI shows it as green.

use super::{Case, Status};
use crate::support::text::inert;
use anyhow::Result;
use indexmap::IndexMap;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

pub fn render(cases: &[Case]) -> Result<String> {
    let mut suites: IndexMap<&str, TestSuite> = IndexMap::new();
    for case in cases {
        let mut status = match case.status {
            Status::Passed => TestCaseStatus::success(),
            Status::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Status::NoVerdict => TestCaseStatus::non_success(NonSuccessKind::Error),
            Status::Warning | Status::Notice => TestCaseStatus::skipped(),
        };
        status.set_message(inert(&case.message));
        let mut test = TestCase::new(inert(&case.name), status);
        if matches!(case.status, Status::Passed) {
            // A pass has no message of its own.
            test.set_system_out(inert(&case.message));
        }
        test.set_classname(inert(&case.suite));
        suites
            .entry(&case.suite)
            .or_insert_with(|| TestSuite::new(inert(&case.suite)))
            .add_test_case(test);
    }
    let mut report = Report::new("prunecheck");
    report.add_test_suites(suites.into_values());
    Ok(report.to_string()?)
}
