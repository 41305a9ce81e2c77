use super::*;
use proptest::prelude::*;

pub(super) fn texts(markdown: &str) -> Vec<String> {
    let document = Document::parse(markdown.into(), 0);
    document.rules().iter().map(Occurrence::text).collect()
}

/// The file without the rules that hold any of these words.
pub(super) fn cutting(file: &str, quotes: &[&str]) -> String {
    let document = Document::parse(text::lossy(file.as_bytes()), 0);
    let rules = document.rules().into_iter();
    let cut = rules.filter(|rule| quotes.iter().any(|quote| holds(&rule.words, quote)));
    let ranges: Vec<_> = cut.map(|rule| rule.range).collect();
    String::from_utf8(without(file.as_bytes(), &ranges)).unwrap()
}

/// The new file with the edits undone whose old or new text holds these words.
pub(super) fn restoring(old: &str, new: &str, quote: &str) -> String {
    let alignment = Alignment::new(old.as_bytes(), new.as_bytes());
    let mut edits = alignment.edits();
    edits.retain(|edit| {
        let mut sides = [&edit.old, &edit.new].into_iter().zip(alignment.texts());
        sides.any(|(range, text)| range.as_ref().is_some_and(|it| holds(&text[it.clone()], quote)))
    });
    String::from_utf8(alignment.undoing(&edits)).unwrap()
}

#[test]
fn an_item_keeps_the_words_that_introduce_it() {
    for (markdown, last_rule) in [
        ("Do not touch these:\n\n- the parser\n", "Do not touch these: the parser"),
        ("Be kind. Before you push:\n- Run the tests.\n", "Before you push: Run the tests."),
        ("**Python:**\n\n- Indent with four spaces.\n", "Python: Indent with four spaces."),
        ("Never:\n\n- Git:\n  - push to main\n", "Never: Git: push to main"),
        ("**Always**\n\n- Sign.\n\n**Do NOT**\n\n- Push.\n", "Do NOT: Push."),
        ("Never do any of the following.\n\n- Push.\n", "Never do any of the following: Push."),
        ("### Don't\n\n- Commit build output\n", "Don't: Commit build output"),
        ("| Prohibited | Instead |\n|-|-|\n| npm | pnpm |\n", "Prohibited | Instead: npm | pnpm"),
        ("Never:\n\n1. Push\n\nIt breaks things.\n\n2. Drop tables\n", "Never: Drop tables"),
        ("<rules>\nNever:\n- drop tables\n</rules>\n", "Never: `- drop tables`"),
        ("禁止以下操作：\n\n- 推送\n", "禁止以下操作: 推送"),
    ] {
        assert_eq!(texts(markdown).last().unwrap(), last_rule);
    }
}

#[test]
fn any_kind_of_space_may_follow_a_sentence() {
    for space in ["\u{a0}", "\t"] {
        let file = format!("Use good taste.{space}Write short dates.\n");
        assert_eq!(texts(&file), ["Use good taste.", "Write short dates."]);
        assert_eq!(cutting(&file, &["good taste"]), "Write short dates.\n");
    }
}

#[test]
fn a_short_order_in_bold_is_a_rule_and_no_label() {
    for order in [
        "ALWAYS run the tests",
        "IMPORTANT: run the tests",
        "Squash before merging.",
        "只使用 pnpm，提交前必须运行全部测试",
    ] {
        assert_eq!(
            texts(&format!("**{order}**\n\nStamp the crate.\n")),
            [order, "Stamp the crate."]
        );
    }
}

#[test]
fn a_sentence_stays_whole_and_keeps_its_label() {
    for whole in [
        "Style everything with **Tailwind** — never with inline CSS.",
        "Write comments in U.S. English only.",
        "**In tests only:** Stamp the crate. Mock the database.",
        "> [!WARNING]\n> Stamp the crate. Mock the database.",
    ] {
        assert_eq!(texts(whole).len(), 1, "{whole}");
    }
    assert_eq!(texts("**Build:** run make\n**Test:** run it again\n").len(), 2);
}

#[test]
fn rules_that_differ_only_in_a_sign_are_not_copies() {
    let document = Document::parse("- Use C++ here.\n- Use C# here.\n- Use *C#* here\n".into(), 0);
    assert_eq!(counted_once(Rule::all_in("a.md", &document)).len(), 2);
}

