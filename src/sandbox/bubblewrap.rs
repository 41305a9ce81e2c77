//! Linux: a mount, PID and network namespace that holds only what is listed.

use super::{Access, Place, Sandbox, home, toolchains::SYSTEM};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// Secrets inside the system's folders, which a run as root could read.
const SYSTEM_SECRETS: [&str; 7] = [
    "/etc/ssh",
    "/etc/ssl/private",
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/environment",
];

pub fn arguments(
    program: &Path,
    sandbox: &Sandbox,
    place: &Place,
    access: &Access,
) -> Vec<OsString> {
    let mut argv: Vec<OsString> = vec![program.into()];
    let mut add = |flags: &str, values: &[&dyn AsRef<OsStr>]| {
        argv.extend(
            flags
                .split(' ')
                .map(Into::into)
                .chain(values.iter().map(|value| value.as_ref().to_owned())),
        );
    };
    add(
        "--unshare-all --die-with-parent --new-session --cap-drop ALL --proc /proc --dev /dev",
        &[],
    );
    if rustix::process::geteuid().is_root() {
        // It has no privilege left, and tools that meet uid 0 would take it for root.
        add("--unshare-user --uid 65534 --gid 65534", &[]);
    }
    add("--bind", &[&place.real.join("tmp"), &"/tmp"]);
    for dir in SYSTEM {
        match Path::new(dir).read_link() {
            Ok(target) => add("--symlink", &[&target, &dir]),
            Err(_) => add("--ro-bind-try", &[&dir, &dir]),
        }
    }
    let mut shown: Vec<PathBuf> = SYSTEM.iter().map(PathBuf::from).collect();
    type Add<'a> = &'a mut dyn FnMut(&str, &[&dyn AsRef<OsStr>]);
    let mut show = |add: Add, dir: &Path| {
        if !shown.iter().any(|outer| dir.starts_with(outer)) {
            add("--ro-bind-try", &[&dir, &dir]);
            shown.push(dir.to_owned());
        }
    };
    let resolver = Path::new("/etc/resolv.conf").canonicalize().ok().filter(|_| access.network);
    sandbox.readable.iter().chain(&resolver).for_each(|dir| show(&mut add, dir));
    // Within the checkout, only a program's own file may be shown.
    let in_checkout =
        |dir: &&PathBuf| sandbox.hidden.iter().any(|checkout| dir.starts_with(checkout));
    let (inside, outside): (Vec<&PathBuf>, Vec<&PathBuf>) =
        access.read.iter().partition(in_checkout);
    outside.iter().for_each(|dir| show(&mut add, dir));

    let private =
        sandbox.hidden.iter().cloned().chain([home()]).chain(SYSTEM_SECRETS.map(PathBuf::from));
    let mut masked: Vec<PathBuf> = Vec::new();
    for secret in private
        .filter(|secret| secret.exists() && shown.iter().any(|outer| secret.starts_with(outer)))
    {
        if secret.is_file() {
            add("--ro-bind /dev/null", &[&secret]);
        } else if !masked.iter().any(|outer| secret.starts_with(outer)) && !shown.contains(&secret)
        {
            add("--tmpfs", &[&secret]);
            masked.push(secret);
        }
    }
    for program in inside.iter().filter(|file| file.is_file() || file.ends_with("node_modules")) {
        add("--ro-bind", &[program, program]);
    }
    add("--bind", &[&place.real, &place.seen]);
    masked.iter().for_each(|dir| add("--remount-ro", &[dir]));
    if access.network {
        add("--share-net", &[]);
    }
    add("--remount-ro / --chdir", &[&place.seen.join("repo"), &"--"]);
    argv
}
