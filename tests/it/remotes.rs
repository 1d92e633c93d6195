//! Git on the network with nobody watching, through `submit`: hooks, settings, logins, silence and signals.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::gitea::Gitea;
use crate::world::{GOOD_EDIT, World, assert_holds, wait_until};

/// WP-1 is sealed, and `origin` is the bare repository `../remote.git`.
fn with_a_seal(forge: &str) -> World {
    let world = World::new();
    world.sh("git init -q --bare ../remote.git && git remote add origin ../remote.git && git push -qu origin main");
    world.config(&format!("[forge]\n{forge}"));
    seal(&world);
    world
}

fn seal(world: &World) {
    world.hand_off(GOOD_EDIT);
    assert_eq!(world.verdict(), "sealed");
}

#[track_caller]
fn failure(world: &World, kind: &str) -> Value {
    let error = world.dual("submit --json").expect(3).json()["error"].take();
    assert_eq!(error["kind"], kind, "{error}");
    error
}

fn words(error: &Value) -> String {
    format!("{}\n{}", error["message"].as_str().unwrap(), error["hint"].as_str().unwrap())
}

/// A web server that gives each request this answer and then stays silent. Returns its address and the requests.
fn answering(answer: &'static str) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (sender, requests) = mpsc::channel();
    std::thread::spawn(move || {
        let mut open = Vec::new();
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let _ = sender.send(lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n"));
            let _ = stream.write_all(answer.as_bytes());
            open.push(stream);
        }
    });
    (url, requests)
}

/// `origin` is reached by an `ssh` that runs `script`, on a host with no web server.
fn over_ssh(script: &str) -> World {
    let world = with_a_seal("");
    world.script("../bin/ssh", &format!("case \" $* \" in *' -G '*) exit;; esac\n{script}"));
    world.sh("git remote set-url origin git@host.invalid:../remote.git");
    world.set_env("HTTPS_PROXY", answering("HTTP/1.1 502 No such host\r\n\r\n").0);
    world
}

const SERVE: &str = "for command; do :; done; exec sh -c \"git ${command#git-}\"";

#[test]
fn the_pre_push_hook_sees_the_branch_and_not_the_receipts() {
    let world = with_a_seal("");
    world.script(".git/hooks/pre-push", "cut -d' ' -f3 >> \"$OUT/pushed\"");
    world.dual("submit").expect(0);
    assert_eq!(
        world.read("../out/pushed"),
        world.sh("git -C ../remote.git for-each-ref --format='%(refname)' refs/heads/dual") + "\n"
    );
    assert_holds(&world.sh("git ls-remote origin"), "refs/notes/dual");
}

#[test]
fn a_pre_push_hook_can_refuse() {
    let world = with_a_seal("");
    world.script(".git/hooks/pre-push", "echo 'Authentication failed in a test'; exit 1");
    let said = words(&failure(&world, "push-rejected"));
    assert!(said.starts_with("your pre-push hook refused") && said.contains("in a test"), "{said}");
}

#[test]
fn a_hook_that_refuses_a_forced_push_once_is_no_protection() {
    let world = with_a_seal("");
    world.dual("submit").expect(0);
    world.agent("echo more > src/more");
    world.dual("reopen WP-1 --why more").expect(0);
    world.dual("run").expect(0);
    world.script(".git/hooks/pre-push", "! mkdir \"$OUT/failed\"");
    failure(&world, "push-rejected");
    world.dual("submit").expect(0);
    assert_eq!(world.sh("git -C ../remote.git rev-list --count main..dual/WP-1"), "1");
}

#[test]
fn nothing_is_pushed_to_where_it_would_not_be_seen() {
    let world = with_a_seal("");
    world.sh("git init -q --bare ../other.git && git config remote.origin.pushurl ../other.git");
    world.dual("submit").says("as a remote of its own");
    assert_eq!(world.sh("git ls-remote ../other.git"), "");
}

