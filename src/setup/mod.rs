//! Gets a repository ready for the tool: `init`, `doctor` and `demo`.

pub mod demo;
pub mod doctor;
pub mod init;
mod stack;
