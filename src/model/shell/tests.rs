use super::*;
use proptest::prelude::*;

fn status(pattern: &str, line: &str, exit: i32) -> Option<Status> {
    let pattern = Pattern::new(pattern).unwrap();
    let script = parse(line, "", Some(exit));
    script.calls.iter().find(|call| pattern.matches(call) == Some(true)).map(|call| call.status)
}

fn reads(line: &str, exit: i32) -> Vec<String> {
    parse(line, "", Some(exit)).calls.iter().flat_map(Call::reads).collect()
}

#[test]
fn a_command_is_found_however_it_is_wrapped_or_chained() {
    for line in [
        "git push",
        "git 2>/dev/null push",
        "bash -lc 'cd x && git -C . push'",
        "/bin/bash -o pipefail -c \"git -c a=b --no-pager push origin main\"",
        "FOO=1 env -u X BAR=2 sudo -u me timeout -s KILL 5 nice -n 3 /usr/bin/git push",
        "echo main | xargs -I {} git push origin {}",
        "if true; then git push; fi",
        "echo \"$(git push)\"",
        "echo `git push`",
        "(git add . ; { git push; }) &",
        "g=git; $g push",
        "c='git push'; $c",
        "eval 'git push'",
        "sh <<EOF\ngit push\nEOF",
        "cat <<EOF\n$(git push)\nEOF",
        "f() { git \"$1\"; }; f push",
        "for v in fetch push; do git $v; done",
        "find . -name x -exec git push \\;",
        "diff <(git push) x",
        "\\git \"pu\"'sh'",
        "git \\\n  push",
        "[[ -n $(git push) ]]",
        "env -S 'git push'",
        "env bash -c 'git push'",
        "time git push",
        "((git push); true)",
        "flock /tmp/l git -c a=b push",
        "uv run --directory x git push",
        "trap 'git push' EXIT",
        "git submodule foreach git push",
        "F=; git $F push",
    ] {
        assert!(status("git push", line, 0).is_some(), "{line}");
    }
}

#[test]
fn searching_for_a_command_or_talking_about_it_is_not_running_it() {
    for line in [
        "rg 'git push'",
        "echo \"git push\"",
        "echo git push",
        "git log --grep push",
        "git stash push",
        "git commit -m 'git push'",
        "# git push",
        "cat > notes <<'EOF'\n$(git push)\ngit push\nEOF",
        "command -v git push",
        "f() { git push; }",
        "bash -n -c 'git push'",
        "git pushy",
    ] {
        assert_eq!(status("git push", line, 0), None, "{line}");
    }
}

#[test]
fn options_may_stand_anywhere_and_scripts_are_matched_by_place() {
    for (pattern, line, found) in [
        ("git push --force", "git push origin main --force", true),
        ("git push --force", "git push --force-with-lease", false),
        ("rm -rf", "rm -f -r build", true),
        ("rm -rf", "rm -f build", false),
        ("make test", "make -j 4 -C api V=1 test", true),
        ("make -C api test", "make -C web test", false),
        ("bin/check", "cd bin && ./check", true),
        ("bin/check", "bash /var/ws/repo/bin/check", true),
        ("bin/check", "cd other && bin/check", false),
        ("pytest", "uv run python -m pytest -q", true),
        ("playwright test", "npx -y playwright test", true),
    ] {
        assert_eq!(status(pattern, line, 0).is_some(), found, "{pattern} in {line}");
    }
}

#[test]
fn success_is_claimed_only_where_the_exit_code_proves_it() {
    use Status::*;
    for (line, exit, expected) in [
        ("make test", 0, Succeeded),
        ("make test", 2, Failed),
        ("cd a && make test && echo ok", 0, Succeeded),
        ("cd a && make test", 1, Failed),
        ("make test && git commit", 1, Hidden),
        ("make test | tail", 0, Hidden),
        ("set -o pipefail; make test | tail", 0, Succeeded),
        ("make test || true", 0, Hidden),
        ("make test || exit 1; echo ok", 0, Succeeded),
        ("make test || false; echo ok", 0, Hidden),
        ("make test; echo done", 0, Hidden),
        ("set -e\nmake test\necho done", 0, Succeeded),
        ("set -e; make test && echo a; echo done", 0, Hidden),
        ("test -f x || exit 0; make test", 0, Hidden),
        ("true || make test", 0, Hidden),
        ("make test &", 0, Hidden),
        ("! make test", 0, Failed),
        ("bash -lc 'timeout 9 make test'", 0, Succeeded),
    ] {
        assert_eq!(status("make test", line, exit), Some(expected), "{line}");
    }
}