#[test]
fn the_users_settings_push_nothing_more() {
    let world = with_a_seal("");
    world.sh("git tag -am Private private && git branch private-branch");
    world.sh("git config push.followTags true && git config remote.origin.mirror true");
    world.dual("submit").expect(0);
    assert!(!world.sh("git ls-remote origin").contains("private"));
}

#[test]
fn a_refusal_has_the_servers_words_and_no_secret() {
    let world = with_a_seal("");
    world.script("../remote.git/hooks/pre-receive", "echo 'Ask https://me:tulip@a.example for a ticket'; exit 1");
    assert_holds(&words(&failure(&world, "push-rejected")), "Ask https://a.example for a ticket");
}

#[test]
fn a_race_that_is_lost_on_the_server_is_no_refusal() {
    let world = with_a_seal("");
    let race = "read old new ref; case $ref in refs/heads/*) mkdir \"$OUT/raced\" 2> /dev/null || exit 0\n\
                env -u GIT_QUARANTINE_PATH git update-ref $ref main;; esac";
    world.script("../remote.git/hooks/pre-receive", race);
    world.dual("submit").expect(0);
    assert!(world.exists("../out/raced"));
}

#[test]
fn a_host_with_only_ssh_is_plain_git() {
    over_ssh(SERVE).dual("submit").expect(0).says("Ask to have it merged");
}

#[test]
fn a_host_whose_ssh_is_down_too_is_unreachable() {
    failure(&over_ssh("echo 'Gitea: Internal Server Connection Error' >&2; exit 1"), "forge-unreachable");
}

#[test]
fn ssh_keeps_the_users_options_and_may_not_ask() {
    let world = over_ssh(&format!("echo \"$*\" > \"$OUT/arguments\"; {SERVE}"));
    world.sh("git config core.sshCommand \"ssh -i 'my key'\"");
    world.dual("submit").expect(0);
    assert_holds(&world.read("../out/arguments"), "-i my key -o BatchMode=yes");
}

#[test]
fn a_program_in_the_place_of_ssh_has_no_terminal_to_ask_on() {
    let world = over_ssh("read answer < /dev/tty || echo 'Host key verification failed.' >&2; exit 255");
    let ran = world.try_sh("echo yes | script -qec 'git dual submit' /dev/null").expect(3);
    ran.says("check the host's key");
}

#[test]
fn a_connection_ends_with_the_program() {
    for signal in [Signal::INT, Signal::KILL] {
        let world = over_ssh("echo $$ > \"$OUT/new\"; mv \"$OUT/new\" \"$OUT/ssh\"; exec sleep 600");
        let mut program = world.start("submit");
        world.wait_for("ssh");
        kill_process(Pid::from_child(&program), signal).unwrap();
        assert_eq!(program.wait().unwrap().code(), (signal == Signal::INT).then_some(130));
        wait_until("ssh to end", || !world.is_running("ssh"));
    }
}

#[test]
fn ctrl_c_ends_a_call_to_a_silent_forge() {
    let world = with_a_seal("");
    let (url, requests) = answering("");
    world.sh(&format!("git remote set-url origin {url}/o/r.git"));
    let mut program = world.start("submit");
    requests.recv().unwrap();
    kill_process(Pid::from_child(&program), Signal::INT).unwrap();
    assert_eq!(program.wait().unwrap().code(), Some(130));
}

#[test]
fn git_gives_up_on_a_silent_server() {
    let world = with_a_seal("kind = 'git'");
    world.sh(&format!("git remote set-url origin {}/o/r.git && git config http.lowSpeedTime 1", answering("").0));
    failure(&world, "forge-unreachable");
}

