//! Follows every process of the sandbox, and logs each program's start and end.

use super::openings::Openings;
use super::system::{self, ChildSignals, News, ProcessId};
use super::untraceable::Untraceable;
use super::writes::{Unclosed, Watcher};
use super::{Log, Record};
use crate::model::shell::NOT_FOUND;
use crate::sample::witness::stub;
use crate::support::path;
use anyhow::Result;
use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The kernel keeps this much of a program's name.
const NAME_BYTES: usize = 15;

/// A process or a thread.
#[derive(Default)]
struct Task {
    /// The program that it runs: its own, or that of whatever forked it.
    running: Option<usize>,
    /// The programs that it has executed itself, which all end with it.
    executed: Vec<usize>,
    side: Side,
}

/// Whose doing a task is.
#[derive(Default, Clone, Copy, PartialEq)]
enum Side {
    #[default]
    Agents,
    /// The agent started it, and it is a stub.
    Stub,
    /// A stub started it, so nothing of it is logged.
    BehindAStub,
}

pub struct Tracer {
    main: ProcessId,
    stubs: Vec<String>,
    pub log: Log,
    watcher: Option<Watcher>,
    openings: Option<Openings>,
    tasks: HashMap<ProcessId, Task>,
    programs: usize,
    untraceable: Untraceable,
}

impl Tracer {
    pub fn new(
        main: ProcessId,
        stubs: Vec<String>,
        log: Log,
        watcher: Option<Watcher>,
        openings: Option<Openings>,
    ) -> Self {
        Self {
            main,
            stubs,
            log,
            watcher,
            openings,
            tasks: HashMap::new(),
            programs: 0,
            untraceable: Untraceable::default(),
        }
    }

    /// Gives the main program's exit code. With nothing traced, it only waits and reaps orphans.
    pub fn follow(&mut self, signals: &ChildSignals) -> Result<i32> {
        loop {
            while let Some((id, news)) = system::next_news()? {
                if let News::Ended(exit) = news
                    && id == self.main
                {
                    self.end(id, exit);
                    self.log_files(Unclosed::All);
                    return Ok(exit);
                }
                self.take(id, news);
            }
            signals.wait(self.watcher.as_ref().map(Watcher::file));
            self.log_files(Unclosed::None);
        }
    }

    fn take(&mut self, id: ProcessId, news: News) {
        match news {
            News::Ended(exit) => self.end(id, exit),
            News::Executed => self.start(id),
            News::Forked(child) => {
                self.adopt(child, Some(id));
                system::resume(id, None);
            }
            News::Paused => {
                // A child may report before its parent does.
                if !self.tasks.contains_key(&id) {
                    self.adopt(id, creator(id));
                }
                system::resume(id, None);
            }
            News::Stopped => system::leave_stopped(id),
            News::Signalled(signal) => {
                if let Some(program) = self.running(id).filter(|_| signal == libc::SIGPIPE) {
                    self.log.write(&Record::BrokenPipe { id: program });
                }
                system::resume(id, Some(signal));
            }
        }
    }

    fn running(&self, id: ProcessId) -> Option<usize> {
        self.tasks.get(&id)?.running
    }

    fn adopt(&mut self, child: ProcessId, parent: Option<ProcessId>) {
        let running = parent.and_then(|parent| self.running(parent));
        let side = match parent.and_then(|parent| self.tasks.get(&parent)).map(|it| it.side) {
            Some(Side::Stub | Side::BehindAStub) => Side::BehindAStub,
            _ => Side::Agents,
        };
        let running = running.filter(|_| side == Side::Agents);
        self.tasks.entry(child).or_insert(Task { running, executed: Vec::new(), side });
    }

    /// What was opened or written before a program starts or ends is logged before that is.
    fn log_files(&mut self, unclosed: Unclosed) {
        if let Some(openings) = &self.openings {
            openings.drain(&mut self.log);
        }
        if let Some(watcher) = &mut self.watcher {
            watcher.drain(&mut self.log, unclosed);
        }
    }

