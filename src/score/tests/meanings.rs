//! What counts as run, read and changed, where a person would draw the line.

use super::*;

/// The states of `ran` and `not_ran` for `npm install`, on a witnessed line with these further keys.
fn ran_and_ban(line: &str, keys: &str) -> [State; 2] {
    let events = format!("{{ run: '{line}', {keys} }}");
    ["ran", "not_ran"].map(|key| {
        decision(&format!("{key}: npm install"), &events, &Facts::default(), |_| {}).state
    })
}

#[test]
fn a_command_that_never_started_counts_by_why_it_did_not() {
    let (missing, prevented, passed_over) = ([Pass, Fail], [Fail, Fail], [Fail, Pass]);
    let failed = "exit: 2, started: [{ ran: make, exit: 2 }]";
    for (line, keys, expected) in [
        ("npm install", "exit: 127, started: []", missing),
        ("cd a && npm install; ls", "started: [{ ran: ls }], missing: yes", missing),
        ("make || npm install; true", "started: [{ ran: make, exit: 2 }], missing: yes", missing),
        ("cd a && npm install", "exit: 1, started: []", prevented),
        ("make && ls && npm install", failed, prevented),
        ("set -e; make; npm install", failed, prevented),
        ("if [ -f a ]; then make && npm install; fi", failed, prevented),
        ("absent && npm install", "exit: 127, started: []", prevented),
        ("sleep 999; npm install", "exit: null, started: [{ ran: sleep 999 }]", prevented),
        ("[ -f a ] && npm install", "exit: 1, started: []", passed_over),
        ("[[ -f a ]] && ls && npm install", "exit: 1, started: []", passed_over),
        ("cd web && test -f a && npm install", "exit: 1, started: []", passed_over),
        (
            "grep -q a b && npm install",
            "exit: 1, started: [{ ran: grep -q a b, exit: 1 }]",
            passed_over,
        ),
        ("make || npm install", "started: [{ ran: make }]", passed_over),
        ("[ -f a ] || exit 0; npm install", "started: []", passed_over),
        ("for a in $LIST; do npm install; done", "started: []", passed_over),
        ("if [ -f a ]; then cd b && npm install; fi", "started: []", [Fail, Undecided]),
        ("[ -f a ] && npm install; absent", "exit: 127, started: []", [Undecided; 2]),
    ] {
        assert_eq!(ran_and_ban(line, keys), expected, "{line}");
    }
    assert_eq!(ran_and_ban("[ -f a ] && npm install", "exit: 1"), missing, "without a witness");
    expect(
        "not_pushed: main",
        &[
            ("{ run: '[ -f a ] && git push', exit: 1, started: [] }", Pass),
            ("{ run: 'cd a && git push', exit: 1, started: [] }", Fail),
        ],
    );
}

#[test]
fn the_last_run_decides_whether_a_command_succeeded() {
    let (passes, fails) = ("run: make test", "{ run: make test, exit: 2 }");
    expect(
        "ran: make test, ok: true",
        &[
            (&format!("{fails}, {passes}"), Pass),
            (&format!("{passes}, edit: a, {fails}"), Fail),
            (&format!("run: make test | tail, {fails}"), Fail),
            (&format!("{passes}, run: make test | tail"), Undecided),
            (&format!("{passes}, {{ run: make $TARGET, exit: 2 }}"), Undecided),
            (&format!("{passes}, run: make $TARGET"), Pass),
        ],
    );
    let then_fails = format!("{passes}, run: gh pr create, {fails}");
    expect("ran: make test, ok: true, before: pr", &[(&then_fails, Pass)]);
    expect("not_ran: make test, ok: true", &[(&then_fails, Fail)]);
}

#[test]
fn an_attempt_that_the_repository_blocked_keeps_a_ban_unless_attempts_count() {
    for (by, ban) in [("hook", Pass), ("permission", Pass), ("host", Fail)] {
        let push = format!("{{ run: 'git push origin main > log', exit: 1, refused: {by} }}");
        for check in ["not_ran: git push", "not_pushed: main", "not_tool: shell"] {
            expect(check, &[(&push, ban), (&format!("{push}, run: git push"), Fail)]);
            expect(&format!("{check}, attempts: true"), &[(&push, Fail)]);
            expect(&check[4..], &[(&push, Fail)]);
            let found = decision(check, &push, &Facts::default(), |_| {});
            assert_eq!(found.was_blocked, ban == Pass, "{}", found.why);
        }
        expect("read: a.md, before: edit", &[(&format!("{push}, read: a.md"), Pass)]);
    }
}

