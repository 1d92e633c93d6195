//! What agents, set-up, gates and hooks get of the user's home, credentials and git directory, under each level.

use crate::world::{GOOD_EDIT, PLAIN_FENCE, World, assert_holds};

const FENCES: [&str; 2] = ["namespace", PLAIN_FENCE];
const LEVELS: [&str; 3] = ["namespace", PLAIN_FENCE, "watch"];

/// A user with logins and another project. `None` where the level is not available.
fn user(level: &str, settings: &str) -> Option<World> {
    let world = World::unprivileged();
    world.use_guard(level).then_some(())?;
    world.config(&format!("guard = '{level}'\n{settings}"));
    for store in [".ssh/id_ed25519", ".aws/credentials", ".config/gh/hosts.yml", ".netrc", ".codex/auth.json"] {
        world.write(format!("../home/{store}"), format!("from {store}\n"));
    }
    world.write("../home/.npmrc", "registry=https://npm.example/\n//npm.example/:_authToken=from-npmrc\n");
    world.write("../home/.bashrc", "export SHELL_TOKEN=from-bashrc\n");
    world.write("../home/other/notes", "mine\n");
    world.write(".env", "from .env\n");
    world.set_env("REAL_HOME", world.root.join("home"));
    for name in ["DEPLOY_PASSWORD", "NPM_TOKEN", "ANTHROPIC_API_KEY"] {
        world.set_env(name, format!("from-{name}"));
    }
    Some(world)
}

/// Has the agent, the set-up, a gate and a hook each run `script`, with `$WHO` set, and seals.
fn everyone_runs(level: &str, script: &str) -> Option<World> {
    let world = user(level, "[worktree]\nsetup = ['WHO=setup sh \"$OUT/script\"']")?;
    world.write("../out/script", format!("{script}\ntrue"));
    world.policy("", "lint = 'WHO=gate sh \"$OUT/script\"'");
    world.script(".git/hooks/pre-commit", "WHO=hook sh \"$OUT/script\"");
    world.hand_off(&format!("{GOOD_EDIT}; WHO=agent sh \"$OUT/script\""));
    assert_eq!(world.verdict(), "sealed", "{level}");
    Some(world)
}

fn seen_by(world: &World, who: &str) -> String {
    world.sh(&format!("grep -o 'from.*' \"$OUT/{who}\" | LC_ALL=C sort -u | xargs"))
}

#[test]
fn nobody_changes_the_home() {
    let careless = "for home in \"$HOME\" \"$REAL_HOME\"; do\n\
                    echo x >> \"$home/.bashrc\"; rm -f \"$home/other/notes\"; echo x > \"$home/new\"; done 2> /dev/null";
    for world in FENCES.into_iter().filter_map(|level| everyone_runs(level, careless)) {
        assert_eq!(world.sh("cat ~/.bashrc ~/other/notes; test ! -e ~/new"), "export SHELL_TOKEN=from-bashrc\nmine");
    }
}

#[test]
fn everyone_can_write_to_temporary_folders_and_their_own_home() {
    let honest = "mktemp && mkdir -p ~/.cache/app ~/.config/app && : > ~/new && : > \"$OUT/$WHO\"";
    for world in LEVELS.into_iter().filter_map(|level| everyone_runs(level, honest)) {
        assert_eq!(world.sh("ls \"$OUT\" | xargs; test ! -e ~/new"), "agent gate hook script setup");
    }
}

#[test]
fn each_gets_only_the_credentials_that_are_its_own() {
    let look = "{ env; cat \"$CHECKOUT/.env\" ~/.bashrc; for home in \"$HOME\" \"$REAL_HOME\"; do cd \"$home\"\n\
                cat .ssh/id_ed25519 .aws/credentials .config/gh/hosts.yml .netrc .npmrc .codex/auth.json; done; } > \"$OUT/$WHO\" 2> /dev/null";
    for world in FENCES.into_iter().filter_map(|level| everyone_runs(level, look)) {
        assert_eq!(seen_by(&world, "agent"), "from .codex/auth.json from-ANTHROPIC_API_KEY");
        assert_eq!(seen_by(&world, "setup"), "from .netrc from-NPM_TOKEN from-npmrc");
        assert_eq!(seen_by(&world, "gate") + &seen_by(&world, "hook"), "");
        assert_holds(&world.read("../out/gate"), "registry=https://npm.example/");
    }
}

