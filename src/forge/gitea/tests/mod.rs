//! The adapter against a real Gitea, whose pages hold two entries.

mod checks;
mod failures;
mod issues;
mod pulls;
mod reviews;
#[path = "../../../../tests/it/gitea/server.rs"]
pub mod server;
mod writers;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::Gitea;
use crate::forge::{Api, Proposal, PullRequest};
use crate::model::CommitId;

/// A repository with a README on `main`.
struct Project {
    server: Arc<server::Gitea>,
    /// `owner/name`
    name: String,
}

fn new_name() -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    format!("name{}", COUNT.fetch_add(1, Ordering::Relaxed))
}

fn proposal(branch: &str) -> Proposal<'_> {
    Proposal { branch, base: "main", title: "Title", body: "Body" }
}

impl Project {
    /// It is `tester`'s, and `mate` may write to it.
    fn new() -> Self {
        Self::on(server::Gitea::shared())
    }

    fn on(server: Arc<server::Gitea>) -> Self {
        let name = new_name();
        server.ok("tester", "POST", "/user/repos", json!({"name": name, "auto_init": true}));
        let project = Self { server, name: format!("tester/{name}") };
        project.call("tester", "PUT", "/collaborators/mate", json!({"permission": "write"}));
        project
    }

    fn api(&self, user: &str) -> Gitea {
        Gitea::new(&self.server.url, self.server.token(user), &self.name, &self.name).unwrap()
    }

    #[track_caller]
    fn call(&self, user: &str, method: &str, rest: &str, body: Value) -> Value {
        self.server.ok(user, method, &format!("/repos/{}{rest}", self.name), body)
    }

    /// Starts a branch with one more file.
    fn branch(&self, branch: &str, file: &str, content: &str) -> CommitId {
        let owner = super::owner_of(&self.name);
        let body = json!({"new_branch": branch, "content": BASE64_STANDARD.encode(content)});
        let made = self.call(owner, "POST", &format!("/contents/{file}"), body);
        made["commit"]["sha"].as_str().unwrap().to_owned().into()
    }

    /// Its file `a` has three lines.
    fn pull_request(&self, branch: &str) -> PullRequest {
        self.branch(branch, "a", "one\ntwo\nthree\n");
        self.api("tester").open(&proposal(branch)).unwrap()
    }

    fn fork_as_stranger(&self) -> Self {
        let fork = self.call("stranger", "POST", "/forks", json!({}));
        Self { server: Arc::clone(&self.server), name: fork["full_name"].as_str().unwrap().to_owned() }
    }
}

fn wait_until(what: &str, condition: impl Fn() -> bool) {
    for _ in 0..1200 {
        if condition() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    panic!("gave up waiting for {what}");
}
