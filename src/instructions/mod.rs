//! What counts as instructions, what each host loads, and the arms that a comparison is made of.

mod arm;
pub mod document;
mod hosts;
mod install;
mod loading;
mod outputs;
mod refs;
mod routes;
pub mod rules;
mod set;
mod settings;
mod skills;

pub use arm::{Arm, Arms, Facts, File};
pub use hosts::{Depth, Host, Limit, SKILL_FOLDERS, Unlisted};
pub use loading::{Loaded, Loading, Problem};
pub use refs::{Ref, Revision, describe_ref};
pub use routes::{Route, is_prose, targets};
pub use set::{Extras, NUDGES_FILE};
pub use skills::Skill;

use crate::git::Tree;
use anyhow::Result;
use document::Document;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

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
        let bytes = self.tree.bytes(name)?;
        let document = Arc::new(Document::parse(crate::text::lossy(&bytes), bytes.len() as u64));
        self.documents.lock().expect("no reader panics").insert(name.to_owned(), document.clone());
        Ok(document)
    }

    /// The prose files, at any depth, that have this name.
    pub fn named(&self, name: &str) -> &[String] {
        let index = self.markdown_by_name.get_or_init(|| {
            let mut index = HashMap::<String, Vec<String>>::new();
            for file in self.tree.entries.keys().filter(|file| is_prose(file)) {
                index.entry(crate::path::name(file).to_owned()).or_default().push(file.clone());
            }
            index
        });
        index.get(name).map_or(&[], Vec::as_slice)
    }
}
