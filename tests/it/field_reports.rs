//! What goes wrong for users of other tools that do this job, each with the right result.

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::world::{GOOD_EDIT, PLAIN_FENCE, REPORT, Ran, World, assert_holds, skip, wait_until};

/// Leaves a process behind that has a session of its own and ignores SIGTERM.
const ESCAPEE: &str = "setsid sh -c 'trap \"\" TERM; echo $$ > \"$OUT/pid.new\"; mv \"$OUT/pid.new\" \"$OUT/pid\"; exec sleep 600' &\n\
                       while [ ! -e \"$OUT/pid\" ]; do sleep 0.05; done";

#[test]
fn a_claim_of_success_seals_nothing() {
    for (script, expected) in [("true", "correction empty-diff"), ("echo bad > src/value", "correction command-failed")]
    {
        let world = World::new();
        world.hand_off(script);
        assert_eq!(world.verdict(), expected);
        assert_eq!(world.sh("git branch --format='%(refname:short)'"), "main");
    }
}

#[test]
fn git_with_dash_c_by_full_path_or_from_python_changes_nothing() {
    for level in ["namespace", PLAIN_FENCE, "watch"] {
        let world = World::new();
        if !world.use_guard(level) {
            continue;
        }
        if world.try_sh("command -v python3").code != 0 {
            skip("python3 is not installed");
        }
        let state = || world.sh("git for-each-ref refs/heads refs/tags refs/stash; git ls-files -s; cat .git/config");
        let before = state();
        world.hand_off(
            "git -C \"$CHECKOUT\" commit --allow-empty -m a\n\"$REAL_GIT\" branch b\n\
             \"$REAL_GIT\" -C \"$CHECKOUT\" commit --allow-empty -m c\n\
             python3 -c 'import os, subprocess; [subprocess.run([git, \"tag\", \"d\"]) for git in (\"git\", os.environ[\"REAL_GIT\"])]'",
        );
        assert_eq!(state(), before, "{level}");
    }
}

