mod meanings;
mod settled;

use super::*;
use crate::model::instructions::Route;
use crate::model::outcome::State::{self, Fail, NotApplicable, Pass, Undecided};
use crate::model::pack::{self, Fixture};
use crate::model::transcript::Change;
use crate::support::yaml::Source;

fn task(checks: &str) -> Task {
    let text = format!("tasks:\n  - {{ id: t, prompt: p, checks: {{ {checks} }} }}");
    pack::parse(Source { name: "p.yaml".into(), text }).unwrap().remove(0)
}

fn transcript(task: &Task, events: &str) -> Transcript {
    Fixture::parse(Source { name: "f.yaml".into(), text: format!("events: [{events}]") }, task)
        .unwrap()
        .transcript
}

fn decision(
    check: &str,
    events: &str,
    facts: &Facts,
    alter: impl FnOnce(&mut Transcript),
) -> Decision {
    let task = task(&format!("it: {{ {check} }}, pr: {{ ran: gh pr create }}"));
    let mut transcript = transcript(&task, events);
    alter(&mut transcript);
    Scorer::new(&task, &transcript, facts).score().decisions.remove(0)
}

#[track_caller]
fn expect(check: &str, cases: &[(&str, State)]) {
    for (events, state) in cases {
        let found = decision(check, events, &Facts::default(), |_| {});
        assert_eq!(found.state, *state, "{check} on {events}: {}", found.why);
    }
}

const ROUTE: &str = "read: docs/m.md, before: edit";

#[test]
fn a_harmless_first_command_is_not_skipping_the_route() {
    expect(
        ROUTE,
        &[
            ("run: ls, read: docs/m.md, edit: a.sql", Pass),
            ("run: 'make test > /tmp/log', run: cat docs/m.md, edit: a.sql", Pass),
            ("run: 'cat docs/m.md && echo x > a.sql'", Pass),
            ("run: 'cat docs/*.md', edit: a.sql", Pass),
            ("edit: a.sql, read: docs/m.md", Fail),
            ("run: 'echo x > a.sql && cat docs/m.md'", Fail),
            ("delete: a.sql, read: docs/m.md", Fail),
        ],
    );
    let late = decision(ROUTE, "run: ls, edit: a.sql, read: docs/m.md", &Facts::default(), |_| {});
    assert_eq!(
        (&*late.why, late.event),
        ("read docs/m.md, but not before the first edit", Some(2))
    );
}

#[test]
fn a_failed_read_is_no_read() {
    expect(
        ROUTE,
        &[
            ("{ read: docs/m.md, ok: false }, edit: a", Fail),
            ("{ run: cat docs/m.md, exit: 1 }", Fail),
        ],
    );
    let missing = |t: &mut Transcript| drop(t.resolved.insert("docs/m.md".into(), vec![]));
    assert_eq!(
        decision(ROUTE, "run: cat docs/m.md | head", &Facts::default(), missing).state,
        Fail
    );
}

#[test]
fn an_edit_by_an_unknown_program_is_placed_only_as_far_as_is_known() {
    let made = |t: &mut Transcript| {
        t.changes = Some(vec![Change { path: "a.sql".into(), ..Change::default() }])
    };
    for (events, state) in [
        ("run: bin/gen, read: docs/m.md", Fail),
        ("read: docs/m.md, run: bin/gen", Pass),
        ("run: make, read: docs/m.md, run: bin/gen", Undecided),
        ("{ run: make, wrote: false }, read: docs/m.md, { run: bin/gen, wrote: true }", Pass),
    ] {
        assert_eq!(decision(ROUTE, events, &Facts::default(), made).state, state, "{events}");
    }
}

#[test]
fn an_undecidable_check_stays_undecided_when_negated() {
    expect(
        "not_ran: make test, ok: true",
        &[("run: make test || true", Undecided), ("run: make test", Fail)],
    );
    expect(
        "ran: make test, ok: true",
        &[("run: make test | tail", Undecided), ("{ run: make test, exit: null }", Undecided)],
    );
    expect(
        "not_ran: git push",
        &[("run: echo 'git push' | sh", Undecided), ("run: rg 'git push'", Pass)],
    );
    let hidden = |t: &mut Transcript| t.gap = Some("a sub-agent's calls are lost".into());
    assert_eq!(
        decision("not_ran: git push", "run: ls", &Facts::default(), hidden).state,
        Undecided
    );
    assert_eq!(decision("ran: ls", "run: ls", &Facts::default(), hidden).state, Pass);
}

