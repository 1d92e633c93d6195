//! Plans, briefs and reports as text and values. Nothing here touches git or the board.

mod admission;
pub mod amend;
mod answer;
mod bilingual;
pub mod breaking;
mod brief;
mod claim;
pub mod criteria;
mod examiners_answer;
pub mod explanation;
mod fields;
mod folders;
mod graph;
pub mod import;
mod impossible;
mod inspection;
pub mod issue;
pub mod lineup;
pub mod native;
pub mod nothing;
mod numbering;
mod overlaps;
pub mod preference;
#[cfg(test)]
mod properties;
#[cfg(test)]
mod reference;
mod references;
mod report;
pub mod ruling;
pub mod spelled_out;
pub mod workflow;
mod written_scope;
pub mod yaml;

pub use self::answer::{Answer, outer_items};
pub use self::brief::{BRIEF_LIMIT, Brief, random_uid};
pub use self::claim::Claim;
pub use self::examiners_answer::ExaminersAnswer;
pub use self::fields::quote;
pub use self::folders::Folders;
pub use self::graph::Graph;
pub use self::inspection::Inspection;
pub use self::overlaps::turns;
pub use self::references::Unresolved;
pub use self::report::{Report, Stop};
pub use self::written_scope::split_at_commas;
