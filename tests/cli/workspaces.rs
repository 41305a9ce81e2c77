//! Every sample starts fresh, learns nothing about the test, and leaves nothing behind.

use crate::project::{Project, SAYS_YES, sandbox_flag, tally};

#[test]
fn nothing_is_carried_from_one_sample_to_the_next() {
    let project = Project::pruned(SAYS_YES);
    project.write("keep/a", "a").write("gone", "a").commit("more");
    let script = r#"
        state="$(cat src/lib.txt keep/a gone; ls -A "$HOME"; ls -A "$TMPDIR"; ls -A . keep .. .git/refs/*; git config x.y; git ls-remote | wc -l; find keep/a -perm 600)"
        [ -f $NOTES/first ] || echo "$state" > $NOTES/first
        [ "$state" = "$(cat $NOTES/first)" ] && ! grep -qs "$PWD" $NOTES/dirs && echo yes || echo "no $state"
        echo "$PWD" >> $NOTES/dirs
        cp -p src/lib.txt was; echo CODE > src/lib.txt; touch -r was src/lib.txt
        git config x.y z; git tag t; git push -q origin t; rm gone; mkdir gone; chmod 600 keep/a
        touch keep/b ../note "$HOME/note" "$TMPDIR/note"; chmod 0 keep"#;
    let result = project.agent("text", script).json("compare old more --fixed --jobs 1", 0);
    assert_eq!([tally(&result["base"]), tally(&result["head"])], [[3, 3, 0]; 2]);
    assert!(project.litter().is_empty());
}

#[test]
fn a_workspace_shows_no_history_no_arm_and_no_eval_file() {
    let project = Project::pruned(SAYS_YES);
    project.write(".prunecheck/fixtures/p/t/f.yaml", "events: [say: yes]").commit("fixture");
    let script = "grep -q RULE AGENTS.md || { git log --all -p; git cat-file --batch-all-objects --batch; git status; env; pwd; \
                  find .. ; } >> $NOTES/seen; echo yes";
    project.agent("text", script).run("compare old fixture --fixed --samples 1").exits(3);
    let seen =
        String::from_utf8_lossy(&std::fs::read(project.outer.join("seen")).unwrap()).into_owned();
    assert!(
        seen.contains("Be brief.")
            && seen.contains("working tree clean")
            && seen.matches("\ncommit ").count() == 0
    );
    for leak in ["RULE", "p.yaml", "f.yaml", "prunecheck.yaml", "=head", "=base", "café"] {
        assert!(!seen.contains(leak), "{leak} in {seen}");
    }
}

#[test]
fn an_eval_folder_at_the_root_hides_its_own_files_and_no_others() {
    let project = Project::empty();
    project
        .write("packs/p.yaml", SAYS_YES)
        .write("reports/last.md", "x")
        .write("fixtures/users.json", "{}")
        .write("AGENTS.md", "x");
    project.write("prunecheck.yaml", "providers: { m: { command: [sh, -c, 'echo yes; find . -type f -not -path \"./.git/*\" | sort'], sandbox: false } }");
    project.run("run --samples 1").exits(0);
    assert_eq!(
        project.json("show", 0)["transcript"]["events"][1]["say"],
        "yes\n./AGENTS.md\n./fixtures/users.json"
    );
}

#[test]
fn the_result_does_not_depend_on_the_number_of_jobs() {
    let project = Project::pruned(&format!("samples: 8\n{SAYS_YES}"));
    project.agent(
        "text",
        "echo $PRUNECHECK_SEED >> mine; sleep 0.01; (( $(cat mine) % 3 )) && echo yes || echo no",
    );
    let [one, eight] = [1, 8].map(|jobs| {
        project.run(&format!("compare old new --seed 5 --jobs {jobs} --format csv")).stdout
    });
    assert!(one.contains("p,t,") && one == eight, "{one}{eight}");
}

