//! What an agent has of its own in the user's home and environment. The guard gives it that, and no other login.

use std::path::PathBuf;

use super::{places, variables};

/// Starts of the names of the variables that well-known model providers use.
const MODEL_PROVIDERS: &[&str] = &[
    "AI_GATEWAY_",
    "AIDER_",
    "AMP_",
    "ANTHROPIC_",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AZURE_API_",
    "AZURE_OPENAI_",
    "CEREBRAS_",
    "CLAUDE_",
    "CODEX_",
    "COHERE_",
    "COPILOT_",
    "CURSOR_",
    "DASHSCOPE_",
    "DEEPSEEK_",
    "FIREWORKS_",
    "GEMINI_",
    "GOOGLE_API_KEY",
    "GOOGLE_GENERATIVE_AI_",
    "GROQ_",
    "LITELLM_",
    "LLM_",
    "MISTRAL_",
    "MOONSHOT_",
    "OLLAMA_",
    "OPENAI_",
    "OPENCODE_",
    "OPENROUTER_",
    "PERPLEXITY_",
    "TOGETHER_",
    "XAI_",
];

/// A cloud through which models are served: the words that choose it, its variables, and its login.
const CLOUDS: &[(&[&str], &str, &str)] = &[
    (&["CLAUDE_CODE_USE_BEDROCK", "bedrock/", "amazon-bedrock"], "AWS_", ".aws"),
    (
        &["CLAUDE_CODE_USE_VERTEX", "GOOGLE_GENAI_USE_VERTEXAI", "vertex-ai", "vertex_ai/", "google-vertex"],
        "GOOGLE_",
        ".config/gcloud",
    ),
    (&["CLAUDE_CODE_USE_FOUNDRY"], "AZURE_", ".azure"),
];

/// What an adapter declares. Paths count from the user's home.
#[derive(Default)]
pub struct Own {
    /// The folders that it writes.
    pub state: &'static [&'static str],
    /// The files that hold its login.
    pub logins: &'static [&'static str],
    /// Folders that it writes where they exist, and that other programs need too. No other agent gets them.
    pub shared: &'static [&'static str],
    /// Its settings, which may name further variables or a cloud.
    pub settings: &'static [&'static str],
    /// Starts of the names of its variables.
    pub variables: &'static [&'static str],
}

pub const CLAUDE: Own = Own {
    state: &[".claude"],
    logins: &[".claude.json", ".claude/.credentials.json"],
    // On macOS its login is in the keychain. If it could not store a renewed token, the user would be logged out.
    shared: &["Library/Keychains"],
    settings: &[".claude/settings.json"],
    variables: &["ANTHROPIC_", "CLAUDE_"],
};
pub const CODEX: Own = Own {
    state: &[".codex"],
    logins: &[".codex/auth.json"],
    shared: &[],
    settings: &[".codex/config.toml"],
    variables: &["OPENAI_", "CODEX_", "AZURE_OPENAI_"],
};
pub const GEMINI: Own = Own {
    state: &[".gemini"],
    logins: &[".gemini/oauth_creds.json", ".gemini/.env"],
    shared: &[],
    settings: &[".gemini/settings.json"],
    variables: &["GEMINI_", "GOOGLE_API_KEY", "GOOGLE_GENAI_"],
};
pub const OPENCODE: Own = Own {
    state: &[".local/share/opencode", ".local/state/opencode", ".config/opencode", ".cache/opencode"],
    logins: &[".local/share/opencode/auth.json"],
    shared: &[],
    settings: &[".config/opencode/opencode.json", ".config/opencode/opencode.jsonc"],
    variables: MODEL_PROVIDERS,
};
pub const AIDER: Own = Own {
    state: &[".aider"],
    logins: &[".aider.conf.yml", ".aider/oauth-keys.env"],
    shared: &[],
    settings: &[".aider.conf.yml", ".aider.model.settings.yml"],
    variables: MODEL_PROVIDERS,
};
/// Each agent is kept from the logins of all the others.
const BUILT_IN: &[Own] = &[CLAUDE, CODEX, GEMINI, OPENCODE, AIDER];

