//! What the held-out tests have shown of a package. Criteria count from 1, in the order of Done when.

use serde::{Deserialize, Serialize};

/// It holds nothing that the worker may not see, so the board can keep it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Examination {
    pub examiner: String,
    /// Empty until all have passed.
    pub tests: Vec<PassedTest>,
    pub dropped: Vec<DroppedTest>,
    pub untestable: Vec<Untestable>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PassedTest {
    pub name: String,
    /// The criteria that it is evidence for. One of new behaviour is among them only if it fails on the base.
    pub shows: Vec<usize>,
    pub fails_on_base: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DroppedTest {
    /// A test's name, or the path of a file that does not load.
    pub name: String,
    pub why: String,
    /// The brief's words on which an arbiter dropped it.
    pub quotation: Option<String>,
}

/// A criterion that no test can show, in the examiner's view.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Untestable {
    pub criterion: usize,
    pub why: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeldOutFile {
    pub path: String,
    pub text: String,
}
