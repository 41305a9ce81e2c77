//! Git at work on a layer, in a way that a signal ends at once.

use crate::process::{Cancel, block_on};
use crate::{git, text};
use anyhow::{Context, Result, bail, ensure};
use std::fs::File;
use std::io::{BufWriter, Write};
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

    /// Adds every file to the index. `git add` alone takes five times as long to store so many.
    pub fn add_everything(&self) -> Result<()> {
        let settings = ["-c", "pack.compression=0", "-c", "fastimport.unpackLimit=0"];
        let import = ["fast-import", "--quiet", "--depth=0", "--big-file-threshold=16m"];
        self.run_fed(&[&settings[..], &import].concat(), |stdin| self.write_blobs(stdin))?;
        self.run(
            &["-c", "core.preloadIndex=false", "add", "--force", "--ignore-removal", "."],
            b"",
        )?;
        Ok(())
    }

    fn write_blobs(&self, to: &mut dyn Write) -> Result<()> {
        let walk = WalkDir::new(self.repo).min_depth(1).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| entry.file_name() != ".git") {
            let entry = entry?;
            if entry.file_type().is_file() {
                let mut file = File::open(entry.path())?;
                write!(to, "blob\ndata {}\n", file.metadata()?.len())?;
                std::io::copy(&mut file, to)?;
            }
        }
        Ok(())
    }

    fn run_fed(
        &self,
        args: &[&str],
        feed: impl FnOnce(&mut dyn Write) -> Result<()> + Send,
    ) -> Result<String> {
        let (reader, writer) = std::io::pipe()?;
        let mut git = tokio::process::Command::from(git::neutral(self.repo));
        git.envs(self.borrowed.map(|dir| ("GIT_ALTERNATE_OBJECT_DIRECTORIES", dir)));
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
