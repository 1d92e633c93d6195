//! The integration tests: the built program, real git and real processes. Only agents' answers are scripted.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod adapters;
mod admissions;
mod audit;
mod bad_input;
mod board;
mod check;
mod critique;
mod docs;
#[cfg(feature = "embed")]
mod embed_program;
mod evidence;
mod excuses;
mod field_reports;
mod fresh_clone;
mod fresh_state;
mod gates;
mod guard;
mod handoff;
mod home;
mod hook;
mod hosts;
mod importers;
mod init;
mod kept_work;
mod land;
mod layouts;
mod learning;
mod leases;
mod limits;
mod mcp;
mod mcp_client;
mod memory;
mod merge_queue;
mod ordeals;
mod parallel;
mod plan;
mod planner;
mod pool;
mod queue;
mod real_agents;
mod real_hosts;
#[cfg(feature = "embed")]
mod real_model;
mod recovery;
mod registry;
mod reports;
mod review;
mod route;
mod rules;
mod runners;
mod scripted_model;
mod seal;
mod secrets;
mod snapshots;
mod steer;
mod stored_formats;
mod target_policy;
mod terminal;
mod think;
mod verbose;
mod world;
