//! `draft`: the user's own agent writes tasks for the rules, and prunecheck validates and tries them.

mod brief;
mod delivery;
mod drafter;
mod result;
mod review;
mod saved;
mod subject;
mod trial;

pub use brief::{Reader, brief};
pub use result::{Drafted, RuleResult, SetupOffer, SetupPlace};
pub use saved::SavedDraft;
pub use subject::{Commission, Subject};

use crate::model::config::{EvalFolder, RepositorySetup};
use crate::model::pack::{self, Packs, Task};
use crate::run::runner::{Caps, Experiment, Observer, Request};
use crate::support::process::Cancel;
use crate::support::yaml::Source;
use anyhow::{Result, anyhow, bail, ensure};
use drafter::Drafter;
use review::{Review, ValidDraft};
use saved::{Spent, Stage};

/// The first request, and two that send errors back.
pub const MOST_TURNS: usize = 3;
/// How often each task is tried.
pub const TRIALS: usize = 2;

/// Everything that drafting needs, put together before anything is spent.
pub struct Job<'a> {
    folder: &'a EvalFolder,
    subject: &'a Subject,
    request: Request,
    /// The provider, the arms and the code. Its one task stands for those that are to come.
    pub experiment: Experiment,
    caps: Caps,
    is_sandboxed: bool,
}

impl<'a> Job<'a> {
    pub fn new(
        folder: &'a EvalFolder,
        subject: &'a Subject,
        request: Request,
        caps: Caps,
        is_sandboxed: bool,
    ) -> Result<Self> {
        let text = "tasks: [{ id: draft, prompt: Draft., checks: { done: { says: done } } }]";
        let stand_in = pack::parse(Source { name: "draft.yaml".into(), text: text.into() })?;
        let (experiment, _) = Experiment::of_packs(folder, &Packs::of_tasks(&stand_in), &request)?;
        ensure!(
            experiment.provider.profile().works_in_files,
            "{} cannot write files, so it cannot draft; choose an agent, remove its `tools: false`, or paste \
             `prunecheck draft --brief` into any agent",
            experiment.provider.name
        );
        experiment.check_caps(&caps)?;
        experiment.sandbox(folder, is_sandboxed)?;
        Ok(Self { folder, subject, request, experiment, caps, is_sandboxed })
    }

    /// The most times that the provider is started.
    pub fn most_runs(&self) -> usize {
        let most = MOST_TURNS + TRIALS * self.subject.commission.most_tasks;
        most.min(self.caps.samples.unwrap_or(usize::MAX))
    }

    /// Takes a draft from wherever it stands to the user's packs. Those change only at the very end, and
    /// only by new files.
    pub fn run(
        &self,
        mut draft: SavedDraft,
        cancel: &Cancel,
        observer: Observer,
    ) -> Result<Drafted> {
        self.carry_on(&mut draft, cancel, observer).map_err(|error| {
            if draft.has_a_pack() {
                anyhow!("{error:#}\n\nYour packs are as they were. {}", draft.way_back())
            } else {
                draft.discard();
                anyhow!("{error:#}\n\nYour packs are as they were.")
            }
        })
    }

    fn carry_on(
        &self,
        draft: &mut SavedDraft,
        cancel: &Cancel,
        observer: Observer,
    ) -> Result<Drafted> {
        let mut valid = self.have_it_written(draft, cancel, observer)?;
        let mut drafted = Drafted::new(self);
        drafted.warnings = std::mem::take(&mut valid.problems);
        let whole = valid.packs.clone();
        drafted.keep_to_the_budget(&mut valid.packs, self.subject.commission.most_tasks);
        trial::try_out(self, &mut valid, draft, &mut drafted, cancel, observer)?;
        delivery::deliver(self, valid, whole, draft, &mut drafted)?;
        Ok(drafted)
    }

    /// Starts the drafter, unless the draft is finished and valid already.
    fn have_it_written(
        &self,
        draft: &mut SavedDraft,
        cancel: &Cancel,
        observer: Observer,
    ) -> Result<ValidDraft> {
        let mut review = Review::of(self, &draft.files, cancel);
        let needs_the_drafter =
            draft.state.stage == Stage::Writing || matches!(review, Review::Invalid(_));
        if needs_the_drafter && self.can_pay_after(draft.state.spent) {
            review = Drafter::new(self, cancel, observer)?.converse(draft, &review)?;
        }
        cancel.check()?;
        match review {
            Review::Valid(valid) => Ok(valid),
            Review::Invalid(why) => {
                bail!("{}'s draft is still not valid: {why}", self.experiment.provider.name)
            }
        }
    }

    /// What the caps leave once this has been spent.
    fn caps_after(&self, spent: Spent) -> Caps {
        // A provider that has run and named no cost may have spent it all.
        let unknown = |most: f64| if spent.runs == 0 { 0.0 } else { most };
        Caps {
            samples: self.caps.samples.map(|most| most.saturating_sub(spent.runs)),
            cost: self.caps.cost.map(|most| most - spent.cost.unwrap_or(unknown(most))),
            ..self.caps.clone()
        }
    }

    fn can_pay_after(&self, spent: Spent) -> bool {
        let left = self.caps_after(spent);
        left.samples != Some(0) && left.cost.is_none_or(|dollars| dollars > 0.0)
    }

    /// `offered` is the `setup` that the drafter chose, if it chose one.
    fn experiment_of(
        &self,
        tasks: &[Task],
        offered: Option<&RepositorySetup>,
    ) -> Result<Experiment> {
        let (mut experiment, _) =
            Experiment::of_packs(self.folder, &Packs::of_tasks(tasks), &self.request)?;
        if let Some(setup) = offered {
            experiment.use_setup(self.folder, setup.clone());
        }
        Ok(experiment)
    }
}
