//! Small looks at a repository's files: bounded in tokens, redacted, and never outside the checkout.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use regex::RegexBuilder;
use tree_sitter::Node;

use crate::git::{Git, Repo, checkout_around, git_program};
use crate::model::Scope;
use crate::rules::syntax::{self, Language};
use crate::sys::error::{Error, IoContext, Kind, Result};
use crate::sys::files;
use crate::text::{self, secret};

const DEFAULT_TOKENS: usize = 1500;
const MOST_TOKENS: usize = 8000;
const LONGEST_LINE: usize = 300;
const LARGEST_READ: u64 = 4 * files::MIB;
/// As much of a file's end as the most tokens can show.
const TAIL: u64 = files::MIB;
/// Read above the first line that is asked for, since a private key is known only by the line that opens it.
const LEAD_LINES: usize = 200;
const LONGEST_LEAD_LINE: u64 = 1000;
/// For the one file that a search names.
const LARGEST_SEARCHED: u64 = 64 * files::MIB;

pub struct FileTools {
    root: PathBuf,
    /// Relative paths count from here.
    folder: PathBuf,
    bytes: usize,
}

fn refusal(message: String, hint: &str) -> Error {
    Error::new(Kind::Usage, message, hint)
}

/// Whether nothing is shown of a file or folder with this name.
pub fn is_closed(name: &std::ffi::OsStr) -> bool {
    let name = name.to_string_lossy().to_lowercase();
    name == ".git" || name == ".env" || (name.starts_with(".env.") && !name.ends_with("example"))
}

impl FileTools {
    pub fn new(folder: &Path, max_tokens: Option<usize>) -> Result<Self> {
        let folder = folder.canonicalize().at("find", folder)?;
        let root = checkout_around(&folder).to_owned();
        if !root.join(".git").exists() {
            return Err(Error::new(
                Kind::NotARepository,
                format!("{} is not in a git repository", folder.display()),
                "give `cwd`",
            ));
        }
        Ok(Self { root, folder, bytes: 4 * max_tokens.unwrap_or(DEFAULT_TOKENS).clamp(20, MOST_TOKENS) })
    }

    /// From then on, the values of the checkout's `.env` files are redacted wherever else they stand.
    pub fn knowing_secrets(self) -> Result<Self> {
        crate::guard::secrets::learn(&Repo::discover(&self.root)?, &self.root);
        Ok(self)
    }

    /// Holds it to the repository that the server was started in, if there is one: that, its worktrees, and those nested in it.
    pub fn near(self, started_in: &Path) -> Result<Self> {
        let common_dir = |root: &Path| Repo::discover(root).ok().map(|repo| repo.common_dir);
        match Self::new(started_in, None) {
            Ok(first) if !self.root.starts_with(&first.root) && common_dir(&self.root) != common_dir(&first.root) => {
                let message =
                    format!("{} is outside the repository that this server was started in", self.folder.display());
                Err(refusal(message, "read it with your own tools"))
            }
            _ => Ok(self),
        }
    }

    /// The real path of a file or folder of this checkout. Links are followed before it is judged.
    pub fn confine(&self, path: &Path) -> Result<PathBuf> {
        let real = [&self.folder, &self.root].iter().find_map(|base| base.join(path).canonicalize().ok());
        let is_open = |real: &PathBuf| real.strip_prefix(&self.root).is_ok_and(|inside| !inside.iter().any(is_closed));
        real.filter(is_open).ok_or_else(|| {
            let hint = "give a path inside it; .git and .env files are not read";
            refusal(format!("there is no {} in this repository", text::clip(&path.to_string_lossy(), 200)), hint)
        })
    }

    fn open(&self, path: &Path) -> Result<File> {
        let real = self.confine(path)?;
        if !real.is_file() || !is_text(&real) {
            return Err(refusal(format!("{} is not a text file", path.display()), "name a text file"));
        }
        File::open(&real).at("read", path)
    }

    /// As many lines as fit, and a word on the rest.
    fn fit(&self, lines: impl Iterator<Item = String>) -> Vec<String> {
        const MORE: &str = "… cut at max_tokens";
        let mut kept = Vec::new();
        let mut worktree = self.bytes - MORE.len() - 1;
        for line in lines {
            let line = text::clip(&text::sanitize_for_terminal(line.trim_end()), LONGEST_LINE.min(self.bytes / 2));
            match worktree.checked_sub(line.len() + 1) {
                Some(left) => worktree = left,
                None => return kept.into_iter().chain([MORE.to_owned()]).collect(),
            }
            kept.push(line);
        }
        kept
    }

