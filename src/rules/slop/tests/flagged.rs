//! Each kind of comment that is flagged.

use super::*;

const PROSE: &[(Rule, &[&str])] = &[
    (Rule::SLOP_RESTATES_CODE, &["Send the report", "send report to user", "Send the report.", "Sends the report"]),
    (
        Rule::SLOP_STEP_NARRATION,
        &[
            "Step 1: return the value",
            "STEP 2 - notify",
            "3. Tell everyone",
            "First, we tell everyone",
            "Finally, wrap up",
        ],
    ),
    (
        Rule::SLOP_EDIT_NARRATION,
        &[
            "Now uses the queue",
            "Added error handling",
            "NEW: weekly mail",
            "Changed the limit from 5 to 10",
            "Updated to use the new client",
            "Fixed the off-by-one error",
        ],
    ),
    (
        Rule::SLOP_GHOST,
        &["Removed the old retry loop", "Moved to mailer.rs", "No longer needed", "Previously this was synchronous"],
    ),
    (
        Rule::SLOP_CHAT,
        &[
            "As you requested, this goes out at once",
            "I've added a retry because the server is slow",
            "Let me know if this works",
            "Here's the updated version",
            "Replace this with your own key",
        ],
    ),
    (
        Rule::SLOP_THINKING_ALOUD,
        &[
            "Hmm, odd",
            "Wait, that is wrong.\nLet me try the other order.",
            "I think this is right",
            "This should work now",
        ],
    ),
    (
        Rule::SLOP_PLAN_REFERENCE,
        &["Per the plan, mail goes first", "Task 3: mail", "Implements WP-7", "Meets acceptance criterion 2"],
    ),
    (Rule::SLOP_BANNER, &["===== Mail =====", "----------", "==========\nMail helpers\n==========", "── Mail ──"]),
];

#[test]
fn each_kind_in_every_language() {
    for (rule, comments) in PROSE {
        for comment in *comments {
            let expected = format!("2-{} {rule}", 1 + comment.lines().count());
            for (path, text) in in_every_language(comment) {
                assert_eq!(check(path, &text, Level::Default), [expected.as_str()], "{path}:\n{text}");
                let crlf = text.replace('\n', "\r\n");
                assert_eq!(check(path, &crlf, Level::Default), [expected.as_str()], "{path} with CRLF:\n{text}");
            }
        }
    }
}

#[test]
fn forms_of_one_language() {
    for (path, text, expected) in [
        ("a.py", "def two():\n    # Step 1: return the value\n    return 2\n", "2-2 slop-step-narration"),
        ("a.py", "# increment the counter\ncounter += 1\n", "1-1 slop-restates-code"),
        ("a.py", "# Loop through the users\nfor user in users:\n    greet(user)\n", "1-1 slop-restates-code"),
        ("a.py", "def f():\n    # Return the result\n    return a + b\n", "2-2 slop-restates-code"),
        ("a.js", "i++; // increment i\n", "1-1 slop-restates-code"),
        ("a.js", "get('http://a'); // Step 2: fetch\n", "1-1 slop-step-narration"),
        ("a.c", "void f() {\n  /* close the file */\n  close(file);\n}\n", "2-2 slop-restates-code"),
        ("a.c", "void f() {\n  /*\n   * Step 1: go\n   */\n  go();\n}\n", "2-4 slop-step-narration"),
        ("A.java", "class A {\n  // Constructor\n  A() {}\n}\n", "2-2 slop-restates-code"),
        ("A.java", "import java.util.Set; // Added\n", "1-1 slop-edit-narration"),
        ("a.go", "package a\n\n// parseLegacy removed\n\nvar x = 1\n", "3-3 slop-ghost"),
        ("a.rs", "////////////////\nfn f() {}\n", "1-1 slop-banner"),
        ("tool", "#!/bin/sh\n\n# Step 1: list\nls\n", "3-3 slop-step-narration"),
        ("tool", "#!/bin/sh\n# Step 1: list\nls\n", "2-2 slop-step-narration"),
    ] {
        assert_eq!(check(path, text, Level::Default), [expected], "{path}:\n{text}");
    }
}

#[test]
fn loose_echoes_count_only_as_a_habit() {
    let one = "# Load stored settings\nsettings = read()\n\n";
    let two = format!("{one}# Build final report\nreport = render(settings)\n");
    let among_reasons = format!("{two}{}", "\n# Twice because of the relay.\nsend()\n".repeat(20));
    assert_eq!(check("a.py", one, Level::Default), [""; 0]);
    assert_eq!(check("a.py", &two, Level::Default), ["1-1 slop-restates-code", "4-4 slop-restates-code"]);
    assert_eq!(check("a.py", &among_reasons, Level::Default), [""; 0]);
}

#[test]
fn commented_out_code() {
    for (path, text) in [
        ("a.rs", "// let total = items.len();\n"),
        ("a.py", "# print(\"see what we have\", total)\n"),
        ("a.py", "# for item in items:\n#     total += item\n"),
        ("a.py", "# import os\n"),
        ("a.js", "// console.log(total)\n"),
        ("a.ts", "/* if (ready) {\n  start();\n} */\n"),
        ("a.go", "// total, err := sum(items)\n"),
        ("A.java", "// System.out.println(total);\n"),
        ("a.c", "// #include <stdio.h>\n"),
        ("a.cpp", "// std::cout << total;\n"),
        ("A.cs", "// var total = items.Count;\n"),
        ("a.rb", "# puts total.inspect\n"),
        ("a.sh", "# rm -rf \"$build\"\n"),
    ] {
        let expected = format!("1-{} slop-commented-out-code", text.lines().count());
        assert_eq!(check(path, text, Level::Default), [expected], "{path}:\n{text}");
    }
}

#[test]
fn a_frame_is_flagged_without_the_text_in_it() {
    for (path, text) in in_every_language("--------\nSent twice because the relay drops the first.\n--------") {
        assert_eq!(check(path, &text, Level::Default), ["2-2 slop-banner", "4-4 slop-banner"], "{path}");
    }
}

#[test]
fn strict_wants_a_reason() {
    for (path, text) in in_every_language("Blue is the warmest shade") {
        assert_eq!(check(path, &text, Level::Default), [""; 0], "{path}");
        assert_eq!(check(path, &text, Level::Strict), ["2-2 slop-no-reason"], "{path}");
    }
}
