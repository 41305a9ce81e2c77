//! `ablate` with checks that quote their rules: what it cuts and keeps, what that costs, and its patch.

use crate::project::{Project, is_null, number, wait_until};
use serde_json::{Value, json};

/// One task with these checks, and an agent that prints what `script` does. In the script, `has WORD`
/// holds while AGENTS.md has that word.
fn project(rules: &str, checks: &str, script: &str) -> Project {
    let project = Project::with_task(&format!("checks: {{ {checks} }}"));
    let has = "has() { grep -q $1 AGENTS.md; }";
    project.write("AGENTS.md", rules).agent("events", &format!("{has}\n{script}")).commit("rules");
    project
}

/// Rules that are numbered from 0, and for each a check that passes when the agent says `ok0x` and so on.
fn customs(count: usize) -> (String, String) {
    let rules = (0..count).map(|n| format!("- Always observe custom{n}x when you work.\n"));
    let checks = (0..count).map(|n| format!("c{n}: {{ says: ok{n}x, rule: custom{n}x }}"));
    (rules.collect(), checks.collect::<Vec<_>>().join(", "))
}

/// A script that passes the check of every custom for which `condition` holds of `$n`.
fn keeping(count: usize, condition: &str) -> String {
    let last = count - 1;
    format!(
        "ev say \"done $(for n in $(seq 0 {last}); do {condition} && echo -n \"ok${{n}}x \"; done)\""
    )
}

fn each(result: &Value, key: &str) -> Value {
    result["sections"].as_array().unwrap().iter().map(|it| it[key].clone()).collect()
}

fn not_cut(result: &Value) -> Vec<usize> {
    let sections = result["sections"].as_array().unwrap();
    (0..sections.len()).filter(|at| sections[*at]["advice"] != "cut").collect()
}

fn apply(project: &Project, result: &Value) -> String {
    project.git(&format!("apply '{}'", result["patch"].as_str().unwrap()));
    project.read("AGENTS.md")
}

#[test]
fn one_task_judges_thirty_rules_in_a_few_samples_and_the_patch_passes_its_comparison() {
    let (rules, checks) = customs(30);
    let script = keeping(30, "case $n in 4|17) has custom${n}x;; 9) false;; esac");
    let project = project(&rules, &checks, &script);
    let forecast = project.json("ablate --dry-run", 0)["samples"]["expected"].take();
    let result = project.json("ablate", 0);
    assert_eq!(not_cut(&result), [4, 9, 17]);
    let verdicts = each(&result, "verdict");
    assert_eq!([&verdicts[4], &verdicts[9], &verdicts[17]], ["needed", "ignored", "needed"]);
    let samples = number(&result["samples_run"]);
    assert!(samples <= 10.0 && (0.5..=2.0).contains(&(number(&forecast) / samples)), "{forecast}");
    assert_eq!(project.json("ablate --dry-run", 0)["samples"]["expected"], result["samples_run"]);

    assert_eq!(apply(&project, &result).lines().count(), 3);
    let next = result["next"].as_str().unwrap();
    let comparison = project.json(next.split_once("&& prunecheck ").unwrap().1, 0);
    assert_eq!(comparison["removed"]["held"], 27);
}

#[test]
fn the_first_screen_answers_the_question() {
    let (rules, checks) = customs(30);
    let script = keeping(30, "case $n in 4) has custom4x;; 9) false;; esac");
    let report = project(&rules, &checks, &script).run("ablate").exits(0).stdout;
    let screen = report.lines().take(24).collect::<Vec<_>>().join("\n");
    let places =
        ["bytes can go", "Cut: this model", "\nKeep", "\nReword"].map(|it| screen.find(it));
    assert!(places[0].is_some() && places.is_sorted(), "{screen}");
    let ending = report.trim_end().rsplit("\n\n").next().unwrap();
    assert!(ending.contains("git apply") && ending.contains("prunecheck compare"), "{report}");
}

#[test]
fn a_rule_that_another_rules_check_leans_on_stays() {
    let (rules, checks) = customs(12);
    let project = project(&rules, &checks, &keeping(12, "{ [ $n != 2 ] || has custom7x; }"));
    let result = project.json("ablate", 0);
    assert_eq!(not_cut(&result), [2, 7]);
    assert_eq!(result["sections"][2]["why_unclear"], "its check needs AGENTS.md:8");
    assert_eq!(result["sections"][7]["evidence"][0]["checks"], json!(["c2"]));
}