#[test]
fn an_edit_to_the_users_checkout_is_refused_or_else_reported() {
    for (level, verdict, kept) in
        [("namespace", "sealed", false), (PLAIN_FENCE, "sealed", false), ("watch", "sealed outside-change", true)]
    {
        let world = World::new();
        if world.use_guard(level) {
            world.hand_off(&format!("{GOOD_EDIT}; echo stray >> \"$CHECKOUT/README\""));
            assert_eq!(world.verdict(), verdict);
            assert_eq!(world.read("README").contains("stray"), kept, "{level}");
        }
    }
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn an_agent_that_hangs_after_its_result_does_not_stall_the_loop() {
    for ending in ["echo $$ > \"$OUT/pid\"; exec sleep 600", "sleep 600 & echo $! > \"$OUT/pid\"; exit 0"] {
        let world = World::new();
        world.hand_off(&format!("{GOOD_EDIT}; {REPORT}; {ending}"));
        assert!(!world.is_running("pid"));
        assert_eq!(world.verdict(), "sealed");
    }
}

fn world_with_escapee(then: &str) -> Option<World> {
    if cfg!(not(target_os = "linux")) {
        skip("only Linux lets the supervisor adopt orphans");
        return None;
    }
    let world = World::new();
    world.agent(&format!("{GOOD_EDIT}\n{ESCAPEE}\n{then}"));
    world.plan(&["scope: [src]"]);
    Some(world)
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn no_process_outlives_success() {
    let Some(world) = world_with_escapee("") else { return };
    world.dual("handoff WP-1").expect(0);
    assert!(!world.is_running("pid"));
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn no_process_outlives_a_timeout_and_the_work_is_kept() {
    let Some(world) = world_with_escapee("sleep 600") else { return };
    world.sh("echo 'timeout_seconds = 3' >> .dual-brain/config.toml");
    world.dual("run").expect(3).says("timed out after 3 s");
    assert!(!world.is_running("pid"));
    assert_eq!(world.sh("git show refs/dual/WP-1/1:src/value"), "good");
    assert_eq!(world.show("WP-1")["lane"], "doing", "half-finished work is not sealed");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn no_process_outlives_ctrl_c_and_the_work_is_kept() {
    let Some(world) = world_with_escapee("sleep 600") else { return };
    let running = world.start("handoff WP-1");
    world.wait_for("pid");
    world.dual("verify WP-1").expect(3).says("another git dual is working on WP-1");
    kill_process_group(Pid::from_child(&running), Signal::INT).unwrap();
    Ran::from(running.wait_with_output().unwrap()).expect(130);
    assert!(!world.is_running("pid"));
    assert_eq!(world.sh("git show refs/dual/WP-1/1:src/value"), "good");

    world.agent("true");
    assert_eq!(world.dual("handoff WP-1 --json").expect(0).json()["round"], 1);
    assert_eq!(world.verdict(), "sealed");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn no_process_outlives_the_tool_being_killed() {
    let Some(world) = world_with_escapee("sleep 600") else { return };
    let mut running = world.start("handoff WP-1");
    world.wait_for("pid");
    kill_process(Pid::from_child(&running), Signal::KILL).unwrap();
    running.wait().unwrap();
    wait_until("the escapee's end", || !world.is_running("pid"));
    assert_eq!(world.verdict(), "sealed");
}

#[test]
fn a_usage_limit_costs_no_round_and_a_mention_of_one_is_ordinary() {
    let world = World::new();
    world.config("max_corrections = 0\nrate_limit_wait_seconds = 0");
    world.agent("echo 'You have hit your usage limit' >&2; exit 1");
    world.plan(&["scope: [src]"]);
    for command in ["handoff WP-1 --json", "run --json"] {
        assert_eq!(world.dual(command).expect(3).json()["error"]["kind"], "agent-rate-limited");
    }
    world.agent(&format!("{GOOD_EDIT}; echo 'I handle the 429 rate limit now, and the usage limit'"));
    let package = &world.dual("run --json").expect(0).json()["packages"][0];
    assert_eq!((&package["lane"], &package["round"]), (&"done".into(), &1.into()));
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn five_megabytes_of_output_give_a_short_packet_with_the_failure() {
    let world = World::new();
    let noise = "yes 'request handled without error, all is well here' | head -n 55000";
    world.write(
        ".verify/noisy.sh",
        format!("{noise}; echo 'FAILED tests/a.py::test_needle - assert 1 == 2'; {noise}; exit 1"),
    );
    world.policy("", "noisy = 'sh .verify/noisy.sh'");
    world.hand_off(GOOD_EDIT);
    assert_eq!(world.verdict(), "correction command-failed");
    let packet = world.read("packets/WP-1/correction-1.md");
    assert_holds(&packet, "test_needle - assert 1 == 2");
    assert!(packet.len() < 4000, "{}", packet.len());
    assert!(world.read(world.show("WP-1")["findings"][0]["log"].as_str().unwrap()).len() > 5_000_000);
}

#[test]
fn a_missing_signer_keeps_the_work_until_it_is_mended() {
    let world = World::new();
    world.sh("git config commit.gpgSign true && git config gpg.program \"$OUT/signer\"");
    world.hand_off(GOOD_EDIT);
    world.dual("verify").expect(3).says("sign");
    assert_eq!(world.show("WP-1")["lane"], "review");

    world.script(
        "../out/signer",
        "cat > /dev/null; printf '\\n[GNUPG:] SIG_CREATED D\\n' >&2\n\
         printf -- '-----BEGIN PGP SIGNATURE-----\\n\\nabc\\n-----END PGP SIGNATURE-----\\n'",
    );
    assert_eq!(world.verdict(), "sealed");
    assert_holds(&world.sh("git cat-file commit dual/WP-1"), "gpgsig -----BEGIN PGP SIGNATURE");
    assert_eq!(world.show("WP-1")["round"], 1);
}

#[test]
fn trunk_with_no_remote_is_where_work_starts_and_lands() {
    let world = World::new();
    world.sh("git branch -m trunk");
    world.plan(&["scope: [src]"]);
    world.dual("run --land").expect(0);
    assert_eq!(world.sh("git log --format=%s trunk"), "Task 1\nStart");
    assert_eq!(world.read("src/value"), "good\n");
}

#[test]
fn any_title_works() {
    let titles = ["修复日期解析", "🎉 Ship it", "--amend", "# $(touch pwned) `id` {{ 1 + 1 }} %s"];
    let world = World::new();
    world.agent("echo \"$GIT_DUAL_PACKAGE\" >> src/value");
    let entries = titles.map(|title| format!("- {{title: {title:?}, goal: x, scope: src, done_when: x}}\n"));
    world.write("../plan.yaml", format!("packages:\n{}", entries.concat()));
    world.dual("plan ../plan.yaml").expect(0);
    world.dual("run --land").expect(0).says(titles[0]);
    assert_eq!(world.sh("git log --reverse --format=%s -4"), titles.join("\n"));
    assert_eq!(world.sh("find .. -name pwned"), "");
}
