//! One example of each fault that a maintainer would find in a patch.

use super::tests::{cutting, restoring, texts};

#[test]
fn a_sentence_goes_with_the_one_that_it_leans_on() {
    for leaning in
        ["It jams.", "Otherwise it jams.", "However, ask first.", "As a result, it jams."]
    {
        assert_eq!(cutting(&format!("Oil the gate. {leaning} Lock up.\n"), &["oil"]), "Lock up.\n");
    }
}

#[test]
fn a_cut_does_not_end_inside_brackets_or_quotation_marks() {
    for rule in ["Oil the gate (ask Kim. Use the can).", "Oil it and say \"All done. Go home\"."] {
        assert_eq!(cutting(&format!("{rule} Lock up.\n"), &["oil"]), "Lock up.\n");
    }
}

#[test]
fn a_cut_does_not_end_inside_an_html_element() {
    for element in ["<Tip> Oil the gate. Use the can. </Tip>", "<p>Oil the gate.\nUse the can.</p>"]
    {
        assert_eq!(cutting(&format!("{element}\n\nLock up.\n"), &["oil"]), "Lock up.\n");
    }
}

#[test]
fn a_list_stays_as_close_to_its_lead_in_as_it_was() {
    assert_eq!(
        cutting("Yard chores\n1. Oil it.\n\n2. Air it.\n", &["oil"]),
        "Yard chores\n1. Air it.\n"
    );
}

#[test]
fn a_full_width_stop_ends_a_sentence() {
    let file = "提交前运行测试。否则构建会失败。不要修改生成的文件！回答“已经完成。”即可。\n";
    assert_eq!(texts(file).len(), 3);
    assert_eq!(texts("**仅限测试：** 不要连接数据库。使用临时的目录。").len(), 1);
    assert_eq!(cutting(file, &["不要修改生成的文件"]), file.replace("不要修改生成的文件！", ""));
    assert_eq!(
        cutting("提交前运行测试。\n不要修改文件。\n", &["提交前运行测试"]),
        "不要修改文件。\n"
    );
}

#[test]
fn a_caption_goes_with_its_code_and_a_plain_title_with_its_list() {
    let file = "**Wrong: opens the gate twice for each cart**\n\n```\nopen\n```\n\nLock up.\n";
    assert_eq!(cutting(file, &["wrong"]), "Lock up.\n");
    assert_eq!(cutting("Lock up.\n\nYard chores\n- Oil the gate.\n", &["oil"]), "Lock up.\n");
}

#[test]
fn code_right_under_a_tag_is_one_rule() {
    let file = "<example>\n```sh\noil gate\n\nshut gate\n```\n</example>\n\nLock up.\n";
    assert_eq!(texts(file), ["`oil gate` `shut gate`", "Lock up."]);
}

#[test]
fn an_entry_of_the_contents_goes_with_its_heading() {
    let file = "Be kind.\n\n## Contents\n\n1. [Yard](#yard) - outdoors\n   - [Gate & lock](#gate--lock)\n\
        2. [Shed](#shed)\n\n## Yard\n\nSweep it.\n\n### Gate & lock\n\nOil it.\n\n## Shed\n\nAir it.\n";
    assert_eq!(texts(file).len(), 4);
    let pruned = cutting(file, &["sweep", "oil"]);
    assert_eq!(pruned, "Be kind.\n\n## Contents\n\n1. [Shed](#shed)\n\n## Shed\n\nAir it.\n");
    assert_eq!(restoring(file, &pruned, "sweep"), cutting(file, &["oil"]));
    assert_eq!(cutting(file, &["sweep", "oil", "air"]), "Be kind.\n");
}

#[test]
fn an_entry_keeps_the_number_of_its_heading() {
    let file = "1. [Yard](#1-yard)\n2. [Shed](#2-shed)\n\n# 1. Yard\n\nSweep it.\n\n# 2. Shed\n\nAir it.\n";
    assert_eq!(cutting(file, &["sweep"]), "2. [Shed](#2-shed)\n\n# 2. Shed\n\nAir it.\n");
}

