//! `.dual-brain/config.toml`: agents, worktree set-up and limits. The file is optional.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

#[cfg(test)]
use super::reference::shapes;
use super::{RemoteSettings, Seconds};
use crate::model::{GuardChoice, ReviewRole, Role};
use crate::sys::error::Result;
use crate::text;

pub const CONFIG_FILE: &str = ".dual-brain/config.toml";

/// Caches whose own tools notice a changed source. Output that can go stale, such as `dist/`, is not among them.
const DEFAULT_KEEP: &[&str] = &["/target", "node_modules", ".venv", "*.egg-info", ".gradle", ".mypy_cache"];

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The version of this file's format. A file with a higher version than the program knows is refused.
    ///
    /// Default: `1`.
    #[cfg_attr(test, schemars(range(max = super::VERSION)))]
    version: Option<u32>,
    /// The [agent](../topics/agents.md) that does the work: `claude`, `codex`, `gemini`, `opencode`, `aider`, or a name
    /// under `[agents]`. In a list, the next agent takes over when one cannot finish.
    ///
    /// Default: the first built-in agent that is installed.
    #[cfg_attr(test, schemars(with = "shapes::OneOrList<String>"))]
    pub agent: Names,
    /// The agent that [reviews](../topics/second-minds.md) every package before it is sealed.
    ///
    /// Default: no review.
    pub reviewer: Option<String>,
    /// What the reviewer looks at. Each entry is a review of its own.
    ///
    /// Default: `code` only.
    #[cfg_attr(test, schemars(with = "Vec<shapes::Word<ReviewRole>>"))]
    pub review_roles: Vec<ReviewRole>,
    /// The agents for roles other than doing the work.
    #[cfg_attr(test, schemars(with = "shapes::Roles"))]
    pub roles: BTreeMap<Role, String>,
    /// Gives packages [held-out tests](../topics/examiner.md), if there is an agent to write them. A brief's own
    /// `examine` overrides this.
    pub examine: bool,
    /// Adds the held-out tests to the seal, so that they become part of your project.
    pub seal_held_out: bool,
    /// The branch from which packages start, and on which they land.
    ///
    /// Default: the branch on which the package was planned.
    pub target: Option<String>,
    /// How many corrections an agent gets before the package is blocked.
    pub max_corrections: u32,
    /// How many packages `git dual run` works on at once. `-j` overrides this.
    pub jobs: NonZeroU32,
    /// How many packages may run their gates at once on this machine, counted over all `git dual` processes. It also
    /// limits how many merged results a landing tests at once.
    ///
    /// Default: `jobs`, but at most the number of cores, and at least 2.
    pub gate_jobs: Option<NonZeroU32>,
    /// How long a package's [lease](../topics/running.md) on its write scope lasts. The lease is renewed while an agent
    /// runs.
    pub lease_seconds: NonZeroU32,
    /// How long `git dual run` waits for a rate limit to pass. With 0, it stops at once.
    pub rate_limit_wait_seconds: u32,
    /// The level of the [guard](../topics/guard.md). `auto` takes the strongest one that is available. If you name a
    /// level that is not available, the command exits with 3.
    #[cfg_attr(test, schemars(with = "shapes::Word<GuardChoice>"))]
    pub guard: GuardChoice,
    /// The most that one package may cost, in US dollars. Only the costs that agents report are counted.
    ///
    /// Default: no limit.
    pub budget_usd: Option<f64>,
    /// The folder that holds the briefs. It must lie inside the checkout.
    #[cfg_attr(test, schemars(with = "String"))]
    pub packets_dir: Folder,
    /// Agents of your own, and changes to the built-in ones, each under its name.
    pub agents: BTreeMap<String, AgentSettings>,
    /// How a [worktree](../topics/worktrees.md) is prepared.
    pub worktree: WorktreeSettings,
    /// Variables and paths that the guard would otherwise withhold. Agents, set-up commands, gates and commit hooks all
    /// get them.
    pub grant: Grants,
    /// The [server](../topics/forges.md) that gets your pull requests.
    pub forge: ForgeSettings,
    /// A command that is [told](../topics/running.md) when a package needs you and when a run ends. It gets one line of
    /// JSON on its input. Write a shell command, or a list of a program and its arguments.
    pub notify: Option<NotifyCommand>,
    /// Sends agents or gates to [other machines](../topics/machines.md). It needs `runner`, `gate_runner` or both.
    pub remote: Option<RemoteSettings>,
}

