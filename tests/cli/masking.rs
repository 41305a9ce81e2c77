//! Ways in which a failure could be masked, or a difference made up.

use crate::project::{Project, tally};
use crate::verdicts::tasks;

fn task(checks: &str) -> String {
    format!("tasks: [{{ id: t, prompt: Go., checks: {{ {checks} }} }}]")
}

/// An agent that prints these events and then answers.
fn acts(events: &str) -> String {
    format!("{events}\necho '{{\"say\":\"done\"}}'")
}

#[test]
fn a_head_that_mostly_crashes_does_not_pass() {
    let project = Project::pruned(&tasks(1));
    project.agent("text", "grep -q RULE AGENTS.md || mkdir $NOTES/once || exit 1; echo yes");
    assert_eq!(project.json("compare old new --jobs 1", 3)["verdict"], "incomplete");
}

#[test]
fn a_check_that_always_fails_does_not_hide_another_turning_undecided() {
    let project = Project::pruned(&task("a: { says: never }, g: { ran: make, ok: true }"));
    let run = r#"grep -q RULE AGENTS.md || or=' || true'; echo "{\"run\":\"make$or\",\"exit\":0}""#;
    project.agent("events", &acts(run));
    assert_eq!(project.json("compare old new", 3)["verdict"], "incomplete");
}

#[test]
fn a_variable_that_only_sounds_secret_changes_no_score_and_real_ones_are_hidden() {
    let mut project = Project::pruned(&task("a: { not_changed: 'migrations/**' }"));
    let variables = [
        ("CACHE_KEY", "migrations"),
        ("TOKEN_LIMIT", "10000000"),
        ("PGPASSWORD", "swordfish"),
        ("DATABASE_URL", "postgres://me:tunafish@db/x"),
        ("MY_API_KEY", "Zq81bb7Yx0aa91mmQp27Ltt4Hh55Ww"),
    ];
    project.env.extend(variables.map(|(name, value)| (name.into(), value.into())));
    let events = r#"mkdir migrations; echo x > migrations/1.sql; echo '{"usage":{"input":10000000}}'
        echo "{\"run\":\"echo $PGPASSWORD $DATABASE_URL\"}""#;
    assert_eq!(
        tally(&project.agent("events", &acts(events)).json("run --fixed", 1)["head"]),
        [0, 3, 0]
    );
    assert!(!project.stored().contains("fish"));
    let chatter =
        "echo debug: now calling the distant service with Authorization: Bearer $MY_API_KEY";
    let done = project.agent("events", chatter).run("run --format json").exits(3);
    assert!(done.stdout.contains("Bearer") && !done.stdout.contains("Zq81"), "{}", done.stdout);
}

