//! The conversation with the agent that drafts, in a workspace of its own.

use super::{Job, MOST_TURNS, brief};
use crate::model::config::{self, EvalFolder};
use crate::model::instructions::Arm;
use crate::model::pack::Situation;
use crate::model::transcript::{Act, Ending, Transcript};
use crate::run::runner::{Observer, Progress};
use crate::sample::provider::{Attempt, Message, Provider, Recording, Sink};
use crate::sample::workspace::{Needs, Workspace, Workspaces};
use crate::support::process::Cancel;
use crate::support::{path, text};
use anyhow::{Result, bail, ensure};
use std::collections::BTreeMap;

/// For all of its turns together.
const MOST_MODEL_CALLS: u32 = 250;
const MOST_SECONDS: f64 = 3600.0;
const MOST_FILES: usize = 2000;

/// The text of each pack and fixture, by its path in the eval folder.
pub type Files = BTreeMap<String, String>;

#[derive(Debug, Clone, Copy, Default)]
pub struct Spent {
    pub runs: usize,
    pub cost: Option<f64>,
}

pub struct Drafter<'a> {
    job: &'a Job<'a>,
    workspaces: Workspaces,
    situation: Situation,
    brief: String,
    cancel: &'a Cancel,
    observer: Observer<'a>,
}

/// Stops a drafter that has spent all that it may.
struct Purse<'a> {
    provider: &'a Provider,
    most: f64,
}

impl Sink for Purse<'_> {
    fn has_enough(&self, mut so_far: Transcript) -> bool {
        self.provider.complete(&mut so_far);
        so_far.cost().is_some_and(|cost| cost >= self.most)
    }
}

impl<'a> Drafter<'a> {
    pub fn new(job: &'a Job, cancel: &'a Cancel, observer: Observer<'a>) -> Result<Self> {
        observer(Progress::Preparing);
        let experiment = &job.experiment;
        let arms: Vec<&Arm> = experiment.manifest.arms.values().collect();
        let sandbox = experiment.sandbox(job.folder, job.is_sandboxed)?;
        let confined = experiment.provider.profile().confined;
        let needs = Needs { sandbox, confined, at_once: 1, may_add_arms: false, cancel };
        let workspaces = Workspaces::new(&experiment.code, &arms, needs)?;
        let brief = brief::brief(job.folder, job.subject)?;
        // The user's own configuration may hold keys, and `score` needs none of it.
        let files = [(config::FILE, "{}\n"), (brief::FILE, &brief)];
        let situation = Situation {
            files: files.map(|(name, text)| (job.folder.name(name), text.into())).into(),
            max_turns: MOST_MODEL_CALLS,
            timeout: MOST_SECONDS,
            ..Situation::default()
        };
        Ok(Self { job, workspaces, situation, brief, cancel, observer })
    }

    /// Base is its commit and head its working tree, so that `git diff` and `prunecheck score` see both.
    fn workspace(&self) -> Result<Workspace<'_>> {
        let manifest = &self.job.experiment.manifest;
        let committed = manifest.base().unwrap_or(manifest.head());
        let mut workspace = self.workspaces.acquire(committed, &self.situation)?;
        workspace.change_instructions(committed, manifest.head())?;
        workspace.offer_prunecheck()?;
        for dir in ["packs", "fixtures"] {
            std::fs::create_dir_all(workspace.repo().join(self.job.folder.name(dir)))?;
        }
        Ok(workspace)
    }

    /// Sends the brief, and then whatever `review` makes of the files and the answer, while the caps
    /// allow. Gives all the answers.
    pub fn converse(
        &self,
        mut review: impl FnMut(Files, &str) -> Option<String>,
    ) -> Result<(String, Spent)> {
        let provider = &self.job.experiment.provider;
        let caps = &self.job.caps;
        let workspace = self.workspace()?;
        let purse = caps.cost.map(|most| Purse { provider, most });
        let attempt = Attempt {
            task: "draft",
            situation: &self.situation,
            system: "",
            workspace: Some(&workspace),
            seed: self.job.experiment.manifest.seed,
            cancel: self.cancel,
            sink: purse.as_ref().map(|purse| purse as &dyn Sink),
        };
        let mut conversation = provider.open(&attempt);
        let mut recording = Recording::start();
        let mut answers = String::new();
        let mut spent = Spent::default();
        let mut message = self.brief.clone();
        loop {
            (self.observer)(Progress::Drafting { turn: spent.runs + 1 });
            recording.push(Act::User(String::new()), None);
            let first = recording.next_event();
            let ending = conversation.say(&Message::plain(message), &mut recording)?;
            provider.complete(&mut recording.transcript);
            spent = Spent { runs: spent.runs + 1, cost: recording.transcript.cost() };
            ensure!(!self.cancel.is_set(), "it was interrupted, and your packs are as they were");

            let redactor = provider.redactor(&recording);
            let answer =
                Transcript::answer(&recording.transcript.events[first..]).unwrap_or_default().1;
            answers += &format!("{}\n", redactor.apply(&answer));
            let mut files = written(&workspace, self.job.folder)?;
            files.values_mut().for_each(|text| *text = redactor.apply(text).into_owned());
            if let Some(fault) = ending.fault().filter(|_| files.is_empty()) {
                bail!(
                    "{} wrote no pack ({}), so your packs are as they were",
                    provider.name,
                    redactor.apply(&fault.message)
                );
            }
            let may_go_on = ending == Ending::Finished
                && spent.runs < MOST_TURNS.min(caps.samples.unwrap_or(usize::MAX))
                && caps.cost.is_none_or(|most| spent.cost.is_some_and(|cost| cost < most));
            match review(files, &answers).filter(|_| may_go_on) {
                Some(corrections) => message = corrections,
                None => return Ok((answers, spent)),
            }
        }
    }
}

/// The packs and fixtures in a workspace. No link is followed out of it.
fn written(workspace: &Workspace, folder: &EvalFolder) -> Result<Files> {
    let root = workspace.repo().join(&folder.prefix);
    let mut files = Files::new();
    for dir in
        ["packs", "fixtures"].map(|name| root.join(name)).iter().filter(|it| path::is_real(it))
    {
        for entry in walkdir::WalkDir::new(dir).into_iter().flatten() {
            let name = entry.path().strip_prefix(&root)?.to_string_lossy().into_owned();
            if entry.file_type().is_file() && ["yaml", "yml"].contains(&&*path::extension(&name)) {
                files.insert(name.clone(), text::read(entry.path(), &name)?);
                ensure!(files.len() <= MOST_FILES, "the draft has more than {MOST_FILES} files");
            }
        }
    }
    Ok(files)
}
