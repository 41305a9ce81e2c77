//! `prunecheck ablate`.

use super::live::Live;
use super::{Exit, tell};
use crate::report::Format;
use crate::store::{RunKind, Split};
use crate::{ablate, text};
use anyhow::Result;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  prunecheck ablate --dry-run\n  prunecheck ablate main --by bullet --max-samples 400"
)]
pub struct Ablate {
    /// A git ref [default: the working tree]
    #[arg(value_name = "REF")]
    at: Option<String>,
    /// What to remove at a time
    #[arg(long, value_enum, default_value = "section")]
    by: Split,
    #[command(flatten)]
    live: Live,
}

impl Ablate {
    pub fn run(self, format: Format) -> Result<Exit> {
        let folder = super::eval_folder()?;
        let request = self.live.request(RunKind::Ablate(self.by), self.at);
        let (mut experiment, stored) = self.live.prepare(&folder, &request)?;
        let sections = ablate::prepare(&mut experiment)?;
        tell(&format!(
            "Searching {}. Each one that is needed takes some 30 to 50 samples to find and confirm.",
            text::count(sections, &text::word(&self.by))
        ));
        self.live.carry_out(&folder, &experiment, stored, format, ablate::drive)
    }
}
