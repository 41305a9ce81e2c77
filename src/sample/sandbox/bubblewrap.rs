//! Linux: a mount, PID and network namespace that holds only what is listed.

use super::child::{Child, Outpost};
use super::view::{SYSTEM, Sight, View, is_system};
use super::{Access, Place, Sandbox, shell, toolchains};
use crate::model::config::Network;
use crate::sample::witness;
use crate::support::path;
use crate::support::process::Launch;
use anyhow::{Context, Result};
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::Path;
use tempfile::NamedTempFile;

/// A run as root is given this user and group inside.
const NOBODY: u32 = 65534;

pub fn confine(
    program: &Path,
    sandbox: &Sandbox,
    mut launch: Launch,
    place: &Place,
    access: &Access,
) -> Result<Child> {
    let outpost = Outpost::open(sandbox.network, place, access, &mut launch.env)?;
    let shares_network = access.network && sandbox.network == Network::Shared;
    let mut view = sandbox.view_for(access);
    if shares_network {
        view.show("/etc/resolv.conf".as_ref());
    }
    let accounts = made_up_accounts(place)?;
    let mut line = Line { argv: vec![program.into()] };
    line.isolate(place);
    let masked = line.mount(&view, place);
    if Path::new("/etc/passwd").is_file() {
        line.add("--ro-bind", &[&accounts.path(), &"/etc/passwd"]);
    }
    line.cover_real_programs(&view, access, &launch);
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
    Ok(Child::with(launch, outpost, accounts))
}

/// Writes an `/etc/passwd` that agrees with the sample's variables. Java takes the home folder from that
/// file, and Codex the shell.
fn made_up_accounts(place: &Place) -> Result<NamedTempFile> {
    let (user, group) = match rustix::process::geteuid() {
        user if user.is_root() => (NOBODY, NOBODY),
        user => (user.as_raw(), rustix::process::getegid().as_raw()),
    };
    let mut file =
        NamedTempFile::new_in(place.real.parent().context("a sample's folder has a parent")?)?;
    let home = place.seen.join("home");
    let own = format!("developer:x:{user}:{group}:Developer:{}:{}", home.display(), shell());
    file.write_all(format!("root:x:0:0:root:/root:/bin/sh\n{own}\n").as_bytes())?;
    Ok(file)
}

/// A command line for `bwrap`, on which later mounts cover earlier ones.
struct Line {
    argv: Vec<OsString>,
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
            self.add(&format!("--unshare-user --uid {NOBODY} --gid {NOBODY}"), &[]);
        }
        self.add("--bind", &[&place.real.join("tmp"), &"/tmp"]);
        for dir in SYSTEM {
            match Path::new(dir).read_link() {
                Ok(target) => self.add("--symlink", &[&target, &dir]),
                Err(_) => self.add("--ro-bind-try", &[&dir, &dir]),
            }
        }
    }

    /// Mounts each entry of the view that differs from the folder around it. Gives the folders that it
    /// has covered, which stay writable until everything is mounted in them.
    fn mount<'a>(&mut self, view: &'a View, place: &Place) -> Vec<&'a Path> {
        let mut masked = Vec::new();
        for (path, sight) in view.entries() {
            let is_there = path.parent().is_some_and(|dir| view.shows(dir))
                || is_system(path) && !path.parent().is_some_and(is_system);
            match (sight, is_there) {
                (Sight::Shown, false) => self.add("--ro-bind-try", &[&path, &path]),
                (Sight::Link(target), false) if !is_left_in_tmp(path, place) => {
                    self.add("--symlink", &[target, &path]);
                }
                (Sight::Hidden, true) if path.is_dir() => {
                    self.add("--tmpfs", &[&path]);
                    masked.push(path);
                }
                (Sight::Hidden, true) if path.exists() => self.add("--ro-bind /dev/null", &[&path]),
                _ => {}
            }
        }
        masked
    }

    /// Mounts each stub over the real program, so that not even an absolute path reaches that.
    fn cover_real_programs(&mut self, view: &View, access: &Access, launch: &Launch) {
        for stub in &access.stubs {
            for real in toolchains::installed_as(stub.file_name().unwrap_or_default(), &launch.env)
            {
                if view.shows(&real) {
                    self.add("--ro-bind", &[stub, &real]);
                }
            }
        }
    }
}

/// Whether an earlier child has left this path in the sample's `/tmp`, where bubblewrap would refuse to
/// make it again.
fn is_left_in_tmp(path: &Path, place: &Place) -> bool {
    let Ok(name) = path.strip_prefix("/tmp") else { return false };
    place.real.join("tmp").join(name).symlink_metadata().is_ok()
}
