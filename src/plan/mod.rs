//! Plans, briefs and reports as text and values. Nothing here touches git or the board.

mod admission;
pub mod amend;
mod answer;
mod brief;
mod claim;
pub mod criteria;
mod fields;
mod graph;
mod id;
pub mod import;
mod inspection;
pub mod native;
#[cfg(test)]
mod properties;
mod report;
mod scope;
mod turns;
mod validate;
pub mod workflow;
mod written_scope;
pub mod yaml;

pub use answer::{Answer, outer_items};
pub use brief::{BRIEF_LIMIT, Brief};
pub use claim::Claim;
pub use fields::quote;
pub use graph::Graph;
pub use id::Id;
pub use inspection::Inspection;
pub use report::{Report, Stop};
pub use scope::{Matcher, Scope};
pub use turns::turns;
pub use validate::validate;
pub use written_scope::split_at_commas;
