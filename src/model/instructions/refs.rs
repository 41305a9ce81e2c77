//! A version of the instructions, as a user names it and as git knows it.

use super::{Instructions, is_prose};
use crate::support::git::{FileKind, Repo, Tree};
use crate::support::path;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Where an arm's instructions come from.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Revision {
    Commit(String),
    WorkingTree,
    /// No instructions at all.
    #[default]
    None,
}

impl Revision {
    pub fn tree(&self, repo: &Repo) -> Result<Tree> {
        match self {
            Self::Commit(commit) => Tree::at(repo, commit),
            Self::WorkingTree => Tree::working(repo),
            Self::None => Ok(Tree::new(repo, BTreeMap::new())),
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Ref {
    /// As the user wrote it.
    pub label: String,
    pub revision: Revision,
    /// For the working tree: the commit that was checked out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_commit: Option<String>,
}

impl Ref {
    /// No name stands for the working tree.
    pub fn resolve(repo: &Repo, name: Option<&str>) -> Result<Self> {
        let revision = match name {
            None => Revision::WorkingTree,
            Some("none") => Revision::None,
            Some(name) => Revision::Commit(repo.commit(name)?),
        };
        let on_commit = if name.is_none() { repo.try_commit("HEAD") } else { None };
        Ok(Self { label: name.unwrap_or("working tree").to_owned(), revision, on_commit })
    }

    /// Where the checkout left the default branch.
    pub fn merge_base(repo: &Repo) -> Result<Self> {
        let commit = repo.merge_base("HEAD")?;
        let label = format!("merge base {}", &commit[..7]);
        Ok(Self { label, revision: Revision::Commit(commit), on_commit: None })
    }

    pub fn open(&self, repo: &Repo) -> Result<Instructions> {
        let tree = self.revision.tree(repo)?;
        tree.prefetch(|name, entry| {
            is_prose(name)
                || entry.kind == FileKind::Link
                || name.starts_with('.')
                || [".gitignore", "package.json", "Makefile"].contains(&path::name(name))
        });
        Ok(Instructions::new(tree))
    }

    /// What to type to name it again, however its branch has moved; nothing for the working tree.
    pub fn argument(&self) -> Option<&str> {
        match &self.revision {
            Revision::Commit(commit) => Some(short(commit)),
            Revision::WorkingTree => None,
            Revision::None => Some("none"),
        }
    }

    pub fn commit(&self) -> Option<&str> {
        match &self.revision {
            Revision::Commit(commit) => Some(commit),
            _ => None,
        }
    }

    /// What to type to name the commit that the working tree stood on.
    pub fn commit_below(&self) -> Option<&str> {
        self.on_commit.as_deref().map(short)
    }

    pub fn describe(&self) -> String {
        describe_ref(&self.label, self.commit(), self.on_commit.as_deref())
    }
}

fn short(commit: &str) -> &str {
    commit.get(..10).unwrap_or(commit)
}

/// A ref as the user wrote it, with its commit unless that says the same.
pub fn describe_ref(label: &str, commit: Option<&str>, on_commit: Option<&str>) -> String {
    match (commit, on_commit) {
        (Some(commit), _) if commit.starts_with(label) => short(commit).into(),
        (Some(commit), _) if label.starts_with("merge base ") => {
            format!("the merge base ({})", short(commit))
        }
        (Some(commit), _) => format!("{label} ({})", short(commit)),
        (None, Some(below)) => format!("the working tree (on {})", short(below)),
        (None, None) if label == "none" => "no instructions".into(),
        (None, None) => format!("the {label}"),
    }
}
