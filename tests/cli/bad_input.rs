//! Bad input exits 2 before any sample, with the file, the line and the fix.

use crate::project::{Project, SAYS_YES};

#[test]
fn a_broken_pack_is_refused_with_its_line_and_the_fix() {
    let project = Project::pruned("");
    project.agent("text", "echo yes");
    let start = "tasks:\n  - id: a\n    prompt: Go.\n";
    for (rest, line, fix) in [
        ("    check: {}", 4, "did you mean `checks`?"),
        ("", 2, "no checks"),
        ("    checks:\n      x: { sayz: hi }", 5, "did you mean `says`?"),
        ("    checks:\n      x: { matches: '(' }", 5, "bad regex: unclosed group"),
        ("    checks:\n      x: { says: a }\n      x: { says: b }", 6, "duplicate key `x`"),
        ("    checks:\n      x: { says: a, ran: b }", 5, "two checks"),
        ("    checks:\n      x: { says: '' }", 5, "could never fail"),
        ("    checks:\n      x: { says: a, ok: true }", 5, "only with: ran"),
        ("    checks:\n      x: { ran: a && b }", 5, "one command"),
        ("    checks:\n      x: { read: a, before: edits }", 5, "did you mean `edit`?"),
        (
            "    checks:\n      x: { ran: a, after: y }\n      y: { ran: b, after: x }",
            5,
            "ordered by itself",
        ),
        ("    checks:\n      x: { read: **/a.md }", 5, "quote a glob"),
        (
            "    checks:\n      x: { only_changed: 'src/**', except: '**/gen/**' }",
            5,
            "`**/gen/**` lies partly inside `src/**`",
        ),
        (
            "    checks: { x: { says: a } }\n  - { id: a, prompt: b, checks: { x: { says: a } } }",
            5,
            "duplicate id `a`",
        ),
        ("    checks: { x: { says: a } }\nthreshold: 80", 5, "write 80% as 0.8"),
        ("    checks: { x: { says: a } }\n    files: { ../x: y }", 5, "inside the repository"),
        ("\tchecks: {}", 4, "indent with spaces"),
    ] {
        project.write(".prunecheck/packs/p.yaml", format!("{start}{rest}\n"));
        project.run("compare old new").exits(2).says(&format!("packs/p.yaml:{line}:")).says(fix);
    }
    assert_eq!(project.calls(), 0);
}

#[test]
fn a_broken_configuration_is_refused_with_its_line_and_the_fix() {
    let project = Project::pruned(SAYS_YES);
    for (config, fix) in [
        ("provder: x", "did you mean `provider`?"),
        ("provider: claud", "did you mean `claude`?"),
        ("providers: { m: { api: openia, model: m } }", "did you mean `openai`?"),
        ("providers: { m: { api: openai } }", "name the model"),
        ("providers: { m: { api: openai, model: m } }", "OPENAI_API_KEY is not set"),
        ("providers: { m: { command: [./nope] } }", "found no program `./nope`"),
        ("providers: { m: { command: [sh], tools: false } }", "`tools` does not go with `command`"),
        ("providers: { m: { command: [sh], host: clod } }", "unknown host `clod`"),
        (
            "{ providers: { m: { command: [sh] } }, instructions: [AGENT.md] }",
            "`AGENT.md` matches no file at these refs; did you mean `AGENTS.md`?",
        ),
    ] {
        project
            .config(&format!("# settings\n{config}\n"))
            .run("compare old new")
            .exits(2)
            .says("prunecheck.yaml:2:")
            .says(fix);
    }
}

#[test]
fn an_unknown_name_on_the_command_line_is_refused() {
    let project = Project::pruned(SAYS_YES);
    project.agent("text", "echo yes");
    for (line, fix) in [
        ("compare olde", "unknown ref `olde`; did you mean `old`?"),
        ("run --task x", "unknown task `x`"),
        ("run --pack x", "unknown pack `x`"),
        ("run --provider mien", "did you mean `mine`?"),
        ("run --samples 0", "--samples"),
        ("report nope", "is no stored run"),
    ] {
        project.run(line).exits(2).says(fix);
    }
    assert_eq!(project.calls(), 0);
}
