use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{Project, server};
use crate::forge::{Api, Comment};

fn with_pull_request() -> Project {
    let project = Project::new();
    project.pull_request("work");
    project
}

fn on_line(line: u64, body: &str) -> Value {
    json!({"path": "a", "new_position": line, "body": body})
}

impl Project {
    fn review(&self, user: &str, event: &str, body: &str, comments: &[Value]) -> Value {
        self.call(user, "POST", "/pulls/1/reviews", json!({"event": event, "body": body, "comments": comments}))
    }

    fn comments(&self) -> Vec<Comment> {
        self.api("tester").comments(1).unwrap()
    }

    fn comment(&self, body: &str) -> Comment {
        self.comments().into_iter().find(|comment| comment.body == body).unwrap()
    }

    /// The API has no call for this, so it is done as a browser does it.
    fn resolve(&self, comment: &Comment) {
        let cookies_of = |response: ureq::http::Response<ureq::Body>| {
            let set = response.headers().get_all("set-cookie").iter();
            set.map(|cookie| cookie.to_str().unwrap().split(';').next().unwrap().to_owned()).collect::<Vec<_>>()
        };
        let form = [("user_name", "mate"), ("password", server::PASSWORD)];
        let mut cookies =
            cookies_of(server::client().post(format!("{}/user/login", self.server.url)).send_form(form).unwrap());
        cookies.reverse();
        let page = format!("{}/{}", self.server.url, self.name);
        let shown = server::client().get(format!("{page}/pulls/1")).header("Cookie", cookies.join("; ")).call();
        cookies.splice(0..0, cookies_of(shown.unwrap()));
        let csrf = cookies.iter().filter_map(|cookie| cookie.strip_prefix("_csrf=")).find(|value| !value.is_empty());
        let id = comment.id.trim_start_matches("comment-");
        let form = [("_csrf", csrf.unwrap()), ("origin", "timeline"), ("action", "Resolve"), ("comment_id", id)];
        let request = server::client().post(format!("{page}/issues/resolve_conversation"));
        assert_eq!(request.header("Cookie", cookies.join("; ")).send_form(form).unwrap().status(), 200);
    }
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_gives_every_comment_but_drafts() {
    let project = with_pull_request();
    project.review("stranger", "PENDING", "Draft", &[on_line(1, "Draft")]);
    project.review("mate", "COMMENT", "First", &[on_line(1, "Line 1"), on_line(2, "Line 2"), on_line(3, "Line 3")]);
    project.review("mate", "COMMENT", "Second", &[]);
    project.review("mate", "COMMENT", "", &[on_line(1, "Again")]);
    project.review("tester", "PENDING", "Own draft", &[on_line(1, "Own draft")]);
    for body in ["A", "B", "C"] {
        project.api("stranger").comment(1, body).unwrap();
    }
    let mut comments = project.comments();
    let (reviews, others): (Vec<_>, Vec<_>) = comments.iter().partition(|comment| comment.id.starts_with("review"));
    let bodies = |comments: Vec<&Comment>| crate::text::join(comments.iter().map(|comment| &comment.body));
    assert_eq!(bodies(reviews), "First, Second");
    assert_eq!(bodies(others), "Line 1, Line 2, Line 3, Again, A, B, C");
    assert_eq!(comments.pop().unwrap().author, "stranger");
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_gives_the_place_of_a_comment() {
    let project = with_pull_request();
    let readme = project.call("tester", "GET", "/contents/README.md", Value::Null);
    project.call("tester", "DELETE", "/contents/README.md", json!({"branch": "work", "sha": readme["sha"]}));
    project.review(
        "mate",
        "COMMENT",
        "",
        &[on_line(2, "New"), json!({"path": "README.md", "old_position": 1, "body": "Old"})],
    );
    let new = project.comment("New").place.unwrap();
    assert_eq!((new.path.as_str(), new.line, new.is_removed_line), ("a", Some(2), false));
    assert!(new.hunk.trim_end().ends_with("+two"), "{}", new.hunk);
    let old = project.comment("Old").place.unwrap();
    assert_eq!((old.path.as_str(), old.line, old.is_removed_line), ("README.md", Some(1), true));
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_settles_approvals_dismissals_and_resolved_threads() {
    let project = with_pull_request();
    let dismissed = project.review("stranger", "REQUEST_CHANGES", "Dismissed", &[]);
    project.call(
        "tester",
        "POST",
        &format!("/pulls/1/reviews/{}/dismissals", dismissed["id"]),
        json!({"message": "No"}),
    );
    project.review(
        "mate",
        "APPROVED",
        "Approved",
        &[on_line(1, "Resolved"), on_line(1, "Its answer"), on_line(2, "Open")],
    );
    project.resolve(&project.comment("Resolved"));
    project.review("mate", "COMMENT", "Asked", &[on_line(1, "Anew")]);
    let is_settled = |body| project.comment(body).is_settled;
    assert_eq!(["Dismissed", "Approved", "Resolved", "Its answer"].map(is_settled), [true; 4]);
    assert_eq!(["Open", "Asked", "Anew"].map(is_settled), [false; 3]);
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_replies_in_the_thread_though_its_line_is_gone() {
    let project = with_pull_request();
    project.review("mate", "COMMENT", "Text", &[on_line(3, "Drop this")]);
    let file = project.call("tester", "GET", "/contents/a?ref=work", Value::Null);
    let shorter = json!({"branch": "work", "sha": file["sha"], "content": BASE64_STANDARD.encode("one\n")});
    let head = project.call("tester", "PUT", "/contents/a", shorter)["commit"]["sha"].clone();
    let seen = || project.call("tester", "GET", "/git/refs/pull/1/head", Value::Null)[0]["object"]["sha"] == head;
    super::wait_until("Gitea to see the fix", seen);
    let asked = project.comment("Drop this");
    project.api("tester").reply(1, &asked, "Dropped").unwrap();
    project.api("tester").reply(1, &project.comment("Text"), "Done").unwrap();
    assert_eq!((project.comment("Dropped").thread, project.comment("Done").thread), (asked.thread, None));
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_does_not_publish_the_users_draft_with_a_reply() {
    let project = with_pull_request();
    project.review("mate", "COMMENT", "", &[on_line(1, "Why?")]);
    project.review("tester", "PENDING", "Draft", &[on_line(2, "Unfinished")]);
    project.api("tester").reply(1, &project.comment("Why?"), "Because").unwrap();
    assert_eq!(crate::text::join(project.comments().iter().map(|comment| &comment.body)), "Why?, Because");
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_finishes_a_reply_that_was_cut_off() {
    let project = with_pull_request();
    project.review("mate", "COMMENT", "", &[on_line(1, "Why?")]);
    project.review("tester", "PENDING", "Draft", &[on_line(1, "Because")]);
    project.api("tester").reply(1, &project.comment("Why?"), "Because").unwrap();
    let threads: Vec<_> = project.comments().into_iter().map(|comment| comment.thread).collect();
    assert_eq!(threads, vec![project.comment("Why?").thread; 2]);
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_keeps_a_rejection_that_its_reviewer_has_only_added_to() {
    let project = with_pull_request();
    project.review("mate", "REQUEST_CHANGES", "Withdrawn", &[]);
    project.review("mate", "APPROVED", "", &[]);
    let overruled = project.review("mate", "REQUEST_CHANGES", "Overruled", &[]);
    project.call(
        "tester",
        "POST",
        &format!("/pulls/1/reviews/{}/dismissals", overruled["id"]),
        json!({"message": "No"}),
    );
    for body in ["First", "Second", "Third"] {
        project.review("mate", "REQUEST_CHANGES", body, &[]);
    }
    let open = project.comments().into_iter().filter(|comment| !comment.is_settled);
    assert_eq!(crate::text::join(open.map(|comment| comment.body)), "First, Second, Third");
}
