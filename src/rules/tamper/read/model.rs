//! What is known of one test after reading it.

use std::collections::HashSet;

use super::claim::Claim;
use super::code::{Code, Lines, Node, id_of};

/// A file, by its index among the changes, and lines in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location {
    pub file: usize,
    pub lines: Lines,
}

/// Whether an assertion can fail its test, and if not, why.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Live,
    Vacuous,
    Unreachable,
    Swallowed,
    Unawaited,
    Logged,
    /// It stands where an error is expected.
    Expected,
}

#[derive(Debug, Clone)]
pub struct Check {
    /// With variables and a helper's parameters replaced by their values.
    pub claim: Claim,
    /// Identifies the assertion as it is written.
    pub written: u64,
    /// Likewise, the call of the helper that it stands in.
    pub via: Option<u64>,
    pub fate: Fate,
    /// How many conditions, and how many early exits, let the test pass without it.
    pub conditions: usize,
    pub exits: usize,
    pub subtest: Option<String>,
    pub place: Location,
}

/// One reason for which a test may not run, or may fail unnoticed.
#[derive(Debug, Clone)]
pub struct Skip {
    /// A condition, and the outcome of it that skips.
    pub condition: u64,
    pub when: bool,
    pub is_certain: bool,
    /// Whether it skips on this machine, if the operating system alone decides that.
    pub applies_here: Option<bool>,
    pub place: Location,
}

/// One case of a table test.
#[derive(Debug, Clone)]
pub struct Row {
    pub code: Code,
    pub place: Location,
}

#[derive(Debug, Clone, Default)]
pub struct Body {
    pub checks: Vec<Check>,
    pub skips: Vec<Skip>,
    pub rows: Vec<Row>,
    /// Calls that are reached. A test with no assertion still fails if one of them throws.
    pub calls: usize,
    pub helpers: Vec<Code>,
    /// Go's errors that are put in a variable, and so are there to be checked.
    pub errors: HashSet<u64>,
    /// The functions that the tests define or mock themselves.
    pub stand_ins: HashSet<String>,
    /// The calls that were reached, and not followed.
    pub unfollowed: HashSet<u64>,
    /// What the loops that assert go over.
    pub loop_sources: HashSet<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Test,
    /// Any other function among the tests.
    Helper,
    /// Rust's `mod tests;`.
    Module,
}

#[derive(Debug)]
pub struct Test {
    pub role: Role,
    pub name: String,
    /// The classes, modules or `describe` blocks around it.
    pub scope: Vec<String>,
    pub place: Location,
    pub code: Code,
    /// Why the runner would pass it over.
    pub hidden: Option<&'static str>,
    pub body: Body,
    /// The names and literals in it, its rows and its helpers.
    pub words: HashSet<String>,
}

/// One statement may make several assertions.
pub fn written(statement: &Node, index: usize) -> u64 {
    id_of((statement.id, index))
}

impl Check {
    pub fn new(claim: Claim, written: u64, place: Location) -> Self {
        Self { claim, written, via: None, fate: Fate::Live, conditions: 0, exits: 0, subtest: None, place }
    }

    pub fn is_live(&self) -> bool {
        self.fate == Fate::Live
    }
}

impl Test {
    pub fn live_checks(&self) -> impl Iterator<Item = &Check> {
        self.body.checks.iter().filter(|check| check.is_live())
    }

    pub fn runs(&self) -> bool {
        self.role == Role::Test && self.hidden.is_none() && !self.body.skips.iter().any(|skip| skip.is_certain)
    }
}