#[test]
fn a_noisy_check_spoils_only_its_own_rule() {
    let (rules, checks) = customs(6);
    let by_luck = "{ [ $n != 3 ] || [ $(( PRUNECHECK_SEED % 2 )) = 0 ]; }";
    let result = project(&rules, &checks, &keeping(6, by_luck)).json("ablate --seed 1", 0);
    assert_eq!((not_cut(&result), &result["sections"][3]["verdict"]), (vec![3], &json!("unclear")));
}

#[test]
fn bans_pins_and_protected_files_stay_though_their_checks_pass_without_them() {
    let rules =
        "- Never wipe the database.\n- Always sign the\n  ledger.\n- Always stamp the crate.\n";
    let checks = "a: { not_ran: dropdb, rule: Never wipe }, b: { says: done, rule: sign the ledger }, \
                  c: { says: done, rule: stamp the crate }";
    let project = project(rules, checks, "ev say done");
    project.add_config("pins: { AGENTS.md: Always sign the ledger. }");
    let result = project.json("ablate", 0);
    assert_eq!(each(&result, "why_kept"), json!(["ban", "pinned", null]));
    assert_eq!(each(&result, "advice"), json!(["keep", "keep", "cut"]));
    project.run("report").says("A hook or a permission can replace it");

    project.add_config("protect: [AGENTS.md]");
    assert!(is_null(&project.json("ablate", 0), "patch"));
}

#[test]
fn a_rule_whose_check_was_not_exercised_is_not_cut() {
    let rules = "- Always sign the ledger.\n- Never touch the lock file.\n";
    let checks = "a: { says: signed, when: { says: ledger }, rule: sign the ledger }, \
                  b: { not_says: lock, rule: Never touch }, occasion: { says: done }";
    let result = project(rules, checks, "ev say done").json("ablate", 0);
    assert_eq!(each(&result, "verdict"), json!(["untested", "no-effect-detected"]));
    assert_eq!(result["sections"][0]["why_untested"], "the checks that test it never applied");

    let idle = project(rules, checks, "ev say 'Not logged in'").run("ablate --format json").json();
    assert_eq!(each(&idle, "advice"), json!(["unknown", "unknown"]));
}

#[test]
fn a_rule_that_a_task_outside_the_run_also_tests_is_not_cut() {
    let task =
        |id| format!("{{ id: {id}, prompt: Go., checks: {{ c: {{ says: done, rule: Sign }} }} }}");
    let project = project("- Sign the ledger.\n", "c: { says: done }", "ev say done");
    project.write(".prunecheck/packs/p.yaml", format!("tasks: [{}, {}]", task("t"), task("u")));
    assert_eq!(each(&project.json("ablate --task t", 0), "why_kept"), json!(["left-out"]));
    assert_eq!(each(&project.json("ablate", 0), "advice"), json!(["cut"]));
}

#[test]
fn untested_text_comes_largest_first_with_what_is_known_for_free() {
    let rules = "# Work\n\n- Stamp the crate.\n\n# Small\n\n- Always lint every changed file before you finish.\n\n\
                 # Large\n\n- The server lives in the north wing of the old building.\n\
                 - Read the notes in `src/notes.txt` first.\n\n\
                 Always lint every changed file before you finish.\n";
    let project = project(rules, "a: { says: done, rule: Stamp }", "ev say done");
    let pack = project.read(".prunecheck/packs/p.yaml");
    project.write(".prunecheck/packs/p.yaml", pack + "\nskip: [{ rule: north wing, why: fact }]");
    let result = project.json("ablate", 0);
    let headings = result["untested"].as_array().unwrap().iter().map(|it| &it["heading"]);
    assert_eq!(headings.collect::<Vec<_>>(), ["Large", "Small"]);
    let report =
        project.run("report").says("skipped as a fact").says("also stands at AGENTS.md:14");
    report.says("names `src/notes.txt`, which is gone");
}

#[test]
fn a_patch_cuts_a_wrapped_sentence_from_both_mirrors_and_leaves_a_mention_alone() {
    let rules =
        "# Work\n\nSign the\nledger. Stamp each\ncrate.\n\n- Never run `make test` on live data.\n";
    let checks = "a: { ran: make test, rule: Stamp each crate }";
    let project = project(rules, checks, "ev run 'make test'");
    let result = project.write("GEMINI.md", rules).commit("mirror").json("ablate", 0);
    assert_eq!(each(&result, "advice"), json!(["unknown", "cut", "unknown"]));
    let pruned = rules.replace(" Stamp each\ncrate.", "");
    assert_eq!([apply(&project, &result), project.read("GEMINI.md")], [pruned.as_str(); 2]);
}

