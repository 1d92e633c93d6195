//! Pull requests that have ended: a merge lands their packages, and a closing cancels them.

use super::visit::Visit;
use super::{MARK, Outcome, issues, stack};
use crate::config::{CONFIG_FILE, ForgeKind};
use crate::forge::{Edit, PullRequest, PullState};
use crate::lifecycle::{Event, Lane};
use crate::model::CommitId;
use crate::ops::base::replay;
use crate::ops::transition::transition;
use crate::ops::{examine, ledger, locking, steer};
use crate::store::{Package, Submission};
use crate::sys::error::{Error, Kind, Result};

impl Visit<'_> {
    /// Afterwards, each submission that is stored as open is open on the forge too.
    pub fn settle_endings(&mut self, outcome: &mut Outcome) -> Result<()> {
        let mut open = self.open_submissions()?;
        // A merge into another branch goes where that branch has gone, and takes along what was merged into its own.
        open.sort_by_key(|submission| match self.height_of(&submission.branch) {
            0 => 0,
            height => usize::MAX - height,
        });
        for listed in open {
            let current = self.context.store.submission(&listed.members[0])?.unwrap_or(listed);
            let settled = self.settle(current);
            outcome.absorb(self.context, settled)?;
        }
        let packages = self.context.packages()?;
        for package in packages.values().filter(|package| package.record.target == self.target) {
            self.land_if_empty(package)?;
        }
        outcome.absorb(self.context, issues::close_finished(self)).map(drop)
    }

    /// How many branches lie between this one and the target.
    fn height_of(&self, branch: &str) -> usize {
        let below = |branch: &&str| self.pulls.get(*branch).map(|pull| &*pull.base).filter(|base| *base != self.target);
        std::iter::successors(below(&branch), below).take(self.pulls.len()).count()
    }

    fn settle(&mut self, mut submission: Submission) -> Result<()> {
        let members = self.members_of(&submission)?;
        let Some(pull) = self.pulls.get(&submission.branch).cloned() else {
            return self.settle_by_git(submission, &members);
        };
        if submission.number.is_none() {
            submission.number = Some(pull.number);
            submission.url = Some(pull.url.clone());
            submission.head.get_or_insert_with(|| pull.head.clone());
            self.context.store.save_submission(&submission, &[])?;
        }
        match (pull.state, &pull.merged_as) {
            (PullState::Open, _) if members.iter().all(|member| member.lane() == Lane::Cancelled) => {
                self.withdraw(submission, &pull)
            }
            (PullState::Open, _) => Ok(()),
            (PullState::Merged, Some(commit)) if self.is_on_the_target(commit)? => {
                self.land(submission, &members, Some(commit))
            }
            (PullState::Merged, _) if self.have_landed(&members)? => self.land(submission, &members, None),
            (PullState::Merged, _) if pull.base != self.target => self.follow_merge(submission, &members, &pull),
            // The target was rewound since, and so the work has been turned down.
            (PullState::Merged, Some(_)) => self.cancel(submission, &members),
            (PullState::Merged, None) => Ok(()),
            (PullState::Closed, _) if self.has_lost_its_base(&submission, &pull) => self.start_over(submission, &pull),
            (PullState::Closed, _) => self.cancel(submission, &members),
        }
    }

    /// Where no forge can be asked, a branch that has gone without a merge is all that tells of a closing.
    fn settle_by_git(&self, submission: Submission, members: &[Package]) -> Result<()> {
        if self.have_landed(members)? {
            return self.land(submission, members, None);
        }
        if members.iter().all(|member| member.lane() == Lane::Cancelled) {
            return self.context.store.save_submission(&Submission::default(), &submission.members);
        }
        if submission.number.is_some() && self.site.kind == ForgeKind::Git {
            let remote = &self.site.upstream.name;
            let message = format!("cannot ask about {}, since {remote} now counts as plain git", submission.name());
            let hint = format!("set `kind` under [forge] in {CONFIG_FILE} to its forge, or cancel its packages");
            return Err(Error::new(Kind::ForgeUnreachable, message, hint));
        }
        let was_deleted =
            self.api().is_none() && submission.head.is_some() && !self.branches.contains_key(&submission.branch);
        if was_deleted { self.cancel(submission, members) } else { Ok(()) }
    }

    fn have_landed(&self, members: &[Package]) -> Result<bool> {
        for member in members {
            if !member.landed().map_or(Ok(false), |commit| self.is_on_the_target(commit))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// `merged_as` is the forge's word, for the packages that git alone does not find on the target.
    fn land(&self, mut submission: Submission, members: &[Package], merged_as: Option<&CommitId>) -> Result<()> {
        let mut unrecognised = Vec::new();
        let mut left = Vec::new();
        for member in members.iter().filter(|member| member.landed().is_none() && !member.was_taken_out) {
            // A package joins before its push, and that push may never have got through.
            let was_in = submission.seals.contains_key(&member.record.uid)
                || merged_as.map_or(Ok(false), |commit| self.holds_all(commit, std::slice::from_ref(member)))?;
            if was_in {
                unrecognised.push(member);
            } else {
                left.push(member.record.uid.clone());
            }
        }
        submission.members.retain(|uid| !left.contains(uid));
        if let Some(commit) = merged_as.filter(|_| !unrecognised.is_empty()) {
            ledger::note_merge(self.context, &unrecognised, commit)?;
        }
        for member in members.iter().filter(|member| submission.members.contains(&member.record.uid)) {
            self.note_landing(member, &format!("its {} was merged", submission.name()))?;
        }
        submission.state = PullState::Merged;
        self.delete_own_bases(&submission, None)?;
        self.context.store.save_submission(&submission, &left)
    }

    /// History has landed it already. This stops a round that is under way, and writes the package's log.
    fn note_landing(&self, member: &Package, cause: &str) -> Result<()> {
        let context = self.context;
        let id = member.id();
        let (mut package, _guard) = locking::stop_and_lock(context, id, |_| Ok(()))?;
        let Some(commit) = package.landed().cloned() else { return Ok(()) };
        let line = format!("landed on {} as {}: {cause}", self.target, commit.short());
        context.progress.step(&format!("{id}: {line}"));
        let sent = package.submission.as_ref().and_then(|submission| submission.seals.get(&package.record.uid));
        if sent.is_some() && sent != package.record.life.seal().map(|seal| &seal.commit) {
            context.progress.warn(&format!("{id} was merged before its latest correction was pushed"));
        }
        transition(context, &mut package, Event::Landed { commit }, &line)?;
        examine::forget(&context.workspace().pool(true)?, &package.record)
    }

    /// A package that only joins its workers' results has no pull request, and lands with the last of theirs.
    fn land_if_empty(&self, package: &Package) -> Result<()> {
        let context = self.context;
        if !package.awaits_landing() || !stack::is_empty(context, package)? {
            return Ok(());
        }
        let mut last: Option<CommitId> = None;
        for id in &package.brief.depends_on {
            let need = context.package(*id)?;
            match need.landed() {
                Some(commit) if self.is_on_the_target(commit)? => {
                    if last.as_ref().map_or(Ok(true), |last| context.repo.is_ancestor(last, commit))? {
                        last = Some(commit.clone());
                    }
                }
                None if need.lane() == Lane::Done && !need.awaits_landing() => {}
                _ => return Ok(()),
            }
        }
        let Some(commit) = last else { return Ok(()) };
        ledger::note_merge(context, &[package], &commit)?;
        self.note_landing(package, "all of its parts were merged")
    }

    /// A stacked pull request was merged into the branch below it, and so goes wherever that one goes.
    fn follow_merge(&self, submission: Submission, members: &[Package], pull: &PullRequest) -> Result<()> {
        let context = self.context;
        let below = self.open_submissions()?.into_iter().find(|other| other.branch == pull.base);
        if let Some(mut below) = below {
            context.progress.step(&format!(
                "{} was merged into {}, and is now part of it",
                submission.name(),
                below.name()
            ));
            below.members.extend(submission.members);
            below.seals.extend(submission.seals);
            return context.store.save_submission(&below, &[]);
        }
        let merged_below = self.pulls.get(&pull.base).and_then(|below| below.merged_as.as_ref());
        if let Some(commit) = merged_below
            && self.is_on_the_target(commit)?
            && self.holds_all(commit, members)?
        {
            return self.land(submission, members, Some(commit));
        }
        context.progress.warn(&format!(
            "{} was merged into {}, from where it will not reach the target",
            submission.name(),
            pull.base
        ));
        self.start_over(submission, pull)
    }

    /// The last member's seal has the work of all.
    fn holds_all(&self, commit: &CommitId, members: &[Package]) -> Result<bool> {
        let seals = members.first().zip(members.last());
        let seals = seals.and_then(|(first, last)| first.record.life.seal().zip(last.record.life.seal()));
        let Some((first, last)) = seals else { return Ok(false) };
        let merged = replay(self.context, &first.base, &last.tree, commit)?;
        Ok(merged.conflicts.is_empty() && merged.tree == self.context.repo.tree_of(commit)?)
    }

    /// A forge closes a pull request whose base is deleted, and nobody has turned it down by that.
    fn has_lost_its_base(&self, submission: &Submission, pull: &PullRequest) -> bool {
        pull.base.starts_with("dual/")
            && !self.branches.contains_key(&pull.base)
            && self.branches.contains_key(&submission.branch)
    }

    /// The branch gets a new pull request.
    fn start_over(&self, submission: Submission, pull: &PullRequest) -> Result<()> {
        let mut again = Submission { number: None, url: None, own_base: None, described: String::new(), ..submission };
        again.superseded.push(pull.number);
        again.seals.clear();
        self.context.store.save_submission(&again, &[])
    }

    fn cancel(&self, mut submission: Submission, members: &[Package]) -> Result<()> {
        let was_in = |uid: &String| submission.seals.is_empty() || submission.seals.contains_key(uid);
        let (were_in, left): (Vec<_>, Vec<_>) = submission.members.iter().cloned().partition(was_in);
        submission.members = were_in;
        for member in members.iter().filter(|member| submission.members.contains(&member.record.uid)) {
            match steer::cancel(self.context, member.id()) {
                Ok(_) => {
                    let line = format!("its {} has ended without a merge", submission.name());
                    self.context.store.log_event(&member.record.uid, &line, None)?;
                    self.context.progress.step(&format!("{}: cancelled: {line}", member.id()));
                }
                Err(err) if err.kind == Kind::WrongLane => {}
                Err(err) => return Err(err),
            }
        }
        submission.state = PullState::Closed;
        self.context.store.save_submission(&submission, &left)
    }

    /// Left open, it would still show as verified.
    fn withdraw(&self, mut submission: Submission, pull: &PullRequest) -> Result<()> {
        let Some(api) = self.api() else { return Ok(()) };
        api.edit(pull.number, &Edit { closes: true, ..Edit::default() })?;
        submission.state = PullState::Closed;
        self.context.store.save_submission(&submission, &[])?;
        self.context.progress.step(&format!("closed {}, whose work was cancelled", submission.name()));
        api.comment(pull.number, &format!("{MARK} -->\nThis work was cancelled."))
    }
}
