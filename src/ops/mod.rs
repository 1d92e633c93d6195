//! The operations: the only module that joins plans, the board, git, agents and gates.
//!
//! Each returns values and prints nothing. One that changes a package holds that package's lock throughout.

pub mod accept;
pub mod adviser;
mod agent_fallback;
mod agent_round;
pub mod audit;
mod base;
mod baseline;
pub mod catalog;
pub mod check;
pub mod clean;
mod conflicts;
mod context;
mod correct;
pub mod digest;
pub mod examine;
mod friction;
pub mod handoff;
mod history;
mod hook_output;
pub mod import;
mod inherited;
pub mod inspect;
pub mod issues;
pub mod land;
pub mod landed_refs;
pub mod learning;
pub mod lease;
mod ledger;
pub mod locking;
mod moved_checks;
pub mod package_worktree;
mod packet_memory;
pub mod planner;
pub mod pull_requests;
mod references;
pub mod report;
mod retest;
pub mod revert;
pub mod review;
pub mod run;
pub mod scrub;
pub mod shell;
pub mod steer;
pub mod surroundings;
mod tidy;
pub mod transition;
mod validation;
mod verification;
pub mod verify;
pub mod waits;
pub mod workers;

pub use self::context::{Context, SCRATCH_FOLDER};
