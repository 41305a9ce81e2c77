//! Which version of the instructions each session had, and what that version offered it.

use crate::commands::audit::router::routed_from;
use crate::model::config::EvalFolder;
use crate::model::instructions::{Host, Instructions, Revision};
use crate::sample::provider::agent::logs::{Session, Writer};
use crate::support::git::{self, Repo};
use crate::support::{path, text};
use anyhow::Result;
use indexmap::IndexMap;
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

const WRITERS: [Writer; 3] = [Writer::Claude, Writer::Codex, Writer::Copilot];

/// What one agent had at one version.
#[derive(Debug, Default)]
pub struct Offer {
    /// The size of what it always loaded.
    pub bytes: u64,
    /// The size of each document that this routes straight to.
    pub documents: BTreeMap<String, u64>,
    /// The file and size of each skill, by its name.
    pub skills: BTreeMap<String, (String, u64)>,
    /// The name that a skill gives itself in its front matter, with its file.
    titles: Vec<(String, String)>,
}

/// Every document and skill that any agent had at any version.
#[derive(Debug, Default)]
pub struct Catalog {
    pub files: BTreeSet<String>,
    /// The files of the skills that go by each name.
    pub skills: BTreeMap<String, BTreeSet<String>>,
}

impl Catalog {
    pub fn of(versions: &[Version]) -> Self {
        let mut catalog = Self::default();
        for offer in versions.iter().flat_map(|version| version.offers.values()) {
            catalog.files.extend(offer.documents.keys().cloned());
            let names = offer.skills.iter().map(|(name, (file, _))| (name, file));
            for (name, file) in names.chain(offer.titles.iter().map(|(name, file)| (name, file))) {
                catalog.files.insert(file.clone());
                catalog.skills.entry(name.clone()).or_default().insert(file.clone());
            }
        }
        catalog
    }
}

/// Commits share a version while the always-loaded text is the same, and the same documents and skills exist.
#[derive(Debug)]
pub struct Version {
    /// The oldest that a session had, with its time in seconds. Nothing before the first commit.
    pub commit: Option<(String, i64)>,
    pub offers: BTreeMap<Writer, Offer>,
    /// The folders that git tracks, with those above them, and the files at the root.
    pub places: HashSet<String>,
}

impl Version {
    /// False for what was surely scratch or a build's output.
    pub fn may_track(&self, place: &str) -> bool {
        let is_a_nested_file = place.contains('/') && !path::extension(place).is_empty();
        path::is_glob(place)
            || self.places.contains(if is_a_nested_file { path::parent(place) } else { place })
    }
}

pub struct Placement {
    /// Oldest first.
    pub versions: Vec<Version>,
    /// For each session, its version's position. Nothing if it is older than a shallow clone's history.
    pub of_sessions: Vec<Option<usize>>,
}

/// Newest first, each with its time.
fn log(
    mut git: std::process::Command,
    arguments: &[&str],
    input: &str,
) -> Result<Vec<(String, i64)>> {
    git.args(["log", "--no-show-signature", "--no-follow", "--format=%H %ct"]).args(arguments);
    let listing = text::lossy(&git::output(&mut git, input.as_bytes())?);
    let commit = |line: &str| {
        line.split_once(' ').and_then(|(id, time)| Some((id.into(), time.parse().ok()?)))
    };
    Ok(listing.lines().filter_map(commit).collect())
}

/// In seconds. A log that gives no time has its file's.
fn start_of(session: &Session) -> i64 {
    let modified =
        || jiff::Timestamp::try_from(session.file.metadata().ok()?.modified().ok()?).ok();
    session
        .heading
        .started
        .map_or_else(|| modified().map_or(i64::MAX, |it| it.as_second()), |it| it / 1000)
}

