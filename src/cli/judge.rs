//! `prunecheck judge`.

use super::{Exit, Selection, progress, tell};
use crate::model::config::EvalFolder;
use crate::model::pack;
use crate::report::Format;
use crate::run::runner::{Judge, Judging, agreement};
use crate::sample::sandbox::Sandbox;
use crate::sample::workspace::{Needs, Workspaces};
use crate::support::git::{Repo, Tree};
use crate::support::process::Cancel;
use crate::support::text;
use anyhow::Result;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  prunecheck judge\n  prunecheck judge --provider haiku --held-out 0.5"
)]
pub struct MeasureJudge {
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

impl MeasureJudge {
    pub fn run(self, format: Format) -> Result<Exit> {
        let folder = super::eval_folder()?;
        let all = pack::load(&folder)?;
        let fixtures = agreement::labelled(&folder, &all, &self.selection.choose(&folder, &all)?)?;
        let judge = Judge::new(&folder, self.provider.as_deref())?;
        let cancel = progress::catch_signals()?;
        let workspaces = self.workspaces(&folder, &judge, &cancel)?;
        let labels = text::count(
            fixtures.iter().map(|fixture| fixture.transcript.judged.len()).sum(),
            "label",
        );
        tell(&format!(
            "Judging {labels} with {}.{}",
            judge.provider.name,
            super::paid_for(&judge.provider)
        ));
        let judging = Judging { judge: &judge, workspaces: workspaces.as_ref(), cancel: &cancel };
        let printed = agreement::measure(judging, &fixtures, self.held_out)
            .and_then(|it| super::emit(&it, format));
        Ok(Exit::FoundNothing.after_printing(printed))
    }

    /// Empty ones, for a judge that works in files.
    fn workspaces(
        &self,
        folder: &EvalFolder,
        judge: &Judge,
        cancel: &Cancel,
    ) -> Result<Option<Workspaces>> {
        let profile = judge.provider.profile();
        if !profile.works_in_files {
            return Ok(None);
        }
        let repo = Repo { root: folder.root.clone() };
        let sandbox = if profile.confined && !self.no_sandbox {
            Sandbox::on(&folder.config.sandbox, repo.folders())?
        } else {
            Sandbox::off(&folder.config.sandbox)?
        };
        let needs = Needs {
            sandbox,
            setup: Default::default(),
            confined: profile.confined,
            at_once: 0,
            may_add_arms: false,
            cancel,
        };
        Workspaces::new(&Tree::new(&repo, Default::default()), &[], needs).map(Some)
    }
}
