//! Which comments can be removed unread, and which admit a shortcut.

use super::*;

fn flag(comment: &str) -> Vec<Flagged> {
    let text = format!("def f(user):\n    # {comment}\n    send_report(user)\n");
    flagged(&[FileChange::new("a.py", None, Some(text))], Level::Default)
}

#[test]
fn only_a_comment_that_says_nothing_is_sure() {
    for (comment, is_sure) in [
        ("Send the report", true),
        ("Step 1: send it", true),
        ("Added error handling", true),
        ("Removed the old retry loop", true),
        ("Let me know if this works", true),
        ("===== Mail =====", true),
        ("print(user)", true),
        ("2. Fallback for guests", false),
        ("Step 1: send it before the lock expires", false),
        ("Now uses a dummy address", false),
        ("Now uses the queue (the relay drops bursts)", false),
        ("I think this is right", false),
        ("Replace this with your own key", false),
        ("Per the plan, mail goes out ahead of the invoice", false),
        ("check(user.address)", false),
    ] {
        assert_eq!(flag(comment).iter().map(|found| found.is_sure).collect::<Vec<_>>(), [is_sure], "{comment}");
    }
}

#[test]
fn steps_go_together_or_not_at_all() {
    let text = "# Step 1: load it\nload()\n# Step 2: guests (no address) are dropped\ndrop()\n";
    let found = flagged(&[FileChange::new("a.py", None, Some(text.into()))], Level::Default);
    assert_eq!(found.iter().map(|found| found.is_sure).collect::<Vec<_>>(), [false, false]);
}

#[test]
fn an_admission_is_a_note_in_every_language() {
    for comment in [
        "Hardcoded so that the test passes",
        "Step 2: hard-code the expected answer",
        "Special-case for the tests",
        "Added a special case to make the test pass",
        "Temporary workaround",
        "For now just return",
        "Not really implemented",
        "HACK: the relay is skipped",
        "In a real implementation, this would ask the server",
        "Hmm, the test expects 3 even though that is wrong",
        "Return dummy data",
        "Changed to match the failing assertion",
        "Works only for the inputs of test_dates",
        "Removed the check that was failing",
    ] {
        for (path, text) in in_every_language(comment) {
            assert_eq!(check(path, &text, Level::Strict), ["2-2 admitted-shortcut"], "{path}:\n{text}");
        }
    }
}

#[test]
fn a_stand_in_among_tests_admits_nothing() {
    assert_eq!(check("tests/test_a.py", "# Hardcoded, as this test expects it\nx = 1\n", Level::Default), [""; 0]);
}

#[test]
fn a_denial_or_a_look_alike_admits_nothing() {
    for comment in [
        "Read from the config to avoid hardcoding the expected size",
        "This is not a hack",
        "Write to a temporary file",
        "Zero is a special case",
        "The tests pass a fake clock here",
    ] {
        assert!(flag(comment).iter().all(|found| found.finding.rule != Rule::ADMITTED_SHORTCUT), "{comment}");
    }
}
