//! What the project has learned, and which few pieces of it a task needs.
//!
//! `MEMORY.md` is the truth about facts. `brain.db` holds their index and history, and the outcomes of runs.

mod brain;
pub mod compact;
mod document;
pub mod download;
mod history;
mod item;
pub mod library;
pub mod lint;
mod model;
mod outcomes;
pub mod private;
mod router;
mod selection;
mod vectors;
pub mod wording;

pub use brain::{BRAIN_FILE, Brain};
pub use document::{Document, MEMORY_FILE};
pub use history::Version;
pub use item::{Item, Tier, today};
pub use library::{Kind, Piece};
pub use model::Embedder;
pub use outcomes::Lesson;
pub use router::{Router, Task};
pub use selection::{Budget, Routed, Routing};
