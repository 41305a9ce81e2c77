//! Tells the files that are installed with a program from those that merely lie near it.
//!
//! The folder above a `bin` is its prefix. It may hold one toolchain, as `jdk-21` does. It may also hold
//! all of the user's projects, as `~/code` does. So a file beside `bin` is shown only on some evidence.

use super::{data_home, entries, home, name};
use regex::Regex;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// A toolchain that is known by its files.
struct Layout {
    /// The prefix holds all of these.
    marks: &'static [&'static str],
    parts: &'static str,
}

const GO_PARTS: &str = "pkg src lib api misc go.env VERSION";
const LAYOUTS: [Layout; 8] = [
    Layout { marks: &["pyvenv.cfg"], parts: "pyvenv.cfg lib lib64 include share" },
    Layout { marks: &["bin/go", "pkg/tool"], parts: GO_PARTS },
    Layout { marks: &["bin/go", "src/runtime"], parts: GO_PARTS },
    Layout { marks: &["bin/java", "release"], parts: "release lib conf include jmods jre" },
    // Maven's conf/settings.xml may hold passwords.
    Layout { marks: &["bin/m2.conf"], parts: "boot lib conf/logging conf/toolchains.xml" },
    Layout {
        marks: &["dotnet", "host/fxr"],
        parts: "dotnet host sdk sdk-manifests shared packs templates",
    },
    Layout {
        marks: &["Cellar"],
        parts: "Cellar opt lib libexec include share etc/ca-certificates etc/openssl@3",
    },
    Layout {
        marks: &["codex-package.json"],
        parts: "codex-package.json codex-path codex-resources",
    },
];

/// A conda environment holds nothing but its packages' files, and these.
const NO_PART_OF_CONDA: [&str; 6] = ["envs", "pkgs", "conda-bld", "conda-meta", "etc", "var"];
/// These are shown where a prefix holds a single tool.
const PARTS_OF_ONE_TOOL: &str = "lib lib64 libexec include share package.json node_modules dist";
/// People keep their projects in folders of these names, which some programs have too.
const WORKPLACES: [&str; 7] = ["code", "dev", "local", "projects", "src", "tools", "work"];
/// Where tools share a prefix, each has its own entries in these folders.
const SHARED_FOLDERS: [&str; 5] = ["lib", "lib64", "libexec", "include", "share"];
/// These entries hold a language's packages, whichever program needs them.
const RUNTIMES: [&str; 7] =
    ["python2.", "python3.", "perl5", "node_modules", "rustlib", "git-core", "pkgconfig"];
/// A folder with more libraries than this holds no projects, and mounting each would slow every start.
const MOST_SEPARATE_LIBRARIES: usize = 100;

static VERSION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[0-9]\.[0-9]").expect("it is valid"));

/// The prefix of a folder of programs.
pub fn prefix_of(dir: &Path) -> Option<&Path> {
    dir.parent().filter(|_| dir.ends_with("bin"))
}

/// The files and folders beside a prefix's `bin` that belong to the programs in it. Some may not exist.
pub fn parts(prefix: &Path) -> Vec<PathBuf> {
    if is_or_holds_the_home(prefix) {
        return Vec::new();
    }
    if prefix.join("conda-meta").is_dir() {
        let mut parts = entries(prefix);
        parts.retain(|it| !name(it).starts_with('.') && !NO_PART_OF_CONDA.contains(&name(it)));
        return parts;
    }
    let programs = entries(&prefix.join("bin"));
    let programs: BTreeSet<&str> = programs.iter().map(|file| unversioned(name(file))).collect();
    let layout = LAYOUTS.iter().find(|it| it.marks.iter().all(|mark| prefix.join(mark).exists()));
    let mut parts: Vec<PathBuf> = match layout {
        Some(layout) => layout.parts.split(' ').map(|part| prefix.join(part)).collect(),
        None if holds_one_tool(prefix, &programs) => {
            PARTS_OF_ONE_TOOL.split(' ').map(|part| prefix.join(part)).collect()
        }
        None => {
            SHARED_FOLDERS.iter().flat_map(|dir| owned_in(&prefix.join(dir), &programs)).collect()
        }
    };
    // A release keeps its defaults in `conf`, where a project may keep passwords.
    if layout.is_none() && VERSION.is_match(name(prefix)) {
        parts.push(prefix.join("conf"));
    }
    parts.retain(|part| !is_the_users_data(part));
    parts
}

