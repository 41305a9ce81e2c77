//! Splits the difference between base and head into changes that can be put back one by one, and
//! makes the arms that put back only some.

use super::Parts;
use crate::model::instructions::{Arm, File, is_prose};
use crate::statistics::search::Kept;
use crate::statistics::{Role, Variant};
use crate::support::git::FileKind;
use crate::support::text::{self, static_regex};
use similar::{Algorithm, DiffTag, TextDiff, capture_diff_slices};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// An old and a new passage that are this alike are one rule, reworded.
const ALIKE: f32 = 0.5;
/// A line this long was wrapped, so the next goes on with it unless a sentence has ended.
const WRAPPED: usize = 70;
/// With more passages than this on a side of one hunk, none are paired.
const MOST_PAIRED: usize = 200;

#[derive(Debug, Clone)]
pub struct Change {
    pub file: String,
    /// Nothing for a file that comes back, or goes, as a whole.
    lines: Option<Lines>,
    /// What base had, and what head has. Either may be empty.
    pub before: String,
    pub after: String,
}

/// Lines of a file, counted from 0.
#[derive(Debug, Clone)]
struct Lines {
    base: Range<usize>,
    /// Where base's lines go, in the place of these.
    head: Range<usize>,
    /// The heading, label or table's head that went with base's lines, and comes back with them.
    frame: Vec<usize>,
}

impl Change {
    /// In base, or for what head added in head.
    pub fn line(&self) -> usize {
        let own =
            |lines: &Lines| if lines.base.is_empty() { lines.head.start } else { lines.base.start };
        self.lines.as_ref().map_or(0, own) + 1
    }
}

pub struct Changes {
    base: Arm,
    head: Arm,
    pub all: Vec<Change>,
}

fn lines_of(file: Option<&File>) -> Vec<&[u8]> {
    file.map_or(&[][..], |file| &file.bytes).split_inclusive(|byte| *byte == b'\n').collect()
}

impl Changes {
    pub fn between(base: &Arm, head: &Arm) -> Self {
        let mut all = Vec::new();
        for name in base.own_differences(head) {
            let [old, new] = [base, head].map(|arm| arm.files.get(name));
            // A skill or a scoped rule is nothing without its front matter.
            let is_lost_with_settings =
                new.is_none() && old.is_some_and(|file| file.bytes.starts_with(b"---"));
            let has_lines = old.is_some()
                && !is_lost_with_settings
                && (is_prose(name) || name.ends_with("rules"))
                && [old, new].into_iter().flatten().all(|file| file.kind == FileKind::File);
            let by_line = if has_lines { changes_of_lines(name, old, new) } else { Vec::new() };
            if by_line.is_empty() {
                let [before, after] = [old, new].map(|file| text::lossy(&lines_of(file).concat()));
                all.push(Change { file: name.into(), lines: None, before, after });
            }
            all.extend(by_line);
        }
        Self { base: base.clone(), head: head.clone(), all }
    }

    /// Head's file with these of base's passages back in it. Whole lines move, with their endings.
    fn restored(&self, name: &str, changes: &[&Lines]) -> File {
        let [old, new] = [&self.base, &self.head].map(|arm| lines_of(arm.files.get(name)));
        let mut inserted = BTreeMap::<usize, BTreeSet<usize>>::new();
        let mut framed = BTreeSet::new();
        for change in changes {
            let frame = change.frame.iter().copied().filter(|line| framed.insert(*line));
            inserted.entry(change.head.start).or_default().extend(frame.chain(change.base.clone()));
        }
        let removed: BTreeSet<usize> =
            changes.iter().flat_map(|change| change.head.clone()).collect();
        let mut bytes = Vec::new();
        for number in 0..=new.len() {
            let back = inserted.get(&number).into_iter().flatten().map(|line| old[*line]);
            for line in back.chain(new.get(number).copied().filter(|_| !removed.contains(&number)))
            {
                // A last line may have had no line break.
                bytes.extend(bytes.last().is_some_and(|last| *last != b'\n').then_some(b'\n'));
                bytes.extend(line);
            }
        }
        File::new(FileKind::File, bytes)
    }
}

/// What is "kept" here is put back.
impl Parts for Changes {
    fn count(&self) -> usize {
        self.all.len()
    }

    fn role(&self, kept: &Kept) -> Role {
        match kept.len() {
            0 => Role::Head,
            all if all == self.all.len() => Role::Base,
            _ => Role::Variant(Variant::keeping(kept)),
        }
    }

    fn keeping(&self, kept: &Kept) -> Arm {
        let mut arm = self.head.clone();
        let changes: Vec<&Change> = kept.iter().map(|position| &self.all[*position]).collect();
        for in_file in changes.chunk_by(|a, b| a.file == b.file) {
            let name = &in_file[0].file;
            let lines: Option<Vec<&Lines>> = in_file.iter().map(|it| it.lines.as_ref()).collect();
            let file = match lines {
                Some(lines) => Some(self.restored(name, &lines)),
                None => self.base.files.get(name).cloned(),
            };
            arm.files.remove(name);
            arm.files.extend(file.map(|file| (name.clone(), file)));
        }
        for name in &self.head.installed {
            let file = match self.head.files.get(name).or(self.base.files.get(name)) {
                Some(link) if link.kind == FileKind::Link => Some(link.clone()),
                // The only copies are of a skill at the root.
                _ => arm.files.get("SKILL.md").cloned(),
            };
            arm.files.extend(file.map(|file| (name.clone(), file)));
        }
        arm
    }
}