/// It gets a notice as JSON on its input.
#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "this must be a shell command, or a list of a program and its arguments")]
pub enum NotifyCommand {
    Shell(String),
    Program(Vec<String>),
}

/// Where pull requests go. What is not set comes from git's remotes.
#[derive(Debug, Clone, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct ForgeSettings {
    /// The kind of server. `git` stands for any other remote that takes a push.
    ///
    /// Default: found from the remote's host.
    #[cfg_attr(test, schemars(with = "Option<shapes::Word<ForgeKind>>"))]
    pub kind: Option<ForgeKind>,
    /// The web address of the server, or of the repository on it.
    ///
    /// Default: found from the remote's address.
    pub url: Option<String>,
    /// The git remote that gets branches and receipts, such as your fork.
    ///
    /// Default: the target's `pushRemote`, then `remote.pushDefault`, then `origin`, then the only remote.
    pub remote: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ForgeKind {
    GitHub,
    Gitea,
    Forgejo,
    GitLab,
    /// Any remote that takes a push.
    Git,
}

/// What agents, set-up, gates and hooks get beyond the guard's defaults.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    /// Names of environment variables. A name that ends in `*` stands for all names that start with the rest of it.
    pub env: Vec<String>,
    /// Files and folders that may be read. A path is absolute, starts with `~`, or starts at your checkout.
    pub read: Vec<PathBuf>,
    /// Files and folders that may be changed, written as for `read`. What one run writes there, the next run sees.
    pub write: Vec<PathBuf>,
}

impl Grants {
    pub fn covers_variable(&self, name: &str) -> bool {
        self.env
            .iter()
            .any(|granted| granted.strip_suffix('*').map_or(granted == name, |start| name.starts_with(start)))
    }

    /// For example: the variable API_TOKEN, reading ~/.aws.
    pub fn describe(&self) -> String {
        let env = self.env.iter().map(|name| format!("the variable {name}"));
        let read = self.read.iter().map(|path| format!("reading {}", path.display()));
        let write = self.write.iter().map(|path| format!("writing to {}", path.display()));
        text::some_of(env.chain(read).chain(write), 8)
    }

    /// Tells the user how to write these into the config.
    pub fn hint(&self) -> String {
        let words = |paths: &[PathBuf]| paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>();
        let lists = [("env", self.env.clone()), ("read", words(&self.read)), ("write", words(&self.write))];
        let mut lines = Vec::new();
        for (key, list) in lists.into_iter().filter(|(_, list)| !list.is_empty()) {
            lines.push(format!("`{key} = {}`", toml::Value::from(list)));
        }
        format!("to grant that, put {} under [grant] in {CONFIG_FILE}", lines.join(" and "))
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct AgentSettings {
    /// The program and its arguments. `{packet}` stands for a file that holds the prompt, and `{model}` for `model`.
    /// For a built-in agent, a list of one word replaces only the program, and a longer list replaces its flags too.
    ///
    /// Default: the built-in agent's command.
    pub command: Vec<String>,
    /// Set this for a program that speaks the Agent Client Protocol.
    #[cfg_attr(test, schemars(with = "Option<shapes::Word<Protocol>>"))]
    pub protocol: Option<Protocol>,
    /// The model to use. A program of your own needs `{model}` in its `command`, unless `protocol` is set.
    ///
    /// Default: the agent's own choice.
    pub model: Option<String>,
    /// Further arguments. They are added after `command`, or after the built-in flags.
    pub args: Vec<String>,
    /// How long one call of the agent may take.
    #[cfg_attr(test, schemars(default = "shapes::default_timeout"))]
    pub timeout_seconds: Option<Seconds>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    /// The Agent Client Protocol.
    Acp,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct WorktreeSettings {
    /// Shell commands that prepare a new worktree, such as `npm ci`. They run again when a file that they read changes.
    pub setup: Vec<String>,
    /// Untracked files to copy from your checkout, such as `.env`, in the syntax of `.gitignore`. The patterns in
    /// `.worktreeinclude` count too. These files are never sealed.
    pub copy: Vec<String>,
    /// Caches that stay when a worktree is reset, in the syntax of `.gitignore`. Your list replaces the default one.
    /// These files are never sealed.
    pub keep: Vec<String>,
    /// How long each set-up command may run.
    #[cfg_attr(test, schemars(default = "shapes::default_timeout"))]
    pub timeout_seconds: Option<Seconds>,
}

/// One name, or several in order.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Names(#[serde(deserialize_with = "names")] pub Vec<String>);

impl Names {
    pub fn first(&self) -> Option<&str> {
        self.0.first().map(String::as_str)
    }
}

fn names<'de, D: serde::Deserializer<'de>>(source: D) -> std::result::Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "this must be a name, or a list of names")]
    enum Written {
        One(String),
        Several(Vec<String>),
    }
    Ok(match Written::deserialize(source)? {
        Written::One(name) => vec![name],
        Written::Several(names) => names,
    })
}

