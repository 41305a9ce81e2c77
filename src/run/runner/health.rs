//! Tells from a run's errors when it is no use going on.

use crate::statistics::{Purpose, Role, Silence, Stop};
use std::time::{Duration, Instant};

/// This many errors in a row are no accident of single samples.
const TOO_MANY_ERRORS: usize = 12;
/// The provider is taken to be down once this many slots in a row have got no answer at all.
const TOO_MANY_LOST: u32 = 2;

/// How a sample that keeps its slot came out.
pub enum Answer {
    Scored,
    /// It has an answer, on which a check is undecided for this reason.
    Undecided(String),
    /// The provider gave no answer, for this reason.
    Missing(String),
}

#[derive(Default)]
pub struct Health {
    has_scored: bool,
    /// The samples so far, until one is scored.
    errors_from_the_start: usize,
    pub silence: Silence,
    /// How many of its samples were not taken in the knowledge that they might fail.
    unforeseen: usize,
    lost_in_a_row: u32,
    /// Why a slot of this wave was left empty.
    lost: Option<String>,
    /// The first sign of overload since a sample last got through.
    overloaded_since: Option<Instant>,
}

impl Health {
    /// Notes the sample with this number, which keeps its slot, and says if the run should stop.
    pub fn keep(
        &mut self,
        number: usize,
        answer: Answer,
        role: Role,
        purpose: Purpose,
    ) -> Option<Stop> {
        self.lost_in_a_row = 0;
        self.overloaded_since = None;
        self.has_scored |= matches!(answer, Answer::Scored);
        self.errors_from_the_start += usize::from(!self.has_scored);
        if let Answer::Missing(why) = answer {
            self.silence.observe(number, Some(&why));
            // An agent may well crash again, or crash for want of a section that was cut.
            let is_foreseen = purpose == Purpose::MakingUp || matches!(role, Role::Variant(_));
            self.unforeseen += usize::from(!is_foreseen);
            return if self.unforeseen >= TOO_MANY_ERRORS {
                self.silence.as_a_stop()
            } else {
                None
            };
        }
        self.silence.observe(number, None);
        self.unforeseen = 0;
        match answer {
            Answer::Undecided(why)
                if !self.has_scored && self.errors_from_the_start == TOO_MANY_ERRORS =>
            {
                Some(Stop::Fault(format!(
                    "the first {TOO_MANY_ERRORS} samples were all errors ({why})"
                )))
            }
            _ => None,
        }
    }

    /// For how long the run has met only overload, or one slot has, which first met it at `met`.
    pub fn overloaded_for(&mut self, met: Instant) -> Duration {
        met.min(*self.overloaded_since.get_or_insert(met)).elapsed()
    }

    /// Notes a slot that the provider never answered, however often it was tried.
    pub fn lose(&mut self, message: &str) -> Option<Stop> {
        self.lost = Some(format!("the provider did not answer ({message})"));
        self.lost_in_a_row += 1;
        self.lost.clone().filter(|_| self.lost_in_a_row >= TOO_MANY_LOST).map(Stop::Fault)
    }

    /// A wave with an empty slot cannot be built on.
    pub fn end_wave(&mut self) -> Option<Stop> {
        self.lost.take().map(Stop::Fault)
    }
}
