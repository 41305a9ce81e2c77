//! `prunecheck judge`.

use super::{FOUND_NOTHING, Selection, progress, tell};
use crate::git::{Repo, Tree};
use crate::report::Format;
use crate::runner::agreement;
use crate::runner::judge::{Court, Judge};
use crate::sandbox::Sandbox;
use crate::workspace::Workspaces;
use crate::{pack, text};
use anyhow::Result;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  prunecheck judge\n  prunecheck judge --provider haiku --held-out 0.5"
)]
pub struct Measure {
    /// The provider to try as judge [default: `judge:` in prunecheck.yaml]
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    #[command(flatten)]
    selection: Selection,
    /// The share of the labels to keep back and report apart
    #[arg(long, value_name = "SHARE", default_value = "0.3", value_parser = share)]
    held_out: f64,
    /// Let an agent judge with no protection for your files
    #[arg(long)]
    no_sandbox: bool,
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("give a number from 0 to 1")
}

impl Measure {
    pub fn run(self, format: Format) -> Result<u8> {
        let folder = super::eval_folder()?;
        let all = pack::load(&folder)?;
        let fixtures = agreement::labelled(
            &folder,
            &all,
            &pack::select(&folder, &all, &self.selection.packs, &self.selection.tasks)?,
        )?;
        let (judge, repo) =
            (Judge::new(&folder, self.provider.as_deref())?, Repo { root: folder.root.clone() });
        let (traits, config) = (judge.provider.traits(), &folder.config.sandbox);
        let sandbox = if traits.confined && !self.no_sandbox {
            Sandbox::on(config, repo.folders())?
        } else {
            Sandbox::off(config)
        };
        let nothing = Tree::new(&repo, Default::default());
        let workspaces = traits
            .works_in_files
            .then(|| Workspaces::new(&nothing, &[], sandbox, traits.confined))
            .transpose()?;
        let calls = text::count(
            fixtures.iter().map(|fixture| fixture.transcript.judged.len()).sum(),
            "label",
        );
        tell(&format!(
            "Judging {calls} with {}.{}",
            judge.name,
            traits.payer.as_ref().map(|payer| format!(" Paid for by {payer}.")).unwrap_or_default()
        ));
        let court = Court {
            judge: &judge,
            workspaces: workspaces.as_ref(),
            cancel: &progress::catch_signals()?,
        };
        super::emit(&agreement::measure(court, &fixtures, self.held_out)?, format)?;
        Ok(FOUND_NOTHING)
    }
}