/// A folder below the root of the checkout.
#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(Serialize))]
#[serde(try_from = "PathBuf")]
pub struct Folder(pub PathBuf);

impl Config {
    pub fn load(home: &Path) -> Result<Self> {
        super::read(home, CONFIG_FILE)?.map_or_else(|| Ok(Self::default()), |source| Self::parse(&source))
    }

    /// More runs at once than there are cores would only bring them nearer to their timeouts.
    pub fn gate_jobs(&self) -> u32 {
        let cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
        self.gate_jobs.map_or_else(|| self.jobs.get().min(cores()).max(2), NonZeroU32::get)
    }

    pub fn parse(source: &str) -> Result<Self> {
        super::parse(source, CONFIG_FILE)
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            version: None,
            agent: Names::default(),
            reviewer: None,
            review_roles: Vec::new(),
            roles: BTreeMap::new(),
            examine: true,
            seal_held_out: false,
            target: None,
            max_corrections: 3,
            jobs: const { NonZeroU32::new(4).unwrap() },
            gate_jobs: None,
            lease_seconds: const { NonZeroU32::new(90 * 60).unwrap() },
            rate_limit_wait_seconds: 6 * 3600,
            guard: GuardChoice::Auto,
            budget_usd: None,
            packets_dir: Folder("packets".into()),
            agents: BTreeMap::new(),
            worktree: WorktreeSettings::default(),
            grant: Grants::default(),
            forge: ForgeSettings::default(),
            notify: None,
            remote: None,
        }
    }
}

impl Default for WorktreeSettings {
    fn default() -> Self {
        let keep = DEFAULT_KEEP.iter().map(ToString::to_string).collect();
        Self { setup: Vec::new(), copy: Vec::new(), keep, timeout_seconds: None }
    }
}

impl TryFrom<PathBuf> for Folder {
    type Error = &'static str;

    fn try_from(path: PathBuf) -> std::result::Result<Self, Self::Error> {
        let path: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
        let plain = path.components().all(|part| matches!(part, Component::Normal(name) if name != ".git"));
        (plain && path.file_name().is_some())
            .then_some(Self(path))
            .ok_or("this must be a folder inside the checkout, such as \"packets\"")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn faults_name_their_line() {
        for (source, expected) in [
            ("\nagnet = \"claude\"", ":2: unknown field `agnet`"),
            ("guard = \"namspace\"", ":1: unknown variant"),
            ("\n\npackets_dir = \"../out\"", ":3: this must be a folder inside"),
            ("[agents.a]\ntimeout_seconds = 0", ":2: a timeout is"),
            ("version = 2\nfrom_the_future = 1", "format version 2"),
        ] {
            let message = Config::parse(source).unwrap_err().message;
            assert!(message.contains(expected), "{message}");
        }
    }
}
