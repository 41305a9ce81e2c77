//! Works out where the repository lay in a session, whichever machine and checkout its log came from.

use crate::model::shell::git::{self as git_call, Git};
use crate::model::shell::{self, UNKNOWN};
use crate::model::transcript::{Act, Roots, Transcript};
use crate::sample::provider::agent::logs::Heading;
use crate::support::git::{self, Tree};
use crate::support::path::{self, is_within};
use crate::support::text::static_regex;
use std::collections::BTreeSet;

/// Where Claude Code makes its worktrees.
const WORKTREES: &str = "/.claude/worktrees/";

/// What this machine knows of the repository. Logs can be counted outside one too.
#[derive(Default)]
pub struct Repository<'a> {
    pub files: Option<&'a Tree>,
    folders: BTreeSet<&'a str>,
    /// Its checkouts on this machine.
    pub checkouts: BTreeSet<String>,
}

/// Where the repository lay in one session.
pub struct Rooting {
    pub likeliest: Roots,
    /// The other layouts that the log allows, each with the doubt that it stands for.
    pub others: Vec<(String, Roots)>,
}

/// The absolute paths that a session named.
#[derive(Default)]
struct Named {
    paths: BTreeSet<String>,
    /// The folders of the worktrees that it added.
    worktrees: BTreeSet<String>,
}

impl<'a> Repository<'a> {
    pub fn new(files: Option<&'a Tree>) -> Self {
        let Some(tree) = files else { return Self::default() };
        // If git cannot list the worktrees, each is found as a folder that may be a checkout.
        let listing = git::line(tree.repo.git().args(["worktree", "list", "--porcelain"]));
        let listing = listing.unwrap_or_default();
        let worktrees = listing.lines().filter_map(|line| line.strip_prefix("worktree "));
        let checkouts =
            worktrees.map(String::from).chain([tree.repo.root.display().to_string()]).collect();
        Self { files, folders: tree.folders(), checkouts }
    }

    /// The transcript's paths must be absolute. Where the log does not say in which folder the
    /// session ran, they cannot be placed, and the transcript gets a gap.
    pub fn find(&self, heading: &Heading, transcript: &mut Transcript) -> Rooting {
        let named = Named::in_events(transcript);
        let cwd = path::resolve("", &heading.cwd);
        if cwd.len() <= 1 {
            if named.paths.iter().any(|name| !is_within(name, "/dev")) {
                transcript.gap = Some("its log does not say where the repository lay".into());
            }
            return Rooting { likeliest: Roots::default(), others: Vec::new() };
        }
        let candidates = match &heading.root {
            Some(recorded) => vec![path::resolve("", recorded)],
            None => self.possible_roots(&cwd, &named),
        };
        let main = &*candidates[0];
        let mut known: Vec<&str> =
            self.checkouts.iter().chain(&named.worktrees).map(|it| &**it).collect();
        known.extend(main.split_once(WORKTREES).map(|(outer, _)| outer));

        let mut others = Vec::new();
        for root in &candidates[1..] {
            others.push((format!("the repository's root may be {root}"), roots(root, &known)));
        }
        for folder in self.possible_checkouts(main, &known, &named) {
            let doubt = format!("{folder} may be another checkout of the repository");
            others.push((doubt, roots(main, &[&known[..], &[folder]].concat())));
        }
        Rooting { likeliest: roots(main, &known), others }
    }

    fn has_file(&self, name: &str) -> bool {
        self.files.is_some_and(|files| files.entries.contains_key(name))
    }

    /// The folders that may be the root of a session which began in `cwd`. There is at least one,
    /// and the likeliest comes first.
    fn possible_roots(&self, cwd: &str, named: &Named) -> Vec<String> {
        let leads_to_cwd = |root: &str| {
            root == cwd || path::below(root, cwd).is_some_and(|rest| self.folders.contains(rest))
        };
        let is_known = |root: &str| {
            self.checkouts.contains(root) || format!("{}/", path::parent(root)).ends_with(WORKTREES)
        };
        let folders = || path::steps(cwd).rev();
        if let Some(root) = folders().find(|root| is_known(root) && leads_to_cwd(root)) {
            return vec![root.into()];
        }
        // Each named path that is one of the repository's files is a vote for the folder above it.
        let votes = |root: &str| {
            let inside = named.paths.iter().filter_map(|name| path::below(root, name));
            inside.filter(|name| self.has_file(name)).count()
        };
        let most = folders().map(votes).max().unwrap_or(0);
        let mut best: Vec<&str> = folders()
            .filter(|root| {
                votes(root) == most && (most > 0 || leads_to_cwd(root) || is_known(root))
            })
            .collect();
        best.sort_by_key(|root| !is_known(root));
        if !best.iter().any(|root| leads_to_cwd(root) || is_known(root)) {
            best.push(cwd);
        }
        best.into_iter().map(Into::into).collect()
    }

