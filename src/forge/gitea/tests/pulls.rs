use serde_json::{Value, json};

use super::{Gitea, Project, proposal, wait_until};
use crate::forge::{Api, Edit, Proposal, PullState};

fn numbers_from(api: &Gitea, branch: &str) -> Vec<u64> {
    api.pull_requests_from(branch).unwrap().iter().map(|pull| pull.number).collect()
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_opens_one_pull_request_for_a_branch() {
    let project = Project::new();
    let branch = "dual/a#b+c%é";
    let head = project.branch(branch, "a", "one\n");
    project.branch("other", "b", "one\n");
    let api = project.api("tester");
    let first = api.open(&proposal(branch)).unwrap();
    assert_eq!((first.state, &first.head, first.base.as_str()), (PullState::Open, &head, "main"));
    assert_eq!(first.url, format!("{}/{}/pulls/1", project.server.url, project.name));
    assert_eq!(api.open(&Proposal { base: "other", ..proposal(branch) }).unwrap().number, first.number);
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_edits_only_what_is_given() {
    let project = Project::new();
    let number = project.pull_request("work").number;
    project.branch("other", "b", "one\n");
    let api = project.api("tester");
    api.edit(number, &Edit { base: Some("other"), title: Some("New"), ..Edit::default() }).unwrap();
    let read = || api.pull_request(number).map(|pull| (pull.base, pull.title, pull.body, pull.state)).unwrap();
    assert_eq!(read(), ("other".into(), "New".into(), "Body".into(), PullState::Open));
    api.edit(number, &Edit { body: Some("Text"), closes: true, ..Edit::default() }).unwrap();
    assert_eq!(read(), ("other".into(), "New".into(), "Text".into(), PullState::Closed));
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_lists_a_branchs_pull_requests_from_all_pages() {
    let project = Project::new();
    let api = project.api("tester");
    project.branch("work", "a", "one\n");
    for opener in ["tester", "tester", "tester", "mate"] {
        let number = project.api(opener).open(&proposal("work")).unwrap().number;
        api.edit(number, &Edit { closes: true, ..Edit::default() }).unwrap();
    }
    // Changes within one second have no order.
    wait_until("a later change", || {
        project.call("mate", "POST", "/issues/4/comments", json!({"body": "Later"}));
        project.call("mate", "GET", "/pulls?state=closed&sort=recentupdate", Value::Null)[0]["number"] == 4
    });
    project.pull_request("other");
    project.api("mate").open(&proposal("work")).unwrap();
    assert_eq!(numbers_from(&api, "work"), [6, 4, 3, 2, 1]);
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_names_the_merge_after_the_branch_is_deleted() {
    let project = Project::new();
    let opened = project.pull_request("work");
    let merge = json!({"Do": "squash", "delete_branch_after_merge": true});
    let path = format!("/repos/{}/pulls/1/merge", project.name);
    wait_until("the merge", || project.server.api("mate", "POST", &path, merge.clone()).0 == 200);
    let merged = project.api("tester").pull_requests_from("work").unwrap().remove(0);
    let main = project.call("tester", "GET", "/branches/main", Value::Null);
    assert_eq!((merged.state, merged.head), (PullState::Merged, opened.head));
    assert_eq!(merged.merged_as.unwrap().as_str(), main["commit"]["id"]);
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_tells_a_forks_branch_from_ours() {
    let project = Project::new();
    project.pull_request("work");
    let fork = project.fork_as_stranger();
    fork.call("stranger", "POST", "/contents/b", json!({"branch": "work", "content": ""}));
    let from_fork =
        Gitea::new(&project.server.url, project.server.token("stranger"), &project.name, &fork.name).unwrap();
    assert_eq!(from_fork.open(&proposal("work")).unwrap().number, 2);
    assert_eq!(numbers_from(&from_fork, "work"), [2]);
    assert_eq!(numbers_from(&project.api("tester"), "work"), [1]);
}
