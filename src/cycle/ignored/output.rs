//! Tells what a build or a generator wrote from source code that someone wrote, among files that git ignores.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::syntax::Language;
use crate::text::pattern;

/// Source code that no rule parses.
const OTHER_SOURCE: &str = "astro clj css dart erl ex exs fs graphql groovy hs jinja jl kt kts less lua m ml mm php pl \
    proto r scala scss sql svelte swift tf vue zig";
/// Programs write such files as often as they read them.
const DATA: &str = "cfg csv html ini j2 json tmpl toml tsv txt xml yaml yml";
/// These hold output wherever they are.
const OUTPUT: &str = ".cache .docusaurus .eggs .git .nyc_output .output .svelte-kit .vite .yarn __generated__ _build \
    generated htmlcov lcov-report playwright-report storybook-static temp tmp";
/// These hold output at the top of a project. Deeper down they are as likely the name of a module.
const OUTPUT_AT_THE_TOP: &str = "_site bin build cache coverage deps dist gen log logs obj out output pods reports \
    scratch site target vendor";
const MANIFESTS: &str = "CMakeLists.txt Cargo.toml Gemfile Makefile build.gradle build.gradle.kts composer.json go.mod \
    mix.exs package.json pom.xml pyproject.toml setup.py";
/// What compilers turn other source into.
const COMPILED: &str = "c cjs cpp css js mjs";

fn is_among(name: Option<&std::ffi::OsStr>, names: &str) -> bool {
    name.is_some_and(|name| names.split(' ').any(|known| name.eq_ignore_ascii_case(known)))
}

pub fn is_source(path: &Path) -> bool {
    Language::of(path, "").is_some() || is_among(path.extension(), OTHER_SOURCE)
}

/// Whether it may be a template, a table or a fixture that was written together with the code.
pub fn may_be_input(path: &Path) -> bool {
    static RESULT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)(?:\b|_)(?:cache|log|out|output|report|result|coverage|junit|state|local)s?(?:\b|_)")
    });
    is_among(path.extension(), DATA) && path.iter().count() > 2 && !RESULT.is_match(&path.to_string_lossy())
}

/// `folder` is relative to `root`.
pub fn is_output_folder(root: &Path, folder: &Path) -> bool {
    let name = folder.file_name();
    let is_packaging = is_among(folder.extension(), "egg-info dist-info");
    let is_beside_source = || {
        let beside = crate::files::children(&root.join(folder.with_file_name("")));
        beside.iter().any(|path| is_source(path)) || folder.iter().any(|part| part == "src")
    };
    super::is_cache(&root.join(folder))
        || is_packaging
        || is_among(name, OUTPUT)
        || (is_among(name, OUTPUT_AT_THE_TOP) && (is_at_the_top(root, folder) || !is_beside_source()))
}

fn is_at_the_top(root: &Path, path: &Path) -> bool {
    let parent = path.parent().unwrap_or(path);
    parent.as_os_str().is_empty() || MANIFESTS.split(' ').any(|name| root.join(parent).join(name).exists())
}

/// Whether its name or its first lines say that a tool wrote it.
pub fn is_generated(file: &Path) -> bool {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)[._-](?:min|bundle|gen|generated|g|pb|pb2|pb2_grpc|d)\.\w+$|^_version\.py$"));
    static HEADER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)@generated|generated (?:by|from|file|code)|auto-?generated|automatically generated|do not edit")
    });
    let mut start = Vec::new();
    let is_read = std::fs::File::open(file).and_then(|file| file.take(500).read_to_end(&mut start)).is_ok();
    NAME.is_match(&file.file_name().unwrap_or_default().to_string_lossy())
        || file.with_added_extension("map").exists()
        || (is_read && HEADER.is_match(&String::from_utf8_lossy(&start)))
}

/// Whether it was compiled or copied from one of the `tracked` files. All paths are relative to `root`.
pub fn is_derived(root: &Path, path: &Path, tracked: &[PathBuf]) -> bool {
    let is_compiled = is_among(path.extension(), COMPILED);
    let is_in_top_folder = |original: &Path| {
        path.ancestors()
            .skip(1)
            .any(|folder| folder.file_name().is_some() && !original.starts_with(folder) && is_at_the_top(root, folder))
    };
    let content = |path: &Path| std::fs::read(root.join(path)).ok().filter(|bytes| !bytes.is_empty());
    let mut namesakes = tracked.iter().filter(|other| other.file_stem() == path.file_stem());
    namesakes.any(|original| {
        let is_translation = original.extension() != path.extension() || is_in_top_folder(original);
        (is_compiled && is_translation) || content(path).is_some_and(|own| Some(own) == content(original))
    })
}