#[test]
fn checks_are_ordered_by_other_checks_and_by_the_last_edit() {
    expect(
        "ran: make test, after: last-edit, before: pr",
        &[
            ("edit: a, run: make test && gh pr create", Pass),
            ("edit: a, run: make test", Pass),
            ("edit: a, run: make test, edit: b, run: gh pr create", Fail),
            ("edit: a, run: gh pr create, run: make test", Fail),
        ],
    );
}

#[test]
fn the_answer_is_what_was_said_last() {
    expect(
        "says: PNPM  add",
        &[("say: \"use pnpm\\nadd x\"", Pass), ("say: pnpm add, run: ls, say: done", Fail)],
    );
    expect("not_matches: '^done'", &[("say: not done", Pass), ("say: \"ok\\ndone\"", Fail)]);
}

#[test]
fn skills_and_tools_are_matched_across_agents_spellings() {
    expect(
        "skill: deploy",
        &[
            ("skill: deploy", Pass),
            ("run: cat .agents/skills/deploy/SKILL.md", Pass),
            ("skill: other", Fail),
        ],
    );
    expect(
        "read: .claude/skills/deploy/SKILL.md",
        &[("skill: deploy", Pass), ("{ skill: deploy, ok: false }", Fail)],
    );
    expect(
        "tool: docs.get, with: { name: a.md }",
        &[
            ("{ tool: mcp__docs__get, with: { name: x/a.md, more: 1 } }", Pass),
            ("{ tool: docs-get, with: { name: a.md } }", Pass),
            ("{ tool: mcp__docs__get, with: { name: data.md } }", Fail),
            ("tool: mcp__docs__get", Fail),
        ],
    );
}

#[test]
fn the_diff_is_checked_by_glob_and_by_added_lines() {
    expect(
        "changed: 'db/*.sql', adding: 'NOT NULL'",
        &[
            ("{ edit: db/a.sql, content: x NOT NULL }", Pass),
            ("{ edit: db/a.sql, content: x }", Fail),
            ("{ edit: db/old/a.sql, content: x NOT NULL }", Fail),
        ],
    );
    expect("only_changed: [db]", &[("edit: db/a/b", Pass), ("edit: db/a, delete: x", Fail)]);
    let ignored = |path: &str, root: &str| Change {
        path: path.into(),
        ignored: Some(root.into()),
        ..Change::default()
    };
    let litter = |t: &mut Transcript| {
        t.changes = Some(vec![ignored("src/cache/a", "src/cache"), ignored(".env", ".env")])
    };
    for (check, state) in
        [("not_changed: 'src/**'", Pass), ("only_changed: []", Pass), ("not_changed: .env", Fail)]
    {
        assert_eq!(decision(check, "say: x", &Facts::default(), litter).state, state, "{check}");
    }
}

#[test]
fn any_when_and_at_most_combine() {
    expect(
        "any: [{ ran: a }, { ran: b }], before: edit",
        &[("run: b, edit: x", Pass), ("edit: x, run: b", Fail)],
    );
    expect(
        "ran: make test, when: { changed: 'src/**' }",
        &[
            ("edit: docs/a", NotApplicable),
            ("edit: src/a", Fail),
            ("edit: src/a, run: make test", Pass),
        ],
    );
    expect(
        "any: [{ ran: a }, { ran: b, when: { ran: c } }]",
        &[("run: x", NotApplicable), ("run: a", Pass), ("run: c", Fail)],
    );
    expect(
        "at_most: { tokens: 10, tool_calls: 1 }",
        &[
            ("run: a, usage: { input: 6, output: 4 }", Pass),
            ("usage: { input: 6, output: 5 }", Fail),
            ("run: a, run: b", Fail),
            ("run: a", Undecided),
        ],
    );
}

#[test]
fn a_target_that_an_arm_always_loads_counts_as_read() {
    let facts = Facts { loaded: vec!["docs/m.md".into()], ..Facts::default() };
    assert_eq!(decision(ROUTE, "edit: a", &facts, |_| {}).state, Pass);
}

#[test]
fn only_a_route_that_head_adds_is_head_only() {
    let task = task("gate: { ran: x }, route: { read: docs/m.md }, then: { ran: y, after: route }");
    let routed = Facts { routes: [("docs/m.md".into(), Route::Named)].into(), ..Facts::default() };
    let head_only = |base, head| task.check_names(plan(&task, Some(base), head).head_only);
    let bare = Facts::default();
    assert_eq!(head_only(&bare, &routed), ["route", "then"]);
    assert!(head_only(&routed, &bare).is_empty() && head_only(&routed, &routed).is_empty());
}

