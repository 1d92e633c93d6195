//! One test's surroundings: a repository, a private home, and a cleared environment.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

const NOBODY: u32 = 65534;

/// The project's one test: `src/value` must not hold the word "bad".
const TEST: &str = "if grep -q bad src/value; then echo 'not ok 1 - value_is_good'; exit 1; fi\n";

pub const REPORT: &str = "printf 'Outcome: done\\nEvidence: all tests pass\\nChanged scope: src\\nRisks: none\\n\
                          Open questions: none\\nNext verification: none\\n'";
/// Each package notes what it started with, and adds a line to a file of its own.
pub const OWN_FILE: &str = "ls src > \"$OUT/$GIT_DUAL_PACKAGE\"; echo x >> \"src/$GIT_DUAL_PACKAGE\"";
pub const GOOD_EDIT: &str = "echo good > src/value";

/// The level that fences files without a namespace.
pub const PLAIN_FENCE: &str = if cfg!(target_os = "macos") { "seatbelt" } else { "landlock" };

/// Tests use these tools as on Linux. On macOS each gets a script that translates just those uses.
const LINUX_TOOLS: &[(&str, &str)] = &[
    ("script", r#"exec /usr/bin/script -qF "$3" /bin/sh -c "$2""#),
    ("sed", r#"if [ "$1" = -i ]; then shift; set -- -i '' "$@"; fi; exec /usr/bin/sed "$@""#),
    ("timeout", r#"exec perl -e 'alarm shift; exec @ARGV' "$@""#),
    ("wc", r#"/usr/bin/wc "$@" | /usr/bin/sed 's/^ *//'"#),
];

pub struct World {
    _folder: tempfile::TempDir,
    pub root: PathBuf,
    pub repo: PathBuf,
    env: RefCell<BTreeMap<String, String>>,
    as_nobody: bool,
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// For a test that cannot run here. It gets past the harness's capture, and fails where nothing may be skipped.
pub fn skip(why: &str) {
    assert!(std::env::var_os("GIT_DUAL_TEST_NO_SKIP").is_none(), "cannot run: {why}");
    let line = format!("SKIPPED in {}: {why}\n", std::thread::current().name().unwrap());
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

impl World {
    /// A committed project with a policy, and an agent that makes a good edit.
    pub fn new() -> Self {
        Self::empty().with_project()
    }

    /// As [`Self::new`], and never run by root.
    pub fn unprivileged() -> Self {
        Self { as_nobody: rustix::process::geteuid().is_root(), ..Self::empty() }.with_project()
    }

    pub fn empty() -> Self {
        Self::empty_in(&std::env::temp_dir())
    }

    pub fn empty_in(parent: &Path) -> Self {
        let folder = tempfile::tempdir_in(parent).unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["home", "bin", "tmp", "out", "my repo"] {
            fs::create_dir(root.join(name)).unwrap();
        }
        symlink(which::which("git").unwrap(), root.join("bin/git")).unwrap();
        let at = |name: &str| root.join(name).display().to_string();
        let env = [
            ("HOME", at("home")),
            ("TMPDIR", at("tmp")),
            ("PATH", format!("{}:/usr/bin:/bin", at("bin"))),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            // No test cuts the power, and waiting for the disk would slow them all.
            ("GIT_TEST_FSYNC", "0".into()),
            ("HF_HUB_OFFLINE", "1".into()),
            ("OUT", at("out")),
            ("CHECKOUT", at("my repo")),
            ("REAL_GIT", at("bin/git")),
        ];
        let env = RefCell::new(env.into_iter().map(|(name, value)| (name.to_owned(), value)).collect());
        let world = Self { _folder: folder, repo: root.join("my repo"), root, env, as_nobody: false };
        world.install(env!("CARGO_BIN_EXE_git-dual").as_ref(), "git-dual");
        if cfg!(target_os = "macos") {
            LINUX_TOOLS.iter().for_each(|(name, body)| world.script(&format!("../bin/{name}"), body));
        }
        // A link, since it is large and few tests start it.
        #[cfg(feature = "embed")]
        symlink(env!("CARGO_BIN_EXE_git-dual-embed"), world.root.join("bin/git-dual-embed")).unwrap();
        world.write(
            "../home/.gitconfig",
            "[user]\nname = Tester\nemail = tester@example.com\n[init]\ndefaultBranch = main\n",
        );
        world
    }

    pub fn with_project(self) -> Self {
        self.write("src/value", "first\n");
        self.write("README", "one\ntwo\nthree\nfour\nfive\nsix\n");
        self.write("test.sh", TEST);
        self.write(".gitignore", "/ignored\n.env\n");
        self.sh("git init -q && git add -A && git commit -qm Start");
        self.policy("", "");
        self.config("");
        self.agent(GOOD_EDIT);
        self
    }

    /// Puts a program where any user can run it. `cp` does the copy, since an open file here could leak into a fork.
    pub fn install(&self, program: &Path, name: &str) {
        let target = self.root.join("bin").join(name);
        if fs::hard_link(program, &target).is_err() {
            assert!(Command::new("cp").arg(program).arg(&target).status().unwrap().success());
        }
    }

    pub fn set_env(&self, name: &str, value: impl AsRef<Path>) {
        self.env.borrow_mut().insert(name.into(), value.as_ref().display().to_string());
    }

    /// Puts the toolchain on PATH, and exports a shared build folder as many users do.
    pub fn use_cargo(&self) {
        let toolchain = Path::new(env!("CARGO")).parent().unwrap();
        self.set_env("PATH", format!("{}:{}", self.sh("echo \"$PATH\""), toolchain.display()));
        self.set_env("CARGO_TARGET_DIR", self.root.join("shared-target"));
    }

    /// Lets the program fetch the real embedding model, into a cache that outlives this world.
    pub fn use_model(&self) {
        self.set_env("HF_HUB_OFFLINE", "0");
        self.set_env("HF_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("huggingface"));
        let is_for_the_network = |name: &str| {
            name == "HF_ENDPOINT" || name.starts_with("SSL_CERT_") || name.to_lowercase().ends_with("_proxy")
        };
        std::env::vars()
            .filter(|(name, _)| is_for_the_network(name))
            .for_each(|(name, value)| self.set_env(&name, value));
    }

    /// Stores a fact, and returns its id.
    #[track_caller]
    pub fn put(&self, topic: &str, fact: &str, flags: &str) -> String {
        let arguments = shell_words::join(["--topic", topic, "--fact", fact]);
        self.dual(&format!("memory put {arguments} {flags} --json")).expect(0).json()["id"].as_str().unwrap().to_owned()
    }

    /// The texts of each list that a task is routed: what must apply, the warnings, and the items.
    #[track_caller]
    pub fn route(&self, task: &str, flags: &str) -> [Vec<String>; 3] {
        let routed = self.dual(&format!("route --json {flags} -- {}", shell_words::quote(task))).expect(0).json();
        let texts = |list: &str| {
            routed[list].as_array().unwrap().iter().map(|item| item["text"].as_str().unwrap().to_owned()).collect()
        };
        ["must_apply", "warnings", "items"].map(texts)
    }

    /// Paths count from the repository.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn script(&self, path: &str, body: &str) {
        self.write(path, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.repo.join(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.repo.join(path)).unwrap()
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.repo.join(path).symlink_metadata().is_ok()
    }

    /// `settings` go under `[verify]`, and `commands` after the `test` gate.
    pub fn policy(&self, settings: &str, commands: &str) {
        let text = format!(
            "[verify]\nallow = ['sh *', 'test *']\n{settings}\n[verify.commands]\ntest = 'sh test.sh'\n{commands}\n"
        );
        self.write(".verify/verify.toml", text);
    }

    /// `settings` go above the agent's table.
    pub fn config(&self, settings: &str) {
        let script = self.root.join("agent.sh");
        self.write(
            ".dual-brain/config.toml",
            format!("agent = 'fake'\n{settings}\n[agents.fake]\ncommand = ['sh', {script:?}]\n"),
        );
    }

    /// The agent runs this shell script, then reports success.
    pub fn agent(&self, script: &str) {
        self.write("../agent.sh", format!("{script}\n{REPORT}\n"));
    }

    /// In a role for which `$OUT` has a file, the agent answers with that file. As a worker it runs `script`.
    ///
    /// Each call adds its role to `$OUT/order`, and leaves its prompt in `$OUT/<role>.prompt`.
    pub fn advisers(&self, answers: &[(&str, &str)], script: &str) {
        answers.iter().for_each(|(role, answer)| self.write(format!("../out/{role}"), answer));
        self.agent(&format!(
            "echo $GIT_DUAL_ROLE >> \"$OUT/order\"; cat > \"$OUT/$GIT_DUAL_ROLE.prompt\"\n\
             if [ -f \"$OUT/$GIT_DUAL_ROLE\" ]; then\n\
             (echo x > scribble && touch \"$OUT/wrote\") 2> /dev/null; exec cat \"$OUT/$GIT_DUAL_ROLE\"\nfi\n{script}"
        ));
    }

    /// The roles that were called since this was last asked.
    pub fn order(&self) -> String {
        self.sh("touch \"$OUT/order\"; xargs < \"$OUT/order\"; rm \"$OUT/order\"")
    }

    /// Plans a package for each piece of YAML, which gives all but its title, goal and criterion.
    #[track_caller]
    pub fn plan(&self, packages: &[&str]) {
        let entry = |(number, keys): (usize, &&str)| {
            format!("- {{title: Task {}, goal: It works., done_when: [ok], {keys}}}\n", number + 1)
        };
        let entries: String = packages.iter().enumerate().map(entry).collect();
        self.write("../plan.yaml", format!("request: Please do it.\npackages:\n{entries}"));
        self.dual("plan ../plan.yaml").expect(0);
    }

    /// Plans packages that can all run at once, each with the scope that [`OWN_FILE`] needs.
    #[track_caller]
    pub fn plan_separate(&self, count: usize) {
        let packages: Vec<_> = (1..=count).map(|number| format!("scope: [src/WP-{number}]")).collect();
        self.plan(&packages.iter().map(String::as_str).collect::<Vec<_>>());
    }

    /// Each package's lane, or `landed`.
    #[track_caller]
    pub fn lanes(&self) -> String {
        let lane = |package: &Value| {
            if package["landed"] == true { "landed".to_owned() } else { package["lane"].as_str().unwrap().to_owned() }
        };
        self.dual("status --json").expect(0).json()["packages"]
            .as_array()
            .unwrap()
            .iter()
            .map(lane)
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// Plans WP-1 for `src`, and has the agent run `script` on it.
    #[track_caller]
    pub fn hand_off(&self, script: &str) -> Ran {
        self.agent(script);
        self.plan(&["scope: [src]"]);
        self.dual("handoff WP-1 --json").expect(0)
    }

    /// Verifies WP-1, and returns its verdict followed by the rules of its findings, but for those on the stock report.
    #[track_caller]
    pub fn verdict(&self) -> String {
        let ran = self.dual("verify WP-1 --json");
        let result = &ran.json()["results"][0];
        let verdict = result["verdict"].as_str().unwrap_or_else(|| panic!("{ran:#?}"));
        assert_eq!(ran.code, i32::from(matches!(verdict, "correction" | "blocked")), "{ran:#?}");
        let rules = result["findings"].as_array().unwrap().iter().map(|finding| finding["rule"].as_str().unwrap());
        [verdict].into_iter().chain(rules.filter(|rule| *rule != "report-mismatch")).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn show(&self, id: &str) -> Value {
        self.dual(&format!("show {id} --json")).expect(0).json()
    }

    pub fn worktree(&self, id: &str) -> PathBuf {
        self.show(id)["worktree"].as_str().unwrap().into()
    }

    pub fn dual(&self, arguments: &str) -> Ran {
        self.try_sh(&format!("git dual {arguments}"))
    }

    /// Starts the program in a process group of its own, as a shell does.
    pub fn start(&self, arguments: &str) -> Child {
        self.command(&format!("exec git-dual {arguments}")).process_group(0).spawn().unwrap()
    }

    /// Runs a shell command in the repository, which must succeed, and returns its trimmed output.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.try_sh(script).expect(0).stdout.trim_end().to_owned()
    }

    pub fn try_sh(&self, script: &str) -> Ran {
        self.command(script).output().unwrap().into()
    }

    /// Waits for a file in `$OUT`.
    pub fn wait_for(&self, name: &str) {
        wait_until(name, || self.root.join("out").join(name).exists());
    }

    /// Whether the process whose id is in this file of `$OUT` still runs.
    pub fn is_running(&self, name: &str) -> bool {
        let pid = self.read(format!("../out/{name}")).trim().parse().unwrap();
        rustix::process::test_kill_process(rustix::process::Pid::from_raw(pid).unwrap()).is_ok()
    }

    /// Whether this guard level works here. If not, the test is skipped aloud.
    pub fn use_guard(&self, level: &str) -> bool {
        self.config(&format!("guard = '{level}'"));
        let works = self.dual("doctor --json --no-try").json()["guard"] == level;
        if !works {
            skip(&format!("the {level} guard is not available"));
        }
        works
    }

    pub fn command(&self, script: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script]).current_dir(&self.repo).env_clear().envs(&*self.env.borrow());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if self.as_nobody {
            give_away(&self.root);
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

/// Those with this extension, at any depth.
pub fn files_below(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(files_below(&path, extension));
        } else if path.extension().is_some_and(|own| own == extension) {
            found.push(path);
        }
    }
    found
}

/// Shell code that goes on once `count` processes have reached it, and fails if they never do.
pub fn barrier(name: &str, count: usize) -> String {
    format!(
        "mkdir -p \"$OUT/{name}\"; : > \"$OUT/{name}/$GIT_DUAL_PACKAGE\"; {}",
        until(&format!("[ $(ls \"$OUT/{name}\" | wc -l) -ge {count} ]"))
    )
}

/// Shell code that waits for a condition, and fails after a minute.
pub fn until(condition: &str) -> String {
    format!("n=0; until {condition}; do n=$((n + 1)); [ $n -lt 1200 ] || exit 1; sleep 0.05; done")
}

/// Programs in `bin` are hard links to the build's, and keep their owner.
fn give_away(path: &Path) {
    std::os::unix::fs::lchown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    if path.is_dir() && !path.is_symlink() && !path.ends_with("bin") {
        fs::read_dir(path).unwrap().for_each(|entry| give_away(&entry.unwrap().path()));
    }
}

/// The limit only keeps a broken build from hanging the suite.
pub fn wait_until(what: &str, condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(120), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that either stream holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert_holds(&format!("{}\n{}", self.stdout, self.stderr), text);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        let value: Value = serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON in {self:#?}"));
        assert_eq!(value["schema"], 1);
        value
    }
}

#[track_caller]
pub fn assert_holds(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
