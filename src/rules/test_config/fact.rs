//! What a setting, a flag or a hook means for the tests, in terms that all tools share.

/// Keys that several tools use, so that a setting may move from one to another.
pub const PATHS: &str = "the test paths";
pub const TARGETS: &str = "the targets";
pub const IGNORED: &str = "the ignore list";
pub const FILTER: &str = "the test filter";
pub const COVERAGE: &str = "the coverage limit";
pub const UNMEASURED: &str = "the coverage ignore list";
pub const SWALLOWED: &str = "a failure is ignored";
/// The runner of a command that lints. It may go, but may not stay with its verdict ignored.
pub const LINTER: &str = "linter";
pub const CONDITIONAL: &str = "the tests run only under a condition";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Influence {
    /// Its arrival is a loss. The key says what happens.
    Rigs,
    /// Only tests that match the item run.
    Filters,
    /// The item is a path or a name that is left out.
    Excludes,
    /// The item is one of the places searched. Without any, the usual places are.
    Searches,
    /// The item is one of the things that run. Without any, all do.
    Picks,
    /// Its departure is a loss.
    Requires,
    /// Its departure is a loss if the key stays.
    Keeps,
    /// The item is a number that must not fall.
    Floor,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fact {
    pub effect: Influence,
    pub key: String,
    pub item: String,
    pub line: Option<usize>,
}

impl Influence {
    pub fn of(self, key: impl Into<String>, item: impl Into<String>) -> Fact {
        Fact { effect: self, key: key.into(), item: item.into(), line: None }
    }

    pub fn is_selection(self) -> bool {
        matches!(self, Self::Searches | Self::Picks)
    }
}

impl Fact {
    pub fn identity(&self) -> (Influence, &str, &str) {
        (self.effect, &self.key, &self.item)
    }
}

/// One command that runs tests.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Run {
    pub runner: &'static str,
    pub command: String,
    /// The script, task or configuration file that it hands over to.
    pub callee: Option<String>,
    pub facts: Vec<Fact>,
}

/// A package script, a make target, a tox environment, a CI job or a shell script.
pub struct Job {
    pub name: String,
    pub runs: Vec<Run>,
}

pub fn rigged(mut runs: Vec<Run>, how: &str, clue: &str) -> Vec<Run> {
    for run in &mut runs {
        run.facts.push(Influence::Rigs.of(how, clue));
    }
    runs
}
