//! Makes the arms of an ablation, each of which has only some of the run's parts.

use crate::model::instructions::rules::{self, Alignment, Edit};
use crate::model::instructions::{Arm, File, is_prose};
use crate::run::store::{Manifest, Part};
use crate::statistics::search::Kept;
use crate::statistics::{Role, Variant};
use crate::support::git::FileKind;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

/// The name of the arm that has these parts. With `--base`, to have a change's part is to undo it.
pub fn role(manifest: &Manifest, kept: &Kept) -> Role {
    let has_all = kept.len() == manifest.parts.len();
    match manifest.base() {
        Some(_) if kept.is_empty() => Role::Head,
        Some(_) if has_all => Role::Base,
        None if has_all => Role::Head,
        // An arm keeps the name under which it was stored.
        _ => {
            let stored = manifest.kept.iter().find(|(_, own)| *own == kept);
            stored.map_or_else(|| Role::Variant(Variant::keeping(kept)), |(role, _)| *role)
        }
    }
}

/// The instructions of the arm that has these parts. Its facts are still head's.
pub fn keeping(manifest: &Manifest, kept: &Kept) -> Arm {
    let head = manifest.head();
    let parts = manifest.parts.iter().enumerate();
    let (kept, left_out): (Vec<_>, Vec<_>) =
        parts.partition(|(position, _)| kept.contains(position));
    match manifest.base() {
        Some(base) => undoing(base, head, &kept),
        None => cutting(head, &left_out),
    }
}

/// The edits that these parts make in each file.
fn edits_by_file<'a>(parts: &[(usize, &'a Part)]) -> BTreeMap<&'a String, Vec<Option<Edit>>> {
    let mut by_file: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for extent in parts.iter().flat_map(|(_, part)| &part.extents) {
        by_file.entry(&extent.file).or_default().push(extent.edit.clone());
    }
    by_file
}

fn cutting(head: &Arm, parts: &[(usize, &Part)]) -> Arm {
    let mut arm = head.clone();
    for (name, edits) in edits_by_file(parts) {
        let ranges: Vec<_> = edits.into_iter().filter_map(|edit| edit?.old).collect();
        if let Some(file) = arm.files.get_mut(name) {
            *file = File::new(file.kind, rules::without(&file.bytes, &ranges));
        }
    }
    arm
}

fn undoing(base: &Arm, head: &Arm, parts: &[(usize, &Part)]) -> Arm {
    let mut arm = head.clone();
    for (name, edits) in edits_by_file(parts) {
        let file = match edits.into_iter().collect::<Option<Vec<Edit>>>() {
            Some(edits) => {
                let alignment = Alignment::new(base.bytes_of(name), head.bytes_of(name));
                Some(File::new(FileKind::File, alignment.undoing(&edits)))
            }
            None => base.files.get(name).cloned(),
        };
        arm.files.remove(name);
        arm.files.extend(file.map(|file| (name.clone(), file)));
    }
    for name in &head.installed {
        let file = match head.files.get(name).or(base.files.get(name)) {
            Some(link) if link.kind == FileKind::Link => Some(link.clone()),
            // The only copies are of a skill at the root.
            _ => arm.files.get("SKILL.md").cloned(),
        };
        arm.files.extend(file.map(|file| (name.clone(), file)));
    }
    arm
}

/// The parts that cannot go with the others, since text that stays would be left with a broken link or
/// cross reference.
pub fn still_referred_to(manifest: &Manifest, kept: &Kept) -> Kept {
    let prose = manifest.head().files.iter();
    let prose = prose.filter(|(name, file)| is_prose(name) && file.kind == FileKind::File);
    let files = prose.map(|(name, file)| (name.as_str(), &file.bytes[..])).collect();
    let mut referred_to = Kept::new();
    // A part that stays for the sake of one file stays in its mirrors too, where it may refer further.
    loop {
        let mut cut: BTreeMap<&str, Vec<Range<usize>>> = BTreeMap::new();
        let mut owners = HashMap::new();
        for (position, part) in manifest.parts.iter().enumerate() {
            if kept.contains(&position) || referred_to.contains(&position) {
                continue;
            }
            for extent in &part.extents {
                let Some(Edit { old: Some(range), .. }) = &extent.edit else { continue };
                cut.entry(&extent.file).or_default().push(range.clone());
                owners.insert((extent.file.clone(), range.clone()), position);
            }
        }
        let needed = rules::still_referred_to(&files, &cut);
        if needed.is_empty() {
            return referred_to;
        }
        referred_to.extend(needed.iter().map(|stretch| owners[stretch]));
    }
}
