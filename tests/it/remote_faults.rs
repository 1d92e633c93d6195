//! What goes wrong while a job is out: lost workers, killed runs, steering, and an exchange that goes away.

use std::io::Write;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::json;

use crate::mcp_client::Client;
use crate::mcp_loop::settle;
use crate::remote_setup::{assert_nothing_is_left, job_on, use_runner};
use crate::world::{OWN_FILE, Ran, World, assert_holds, until, wait_until};

/// It does the job on `w1`, and notes the id of that process.
const DIRECT: &str = "echo $$ > \"$OUT/job\"; exec on-w1 git-dual job \"$1\" \"$2\"";

fn until_there_is(name: &str) -> String {
    until(&format!("[ -e \"$OUT/{name}\" ]"))
}

/// WP-1's agent makes its edit, leaves a process (on Linux in a session of its own), and waits for `$OUT/go`.
pub fn plan_slow_work(world: &World) {
    world.agent(&format!(
        "echo good > src/value; echo >> \"$OUT/runs\"; $(command -v setsid) sleep 120 > /dev/null 2>&1 & echo $! > \"$OUT/child\"\n\
         echo $$ > \"$OUT/draft\"; mv \"$OUT/draft\" \"$OUT/agent\"; {}",
        until_there_is("go")
    ));
    world.plan(&["scope: [src]"]);
}

fn with_runner(script: &str) -> World {
    let world = World::new();
    use_runner(&world, script);
    plan_slow_work(&world);
    world
}

/// The test is the engine, so a job outlives its runner. That one passes no line on, and waits for `$OUT/ended`.
fn with_an_engine() -> World {
    with_runner(&format!("echo \"$2\" > \"$OUT/next\"; mv \"$OUT/next\" \"$OUT/name\"; {}", until_there_is("ended")))
}

fn job_command(world: &World) -> String {
    world.wait_for("name");
    format!("on-w1 git-dual job {:?} {}", world.exchange(), world.read("../out/name").trim())
}

/// Its input is empty. Returns once the agent is at work.
fn start_the_job(world: &World) -> Child {
    let job = world.command(&format!("exec {}", job_command(world))).spawn().unwrap();
    world.wait_for("agent");
    job
}

fn start_a_run(world: &World) -> Child {
    world.start("run 2>> \"$OUT/said\"")
}

/// Leaves a job at work that no command waits for.
fn job_of_a_killed_run(world: &World) -> Child {
    let mut run = start_a_run(world);
    let job = start_the_job(world);
    run.kill().unwrap();
    run.wait().unwrap();
    job
}

fn wait_until_said(world: &World, text: &str) {
    wait_until(text, || world.exists("../out/said") && world.read("../out/said").contains(text));
}

fn touch(world: &World, name: &str) {
    world.write(format!("../out/{name}"), "");
}

fn end_of(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

#[track_caller]
fn expect_end(world: &World, run: Child, code: i32) {
    assert_eq!(end_of(run).code, code, "{}", world.read("../out/said"));
}

pub fn kill(world: &World, name: &str) {
    let pid = world.read(format!("../out/{name}")).trim().parse().unwrap();
    kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL).unwrap();
}

pub fn runs_of_the_agent(world: &World) -> usize {
    world.read("../out/runs").len()
}

fn wait_for_the_agents_end(world: &World) {
    wait_until("the agent's end", || !world.is_running("agent") && !world.is_running("child"));
}

#[track_caller]
pub fn assert_sealed_in_one_round(world: &World) {
    assert_eq!(world.sh("git show dual/WP-1:src/value"), "good");
    assert_eq!(world.show("WP-1")["round"], 1);
    assert_nothing_is_left(world);
}

fn move_exchange(world: &World, from: &str, to: &str) {
    std::fs::rename(world.exchange().with_extension(from), world.exchange().with_extension(to)).unwrap();
}

#[test]
fn a_lost_worker_is_replaced_and_uses_no_round() {
    let world =
        with_runner(&format!("if mkdir \"$OUT/first\"; then {DIRECT}; fi; touch \"$OUT/go\"; {}", job_on("w2")));
    let run = start_a_run(&world);
    world.wait_for("agent");
    kill(&world, "job");
    expect_end(&world, run, 0);
    assert_sealed_in_one_round(&world);
    world.dual("log WP-1").says("runs on w1").says("w1 was lost during").says("runs on w2");
}

