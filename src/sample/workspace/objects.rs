//! Git at work on a layer, in a way that a signal ends at once.

use crate::support::process::{Cancel, block_on};
use crate::support::{git, text};
use anyhow::{Context, Result, bail, ensure};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::{ffi::OsStrExt, fs::MetadataExt};
use std::path::Path;
use std::process::Stdio;
use walkdir::WalkDir;

pub struct Git<'a> {
    pub repo: &'a Path,
    /// The objects of the layer below.
    pub borrowed: Option<&'a Path>,
    pub cancel: &'a Cancel,
}

impl Git<'_> {
    pub fn run(&self, args: &[&str], input: &[u8]) -> Result<String> {
        self.run_fed(args, |stdin| Ok(stdin.write_all(input)?))
    }

    /// Adds every file to the index, writing one pack in place of many objects.
    pub fn add_everything(&self) -> Result<()> {
        let settings = ["-c", "core.bigFileThreshold=1", "-c", "core.preloadIndex=false"];
        self.run(&[&settings[..], &["add", "--force", "--ignore-removal", "."]].concat(), b"")
            .map(drop)
    }

    /// The same for a whole repository. Its files and trees are imported first, since `git add`
    /// and `git write-tree` are slow to store so many.
    pub fn import_everything(&self) -> Result<()> {
        let settings = ["-c", "pack.compression=0", "-c", "fastimport.unpackLimit=0"];
        let import = ["fast-import", "--quiet", "--depth=0", "--big-file-threshold=16m"];
        self.run_fed(&[&settings[..], &import].concat(), |stdin| self.write_import(stdin))?;
        self.run(&["add", "--force", "."], b"").map(drop)
    }

    /// One commit, to which no ref is left.
    fn write_import(&self, to: &mut dyn Write) -> Result<()> {
        let author = "Developer <developer@example.invalid> 1735689600 +0000";
        write!(to, "commit refs/heads/import\ncommitter {author}\ndata 0\n")?;
        let walk = WalkDir::new(self.repo).min_depth(1).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| entry.file_name() != ".git") {
            let entry = entry?;
            let name = quoted(entry.path().strip_prefix(self.repo)?);
            if entry.file_type().is_symlink() {
                let target = entry.path().read_link()?.into_os_string();
                write!(to, "M 120000 inline {name}\ndata {}\n", target.len())?;
                to.write_all(target.as_bytes())?;
            } else if entry.file_type().is_file() {
                let mut file = File::open(entry.path())?;
                let about = file.metadata()?;
                let mode = if about.mode() & 0o100 == 0 { "644" } else { "755" };
                write!(to, "M {mode} inline {name}\ndata {}\n", about.len())?;
                std::io::copy(&mut file, to)?;
            }
        }
        Ok(write!(to, "\nreset refs/heads/import\n\n")?)
    }

    fn run_fed(
        &self,
        args: &[&str],
        feed: impl FnOnce(&mut dyn Write) -> Result<()> + Send,
    ) -> Result<String> {
        let (reader, writer) = std::io::pipe()?;
        // With the usual 64 KiB, git would mostly wait for the feeder's turn on a busy core.
        #[cfg(target_os = "linux")]
        let _ = rustix::pipe::fcntl_setpipe_size(&writer, 1 << 20);
        let mut git = tokio::process::Command::from(git::neutral(self.repo));
        git.envs(self.borrowed.map(|dir| ("GIT_ALTERNATE_OBJECT_DIRECTORIES", dir)));
        // Without this, glibc gives zlib's buffers back to the kernel after each small file.
        git.env("MALLOC_TOP_PAD_", "4194304");
        git.args(args).stdin(reader).stdout(Stdio::piped()).stderr(Stdio::piped());
        std::thread::scope(|scope| {
            let feeder = scope.spawn(|| feed(&mut BufWriter::with_capacity(1 << 16, writer)));
            let output = block_on(async move {
                let child = git.kill_on_drop(true).spawn().context("cannot start git")?;
                // It holds the pipe open, and the feeder must learn if git has gone.
                drop(git);
                tokio::select! {
                    output = child.wait_with_output() => Ok(output?),
                    () = self.cancel.wait() => bail!("interrupted"),
                }
            })?;
            ensure!(output.status.success(), "git: {}", text::lossy(&output.stderr).trim());
            feeder.join().expect("the feeder does not panic")?;
            Ok(text::lossy(&output.stdout))
        })
    }
}

/// As git reads a path that may hold any byte.
fn quoted(path: &Path) -> String {
    let mut quoted = String::from('"');
    for &byte in path.as_os_str().as_bytes() {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => quoted.push(byte.into()),
            _ => quoted += &format!("\\{byte:03o}"),
        }
    }
    quoted + "\""
}
