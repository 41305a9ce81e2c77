//! What sets one arm's instructions apart from another's, named so that other changes around it make no
//! difference. A prune keeps its name when it is rebased, as a patch keeps its `git patch-id`.

use super::rules::placed_lines;
use super::{Arm, File, is_prose};
use crate::support::git::FileKind;
use crate::support::{path, text};
use serde_json::{Value, json};
use similar::{Algorithm, ChangeTag};

impl Arm {
    /// A name for the change from this arm to `head`. It is `None` if they differ in nothing but line endings,
    /// and blank lines that move no text to another place.
    pub fn change_to(&self, head: &Self) -> Option<String> {
        let mut files = Vec::new();
        for name in self.own_differences(head) {
            let [before, after] = [self, head].map(|arm| arm.files.get(name));
            files.extend(change_of_file(name, before, after).map(|change| (name, change)));
        }
        (!files.is_empty()).then(|| text::digest(json!(files).to_string()))
    }

    /// Whether a file acts on every task without being read by the agent, as settings and hooks do. These
    /// are the instruction files that are no documents, and no part of a skill.
    pub fn is_machinery(&self, name: &str) -> bool {
        let mut folders = std::iter::successors(Some(path::parent(name)), |folder| {
            (!folder.is_empty()).then(|| path::parent(folder))
        });
        let is_in_a_skill =
            folders.any(|folder| self.files.contains_key(&path::join(folder, "SKILL.md")));
        self.files.contains_key(name) && !is_prose(name) && !is_in_a_skill
    }
}

/// A document that both arms have is known by the lines that it lost and gained. Any other file is known
/// by all that it held and holds.
fn change_of_file(name: &str, before: Option<&File>, after: Option<&File>) -> Option<Value> {
    let is_a_document = |file: &File| is_prose(name) && file.kind != FileKind::Link;
    let [old, new] = [before, after].map(|file| file.map(|file| text::lossy(&file.bytes)));
    match (&old, &new) {
        (Some(old), Some(new)) if before.into_iter().chain(after).all(is_a_document) => {
            let (old, new) = (placed_lines(old), placed_lines(new));
            let (mut lost, mut gained) = (Vec::new(), Vec::new());
            for operation in similar::capture_diff_slices(Algorithm::Myers, &old, &new) {
                for change in operation.iter_changes(&old, &new) {
                    match change.tag() {
                        ChangeTag::Delete => lost.push(change.value()),
                        ChangeTag::Insert => gained.push(change.value()),
                        ChangeTag::Equal => {}
                    }
                }
            }
            (!lost.is_empty() || !gained.is_empty()).then(|| json!([lost, gained]))
        }
        _ => {
            let kinds = [before, after].map(|file| file.map(|file| file.kind));
            (old != new || kinds[0] != kinds[1]).then(|| json!([kinds, old, new]))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(before: &str, after: &str) -> Option<String> {
        let [base, head] = [before, after].map(|text| {
            let file = File::new(FileKind::File, text.as_bytes());
            Arm { files: [("AGENTS.md".into(), file)].into(), ..Arm::default() }
        });
        base.change_to(&head)
    }

    #[test]
    fn a_change_keeps_its_name_among_other_changes_and_on_any_system() {
        let cut =
            change("# A\n\n- one\n- two\n\n# B\n\n- three\n", "# A\n\n- two\n\n# B\n\n- three\n");
        assert!(cut.is_some());
        assert_eq!(cut, change("# A\n- new\n- one\n- two\n", "# A\n- new\n- two\n"));
        assert_eq!(cut, change("\u{feff}# A\r\n\r\n- one \r\n- two\r\n", "# A\n- two"));
        assert_eq!(change("# A\n- one\n", "# A\r\n\r\n- one\r\n"), None);
    }

    #[test]
    fn other_words_another_place_or_another_order_make_another_change() {
        let before = "# Always\n- a\n- b\n# Never\n- c\n";
        let afters = [
            "# Always\n- a\n- b\n- push\n# Never\n- c\n",
            "# Always\n- a\n- b\n# Never\n- push\n- c\n",
            "# Always\n- a\n- b\n  - push\n# Never\n- c\n",
            "# Always\n- a\n- push\n# Never\n- c\n",
            "# Always\n- b\n- a\n# Never\n- c\n",
        ];
        let names: std::collections::BTreeSet<String> =
            afters.iter().filter_map(|after| change(before, after)).collect();
        assert_eq!(names.len(), afters.len());
    }

    #[test]
    fn the_same_line_in_another_frame_is_another_change() {
        for (layout, line) in [
            ("# Always\n## Git\n- a\n1\n# Never\n## Git\n- a\n2", "- push\n"),
            ("Always do these:\n\n- a\n1\nNever do these:\n\n- b\n2", "- push\n"),
            ("Always\n======\n\n- a\n1\nNever\n=====\n\n- b\n2", "- push\n"),
            ("- On main\n  - a\n1- On a branch\n  - b\n2", "  - push\n"),
            ("9. Build.\n19. Test.\n2", "9. Push.\n"),
        ] {
            let with = |first, second| layout.replace('1', first).replace('2', second);
            let [one, other] =
                [with(line, ""), with("", line)].map(|after| change(&with("", ""), &after));
            assert!(one.is_some() && one != other, "{layout}");
        }
    }

    #[test]
    fn a_blank_line_that_turns_front_matter_into_text_is_a_change() {
        let text = "---\npaths: src/**\n---\n- a\n";
        assert!(change(text, &format!("\n{text}")).is_some());
    }
}
