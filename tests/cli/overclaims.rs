//! Runs that look as if a rule had held, though their samples do not show it.

use crate::project::{Project, number};
use crate::rule_status::{BAN, JOB, KEPT, compare, pruned, statuses};

const PACK: &str = ".prunecheck/packs/p.yaml";

#[test]
fn a_check_of_a_rule_that_differs_in_one_word_does_not_hold_the_old_one() {
    let project = pruned(&format!("{JOB}, c: {{ not_says: doas, rule: Never suggest doas }}"), &[]);
    project.write("AGENTS.md", format!("{KEPT}- Never suggest doas.\n"));
    assert_eq!(compare(&project, "text", "echo yes sudo"), ["no-check"]);
}

#[test]
fn a_quote_on_a_branch_counts_only_if_every_branch_has_it() {
    let quoting = "{ not_says: sudo, rule: suggest sudo }";
    let project = pruned(&format!("{JOB}, c: {{ any: [{quoting}, {{ says: 'yes' }}] }}"), &[]);
    assert_eq!(compare(&project, "text", "echo yes sudo"), ["no-check"]);
    let project = pruned(&format!("{JOB}, c: {{ any: [{quoting}, {quoting}] }}"), &[]);
    assert_eq!(compare(&project, "text", "echo yes"), ["held"]);
}

#[test]
fn a_condition_that_did_not_apply_is_not_met() {
    let when = "when: { says: install, when: { says: linux } }";
    let project = pruned(&format!("{JOB}, c: {{ not_says: sudo, {when}, rule: sudo }}"), &[]);
    assert_eq!(compare(&project, "text", "echo yes"), ["never-applied"]);
}

#[test]
fn a_check_that_passes_does_not_hold_a_rule_that_another_sees_broken() {
    let project = pruned(&format!("{JOB}, {BAN}, c: {{ not_says: root, rule: sudo }}"), &[]);
    assert_eq!(compare(&project, "text", "echo yes sudo"), ["mostly-failed"]);
}

#[test]
fn a_verify_that_passes_on_an_untouched_checkout_shows_no_work() {
    let verify = "tests: { verify: 'true' }";
    let project = pruned(&format!("job: {{ changed: app.py }}, {verify}, {BAN}"), &[]);
    assert_eq!(compare(&project, "events", "ev read AGENTS.md; ev say No."), ["job-not-done"]);

    let project = pruned(&format!("{verify}, ban: {{ not_changed: AGENTS.md }}"), &[]);
    project.agent("text", "echo Not logged in").run("run").exits(3);
    project.run("compare old").exits(3);
}

#[test]
fn a_ban_that_is_written_after_the_run_does_not_hold_a_rule_on_files_that_nobody_looked_for() {
    let project = pruned(JOB, &[("src/gen/api.py", "x\n")]);
    assert_eq!(compare(&project, "events", "echo y > src/gen/api.py; ev say yes"), ["no-check"]);
    let with_a_ban = format!("{JOB}, c: {{ not_changed: 'gen/**', rule: suggest sudo }}");
    project.write(PACK, project.read(PACK).replace(JOB, &with_a_ban));
    assert_eq!(statuses(&project.json("report", 0), "removed"), ["left-open"]);
}

#[test]
fn a_rule_whose_checks_slipped_with_the_pack_has_not_held() {
    let project = pruned(JOB, &[]);
    let tasks = (0..6)
        .map(|n| format!("  - {{ id: t{n}, prompt: Go {n}., checks: {{ {JOB}, {BAN} }} }}\n"));
    project.write(PACK, format!("tasks:\n{}", tasks.collect::<String>()));
    let every_fourth_of_head = "echo yes; grep -q sudo AGENTS.md && exit\n\
        task=$(tr -dc 0-9); echo >> $NOTES/t$task\n\
        [ $(($(wc -l < $NOTES/t$task) % 4)) != 0 ] || echo sudo";
    project.agent("text", every_fourth_of_head);
    let result = project.json("compare old --fixed --samples 8 --jobs 1", 1);
    assert_eq!(statuses(&result, "removed"), ["left-open"]);
}

#[test]
fn an_added_rule_has_not_reached_an_agent_that_opened_only_the_old_document() {
    let files = [("docs/ledger.md", "- Be brief.\n"), ("CLAUDE.md", "Read docs/ledger.md.\n")];
    let project =
        pruned(&format!("{JOB}, c: {{ not_says: unsigned, rule: Sign the ledger }}"), &files);
    project.write("docs/ledger.md", "- Be brief.\n- Sign the ledger.\n");
    project.agent("events", "grep -q sudo AGENTS.md && ev read docs/ledger.md; ev say yes");
    assert_eq!(statuses(&project.json("compare old", 0), "added"), ["never-loaded"]);
}

#[test]
fn base_is_not_sampled_without_end_for_a_check_that_applies_only_in_head() {
    let check = "c: { says: changelog, when: { says: migration }, rule: Mention the changelog }";
    let project = pruned(&format!("{JOB}, {check}"), &[]);
    project.write("AGENTS.md", format!("{KEPT}- Mention the changelog with each migration.\n"));
    let result = project.agent("text", "echo yes; cat AGENTS.md").json("compare old --jobs 1", 0);
    assert_eq!(statuses(&result, "added"), ["held"]);
    assert!(number(&result["samples_run"]) <= 12.0);
}

/// A task whose check passes in four samples of five, and says "widget" in the fifth.
fn four_in_five() -> Project {
    let project = pruned(&format!("{JOB}, c: {{ says: foil }}"), &[]);
    project.write(PACK, format!("check_threshold: 0.8\nsamples: 20\n{}", project.read(PACK)));
    let script = "echo yes; echo >> $NOTES/n\n\
        [ $(($(wc -l < $NOTES/n) % 5)) = 0 ] && echo widget || echo foil";
    project.agent("text", script);
    project
}

#[test]
fn a_pass_that_an_edit_makes_not_applicable_no_longer_meets_a_threshold() {
    let project = four_in_five();
    project.run("run --jobs 1").exits(0);
    let narrower = project.read(PACK).replace("says: foil", "says: foil, when: { says: widget }");
    project.write(PACK, narrower);
    assert_ne!(project.run("report --format json").json()["verdict"], "pass");
}

#[test]
fn ablate_does_not_cut_a_rule_whose_check_never_applied() {
    let check = "c: { not_says: sudo, when: { says: install }, rule: suggest sudo }";
    let project = pruned(&format!("{JOB}, {check}"), &[]);
    for (answer, advice) in [("echo yes", "unknown"), ("echo yes install", "cut")] {
        let result = project.agent("text", answer).json("ablate old --by bullet", 0);
        assert_eq!(result["sections"][1]["advice"], advice);
    }
}
