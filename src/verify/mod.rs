//! Judges a change: rules on the diff, then commands on the tree. Only [`judge`] can make a [`Passed`].

mod blame;
mod brief_validation;
mod canary;
mod complaints;
mod credentials;
pub mod delta;
mod evidence;
mod excerpt;
mod excuse;
mod fingerprinting;
pub mod judge;
mod old_complaints;
mod protected;
mod rerun;
mod sources;
mod waiver;

pub use self::blame::with_output;
pub use self::brief_validation::validate;
pub use self::fingerprinting::fingerprint;
pub use self::judge::{Bench, Judgement, Passed, Side, VerifyInput, judge, rewrite_findings};
pub use self::protected::Protected;
pub use self::sources::{LARGEST_SOURCE, Sources};
pub use self::waiver::Waivers;
