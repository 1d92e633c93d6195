//! Runs one verification's commands on either side of its change.

use crate::config::GateKind;
use crate::exec::{Command, Executor, Job, JobOutcome, JobStep, Run, RunCache, Subject};
use crate::model::{CommitId, TreeId};
use crate::sys::error::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Candidate,
    Base,
}

pub struct GateRunner<'a> {
    pub executor: &'a mut dyn Executor,
    /// With none, everything runs anew.
    pub cache: Option<&'a RunCache<'a>>,
    pub base: &'a CommitId,
    /// A commit of the tree under test.
    pub candidate: &'a CommitId,
    /// All of this verification's commands, in their order.
    pub commands: &'a [Command],
}

impl GateRunner<'_> {
    pub(super) fn job(&self, side: Side, commands: impl IntoIterator<Item = Command>) -> Job {
        match side {
            Side::Candidate => Job::new(self.candidate, Subject::Change, commands),
            Side::Base => Job::new(self.base, Subject::Base, commands),
        }
    }

    /// Runs one command, after the build gates that come before it. `None` if that side cannot be set up.
    pub(super) fn alone(&mut self, command: &Command, side: Side) -> Result<Option<Run>> {
        self.alone_after(Vec::new(), command, side)
    }

    /// As [`Self::alone`], with `steps` between the builds and the command.
    pub(super) fn alone_after(&mut self, steps: Vec<JobStep>, command: &Command, side: Side) -> Result<Option<Run>> {
        let earlier = self.commands.iter().take_while(|other| other.name != command.name);
        let mut job = self.job(side, earlier.filter(|other| other.kind == GateKind::Build).cloned());
        job.steps.extend(steps);
        job.steps.push(JobStep::Run(Box::new(command.clone())));
        Ok(match self.executor.run(&job)? {
            JobOutcome::SetupFailed(_) => None,
            JobOutcome::Ran(mut runs) => runs.pop(),
        })
    }

    pub(super) fn remember(&self, tree: &TreeId, run: &Run) -> Result<()> {
        self.cache.map_or(Ok(()), |cache| cache.put(tree, run))
    }

    /// The claim that the test gates read this part of the code.
    pub(super) fn claim_of_reading(&self, part: &str) -> String {
        let gates = self.commands.iter().filter(|command| command.is_test_gate());
        format!("{:?}{part}", Vec::from_iter(gates.map(|gate| &gate.text)))
    }
}
