//! `prunecheck ablate`.

use super::live::Live;
use super::{FOUND_NOTHING, tell};
use crate::report::Format;
use crate::store::Kind;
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
    #[arg(long, default_value = "section", value_parser = ["section", "bullet"])]
    by: String,
    #[command(flatten)]
    live: Live,
}

impl Ablate {
    pub fn run(self, format: Format) -> Result<u8> {
        let folder = super::eval_folder()?;
        let (mut experiment, stored) = self.live.prepare(
            &folder,
            &self.live.request(Kind::Ablate { bullets: self.by == "bullet" }, self.at),
        )?;
        let units = ablate::prepare(&mut experiment)?;
        tell(&format!(
            "Searching {}. Each one that is needed takes some 30 to 50 samples to find and confirm.",
            text::count(units, &self.by)
        ));
        if self.live.dry_run {
            super::emit(&experiment.forecast(&folder, &self.live.caps(), stored)?, format)?;
            return Ok(FOUND_NOTHING);
        }
        super::report::render(
            &folder,
            &self.live.sample(&folder, &experiment, stored, ablate::drive)?,
            format,
        )
    }
}
