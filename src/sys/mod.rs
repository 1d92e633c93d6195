//! Errors, files, locks, SQLite and processes: what any program needs, with no knowledge of packages or git.

pub mod database;
pub mod error;
pub mod files;
pub mod folder_search;
#[cfg(test)]
pub mod key_reference;
pub mod lock;
pub mod parallel;
pub mod process;
pub mod progress;
pub mod random;
pub mod tls;
