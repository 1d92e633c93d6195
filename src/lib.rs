//! `git dual` hands a piece of work to a coding agent, and turns it into a commit only after checking it.
//!
//! The public interface is the command line and its JSON. `docs/architecture.md` maps the modules.

mod agent;
mod board;
mod cli;
mod counsel;
mod cycle;
mod database;
mod error;
mod files;
mod gate;
mod host;
mod lock;
mod memory;
mod packet;
mod plan;
mod process;
mod progress;
mod repo;
mod secret;
mod settings;
mod stack;
mod syntax;
mod text;

pub use cli::main;
