//! One example of each fault that a maintainer would find in a patch.

use super::tests::{cutting, texts};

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
fn a_full_width_stop_ends_a_sentence() {
    let file = "提交前运行测试。否则构建会失败。不要修改生成的文件！回答“已经完成。”即可。\n";
    assert_eq!(texts(file).len(), 3);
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
