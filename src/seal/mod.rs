//! Turns a tree that has passed into a commit with a receipt.

pub mod commit;
pub mod receipt;
