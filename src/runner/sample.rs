//! One attempt at one task in one arm, from a fresh workspace to a transcript.

use super::Experiment;
use super::conversation::Script;
use super::judge::{self, Court};
use crate::config::EvalFolder;
use crate::instructions::{Arm, Host};
use crate::pack::{Check, Subject, Task, Turn};
use crate::process::{Cancel, End};
use crate::provider::{Attempt, Record};
use crate::sandbox::Sandbox;
use crate::score::Actions;
use crate::transcript::{Act, Ending, Judgement, Placement, Redactor, SAMPLE_DIR, Transcript};
use crate::workspace::{Workspace, Workspaces};
use anyhow::{Result, anyhow};
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// System prompts, by arm and role prompt.
type Prompts = HashMap<(String, Option<String>), Arc<str>>;

/// What every sample of a run shares.
pub struct Bench<'a> {
    pub experiment: &'a Experiment,
    workspaces: Option<Workspaces>,
    prompts: Mutex<Prompts>,
    redactor: Redactor,
    pub cancel: &'a Cancel,
}

impl Experiment {
    fn needs_workspace(&self, task: &Task) -> bool {
        self.provider.traits().works_in_files
            || task.needs_diff()
            || !task.verify_commands().is_empty()
    }

    /// Refuses, naming the fix, if the run needs a sandbox and the machine has none.
    pub fn sandbox(&self, folder: &EvalFolder, allowed: bool) -> Result<Sandbox> {
        let runs_commands = |task: &Task| {
            task.situation.setup.is_some() && self.needs_workspace(task)
                || !task.verify_commands().is_empty()
        };
        let judge_is_confined =
            self.judge.as_ref().is_some_and(|judge| judge.provider.traits().confined);
        if allowed
            && (self.provider.traits().confined
                || judge_is_confined
                || self.tasks.iter().any(runs_commands))
        {
            return Sandbox::on(&folder.config.sandbox, self.code.repo.folders());
        }
        Ok(Sandbox::off(&folder.config.sandbox))
    }
}

impl<'a> Bench<'a> {
    /// Builds the workspaces and runs every `setup`, so that a broken one costs no sample.
    pub fn new(experiment: &'a Experiment, sandbox: Sandbox, cancel: &'a Cancel) -> Result<Self> {
        let traits = experiment.provider.traits();
        let arms: Vec<&Arm> = experiment.manifest.arms.values().collect();
        let tasks: Vec<&Task> =
            experiment.tasks.iter().filter(|task| experiment.needs_workspace(task)).collect();
        let confined = traits.confined || !traits.works_in_files;
        let is_needed = !tasks.is_empty()
            || experiment
                .judge
                .as_ref()
                .is_some_and(|judge| judge.provider.traits().works_in_files);
        let workspaces = is_needed
            .then(|| Workspaces::new(&experiment.code, &arms, sandbox, confined))
            .transpose()?;
        let mut prepared = BTreeSet::new();
        for task in tasks
            .iter()
            .filter(|task| prepared.insert((&task.situation.setup, &task.situation.files)))
        {
            for (arm, pool) in
                arms.iter().flat_map(|arm| workspaces.as_ref().map(|pool| (arm, pool)))
            {
                pool.acquire(arm, task, cancel)?;
            }
        }
        Ok(Self {
            experiment,
            workspaces,
            prompts: Mutex::default(),
            redactor: traits.redactor.clone(),
            cancel,
        })
    }

    /// The always-loaded text, with the list of skills for a model that can open them.
    fn system_prompt(&self, role: &str, arm: &Arm, task: &Task) -> Result<Arc<str>> {
        let Experiment { code, host, provider, .. } = self.experiment;
        let key = (role.to_owned(), task.situation.system.clone());
        let mut prompts = self.prompts.lock().expect("no worker panics");
        if let Some(prompt) = prompts
            .get(&key)
            .cloned()
            .or_else(|| (!provider.traits().takes_system_prompt).then(Arc::default))
        {
            return Ok(prompt);
        }
        let own = key
            .1
            .clone()
            .map(|file| Host::of_file(file, host))
            .transpose()
            .map_err(|why| anyhow!(why))?;
        let loading = arm.over(code).load(own.as_ref().unwrap_or(host))?;
        let mut prompt =
            loading.always.iter().map(|file| &*file.document.text).collect::<Vec<_>>().join("\n");
        prompt
            .truncate(prompt.floor_char_boundary(host.cap.map_or(usize::MAX, |cap| cap as usize)));
        let skills = loading
            .skills
            .iter()
            .filter(|skill| skill.is_listed() && provider.traits().works_in_files);
        let skills: String = skills
            .map(|skill| {
                format!("- {} ({}): {}\n", skill.name, skill.file.seen, skill.description())
            })
            .collect();
        if !skills.is_empty() {
            prompt += &format!("\nSkills. To use one, read its file.\n{skills}");
        }
        Ok(prompts.entry(key).or_insert(prompt.into()).clone())
    }

