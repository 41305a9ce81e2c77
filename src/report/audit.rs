//! `audit`, in words.

use super::{Block, Case, Document, Report, Status, Table, Tone, Trend, cell, size_change, word};
use crate::audit::{Audit, Finding, Growth, HostSize, Severity};
use crate::text::{self, count, thousands};
use indexmap::IndexMap;

impl Report for Audit {
    fn document(&self) -> Document {
        let of =
            |severity| self.findings.iter().filter(move |finding| finding.severity == severity);
        let tally = format!(
            "{}, {}",
            count(of(Severity::Error).count(), "error"),
            count(of(Severity::Warning).count(), "warning")
        );
        let against = cell(self.base.as_ref().map(|base| format!(" against {}", base.label)));
        let (tone, result) = if self.ok { (Tone::Good, "passed") } else { (Tone::Bad, "failed") };
        let mut document = Document::headline(
            tone,
            format!("Audit {result}: {tally} ({}{against})", self.head.label),
        );
        let line = Finding::on_one_line;
        document.bullets("Errors", of(Severity::Error).map(line), 50);
        document.table("Always loaded, by host", self.host_table(), 50);
        match self.head.hosts.values().any(|host| host.size.bytes > 0) {
            true => document.text("Proxy tokens are bytes / 4. Conditional rules and skill listings are counted apart."),
            false => document.text("No host loads any instructions here."),
        }
        document.table("Always loaded, by file", self.file_table(), 20);
        document.table("Largest sections", self.section_table(), 8);
        let budgets = self.budgets.iter().map(|it| {
            vec![
                it.name.clone(),
                thousands(it.bytes),
                thousands(it.limit),
                cell(it.was.map(thousands)),
            ]
        });
        document.table(
            "Budgets",
            Table::new(["file or host", "bytes", "budget", "budget at base"], budgets),
            30,
        );
        self.removed.iter().for_each(|removed| removed.add_to(&mut document, 20));
        self.growth.iter().for_each(|it| growth(it, &mut document));
        // The rarest kinds go first, so that a crowd of one kind cannot push them off the list.
        let mut kinds = IndexMap::<_, Vec<&Finding>>::new();
        of(Severity::Warning).for_each(|it| kinds.entry(it.rule).or_default().push(it));
        kinds.sort_by(|_, a, _, b| a.len().cmp(&b.len()));
        document.bullets("Warnings", kinds.into_values().flatten().map(line), 20);
        document.bullets("Notices", of(Severity::Notice).map(line), 8);
        document.bullets(
            "Ignored",
            self.ignored
                .iter()
                .map(|finding| format!("{}: {}", line(finding), cell(finding.reason.as_ref()))),
            5,
        );
        match &self.base {
            Some(base) if self.ok => document.next(
                "see whether the change breaks a task",
                format!("prunecheck compare {} --dry-run", text::quote(&base.label)),
            ),
            None if self.ok => document.next(
                "after editing the instructions, see what changed",
                "prunecheck audit --base HEAD",
            ),
            _ => document.text(
                "Fix each error, or list it with a reason under `ignore:` in prunecheck.yaml.",
            ),
        }
        document
    }

    /// One row for each host, file, section and finding.
    fn rows(&self) -> Table {
        let mut rows = Vec::new();
        for (side, sizes) in
            self.base.iter().map(|base| ("base", base)).chain([("head", &self.head)])
        {
            for (host, size) in &sizes.hosts {
                let mut add = |kind: &str,
                               file: &str,
                               line: Option<usize>,
                               heading: &str,
                               size: crate::audit::Measure| {
                    let figures =
                        [size.bytes, size.proxy_tokens, size.words as u64, size.lines as u64]
                            .map(|n| n.to_string());
                    rows.push(
                        [
                            &[
                                kind.into(),
                                side.into(),
                                host.clone(),
                                file.into(),
                                cell(line),
                                heading.into(),
                            ][..],
                            &figures,
                            &[const { String::new() }; 4],
                        ]
                        .concat(),
                    );
                };
                add("host", "", None, "", size.size);
                for file in &size.files {
                    add("file", &file.path, None, "", file.size);
                    file.sections.iter().for_each(|section| {
                        add(
                            "section",
                            &file.path,
                            Some(section.line),
                            &section.heading,
                            section.size,
                        )
                    });
                }
            }
        }
        for it in &self.findings {
            let place = [
                "finding".into(),
                "head".into(),
                String::new(),
                it.file.clone(),
                it.line.to_string(),
            ];
            rows.push(
                [
                    &place[..],
                    &[const { String::new() }; 5],
                    &[
                        word(&it.rule),
                        word(&it.severity),
                        cell(it.target.as_ref()),
                        it.message.clone(),
                    ],
                ]
                .concat(),
            );
        }
        Table::new("kind ref host file line heading bytes proxy_tokens words lines rule severity target message".split(' '), rows)
    }

