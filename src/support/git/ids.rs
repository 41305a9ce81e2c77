//! A name for each file's content that is the same in a commit and in the working tree.

use super::tree::{Content, Entry, FileKind, Tree};
use super::{line, output};
use crate::support::text;
use anyhow::Result;
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;

/// The index knows most ids, but asking it looks at every file of the repository.
const FEW_ENOUGH_TO_HASH: usize = 400;
const FILES_IN_ONE_COMMAND: usize = 200;

impl Tree {
    pub fn ids(&self) -> Result<BTreeMap<&str, String>> {
        self.ids_of(&|_| true)
    }

    /// The same, for some entries only.
    pub fn ids_of(&self, is_wanted: &dyn Fn(&str) -> bool) -> Result<BTreeMap<&str, String>> {
        let wanted: Vec<(&String, &Entry)> =
            self.entries.iter().filter(|(name, _)| is_wanted(name)).collect();
        let on_disk = self.objects_on_disk(&wanted)?;
        let mut ids = BTreeMap::new();
        for (name, entry) in wanted {
            let object = entry.object().or(on_disk.get(name).map(String::as_str));
            let id = match object {
                Some(object) if entry.kind != FileKind::Link => {
                    format!("{:?} {object}", entry.kind)
                }
                _ => text::digest(self.bytes(name)?),
            };
            ids.insert(name.as_str(), id);
        }
        Ok(ids)
    }

    /// The objects that git would make of those that are files of the working tree.
    fn objects_on_disk(&self, entries: &[(&String, &Entry)]) -> Result<HashMap<String, String>> {
        let mut objects = HashMap::new();
        if entries.iter().filter(|(_, entry)| entry.is_on_disk()).count() > FEW_ENOUGH_TO_HASH {
            objects = self.unmodified_objects()?;
        }
        let mut unknown: Vec<(&String, &OsStr)> = Vec::new();
        for (name, entry) in entries {
            if let Content::Disk(file) = &entry.content
                && matches!(entry.kind, FileKind::File | FileKind::Executable)
                && !objects.contains_key(*name)
            {
                unknown.push((name, file));
            }
        }
        for batch in unknown.chunks(FILES_IN_ONE_COMMAND) {
            let files = batch.iter().map(|(_, file)| file);
            let hashed = line(self.repo.git().args(["hash-object", "--"]).args(files))?;
            for ((name, _), object) in batch.iter().zip(hashed.lines()) {
                objects.insert((*name).clone(), object.to_owned());
            }
        }
        Ok(objects)
    }

    /// The index's object for each file that has not been modified since.
    fn unmodified_objects(&self) -> Result<HashMap<String, String>> {
        let list = |option: &str| {
            let listing = output(self.repo.git().args(["ls-files", "-z", option]), b"")?;
            anyhow::Ok(text::lossy(&listing))
        };
        let mut objects = HashMap::new();
        for record in list("--stage")?.split('\0') {
            if let Some((about, name)) = record.split_once('\t')
                && let Some(object) = about.split(' ').nth(1)
            {
                objects.insert(name.to_owned(), object.to_owned());
            }
        }
        for name in list("--modified")?.split('\0') {
            objects.remove(name);
        }
        Ok(objects)
    }
}
