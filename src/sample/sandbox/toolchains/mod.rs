//! Finds the files that the user's tools need, and nothing beside them.

mod installation;
mod script;

use super::home;
use super::view::{Sight, View, is_system};
use crate::support::process::Environment;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// Version managers look in the home folder, which a sample replaces. Each has a variable that leads
/// it back, and a usual place.
const MANAGERS: [(&str, &str); 10] = [
    ("RUSTUP_HOME", ".rustup"),
    ("PYENV_ROOT", ".pyenv"),
    ("RBENV_ROOT", ".rbenv"),
    ("NVM_DIR", ".nvm"),
    ("VOLTA_HOME", ".volta"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("MISE_DATA_DIR", ".local/share/mise"),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"),
    ("SDKMAN_DIR", ".sdkman"),
    ("PLAYWRIGHT_BROWSERS_PATH", ".cache/ms-playwright"),
];

/// Each of these variables names the folder in which one toolchain is installed.
pub const PREFIX_VARIABLES: &str =
    "JAVA_HOME MAVEN_HOME GOROOT DOTNET_ROOT VIRTUAL_ENV CONDA_PREFIX";

/// The system's own programs lie here, and only their links can lead anywhere else.
const STOCK_FOLDERS: [&str; 4] = ["/usr/bin", "/usr/sbin", "/bin", "/sbin"];

/// A file whose name starts with one of these is private, even in a folder that is shown.
const PRIVATE_NAMES: [&str; 5] = [".env", ".netrc", ".npmrc", ".pypirc", ".git-credentials"];

/// The variable and the folder of each version manager that the user has.
pub fn managers() -> Vec<(&'static str, PathBuf)> {
    let mut found = Vec::new();
    for (variable, usual) in MANAGERS {
        let dir = match (std::env::var_os(variable), usual.strip_prefix(".local/share/")) {
            (Some(dir), _) => dir.into(),
            (None, Some(name)) => data_home().join(name),
            (None, None) => home().join(usual),
        };
        if dir.is_dir() {
            found.push((variable, dir));
        }
    }
    found
}

/// The folder in which programs keep the user's data, logins included.
fn data_home() -> PathBuf {
    let named = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from);
    named.filter(|dir| dir.is_absolute()).unwrap_or_else(|| home().join(".local/share"))
}

/// The files of the user's version managers, and of every program on their PATH.
pub fn of_the_user() -> View {
    let mut search = Search::default();
    for (_, dir) in managers() {
        search.view.show(&dir);
    }
    for variable in PREFIX_VARIABLES.split(' ') {
        if let Some(prefix) = std::env::var_os(variable) {
            search.add_prefix(Path::new(&prefix));
        }
    }
    for dir in std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()) {
        search.add_path_folder(&dir);
    }
    search.finish()
}

/// The files of one program, and of those that it starts.
pub fn of_program(program: &Path) -> View {
    let mut search = Search::default();
    search.add_program(program);
    search.finish()
}

#[derive(Default)]
struct Search {
    view: View,
    /// The real paths of the programs and installations that have been looked into.
    visited: BTreeSet<PathBuf>,
}

impl Search {
    fn add_path_folder(&mut self, dir: &Path) {
        let Some(dir) = self.view.follow(dir) else { return };
        if is_stock(&dir) {
            for link in entries(&dir).into_iter().filter(|file| leads_out_of_the_system(file)) {
                self.add_program(&link);
            }
            return;
        }
        self.view.show(&dir);
        for entry in entries(&dir) {
            if !entry.is_symlink() && entry.join(".git").exists() {
                self.view.hide(&entry);
            } else if script::is_executable(&entry) {
                self.add_program(&entry);
            }
        }
    }

    fn add_program(&mut self, program: &Path) {
        let Some(real) = self.view.follow(program) else { return };
        if !real.is_file() || !self.visited.insert(real.clone()) {
            return;
        }
        let dir = real.parent().unwrap_or(&real);
        let script = script::Script::read(&real);
        match (installation::node_packages(&real), installation::prefix_of(dir)) {
            (Some(packages), _) => self.view.show(packages),
            (None, Some(prefix)) => {
                self.add_prefix(prefix);
                for file in script.libraries(prefix) {
                    self.view.show(&file);
                }
            }
            (None, None) => {
                self.view.show(&real);
                if let Some(libraries) = installation::beside_a_lone_program(&real) {
                    self.view.show(&libraries);
                }
            }
        }
        for started in script.programs(dir) {
            self.add_program(&started);
        }
    }

    /// Adds the folder `bin` of an installation, with the files beside it that belong to its programs.
    fn add_prefix(&mut self, prefix: &Path) {
        let Some(prefix) = self.view.follow(prefix) else { return };
        if is_shown_anyway(&prefix) || !self.visited.insert(prefix.clone()) {
            return;
        }
        self.view.show(&prefix.join("bin"));
        for part in installation::parts(&prefix) {
            self.view.show(&part);
        }
        if let Some(base) = installation::base_of_a_virtual_environment(&prefix) {
            self.add_prefix(&base);
            self.add_program(&prefix.join("bin/python"));
        }
    }

    /// Takes out whatever is private: the home folder itself, and settings that lie among programs.
    fn finish(mut self) -> View {
        let private = [home(), data_home(), home().join(".config")];
        let private = private.map(|dir| dir.canonicalize().unwrap_or(dir));
        self.view.retain(|path, sight| {
            *sight != Sight::Shown || !private.iter().any(|dir| dir.starts_with(path))
        });
        let shown = self.view.entries().filter(|(_, sight)| **sight == Sight::Shown);
        let outside = shown.filter(|(dir, _)| !is_shown_anyway(dir));
        let inside: Vec<PathBuf> = outside.flat_map(|(dir, _)| entries(dir)).collect();
        for file in inside {
            let name = name(&file);
            let is_private = name == ".git" || PRIVATE_NAMES.iter().any(|it| name.starts_with(it));
            if is_private && !file.is_symlink() {
                self.view.hide(&file);
            }
        }
        self.view
    }
}

pub fn is_stock(dir: &Path) -> bool {
    STOCK_FOLDERS.iter().any(|stock| dir == Path::new(stock))
}

/// Whether a path is the system's. On some machines the user's home lies in a folder of the system's.
fn is_shown_anyway(path: &Path) -> bool {
    is_system(path) && !path.starts_with(home())
}

fn leads_out_of_the_system(file: &Path) -> bool {
    let is_absolute_link = file.read_link().is_ok_and(|target| target.is_absolute());
    is_absolute_link && file.canonicalize().is_ok_and(|real| !is_shown_anyway(&real))
}

/// The paths in a folder. One that cannot be listed has none.
fn entries(dir: &Path) -> Vec<PathBuf> {
    dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// The last step of a path. It is empty if that is not UTF-8.
fn name(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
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