#[test]
#[ignore = "it waits out the pauses between three tries"]
fn a_job_that_loses_three_workers_stops_only_its_package() {
    let world = World::new();
    use_runner(
        &world,
        &format!(
            "rm -f \"$OUT/agent\"; on-w1 git-dual job \"$1\" \"$2\" & job=$!\n{}; kill -9 $job; wait",
            until(
                "[ -e \"$OUT/agent\" ] || ! git -C \"$1\" log -1 refs/dual/jobs/$2 | grep -qE '\"(ordered|claimed)\":'"
            )
        ),
    );
    world.agent(&format!(
        "{OWN_FILE}; if [ $GIT_DUAL_PACKAGE = WP-1 ]; then touch \"$OUT/agent\"; {}; fi",
        until_there_is("never")
    ));
    world.plan_separate(2);
    let ran = world.dual("run -j 1 --json").expect(3);
    assert_eq!(ran.json()["error"]["kind"], "worker-lost");
    assert_eq!(world.lanes(), "doing done");
}

/// The first try is frozen while the second does the job. `then` runs before it is woken.
fn replace_a_try(then: &str) {
    let world = World::new();
    use_runner(
        &world,
        &format!(
            "on-w1 git-dual job \"$1\" \"$2\" > \"$OUT/late\" & first=$!\n{}; kill -STOP $first\n{}\n\
             {then}; kill -CONT $first; wait",
            until_there_is("agent"),
            job_on("w2")
        ),
    );
    world.agent(&format!(
        "echo good > src/value\nif mkdir \"$OUT/first\" 2> /dev/null; then\n\
         echo late > src/value; echo $$ > \"$OUT/agent\"; {}\nfi",
        until_there_is("go")
    ));
    world.plan(&["scope: [src]"]);
    world.dual("run").expect(0);
    assert_sealed_in_one_round(&world);
    assert_holds(&world.read("../out/late"), "not-wanted");
    assert!(!world.is_running("agent"));
}