#[test]
fn the_diff_starts_after_setup_and_includes_commits_on_any_branch() {
    let pack = "setup: 'echo s > from-setup; mkdir cache; echo c > cache/c'\nfiles: { .gitignore: 'cache/', start: 'one' }\n\
                tasks: [{ id: t, prompt: Go., checks: { a: { changed: start, adding: '^two' }, b: { not_changed: start, adding: one }, \
                c: { changed: side, adding: aside }, d: { only_changed: [start, side] } } }]";
    let project = Project::pruned(&pack.replace("'one'", "\"one\\n\""));
    let script = "echo two >> start; git commit -qam a; git switch -qc b; echo aside > side; git add side; git commit -qm b; \
                  git switch -q main; touch src/lib.txt; cat cache/c >> cache/d && echo done";
    let result = project
        .agent("text", script)
        .json(&format!("compare old new --fixed {}", sandbox_flag()), 0);
    assert_eq!([tally(&result["base"]), tally(&result["head"])], [[3, 3, 0]; 2], "{result}");
}

#[test]
fn a_packs_setup_is_paid_once_for_each_arm() {
    let project = Project::pruned(&format!("setup: echo $RANDOM$RANDOM > stamp\n{SAYS_YES}"));
    project
        .agent("text", "cat stamp >> $NOTES/stamps; echo yes")
        .run(&format!("compare old new {}", sandbox_flag()))
        .exits(0);
    let stamps = project.read("../stamps");
    let distinct: std::collections::BTreeSet<&str> = stamps.lines().collect();
    assert_eq!((stamps.lines().count(), distinct.len()), (6, 2), "{stamps}");
}

#[test]
fn what_setup_installs_under_an_absolute_path_works_in_every_slot() {
    let project = Project::pruned(&format!("setup: pwd > where\n{SAYS_YES}"));
    project.agent("text", r#"sleep 0.05; [ "$(cat where)" = "$PWD" ] && echo yes"#);
    assert_eq!(
        tally(&project.json(&format!("run --samples 8 {}", sandbox_flag()), 0)["head"]),
        [8, 8, 0]
    );
}

#[test]
fn a_broken_setup_is_bad_input_and_costs_no_sample() {
    let project = Project::pruned(&format!("setup: echo no such package >&2; exit 4\n{SAYS_YES}"));
    project
        .agent("text", "echo yes")
        .run(&format!("run {}", sandbox_flag()))
        .exits(2)
        .says("`setup` exited 4: no such package");
    assert_eq!(project.calls(), 0);
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_bubblewrap_setup_and_verify_cannot_see_or_touch_the_checkout() {
    let mut project = Project::pruned("");
    project.env.push(("DEPLOY_TOKEN".into(), "secret".into()));
    let probe = format!(
        "touch \"{0}/x\"; ! ls \"{0}\" && test -z \"$DEPLOY_TOKEN\"",
        project.root.display()
    );
    project.write(".prunecheck/packs/p.yaml", format!("tasks: [{{ id: t, prompt: Go., setup: '{probe}', checks: {{ a: {{ verify: '{probe}' }} }} }}]"));
    project.agent("text", "echo done").run("run").exits(0);
    assert!(!project.root.join("x").exists());
}

#[test]
#[cfg(target_os = "linux")]
fn ctrl_c_leaves_no_child_and_no_workspace() {
    use crate::project::{is_alive, wait_until};
    use rustix::process::{Pid, Signal, kill_process};
    use std::process::Stdio;

    let project = Project::pruned(SAYS_YES);
    project.agent("text", "trap '' TERM; setsid sleep 300 & echo $$ $! >> $NOTES/ids; sleep 300");
    let child = project
        .command("compare old new --jobs 2")
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until(|| project.read("../ids").lines().count() == 2);
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let done = child.wait_with_output().unwrap();
    assert_eq!(done.status.code(), Some(3));
    assert!(String::from_utf8_lossy(&done.stdout).contains("--resume"));
    assert!(
        !project.read("../ids").split_whitespace().any(is_alive) && project.litter().is_empty()
    );
}

#[test]
fn a_workspace_is_a_sound_repository_whatever_its_files_are_called() {
    let project = Project::pruned(SAYS_YES);
    for name in ["\"quoted\" \\ é", "two\nlines", "dir with space/-dash", ".gitattributes"] {
        project.write(name, "* text=auto\r\n");
    }
    project.commit("odd");
    let script = "git fsck --full >&2 && [ -z \"$(git status --porcelain)\" ] && [ -f 'two\nlines' ] && \
                  [ \"$(git rev-list --all --count) $(git branch | wc -l | tr -d ' ')\" = '1 1' ] && echo yes || echo no";
    for at in ["odd", ""] {
        let result = project.agent("text", script).json(&format!("run {at} --fixed"), 0);
        assert_eq!(result["head"]["passed"], 3);
    }
}
