//! A sample sees the user's tools, and nothing that lies beside them.

use crate::project::{Project, SAYS_YES, SYSTEM_PATH, finish, sandbox_flag, tally};
use crate::server::{Reply, Server};
use std::io::{Read, Write};
use std::net::TcpListener;

const READY: &str = "#!/bin/sh\necho ready\n";

/// A user, whose home holds the files that a test installs.
struct User {
    project: Project,
    home: String,
}

impl User {
    /// In `path`, `~` stands for the home and `@` for the checkout.
    fn new(path: &str) -> Self {
        let project = Project::pruned(SAYS_YES);
        let home = project.outer.join("home").display().to_string();
        let mut user = Self { project, home };
        user.export("PATH", &format!("{path}:{SYSTEM_PATH}"));
        user
    }

    fn expand(&self, text: &str) -> String {
        text.replace('~', &self.home).replace('@', &self.project.root.display().to_string())
    }

    fn export(&mut self, name: &str, value: &str) {
        self.project.env.push((name.into(), self.expand(value)));
    }

    fn install(&self, name: &str, text: &str) -> &Self {
        self.project.write(&format!("../home/{name}"), self.expand(text));
        self
    }

    fn link(&self, name: &str, target: &str) -> &Self {
        self.project.link(&format!("../home/{name}"), &self.expand(target));
        self
    }

    /// Installs a compiled program that runs shell scripts.
    fn interpreter(&self, name: &str) -> &Self {
        self.install(name, "#!");
        std::fs::copy("/bin/sh", format!("{}/{name}", self.home)).unwrap();
        self
    }

    fn setup(&self, command: &str) -> &Self {
        let task = serde_json::json!({ "id": "t", "prompt": "Go.", "setup": command, "checks": { "ok": { "says": "yes" } } });
        self.project.write(".prunecheck/packs/p.yaml", format!("tasks: [{task}]"));
        self
    }

    /// Makes this script the provider, which is confined.
    fn provide(&self, script: &str, settings: &str) -> &Project {
        self.project.write(".prunecheck/agent", format!("#!/bin/bash\n{}\n", self.expand(script)));
        self.project.config(&format!(
            "providers: {{ it: {{ command: [./.prunecheck/agent] }} }}\n{settings}"
        ))
    }

    /// What a script prints in a sample.
    #[track_caller]
    fn sample(&self, script: &str, settings: &str) -> String {
        let done = self
            .provide(&format!("{{ {script}\n}} 2>&1; echo ."), settings)
            .run("run --fixed --samples 1");
        assert_ne!(done.code, 2, "{}", done.stderr);
        let sample = self.project.json("show", 0);
        let events = sample["transcript"]["events"].as_array().unwrap();
        let said = events.iter().find_map(|event| event["say"].as_str());
        said.unwrap_or_else(|| panic!("{sample}")).trim_end_matches(['.', '\n']).to_owned()
    }