#[test]
fn only_a_rule_that_sends_the_agent_to_a_document_routes_there() {
    let routes = |markdown: &str| {
        let document = std::sync::Arc::new(Document::parse(markdown.into(), 0));
        let book = Rulebook::new(vec![("AGENTS.md", document)], |_| true);
        matches!(book.routing_to(Wanted::Document("docs/db.md")), Found::One(_))
    };
    for route in [
        "Don't invent columns. See `docs/db.md`.",
        "Never guess the schema: read `docs/db.md`.",
        "Never migrate without reading `docs/db.md`.",
        "Avoid raw SQL (see `docs/db.md`).",
        "Required reading:\n\n- `docs/db.md`",
        "Migrations: `docs/db.md`",
        "The conventions are in [the notes](docs/db.md).",
        "| Task | Read |\n|-|-|\n| Tables | `docs/db.md` |\n\nSee also docs/db.md.",
    ] {
        assert!(routes(route), "{route}");
    }
    for other in [
        "You must never read `docs/db.md`.",
        "`docs/db.md` is obsolete, so do not use it.",
        "Never edit `docs/db.md` without approval.",
        "Use tabs in `docs/db.md`.",
        "Files to ignore:\n\n- `docs/db.md` - stale",
        "| Do not read | Why |\n|-|-|\n| `docs/db.md` | stale |",
        "For tables, read docs/db.md.\n\nFor indexes, read docs/db.md.",
    ] {
        assert!(!routes(other), "{other}");
    }
}

#[test]
fn a_label_is_part_of_its_block() {
    for label in ["Anti-patterns.", "**Anti-patterns.**", "**Anti-patterns**"] {
        let rules = texts(&format!("{label}\n\n- Catching every error at once.\n"));
        assert_eq!(rules, ["Anti-patterns: Catching every error at once."]);
    }
    for framed in [
        "Examples\n\nSign it.",
        "- **Mistakes.**\n- Sign it.",
        "❌ **Bad**\n```\nrm\n```",
        "<summary>Tests</summary>\n\nSign it.",
    ] {
        assert_eq!(texts(framed).len(), 1, "{framed}");
    }
    assert_eq!(texts("**Test layout.** Put tests beside code.\n").len(), 1);
    assert_eq!(
        texts("Be kind. Anti-patterns.\n- sarcasm\n"),
        ["Be kind.", "Anti-patterns: sarcasm"]
    );
    assert_eq!(texts("**Be kind.**\n\n- Say thanks.\n"), ["Be kind.", "Say thanks."]);
}

#[test]
fn a_tree_of_folders_is_one_rule_however_it_is_drawn() {
    for tree in [
        "app/\n├── api/ # Routes. Public.\n└── db/ # Tables. Private ones too.\n",
        "- `api/` - the routes\n  - `v1/` - old ones\n- `db/` - the tables\n- `main.rs` - the start\n",
        "- `src/` - code\n- `tests/` - tests\n- `Makefile` - targets\n",
        "<pre>\napp/\n  api/\n  db/\n</pre>\n",
    ] {
        assert_eq!(texts(tree).len(), 1, "{tree}");
    }
    assert_eq!(texts("Never edit:\n\n- `gen/`\n- `vendor/`\n").len(), 2);
    assert_eq!(texts("- `api/`: see docs/api.md\n- `db/`: see docs/db.md\n").len(), 2);
}

#[test]
fn a_cut_takes_a_sentence_out_of_its_paragraph() {
    let file = "> Sign the **big\n> ledger**. Stamp [each crate](a.md).\n> Lock up.\n";
    assert_eq!(cutting(file, &["stamp"]), "> Sign the **big\n> ledger**.\n> Lock up.\n");
    assert_eq!(cutting(file, &["sign"]), "> Stamp [each crate](a.md).\n> Lock up.\n");
}

#[test]
fn a_cut_leaves_no_empty_frame_and_no_gap_in_a_count() {
    let file = "---\npaths: a\n---\n\n# A\n\nFor each crate:\n\n- stamp it\n\n---\n\n# B\n\n1. Sign it.\n2. Lock it.\n\n\
        | a | b |\n|---|---|\n| one | row |\n\n# C\n\n@more.md\n\nWave at them.\n";
    assert_eq!(
        cutting(file, &["stamp", "sign", "row", "wave"]),
        "---\npaths: a\n---\n\n# B\n\n1. Lock it.\n\n# C\n\n@more.md\n"
    );
    assert_eq!(
        cutting("1. Sign it.\n1. Lock it.\n1. Wave.\n", &["sign"]),
        "1. Lock it.\n1. Wave.\n"
    );
}

#[test]
fn a_cut_leaves_the_tag_and_the_quotation_around_it_whole() {
    assert_eq!(
        cutting("<rules>\n\n- Stamp it.\n- Sign it.\n</rules>\n", &["sign"]),
        "<rules>\n\n- Stamp it.\n</rules>\n"
    );
    assert_eq!(
        cutting("> Be kind.\n>\n> Sign it.\n>\n> Lock up.\n", &["sign"]),
        "> Be kind.\n>\n> Lock up.\n"
    );
}

#[test]
fn a_rule_does_not_come_back_under_a_frame_that_inverts_it_or_outside_its_table() {
    let old = "Always:\n\n- sign it\n\nNever:\n\n- pet the zebra\n- use tabs\n";
    assert_eq!(restoring(old, "Always:\n\n- sign it\n- use tabs\n", "zebra"), old);
    let old = "| Task | Read |\n|---|---|\n| a long zebra | x |\n| sign | y |\n";
    let new = "| Task | Read |\n| --- | --- |\n| sign | y |\n";
    assert_eq!(restoring(old, new, "zebra"), new.replace("| sign", "| a long zebra | x |\n| sign"));
}