    /// The other folders in which the session named a path that the repository could have.
    fn possible_checkouts<'n>(
        &self,
        main: &str,
        known: &[&str],
        named: &'n Named,
    ) -> BTreeSet<&'n str> {
        let mut found = BTreeSet::new();
        for name in &named.paths {
            let inside = path::below(main, name);
            let is_explained = match inside {
                Some(own) => self.has_file(own) || self.folders.contains(path::parent(own)),
                None => false,
            };
            let is_in_a_known_one =
                known.iter().any(|root| !is_within(main, root) && is_within(name, root));
            if is_explained || is_in_a_known_one || name.contains(WORKTREES) && inside.is_some() {
                continue;
            }
            let fits = |rest: &str| match inside {
                // A new folder in the repository may well have a README.md of its own.
                Some(_) => rest.contains('/') && self.has_file(rest),
                None => {
                    self.has_file(rest)
                        || rest.contains('/') && self.folders.contains(path::parent(rest))
                }
            };
            let mut folders = path::steps(path::parent(name)).filter(|it| !is_within(main, it));
            found.extend(folders.find(|folder| fits(&name[folder.len() + 1..])));
        }
        found.retain(|folder| !known.contains(folder));
        found
    }
}

impl Named {
    fn in_events(transcript: &Transcript) -> Self {
        let mut named = Self::default();
        // A host also hands over the instructions of the folders above the repository.
        for event in transcript.events.iter().filter(|event| !event.is_given()) {
            match &event.act {
                Act::Read { path, .. } | Act::Edit { path, .. } | Act::Delete(path) => {
                    named.paths.insert(path.clone());
                }
                Act::Run { command, cwd, exit, .. } => {
                    let script = shell::parse(command, cwd.as_deref().unwrap_or(""), *exit);
                    script.calls.iter().for_each(|call| named.add_call(call));
                }
                _ => {}
            }
        }
        named.paths.retain(|name| name.starts_with(['/', '~']));
        named
    }

    fn add_call(&mut self, call: &shell::Call) {
        for word in call.arguments().iter().chain(&call.inputs).chain(&call.outputs) {
            if !word.starts_with('-') && !word.contains([UNKNOWN, '\n']) && !word.contains("://") {
                self.paths.insert(path::resolve(&call.cwd, word));
            }
        }
        if let Some((_, Git::Worktree { folder, .. })) = git_call::read(call)
            && !path::is_inside(&folder)
        {
            self.worktrees.insert(folder);
        }
    }
}

fn roots(main: &str, others: &[&str]) -> Roots {
    static_regex!(HOME, r"^(/Users/[^/]+|/home/[^/]+|/root)/");
    let home = HOME.find(main).map(|home| home.as_str());
    let mut roots = Roots::default();
    for root in [main].iter().chain(others.iter().filter(|other| **other != main)) {
        let from_home = home.and_then(|home| root.strip_prefix(home)).map(|it| format!("~/{it}"));
        roots.add([root.to_string()].into_iter().chain(from_home));
    }
    roots
}

/// Resolves each relative path against the folder in which the session began.
pub fn make_absolute(transcript: &mut Transcript, heading: &Heading) {
    if heading.cwd.contains('\\') {
        transcript.gap = Some("it ran on Windows, whose commands cannot be followed".into());
    }
    for event in &mut transcript.events {
        event.act.resolve_in(&heading.cwd);
    }
}

/// Moves the files that events name into the repository. A command and its folder stay as they
/// were logged, since the scorer moves a command's words once it has parsed them.
pub fn move_into(roots: Roots, transcript: &mut Transcript) {
    for event in &mut transcript.events {
        if !matches!(event.act, Act::Run { .. })
            && let Some(place) = event.act.place_mut()
        {
            *place = roots.moved(place);
        }
    }
    transcript.roots = roots;
}
