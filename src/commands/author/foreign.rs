//! Tells the eval files of other tools by their names, for `import` and for `init`, which points to it.

use crate::support::git::Tree;
use crate::support::path;
use crate::support::text::static_regex;

/// A case of `claude plugin eval` is a folder with one of these.
pub const CASE_FILES: [&str; 2] = ["case.yaml", "prompt.md"];

pub fn is_an_eval_file(tree: &Tree, name: &str) -> bool {
    static_regex!(
        JSON,
        r"(?i)(^|/)(evals|[\w-]*trigger[\w-]*evals?|[\w-]*evals?[-_](trigger|set|queries)[\w-]*|evals/[\w-]*(trigger|eval)[\w-]*)\.json$"
    );
    let folder = path::parent(name);
    match path::name(name) {
        "prompt.md" => tree.under(&path::join(folder, "graders")).next().is_some(),
        "case.yaml" => tree.text(name).is_ok_and(|text| text.contains("schema_version")),
        own => JSON.is_match(name) && own != "eval_metadata.json",
    }
}
