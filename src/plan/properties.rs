//! Seeded properties of the parsers: what is written is read back, and damage gives an error and never a panic.

use std::path::Path;

use fastrand::Rng;

use super::import::{self, Options};
use super::{Brief, Inspection, Report, amend, native, yaml};
use crate::model::Scope;
use crate::text;

const SEEDS: u64 = 400;
const PIECES: &[&str] = &[
    "word",
    " ",
    "\n",
    "\n\n",
    "## Goal",
    "Evidence: ",
    "User's words: \"",
    "**",
    "```",
    "~~~",
    "> ",
    "---",
    "- ",
    "1. ",
    ": ",
    "#",
    "\"",
    "'",
    "“",
    "İı",
    "日本",
    "🎉",
    "\t",
    "{",
    "]",
    "\\",
    "$(x)",
    "<!--",
    "-->",
    "\u{1b}[2J",
    "`",
    "WP-1",
];

fn noise(rng: &mut Rng) -> String {
    let middle: String = (0..rng.usize(0..10)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect();
    format!("a{middle}z")
}

fn brief(rng: &mut Rng) -> Brief {
    Brief {
        title: text::one_line(&noise(rng)),
        checks: vec![noise(rng)],
        goal: noise(rng),
        evidence: if rng.bool() { noise(rng) } else { String::new() },
        scope: Scope::try_from(vec!["src/a b/**".to_owned(); rng.usize(1..3)]).unwrap(),
        boundaries: noise(rng),
        done_when: (0..rng.usize(0..3)).map(|_| text::one_line(&noise(rng))).collect(),
        quoted_issue: if rng.bool() { noise(rng) } else { String::new() },
        users_words: noise(rng),
        ..Brief::default()
    }
}

fn damaged(source: &str, rng: &mut Rng) -> String {
    let mut source = source.to_owned();
    for _ in 0..rng.usize(1..5) {
        let start = source.floor_char_boundary(rng.usize(..=source.len()));
        let end = source.floor_char_boundary(start + rng.usize(0..12));
        source.replace_range(start..end, PIECES[rng.usize(..PIECES.len())]);
    }
    source
}

fn plan_of(briefs: &[Brief]) -> String {
    let entry = |brief: &Brief| {
        let [title, goal] = [&brief.title, &brief.goal].map(yaml::inline);
        format!("  - title: {title}\n    goal: {goal}\n    scope: {}\n", yaml::inline(&brief.scope))
    };
    format!("packages:\n{}", briefs.iter().map(entry).collect::<String>())
}

#[test]
fn a_brief_is_read_back_as_written_and_an_answer_changes_only_its_evidence() {
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let brief = brief(rng);
        assert_eq!(Brief::parse(&brief.render(), "b").unwrap(), brief, "seed {seed}");
        let amended = amend::add_evidence(&brief.render(), &format!("Reply:\n{}", super::quote(&noise(rng))));
        let amended = Brief::parse(&amended, "b").unwrap();
        assert!(amended.evidence.contains("Reply:"), "seed {seed}");
        assert_eq!(Brief { evidence: brief.evidence.clone(), ..amended }, brief, "seed {seed}");
    }
}

#[test]
fn a_plan_keeps_every_package_whatever_stands_around_it() {
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let briefs: Vec<_> = (0..rng.usize(1..5)).map(|_| brief(rng)).collect();
        let surroundings =
            [("", ""), ("# Title\n\nSome prose here.\n\n", ""), ("Plan:\n```yaml\n", "```\nThanks"), ("~~~\n", "~~~")];
        let (above, below) = surroundings[rng.usize(..surroundings.len())];
        let entries = native::parse(&format!("{above}{}{below}", plan_of(&briefs)), "p").unwrap();
        let key = |brief: &Brief| (brief.title.clone(), brief.goal.clone(), brief.scope.clone());
        assert!(entries.iter().map(|entry| key(&entry.brief)).eq(briefs.iter().map(key)), "seed {seed}");
    }
}

#[test]
fn damage_gives_a_result_or_an_error_that_names_the_file() {
    let lists = [
        "# T\n- [ ] One\n  - [x] Two\n  - Scope: a\n- [ ] Three\n",
        "## Phase 1: A\n**Goal**: g\n- [ ] T001 a\n## Phase 2: User Story\n- [ ] T002 b (depends on T001)\n",
        "- [ ] 1. a\n- [ ] 1.1 b (P)\n  - _Depends: 2_\n- [ ] 2. c\n```json\n{\"waves\": [{\"tasks\": [\"1.1\"]}]}\n```\n",
        "{\"tasks\": [{\"id\": 1, \"title\": \"a\", \"dependencies\": [\"2.1\"], \"subtasks\": [{\"title\": \"b\"}]}]}",
        "---\nid: task-1\ntitle: a\nstatus: b\nassignee: @c\n---\n## Acceptance Criteria\n- [ ] #1 d\n",
    ];
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let brief = brief(rng);
        let page = damaged(&brief.render(), rng);
        let plan = damaged(&plan_of(&[brief]), rng);
        let list = damaged(lists[rng.usize(..lists.len())], rng);
        let faults = [
            Brief::parse(&page, "<stdin>").err(),
            Inspection::of_brief(&page, "<stdin>").err(),
            native::parse(&plan, "<stdin>").err(),
            import::from_text(&list, None, Path::new("/"), &Options::default()).err(),
        ];
        for fault in faults.into_iter().flatten() {
            assert!(fault.message.starts_with("<stdin>") && !fault.hint.is_empty(), "seed {seed}: {fault}");
        }
        assert!(!Report::parse(&page).is_complete(), "seed {seed}");
    }
}
