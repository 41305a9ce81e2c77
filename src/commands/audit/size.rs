//! How much each host loads.

use super::Snapshot;
use crate::model::instructions::{Host, Loaded, Loading, proxy_tokens};
use indexmap::IndexMap;
use serde::Serialize;

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Measure {
    pub bytes: u64,
    /// Bytes / 4, rounded up. No tokenizer is run.
    pub proxy_tokens: u64,
    pub words: usize,
    pub lines: usize,
}

impl Measure {
    pub fn of(text: &str, bytes: u64) -> Self {
        Self {
            bytes,
            proxy_tokens: proxy_tokens(bytes),
            words: text.split_whitespace().count(),
            lines: text.lines().count(),
        }
    }

    fn total(files: &[FileSize]) -> Self {
        let bytes = files.iter().map(|file| file.size.bytes).sum();
        let words = files.iter().map(|file| file.size.words).sum();
        let lines = files.iter().map(|file| file.size.lines).sum();
        Self { bytes, proxy_tokens: proxy_tokens(bytes), words, lines }
    }
}

#[derive(Debug, Serialize)]
pub struct HostSize {
    /// Of the files that are always loaded.
    #[serde(flatten)]
    pub size: Measure,
    pub files: Vec<FileSize>,
    /// Scoped rules and nested files.
    pub conditional: Conditional,
    pub skills: Listing,
}

#[derive(Debug, Serialize)]
pub struct FileSize {
    pub path: String,
    #[serde(flatten)]
    pub size: Measure,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imported_by: Option<String>,
    pub sections: Vec<SectionSize>,
}

#[derive(Debug, Serialize)]
pub struct SectionSize {
    pub heading: String,
    pub line: usize,
    #[serde(flatten)]
    pub size: Measure,
}

#[derive(Debug, Serialize)]
pub struct Conditional {
    pub bytes: u64,
    pub files: Vec<String>,
}

/// The names and descriptions that the model is shown.
#[derive(Debug, Serialize)]
pub struct Listing {
    pub names: Vec<String>,
    pub count: usize,
    pub bytes: usize,
}

pub fn hosts(snapshot: &Snapshot) -> IndexMap<String, HostSize> {
    let hosts = snapshot.hosts.iter().zip(&snapshot.loadings);
    hosts.map(|(host, loading)| (host.name.clone(), HostSize::of(host, loading))).collect()
}

impl HostSize {
    fn of(host: &Host, loading: &Loading) -> Self {
        let files: Vec<FileSize> = loading.always.iter().map(FileSize::of).collect();
        let conditional = Conditional {
            bytes: loading.conditional.iter().map(Loaded::bytes).sum(),
            files: loading.conditional.iter().map(|file| file.path.clone()).collect(),
        };
        let listed: Vec<_> =
            loading.skills.iter().filter(|skill| skill.is_listed_by(host)).collect();
        let skills = Listing {
            names: listed.iter().map(|skill| skill.name.clone()).collect(),
            count: listed.len(),
            bytes: listed.iter().map(|skill| skill.listed_bytes(host)).sum(),
        };
        Self { size: Measure::total(&files), files, conditional, skills }
    }
}

impl FileSize {
    fn of(file: &Loaded) -> Self {
        let mut sections = Vec::new();
        for section in &file.document.sections {
            let text = &file.document.text[section.range.clone()];
            let size = Measure::of(text, text.len() as u64);
            sections.push(SectionSize {
                heading: section.heading.clone(),
                line: section.line,
                size,
            });
        }
        Self {
            path: file.path.clone(),
            size: Measure::of(&file.text(), file.bytes()),
            imported_by: file.imported_by.clone(),
            sections,
        }
    }
}