    /// Gives the transcript and the agent's own stream, free of keys and of this machine's paths.
    pub fn sample(
        &self,
        task: &Task,
        role: &str,
        arm: &Arm,
        seed: u64,
    ) -> Result<(Transcript, String)> {
        let Experiment { provider, config, .. } = self.experiment;
        let pool = self.workspaces.as_ref().filter(|_| self.experiment.needs_workspace(task));
        let workspace = pool.map(|pool| pool.acquire(arm, task, self.cancel)).transpose()?;
        let system = self.system_prompt(role, arm, task)?;
        let attempt = Attempt {
            task: &task.id,
            situation: &task.situation,
            system: &system,
            workspace: workspace.as_ref(),
            seed,
            cancel: self.cancel,
        };
        let mut record = Record::default();
        let (none, placement) = (Default::default(), config.nudges.unwrap_or(Placement::User));
        let nudges = self
            .experiment
            .nudges
            .get(if role.starts_with("keeps-") { "head" } else { role })
            .unwrap_or(&none);
        let script = Script { task, facts: &arm.facts, nudges, placement, court: self.court() };
        record.transcript.ending = script.play(&mut *provider.open(&attempt), &mut record)?;
        record.transcript.seconds = Some(record.seconds());
        let Record { mut transcript, raw, secrets, .. } = record;
        transcript.gap = transcript.gap.or(provider.traits().blind.map(Into::into));
        for event in &mut transcript.events {
            if let (Act::Usage(usage), Some(prices)) = (&mut event.act, &config.prices) {
                usage.cost = prices.cost(usage).or(usage.cost);
            }
        }
        let mut redactor = self.redactor.clone();
        secrets.iter().for_each(|secret| redactor.hide(secret));
        if let Some(workspace) = &workspace {
            redactor.replace(&workspace.place.real.to_string_lossy(), SAMPLE_DIR);
            transcript = redactor.transcript(transcript)?;
            if transcript.ending.cause().is_none() {
                self.inspect(task, workspace, &mut transcript)?;
            }
        }
        drop(workspace);
        let mut transcript = redactor.transcript(transcript)?;
        if let Some(court) = self.court().filter(|_| transcript.ending.cause().is_none()) {
            grade(court, task, &mut transcript)?;
        }
        Ok((transcript, redactor.apply(&String::from_utf8_lossy(&raw)).into_owned()))
    }

    fn court(&self) -> Option<Court<'_>> {
        Some(Court {
            judge: self.experiment.judge.as_ref()?,
            workspaces: self.workspaces.as_ref(),
            cancel: self.cancel,
        })
    }

    /// Records what checks need from the workspace. The diff comes first: `verify` may write too.
    fn inspect(
        &self,
        task: &Task,
        workspace: &Workspace,
        transcript: &mut Transcript,
    ) -> Result<()> {
        let subjects = task.checks.values().flat_map(Check::with_inner).flat_map(Check::subjects);
        let globs = subjects.filter_map(|subject| match subject {
            Subject::Changed { glob, .. } => Some(glob),
            _ => None,
        });
        transcript.changes = Some(workspace.changes(&globs.collect::<Vec<_>>())?);
        let reads = Actions::new(transcript).reads(0..transcript.events.len());
        transcript.resolved =
            workspace.resolve(reads.into_iter().map(|(_, operand)| operand).collect());
        let commands = task.verify_commands();
        if !commands.is_empty() {
            workspace.clear_home()?;
        }
        for command in commands {
            let output = workspace.shell(
                command,
                task.situation.network,
                Duration::from_secs_f64(task.situation.timeout),
                self.cancel,
            )?;
            transcript.verified.insert(
                command.to_owned(),
                if let End::Exited(code) = output.end { code } else { 124 },
            );
        }
        Ok(())
    }
}

/// Puts each rubric to the judge, on the turns that its check looks at, and stores the verdicts.
fn grade(court: Court, task: &Task, transcript: &mut Transcript) -> Result<()> {
    let (turns, mut asked) = (transcript.turns(), BTreeSet::new());
    for outer in task.checks.values() {
        for (rubric, turn) in outer
            .with_inner()
            .into_iter()
            .filter_map(|check| Some((check.rubric()?, check.turn.or(outer.turn))))
        {
            let last = task.situation.turns.len();
            let numbers = match turn {
                None => 0..=0,
                Some(Turn::Number(number)) => number..=number,
                Some(Turn::Last) => last..=last,
                Some(Turn::Each) => 1..=last,
            };
            for number in
                numbers.filter(|number| *number <= turns.len() && asked.insert((rubric, *number)))
            {
                let events = &transcript.events[number
                    .checked_sub(1)
                    .map_or(0..transcript.events.len(), |at| turns[at].clone())];
                let (judgement, cause) =
                    court.grade(rubric, &judge::request(events, &[]), events)?;
                if let Some(cause) = cause.filter(|cause| cause.is_replaced()) {
                    transcript.ending =
                        Ending::error(cause, format!("the judge: {}", judgement.reason));
                    return Ok(());
                }
                transcript.judged.push(Judgement { turn: Some(number), ..judgement });
            }
        }
    }
    Ok(())
}
