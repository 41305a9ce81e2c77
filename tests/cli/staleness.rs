//! What `audit` takes for out of date, what it leaves alone, and what it lays at a change's door.

use crate::audit::findings;
use crate::project::Project;

/// The findings for a CLAUDE.md with this text, in a small repository.
fn found(text: &str) -> Vec<String> {
    let project = Project::empty();
    for name in
        ["tools/Sweep.php", "src/shop/handlers/cart.py", "core/wire/src/v1.rs", "docs/jar rules.md"]
    {
        project.write(name, "");
    }
    project
        .write("Makefile", "docs:\n")
        .write("native/Makefile", "lib:\n")
        .write(".gitignore", "dist/");
    findings(&project.write("CLAUDE.md", text).run("audit --format json").json())
}

#[test]
fn dead_imports_folders_and_targets_are_found() {
    for (text, finding) in [
        ("The cellar is stocked by @tools/Stock.php nightly.", "warning broken-route CLAUDE.md:1"),
        ("The cellar is swept by @bin/Sweep.php nightly.", "warning broken-route CLAUDE.md:1"),
        ("@docs/jar rules.md", "error broken-route CLAUDE.md:1"),
        ("Handlers live in `src/handlers/`.", "warning stale-path CLAUDE.md:1"),
        ("Types are in `wire/src/v2.rs`.", "warning stale-path CLAUDE.md:1"),
        (
            "```bash\nmake docs\n$ make docs && make typecheck V=1 # first\n```",
            "warning stale-path CLAUDE.md:3",
        ),
        ("Makefile\n", "warning broken-link CLAUDE.md:1"),
    ] {
        assert_eq!(found(text), [finding], "{text}");
    }
}

#[test]
fn what_only_looks_out_of_date_is_left_alone() {
    let text = "Types come from @types/node and @plotly/d3.js. Mark with @pytest.mark.slow.\n\n\
                Bundles land in `src/dist/`. Handlers live in `shop/handlers/`. Create `src/plugins/` first.\n\n\
                Branches start with `fix/`.\n\n```sh\nmake -j4 docs\ncd native && make lib # make sure\n```\n\n```text\nmake haste\n```\n";
    assert_eq!(found(text), [""; 0]);
}

#[test]
fn test_data_and_a_products_manual_are_no_instructions() {
    let project = Project::empty();
    let broken = "Read [the guide](docs/guide.md).\n";
    project
        .write("AGENTS.md", "See [the readme](README.md).\n")
        .write("README.md", "[Testing](docs/patterns/testing.mdx)\n")
        .write("docs/patterns/testing.mdx", "")
        .write("docs/patterns/cli.mdx", "")
        .write("tests/fixtures/broken/AGENTS.md", broken)
        .write("packages/cellar/AGENTS.md", broken);
    assert_eq!(
        findings(&project.json("audit", 1)),
        ["error broken-route packages/cellar/AGENTS.md:1"]
    );
}

#[test]
fn a_change_fails_only_for_the_errors_that_it_brings() {
    let project = Project::empty();
    let old = "Read [the guide](docs/guide.md).\n";
    project.write("AGENTS.md", old).write("docs/index.md", "").commit("base");
    project.write("AGENTS.md", format!("Be brief.\n\n{old}"));
    project.run("audit").exits(1);
    project.run("audit --base base").exits(0).says("docs/guide.md");
    assert_eq!(project.json("audit --base base", 0)["findings"][0]["in_base"], true);
    for new in ["Read [the map](docs/map.md).\n", old] {
        project.write("AGENTS.md", format!("{old}\n{new}")).run("audit --base base").exits(1);
    }
}

#[test]
fn a_budget_that_base_overspent_fails_only_a_change_that_adds_to_it() {
    let project = Project::empty();
    project.write("AGENTS.md", "x".repeat(20)).config("budgets: { AGENTS.md: 10 }").commit("base");
    project.write("AGENTS.md", "x".repeat(19)).run("audit --base base").exits(0);
    project.write("AGENTS.md", "x".repeat(21)).run("audit --base base").exits(1);
}

