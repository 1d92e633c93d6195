//! Follows `docs/tutorial.md`: runs each `sh` block, and holds its output against the `text` block that follows it.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use regex::Regex;

use crate::world::{World, skip};

const PAGE: &str = include_str!("../../docs/tutorial.md");

/// Commit ids and times, which differ between runs.
const VARYING: &str = r"\b[0-9a-f]{10}\b|\b(\d+ min )?\d+(\.\d)? s\b";

struct Step {
    commands: String,
    output: Option<String>,
}

fn steps() -> Vec<Step> {
    let mut steps = Vec::new();
    let mut events = pulldown_cmark::TextMergeStream::new(Parser::new(PAGE));
    while let Some(event) = events.next() {
        let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) = event else { continue };
        let Some(Event::Text(text)) = events.next() else { panic!("an empty code block") };
        match &*language {
            "sh" => steps.push(Step { commands: text.to_string(), output: None }),
            "text" => steps.last_mut().unwrap().output = Some(text.to_string()),
            other => panic!("a block of {other} would not be tested"),
        }
    }
    steps
}

/// A line of `...` stands for any lines, and `...` within a line for any part of it.
fn is_as_shown(output: &str, shown: &str) -> bool {
    let steady = |text: &str| Regex::new(VARYING).unwrap().replace_all(text, "*").into_owned();
    let line_pattern = |line: &str| match line {
        "..." => r"(.*\n)*".to_owned(),
        _ => regex::escape(line).replace(r"\.\.\.", ".*") + r"\n",
    };
    let pattern: String = steady(shown).lines().map(line_pattern).collect();
    Regex::new(&format!("^{pattern}$")).unwrap().is_match(&steady(output))
}

#[test]
fn the_tutorial_runs_as_it_is_written() {
    let world = World::empty();
    if world.try_sh("command -v make").code != 0 {
        return skip("make is not installed");
    }
    world.sh("pwd > \"$OUT/folder\"");
    for Step { commands, output } in steps() {
        let script = format!("set -e; exec 2>&1; cd \"$(cat \"$OUT/folder\")\"\n{commands}pwd > \"$OUT/folder\"");
        let printed = world.try_sh(&script).expect(0).stdout;
        let shown = output.unwrap_or_default();
        assert!(is_as_shown(&printed, &shown), "{commands}\nprinted:\n{printed}\nbut the tutorial shows:\n{shown}");
    }
    assert_eq!(world.sh("git -C greeter log -1 --format=%s main"), "Greet a stranger");
}

#[test]
fn output_that_the_tutorial_does_not_show_is_noticed() {
    assert!(is_as_shown("one\ntwo in 0.4 s\nthree\n", "...\ntwo in 1.0 s\nth...\n"));
    assert!(!is_as_shown("one\ntwo\n", "one\n"));
    assert!(!is_as_shown("one\ntwo\n", "...\ntwo\n...\none\n"));
    assert!(!is_as_shown("one\n", ""));
}
