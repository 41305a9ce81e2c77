//! `prunecheck audit`.

use super::Exit;
use crate::commands::audit::Options;
use crate::report::Format;
use anyhow::Result;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  prunecheck audit                                      sizes, routes and skills, as they are now
  prunecheck audit --base main                          what did my change add, move and delete?
  prunecheck audit --history                            which commits made the instructions grow?
  prunecheck audit --base origin/main --format github   in a workflow")]
pub struct Audit {
    /// A git ref [default: the working tree]
    #[arg(value_name = "REF")]
    at: Option<String>,
    /// Compare with this ref
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Show growth over the last N commits that changed the instructions; HTML always does
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "500", require_equals = true)]
    history: Option<usize>,
    /// Fail unless reports/ holds a passing comparison of today's instructions and packs
    #[arg(long)]
    require_evidence: bool,
}

impl Audit {
    pub fn run(self, format: Format) -> Result<Exit> {
        let (repo, folder) = super::repository()?;
        let history = self.history.or((format == Format::Html).then_some(500));
        let options = Options {
            at: self.at.as_deref(),
            base: self.base.as_deref(),
            history,
            require_evidence: self.require_evidence,
        };
        let audit = crate::commands::audit::audit(&repo, &folder, &options)?;
        super::emit(&audit, format)?;
        Ok(Exit::of_check(audit.ok))
    }
}
