//! One example of each reason for which a rule stays though it was to be cut.

use super::{Document, holds, still_referred_to};
use std::collections::BTreeMap;

/// The text of the rules that must stay, when every rule that holds the word "old" is to be cut.
fn kept_of_the_old(files: &[(&str, &str)]) -> Vec<String> {
    let texts: BTreeMap<&str, &str> = files.iter().copied().collect();
    let mut cut = BTreeMap::new();
    for (name, text) in &texts {
        let document = Document::parse((*text).into(), 0);
        let old = document.rules().into_iter().filter(|rule| holds(&rule.words, "old"));
        cut.insert(*name, old.map(|rule| rule.range).collect());
    }
    let files = texts.iter().map(|(name, text)| (*name, text.as_bytes())).collect();
    let kept = still_referred_to(&files, &cut).into_iter();
    kept.map(|(name, range)| texts[name.as_str()][range].into()).collect()
}

fn kept_in(file: &str) -> Vec<String> {
    kept_of_the_old(&[("AGENTS.md", file)])
}

#[test]
fn a_link_keeps_the_section_that_would_vanish() {
    let sections = "# The `gate` (大门)\n\nOil the old one.\n\n# Shed\n\nAir the old one.\n";
    for link in ["[it](#the-gate-大门)", "[it](./AGENTS.md#The-gate-%E5%A4%A7%E9%97%A8)", "[it]"]
    {
        let file = format!("Read {link}.\n\n{sections}\n[it]: #the-gate-大门\n");
        assert_eq!(kept_in(&file), ["Oil the old one."], "{link}");
    }
    assert!(kept_in(&format!("Read [the old part](#shed).\n\n{sections}")).is_empty());
    assert!(kept_in(&format!("- [Shed](#shed)\n\n{sections}")).is_empty());
    assert!(kept_in(&format!("Read [it](#shed).\n\n{sections}\nLock up.\n")).is_empty());
}

#[test]
fn a_link_to_a_repeated_heading_keeps_those_that_it_is_counted_after() {
    let file = "Read [it](#use-1).\n\n# Use\n\nOil old gates.\n\n# Use\n\nLock up.\n\n# Use\n\nAir old sheds.\n";
    assert_eq!(kept_in(file), ["Oil old gates."]);
}

#[test]
fn kept_text_refers_further_and_across_files() {
    let kept = kept_of_the_old(&[
        (
            "AGENTS.md",
            "Read `docs/yard.md#gate`.\n\n# Oil\n\nUse the old can.\n\n# Shed\n\nAir old sheds.\n",
        ),
        ("docs/yard.md", "# Gate\n\nGive old gates [oil](../AGENTS.md#oil).\n"),
    ]);
    assert_eq!(kept, ["Use the old can.", "Give old gates [oil](../AGENTS.md#oil)."]);
}

#[test]
fn a_mention_of_a_step_keeps_its_number() {
    let other = "# Shed\n\n1. Air old sheds.\n2. Shut old doors.\n";
    for [a, b, c] in [[1, 2, 3], [1, 1, 1]] {
        let list = format!("{a}. Oil old gates.\n{b}. Lock up.\n{c}. Wave old flags.\n");
        let file = format!("# Yard\n\n{list}\nNever skip step 2.\n\n{other}");
        assert_eq!(kept_in(&file), ["1. Oil old gates."]);
    }
    assert_eq!(kept_in(&format!("Repeat steps 1 and 2.\n\n{other}")).len(), 2);
    assert!(kept_in(&format!("Never skip step 3.\n\n{other}")).is_empty());
    assert!(kept_in(&format!("# Step 1: Lock\n\nLock up.\n\n{other}")).is_empty());
    assert_eq!(kept_in("Redo step 1.\n\n# Step 1: Oil\n\nOil old gates.\n"), ["Oil old gates."]);
}