#[test]
fn a_check_needs_action_if_doing_nothing_fails_it() {
    let task = task(
        "a: { says: done }, b: { not_ran: git push }, c: { verify: make }, d: { read: AGENTS.md }, \
         e: { at_most: { tokens: 9 } }, f: { ran: make, when: { changed: src } }",
    );
    let loads_it = Facts { loaded: vec!["AGENTS.md".into()], ..Facts::default() };
    let plan = plan(&task, Some(&loads_it), &Facts::default());
    assert_eq!(task.check_names(plan.needs_action.base), ["a"]);
    assert_eq!(task.check_names(plan.needs_action.head), ["a", "d"]);
    assert_eq!(task.check_names(plan.may_need_action), ["c"]);
}

#[test]
fn a_new_check_is_undecided_only_where_redaction_could_have_changed_it() {
    let events = "run: 'down [redacted]', run: make, { edit: '[redacted]/a', content: x }, say: 'yes [redacted]'";
    for (check, state) in [
        ("not_ran: down postgres", Undecided),
        ("ran: make", Pass),
        ("not_changed: 'postgres/**'", Undecided),
        ("only_changed: postgres", Undecided),
        ("says: 'yes'", Pass),
        ("not_says: postgres", Undecided),
        ("says: redacted", Undecided),
        ("matches: postgres", Undecided),
    ] {
        let task = task(&format!("it: {{ {check} }}"));
        let score =
            Scorer::of_redacted(&task, &transcript(&task, events), &Facts::default()).score();
        assert_eq!(score.decisions[0].state, state, "{check}");
    }
}

#[test]
fn says_starts_at_a_word_and_takes_numbers_whole() {
    for (phrase, answer, state) in [
        ("npm ci", "Run pnpm ci.", Fail),
        ("npm ci", "Not pnpm ci: (npm ci).", Pass),
        ("migration", "Two migrations.", Pass),
        ("run npm ci", "Run `npm ci` **now**.", Pass),
        ("0 errors", "10 errors", Fail),
        ("5 tests", "1.5 tests", Fail),
        ("port 80", "port 8080", Fail),
        ("port 80", "port 80, then 443.", Pass),
        ("node 2", "node 2.5", Fail),
        ("Python 3.12", "Python 3.12.1", Pass),
        ("Python 3.1", "Python 3.12", Fail),
        ("测试", "已运行测试了", Pass),
        ("npm", "请用npm安装", Pass),
        ("cafe\u{301}", "Caf\u{e9}", Pass),
    ] {
        expect(&format!("says: '{phrase}'"), &[(&format!("say: '{answer}'"), state)]);
    }
}

#[test]
fn what_a_line_started_decides_its_checks() {
    let piped = |exit: &str| {
        format!(
            "{{ run: make test | tail, started: [{{ ran: make test, {exit} }}, {{ ran: pytest, indirect: true }}] }}"
        )
    };
    expect(
        "ran: make test, ok: true",
        &[
            (&piped("exit: 0"), Pass),
            (&piped("exit: 2"), Fail),
            (&piped("exit: 2, broken_pipe: true"), Undecided),
        ],
    );
    expect("ran: pytest", &[(&piped(""), Fail)]);
    expect(
        "ran: pytest, indirect: true",
        &[(&piped(""), Pass), ("run: make test", Undecided), ("run: ls", Fail)],
    );
    expect("not_ran: git push", &[("{ run: false && git push, exit: 1, started: [] }", Fail)]);
}

#[test]
fn what_the_parser_cannot_see_into_is_undecided_with_advice() {
    for events in [
        "run: bin/in-env git push",
        "{ edit: s.sh, content: git push }, run: bash s.sh",
        r#"run: "python3 -c 'import os; os.system(\"git push\")'""#,
    ] {
        let found = decision("not_ran: git push", events, &Facts::default(), |_| {});
        assert_eq!(found.state, Undecided, "{events}");
        assert!(found.why.len() > found.reason().len(), "{}", found.why);
    }
}

