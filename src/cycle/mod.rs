//! The operations: the only module that joins plans, the board, git, agents and gates.
//!
//! Each returns values and prints nothing. One that changes a package holds that package's lock throughout.

pub mod audit;
mod base;
pub mod batch;
mod bench;
mod cache;
mod catalog;
pub mod check;
pub mod clean;
pub mod consult;
mod correct;
pub mod demo;
pub mod doctor;
mod environment;
mod execute;
mod forewarning;
pub mod handoff;
pub mod harvest;
mod hold;
pub mod hook;
pub mod import;
mod in_place;
pub mod init;
pub mod inspect;
pub mod land;
pub mod learning;
pub mod lease;
mod package;
pub mod planner;
mod policy;
mod project;
mod recall;
mod receipt;
mod relay;
pub mod remember;
pub mod report;
mod rescue;
pub mod review;
pub mod routing;
pub mod run;
mod seal;
mod setup;
pub mod shell;
pub mod steer;
mod trial;
mod turn;
pub mod verify;
mod workers;
mod workplace;

pub use package::Package;
pub use project::{Project, SCRATCH_FOLDER};