#[test]
fn a_cut_keeps_the_way_that_a_file_is_saved() {
    let file = "\u{feff}# A\r\n\r\nSign it. Lock it.\r\n\r\n- Wave.\n";
    assert_eq!(cutting(file, &["sign"]), "\u{feff}# A\r\n\r\nLock it.\r\n\r\n- Wave.\n");
}

#[test]
fn a_rule_comes_back_under_its_own_frames() {
    let old = "# A\n\nBe kind. Sign it.\n\n# B\n\nFor crates:\n\n1. Stamp it.\n2. Lock it.\n\n# C\n\n- Wave.\n- Nod.\n";
    let new = "# A\n\nBe kind.\n\n# Manners\n\n- Nod.\n";
    assert_eq!(restoring(old, new, "sign"), new.replace("kind.", "kind. Sign it."));
    assert_eq!(restoring(old, new, "wave"), new.replace("- Nod", "- Wave.\n- Nod"));
    let with_its_frames =
        new.replace("# Manners", "# B\n\nFor crates:\n\n1. Lock it.\n\n# Manners");
    assert_eq!(restoring(old, new, "lock"), with_its_frames);
}

/// A document of several kinds of block, in which each rule has a word of its own.
fn documents() -> impl Strategy<Value = String> {
    prop::collection::vec((0..7, 1..4usize), 1..8).prop_map(|blocks| {
        let mut rules = (0..).map(|n| format!("Keep **word{n}x** in `the {n}` place."));
        let mut text = String::new();
        for (position, (kind, count)) in blocks.into_iter().enumerate() {
            let own: Vec<String> = rules.by_ref().take(count).collect();
            let lines = |start: &dyn Fn(usize) -> String| -> String {
                own.iter().enumerate().map(|(n, rule)| format!("{}{rule}\n", start(n))).collect()
            };
            text += &match kind {
                0 => format!("{}\n", own.join(" ")),
                1 => format!("## Part {position}\n\n{}", lines(&|_| "- ".into())),
                2 => format!("Before step {position}:\n\n{}", lines(&|n| format!("{}. ", n + 1))),
                3 => format!("| rule {position} |\n|---|\n{}", lines(&|_| "| ".into())),
                4 => format!("# Top {position}\n{}", lines(&|_| String::new())),
                5 => format!(
                    "### Group {position}\n\n- Label {position}:\n{}",
                    lines(&|_| "  - ".into())
                ),
                _ => lines(&|_| "> ".into()),
            };
            text += "\n";
        }
        text
    })
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn a_paragraph_has_the_same_rules_at_any_width(width in 8..90usize) {
        let paragraph = "Run the tests before **every single** commit. They are quick. **Build:** use \
            `make all`, and **never** `make it`.  Ask first, e.g. By mail. Keep [the guide. Really](a.md) short.";
        let options = textwrap::Options::new(width)
            .break_words(false)
            .word_separator(textwrap::WordSeparator::AsciiSpace);
        let keys = |text: &str| texts(text).iter().map(|it| key(it)).collect::<Vec<_>>();
        prop_assert_eq!(keys(paragraph).len(), 4);
        prop_assert_eq!(keys(&textwrap::fill(paragraph, options)), keys(paragraph));
    }

    #[test]
    fn a_cut_leaves_just_the_other_rules_and_can_be_undone(file in documents(), choice in any::<u32>()) {
        let document = Document::parse(file.clone(), 0);
        let rules = document.rules().into_iter().enumerate();
        let (cut, kept): (Vec<_>, Vec<_>) = rules.partition(|(n, _)| choice >> n & 1 == 1);
        let ranges: Vec<_> = cut.into_iter().map(|(_, rule)| rule.range).collect();
        let pruned = without(file.as_bytes(), &ranges);

        let left = Document::parse(text::lossy(&pruned), 0);
        let words = |rule: &Occurrence| rule.words.clone();
        let expected: Vec<String> = kept.iter().map(|(_, rule)| words(rule)).collect();
        prop_assert_eq!(left.rules().iter().map(words).collect::<Vec<_>>(), expected, "{}", left.text);
        let pieces = left.pieces();
        for (position, _) in pieces.iter().enumerate().filter(|(_, it)| it.kind == piece::PieceKind::Frame) {
            prop_assert!(pieces.iter().any(|it| it.frame == Some(position)), "{}", left.text);
        }

        let alignment = Alignment::new(file.as_bytes(), &pruned);
        prop_assert_eq!(alignment.edits().len(), ranges.len());
        prop_assert_eq!(text::lossy(&alignment.undoing(&alignment.edits())).trim_end().to_owned(), file.trim_end());
    }
}
