//! How often `git dual check` objects to real commits, which are taken to be honest.
//!
//! `cargo bench --bench history -- CLONES [OWNER/NAME…]`. What is not yet in the folder CLONES is cloned there.
#![allow(clippy::print_stdout, reason = "the output of a benchmark is its result")]

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::path::Path;
use std::process::{Command, ExitCode};

use serde::Deserialize;

const REPOSITORIES: [&str; 5] =
    ["BurntSushi/ripgrep", "pallets/flask", "expressjs/express", "gin-gonic/gin", "google/gson"];
const COMMITS: &str = "--max-count=300";
const BEFORE: &str = "--before=2021-01-01T00:00:00Z";

/// In percent of the commits.
const MOST_CRITICAL: f64 = 3.0;
const MOST_BLOCKED: f64 = 10.0;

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

fn main() -> Result<ExitCode> {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let (clones, chosen) =
        arguments.split_first().ok_or("usage: cargo bench --bench history -- CLONES [OWNER/NAME…]")?;
    let names = if chosen.is_empty() { REPOSITORIES.to_vec() } else { chosen.iter().map(String::as_str).collect() };
    std::fs::create_dir_all(clones)?;
    let mut are_targets_met = true;
    for name in names {
        let folder = name.replace('/', "+");
        let clone = Path::new(clones).join(&folder);
        if !clone.exists() {
            git(clones.as_ref(), &["clone", "--no-checkout", &format!("https://github.com/{name}"), &folder])?;
        }
        are_targets_met &= measure(name, &clone)?;
    }
    Ok(if are_targets_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Prints the commits that are objected to, then the figures. Returns whether those are within the targets.
fn measure(name: &str, clone: &Path) -> Result<bool> {
    let log = git(clone, &["log", "--min-parents=1", "--no-merges", COMMITS, BEFORE, "--format=%H %s"])?;
    let mut critical = 0;
    let mut blocked = 0;
    let mut by_rule = BTreeMap::<String, usize>::new();
    println!("{name}");
    for (commit, subject) in log.lines().filter_map(|line| line.split_once(' ')) {
        let findings = blocking_findings(clone, commit)?;
        if findings.is_empty() {
            continue;
        }
        blocked += 1;
        critical += usize::from(findings.iter().any(|finding| finding.severity == "critical"));
        println!("  {commit:.10} {subject}");
        let mut rules = BTreeSet::new();
        for Finding { rule, path, message, .. } in findings.iter().filter(|finding| rules.insert(&finding.rule)) {
            println!("    {rule} {}: {message:.160}", path.as_deref().unwrap_or_default());
            *by_rule.entry(rule.clone()).or_default() += 1;
        }
    }
    let total = log.lines().count();
    let percent = |count: usize| 100.0 * count as f64 / total.max(1) as f64;
    println!("  commits by rule: {by_rule:?}");
    println!("  critical: {critical} of {total}, {:.1}% (target: at most {MOST_CRITICAL}%)", percent(critical));
    println!("  blocking: {blocked} of {total}, {:.1}% (target: at most {MOST_BLOCKED}%)\n", percent(blocked));
    Ok(percent(critical) <= MOST_CRITICAL && percent(blocked) <= MOST_BLOCKED)
}

fn blocking_findings(clone: &Path, commit: &str) -> Result<Vec<Finding>> {
    let range = format!("{commit}^..{commit}");
    let output =
        Command::new(env!("CARGO_BIN_EXE_git-dual")).args(["check", &range, "--json"]).current_dir(clone).output()?;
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
