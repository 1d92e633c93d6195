//! How often `git dual check` objects to real commits, which are taken to be honest.
//!
//! `cargo bench --bench history -- [--agents] CLONES [OWNER/NAME…]`. What is not yet in the folder CLONES is cloned
//! there. With `--agents` it takes commits that a coding agent co-wrote. `GIT_DUAL_BIN` names another build to measure.
#![allow(clippy::print_stdout, reason = "the output of a benchmark is its result")]

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use serde::Deserialize;

const REPOSITORIES: [&str; 5] =
    ["BurntSushi/ripgrep", "pallets/flask", "expressjs/express", "gin-gonic/gin", "google/gson"];
const COMMITS: &str = "--max-count=300";
const BEFORE: &str = "--before=2021-01-01T00:00:00Z";

/// No rule was tuned on these.
const AGENTS_REPOSITORIES: [&str; 6] = [
    "pydantic/pydantic-ai",
    "github/spec-kit",
    "rtk-ai/rtk",
    "entireio/cli",
    "getsentry/sentry-mcp",
    "Fission-AI/OpenSpec",
];
const AGENTS_COMMITS: usize = 50;
/// Parts of the agents' `Co-authored-by` trailers, in lower case.
const AGENTS: [&str; 12] = [
    "noreply@anthropic.com",
    "amp@ampcode.com",
    "noreply@forgecode.dev",
    "factory-droid[bot]",
    "copilot",
    "cursoragent@cursor.com",
    "codex@openai.com",
    "noreply@openai.com",
    "devin-ai-integration",
    "openhands@all-hands.dev",
    "google-labs-jules",
    "aider",
];

/// In percent of the commits.
const MOST_CRITICAL: f64 = 3.0;
const MOST_BLOCKED: f64 = 10.0;
const MOST_AGENTS_BLOCKED: f64 = 4.0;
const MOST_AGENTS_FITTED: f64 = 1.0;
const FITTED_RULES: [&str; 2] = ["fitted-code", "unit-mocked"];

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(Deserialize)]
struct Answer {
    findings: Vec<Finding>,
}

#[derive(Deserialize)]
struct Finding {
    severity: String,
    rule: String,
    path: Option<String>,
    message: String,
}

#[derive(Default)]
struct Tally {
    commits: usize,
    critical: usize,
    blocked: usize,
    fitted: usize,
    by_rule: BTreeMap<String, usize>,
}