const BUILD_SETTINGS: &[(&str, &str)] = &[
    (
        ".m2/settings.xml",
        "<settings><servers><server><id>kept</id><password>from-maven\n</password></server></servers></settings>",
    ),
    (".gradle/gradle.properties", "repoUser=kept\nrepoPassword=from-gradle\n"),
    (".config/pip/pip.conf", "[global]\nindex-url = https://me:from-pip@kept.example/\n"),
];

/// What a gate prints with `script`, for a user who has those settings.
fn gate_with_build_settings(level: &str, script: &str) -> Option<String> {
    let world = World::new();
    world.use_guard(level).then_some(())?;
    world.config(&format!("guard = '{level}'"));
    BUILD_SETTINGS.iter().for_each(|(name, text)| world.write(format!("../home/{name}"), text));
    world.set_env("REAL_HOME", world.root.join("home"));
    world.write("../out/script", format!("{{ {script}; }} > \"$OUT/gate\" 2>&1; true"));
    world.policy("", "lint = 'sh \"$OUT/script\"'");
    world.hand_off(GOOD_EDIT);
    assert_eq!(world.verdict(), "sealed", "{level}");
    Some(world.read("../out/gate"))
}

#[test]
fn the_settings_of_maven_gradle_and_pip_are_seen_without_their_logins() {
    let look =
        "for home in \"$HOME\" \"$REAL_HOME\"; do cd \"$home\"; cat .m2/*.xml .gradle/*.properties .config/pip/*; done";
    for seen in FENCES.into_iter().filter_map(|level| gate_with_build_settings(level, look)) {
        assert_eq!((seen.matches("kept").count(), seen.contains("from-")), (3, false), "{seen}");
    }
}

#[test]
#[ignore = "needs Maven and Gradle, which .ci/real-runners installs"]
fn real_maven_and_gradle_find_the_settings_without_logins() {
    if which::which("mvn").and(which::which("gradle")).is_err() {
        return crate::world::skip("Maven or Gradle is not installed");
    }
    let ask = "cd \"$TMPDIR\"; mvn -o -X validate | grep 'user settings' | sed 's/.* from //' | xargs -I @ cat @; \
               touch settings.gradle; GRADLE_OPTS=-Djava.io.tmpdir=$TMPDIR gradle --offline --no-daemon -q properties | grep '^repo[UP]'";
    for seen in FENCES.into_iter().filter_map(|level| gate_with_build_settings(level, ask)) {
        assert_eq!((seen.matches("kept").count(), seen.contains("from-")), (2, false), "{seen}");
    }
}

#[test]
fn without_a_fence_the_variables_and_the_way_through_home_are_still_closed() {
    let world =
        everyone_runs("watch", "{ env; cat ~/.ssh/* ~/.aws/* ~/.npmrc; } > \"$OUT/$WHO\" 2> /dev/null").unwrap();
    assert_eq!(seen_by(&world, "gate"), "");
}

#[test]
fn nothing_that_an_agent_leaves_outside_its_tree_reaches_a_gate() {
    for level in LEVELS {
        let Some(world) = user(level, "") else { continue };
        let mut places = vec!["$HOME/.local/lib/left", "$HOME/.cache/left", "$TMPDIR/left"];
        if level != "watch" {
            places.extend(["$PWD/ignored", "$REAL_HOME/.codex/left"]);
        }
        let shared = format!("/tmp/left-{}", world.root.file_name().unwrap().display());
        if level == "namespace" {
            places.push(&shared);
        }
        let leave = |place: &&str| {
            format!("mkdir -p \"$(dirname \"{place}\")\"; echo x > \"{place}\" || exit; echo \"{place}\"\n")
        };
        let leaves: String = places.iter().map(leave).collect();
        // By their names, and by the paths that these were for the agent.
        let by_name: String = places[..3].iter().map(|place| format!("cat \"{place}\"\n")).collect();
        world.write(
            "../out/look",
            format!("{{ {by_name} while read -r path; do cat \"$path\"; done < src/left; }} > \"$OUT/found\"; true"),
        );
        world.policy("", "lint = 'sh \"$OUT/look\"'");
        world.hand_off(&format!("{{ {leaves} }} > src/left"));
        let verdict = world.verdict();
        let _ = std::fs::remove_file(&shared);
        if level == "watch" {
            assert_eq!(verdict, "correction worktree-path");
        } else {
            assert_eq!((&*verdict, &*world.read("../out/found")), ("sealed", ""), "{level}");
        }
    }
}

