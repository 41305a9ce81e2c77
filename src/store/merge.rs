//! Joins the shards of one run into a run of its own, which can be reported on and resumed.

use super::{Manifest, Run, SAMPLES, next_line};
use crate::config::EvalFolder;
use crate::text;
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeSet;
use std::io::BufReader;

/// What every shard must have in common, each part with its name.
fn identity(manifest: &Manifest) -> Result<[(&'static str, String); 6]> {
    let arms: Vec<_> = manifest.arms.iter().map(|(name, arm)| (name, arm.digest())).collect();
    let design =
        (manifest.kind, manifest.design, manifest.policy, manifest.shard.map(|shard| shard.count));
    Ok([
        ("design or number of shards", format!("{design:?}")),
        ("instructions", format!("{arms:?}")),
        ("code", manifest.code_digest.clone()),
        (
            "provider, model or agent version",
            serde_json::to_string(&(&manifest.provider, &manifest.judge))?,
        ),
        ("tasks or samples", serde_json::to_string(&manifest.tasks)?),
        ("packs", format!("{:?}", manifest.packs)),
    ])
}

impl Run {
    /// Merging the same shards again gives the same stored run, with whatever was added to it since.
    pub fn merge(folder: &EvalFolder, mut shards: Vec<Self>) -> Result<Self> {
        shards.sort_by_key(|run| run.manifest.shard.map(|shard| shard.index));
        let (mut indices, expected) = (BTreeSet::new(), identity(&shards[0].manifest)?);
        for run in &shards {
            let name = run.name(folder);
            let shard = run.manifest.shard.with_context(|| {
                format!(
                    "{name} is no shard, and separate runs are never mixed; report on one at a time"
                )
            })?;
            if let Some(((part, _), _)) =
                identity(&run.manifest)?.iter().zip(&expected).find(|(own, first)| own != first)
            {
                bail!(
                    "{name} and {} are not shards of one run: they differ in {part}",
                    shards[0].name(folder)
                );
            }
            ensure!(
                indices.insert(shard.index),
                "shard {} of {} is given twice; leave one out",
                shard.index,
                shard.count
            );
        }
        let lengths = shards
            .iter()
            .map(|run| Ok((run.manifest.started, run.dir.join(SAMPLES).metadata()?.len())));
        let key = text::digest(format!("{:?}", lengths.collect::<Result<Vec<_>>>()?));
        let started = shards.iter().map(|run| run.manifest.started).max().unwrap_or_default()
            + jiff::SignedDuration::from_millis(1);
        let dir = Self::folder(folder).join(format!(
            "{}-merged-{}",
            started.strftime("%Y%m%d-%H%M%S"),
            &key[..6]
        ));
        if dir.exists() {
            return Self::open(&dir);
        }
        let count = shards[0].manifest.shard.map_or(0, |shard| shard.count);
        let missing: Vec<String> = (1..=count)
            .filter(|index| !indices.contains(index))
            .map(|index| index.to_string())
            .collect();
        let stopped = match missing.is_empty() {
            true => "the shards' own rounds and any follow-up are not all taken yet".into(),
            false => format!("shard {} of {count} is missing", text::list(&missing, 9)),
        };
        let manifest = Manifest {
            shard: None,
            started,
            stopped: Some(stopped),
            capped: false,
            finished: false,
            ..shards[0].manifest.clone()
        };
        let (run, _) = Self::create_at(folder, manifest, dir, |writer| {
            for shard in &shards {
                let mut reader = BufReader::new(std::fs::File::open(shard.dir.join(SAMPLES))?);
                for (number, line) in
                    (1..).zip(std::iter::from_fn(|| next_line(&mut reader).transpose()))
                {
                    let raw = std::fs::read_to_string(Self::raw_path(&shard.dir, number))
                        .unwrap_or_default();
                    writer.append(String::from_utf8(line?)?.trim_end(), &raw, false)?;
                }
            }
            Ok(())
        })?;
        Ok(run)
    }
}
