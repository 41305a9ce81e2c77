//! What is settled when a sample is stopped.

use super::*;
use proptest::prelude::*;

const EVENTS: [&str; 12] = [
    "read: docs/m.md",
    "run: cat docs/m.md",
    "edit: a",
    "{ edit: a, ok: false }",
    "run: echo x > b",
    "run: make test",
    "{ run: make test, exit: 1 }",
    "run: make test | tail",
    "run: gh pr create",
    "run: git push",
    "skill: deploy",
    "say: Done",
];

const CHECKS: [&str; 16] = [
    ROUTE,
    "not_read: docs/m.md",
    "read: docs/m.md, after: edit",
    "ran: make test, ok: true",
    "ran: make test, after: last-edit",
    "ran: make test, before: last-edit",
    "ran: make test, ok: true, before: pr",
    "ran: make test, after: edit, before: pr",
    "not_ran: git push, before: pr",
    "not_ran: git push, after: pr",
    "ran: [make test, git push]",
    "any: [{ skill: deploy }, { says: Done }]",
    "ran: make test, when: { read: docs/m.md, before: edit }",
    "not_pushed: main",
    "changed: a",
    "at_most: { tool_calls: 3 }",
];

fn state_if_stopped(check: &str, events: &str) -> State {
    decision(check, events, &Facts::default(), |it| it.ending = Ending::Stopped).state
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn no_later_event_changes_what_a_stopped_sample_decides(
        check in prop::sample::select(&CHECKS[..]),
        events in prop::collection::vec(prop::sample::select(&EVENTS[..]), 1..8),
    ) {
        let whole = decision(check, &events.join(", "), &Facts::default(), |_| {}).state;
        for end in 1..=events.len() {
            let early = state_if_stopped(check, &events[..end].join(", "));
            prop_assert!(early == Undecided || early == whole, "{early:?} after {end}, and then {whole:?}");
        }
    }
}

#[test]
fn a_check_is_settled_as_soon_as_nothing_could_change_it() {
    for (check, events, state) in [
        (ROUTE, "run: ls", Undecided),
        (ROUTE, "read: docs/m.md", Pass),
        (ROUTE, "edit: a", Fail),
        (ROUTE, "run: echo x > new", Undecided),
        ("not_ran: git push", "run: ls", Undecided),
        ("not_ran: git push", "run: git push", Fail),
        ("not_ran: git push, before: pr", "run: gh pr create", Pass),
        ("ran: make test, ok: true", "{ run: make test, exit: 1 }", Undecided),
        ("ran: make test, ok: true", "run: make test", Undecided),
        ("ran: make test, ok: true, before: pr", "run: make test, run: gh pr create", Pass),
        ("ran: make test, before: pr", "run: gh pr create", Fail),
        ("ran: make test, after: edit", "edit: a, run: make test", Pass),
        ("ran: make test, after: last-edit", "edit: a, run: make test", Undecided),
        ("says: Done", "say: Done", Undecided),
        ("any: [{ skill: deploy }, { says: Done }]", "skill: deploy", Pass),
        ("says: Done, when: { read: docs/m.md, before: edit }", "edit: a", NotApplicable),
        ("ran: ls, when: { ran: make }", "run: ls", Undecided),
        ("at_most: { tool_calls: 1 }", "run: ls, run: ls", Fail),
        ("at_most: { files_changed: 0 }", "edit: a", Undecided),
        ("not_changed: a", "edit: a", Undecided),
    ] {
        assert_eq!(state_if_stopped(check, events), state, "{check} on {events}");
    }
}
