//! A repository to time commands in.

use serde_json::{Value, json};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub const PRUNECHECK: &str = env!("CARGO_BIN_EXE_prunecheck");

/// It lies in a temporary folder, with a home beside it.
pub struct Bench(tempfile::TempDir);

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    /// At the peak.
    pub megabytes: f64,
}

impl std::fmt::Display for Cost {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:.3} s, {:.0} MB", self.seconds, self.megabytes)
    }
}

impl Bench {
    /// A prune from 36 KB to 9 KB, tagged `old` and `new`, and tasks with three text checks each.
    pub fn pruned(tasks: usize) -> Self {
        let bench = Self(tempfile::tempdir().unwrap());
        bench.write(
            "../home/.gitconfig",
            "[user]\nname = Bench\nemail = bench@example.invalid\n[gc]\nauto = 0\n",
        );
        bench.write("README.md", "A benchmark.\n");
        bench.time_once("git", "init -q -b main");
        bench.pack(tasks, |n| json!({ "prompt": format!("Install package {n}.") }));
        for (tag, bytes) in [("old", 36_000), ("new", 9_000)] {
            bench.write("AGENTS.md", instructions(bytes));
            bench.commit(tag);
        }
        bench
    }

    /// `keys` gives each task's, but for its id and checks.
    pub fn pack(&self, tasks: usize, keys: impl Fn(usize) -> Value) {
        let task = |n: usize| {
            let mut task = keys(n);
            task["id"] = json!(format!("t{n}"));
            task["checks"] = json!({ "a": { "says": "pnpm" }, "b": { "matches": "run .* tests" }, "c": { "not_says": "yarn" } });
            task
        };
        let pack = json!({ "tasks": (0..tasks).map(task).collect::<Value>() });
        self.write(".prunecheck/packs/p.yaml", serde_yaml::to_string(&pack).unwrap());
    }

    pub fn path(&self, name: &str) -> PathBuf {
        match name.strip_prefix("../") {
            Some(beside) => self.0.path().join(beside),
            None => self.0.path().join("repo").join(name),
        }
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    pub fn commit(&self, tag: &str) {
        self.time_once(
            "sh",
            &format!("-c 'git add -A && git commit -qm {tag} && git tag {tag} && git repack -adq'"),
        );
    }

    /// Adds source files of about 1 KB, and tags that `files`.
    pub fn fill(&self, files: usize) {
        for n in 0..files {
            let name = format!("src/m{}/p{}/f{n}.rs", n % 50, n % 7 + n / 5000 * 7);
            self.write(&name, format!("// File {n}.\n").repeat(80));
        }
        self.commit("files");
    }

    pub fn provider(&self, provider: Value) {
        self.write(
            ".prunecheck/prunecheck.yaml",
            json!({ "providers": { "it": provider } }).to_string(),
        );
    }

    /// Makes a new server the provider, and gives its URL.
    pub fn serve(&self, api: &str, delay: Duration) -> String {
        let url = crate::server::start(delay);
        self.provider(json!({ "api": api, "base_url": url, "model": "m", "tools": false }));
        url
    }

    /// The median of several runs.
    pub fn time(&self, program: &str, line: &str, runs: usize) -> Cost {
        let mut costs: Vec<Cost> = (0..runs).map(|_| self.time_once(program, line)).collect();
        costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        costs[runs / 2]
    }

    pub fn time_once(&self, program: &str, line: &str) -> Cost {
        let memory = self.path("../memory");
        let mut command = Command::new("/usr/bin/time");
        command
            .args(["-f", "%M", "-o"])
            .arg(&memory)
            .arg(program)
            .args(shlex::split(line).unwrap());
        command.current_dir(self.path("")).env("HOME", self.path("../home")).stdout(Stdio::null());
        command.env("PROMPTFOO_DISABLE_TELEMETRY", "1").env("PROMPTFOO_DISABLE_UPDATE", "1");

        let started = Instant::now();
        let done = command.output().expect("GNU time is installed");
        let seconds = started.elapsed().as_secs_f64();
        // A refusal is no result.
        let has_ruled = program == PRUNECHECK && matches!(done.status.code(), Some(1 | 3));
        assert!(done.status.success() || has_ruled, "{line}: {done:?}");
        let report = std::fs::read_to_string(memory).unwrap();
        let kilobytes: f64 = report.lines().last().unwrap().parse().unwrap();
        Cost { seconds, megabytes: kilobytes / 1024.0 }
    }
}

pub fn instructions(bytes: usize) -> String {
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