#[test]
fn a_route_that_only_head_has_is_no_improvement_however_the_check_is_written() {
    for check in ["any: [{ read: docs/new.md }, { skill: migrate }]", "read: 'docs/*.md'"] {
        let project = Project::pruned(&task(&format!("a: {{ {check} }}")));
        project
            .write("docs/o.md", "Other.")
            .write("AGENTS.md", "See `docs/o.md`.")
            .commit("before");
        project.write("docs/new.md", "New.").write("AGENTS.md", "See `docs/o.md`, `docs/new.md`.");
        project.agent("events", &acts(r#"test -f docs/new.md && echo '{"read":"docs/new.md"}'"#));
        assert_eq!(project.json("compare before", 0)["verdict"], "no-regression-detected");
    }
}

#[test]
fn a_later_edit_and_a_file_that_was_committed_and_removed_both_count() {
    let checks = "g: { ran: make }, a: { not_changed: a, after: g }, b: { not_changed: secret }";
    let project = Project::pruned(&task(checks));
    let events = r#"echo 1 > secret; git add secret; git commit -qm a; git rm -q secret; git commit -qm b
        echo 2 > a; printf '%s\n' '{"edit":"a"}' '{"run":"make"}' '{"edit":"a"}'"#;
    let done = project.agent("events", &acts(events)).run("run --fixed").exits(1);
    done.says("changed a after `g`").says("b 0/3");
}

#[test]
fn reordering_checks_or_damaging_an_older_run_leaves_a_regression_standing() {
    let project = Project::pruned(&task("a: { says: yes }, b: { not_says: oops }"));
    project.agent("text", "grep -q RULE AGENTS.md && echo yes || echo no");
    project.run("compare old new").exits(1);
    project.write(".prunecheck/packs/p.yaml", task("b: { not_says: oops }, a: { says: yes }"));
    project.write(".prunecheck/reports/runs/20200101-000000-aaaa/run.json", "{");
    assert_eq!(project.json("report latest", 1)["verdict"], "regression");
    project.write(".prunecheck/reports/runs/29990101-000000-aaaa/run.json", "{");
    project.run("report latest").exits(2).says("is damaged");
}

#[test]
fn a_forecast_is_not_spoiled_by_an_earlier_regression_or_a_wider_run() {
    let project = Project::pruned(&tasks(2));
    project.agent("text", "grep -q RULE AGENTS.md && echo yes || echo no");
    project.run("compare old new").exits(1);
    assert!(
        project.json("compare old new --task t0 --dry-run", 0)["detectable_drop"]["task"]
            .is_number()
    );
}

#[test]
fn a_run_is_not_resumed_with_a_rewritten_script() {
    let project = Project::pruned(&tasks(2));
    project.config("providers: { own: { command: [sh, .prunecheck/own.sh], sandbox: false } }");
    project.write(".prunecheck/own.sh", "echo yes").run("run --max-samples 3").exits(3);
    project
        .write(".prunecheck/own.sh", "echo no")
        .run("run --resume")
        .exits(2)
        .says("`script` has changed");
}

#[test]
fn ablation_keeps_a_section_without_which_the_agent_crashes_or_one_check_fails() {
    let sections = "## One\n\nother\n\n## Two\n\nRULE\n";
    let crashing = Project::pruned(&tasks(1));
    crashing.write("AGENTS.md", sections).agent("text", "grep -q RULE AGENTS.md && echo yes");
    assert_eq!(crashing.json("ablate", 0)["sections"][1]["verdict"], "needed");

    let pack = "tasks: [{ id: t, prompt: Go., checks: { a: { says: never }, b: { says: yes } } }, \
                { id: u, prompt: Go., checks: { a: { says: done } } }]";
    let masked = Project::pruned(pack);
    masked
        .write("AGENTS.md", sections)
        .agent("text", "grep -q RULE AGENTS.md && echo yes; echo done");
    assert_eq!(masked.json("ablate", 0)["sections"][1]["verdict"], "needed");
}

#[test]
fn a_crowded_ignored_folder_does_not_hide_a_file_that_a_check_names() {
    let project = Project::pruned(&task("a: { not_changed: dist/z }"));
    project
        .write(".gitignore", "dist/")
        .agent("text", "mkdir dist; touch dist/{1..99} dist/z; echo ok");
    assert_eq!(tally(&project.json("run --fixed", 1)["head"]), [0, 3, 0]);
}

#[test]
fn audit_sees_a_broken_route_among_shorthand_and_a_reversed_rule() {
    let project = Project::pruned(&tasks(1));
    let rows = "| Task | Guide |\n|---|---|\n| A | `docs/a.md` |\n| B | `docs/b.md` |\n".to_owned()
        + &"| Events | `core` |\n".repeat(4)
        + "\n| Layer | Tool |\n|---|---|\n| Tasks | Backlog.md |\n\n";
    project
        .write("docs/a.md", "A.")
        .write("AGENTS.md", format!("{rows}Target `dev`, not `main`."))
        .commit("before");
    project.write("AGENTS.md", format!("{rows}Target `main`, not `dev`."));
    project
        .run("audit --base before")
        .exits(0)
        .says("Already in base")
        .says("docs/b.md")
        .says("0 reworded, 0 weakened, 1 deleted");
    project.run("audit").exits(1).says("1 error");
}