#[test]
fn text_keeps_the_neighbour_that_it_cannot_do_without() {
    for (before, needed, after) in [
        ("", "Oil old gates.", "\n\nOtherwise, call Kim."),
        ("", "- Oil old gates.", "\n- If not, call Kim."),
        ("", "Oil old gates.", " This takes:\n\n- a can"),
        ("", "Oil each of the old gates before", "\n\nthe carts arrive."),
        ("Oil each of the gates before\n\n", "the old carts arrive.", ""),
        ("Never:\n\n- slam it\n\n", "Mind old gates.", "\n\n- Lock up."),
        ("1. Lock up.\n\n", "Mind old gates.", "\n\n1. Air the shed."),
    ] {
        assert_eq!(kept_in(&format!("{before}{needed}{after}\n")), [needed]);
    }
    assert!(kept_in("Oil old gates.\n\nThis project has a shed.\n").is_empty());
    assert!(kept_in("- Lock up.\n\nMind old gates.\n\n- Air the shed.\n").is_empty());
}

#[test]
fn a_long_chain_of_links_is_followed_to_its_end() {
    let sections = (0..2000).map(|n| format!("# P{n}\n\nRead the old [part](#p{}).\n\n", n + 1));
    let file = format!("Read [this](#p0).\n\n{}", sections.collect::<String>());
    assert_eq!(kept_in(&file).len(), 2000);
}

/// Checks that just the text between « and » is kept, of all the rules that hold the word "old".
#[track_caller]
fn assert_keeps_the_marked(files: &[&str]) {
    for file in files {
        let marked = file.split('«').skip(1).filter_map(|rest| rest.split('»').next());
        assert_eq!(kept_in(&file.replace(['«', '»'], "")), marked.collect::<Vec<_>>(), "{file}");
    }
}

#[test]
fn independent_rules_are_cut() {
    assert_keeps_the_marked(&[
        "- Oil old gates.\n- Shut the gate when it rains.\n- If Kim calls, wave old flags.\n- Lock up.",
        "- Oil old gates.\n- Never slam a door; push gently instead.",
        "- Oil old gates.\n- Use a can instead of a jug.",
        "- Oil old gates.\n- Keep the load above 5 tons.",
        "- Read the old map below before a trip.\n- Lock up.",
        "Oil old gates. Lock the shed.",
        "If Kim calls, wave old flags.\n\nLock the shed.",
        "- Oil old gates.\n- Exception handling: log each error.",
        "- ✅ Oil old gates.\n- ❌ Do not slam doors.",
        "| Tool | Use |\n|-|-|\n| can | old gates |\n| key | doors |",
    ]);
}

#[test]
fn a_rule_that_announces_text_stays_with_that_text() {
    assert_keeps_the_marked(&[
        "«The following old habits are forbidden.»\n\n- Slam old gates.\n- Shout.",
        "«Never run the old commands below. They jam.»\n\n```\nslam\n```",
        "«These old habits cost us dearly.»\n\n| Habit |\n|-|\n| Shout |",
        "# Yard\n\n«Each old chore below needs a permit.»\n\n## Gates\n\nOil the gate.",
        "«- Never use the old tools below.»\n- The saw.",
        "The following old habits are forbidden.\n\n- Slam old gates.\n\nLock up.",
        "The following habits are forbidden here.\n\n«- Slam old gates.»\n- Kick old doors.",
    ]);
}

#[test]
fn a_condition_stays_with_the_rest_of_its_paragraph() {
    assert_keeps_the_marked(&[
        "«If a storm comes, fetch the old key.» Bar old doors. Cut the power.",
        "«Fetch the old key when a storm comes.» Cut the power.",
        "«Before a storm, fetch the old key.»\n\n- Cut the power.",
        "Cut the power. If a storm comes, fetch the old key. Bar old doors.",
    ]);
}

#[test]
fn a_number_keeps_its_meaning() {
    let list =
        "# Common pitfalls\n\n«1. Old oil jams.»\n2. Keys bend.\n3. Old doors warp.\n\n# Help\n\n";
    for mention in ["see Pitfall 2", "mind rule 2", "read item #2", "mind pitfalls 1 and 2"] {
        assert_keeps_the_marked(&[&format!("{list}When stuck, {mention}.")]);
    }
    assert_keeps_the_marked(&["# Chores\n\n1. Oil old gates.\n2. Lock up.\n\nUse Python 2."]);
}

