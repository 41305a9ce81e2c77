//! The limits of a comparison's verdict, in plain words.

use super::{percent, points};
use crate::run::results::Comparison;
use crate::statistics::{Basis, Design, TaskVerdict, Verdict};
use crate::support::text;

/// The calibration benchmark holds every adaptive design to these figures.
const CATCH_RATES: &str = "In simulation on 20 tasks of one check, this design catches a task that falls from 97% to 20% at least 97 \
    times in 100, and one that falls to 50% about 70 times. Smaller drops in one task mostly pass.";
/// It holds them to these on a pack whose checks quote their rules.
const CATCH_RATES_BY_RULE: &str = "In simulation on 8 tasks with 90 checks, this design catches a check that falls from 97% to 20% \
    at least 95 times in 100 if its rule changed, and 85 times if its rule stayed. Drops of much under 50 points in one check mostly pass.";

impl Comparison {
    pub(super) fn reach(&self) -> Vec<String> {
        if self.verdict == Verdict::Incomplete {
            return Vec::new();
        }
        let mut lines = Vec::new();
        let is_adaptive = self.base.is_some() && self.design != Design::Fixed;
        let has_only_searched =
            matches!(self.verdict, Verdict::NoRegressionDetected | Verdict::Improvement);
        if is_adaptive
            && has_only_searched
            && self.is_of_todays_policy
            && self.basis == Basis::Policy
        {
            let is_by_rule = self.counts_checks() || !self.rules.kept.rules.is_empty();
            lines.push(if is_by_rule { CATCH_RATES_BY_RULE } else { CATCH_RATES }.into());
        }
        lines.extend(self.possible_drop());
        lines.extend(if self.design == Design::Quick { Some(self.quick()) } else { self.room() });
        if !self.ceiling.checks_at_the_floor.is_empty() {
            lines.push(format!(
                "Floor: a check that base always fails cannot show a regression: {}.",
                text::list(&self.ceiling.checks_at_the_floor, 30)
            ));
        }
        for zone in self.threshold_zones.iter().take(3) {
            let [threshold, low, high] = [zone.threshold, zone.zone[0], zone.zone[1]].map(percent);
            lines.push(format!(
                "Against a threshold of {threshold}, a true pass rate between {low} and {high} may meet it or not."
            ));
        }
        lines.extend(self.stopped_samples());
        let tasks = match self.tasks.len() {
            1 => "this task".into(),
            count => format!("these {count} tasks"),
        };
        let providers =
            if self.base_provider.is_some() { "these providers" } else { "this provider" };
        lines.push(format!(
            "The verdict is about {tasks} with {providers}, and not about other work."
        ));
        lines
    }

    fn possible_drop(&self) -> Option<String> {
        let drop = self.drop_still_possible.as_ref()?;
        if matches!(self.verdict, Verdict::Regression | Verdict::WithinMargin)
            || self.head.scored == 0
        {
            return None;
        }
        let advice = match self.margin {
            None if self.verdict.passes() => " To rule more out, use `--margin 10`.",
            _ => "",
        };
        let (part, in_a_part) =
            if self.counts_checks() { ("check", drop.check) } else { ("task", drop.task) };
        Some(format!(
            "The data still allows a drop of {} across the pack, and of {} in a single {part}.{advice}",
            points(drop.pack),
            points(in_a_part)
        ))
    }

    fn quick(&self) -> String {
        let has_stopped = self.verdict == Verdict::Regression
            && self.tasks.iter().any(|task| task.verdict == TaskVerdict::Unfinished);
        if has_stopped {
            return "`--quick` stops at the first drop that it confirms, so the unfinished tasks may be broken too."
                .into();
        }
        "`--quick` samples base only where it has to. It cannot see a gain, a change in effort or the ceiling."
            .into()
    }

    /// Whether the tasks could have shown a gain.
    fn room(&self) -> Option<String> {
        let has_found_a_change = matches!(
            self.verdict,
            Verdict::Regression | Verdict::Improvement | Verdict::BelowThreshold
        );
        if self.head.scored == 0 || has_found_a_change {
            return None;
        }
        let ceiling = &self.ceiling;
        let saturated = self.flawless_tasks();
        if !ceiling.room_for_gain {
            let who = if self.base.is_some() { "base" } else { "head" };
            let arm = self.base.as_ref().unwrap_or(&self.head);
            return Some(format!(
                "Ceiling: {who} already passes {} of its checks, and room for a gain is at most {}. These tasks can show a \
                 regression but not a gain; for that, add checks that {who} fails, or look at effort.{saturated}",
                percent(arm.checks.rate.unwrap_or(1.0)),
                points(1.0 - arm.checks.interval[0])
            ));
        }
        self.base.as_ref()?;
        let rounds = self.tasks.iter().map(|task| task.samples).max().unwrap_or(0);
        Some(match ceiling.samples_to_show_gain {
            Some(needed) if needed > rounds && self.design == Design::Fixed => format!(
                "There is room for a gain, but {} a task could not show one; it would take {needed}.{saturated}",
                text::count(rounds as usize, "sample")
            ),
            _ => format!("There is room for a gain, and none was confirmed.{saturated}"),
        })
    }

    /// A sentence on the tasks of which every sample passed every check.
    fn flawless_tasks(&self) -> String {
        let flawless = self.tasks.iter().filter(|task| {
            let mut counts =
                task.checks.iter().flat_map(|check| check.base.iter().chain([&check.head]));
            task.checks.iter().any(|check| check.head.scored > 0)
                && counts.all(|it| it.failed() == 0)
        });
        match flawless.map(|task| task.name()).collect::<Vec<_>>() {
            none if none.is_empty() => String::new(),
            all if all.len() == self.tasks.len() => " No sample failed.".into(),
            some => format!(" Always passing: {}.", text::list(some, 30)),
        }
    }

    fn stopped_samples(&self) -> Option<String> {
        let stopped: Vec<String> =
            self.tasks.iter().filter(|task| task.samples_stopped > 0).map(|it| it.name()).collect();
        (!stopped.is_empty()).then(|| {
            format!(
                "{} stopped once every check was settled, so effort leaves out {}. Each task's first round ran whole; \
                 `--whole` has every sample do so.",
                text::count(self.samples_stopped, "sample"),
                text::list(stopped, 10)
            )
        })
    }
}
