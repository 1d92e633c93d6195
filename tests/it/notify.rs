//! The `notify` command.

use serde_json::Value;

use crate::world::{OWN_FILE, World, assert_holds};

const KEEP: &str = "notify = 'cat >> \"$OUT/notices\"'";

fn notices(world: &World) -> Vec<Value> {
    world.read("../out/notices").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn events(world: &World) -> Vec<String> {
    notices(world).iter().map(|notice| notice["event"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_question_is_told_while_the_run_goes_on() {
    let world = World::new();
    world.config(KEEP);
    let told = crate::world::until("[ -s \"$OUT/notices\" ]");
    world.agent(&format!(
        "if [ $GIT_DUAL_PACKAGE = WP-1 ]; then echo 'Outcome: impossible, $(touch x) contradicts itself'; exit; fi\n\
         {told}; {OWN_FILE}"
    ));
    world.plan_separate(2);
    world.dual("run").expect(1);
    assert_eq!(events(&world), ["needs-you", "run-ended"]);
    let [question, end] = &notices(&world)[..] else { unreachable!() };
    assert_holds(question["text"].as_str().unwrap(), "$(touch x) contradicts itself");
    assert_holds(question["packages"][0]["next"].as_str().unwrap(), "git dual answer WP-1");
    assert_eq!(end["text"], "my repo: the run has ended: 1 done, 1 blocked");
    assert_eq!(end["exit_code"], 1);
}

#[test]
fn a_run_that_fails_says_so() {
    let world = World::new();
    world.config(KEEP);
    world.plan_separate(1);
    world.dual("run --agent missing").expect(2);
    assert!(notices(&world).last().unwrap()["error"]["hint"].is_string());
}

#[test]
fn a_command_that_fails_does_not_fail_the_run() {
    let world = World::new();
    world.config("notify = ['no-such-program', 'x']");
    world.plan(&["scope: [src]"]);
    world.dual("run").expect(0).says("the notify command failed");
}

#[test]
fn the_command_gets_no_token_of_the_forge() {
    let world = World::new();
    world.config("notify = 'echo \"$GITEA_TOKEN/$CHAT_WEBHOOK\" > \"$OUT/seen\"'");
    world.set_env("GITEA_TOKEN", "made-up");
    world.set_env("CHAT_WEBHOOK", "hook");
    world.dual("run").expect(0);
    assert_eq!(world.read("../out/seen"), "/hook\n");
}
