use serde_json::{Value, json};

use super::{Project, new_name, server};
use crate::forge::Api;

const USERS: [&str; 4] = ["tester", "mate", "stranger", "unknown"];

impl Project {
    /// `tester` owns the organisation. Each team has one member, and this level of access to the code.
    fn of_an_organisation(teams: &[(&str, &str)]) -> Self {
        let server = server::Gitea::shared();
        let organisation = new_name();
        server.ok("tester", "POST", "/orgs", json!({"username": organisation}));
        server.ok("tester", "POST", &format!("/orgs/{organisation}/repos"), json!({"name": "code"}));
        for (member, level) in teams {
            let units = json!({"repo.code": level, "repo.pulls": "read", "repo.issues": "write"});
            let team =
                json!({"name": member, "permission": "read", "units_map": units, "includes_all_repositories": true});
            let team = server.ok("tester", "POST", &format!("/orgs/{organisation}/teams"), team);
            server.ok("tester", "PUT", &format!("/teams/{}/members/{member}", team["id"]), Value::Null);
        }
        Self { server, name: format!("{organisation}/code") }
    }

    fn writers_as_seen_by(&self, user: &str) -> String {
        let api = self.api(user);
        crate::text::join(USERS.into_iter().filter(|login| api.may_write(login).unwrap()))
    }
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_tells_anyone_who_may_write_to_a_persons_repository() {
    let project = Project::new();
    project.call("tester", "PUT", "/collaborators/stranger", json!({"permission": "read"}));
    for user in ["tester", "mate", "stranger"] {
        assert_eq!(project.api(user).user().unwrap(), user);
        assert_eq!(project.writers_as_seen_by(user), "tester, mate", "{user}");
    }
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_counts_only_teams_that_may_write_the_code() {
    let project = Project::of_an_organisation(&[("mate", "write"), ("stranger", "read")]);
    for user in ["tester", "mate", "stranger"] {
        assert_eq!(project.writers_as_seen_by(user), "tester, mate", "{user}");
    }
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_counts_a_writer_of_another_team() {
    let project = Project::of_an_organisation(&[("mate", "write"), ("stranger", "write")]);
    assert_eq!(project.writers_as_seen_by("mate"), "tester, mate, stranger");
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_counts_a_collaborator_from_outside_the_organisation() {
    let project = Project::of_an_organisation(&[("mate", "read")]);
    project.call("tester", "PUT", "/collaborators/stranger", json!({"permission": "write"}));
    assert_eq!(project.writers_as_seen_by("mate"), "tester, stranger");
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_does_not_let_an_outsider_take_a_reader_for_a_writer() {
    let project = Project::of_an_organisation(&[("mate", "read")]);
    assert_eq!(project.writers_as_seen_by("stranger"), "tester");
}

#[test]
#[ignore = "needs Gitea"]
fn real_gitea_is_asked_again_about_a_writer_who_was_forgotten() {
    let project = Project::new();
    let api = project.api("tester");
    assert!(api.may_write("mate").unwrap());
    project.call("tester", "DELETE", "/collaborators/mate", Value::Null);
    api.forget_writers();
    assert!(!api.may_write("mate").unwrap());
}