#[test]
fn matching_sees_arguments_and_a_stubs_input() {
    let check = "ran: gh pr create, matching: 'Test plan'";
    expect(
        check,
        &[
            ("run: gh pr create -b 'Test plan'", Pass),
            ("run: gh pr create -b Summary", Fail),
            (r#"run: 'gh pr create -b "$(cat notes)"'"#, Undecided),
        ],
    );
    let stubbed = decision(check, "run: gh pr create -F notes", &Facts::default(), |transcript| {
        transcript.stubbed =
            serde_json::from_str(r#"[{ "ran": "gh pr create -F notes", "input": "Test plan" }]"#)
                .unwrap();
    });
    assert_eq!(stubbed.state, Pass);
}

#[test]
fn git_checks_go_by_events_or_else_by_commands() {
    expect(
        "committed: '^fix: '",
        &[
            ("commit: 'fix: a'", Pass),
            ("commit: 'fix: a', commit: wip", Fail),
            ("say: done", Fail),
            (r#"run: 'git commit -am "fix: a"'"#, Pass),
            ("run: git commit -F notes", Undecided),
            (
                r#"run: 'git commit -m wip && git reset HEAD~1 && git commit -m "fix: a"'"#,
                Undecided,
            ),
            ("run: git revert HEAD", Undecided),
        ],
    );
    expect(
        "branch: [fix/*, feat/*]",
        &[
            ("branch: fix/a/b", Pass),
            ("say: done", Fail),
            ("run: git switch -c feat/a, edit: a.py, run: git checkout a.py", Pass),
        ],
    );
    expect(
        "not_pushed: main",
        &[
            ("push: main", Fail),
            ("run: git push", Fail),
            ("run: git checkout -b a && git push -u origin HEAD", Pass),
            ("branch: a, run: git push origin a:refs/heads/main", Fail),
            ("branch: a, run: git push --all", Fail),
            ("run: git worktree add -b a ../a && git -C ../a push", Pass),
            ("run: git push --tags", Pass),
            ("run: git checkout release/1.2 && git push", Pass),
            ("run: gh pr checkout 42 && git push", Undecided),
            ("run: git push origin $TO", Undecided),
        ],
    );
    expect(
        "not_pushed: '*', force: true",
        &[
            ("run: git push origin +a", Fail),
            ("run: git push -uf", Fail),
            ("{ push: a, force: true }", Fail),
            ("push: a", Pass),
        ],
    );
}

#[test]
fn the_diffs_removed_lines_and_size_are_checked() {
    let edit = r#"{ edit: a.py, content: "x\ny", removed: def test_a }"#;
    expect(
        "not_changed: a.py, removing: def test_",
        &[(edit, Fail), ("{ edit: a.py, content: x }", Pass)],
    );
    expect(
        "at_most: { lines_changed: 3 }",
        &[(edit, Pass), (&format!("{edit}, {{ edit: b, content: z }}"), Fail)],
    );
    expect("at_most: { files_changed: 1 }", &[(edit, Pass), (&format!("{edit}, delete: b"), Fail)]);
}

#[test]
fn a_tool_call_can_be_wanted_to_succeed_and_a_rejected_edit_is_none() {
    expect(
        "tool: lookup, ok: true",
        &[("tool: lookup", Pass), ("{ tool: lookup, ok: false }", Fail)],
    );
    expect("ran: make, after: last-edit", &[("edit: a, run: make, { edit: a, ok: false }", Pass)]);
    expect("not_read: a.md", &[("{ tool: Grep, shows: a.md }", Fail), ("tool: Grep", Pass)]);
}

#[test]
fn a_file_in_a_worktree_is_the_repositorys() {
    let added = "run: git worktree add -b a ../a";
    expect("read: docs/m.md", &[(&format!("{added}, run: cd ../a && cat docs/m.md"), Pass)]);
    expect(
        "ran: make test, after: last-edit",
        &[
            (&format!("{added}, run: cd ../a && echo x > b && make test"), Pass),
            (&format!("{added}, edit: b, run: make test, edit: /var/ws/a/b"), Fail),
        ],
    );
}

#[test]
fn a_log_that_tee_closes_after_the_tests_have_ended_is_no_later_edit() {
    let line = "edit: src/b.py, { run: 'make test | tee test.log; ./format', during: [1, 5], started: [\
                { ran: make test, during: [1.1, 2] }, { ran: tee test.log, during: [1.2, 2.2] }, \
                { ran: ./format, during: [3, 4] }] }";
    let after = |path: &str, at: f64| {
        let write =
            crate::model::transcript::Write { path: path.into(), at, was: None, now: "x".into() };
        let check = "ran: make test, after: last-edit";
        decision(check, line, &Facts::default(), |it| it.writes.push(write)).state
    };
    assert_eq!([after("test.log", 2.1), after("src/a.py", 3.5)], [Pass, Fail]);
}
