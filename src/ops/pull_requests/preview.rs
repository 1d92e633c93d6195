//! `submit --dry-run`: what would leave the machine. It reads the remote, and sends nothing.

use std::collections::BTreeMap;

use super::description::Description;
use super::publish::{Group, push};
use super::stack::{Footing, Needs, Placement, seal_of};
use super::submit::{groups, select, targets_of};
use super::visit::Visit;
use super::{Forge, others};
use crate::forge::PullState;
use crate::model::{CommitId, Id};
use crate::ops::Context;
use crate::ops::retest::Patch;
use crate::store::Package;
use crate::sys::error::Result;

pub struct Preview {
    pub remote: String,
    pub branch: String,
    pub base: String,
    /// The pull request that it has already.
    pub url: Option<String>,
    /// The remote has this very commit.
    pub is_pushed: bool,
    /// It will be tested on another base or with someone's commit first, so its commits will have other ids.
    pub is_tested_first: bool,
    pub seals: Vec<SealPreview>,
    pub title: String,
    pub body: String,
}

pub struct SealPreview {
    pub id: Id,
    pub commit: CommitId,
    pub message: String,
    pub files: Vec<String>,
    pub receipt: Option<String>,
}

pub fn preview(context: &Context, forge: &Forge, named: &[Id], together: bool) -> Result<Vec<Preview>> {
    let selected = select(context, named)?;
    let ids: Vec<_> = selected.iter().map(Package::id).collect();
    let mut previews = Vec::new();
    for target in targets_of(&selected) {
        let mut visit = Visit::begin(context, forge, target)?;
        let mut earlier = BTreeMap::new();
        for group in groups(&visit, &ids, together)? {
            let members = group.ids.clone();
            if let Some(preview) = of_group(&mut visit, group, &earlier)? {
                earlier.extend(members.into_iter().map(|id| (id, (preview.branch.clone(), preview.is_tested_first))));
                previews.push(preview);
            }
        }
    }
    Ok(previews)
}

/// `earlier` has each earlier package's branch, and whether its seal will change.
fn of_group(visit: &mut Visit, group: Group, earlier: &BTreeMap<Id, (String, bool)>) -> Result<Option<Preview>> {
    let context = visit.context;
    let submission = group.submission;
    let pull = visit.pulls.get(&submission.branch).cloned();
    let mut members = group.ids.iter().map(|id| context.package(*id)).collect::<Result<Vec<_>>>()?;
    members.retain(Package::awaits_landing);
    if members.is_empty() || pull.as_ref().is_some_and(|pull| pull.state != PullState::Open) {
        return Ok(None);
    }
    let branch = visit.free_name(&submission, &members[0])?;
    let head = visit.head_of(&branch)?;
    let known = others::known_heads(visit, &submission, &members)?;
    let mut is_tested_first = head.as_ref().is_some_and(|head| !known.contains(head));

    let needs = Needs::of(visit, &members)?;
    let first = Patch::of(seal_of(&members[0])?);
    let (footing, base) = match needs.placement(visit, &members[0], &first, submission.own_base.as_ref())? {
        Placement::Stays(footing) => (footing, first.base),
        Placement::Moves(mut choices) => {
            is_tested_first = true;
            let (footing, base) = choices.remove(0);
            (footing, base.commit)
        }
    };
    is_tested_first |= needs.parents.iter().any(|parent| earlier.get(&parent.id()).is_some_and(|(_, moves)| *moves));
    for pair in members.windows(2) {
        is_tested_first |= seal_of(&pair[0])?.commit != seal_of(&pair[1])?.base;
    }
    let base = match footing {
        _ if visit.site.is_fork() => visit.target.clone(),
        Footing::Target => visit.target.clone(),
        Footing::Parent(id) => earlier.get(&id).map_or_else(|| id.branch(), |(branch, _)| branch.clone()),
        Footing::OwnBase => push::own_base_name(&branch, &base),
    };

    let description = Description::new(visit, &members, &needs.parents, &base)?;
    let body = description.body(visit, &members, pull.as_ref().map(|pull| &*pull.body))?;
    let seals = members.iter().map(|member| of_seal(context, member)).collect::<Result<Vec<_>>>()?;
    Ok(Some(Preview {
        remote: visit.site.own.name.clone(),
        branch,
        base,
        url: submission.url,
        is_pushed: !is_tested_first && head.as_ref() == seals.last().map(|seal| &seal.commit),
        is_tested_first,
        seals,
        title: pull.map_or(description.title, |pull| pull.title),
        body,
    }))
}

fn of_seal(context: &Context, package: &Package) -> Result<SealPreview> {
    let repo = &context.repo;
    let seal = seal_of(package)?;
    let changes = repo.changes(&seal.base, &seal.tree)?;
    Ok(SealPreview {
        id: package.id(),
        commit: seal.commit.clone(),
        message: repo.parents_and_message(&seal.commit)?.1,
        files: changes.iter().map(|change| change.path.to_string_lossy().into_owned()).collect(),
        receipt: repo.note(&seal.commit)?,
    })
}
