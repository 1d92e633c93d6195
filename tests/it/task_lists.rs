//! Task lists as people write them.
