//! A network for each sample. Every server here is the test's own.

use crate::project::{Project, finish, tally};
use crate::server::{Reply, Server};

fn project(keys: &str) -> Project {
    let mut project =
        Project::with_task(&format!("{keys} checks: {{ a: {{ ran: curl, ok: true }} }}"));
    project.use_system_programs();
    project
}

fn service() -> (Server, String) {
    let server = Server::start(|_, _| Reply::Raw(200, "", "served".into()));
    let address = server.url.replace("http://127.0.0.1", "localhost");
    (server, address)
}

#[test]
#[ignore = "needs bubblewrap and Python"]
fn with_bubblewrap_samples_side_by_side_each_have_their_ports() {
    let mut project = Project::with_task("checks: { a: { ran: python3, ok: true } }");
    project.use_system_programs();
    project.write(
        "serve.py",
        "import socket, time\nheld = socket.create_server(('127.0.0.1', 3000))\ntime.sleep(1)\n",
    );
    let result =
        project.acting("run 'python3 serve.py'", "").json("run --fixed --samples 4 --jobs 4", 0);
    assert_eq!(tally(&result["head"]), [4, 4, 0]);
}

#[test]
#[ignore = "needs bubblewrap and curl"]
fn with_bubblewrap_the_users_services_are_closed_until_they_are_named() {
    let (server, address) = service();
    let project = project("");
    let direct = format!("run 'curl -fs http://{address}'");
    let by_proxy = format!("run 'curl -fs --noproxy none.invalid http://{address}'");
    assert_eq!(project.acting(&direct, "").states(), "a fail");
    project.run("report").says("`sandbox: { connect: [\"localhost:PORT\"] }`");
    assert_eq!(project.acting(&by_proxy, "").states(), "a fail");
    project.run("report").says(&format!("`sandbox: {{ connect: [\"{address}\"] }}`"));
    assert!(server.requests().is_empty());

    for setting in [format!("connect: ['{address}']"), "network: shared".into()] {
        assert_eq!(
            project.acting(&direct, "").add_config(&format!("sandbox: {{ {setting} }}")).states(),
            "a pass"
        );
    }
    assert_eq!(
        project.acting(&direct, &format!("env: {{ MY_BASE_URL: '{}/v1' }}", server.url)).states(),
        "a pass"
    );
    assert_eq!(server.requests().len(), 3);
    project
        .add_config("sandbox: { connect: [localhost] }")
        .run("run")
        .exits(2)
        .says("write HOST:PORT");
}

#[test]
#[ignore = "needs bubblewrap and curl"]
fn with_bubblewrap_setup_cannot_reach_them_or_the_providers_address_and_says_how_to() {
    let (server, address) = service();
    let project = project(&format!("setup: 'curl -fsS http://{address}',"));
    project.acting("", &format!("env: {{ MY_BASE_URL: '{}' }}", server.url));
    project.run("run").exits(2).says("sandbox: { connect:");
    assert!(server.requests().is_empty());
}

#[test]
#[ignore = "needs bubblewrap and curl"]
fn with_bubblewrap_the_users_own_proxy_is_followed_with_its_login() {
    let (proxy, address) = service();
    let mut project = project("");
    for name in ["HTTP_PROXY", "https_proxy"] {
        project.env.push((name.into(), format!("http://me:made-up-word@{address}")));
    }
    let script =
        "run 'curl -s -m 2 https://203.0.113.7'; run 'curl -fs http://203.0.113.7/a?b'; env >&2";
    assert_eq!(project.acting(script, "").states(), "a pass");
    let requests = proxy.requests();
    assert!(requests[0].head.starts_with("connect 203.0.113.7:443 "), "{}", requests[0].head);
    assert!(requests[1].head.starts_with("get http://203.0.113.7/a?b "), "{}", requests[1].head);
    assert!(requests.iter().all(|request| request.head.contains("proxy-authorization: basic")));
}

/// Makes two networks: the user's machine at 10.7.0.1, and the internet at 10.7.0.2. Each serves on port 8000.
const TWO_NETWORKS: &str = r#"
set -e
trap 'kill $(jobs -p)' EXIT
serve='python3 -m http.server 8000'
ip link set lo up
unshare --net sh -c "until ip address add 10.7.0.2/24 dev far; do sleep 0.05; done; ip link set far up; exec $serve" >&2 &
far=$!
until [ "$(readlink /proc/$far/ns/net)" != "$(readlink /proc/self/ns/net)" ]; do sleep 0.05; done
ip link add near type veth peer name far netns $far
ip address add 10.7.0.1/24 dev near
ip link set near up
$serve >&2 &
for host in 10.7.0.1 10.7.0.2; do curl -fs --retry 20 --retry-all-errors --retry-delay 1 $host:8000 >&2; done
"$0" run --fixed --samples 1 || true
"#;

#[test]
#[ignore = "needs bubblewrap, iproute2, Python and curl"]
fn with_bubblewrap_the_internet_is_open_and_the_machines_other_addresses_are_not() {
    let checks = "checks: { far: { ran: curl 10.7.0.2:8000, ok: true }, tunnel: { ran: curl -p 10.7.0.2:8000, ok: true }, \
                  near: { ran: curl 10.7.0.1:8000, ok: false } }";
    let mut project = Project::with_task(&format!("setup: 'curl -fs 10.7.0.2:8000', {checks}"));
    project.env.push(("PATH".into(), format!("{}:/usr/sbin:/sbin", crate::project::SYSTEM_PATH)));
    project.acting(
        "run 'curl 10.7.0.2:8000 -f'; run 'curl 10.7.0.2:8000 -f -p'; run 'curl 10.7.0.1:8000 -f'",
        "",
    );
    let mut machine = project.isolated("unshare");
    machine
        .args(["--map-root-user", "--net", "bash", "-c", TWO_NETWORKS])
        .arg(assert_cmd::cargo::cargo_bin!("prunecheck"));
    finish(machine).exits(0);
    let sample = project.json("show", 0);
    assert_eq!(sample["passed"], true, "{sample}");
    assert_eq!(sample["transcript"]["refused"][0], "10.7.0.1:8000");
}
