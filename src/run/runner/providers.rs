//! Who takes each arm's samples.

use crate::model::config::{EvalFolder, ProviderKind};
use crate::model::instructions::{Arm, Extras};
use crate::sample::provider::Provider;
use crate::statistics::Role;
use crate::support::git::Tree;
use anyhow::{Result, ensure};
use indexmap::IndexMap;
use std::collections::BTreeSet;

pub struct Providers {
    /// It takes every arm's samples, but for base's where `base` does.
    pub head: Provider,
    /// The provider that `--base-provider` named.
    pub base: Option<Provider>,
}

impl Providers {
    /// Makes the providers of these names, each for the arms that it will work in.
    pub(super) fn new(
        folder: &EvalFolder,
        head: &str,
        base: Option<&str>,
        arms: &IndexMap<Role, Arm>,
        code: &Tree,
    ) -> Result<Self> {
        ensure!(
            base != Some(head),
            "base and head would both run with `{head}`; name the other provider with --provider"
        );
        let make = |name: &str, is_bases: bool| {
            let own = arms
                .iter()
                .filter(|(role, _)| is_bases == (base.is_some() && **role == Role::Base));
            let views: Vec<_> = own.map(|(_, arm)| arm.over(code)).collect();
            let (name, config) = folder.provider(Some(name))?;
            Provider::new(folder, name, config, &views)
        };
        Ok(Self { head: make(head, false)?, base: base.map(|name| make(name, true)).transpose()? })
    }

    pub fn of(&self, role: Role) -> &Provider {
        match (role, &self.base) {
            (Role::Base, Some(base)) => base,
            _ => &self.head,
        }
    }

    /// Base's comes first.
    pub fn all(&self) -> impl Iterator<Item = &Provider> {
        self.base.iter().chain([&self.head])
    }

    /// Gives each arm its provider. The arms come with what head's host would load of them.
    pub(super) fn take_on(
        &self,
        arms: &mut IndexMap<Role, Arm>,
        code: &Tree,
        extras: &Extras,
    ) -> Result<()> {
        let paths: BTreeSet<String> =
            arms.values().flat_map(|arm| arm.files.keys().cloned()).collect();
        for (role, arm) in arms {
            let provider = self.of(*role);
            arm.provider = provider.name.clone();
            if provider.host.name != self.head.host.name {
                arm.learn(code, &provider.host, extras, &paths)?;
            }
            // prunecheck writes an API's prompt itself, and adds nothing to it as the model works.
            if let ProviderKind::Api(_) = provider.config.kind {
                arm.facts.scopes.clear();
            }
        }
        Ok(())
    }

    /// "claude", or "old against new".
    pub fn names(&self) -> String {
        self.all().map(|provider| &*provider.name).collect::<Vec<_>>().join(" against ")
    }

    /// Sentences that say who pays. There is none for a provider that has no payer.
    pub fn payers(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        for provider in self.all() {
            let Some(payer) = &provider.profile().payer else { continue };
            sentences.push(match self.base {
                Some(_) => format!("The samples of {} are paid for by {payer}.", provider.name),
                None => format!("Paid for by {payer}."),
            });
        }
        sentences
    }
}
