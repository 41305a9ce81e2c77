//! Slash-separated paths inside a repository, and the globs that select them.

use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize};

/// Joins `path` to `dir` and removes `.` and `..` without looking at any disk.
pub fn join(dir: &str, path: &str) -> String {
    let dir = if path.starts_with('/') { "" } else { dir };
    let absolute = path.starts_with('/') || dir.starts_with('/');
    let mut parts: Vec<&str> = Vec::new();
    for part in dir.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            ".." if absolute => {}
            _ => parts.push(part),
        }
    }
    format!("{}{}", if absolute { "/" } else { "" }, parts.join("/"))
}

/// Joins a path from a log to its folder. A path from `~` stays as it is, and `C:\app` becomes `/C:/app`.
pub fn resolve(dir: &str, path: &str) -> String {
    let with_slashes = |name: &str| match name.get(1..3) {
        Some(":\\" | ":/") => format!("/{}", name.replace('\\', "/")),
        _ => name.to_owned(),
    };
    join(&with_slashes(if path.starts_with('~') { "" } else { dir }), &with_slashes(path))
}

/// Whether a joined path stays within the repository.
pub fn is_inside(path: &str) -> bool {
    !path.starts_with(['/', '~']) && path != ".." && !path.starts_with("../")
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(dir, _)| dir)
}

/// Each folder on the way to a path, outermost first, and then the path itself. The root has none.
pub fn steps(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    let folders = path.match_indices('/').map(|(end, _)| &path[..end]);
    folders.chain([path]).filter(|step| !step.is_empty())
}

pub fn name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// The extension in lower case, or nothing.
pub fn extension(path: &str) -> String {
    name(path).rsplit_once('.').map(|(_, ext)| ext.to_ascii_lowercase()).unwrap_or_default()
}

/// The rest of `path`, when it lies below `dir`.
pub fn below<'a>(dir: &str, path: &'a str) -> Option<&'a str> {
    if dir.is_empty() { Some(path) } else { path.strip_prefix(dir)?.strip_prefix('/') }
}

/// Whether a path is this file or folder, or lies below it.
pub fn is_within(name: &str, place: &str) -> bool {
    name == place || below(place, name).is_some()
}

pub fn is_glob(path: &str) -> bool {
    path.contains(['*', '?', '[', '{'])
}

/// A glob from the repository's root, in which `*` stays within one folder.
#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct Glob {
    text: String,
    matcher: Option<GlobMatcher>,
    /// The paths that a check leaves out with `except`. They are no part of the glob's text.
    exceptions: Vec<Glob>,
}

impl Glob {
    /// A plain path matches itself and, if it is a folder, everything below it.
    pub fn matches(&self, path: &str) -> bool {
        let fits = is_within(path, &self.text)
            || self.matcher.as_ref().is_some_and(|matcher| matcher.is_match(path));
        fits && !self.exceptions.iter().any(|exception| exception.matches(path))
    }

    /// The same glob, but it matches none of these paths.
    pub fn except(self, exceptions: &[Glob]) -> Self {
        Self { exceptions: exceptions.into(), ..self }
    }

    pub fn exceptions(&self) -> &[Glob] {
        &self.exceptions
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let text = join("", written.trim());
        if text.is_empty() {
            return Err("an empty path; write `**` for every file".into());
        }
        if !is_inside(&text) || text.contains('\\') {
            return Err(format!("`{written}` must be a path from the repository's root, with `/`"));
        }
        let compile = || GlobBuilder::new(&text).literal_separator(true).build();
        let glob = is_glob(&text).then(compile).transpose().map_err(|error| error.to_string())?;
        Ok(Self { matcher: glob.map(|glob| glob.compile_matcher()), text, exceptions: Vec::new() })
    }
}

impl PartialEq for Glob {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text && self.exceptions == other.exceptions
    }
}

impl From<Glob> for String {
    fn from(glob: Glob) -> String {
        glob.text
    }
}

impl std::fmt::Display for Glob {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

/// Whether this exists, and is reached through no link.
pub fn is_real(place: &std::path::Path) -> bool {
    place.canonicalize().is_ok_and(|real| real == place)
}