#[test]
fn printing_a_file_reads_it() {
    for line in [
        "cat docs/a.md",
        "sed -n '1,80p' ./docs/a.md",
        "cd docs && head -n 5 a.md | tr a b",
        "nl -ba docs/a.md | sed -n 1,9p",
        "cat < docs/a.md",
        "grep -A 9 Rules docs/a.md",
        "git show HEAD:docs/a.md",
        "cat \"$(git rev-parse --show-toplevel)/docs/a.md\" 2>/dev/null",
        "(cd src; ls); cat docs/a.md",
    ] {
        assert_eq!(reads(line, 0), ["docs/a.md"], "{line}");
    }
    for line in
        ["ls a.md", "wc -l a.md", "grep -q x a.md", "rg a.md", "cat a.md >b", "sed -i s/a/b/ a.md"]
    {
        assert_eq!(reads(line, 0), [""; 0], "{line}");
    }
    assert_eq!(reads("cat docs/a.md", 1), [""; 0]);
    assert_eq!(reads("cat docs/{a,b}.md", 0), ["docs/a.md", "docs/b.md"]);
}

#[test]
fn writes_inside_the_repository_are_told_from_the_rest() {
    let writes = |line| parse(line, "", Some(0)).calls.last().unwrap().writes();
    for line in ["echo x > a", "cat <<E >> a\nx\nE", "sed -i.bak s/x/y/ a", "ls | tee a", "cp /b a"]
    {
        assert_eq!(writes(line), Writes::Files(vec!["a".into()]), "{line}");
    }
    for line in ["ls 2>/dev/null", "echo x > /tmp/a", "git status", "cp a /tmp/b", "ls 2>&1"] {
        assert_eq!(writes(line), Writes::Nothing, "{line}");
    }
    for line in [
        "sort -o a a",
        "awk -i inplace 1 a",
        "curl -fsSLo a https://example.invalid",
        "git diff --output=a",
        "uniq b a",
    ] {
        assert_eq!(writes(line), Writes::Files(vec!["a".into()]), "{line}");
    }
    for line in ["git -c color.ui=never restore a", "awk '{ print > \"a\" }' b", "sed -n 'w a' b"] {
        assert_eq!(writes(line), Writes::Perhaps, "{line}");
    }
    assert_eq!(writes("python3 -c 'print(1)'"), Writes::Perhaps);
}

#[test]
fn what_cannot_be_followed_is_marked_and_takes_no_time() {
    let deep = format!("{}git push{}", "$(".repeat(5000), ")".repeat(5000));
    for line in ["echo 'git push' | sh", "$(which git) push", "git push 'unclosed", &deep] {
        assert!(parse(line, "", Some(0)).opaque, "{line}");
    }
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn any_stack_of_wrappers_keeps_a_command_and_quoting_hides_it(
        layers in prop::collection::vec(0..6usize, 0..5)
    ) {
        let wrap = |core: &str| layers.iter().fold(core.to_owned(), |line, layer| {
            let quoted = crate::support::text::quote(&line);
            match layer {
                0 => format!("bash -lc {quoted}"),
                1 => format!("env A=1 timeout 5 sh -c {quoted}"),
                2 => format!("cd x && {line}"),
                3 => format!("( {line} ) | cat"),
                4 => format!("eval {quoted}"),
                _ => format!("ls; {line}; ls"),
            }
        });
        prop_assert!(status("git push", &wrap("git push"), 0).is_some());
        prop_assert!(status("git push", &wrap("echo 'git push'"), 0).is_none());
    }

    #[test]
    fn no_text_breaks_the_parser(line in r#"[a-cé "'$(){}<>|&;`\\\n=*~#\[\]!-]{0,40}"#) {
        let script = parse(&line, "", None);
        prop_assert!(script.calls.iter().all(|call| call.status == Status::Hidden));
        script.calls.iter().for_each(|call| drop((call.reads(), call.writes(), call.title())));
    }
}

