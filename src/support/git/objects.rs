//! Reads objects through one `git cat-file --batch`, since starting git for each would be slow.

use super::Repo;
use anyhow::{Context, Result, ensure};
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Stdio};

pub const MOST_AT_ONCE: usize = 100;

pub(super) struct Objects {
    child: Child,
    replies: BufReader<std::process::ChildStdout>,
}

impl Objects {
    pub fn open(repo: &Repo) -> Result<Self> {
        let mut git = repo.git();
        git.args(["cat-file", "--batch"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = git.stderr(Stdio::null()).spawn()?;
        Ok(Self {
            replies: BufReader::with_capacity(
                1 << 16,
                child.stdout.take().expect("stdout is piped"),
            ),
            child,
        })
    }

    /// Git answers in the same order. More than `MOST_AT_ONCE` could fill its pipes both ways.
    pub fn ask_for<'a>(&mut self, ids: impl Iterator<Item = &'a str>) -> Result<()> {
        let request: String = ids.flat_map(|id| [id, "\n"]).collect();
        Ok(self.child.stdin.as_mut().expect("stdin is piped").write_all(request.as_bytes())?)
    }

    /// Writes out the next answer, which is for this object.
    pub fn copy_next(&mut self, id: &str, to: &mut dyn Write) -> Result<()> {
        let mut header = String::new();
        self.replies.read_line(&mut header)?;
        let size = header.split_whitespace().nth(2).and_then(|size| size.parse().ok());
        let size = size.with_context(|| format!("git lacks object {id}; run `git fetch`"))?;
        ensure!(std::io::copy(&mut (&mut self.replies).take(size), to)? == size, "git stopped");
        Ok(self.replies.read_exact(&mut [0])?)
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
