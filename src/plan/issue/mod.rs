//! An issue as text: its address, what a reader sees of it, and what must not be repeated from it.

mod address;
mod ci;
mod directives;
mod visible;

pub use self::address::{Reference, identity};
pub use self::ci::{ci_part, is_ci_file};
pub use self::directives::{as_plain_message, without_directives};
pub use self::visible::{visible_characters, visible_markdown};