#[test]
fn an_order_that_links_to_a_section_is_no_entry() {
    assert_eq!(texts("- [Never leave it open](#gate)\n- [Gate](#gate): always oil it\n").len(), 2);
}

#[test]
fn a_definition_goes_with_its_last_use() {
    let file = "- Oil [the gate][Gate].[^1]\n- Shut the [gate].\n- Nod.[^2]\n\n## Links\n\n[gate]: gate.md\n\
        [spare]: spare.md\n\n[^1]: Any oil will do. Ask Kim.\n[^2]: Once is enough.\n";
    let without_oil = cutting(file, &["oil"]);
    assert!(without_oil.contains("[gate]: ") && !without_oil.contains("[^1]"), "{without_oil}");
    assert_eq!(
        cutting(file, &["gate"]),
        "- Nod.[^2]\n\n## Links\n\n[spare]: spare.md\n\n[^2]: Once is enough.\n"
    );
    let file = "Oil the [gate].\n\nNod to Kim.\n\n## Links\n\n[gate]: gate.md\n";
    assert_eq!(cutting(file, &["oil"]), "Nod to Kim.\n");
    assert_eq!(restoring(file, "Nod to Kim.\n", "oil"), file);
}

#[test]
fn a_pair_of_tags_goes_with_the_last_rule_in_it() {
    for wrapped in [
        "<details>\n<summary>Yard</summary>\n\n- Oil the gate.\n\n</details>",
        "<details><summary>Yard</summary>\n\nOil the gate.\n</details>",
        "<rules>\n# Gates\n- Oil the gate.\n</rules>",
        "<outer>\n<inner kind=\"a\">\n\n## Gates\n\nOil the gate.\n\n</inner>\n</outer>",
        "Like this:\n\n<example>\n```\noil gate\n```\n</example>",
        "Like this:\n\n<example>\noil gate\n</example>",
    ] {
        let file = format!("Lock up.\n\n# Yard\n\n{wrapped}\n");
        assert_eq!(cutting(&file, &["oil"]), "Lock up.\n", "{wrapped}");
        assert_eq!(cutting(&file, &["lock"]), format!("# Yard\n\n{wrapped}\n"));
    }
}

#[test]
fn a_label_or_an_ellipsis_does_not_outlive_its_items() {
    assert_eq!(cutting("Lock up.\n\nChores:\n- oil it\n- ...\n", &["oil"]), "Lock up.\n");
    let file = "- **Yard.**\n- Oil it.\n- **Shed.**\n- Air it.\n";
    assert_eq!(cutting(file, &["oil"]), "- **Shed.**\n- Air it.\n");
}

#[test]
fn a_horizontal_line_stays_only_between_two_things() {
    let file = "Oil it.\n\n---\n\nAir it.\n\n---\n\nSweep it.\n";
    assert_eq!(cutting(file, &["air"]), "Oil it.\n\n---\n\nSweep it.\n");
    assert_eq!(cutting(file, &["oil", "sweep"]), "Air it.\n");
    let file = "## A\n\nOil it.\n\n### B\n\nAir it.\n\n---\n\n## C\n\nSweep it.\n";
    assert_eq!(cutting(file, &["air"]), "## A\n\nOil it.\n\n---\n\n## C\n\nSweep it.\n");
}

#[test]
fn a_cut_leaves_no_backslash_of_a_line_break() {
    assert_eq!(cutting("Oil the gate.\\\nLock up.\n", &["oil"]), "Lock up.\n");
}

#[test]
fn children_line_up_with_an_item_whose_number_changes_in_width() {
    for item in
        ["Lock up.\n    - Ask Kim.\n    - Wave.", "Shed:\n    - Air it\n      well.\n    - Wave."]
    {
        let file = format!("9. Oil it.\n10. {item}\n\nGo home.\n");
        let pruned = format!("9. {}\n\nGo home.\n", item.replace("\n ", "\n"));
        assert_eq!(cutting(&file, &["oil"]), pruned);
        assert_eq!(restoring(&file, &pruned, "oil"), file);
    }
}