#[test]
fn a_patch_leaves_no_stump_and_no_dead_link() {
    let rules = "# Crates\n\nFor each crate:\n\n- Always stamp it.\n\n# Books\n\n1. Always sign the ledger.\n\
                 2. Follow [the customs](#customs) too.\n\n# Customs\n\n- Always whistle a tune.\n";
    let checks = "a: { says: done, rule: stamp it }, b: { says: done, rule: sign the ledger }, \
                  c: { says: done, rule: whistle }";
    let project = project(rules, checks, "ev say done");
    let result = project.json("ablate", 0);
    assert_eq!(result["sections"][3]["why_kept"], "linked");
    assert_eq!(
        apply(&project, &result),
        "# Books\n\n1. Follow [the customs](#customs) too.\n\n# Customs\n\n- Always whistle a tune.\n"
    );
}

#[test]
fn the_candidate_is_tried_on_several_tasks_at_once() {
    let task = |n| {
        format!("{{ id: t{n}, prompt: Go., checks: {{ c: {{ says: done, rule: custom{n}x }} }} }}")
    };
    let (rules, checks) = customs(2);
    // After the six first samples, each waits until the other task has started one too.
    let script = "if [ $(wc -l < $NOTES/calls) -gt 6 ]; then touch $NOTES/$PRUNECHECK_TASK; \
                  until [ -e $NOTES/go ]; do sleep 0.01; done; fi; ev say done";
    let project = project(&rules, &checks, script);
    project.write(".prunecheck/packs/p.yaml", format!("tasks: [{}, {}]", task(0), task(1)));
    std::thread::scope(|scope| {
        let search = scope.spawn(|| project.json("ablate --jobs 4", 0));
        wait_until(|| ["t0", "t1"].iter().all(|task| project.outer.join(task).exists()));
        project.write("../go", "");
        assert_eq!(each(&search.join().unwrap(), "advice"), json!(["cut", "cut"]));
    });
}

#[test]
fn after_a_regression_the_broken_checks_own_rule_is_tried_first() {
    let (rules, checks) = customs(60);
    let project = project(&rules, &checks, &keeping(60, "{ [ $n != 41 ] || has custom41x; }"));
    project.write("AGENTS.md", "Be brief.\n").run("compare rules").exits(1);
    let result = project.json("ablate --base rules", 0);
    assert!(number(&result["samples_run"]) <= 14.0, "{}", result["samples_run"]);
    assert!(apply(&project, &result).contains("custom41x"));
    assert_eq!(project.read("AGENTS.md").matches("custom").count(), 1);
}

#[test]
fn a_rule_that_leads_the_agent_to_another_rules_occasion_stays() {
    let rules = "- Use tabs, and add a migration.\n- After you add one, run the check.\n- Always be kind.\n";
    let checks = "a: { says: done, rule: Use tabs }, c: { says: done, rule: be kind }, \
                  b: { says: checked, when: { says: migrated }, rule: After you add one }";
    let script = "has migration && ev say 'done, migrated, checked' || ev say done";
    assert_eq!(not_cut(&project(rules, checks, script).json("ablate", 0)), [0, 1]);
}

#[test]
fn a_section_is_not_cut_for_the_sake_of_some_of_its_rules() {
    let rules =
        "# One\n\n- Always say alpha.\n\n# Two\n\n- Always say beta.\n- Never drop the database.\n";
    let checks = "a: { says: done, rule: say alpha }, b: { says: done, rule: say beta }";
    let result = project(rules, checks, "ev say done").json("ablate --by section", 0);
    assert_eq!(each(&result, "advice"), json!(["cut", "keep"]));
    assert_eq!(result["sections"][1]["why_kept"], "partly-tested");
}

#[test]
fn the_only_tested_rule_can_be_called_ignored() {
    let checks = "a: { says: alpha, rule: say alpha }, b: { says: done }";
    let result = project("- Always say alpha.\n", checks, "ev say done").json("ablate", 0);
    assert_eq!(each(&result, "verdict"), json!(["ignored"]));
}
