//! Finds the folders that the user's tools need, and nothing else in their home.

use super::home;
use crate::support::process::Environment;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// Folders that any program may read.
pub const SYSTEM: [&str; 13] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc",
    "/nix",
    "/snap",
    "/sys",
    "/var/lib/dpkg",
    "/run/current-system",
];

/// Version managers that look in the home folder, which a sample replaces.
const MANAGERS: [(&str, &str); 9] = [
    ("RUSTUP_HOME", ".rustup"),
    ("PYENV_ROOT", ".pyenv"),
    ("RBENV_ROOT", ".rbenv"),
    ("NVM_DIR", ".nvm"),
    ("VOLTA_HOME", ".volta"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("MISE_DATA_DIR", ".local/share/mise"),
    ("SDKMAN_DIR", ".sdkman"),
    ("PLAYWRIGHT_BROWSERS_PATH", ".cache/ms-playwright"),
];

/// What lies beside a `bin` folder in an installed toolchain.
const BESIDE_BIN: &str =
    "lib lib64 libexec include share conf ssl pkg src jmods Cellar opt pyvenv.cfg release";

pub fn homes() -> impl Iterator<Item = (&'static str, PathBuf)> {
    let place = |(name, usual): (&'static str, &str)| {
        (name, std::env::var_os(name).map_or_else(|| home().join(usual), PathBuf::from))
    };
    MANAGERS.into_iter().map(place).filter(|(_, dir)| dir.is_dir())
}

pub fn folders() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut found: BTreeSet<PathBuf> = homes().map(|(_, dir)| dir).collect();
    let is_stock = |dir: &PathBuf| {
        ["/usr/bin", "/usr/sbin", "/bin", "/sbin"].iter().any(|own| dir == Path::new(own))
    };
    for dir in std::env::split_paths(&path).filter(|dir| dir.is_absolute() && !is_stock(dir)) {
        let entries = dir.read_dir().into_iter().flatten().flatten();
        let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        found.extend(links.flat_map(|link| package(&link.path())));
        found.extend(installation(&dir));
    }
    let is_system = |dir: &Path| SYSTEM.iter().any(|system| dir.starts_with(system));
    let mut folders: Vec<PathBuf> = Vec::new();
    for dir in
        found.into_iter().filter(|dir| dir.exists() && !is_system(dir) && !home().starts_with(dir))
    {
        if !folders.last().is_some_and(|outer| dir.starts_with(outer)) {
            folders.push(dir);
        }
    }
    folders
}

/// A program with links followed, and what it is installed with.
pub fn package(program: &Path) -> Vec<PathBuf> {
    let Some(real) = program.canonicalize().ok().filter(|real| real.is_file()) else {
        return Vec::new();
    };
    match (real.ancestors().filter(|dir| dir.ends_with("node_modules")).last(), real.parent()) {
        (Some(modules), _) => vec![modules.to_owned()],
        (None, Some(dir)) if dir.ends_with("bin") => installation(dir),
        _ => vec![real],
    }
}

/// A folder of programs, with the libraries beside it.
fn installation(bin: &Path) -> Vec<PathBuf> {
    let prefix = bin.parent().filter(|prefix| bin.ends_with("bin") && !home().starts_with(prefix));
    // ~/.local/share holds logins.
    let is_private = |dir: &PathBuf| {
        dir.ends_with(".local/share") || dir.ends_with("go/src") && !dir.join("runtime").exists()
    };
    let beside =
        prefix.into_iter().flat_map(|prefix| BESIDE_BIN.split(' ').map(|name| prefix.join(name)));
    beside.filter(|dir| dir.exists() && !is_private(dir)).chain([bin.to_owned()]).collect()
}

/// Where programs lie that a login shell finds, whatever PATH was before it.
const LOGIN_FOLDERS: &str =
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/homebrew/bin";

/// The real files of a program. One that is many programs, such as `busybox` or `rustup`, is left out.
pub fn installed_as(name: &OsStr, environment: &Environment) -> BTreeSet<PathBuf> {
    let path = environment.get(OsStr::new("PATH")).cloned().unwrap_or_default();
    let dirs = std::env::split_paths(&path).chain(std::env::split_paths(LOGIN_FOLDERS));
    let files =
        dirs.filter(|dir| dir.is_absolute()).filter_map(|dir| dir.join(name).canonicalize().ok());
    let is_its_own = |file: &PathBuf| {
        file.is_file()
            && file
                .file_name()
                .is_some_and(|real| real.as_encoded_bytes().starts_with(name.as_encoded_bytes()))
    };
    files.filter(is_its_own).collect()
}
