use serde_json::{Value, json};

use super::{Project, server, wait_until};
use crate::forge::{Api, CheckState, Status};

const WORKFLOW: &str = "name: CI\non: push\njobs:\n  lint:\n    runs-on: other\n    steps: [{run: lint}]\n  \
                        test:\n    runs-on: here\n    steps: [{run: test}]\n";

fn status(name: &str, state: CheckState) -> Status<'_> {
    Status { name, state, description: "Words", url: Some("https://ci.example/1") }
}

impl Project {
    /// Takes the job `test`, and reports a log and a failure in the protocol of Gitea's runner.
    fn fail_the_job(&self, line: &str) {
        let call = |method: &str, runner: &Value, body: Value| -> Value {
            let url = format!("{}/api/actions/runner.v1.RunnerService/{method}", self.server.url);
            let request = server::client().post(url).content_type("application/json");
            let request = request.header("x-runner-uuid", runner["uuid"].as_str().unwrap_or_default());
            let request = request.header("x-runner-token", runner["token"].as_str().unwrap_or_default());
            let mut answer = request.send(body.to_string()).unwrap();
            let text = answer.body_mut().read_to_string().unwrap();
            assert_eq!(answer.status(), 200, "{method}: {text}");
            serde_json::from_str(&text).unwrap()
        };
        let token = self.call("tester", "POST", "/actions/runners/registration-token", Value::Null)["token"].clone();
        let runner = call("Register", &Value::Null, json!({"name": "runner", "token": token, "labels": ["here"]}));
        let runner = &runner["runner"];
        let task = call("FetchTask", runner, json!({}))["task"]["id"].clone();
        let rows = json!([{"time": "2030-01-01T00:00:00Z", "content": line}]);
        call("UpdateLog", runner, json!({"taskId": task, "rows": rows, "noMore": true}));
        call("UpdateTask", runner, json!({"state": {"id": task, "result": "RESULT_FAILURE"}}));
    }
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_gives_the_latest_of_each_status() {
    let project = Project::new();
    let commit = project.branch("work", "a", "one\n");
    let api = project.api("mate");
    assert!(api.checks(&commit).unwrap().is_empty());
    use CheckState::{Failed, Passed, Pending};
    for (name, state) in [("a", Pending), ("b", Failed), ("c (linux)", Pending), ("a", Failed), ("b", Passed)] {
        assert!(api.set_status(&commit, &status(name, state)).unwrap());
    }
    let checks = api.checks(&commit).unwrap();
    let results: Vec<_> = checks.iter().map(|check| (check.name.as_str(), check.state)).collect();
    assert_eq!(results, [("a", Failed), ("b", Passed), ("c (linux)", Pending)]);
    assert_eq!((checks[0].summary.as_str(), checks[0].url.as_deref()), ("Words", Some("https://ci.example/1")));
    assert_eq!(api.log(&checks[0]).unwrap(), None);
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_takes_no_status_from_a_reader() {
    let project = Project::new();
    let commit = project.branch("work", "a", "one\n");
    assert!(!project.api("stranger").set_status(&commit, &status("a", CheckState::Passed)).unwrap());
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_gives_the_log_of_a_failed_job() {
    // After another repository's run, a run's number is not its id.
    let other = Project::new();
    let earlier = other.branch("work", ".gitea/workflows/ci.yml", WORKFLOW);
    wait_until("the earlier run", || !other.api("mate").checks(&earlier).unwrap().is_empty());

    let project = Project::new();
    let commit = project.branch("work", ".gitea/workflows/ci.yml", WORKFLOW);
    wait_until("the jobs", || project.api("mate").checks(&commit).unwrap().len() == 2);
    project.fail_the_job("not ok 1");
    let [lint, test] = project.api("mate").checks(&commit).unwrap().try_into().unwrap();
    assert_eq!((test.name.as_str(), test.state), ("CI / test", CheckState::Failed));
    let log = |user, check| project.api(user).log(check).unwrap().map(|log| log.contains("not ok 1"));
    assert_eq!([log("mate", &test), log("mate", &lint)], [Some(true), None]);
    project.call("tester", "PATCH", "", json!({"private": true}));
    assert_eq!([log("tester", &test), log("tester", &lint), log("mate", &test)], [Some(true), None, None]);
}
