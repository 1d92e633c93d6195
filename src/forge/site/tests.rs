use std::io::Write;

use serde_json::json;

use super::*;
use crate::forge::gitea::tests::server;
use crate::forge::stub::Stub;
use crate::sys::process::Process;

/// A repository in which `script` has run. `add NAME URL` adds a remote there.
struct Checkout(tempfile::TempDir);

impl Checkout {
    fn new(script: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let start =
            "set -e; git init -q; add() { git remote add \"$@\"; }; git config core.sshCommand 'ssh -F ssh'; : > ssh";
        let output = Process::shell(&format!("{start}\n{script}"), folder.path()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        Self(folder)
    }

    fn find(&self, settings: &str, token: &str) -> Result<Site> {
        let repo = Repo::discover(self.0.path()).unwrap();
        Site::find_with_token(&repo, self.0.path(), &toml::from_str(settings).unwrap(), "main", token)
    }

    /// The kind, own remote, upstream and page, or else the error.
    fn found(&self, settings: &str, token: &str) -> String {
        match self.find(settings, token) {
            Ok(site) => format!("{:?} {} {} {}", site.kind, site.own.name, site.upstream.name, site.url),
            Err(error) => format!("{:?}: {error}", error.kind),
        }
    }
}

/// A name in the ssh config needs the ssh program. Without it the case is skipped aloud, or fails where nothing may be skipped.
fn has_ssh() -> bool {
    let is_installed = which::which("ssh").is_ok();
    if !is_installed {
        assert!(std::env::var_os("GIT_DUAL_TEST_NO_SKIP").is_none(), "cannot run: ssh is not installed");
        writeln!(std::io::stderr(), "SKIPPED in part in forge::site: ssh is not installed").unwrap();
    }
    is_installed
}

#[track_caller]
fn check(script: &str, settings: &str, expected: &str) {
    assert_eq!(Checkout::new(script).found(settings, "tulip").trim_end(), expected);
}

#[test]
fn the_remote_is_origin_or_the_only_one() {
    check("add a /srv/a; add origin /srv/b", "", "Git origin origin");
    check("add a /srv/a", "", "Git a a");
    check("add a /srv/a; add b /srv/b", "", "Config: no remote is named origin");
    check("add a /srv/a", "remote = 'b'", "Config: there is no remote b");
    check("", "", "Config: this repository has no remote");
}

#[test]
fn a_known_host_is_found_behind_any_spelling() {
    let expected = "GitLab origin origin https://gitlab.example/o/r";
    check("add origin https://me:tulip@gitlab.example/o/r.git", "", expected);
    check("add origin lab:o/r; git config url.git@gitlab.example:.insteadOf lab:", "", expected);
    check(
        "add origin https://gitlab.example/o/r; git config url./srv/.insteadOf https://gitlab.example/",
        "",
        expected,
    );
    if has_ssh() {
        check("add origin work:o/r; printf 'Host work\nHostName gitlab.example' > ssh", "", expected);
    }
    check("add origin gitlab.example:o/r; printf 'HostName 127.0.0.1' > ssh", "", expected);
}

#[test]
fn the_url_is_a_server_or_a_repository() {
    for (origin, url, page) in [
        ("/srv/o/r.git", "https://a.example/", "https://a.example/o/r"),
        ("../bare.git", "https://a.example/git/o/r.git", "https://a.example/git/o/r"),
        ("alias:o/r", "http://a.example:3000/git", "http://a.example:3000/git/o/r"),
        ("alias:o/r", "https://me:tulip@a.example/x/y/o/r", "https://a.example/x/y/o/r"),
        ("https://a.example/x/y/o/r", "https://a.example/x/y", "https://a.example/x/y/o/r"),
        ("https://inner.a.example/o/r", "https://a.example", "https://a.example/o/r"),
    ] {
        check(
            &format!("add origin {origin}"),
            &format!("kind = 'gitea'\nurl = '{url}'"),
            &format!("Gitea origin origin {page}"),
        );
    }
    let nested = "GitLab origin origin https://gitlab.example/a/b/c";
    check("add origin alias:a/b/c", "url = 'https://gitlab.example'", nested);
    check("add origin alias:a/b/c", "url = 'https://gitlab.example/a/b/c'", nested);
}

#[test]
fn what_names_no_repository_is_an_error() {
    for settings in ["kind = 'gitea'", "url = 'a.example'", "kind = 'github'\nurl = 'https://a.example'"] {
        assert_eq!(Checkout::new("add origin ../bare.git").find(settings, "tulip").err().unwrap().kind, Kind::Config);
    }
}

#[test]
fn a_fork_is_pushed_to_while_the_target_follows_another_remote() {
    let both =
        "add origin gitlab.example:team/r; add mine https://gitlab.example/me/r; git config branch.main.remote origin";
    let expected = "GitLab mine origin https://gitlab.example/team/r";
    check(both, "remote = 'mine'", expected);
    check(&format!("{both}; git config remote.pushDefault mine"), "", expected);
    check(&format!("{both}; git config branch.main.pushRemote mine"), "", expected);
    let named = "remote = 'mine'\nurl = 'https://gitlab.example/team/r'";
    check(&format!("{both}; git config branch.main.remote mine"), named, expected);
}

#[test]
fn a_mirror_or_a_second_name_is_no_upstream() {
    for other in ["https://a.example/team/r", "gitlab.example:me/r.git"] {
        let script =
            format!("add origin https://gitlab.example/me/r; add other {other}; git config branch.main.remote other");
        check(&script, "", "GitLab origin origin https://gitlab.example/me/r");
    }
}

#[test]
fn a_second_address_of_the_remote_does_not_name_the_forge() {
    let script = "add origin git@a.example:o/r; git remote set-url --add origin https://mirror.example/o/r";
    check(script, "kind = 'gitea'", "Gitea origin origin https://a.example/o/r");
}

fn fetching_and_pushing(url: &str, push_url: &str) -> Result<()> {
    let alias = "printf 'Host work\nHostName a.example' > ssh";
    let clone = Checkout::new(&format!("add origin {url}; git config remote.origin.pushurl {push_url}; {alias}"));
    let repo = Repo::discover(clone.0.path()).unwrap();
    clone.find("kind = 'git'", "").unwrap().require_one_repository(&repo, clone.0.path())
}

#[test]
fn a_push_address_must_lead_to_the_same_repository() {
    for (url, push_url, is_accepted) in [
        ("https://a.example/o/r", "git@a.example:o/r.git", true),
        ("/srv/o/r", "/srv/o/r", true),
        ("https://a.example/o/r", "https://a.example/me/r", false),
        ("https://a.example/o/r", "git@b.example:o/r", false),
        ("https://a.example/o/r", "/srv/o/r", false),
        ("git@a.example:r", "git@b.example:r", false),
        ("/srv/o/r", "/mirror/srv/o/r", false),
    ] {
        assert_eq!(fetching_and_pushing(url, push_url).is_ok(), is_accepted, "{url} {push_url}");
    }
    if has_ssh() {
        fetching_and_pushing("https://a.example/git/o/r", "work:o/r").unwrap();
    }
}

#[test]
fn the_refusal_of_a_push_address_shows_no_login() {
    let error = fetching_and_pushing("https://a.example/o/r", "https://me:tulip@b.example/o/r").unwrap_err();
    let expected = "the remote origin fetches from https://a.example/o/r and pushes to https://b.example/o/r";
    assert_eq!(error.message, expected);
}

#[test]
fn giteas_token_is_not_for_github_or_gitlab() {
    for host in ["github.com", "gitlab.com"] {
        let refusal = format!("Config: {host} is not Gitea or Forgejo, so it does not get GITEA_TOKEN");
        check(&format!("add origin https://{host}/o/r"), "kind = 'gitea'", &refusal);
        check("add origin /srv/o/r", &format!("kind = 'forgejo'\nurl = 'https://{host}'"), &refusal);
    }
}

#[test]
fn a_url_on_another_domain_than_the_remotes_needs_a_confirmation() {
    let origin = "add origin https://company.example/o/r";
    let settings = "kind = 'gitea'\nurl = 'https://project.example:3000/o/r'";
    let another = format!("{origin}; git config dual.trustedForge https://project.example");
    let error = Checkout::new(&another).find(settings, "tulip").err().unwrap();
    let command = error.hint.split('`').nth(1).unwrap();
    check(&format!("{another}; {command}"), settings, "Gitea origin origin https://project.example:3000/o/r");
}

#[test]
fn an_unknown_host_is_asked_without_a_token() {
    for (head, body, expected) in [
        ("200 OK", r#"{"version": "1.25.5"}"#, "Gitea "),
        ("200 OK", r#"{"version": "11.0.1+gitea-1.22.0"}"#, "Forgejo "),
        ("404 Not Found", "", "Git "),
        ("403 Forbidden", "<html>", "Git "),
        ("200 OK", "<html>", "Git "),
        ("502 Bad Gateway", "", "ForgeUnreachable"),
    ] {
        let stub = Stub::answering(&[(head, body)]);
        let found =
            Checkout::new(&format!("add origin {}/o/r", stub.url.replace("://", "://me:tulip@"))).found("", "tulip");
        assert!(found.starts_with(expected), "{head}: {found}");
        assert!(!stub.requests.recv().unwrap().to_lowercase().contains("authorization"));
    }
}

#[test]
fn a_server_is_asked_at_most_once() {
    let stub = Stub::answering(&[("200 OK", r#"{"version": "1.25.5"}"#), ("404 Not Found", "")]);
    let clone = Checkout::new(&format!("add origin {}/o/r", stub.url));
    let kinds = ["kind = 'gitea'", "", ""].map(|settings| clone.find(settings, "tulip").unwrap().kind);
    assert_eq!((kinds, stub.requests.try_iter().count()), ([ForgeKind::Gitea; 3], 1));
}

#[test]
fn only_this_repositorys_issues_have_a_number() {
    let site = Checkout::new("add origin https://a.example/o/r").find("kind = 'gitea'", "tulip").unwrap();
    let number = |rest| site.issue_number(&format!("https://a.example/{rest}"));
    assert_eq!(["o/r/issues/7", "O/R/issues/7/", "o/r/issues/7#issuecomment-1"].map(number), [Some(7); 3]);
    assert_eq!(["o/r2/issues/7", "o/r/pulls/7", "o/r/issues/new", ""].map(number), [None; 4]);
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_is_found_below_a_path_where_visitors_see_nothing() {
    let gitea = server::Gitea::start_below("/git", "[service]\nREQUIRE_SIGNIN_VIEW = true");
    gitea.create_repository("demo");
    let script = format!("add origin {}/tester/demo.git", gitea.url);
    let site = Checkout::new(&script).find("", gitea.token("mate")).unwrap();
    assert!(site.api.unwrap().may_write("tester").unwrap());
    assert!(Checkout::new(&script).found("", "").starts_with("ForgeLoggedOut"));
    gitea.stop();
    assert!(Checkout::new(&script).found("", gitea.token("mate")).starts_with("ForgeUnreachable"));
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_says_whether_origin_is_a_fork_of_upstream() {
    let gitea = server::Gitea::shared();
    gitea.ok("tester", "POST", "/user/repos", json!({"name": "forked", "auto_init": true}));
    gitea.ok("stranger", "POST", "/repos/tester/forked/forks", json!({}));
    gitea.ok("stranger", "POST", "/user/repos", json!({"name": "copied"}));
    let url = &gitea.url;
    let found = |own: &str| {
        let script = format!("add origin {url}/stranger/{own}.git; add upstream {url}/tester/forked.git");
        Checkout::new(&script).found("", gitea.token("stranger"))
    };
    assert_eq!(found("forked"), format!("Gitea origin upstream {url}/tester/forked"));
    assert_eq!(found("copied"), format!("Gitea origin origin {url}/stranger/copied"));
}