    pub fn head(&self, path: &Path, from: usize, count: usize) -> Result<String> {
        let mut reader = BufReader::new(self.open(path)?);
        let lead = from.saturating_sub(1).min(LEAD_LINES);
        for _ in 1..from - lead {
            if reader.skip_until(b'\n').at("read", path)? == 0 {
                break;
            }
        }
        let mut bytes = Vec::new();
        for _ in 0..lead {
            // A line too long for a key is cut, so that the lead stays small.
            let length = reader.by_ref().take(LONGEST_LEAD_LINE).read_until(b'\n', &mut bytes).at("read", path)?;
            if length > 0 && !bytes.ends_with(b"\n") {
                reader.skip_until(b'\n').at("read", path)?;
                bytes.push(b'\n');
            }
        }
        reader.take(TAIL).read_to_end(&mut bytes).at("read", path)?;
        let source = redacted(&bytes);
        let wanted = source.lines().skip(lead).take(count);
        let numbered = wanted.zip(from.max(1)..).map(|(line, number)| format!("{number}: {line}"));
        Ok(self.fit(numbered).join("\n"))
    }

    pub fn tail(&self, path: &Path, count: usize) -> Result<String> {
        let mut file = self.open(path)?;
        let mut bytes = Vec::new();
        let start = file.metadata().at("read", path)?.len().saturating_sub(TAIL);
        file.seek(SeekFrom::Start(start)).and_then(|_| file.take(TAIL).read_to_end(&mut bytes)).at("read", path)?;
        let last_first = self.fit(redacted(&bytes).lines().rev().take(count).map(str::to_owned));
        Ok(text::join_lines(last_first.into_iter().rev()))
    }

    pub fn summary(&self, path: &Path) -> Result<String> {
        let mut bytes = Vec::new();
        self.open(path)?.take(LARGEST_READ).read_to_end(&mut bytes).at("read", path)?;
        let source = String::from_utf8_lossy(&bytes);
        let lines: Vec<_> = source.lines().collect();
        let numbered = |(line, number): (&&str, usize)| format!("{number}: {line}");
        let mut outline = match Language::of(path, &source).and_then(|language| language.parse(&source)) {
            Some(tree) => outline(tree.root_node(), &lines),
            None if path.extension().is_some_and(|end| end == "md") => {
                lines.iter().zip(1..).filter(|(line, _)| line.starts_with('#')).map(numbered).collect()
            }
            None => Vec::new(),
        };
        if outline.is_empty() {
            outline = redacted(&bytes).lines().collect::<Vec<_>>().iter().zip(1..).take(20).map(numbered).collect();
        }
        let more = if bytes.len() as u64 == LARGEST_READ { "over " } else { "" };
        let mut title = format!("{}: {more}{}", path.display(), text::count(lines.len(), "line"));
        if source.len() as u64 > syntax::LARGEST_SOURCE {
            title += &format!("; not parsed, being over {} MiB", syntax::LARGEST_SOURCE / files::MIB);
        }
        Ok(self.fit([title].into_iter().chain(outline.iter().map(|line| secret::redact(line)))).join("\n"))
    }