/// A file's lines as text, so that their endings make no difference.
struct Text {
    lines: Vec<String>,
    /// Whether each line lies inside a block of code, its closing fence included.
    is_fenced: Vec<bool>,
}

/// Lines that stand or fall together, after those that only frame them.
struct Passage {
    lines: Range<usize>,
    frame: Vec<usize>,
}

impl Text {
    fn of(file: Option<&File>) -> Self {
        let lines: Vec<String> =
            lines_of(file).into_iter().map(|line| text::lossy(line).trim_end().into()).collect();
        let mut is_open = false;
        let is_fenced = lines.iter().map(|line| {
            let is_a_fence =
                ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence));
            let was_open = is_open;
            is_open ^= is_a_fence;
            was_open
        });
        Self { is_fenced: is_fenced.collect(), lines }
    }

    fn text(&self, lines: &Range<usize>) -> String {
        self.lines[lines.clone()].join("\n").trim().into()
    }

    fn is_a_frame(&self, line: usize) -> bool {
        static_regex!(FRAME, r"^(#{1,6} .*|\*\*[^*]{1,40}:?\*\*:?|\|[-:| ]+)$");
        let heads_a_table = self.lines[line].starts_with('|')
            && self
                .lines
                .get(line + 1)
                .is_some_and(|next| next.starts_with('|') && FRAME.is_match(next));
        !self.is_fenced[line] && (heads_a_table || FRAME.is_match(&self.lines[line]))
    }

    fn goes_on(&self, line: usize) -> bool {
        static_regex!(OPENS, r"^([-*+] |\d+[.)] |\||#|```|@)");
        let [before, own] = [&self.lines[line - 1], &self.lines[line]];
        let has_ended = before.is_empty() || before.ends_with(['.', '!', '?']);
        let is_wrapped = !has_ended && !OPENS.is_match(own) && before.len() >= WRAPPED;
        self.is_fenced[line] || own.is_empty() || own.starts_with([' ', '\t']) || is_wrapped
    }

    fn passages(&self, hunk: Range<usize>) -> Vec<Passage> {
        let mut passages: Vec<Passage> = Vec::new();
        let mut frame = Vec::new();
        for line in hunk.clone() {
            let last = passages.last_mut().filter(|last| last.lines.end == line);
            match last {
                Some(last) if self.goes_on(line) => last.lines.end += 1,
                Some(_) if self.is_a_frame(line) => frame = vec![line],
                None if self.is_a_frame(line) || self.lines[line].is_empty() => frame.push(line),
                _ => passages.push(Passage { lines: line..line + 1, frame: frame.clone() }),
            }
        }
        // A heading may be all that changed.
        if passages.is_empty() && !self.text(&hunk).is_empty() {
            passages.push(Passage { lines: hunk, frame: Vec::new() });
        }
        passages
    }
}

fn changes_of_lines(name: &str, old: Option<&File>, new: Option<&File>) -> Vec<Change> {
    let [old, new] = [old, new].map(Text::of);
    let mut changes = Vec::new();
    for hunk in capture_diff_slices(Algorithm::Patience, &old.lines, &new.lines) {
        let (tag, in_base, in_head) = hunk.as_tag_tuple();
        if tag == DiffTag::Equal {
            continue;
        }
        let removed = old.passages(in_base.clone());
        let mut added: Vec<Range<usize>> =
            new.passages(in_head.clone()).into_iter().map(|it| it.lines).collect();
        let is_one_for_one = removed.len() == 1 && added.len() == 1;
        let may_pair = removed.len().max(added.len()) <= MOST_PAIRED;
        let mut found = Vec::new();
        for Passage { lines, frame } in removed {
            let is_its_heir = |heir: &Range<usize>| {
                is_one_for_one || are_alike(&old.text(&lines), &new.text(heir))
            };
            found.push(match added.iter().position(|heir| may_pair && is_its_heir(heir)) {
                Some(heir) => Lines { base: lines, head: added.remove(heir), frame: Vec::new() },
                None => Lines { base: lines, head: in_head.start..in_head.start, frame },
            });
        }
        let nothing = in_base.start..in_base.start;
        found.extend(added.into_iter().map(|head| Lines {
            base: nothing.clone(),
            head,
            frame: Vec::new(),
        }));
        changes.extend(found.into_iter().map(|lines| Change {
            file: name.into(),
            before: old.text(&lines.base),
            after: new.text(&lines.head),
            lines: Some(lines),
        }));
    }
    changes
}

fn are_alike(old: &str, new: &str) -> bool {
    let [old, new] = [old, new].map(|text| text.split_whitespace().take(200).collect::<Vec<_>>());
    TextDiff::from_slices(&old, &new).ratio() >= ALIKE
}
