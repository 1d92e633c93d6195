//! Chooses what a seal must stand on, so that its pull request shows its own change and nothing else.

use std::collections::BTreeMap;

use super::visit::Visit;
use crate::model::{CommitId, Id, Seal};
use crate::ops::base::{Base, finished_dependencies, replay, stacked_on};
use crate::ops::retest::Patch;
use crate::ops::{Context, catalog};
use crate::store::Package;
use crate::sys::error::{Error, Kind, Result};

/// What a pull request is to be merged into.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Footing {
    Target,
    /// The pull request of this package.
    Parent(Id),
    /// A branch made for it: the target, with copies of the seals that it needs.
    OwnBase,
}

pub enum Placement {
    Stays(Footing),
    /// It goes on the first of these on which it passes.
    Moves(Vec<(Footing, Base)>),
}

/// What must be below a seal.
#[derive(Default)]
pub struct Needs {
    /// Sealed packages that have not landed, dependencies first.
    pub parents: Vec<Package>,
    /// Commits of the target. Of each list, one is enough.
    pub commits: Vec<Vec<CommitId>>,
}

pub fn seal_of(package: &Package) -> Result<&Seal> {
    package.record.life.seal().ok_or_else(|| package.wrong_lane("submit"))
}

/// Whether it is sealed with no change, as a package is that only joins its workers' results.
pub fn is_empty(context: &Context, package: &Package) -> Result<bool> {
    package.record.life.seal().map_or(Ok(false), |seal| Ok(context.repo.tree_of(&seal.base)? == seal.tree))
}

impl Needs {
    /// Those of a pull request's packages that lie outside it.
    pub fn of(visit: &Visit, members: &[Package]) -> Result<Self> {
        let mut needs = Self::default();
        for member in members {
            let related = catalog::related(visit.context, member)?;
            for need in finished_dependencies(&related, member.id())? {
                let is_known = members.iter().chain(&needs.parents).any(|known| known.id() == need.id());
                if let Some(landed) = need.landed() {
                    needs.add_landed(visit, member, need, landed)?;
                } else if !is_known && need.awaits_landing() && !is_empty(visit.context, need)? {
                    needs.parents.push(need.clone());
                }
            }
        }
        Ok(needs)
    }

    fn add_landed(&mut self, visit: &Visit, member: &Package, need: &Package, landed: &CommitId) -> Result<()> {
        if visit.is_on_the_target(landed)? {
            let seal = need.record.life.seal().map(|seal| &seal.commit);
            let mut commits = vec![landed.clone()];
            if seal.map_or(Ok(false), |seal| visit.is_on_the_target(seal))? {
                commits.extend(seal.cloned());
            }
            self.commits.push(commits);
        } else if member.brief.depends_on.contains(&need.id()) && need.record.target == visit.target {
            let remote = &visit.site.upstream.name;
            let message = format!("{} needs {}, which has landed here and not on {remote}", member.id(), need.id());
            return Err(Error::new(Kind::NotPushed, message, format!("run `git push {remote} {}`", visit.target)));
        }
        Ok(())
    }

    fn seals(&self) -> Result<BTreeMap<Id, CommitId>> {
        self.parents.iter().map(|parent| Ok((parent.id(), seal_of(parent)?.commit.clone()))).collect()
    }

    fn has_its_commits_in(&self, context: &Context, base: &CommitId) -> Result<bool> {
        for commits in &self.commits {
            let mut is_in = false;
            for commit in commits {
                is_in = is_in || context.repo.is_ancestor(commit, base)?;
            }
            if !is_in {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The parent whose seal has all the rest.
    fn top(&self, context: &Context) -> Result<Option<(Id, CommitId)>> {
        let seals = self.seals()?;
        for (id, commit) in &seals {
            let mut has_all = self.has_its_commits_in(context, commit)?;
            for other in seals.values() {
                has_all = has_all && context.repo.is_ancestor(other, commit)?;
            }
            if has_all {
                return Ok(Some((*id, commit.clone())));
            }
        }
        Ok(None)
    }

    /// For a package that follows another in one pull request.
    pub fn placement_after(&self, before: &[Package], patch: &Patch) -> Result<Placement> {
        let mut built_on = self.seals()?;
        let mut commit = patch.base.clone();
        let mut footing = Footing::Target;
        for member in before {
            commit = seal_of(member)?.commit.clone();
            footing = Footing::Parent(member.id());
            built_on.insert(member.id(), commit.clone());
        }
        if commit == patch.base {
            return Ok(Placement::Stays(footing));
        }
        Ok(Placement::Moves(vec![(footing, Base { commit, built_on })]))
    }

    /// For the first package of a pull request. `own_base` is the one that was last made for it.
    pub fn placement(
        &self,
        visit: &Visit,
        package: &Package,
        patch: &Patch,
        own_base: Option<&CommitId>,
    ) -> Result<Placement> {
        let context = visit.context;
        let built_on = self.seals()?;
        if self.parents.is_empty() {
            // A target that has only moved is no cause: a new push would cost the reviewers' approvals.
            let stays = visit.is_on_the_target(&patch.base)?
                && self.has_its_commits_in(context, &patch.base)?
                && replay(context, &patch.base, &patch.tree, &visit.tip)?.conflicts.is_empty();
            let on_the_tip = Base { commit: visit.tip.clone(), built_on };
            return Ok(if stays {
                Placement::Stays(Footing::Target)
            } else {
                Placement::Moves(vec![(Footing::Target, on_the_tip)])
            });
        }

        let mut choices = Vec::new();
        if let Some((id, commit)) = self.top(context)? {
            if commit == patch.base {
                return Ok(Placement::Stays(Footing::Parent(id)));
            }
            choices.push((Footing::Parent(id), Base { commit, built_on: built_on.clone() }));
        }
        let work = &package.record.work;
        let is_on_its_own_base = own_base == Some(&patch.base) && work.base.as_ref() == own_base;
        if is_on_its_own_base && work.built_on == built_on && self.has_its_commits_in(context, &patch.base)? {
            return Ok(Placement::Stays(Footing::OwnBase));
        }
        // It may rely on more of the target than its parent's branch has.
        match stacked_on(context, package, &visit.tip, &Vec::from_iter(&self.parents)) {
            Ok(base) if choices.iter().all(|(_, known)| known.commit != base.commit) => {
                choices.push((Footing::OwnBase, base));
            }
            Err(err) if choices.is_empty() || err.kind != Kind::Waiting => return Err(err),
            _ => {}
        }
        Ok(Placement::Moves(choices))
    }
}
