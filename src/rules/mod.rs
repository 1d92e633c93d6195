//! Rules on source text. They are pure: the old and new text of files go in, and findings come out.

pub mod fitted;
mod identity;
pub mod interface;
pub mod manifests;
pub mod project_rules;
pub mod reference;
pub mod slop;
mod source;
pub mod stubs_and_suppressions;
pub mod syntax;
pub mod tamper;
pub mod test_config;

pub use self::project_rules::ProjectRule;
pub use self::source::{FileChange, Source};
