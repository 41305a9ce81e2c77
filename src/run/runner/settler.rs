//! Scores a sample while it runs, and has it stopped once every check is settled.

use super::inspection::Inspection;
use crate::model::instructions::Facts;
use crate::model::pack::Task;
use crate::model::transcript::{Act, Ending, Event, Transcript};
use crate::sample::provider::{Provider, Sink};
use crate::score::Scorer;
use anyhow::Result;
use std::cell::RefCell;

pub struct Settler<'a> {
    pub task: &'a Task,
    pub facts: &'a Facts,
    pub provider: &'a Provider,
    pub inspection: Option<&'a Inspection<'a>>,
    /// Whether the run cannot do without the cost of each sample.
    pub needs_cost: bool,
    /// The sample as it stood when it settled.
    pub settled: RefCell<Option<Transcript>>,
}

impl Sink for Settler<'_> {
    fn has_enough(&self, so_far: Transcript) -> bool {
        // The workspace changes under this look. If that spoils it, there will be another.
        let settled = self.if_settled(so_far).unwrap_or(None);
        let has_enough = settled.is_some();
        self.settled.replace(settled);
        has_enough
    }
}

impl Settler<'_> {
    fn if_settled(&self, mut so_far: Transcript) -> Result<Option<Transcript>> {
        so_far.ending = Ending::Stopped;
        self.provider.complete(&mut so_far);
        let could_lose_its_cost = so_far.cost().is_none() && !self.provider.reports_when_stopped();
        if self.needs_cost && could_lose_its_cost {
            return Ok(None);
        }
        if let Some(inspection) = self.inspection {
            inspection.locate(&mut so_far)?;
            // The diff is the dear part, so it is taken only once all else is settled.
            if !self.is_settled(&so_far) {
                return Ok(None);
            }
            inspection.diff(&mut so_far)?;
        }
        Ok(self.is_settled(&so_far).then_some(so_far))
    }

    fn is_settled(&self, transcript: &Transcript) -> bool {
        Scorer::new(self.task, transcript, self.facts).score().outcome.undecided.is_empty()
    }

    /// The transcript to keep of a sample that was stopped: the one that settled it, with all that the
    /// agent had used by its end. What it did in between may have been cut off halfway.
    pub fn conclude(&self, at_the_end: Transcript) -> Transcript {
        let Some(mut settled) = self.settled.take() else { return at_the_end };
        let is_usage = |event: &Event| matches!(event.act, Act::Usage(_));
        let turn = settled.events.iter().rposition(|event| matches!(event.act, Act::User(_)));
        let turn = turn.unwrap_or(0);
        let actions = settled.events.split_off(turn).into_iter().filter(|event| !is_usage(event));
        settled.events.extend(actions);
        settled.events.extend(at_the_end.events.into_iter().skip(turn).filter(is_usage));
        Transcript { seconds: at_the_end.seconds, models: at_the_end.models, ..settled }
    }
}