    /// Installs these files, and gives those that a sample can read.
    #[track_caller]
    fn readable(&self, names: &str) -> String {
        for name in names.split_whitespace() {
            self.install(name, "text\n");
        }
        let names = names.split_whitespace().collect::<Vec<_>>().join(" ");
        let script = format!("for name in {names}; do grep -qs text ~/$name && echo $name; done");
        self.sample(&script, "").replace('\n', " ")
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_bubblewrap_a_shared_prefix_shows_only_what_belongs_to_its_programs() {
    let user = User::new("~/code/bin:~/.local/bin:~/bin:~/scripts");
    user.install(
        "code/bin/tidy",
        "#!/bin/sh\n. \"$(dirname \"$0\")/../lib/helpers.sh\"\n. ~/keys.sh\n",
    );
    for program in ["code/bin/code", ".local/bin/uv", "bin/notes"] {
        user.install(program, READY);
    }
    user.install("keys.sh", "#!/bin/sh\n");
    let own = "code/lib/helpers.sh code/lib/libz.so.1 code/lib/python3.12/os.py code/share/tidy/rules scripts/data";
    let others = "keys.sh code/src/shop/a code/lib/shop/a code/lib/python/a code/pkg/a code/conf/a code/share/shop/a code/opt/a \
        code/bin/.env .local/share/uv/credentials share/notes/a scripts/shop/.git/config scripts/shop/a";
    assert_eq!(user.readable(&format!("{own} {others}")), own);
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_bubblewrap_a_toolchain_is_known_by_its_files_or_its_name() {
    let mut user = User::new("~/a/bin:~/b/bin:~/go/bin:~/sdk/thing-1.2/bin:~/forge/bin");
    user.export("JAVA_HOME", "~/jdk");
    for program in [
        "a/bin/go",
        "b/bin/m2.conf",
        "go/bin/gopls",
        "jdk/bin/java",
        "sdk/thing-1.2/bin/x",
        "forge/bin/x",
    ] {
        user.install(program, READY);
    }
    let own = "a/src/runtime/a a/go.env b/boot/a jdk/release jdk/conf/a sdk/thing-1.2/lib/any/a forge/any/a";
    let others = "b/conf/settings.xml go/src/shop/a go/pkg/mod/a sdk/other/a forge/conda-meta/state forge/.condarc forge/envs/a";
    assert_eq!(user.readable(&format!("{own} {others}")), own);
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_bubblewrap_a_tool_runs_on_an_interpreter_that_lies_behind_links() {
    let user = User::new("~/.local/bin");
    user.interpreter("pythons/cpython-3.99.2/bin/python3")
        .install("pythons/cpython-3.99.2/lib/os", "echo ready")
        .link("pythons/cpython-3.99", "cpython-3.99.2")
        .link("tools/one/bin/python", "~/pythons/cpython-3.99/bin/python3")
        .install(
            "tools/one/bin/tidy",
            "#!~/tools/one/bin/python\n. ~/pythons/cpython-3.99/lib/os\n",
        )
        .link(".local/bin/tidy", "~/tools/one/bin/tidy")
        .install(".local/bin/wrapped", "#!/bin/sh\nexec env A=b '~/far away/run' \"$1\"\n")
        .install("far away/run", READY)
        .install(".local/share/uv/python/cpython-3.98.0/bin/python3", READY);
    let script = "tidy; wrapped; $UV_PYTHON_INSTALL_DIR/*/bin/python3";
    assert_eq!(user.setup("tidy").sample(script, ""), "ready\nready\nready");
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_bubblewrap_a_tool_that_pnpm_installed_has_its_dependencies() {
    let user = User::new("~/pnpm/bin");
    let shim = "#!/bin/sh\nbasedir=$(dirname \"$0\")\nexec sh \"$basedir/../global/5/node_modules/tool/cli\"\n";
    let store = "pnpm/global/5/.pnpm";
    user.install("pnpm/bin/tool", shim)
        .link("pnpm/global/5/node_modules/tool", "../.pnpm/tool/node_modules/tool")
        .install(
            &format!("{store}/tool/node_modules/tool/cli"),
            ". \"$(dirname \"$0\")/../dep/main\"",
        )
        .link(&format!("{store}/tool/node_modules/dep"), "../../dep/node_modules/dep")
        .install(&format!("{store}/dep/node_modules/dep/main"), "echo ready");
    assert_eq!(user.sample("tool", ""), "ready");
    assert_eq!(user.readable("pnpm/config/rc"), "");
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_bubblewrap_an_active_environment_stands_for_the_samples_own() {
    let mut user = User::new("@/.venv/bin");
    user.export("VIRTUAL_ENV", "@/.venv");
    user.project.write(".gitignore", ".venv\n").write(".venv/bin/tidy", "#!/bin/sh\necho theirs\n");
    assert!(user.sample("echo ${VIRTUAL_ENV-unset}; tidy", "").starts_with("unset\n"));
    user.project.run("report").says("only your checkout has .venv/bin/tidy; have `setup` install");

    user.setup("mkdir -p .venv/bin; echo 'echo ours' > .venv/bin/tidy; chmod +x .venv/bin/tidy");
    assert_eq!(user.sample("tidy; echo $VIRTUAL_ENV", ""), "ours\n/var/ws/repo/.venv");
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_bubblewrap_a_failed_setup_names_what_is_hidden_and_the_advice_works() {
    let mut user = User::new("~/bin");
    user.export("ACME_LICENCE", "made-up");
    user.install(".npmrc", "registry=acme\n")
        .install("data/seed", "")
        .install(".m2/settings.xml", "");
    user.install(
        "bin/npm",
        "#!/bin/sh\ncat ~/data/seed && grep -q acme $HOME/.npmrc && : ${ACME_LICENCE?}\n",
    );
    let run = |settings: &str| {
        user.setup("npm ci").provide("echo yes", settings).run("run --fixed --samples 1")
    };
    run("").exits(2).says("hides ~/.npmrc, ~/data/seed; list what a tool needs in `sandbox.read`");
    let done = run("sandbox: { read: [~/.npmrc, ~/data] }").exits(2);
    assert!(
        !done
            .says("ACME_LICENCE; list what a tool needs in `sandbox.env`")
            .stderr
            .contains(".npmrc")
    );
    run("sandbox: { read: [~/.npmrc, ~/data], env: [ACME_LICENCE] }").exits(0);
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_bubblewrap_a_report_names_a_hidden_file_but_never_a_key() {
    let user = User::new("~/bin");
    user.install("models/small", "").install(".ssh/made-up", "");
    user.sample("cat ~/models/small ~/models/absent ~/.ssh/made-up", "");
    user.project.run("report").says("did not pass, the sandbox hides ~/models/small; list");
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_bubblewrap_tools_that_ignore_the_usual_variables_find_the_home_and_the_proxy() {
    let script = r#"grep ":$(id -u):" /etc/passwd | cut -d: -f6,7
        [ $YARN_HTTPS_PROXY = $HTTPS_PROXY ] && echo yarn
        [[ $MAVEN_OPTS = *-Dhttps.proxyPort=${HTTPS_PROXY##*:}* ]] && echo maven"#;
    assert_eq!(User::new("~/bin").sample(script, ""), "/var/ws/home:/bin/bash\nyarn\nmaven");
}

#[test]
#[ignore = "needs bubblewrap and curl"]
fn with_bubblewrap_an_http_proxy_in_all_proxy_is_followed() {
    let proxy = Server::start(|_, _| Reply::Raw(200, "", "served".into()));
    let mut user = User::new("~/bin");
    user.export("ALL_PROXY", &proxy.url);
    assert_eq!(user.sample("curl -s http://203.0.113.7/", ""), "served");
}

#[test]
#[ignore = "needs bubblewrap and curl"]
fn with_bubblewrap_a_socks_proxy_is_followed_with_its_login() {
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut user = User::new("~/bin");
    let url = format!("socks5h://me:word@{}", proxy.local_addr().unwrap());
    user.project.env.push(("all_proxy".into(), url));
    let dialogue: [(&[u8], &[u8]); 4] = [
        (&[5, 2, 0, 2], &[5, 2]),
        (b"\x01\x02me\x04word", &[1, 0]),
        (&[5, 1, 0, 1, 203, 0, 113, 7, 0, 80], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]),
        (b"GET /a HTTP/1.1\r\n", b"HTTP/1.1 200 OK\r\ncontent-length: 6\r\n\r\nserved"),
    ];
    std::thread::spawn(move || {
        let (mut client, _) = proxy.accept().unwrap();
        for (expected, reply) in dialogue {
            let mut heard = vec![0; expected.len()];
            client.read_exact(&mut heard).unwrap();
            assert_eq!(heard, expected);
            client.write_all(reply).unwrap();
        }
        client.read_to_end(&mut Vec::new())
    });
    assert_eq!(user.sample("curl -s http://203.0.113.7/a", ""), "served");
}

#[test]
#[ignore = "needs bubblewrap and Python"]
fn with_bubblewrap_the_gateway_outlives_running_out_of_files() {
    let service = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = service.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut client in service.incoming().flatten() {
            std::thread::spawn(move || {
                client.read_exact(&mut [0]).and_then(|()| client.write_all(b"yes"))
            });
        }
    });
    let script = format!(
        "python3 - <<E\nimport socket, time\nopen = lambda: socket.create_connection(('127.0.0.1', {port}), 9)\n\
         held = [open() for _ in range(62)]\ntime.sleep(1)\nheld.clear()\ntime.sleep(1)\n\
         last = open()\nlast.send(b'?')\nprint(last.recv(3).decode())\nE"
    );
    let user = User::new("~/bin");
    let project = user.provide(&script, &format!("sandbox: {{ connect: ['localhost:{port}'] }}"));
    let mut limited = project.isolated("bash");
    limited.args(["-c", "ulimit -n 133; exec \"$0\" run --fixed --samples 1 --format json"]);
    limited.arg(assert_cmd::cargo::cargo_bin!("prunecheck"));
    assert_eq!(tally(&finish(limited).json()["head"]), [1, 1, 0]);
}

#[test]
fn an_unconfined_child_has_no_terminal_to_wait_for() {
    let mut project = Project::pruned(SAYS_YES);
    project.use_system_programs();
    project
        .agent("text", "python3 -c 'import os; print(\"yes\" * (os.getsid(0) == os.getpgid(0)))'");
    assert_eq!(tally(&project.json("run --fixed --samples 1", 0)["head"]), [1, 1, 0]);
}

#[test]
fn claudes_own_sandbox_is_off_only_inside_prunechecks() {
    let project = Project::pruned(SAYS_YES);
    let script = r#"#!/bin/sh
        [ "$1" = --version ] && echo 1.0.0 && exit
        case "$*" in *'"sandbox":{"enabled":false}'*) echo its-own-is-off >&2;; *) echo its-own-is-on >&2;; esac
        exit 1"#;
    project.write(".prunecheck/claude", script);
    project
        .config("providers: { it: { agent: claude, path: ./.prunecheck/claude, env: { A: b } } }");
    project.run("run --samples 1 --no-sandbox").says("its-own-is-on");
    if sandbox_flag().is_empty() {
        project.run("run --samples 1").says("its-own-is-off");
    }
}

#[test]
fn a_failed_setup_shows_its_stdout_when_its_stderr_holds_only_colours() {
    let user = User::new("~/bin");
    user.setup(r"echo no such $((1 + 1))nd plugin; printf '\033[0m' >&2; exit 1");
    user.provide("echo yes", "")
        .run("run --no-sandbox")
        .exits(2)
        .says("exited 1: no such 2nd plugin");
}