pub fn place(repo: &Repo, folder: &EvalFolder, sessions: &[Session]) -> Result<Placement> {
    let hosts = Host::all(&folder.config);
    if repo.try_commit("HEAD").is_none() {
        let versions = vec![open(repo, &Revision::WorkingTree, &hosts)?.1];
        return Ok(Placement { versions, of_sessions: vec![Some(0); sessions.len()] });
    }
    let recorded = sessions.iter().filter_map(|session| session.heading.commit.as_ref());
    let recorded: BTreeSet<&String> = recorded
        .filter(|id| id.len() >= 40 && id.bytes().all(|it| it.is_ascii_hexdigit()))
        .collect();
    let tips: String = recorded.iter().map(|id| format!("{id}\n")).collect();
    let history =
        log(repo.git(), &["--date-order", "--ignore-missing", "--stdin", "HEAD", "--"], &tips)?;
    let ages: HashMap<&str, usize> =
        history.iter().enumerate().map(|(age, (id, _))| (&**id, age)).collect();

    let recorded_age = |session: &Session| ages.get(session.heading.commit.as_deref()?).copied();
    let mut branch = Vec::new();
    if sessions.iter().any(|session| recorded_age(session).is_none()) {
        branch = log(repo.git(), &["--first-parent", "HEAD", "--"], "")?;
    }
    // An age past the history's end stands for the time before any instructions.
    let before_all = (!repo.is_shallow()).then_some(history.len());
    let age_of = |session: &Session| {
        let start = start_of(session);
        let by_time = || branch.iter().find(|(_, time)| *time <= start).map(|(id, _)| ages[&**id]);
        recorded_age(session).or_else(by_time).or(before_all)
    };
    let of_sessions: Vec<Option<usize>> = sessions.iter().map(age_of).collect();

    let mut used: Vec<usize> =
        of_sessions.iter().flatten().copied().collect::<BTreeSet<_>>().into_iter().collect();
    used.reverse();
    let revision = |age: usize| {
        history.get(age).map_or(Revision::None, |(id, _)| Revision::Commit(id.clone()))
    };
    let opened: Vec<_> =
        used.par_iter().map(|age| open(repo, &revision(*age), &hosts)).collect::<Result<_>>()?;
    let mut versions = IndexMap::new();
    let mut positions = HashMap::new();
    for (age, (digest, version)) in used.into_iter().zip(opened) {
        let entry = versions.entry(digest);
        positions.insert(age, entry.index());
        entry.or_insert(Version { commit: history.get(age).cloned(), ..version });
    }
    Ok(Placement {
        versions: versions.into_values().collect(),
        of_sessions: of_sessions.into_iter().map(|age| Some(positions[&age?])).collect(),
    })
}

/// With what tells it from other versions.
fn open(repo: &Repo, revision: &Revision, hosts: &[Host]) -> Result<(String, Version)> {
    let view = Instructions::new(revision.tree(repo)?);
    let mut identity = String::new();
    let mut offers = BTreeMap::new();
    for writer in WRITERS {
        let Some(host) = hosts.iter().find(|host| host.name == text::word(&writer)) else {
            continue;
        };
        let loading = view.load(host)?;
        let mut offer = Offer {
            bytes: loading.bytes().min(view.cap(host).unwrap_or(u64::MAX)),
            ..Offer::default()
        };
        for skill in &loading.skills {
            offer
                .skills
                .insert(skill.name.clone(), (skill.file.path.clone(), skill.file.document.bytes));
            let title = skill.file.document.setting("name");
            offer.titles.extend(title.map(|title| (title.to_owned(), skill.file.path.clone())));
        }
        for file in routed_from(&view, &loading.always) {
            if offer.skills.values().all(|(skill, _)| *skill != file.path) {
                offer.documents.insert(file.path, file.document.bytes);
            }
        }
        identity.extend(loading.always.iter().map(|file| format!("{}\0", file.text())));
        identity += &format!("{:?}{:?}", offer.documents.keys(), offer.skills.keys());
        offers.insert(writer, offer);
    }
    let at_the_root = view.tree.entries.keys().filter(|file| !file.contains('/'));
    let places = view
        .tree
        .folders()
        .into_iter()
        .chain(at_the_root.map(String::as_str))
        .map(Into::into)
        .collect();
    Ok((text::digest(identity), Version { commit: None, offers, places }))
}
