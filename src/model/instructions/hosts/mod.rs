//! The terms in which a host's rules for loading instructions are stated. `table.rs` states them.

mod table;

use crate::model::config::Config;
use crate::support::{path::Glob, text};
use anyhow::{Context, Result};

/// Every folder in which some host looks for skills. A skill's canonical copy is in the first that has it.
pub const SKILL_FOLDERS: [&str; 9] = [
    ".agents/skills",
    ".claude/skills",
    ".codex/skills",
    ".cursor/skills",
    ".gemini/skills",
    ".github/skills",
    ".opencode/skills",
    ".opencode/skill",
    ".qwen/skills",
];

#[derive(Debug, Clone, Default)]
pub struct Host {
    pub name: String,
    /// Each of these is loaded if it exists.
    pub files: &'static [&'static str],
    /// If none of `files` exists, the first group of these that has any is loaded. Some are globs.
    pub fallbacks: &'static [&'static [&'static str]],
    /// Loaded as well, whatever else exists.
    pub also: Vec<Glob>,
    /// Names that are loaded from a subfolder once the agent works in it.
    pub nested: &'static [&'static str],
    pub rules: &'static [Rules],
    pub skills: Skills,
    /// Folders of prompts that are called as `/name`, as skills are.
    pub commands: &'static [&'static str],
    /// Folders of sub-agents, whose front matter may list `skills` to give them.
    pub sub_agents: &'static [&'static str],

    /// How many levels of `@import` it follows.
    pub import_depth: usize,
    /// It follows no import in a file whose name ends so.
    pub no_imports_in: &'static [&'static str],
    pub trimming: Trimming,
    /// Whether it loads only one of several files with the same text.
    pub drops_copies: bool,
    /// It drops a whole file in which this regex matches.
    pub blocks: Option<&'static str>,
    pub limit: Option<Limit>,

    /// The keys of its settings that change what it loads.
    pub keys: &'static [Key],
    /// Its other files, which change how it behaves without being loaded as text.
    pub settings: &'static [&'static str],
    /// The places in which a repository declares hooks for it.
    pub hooks: &'static [Hooks],
    /// Those of its settings in which a repository can deny it tools.
    pub permissions: &'static [&'static str],
    /// Those in which a repository declares MCP servers.
    pub mcp: &'static [&'static str],
    /// The user's own instructions, from their home folder.
    pub personal: &'static [&'static str],
    /// The variable that moves its folder out of the user's home.
    pub home_variable: Option<&'static str>,
}

/// What a host takes out of a file before its model sees it.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Trimming {
    #[default]
    Nothing,
    /// Front matter, and HTML comments that stand alone.
    Notes,
}

#[derive(Debug, Clone, Copy)]
pub enum Limit {
    /// Of the files between the root and the working folder, together. The rest is lost.
    Bytes(u64),
    /// Of each file, on smaller models. Its middle is lost.
    Characters(usize),
}

/// One key in a JSON or TOML file of the repository.
#[derive(Debug)]
pub struct Key {
    pub files: &'static [&'static str],
    pub pointer: &'static str,
    pub effect: Effect,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Effect {
    /// It lists paths or globs to load as well.
    AddsFiles,
    /// It lists names to load as well, at the root and nested.
    AddsNames,
    /// The same, in place of the usual ones.
    ReplacesNames,
    /// It lists names to try after the last fallback.
    AddsFallbacks,
    /// It lists globs of files not to load.
    Excludes,
    /// It is the number of `Limit::Bytes`.
    SetsLimit,
}

/// One way in which a repository declares hooks. Each path is a file, or a folder of such files.
#[derive(Debug)]
pub enum Hooks {
    /// Commands under the key `hooks` of JSON or TOML settings.
    InSettings(&'static [&'static str]),
    /// Commands under the key `hooks` of a Markdown file's front matter.
    InFrontMatter(&'static [&'static str]),
    /// Modules that the host imports because of where they lie.
    Modules(&'static [&'static str]),
    /// Modules that the key `plugin` of its settings lists, by their paths from that file.
    ListedModules(&'static [&'static str]),
}

/// A folder of rules, each of which says in its front matter when it applies.
#[derive(Debug)]
pub struct Rules {
    pub folder: &'static str,
    pub suffix: &'static str,
    pub always: Always,
}

#[derive(Debug)]
pub enum Always {
    /// Unless it has `paths`.
    WithoutPaths,
    /// If `applyTo` takes in every file, and `excludeAgent` has none of this agent's names.
    AppliedToAll { agent: &'static [&'static str] },
    /// If `alwaysApply` is true.
    Flagged,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Skills {
    pub folders: &'static [&'static str],
    pub depth: Depth,
    /// The skills that it finds and does not tell its model of.
    pub unlisted: &'static [Unlisted],
    pub listing: Listing,
}

/// Where below one of its folders a host finds a SKILL.md.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Depth {
    OneFolder,
    /// At any depth, but not inside another skill.
    #[default]
    Outermost,
    Any,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Unlisted {
    /// It sets `disable-model-invocation: true`.
    ForUsersOnly,
    WithoutDescription,
    /// Its SKILL.md is itself a symbolic link.
    LinkedFile,
}

/// What a host tells its model of each skill, besides the name.
#[derive(Debug, Clone, Copy, Default)]
pub enum Listing {
    #[default]
    Description,
    Path,
}

impl Host {
    fn called(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// The built-in hosts, then the user's.
    pub fn all(config: &Config) -> Vec<Self> {
        let mut hosts = Self::built_in();
        hosts.retain(|host| !config.hosts.contains_key(&host.name));
        hosts.extend(config.hosts.iter().map(|(name, files)| Self {
            also: files.to_vec(),
            import_depth: 5,
            ..Self::called(name)
        }));
        hosts
    }

    /// A role prompt with its imports, in place of what `host` always loads.
    pub fn of_file(file: String, host: &Self) -> Result<Self, String> {
        Ok(Self {
            also: vec![file.try_into()?],
            import_depth: 5,
            skills: host.skills,
            ..Self::called("role")
        })
    }

    pub fn named(config: &Config, name: &str) -> Result<Self> {
        let hosts = Self::all(config);
        let fix = || text::suggest(name, hosts.iter().map(|host| host.name.as_str()));
        let host = hosts.iter().find(|host| host.name == name).cloned();
        host.with_context(|| format!("unknown host `{name}`; {}", fix()))
    }

    /// The paths that it looks for at the root.
    pub fn root_files(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.files.iter().chain(self.fallbacks.iter().copied().flatten()).copied()
    }
}