    /// Searches the file that `within` names, or else those in that folder or glob which git does not ignore.
    pub fn grep(&self, pattern: &str, within: Option<&str>, ignores_case: bool) -> Result<String> {
        let regex = RegexBuilder::new(pattern).case_insensitive(ignores_case).multi_line(true).crlf(true).build();
        let regex = regex.map_err(|cause| {
            refusal(
                format!("this is not a regular expression: {}", text::clip(&text::one_line(&cause.to_string()), 300)),
                "escape signs such as ( and [",
            )
        })?;
        let inside = |path: &str| {
            let real =
                self.confine(path.as_ref()).ok().and_then(|real| Some(real.strip_prefix(&self.root).ok()?.join(".")));
            real.map_or_else(
                || if path.contains('/') { path.to_owned() } else { format!("**/{path}") },
                |real| real.display().to_string(),
            )
        };
        let scope =
            within.map_or(Ok(Scope::everything()), |path| Scope::from_flag("`path`", &[inside(path)]))?.matcher();
        let named = within.and_then(|path| self.confine(path.as_ref()).ok());
        let (mut paths, largest) = match &named {
            Some(file) if file.is_file() => (BTreeSet::from([file.clone()]), LARGEST_SEARCHED),
            _ => (self.listed(named.as_deref())?, LARGEST_READ),
        };
        paths = paths.iter().filter_map(|path| Some(path.strip_prefix(&self.root).ok()?.to_owned())).collect();
        paths.retain(|path| largest == LARGEST_SEARCHED || scope.covers(path));
        if let Some(within) = within.filter(|_| paths.is_empty()) {
            return Err(refusal(
                format!("{} holds no file that is searched", text::clip(within, 200)),
                "check the path; an ignored file is searched when you name it",
            ));
        }
        let is_large = |path: &PathBuf| self.root.join(path).metadata().is_ok_and(|data| data.len() > largest);
        let (large, paths): (Vec<_>, Vec<_>) = paths.into_iter().partition(is_large);
        let matches = |path: &PathBuf| {
            let real = self.confine(&self.root.join(path)).ok().filter(|real| real.is_file());
            let bytes =
                real.and_then(|real| std::fs::read(real).ok()).filter(|bytes| !bytes.contains(&0)).unwrap_or_default();
            // The search is on the redacted text too, or its hits would spell out a secret.
            let source =
                if regex.is_match(&String::from_utf8_lossy(&bytes)) { redacted(&bytes) } else { String::new() };
            let hits = source.lines().zip(1..).filter(|(line, _)| regex.is_match(line)).take(MOST_TOKENS);
            hits.map(|(line, number)| format!("{}:{number}: {}", path.display(), line.trim())).collect::<Vec<_>>()
        };
        let mut hits = paths.iter().flat_map(matches).peekable();
        let none = hits.peek().is_none().then(|| "No line matches.".to_owned());
        let large = text::some_of(large.iter().map(|path| path.display()), 3);
        let skipped =
            (!large.is_empty()).then(|| format!("Not searched, being over {} MiB: {large}", largest / files::MIB));
        Ok(self.fit(none.into_iter().chain(skipped).chain(hits)).join("\n"))
    }

    /// The files that git does not ignore. For a folder in a submodule, that is the submodule's git.
    fn listed(&self, folder: Option<&Path>) -> Result<BTreeSet<PathBuf>> {
        let top = folder.map_or(&*self.root, checkout_around);
        let list = Git::new(&git_program()?, top).without_hooks().args(["ls-files", "-z", "-co", "--exclude-standard"]);
        Ok(list.paths()?.into_iter().map(|path| top.join(path)).collect())
    }
}

pub fn is_text(file: &Path) -> bool {
    let mut start = Vec::new();
    File::open(file).and_then(|file| file.take(8000).read_to_end(&mut start)).is_ok()
        && !start.contains(&0)
        && !start.starts_with(b"%PDF")
}

fn redacted(bytes: &[u8]) -> String {
    secret::redact(&String::from_utf8_lossy(bytes))
}

/// Each definition's lines and its first line of text. What a function holds is left out.
fn outline(root: Node, lines: &[&str]) -> Vec<String> {
    const CALLABLE: [&str; 3] = ["function", "method", "constructor"];
    const TYPES: [&str; 12] = [
        "class",
        "struct",
        "enum",
        "trait",
        "impl",
        "interface",
        "mod",
        "module",
        "namespace",
        "type",
        "record",
        "macro",
    ];
    let mut found: Vec<String> = Vec::new();
    let mut around: Vec<(usize, bool)> = Vec::new();
    let mut last_row = None;
    for node in syntax::descendants(root).filter(|node| node.is_named() && *node != root) {
        let words: Vec<_> = node.kind().split('_').collect();
        let defines = words.len() == 1
            || words.last().is_some_and(|last| ["item", "definition", "declaration", "spec"].contains(last));
        let has_body = node.child_by_field_name("body").is_some();
        let is_callable = (defines && words.iter().any(|word| CALLABLE.contains(word)))
            || (node.kind() == "arrow_function"
                && node.parent().is_some_and(|parent| parent.kind() == "variable_declarator"));
        let is_type = (defines || has_body) && words.iter().any(|word| TYPES.contains(word));
        around.retain(|(end, _)| *end > node.start_byte());
        let first = node.start_position().row;
        let last = node.end_position().row;
        if (is_callable || is_type) && !around.iter().any(|(_, is_callable)| *is_callable) {
            if last_row.replace(first) != Some(first) {
                let line = lines.get(first).map_or("", |line| line.trim().trim_end_matches(['{', ' ']));
                found.push(format!("{}{}-{}: {line}", "  ".repeat(around.len()), first + 1, last + 1));
            }
            around.push((node.end_byte(), is_callable));
        }
    }
    found
}
