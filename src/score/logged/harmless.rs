//! The tools and programs that are known to change no file. Any other one may have changed any file.

use crate::model::shell::{Call, UNKNOWN};

/// The built-in tools of Claude Code, Codex and Copilot that change no file and start no agent.
const TOOLS: &str = "\
    Glob Grep LS LSP NotebookRead WebFetch WebSearch TodoRead TodoWrite TaskCreate TaskGet TaskList \
    TaskUpdate TaskOutput TaskStop BashOutput KillBash KillShell AskUserQuestion EnterPlanMode \
    ExitPlanMode ToolSearch ListMcpResourcesTool ReadMcpResourceTool \
    update_plan web_search tool_search list_dir grep_files request_user_input wait wait_agent \
    close_agent list_agents list_mcp_resources list_mcp_resource_templates read_mcp_resource \
    glob grep rg web_fetch report_intent update_todo ask_user read_bash list_bash stop_bash \
    read_agent task_complete exit_plan_mode fetch_copilot_cli_documentation";

/// The built-in tools that only start a sub-agent or talk to one. Its own log shows what it changed.
const DELEGATING_TOOLS: &str =
    "Task Agent SendMessage task write_agent spawn_agent send_input send_message resume_agent";

/// The subcommands of `gh` that leave the checkout alone.
const GH_SUBCOMMANDS: [(&str, &str); 4] = [
    ("pr", "view list diff checks status create edit comment review ready"),
    ("issue", "view list status create edit comment close reopen"),
    ("run", "view list watch"),
    ("auth", "status"),
];

/// The options of `curl` that name no file to write.
const CURL_SWITCHES: &str = "sSfLkviIgGN";
const CURL_VALUED: &str = "XHduAmFe";
const CURL_LONG: &str = "silent show-error fail location insecure verbose include head get request \
    header data data-raw data-binary data-urlencode json user max-time connect-timeout compressed";

fn is_listed(name: &str, names: &str) -> bool {
    names.split_ascii_whitespace().any(|known| known == name)
}

pub fn is_a_harmless_tool(name: &str) -> bool {
    is_listed(name, TOOLS)
}

pub fn only_delegates(name: &str) -> bool {
    is_listed(name, DELEGATING_TOOLS)
}

/// Whether a call only talks to a server. Tests and linters do not count: they run the repository's
/// own code, which may write snapshots, lock files or fixes.
pub fn is_a_harmless_program(call: &Call) -> bool {
    match (call.program(), call.arguments()) {
        ("curl", arguments) => arguments.iter().all(|word| is_harmless_to_curl(word)),
        ("gh", [group, ..]) if group == "api" => true,
        ("gh", [group, verb, ..]) => {
            GH_SUBCOMMANDS.iter().any(|(known, verbs)| known == group && is_listed(verb, verbs))
        }
        _ => false,
    }
}

fn is_harmless_to_curl(word: &str) -> bool {
    if let Some(name) = word.strip_prefix("--") {
        return is_listed(name, CURL_LONG);
    }
    let Some(letters) = word.strip_prefix('-') else { return !word.starts_with(UNKNOWN) };
    // The rest of a cluster is a value once a letter takes one, as in `-XPOST`.
    let first_other = letters.chars().find(|letter| !CURL_SWITCHES.contains(*letter));
    first_other.is_none_or(|letter| CURL_VALUED.contains(letter))
}
