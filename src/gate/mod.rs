//! Judges a change: rules on the diff, then commands on the tree. Only [`judge`] can make a [`Passed`].

mod baseline;
mod blame;
mod canary;
mod command;
mod credentials;
pub mod delta;
mod evidence;
mod excerpt;
mod finding;
mod harness;
mod judge;
pub mod manifests;
mod pin;
mod project_rules;
mod protected;
mod results;
mod rules;
mod run;
mod shortcuts;
pub mod slop;
mod source;
mod tamper;
mod waiver;

pub use blame::with_output;
pub use command::{Command, Role};
pub use finding::{Finding, Rule, Severity, Waivable};
pub use judge::{Bench, Case, Judgement, Passed, Side, judge, rewrite_findings};
pub use pin::Pin;
pub use project_rules::ProjectRule;
pub use protected::Protected;
pub use results::Results;
pub use rules::{LARGEST_SOURCE, Sources};
pub use run::{Outcome, Run};
pub use source::{FileChange, Source};
pub use waiver::{Waiver, Waivers};