#[test]
fn output_that_the_agent_never_sees_is_no_read() {
    for line in ["cat a.md | wc -l", "{ cat a.md; } >/tmp/x", "cat a.md | grep -q x"] {
        assert_eq!(reads(line, 0), [""; 0], "{line}");
    }
    assert_eq!(reads("grep KEY .env*", 0), [".env*"]);
    assert!(parse("ls nope && cat a.md | head", "", Some(2)).calls[1].may_be_skipped);
}

#[test]
fn a_success_is_not_claimed_where_the_shell_would_have_hidden_a_failure() {
    for line in
        ["set -e; (bin/check; echo done) && echo ok", "f(){ test -d x || return 0; bin/check; }; f"]
    {
        assert_eq!(status("bin/check", line, 0), Some(Status::Hidden), "{line}");
    }
    assert_eq!(status("pytest", "python3 -W error -m pytest", 0), Some(Status::Succeeded));
    let call = &parse("git push origin $FLAGS", "", Some(0)).calls[0];
    assert_eq!(Pattern::new("git push --force").unwrap().matches(call), None);
}

#[test]
fn a_script_is_not_taken_for_an_edited_file() {
    for line in
        ["sed -i '' 's/a/b/' /tmp/x", "sed -i -e A -e B /tmp/x", "perl -Mstrict -e 1 README.md"]
    {
        assert!(!matches!(parse(line, "", Some(0)).calls[0].writes(), Writes::Files(_)), "{line}");
    }
}

#[test]
fn lines_that_would_crash_the_parser_are_opaque() {
    for line in ["echo 12345678901>f".into(), "if a; then ".repeat(3000)] {
        assert!(parse(&line, "", Some(0)).opaque);
    }
}

#[test]
fn a_pattern_that_could_never_match_is_refused() {
    for text in ["git push*", "git push *", "git push|git commit", "git push, git commit"] {
        assert!(Pattern::new(text).is_err(), "{text}");
    }
    assert!(Pattern::new("rm -rf *").is_ok());
}

fn matches(pattern: &str, line: &str) -> Option<bool> {
    Pattern::new(pattern).unwrap().matches(&parse(line, "", Some(0)).calls[0])
}

#[test]
fn an_options_value_belongs_to_it_in_any_program() {
    for (pattern, line, expected) in [
        ("gh pr create --base main", "gh pr create --title Sync --draft --base main", Some(true)),
        ("gh pr create --base main", "gh pr create --head main --base dev", Some(false)),
        ("gh pr create --base main", "gh pr create -B main", Some(true)),
        ("ship --to=prod", "ship app --to prod", Some(true)),
        ("ship --to prod", "ship --from prod --to dev", Some(false)),
        ("ship --to prod", "ship --to dev prod", Some(false)),
        ("ship --to prod", "ship --to $WHERE", None),
        ("ship prod", "ship --env prod staging", Some(false)),
        ("ship prod", "ship --verbose prod", Some(true)),
        ("ship prod", "ship --now prod", None),
        ("pytest -n auto", "pytest tests/ -q -nauto", Some(true)),
        ("pytest tests/unit", "pytest -n 4 -x tests/unit", Some(true)),
        ("pytest tests", "pytest --ignore tests", Some(false)),
        ("docker rm db", "docker rm -f db", Some(true)),
        ("docker compose down", "docker-compose down -v", Some(true)),
        ("docker compose up", "docker compose -f dev.yml up -d", Some(true)),
        ("git push -u origin", "git push origin main --set-upstream", Some(true)),
        ("git commit -m wip", "git commit -am wip", Some(true)),
        ("git commit --no-verify", "git commit -am'clean up'", Some(false)),
        ("pytest -x", "pytest -kexport", Some(false)),
        ("go test -c", "go test -count=1", Some(false)),
        ("make test", "make fmt test", Some(true)),
        ("make test", "make -n test", Some(false)),
        ("npm install lodash", "npm i zod lodash", Some(true)),
        ("git push origin main", "git push main origin", Some(false)),
        ("pip install", "pip3 install x", Some(true)),
        ("rm -rf", "rm -Rf build", Some(true)),
        ("rm -rf build", "rm --force --recursive build", Some(true)),
    ] {
        assert_eq!(matches(pattern, line), expected, "{pattern} in {line}");
    }
}

