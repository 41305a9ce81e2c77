//! Linux: a mount, PID and network namespace that holds only what is listed.

use super::child::{Child, Outpost};
use super::toolchains::{self, SYSTEM};
use super::{Access, Place, Sandbox, home};
use crate::model::config::Network;
use crate::sample::witness;
use crate::support::path;
use crate::support::process::Launch;
use anyhow::Result;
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

pub fn confine(
    program: &Path,
    sandbox: &Sandbox,
    mut launch: Launch,
    place: &Place,
    access: &Access,
) -> Result<Child> {
    let outpost = Outpost::open(sandbox.network, place, access, &mut launch.env)?;
    let shares_network = access.network && sandbox.network == Network::Shared;
    let mut line = Line { argv: vec![program.into()], shown: Vec::new() };
    line.isolate(place);
    let resolver = Path::new("/etc/resolv.conf").canonicalize().ok().filter(|_| shares_network);
    // Within the checkout, only a program's own file may be shown.
    let (in_checkout, outside): (Vec<&PathBuf>, Vec<&PathBuf>) = access
        .read
        .iter()
        .partition(|dir| sandbox.hidden.iter().any(|checkout| dir.starts_with(checkout)));
    for dir in sandbox.readable.iter().chain(&resolver).chain(outside) {
        line.show(dir);
    }
    let masked = line.mask_private_files(sandbox);
    for program in
        in_checkout.iter().filter(|file| file.is_file() || file.ends_with("node_modules"))
    {
        line.add("--ro-bind", &[program, program]);
    }
    line.cover_real_programs(access, &launch);
    line.add("--bind", &[&place.real, &place.seen]);
    for dir in &masked {
        line.add("--remount-ro", &[dir]);
    }
    if shares_network {
        line.add("--share-net", &[]);
    }
    if let Some(outpost) = &outpost {
        line.add("--as-pid-1 --ro-bind", &[&outpost.folder(), &path::parent(witness::LOG)]);
        line.add("--bind", &[&outpost.folder().join(path::name(witness::LOG)), &witness::LOG]);
    }
    line.add("--remount-ro / --chdir", &[&place.seen.join("repo"), &"--"]);
    if let Some(outpost) = &outpost {
        line.argv.extend([sandbox.own_program.clone().into(), witness::ARGUMENT.into()]);
        line.argv.push(serde_json::to_string(&outpost.brief)?.into());
    }
    launch.argv.splice(..0, line.argv);
    Ok(Child::with(launch, outpost))
}

/// A command line for `bwrap`, on which later mounts cover earlier ones.
struct Line {
    argv: Vec<OsString>,
    /// The folders that are shown so far.
    shown: Vec<PathBuf>,
}

impl Line {
    fn add(&mut self, flags: &str, values: &[&dyn AsRef<OsStr>]) {
        self.argv.extend(flags.split(' ').map(Into::into));
        self.argv.extend(values.iter().map(|value| value.as_ref().to_owned()));
    }

    /// Starts from nothing but the system's folders.
    fn isolate(&mut self, place: &Place) {
        self.add(
            "--unshare-all --die-with-parent --new-session --cap-drop ALL --proc /proc --dev /dev",
            &[],
        );
        if rustix::process::geteuid().is_root() {
            // It has no privilege left, and tools that meet uid 0 would take it for root.
            self.add("--unshare-user --uid 65534 --gid 65534", &[]);
        }
        self.add("--bind", &[&place.real.join("tmp"), &"/tmp"]);
        for dir in SYSTEM {
            match Path::new(dir).read_link() {
                Ok(target) => self.add("--symlink", &[&target, &dir]),
                Err(_) => self.add("--ro-bind-try", &[&dir, &dir]),
            }
            self.shown.push(dir.into());
        }
    }

    fn shows(&self, file: &Path) -> bool {
        self.shown.iter().any(|outer| file.starts_with(outer))
    }

    fn show(&mut self, dir: &Path) {
        if !self.shows(dir) {
            self.add("--ro-bind-try", &[&dir, &dir]);
            self.shown.push(dir.to_owned());
        }
    }

    /// Covers the private files and folders that lie in shown ones. Gives the folders.
    fn mask_private_files(&mut self, sandbox: &Sandbox) -> Vec<PathBuf> {
        let private =
            sandbox.hidden.iter().cloned().chain([home()]).chain(SYSTEM_SECRETS.map(PathBuf::from));
        let mut masked: Vec<PathBuf> = Vec::new();
        for secret in private {
            if !secret.exists() || !self.shows(&secret) {
                continue;
            }
            if secret.is_file() {
                self.add("--ro-bind /dev/null", &[&secret]);
            } else if !masked.iter().any(|outer| secret.starts_with(outer))
                && !self.shown.contains(&secret)
            {
                self.add("--tmpfs", &[&secret]);
                masked.push(secret);
            }
        }
        masked
    }

    /// Mounts each stub over the real program, so that not even an absolute path reaches that.
    fn cover_real_programs(&mut self, access: &Access, launch: &Launch) {
        for stub in &access.stubs {
            for real in toolchains::installed_as(stub.file_name().unwrap_or_default(), &launch.env)
            {
                if self.shows(&real) {
                    self.add("--ro-bind", &[stub, &real]);
                }
            }
        }
    }
}
