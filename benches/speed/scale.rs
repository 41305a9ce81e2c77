//! Every command at the usual size, and at ten times that.

use crate::bench::{Bench, Cost, PRUNECHECK, instructions};
use crate::server::ANSWER;
use serde_json::{Value, json};
use std::time::Duration;

pub fn print() {
    println!("\n| command | usual size | ten times |\n|---|---|---|");
    let usual = Scale::measure(1);
    for ((name, usual), (_, large)) in usual.into_iter().zip(Scale::measure(10)) {
        println!("| {name} | {usual} | {large} |");
    }
}

struct Scale {
    bench: Bench,
    /// How many times the usual size.
    times: usize,
    rows: Vec<(String, Cost)>,
}

impl Scale {
    fn measure(times: usize) -> Vec<(String, Cost)> {
        let mut scale = Self { bench: Bench::pruned(100 * times), times, rows: Vec::new() };
        scale.runs();
        scale.reports();
        scale.long_samples();
        scale.instructions();
        write_evals(&scale.bench, 10 * times);
        scale.case("`import`, 200 cases", "import skills");
        write_logs(&scale.bench, 100 * times);
        scale.case("`sessions`, 100 logs of 1 MB", "sessions ../logs");
        scale.rows
    }

    fn case(&mut self, name: &str, line: &str) {
        self.rows.push((name.into(), self.bench.time_once(PRUNECHECK, line)));
    }

    fn command(&mut self, line: &str) {
        self.case(&format!("`{line}`"), line);
    }

    fn runs(&mut self) {
        for n in 0..1000 * self.times {
            let fixture = format!(
                "events:\n  - run: cd a && make test {n} | tail\n  - edit: a.rs\n  - say: {ANSWER}\n"
            );
            self.bench.write(&format!(".prunecheck/fixtures/p/t{}/f{n}.yaml", n / 10), fixture);
        }
        self.bench.serve("openai", Duration::ZERO);
        self.command("score");
        self.command("compare old new --dry-run");
        self.command("ablate old --jobs 32");
        self.case("its page", "report --format html");
        for api in ["responses", "anthropic", "openai"] {
            self.bench.serve(api, Duration::ZERO);
            let name = format!("`compare`, 50 samples a task and arm, `api: {api}`");
            self.case(&name, "compare old new --samples 50 --jobs 32");
        }
    }

    fn reports(&mut self) {
        for format in ["terminal", "json", "markdown", "csv", "junit", "html"] {
            self.command(&format!("report --format {format}"));
        }
        self.command("show");
        self.command("fixture");
        self.case("`history` of those three runs", "history");
        self.case("its page", "history --format html");
    }

    /// Makes each sample this many commands, each followed by 5 KB of text.
    fn play(&self, commands: usize) {
        let mut events = String::new();
        for n in 0..commands {
            let run = json!({ "run": format!("cd src && grep -rn 'thing {n}' . | head -20") });
            events += &format!("{run}\n{}\n", json!({ "say": "word ".repeat(1000) }));
        }
        self.bench.write("../events", events);
        let command = json!(["cat", self.bench.path("../events")]);
        self.bench.provider(json!({ "command": command, "output": "events", "sandbox": false }));
    }

    fn long_samples(&mut self) {
        self.play(20);
        self.bench.time_once(
            PRUNECHECK,
            &format!("run --task t0 --fixed --samples {}", 200 * self.times),
        );
        self.case("the page of 200 samples of 100 KB", "report --format html");
        self.play(1000 * self.times);
        self.case("`run`, one sample of 5 MB", "run --task t0 --fixed --samples 1");
    }

    fn instructions(&mut self) {
        let times = self.times;
        let mut router = String::from("| Task | Read |\n|---|---|\n");
        for n in 0..100 * times {
            router += &format!("| Work on area {n} | `docs/a{n}.md` |\n");
            self.bench.write(&format!("docs/a{n}.md"), format!("Take care with area {n}.\n"));
        }
        self.bench.write("AGENTS.md", instructions(36_000 * times));
        self.bench.commit("big");

        let paths = (0..2000 * times).map(|n| format!("see `docs/a{n}.md`, and "));
        self.bench.write("AGENTS.md", paths.collect::<String>());
        self.case("`audit`, 2,000 paths in one paragraph", "audit");
        let reworded = instructions(9_000 * times).replace("notes", "files");
        self.bench.write("AGENTS.md", format!("{router}\n{reworded}"));
        self.case("`audit --base`, 36 KB of instructions", "audit --base big");
        self.case("`init`, 100 routes", "init");

        self.bench.write(
            "AGENTS.md",
            instructions(36_000 * times).replacen("notes", "files", 100 * times),
        );
        self.case("`draft --base --brief`, 100 changed rules", "draft --base big --brief");
        self.bench.serve("openai", Duration::ZERO);
        self.case("`ablate --base`, the same", "ablate --base big --pack p --jobs 32");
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
