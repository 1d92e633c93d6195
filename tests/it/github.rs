//! The real `gh` against the stand-in of `tests/github/`, which holds each request against GitHub's own description.
//!
//! `.ci/real-github` installs the tools and runs these. `gh` sends everything to the stand-in's unix socket.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::ops::Deref;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::world::{Ran, World, assert_holds};

const TOKEN: &str = "made-up-token-of-tester";
const FORGE: &str = "[forge]\nkind = 'github'\nurl = 'http://github.localhost/acme/app'\n";
/// Each package adds a line to a file of its own, and keeps its last prompt and its environment.
const AGENT: &str = "cat > \"$OUT/prompt\"; env > \"$OUT/env\"; echo x >> \"src/$GIT_DUAL_PACKAGE\"";

/// A project whose `origin` is the stand-in's repository. A test fails if any request or answer broke the description.
struct GitHub {
    world: World,
    server: RefCell<(Child, BufReader<ChildStdout>)>,
}

impl GitHub {
    fn new() -> Self {
        let tools = PathBuf::from(std::env::var_os("GIT_DUAL_TEST_GITHUB").expect("run .ci/real-github"));
        let world = World::new();
        world.config(FORGE);
        world.agent(AGENT);
        world.sh("git add -A && git commit -qm Policy && git init -q --bare ../upstream.git");
        world.sh("git remote add origin \"${PWD%/*}/upstream.git\" && git push -qu origin main");

        let socket = world.root.join("gh.sock");
        symlink(tools.join("conda/bin/gh"), world.root.join("bin/gh")).unwrap();
        world.write("../home/.config/gh/config.yml", format!("version: '1'\nhttp_unix_socket: {socket:?}\n"));
        world.set_env("GH_TOKEN", TOKEN);

        let mut command =
            world.command(&format!("exec {tools:?}/node {tools:?}/stand-in/server.mjs {socket:?} ../upstream.git"));
        let mut server = command.stdin(Stdio::piped()).stderr(Stdio::inherit()).spawn().unwrap();
        let answers = BufReader::new(server.stdout.take().unwrap());
        let github = Self { world, server: RefCell::new((server, answers)) };
        github.control("up", json!({}));
        github
    }

    /// The names are those of `controls.mjs` and `server.mjs`.
    #[track_caller]
    fn control(&self, name: &str, given: Value) -> Value {
        let (server, answers) = &mut *self.server.borrow_mut();
        writeln!(server.stdin.as_mut().unwrap(), "{}", json!([name, given])).unwrap();
        let mut answer = String::new();
        answers.read_line(&mut answer).unwrap();
        serde_json::from_str(&answer).expect("the stand-in has ended")
    }

    fn faults(&self) -> Value {
        self.control("faults", json!({}))
    }

    fn gh(&self, arguments: &str) -> Ran {
        self.try_sh(&format!(
            "GH_NO_UPDATE_NOTIFIER=1 GH_TELEMETRY=false gh api --hostname github.localhost {arguments}"
        ))
    }
}

impl Deref for GitHub {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        let has_failed = std::thread::panicking();
        let faults = if has_failed { json!([]) } else { self.faults() };
        let (server, _) = self.server.get_mut();
        drop(server.stdin.take());
        server.wait().unwrap();
        assert_eq!(faults, json!([]));
    }
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
fn real_github_the_stand_in_finds_each_kind_of_wrong_request() {
    let github = GitHub::new();
    for (request, fault) in [
        ("repos/acme/app/pull/1", "no such operation"),
        ("-X DELETE repos/acme/app/pulls/1", "no such operation"),
        ("repos/acme/app/pulls/first", "pull_number must be integer"),
        ("'repos/acme/app/pulls?state=merged'", "state must be equal to one of"),
        ("'repos/acme/app/pulls?branch=main'", "unknown parameter branch"),
        ("repos/acme/app/statuses/abc -f state=green", "body/state must be equal to one of"),
        ("repos/acme/app/statuses/abc -f state=success -f name=x", "unknown field body.name"),
        ("repos/acme/app/pulls -f head=x", "required property 'base'"),
        ("graphql -f 'query={ viewer { nick } }'", "Cannot query field"),
    ] {
        github.gh(request).expect(1);
        assert_holds(&github.faults().to_string(), fault);
    }
}

#[test]
#[ignore = "needs the tools of .ci/real-github"]
#[should_panic(expected = "unknown field answer[].colour")]
fn real_github_a_fault_fails_the_test_even_in_an_answer() {
    let github = GitHub::new();
    github.sh("git commit -q --allow-empty -m More && git push -q origin HEAD:refs/heads/topic");
    github.gh("repos/acme/app/pulls -f head=topic -f base=main -f title=More").expect(0);
    github.control("review", json!({"number": 1, "user": "maintainer", "comments": [{"body": "x", "colour": "red"}]}));
    github.gh("repos/acme/app/pulls/1/comments");
}
