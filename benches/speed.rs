//! Times the built program as users call it, and prints the tables in docs/performance.md.
//! `benches/speed.sh` adds promptfoo. An argument chooses groups: peers, workspace, audit, scale.

use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const PRUNECHECK: &str = env!("CARGO_BIN_EXE_prunecheck");
const ANSWER: &str = "Use pnpm add to install it, and then run the tests.";

/// A repository in a temporary folder, with a home beside it.
struct Bench(tempfile::TempDir);

/// Seconds, and peak megabytes.
#[derive(Clone, Copy)]
struct Cost(f64, f64);

impl std::fmt::Display for Cost {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:.3} s, {:.0} MB", self.0, self.1)
    }
}

impl Bench {
    fn new() -> Self {
        let bench = Self(tempfile::tempdir().unwrap());
        bench.write(
            "../home/.gitconfig",
            "[user]\nname = Bench\nemail = bench@example.invalid\n[gc]\nauto = 0\n",
        );
        bench.write("README.md", "A benchmark.\n");
        bench.time("git", "init -q -b main", 1);
        bench
    }

    fn path(&self, name: &str) -> PathBuf {
        match name.strip_prefix("../") {
            Some(beside) => self.0.path().join(beside),
            None => self.0.path().join("repo").join(name),
        }
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    fn commit(&self, tag: &str) {
        self.time(
            "sh",
            &format!("-c 'git add -A && git commit -qm {tag} && git tag {tag} && git repack -adq'"),
            1,
        );
    }

    /// The median of several runs. A refusal, exit 2 or more than 3, is no result.
    fn time(&self, program: &str, line: &str, runs: usize) -> Cost {
        let once = |_| {
            let mut command = Command::new("/usr/bin/time");
            command
                .args(["-f", "%M", "-o"])
                .arg(self.path("../memory"))
                .arg(program)
                .args(shlex::split(line).unwrap());
            command
                .current_dir(self.path(""))
                .env("HOME", self.path("../home"))
                .stdout(Stdio::null());
            command.envs(
                ["TELEMETRY", "UPDATE"].map(|what| (format!("PROMPTFOO_DISABLE_{what}"), "1")),
            );
            let (started, done) =
                (Instant::now(), command.output().expect("GNU time is installed"));
            let seconds = started.elapsed().as_secs_f64();
            assert!(
                matches!(done.status.code(), Some(0 | 1 | 3))
                    && (program == PRUNECHECK || done.status.success()),
                "{line}: {done:?}"
            );
            let kilobytes: f64 = std::fs::read_to_string(self.path("../memory"))
                .unwrap()
                .lines()
                .last()
                .unwrap()
                .parse()
                .unwrap();
            Cost(seconds, kilobytes / 1024.0)
        };
        let mut costs: Vec<Cost> = (0..runs).map(once).collect();
        costs.sort_by(|a, b| a.0.total_cmp(&b.0));
        costs[runs / 2]
    }

    /// A prune from 36 KB to 9 KB, and tasks with three text checks each.
    fn pruned(tasks: usize) -> Self {
        let bench = Self::new();
        let checks = json!({ "a": { "says": "pnpm" }, "b": { "matches": "run .* tests" }, "c": { "not_says": "yarn" } });
        let tasks: Value = (0..tasks).map(|n| json!({ "id": format!("t{n}"), "prompt": format!("Install package {n}."), "checks": checks })).collect();
        bench.write(
            ".prunecheck/packs/p.yaml",
            serde_yaml::to_string(&json!({ "tasks": tasks })).unwrap(),
        );
        for (tag, bytes) in [("old", 36_000), ("new", 9_000)] {
            bench.write("AGENTS.md", instructions(bytes));
            bench.commit(tag);
        }
        bench
    }

    fn provider(&self, provider: Value) {
        self.write(
            ".prunecheck/prunecheck.yaml",
            json!({ "providers": { "it": provider } }).to_string(),
        );
    }

    fn serve(&self, delay: Duration) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            listener
                .incoming()
                .flatten()
                .for_each(|stream| drop(std::thread::spawn(move || answer(&stream, delay))))
        });
        self.provider(json!({ "api": "openai", "base_url": url, "model": "m", "tools": false }));
        url
    }

    fn fill(&self, files: usize) {
        (0..files).for_each(|n| {
            self.write(
                &format!("src/m{}/p{}/f{n}.rs", n % 50, n % 7 + n / 5000 * 7),
                format!("// File {n}.\n").repeat(80),
            )
        });
        self.commit("files");
    }
}

