//! A throwaway repository, with its own home and temporary folder.

use serde_json::Value;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

pub struct Project {
    _dir: tempfile::TempDir,
    /// Holds the others, and whatever a test's provider notes down.
    pub outer: PathBuf,
    pub root: PathBuf,
    pub env: Vec<(String, String)>,
}

pub struct Done {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Done {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("{}\n{}", self.stdout, self.stderr))
    }

    /// In either stream, wherever the lines were wrapped.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let all = format!("{} {}", self.stdout, self.stderr);
        assert!(
            all.split_whitespace().collect::<Vec<_>>().join(" ").contains(text),
            "no {text:?} in\n{all}"
        );
        self
    }
}

pub const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// One task, which passes when the answer is "yes".
pub const SAYS_YES: &str = "tasks: [{ id: t, prompt: Go., checks: { ok: { says: 'yes' } } }]";
/// Says yes for as long as the instructions hold the rule.
pub const OBEYS: &str = "grep -q RULE AGENTS.md && echo yes || echo no";

impl Project {
    pub fn empty() -> Self {
        // On macOS, prunecheck passes over a TMPDIR as long as the usual one, and `litter` would miss its files.
        let base = if cfg!(target_os = "macos") { "/tmp".into() } else { std::env::temp_dir() };
        let dir = tempfile::tempdir_in(base).unwrap();
        let outer = dir.path().canonicalize().unwrap();
        let project = Self { root: outer.join("a café"), outer, _dir: dir, env: Vec::new() };
        ["home", "tmp", "a café"]
            .iter()
            .for_each(|name| std::fs::create_dir(project.outer.join(name)).unwrap());
        project.git("init -q -b main");
        project
    }

    /// A rule in AGENTS.md at the tag `old`, and its prune at the tag `new`.
    pub fn pruned(pack: &str) -> Self {
        let project = Self::empty();
        project.write(".prunecheck/packs/p.yaml", pack).write("src/lib.txt", "code\n");
        project.write("AGENTS.md", "Keep the RULE.\n").commit("old");
        project.write("AGENTS.md", "Be brief.\n").commit("new");
        project
    }

    /// The same, with one task that has these keys besides its id and prompt.
    pub fn with_task(keys: &str) -> Self {
        Self::pruned(&format!("tasks: [{{ id: t, prompt: Go., {keys} }}]"))
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) -> &Self {
        let file = self.root.join(name);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(&file, &text).unwrap();
        if text.as_ref().starts_with(b"#!") {
            std::fs::set_permissions(file, std::fs::Permissions::from_mode(0o755)).unwrap();
        }
        self
    }

