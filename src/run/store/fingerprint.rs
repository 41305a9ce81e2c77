//! Is it the same experiment? Resuming, merging, history and saved evidence all ask it here.

use super::{Manifest, RunKind};
use crate::model::config::ProviderRecord;
use crate::model::instructions::{Arm, Revision};
use crate::statistics::Design;
use crate::support::text;
use std::collections::{BTreeMap, BTreeSet};

/// A hash of each file's text, by its path.
pub type FileHashes = BTreeMap<String, String>;

/// The same whatever a checkout does to line endings.
pub fn hash_of_text(bytes: &[u8]) -> String {
    text::digest(text::lossy(bytes))[..12].to_owned()
}

#[derive(Debug, Clone)]
pub struct Fingerprint {
    pub base: Option<InstructionSet>,
    pub head: InstructionSet,
    pub code: String,
    pub provider: ProviderRecord,
    pub judge: Option<ProviderRecord>,
    /// A digest of the settings `sandbox`, `setup` and `path`, where the run recorded one.
    pub sandbox: Option<String>,
    /// Each task's name, with a digest of its situation.
    pub tasks: BTreeMap<String, String>,
    pub packs: FileHashes,
    sampling: Sampling,
}

#[derive(Debug, Clone)]
pub struct InstructionSet {
    pub files: FileHashes,
    revision: Revision,
}

#[derive(Debug, Clone, PartialEq)]
struct Sampling {
    kind: RunKind,
    design: Design,
    margin: Option<f64>,
    stops_early: bool,
    policy: u32,
    control: bool,
    shards: Option<usize>,
    rounds: Vec<u32>,
}

/// One way in which two experiments differ.
#[derive(Debug, Clone, PartialEq)]
pub enum Difference {
    Sampling,
    Base,
    Head,
    Code,
    Provider,
    /// One of the provider's keys, such as `model`.
    Setting(String),
    AgentVersion {
        was: String,
        now: String,
    },
    Judge,
    Sandbox,
    /// These were added or removed, or have another prompt or set-up.
    Tasks(Vec<String>),
    /// The packs' text, and so perhaps their checks.
    Packs,
}

impl InstructionSet {
    /// An arm's own instructions, less the files that only the other arm's lead to.
    pub fn of(arm: &Arm) -> Self {
        let own = arm.files.iter().filter(|(name, _)| !arm.borrowed.contains(*name));
        Self {
            files: own.map(|(name, file)| (name.clone(), hash_of_text(&file.bytes))).collect(),
            revision: arm.origin.revision.clone(),
        }
    }
}

impl PartialEq for InstructionSet {
    fn eq(&self, other: &Self) -> bool {
        let is_same_commit =
            matches!(self.revision, Revision::Commit(_)) && self.revision == other.revision;
        is_same_commit || self.files == other.files
    }
}

impl Fingerprint {
    /// The run must have its instructions loaded.
    pub fn of(manifest: &Manifest) -> Self {
        let plan = &manifest.plan;
        let packs = manifest.packs.iter();
        Self {
            base: manifest.base().map(InstructionSet::of),
            head: InstructionSet::of(manifest.head()),
            code: manifest.code_digest.clone(),
            provider: manifest.provider().clone(),
            judge: manifest.judge.clone(),
            sandbox: manifest.sandbox.clone(),
            tasks: manifest
                .tasks
                .values()
                .map(|task| (task.name.clone(), task.situation.clone()))
                .collect(),
            packs: packs
                .map(|(name, text)| (name.clone(), hash_of_text(text.as_bytes())))
                .collect(),
            sampling: Sampling {
                kind: manifest.kind,
                design: plan.design,
                margin: plan.margin,
                stops_early: manifest.stops_early,
                policy: plan.policy,
                control: plan.control,
                shards: plan.shard.map(|shard| shard.count),
                rounds: plan.tasks.values().map(|task| task.rounds).collect(),
            },
        }
    }

    /// Whether both compare the same two versions of the instructions.
    pub fn has_the_arms_of(&self, other: &Self) -> bool {
        self.base == other.base && self.head == other.head
    }

    /// Every way in which `now` differs from this.
    pub fn differences(&self, now: &Self) -> Vec<Difference> {
        let changed_tasks = differing_keys(self.tasks.iter(), now.tasks.iter());
        let sandboxes = self.sandbox.as_ref().zip(now.sandbox.as_ref());
        let parts = [
            (self.base != now.base, Difference::Base),
            (self.head != now.head, Difference::Head),
            (!changed_tasks.is_empty(), Difference::Tasks(changed_tasks)),
            (self.sampling != now.sampling, Difference::Sampling),
            (self.code != now.code, Difference::Code),
            (self.judge != now.judge, Difference::Judge),
            (sandboxes.is_some_and(|(was, now)| was != now), Difference::Sandbox),
            (self.packs != now.packs, Difference::Packs),
        ];
        let mut differences: Vec<Difference> =
            parts.into_iter().filter(|(differs, _)| *differs).map(|(_, part)| part).collect();
        differences.extend(self.provider.differences(&now.provider));
        differences
    }
}

impl ProviderRecord {
    pub fn differences(&self, now: &Self) -> Vec<Difference> {
        let mut differences = Vec::new();
        if self.name != now.name {
            differences.push(Difference::Provider);
        }
        let settings = differing_keys(self.settings.iter(), now.settings.iter());
        differences.extend(settings.into_iter().map(Difference::Setting));
        if self.version != now.version {
            let [was, now] = [self, now].map(|it| it.version.clone().unwrap_or_default());
            differences.push(Difference::AgentVersion { was, now });
        }
        differences
    }
}

/// The keys that only one side has, or that have different values.
fn differing_keys<'a, V: PartialEq + 'a>(
    was: impl Iterator<Item = (&'a String, &'a V)>,
    now: impl Iterator<Item = (&'a String, &'a V)>,
) -> Vec<String> {
    let was: BTreeMap<_, _> = was.collect();
    let now: BTreeMap<_, _> = now.collect();
    let keys: BTreeSet<&String> = was.keys().chain(now.keys()).copied().collect();
    keys.into_iter().filter(|key| was.get(key) != now.get(key)).cloned().collect()
}

impl Difference {
    /// As in "they differ in ...".
    pub fn part(&self) -> &'static str {
        match self {
            Self::Sampling => "design, samples or number of shards",
            Self::Base | Self::Head => "instructions",
            Self::Code => "code",
            Self::Provider | Self::Setting(_) | Self::AgentVersion { .. } | Self::Judge => {
                "provider, model or agent version"
            }
            Self::Sandbox => "settings under `sandbox`, `setup` or `path`",
            Self::Tasks(_) => "tasks",
            Self::Packs => "packs",
        }
    }

    pub fn is_model(&self) -> bool {
        matches!(self, Self::Setting(key) if key == "model")
    }
}
