//! What each host loads, as data. docs/audit.md says which rows were observed.

use crate::config::Config;
use crate::{path::Glob, text};
use anyhow::{Context, Result};

pub const SKILL_FOLDERS: [&str; 7] = [
    ".agents/skills",
    ".claude/skills",
    ".codex/skills",
    ".cursor/skills",
    ".gemini/skills",
    ".github/skills",
    ".opencode/skills",
];

#[derive(Debug, Clone, Default)]
pub struct Host {
    pub name: String,
    /// Each of these is loaded if it exists.
    pub files: &'static [&'static str],
    /// The first of these that exists is loaded, if none of `files` does.
    pub fallbacks: &'static [&'static str],
    /// Loaded as well, whatever else exists.
    pub also: Vec<Glob>,
    /// Names that are loaded from a subfolder once the agent works in it.
    pub nested: &'static [&'static str],
    pub rules: &'static [Rules],
    pub skills: &'static [&'static str],
    /// How many levels of `@import` it follows.
    pub import_depth: usize,
    /// The most bytes that it takes from the files between the root and the working folder.
    pub cap: Option<u64>,
    /// Settings that name more files: the file, a JSON pointer, and whether they replace `files`.
    pub setting: &'static [(&'static str, &'static str, bool)],
    /// Its other files, which change how it behaves without being loaded as text.
    pub settings: &'static [&'static str],
    /// A TOML file, and the key in it that changes `cap`.
    pub cap_setting: Option<(&'static str, &'static str)>,
    /// Those of its settings in which a repository can deny it tools.
    pub permissions: &'static [&'static str],
    /// Those in which a repository declares MCP servers.
    pub mcp: &'static [&'static str],
    /// The user's own instructions, from their home folder.
    pub personal: &'static [&'static str],
    /// The variable that moves its folder out of the user's home.
    pub home_variable: Option<&'static str>,
    pub skill_listing: SkillListing,
}

/// What a host tells its model of each skill, besides the name.
#[derive(Debug, Clone, Copy, Default)]
pub enum SkillListing {
    #[default]
    Description,
    Path,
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
    /// If `applyTo` takes in every file, and `excludeAgent` does not name this agent.
    AppliedToAll { agent: &'static str },
    /// If `alwaysApply` is true.
    Flagged,
}

const CLAUDE_RULES: Rules =
    Rules { folder: ".claude/rules", suffix: ".md", always: Always::WithoutPaths };

const fn copilot_rules(agent: &'static str) -> Rules {
    Rules {
        folder: ".github/instructions",
        suffix: ".instructions.md",
        always: Always::AppliedToAll { agent },
    }
}

impl Host {
    fn called(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn built_in() -> Vec<Self> {
        let glob = |text: &str| Glob::try_from(text.to_owned()).expect("a plain path");
        vec![
            Self {
                files: &["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"],
                fallbacks: &["AGENTS.md"],
                nested: &["CLAUDE.md", "CLAUDE.local.md", "AGENTS.md"],
                rules: &[CLAUDE_RULES],
                skills: &[".claude/skills"],
                import_depth: 4,
                settings: &[".claude", ".mcp.json"],
                permissions: &[".claude/settings.json", ".claude/settings.local.json"],
                mcp: &[".mcp.json"],
                personal: &["CLAUDE.md", "AGENTS.md", ".claude/CLAUDE.md"],
                home_variable: Some("CLAUDE_CONFIG_DIR"),
                ..Self::called("claude")
            },
            Self {
                fallbacks: &["AGENTS.override.md", "AGENTS.md"],
                nested: &["AGENTS.override.md", "AGENTS.md"],
                skills: &[".agents/skills", ".codex/skills"],
                cap: Some(32 * 1024),
                settings: &[".codex"],
                cap_setting: Some((".codex/config.toml", "project_doc_max_bytes")),
                personal: &[".codex/AGENTS.md"],
                home_variable: Some("CODEX_HOME"),
                skill_listing: SkillListing::Path,
                ..Self::called("codex")
            },
            Self {
                files: &["GEMINI.md"],
                nested: &["GEMINI.md"],
                skills: &[".agents/skills", ".gemini/skills"],
                import_depth: 5,
                setting: &[
                    (".gemini/settings.json", "/context/fileName", true),
                    (".gemini/settings.json", "/contextFileName", true),
                ],
                settings: &[".gemini"],
                permissions: &[".gemini/settings.json"],
                mcp: &[".gemini/settings.json"],
                personal: &[".gemini/GEMINI.md"],
                home_variable: Some("GEMINI_CLI_HOME"),
                ..Self::called("gemini")
            },
            Self {
                fallbacks: &["AGENTS.md", "CLAUDE.md"],
                nested: &["AGENTS.md", "CLAUDE.md"],
                skills: &[".agents/skills", ".claude/skills", ".opencode/skills"],
                setting: &[
                    ("opencode.json", "/instructions", false),
                    ("opencode.jsonc", "/instructions", false),
                ],
                settings: &[".opencode", "opencode.json", "opencode.jsonc"],
                permissions: &["opencode.json", "opencode.jsonc", ".opencode/opencode.json"],
                mcp: &["opencode.json", "opencode.jsonc"],
                personal: &[".config/opencode/AGENTS.md"],
                ..Self::called("opencode")
            },
            Self {
                files: &["AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md"],
                nested: &["AGENTS.md", "CLAUDE.md", "GEMINI.md"],
                rules: const { &[CLAUDE_RULES, copilot_rules("coding-agent")] },
                skills: &[".agents/skills", ".claude/skills", ".github/skills"],
                import_depth: 8,
                settings: &[
                    ".github/agents",
                    ".github/hooks",
                    ".github/prompts",
                    ".github/copilot",
                    ".github/mcp.json",
                    ".mcp.json",
                ],
                mcp: &[".mcp.json", ".github/mcp.json"],
                personal: &[".copilot/copilot-instructions.md"],
                home_variable: Some("COPILOT_HOME"),
                ..Self::called("copilot")
            },
            Self {
                files: &[
                    ".github/copilot-instructions.md",
                    "AGENTS.md",
                    "CLAUDE.md",
                    "GEMINI.md",
                    "REVIEW.md",
                ],
                rules: const { &[copilot_rules("code-review")] },
                ..Self::called("copilot-review")
            },
            Self {
                files: &["AGENTS.md", ".cursorrules"],
                nested: &["AGENTS.md"],
                rules: &[Rules {
                    folder: ".cursor/rules",
                    suffix: ".mdc",
                    always: Always::Flagged,
                }],
                skills: &[".agents/skills", ".cursor/skills"],
                settings: &[".cursor"],
                ..Self::called("cursor")
            },
            Self {
                fallbacks: &[
                    ".hermes.md",
                    "HERMES.md",
                    "AGENTS.override.md",
                    "AGENTS.md",
                    "CLAUDE.md",
                    ".cursorrules",
                ],
                also: vec![glob("SOUL.md")],
                ..Self::called("hermes")
            },
        ]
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

    /// What `api` and `command` providers load unless they name a host.
    pub fn generic() -> Self {
        Self {
            fallbacks: &["AGENTS.md", "CLAUDE.md"],
            nested: &["AGENTS.md", "CLAUDE.md"],
            skills: &SKILL_FOLDERS,
            import_depth: 5,
            ..Self::called("default")
        }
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
}
