//! `check` and `slop` on diffs and files, with no `init`.

use crate::world::{Ran, World, assert_holds};

const TEST: &str = "from app import two\n\n\ndef test_two():\n    assert two() == 2\n";
pub const SLOPPY: &str = "def two():\n    # Step 1: return the value\n    return 2\n";

fn project() -> World {
    let world = World::empty();
    world.write("app.py", "def two():\n    return 2\n");
    world.write("test_app.py", TEST);
    world.sh("git init -q && git add -A && git commit -qm Start");
    world
}

fn skipped() -> String {
    format!("import pytest\n{}", TEST.replace("def test", "@pytest.mark.skip\ndef test"))
}

fn rules(ran: &Ran) -> Vec<String> {
    let found = ran.json()["findings"].as_array().unwrap().clone();
    found.iter().map(|finding| format!("{} {}", finding["severity"], finding["rule"]).replace('"', "")).collect()
}

#[test]
fn check_sees_the_working_tree_the_index_and_ranges() {
    let world = project();
    world.write("test_app.py", skipped());
    assert_eq!(rules(&world.dual("check --json").expect(1)), ["critical test-skipped"]);
    world.dual("check --staged").expect(0);
    world.sh("git switch -qc topic && git add -A");
    world.dual("check --staged").expect(1).says("test_app.py:").says("critical[test-skipped]");

    world.sh("git commit -qm Skip && git switch -q main && echo 'def test_new():\n    assert 1 + 1 == 2' > test_new.py && git add -A && git commit -qm New");
    assert_eq!(rules(&world.dual("check main...topic --json").expect(1)), ["critical test-skipped"]);
    assert!(rules(&world.dual("check main..topic --json").expect(1)).contains(&"critical test-removed".into()));
    world.dual("check main..nowhere").expect(2).says("no commit `nowhere`");
    assert!(!world.exists(".git/dual"));
}

#[test]
fn a_range_is_judged_by_its_bases_policy() {
    let world = project();
    world.write("test_app.py", skipped());
    world.write(".verify/verify.toml", "[verify.rules]\ntest-skipped = 'off'");
    world.sh("git add -A && git commit -qm Both");
    world.dual("check HEAD~..HEAD").expect(1);
}

#[test]
fn a_changed_expectation_is_only_a_note() {
    let world = project();
    world.write("test_app.py", TEST.replace('2', "3"));
    assert_eq!(rules(&world.dual("check --json").expect(0)), ["note expectation-changed"]);
}

#[test]
fn sarif_and_github_annotations_carry_the_place() {
    let world = project();
    world.write("a, b.py", SLOPPY);
    let sarif: serde_json::Value = serde_json::from_str(&world.dual("check --format sarif").expect(1).stdout).unwrap();
    let place = &sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!((&place["artifactLocation"]["uri"], &place["region"]["startLine"]), (&"a%2C%20b.py".into(), &2.into()));
    world.dual("check --format github").expect(1).says("::warning file=a%2C b.py,line=2,endLine=2,title=slop-");
}

#[test]
fn a_secret_is_never_shown() {
    let world = project();
    let token = ["ghp", "q7Zr2LxV9mKd4TbW8nYc1HsJ6fPg3RuA5eNi"].join("_");
    world.write("settings.py", format!("KEY = \"{token}\"\n"));
    for flags in ["", "--json", "--format sarif", "--format github"] {
        assert!(!world.dual(&format!("check {flags}")).expect(1).says("secret").stdout.contains(&token[4..]));
    }
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn what_cannot_be_judged_is_said_and_does_no_harm() {
    let world = project();
    world.write("broken.py", "def (:\n  # a comment\n  )))");
    world.write("binary.py", b"\xff\xfe\0\0\x01");
    world.write("latin.py", b"name = 'caf\xe9'\r\n");
    world.write("deep.js", format!("{}1{} // x", "[".repeat(50_000), "]".repeat(50_000)));
    world.write("huge.py", "x = 1\n".repeat(3_000_000));
    let ran = world.dual("check").expect(1).says("large-file");
    for part in ["binary.py: note[not-judged]", "huge.py: note[not-judged]", "broken.py: note[not-judged]"] {
        assert_holds(&ran.stdout, part);
    }
}

#[test]
fn slop_shows_the_line_and_fix_deletes_it() {
    let world = project();
    world.write("app.py", SLOPPY);
    world.dual("slop").expect(1).says("app.py:2: minor[slop-").says("2 | # Step 1: return the value");
    world.sh("git add -A && echo 'unstaged = 1' >> app.py");
    world.dual("slop --staged --fix").expect(1).says("unstaged edits");
    world.sh("git checkout -q app.py");
    world.dual("slop --staged --fix").expect(0);
    assert_eq!(world.sh("git status --porcelain"), "");
}

#[test]
fn slop_takes_files_anywhere_and_obeys_the_policy() {
    let world = project();
    world.write("../loose.py", SLOPPY);
    world.try_sh("cd .. && git dual slop loose.py").expect(1);
    world.dual("slop missing.py").expect(2);

    world.write("vendor/lib.py", SLOPPY);
    world.write("plain.py", "# Blue is the warmest shade\nx = 1\n");
    world.write(".verify/verify.toml", "[slop]\nexclude = ['vendor/**']");
    world.dual("slop").expect(0);
    world.dual("slop vendor/lib.py").expect(0);
    world.write(".verify/verify.toml", "[slop]\nexclude = ['vendor/**']\nlevel = 'strict'");
    assert_eq!(rules(&world.dual("slop --json").expect(1)), ["minor slop-no-reason"]);
}

#[test]
fn fix_leaves_a_file_in_which_a_lone_return_hides_code_in_a_comment() {
    let world = project();
    let source = "def f():\n    # Now uses the new helper\r    return 2\n    return 1\n";
    world.write("a.py", source);
    world.dual("slop --fix a.py").says("not-judged");
    assert_eq!(world.read("a.py"), source);
}

#[test]
fn changed_line_endings_are_a_finding_unless_asked_for() {
    let world = project();
    world.write("notes.txt", "a\r\nb\r\n");
    world.sh("git add -A && git commit -qm Notes");
    world.write("notes.txt", "a\nb\n");
    for (path, text, expected) in [
        (".editorconfig", "[*.md]\nend_of_line = lf", &["moderate line-endings"][..]),
        (".gitattributes", "*.txt -text", &["moderate line-endings"]),
        (".editorconfig", "[*]\nend_of_line = lf", &[]),
        (".gitattributes", "* text=auto", &[]),
    ] {
        world.write(path, text);
        assert_eq!(rules(&world.dual("check --json")), expected, "{text}");
        world.sh(&format!("rm {path}"));
    }
}