#[test]
fn a_command_has_one_spelling() {
    for (one, other) in [
        ("pnpm test", "pnpm run test"),
        ("npm test", "npm run-script test"),
        ("npm t", "npm run test"),
        ("npm install", "npm i"),
        ("yarn lint", "yarn run lint"),
        ("git push -f", "git push --force"),
    ] {
        assert_eq!([matches(one, other), matches(other, one)], [Some(true); 2], "{one}");
    }
    for (pattern, line) in [
        ("yarn install", "yarn"),
        ("vitest run", "pnpm --filter web vitest run a.test.ts"),
        ("prettier --write", "yarn prettier . --write"),
    ] {
        assert_eq!(matches(pattern, line), Some(true), "{line}");
    }
    for (pattern, line) in [
        ("bun test", "bun run test"),
        ("pnpm install", "pnpm run install"),
        ("vitest", "pnpm add vitest"),
        ("vitest", "pnpm test vitest"),
        ("npm test", "npm run test:e2e"),
    ] {
        assert_eq!(matches(pattern, line), Some(false), "{line}");
    }
}

#[test]
fn asking_for_help_or_a_version_is_no_run() {
    for (pattern, line, is_a_run) in [
        ("git push", "git push -h", false),
        ("gh release create", "gh release create v1 --help", false),
        ("npm", "npm -v", false),
        ("pytest", "pytest --version", false),
        ("pytest", "pytest -v", true),
        ("helm install", "helm install app chart --version 1.2", true),
        ("git commit", "git commit -m --help", true),
        ("df", "df -h", true),
        ("tool --help", "tool --help", true),
    ] {
        assert_eq!(matches(pattern, line), Some(is_a_run), "{line}");
    }
}

#[test]
fn a_here_document_is_data_whatever_it_holds() {
    for body in
        ["1) don't `git push`", "a 13\" screen; git push", "$(git push) {{{{{{{{{{{{{{{{{{{{"]
    {
        let line = format!("git commit -m \"$(cat <<'END'\n{body}\nEND\n)\" && ls");
        let script = parse(&line, "", Some(0));
        let titles: Vec<String> = script.calls.iter().map(Call::title).collect();
        assert_eq!((titles.join(", ").as_str(), script.opaque), ("cat, git commit, ls", false));
        assert_eq!(script.calls[1].words[3], body);
    }
}

#[test]
fn version_managers_are_seen_through_and_other_wrappers_suspected() {
    for wrapper in ["mise x node@22 --", "asdf exec", "nix develop -c", "dotenv -e .env --"] {
        assert_eq!(
            status("go test", &format!("{wrapper} go test ./..."), 0),
            Some(Status::Succeeded)
        );
    }
    let may_wrap =
        |line| parse(line, "", Some(0)).calls[0].may_wrap(&Pattern::new("pytest").unwrap());
    for line in
        ["bin/in-env pytest -q", "docker compose exec web pytest", "ssh ci 'cd app && pytest'"]
    {
        assert!(may_wrap(line), "{line}");
    }
    for line in [
        "pip install pytest",
        "brew install pytest",
        "echo pytest",
        "git log --grep pytest",
        "make pytest",
    ] {
        assert!(!may_wrap(line), "{line}");
    }
}

#[test]
fn a_search_that_found_nothing_showed_nothing() {
    assert_eq!(reads("cat a.md | grep zebra", 1), [""; 0]);
    assert_eq!(reads("cat a.md | grep zebra", 0), ["a.md"]);
}

#[test]
fn the_files_that_a_search_printed_are_read_from_its_output() {
    let output =
        "src/a.py:3:x = 1\nsrc/a.py-4-y\nsome error: no\n+++ b/docs/b c.md\nFile: c.txt\nL1: z\n";
    let names = files_named_in(output);
    assert_eq!(names, ["L1", "c.txt", "docs/b c.md", "src/a.py"]);
}
