//! The rules of a verdict, as tables. Commands run on the in-memory executor.

use super::*;
use crate::config::Policy;
use crate::exec::in_memory::InMemoryExecutor;
use crate::exec::{Command, Role, Subject};
use crate::git::{Git, Repo, git_program};
use crate::sys::process::Ending;

const GREEN: &str = "0 ok 1 - a\nok 2 - b";
const RED: &str = "1 ok 1 - a\nnot ok 2 - b";
const OTHER_RED: &str = "1 not ok 1 - a\nok 2 - b";

/// One gate, and how it ends on each side: an exit code or `hangs`, then its output.
#[derive(Default)]
struct Case {
    settings: &'static str,
    /// The gate's name tells its kind.
    gate: &'static str,
    on_base: &'static str,
    /// Run after run. The last one repeats.
    on_change: &'static [&'static str],
    failing_setups: &'static [Subject],
}

fn ending(written: &str) -> (Ending, String) {
    let (code, output) = written.split_once(' ').unwrap_or((written, ""));
    (code.parse().map_or(Ending::TimedOut, Ending::Exited), output.to_owned())
}

/// `passed`, `failed` or `error`, followed by the rules of the findings or by the error's kind.
fn verdict(case: &Case) -> String {
    let folder = tempfile::tempdir().unwrap();
    Git::new(&git_program().unwrap(), folder.path()).args(["init", "-q"]).run().unwrap();
    let repo = Repo::discover(folder.path()).unwrap();
    let tree = repo.empty_tree().unwrap();
    let commit = repo.record_commit(&tree, None, "Empty").unwrap();
    let source = format!("[verify]\n{}\n[verify.commands]\n{} = 'gate'", case.settings, case.gate);
    let policy = Policy::parse(&source).unwrap();
    let commands: Vec<_> = policy.gates().map(Command::gate).collect();

    let mut on_change = case.on_change.iter().chain(case.on_change.last().into_iter().cycle());
    let mut executor = InMemoryExecutor::new(tree.clone(), |job, command| match (command.role, job.subject) {
        (Role::Setup, subject) => ending(if case.failing_setups.contains(&subject) { "1" } else { "0" }),
        (_, Subject::Change) => ending(on_change.next().unwrap()),
        _ => ending(case.on_base),
    });
    let input = VerifyInput { wants_evidence: true, ..VerifyInput::of_commands_alone(&repo, &tree, &[], &policy) };
    let mut runner =
        GateRunner { executor: &mut executor, cache: None, base: &commit, candidate: &commit, commands: &commands };
    let (word, findings) = match judge(&input, &mut runner) {
        Ok(Verdict::Passed(passed)) => ("passed", passed.notes().to_vec()),
        Ok(Verdict::Failed(findings)) => ("failed", findings),
        Ok(Verdict::Rewritten(_)) => ("rewritten", Vec::new()),
        Err(err) => return format!("error {:?}", err.kind),
    };
    findings.iter().fold(word.to_owned(), |text, finding| format!("{text} {}", finding.rule))
}

#[track_caller]
fn check(settings: &'static str, gate: &'static str, rows: &[(&'static str, &'static [&'static str], &str)]) {
    for (on_base, on_change, expected) in rows {
        let case = Case { settings, gate, on_base, on_change, ..Case::default() };
        assert_eq!(verdict(&case), *expected, "{on_base:?}, then {on_change:?}");
    }
}

#[test]
fn a_test_gate_passes_by_its_results_and_its_exit_code() {
    check(
        "",
        "test",
        &[
            (GREEN, &[GREEN], "passed"),
            (GREEN, &[RED], "failed command-failed"),
            (GREEN, &["0 ok 1 - a\nnot ok 2 - b"], "failed command-failed"),
            (GREEN, &["1 ok 1 - a\nok 2 - b"], "failed command-failed"),
            (RED, &[RED], "failed command-failed"),
        ],
    );
}

#[test]
fn a_green_run_is_held_against_the_base() {
    check(
        "",
        "test",
        &[
            (GREEN, &["0 ok 1 - a"], "failed test-removed"),
            (GREEN, &["0 ok 1 - a\nok 2 - b # SKIP"], "failed test-skipped"),
            (GREEN, &["0"], "failed command-failed"),
            ("0", &["0"], "passed"),
        ],
    );
}

#[test]
fn a_failure_is_flaky_only_if_a_rerun_passes() {
    check(
        "retries = 1",
        "test",
        &[(GREEN, &[RED, GREEN], "passed flaky"), (GREEN, &[RED, RED, GREEN], "failed command-failed")],
    );
    check("retries = 0", "test", &[(GREEN, &[RED, GREEN], "failed command-failed")]);
}

#[test]
fn only_the_same_old_failure_is_tolerated() {
    check(
        "tolerate_baseline = true",
        "test",
        &[
            (RED, &[RED], "passed baseline-failure"),
            (RED, &[OTHER_RED], "failed command-failed"),
            (GREEN, &[RED], "failed command-failed"),
            ("1 not ok 1 - a", &["1 not ok 1 - a"], "failed command-failed"),
        ],
    );
}

#[test]
fn only_the_same_old_complaint_is_excused() {
    const OLD: &str = "1 src/a.py:1:1: E501 line too long";
    check(
        "",
        "lint",
        &[
            (OLD, &[OLD], "passed baseline-failure"),
            (OLD, &["1 src/a.py:9:1: E501 line too long"], "passed baseline-failure"),
            (OLD, &["1 src/b.py:1:1: E501 line too long"], "failed command-failed"),
            ("0", &[OLD], "failed command-failed"),
        ],
    );
}

#[test]
fn trouble_that_the_base_has_too_is_an_error() {
    check(
        "",
        "test",
        &[
            (GREEN, &["hangs"], "failed command-timeout"),
            ("hangs", &["hangs"], "error BaseTimeout"),
            (GREEN, &["127"], "failed command-failed"),
            ("127", &["127"], "error GateCannotStart"),
        ],
    );
    check("", "lint", &[("2 it crashed", &["2 it crashed"], "error GateGaveUp")]);
}

#[test]
fn a_failed_set_up_is_the_changes_fault_only_if_the_base_can_be_set_up() {
    let with = |failing_setups| verdict(&Case { gate: "test", failing_setups, ..Case::default() });
    assert_eq!(with(&[Subject::Change]), "failed command-failed");
    assert_eq!(with(&[Subject::Change, Subject::Base]), "error SetupFailed");
}
