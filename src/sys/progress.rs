//! How a long operation tells the edge what it is doing, without printing. Several threads may do so at once.

pub trait Progress: Sync {
    /// A step that is worth a line of its own.
    fn step(&self, text: &str);
    /// What `who`, such as a package, is doing right now. Its next activity replaces this one.
    fn activity(&self, who: &str, text: &str);
    /// Ends the activity of `who`.
    fn rest(&self, who: &str);
    fn warn(&self, text: &str);
}

/// For work that nobody is watching.
pub struct Silent;

impl Progress for Silent {
    fn step(&self, _: &str) {}
    fn activity(&self, _: &str, _: &str) {}
    fn rest(&self, _: &str) {}
    fn warn(&self, _: &str) {}
}