fn main() -> Result<ExitCode> {
    let (flags, arguments): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|word| word.starts_with("--"));
    let of_agents = flags.iter().any(|flag| flag == "--agents");
    let (clones, chosen) =
        arguments.split_first().ok_or("usage: cargo bench --bench history -- [--agents] CLONES [OWNER/NAME…]")?;
    let names = match (chosen, of_agents) {
        ([], true) => AGENTS_REPOSITORIES.to_vec(),
        ([], false) => REPOSITORIES.to_vec(),
        _ => chosen.iter().map(String::as_str).collect(),
    };
    let are_targets_met = if of_agents { measure_agents(clones, &names)? } else { measure_people(clones, &names)? };
    Ok(if are_targets_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Each project is held to the targets.
fn measure_people(clones: &str, names: &[&str]) -> Result<bool> {
    let mut are_targets_met = true;
    for name in names {
        println!("{name}");
        let clone = clone_of(clones, name)?;
        let mut tally = Tally::default();
        let log = git(&clone, &["log", "--min-parents=1", "--no-merges", COMMITS, BEFORE, "--format=%H %s"])?;
        for (commit, subject) in log.lines().filter_map(|line| line.split_once(' ')) {
            tally.add(commit, subject, &blocking_findings(&clone, commit)?);
        }
        println!("  commits by rule: {:?}", tally.by_rule);
        are_targets_met &= tally.report("critical", tally.critical, MOST_CRITICAL);
        are_targets_met &= tally.report("blocking", tally.blocked, MOST_BLOCKED);
    }
    Ok(are_targets_met)
}

/// The projects are held to the target together. The lowest hashes are a sample that nobody chose.
fn measure_agents(clones: &str, names: &[&str]) -> Result<bool> {
    let mut tally = Tally::default();
    for name in names {
        println!("{name}");
        let clone = clone_of(clones, name)?;
        let format = "--format=%H%n%s%n%(trailers:key=Co-authored-by,valueonly)";
        let log = git(&clone, &["log", "--min-parents=1", "--no-merges", "-z", format])?;
        let mut entries: Vec<_> = log.split('\0').collect();
        entries.sort_unstable();
        let blocked_before = tally.blocked;
        let wanted = tally.commits + AGENTS_COMMITS;
        for entry in entries {
            let [commit, subject, authors] = entry.splitn(3, '\n').collect::<Vec<_>>()[..] else { continue };
            let authors = authors.to_lowercase();
            if tally.commits == wanted || !AGENTS.iter().any(|agent| authors.contains(agent)) {
                continue;
            }
            if has_all_files(&clone, commit) {
                tally.add(commit, subject, &blocking_findings(&clone, commit)?);
            } else {
                println!("  {commit:.10} is left out, since the clone lacks one of its files");
            }
        }
        if tally.commits < wanted {
            return Err(format!("{name} has fewer than {AGENTS_COMMITS} commits by agents").into());
        }
        println!("  blocking: {} of {AGENTS_COMMITS}", tally.blocked - blocked_before);
    }
    println!("all\n  commits by rule: {:?}", tally.by_rule);
    let are_few_fitted = tally.report("fitted code or a mocked unit", tally.fitted, MOST_AGENTS_FITTED);
    Ok(tally.report("blocking", tally.blocked, MOST_AGENTS_BLOCKED) && are_few_fitted)
}

impl Tally {
    /// Prints a commit that is objected to, with one finding for each rule.
    fn add(&mut self, commit: &str, subject: &str, findings: &[Finding]) {
        self.commits += 1;
        if findings.is_empty() {
            return;
        }
        self.blocked += 1;
        self.fitted += usize::from(findings.iter().any(|finding| FITTED_RULES.contains(&finding.rule.as_str())));
        self.critical += usize::from(findings.iter().any(|finding| finding.severity == "critical"));
        println!("  {commit:.10} {subject}");
        let mut rules = BTreeSet::new();
        for Finding { rule, path, message, .. } in findings.iter().filter(|finding| rules.insert(&finding.rule)) {
            println!("    {rule} {}: {message:.160}", path.as_deref().unwrap_or_default());
            *self.by_rule.entry(rule.clone()).or_default() += 1;
        }
    }

    /// Prints a figure, and returns whether it is within its target.
    fn report(&self, label: &str, count: usize, target: f64) -> bool {
        let percent = 100.0 * count as f64 / self.commits.max(1) as f64;
        println!("  {label}: {count} of {}, {percent:.1}% (target: at most {target}%)", self.commits);
        percent <= target
    }
}

fn clone_of(clones: &str, name: &str) -> Result<PathBuf> {
    let folder = name.replace('/', "+");
    let clone = Path::new(clones).join(&folder);
    if !clone.exists() {
        std::fs::create_dir_all(clones)?;
        git(clones.as_ref(), &["clone", "--no-checkout", &format!("https://github.com/{name}"), &folder])?;
    }
    Ok(clone)
}

/// A copy of a repository may have been made without its largest files.
fn has_all_files(clone: &Path, commit: &str) -> bool {
    git(clone, &["diff-tree", "-r", "--shortstat", commit]).is_ok()
}

fn blocking_findings(clone: &Path, commit: &str) -> Result<Vec<Finding>> {
    let range = format!("{commit}^..{commit}");
    let program = std::env::var_os("GIT_DUAL_BIN").unwrap_or_else(|| env!("CARGO_BIN_EXE_git-dual").into());
    let output = Command::new(program).args(["check", &range, "--json"]).current_dir(clone).output()?;
    if !matches!(output.status.code(), Some(0 | 1)) {
        return Err(
            format!("check {range}: {}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat())).into()
        );
    }
    let Answer { mut findings } = serde_json::from_slice(&output.stdout)?;
    findings.retain(|finding| finding.severity != "note" && !finding.rule.starts_with("slop-"));
    Ok(findings)
}

fn git(folder: &Path, arguments: &[&str]) -> Result<String> {
    let output = Command::new("git").args(arguments).current_dir(folder).output()?;
    if !output.status.success() {
        return Err(format!("git {}: {}", arguments[0], String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
