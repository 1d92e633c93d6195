//! The ids of git's objects, and the entries of its trees.

use std::ffi::OsStr;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

macro_rules! object_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<String> for $name {
            fn from(hex: String) -> Self {
                Self(hex)
            }
        }

        impl AsRef<OsStr> for $name {
            fn as_ref(&self) -> &OsStr {
                self.0.as_ref()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

object_id!(CommitId);
object_id! {
    /// What is tested and sealed is a tree, so a commit's id must never stand in for one unnoticed.
    TreeId
}
object_id! {
    /// What an [`Entry`] leads to: mostly a blob, else a folder's tree or a submodule's commit.
    EntryId
}

/// A tree, or a commit that stands for its tree, where git takes either.
pub trait Treeish: AsRef<OsStr> + fmt::Display {
    fn hex(&self) -> &str;
}

impl Treeish for CommitId {
    fn hex(&self) -> &str {
        &self.0
    }
}

impl Treeish for TreeId {
    fn hex(&self) -> &str {
        &self.0
    }
}

impl CommitId {
    pub fn short(&self) -> &str {
        self.0.get(..10).unwrap_or(&self.0)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub mode: u32,
    pub oid: EntryId,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub path: PathBuf,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

impl Entry {
    pub fn is_file(&self) -> bool {
        self.mode & 0o170_000 == 0o100_000
    }

    pub fn is_folder(&self) -> bool {
        self.mode == 0o040_000
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == 0o160_000
    }

    pub fn is_link(&self) -> bool {
        self.mode == 0o120_000
    }
}