    pub fn link(&self, name: &str, target: &str) -> &Self {
        std::fs::create_dir_all(self.root.join(name).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target, self.root.join(name)).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.root.join(name)).unwrap_or_default()
    }

    pub fn config(&self, text: &str) -> &Self {
        self.write(".prunecheck/prunecheck.yaml", text)
    }

    /// A command provider with no sandbox. In the script, `$NOTES` is a folder that outlives its samples, and
    /// `ev KEY VALUE` prints an event.
    pub fn agent(&self, output: &str, script: &str) -> &Self {
        let prelude = format!(
            "NOTES='{}'\nev() {{ printf '{{\"%s\":\"%s\"}}\\n' \"$1\" \"$2\"; }}",
            self.outer.display()
        );
        self.write(
            ".prunecheck/agent",
            format!("#!/bin/bash\n{prelude}\necho >> \"$NOTES/calls\"\n{script}\n"),
        );
        self.config(&format!(
            "providers: {{ mine: {{ command: [./.prunecheck/agent], output: {output}, sandbox: false }} }}\n"
        ))
    }

    /// A command provider that prints events, with `more` keys. In the script, `run LINE` runs the line in
    /// a shell and reports it.
    pub fn acting(&self, script: &str, more: &str) -> &Self {
        let prelude =
            r#"run() { bash -c "$1" >&2; printf '{"run":"%s","exit":%d}\n' "${1//\"/\\\"}" $?; }"#;
        self.write(
            ".prunecheck/agent",
            format!("#!/bin/bash\n{prelude}\n{script}\necho '{{\"say\":\"done\"}}'\n"),
        );
        self.config(&format!(
            "providers: {{ mine: {{ command: [./.prunecheck/agent], output: events, {more} }} }}\n"
        ))
    }

    pub fn add_config(&self, line: &str) -> &Self {
        self.config(&(self.read(".prunecheck/prunecheck.yaml") + line + "\n"))
    }

    /// Takes one sample, and gives each check's name and state.
    #[track_caller]
    pub fn states(&self) -> String {
        let done = self.run("run --fixed --samples 1");
        assert_ne!(done.code, 2, "{}", done.stderr);
        let sample = self.json("show", 0);
        assert_eq!(sample["transcript"]["ending"], "finished");
        let checks = sample["checks"].as_object().unwrap().iter();
        let states: Vec<String> = checks
            .map(|(name, check)| format!("{name} {}", check["state"].as_str().unwrap()))
            .collect();
        states.join(", ")
    }

    /// How often that provider has been started.
    pub fn calls(&self) -> usize {
        self.read("../calls").lines().count()
    }

    /// Lets its samples use the system's programs, such as `make`. Its provider must name no agent.
    pub fn use_system_programs(&mut self) {
        self.env.push(("PATH".into(), SYSTEM_PATH.into()));
    }

    /// No agent of this machine's is on its PATH.
    pub fn isolated(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let tools = self.outer.join("tools");
        if std::fs::create_dir(&tools).is_ok() {
            let names = "git bwrap sh bash cat grep ls sed head tail wc sleep setsid find env mkdir rm rmdir chmod touch ln date seq yes tr mv cp stat sort";
            let found = names.split(' ').filter_map(|name| Some((name, which::which(name).ok()?)));
            found.for_each(|(name, real)| {
                std::os::unix::fs::symlink(real, tools.join(name)).unwrap()
            });
        }
        let mut command = Command::new(program);
        command
            .current_dir(&self.root)
            .env_clear()
            .env("PATH", tools)
            .env("HOME", self.outer.join("home"));
        command
            .env("TMPDIR", self.outer.join("tmp"))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .envs(self.env.iter().cloned());
        command
    }

    #[track_caller]
    pub fn git(&self, line: &str) -> String {
        let mut git = self.isolated("git");
        git.args([
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.invalid",
            "-c",
            "protocol.file.allow=always",
        ]);
        let done = git.args(shlex::split(line).unwrap()).output().unwrap();
        assert!(done.status.success(), "git {line}: {}", String::from_utf8_lossy(&done.stderr));
        String::from_utf8_lossy(&done.stdout).into_owned()
    }

    pub fn commit(&self, tag: &str) -> &Self {
        for line in
            ["add -A".into(), format!("commit -q --allow-empty -m {tag}"), format!("tag {tag}")]
        {
            self.git(&line);
        }
        self
    }

    /// A commit as suggested commands name it.
    pub fn id(&self, name: &str) -> String {
        self.git(&format!("rev-parse {name}"))[..10].into()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.isolated(assert_cmd::cargo::cargo_bin!("prunecheck"));
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn run(&self, line: &str) -> Done {
        finish(self.command(line))
    }

    /// The JSON of a command that must end with this exit code.
    #[track_caller]
    pub fn json(&self, line: &str, code: i32) -> Value {
        self.run(&format!("{line} --format json")).exits(code).json()
    }

    /// Every file of every stored run, as one text.
    pub fn stored(&self) -> String {
        let files =
            walkdir::WalkDir::new(self.root.join(".prunecheck/reports")).into_iter().flatten();
        files.filter_map(|file| std::fs::read_to_string(file.path()).ok()).collect()
    }

    /// Every saved summary, as one text.
    pub fn summaries(&self) -> String {
        let files = self.root.join(".prunecheck/reports").read_dir().unwrap().flatten();
        files.filter_map(|file| std::fs::read_to_string(file.path()).ok()).collect()
    }

    /// What is left in its temporary folder.
    pub fn litter(&self) -> Vec<PathBuf> {
        self.outer.join("tmp").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
    }
}

pub fn finish(command: Command) -> Done {
    let done =
        assert_cmd::Command::from_std(command).timeout(Duration::from_secs(600)).output().unwrap();
    let [stdout, stderr] =
        [done.stdout, done.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Done { code: done.status.code().unwrap_or(-1), stdout, stderr }
}

/// Unlike a comparison of options, this fails on a key that is missing.
#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// Whether the key is there, with null for its value.
pub fn is_null(object: &Value, key: &str) -> bool {
    object.get(key) == Some(&Value::Null)
}

/// Passed, scored and errors.
pub fn tally(arm: &Value) -> [u64; 3] {
    ["passed", "scored", "errors"].map(|key| arm[key].as_u64().unwrap())
}

#[track_caller]
pub fn wait_until(is_so: impl FnMut() -> bool) {
    wait_for(60, is_so);
}

#[track_caller]
pub fn wait_for(seconds: u64, mut is_so: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < Duration::from_secs(seconds), "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Whether a process that a test's provider started is still running.
pub fn is_alive(id: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", id]).output().unwrap().stdout;
    !state.trim_ascii().is_empty() && !state.trim_ascii().starts_with(b"Z")
}

/// What lets a test that is not about the sandbox run on any machine. One that is about it has a name
/// that starts `with_bubblewrap`, and is ignored until `.ci/run` asks for it.
pub fn sandbox_flag() -> &'static str {
    let trial =
        Command::new("bwrap").args(["--unshare-all", "--ro-bind", "/", "/", "true"]).status();
    let has_sandbox = cfg!(target_os = "macos") || trial.is_ok_and(|status| status.success());
    if has_sandbox { "" } else { "--no-sandbox" }
}
