//! Joins the shards of one run into a run of its own, which can be reported on and resumed.

use super::{Fingerprint, Run, run_folder};
use crate::model::config::EvalFolder;
use crate::statistics::{Status, Stop};
use crate::support::text;
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeSet;

impl Run {
    /// Merging the same shards again gives the same stored run, with whatever was added to it since.
    pub fn merge(folder: &EvalFolder, mut shards: Vec<Self>) -> Result<Self> {
        shards.sort_by_key(|run| run.manifest.plan.shard.map(|shard| shard.index));
        let stop = check_shards(folder, &shards)?;
        let latest_start = shards.iter().map(|run| run.manifest.started).max().unwrap_or_default();
        let started = latest_start + jiff::SignedDuration::from_millis(1);
        let dir = run_folder(folder, started, &format!("merged-{}", &key(&shards)?[..6]));
        if dir.exists() {
            return Self::open(&dir)?.with_instructions();
        }

        let mut manifest = shards[0].manifest.clone();
        manifest.plan.shard = None;
        manifest.started = started;
        manifest.status = Status::Stopped(stop);
        manifest.conclusion = None;
        manifest.set_aside.clear();
        let (run, _) = Self::create_at(dir, manifest, |run, writer| {
            for shard in &shards {
                let before = writer.count();
                run.set_aside.extend(shard.manifest.set_aside.iter().map(|number| before + number));
                shard.copy_samples(writer)?;
            }
            Ok(())
        })?;
        Ok(run)
    }
}

/// Refuses runs that are not distinct shards of one. Says which shards are missing.
fn check_shards(folder: &EvalFolder, runs: &[Run]) -> Result<Stop> {
    let expected = Fingerprint::of(&runs[0].manifest);
    let mut indices = BTreeSet::new();
    let mut count = 0;
    for run in runs {
        let name = run.name(folder);
        let shard = run.manifest.plan.shard.with_context(|| {
            format!(
                "{name} is no shard, and separate runs are never mixed; report on one at a time"
            )
        })?;
        if let Some(difference) = expected.differences(&Fingerprint::of(&run.manifest)).first() {
            bail!(
                "{name} and {} are not shards of one run: they differ in {}",
                runs[0].name(folder),
                difference.part()
            );
        }
        ensure!(
            indices.insert(shard.index),
            "shard {} of {} is given twice; leave one out",
            shard.index,
            shard.count
        );
        count = shard.count;
    }
    Ok(Stop::Merged {
        missing: (1..=count).filter(|index| !indices.contains(index)).collect(),
        count,
    })
}

/// Tells this set of shards, as they now stand, from any other.
fn key(shards: &[Run]) -> Result<String> {
    let mut parts = Vec::new();
    for run in shards {
        parts.push((run.manifest.started, run.samples_bytes()?));
    }
    Ok(text::digest(serde_json::to_vec(&parts)?))
}
