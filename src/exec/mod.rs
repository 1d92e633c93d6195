//! Runs the set-up and the gates on a commit, under the guard, and reads their results.

mod cache;
mod command;
pub mod environment;
pub mod execute;
mod junit_files;
pub mod linters;
pub mod local;
pub mod reporters;
pub mod results;
mod run;
pub mod setup;
pub mod steps;

pub use self::command::{Command, Role};
pub use self::junit_files::JunitFiles;
pub use self::results::Results;
pub use self::run::{Outcome, Run};
