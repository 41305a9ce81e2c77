//! A layer is a folder that no child ever sees, and a list of what it adds to a sample's folder.

use anyhow::Result;
use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

#[derive(Debug, Clone, PartialEq)]
pub enum Node {
    Folder {
        mode: u32,
    },
    /// A file or link, kept under the same name in this layer's folder. Hard links to one file have
    /// the same `link_group`.
    File {
        dir: Arc<Path>,
        link_group: Option<u64>,
    },
    /// Hides what the layers below have.
    Removed,
}

impl Node {
    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    pub fn link_group(&self) -> Option<u64> {
        match self {
            Self::File { link_group, .. } => *link_group,
            _ => None,
        }
    }
}

/// Ordered by name, so a folder comes before what it holds.
#[derive(Debug, Default)]
pub struct Layer(pub BTreeMap<OsString, Node>);

impl Layer {
    pub fn of(dir: &Path) -> Result<Self> {
        let source: Arc<Path> = dir.into();
        let mut nodes = BTreeMap::new();
        for entry in walkdir::WalkDir::new(dir).min_depth(1) {
            let entry = entry?;
            let node = if entry.file_type().is_dir() {
                Node::Folder { mode: 0o755 }
            } else {
                Node::File { dir: source.clone(), link_group: None }
            };
            nodes.insert(entry.path().strip_prefix(dir)?.into(), node);
        }
        Ok(Self(nodes))
    }

    /// Everything but its folders.
    pub fn names(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.0.iter().filter(|(_, node)| !node.is_folder()).map(|(name, _)| name.to_string_lossy())
    }

    /// The same layer without the names of which this is true.
    pub fn without(&self, is_left_out: impl Fn(&str) -> bool) -> Self {
        let kept = self.0.iter().filter(|(name, _)| !is_left_out(&name.to_string_lossy()));
        Self(kept.map(|(name, node)| (name.clone(), node.clone())).collect())
    }

    /// Whether any of its files or links holds this path, and so works only there.
    pub fn mentions(&self, place: &Path) -> bool {
        let finder =
            regex::bytes::Regex::new(&regex::escape(&place.to_string_lossy())).expect("escaped");
        self.0.iter().any(|(name, node)| match node {
            Node::File { dir, .. } => {
                super::diff::content(&dir.join(name)).is_none_or(|bytes| finder.is_match(&bytes))
            }
            _ => false,
        })
    }
}

/// Layers from the bottom up.
#[derive(Debug, Default, Clone)]
pub struct Stack(pub Vec<Arc<Layer>>);

impl Stack {
    pub fn merged(&self) -> HashMap<&OsStr, &Node> {
        let mut nodes: HashMap<&OsStr, &Node> =
            HashMap::with_capacity(self.0.iter().map(|layer| layer.0.len()).sum());
        for (name, node) in self.0.iter().flat_map(|layer| &layer.0) {
            if nodes.insert(name, node).is_some_and(Node::is_folder) && !node.is_folder() {
                let inside = [name.as_bytes(), b"/"].concat();
                let below = self.0.iter().flat_map(|layer| {
                    layer
                        .0
                        .range(OsStr::from_bytes(&inside).to_owned()..)
                        .take_while(|(n, _)| n.as_bytes().starts_with(&inside))
                });
                below.for_each(|(hidden, _)| _ = nodes.remove(hidden.as_os_str()));
            }
        }
        nodes.retain(|_, node| **node != Node::Removed);
        nodes
    }

    /// The layers of the code and of the commit, without what `setup` left.
    pub fn committed_layers(&self) -> &[Arc<Layer>] {
        &self.0[..self.0.len().min(2)]
    }

    pub fn committed(&self) -> Self {
        Self(self.committed_layers().to_vec())
    }

    /// Where the untouched copy of a file is kept.
    pub fn source(&self, name: &str) -> Option<std::path::PathBuf> {
        match self.0.iter().rev().find_map(|layer| layer.0.get(OsStr::new(name)))? {
            Node::File { dir, .. } => Some(dir.join(name)),
            _ => None,
        }
    }
}
