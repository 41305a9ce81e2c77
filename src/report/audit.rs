//! `audit`, in words.

use super::{Case, Document, Report, Status, Table, Tone, cell, word};
use crate::commands::audit::{Audit, Finding, Measure, NextStep, Severity};
use crate::support::text::{count, quote, thousands};
use indexmap::IndexMap;

impl Report for Audit {
    fn document(&self) -> Document {
        let tone = if self.ok { Tone::Good } else { Tone::Bad };
        let mut document = Document::headline(tone, self.title());
        document.bullets("Errors", self.fresh(Severity::Error).map(Finding::on_one_line), 200);
        // The rarest kinds go first, so that a crowd of one kind cannot push them off the list.
        let mut kinds = IndexMap::<_, Vec<&Finding>>::new();
        for finding in self.fresh(Severity::Warning) {
            kinds.entry(finding.rule).or_default().push(finding);
        }
        kinds.sort_by(|_, a, _, b| a.len().cmp(&b.len()));
        document.bullets("Warnings", kinds.into_values().flatten().map(Finding::on_one_line), 20);
        if let Some(rules) = &self.rules {
            rules.add_the_changed(&mut document);
        }
        self.add_sizes(&mut document);
        document.table("Budgets", self.budget_table(), 30);
        if let Some(growth) = &self.growth {
            growth.add_to(&mut document);
        }
        document.bullets("Notices", self.fresh(Severity::Notice).map(Finding::on_one_line), 8);
        let old = self.findings.iter().filter(|finding| finding.in_base);
        document.bullets(
            "Already in base, and so no fault of this change",
            old.map(Finding::on_one_line),
            10,
        );
        let ignored = self
            .ignored
            .iter()
            .map(|it| format!("{}: {}", it.on_one_line(), cell(it.reason.as_ref())));
        document.bullets("Ignored", ignored, 5);
        self.add_next_step(&mut document);
        document
    }

    /// One row for each host, file, section and finding.
    fn rows(&self) -> Table {
        let mut rows = Vec::new();
        let sides = self.base.iter().map(|base| ("base", base)).chain([("head", &self.head)]);
        for (side, sizes) in sides {
            for (host, size) in &sizes.hosts {
                rows.push(size_row(["host", side, host, "", "", ""], size.size));
                for file in &size.files {
                    rows.push(size_row(["file", side, host, &file.path, "", ""], file.size));
                    for it in &file.sections {
                        let place =
                            ["section", side, host, &file.path, &it.line.to_string(), &it.heading];
                        rows.push(size_row(place, it.size));
                    }
                }
            }
        }
        rows.extend(self.findings.iter().map(finding_row));
        let header = "kind ref host file line heading bytes proxy_tokens words lines rule severity target message";
        Table::new(header.split(' '), rows)
    }

    /// What base already had is no annotation of a change.
    fn cases(&self) -> Vec<Case> {
        let mut cases: Vec<Case> =
            self.findings.iter().filter(|it| !it.in_base).map(case).collect();
        cases.extend(
            self.ok.then(|| Case::new("audit", "no errors", Status::Passed, String::new())),
        );
        cases
    }
}

fn size_row(place: [&str; 6], size: Measure) -> Vec<String> {
    let mut row = Vec::from(place.map(String::from));
    let figures = [size.bytes, size.proxy_tokens, size.words as u64, size.lines as u64];
    row.extend(figures.map(|figure| figure.to_string()));
    row.extend([const { String::new() }; 4]);
    row
}

fn finding_row(finding: &Finding) -> Vec<String> {
    let mut row = Vec::from(["finding", "head", "", &finding.file].map(String::from));
    row.push(finding.line.to_string());
    row.extend([const { String::new() }; 5]);
    row.extend([word(&finding.rule), word(&finding.severity)]);
    row.extend([cell(finding.target.as_ref()), finding.message.clone()]);
    row
}

fn case(finding: &Finding) -> Case {
    let status = match finding.severity {
        Severity::Error => Status::Failed,
        Severity::Warning => Status::Warning,
        Severity::Notice => Status::Notice,
    };
    let name = format!("{}:{}", finding.file, finding.line);
    let case = Case::new(&word(&finding.rule), &name, status, finding.message.clone());
    Case { place: Some((finding.file.clone(), finding.line)), ..case }
}

impl Audit {
    fn fresh(&self, severity: Severity) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |it| it.severity == severity && !it.in_base)
    }

    fn title(&self) -> String {
        let result = if self.ok { "passed" } else { "failed" };
        let new = if self.base.is_some() { "new " } else { "" };
        let errors = count(self.fresh(Severity::Error).count(), &format!("{new}error"));
        let warnings = count(self.fresh(Severity::Warning).count(), &format!("{new}warning"));
        let against = cell(self.base.as_ref().map(|base| format!(" against {}", base.label)));
        format!("Audit {result}: {errors}, {warnings} ({}{against})", self.head.label)
    }

    fn budget_table(&self) -> Table {
        let rows = self.budgets.iter().map(|it| {
            vec![
                it.name.clone(),
                thousands(it.bytes),
                thousands(it.limit),
                cell(it.was.map(thousands)),
            ]
        });
        Table::new(["file or host", "bytes", "budget", "budget at base"], rows)
    }

    fn add_next_step(&self, document: &mut Document) {
        match &self.next_step {
            _ if !self.ok => document.text(
                "Fix each error, or list it with a reason under `ignore:` in prunecheck.yaml.",
            ),
            NextStep::Nothing => {}
            NextStep::Edit => document.next(
                "after editing the instructions, see what changed",
                "prunecheck audit --base HEAD",
            ),
            NextStep::Init => {
                document.next("set up the tasks that will test it", "prunecheck init")
            }
            NextStep::Draft { base } => document.next(
                "have your agent write tasks for the untested rules",
                format!("prunecheck draft --base {}", quote(base)),
            ),
            NextStep::Compare { refs } => document.next(
                "see what it would take to test the change",
                format!("prunecheck compare {} --dry-run", refs.join(" ")),
            ),
        }
    }
}
