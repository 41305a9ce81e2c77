//! What counts as instructions, what each host loads, and the arms that a comparison is made of.

mod arm;
mod arms;
mod change;
pub mod document;
mod fences;
mod hooks;
mod hosts;
mod install;
mod loading;
mod outputs;
mod reader;
mod refs;
mod routes;
pub mod rules;
mod scripts;
mod set;
mod settings;
mod skills;

pub use arm::{Arm, Facts, File};
pub use arms::Arms;
pub use hosts::{Depth, Host, Limit, SKILL_FOLDERS, Unlisted};
pub use loading::{Loaded, Loading, Problem, listed};
pub use refs::{Ref, Revision, describe_ref};
pub use routes::{Route, is_prose, targets};
pub use set::{Extras, NUDGES_FILE};
pub use settings::parse_settings;
pub use skills::Skill;

use crate::support::git::Tree;
use anyhow::Result;
use document::Document;
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, Weak};

/// Bytes / 4, rounded up: a stand-in for tokens that needs no tokenizer.
pub fn proxy_tokens(bytes: u64) -> u64 {
    bytes.div_ceil(4)
}

/// A tree seen as instructions. Each document is parsed once.
pub struct Instructions {
    pub tree: Tree,
    documents: Mutex<HashMap<String, Arc<Document>>>,
    steps: Mutex<HashMap<String, routes::Steps>>,
    markdown_by_name: OnceLock<HashMap<String, Vec<String>>>,
}

impl Instructions {
    pub fn new(tree: Tree) -> Self {
        Self {
            tree,
            documents: Mutex::default(),
            steps: Mutex::default(),
            markdown_by_name: OnceLock::new(),
        }
    }

    /// The document at a resolved path.
    pub fn document(&self, name: &str) -> Result<Arc<Document>> {
        if let Some(document) = self.documents.lock().expect("no reader panics").get(name) {
            return Ok(document.clone());
        }
        let document = parsed(&self.tree.bytes(name)?);
        self.documents.lock().expect("no reader panics").insert(name.to_owned(), document.clone());
        Ok(document)
    }

    /// The prose files, at any depth, that have this name.
    pub fn named(&self, name: &str) -> &[String] {
        let index = self.markdown_by_name.get_or_init(|| {
            let mut index = HashMap::<String, Vec<String>>::new();
            for file in self.tree.entries.keys().filter(|file| is_prose(file)) {
                index
                    .entry(crate::support::path::name(file).to_owned())
                    .or_default()
                    .push(file.clone());
            }
            index
        });
        index.get(name).map_or(&[], Vec::as_slice)
    }
}

/// The trees of a run share most of their documents, so one that is still in use is not parsed again.
fn parsed(bytes: &[u8]) -> Arc<Document> {
    static IN_USE: LazyLock<Mutex<HashMap<u64, Weak<Document>>>> = LazyLock::new(Mutex::default);
    let in_use = || IN_USE.lock().expect("no reader panics");
    let text = crate::support::text::lossy(bytes);
    let size = bytes.len() as u64;
    let key = BuildHasherDefault::<DefaultHasher>::new().hash_one(bytes);
    let known = in_use().get(&key).and_then(Weak::upgrade);
    if let Some(known) = known.filter(|known| known.bytes == size && known.text == text) {
        return known;
    }
    let document = Arc::new(Document::parse(text, size));
    in_use().insert(key, Arc::downgrade(&document));
    document
}
