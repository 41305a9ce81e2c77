//! The system prompt of an `api` provider: an arm's always-loaded text, and its list of skills.

use super::Experiment;
use crate::model::instructions::{Arm, Host};
use crate::statistics::Role;
use anyhow::{Result, anyhow};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

/// An arm, and the role prompt that a task names, if it does.
type Key = (Role, Option<String>);

/// Each is put together once.
#[derive(Default)]
pub struct SystemPrompts(Mutex<HashMap<Key, Arc<str>>>);

impl SystemPrompts {
    /// Empty for a provider that loads the instructions itself.
    pub fn get(
        &self,
        experiment: &Experiment,
        role: Role,
        arm: &Arm,
        role_prompt: Option<&String>,
    ) -> Result<Arc<str>> {
        if !experiment.providers.of(role).profile().takes_system_prompt {
            return Ok(Arc::default());
        }
        let key = (role, role_prompt.cloned());
        let mut prompts = self.0.lock().expect("no worker panics");
        if !prompts.contains_key(&key) {
            prompts.insert(key.clone(), compose(experiment, role, arm, role_prompt)?.into());
        }
        Ok(prompts[&key].clone())
    }
}

fn compose(
    experiment: &Experiment,
    role: Role,
    arm: &Arm,
    role_prompt: Option<&String>,
) -> Result<String> {
    let provider = experiment.providers.of(role);
    let host = match role_prompt {
        Some(file) => Host::of_file(file.clone(), &provider.host).map_err(|why| anyhow!(why))?,
        None => provider.host.clone(),
    };
    let view = arm.over(&experiment.code);
    let loading = view.load(&host)?;
    let texts: Vec<_> = loading.always.iter().map(|file| file.text()).collect();
    let mut prompt = texts.join("\n");
    if let Some(cap) = view.cap(&host) {
        prompt.truncate(prompt.floor_char_boundary(cap as usize));
    }

    let mut skills = String::new();
    for skill in loading.skills.iter().filter(|skill| skill.is_listed_by(&host)) {
        skills += &format!("- {} ({}): {}\n", skill.name, skill.file.seen, skill.description());
    }
    // A model with no tools could open none of them.
    if provider.profile().works_in_files && !skills.is_empty() {
        prompt += &format!("\nSkills. To use one, read its file.\n{skills}");
    }
    Ok(prompt)
}
