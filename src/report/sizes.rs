//! What each host loads, and how that grew, in an audit's report.

use super::chart::{Trend, TrendPoint};
use super::{Block, Document, Table, cell, figure_change, size_change};
use crate::commands::audit::{Audit, Growth, HostSize, Measure, Sizes};
use crate::support::text::{self, count, thousands};
use indexmap::IndexMap;
use std::cmp::Reverse;

const MOST_SECTIONS: usize = 8;
const MOST_COMMITS: usize = 8;
const MOST_FILES_NAMED: usize = 40;

impl Audit {
    pub(super) fn add_sizes(&self, document: &mut Document) {
        document.table("Always loaded, by host", self.host_table(), usize::MAX);
        if self.head.hosts.values().any(|host| host.size.bytes > 0) {
            document.text("Proxy tokens are bytes / 4. Files loaded on a condition, and lists of skills, are counted apart, in bytes.");
        } else {
            document.text(
                "No host loads any instructions at the start of a session here. A file that git ignores is not seen; \
                 if a script links one into place, name its source under `hosts:` in prunecheck.yaml.",
            );
        }
        let mut conditional = IndexMap::<&[String], Vec<&str>>::new();
        for (name, host) in
            self.head.hosts.iter().filter(|(_, it)| !it.conditional.files.is_empty())
        {
            conditional.entry(&host.conditional.files).or_default().push(name);
        }
        let lines = conditional
            .iter()
            .map(|(files, hosts)| format!("{}: {}", hosts.join(", "), files.join(", ")));
        document.folded(
            "The files loaded on a condition",
            super::Weight::Optional,
            lines.collect(),
        );
        document.table("Always loaded, by file", self.file_table(), 20);
        document.table("Largest sections", self.section_table(), MOST_SECTIONS);
    }

    /// Hosts with the same files and figures share a row.
    fn host_table(&self) -> Table {
        let mut rows = IndexMap::<Vec<String>, Vec<&str>>::new();
        for (name, host) in &self.head.hosts {
            let before = self.base.as_ref().and_then(|base| base.hosts.get(name));
            let before = before.map_or(host.size, |host| host.size);
            if host.size.bytes + before.bytes + host.conditional.bytes + host.skills.bytes as u64
                > 0
            {
                rows.entry(host_row(host, before)).or_default().push(name);
            }
        }
        let rows = rows.into_iter().map(|(row, hosts)| [vec![hosts.join(", ")], row].concat());
        Table::new(["host", "files", "bytes", "proxy tokens", "on a condition", "skills"], rows)
    }

    fn file_table(&self) -> Table {
        let mut now = files_of(&self.head);
        let before = self.base.as_ref().map_or_else(|| now.clone(), files_of);
        for name in before.keys() {
            now.entry(name).or_default();
        }
        now.sort_by(|_, a, _, b| b.bytes.cmp(&a.bytes));
        let rows = now.into_iter().map(|(name, size)| {
            vec![
                name.into(),
                figure_change(before.get(name).map_or(0, |was| was.bytes), size.bytes),
                thousands(size.proxy_tokens),
                thousands(size.words as u64),
                thousands(size.lines as u64),
            ]
        });
        Table::new(["file", "bytes", "proxy tokens", "words", "lines"], rows)
    }

    fn section_table(&self) -> Table {
        let files = self.head.hosts.values().flat_map(|host| &host.files);
        let files: IndexMap<&String, _> = files.map(|file| (&file.path, &file.sections)).collect();
        let mut sections = Vec::new();
        for (file, in_file) in files {
            sections.extend(in_file.iter().map(|section| (file, section)));
        }
        sections.sort_by_key(|(_, section)| Reverse(section.size.bytes));
        let rows = sections.iter().take(MOST_SECTIONS).map(|(file, it)| {
            let [bytes, words] = [it.size.bytes, it.size.words as u64].map(thousands);
            vec![format!("{file}:{}", it.line), it.heading.clone(), bytes, words]
        });
        Table::new(["at", "heading", "bytes", "words"], rows)
    }
}

fn host_row(host: &HostSize, before: Measure) -> Vec<String> {
    let apart = |bytes: u64| cell((bytes > 0).then(|| thousands(bytes)));
    let mut tokens = thousands(host.size.proxy_tokens);
    if before.proxy_tokens != host.size.proxy_tokens {
        tokens = format!("{} → {tokens}", thousands(before.proxy_tokens));
    }
    vec![
        text::list(host.files.iter().map(|file| &file.path), MOST_FILES_NAMED),
        figure_change(before.bytes, host.size.bytes),
        tokens,
        apart(host.conditional.bytes),
        apart(host.skills.bytes as u64),
    ]
}

/// Where hosts differ on a file's size, the last one's counts.
fn files_of(sizes: &Sizes) -> IndexMap<&str, Measure> {
    let files = sizes.hosts.values().flat_map(|host| &host.files);
    files.map(|file| (file.path.as_str(), file.size)).collect()
}

impl Growth {
    pub(super) fn add_to(&self, document: &mut Document) {
        let Some((first, last)) = self.commits.first().zip(self.commits.last()) else { return };
        let shallow = " This clone is shallow; `git fetch --unshallow` brings the rest.";
        document.heading("Growth");
        document.text(format!(
            "Today's always-loaded files, over {} from {} to {}: {}.{}",
            count(self.commits.len(), "commit"),
            first.date,
            last.date,
            size_change(first.bytes, last.bytes),
            if self.shallow { shallow } else { "" }
        ));
        let mut largest: Vec<_> = self.commits.iter().filter(|commit| commit.added > 0).collect();
        largest.sort_by_key(|commit| Reverse(commit.added));
        largest.truncate(MOST_COMMITS);
        let points = self.commits.iter().map(|it| TrendPoint {
            at: it.at,
            value: it.bytes as f64,
            range: None,
            name: format!("{} {}", it.commit, text::excerpt(&it.subject, 80)),
            mark: None,
        });
        let title = "Bytes always loaded".into();
        document.0.push(Block::Trend(Trend { title, is_rate: false, points: points.collect() }));
        let rows = largest.iter().map(|it| {
            let added = format!("+{}", thousands(it.added as u64));
            vec![it.commit.clone(), it.date.clone(), added, text::excerpt(&it.subject, 80)]
        });
        document.table("", Table::new(["commit", "date", "added", "subject"], rows), usize::MAX);
    }
}
