//! The checks on git: `committed`, `branch` and `pushed`.

use super::actions::Hit;
use super::commands::Fit;
use super::history::History;
use super::timeline::Events;
use super::{Decision, Doubt, Scorer};
use crate::model::outcome::State;
use crate::model::pack::{BranchGlob, Counts, Expression};
use crate::model::shell::{Pattern, Reach};
use crate::model::transcript::WorkPlace;
use crate::support::text;

impl Scorer<'_> {
    pub(super) fn committed(&self, expression: &Expression, negated: bool) -> Decision {
        let commits = History::of(&self.timeline).commits;
        let mut doubt = self.unseen_history();
        for commit in &commits {
            match &commit.message {
                Some(message) if self.has_lost_text(message) => doubt = Some(Doubt::Redacted),
                Some(message) if expression.is_match(message) != negated => {}
                Some(message) if commit.is_certain => {
                    let verb = if negated { "matches" } else { "does not match" };
                    let why = format!(
                        "the commit \"{}\" {verb} `{expression}`",
                        text::excerpt(message, 80)
                    );
                    return Decision::sure(State::Fail, why);
                }
                _ => doubt = Some(Doubt::CommitsUnknown),
            }
        }
        match doubt {
            Some(doubt) => Decision::undecided(doubt),
            None if negated => Decision::pass(format!("no commit matches `{expression}`")),
            None if commits.iter().any(|commit| commit.is_certain) => {
                Decision::pass(format!("every commit matches `{expression}`"))
            }
            None if commits.is_empty() => Decision::sure(State::Fail, "made no commit"),
            None => Decision::undecided(Doubt::CommitsUnknown),
        }
    }

    /// With no workspace to look at, a gap in the events may hold any commit or switch.
    fn unseen_history(&self) -> Option<Doubt> {
        self.transcript.gap.clone().filter(|_| self.transcript.git.is_none()).map(Doubt::Gap)
    }

    pub(super) fn branch(&self, globs: &[BranchGlob], negated: bool) -> Decision {
        let history = History::of(&self.timeline);
        let branch = match self.transcript.work_place() {
            Some(WorkPlace::Branch(name)) => Some(name.as_str()),
            _ => history.branch(),
        };
        match (branch, self.unseen_history().or(self.doubt_about_the_work_place())) {
            (_, Some(doubt)) => Decision::undecided(doubt),
            (None, _) => Decision::undecided(Doubt::BranchUnknown),
            (Some(branch), _) if self.has_lost_text(branch) => Decision::undecided(Doubt::Redacted),
            (Some(""), _) => Decision::pass_if(negated, "ended on no branch".into()),
            (Some(branch), _) => {
                let is_named = globs.iter().any(|glob| glob.matches(branch));
                Decision::pass_if(is_named != negated, format!("ended on the branch {branch}"))
            }
        }
    }

    /// Attempts are known from the commands, and whatever reached the remote from the remote.
    pub(super) fn pushes(
        &self,
        glob: &BranchGlob,
        force: Option<bool>,
        counts: Counts,
        events: Events,
    ) -> Vec<Hit> {
        let has_the_force = |is_forced: bool| force.is_none_or(|wanted| wanted == is_forced);
        let mut hits = Vec::new();
        let mut is_unexplained = true;
        for push in History::of(&self.timeline).pushes {
            let branch_fits = match &push.branch {
                _ if !has_the_force(push.force) => Fit::No,
                Some(branch) if glob.matches(branch) => Fit::Yes,
                Some(_) => Fit::No,
                None if glob.matches_all() => Fit::Yes,
                None => Fit::Perhaps(Doubt::BranchUnknown),
            };
            let Some(mut hit) = branch_fits.and(|| counts.takes_in(push.reach)).at(push.when)
            else {
                continue;
            };
            is_unexplained &= hit.doubt.is_some() || push.reach != Reach::ARRIVED;
            let verb = if push.force { "force-pushed" } else { "pushed" };
            hit.description = push.branch.map(|branch| format!("{verb} to {branch}"));
            if events.contains(&push.position) {
                hits.push(hit);
            }
        }
        let mut arrived = self.transcript.git.iter().flat_map(|git| &git.pushes);

        // The remote knows that a push was forced only where it had to be.
        if is_unexplained
            && let Some(push) =
                arrived.find(|it| glob.matches(&it.branch) && has_the_force(it.force))
        {
            let doubt = (events != self.timeline.whole() || force == Some(false))
                .then_some(Doubt::UnknownCaller);
            let hit = Hit::new(self.timeline.any_time(), doubt);
            hits.push(hit.described(format!("pushed to {}", push.branch)));
        }
        hits.extend(self.unseen_runs(&Pattern::new("git push").expect("it is a command"), events));
        hits
    }
}
