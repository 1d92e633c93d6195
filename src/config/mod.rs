//! The two TOML files that a user writes: the [`Policy`] and the [`Config`].
//!
//! An unknown key is an error, because a typo must not switch a gate off unnoticed.
//! The doc comments on the keys are for users: the manual's reference and the JSON Schemas are made from them.

mod policy;
mod policy_files;
#[cfg(test)]
mod reference;
mod remote;
mod settings;
mod target_policy;

use std::path::Path;

pub use self::target_policy::PolicyFinder;
use serde::de::DeserializeOwned;

pub use self::policy::{Gate, GateKind, POLICY_FILE, POLICY_FOLDER, Policy};
pub use self::policy_files::{PolicyFile, PolicyFiles};
pub use self::remote::RemoteSettings;
pub use self::settings::{
    AgentSettings, CONFIG_FILE, Config, ForgeKind, ForgeSettings, Grants, NotifyCommand, Protocol, WorktreeSettings,
};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::files;
use crate::text;

pub const BRAIN_FOLDER: &str = ".dual-brain";
pub const PACKAGES_FOLDER: &str = ".dual-brain/packages";
pub const PACKAGES_FILE: &str = ".dual-brain/packages.json";
/// A skill package that holds this file turns on strict slop.
pub const STRICT_SLOP_MARK: &str = "strict-slop";
pub const DEFAULT_TIMEOUT_SECONDS: u64 = 1800;
const LONGEST_TIMEOUT_SECONDS: u64 = 30 * 24 * 3600;
const VERSION: u32 = 1;

/// Where a skill package lies, from the project's root.
pub fn package_folder(name: &str) -> std::path::PathBuf {
    Path::new(PACKAGES_FOLDER).join(name.replace('/', "+"))
}

fn read(home: &Path, name: &str) -> Result<Option<String>> {
    files::read_text(&home.join(name), files::MIB, Kind::Config)
}

/// The version is read first and alone: a newer file may well hold keys that this program does not know.
fn parse<T: DeserializeOwned>(source: &str, name: &str) -> Result<T> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        version: Option<u32>,
    }
    let explain = |err: toml::de::Error| {
        let line = err.span().map_or(1, |span| text::line_at(source, span.start));
        let hint = match misplaced_key::<T>(err.message()) {
            Some(key) => format!("move `{key}` to the top of the file, above the first [table]"),
            None => text::parse_hint(err.message(), "correct that line and try again"),
        };
        Error::new(Kind::Config, format!("{name}:{line}: {}", text::clip(err.message().trim(), 400)), hint)
    };
    match toml::from_str::<Versioned>(source).map_err(explain)?.version {
        Some(found) if found > VERSION => Err(Error::newer_format(name, found, VERSION)),
        _ => toml::from_str(source).map_err(explain),
    }
}

/// A key of the top level that was refused as unknown. In TOML, a line below a table's header belongs to that table.
fn misplaced_key<T: DeserializeOwned>(message: &str) -> Option<&str> {
    const UNKNOWN: &str = "unknown field `";
    let (key, _) = message.strip_prefix(UNKNOWN)?.split_once('`')?;
    let alone = toml::Table::from_iter([(key.to_owned(), toml::Value::Integer(1))]);
    let is_unknown_at_the_top = alone.try_into::<T>().is_err_and(|err| err.message().starts_with(UNKNOWN));
    (!is_unknown_at_the_top).then_some(key)
}

/// A time limit that is neither zero nor large enough to overflow a clock.
#[derive(Debug, Clone, Copy, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "u64")]
pub struct Seconds(u64);

impl Seconds {
    pub fn or_default(limit: Option<Self>) -> std::time::Duration {
        std::time::Duration::from_secs(limit.map_or(DEFAULT_TIMEOUT_SECONDS, |seconds| seconds.0))
    }
}

impl TryFrom<u64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: u64) -> std::result::Result<Self, Self::Error> {
        (1..=LONGEST_TIMEOUT_SECONDS)
            .contains(&seconds)
            .then_some(Self(seconds))
            .ok_or("a timeout is from 1 second to 30 days")
    }
}
