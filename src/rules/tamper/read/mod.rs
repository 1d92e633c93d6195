//! Reads the tests on one side of a change. What comes out says nothing of the language that they are written in.

mod branches;
mod calls;
pub mod claim;
pub mod code;
mod constant;
mod definitions;
mod discover;
mod expressions;
mod flow;
mod frame;
mod literals;
mod lower;
mod marks;
mod matchers;
pub mod model;
mod names;
mod platform;
mod script;
mod statements;
mod vocabulary;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use self::code::{Code, Kind};
pub use self::discover::is_for_tests;
use self::discover::{Discovery, Scope};
use self::lower::Lowering;
pub use self::marks::{is_test_mark, spread};
use self::model::{Location, Test};
use self::names::Names;
pub use self::names::resolve;
use super::paths;
use crate::rules::syntax::Language;
use crate::rules::{FileChange, Source};

#[derive(Default)]
pub struct Suite {
    pub tests: Vec<Test>,
    /// The titles that carry `.only`.
    pub focused: Vec<(String, Location)>,
    /// The values that each name has at the top of some file.
    pub constants: HashMap<String, Vec<Code>>,
}

/// The files that hold tests, so that a test can be followed into a helper in another of them.
#[derive(Default)]
struct Library {
    files: BTreeMap<usize, TestFile>,
    /// The file that defines each function, by the Go package that alone can call it, if there is one.
    helpers: HashMap<(String, Language, Option<PathBuf>), usize>,
    /// The classes that some class extends.
    bases: HashSet<String>,
}

struct TestFile {
    language: Language,
    root: Code,
    names: Names,
    /// For a file of product code, the lines that its test modules span.
    test_modules: Option<Vec<code::Lines>>,
    has_annotated_tests: bool,
    /// The folder of a Go `_test.go` file, whose functions no other package can import.
    package: Option<PathBuf>,
}

pub fn reads_tests_in(language: Language) -> bool {
    use Language::{Go, Java, JavaScript, Python, Rust, Tsx, TypeScript};
    matches!(language, Rust | Python | JavaScript | TypeScript | Tsx | Go | Java)
}

/// `None` for a language that these rules do not read.
pub fn lower(source: &Source) -> Option<Code> {
    let language = source.language.filter(|language| reads_tests_in(*language))?;
    Some(Lowering::new(language, &source.text).lower(source.tree()?.root_node()))
}

/// The assertions of a test that is a plain script, and so has them outside any function.
pub fn claims_in_script(root: &Code, language: Language) -> Vec<claim::Claim> {
    let names = Names::of(root);
    let claims = root.statements().iter().map(|statement| match statement.kind {
        Kind::Assert => claim::Claim::of(&names.resolve(&statement.parts[0]), false),
        Kind::Call => matchers::claims(&names.resolve(statement), language).unwrap_or_default(),
        _ => Vec::new(),
    });
    claims.flatten().collect()
}

impl Library {
    fn definer(&self, name: &str, caller: usize) -> Option<(usize, &Names)> {
        let caller = self.files.get(&caller)?;
        let within = |package| self.helpers.get(&(name.to_owned(), caller.language, package));
        let index = *within(caller.package.clone()).or_else(|| within(None))?;
        Some((index, &self.files.get(&index)?.names))
    }

    /// A table of cases may stand in one file and be used in another.
    fn share_tables(&mut self) {
        let values = self.files.values().flat_map(|file| &file.names.values);
        let tables = values.filter(|(name, value)| value.kind == Kind::List && !name.contains(char::is_lowercase));
        let tables: HashMap<_, _> = tables.map(|(name, table)| (name.clone(), table.clone())).collect();
        if tables.is_empty() {
            return;
        }
        for file in self.files.values_mut() {
            for (name, table) in file.root.names().filter_map(|name| tables.get_key_value(name)) {
                file.names.values.entry(name.clone()).or_insert_with(|| table.clone());
            }
        }
    }

    fn is_helper(&self, file: usize, function: &Code) -> bool {
        let modules = self.files.get(&file).and_then(|file| file.test_modules.as_ref());
        modules.is_none_or(|modules| modules.iter().any(|(first, last)| (*first..=*last).contains(&function.lines.0)))
    }

    fn uses_annotations(&self, file: usize) -> bool {
        self.files.get(&file).is_some_and(|file| file.has_annotated_tests)
    }
}

impl TestFile {
    fn read(change: &FileChange, source: &Source) -> Option<Self> {
        let language = source.language.filter(|language| reads_tests_in(*language))?;
        let is_test_file = paths::is_test_path(&change.path) && !paths::is_foreign(&change.path);
        let has_inline_tests =
            language == Language::Rust && !paths::is_foreign(&change.path) && source.text.contains("test");
        if !is_test_file && !has_inline_tests {
            return None;
        }
        let root = lower(source)?;
        let modules = || {
            root.all()
                .filter(|part| part.kind == Kind::Group && is_for_tests(&part.parts[0]))
                .map(|module| module.lines)
        };
        let is_private = change.path.to_string_lossy().ends_with("_test.go");
        Some(Self {
            language,
            package: change.path.parent().filter(|_| is_private).map(Path::to_owned),
            names: Names::of(&root),
            test_modules: (!is_test_file).then(|| modules().collect()),
            has_annotated_tests: !source.text.contains("junit.framework")
                && (source.text.contains("org.junit") || source.text.contains("@Test")),
            root,
        })
    }
}

impl Suite {
    pub fn read<'a>(changes: &'a [FileChange], side: impl Fn(&'a FileChange) -> Option<&'a Source>) -> Self {
        let mut library = Library::default();
        for (index, change) in changes.iter().enumerate() {
            let Some(file) = side(change).and_then(|source| TestFile::read(change, source)) else { continue };
            if file.test_modules.is_none() {
                let key = |name: &String| (name.clone(), file.language, file.package.clone());
                library.helpers.extend(file.names.functions.keys().map(|name| (key(name), index)));
            }
            let classes = file.root.all().filter(|part| part.kind == Kind::Group);
            library
                .bases
                .extend(classes.flat_map(|class| &class.parts[1].parts).map(|base| base.last_name().to_owned()));
            library.files.insert(index, file);
        }
        library.share_tables();
        let mut suite = Self::default();
        for (&index, file) in &library.files {
            let mut scope = Scope { is_test_code: file.test_modules.is_none(), ..Scope::default() };
            if let (Language::Go, Some(source)) = (file.language, side(&changes[index])) {
                scope.inherited.skips = marks::build_tags(&source.text, index);
                scope.inherited.skips.extend(marks::platform_suffix(&changes[index].path.to_string_lossy(), index));
            }
            let language = file.language;
            let names = &file.names;
            for (name, value) in &names.values {
                suite.constants.entry(name.clone()).or_default().push(value.clone());
            }
            Discovery { file: index, language, names, library: &library, suite: &mut suite }.block(&file.root, scope);
        }
        suite
    }
}
