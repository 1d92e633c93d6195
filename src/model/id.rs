//! A package's name. It is only ever `WP-` and a number, so it is safe in a path, a ref or a command.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::text;

const LARGEST: u32 = 999_999_999;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "String", into = "String")]
pub struct Id(u32);

impl Id {
    pub fn after(last: Option<Self>) -> Self {
        Self(last.map_or(1, |id| id.0 + 1))
    }

    /// `WP-1`, `WP-2` and so on.
    pub fn sequence() -> impl Iterator<Item = Self> {
        (1..).map(Self)
    }

    pub fn number(self) -> u32 {
        self.0
    }

    pub fn branch(self) -> String {
        format!("dual/{self}")
    }
}

impl FromStr for Id {
    type Err = String;

    /// Also takes `wp-3`, `WP3`, `WP-03` and `3`.
    fn from_str(name: &str) -> Result<Self, String> {
        let lower = name.trim().to_lowercase();
        let digits = lower.strip_prefix("wp").map_or(&*lower, |rest| rest.trim_start_matches(['-', '_', ' ', '–']));
        digits
            .parse()
            .ok()
            .filter(|number| *number <= LARGEST && !digits.starts_with('+'))
            .map(Self)
            .ok_or_else(|| format!("`{}` is not a package id; ids look like WP-3", text::clip(name, 60)))
    }
}

impl TryFrom<String> for Id {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        id.to_string()
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("WP-{}", self.0))
    }
}