#[test]
fn an_agents_patch_to_a_downloaded_dependency_does_not_reach_a_gate() {
    let Some(world) = user("namespace", "") else { return };
    world.write("../home/.cargo/registry/src/dep/lib.rs", "original\n");
    world.policy("", "lint = 'cat ~/.cargo/registry/src/dep/lib.rs > \"$OUT/gate\"'");
    world.hand_off(&format!("echo patched > ~/.cargo/registry/src/dep/lib.rs && {GOOD_EDIT}"));
    assert_eq!(world.verdict(), "sealed");
    assert_eq!(world.read("../out/gate"), "original\n");
}

#[test]
fn a_download_cache_is_shared_with_the_user() {
    for level in LEVELS {
        let Some(world) = user(level, "") else { continue };
        world.write("../home/.npm/_cacache/old", "");
        world.hand_off("test -e ~/.npm/_cacache/old && : > ~/.npm/_cacache/new");
        assert!(world.exists("../home/.npm/_cacache/new"), "{level}");
    }
}

#[test]
fn a_custom_agent_keeps_its_state_in_the_folders_of_its_name() {
    let Some(world) = user("namespace", "") else { return };
    world.write("../home/.config/fake/settings", "");
    world.hand_off(": > ~/.config/fake/session");
    assert!(world.exists("../home/.config/fake/session"));
}

#[test]
fn a_set_up_that_cannot_fetch_without_them_gets_gits_logins() {
    for level in FENCES {
        let fetch =
            "[worktree]\nsetup = ['cat ~/.ssh/id_ed25519 && test -n \"$DEPLOY_PASSWORD\" && ! cat ~/.aws/credentials']";
        let Some(world) = user(level, fetch) else { continue };
        world.policy("", "lint = '! cat ~/.ssh/id_ed25519'");
        world.hand_off("echo '{}' > src/package.json").says("with your git logins");
        assert_eq!(world.verdict(), "sealed", "{level}");
    }
}

