//! A real Gitea on loopback. The library's tests include this file too, so it needs no `World`.

#![allow(dead_code, reason = "each of the two test programs uses a part of it")]

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

const NOBODY: u32 = 65534;
pub const PASSWORD: &str = "only-for-tests";

/// Its input is a pipe from the test. When that ends, for whatever reason, so does the server's process group.
const SERVE: &str = "exec 3<&0; (read -r _ <&3; kill -9 0) & exec ./gitea -c app.ini web 3<&-";

const SETTINGS: &str = "
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$2$16
[cron.update_checker]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[log]
LEVEL = Warn
";

/// It has the users `tester`, `mate` and `stranger`, none of whom is an administrator. Dropping it ends it.
pub struct Gitea {
    /// With no slash at its end.
    pub url: String,
    folder: tempfile::TempDir,
    process: Mutex<Option<Child>>,
    tokens: BTreeMap<&'static str, String>,
}

impl Gitea {
    pub fn start() -> Self {
        Self::start_with("")
    }

    /// One server for all the tests that run at this moment. None of them may stop it.
    pub fn shared() -> Arc<Self> {
        static SHARED: Mutex<Weak<Gitea>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        // Short pages, so that every list takes several.
        let gitea = shared.upgrade().unwrap_or_else(|| Arc::new(Self::start_with("[api]\nMAX_RESPONSE_ITEMS = 2")));
        *shared = Arc::downgrade(&gitea);
        gitea
    }

    /// `settings` are more sections of `app.ini`.
    pub fn start_with(settings: &str) -> Self {
        Self::start_below("", settings)
    }

    /// Serves below `path`, such as `/git`.
    pub fn start_below(path: &str, settings: &str) -> Self {
        let prefix = std::env::var_os("GIT_DUAL_TEST_FORGES").expect("run this test with .ci/real-forges");
        let folder = tempfile::tempdir().unwrap();
        install(&Path::new(&prefix).join("bin/gitea"), &folder.path().join("gitea"));
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let url = format!("http://127.0.0.1:{port}{path}");
        let server = format!(
            "[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = {url}/\nLOCAL_ROOT_URL = {url}/\n\
             USE_SUB_URL_PATH = {}\nDISABLE_SSH = true\nOFFLINE_MODE = true\nLFS_START_SERVER = true",
            !path.is_empty()
        );
        let file = folder.path().join("app.ini");
        fs::write(&file, format!("{server}{SETTINGS}{settings}\n")).unwrap();
        if is_root() {
            for path in [folder.path(), &file] {
                std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
            }
        }
        let mut gitea = Self { url, folder, process: Mutex::default(), tokens: BTreeMap::new() };
        gitea.restart();
        gitea.tokens = ["tester", "mate", "stranger"].map(|user| (user, gitea.add_user(user))).into();
        gitea
    }

    pub fn stop(&self) {
        if let Some(mut process) = self.process.lock().unwrap_or_else(PoisonError::into_inner).take() {
            drop(process.stdin.take());
            process.wait().unwrap();
        }
    }

    /// Starts it at the same address, with all that it held.
    pub fn restart(&self) {
        self.stop();
        let log = self.folder.path().join("output");
        let output = File::create(&log).unwrap();
        let mut command = self.command(SERVE);
        command.stdin(Stdio::piped()).stdout(output.try_clone().unwrap()).stderr(output).process_group(0);
        let mut process = self.process.lock().unwrap();
        let process = process.insert(command.spawn().unwrap());
        let started = Instant::now();
        while !client().get(format!("{}/api/healthz", self.url)).call().is_ok_and(|answer| answer.status() == 200) {
            let is_starting = process.try_wait().unwrap().is_none() && started.elapsed() < Duration::from_secs(180);
            assert!(is_starting, "Gitea did not start:\n{}", fs::read_to_string(&log).unwrap());
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    pub fn token(&self, user: &str) -> &str {
        &self.tokens[user]
    }

    /// `path` counts from `/api/v1`. `Value::Null` sends no body, and an answer that is not JSON comes as a string.
    #[track_caller]
    pub fn api(&self, user: &str, method: &str, path: &str, body: Value) -> (u16, Value) {
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}/api/v1{path}", self.url))
            .header("Authorization", format!("token {}", self.token(user)))
            .header("Content-Type", "application/json");
        let mut answer = match body {
            Value::Null => client().run(request.body(()).unwrap()).unwrap(),
            body => client().run(request.body(body.to_string()).unwrap()).unwrap(),
        };
        let text = answer.body_mut().read_to_string().unwrap();
        (answer.status().as_u16(), serde_json::from_str(&text).unwrap_or(Value::String(text)))
    }

    /// As [`Self::api`], for a call that must succeed.
    #[track_caller]
    pub fn ok(&self, user: &str, method: &str, path: &str, body: Value) -> Value {
        let (status, answer) = self.api(user, method, path, body);
        assert!((200..300).contains(&status), "{method} {path} gave {status}: {answer}");
        answer
    }

    /// Makes the empty, public repository `tester/NAME`, to which `mate` may write.
    pub fn create_repository(&self, name: &str) {
        self.ok("tester", "POST", "/user/repos", json!({"name": name, "default_branch": "main"}));
        self.ok("tester", "PUT", &format!("/repos/tester/{name}/collaborators/mate"), json!({"permission": "write"}));
    }

    /// The address of `owner/name` for git, with this user's login in it.
    pub fn url_for(&self, user: &str, repository: &str) -> String {
        format!("{}/{repository}.git", self.url.replace("://", &format!("://{user}:{}@", self.token(user))))
    }

    /// Runs one of Gitea's own commands, and returns what it printed.
    pub fn admin(&self, arguments: &str) -> String {
        let output = self.command(&format!("exec ./gitea -c app.ini {arguments}")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// Returns the user's token.
    fn add_user(&self, user: &str) -> String {
        let printed = self.admin(&format!(
            "admin user create --username {user} --password {PASSWORD} --email {user}@example.com \
             --must-change-password=false --access-token"
        ));
        printed.split_whitespace().last().unwrap().to_owned()
    }

    fn command(&self, script: &str) -> Command {
        let home = self.folder.path();
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script]).current_dir(home).env_clear();
        command.env("PATH", "/usr/local/bin:/usr/bin:/bin").env("HOME", home).env("GITEA_WORK_DIR", home);
        // Gitea refuses to run as root.
        if is_root() {
            command.uid(NOBODY).gid(NOBODY).env("USER", "nobody");
        }
        command
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        self.stop();
    }
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Where it was installed, `nobody` may be unable to reach it. `cp` copies, since an open file could leak into a fork.
fn install(program: &Path, target: &Path) {
    if fs::hard_link(program, target).is_err() {
        assert!(Command::new("cp").arg(program).arg(target).status().unwrap().success());
    }
}

pub fn client() -> ureq::Agent {
    let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).max_redirects(0);
    config.timeout_global(Some(Duration::from_secs(120))).build().new_agent()
}
