//! Judges a change: rules on the diff, then commands on the tree. Only `judge` can make a [`Passed`].
//!
//! It gets a base, a tree and a policy, and never sees the board or a package.

mod banners;
mod blame;
mod brief_validation;
mod canary;
mod checks;
mod complaints;
mod credentials;
pub mod delta;
mod evidence;
mod excerpt;
mod excuse;
mod fingerprinting;
mod fitted;
mod gate_runner;
pub mod held_out;
mod judge;
mod line_endings;
mod marks;
mod old_complaints;
mod place;
mod protected;
mod remote;
mod rerun;
mod sources;
#[cfg(test)]
mod tests;
mod unsteady;
mod waiver;
mod worktree_paths;

pub use self::banners::pass_customary_banners;
pub use self::blame::with_output;
pub use self::brief_validation::validate;
pub use self::excerpt::excerpt;
pub use self::excuse::why_unchecked;
pub use self::fingerprinting::fingerprint;
pub use self::fitted::fitted_code;
pub use self::gate_runner::{GateRunner, Side};
pub use self::judge::{GateRun, Passed, Verdict, VerifyInput, judge, rewrite_findings};
pub use self::marks::{inline_test_items, is_refactor};
pub use self::protected::Protected;
pub use self::remote::{Answer, Question, Received, judge_answer, judge_unsendable, without_secrets};
pub use self::sources::{LARGEST_SOURCE, Sources};
pub use self::waiver::Waivers;
pub use self::worktree_paths::paths_into;
