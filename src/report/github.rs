//! GitHub Actions' annotations, followed by the report for the log.

use super::{Case, Status};
use crate::support::text::inert;

pub fn render(cases: &[Case], log: &str) -> String {
    let data = |text: &str| inert(text).replace('%', "%25").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let annotation = |case: &Case| {
        let level = match case.status {
            Status::Passed => return None,
            Status::Failed | Status::NoVerdict => "error",
            Status::Warning => "warning",
            Status::Notice => "notice",
        };
        let place = case
            .place
            .as_ref()
            .map(|(file, line)| format!("file={},line={line},", property(file)))
            .unwrap_or_default();
        Some(format!("::{level} {place}title={}::{}\n", property(&case.suite), data(&case.message)))
    };
    // The runner would obey a `::command::` in a model's words, unless told to stop with a token
    // that those words cannot hold.
    let token = crate::support::text::digest(log);
    format!(
        "{}::stop-commands::{token}\n{log}::{token}::\n",
        cases.iter().filter_map(annotation).collect::<String>()
    )
}
