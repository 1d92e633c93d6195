//! The integration tests: the built program, real git and real processes. Only agents' answers are scripted.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod adapters;
mod audit;
mod bad_input;
mod board;
mod check;
mod critique;
mod docs;
mod evidence;
mod field_reports;
mod gates;
mod guard;
mod handoff;
mod hook;
mod hosts;
mod importers;
mod init;
mod land;
mod layouts;
mod learning;
mod leases;
mod mcp;
mod mcp_client;
mod memory;
mod ordeals;
mod parallel;
mod plan;
mod planner;
mod pool;
mod queue;
mod real_agents;
mod real_hosts;
mod real_model;
mod recovery;
mod registry;
mod reports;
mod review;
mod route;
mod rules;
mod scripted_model;
mod seal;
mod steer;
mod terminal;
mod think;
mod world;
