//! The repository's own `setup` and `path`, which serve every task.

use crate::support::path;
use crate::support::yaml::{Source, scalar};

/// How a fresh copy of the repository is made ready for work.
#[derive(Debug, Clone, Default)]
pub struct RepositorySetup {
    /// The shell command that installs the dependencies.
    pub command: Option<String>,
    /// The folders to put on PATH, each from the repository's root or, after `~/`, from the sample's home.
    pub path: Vec<String>,
    /// The file that these stand in, for errors.
    pub source: Source,
}

impl RepositorySetup {
    pub fn is_empty(&self) -> bool {
        self.command.is_none() && self.path.is_empty()
    }

    /// The lines that say this in prunecheck.yaml.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some(command) = &self.command {
            lines.push(format!("setup: {}", scalar(command.trim())));
        }
        if !self.path.is_empty() {
            let folders: Vec<String> = self.path.iter().map(|folder| scalar(folder)).collect();
            lines.push(format!("path: [{}]", folders.join(", ")));
        }
        lines
    }

    /// An error that points at the command.
    pub fn error(&self, message: &str) -> anyhow::Error {
        self.source.error(&["setup"], message)
    }

    /// The folders of `path` as paths in the sample's folder.
    pub fn folders(&self) -> impl Iterator<Item = String> {
        self.path.iter().map(|written| match written.strip_prefix("~/") {
            Some(in_home) => path::join("home", in_home),
            None => path::join("repo", written),
        })
    }

    /// Refuses a folder that is not the sample's own.
    pub(super) fn validate(&self) -> anyhow::Result<()> {
        for (position, written) in self.path.iter().enumerate() {
            let inner = path::join("", written.strip_prefix("~/").unwrap_or(written));
            if !path::is_inside(&inner) || written.contains([':', '$']) {
                let fix = format!(
                    "`{written}` is no folder of the sample's; list each as `.venv/bin` or `~/.local/bin`. \
                     The folders on your own PATH are there already"
                );
                return Err(self.source.error(&["path", &position.to_string()], &fix));
            }
        }
        Ok(())
    }
}
