//! Judges a change: rules on the diff, then commands on the tree. Only [`judge`] can make a [`Passed`].

mod baseline;
mod command;
pub mod delta;
mod excerpt;
mod failures;
mod finding;
mod judge;
pub mod manifests;
mod pin;
mod protected;
mod run;
mod waiver;

pub use command::{Command, Role};
pub use failures::failing_tests;
pub use finding::{Finding, Rule, Severity, Waivable};
pub use judge::{Bench, Case, Judgement, Passed, Side, judge, rewrite_findings, with_output};
pub use pin::Pin;
pub use protected::Protected;
pub use run::{Outcome, Run};
pub use waiver::{Waiver, Waivers};