#[test]
fn the_late_result_of_a_replaced_try_is_ignored() {
    replace_a_try(&format!("touch \"$OUT/go\"; {}", until("! kill -0 $(cat \"$OUT/agent\") 2> /dev/null")));
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_replaced_try_stops_its_agent() {
    replace_a_try(":");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_try_that_an_engine_began_earlier_replaces_no_later_one() {
    let job = |began| format!("on-w{began} env GIT_DUAL_TRY_BEGAN={began} git-dual job \"$1\" \"$2\"");
    let world = with_runner(&format!(
        "{} &\n{}; {} > \"$OUT/late\"; touch \"$OUT/go\"; wait",
        job(2),
        until_there_is("agent"),
        job(1)
    ));
    world.dual("run").expect(0);
    assert_holds(&world.read("../out/late"), "not-wanted");
    assert_eq!(runs_of_the_agent(&world), 1);
}

#[test]
fn a_killed_run_attaches_again_and_the_agent_runs_once() {
    let world = with_an_engine();
    let job = job_of_a_killed_run(&world);
    world.dual("status").says("no command waits for it");
    let run = start_a_run(&world);
    wait_until_said(&world, "attaching to it");
    touch(&world, "go");
    end_of(job).expect(0);
    touch(&world, "ended");
    expect_end(&world, run, 0);
    assert_eq!(runs_of_the_agent(&world), 1);
    assert_sealed_in_one_round(&world);
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_second_try_on_the_same_worker_waits_for_the_first() {
    let world = with_an_engine();
    let job = job_of_a_killed_run(&world);
    world.script("../bin/runner", DIRECT);
    let run = start_a_run(&world);
    wait_until_said(&world, "an earlier try is still at work");
    touch(&world, "go");
    end_of(job).expect(0);
    expect_end(&world, run, 0);
    assert_eq!(runs_of_the_agent(&world), 1);
}

/// `leave` gets the shell that has started the job, once the agent is at work. No file is lost.
fn lose_the_caller(leave: fn(&mut Child)) {
    let world = with_an_engine();
    let mut run = start_a_run(&world);
    let mut shell = world.command(&format!("{}; exit", job_command(&world))).stdin(Stdio::piped()).spawn().unwrap();
    writeln!(shell.stdin.as_mut().unwrap(), "hello").unwrap();
    world.wait_for("agent");
    run.kill().unwrap();
    run.wait().unwrap();
    leave(&mut shell);
    wait_for_the_agents_end(&world);
    let files = format!("git -C {:?} show refs/dual/jobs/$(cat \"$OUT/name\"):src/value", world.exchange());
    wait_until("the files", || world.sh(&files) == "good");
    shell.wait().unwrap();
}

#[test]
fn a_job_ends_when_its_input_closes_after_hello() {
    lose_the_caller(|shell| drop(shell.stdin.take()));
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_job_ends_when_its_output_closes() {
    lose_the_caller(|shell| drop(shell.stdout.take()));
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_job_ends_when_its_parent_goes() {
    lose_the_caller(|shell| shell.kill().unwrap());
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn steering_stops_an_agent_that_a_run_waits_for_and_keeps_its_work() {
    for (command, lane) in [("cancel WP-1", "cancelled"), ("block WP-1 --why Later", "blocked")] {
        let world = with_runner(DIRECT);
        let run = start_a_run(&world);
        world.wait_for("agent");
        world.dual(command).expect(0);
        assert!(!world.is_running("agent") && !world.is_running("child"));
        end_of(run);
        assert_eq!(world.lanes(), lane);
        assert_eq!(world.sh("git show refs/dual/WP-1/1:src/value"), "good");
        assert_nothing_is_left(&world);
    }
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn steering_stops_an_agent_that_no_run_waits_for() {
    for command in ["cancel WP-1", "block WP-1 --why Later"] {
        let world = with_an_engine();
        let job = job_of_a_killed_run(&world);
        world.dual(command).expect(0);
        assert_nothing_is_left(&world);
        end_of(job).expect(0).says("not-wanted");
        wait_for_the_agents_end(&world);
        assert_nothing_is_left(&world);
    }
}

fn with_a_result_that_nobody_has_fetched() -> World {
    let world = with_an_engine();
    let job = job_of_a_killed_run(&world);
    touch(&world, "go");
    end_of(job).expect(0);
    world
}

#[track_caller]
fn assert_its_files_are_kept_by(world: &World, command: &str) {
    world.dual(command).expect(0).says("kept as refs/dual/rescued/1");
    assert_eq!(world.sh("git show refs/dual/rescued/1:src/value"), "good");
    assert_nothing_is_left(world);
}

#[test]
fn cancel_keeps_the_files_of_a_result_that_nobody_has_fetched() {
    assert_its_files_are_kept_by(&with_a_result_that_nobody_has_fetched(), "cancel WP-1");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn clean_keeps_the_files_of_a_result_that_cancel_could_not_fetch() {
    let world = with_a_result_that_nobody_has_fetched();
    move_exchange(&world, "git", "away");
    world.dual("cancel WP-1").expect(0);
    move_exchange(&world, "away", "git");
    assert_its_files_are_kept_by(&world, "clean");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_round_that_goes_on_at_home_keeps_the_files_of_its_job() {
    let world = with_a_result_that_nobody_has_fetched();
    let config = world.read(".dual-brain/config.toml");
    world.write(".dual-brain/config.toml", config.split_once("[remote]").unwrap().0);
    assert_its_files_are_kept_by(&world, "handoff WP-1");
}

/// The stored order is made to look as if another release had written it.
#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn an_upgrade_keeps_the_files_of_a_result_that_it_cannot_read() {
    let world = with_a_result_that_nobody_has_fetched();
    let board = rusqlite::Connection::open(world.repo.join(".git/dual/board.db")).unwrap();
    let order: String = board.query_row("SELECT json_extract(job, '$.input') FROM jobs", [], |row| row.get(0)).unwrap();
    let edit = r#"sed 's/"version":"[^"]*"/"version":"0.0.1"/'"#;
    let older = world.sh(&format!("git cat-file commit {order} | {edit} | git hash-object -t commit -w --stdin"));
    board.execute("UPDATE jobs SET job = replace(job, ?1, ?2)", [&order, &older]).unwrap();
    world.script("../bin/runner", DIRECT);
    assert_its_files_are_kept_by(&world, "handoff WP-1");
}

/// The package is blocked while the exchange is away, so its job stays out.
fn withdraw_later(command: &str) {
    let world = with_an_engine();
    let job = job_of_a_killed_run(&world);
    move_exchange(&world, "git", "away");
    world.dual("block WP-1 --why Later").expect(0).says("stays in the exchange until `git dual clean`");
    move_exchange(&world, "away", "git");
    world.dual("clean --dry-run").expect(0).says("would be removed: nothing can use it");
    assert_holds(&world.refs_in_exchange(), "refs/dual/jobs/");
    world.dual(command).expect(0);
    assert_nothing_is_left(&world);
    end_of(job).expect(0).says("not-wanted");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn clean_withdraws_a_job_that_nobody_can_use() {
    withdraw_later("clean");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn reopen_withdraws_a_job_from_before_the_block() {
    withdraw_later("reopen WP-1");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn clean_leaves_a_job_that_a_run_can_attach_to() {
    let world = with_an_engine();
    let job = job_of_a_killed_run(&world);
    world.dual("clean").expect(0);
    assert_eq!(world.refs_in_exchange(), format!("refs/dual/jobs/{}", world.read("../out/name").trim()));
    touch(&world, "go");
    end_of(job).expect(0).says("finished");
    world.dual("run").expect(0);
    assert_eq!(runs_of_the_agent(&world), 1);
}

#[test]
fn ctrl_c_brings_the_work_home() {
    let world = with_runner(DIRECT);
    let run = start_a_run(&world);
    world.wait_for("agent");
    kill_process_group(Pid::from_child(&run), Signal::INT).unwrap();
    expect_end(&world, run, 130);
    assert!(!world.is_running("agent"));
    world.dual("diff WP-1").says("+good");
    assert_nothing_is_left(&world);
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn ctrl_c_leaves_an_agent_at_work_that_it_cannot_ask_for_its_files() {
    let world = with_an_engine();
    let run = start_a_run(&world);
    let job = start_the_job(&world);
    kill_process_group(Pid::from_child(&run), Signal::INT).unwrap();
    expect_end(&world, run, 130);
    assert_holds(&world.read("../out/said"), "may still be at work");
    touch(&world, "go");
    end_of(job).expect(0).says("finished");
    world.dual("run").expect(0);
    assert_eq!(runs_of_the_agent(&world), 1);
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn ctrl_c_leaves_an_earlier_try_at_work_that_a_second_one_waits_for() {
    let world = with_an_engine();
    let job = job_of_a_killed_run(&world);
    world.script("../bin/runner", DIRECT);
    let run = start_a_run(&world);
    wait_until_said(&world, "an earlier try is still at work");
    kill_process_group(Pid::from_child(&run), Signal::INT).unwrap();
    expect_end(&world, run, 130);
    touch(&world, "go");
    end_of(job).expect(0).says("finished");
    world.dual("run").expect(0);
    assert_eq!(runs_of_the_agent(&world), 1);
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_run_that_cannot_reach_the_exchange_uses_no_round() {
    let world = with_runner(DIRECT);
    touch(&world, "go");
    move_exchange(&world, "git", "away");
    world.dual("run").expect(3).says("cannot reach the exchange");
    move_exchange(&world, "away", "git");
    world.dual("run").expect(0);
    assert_sealed_in_one_round(&world);
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_result_waits_on_its_worker_for_an_exchange_that_is_away() {
    let world = with_runner(DIRECT);
    let run = start_a_run(&world);
    world.wait_for("agent");
    move_exchange(&world, "git", "away");
    touch(&world, "go");
    wait_until_said(&world, "the result waits");
    move_exchange(&world, "away", "git");
    expect_end(&world, run, 0);
    assert_sealed_in_one_round(&world);
}

/// Home meets the missing exchange too, once the try has gone.
#[test]
fn a_result_that_could_not_be_sent_is_sent_by_the_next_try() {
    let world = with_runner(DIRECT);
    let run = start_a_run(&world);
    world.wait_for("agent");
    move_exchange(&world, "git", "away");
    touch(&world, "go");
    wait_until_said(&world, "the result waits");
    kill(&world, "job");
    wait_until_said(&world, "trying again in");
    move_exchange(&world, "away", "git");
    expect_end(&world, run, 0);
    assert_eq!(runs_of_the_agent(&world), 1);
    assert_sealed_in_one_round(&world);
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_run_waits_for_a_runner_that_has_worked_before() {
    let world = World::new();
    let fails_once =
        "if ! mkdir \"$OUT/first\" 2> /dev/null && mkdir \"$OUT/second\"; then echo no route; exit 255; fi";
    use_runner(&world, &format!("{fails_once}; {DIRECT}"));
    world.agent(OWN_FILE);
    world.plan_separate(2);
    world.dual("run -j 1").expect(0).says("no route; trying again in");
    assert_nothing_is_left(&world);
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn an_mcp_server_that_lives_on_leaves_no_ref() {
    let world = with_runner(DIRECT);
    touch(&world, "go");
    let mut client = Client::start(&world);
    client.fields("run", json!({}));
    assert_eq!(settle(&mut client)["counts"], json!({"sealed": 1}));
    assert_nothing_is_left(&world);
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn each_view_says_where_a_job_is() {
    let world = with_an_engine();
    let expect_in_each_view = |text: &str, worker: serde_json::Value| {
        wait_until(text, || world.dual("status").stdout.contains(text));
        for view in ["show WP-1", "log WP-1", "board"] {
            world.dual(view).says(text);
        }
        let status = world.dual("status --json").json();
        assert_eq!(status["packages"][0]["jobs"][0]["worker"], worker);
        assert_eq!(world.dual("log WP-1 --json").json()["jobs"], status["packages"][0]["jobs"]);
    };
    let run = start_a_run(&world);
    expect_in_each_view("waits for a worker", json!(null));
    let job = start_the_job(&world);
    expect_in_each_view("runs on w1", json!("w1"));
    touch(&world, "go");
    end_of(job).expect(0);
    touch(&world, "ended");
    expect_end(&world, run, 0);
    assert!(world.show("WP-1").get("jobs").is_none());
}
