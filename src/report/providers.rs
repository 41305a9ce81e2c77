//! What a comparison of two providers adds to its report: the rules that the new one drops or gains, and
//! what each provider costs.

use super::rules::quoted;
use super::{Document, Table, amount, cell};
use crate::run::results::{Comparison, ProviderResult, TaskResult};
use crate::support::text::{self, count};

const MOST_RULES: usize = 30;

impl Comparison {
    /// A line for each rule that has one of the checks which `picked` gives of a task.
    fn rules_of(&self, picked: impl Fn(&TaskResult) -> &Vec<String>) -> Vec<String> {
        let mut counts = Vec::new();
        for task in &self.tasks {
            for check in task.checks.iter().filter(|check| picked(task).contains(&check.name)) {
                let name = format!("{}/{}", task.name(), check.name);
                let passes = format!("{name} went from {} to {}", cell(check.base), check.head);
                counts.push((name, passes));
            }
        }
        let mut lines = Vec::new();
        for rule in self.rules.all() {
            let own = counts.iter().filter(|(name, _)| rule.checks.contains(name));
            let passes = text::list(own.map(|(_, passes)| passes), 3);
            if !passes.is_empty() {
                lines.push(format!("{}: {passes}.", quoted(&rule.rule)));
            }
        }
        lines
    }

    fn dropped_and_gained(&self) -> [Vec<String>; 2] {
        [self.rules_of(|task| &task.regressed), self.rules_of(|task| &task.improved)]
    }

    /// "Against old, new is confirmed to drop 2 rules and to gain 1."
    pub(super) fn finding_on_providers(&self, old: &ProviderResult) -> String {
        let [dropped, gained] = self.dropped_and_gained().map(|rules| rules.len());
        format!(
            "Against {}, {} is confirmed to drop {} and to gain {gained}.",
            old.name,
            self.provider.name,
            count(dropped, "rule")
        )
    }

    /// Adds nothing to a comparison that has one provider.
    pub(super) fn add_providers(&self, document: &mut Document) {
        let Some(old) = &self.base_provider else { return };
        let new = &self.provider;
        let [dropped, gained] = self.dropped_and_gained();
        document.bullets(&format!("Rules that {} drops", new.name), dropped, MOST_RULES);
        document.bullets(&format!("Rules that {} gains", new.name), gained, MOST_RULES);

        let rows = [("base", old), ("head", new)].map(|(arm, provider)| {
            let turns = provider.turns_per_sample.map(amount);
            let cost = provider.cost_per_sample.map(|cost| format!("${cost:.3}"));
            let [turns, cost] = [turns, cost].map(|it| it.unwrap_or("not reported".into()));
            vec![arm.into(), provider.describe(), turns, cost]
        });
        let table = Table::new(["version", "provider", "turns", "cost"], rows);
        document.table("What a whole sample takes, on average", table, usize::MAX);
    }
}
