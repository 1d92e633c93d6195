//! Finds out who may push.
//!
//! No single call tells. The one for a user's permission is for administrators, and leaves out what a team grants
//! for the code alone. The list of assignees has every writer, and also the members of teams that only read.

use std::collections::BTreeMap;

use serde::Deserialize;
use ureq::http::Method;

use super::{Gitea, User, owner_of};
use crate::forge::Api;
use crate::forge::web::encode;
use crate::sys::error::Result;

#[derive(Deserialize)]
struct Access {
    permission: String,
}

#[derive(Deserialize)]
struct Team {
    id: u64,
    permission: String,
    units_map: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
struct Role {
    is_owner: bool,
}

pub fn may_write(gitea: &Gitea, login: &str) -> Result<bool> {
    if login.is_empty() {
        return Ok(false);
    }
    let access = gitea.path(&format!("/collaborators/{}/permission", encode(login)));
    if gitea.client.get_if_shown::<Access>(&access)?.is_some_and(|access| allows_writing(&access.permission)) {
        return Ok(true);
    }
    let assignees: Option<Vec<User>> = gitea.client.get_if_shown(&gitea.path("/assignees"))?;
    if !assignees.iter().flatten().any(|user| user.login.eq_ignore_ascii_case(login)) {
        return Ok(false);
    }
    let answer = gitea.client.call(&Method::GET, &gitea.path("/teams"), None, &[403, 404, 405])?;
    match answer.status {
        // The owner is a person, and so has no teams.
        405 => Ok(true),
        403 | 404 => Ok(false),
        _ => is_a_writer_among(gitea, &gitea.client.read::<Vec<Team>>(&answer)?, &encode(login)),
    }
}

/// For an assignee of an organisation's repository. A team's members are shown only to them and to the owners.
fn is_a_writer_among(gitea: &Gitea, teams: &[Team], login: &str) -> Result<bool> {
    let (writing, reading): (Vec<_>, Vec<_>) = teams.iter().partition(|team| team.may_write());
    if reading.is_empty() {
        return Ok(true);
    }
    let status = |path: String| Ok(gitea.client.call(&Method::GET, &path, None, &[303, 403, 404])?.status);
    let in_team = |team: &Team| -> Result<u16> { status(format!("/teams/{}/members/{login}", team.id)) };
    for team in writing {
        if in_team(team)? == 200 {
            return Ok(true);
        }
    }
    let organisation = encode(owner_of(&gitea.repository));
    let role = gitea.client.get_if_shown::<Role>(&format!("/users/{login}/orgs/{organisation}/permissions"))?;
    if role.is_some_and(|role| role.is_owner) {
        return Ok(true);
    }

    // An assignee who is in no reading team is a writer. But to an outsider, 404 is the answer about anyone.
    let in_organisation = |login: &str| status(format!("/orgs/{organisation}/members/{login}"));
    if in_organisation(&encode(&gitea.user()?))? != 204 {
        return Ok(false);
    }
    if in_organisation(login)? == 404 {
        return Ok(true);
    }
    for team in reading {
        if in_team(team)? != 404 {
            return Ok(false);
        }
    }
    Ok(true)
}

impl Team {
    fn may_write(&self) -> bool {
        let for_code = self.units_map.as_ref().and_then(|units| units.get("repo.code"));
        matches!(self.permission.as_str(), "admin" | "owner") || for_code.is_some_and(|level| allows_writing(level))
    }
}

fn allows_writing(permission: &str) -> bool {
    matches!(permission, "write" | "admin" | "owner")
}