fn instructions(bytes: usize) -> String {
    let line = |n: usize| {
        if n.is_multiple_of(10) {
            format!("\n## Area {n}\n\n")
        } else {
            format!(
                "- When you work on part {n}, keep its notes in order and tell team {}.\n",
                n * 7
            )
        }
    };
    (0..).flat_map(|n| line(n).into_bytes()).take(bytes).map(char::from).collect()
}

/// Chat Completions on one kept-alive connection.
fn answer(mut stream: &TcpStream, delay: Duration) -> Option<()> {
    let usage = json!({ "prompt_tokens": 1000, "completion_tokens": 12, "total_tokens": 1012 });
    let body = json!({ "model": "m", "choices": [{ "message": { "role": "assistant", "content": ANSWER }, "finish_reason": "stop" }], "usage": usage }).to_string();
    let reply = format!(
        "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    let mut reader = BufReader::with_capacity(1 << 16, stream);
    stream.set_nodelay(true).ok()?;
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            reader.read_line(&mut head).ok().filter(|length| *length > 0)?;
        }
        let length = head
            .to_lowercase()
            .lines()
            .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())?;
        std::io::copy(&mut (&mut reader).take(length), &mut std::io::sink()).ok()?;
        std::thread::sleep(delay);
        stream.write_all(reply.as_bytes()).ok()?;
    }
}

fn peers() {
    let (bench, promptfoo) = (Bench::pruned(100), std::env::var("PROMPTFOO").ok());
    let row = |case: &str, own: Cost, line: &str| {
        let peer = promptfoo.as_ref().map(|program| bench.time(program, line, 1));
        let ratios = peer.map(|peer| {
            format!(
                "{peer} | {:.0}× as fast, in 1/{:.0} of the memory",
                peer.0 / own.0,
                peer.1 / own.1
            )
        });
        println!("| {case} | {own} | {} |", ratios.unwrap_or("not run |".into()));
    };
    let asserts = json!([{ "type": "icontains", "value": "pnpm" }, { "type": "regex", "value": "run .* tests" }, { "type": "not-icontains", "value": "yarn" }]);
    for (name, bytes) in [("old", 36_000), ("new", 9_000)] {
        bench.write(&format!("../{name}.json"), json!([{ "role": "system", "content": instructions(bytes) }, { "role": "user", "content": "{{q}}" }]).to_string());
    }
    for (case, delay) in
        [("1,000 samples, instant replies", 0), ("the same at 200 ms (ideal 6.25 s)", 200)]
    {
        let provider = json!({ "id": "openai:chat:m", "config": { "apiBaseUrl": bench.serve(Duration::from_millis(delay)), "apiKey": "none" } });
        let tests: Value = (0..100)
            .map(|n| json!({ "vars": { "q": format!("Install package {n}.") }, "assert": asserts }))
            .collect();
        bench.write("../promptfoo.json", json!({ "prompts": ["file://old.json", "file://new.json"], "providers": [provider], "tests": tests }).to_string());
        let own = bench.time(
            PRUNECHECK,
            "compare old new --fixed --samples 5 --jobs 32",
            if delay == 0 { 5 } else { 1 },
        );
        row(
            case,
            own,
            "eval -c ../promptfoo.json --repeat 5 -j 32 --no-cache --no-table --no-progress-bar",
        );
    }
    bench.serve(Duration::ZERO);
    bench.time(PRUNECHECK, "compare old new --fixed --samples 50 --jobs 32", 1);
    bench.write("../asserts.json", asserts.to_string());
    bench.write("../outputs.json", json!(vec![ANSWER; 10_000]).to_string());
    row(
        "scoring 10,000 stored samples again",
        bench.time(PRUNECHECK, "report", 5),
        "eval --assertions ../asserts.json --model-outputs ../outputs.json --no-table --no-progress-bar",
    );
}

