//! The conversation with the agent that drafts, in a workspace of its own.

use super::review::Review;
use super::saved::{self, Files, Spent, Stage};
use super::{Job, MOST_TURNS, Reader, SavedDraft, brief};
use crate::model::config;
use crate::model::instructions::Arm;
use crate::model::pack::Situation;
use crate::model::transcript::{Act, Ending, Transcript};
use crate::run::runner::{Observer, Progress};
use crate::run::store;
use crate::sample::provider::{Attempt, Message, Provider, Recording, Sink};
use crate::sample::workspace::{Needs, Workspace, Workspaces};
use crate::support::process::Cancel;
use crate::support::redact::Redactor;
use crate::support::{text, yaml};
use anyhow::{Result, bail, ensure};
use serde_json::json;
use serde_yaml::Mapping;

/// For all of its turns together.
const MOST_MODEL_CALLS: u32 = 250;
const MOST_SECONDS: f64 = 3600.0;
/// The keys of the user's configuration that `score` and `try` need. The others may hold secrets.
const SHARED_KEYS: [&str; 5] = ["instructions", "hosts", "ignore", "setup", "path"];

pub struct Drafter<'a> {
    job: &'a Job<'a>,
    workspaces: Workspaces,
    situation: Situation,
    brief: String,
    /// The text of the configuration that the drafter finds.
    configuration: String,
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
        let needs = Needs {
            sandbox,
            setup: experiment.setup.clone(),
            confined,
            at_once: 1,
            may_add_arms: false,
            cancel,
        };
        let workspaces = Workspaces::new(&experiment.code, &arms, needs)?;
        let brief = brief::brief(job.folder, job.subject, Reader::Drafter)?;
        let configuration = configuration(job)?;
        let files = [(config::FILE, &configuration), (brief::FILE, &brief)];
        let situation = Situation {
            files: files.map(|(name, text)| (job.folder.name(name), text.into())).into(),
            max_turns: MOST_MODEL_CALLS,
            timeout: MOST_SECONDS,
            ..Situation::default()
        };
        Ok(Self { job, workspaces, situation, brief, configuration, cancel, observer })
    }

    /// Base is its commit and head its working tree, so that `git diff` and `prunecheck score` see both.
    /// `files` are the draft so far.
    fn workspace(&self, files: &Files) -> Result<Workspace<'_>> {
        let manifest = &self.job.experiment.manifest;
        let committed = manifest.base().unwrap_or(manifest.head());
        let mut workspace = self.workspaces.acquire(committed, &self.situation)?;
        workspace.change_instructions(committed, manifest.head())?;
        workspace.offer_prunecheck()?;
        for dir in ["packs", "fixtures"] {
            std::fs::create_dir_all(workspace.repo().join(self.job.folder.name(dir)))?;
        }
        for (name, text) in files {
            let file = workspace.repo().join(self.job.folder.name(name));
            if !store::write_new(&file, text)? {
                store::write_whole(&file, text.as_bytes())?;
            }
        }
        Ok(workspace)
    }

    /// Sends the brief, and then the errors in the draft for as long as the caps allow. The draft is saved
    /// after each turn. `so_far` is the review of what it holds already.
    pub fn converse(&self, draft: &mut SavedDraft, so_far: &Review) -> Result<Review> {
        let job = self.job;
        let provider = &job.experiment.provider;
        let workspace = self.workspace(&draft.files)?;
        let spent_before = draft.state.spent;
        let purse = job.caps_after(spent_before).cost.map(|most| Purse { provider, most });
        let attempt = Attempt {
            task: "draft",
            situation: &self.situation,
            system: "",
            workspace: Some(&workspace),
            seed: job.experiment.manifest.seed,
            cancel: self.cancel,
            sink: purse.as_ref().map(|purse| purse as &dyn Sink),
        };
        let mut conversation = provider.open(&attempt);
        let mut recording = Recording::start();
        let mut message = self.brief.clone();
        if draft.has_a_pack() {
            message += &brief::resumption(job.folder, so_far.problems());
        }
        let mut turn = 0;
        loop {
            turn += 1;
            (self.observer)(Progress::Drafting { turn });
            recording.push(Act::User(String::new()), None);
            let first = recording.next_event();
            let ending = conversation.say(&Message::plain(message), &mut recording);
            provider.complete(&mut recording.transcript);

            let redactor = provider.redactor(&recording);
            let has_finished = matches!(ending, Ok(Ending::Finished)) && !self.cancel.is_set();
            if has_finished {
                draft.state.stage = Stage::Written;
            }
            draft.state.spent =
                spent_before + Spent { runs: turn, cost: recording.transcript.cost() };
            draft.save(self.written(&workspace, &redactor)?)?;
            ensure!(!self.cancel.is_set(), "it was interrupted");
            if let Some(fault) = ending?.fault() {
                bail!(
                    "{} could not finish the draft: {}",
                    provider.name,
                    redactor.apply(&fault.message)
                );
            }

            let review = Review::of(job, &draft.files, self.cancel);
            let may_go_on =
                has_finished && turn < MOST_TURNS && job.can_pay_after(draft.state.spent);
            if may_go_on && !review.problems().is_empty() {
                message = brief::corrections(job.folder, review.problems());
                continue;
            }
            let answer = Transcript::answer(&recording.transcript.events[first..]);
            ensure!(
                draft.has_a_pack(),
                "{} wrote no pack in {}. It said: {}",
                provider.name,
                job.folder.name("packs"),
                text::excerpt(&redactor.apply(&answer.unwrap_or_default().1), 400)
            );
            return Ok(review);
        }
    }

    /// What the drafter has written in its workspace, without any secret.
    fn written(&self, workspace: &Workspace, redactor: &Redactor) -> Result<Files> {
        let mut files = saved::read_files(&workspace.repo().join(&self.job.folder.prefix))?;
        files.retain(|name, text| name != config::FILE || *text != self.configuration);
        for text in files.values_mut() {
            *text = redactor.apply(text).into_owned();
        }
        Ok(files)
    }
}

/// A configuration with which `score` and `try` work in the drafter's workspace as they do for the user.
fn configuration(job: &Job) -> Result<String> {
    let mut keys: Mapping = job.folder.source.parse::<Option<_>>()?.unwrap_or_default();
    keys.retain(|key, _| key.as_str().is_some_and(|key| SHARED_KEYS.contains(&key)));
    let variables = &job.folder.config.sandbox.env;
    if !variables.is_empty() {
        keys.insert("sandbox".into(), serde_yaml::to_value(json!({ "env": variables.0 }))?);
    }
    // This provider is never started. It only tells `score` whose rules to count.
    let mut provider = json!({ "command": ["false"] });
    if let Some(host) = job.subject.host.as_ref().filter(|host| !host.is_generic()) {
        provider["host"] = host.name.clone().into();
    }
    keys.insert("providers".into(), serde_yaml::to_value(json!({ "agent": provider }))?);
    Ok(Redactor::of_environment().apply(&yaml::to_string(&keys)?).into_owned())
}
