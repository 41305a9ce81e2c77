//! The eval folder and its `prunecheck.yaml`.

mod ignore;
mod provider;
mod record;
mod setup;
mod written_provider;

pub use ignore::{AuditRule, Ignore};
pub use provider::{
    AgentConfig, AgentKind, Api, ApiConfig, CommandConfig, Home, OutputKind, ProviderConfig,
    ProviderKind,
};
pub use record::ProviderRecord;
pub use setup::RepositorySetup;

use crate::support::path::{self, Glob};
use crate::support::text;
use crate::support::yaml::{Many, Source};
use anyhow::{Context, Result, bail};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use std::path::{Path, PathBuf};
use written_provider::WrittenProvider;

pub const FILE: &str = "prunecheck.yaml";
pub const HIDDEN_FOLDER: &str = ".prunecheck";

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "settings, such as `provider: claude`")]
pub struct Config {
    /// The provider used when `--provider` is not given.
    pub provider: Option<String>,
    /// The provider that decides `judge` checks.
    pub judge: Option<String>,
    pub providers: IndexMap<String, WrittenProvider>,
    /// A shell command that installs the dependencies, once for all tasks.
    pub setup: Option<String>,
    /// The sample's own folders to put on PATH, such as `.venv/bin` or `~/.local/bin`.
    pub path: Many<String>,
    /// Files added to the instruction set that is discovered.
    pub instructions: Many<Glob>,
    /// Your own hosts, each with the files that it always loads.
    pub hosts: IndexMap<String, Many<Glob>>,
    /// The most bytes allowed, by file or by host.
    pub budgets: IndexMap<String, u64>,
    /// Files that `audit --base` does not allow a change to.
    pub protect: Many<Glob>,
    /// Sentences that a file must keep word for word.
    pub pins: IndexMap<String, Many<String>>,
    /// Front-matter settings that each named skill must keep.
    pub skills: IndexMap<String, IndexMap<String, serde_json::Value>>,
    /// Audit findings to leave out.
    pub ignore: Vec<Ignore>,
    pub sandbox: SandboxConfig,
}

#[derive(Debug, Default, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxConfig {
    /// More folders that sandboxed commands may read, such as a toolchain's.
    pub read: Many<String>,
    /// More environment variables that they may see.
    pub env: Many<String>,
    /// Addresses on your machine that they may reach, each as HOST:PORT.
    pub connect: Many<String>,
    pub network: Network,
    /// False to know an agent's commands from their text alone.
    pub witness: Option<bool>,
}

impl SandboxConfig {
    /// A name for what these settings let a sample see. The order of a list makes no difference.
    fn digest(&self) -> String {
        let lists = [&self.read, &self.env, &self.connect];
        let lists = lists.map(|list| list.iter().collect::<std::collections::BTreeSet<_>>());
        let settings = (lists, self.network == Network::Shared, self.witness != Some(false));
        crate::support::text::digest(serde_json::json!(settings).to_string())
    }
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Network {
    /// Each sample has its own loopback, and reaches the internet through a proxy.
    #[default]
    Own,
    /// Samples use your machine's network as it is.
    Shared,
}

/// The folder that holds `prunecheck.yaml`, with `packs/`, `fixtures/` and `reports/` beside it.
#[derive(Debug)]
pub struct EvalFolder {
    /// The repository's root.
    pub root: PathBuf,
    /// This folder, from the root.
    pub prefix: String,
    pub config: Config,
    pub source: Source,
}

impl EvalFolder {
    /// Looks in `start` and the folders above it, as far as the repository's root.
    pub fn find(start: &Path) -> Result<Option<Self>> {
        let start =
            start.canonicalize().with_context(|| format!("no folder {}", start.display()))?;
        let root = start.ancestors().find(|dir| dir.join(".git").exists());
        for dir in start.ancestors() {
            let places = [dir.join(HIDDEN_FOLDER), dir.to_owned()];
            match places.iter().filter(|place| place.join(FILE).exists()).collect::<Vec<_>>()[..] {
                [place] => return Self::open(root.unwrap_or(dir), place).map(Some),
                [_, _] => bail!("both {FILE} and {HIDDEN_FOLDER}/{FILE} exist; remove one"),
                _ => {}
            }
            if let Some(place) = places.iter().find(|place| place.join("prunecheck.yml").exists()) {
                bail!("rename {} to {FILE}", place.join("prunecheck.yml").display());
            }
            if Some(dir) == root {
                break;
            }
        }
        Ok(None)
    }

    pub fn require(start: &Path) -> Result<Self> {
        Self::find(start)?.with_context(|| format!("found no {FILE}; run `prunecheck init`"))
    }

    /// For commands that need no configuration.
    pub fn find_or_empty(start: &Path, root: &Path) -> Result<Self> {
        Ok(Self::find(start)?.unwrap_or_else(|| Self {
            root: root.to_owned(),
            prefix: HIDDEN_FOLDER.into(),
            config: Config::default(),
            source: Source { name: FILE.into(), text: String::new() },
        }))
    }

    /// The same layout under another root, with no configuration.
    pub fn elsewhere(&self, root: &Path) -> Self {
        let source = Source { name: self.source.name.clone(), text: String::new() };
        Self {
            root: root.to_owned(),
            prefix: self.prefix.clone(),
            config: Config::default(),
            source,
        }
    }

