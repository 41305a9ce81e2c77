//! One thing that an audit found.

use crate::model::config::AuditRule;
use crate::support::text;
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Certain. It fails the audit.
    Error,
    Warning,
    Notice,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub rule: AuditRule,
    pub file: String,
    pub line: usize,
    pub target: Option<String>,
    pub message: String,
    /// The task that it is about, as `pack/id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    /// Why it is ignored, if it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Whether base had it too. An error is then only a warning.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub in_base: bool,
    /// By how many bytes a limit is passed. A change that adds to them has made a new finding.
    #[serde(skip)]
    pub(super) excess: u64,
}

impl Finding {
    pub(super) fn new(
        severity: Severity,
        rule: AuditRule,
        file: &str,
        line: usize,
        message: impl Into<String>,
    ) -> Self {
        Self {
            severity,
            rule,
            file: file.into(),
            line,
            target: None,
            message: message.into(),
            task: None,
            reason: None,
            in_base: false,
            excess: 0,
        }
    }

    pub(super) fn error(
        rule: AuditRule,
        file: &str,
        line: usize,
        message: impl Into<String>,
    ) -> Self {
        Self::new(Severity::Error, rule, file, line, message)
    }

    pub(super) fn warning(
        rule: AuditRule,
        file: &str,
        line: usize,
        message: impl Into<String>,
    ) -> Self {
        Self::new(Severity::Warning, rule, file, line, message)
    }

    pub(super) fn notice(
        rule: AuditRule,
        file: &str,
        line: usize,
        message: impl Into<String>,
    ) -> Self {
        Self::new(Severity::Notice, rule, file, line, message)
    }

    pub(super) fn about(self, target: &str) -> Self {
        Self { target: Some(target.into()), ..self }
    }

    pub(super) fn over_by(self, excess: u64) -> Self {
        Self { excess, ..self }
    }

    /// On one line, with its place and any task.
    pub fn on_one_line(&self) -> String {
        let task = self.task.as_ref().map(|task| format!("{task}: ")).unwrap_or_default();
        format!("{}:{}: {task}{} ({})", self.file, self.line, self.message, text::word(&self.rule))
    }
}
