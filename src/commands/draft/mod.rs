//! `draft`: the user's own agent writes tasks for the rules, and prunecheck validates and tries them.

mod brief;
mod drafter;
mod result;
mod review;
mod subject;
mod trial;

pub use brief::brief;
pub use result::{Drafted, RuleResult};
pub use subject::Subject;

use crate::commands::author::Draft;
use crate::model::config::{self, EvalFolder};
use crate::model::pack::{self, Packs, Task};
use crate::run::runner::{Caps, Experiment, Observer, Request};
use crate::run::store;
use crate::support::process::Cancel;
use crate::support::yaml::Source;
use anyhow::{Result, bail, ensure};
use drafter::{Drafter, Spent};
use review::Review;

/// The first request, and two that send errors back.
pub const MOST_TURNS: usize = 3;
/// How often each task is tried.
pub const TRIALS: usize = 2;
/// Where a draft that could not be used is left, in the eval folder.
const REJECTED: &str = "reports/runs/rejected-draft";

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
        (MOST_TURNS + TRIALS * self.subject.most_tasks).min(self.caps.samples.unwrap_or(usize::MAX))
    }

    /// The user's packs change only at the very end, and only by new files.
    pub fn run(&self, cancel: &Cancel, observer: Observer) -> Result<Drafted> {
        let (review, answer, spent) = self.have_it_written(cancel, observer)?;
        let mut drafted = Drafted::new(self, &answer, spent);
        let Some(mut packs) = review.packs else {
            if drafted.skips_every_rule() {
                return Ok(drafted);
            }
            bail!("{}", self.rejection(&review, &answer)?);
        };
        drafted.warnings = review.problems;
        drafted.keep_to_the_budget(&mut packs, self.subject.most_tasks);
        trial::try_out(self, &mut packs, &mut drafted, cancel, observer)?;
        self.write(&mut packs, &mut drafted)?;
        Ok(drafted)
    }

    /// Gives the last draft's review, all that the provider answered, and what it spent.
    fn have_it_written(
        &self,
        cancel: &Cancel,
        observer: Observer,
    ) -> Result<(Review, String, Spent)> {
        let drafter = Drafter::new(self, cancel, observer)?;
        let mut last = None;
        let (answer, spent) = drafter.converse(|files, answer| {
            let review = last.insert(Review::of(self, files, cancel));
            let has_nothing_to_write =
                review.is_empty() && result::skips_every_rule(self.subject, answer);
            Some(brief::corrections(self.folder, &review.problems))
                .filter(|_| !review.problems.is_empty() && !has_nothing_to_write)
        })?;
        Ok((last.expect("a conversation that succeeds has a turn"), answer, spent))
    }

    fn experiment_of(&self, tasks: &[Task]) -> Result<Experiment> {
        Ok(Experiment::of_packs(self.folder, &Packs::of_tasks(tasks), &self.request)?.0)
    }

    /// Says why nothing was written, and leaves whatever there was where the user can mend it.
    fn rejection(&self, review: &Review, answer: &str) -> Result<String> {
        let provider = &self.experiment.provider.name;
        if review.is_empty() {
            return Ok(format!(
                "{provider} wrote no pack in {}, so your packs are as they were. It said: {}",
                self.folder.name("packs"),
                crate::support::text::excerpt(answer, 400)
            ));
        }
        store::prepare_runs_folder(&self.folder.path("reports/runs"))?;
        let _ = std::fs::remove_dir_all(self.folder.path(REJECTED));
        for (name, text) in &review.files {
            store::write_new(&self.folder.path(REJECTED).join(name), text)?;
        }
        Ok(format!(
            "{provider}'s draft is still not valid, so your packs are as they were; it is in {}\n\n{}",
            self.folder.name(REJECTED),
            review.problems.join("\n")
        ))
    }

    fn write(&self, packs: &mut [Draft], drafted: &mut Drafted) -> Result<()> {
        let provider = &self.experiment.provider.name;
        let mut tasks = Vec::new();
        for pack in packs.iter_mut().filter(|pack| !pack.tasks.is_empty()) {
            pack.note = format!(
                "Drafted by a model ({provider}), with `prunecheck draft`. Read it before you rely on it."
            );
            pack.prove(self.folder)?;
            let given_name = pack.name.clone();
            store::write_new(
                &self.folder.path(config::FILE),
                &format!("provider: {}\n", crate::support::yaml::scalar(provider)),
            )?;
            drafted.written.extend(pack.write(self.folder)?);
            drafted.rename(&given_name, &pack.name);
            tasks.extend(pack.parse(self.folder)?);
        }
        drafted.count_coverage(self.subject, &tasks)
    }
}
