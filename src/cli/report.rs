//! `prunecheck report`, and how any stored run is rendered.

use super::{FOUND_NOTHING, NO_VERDICT, tell};
use crate::audit::evidence::{self, Binding};
use crate::compare::{self, Comparison, Ledger, Verdict};
use crate::config::EvalFolder;
use crate::report::{self, Block, Format, Report};
use crate::store::{self, Kind, Run};
use crate::{ablate, pack, text};
use anyhow::{Result, ensure};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  prunecheck report                                the latest run
  prunecheck report --format html > report.html
  prunecheck report --save                         a summary to commit with the prune
  prunecheck report shards/*                       merge the shards of one run")]
pub struct Rescore {
    /// A stored run's folder or name; or several shards of one run
    #[arg(default_value = "latest", value_name = "RUN")]
    runs: Vec<String>,
    /// Also write reports/NAME.md, bound to the instructions and packs that it is about
    #[arg(long, value_name = "NAME", num_args = 0..=1, default_missing_value = "comparison", require_equals = true)]
    save: Option<String>,
}

impl Rescore {
    pub fn run(self, format: Format) -> Result<u8> {
        let folder = super::eval_folder()?;
        let mut runs = self
            .runs
            .iter()
            .map(|name| Run::find(&folder, name)?.with_instructions())
            .collect::<Result<Vec<_>>>()?;
        let is_whole =
            runs.len() == 1 && runs[0].manifest.shard.is_none_or(|shard| shard.count > 1);
        let ledger =
            read(&folder, if is_whole { runs.remove(0) } else { Run::merge(&folder, runs)? })?;
        if let Some(name) = &self.save {
            save(&folder, &ledger, name)?;
        }
        render(&folder, &ledger, format)
    }
}

/// Scores a stored run with today's checks.
pub fn read(folder: &EvalFolder, run: Run) -> Result<Ledger> {
    Ledger::read(run.with_instructions()?, &pack::load(folder)?)
}

pub fn judge(folder: &EvalFolder, ledger: &Ledger) -> Result<Comparison> {
    compare::summarize(ledger, ledger.run.name(folder))
}

/// Prints a run's result, and gives its exit code.
pub fn render(folder: &EvalFolder, ledger: &Ledger, format: Format) -> Result<u8> {
    if matches!(ledger.run.manifest.kind, Kind::Ablate { .. }) {
        let ablation = ablate::conclude(ledger, ledger.run.name(folder))?;
        super::emit(&ablation, format)?;
        return Ok(if ablation.incomplete.is_some() { NO_VERDICT } else { FOUND_NOTHING });
    }
    let comparison = judge(folder, ledger)?;
    match format {
        Format::Html => {
            super::print(&report::html::render(&report::cards::document(&comparison, ledger)?)?)?
        }
        _ => super::emit(&comparison, format)?,
    }
    Ok(comparison.verdict.exit_code())
}

fn save(folder: &EvalFolder, ledger: &Ledger, name: &str) -> Result<()> {
    ensure!(
        !matches!(ledger.run.manifest.kind, Kind::Ablate { .. }),
        "only a run of `compare` or `run` can be saved"
    );
    ensure!(
        ledger.outdated.is_empty(),
        "{} changed after this run, so it is no evidence for today's packs; run again",
        text::list(&ledger.outdated, 3)
    );
    let comparison = judge(folder, ledger)?;
    ensure!(
        comparison.verdict != Verdict::Incomplete,
        "this run is incomplete, so there is no verdict to save"
    );
    let (path, manifest) = (
        folder.name(&format!("reports/{}.md", text::slug(name.trim_end_matches(".md")))),
        &ledger.run.manifest,
    );
    let before = std::fs::read_to_string(folder.root.join(&path)).ok();
    ensure!(
        before.is_none_or(|text| evidence::is_summary(&text)),
        "{path} is no saved summary, and is left alone; choose another name with --save=NAME"
    );
    let files = manifest.arms["head"]
        .files
        .iter()
        .map(|(name, file)| (name.clone(), evidence::hash(&file.bytes)))
        .collect();
    let verdict = format!(
        "{}{}",
        if comparison.provider.simulated { "simulated " } else { "" },
        report::word(&comparison.verdict)
    );
    let mut document = comparison.document();
    document.0.retain(|block| !matches!(block, Block::Next(..)));
    let summary = report::markdown::render(&document)
        + "\n"
        + &Binding::new(manifest.started, verdict, files, &ledger.tasks).comment()?;
    std::fs::create_dir_all(folder.path("reports"))?;
    store::write_whole(&folder.root.join(&path), summary.as_bytes())?;
    tell(&format!("Saved {path}. Commit it, and `prunecheck audit` will say when it goes stale."));
    Ok(())
}
