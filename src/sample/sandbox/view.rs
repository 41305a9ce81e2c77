//! Which of the user's files a confined child sees. Both kinds of sandbox are built from this.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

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

/// A sandbox makes its own of these, so nothing in them is the user's to show.
const MADE_AFRESH: [&str; 2] = ["/dev", "/proc"];
/// The kernel gives up on a path after this many links.
const MOST_LINKS: usize = 40;

/// What a child finds at one path and below it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Sight {
    Shown,
    Hidden,
    /// The path is a link to this target, and lies on the way to something that is shown.
    Link(PathBuf),
}

/// A view holds real paths only. The entry that is nearest above a file decides whether it is seen.
#[derive(Debug, Clone, Default)]
pub struct View(BTreeMap<PathBuf, Sight>);

impl View {
    /// Shows a file or a folder, under its real path and under the one that is given.
    pub fn show(&mut self, path: &Path) {
        if let Some(real) = self.follow(path) {
            self.set(real, Sight::Shown);
        }
    }

    /// Hides a file or a folder, unless that very path is shown.
    pub fn hide(&mut self, path: &Path) {
        if let Ok(real) = path.canonicalize() {
            self.0.entry(real).or_insert(Sight::Hidden);
        }
    }

    /// Gives the real path of a file that exists, and keeps every link on the way to it.
    pub fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        let mut links = Vec::new();
        let real = resolve(PathBuf::new(), path, &mut links)?;
        for (link, target) in links {
            self.set(link, Sight::Link(target));
        }
        Some(real)
    }

    fn set(&mut self, path: PathBuf, sight: Sight) {
        if !MADE_AFRESH.iter().any(|dir| path.starts_with(dir)) {
            self.0.insert(path, sight);
        }
    }

    pub fn retain(&mut self, keeps: impl Fn(&Path, &Sight) -> bool) {
        self.0.retain(|path, sight| keeps(path, sight));
    }

    /// Adds another view's entries, which replace those at the same paths.
    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// Whether a child can open the file at this real path.
    pub fn shows(&self, real: &Path) -> bool {
        match real.ancestors().find_map(|dir| self.0.get(dir)) {
            Some(sight) => *sight != Sight::Hidden,
            None => is_system(real),
        }
    }

    /// Every entry. A folder comes before those inside it.
    pub fn entries(&self) -> impl Iterator<Item = (&Path, &Sight)> {
        self.0.iter().map(|(path, sight)| (path.as_path(), sight))
    }
}

pub fn is_system(path: &Path) -> bool {
    SYSTEM.iter().any(|system| path.starts_with(system))
}

/// Walks `path` from the real folder `from`, and notes each link with its target.
fn resolve(from: PathBuf, path: &Path, links: &mut Vec<(PathBuf, PathBuf)>) -> Option<PathBuf> {
    let mut real = from;
    for step in path.components() {
        match step {
            Component::CurDir => {}
            Component::ParentDir => {
                real.pop();
            }
            _ => real.push(step),
        }
        if !real.is_absolute() || links.len() > MOST_LINKS {
            return None;
        }
        if real.symlink_metadata().ok()?.is_symlink() {
            let target = real.read_link().ok()?;
            links.push((real.clone(), target.clone()));
            real.pop();
            real = resolve(real, &target, links)?;
        }
    }
    Some(real)
}
