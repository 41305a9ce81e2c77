//! How much each host loads.

use super::Snapshot;
use crate::instructions::{Host, Loaded, Loading, proxy_tokens};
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
        let [words, lines] = [|m: &Self| m.words, |m: &Self| m.lines]
            .map(|of| files.iter().map(|file| of(&file.size)).sum());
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
    let file = |file: &Loaded| {
        let document = &file.document;
        let sections = document.sections.iter().map(|section| {
            let size =
                Measure::of(&document.text[section.range.clone()], section.range.len() as u64);
            SectionSize { heading: section.heading.clone(), line: section.line, size }
        });
        let size = Measure::of(&file.text(), file.bytes());
        FileSize {
            path: file.path.clone(),
            size,
            imported_by: file.imported_by.clone(),
            sections: sections.collect(),
        }
    };
    let host = |host: &Host, loading: &Loading| {
        let files: Vec<FileSize> = loading.always.iter().map(file).collect();
        let listed = || loading.skills.iter().filter(|skill| skill.is_listed_by(host));
        let (bytes, paths) = (
            loading.conditional.iter().map(Loaded::bytes),
            loading.conditional.iter().map(|file| file.path.clone()),
        );
        HostSize {
            size: Measure::total(&files),
            files,
            conditional: Conditional { bytes: bytes.sum(), files: paths.collect() },
            skills: Listing {
                names: listed().map(|skill| skill.name.clone()).collect(),
                count: listed().count(),
                bytes: listed().map(|skill| skill.listed_bytes(host)).sum(),
            },
        }
    };
    snapshot
        .hosts
        .iter()
        .zip(&snapshot.loadings)
        .map(|(it, loading)| (it.name.clone(), host(it, loading)))
        .collect()
}
