//! Measures the comment rules on labelled comments in public repositories.
//!
//! Usage: `cargo bench --bench comments -- LIST.tsv CLONES`. After a header, each row of the list holds a label
//! (`kept` or `removed`), `owner/name`, a revision, a path, and line ranges such as `3-4 9-9`. A comment counts as
//! flagged when a finding overlaps it. A repository that is not at `CLONES/owner+name` is cloned there.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt;
use std::io::Write;
use std::path::Path;
use std::process::Command;

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Lines = (usize, usize);

const DOC_MARKERS: &[&str] = &["///", "//!", "/**", "/*!", "#:", "\"\"\"", "'''", "r\"\"\"", "=begin"];

#[derive(Default)]
struct Tally {
    comments: usize,
    default: usize,
    strict: usize,
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let share = |flagged: usize| 100.0 * flagged as f64 / self.comments as f64;
        let Self { comments, default, strict } = *self;
        write!(f, "{comments:>8} {default:>5} {:>5.1}% {strict:>5} {:>5.1}%", share(default), share(strict))
    }
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let [list, clones] = &arguments[..] else {
        return Err("usage: cargo bench --bench comments -- LIST.tsv CLONES".into());
    };
    let scratch = tempfile::tempdir()?;
    let mut totals = BTreeMap::<String, Tally>::new();
    let mut by_repository = BTreeMap::<String, Tally>::new();
    for row in std::fs::read_to_string(list)?.lines().skip(1) {
        let [label, repository, revision, path, ranges] = row.split('\t').collect::<Vec<_>>()[..] else {
            return Err(format!("this row does not have five fields: {row}").into());
        };
        let content = read(Path::new(clones), repository, revision, path)?;
        let file = scratch.path().join(Path::new(path).file_name().ok_or("a path names no file")?);
        std::fs::write(&file, &content)?;
        let default = flagged(&file, &[])?;
        let strict = flagged(&file, &["--strict"])?;
        let text = String::from_utf8_lossy(&content);
        let lines: Vec<_> = text.lines().collect();
        for range in ranges.split_whitespace() {
            let (first, last) = range.split_once('-').ok_or_else(|| format!("`{range}` is not a range"))?;
            let (first, last): Lines = (first.parse()?, last.parse()?);
            let opening = lines.get(first.wrapping_sub(1)).ok_or_else(|| format!("{path} has no line {first}"))?;
            let overlaps = |found: &[Lines]| usize::from(found.iter().any(|(from, to)| *from <= last && first <= *to));
            let count = |tally: &mut Tally| {
                tally.comments += 1;
                tally.default += overlaps(&default);
                tally.strict += overlaps(&strict);
            };
            count(totals.entry(label.to_owned()).or_default());
            count(by_repository.entry(format!("{label} {repository}")).or_default());
            if !is_doc(opening.trim_start()) {
                count(totals.entry(format!("{label}, not doc")).or_default());
            }
        }
    }

    let mut out = std::io::stdout().lock();
    writeln!(out, "{:<40} {:>8} {:>12} {:>12}", "", "comments", "default", "strict")?;
    for (name, tally) in totals.iter().chain(&by_repository) {
        writeln!(out, "{name:<40} {tally}")?;
    }
    Ok(())
}

fn is_doc(opening: &str) -> bool {
    let is_banner = opening.starts_with("////") || opening.starts_with("/***");
    !is_banner && DOC_MARKERS.iter().any(|marker| opening.starts_with(marker))
}

fn read(clones: &Path, repository: &str, revision: &str, path: &str) -> Result<Vec<u8>> {
    let clone = clones.join(repository.replace('/', "+"));
    if !clone.exists() {
        let address = format!("https://github.com/{repository}");
        output(Command::new("git").args(["clone", "--bare", "--filter=blob:none", &address]).arg(&clone), &[0])?;
    }
    let object = format!("{revision}:{path}");
    output(Command::new("git").arg("-C").arg(clone).args(["cat-file", "blob", "--end-of-options", &object]), &[0])
}

fn flagged(file: &Path, options: &[&str]) -> Result<Vec<Lines>> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_git-dual"));
    // Away from any repository, whose policy could change the level.
    command.current_dir(file.parent().ok_or("no folder")?).arg("slop").arg(file).arg("--json").args(options);
    let report: serde_json::Value = serde_json::from_slice(&output(&mut command, &[0, 1])?)?;
    let findings = report["findings"].as_array().ok_or("the report has no findings")?;
    let line = |value: &serde_json::Value| usize::try_from(value.as_u64()?).ok();
    Ok(findings
        .iter()
        .filter(|finding| finding["rule"].as_str().is_some_and(|rule| rule.starts_with("slop-")))
        .filter_map(|finding| Some((line(&finding["line"])?, line(&finding["end_line"])?)))
        .collect())
}

fn output(command: &mut Command, good_codes: &[i32]) -> Result<Vec<u8>> {
    let output = command.output()?;
    if output.status.code().is_some_and(|code| good_codes.contains(&code)) {
        return Ok(output.stdout);
    }
    Err(format!("{command:?} failed: {}", String::from_utf8_lossy(&output.stderr).trim()).into())
}
