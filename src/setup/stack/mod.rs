//! Recognises a project's kind from its committed files, and proposes gates and a set-up from the tools that it has.
//!
//! A new kind of project is one function and one row of [`STACKS`].

mod compiled;
mod linters;
mod node;
mod python;
mod render;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub use self::render::{config_text, policy_text};

type Detect = fn(&Sources) -> Option<Recipe>;

const STACKS: &[Detect] =
    &[compiled::cargo, compiled::go, compiled::maven, compiled::gradle, python::detect, node::detect];

/// Folders whose manifests belong to samples or to other people.
const NOT_PARTS: &[&str] = &[
    "example",
    "examples",
    "doc",
    "docs",
    "test",
    "tests",
    "testdata",
    "fixtures",
    "vendor",
    "third_party",
    "fuzz",
    "bench",
    "benches",
    "templates",
];

/// One folder of the project.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub folder: &'a Path,
    /// All files, from the root.
    pub files: &'a [PathBuf],
    pub read: &'a dyn Fn(&Path) -> Option<String>,
    /// Whether a shell command succeeds on this machine.
    pub works: &'a dyn Fn(&str) -> bool,
}

#[derive(Debug, Default)]
pub struct Recipe {
    pub name: &'static str,
    /// Empty for the root.
    pub folder: PathBuf,
    /// Each by its job: `build`, `test`, `types`, `lint` or `fmt`.
    pub gates: Vec<(&'static str, String)>,
    pub allow: Vec<String>,
    pub setup: Vec<String>,
    /// Beyond the defaults, relative to `folder`.
    pub keep: Vec<String>,
    /// The program that it needs, if that is not installed. Its commands are then written as comments.
    pub missing: Option<String>,
}

pub struct Project {
    pub recipes: Vec<Recipe>,
    /// Notices of checks that the project runs and that got no gate.
    pub without_gate: Vec<String>,
}

pub fn recognise(root: &Sources) -> Project {
    let mut recipes = stacks(root);
    let without_gate = linters::add(root, &mut recipes);
    Project { recipes, without_gate }
}

/// The root's kinds, then other kinds in its direct subfolders. Make counts where nothing at the root has tests.
fn stacks(root: &Sources) -> Vec<Recipe> {
    let mut recipes: Vec<_> = STACKS.iter().map(|detect| detect(root)).collect();
    let absent: Vec<_> =
        STACKS.iter().zip(&recipes).filter(|(_, found)| found.is_none()).map(|(detect, _)| detect).collect();
    if !recipes.iter().flatten().any(Recipe::has_tests) {
        recipes.push(compiled::make(root));
    }
    let is_manifest =
        |file: &&PathBuf| file.components().count() == 2 && (crate::rules::manifests::affects_setup(file));
    let folders: BTreeSet<_> = root.files.iter().filter(is_manifest).filter_map(|file| file.parent()).collect();
    let is_part = |folder: &&Path| {
        folder.to_str().is_some_and(|name| {
            !NOT_PARTS.contains(&name)
                && name.starts_with(char::is_alphanumeric)
                && !name.contains(['*', '?', '[', '{', '\\', '`'])
        })
    };
    for folder in folders.into_iter().filter(is_part) {
        let found = absent.iter().filter_map(|detect| detect(&Sources { folder, ..*root })).filter(Recipe::has_tests);
        recipes.extend(found.map(|recipe| Some(Recipe { folder: folder.to_owned(), ..recipe })));
    }
    recipes.into_iter().flatten().collect()
}

impl Recipe {
    /// `program` is what must be installed; a path is a script of the project's own.
    fn new(name: &'static str, program: &str, sources: &Sources) -> Self {
        let installed = program.contains('/') || (sources.works)(&format!("command -v {program}"));
        Self { name, missing: (!installed).then(|| program.to_owned()), ..Self::default() }
    }

    fn gate(&mut self, job: &'static str, command: impl Into<String>) {
        self.gates.push((job, command.into()));
    }

    /// Lets a brief's checks use this runner, with any further arguments.
    fn allow(&mut self, runner: &str) {
        let pattern = format!("{runner} *");
        if !self.allow.contains(&pattern) {
            self.allow.push(pattern);
        }
    }

    fn has_tests(&self) -> bool {
        self.gates.iter().any(|(job, _)| *job == "test")
    }
}

impl Sources<'_> {
    fn text(&self, name: &str) -> Option<String> {
        (self.read)(&self.folder.join(name))
    }

    fn has(&self, name: &str) -> bool {
        self.files.contains(&self.folder.join(name))
    }

    /// The files below this folder, relative to it.
    fn below(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().filter_map(|file| file.strip_prefix(self.folder).ok())
    }

    /// Whether a file directly in this folder has a name that starts so.
    fn has_starting(&self, start: &str) -> bool {
        self.below().any(|file| file.components().count() == 1 && file.to_string_lossy().starts_with(start))
    }

    /// A TOML file as JSON, in which a missing key is simply null.
    fn toml(&self, name: &str) -> serde_json::Value {
        let table = self.text(name).and_then(|text| text.parse::<toml::Table>().ok());
        table.and_then(|table| serde_json::to_value(table).ok()).unwrap_or_default()
    }

    /// The path from the root to this folder as one shell word, unless this is the root.
    fn shell_folder(&self) -> Option<String> {
        self.folder.file_name().map(|_| crate::text::shell_path(self.folder))
    }
}
