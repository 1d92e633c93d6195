//! Syntax trees, through tree-sitter. A new language is one row of [`LANGUAGES`].

use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use tree_sitter::{Node, ParseOptions, Parser, Tree};

/// A syntax tree can take over a hundred times the memory of its text, so nothing larger is parsed.
pub const LARGEST_SOURCE: u64 = 2 * crate::sys::files::MIB;
/// Error recovery can take quadratic time on input that is not the language at all.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Language {
    Rust,
    Python,
    JavaScript,
    TypeScript,
    Tsx,
    Go,
    Java,
    C,
    Cpp,
    CSharp,
    Ruby,
    Shell,
}

const LANGUAGES: &[(Language, &[&str])] = &[
    (Language::Rust, &["rs"]),
    (Language::Python, &["py", "pyi"]),
    (Language::JavaScript, &["js", "jsx", "mjs", "cjs"]),
    (Language::TypeScript, &["ts", "mts", "cts"]),
    (Language::Tsx, &["tsx"]),
    (Language::Go, &["go"]),
    (Language::Java, &["java"]),
    (Language::C, &["c"]),
    (Language::Cpp, &["h", "cc", "cpp", "cxx", "hh", "hpp", "hxx"]),
    (Language::CSharp, &["cs"]),
    (Language::Ruby, &["rb", "rake"]),
    (Language::Shell, &["sh", "bash"]),
];

impl Language {
    /// By the file's extension, or else by its `#!` line.
    pub fn of(path: &Path, source: &str) -> Option<Self> {
        let Some(extension) = path.extension() else {
            let words = source.lines().next()?.strip_prefix("#!")?.split([' ', '/']);
            let by_program = [
                ("sh", Self::Shell),
                ("bash", Self::Shell),
                ("python", Self::Python),
                ("node", Self::JavaScript),
                ("ruby", Self::Ruby),
            ];
            let mut programs = words.map(|word| word.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'));
            return programs
                .find_map(|word| by_program.iter().find(|(program, _)| *program == word))
                .map(|(_, language)| *language);
        };
        LANGUAGES.iter().find(|(_, known)| known.iter().any(|known| extension == *known)).map(|(language, _)| *language)
    }

    pub fn grammar(self) -> tree_sitter::Language {
        match self {
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::Java => tree_sitter_java::LANGUAGE,
            Self::C => tree_sitter_c::LANGUAGE,
            Self::Cpp => tree_sitter_cpp::LANGUAGE,
            Self::CSharp => tree_sitter_c_sharp::LANGUAGE,
            Self::Ruby => tree_sitter_ruby::LANGUAGE,
            Self::Shell => tree_sitter_bash::LANGUAGE,
        }
        .into()
    }

    /// The tree may hold error nodes. `None` if the source is too large, or parsing takes too long.
    pub fn parse(self, source: &str) -> Option<Tree> {
        if source.len() as u64 > LARGEST_SOURCE {
            return None;
        }
        let mut parser = Parser::new();
        parser.set_language(&self.grammar()).ok()?;
        let started = Instant::now();
        let mut progress =
            |_: &_| if started.elapsed() > PATIENCE { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        let mut read = |offset: usize, _| source.as_bytes().get(offset..).unwrap_or_default();
        parser.parse_with_options(&mut read, None, Some(ParseOptions::new().progress_callback(&mut progress)))
    }
}

/// `root` and all below it, in source order. It does not recurse, so any depth is safe.
pub fn descendants(root: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let mut cursor = Some(root.walk());
    std::iter::from_fn(move || {
        let walk = cursor.as_mut()?;
        let node = walk.node();
        if !walk.goto_first_child() {
            while !walk.goto_next_sibling() {
                if !walk.goto_parent() {
                    cursor = None;
                    break;
                }
            }
        }
        Some(node)
    })
}

/// Most languages end a line there, and the grammars do not, so code after one can pass for part of a comment.
pub fn has_lone_return(source: &str) -> bool {
    source.split('\r').skip(1).any(|after| !after.starts_with('\n'))
}

pub fn text_of<'s>(node: Node<'_>, source: &'s str) -> &'s str {
    source.get(node.byte_range()).unwrap_or_default()
}

/// The node's first and last line, from 1.
pub fn lines_of(node: Node<'_>) -> (usize, usize) {
    let start = node.start_position();
    let end = node.end_position();
    (start.row + 1, (end.row + usize::from(end.column > 0)).max(start.row + 1))
}
