//! A forge's login reaches no agent, set-up, gate, hook or log, under any guard level.

use crate::world::{GOOD_EDIT, PLAIN_FENCE, World, assert_holds};

const LEVELS: [&str; 3] = ["namespace", PLAIN_FENCE, "watch"];
const EVERYONE: &str = "\"$OUT/agent\" \"$OUT/setup\" \"$OUT/gate\" \"$OUT/hook\"";

/// It has the form of Gitea's, which nothing marks as a token. It is made here so that the repository holds none.
fn token(world: &World) -> String {
    world.sh("echo token | git hash-object --stdin")
}

/// Has the agent, the set-up, a gate and a hook each print what `look` finds, and write it to a file of their name.
///
/// The set-up needs git's logins, so it gets the most that any set-up does.
fn everyone_looks(level: &str, look: &str, prepare: impl Fn(&World)) -> Option<World> {
    let world = World::new();
    world.use_guard(level).then_some(())?;
    let setup = "sh \"$OUT/script\" setup && test -s ~/.ssh/key # $GH_TOKEN $GITEA_TOKEN";
    world.config(&format!("guard = '{level}'\n[worktree]\nsetup = ['{setup}']"));
    world.write("../home/.ssh/key", "key");
    world.write("../out/script", format!("{{ echo looked; {look}; }} 2> /dev/null | tee -a \"$OUT/$1\""));
    world.policy("", "lint = 'sh \"$OUT/script\" gate'");
    world.script(".git/hooks/pre-commit", "sh \"$OUT/script\" hook");
    prepare(&world);
    world.hand_off(&format!("{GOOD_EDIT}; sh \"$OUT/script\" agent"));
    assert_eq!(world.verdict(), "sealed", "{level}");
    assert_eq!(world.sh(&format!("grep -l looked {EVERYONE} | wc -l")), "4");
    Some(world)
}

fn who_saw_the_token(world: &World) -> String {
    world.sh(&format!("cd \"$OUT\"; grep -l {} agent setup gate hook | xargs", token(world)))
}

fn put_a_token_in_origin(world: &World) {
    world.sh(&format!("git remote add origin https://{}@forge.invalid/o/r.git", token(world)));
}

#[test]
fn nobody_gets_a_forges_login_even_if_their_settings_name_it() {
    let look = "env; cat ~/.config/gh/hosts.yml \"$GH_CONFIG_DIR/hosts.yml\"; gh auth token";
    let log_in = |world: &World| {
        let token = token(world);
        let names = ["GITEA_TOKEN", "GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];
        names.iter().for_each(|name| world.set_env(name, &token));
        world.write("../home/.npmrc", "//npm.example/:_authToken=${GITHUB_TOKEN}\n");
        world.write("../home/.codex/config.toml", format!("env_vars = {names:?}\n"));
        world.write("../home/.config/gh/hosts.yml", &token);
        world.write("../moved/hosts.yml", &token);
        world.set_env("GH_CONFIG_DIR", world.root.join("moved"));
        // As gh does with a keyring, this answers without its config.
        world.script("../bin/gh", &format!("echo {token}"));
    };
    for world in LEVELS.into_iter().filter_map(|level| everyone_looks(level, look, log_in)) {
        assert_eq!(who_saw_the_token(&world), "");
    }
}

#[test]
fn a_grant_hands_out_a_forges_login() {
    let world = everyone_looks("watch", "gh", |world| {
        world.set_env("GH_TOKEN", token(world));
        world.write("../home/.config/gh/hosts.yml", "");
        world.script("../bin/gh", "echo $GH_TOKEN");
        world.sh("printf '[grant]\\nenv = [\"GH_TOKEN\"]' >> .dual-brain/config.toml");
    });
    assert_eq!(who_saw_the_token(&world.unwrap()), "agent setup gate hook");
}

#[test]
fn git_remote_shows_no_token() {
    let look = "env; git remote -v; git remote get-url origin";
    for level in LEVELS {
        let Some(world) = everyone_looks(level, look, put_a_token_in_origin) else { continue };
        assert!(!world.read("../out/agent").contains(&token(&world)[3..]), "{level}");
        assert_eq!(who_saw_the_token(&world), "", "{level}");
        assert_holds(&world.read("../out/agent"), "https://forge.invalid/o/r.git");
        assert_holds(&world.read("../out/gate"), "https://forge.invalid/o/r.git");
    }
}

#[test]
fn a_token_in_a_remotes_address_is_in_nothing_that_the_tool_writes() {
    let world = everyone_looks("watch", "cat \"$CHECKOUT/.git/config\"", put_a_token_in_origin).unwrap();
    assert_eq!(who_saw_the_token(&world), "agent setup gate hook");
    let holding = |text: &str| world.sh(&format!("grep -rlF '{text}' .git/dual .dual-brain packets ~ || true"));
    assert_ne!(holding("[redacted]@forge.invalid"), "");
    assert_eq!(holding(&token(&world)), "");
    world.dual("doctor --no-try").says("config holds a token");
}

#[test]
fn a_push_to_an_address_with_a_token_still_goes_nowhere() {
    let look = "\"$REAL_GIT\" remote get-url --push origin";
    for world in
        ["namespace", "watch"].into_iter().filter_map(|level| everyone_looks(level, look, put_a_token_in_origin))
    {
        assert_eq!(world.sh(&format!("grep -l does-not-let-agents-push {EVERYONE} | wc -l")), "4");
    }
}