#[test]
fn numbered_headings_are_left_with_no_gap() {
    assert_keeps_the_marked(&[
        "## 1. Yard\n\nSweep.\n\n## 2. Gate\n\n«Oil old gates.»\n\n## 3. Shed\n\nLock up.\n\n## 4. Roof\n\nMend old tiles.",
        "## Phase 1: Gate\n\n«Oil old gates.»\n\n## Phase 2: Shed\n\nLock up.",
        "## 1.1 Gate\n\n«Oil old gates.»\n\n## 1.2 Shed\n\nLock up.",
    ]);
}

#[test]
fn a_count_keeps_all_that_it_counts() {
    assert_keeps_the_marked(&[
        "## Close in 2 Steps\n\n1. Lock up.\n«2. Oil old gates.»",
        "The wall has three layers:\n\n- brick\n«- old plaster»\n- paint",
        "| Key |\n|-|\n| brass key |\n«| old key |»\n\nCarry the two keys.",
        "The wall has three layers:\n\n- brick\n- old plaster",
        "- Indent by 2 spaces.\n- Oil old gates.",
    ]);
}

#[test]
fn text_keeps_what_it_refers_back_to() {
    assert_keeps_the_marked(&[
        "«Old carts are turned away.» Send them to the shed.",
        "«Ring the old bell at dusk.»\n\nRing it when you see:\n\n- smoke",
        "«Carry the old key.» Without it, the shed stays shut.",
        "«Never use the old saw.»\n\nUse `axe` with care instead:\n\n```\naxe\n```",
        "Wave old flags.\n\n## Chores\n\n«- Oil old gates.»\n«- Air old sheds.»\n- Kim does all of the above.",
        "«- Never paint old gates.»\n- Exception: you may paint the red one.",
        "«- Paint needs an old permit.»\n- **Fence exemption:** a fence needs none.",
        "«Oil old gates.»\n\nOther things that squeak:\n\n- doors",
        "- Never paint gates.\n«- Exception: you may paint old ones.»",
    ]);
}

#[test]
fn words_and_the_fence_that_they_introduce_stay_together() {
    assert_keeps_the_marked(&[
        "- Lock up.\n«- For old gates, run:»\n```\noil\n```",
        "- For gates, run:\n«```\noil old\n```»\n- Lock up.",
        "Kim wrote the script.\n\n«```\noil old\n```»",
        "- Lock up.\n- For old gates, run:\n```\noil old\n```",
    ]);
}

#[test]
fn a_row_keeps_its_group_and_its_place_in_a_tree() {
    for rows in [
        "| **Yard** | |\n| gate | oil |\n| wall | old paint |\n«| **Old shed** | |»\n| door | key |",
        "| **Yard** | |\n«| gate | old oil |»\n| wall | old paint |\n| **Shed** | |\n| door | key |",
        "| **Old yard** | |\n| gate | old oil |\n| **Shed** | |\n| door | key |",
        "«| `yard/` | old |»\n| `├─pond/` | old |\n«| `├─shed/` | old |»\n| `│ └─box/` | nails |\n«| `└─gate/` | old |»",
    ] {
        assert_keeps_the_marked(&[&format!("| Place | Use |\n|-|-|\n{rows}\n")]);
    }
}

#[test]
fn a_bad_example_keeps_the_good_one() {
    assert_keeps_the_marked(&[
        "❌ **Bad**\n```\nslam\n```\n\n«✅ **Good**\n```\nshut old\n```»",
        "«```sh\n# Good\nshut old\n```»\n\n```sh\n# Bad\nslam\n```",
        "### Wrong\n\n```\nslam\n```\n\n### Right\n\n«```\nshut old\n```»",
        "- ❌ `slam gate`\n«- ✅ `shut old gate`»",
        "❌ **Bad**\n```\nslam old\n```\n\n✅ **Good**\n```\nshut\n```",
    ]);
}
