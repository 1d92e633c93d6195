//! A package's life cycle, as pure data: its [`State`], the [`Event`]s that change it, and what is due next.
//!
//! Only [`apply`] changes a [`Life`]. Lanes, reasons and hints are derived from it, and never stored.

mod action;
mod event;
mod failure;
mod lane;
mod life;
#[cfg(test)]
mod properties;
mod pull_request;
mod state;
mod steering;
#[cfg(test)]
mod tests;
mod transitions;

pub use self::action::{Action, OnTheForge, Situation, next_action};
pub use self::event::{Effect, Event, Explanation, Limits, Refused, RoundEnding};
pub use self::lane::Lane;
pub use self::life::{Life, Worker};
pub use self::state::{Blocker, NextRound, Note, Overspending, State, TakenOut};
pub use self::transitions::{HANDOVER_NOTE, apply};
