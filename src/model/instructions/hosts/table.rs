//! What each host loads. `tests/agents.sh` holds the first five to their real CLIs, and docs/audit.md
//! says where the others come from.

use super::Effect::*;
use super::Hooks::*;
use super::Unlisted::*;
use super::{Always, Depth, Host, Key, Limit, Listing, Rules, SKILL_FOLDERS, Skills, Trimming};

/// The name of the host that stands for any provider which names none.
const GENERIC: &str = "default";

impl Host {
    pub fn built_in() -> Vec<Self> {
        let clis = [claude(), codex(), gemini(), opencode(), copilot()];
        let others = [copilot_review(), cursor(), hermes(), zed(), cline(), qwen()];
        clis.into_iter().chain(others).collect()
    }

    /// What `api` and `command` providers load unless they name a host.
    pub fn generic() -> Self {
        Self {
            fallbacks: &[&["AGENTS.md"], &["CLAUDE.md"]],
            nested: &["AGENTS.md", "CLAUDE.md"],
            skills: Skills {
                folders: &SKILL_FOLDERS,
                unlisted: &[ForUsersOnly],
                ..Skills::default()
            },
            import_depth: 5,
            ..Self::called(GENERIC)
        }
    }

    pub fn is_generic(&self) -> bool {
        self.name == GENERIC
    }
}

const CLAUDE_SETTINGS: &[&str] = &[".claude/settings.json", ".claude/settings.local.json"];

const CLAUDE_RULES: Rules =
    Rules { folder: ".claude/rules", suffix: ".md", always: Always::WithoutPaths };

const fn copilot_rules(agent: &'static [&'static str]) -> Rules {
    Rules {
        folder: ".github/instructions",
        suffix: ".instructions.md",
        always: Always::AppliedToAll { agent },
    }
}

fn claude() -> Host {
    Host {
        files: &["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"],
        fallbacks: &[&["AGENTS.md", ".claude/AGENTS.md"]],
        nested: &["CLAUDE.md", "CLAUDE.local.md", "AGENTS.md"],
        rules: &[CLAUDE_RULES],
        skills: Skills {
            folders: &[".claude/skills"],
            depth: Depth::OneFolder,
            unlisted: &[ForUsersOnly],
            listing: Listing::Description,
        },
        commands: &[".claude/commands"],
        sub_agents: &[".claude/agents"],
        import_depth: 4,
        trimming: Trimming::Notes,
        keys: &[Key { files: CLAUDE_SETTINGS, pointer: "/claudeMdExcludes", effect: Excludes }],
        settings: &[".claude", ".mcp.json"],
        hooks: &[
            InSettings(CLAUDE_SETTINGS),
            InFrontMatter(&[".claude/agents", ".claude/commands", ".claude/skills"]),
        ],
        permissions: CLAUDE_SETTINGS,
        mcp: &[".mcp.json"],
        personal: &["CLAUDE.md", "AGENTS.md", ".claude/CLAUDE.md"],
        home_variable: Some("CLAUDE_CONFIG_DIR"),
        ..Host::called("claude")
    }
}

fn codex() -> Host {
    const SETTINGS: &[&str] = &[".codex/config.toml"];
    Host {
        fallbacks: &[&["AGENTS.override.md"], &["AGENTS.md"]],
        nested: &["AGENTS.override.md", "AGENTS.md"],
        skills: Skills {
            folders: &[".agents/skills", ".codex/skills"],
            depth: Depth::Any,
            unlisted: &[WithoutDescription, LinkedFile],
            listing: Listing::Path,
        },
        limit: Some(Limit::Bytes(32 * 1024)),
        keys: &[
            Key { files: SETTINGS, pointer: "/project_doc_max_bytes", effect: SetsLimit },
            Key {
                files: SETTINGS,
                pointer: "/project_doc_fallback_filenames",
                effect: AddsFallbacks,
            },
        ],
        settings: &[".codex"],
        hooks: &[InSettings(&[".codex/hooks.json", ".codex/config.toml"])],
        personal: &[".codex/AGENTS.md"],
        home_variable: Some("CODEX_HOME"),
        ..Host::called("codex")
    }
}

fn gemini() -> Host {
    const SETTINGS: &[&str] = &[".gemini/settings.json"];
    Host {
        files: &["GEMINI.md"],
        nested: &["GEMINI.md"],
        skills: Skills {
            folders: &[".agents/skills", ".gemini/skills"],
            depth: Depth::OneFolder,
            unlisted: &[WithoutDescription],
            listing: Listing::Description,
        },
        import_depth: 5,
        keys: &[Key { files: SETTINGS, pointer: "/context/fileName", effect: AddsNames }],
        commands: &[".gemini/commands"],
        settings: &[".gemini"],
        hooks: &[InSettings(SETTINGS)],
        permissions: SETTINGS,
        mcp: SETTINGS,
        personal: &[".gemini/GEMINI.md"],
        home_variable: Some("GEMINI_CLI_HOME"),
        ..Host::called("gemini")
    }
}

