//! Which lines a command's tests ran, by the ecosystem's own coverage tool. Nothing is installed for it.
//!
//! In every run of tests the reporters say which tools are present, and the reports that the command wrote by itself
//! are read. The tools are switched on only in a command from [`measuring`], which decides no verdict.

mod formats;
mod own_reports;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::Command;
use crate::rules::manifests;
use crate::rules::syntax::Language;
use crate::sys::error::{IoContext, Kind, Result};
use crate::sys::files;
use crate::sys::process::set;

/// The worktree, and then each file to measure, one a line.
const WANTED: &str = "GIT_DUAL_MEASURE";
const LARGEST_REPORT: u64 = 64 * files::MIB;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Tool {
    CoveragePy,
    Go,
    V8,
    Jest,
    Vitest,
    LlvmCov,
    Lcov,
    Cobertura,
    Jacoco,
}

/// The reporters and the receipt use these names.
const NAMES: &[(Tool, &str)] = &[
    (Tool::CoveragePy, "coverage.py"),
    (Tool::Go, "go"),
    (Tool::V8, "v8"),
    (Tool::Jest, "jest"),
    (Tool::Vitest, "vitest"),
    (Tool::LlvmCov, "cargo-llvm-cov"),
    (Tool::Lcov, "lcov"),
    (Tool::Cobertura, "cobertura"),
    (Tool::Jacoco, "jacoco"),
];

impl Tool {
    pub fn name(self) -> &'static str {
        NAMES.iter().find(|(tool, _)| *tool == self).map_or("", |(_, name)| name)
    }

    fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|(_, known)| *known == name).map(|(tool, _)| *tool)
    }

    /// Whether it can be switched on for this language.
    pub fn measures(self, language: Language) -> bool {
        match self {
            Self::CoveragePy => language == Language::Python,
            Self::Go => language == Language::Go,
            Self::LlvmCov => language == Language::Rust,
            Self::V8 | Self::Jest | Self::Vitest => {
                matches!(language, Language::JavaScript | Language::TypeScript | Language::Tsx)
            }
            Self::Lcov | Self::Cobertura | Self::Jacoco => false,
        }
    }
}

/// From 1. A line that is in both has run, since reports of several processes are added up.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lines {
    pub ran: BTreeSet<usize>,
    pub missed: BTreeSet<usize>,
}

impl Lines {
    fn add(&mut self, line: usize, has_run: bool) {
        if has_run {
            self.ran.insert(line)
        } else {
            self.missed.insert(line)
        };
    }