    fn cases(&self) -> Vec<Case> {
        let case = |finding: &Finding| Case {
            suite: word(&finding.rule),
            name: format!("{}:{}", finding.file, finding.line),
            status: match finding.severity {
                Severity::Error => Status::Failed,
                Severity::Warning => Status::Warning,
                Severity::Notice => Status::Notice,
            },
            message: finding.message.clone(),
            place: Some((finding.file.clone(), finding.line)),
        };
        let all_clear = self.ok.then(|| Case {
            suite: "audit".into(),
            name: "no errors".into(),
            status: Status::Passed,
            message: String::new(),
            place: None,
        });
        self.findings.iter().map(case).chain(all_clear).collect()
    }
}

impl Audit {
    fn host_table(&self) -> Table {
        let row = |(name, host): (&String, &HostSize)| {
            let before =
                self.base.as_ref().and_then(|base| base.hosts.get(name)).map(|host| host.size);
            let pair = |before: Option<u64>, now: u64| {
                format!(
                    "{}{}",
                    cell(
                        before
                            .filter(|was| *was != now)
                            .map(|was| format!("{} → ", thousands(was)))
                    ),
                    thousands(now)
                )
            };
            let bytes = before.map_or(thousands(host.size.bytes), |was| {
                size_change(was.bytes, host.size.bytes).replace(" bytes", "")
            });
            let apart = |bytes: u64| cell((bytes > 0).then(|| thousands(bytes)));
            let tokens = pair(before.map(|was| was.proxy_tokens), host.size.proxy_tokens);
            let is_used =
                host.size.bytes + before.map_or(0, |was| was.bytes) + host.conditional.bytes > 0;
            is_used.then(|| {
                vec![
                    name.clone(),
                    bytes,
                    tokens,
                    host.files.len().to_string(),
                    apart(host.conditional.bytes),
                    apart(host.skills.bytes as u64),
                ]
            })
        };
        Table::new(
            ["host", "bytes", "proxy tokens", "files", "conditional", "skill listing"],
            self.head.hosts.iter().filter_map(row),
        )
    }

    fn file_table(&self) -> Table {
        let files = |sizes: &crate::audit::Sizes| -> IndexMap<String, crate::audit::Measure> {
            sizes
                .hosts
                .values()
                .flat_map(|host| &host.files)
                .map(|file| (file.path.clone(), file.size))
                .collect()
        };
        let (mut now, before) = (files(&self.head), self.base.as_ref().map(files));
        before
            .iter()
            .flat_map(IndexMap::keys)
            .for_each(|name| _ = now.entry(name.clone()).or_default());
        now.sort_by(|_, a, _, b| b.bytes.cmp(&a.bytes));
        let row = |(name, size): (String, crate::audit::Measure)| {
            let was = before.as_ref().map(|before| before.get(&name).map_or(0, |size| size.bytes));
            let bytes = was.map_or(thousands(size.bytes), |was| {
                size_change(was, size.bytes).replace(" bytes", "")
            });
            vec![
                name,
                bytes,
                thousands(size.proxy_tokens),
                thousands(size.words as u64),
                thousands(size.lines as u64),
            ]
        };
        Table::new(["file", "bytes", "proxy tokens", "words", "lines"], now.into_iter().map(row))
    }

    fn section_table(&self) -> Table {
        let files: IndexMap<&String, _> = self
            .head
            .hosts
            .values()
            .flat_map(|host| &host.files)
            .map(|file| (&file.path, &file.sections))
            .collect();
        let mut sections: Vec<_> = files
            .iter()
            .flat_map(|(file, sections)| sections.iter().map(move |section| (file, section)))
            .collect();
        sections.sort_by_key(|(_, section)| std::cmp::Reverse(section.size.bytes));
        let rows = sections.iter().take(8).map(|(file, it)| {
            vec![
                format!("{file}:{}", it.line),
                it.heading.clone(),
                thousands(it.size.bytes),
                thousands(it.size.words as u64),
            ]
        });
        Table::new(["at", "heading", "bytes", "words"], rows)
    }
}

/// What became of the removed rules, section by section, the untested first.
fn growth(growth: &Growth, document: &mut Document) {
    let (Some(first), Some(last)) = (growth.commits.first(), growth.commits.last()) else { return };
    document.heading("Growth");
    let shallow = if growth.shallow {
        " This clone is shallow; `git fetch --unshallow` brings the rest."
    } else {
        ""
    };
    let (commits, change) =
        (count(growth.commits.len(), "commit"), size_change(first.bytes, last.bytes));
    document.text(format!(
        "Today's always-loaded files, over {commits} from {} to {}: {change}.{shallow}",
        first.date, last.date
    ));
    let points = growth.commits.iter().map(|it| super::TrendPoint {
        label: it.date.clone(),
        value: it.bytes as f64,
        range: None,
        note: format!("{} {}", it.commit, it.subject),
        marked: false,
    });
    document.0.push(Block::Trend(Trend {
        title: "Bytes always loaded, by commit".into(),
        is_rate: false,
        points: points.collect(),
    }));
    let mut largest: Vec<_> = growth.commits.iter().filter(|commit| commit.added > 0).collect();
    largest.sort_by_key(|commit| -commit.added);
    let rows = largest.iter().take(8).map(|it| {
        vec![
            it.commit.clone(),
            it.date.clone(),
            format!("+{}", thousands(it.added as u64)),
            text::excerpt(&it.subject, 80),
        ]
    });
    document.table("", Table::new(["commit", "date", "added", "subject"], rows), 8);
}
