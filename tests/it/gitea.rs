//! Gives a [`World`] a real Gitea as its `origin`. A test that uses it is ignored, and has `real_gitea` in its name.

mod server;

use std::path::PathBuf;

use serde_json::Value;

pub use self::server::Gitea;
use crate::world::{World, wait_until};

impl Gitea {
    /// Makes `tester/NAME` the world's `origin`, with `main` pushed and tracked, and logs the world in as `tester`.
    ///
    /// Returns the repository's path for [`Self::api`].
    pub fn host(&self, world: &World, name: &str) -> String {
        self.create_repository(name);
        world.set_env("GITEA_TOKEN", self.token("tester"));
        let helper = "!f() { echo username=tester; echo password=$GITEA_TOKEN; }; f";
        world.sh(&format!("git config --global credential.helper '{helper}'"));
        world.sh(&format!("git remote add origin {}/tester/{name}.git && git push -qu origin main", self.url));
        let path = format!("/repos/tester/{name}");
        // Gitea learns of a first push in the background, and refuses pull requests until then.
        wait_until("Gitea to see the push", || self.ok("tester", "GET", &path, Value::Null)["empty"] == false);
        path
    }

    /// Clones `tester/NAME` to `../mate`, where commits and pushes are `mate`'s.
    pub fn clone_as_mate(&self, world: &World, name: &str) -> PathBuf {
        let url = self.url_for("mate", &format!("tester/{name}"));
        world.sh(&format!("git clone -q -c user.name=Mate -c user.email=mate@example.com {url} ../mate"));
        world.root.join("mate")
    }
}