pub fn is_or_holds_the_home(dir: &Path) -> bool {
    home().canonicalize().unwrap_or_else(|_| home()).starts_with(dir)
}

/// Whether a path is `~/.local/share`, or one program's folder in it. Those hold logins.
pub fn is_the_users_data(path: &Path) -> bool {
    path.ancestors().take(2).any(|dir| dir.ends_with(".local/share") || dir == data_home())
}

/// Whether a folder is named for a release, or for one of its programs.
fn holds_one_tool(dir: &Path, programs: &BTreeSet<&str>) -> bool {
    let own = unversioned(name(dir).trim_start_matches('.'));
    VERSION.is_match(name(dir))
        || dir.parent() == Some(Path::new("/opt"))
        || programs.contains(own) && !WORKPLACES.contains(&own)
}

/// The entries of a shared folder that are compiled libraries, or are named for a program or a language.
fn owned_in(dir: &Path, programs: &BTreeSet<&str>) -> Vec<PathBuf> {
    let mut owned = entries(dir);
    if owned.iter().filter(|file| is_a_library(file)).count() > MOST_SEPARATE_LIBRARIES {
        return vec![dir.to_owned()];
    }
    owned.retain(|entry| {
        let is_a_runtime = RUNTIMES.iter().any(|start| name(entry).starts_with(start));
        is_a_library(entry) || is_a_runtime || programs.contains(unversioned(name(entry)))
    });
    owned
}

fn is_a_library(file: &Path) -> bool {
    let name = unversioned(name(file));
    [".so", ".dylib", ".a", ".jar"].iter().any(|end| name.ends_with(end)) && file.is_file()
}

/// A name without the version at its end, as `python` is of `python3.12`. A bare version stays whole.
fn unversioned(name: &str) -> &str {
    match name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.' || c == '-') {
        "" => name,
        rest => rest,
    }
}

/// The `lib` of a program that is unpacked with no `bin`, as Zig is.
pub fn beside_a_lone_program(program: &Path) -> Option<PathBuf> {
    let dir = program.parent()?;
    let programs = BTreeSet::from([unversioned(name(program))]);
    (holds_one_tool(dir, &programs) && !is_or_holds_the_home(dir)).then(|| dir.join("lib"))
}

/// The folder that holds a Node.js program with all the packages that it depends on.
pub fn node_packages(program: &Path) -> Option<&Path> {
    let modules = program.ancestors().filter(|dir| dir.ends_with("node_modules")).last()?;
    // pnpm gives each package a `node_modules` of its own, whose links lead to its neighbours.
    let is_pnpms = |dir: &&Path| {
        let is_in_a_store =
            dir.ancestors().nth(2).is_some_and(|store| name(store).contains("store"));
        dir.ends_with(".pnpm") || dir.ends_with("links") && is_in_a_store
    };
    Some(modules.ancestors().find(is_pnpms).unwrap_or(modules))
}

/// The prefix of the Python that a virtual environment was made from.
pub fn base_of_a_virtual_environment(prefix: &Path) -> Option<PathBuf> {
    let settings = std::fs::read_to_string(prefix.join("pyvenv.cfg")).ok()?;
    let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
    let (_, bin) = pairs.find(|(key, _)| key.trim() == "home")?;
    prefix_of(Path::new(bin.trim())).map(Path::to_owned)
}
