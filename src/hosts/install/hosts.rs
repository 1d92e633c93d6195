//! Where each host keeps its MCP servers, hooks and skills, and what we put there.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::edit::Edit;
use super::entry::{OR_ELSE, Setting};
use crate::hosts::Host;
use crate::hosts::hook::Event;
use crate::memory::library::OWN_SKILL_PREFIX;
use crate::sys::files;

macro_rules! skills {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../../templates/skills/", $name, ".md")))),*]
    };
}

const SKILLS: &[(&str, &str)] = skills!("loop", "brain", "brief", "second-opinion", "apply-critique", "memory-lint");
const PLUGIN: &str = include_str!("../../../templates/opencode-plugin.js");

/// A project's checkout, or the user's home.
pub struct Target<'a> {
    pub root: &'a Path,
    pub is_global: bool,
    /// How a host finds this program.
    pub program: &'a str,
}

impl Target<'_> {
    /// The folder with the host's own settings.
    fn folder(&self, host: Host) -> PathBuf {
        let moved = |variable| files::path_from_env(variable).filter(|_| self.is_global);
        match host {
            Host::Claude => moved("CLAUDE_CONFIG_DIR").unwrap_or_else(|| self.root.join(".claude")),
            Host::Codex => moved("CODEX_HOME").unwrap_or_else(|| self.root.join(".codex")),
            Host::Gemini => self.root.join(".gemini"),
            Host::Opencode if self.is_global => {
                moved("XDG_CONFIG_HOME").unwrap_or_else(|| self.root.join(".config")).join("opencode")
            }
            Host::Opencode => self.root.join(".opencode"),
            Host::Cursor => self.root.join(".cursor"),
            Host::Antigravity => self.root.join(if self.is_global { ".gemini/config" } else { ".agents" }),
        }
    }

    /// By its program, or by its folder here or in the user's home. Others keep skills in `.agents` too.
    pub fn has(&self, host: Host) -> bool {
        let program = match host {
            Host::Cursor => "cursor-agent".to_owned(),
            Host::Antigravity => "agy".to_owned(),
            other => other.name(),
        };
        let at_home = files::user_home()
            .is_some_and(|home| Target { root: &home, is_global: true, ..*self }.folder(host).exists());
        which::which(program).is_ok() || at_home || (host != Host::Antigravity && self.folder(host).exists())
    }

    pub fn skills(&self, host: Host) -> Vec<(PathBuf, Edit)> {
        let folder = if host == Host::Claude { self.folder(host) } else { self.root.join(".agents") }.join("skills");
        let skill = |(name, text): &(&str, &str)| {
            (folder.join(format!("{OWN_SKILL_PREFIX}{name}/SKILL.md")), Edit::Whole((*text).to_owned()))
        };
        SKILLS.iter().map(skill).collect()
    }

    pub fn settings(&self, host: Host) -> Vec<(PathBuf, Edit)> {
        let folder = self.folder(host);
        let program = self.program;
        let command = |event: &str| hook_command(program, host, event);
        let server = Setting::Key(&["mcpServers", "dual"], json!({"command": program, "args": ["serve"]}));
        let run = |event: &str| json!({"type": "command", "command": command(event)});
        let hooks = |prompt, tool, matcher: &str| {
            vec![
                Setting::Item(prompt, json!({"hooks": [run("UserPromptSubmit")]})),
                Setting::Item(tool, json!({"matcher": matcher, "hooks": [run("PreToolUse")]})),
            ]
        };
        let usual_hooks =
            |matcher| Edit::Json(hooks(&["hooks", "UserPromptSubmit"], &["hooks", "PreToolUse"], matcher));
        match host {
            Host::Claude => {
                let beside = files::path_from_env("CLAUDE_CONFIG_DIR").unwrap_or_else(|| self.root.to_owned());
                let servers = if self.is_global { beside.join(".claude.json") } else { self.root.join(".mcp.json") };
                vec![(servers, Edit::Json(vec![server])), (folder.join("settings.json"), usual_hooks("Read|Bash"))]
            }
            Host::Codex => {
                vec![(folder.join("config.toml"), Edit::CodexServer), (folder.join("hooks.json"), usual_hooks("Bash"))]
            }
            Host::Gemini => {
                let mut entries =
                    hooks(&["hooks", "BeforeAgent"], &["hooks", "BeforeTool"], "read_file|run_shell_command");
                entries.push(server);
                vec![(folder.join("settings.json"), Edit::Json(entries))]
            }
            Host::Opencode => {
                let server = Setting::Key(&["mcp", "dual"], json!({"type": "local", "command": [program, "serve"]}));
                let plugin = PLUGIN.replacen("\"git-dual\"", &json!(program).to_string(), 1);
                let settings = if self.is_global { &folder } else { self.root }.join("opencode.json");
                vec![(settings, Edit::Json(vec![server])), (folder.join("plugins/git-dual.js"), Edit::Whole(plugin))]
            }
            Host::Cursor => {
                let hook = |path: &'static [&'static str]| Setting::Item(path, json!({"command": command(path[1])}));
                let hooks = vec![
                    Setting::Preamble("version", json!(1)),
                    hook(&["hooks", "beforeSubmitPrompt"]),
                    hook(&["hooks", "preToolUse"]),
                ];
                vec![
                    (folder.join("mcp.json"), Edit::Json(vec![server])),
                    (folder.join("hooks.json"), Edit::Json(hooks)),
                ]
            }
            Host::Antigravity => {
                let hooks = json!({"PreInvocation": [run("PreInvocation")], "PreToolUse": [{"matcher": "*", "hooks": [run("PreToolUse")]}]});
                vec![
                    (folder.join("mcp_config.json"), Edit::Json(vec![server])),
                    (folder.join("hooks.json"), Edit::Json(vec![Setting::Key(&["git-dual"], hooks)])),
                ]
            }
        }
    }
}

/// Some hosts take a hook that fails, or says nothing, for a refusal. So without the program, the shell lets the call pass.
fn hook_command(program: &str, host: Host, event: &str) -> String {
    let named = if host == Host::Antigravity { format!(" --event {event}") } else { String::new() };
    let pass = Event::new(Some(host), Some(event), json!({})).pass();
    let pass = pass.map_or_else(|| "true".to_owned(), |reply| format!("echo '{reply}'"));
    format!("{} hook --host {}{named}{OR_ELSE}{pass}", shell_words::quote(program), host.name())
}

/// What the user still has to do, or should know.
pub fn advice(host: Host, is_global: bool) -> Option<&'static str> {
    match host {
        Host::Claude if !is_global => Some("Claude Code asks once whether to use this project's MCP server"),
        Host::Codex => Some(
            "Codex runs hooks only once you have trusted them in Codex, and a project's server only in a trusted project",
        ),
        Host::Gemini if !is_global => Some("Gemini CLI loads a project's hooks and servers only in a trusted folder"),
        Host::Cursor => Some("the files for Cursor follow its documentation, and have not been tried with the program"),
        Host::Antigravity => {
            Some("the files for Antigravity follow its documentation, and have not been tried with the program")
        }
        _ => None,
    }
}
