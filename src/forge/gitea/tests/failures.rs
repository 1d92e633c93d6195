use std::sync::Arc;

use serde_json::json;

use super::{Gitea, Project, proposal, server};
use crate::forge::stub::Stub;
use crate::forge::{Api, Proposal};
use crate::sys::error::{Error, Kind, Result};

fn user_at(url: &str, token: &str) -> Result<String> {
    Gitea::new(url, token, "o/r", "o/r")?.user()
}

fn failure_for(head: &str, body: &str) -> Error {
    user_at(&Stub::answering(&[(head, body)]).url, "tulip").unwrap_err()
}

#[test]
fn a_missing_or_malformed_token_is_refused_before_any_call() {
    let stub = Stub::answering(&[("200 OK", "")]);
    for token in ["", " \n", "two\nlines"] {
        assert_eq!(user_at(&stub.url, token).unwrap_err().kind, Kind::ForgeLoggedOut);
    }
    assert!(stub.requests.try_recv().is_err());
}

#[test]
fn a_short_rate_limit_is_waited_out() {
    let stub = Stub::answering(&[("429 Slow\r\nRetry-After: 1", ""), ("200 OK", r#"{"id": 1, "login": "me"}"#)]);
    assert_eq!(user_at(&stub.url, "tulip").unwrap(), "me");
}

#[test]
fn each_answer_of_a_proxy_has_its_kind() {
    for (head, kind) in [
        ("429 Slow\r\nRetry-After: 3600", Kind::ForgeRateLimited),
        ("429 Slow\r\nRetry-After: Fri, 31 Dec 2100 23:59:59 GMT", Kind::ForgeRateLimited),
        ("502 Bad Gateway", Kind::ForgeUnreachable),
        ("401 Unauthorized", Kind::ForgeLoggedOut),
        ("200 OK", Kind::ForgeRefused),
    ] {
        assert_eq!(failure_for(head, "<html>").kind, kind, "{head}");
    }
}

#[test]
fn a_servers_words_hold_no_token_and_steer_no_terminal() {
    let error = failure_for("401 Unauthorized", r#"{"message": "no such token [sha: tulip]\u001b[2J"}"#);
    assert!(error.message.ends_with("no such token [sha: [redacted]] (status 401)"), "{error}");
}

#[test]
fn a_redirect_takes_the_token_to_no_other_server() {
    let other = Stub::answering(&[("200 OK", "")]);
    let error = failure_for(&format!("302 Found\r\nLocation: {}/api/v1/user", other.url), "");
    assert!(error.message.contains("redirects to"), "{error}");
    assert!(other.requests.try_recv().is_err());
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_refuses_a_bad_token() {
    let token = crate::text::digest("bad")[..40].to_owned();
    let error = user_at(&server::Gitea::shared().url, &token).unwrap_err();
    assert_eq!((error.kind, error.message.contains(&token)), (Kind::ForgeLoggedOut, false));
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_names_the_scope_that_a_token_lacks() {
    let server = server::Gitea::shared();
    let token = server.admin("admin user generate-access-token -u mate -t narrow --scopes read:issue --raw");
    let error = user_at(&server.url, &token).unwrap_err();
    assert_eq!((error.kind, error.message.contains("read:user")), (Kind::ForgeLoggedOut, true), "{error}");
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_names_a_base_that_it_lacks() {
    let project = Project::new();
    project.branch("work", "a", "one\n");
    let error = project.api("tester").open(&Proposal { base: "gone", ..proposal("work") }).unwrap_err();
    assert_eq!((error.kind, error.hint.ends_with("the branch gone")), (Kind::ForgeRefused, true), "{error:?}");
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_is_followed_to_a_repositorys_new_name() {
    let project = Project::new();
    project.call("tester", "POST", "/issues", json!({"title": "Title"}));
    project.call("tester", "PATCH", "", json!({"name": super::new_name()}));
    project.api("tester").comment(1, "Here").unwrap();
    assert_eq!(project.api("tester").issue_comments(1).unwrap()[0].body, "Here");
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_is_unreachable_only_while_it_is_down() {
    let project = Project::on(Arc::new(server::Gitea::start()));
    let api = project.api("tester");
    api.user().unwrap();
    project.server.stop();
    assert_eq!(api.issues_labelled("a").unwrap_err().kind, Kind::ForgeUnreachable);
    project.server.restart();
    assert!(api.issues_labelled("a").unwrap().is_empty());
}

#[test]
fn a_pull_request_that_gitea_cannot_load_hides_no_other() {
    let end = json!({"label": "work", "sha": "1", "repo_id": 1});
    let pull = json!({
        "number": 7, "html_url": "", "state": "open", "title": "", "body": "", "head": end, "base": end, "merged": false
    });
    let open = json!([null, pull]).to_string();
    let answers = [r#"{"id": 1, "login": "me"}"#, &open, "[null]", "[null]", r#"{"id": 1, "full_name": "o/r"}"#];
    let stub = Stub::answering(&answers.map(|body| ("200 OK", body)));
    let found = Gitea::new(&stub.url, "tulip", "o/r", "o/r").unwrap().pull_requests_from("work").unwrap();
    assert_eq!(Vec::from_iter(found.iter().map(|pull| pull.number)), [7]);
}
