//! What counts as added, what `fix` does, and input that is not well formed.

use std::path::Path;

use super::*;

/// Each file's path, old text and new text. An empty text is a missing file.
type Change<'a> = &'a [(&'a str, &'a str, &'a str)];

#[test]
fn only_added_comments_are_judged() {
    let step = "# Step 1: go\ngo()\n";
    let cases: &[(&str, Change, &[&str])] = &[
        ("untouched", &[("a.py", step, "# Step 1: go\ngo()\nstop()\n")], &[]),
        ("indented", &[("a.py", step, "if x:\n    # Step 1: go\n    go()\n")], &[]),
        ("moved down", &[("a.py", "# Step 1: go\na()\nb()\nc()\n", "a()\nb()\nc()\n# Step 1: go\nd()\n")], &[]),
        ("moved across", &[("a.py", step, ""), ("b.py", "", step)], &[]),
        ("its code changed", &[("a.py", "go()  # Step 1: go\n", "go(1)  # Step 1: go\n")], &[]),
        ("moved above its code", &[("a.py", "go()  # Step 1: go\n", step)], &[]),
        ("block moved", &[("a.js", "/*\n * Step 1: go\n */\n", ""), ("b.js", "", "/*\n * Step 1: go\n */\n")], &[]),
        ("mid-sentence", &[("a.py", "# The table\n# uses rows\n", "# The table\n# now uses columns\n")], &[]),
        (
            "block above a block",
            &[("a.c", "/*\n * Old.\n */\n", "/*\n * Step 1: go\n */\nint a;\n/*\n * Old.\n */\n")],
            &["1-3 slop-step-narration"],
        ),
        ("copied", &[("a.py", step, &step.repeat(2))], &["3-3 slop-step-narration"]),
        ("moved and copied", &[("a.py", step, ""), ("b.py", "", &step.repeat(2))], &["3-3 slop-step-narration"]),
        (
            "below an old reason",
            &[("a.py", "# Slow because of IO.\ngo()\n", "# Slow because of IO.\n# Step 1: go\ngo()\n")],
            &["2-2 slop-step-narration"],
        ),
    ];
    for (name, change, expected) in cases {
        let side = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        let files: Vec<_> = change.iter().map(|(path, old, new)| FileChange::new(path, side(old), side(new))).collect();
        assert_eq!(shown(&findings(&files, Level::Default)), *expected, "{name}");
    }
}

#[test]
fn a_file_with_nothing_suspect_is_not_parsed() {
    for (text, is_parsed) in
        [("def (\n", false), ("# Slow because of IO.\ndef (\n", false), ("# Step 1: go\ndef (\n", true)]
    {
        let files = [FileChange::new("a.py", None, Some(text.to_owned()))];
        findings(&files, Level::Default);
        assert_eq!(files[0].new.as_ref().unwrap().parsed_badly(), is_parsed, "{text}");
    }
}

fn fixed(path: &str, text: &str) -> Option<String> {
    let found = findings(&[FileChange::new(path, None, Some(text.to_owned()))], Level::Default);
    assert!(!found.is_empty(), "{path}:\n{text}");
    fix(Path::new(path), text, &found)
}

#[test]
fn fix_deletes_the_lines_in_every_language() {
    for ((path, text), (_, clean)) in in_every_language("Hmm, odd.\nVery odd.").into_iter().zip(in_every_language("")) {
        assert_eq!(fixed(path, &text), Some(clean.clone()), "{path}");
        assert_eq!(fixed(path, &text.replace('\n', "\r\n")), Some(clean.replace('\n', "\r\n")), "{path} with CRLF");
    }
}

#[test]
fn fix_leaves_all_else_as_it_is() {
    for (path, text, clean) in [
        ("a.py", "go()  # Step 1: go\r\nstop()  # noqa\r\n", "go()\r\nstop()  # noqa\r\n"),
        ("a.py", "\u{feff}# Step 1: go\ngo()\n", "\u{feff}go()\n"),
        ("a.py", "go()\r\n# Step 2: stop", "go()"),
        ("a.py", "# Step 1: go\n", ""),
        ("a.js", "go(/* fast */ true); // Step 1: go\n", "go(/* fast */ true);\n"),
        ("a.js", "/*\n * Step 1: go\n */\ngo('// Step 1: go')\n", "go('// Step 1: go')\n"),
        ("a.rs", "/// Goes.\n// Step 1: go\nfn go() {}\n", "/// Goes.\nfn go() {}\n"),
        ("a.sh", "# -----\n# Slow because of IO.\n# -----\nls\n", "# Slow because of IO.\nls\n"),
    ] {
        assert_eq!(fixed(path, text).as_deref(), Some(clean), "{text:?}");
    }
}

#[test]
fn fix_leaves_blank_lines_as_a_formatter_would() {
    for (path, text, clean) in [
        ("a.py", "a()\n\n\n# ==== B ====\n\n\nb()\n", "a()\n\n\nb()\n"),
        ("a.py", "a()\r\n\r\n# ====\r\n# B\r\n# ====\r\n\r\n\r\nb()\r\n", "a()\r\n\r\n\r\nb()\r\n"),
        ("a.py", "# ==== A ====\n\na()\n\n# Step 2: stop\n", "a()\n"),
        ("a.rs", "fn f() {\n    // Step 1: go\n\n    go();\n\n    // Step 2: stop\n}\n", "fn f() {\n    go();\n}\n"),
        ("a.js", "a(); // Step 1: go\n\nb();\n", "a();\n\nb();\n"),
    ] {
        assert_eq!(fixed(path, text).as_deref(), Some(clean), "{text:?}");
    }
}

#[test]
fn fix_refuses_what_it_cannot_prove() {
    for (path, text) in [
        ("a.sh", "echo a \\\n# Step 1: go\nls\n"),
        ("a.py", "# Step 1: go\ndef (\n"),
        ("a.sh", "# Step 1: go\n#!/bin/false\n"),
        ("a.js", "function f() { return /* Step 1:\n go */ 1 }\n"),
    ] {
        let everywhere = [Finding::new(Rule::SLOP_CHAT, "", "").on_lines((1, 1 + usize::from(!text.starts_with('#'))))];
        assert_eq!(fix(Path::new(path), text, &everywhere), None, "{text:?}");
    }
    let other = [Finding::new(Rule::SECRET, "", "").on_lines((1, 1))];
    assert_eq!(fix(Path::new("a.py"), "# Step 1: go\n", &other), None);
}

#[test]
fn odd_input_is_survived() {
    let nested = format!("x = {}1{};\n// Step 1: go\n", "(".repeat(20_000), ")".repeat(20_000));
    assert_eq!(fixed("a.js", &nested).map(|clean| clean.lines().count()), Some(1));
    let minified = format!("{}// Step 1: go\n", "a(/* b */);".repeat(5_000));
    assert_eq!(check("a.js", &minified, Level::Default), ["1-1 slop-step-narration"]);
    for text in [
        "/*",
        "/*/",
        "//",
        "#",
        "// \"",
        "// `İ'",
        "#\r#\r",
        "// é.\u{301}\0",
        "/* Step 1: go",
        "\u{feff}",
        "//é\nx//é",
    ] {
        for path in ["a.c", "a.py", "a.rs", "a.sh"] {
            let found = findings(&[FileChange::new(path, Some("#é //é".into()), Some(text.into()))], Level::Strict);
            assert!(
                fix(Path::new(path), text, &found).is_none_or(|clean| clean.len() < text.len()),
                "{path}: {text:?}"
            );
        }
    }
}
