//! The user's checkout, which a sample never sees. Its own copy of the repository stands in for it.

use super::Place;
use super::toolchains::PREFIX_VARIABLES;
use crate::support::process::Environment;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// The real paths of the checkout, its other worktrees, and git's folder.
#[derive(Debug, Default)]
pub struct Checkout(Vec<PathBuf>);

impl Checkout {
    pub fn new(folders: &[PathBuf]) -> Self {
        Self(folders.iter().filter_map(|dir| dir.canonicalize().ok()).collect())
    }

    pub fn folders(&self) -> &[PathBuf] {
        &self.0
    }

    pub fn holds(&self, real: &Path) -> bool {
        self.0.iter().any(|dir| real.starts_with(dir))
    }

    /// Gives a path from the repository's root, if it lies in the checkout. It need not exist.
    pub fn name_of(&self, path: &Path) -> Option<PathBuf> {
        if !path.is_absolute() {
            return None;
        }
        // The nearest root counts, since one worktree may lie inside another.
        let is_a_root = |dir: &&Path| dir.canonicalize().is_ok_and(|real| self.0.contains(&real));
        let root = path.ancestors().find(is_a_root)?;
        path.strip_prefix(root).ok().map(Path::to_owned)
    }

    /// Points PATH, and variables such as `VIRTUAL_ENV`, at the sample's repository where they name a
    /// folder of the checkout.
    pub fn redirect(&self, environment: &mut Environment, place: &Place) {
        let repo = place.seen.join("repo");
        if let Some(path) = environment.get_mut(OsStr::new("PATH")) {
            let mut folders: Vec<PathBuf> = std::env::split_paths(path).collect();
            for dir in &mut folders {
                if let Some(name) = self.name_of(dir) {
                    *dir = repo.join(name);
                }
            }
            if let Ok(joined) = std::env::join_paths(folders) {
                *path = joined;
            }
        }
        for variable in PREFIX_VARIABLES.split(' ').map(OsStr::new) {
            let Some(name) = environment.get(variable).and_then(|dir| self.name_of(dir.as_ref()))
            else {
                continue;
            };
            // Until `setup` has made the folder, tools would take it for a broken installation.
            if place.real.join("repo").join(&name).exists() {
                environment.insert(variable.into(), repo.join(name).into());
            } else {
                environment.remove(variable);
            }
        }
    }
}