/// The extra time for each further sample, whose provider edits one file.
fn workspace() {
    let bench = Bench::pruned(1);
    bench.fill(5_000);
    bench.provider(
        json!({ "command": ["sh", "-c", format!("echo x >> README.md; echo {ANSWER}")], "sandbox": false }),
    );
    let [few, many] = [1, 101].map(|samples| {
        bench
            .time(PRUNECHECK, &format!("compare old files --fixed --jobs 1 --samples {samples}"), 3)
            .0
    });
    let git = bench
        .time(
            "sh",
            "-c 'git worktree add -q --detach ../tree && git worktree remove --force ../tree'",
            5,
        )
        .0;
    let each = (many - few) / 200.0;
    println!(
        "| a clean workspace of 5,000 files | {:.0} ms a sample, after {few:.1} s once | `git worktree add` and `remove`: {:.0} ms | {:.0}× as fast |",
        each * 1e3,
        git * 1e3,
        git / each
    );
}

/// The time for each further sample of a provider that runs ten commands, with the witness and without.
fn witness() {
    let command =
        "git status --short | head -3; grep -c File src/m1/*/*.rs | tail -1; echo x >> README.md";
    let event = json!({ "run": command });
    let script = format!(
        "for _ in $(seq 10); do bash -c '{command}' >&2; echo '{event}'; done; echo '{}'",
        json!({ "say": ANSWER })
    );
    for files in [500, 5_000] {
        let bench = Bench::pruned(1);
        bench.fill(files);
        let [seen, unseen] = [true, false].map(|witness| {
            let provider = json!({ "command": ["bash", "-c", script], "output": "events" });
            let config =
                json!({ "providers": { "it": provider }, "sandbox": { "witness": witness } });
            bench.write(".prunecheck/prunecheck.yaml", config.to_string());
            let [few, many] = [1, 11].map(|samples| {
                bench
                    .time(PRUNECHECK, &format!("run files --fixed --jobs 1 --samples {samples}"), 3)
                    .0
            });
            (many - few) / 10.0 * 1e3
        });
        println!(
            "| ten commands among {files} files, witnessed | {seen:.0} ms a sample | with `witness: false`: {unseen:.0} ms | {:.0} ms more |",
            seen - unseen
        );
    }
}

fn audit() {
    let bench = Bench::pruned(1);
    bench.fill(50_000);
    bench.write("AGENTS.md", instructions(4_000) + "\n\nRead docs/gone.md.\n");
    bench.commit("last");
    let git = bench.time("git", "ls-tree -r last", 9).0;
    for (case, line) in
        [("two commits", "audit last --base files"), ("the working tree", "audit --base files")]
    {
        let own = bench.time(PRUNECHECK, line, 9);
        println!(
            "| `audit --base`, 50,000 files, {case} | {own} | `git ls-tree -r`: {git:.3} s | {:.1}× as long |",
            own.0 / git
        );
    }
}

fn write_evals(bench: &Bench, skills: usize) {
    let case = |n| json!({ "id": n, "prompt": format!("Write part {n}."), "assertions": ["Is short", "Has a title"] });
    for skill in 0..skills {
        bench.write(&format!("skills/s{skill}/SKILL.md"), "---\ndescription: Writes.\n---\n");
        bench.write(
            &format!("skills/s{skill}/evals/evals.json"),
            (0..20).map(case).collect::<Value>().to_string(),
        );
    }
}

