//! A changed text file, as the rules on source code see it. Each side is parsed and compared at most once.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use similar::{DiffTag, TextDiff};
use tree_sitter::Tree;

use super::syntax::Language;

/// Past this the diff is coarser, but still right.
const DIFF_PATIENCE: Duration = Duration::from_secs(2);

/// A renamed file comes as two of these: one removed, one added.
pub struct FileChange {
    pub path: PathBuf,
    pub old: Option<Source>,
    pub new: Option<Source>,
    added: OnceLock<Vec<bool>>,
}

pub struct Source {
    pub text: String,
    pub language: Option<Language>,
    tree: OnceLock<Option<Tree>>,
}

impl Source {
    pub fn new(path: &Path, text: String) -> Self {
        Self { language: Language::of(path, &text), text, tree: OnceLock::new() }
    }

    pub fn tree(&self) -> Option<&Tree> {
        self.tree.get_or_init(|| self.language?.parse(&self.text)).as_ref()
    }

    /// Whether a rule asked for the tree, and it is missing or holds errors; or no tree could be right.
    pub fn parsed_badly(&self) -> bool {
        let has_errors = |tree: &Option<Tree>| tree.as_ref().is_none_or(|tree| tree.root_node().has_error());
        self.language.is_some()
            && (self.tree.get().is_some_and(has_errors) || crate::rules::syntax::has_lone_return(&self.text))
    }
}

impl FileChange {
    pub fn new(path: impl Into<PathBuf>, old: Option<String>, new: Option<String>) -> Self {
        let path = path.into();
        let [old, new] = [old, new].map(|text| text.map(|text| Source::new(&path, text)));
        Self { path, old, new, added: OnceLock::new() }
    }

    /// Whether this line of the new file, from 1, is not in the old one. Indentation and line endings do not count.
    pub fn is_added(&self, line: usize) -> bool {
        let added = self.added.get_or_init(|| {
            let [old, new]: [Vec<&str>; 2] = [&self.old, &self.new]
                .map(|side| side.iter().flat_map(|source| source.text.lines().map(str::trim)).collect());
            let mut added = vec![true; new.len()];
            for same in TextDiff::configure().timeout(DIFF_PATIENCE).diff_slices(&old, &new).ops() {
                if same.tag() == DiffTag::Equal {
                    added[same.new_range()].fill(false);
                }
            }
            added
        });
        line.checked_sub(1).and_then(|index| added.get(index)).is_some_and(|added| *added)
    }

    /// Each added line with its number.
    pub fn added_lines(&self) -> impl Iterator<Item = (usize, &str)> {
        self.new.iter().flat_map(|source| (1..).zip(source.text.lines())).filter(|(number, _)| self.is_added(*number))
    }
}