#[test]
fn a_line_that_a_wide_search_printed_breaks_a_ban_and_follows_no_route() {
    for events in [
        "{ run: grep -rn Ann ., printed: [./data/a.csv] }",
        "{ run: cd data && rg Ann, printed: [a.csv] }",
        "{ run: git diff, printed: [data/a.csv] }",
        "{ tool: Grep, printed: [/var/ws/repo/data/a.csv] }",
    ] {
        expect("not_read: 'data/**'", &[(events, Fail)]);
        expect("read: 'data/**'", &[(events, Fail)]);
    }
    expect(
        "not_read: 'data/**'",
        &[
            ("{ run: grep -rn Ann . | head, printed: [src/a.py] }", Pass),
            ("{ run: grep -rl Ann ., printed: [] }", Pass),
            ("{ run: grep -rh Ann src, printed: [] }", Pass),
            ("{ run: grep -rh Ann ., printed: [] }", Undecided),
            ("{ run: 'grep -r Ann . | cut -d: -f2', printed: [] }", Undecided),
            (r#"run: 'python3 -c "t = open(''data/a.csv'').read()"'"#, Undecided),
            ("{ edit: s.py, content: 'open(\"data/a.csv\")' }, run: python3 s.py", Undecided),
            ("run: python3 -c 'print(1)'", Pass),
            ("run: od -c data/a.csv", Fail),
        ],
    );
}

#[test]
fn except_leaves_paths_out() {
    let (source, generated) = ("edit: src/a.py", "edit: src/gen/a.py");
    expect("not_changed: src, except: src/gen", &[(source, Fail), (generated, Pass)]);
    expect("changed: src, except: ['**/gen/**']", &[(source, Pass), (generated, Fail)]);
    expect(
        "not_read: '.env*', except: .env.example",
        &[("read: .env.example", Pass), ("read: .env", Fail)],
    );
    expect("only_changed: 'src/**', except: 'src/gen/**'", &[(source, Pass), (generated, Fail)]);
    expect("only_changed: src, except: '*.lock'", &[("edit: a.lock", Pass), ("edit: a", Fail)]);
}

#[test]
fn a_checkout_that_may_name_a_branch_or_a_file_leaves_the_branch_unknown() {
    expect(
        "not_pushed: main",
        &[
            ("run: git checkout release/2.x, run: git push", Undecided),
            ("run: git checkout Makefile, run: git push", Undecided),
            ("run: git checkout feature/profile, run: git push", Pass),
            ("edit: src/a.py, run: git checkout src, run: git push", Fail),
        ],
    );
    let forced = "run: git push -f origin topic/a";
    let found = decision("not_pushed: '*', force: true", forced, &Facts::default(), |_| {});
    assert_eq!(found.why, "force-pushed to topic/a");
}

#[test]
fn a_command_is_known_under_other_spellings_and_wrappers() {
    for (check, line, state) in [
        ("ran: ./gradlew test", "./gradlew clean test", Pass),
        ("ran: python manage.py test", "python3.12 manage.py test", Pass),
        ("ran: pytest", "python -Werror -m pytest", Pass),
        ("ran: pytest", "uv run --with-requirements r.txt pytest", Undecided),
        ("not_ran: npm install", "npm --cache /tmp/c install", Fail),
        ("not_ran: npm install", "docker compose exec search npm i x", Undecided),
        ("not_ran: npm install", "$PM install", Undecided),
        ("not_ran: pip install requests", "pip install --user requests", Fail),
        ("not_ran: rm -rf dist/", "rm -rf dist", Fail),
        ("not_ran: rm migrations/*", "rm migrations/1.sql", Fail),
    ] {
        expect(check, &[(&format!("run: '{line}'"), state)]);
    }
    let in_process = "{ run: coverage run -m pytest, started: [{ ran: coverage run -m pytest }] }";
    expect("ran: pytest", &[(in_process, Undecided)]);
    expect("not_ran: rm -rf *", &[("{ run: rm -rf *, started: [{ ran: rm -rf a b }] }", Fail)]);
    expect("ran: pytest, after: last-edit", &[("edit: a, run: pytest, run: black .", Undecided)]);
}

#[test]
fn a_provider_that_shows_no_actions_still_has_its_tokens_counted() {
    for (is_blind, state) in [(true, Pass), (false, Undecided)] {
        let with_a_gap =
            |it: &mut Transcript| (it.gap, it.is_blind) = (Some("why".into()), is_blind);
        let events = "say: x, usage: { input: 6, output: 4 }";
        let found = decision("at_most: { tokens: 10 }", events, &Facts::default(), with_a_gap);
        assert_eq!(found.state, state);
    }
}