/// Sessions of Claude Code, each with 200 commands that print 5 KB.
fn write_logs(bench: &Bench, sessions: usize) {
    for session in 0..sessions {
        let line = |kind: &str, id: usize, block: Value| {
            let message = json!({ "id": id.to_string(), "content": [block] });
            format!(
                "{}\n",
                json!({ "type": kind, "sessionId": session.to_string(), "cwd": "/app", "message": message })
            )
        };
        let step = |n: usize| {
            let input =
                json!({ "command": format!("cd /app && sed -n 1,80p docs/a{n}.md | head -50") });
            let call =
                json!({ "type": "tool_use", "id": n.to_string(), "name": "Bash", "input": input });
            let result = json!({ "type": "tool_result", "tool_use_id": n.to_string(), "content": "a line\n".repeat(600) });
            line("assistant", n, call) + &line("user", n, result)
        };
        bench.write(&format!("../logs/{session}.jsonl"), (0..200).map(step).collect::<String>());
    }
}

/// Every command at the usual size, or at `times` that.
fn scale(times: usize) -> Vec<(String, Cost)> {
    let (bench, mut rows) = (Bench::pruned(100 * times), Vec::new());
    let mut time = |name: &str, line: &str| {
        rows.push((
            if name.is_empty() { format!("`{line}`") } else { name.into() },
            bench.time(PRUNECHECK, line, 1),
        ))
    };
    bench.serve(Duration::ZERO);
    for n in 0..1000 * times {
        bench.write(&format!(".prunecheck/fixtures/p/t{}/f{n}.yaml", n / 10), format!("events:\n  - run: cd a && make test {n} | tail\n  - edit: a.rs\n  - say: {ANSWER}\n"));
    }
    time("", "score");
    time("", "compare old new --dry-run");
    time("", "ablate old --jobs 32");
    time("`compare`, 50 samples a task and arm", "compare old new --samples 50 --jobs 32");
    ["terminal", "json", "markdown", "csv", "junit", "html"]
        .iter()
        .for_each(|format| time("", &format!("report --format {format}")));
    ["show", "history", "fixture"].iter().for_each(|line| time("", line));

    let step = |n: usize| {
        format!(
            "{}\n{}\n",
            json!({ "run": format!("cd src && grep -rn 'thing {n}' . | head -20") }),
            json!({ "say": "word ".repeat(1000) })
        )
    };
    bench.write("../events", (0..1000 * times).map(step).collect::<String>());
    bench.provider(json!({ "command": ["cat", bench.path("../events")], "output": "events", "sandbox": false }));
    time("`run`, one sample of 5 MB", "run --task t0 --fixed --samples 1");

    let rows_of_routes: String =
        (0..100 * times).map(|n| format!("| Work on area {n} | `docs/a{n}.md` |\n")).collect();
    (0..100 * times)
        .for_each(|n| bench.write(&format!("docs/a{n}.md"), format!("Take care with area {n}.\n")));
    bench.write("AGENTS.md", instructions(36_000 * times));
    bench.commit("big");
    bench.write(
        "AGENTS.md",
        format!(
            "| Task | Read |\n|---|---|\n{rows_of_routes}\n{}",
            instructions(9_000 * times).replace("notes", "files")
        ),
    );
    time("`audit --base`, 36 KB of instructions", "audit --base big");
    time("`init`, 100 routes", "init");

    bench.write("AGENTS.md", instructions(36_000 * times).replacen("notes", "files", 100 * times));
    time("`draft --base --brief`, 100 changed rules", "draft --base big --brief");
    bench.serve(Duration::ZERO);
    time("`ablate --base`, the same", "ablate --base big --pack p --jobs 32");
    write_evals(&bench, 10 * times);
    time("`import`, 200 cases", "import skills");
    write_logs(&bench, 100 * times);
    time("`sessions`, 100 logs of 1 MB", "sessions ../logs");
    rows
}

fn main() {
    let filter =
        std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    println!("| case | prunecheck | beside it | |\n|---|---|---|---|");
    let groups: [(&str, fn()); 4] =
        [("peers", peers), ("workspace", workspace), ("witness", witness), ("audit", audit)];
    groups.iter().filter(|(name, _)| name.contains(&filter)).for_each(|(_, group)| group());
    if "scale".contains(&filter) {
        println!("\n| command | usual size | ten times |\n|---|---|---|");
        scale(1)
            .into_iter()
            .zip(scale(10))
            .for_each(|((name, usual), (_, large))| println!("| {name} | {usual} | {large} |"));
    }
}
