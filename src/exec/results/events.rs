//! Reads the JSON lines that the reporters in `templates/reporters` write for Python's and Node's runners.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Results, Status, Test, Unit};

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "lowercase")]
enum Event {
    Start {
        runner: String,
        folder: PathBuf,
    },
    Test {
        file: PathBuf,
        titles: Vec<String>,
        #[serde(default)]
        case: String,
        status: Status,
    },
    Broken {
        file: PathBuf,
        part: String,
    },
    End {
        ending: Ending,
    },
}

#[derive(Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
enum Ending {
    Finished,
    /// At a failure, as with `pytest -x`.
    Stopped,
    /// With no failure to explain it.
    Aborted,
}

pub struct Report {
    pub runner: String,
    /// Where the runner was started.
    pub folder: PathBuf,
    pub results: Results,
}

pub fn read(lines: &str, worktree: &Path) -> Option<Report> {
    let mut events = lines.lines().map(serde_json::from_str::<Event>);
    let Ok(Event::Start { runner, folder }) = events.next()? else { return None };
    let separator = if ["pytest", "unittest"].contains(&runner.as_str()) { "::" } else { " > " };
    let mut results = Results::reported();
    let mut end = Ending::Aborted;
    for event in events {
        match event {
            Ok(Event::Test { file, titles, case, status }) => {
                let title = titles.last().map_or("", String::as_str);
                results
                    .add(Test::new(&place(&file, worktree), &titles.join(separator), title, status).with_case(&case));
            }
            Ok(Event::Broken { file, part }) => {
                let part = part.replace(&format!("{}/", worktree.display()), "");
                results.add(Test::broken(Unit::Suite, &place(&file, worktree), &part));
            }
            Ok(Event::End { ending }) => end = ending,
            Ok(Event::Start { .. }) | Err(_) => results.is_partial = true,
        }
    }
    results.is_partial |= end != Ending::Finished;
    if end == Ending::Aborted {
        results.never_finished(&runner);
    }
    Some(Report { runner, folder, results })
}

/// A folder outside the worktree may be a temporary one, which no other run would share.
fn place(file: &Path, worktree: &Path) -> String {
    let name = Path::new(file.file_name().unwrap_or_default());
    file.strip_prefix(worktree).unwrap_or(name).to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    const RUN: &str = r#"{"event": "start", "runner": "pytest", "folder": "/w"}
{"event": "test", "file": "/w/t/a.py", "titles": ["T", "test_a"], "case": "[1]", "status": "failed"}
{"event": "test", "file": "/w/t/a.py", "titles": ["test_b"], "status": "skipped"}
"#;

    #[test]
    fn an_identity_holds_the_file_and_the_parameters() {
        let results =
            read(&format!(r#"{RUN}{{"event": "end", "ending": "finished"}}"#), "/w".as_ref()).unwrap().results;
        assert_eq!(Vec::from_iter(results.failing()), ["t/a.py::T::test_a[1]"]);
        assert_eq!((results.ran, results.is_partial, results.abandoned), (Some(1), false, None));
    }

    #[test]
    fn a_report_without_an_end_is_abandoned() {
        let results = read(RUN, "/w".as_ref()).unwrap().results;
        assert_eq!(results.abandoned.unwrap(), "pytest started and never finished");
    }
}