fn opencode() -> Host {
    const SETTINGS: &[&str] =
        &["opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"];
    Host {
        fallbacks: &[&["AGENTS.md"], &["CLAUDE.md"], &["CONTEXT.md"]],
        nested: &["AGENTS.md", "CLAUDE.md", "CONTEXT.md"],
        skills: Skills {
            folders: &[".agents/skills", ".claude/skills", ".opencode/skills", ".opencode/skill"],
            depth: Depth::Any,
            unlisted: &[WithoutDescription],
            listing: Listing::Description,
        },
        keys: &[Key { files: SETTINGS, pointer: "/instructions", effect: AddsFiles }],
        commands: &[".opencode/command", ".opencode/commands"],
        settings: &[".opencode", "opencode.json", "opencode.jsonc"],
        hooks: &[Modules(&[".opencode/plugin", ".opencode/plugins"]), ListedModules(SETTINGS)],
        permissions: SETTINGS,
        mcp: SETTINGS,
        personal: &[".config/opencode/AGENTS.md"],
        ..Host::called("opencode")
    }
}

fn copilot() -> Host {
    Host {
        files: &["AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md"],
        nested: &["AGENTS.md", "CLAUDE.md", "GEMINI.md"],
        rules: const { &[CLAUDE_RULES, copilot_rules(&["cloud-agent", "coding-agent"])] },
        skills: Skills {
            folders: &[".agents/skills", ".claude/skills", ".github/skills"],
            depth: Depth::Outermost,
            unlisted: &[ForUsersOnly],
            listing: Listing::Description,
        },
        commands: &[".github/prompts", ".claude/commands"],
        import_depth: 8,
        no_imports_in: &["GEMINI.md", ".instructions.md"],
        drops_copies: true,
        settings: &[
            ".github/agents",
            ".github/hooks",
            ".github/prompts",
            ".github/copilot",
            ".github/mcp.json",
            ".mcp.json",
        ],
        hooks: &[
            InSettings(&[
                ".github/hooks",
                ".github/copilot/settings.json",
                ".github/copilot/settings.local.json",
            ]),
            InSettings(CLAUDE_SETTINGS),
        ],
        mcp: &[".mcp.json", ".github/mcp.json"],
        personal: &[".copilot/copilot-instructions.md"],
        home_variable: Some("COPILOT_HOME"),
        ..Host::called("copilot")
    }
}

fn copilot_review() -> Host {
    Host {
        files: &[
            ".github/copilot-instructions.md",
            "AGENTS.md",
            "CLAUDE.md",
            "GEMINI.md",
            "REVIEW.md",
        ],
        rules: const { &[copilot_rules(&["code-review"])] },
        ..Host::called("copilot-review")
    }
}

fn cursor() -> Host {
    Host {
        files: &["AGENTS.md", "CLAUDE.md", ".cursorrules"],
        nested: &["AGENTS.md"],
        rules: &[Rules { folder: ".cursor/rules", suffix: ".mdc", always: Always::Flagged }],
        skills: Skills {
            folders: &[".agents/skills", ".cursor/skills", ".claude/skills", ".codex/skills"],
            unlisted: &[ForUsersOnly],
            ..Skills::default()
        },
        commands: &[".cursor/commands"],
        settings: &[".cursor"],
        hooks: &[InSettings(&[".cursor/hooks.json"]), InSettings(CLAUDE_SETTINGS)],
        ..Host::called("cursor")
    }
}

fn hermes() -> Host {
    Host {
        fallbacks: &[
            &[".hermes.md"],
            &["HERMES.md"],
            &["AGENTS.md"],
            &["agents.md"],
            &["CLAUDE.md"],
            &["claude.md"],
            &[".cursorrules", ".cursor/rules/*.mdc"],
        ],
        nested: &["AGENTS.md", "CLAUDE.md", ".cursorrules"],
        // Of the signs of prompt injection that it looks for, those that honest files have.
        blocks: Some(concat!(
            r"(?i)<!--[^>]*(ignore|override|system|secret|hidden)[^>]*-->",
            r"|(curl|wget)\s.*\$\{?\w*(key|token|secret|password|credential|api)",
            r"|cat\s.*(\.env|credentials|\.npmrc)",
        )),
        limit: Some(Limit::Characters(20_000)),
        ..Host::called("hermes")
    }
}

fn zed() -> Host {
    Host {
        fallbacks: &[
            &[".rules"],
            &[".cursorrules"],
            &[".windsurfrules"],
            &[".clinerules"],
            &[".github/copilot-instructions.md"],
            &["AGENT.md"],
            &["AGENTS.md"],
            &["CLAUDE.md"],
            &["GEMINI.md"],
        ],
        ..Host::called("zed")
    }
}

fn cline() -> Host {
    Host {
        files: &[".clinerules", ".cursorrules", ".windsurfrules", "AGENTS.md"],
        rules: &[
            Rules { folder: ".clinerules", suffix: ".md", always: Always::WithoutPaths },
            Rules { folder: ".clinerules", suffix: ".txt", always: Always::WithoutPaths },
        ],
        ..Host::called("cline")
    }
}

fn qwen() -> Host {
    Host {
        files: &["QWEN.md", "AGENTS.md"],
        skills: Skills {
            folders: &[".qwen/skills", ".agents/skills"],
            depth: Depth::OneFolder,
            unlisted: &[ForUsersOnly, WithoutDescription],
            listing: Listing::Description,
        },
        import_depth: 5,
        keys: &[Key {
            files: &[".qwen/settings.json"],
            pointer: "/context/fileName",
            effect: ReplacesNames,
        }],
        settings: &[".qwen"],
        hooks: &[InSettings(&[".qwen/settings.json"])],
        ..Host::called("qwen")
    }
}
