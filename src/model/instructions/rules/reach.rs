//! Which hosts reach each document, so that a rule survives only where its own readers find it.

use crate::model::instructions::{Host, Instructions, Loaded, Loading};
use crate::support::path::Glob;
use anyhow::Result;
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};

/// One side of a change: a tree, and what each host loads of it.
pub struct Side<'a> {
    pub view: &'a Instructions,
    pub hosts: &'a [Host],
    pub loadings: &'a [Loading],
    /// Files that the user says are instructions, whatever loads them.
    pub globs: &'a [Glob],
    /// Saved reports, which quote rules and give them to no agent.
    pub reports: &'a [String],
}

/// Hosts, by their positions in a side's list.
pub type Hosts = BTreeSet<usize>;

#[derive(Default)]
pub struct Reach {
    /// For each real path, the hosts that load it or are sent to it.
    pub reached: BTreeMap<String, Hosts>,
    /// The same for those that a host opens by itself.
    pub loaded: BTreeMap<String, Hosts>,
}

impl Side<'_> {
    /// The hosts that the repository has files for. Nearly every host falls back on another's file,
    /// which is no sign that anyone uses it, so each file speaks for the first host that loads it.
    pub(super) fn hosts_in_use(&self) -> Hosts {
        let mut order: Vec<usize> = (0..self.hosts.len()).collect();
        // AGENTS.md is Codex's own file, and only a fallback for the others.
        order.sort_by_key(|host| self.hosts[*host].name != "codex");
        let mut spoken_for = BTreeSet::new();
        let mut in_use = Hosts::new();
        for host in order {
            for file in self.loadings[host].files() {
                if spoken_for.insert(&file.seen) {
                    in_use.insert(host);
                }
            }
        }
        in_use
    }

    /// One more host, after the last, stands for whatever is given the files that the user names.
    pub(super) fn reach(&self, hosts: &Hosts) -> Result<Reach> {
        let named = self.globs.iter().flat_map(|glob| self.view.matching(glob));
        let named: Vec<Loaded> = named.map(|name| Loaded::at(&name, Default::default())).collect();
        let starts = |host: usize| -> Vec<&Loaded> {
            let own = self.loadings.get(host).into_iter().flat_map(Loading::files);
            own.chain(&named).collect()
        };
        let hosts: Vec<usize> = hosts.iter().copied().chain([self.hosts.len()]).collect();
        let routes = hosts.par_iter().map(|host| self.view.routes(starts(*host)));
        let mut reach = Reach::default();
        for (host, routes) in hosts.iter().zip(routes.collect::<Result<Vec<_>>>()?) {
            for name in routes.into_keys() {
                reach.reached.entry(name).or_default().insert(*host);
            }
            for file in starts(*host) {
                reach.loaded.entry(file.path.clone()).or_default().insert(*host);
            }
        }
        Ok(reach)
    }
}