#[derive(Default)]
pub struct Belongings {
    pub state: Vec<PathBuf>,
    pub logins: Vec<PathBuf>,
    pub shared: Vec<PathBuf>,
    /// Its program, and the files that its command line names.
    pub programs: Vec<PathBuf>,
    variables: Vec<&'static str>,
    settings: String,
    /// A folder that is made up for an unknown program is not worth making.
    is_known: bool,
}

impl Belongings {
    /// Those of all built-in agents together.
    pub fn of_all() -> Self {
        let mut all = Self { variables: MODEL_PROVIDERS.to_vec(), ..Self::default() };
        for own in BUILT_IN {
            all.add(own);
        }
        all
    }

    pub fn of_built_in(own: &Own, command_line: &str) -> Self {
        let mut belongings = Self { is_known: true, shared: places::existing(own.shared), ..Self::default() };
        belongings.add(own);
        belongings.add_settings(own.settings, command_line);
        belongings
    }

    /// A custom program often wraps a built-in agent. If not, it keeps its state in folders of its own name.
    pub fn of_custom(names: &[&str], command_line: &str) -> Self {
        let mut belongings = Self::of_all();
        let stores = places::existing(&[places::GIT_LOGINS, places::OTHER_LOGINS].concat());
        for name in names.iter().filter(|name| !is_a_general_program(name)) {
            let usual =
                [".", ".config/", ".local/share/", ".local/state/", ".cache/"].map(|start| format!("{start}{name}"));
            let folders = usual.iter().filter_map(|folder| places::locate(folder));
            belongings.state.extend(folders.filter(|folder| !stores.iter().any(|store| store.starts_with(folder))));
        }
        let settings: Vec<_> = BUILT_IN.iter().flat_map(|own| own.settings).copied().collect();
        belongings.add_settings(&settings, "");
        belongings.add_clouds(command_line);
        belongings
    }

    fn add(&mut self, own: &Own) {
        self.state.extend(own.state.iter().filter_map(|name| places::locate(name)));
        self.logins.extend(places::existing(own.logins));
        self.variables.extend(own.variables);
    }

    fn add_settings(&mut self, files: &[&str], command_line: &str) {
        self.settings = command_line.to_owned();
        for file in places::existing(files) {
            self.settings += &format!("\n{}", String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()));
        }
        self.add_clouds(&self.settings.clone());
    }

    fn add_clouds(&mut self, settings: &str) {
        for (signs, variables, login) in CLOUDS {
            let is_set = |sign: &str| {
                self.variables.iter().any(|start| sign.starts_with(start))
                    && std::env::var(sign).is_ok_and(|value| !["", "0", "false"].contains(&value.as_str()))
            };
            if signs.iter().any(|sign| is_set(sign) || settings.contains(sign)) {
                self.variables.push(variables);
                self.logins.extend(places::existing(&[login]));
            }
        }
    }

    pub fn has_variable(&self, name: &str) -> bool {
        self.variables.iter().any(|start| name.starts_with(start)) || variables::is_named_in(name, &self.settings)
    }

    /// Nothing under the guard can make them. If that fails here, the agent will say what it lacks.
    pub fn make_state_folders(&self) -> Vec<PathBuf> {
        let exists = |folder: &&PathBuf| folder.is_dir() || (self.is_known && std::fs::create_dir_all(folder).is_ok());
        self.state.iter().filter(exists).cloned().collect()
    }
}

/// These start agents, and their folders in the home are the user's.
fn is_a_general_program(name: &str) -> bool {
    const PROGRAMS: &[&str] = &[
        "bash", "bun", "cache", "cargo", "config", "deno", "docker", "fish", "git", "java", "local", "node", "npm",
        "npx", "pipx", "pnpm", "sh", "ssh", "uv", "uvx", "yarn", "zsh",
    ];
    PROGRAMS.contains(&name) || name.starts_with("python") || name.is_empty() || name.contains(['/', '.'])
}
