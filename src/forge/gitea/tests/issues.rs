use serde_json::json;

use super::Project;
use crate::forge::Api;
use crate::sys::error::Kind;

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_gives_an_issue_with_its_comments_until_it_is_closed() {
    let project = Project::new();
    project.call("stranger", "POST", "/issues", json!({"title": "Title", "body": "Body"}));
    let api = project.api("tester");
    for body in ["A", "B", "C"] {
        project.api("mate").comment(1, body).unwrap();
    }
    let issue = api.issue(1).unwrap();
    assert_eq!([issue.title, issue.body], ["Title", "Body"]);
    let comments = api.issue_comments(1).unwrap().into_iter().map(|comment| comment.author + &comment.body);
    assert_eq!(crate::text::join(comments), "mateA, mateB, mateC");
    api.close_issue(1).unwrap();
    assert_eq!((issue.is_open, api.issue(1).unwrap().is_open), (true, false));
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_takes_no_pull_request_for_an_issue() {
    let project = Project::new();
    let error = project.api("tester").issue(project.pull_request("work").number).unwrap_err();
    assert!(error.message.contains("is a pull request"), "{error}");
    assert_eq!(project.api("tester").issue(9).unwrap_err().kind, Kind::ForgeRefused);
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_lists_only_open_issues_with_the_label() {
    let project = Project::new();
    let label =
        |name: &str| project.call("tester", "POST", "/labels", json!({"name": name, "color": "#aabbcc"}))["id"].clone();
    let [odd, plain, with_comma] = ["to do & c++", "a", "a,b"].map(label);
    for (label, is_closed) in
        [(&odd, false), (&plain, false), (&odd, true), (&odd, false), (&with_comma, false), (&odd, false)]
    {
        project.call("tester", "POST", "/issues", json!({"title": "Title", "labels": [label], "closed": is_closed}));
    }
    project.call(
        "tester",
        "POST",
        &format!("/issues/{}/labels", project.pull_request("work").number),
        json!({"labels": [odd]}),
    );
    let numbers = |label| {
        crate::text::join(project.api("tester").issues_labelled(label).unwrap().iter().map(|issue| issue.number))
    };
    assert_eq!(["to do & c++", "a,b", "A", "unknown", ""].map(numbers), ["1, 4, 6", "5", "2", "", ""]);
}