    fn start(&mut self, id: ProcessId) {
        if self.tasks.get(&id).is_some_and(|task| task.side == Side::BehindAStub) {
            return system::resume(id, None);
        }
        self.log_files(Unclosed::None);
        let program = Program::of(id);
        let number = self.programs;
        self.programs += 1;
        let task = self.tasks.entry(id).or_default();
        let parent = task.running.replace(number);
        task.executed.push(number);
        task.side = if program.is_a_shim { Side::Stub } else { Side::Agents };
        let at = self.log.now();
        let cwd = program.cwd.to_string_lossy().into_owned();
        self.log.write(&Record::Started {
            id: number,
            parent,
            words: program.words.clone(),
            cwd,
            at,
        });

        if self.takes_a_stubs_place(&program) {
            system::kill(id);
        } else if parent.is_some() && self.untraceable.includes(program.name(), &program.executable)
        {
            self.log.write(&Record::Released { id: number });
            // Only the end of its own child is still reported to the witness.
            if id != self.main {
                self.tasks.remove(&id);
            }
            system::release(id);
        } else {
            system::resume(id, None);
        }
    }

    /// A real program that no mount could cover, such as one that was installed during the sample.
    /// A script of the repository's own may share a stub's name.
    fn takes_a_stubs_place(&mut self, program: &Program) -> bool {
        self.stubs.iter().any(|stub| stub == program.name())
            && !program.is_a_shim
            && !self.watcher.as_mut().is_some_and(|watcher| watcher.watches(&program.file))
    }

    fn end(&mut self, id: ProcessId, exit: i32) {
        let Task { running, executed, .. } = self.tasks.remove(&id).unwrap_or_default();
        if executed.is_empty() {
            if let Some(program) = running.filter(|_| NOT_FOUND.contains(&exit)) {
                self.log.write(&Record::NotFound { id: program });
            }
            return;
        }
        self.log_files(Unclosed::Due);
        let at = self.log.now();
        for program in executed {
            self.log.write(&Record::Ended { id: program, exit, at });
        }
    }
}

/// The process that a thread belongs to, or a process's parent.
fn creator(id: ProcessId) -> Option<ProcessId> {
    let status = std::fs::read(format!("/proc/{id}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let field =
        |name: &str| status.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok());
    field("Tgid:").filter(|process| *process != id).or_else(|| field("PPid:"))
}

/// What a process has just executed.
struct Program {
    /// As they were given: for a script, without the interpreter that the kernel put in front.
    words: Vec<String>,
    cwd: PathBuf,
    /// The script, or else the executable.
    file: PathBuf,
    /// A link that leads to the executable, in whatever mount namespace it lies.
    executable: PathBuf,
    is_a_shim: bool,
}

impl Program {
    fn of(id: ProcessId) -> Self {
        let folder = PathBuf::from(format!("/proc/{id}"));
        let read = |name: &str| std::fs::read(folder.join(name)).unwrap_or_default();
        let line = read("cmdline");
        let words = line.strip_suffix(&[0]).unwrap_or(&line).split(|byte| *byte == 0);
        let mut words: Vec<String> =
            words.map(|word| String::from_utf8_lossy(word).into_owned()).collect();

        // The kernel names a process after the file that it was asked to execute.
        let name = read("comm");
        let is_that_file = |word: &String| {
            let own = path::name(word).as_bytes();
            own[..own.len().min(NAME_BYTES)] == *name.trim_ascii_end()
        };
        let is_told_to_be_a_shim = words.get(1).is_some_and(|word| word == stub::ARGUMENT);
        let interpreter_words = words.iter().take(3).position(is_that_file).unwrap_or(0);
        words.drain(..interpreter_words);

        let cwd = folder.join("cwd").read_link().unwrap_or_default();
        let executable = folder.join("exe");
        let file = match interpreter_words {
            0 => executable.read_link().unwrap_or_default(),
            _ => cwd.join(&words[0]),
        };
        let inode = |file: &Path| file.metadata().ok().map(|about| (about.dev(), about.ino()));
        let is_a_shim =
            is_told_to_be_a_shim && inode(&executable) == inode(Path::new("/proc/self/exe"));
        Self { words, cwd, file, executable, is_a_shim }
    }

    fn name(&self) -> &str {
        path::name(&self.words[0])
    }
}
