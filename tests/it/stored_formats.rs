//! A repository that the release at commit 52c5ad4 wrote, opened by this build. `make.sh` beside it says how each
//! package came to its state. Its worktrees have gone.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::world::{World, assert_holds};

/// Notes its packet, and then mends the package's file while it keeps the good lines of earlier rounds.
const AGENT: &str = r#"
    cat > "$OUT/packet"
    file=src/$GIT_DUAL_PACKAGE; touch $file; kept=$(grep -v bad $file); echo $kept new > $file
"#;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/52c5ad4").join(name)
}

fn old_repository() -> World {
    let world = World::empty();
    world.set_env("ARCHIVE", fixture("repo.tar.gz"));
    world.sh("tar -xzof \"$ARCHIVE\" && git update-index -q --refresh");
    world.agent(AGENT);
    world
}

/// What the old release printed.
fn old_answer(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(fixture(name)).unwrap()).unwrap()
}

/// Compares two lists of objects by the fields of the old ones, since a later release may add fields.
#[track_caller]
fn assert_same_items(new: &Value, old: &Value) {
    let new = new.as_array().unwrap();
    let old = old.as_array().unwrap();
    assert_eq!(new.len(), old.len());
    for (new_item, old_item) in new.iter().zip(old) {
        for (field, old_value) in old_item.as_object().unwrap() {
            assert_eq!(new_item.get(field), Some(old_value), "{field} of {old_item}");
        }
    }
}

/// Runs the package until it has landed, and checks what its file holds on the branch.
#[track_caller]
fn assert_lands(world: &World, id: &str, content: &str) {
    world.dual(&format!("run {id} --land")).expect(0);
    assert_eq!(world.show(id)["landed"], true);
    assert_eq!(world.sh(&format!("git show main:src/{id}")), content);
}

#[test]
fn an_old_receipt_gives_a_digest() {
    let digest = old_repository().dual("digest --all --json").expect(0).json();
    let sealed: Vec<_> = digest["packages"].as_array().unwrap().iter().filter(|it| it["commit"].is_string()).collect();
    assert!(!sealed.is_empty());
    for package in sealed {
        assert_eq!(package["warnings"], serde_json::json!([]), "{package}");
        assert!(package["criteria"][0]["text"].is_string() && package["lines_changed"] != 0, "{package}");
    }
}

#[test]
fn each_package_has_its_old_status() {
    let status = old_repository().dual("status --json").expect(0).json();
    let mut old = old_answer("status.json");
    old["packages"][17]["questions"][0] =
        "the planner asks to waive test-removed; to agree, run `git dual plan --accept WP-18`".into();
    assert_same_items(&status["packages"], &old["packages"]);
}

#[test]
fn memory_has_its_old_facts() {
    let list = old_repository().dual("memory list --json").expect(0).json();
    assert_same_items(&list["items"], &old_answer("memory-list.json")["items"]);
}

#[test]
fn memory_has_its_old_history() {
    let history = old_repository().dual("memory history --json").expect(0).json();
    assert_same_items(&history["versions"], &old_answer("memory-history.json")["versions"]);
}

#[test]
fn a_stored_recipe_is_routed() {
    let [must_apply, _, _] = old_repository().route("check the value parser", "");
    assert_holds(&must_apply.join("\n"), "test -e src/value");
}

#[test]
fn a_stored_lesson_is_routed() {
    let [_, warnings, _] = old_repository().route("change the file", "--path src/WP-1");
    assert_holds(&warnings.join("\n"), "WP-1 (Landed after a correction) had to correct command-failed");
}

#[test]
fn audit_accepts_the_old_receipts() {
    let audit = old_repository().dual("audit start..main --json").expect(0).json();
    assert_same_items(&audit["commits"], &old_answer("audit.json")["commits"]);
}

#[test]
fn a_package_has_its_old_log() {
    let log = old_repository().dual("log WP-1 --json").expect(0).json();
    let texts = |log: &Value| -> Vec<Value> {
        log["events"].as_array().unwrap().iter().map(|event| event["text"].clone()).collect()
    };
    assert_eq!(texts(&log), texts(&old_answer("log.json")));
}

#[test]
fn stored_findings_reach_the_agent() {
    let world = old_repository();
    world.dual("handoff WP-6").expect(0);
    assert_holds(&world.read("../out/packet"), "not ok 1 - nothing_is_bad");
}

#[test]
fn stored_feedback_reaches_the_agent() {
    let world = old_repository();
    world.dual("handoff WP-7").expect(0);
    assert_holds(&world.read("../out/packet"), "Keep the old flag too");
}

#[test]
fn a_seal_lands() {
    let world = old_repository();
    world.dual("land WP-3").expect(0);
    assert_eq!(world.sh("git show main:src/WP-3"), "good");
}

#[test]
fn finished_packages_are_not_run_again() {
    let world = old_repository();
    let tip = world.sh("git rev-parse main");
    world.dual("run WP-1 WP-2 WP-4 --land").expect(0);
    assert!(!world.exists("../out/packet"));
    assert_eq!(world.sh("git rev-parse main"), tip);
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_package_in_the_backlog_lands() {
    assert_lands(&old_repository(), "WP-5", "new");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_package_with_a_correction_due_lands() {
    assert_lands(&old_repository(), "WP-6", "new");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_package_with_feedback_due_lands() {
    assert_lands(&old_repository(), "WP-7", "good new");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn an_interrupted_package_lands() {
    assert_lands(&old_repository(), "WP-8", "new");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_package_that_a_person_had_lands() {
    let world = old_repository();
    world.dual("handoff WP-9 --manual").expect(0);
    world.write(world.worktree("WP-9").join("src/WP-9"), "mine\n");
    world.dual("verify WP-9").expect(0);
    assert_lands(&world, "WP-9", "mine");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_package_in_review_lands_as_it_is() {
    assert_lands(&old_repository(), "WP-10", "good");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_package_that_the_user_blocked_lands_once_reopened() {
    let world = old_repository();
    world.dual("reopen WP-11").expect(0);
    assert_lands(&world, "WP-11", "new");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_package_with_a_question_lands_once_answered() {
    let world = old_repository();
    world.dual("answer WP-12 'Use UTC'").expect(0);
    assert_lands(&world, "WP-12", "good new");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_stuck_package_lands_once_answered() {
    let world = old_repository();
    world.dual("answer WP-13 'The schema is in docs'").expect(0);
    assert_lands(&world, "WP-13", "good new");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_package_that_needs_a_waiver_lands_once_accepted() {
    let world = old_repository();
    world.dual("verify WP-14 --accept suppression --why Agreed").expect(0);
    world.dual("land WP-14").expect(0);
    assert_eq!(world.sh("git show main:src/WP-14.py"), "import os  # noqa");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_package_that_spent_its_rounds_lands_once_reopened() {
    let world = old_repository();
    world.dual("reopen WP-15 --why 'Try again'").expect(0);
    assert_lands(&world, "WP-15", "new");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_package_that_gave_the_same_tree_twice_lands_once_reopened() {
    let world = old_repository();
    world.dual("reopen WP-16 --why 'Try again'").expect(0);
    assert_lands(&world, "WP-16", "new");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_cancelled_package_lands_once_reopened() {
    let world = old_repository();
    world.dual("reopen WP-17").expect(0);
    assert_lands(&world, "WP-17", "good");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_package_whose_planner_asked_for_a_waiver_lands() {
    assert_lands(&old_repository(), "WP-18", "new");
}
