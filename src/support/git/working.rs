//! The working tree as git sees it, which is not always what lies on the disk: a sparse checkout
//! leaves files out, and a checkout may change line endings, modes and links.

use super::tree::{Content, Entry, FileKind, Tree};
use super::{Repo, line, output};
use anyhow::Result;
use rayon::prelude::*;
use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::{ffi::OsStrExt, fs::PermissionsExt};

/// One record of `git ls-files --stage -t`.
struct Listed<'a> {
    name: &'a OsStr,
    /// Nothing for a file that is not tracked.
    indexed: Option<Indexed<'a>>,
}

struct Indexed<'a> {
    kind: FileKind,
    object: &'a str,
    /// Whether a sparse checkout leaves it off the disk.
    is_skipped: bool,
}

impl<'a> Listed<'a> {
    /// Reads `? NAME`, or `TAG MODE OBJECT STAGE<tab>NAME`.
    fn parse(record: &'a [u8]) -> Option<Self> {
        if let Some(name) = record.strip_prefix(b"? ") {
            return Some(Self { name: OsStr::from_bytes(name), indexed: None });
        }
        let tab = record.iter().position(|byte| *byte == b'\t')?;
        let mut fields = str::from_utf8(&record[..tab]).ok()?.split(' ');
        let is_skipped = fields.next()? == "S";
        let kind = FileKind::of_mode(fields.next()?);
        let indexed = Indexed { kind, object: fields.next()?, is_skipped };
        Some(Self { name: OsStr::from_bytes(&record[tab + 1..]), indexed: Some(indexed) })
    }
}

/// What git takes from the disk in this checkout, and not from its index.
struct Trusted {
    modes: bool,
    links: bool,
}

impl Trusted {
    fn in_checkout(repo: &Repo) -> Self {
        let query = ["config", "--type=bool", "--get-regexp", r"^core\.(filemode|symlinks)$"];
        let settings = line(repo.git().args(query)).unwrap_or_default();
        let is_on = |name: &str| {
            let last = settings.lines().rfind(|setting| setting.starts_with(name));
            last.is_none_or(|setting| setting.ends_with("true"))
        };
        Self { modes: is_on("core.filemode"), links: is_on("core.symlinks") }
    }

    /// Nothing for a socket, a pipe or a device.
    fn kind(&self, about: &Metadata, indexed: Option<FileKind>) -> Option<FileKind> {
        if about.is_symlink() {
            return Some(FileKind::Link);
        }
        if about.is_dir() {
            return Some(FileKind::Submodule);
        }
        match indexed {
            _ if !about.is_file() => None,
            Some(FileKind::Link) if !self.links => indexed,
            Some(FileKind::File | FileKind::Executable) if !self.modes => indexed,
            _ if about.permissions().mode() & 0o100 != 0 => Some(FileKind::Executable),
            _ => Some(FileKind::File),
        }
    }
}

impl Tree {
    /// The working tree, less what git ignores.
    pub fn working(repo: &Repo) -> Result<Self> {
        let list = ["ls-files", "-z", "--stage", "-t", "--others", "--exclude-standard"];
        let (listing, trusted) =
            rayon::join(|| output(repo.git().args(list), b""), || Trusted::in_checkout(repo));
        let listing = listing?;
        let listed: Vec<Listed> =
            listing.par_split(|byte| *byte == 0).filter_map(Listed::parse).collect();
        let entries: Vec<(String, Entry)> =
            listed.par_iter().filter_map(|listed| entry(repo, &trusted, listed)).collect();
        let mut tree = Self::new(repo, entries.into_iter().collect());
        let untracked = listed.iter().filter(|listed| listed.indexed.is_none());
        tree.untracked = untracked.map(|listed| listed.name.to_string_lossy().into()).collect();
        // The index still lists the files of a folder that has since become a link.
        let links = tree.entries.iter().filter(|(_, entry)| entry.kind == FileKind::Link);
        let stale: Vec<String> =
            links.flat_map(|(link, _)| tree.under(link)).map(Into::into).collect();
        for name in stale {
            tree.entries.remove(&name);
        }
        Ok(tree.with_submodules_opened())
    }

    /// A file of the working tree with the line endings that a commit of it would have.
    pub(super) fn as_committed(&self, file: &OsStr, bytes: Vec<u8>) -> Result<Vec<u8>> {
        let Some(text) = str::from_utf8(&bytes).ok().filter(|text| text.contains("\r\n")) else {
            return Ok(bytes);
        };
        let with_lf = text.replace("\r\n", "\n").into_bytes();
        // Git hashes its input as it is, and then the file as it would store it.
        let ids =
            output(self.repo.git().args(["hash-object", "--stdin", "--"]).arg(file), &with_lf)?;
        let (of_input, of_file) = ids.split_at(ids.len() / 2);
        if of_input != of_file {
            return Ok(bytes);
        }
        // It converts nothing in a file that was committed with CRLF.
        let endings = line(self.repo.git().args(["ls-files", "--eol", "--"]).arg(file))?;
        let was_crlf = endings.starts_with("i/crlf") || endings.starts_with("i/mixed");
        Ok(if was_crlf { bytes } else { with_lf })
    }
}

fn entry(repo: &Repo, trusted: &Trusted, listed: &Listed) -> Option<(String, Entry)> {
    let name = listed.name.to_string_lossy().trim_end_matches('/').to_owned();
    let Ok(about) = repo.root.join(listed.name).symlink_metadata() else {
        let skipped = listed.indexed.as_ref().filter(|indexed| indexed.is_skipped)?;
        let content = Content::Object(skipped.object.into());
        return Some((name, Entry { kind: skipped.kind, content }));
    };
    let kind = trusted.kind(&about, listed.indexed.as_ref().map(|indexed| indexed.kind))?;
    Some((name, Entry { kind, content: Content::Disk(listed.name.into()) }))
}