#[test]
fn a_readmes_text_that_moves_draws_no_warning() {
    let project = Project::empty();
    let text = "Round the weight of large jars to whole grams.\n";
    project
        .write("AGENTS.md", "See README.md and `README.md`.\n")
        .write("README.md", text)
        .commit("base");
    project.write("README.md", "Jars.\n").write("site/weights.md", text);
    assert_eq!(findings(&project.json("audit --base base", 0)), [""; 0]);
}

#[test]
fn a_shallow_clone_credits_its_first_commit_with_nothing() {
    let project = Project::empty();
    for (tag, bytes) in [("start", 900), ("same", 900), ("more", 1000)] {
        project.write("AGENTS.md", "x".repeat(bytes)).commit(tag);
    }
    project.git(&format!("clone -q --depth 2 'file://{}' ../shallow", project.root.display()));
    let commits = project.json("-C ../shallow audit --history", 0)["growth"]["commits"].take();
    assert_eq!([&commits[0]["bytes"], &commits[0]["added"], &commits[1]["added"]], [900, 0, 100]);
}

#[test]
fn a_partial_clone_fetches_what_it_lacks_in_one_request() {
    let project = Project::empty();
    for version in ["old", "new"] {
        for number in 0..20 {
            project
                .write(&format!("p{number}/AGENTS.md"), format!("Rule {number} is {version}.\n"));
        }
        project.commit(version);
    }
    project.git("config uploadpack.allowFilter true");
    project.git(&format!(
        "clone -q --filter=blob:none 'file://{}' ../partial",
        project.root.display()
    ));
    let packs = || {
        project
            .outer
            .join("partial/.git/objects/pack")
            .read_dir()
            .unwrap()
            .filter(|it| it.as_ref().unwrap().path().extension().unwrap() == "pack")
            .count()
    };
    let before = packs();
    let result = project.json("-C ../partial audit --base old", 0);
    assert_eq!((result["removed"]["rules"].as_array().unwrap().len(), packs() - before), (20, 1));
}

#[test]
fn a_move_is_a_warning_only_where_an_agent_surely_loses_the_rule() {
    let rule = "Round the weight of large jars to whole grams.\n";
    let skill = |name: &str, text: &str| crate::audit::skill(name, "") + "\n" + text;
    for (to, is_lost) in [
        ("AGENTS.md", true),
        ("notes/jars.md", true),
        (".changeset/a.md", false),
        (".agents/skills/b/SKILL.md", false),
    ] {
        let project = Project::empty();
        project
            .write("CLAUDE.md", "Be brief.\n")
            .write("AGENTS.md", "Be kind.\n")
            .write(".agents/skills/b/SKILL.md", skill("b", ""));
        project.write(".claude/skills/a/SKILL.md", skill("a", rule)).commit("base");
        project
            .write(".claude/skills/a/SKILL.md", skill("a", ""))
            .write(to, project.read(to) + "\n" + rule);
        let found = findings(&project.json("audit --base base", 0));
        assert_eq!(found.iter().any(|it| it.contains("unrouted-move")), is_lost, "{to}: {found:?}");
    }
}

#[test]
fn a_guide_that_loses_its_route_loses_only_the_rules_that_it_no_longer_has() {
    let project = Project::empty();
    project
        .write("AGENTS.md", "Read docs/guide.md.\n")
        .write("docs/guide.md", "- Label jars.\n- Stack tins.\n")
        .commit("base");
    project.write("AGENTS.md", "Be brief.\n").write("docs/guide.md", "- Label jars.\n");
    let rules = project.json("audit --base base", 0)["removed"]["rules"].take();
    let texts: Vec<_> = rules.as_array().unwrap().iter().map(|rule| &rule["text"]).collect();
    assert_eq!(texts, ["Read docs/guide.md.", "Stack tins."]);
}
