//! How a long operation tells the edge what it is doing, without printing.

pub trait Progress {
    /// A step that is worth a line of its own.
    fn step(&self, text: &str);
    /// What is happening right now; the next call replaces it.
    fn activity(&self, text: &str);
    fn warn(&self, text: &str);
}