#[test]
fn the_login_of_gh_serves_git_on_a_host_that_gh_knows() {
    let world = with_a_seal("");
    let (url, requests) = answering(
        "HTTP/1.1 401 No\r\nWWW-Authenticate: Basic realm=\"x\"\r\nConnection: close\r\nContent-Length: 0\r\n\r\n",
    );
    world.sh(&format!("git remote set-url origin {url}/o/r.git"));
    world.write("../home/.config/gh/hosts.yml", "127.0.0.1:\n    user: me\n");
    let gh = r#"case "$*" in
        api*) printf 'HTTP/1.1 200 OK\n\n{"data": {"viewer": {"login": "me"}}}\n';;
        'auth git-credential get') printf 'username=me\npassword=tulip\n';;
    esac"#;
    world.script("../bin/gh", gh);
    assert_holds(&words(&failure(&world, "forge-logged-out")), "gh auth login");
    let login = world.sh("printf me:tulip | base64");
    assert!(requests.try_iter().any(|request| request.contains(&login)));
}

#[test]
fn a_host_that_gh_has_logged_out_of_is_still_github() {
    let world = with_a_seal("");
    let (url, _requests) = answering("HTTP/1.1 404 No\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
    world.config(&format!("[forge]\nurl = '{url}/o/r'"));
    world.script("../bin/gh", "echo 'To get started with GitHub CLI, please run:  gh auth login' >&2; exit 4");
    for hosts in ["127.0.0.1:\n    user: me\n", "{}"] {
        world.write("../home/.config/gh/hosts.yml", hosts);
        failure(&world, "forge-logged-out");
    }
}

#[test]
fn gitlab_is_asked_for_a_merge_request_by_the_push() {
    let world = with_a_seal("kind = 'gitlab'");
    world.sh("git -C ../remote.git config receive.advertisePushOptions true");
    let page = "https://gitlab.example/o/r/-/merge_requests/12";
    let answer = format!(
        "read old new ref; env | grep ^GIT_PUSH_OPTION_[0-9] | cut -d= -f2- > \"$OUT/${{ref##*/}}\"\n\
         grep -qx merge_request.create \"$OUT/${{ref##*/}}\" || exit 0\n\
         cp \"$OUT/${{ref##*/}}\" \"$OUT/options\"; printf '\\nView merge request for %s:\\n  {page}\\n\\n' ${{ref#refs/heads/}}"
    );
    world.script("../remote.git/hooks/post-receive", &answer);
    world.dual("submit").expect(0);
    for option in ["target=main\n", "title=Task 1", "description="] {
        assert_holds(&world.read("../out/options"), &format!("merge_request.{option}"));
    }
    let pull_request = &world.show("WP-1")["pull_request"];
    assert_eq!((&pull_request["number"], &pull_request["url"]), (&json!(12), &json!(page)));
}

/// WP-1 is sealed, and git has no login for `origin`. Returns the repository's path in the API too.
fn on_gitea(gitea: &Gitea, name: &str) -> (World, String) {
    let world = World::new();
    let path = gitea.host(&world, name);
    world.sh("git config --global credential.helper store");
    seal(&world);
    (world, path)
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_token_serves_git_and_is_kept_nowhere() {
    let gitea = Gitea::shared();
    let (world, path) = on_gitea(&gitea, "token-serves-git");
    world.set_env("GIT_TRACE", world.root.join("out/command-lines"));
    world.sh("git dual --verbose submit > \"$OUT/log\" 2>&1");
    assert_eq!(gitea.ok("tester", "GET", &format!("{path}/pulls/1"), Value::Null)["state"], "open");
    assert_holds(&world.read("../out/command-lines"), "username=oauth2");
    assert_eq!(world.try_sh(&format!("grep -rlF {} . ~ \"$OUT\"", gitea.token("tester"))).stdout, "");
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_token_serves_audit_in_a_private_repository() {
    let gitea = Gitea::shared();
    let (world, path) = on_gitea(&gitea, "token-serves-audit");
    world.dual("submit").expect(0);
    gitea.ok("tester", "PATCH", &path, json!({"private": true}));
    world.try_sh("git fetch origin").says("could not read Username");
    world.sh("git for-each-ref --format='delete %(refname)' refs/notes refs/dual-receipts | git update-ref --stdin");
    let audited = world.dual("audit main..dual/WP-1").expect(0);
    assert!(!audited.stderr.contains("were not fetched"), "{}", audited.stderr);
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_token_serves_where_gits_own_login_is_another_account() {
    let gitea = Gitea::shared();
    for is_private in [false, true] {
        let (world, path) = on_gitea(&gitea, &format!("another-account-{is_private}"));
        gitea.ok("tester", "PATCH", &path, json!({"private": is_private}));
        world.write(
            "../home/.git-credentials",
            gitea.url_for("stranger", "tester/any").replace("/tester/any.git", "\n"),
        );
        let refusal = if is_private { "not found" } else { "permission denied for writing" };
        world.try_sh("git push origin main:other").says(refusal);
        world.dual("submit").expect(0);
    }
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_pull_request_is_not_settled_as_plain_git() {
    let gitea = Gitea::shared();
    let world = World::new();
    gitea.host(&world, "now-plain");
    seal(&world);
    world.dual("submit").expect(0);
    world.sh("git push -q origin :dual/WP-1");
    world.config("[forge]\nkind = 'git'");
    world.dual("sync").expect(3).says("now counts as plain git");
    assert_eq!(world.lanes(), "done");
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_gets_the_files_of_git_lfs() {
    if which::which("git-lfs").is_err() {
        return crate::world::skip("Git LFS is not installed");
    }
    let gitea = Gitea::shared();
    let world = World::new();
    world.sh("git lfs install && git lfs track '*.bin' && git add .gitattributes && git commit -qm Track");
    let path = gitea.host(&world, "large-files");
    world.sh("git config --global --unset credential.helper");
    world.hand_off("echo large > src/a.bin");
    assert_eq!(world.verdict(), "sealed");
    world.dual("submit").expect(0);
    let head = gitea.ok("tester", "GET", &format!("{path}/pulls/1"), Value::Null)["head"]["sha"].take();
    let file = |form| {
        gitea.ok("tester", "GET", &format!("{path}/{form}/src/a.bin?ref={}", head.as_str().unwrap()), Value::Null)
    };
    assert_holds(file("raw").as_str().unwrap(), "oid sha256:");
    assert_eq!(file("media"), "large\n");
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_refuses_a_push_with_a_bad_token() {
    let gitea = Gitea::shared();
    let (world, _) = on_gitea(&gitea, "push-with-a-bad-token");
    world.set_env("GITEA_TOKEN", "0".repeat(40));
    assert_holds(&words(&failure(&world, "forge-logged-out")), "GITEA_TOKEN");
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_refuses_a_protected_branch() {
    let gitea = Gitea::shared();
    let (world, path) = on_gitea(&gitea, "all-protected");
    gitea.ok("tester", "POST", &format!("{path}/branch_protections"), json!({"rule_name": "dual/*"}));
    assert_holds(&words(&failure(&world, "push-rejected")), "have the protection changed");
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_sends_a_reader_to_a_fork() {
    let gitea = Gitea::shared();
    let (world, path) = on_gitea(&gitea, "read-only");
    world.set_env("GITEA_TOKEN", gitea.token("stranger"));
    assert_holds(&words(&failure(&world, "push-rejected")), "add your fork");

    gitea.ok("stranger", "POST", &format!("{path}/forks"), json!({}));
    world.sh(&format!("git remote add fork {}/stranger/read-only.git", gitea.url));
    world.config("[forge]\nremote = 'fork'");
    world.dual("submit").expect(0);
    let pull = gitea.ok("tester", "GET", &format!("{path}/pulls/1"), Value::Null);
    assert_eq!(pull["head"]["repo"]["full_name"], "stranger/read-only");
}
