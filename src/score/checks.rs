//! Decides one check: pass, fail or undecided, with the reason and the deciding event.

use super::actions::{NEVER, START, Span};
use super::subjects::Hit;
use super::{Finding, Scorer, State};
use crate::pack::{Anchor, Check, Limits, Subject, Test, Turn};
use crate::text;
use crate::transcript::Transcript;
use std::ops::Range;

impl Scorer<'_> {
    /// `turn` counts from 1; without one, the check sees the whole conversation.
    pub fn check(&self, check: &Check, turn: Option<usize>) -> Finding {
        let on = |number: usize| {
            let finding = self.within(check, Some(number));
            Finding { why: format!("turn {number}: {}", finding.why), ..finding }
        };
        let turns = self.task.situation.turns.len();
        match check.turn {
            None => self.within(check, turn),
            Some(Turn::Number(number)) => on(number),
            Some(Turn::Last) => on(turns),
            Some(Turn::Each) => {
                (1..=turns).map(on).min_by_key(|f| f.state).unwrap_or_else(Finding::pass)
            }
        }
    }

    /// Decides a check on one turn, whatever turn it names itself.
    pub fn within(&self, check: &Check, turn: Option<usize>) -> Finding {
        let events = match turn.map(|number| self.transcript.turns().get(number - 1).cloned()) {
            None => 0..self.transcript.events.len(),
            Some(Some(events)) => events,
            Some(None) => {
                return Finding::new(State::Undecided, "the conversation ended before it", None);
            }
        };
        let condition =
            check.when.as_ref().map_or_else(Finding::pass, |when| self.check(when, turn));
        if condition.state == State::Fail {
            return Finding::pass();
        }
        let finding = self.test(check, turn, events);
        match (condition.state, finding.state) {
            (State::Undecided, State::Fail) => {
                Finding { why: format!("`when` is undecided: {}", condition.why), ..condition }
            }
            _ => finding,
        }
    }

    fn test(&self, check: &Check, turn: Option<usize>, events: Range<usize>) -> Finding {
        let decide = |passed: bool, why: String, event| match passed {
            true => Finding::new(State::Pass, "", event),
            false => Finding::new(State::Fail, why, event),
        };
        let answer = || {
            let found = Transcript::answer(&self.transcript.events[events.clone()]);
            found
                .map_or((None, String::new()), |(at, answer)| (Some(events.start + at + 1), answer))
        };
        match &check.test {
            Test::Says(wanted) => {
                let (event, answer) = answer();
                let verb = if check.negated { "says" } else { "does not say" };
                let why = format!("the answer {verb} \"{}\"", text::excerpt(wanted, 60));
                decide(
                    text::fold(&answer).contains(&text::fold(wanted)) != check.negated,
                    why,
                    event,
                )
            }
            Test::Matches(regex) => {
                let (event, answer) = answer();
                let verb = if check.negated { "matches" } else { "does not match" };
                decide(
                    regex.is_match(&answer) != check.negated,
                    format!("the answer {verb} `{regex}`"),
                    event,
                )
            }
            Test::Did(subjects) => {
                let each = subjects.iter().map(|subject| self.did(check, subject, events.clone()));
                each.min_by_key(|finding| finding.state).unwrap_or_else(Finding::pass)
            }
            Test::OnlyChanged(globs) => {
                let Some(changes) = &self.transcript.changes else {
                    return Finding::new(State::Undecided, "no diff was recorded", None);
                };
                let files = changes
                    .iter()
                    .filter(|change| change.ignored.is_none())
                    .map(|change| &*change.path);
                let strays: Vec<&str> =
                    files.filter(|file| !globs.iter().any(|glob| glob.matches(file))).collect();
                let edit = strays
                    .first()
                    .map(|stray| Span::first(self.actions.edits(&|file| file == *stray)));
                decide(
                    strays.is_empty(),
                    format!("also changed {}", text::list(&strays, 3)),
                    edit.and_then(|e| self.event(e)),
                )
            }
            Test::Verify(command) => match self.transcript.verified.get(command) {
                Some(code) => decide(
                    *code == 0,
                    format!("`{}` exited {code}", text::excerpt(command, 60)),
                    None,
                ),
                None => Finding::new(
                    State::Undecided,
                    format!("no exit code is recorded for `{command}`"),
                    None,
                ),
            },
            Test::Judge(rubric) => {
                let mut judged = self.transcript.judged.iter();
                let found = judged
                    .find(|j| j.rubric == *rubric && j.turn.is_none_or(|n| n == turn.unwrap_or(0)));
                match found.map(|judgement| (judgement.met, text::excerpt(&judgement.reason, 160)))
                {
                    Some((Some(met), why)) => {
                        decide(met, format!("the judge finds the rubric unmet. {why}"), answer().0)
                    }
                    Some((None, why)) => Finding::new(
                        State::Undecided,
                        format!("the judge gave no verdict: {why}"),
                        None,
                    ),
                    None => Finding::new(
                        State::Undecided,
                        "no verdict is recorded for this rubric",
                        None,
                    ),
                }
            }
            Test::AtMost(limits) => self.at_most(limits, events),
            Test::Any(branches) => {
                let findings: Vec<Finding> =
                    branches.iter().map(|branch| self.check(branch, turn)).collect();
                let state =
                    findings.iter().map(|finding| finding.state).max().unwrap_or(State::Fail);
                let best: Vec<&Finding> =
                    findings.iter().filter(|finding| finding.state == state).collect();
                let why: Vec<&str> = best
                    .iter()
                    .map(|finding| &*finding.why)
                    .filter(|why| !why.is_empty())
                    .collect();
                Finding::new(
                    state,
                    why.join("; and "),
                    best.iter().find_map(|finding| finding.event),
                )
            }
        }
    }

    fn event(&self, when: Span) -> Option<usize> {
        Some(when.earliest.0).filter(|number| (1..=self.transcript.events.len()).contains(number))
    }

    fn did(&self, check: &Check, subject: &Subject, events: Range<usize>) -> Finding {
        let phrase = subject.phrase();
        let (yes, no) =
            if check.negated { (State::Fail, State::Pass) } else { (State::Pass, State::Fail) };
        if self.is_always_loaded(subject) {
            return Finding::new(yes, format!("{phrase}: this arm always loads it"), None);
        }
        let all = self.hits(subject, events.clone());
        let hits = self.in_order(check, all.clone(), events.clone());
        let order = |word: &str, anchor: &Option<Anchor>| match anchor {
            None => String::new(),
            Some(Anchor::FirstEdit) => format!(" {word} the first edit"),
            Some(Anchor::LastEdit) => format!(" {word} the last edit"),
            Some(Anchor::Check(name)) => format!(" {word} `{name}`"),
        };
        let order = order("after", &check.after) + &order("before", &check.before);
        if let Some(sure) =
            hits.iter().filter(|hit| hit.doubt.is_none()).min_by_key(|hit| hit.when.latest)
        {
            return Finding::new(yes, format!("{phrase}{order}"), self.event(sure.when));
        }
        if let Some(Hit { when, doubt: Some(doubt) }) = hits.first() {
            let why = format!("cannot tell whether it {phrase}{order}: {doubt}");
            return Finding::new(State::Undecided, why, self.event(*when));
        }
        let anchor = check
            .anchors()
            .next()
            .and_then(|anchor| self.event(self.anchor(anchor, events.clone())));
        if !all.is_empty() {
            return Finding::new(
                no,
                format!("{phrase}, but not{order}"),
                anchor.or(self.event(all[0].when)),
            );
        }
        let attempt = match subject {
            Subject::Ran { pattern, ok: Some(_) } => {
                self.hits(&Subject::Ran { pattern: pattern.clone(), ok: None }, events)
            }
            _ => Vec::new(),
        };
        Finding::new(
            no,
            format!("never {phrase}"),
            attempt.last().and_then(|hit| self.event(hit.when)).or(anchor),
        )
    }

    /// Drops the hits that are out of order, and doubts those that may be.
    fn in_order(&self, check: &Check, mut hits: Vec<Hit>, events: Range<usize>) -> Vec<Hit> {
        for (anchor, is_before) in [(&check.before, true), (&check.after, false)] {
            let Some(anchor) = anchor.as_ref().filter(|_| !hits.is_empty()) else { continue };
            let anchor = self.anchor(anchor, events.clone());
            hits.retain_mut(|hit| {
                let (first, second) =
                    if is_before { (hit.when, anchor) } else { (anchor, hit.when) };
                if first.latest >= second.earliest {
                    hit.doubt.get_or_insert_with(|| "the order of the two is unknown".into());
                }
                first.earliest < second.latest
            });
        }
        hits
    }

    fn anchor(&self, anchor: &Anchor, events: Range<usize>) -> Span {
        let mut edits = match anchor {
            Anchor::Check(name) => return self.first_moment(&self.task.checks[name], events),
            _ => self.actions.edits(&|_| true),
        };
        edits.retain(|edit| edit.latest.0 > events.start && edit.earliest.0 <= events.end);
        let known =
            if *anchor == Anchor::LastEdit { Span::last(edits) } else { Span::first(edits) };
        match self.transcript.gap {
            Some(_) if known.earliest != NEVER && *anchor == Anchor::LastEdit => {
                Span { latest: (events.end + 1, 0), ..known }
            }
            Some(_) if known.earliest != NEVER => Span { earliest: START, ..known },
            _ => known,
        }
    }

    /// When the action that a check names first happened, whether the check wants it or not.
    fn first_moment(&self, check: &Check, events: Range<usize>) -> Span {
        if let Test::Any(branches) = &check.test {
            return Span::first(
                branches.iter().map(|branch| self.first_moment(branch, events.clone())),
            );
        }
        if check.subjects().iter().any(|subject| self.is_always_loaded(subject)) {
            return Span { earliest: START, latest: START };
        }
        let hits = check
            .subjects()
            .iter()
            .flat_map(|subject| self.hits(subject, events.clone()))
            .collect();
        let hits = self.in_order(check, hits, events);
        Span::first(hits.iter().map(|hit| {
            if hit.doubt.is_some() { Span { latest: NEVER, ..hit.when } } else { hit.when }
        }))
    }

    fn at_most(&self, limits: &Limits, events: Range<usize>) -> Finding {
        let whole = events.len() == self.transcript.events.len();
        let events = &self.transcript.events[events];
        let usage = Transcript::usage(events);
        let calls = events.iter().filter(|event| event.act.is_tool_call()).count() as f64;
        let calls_known =
            self.transcript.gap.is_none() || limits.tool_calls.is_some_and(|limit| calls > limit);
        let tokens = usage.input.into_iter().chain(usage.output).reduce(u64::saturating_add);
        let measures = [
            ("turns", limits.turns, usage.calls.map(|n| n as f64)),
            ("tool calls", limits.tool_calls, calls_known.then_some(calls)),
            ("tokens", limits.tokens, tokens.map(|n| n as f64)),
            ("seconds", limits.seconds, self.transcript.seconds.filter(|_| whole)),
            ("dollars", limits.cost, usage.cost),
        ];
        let findings =
            measures.into_iter().filter_map(|(unit, limit, used)| match (limit?, used) {
                (_, None) => Some(Finding::new(
                    State::Undecided,
                    format!("the {unit} used are not recorded"),
                    None,
                )),
                (limit, Some(used)) => (used > limit + 1e-12).then(|| {
                    Finding::new(
                        State::Fail,
                        format!("used {} {unit}; the limit is {limit}", (used * 1e4).round() / 1e4),
                        None,
                    )
                }),
            });
        findings.min_by_key(|finding| finding.state).unwrap_or_else(Finding::pass)
    }
}
