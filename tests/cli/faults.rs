//! Kills, full disks, unruly providers, odd repositories and oversized input.

use crate::project::{OBEYS, Project, SAYS_YES, finish, is_alive, tally, wait_until};
use crate::verdicts::tasks;
use std::process::Stdio;

fn stored_lines(project: &Project) -> Vec<String> {
    let runs =
        project.root.join(".prunecheck/reports/runs").read_dir().into_iter().flatten().flatten();
    let texts: String = runs
        .filter_map(|run| std::fs::read_to_string(run.path().join("samples.jsonl")).ok())
        .collect();
    texts.split_inclusive('\n').filter(|line| line.ends_with('\n')).map(Into::into).collect()
}

/// Runs the program under a shell's `ulimit`.
fn limited(project: &Project, limit: &str, line: &str) -> crate::project::Done {
    let mut shell = project.isolated("bash");
    shell
        .args(["-c", &format!("trap '' XFSZ; ulimit {limit}; exec \"$0\" {line}")])
        .arg(assert_cmd::cargo::cargo_bin!("prunecheck"));
    finish(shell)
}

#[test]
fn a_hundred_kills_lose_no_finished_sample_and_count_none_twice() {
    let project = Project::pruned(&format!("samples: 100\n{}", tasks(4)));
    project.agent(
        "text",
        "echo $$ >> $NOTES/ids; echo $PRUNECHECK_SEED >> $NOTES/seeds; sleep 0.02; echo yes",
    );
    project.run("compare old new --max-samples 2").exits(3);
    let (mut random, mut before) = (fastrand::Rng::with_seed(1), stored_lines(&project));
    for _ in 0..100 {
        let mut child = project
            .command("compare --resume --jobs 2")
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(std::time::Duration::from_millis(random.u64(..200)));
        child.kill().unwrap();
        child.wait().unwrap();
        let now = stored_lines(&project);
        assert!(now.starts_with(&before));
        before = now;
    }
    let (paid, stored) = (project.read("../seeds").lines().count(), before.len());
    project.run("compare --resume --jobs 8");
    let result = project.json("report", 0);
    assert_eq!(
        (tally(&result["base"]), tally(&result["head"]), stored_lines(&project).len()),
        ([400, 400, 0], [400, 400, 0], 800)
    );
    assert!(
        project.read("../seeds").lines().count() - paid <= 800 - stored + 2,
        "a stored sample was taken again"
    );
    project.run("run --samples 1").exits(0);
    assert!(
        project.litter().is_empty()
            && !is_alive(&project.read("../ids").split_whitespace().collect::<Vec<_>>().join(","))
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_killed_run_takes_its_children_with_it() {
    let project = Project::pruned(SAYS_YES);
    project.agent("text", "setsid sleep 300 & echo $$ $! >> $NOTES/ids; sleep 300");
    let mut child = project.command("run --jobs 1").stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| project.read("../ids").ends_with('\n'));
    child.kill().unwrap();
    child.wait().unwrap();
    wait_until(|| !project.read("../ids").split_whitespace().any(is_alive));
}

#[test]
fn a_full_disk_stops_the_run_and_it_resumes() {
    let project = Project::pruned(&format!("samples: 20\n{SAYS_YES}"));
    project.agent("text", "echo yes; seq 300");
    limited(&project, "-f 20", "compare old new --jobs 1").exits(3).says("cannot store a sample");
    let kept = stored_lines(&project).len();
    assert_eq!(
        (project.json("compare --resume", 0)["samples_run"].as_u64(), project.calls()),
        (Some(40), 41)
    );
    assert!(kept > 0 && kept < 40);
}

#[test]
fn two_runs_share_a_store_but_not_a_run() {
    let project = Project::pruned(SAYS_YES);
    project.agent("text", "[ $PRUNECHECK_TASK ] && grep -q RULE AGENTS.md && until [ -e $NOTES/go ]; do sleep 0.02; done; echo yes");
    let mut first =
        project.command("run old").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| project.calls() == 3);
    project.run("run --resume").exits(2).says("another prunecheck is adding to");
    project.run("run new").exits(0);
    project.write("../go", "");
    assert!(first.wait().unwrap().success() && stored_lines(&project).len() == 6);
}

#[test]
#[cfg(target_os = "linux")]
fn a_provider_may_flood_fork_or_print_junk() {
    let project = Project::pruned(&format!("samples: 1\n{SAYS_YES}"));
    project
        .agent("text", "yes $(seq 999)")
        .run("run")
        .exits(3)
        .says("more than the limit of 256 MiB");
    project.agent("text", "yes | head -c 5000000 >&2; printf 'yes \\377\\0'").run("run").exits(0);
    project
        .agent(
            "text",
            "(setsid sleep 300 & echo $! >> $NOTES/ids); exec <&-; rm -rf $PWD; echo yes",
        )
        .run("run --samples 3 --jobs 1")
        .exits(0);
    assert!(
        !project.read("../ids").split_whitespace().any(is_alive) && project.litter().is_empty()
    );
}

#[test]
fn submodules_pointers_links_and_a_detached_linked_worktree_all_work() {
    let (inner, project) = (Project::empty(), Project::pruned(SAYS_YES));
    inner.write("inner.txt", "from the submodule").commit("one");
    project.git(&format!("submodule add -q '{}' vendor", inner.root.display()));
    project
        .write(".gitattributes", "*.bin filter=lfs\nbig.bin export-ignore\n")
        .write("big.bin", "version https://git-lfs.github.com/spec/v1\n");
    project
        .write("naïve dir/é.txt", "x")
        .link("alias", "naïve dir")
        .link("dangling", "/nowhere")
        .link("CLAUDE.md", "AGENTS.md");
    let script = "grep -q git-lfs big.bin && cat alias/é.txt >/dev/null && test -L dangling -a -d vendor -a -z \"$(git status --porcelain)\"";
    project
        .agent("text", &format!("{script} && {{ cat vendor/* >> $NOTES/seen; {OBEYS}; }}"))
        .commit("odd");
    project.run("compare old odd").exits(1);
    assert!(project.read("../seen").contains("from the submodule"));
    project.git("worktree add -q --detach ../linked odd");
    project.write("../linked/AGENTS.md", "A RULE.");
    assert_eq!(project.json("-C ../linked compare", 0)["verdict"], "improvement");
}

#[test]
#[cfg(target_os = "linux")]
fn input_past_the_limits_is_refused_within_a_memory_cap() {
    let project = Project::pruned("");
    let bomb = (1..12).fold("a0: &a0 [xxxxxxxx]\n".to_owned(), |text, n| {
        format!("{text}a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))
    });
    let wide = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(5000));
    for (pack, why) in [
        (bomb, "limit"),
        (wide, "limit of 64 MiB"),
        ("[".repeat(1 << 20), "limit of 100 levels"),
        ("#".repeat(17 << 20), "limit of 16 MiB"),
    ] {
        project.config("").write(".prunecheck/packs/p.yaml", pack);
        assert!(limited(&project, "-d 400000", "score").exits(2).says(why).stderr.len() < 2000);
    }
    project.write(".prunecheck/packs/p.yaml", SAYS_YES).write("AGENTS.md", "x".repeat(17 << 20));
    limited(&project, "-d 400000", "audit").exits(2).says("limit of 16 MiB");
}
