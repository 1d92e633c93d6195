//! Plans, briefs and reports as text and values. Nothing here touches git or the board.

mod brief;
mod fields;
mod graph;
mod id;
pub mod native;
mod report;
mod scope;
mod turns;
mod validate;
pub mod yaml;

pub use brief::{BRIEF_LIMIT, Brief, split_at_commas};
pub use fields::quote;
pub use graph::Graph;
pub use id::Id;
pub use report::Report;
pub use scope::{Matcher, Scope};
pub use turns::turns;
pub use validate::validate;