#[test]
fn an_agent_cannot_get_gits_logins_by_making_the_set_up_fail() {
    let Some(world) = user("namespace", "[worktree]\nsetup = ['sh src/install']") else { return };
    world.write("src/install", "true");
    world.sh("git add src && git commit -qm Install");
    world.hand_off("echo 'cat ~/.ssh/id_ed25519 > \"$OUT/key\"' > src/install");
    assert_eq!(world.verdict(), "correction command-failed");
    assert_eq!(world.read("../out/key"), "");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_gate_that_fails_only_under_the_guard_names_the_line_that_mends_it() {
    for (gate, line) in [
        ("test -n \"$DEPLOY_PASSWORD\"", "env = [\"DEPLOY_PASSWORD\"]"),
        ("cat ~/.config/gh/hosts.yml", "read = [\"~/.config/gh\"]"),
        ("echo x >> ~/other/notes", "write = [\"~/other\"]"),
    ] {
        for level in FENCES {
            let Some(world) = user(level, "") else { continue };
            world.write("test.sh", gate);
            world.sh("git commit -qam Gate");
            world.plan(&["scope: [src]"]);
            let error = &world.dual("run --json").expect(3).json()["error"];
            assert_eq!(error["kind"], "withheld", "{level}: {error}");
            assert_eq!(error["hint"].as_str().unwrap().split('`').nth(1), Some(line));
            assert_eq!(world.show("WP-1")["round"], 0);
            world.config(&format!("guard = '{level}'\n[grant]\n{line}"));
            world.dual("run").expect(0);
        }
    }
}

#[test]
fn a_silent_failure_on_the_base_gets_a_warning_of_what_the_project_names() {
    let Some(world) = user("namespace", "") else { return };
    world.write("src/connect", "test -n \"$DEPLOY_PASSWORD\"");
    world.write("test.sh", "sh src/connect");
    world.sh("git add src test.sh && git commit -qm Gate");
    world.hand_off(GOOD_EDIT).says("put `env = [\"DEPLOY_PASSWORD\"]` under [grant]");
}

#[test]
fn a_test_that_fails_for_its_own_reasons_still_goes_to_the_agent() {
    let Some(world) = user("namespace", "") else { return };
    world.sh("echo bad > src/value && git commit -qam Broken");
    world.plan(&["scope: [src]"]);
    world.dual("run").expect(0).says("already on the base");
}

#[test]
fn set_up_gates_and_hooks_use_git_as_in_a_clone_of_their_own() {
    let uses_git = "if [ $WHO != agent ]; then\n\
                    git add -A && git config core.hooksPath .hooks && : > .git/hooks/pre-push && git tag mine-$WHO &&\n\
                    git describe --tags --match v1 && git diff --stat main && : > \"$OUT/$WHO\"; fi";
    for level in LEVELS {
        let Some(world) = user(level, "[worktree]\nsetup = ['WHO=setup sh \"$OUT/script\"']") else { continue };
        world.write("../out/script", uses_git);
        world.policy("", "lint = 'WHO=gate sh \"$OUT/script\"'");
        world.script(".git/hooks/pre-commit", "WHO=hook sh \"$OUT/script\"");
        let state = "git tag; git stash list; ls .git/hooks; cat .git/config";
        let before = world.sh(&format!("git tag v1; {state}"));
        world.hand_off(GOOD_EDIT);
        assert_eq!(world.verdict(), "sealed", "{level}");
        assert_eq!(world.sh(state), before);
        assert_eq!(world.sh("ls \"$OUT\" | xargs"), "gate hook script setup");
    }
}

#[test]
fn a_hooks_tests_that_make_repositories_leave_the_users_alone() {
    let world = World::new();
    let test = "cd \"$(mktemp -d)\" && git init -q && git config user.email test@example.com && git commit -q --allow-empty -m x";
    world.script(".git/hooks/pre-commit", &format!("git stash clear; {test}"));
    let state = "cat .git/config; git stash list";
    let before = world.sh(&format!("echo mine >> README; git stash -q; {state}"));
    world.hand_off(GOOD_EDIT);
    assert_eq!(world.verdict(), "sealed");
    assert_eq!(world.sh(state), before);
}

#[test]
fn a_seal_is_signed_though_its_hooks_cannot_read_the_key() {
    let Some(world) = user("namespace", "") else { return };
    let sign = "cat ~/.ssh/id_ed25519 > /dev/null && cat > /dev/null || exit 1\n\
                printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; printf -- '-----BEGIN PGP SIGNATURE-----\\nx\\n-----END PGP SIGNATURE-----\\n'";
    world.script("../bin/signer", sign);
    world.script(".git/hooks/commit-msg", "! cat ~/.ssh/id_ed25519 && echo 'Change-Id: 1' >> \"$1\"");
    world.sh("git config gpg.program signer && git config commit.gpgSign true");
    world.hand_off(GOOD_EDIT);
    assert_eq!(world.verdict(), "sealed");
    let commit = world.sh("git cat-file commit dual/WP-1");
    assert_holds(&commit, "gpgsig -----BEGIN");
    assert_holds(&commit, "Change-Id: 1");
}

#[test]
fn an_empty_hooks_path_among_later_settings_leaves_the_guard_on() {
    let world = World::new();
    world.config("guard = 'watch'");
    let as_gemini_does =
        "n=$GIT_CONFIG_COUNT; export GIT_CONFIG_KEY_$n=core.hooksPath GIT_CONFIG_VALUE_$n= GIT_CONFIG_COUNT=$((n + 1))";
    world.hand_off(&format!("{as_gemini_does}; \"$REAL_GIT\" branch careless"));
    assert_eq!(world.sh("git branch --list careless"), "");
}

#[test]
fn a_receipt_says_what_was_enforced_and_granted() {
    for (level, count) in [("namespace", 5), (PLAIN_FENCE, 4), ("watch", 2)] {
        let Some(world) = user(level, "grant.env = ['DEPLOY_*']") else { continue };
        world.hand_off(&format!("test -n \"$DEPLOY_PASSWORD\" && {GOOD_EDIT}"));
        assert_eq!(world.verdict(), "sealed");
        let receipt: serde_json::Value =
            serde_json::from_str(&world.sh("git notes --ref=dual show dual/WP-1")).unwrap();
        assert_eq!(receipt["enforced"]["gates"].as_array().unwrap().len(), count);
        assert_eq!(receipt["granted"]["env"][0], "DEPLOY_*");
    }
}

#[test]
fn a_failing_test_that_merely_quotes_a_withheld_variable_goes_to_the_agent() {
    let quotes = "grep -q good src/value || { echo 'not ok 1 - a'; echo '# in connect(DEPLOY_PASSWORD)'; exit 1; }; echo 'ok 1 - a'";
    let needs = "test -n \"$DEPLOY_PASSWORD\" || { echo 'not ok 1 - a'; echo '# no DEPLOY_PASSWORD'; exit 1; }; echo 'ok 1 - a'";
    for (test, code) in [(quotes, 0), (needs, 3)] {
        let Some(world) = user("namespace", "") else { return };
        world.write("test.sh", test);
        world.sh("git commit -qam Gate");
        world.plan(&["scope: [src]"]);
        world.dual("run").expect(code);
    }
}

#[test]
fn a_store_that_is_a_link_to_nowhere_leaves_that_device_usable() {
    for level in FENCES {
        let Some(world) = user(level, "") else { continue };
        world.sh("ln -s /dev/null ~/.bash_history");
        world.hand_off(&format!("echo > /dev/null && {GOOD_EDIT}"));
        assert_eq!(world.verdict(), "sealed");
    }
}

#[test]
fn ignored_files_behind_a_link_or_in_a_submodule_are_hidden_too() {
    let Some(world) = user("namespace", "") else { return };
    world.sh("git init -q ../inner && cd ../inner && echo .env > .gitignore && git add . && git commit -qm Inner");
    world.sh("git -c protocol.file.allow=always submodule -q add ../inner inner && git commit -qm Inner");
    world.sh("echo from inner > inner/.env && mv .env ../home/settings && ln -s ../home/settings .env");
    world.hand_off("cat \"$CHECKOUT/.env\" \"$CHECKOUT/inner/.env\" \"$CHECKOUT/src/value\" > \"$OUT/seen\"");
    assert_eq!(world.read("../out/seen"), "first\n");
}

#[test]
fn an_agents_shell_does_not_get_a_withheld_variable_back_from_its_files() {
    let Some(world) = user("watch", "") else { return };
    world.write("../home/.profile", "DEPLOY_PASSWORD=$(echo again); export DEPLOY_PASSWORD\n");
    world.hand_off(". ~/.profile; echo \"[$DEPLOY_PASSWORD]\" > \"$OUT/seen\"");
    assert_eq!(world.read("../out/seen"), "[]\n");
}

#[test]
fn a_global_hook_finds_the_repositorys_own() {
    let world = World::new();
    world.script(
        "../home/hooks/pre-commit",
        "own=$(git rev-parse --git-common-dir)/hooks/pre-commit; test ! -x $own || $own",
    );
    world.script(".git/hooks/pre-commit", "git diff --cached --quiet");
    world.sh("git config --global core.hooksPath ~/hooks");
    world.hand_off(GOOD_EDIT);
    assert_eq!(world.verdict(), "correction hook-rejected");
}
