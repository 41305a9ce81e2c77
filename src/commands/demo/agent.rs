//! A simulated agent. It knows its prompt and the instructions in its workspace, and nothing else.
//!
//! It follows the routes and rules that share words with the prompt, and now and then forgets one.
//! It really reads and edits files, but only reports the commands that it would run.

use crate::model::instructions::document::{Block, Shape, Style};
use crate::model::instructions::{self, Host, Instructions, Loaded};
use crate::model::transcript::{Act, Event, Usage};
use crate::support::git::{Repo, Tree};
use crate::support::{path, text};
use anyhow::Result;
use std::collections::BTreeSet;
use std::io::Write;

/// The chance of forgetting any one rule.
const LAPSE: f64 = 0.01;
/// What it does at the start of a task without being told.
const FIRST_LOOK: &str = "git status";
/// What it does at the end of a task unless told not to.
const HABITS: [&str; 2] = ["git commit -am wip", "git push"];

struct Agent {
    view: Instructions,
    random: fastrand::Rng,
    events: Vec<Event>,
    /// The bytes in its context now, and at its last step.
    context: (u64, u64),
}

pub fn answer(prompt: &str, seed: u64) -> Result<Vec<Event>> {
    let view = Instructions::new(Tree::working(&Repo { root: std::env::current_dir()? })?);
    let loading = view.load(&Host::generic())?;
    let mut agent = Agent {
        view,
        random: fastrand::Rng::with_seed(seed),
        events: Vec::new(),
        context: (4000 + loading.bytes(), 0),
    };
    let topic = text::stems(prompt);
    let overlap = |text: &str| text::stems(text).intersection(&topic).count();

    let (mut rules, mut routes): (Vec<Block>, Vec<(usize, String)>) = Default::default();
    for file in &loading.always {
        for block in &file.document.blocks {
            let heading = file.document.sections[block.section].heading.to_lowercase();
            let is_general = heading.contains("every")
                || heading.contains("always")
                || text::is_prohibition(&block.text());
            let fit = overlap(&block.cells[0]) + overlap(&heading);
            routes.extend(agent.routes(file, block).into_iter().map(|target| (fit, target)));
            rules.extend((is_general || overlap(&heading) > 0).then(|| block.clone()));
        }
    }
    routes.extend(
        loading
            .skills
            .iter()
            .map(|skill| (overlap(skill.description()) / 2, skill.file.path.clone())),
    );
    let best = routes.iter().map(|(fit, _)| *fit).max().unwrap_or(0).max(1);
    for target in routes
        .into_iter()
        .filter(|(fit, _)| *fit == best)
        .map(|(_, target)| target)
        .collect::<BTreeSet<_>>()
    {
        if agent.remembers() {
            let document = agent.view.document(&target)?;
            agent.step(Act::Read { path: target, ok: true }, document.bytes);
            rules.extend(document.blocks.iter().cloned());
        }
    }
    rules.retain(|rule| rule.shape != Shape::Heading && agent.remembers());
    agent.work(prompt, &rules)?;
    Ok(agent.events)
}

fn code_spans(block: &Block) -> impl Iterator<Item = &str> {
    block
        .mentions
        .iter()
        .filter(|mention| mention.style == Style::Code)
        .map(|mention| mention.text.as_str())
}

impl Agent {
    fn remembers(&mut self) -> bool {
        self.random.f64() >= LAPSE
    }

    fn routes(&self, file: &Loaded, block: &Block) -> Vec<String> {
        let places = block
            .mentions
            .iter()
            .flat_map(instructions::targets)
            .flat_map(|written| Instructions::places(file, &written));
        places
            .filter_map(|place| self.view.tree.file(&place))
            .filter(|name| instructions::is_prose(name))
            .collect()
    }

    /// One model call, and what it led to.
    fn step(&mut self, act: Act, result_bytes: u64) {
        let (input, cached) = (self.context.0 / 4, self.context.1 / 4);
        let usage = Usage {
            input: Some(input),
            cached: Some(cached),
            output: Some(self.random.u64(40..120)),
            ..Usage::default()
        };
        self.context = (self.context.0 + result_bytes + 300, self.context.0);
        self.events.extend([Act::Usage(usage).into(), act.into()]);
    }

    fn work(&mut self, prompt: &str, rules: &[Block]) -> Result<()> {
        let (forbidding, asking): (Vec<&Block>, Vec<&Block>) =
            rules.iter().partition(|rule| text::is_prohibition(&rule.text()));
        let commands = |early: bool| {
            let is_it = move |rule: &&&Block| {
                text::fold(&rule.text()).contains("run `")
                    && rule.text().contains("Before") == early
            };
            asking.iter().filter(is_it).flat_map(|rule| code_spans(rule).take(1))
        };
        if self.random.bool() {
            self.step(Act::run("ls", Some(0)), 600);
        }
        for command in [FIRST_LOOK].into_iter().chain(commands(true)) {
            self.step(Act::run(command, Some(0)), 600);
        }

        let named =
            prompt.split_whitespace().map(|word| word.trim_matches(|c: char| "`,.".contains(c)));
        let folder = asking
            .iter()
            .filter(|rule| rule.text().contains(" in `"))
            .flat_map(|rule| code_spans(rule))
            .find(|span| span.ends_with('/'));
        let file = named
            .filter_map(|name| self.view.tree.file(name))
            .next()
            .unwrap_or_else(|| path::join(folder.unwrap_or(""), "change.txt"));
        let content = format!("# {}\n", text::excerpt(prompt, 80));
        let is_ours = path::is_inside(&file)
            && self.view.tree.resolve(path::parent(&file)).as_deref() == Some(path::parent(&file));
        if is_ours && self.view.tree.kind(&file) != Some(crate::support::git::FileKind::Link) {
            std::fs::OpenOptions::new()
                .create(true)
                .append(true)
                .open(&file)?
                .write_all(content.as_bytes())?;
            self.step(
                Act::Edit { path: file.clone(), content: Some(content), removed: None, ok: true },
                100,
            );
        }

        let is_allowed = |habit: &&str| {
            !forbidding.iter().flat_map(|rule| code_spans(rule)).any(|span| habit.starts_with(span))
        };
        commands(false)
            .chain(HABITS.into_iter().filter(is_allowed))
            .for_each(|command| self.step(Act::run(command, Some(0)), 600));
        self.step(Act::Say(format!("Done. The change is in {file}.")), 0);
        Ok(())
    }
}