    fn open(root: &Path, dir: &Path) -> Result<Self> {
        let prefix = dir.strip_prefix(root)?.to_string_lossy().into_owned();
        let source = Source::read(&dir.join(FILE), &path::join(&prefix, FILE))?;
        let config = Config::parse(&source)?;
        Ok(Self { root: root.to_owned(), prefix, config, source })
    }

    pub fn setup(&self) -> RepositorySetup {
        self.config.setup_in(&self.source)
    }

    /// A name for what shapes every sample's surroundings: the settings under `sandbox`, and this `setup`.
    pub fn surroundings(&self, setup: &RepositorySetup) -> String {
        let settings = (self.config.sandbox.digest(), &setup.command, &setup.path);
        text::digest(serde_json::json!(settings).to_string())
    }

    /// A path in this folder, from the repository's root.
    pub fn name(&self, inner: &str) -> String {
        path::join(&self.prefix, inner)
    }

    pub fn path(&self, inner: &str) -> PathBuf {
        self.root.join(self.name(inner))
    }

    /// The YAML files below `packs` or `fixtures`, from the repository's root and in order.
    pub fn yaml_files(&self, inner: &str) -> Result<Vec<String>> {
        if !self.path(inner).exists() {
            return Ok(Vec::new());
        }
        let mut names = Vec::new();
        let walk = walkdir::WalkDir::new(self.path(inner)).follow_links(true).sort_by_file_name();
        let visible =
            |entry: &walkdir::DirEntry| !entry.file_name().to_string_lossy().starts_with('.');
        for entry in walk.into_iter().filter_entry(visible) {
            let entry = entry?;
            let name = entry.path().strip_prefix(&self.root)?.to_string_lossy();
            if entry.file_type().is_file() && is_yaml(&name) {
                names.push(name.into_owned());
            }
        }
        Ok(names)
    }

    /// Whether prunecheck loads or writes this file, so that no agent may see it. At the root, the
    /// same three folders may also hold the project's own files.
    pub fn owns(&self, name: &str) -> bool {
        if name.split('/').any(|part| part == HIDDEN_FOLDER) {
            return true;
        }
        let Some(inner) = path::below(&self.prefix, name) else { return false };
        let is_report = || {
            ["md", "json", "csv", "xml", "html", "txt", "patch"].contains(&&*path::extension(inner))
        };
        match inner.split_once('/') {
            Some(("packs" | "fixtures", _)) => is_yaml(inner),
            Some(("reports", rest)) => rest.starts_with("runs/") || is_report(),
            _ => inner == FILE,
        }
    }

    /// The one that the configuration chooses, or its only one.
    pub fn default_provider(&self) -> Option<&str> {
        let only = self.config.providers.keys().next().filter(|_| self.config.providers.len() == 1);
        self.config.provider.as_ref().or(only).map(String::as_str)
    }

    /// The named provider, or the default one.
    pub fn provider(&self, name: Option<&str>) -> Result<(String, ProviderConfig)> {
        let Some(name) = name.or(self.default_provider()) else {
            bail!(
                "no provider is chosen; pass --provider NAME (`simulated` needs no agent) or set `provider:` in {}",
                self.source.name
            );
        };
        Ok((name.to_owned(), self.config.provider_named(name, &self.source)?))
    }
}

fn is_yaml(name: &str) -> bool {
    matches!(&*path::extension(name), "yaml" | "yml")
}

impl Config {
    pub fn parse(source: &Source) -> Result<Self> {
        let config: Self = source.parse::<Option<Self>>()?.unwrap_or_default();
        for name in config.providers.keys() {
            config.provider_named(name, source)?;
        }
        for (key, name) in [("provider", &config.provider), ("judge", &config.judge)] {
            let known = |name: &&String| {
                config.providers.contains_key(*name) || WrittenProvider::built_in(name).is_some()
            };
            if let Some(name) = name.as_ref().filter(|name| !known(name)) {
                return Err(source.error(&[key], &config.unknown_provider(name)));
            }
        }
        if let Some(at) = config.ignore.iter().position(|ignore| ignore.reason.trim().is_empty()) {
            return Err(
                source.error(&["ignore", &at.to_string()], "give a reason for ignoring this")
            );
        }
        config.setup_in(source).validate()?;
        Ok(config)
    }

    /// `source` is the file that this was parsed from.
    pub fn setup_in(&self, source: &Source) -> RepositorySetup {
        let command = self.setup.clone().filter(|command| !command.trim().is_empty());
        RepositorySetup { command, path: self.path.0.clone(), source: source.clone() }
    }

    /// An entry of the file `source`, or a built-in provider.
    fn provider_named(&self, name: &str, source: &Source) -> Result<ProviderConfig> {
        let written = self.providers.get(name).cloned().or_else(|| WrittenProvider::built_in(name));
        let written = written.with_context(|| self.unknown_provider(name))?;
        written
            .validate()
            .map_err(|mistake| source.error(&["providers", name, mistake.key], &mistake.fix))
    }

    /// Whether the default provider, or any entry, is the agent of this name or has its host.
    pub fn uses_host(&self, name: &str) -> bool {
        let mut providers = self.providers.values();
        self.provider.as_deref() == Some(name) || providers.any(|it| it.host() == Some(name))
    }

    fn unknown_provider(&self, name: &str) -> String {
        let known = self
            .providers
            .keys()
            .map(String::as_str)
            .chain(AgentKind::names())
            .chain(["simulated"]);
        format!("unknown provider `{name}`; {}", text::suggest(name, known))
    }
}