    /// `None` where the tool saw nothing to run.
    pub fn has_run(&self, line: usize) -> Option<bool> {
        if self.ran.contains(&line) { Some(true) } else { self.missed.contains(&line).then_some(false) }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Coverage {
    /// The tools with which a further run could be measured.
    pub present: BTreeSet<Tool>,
    /// The tools that one of the runners would need for that, and does not have.
    pub missing: BTreeSet<Tool>,
    /// The tools whose reports were read.
    pub used: BTreeSet<Tool>,
    /// By path in the tree. `None` for a file that may have run in a way that was not measured.
    pub files: BTreeMap<String, Option<Lines>>,
}

impl Coverage {
    pub fn merge(&mut self, other: Self) {
        self.present.extend(other.present);
        self.missing.extend(other.missing);
        self.used.extend(other.used);
        for (path, lines) in other.files {
            self.add_file(path, lines);
        }
    }

    fn add_file(&mut self, path: String, lines: Option<Lines>) {
        match (self.files.entry(path).or_insert_with(|| Some(Lines::default())), lines) {
            (Some(known), Some(lines)) => {
                known.ran.extend(lines.ran);
                known.missed.extend(lines.missed);
            }
            (known, _) => *known = None,
        }
    }

    /// `file` is absolute, and counts only inside the worktree.
    fn add_file_in(&mut self, worktree: &Path, file: &Path, lines: Option<Lines>) {
        if let Ok(file) = file.canonicalize()
            && let Some(path) = file.strip_prefix(worktree).ok().and_then(Path::to_str)
        {
            self.add_file(path.to_owned(), lines);
        }
    }
}

/// The command for a run that measures these files of `worktree`.
pub fn measuring(command: &Command, worktree: &Path, paths: &[&str]) -> Command {
    let mut command = Command { purpose: " to measure its coverage", ..command.clone() };
    command.env.push(set(WANTED, format!("{}\n{}", worktree.display(), paths.join("\n"))));
    command
}

type ReportedFiles = BTreeMap<PathBuf, Option<Lines>>;

/// What the Python and V8 reporters write.
#[derive(Deserialize)]
struct ProcessReport {
    tool: String,
    files: ReportedFiles,
}

/// The folder through which one run's reporters are asked for coverage, and answer.
pub struct Collector {
    folder: PathBuf,
    /// By the file system's clock, which is coarser than the program's.
    started: SystemTime,
    is_measuring: bool,
    /// The wanted Go files, by the names that a profile gives them.
    go_files: BTreeMap<String, PathBuf>,
}

impl Collector {
    pub fn install(command: &Command, folder: PathBuf) -> Result<Self> {
        std::fs::create_dir(&folder).at("create", &folder)?;
        let started = folder.metadata().and_then(|data| data.modified()).at("read", &folder)?;
        let wanted =
            command.env.iter().find(|(name, _)| name == WANTED).and_then(|(_, value)| value.as_ref()?.to_str());
        let Some((worktree, paths)) = wanted.and_then(|wanted| wanted.split_once('\n')) else {
            return Ok(Self { folder, started, is_measuring: false, go_files: BTreeMap::new() });
        };
        let worktree = Path::new(worktree).canonicalize().at("find", Path::new(worktree))?;
        let wanted: Vec<_> = paths.lines().map(|path| worktree.join(path)).collect();
        let list: Vec<_> = [&worktree].into_iter().chain(&wanted).map(|file| file.to_string_lossy()).collect();
        std::fs::write(folder.join("wanted"), list.join("\n")).at("write in", &folder)?;

        let go_files: BTreeMap<_, _> =
            wanted.iter().filter_map(|file| Some((go_name(file, &worktree)?, file.clone()))).collect();
        let packages: BTreeSet<_> = go_files.keys().filter_map(|name| Some(name.rsplit_once('/')?.0)).collect();
        std::fs::write(folder.join("go-packages"), Vec::from_iter(packages).join(",")).at("write in", &folder)?;
        Ok(Self { folder, started, is_measuring: true, go_files })
    }

    /// `worktree` is canonical.
    pub fn read(&self, worktree: &Path, state_dir: &Path) -> Coverage {
        let tools = |name| read(&self.folder.join(name)).unwrap_or_default().lines().filter_map(Tool::named).collect();
        let mut coverage = Coverage { present: tools("present"), missing: tools("missing"), ..Coverage::default() };
        if !self.is_measuring {
            own_reports::add(&mut coverage, worktree, self.started, state_dir);
            return coverage;
        }
        for report in files::children(&self.folder) {
            if let Some((tool, files)) = self.report(&report) {
                coverage.used.insert(tool);
                for (file, lines) in files {
                    coverage.add_file_in(worktree, &worktree.join(file), lines);
                }
            } else if let Some(tool) = tool_of(&report).filter(|_| report.is_dir()) {
                // One runner of several left nothing, so the others' reports do not tell the whole.
                coverage.missing.insert(tool);
            }
        }
        coverage
    }

    fn report(&self, report: &Path) -> Option<(Tool, ReportedFiles)> {
        if report.is_file() {
            let report: ProcessReport = serde_json::from_str(&read(report)?).ok()?;
            return Some((Tool::named(&report.tool)?, report.files));
        }
        let tool = tool_of(report)?;
        let files = if tool == Tool::Go {
            let named = formats::go_profile(&read(&report.join("profile"))?).into_iter();
            named.filter_map(|(name, lines)| Some((self.go_files.get(&name)?.clone(), Some(lines)))).collect()
        } else {
            let named = formats::lcov(&read(&report.join("lcov.info"))?).into_iter();
            named.map(|(name, lines)| (name.into(), Some(lines))).collect()
        };
        Some((tool, files))
    }
}

fn tool_of(report: &Path) -> Option<Tool> {
    Tool::named(report.file_stem()?.to_str()?)
}

/// Its package's import path, and its own name.
fn go_name(file: &Path, worktree: &Path) -> Option<String> {
    file.extension().filter(|extension| *extension == "go")?;
    let mut folders = file.ancestors().skip(1).take_while(|folder| folder.starts_with(worktree));
    let (root, manifest) = folders.find_map(|folder| Some((folder, read(&folder.join("go.mod"))?)))?;
    let module = manifests::go_module_name(&manifest)?;
    Some(format!("{module}/{}", file.strip_prefix(root).ok()?.to_str()?))
}

fn read(file: &Path) -> Option<String> {
    files::read_text(file, LARGEST_REPORT, Kind::Io).ok()?
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_line(has_run: Option<bool>) -> Coverage {
        let lines = has_run.map(|has_run| {
            let mut lines = Lines::default();
            lines.add(1, has_run);
            lines
        });
        Coverage { files: [("a".to_owned(), lines)].into(), ..Coverage::default() }
    }

    #[test]
    fn a_line_is_missed_only_if_every_process_is_known_to_have_missed_it() {
        for (first, second, expected) in [
            (Some(false), Some(false), Some(false)),
            (Some(true), Some(false), Some(true)),
            (Some(false), Some(true), Some(true)),
            (None, Some(false), None),
            (Some(false), None, None),
        ] {
            let mut all = with_line(first);
            all.merge(with_line(second));
            assert_eq!(all.files["a"].as_ref().and_then(|lines| lines.has_run(1)), expected);
        }
    }

    #[test]
    fn a_go_file_is_named_by_its_nearest_module() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        files::write(&root.join("go.mod"), "module outer\n").unwrap();
        files::write(&root.join("tool/go.mod"), "// A tool.\r\nmodule \"a.test/tool/v2\" // moved\r\n").unwrap();
        assert_eq!(go_name(&root.join("a.go"), root).unwrap(), "outer/a.go");
        assert_eq!(go_name(&root.join("tool/cmd/a.go"), root).unwrap(), "a.test/tool/v2/cmd/a.go");
    }
}
