//! Holds one attempt against its held-out tests, and says what they have shown.

use super::examiner::Commission;
use super::failure::{self, FLAKY, Failure, WAIVED};
use super::paper::Paper;
use super::{Exam, Examined, dispute, roles, unexamined};
use crate::exec::results::{Status, Test};
use crate::model::{DroppedTest, Examination, Finding, HeldOutFile, PassedTest};
use crate::ops::lease;
use crate::ops::transition::budget_of;
use crate::plan::ExaminersAnswer;
use crate::rules::{interface, tamper};
use crate::seal::receipt::HeldOut;
use crate::store::Package;
use crate::sys::error::Result;
use crate::text;
use crate::verify::held_out::{HeldOutRun, HeldOutRunner, OnBase, UNNAMED, name_of, written_title};
use crate::verify::{GateRunner, Sources, Waivers, is_refactor};

const EXAMINER_FAILED: &str = "the examiner failed";

pub(super) struct Sitting<'s, 'a, 'g> {
    pub exam: &'s mut Exam<'a, 'g>,
    pub package: &'s mut Package,
    pub commission: &'s mut Commission,
    pub paper: Paper,
    /// What the paper's answer says.
    pub answer: ExaminersAnswer,
}

pub fn judge(exam: &mut Exam, package: &mut Package) -> Result<Examined> {
    let context = exam.context;
    let worker = package.record.work.agent.clone();
    let budget = budget_of(context, &package.record);
    package.record.work.examination = None;
    let commission = Commission::new(context, exam.pool, package, worker.as_deref(), exam.gates.commands, budget)?;
    let Some(mut commission) = commission else { return Ok(Examined::default()) };
    if commission.start == *exam.gates.base {
        return examine(exam, package, &mut commission);
    }
    // The whole of a split package answers for all that its parts have changed.
    let start = &commission.start.clone();
    let sources = Sources::read(&context.repo, &context.repo.changes(start, exam.passed.tree())?)?;
    let GateRunner { candidate, commands, .. } = *exam.gates;
    let gates = &mut GateRunner { executor: &mut *exam.gates.executor, cache: None, base: start, candidate, commands };
    examine(&mut Exam { changes: &sources.files, gates, ..*exam }, package, &mut commission)
}

fn examine(exam: &mut Exam, package: &mut Package, commission: &mut Commission) -> Result<Examined> {
    let changes_code =
        exam.changes.iter().any(|file| !tamper::is_test_path(&file.path) && interface::changes_code(file));
    let examined = lease::renewing(exam.context, package.id(), || match commission.paper() {
        None if !changes_code => Ok(Examined::default()),
        _ if !commission.has_a_test_gate() => Ok(without_tests("no test gate applies to it")),
        None if commission.has_failed_for_good() => Ok(without_tests(EXAMINER_FAILED)),
        paper => sit(exam, package, commission, paper),
    });
    package.record.work.usage.add(commission.usage);
    let mut examined = examined?;
    examined.finding.take_if(|finding| !finding.blocks() && !changes_code);
    package.record.work.examination = examined.held_out.as_ref().map(|held_out| held_out.examination.clone());
    Ok(examined)
}

fn without_tests(why: &str) -> Examined {
    Examined { finding: Some(unexamined(why)), held_out: None }
}

fn sit(exam: &mut Exam, package: &mut Package, commission: &mut Commission, paper: Option<Paper>) -> Result<Examined> {
    let paper = match paper.map_or_else(|| commission.write(exam.context, exam.pool, exam.policy), Ok) {
        Ok(paper) => paper,
        Err(err) if roles::can_do_without(&err) => {
            exam.context.progress.warn(&format!("{}: the examiner failed: {err}", package.id()));
            return Ok(without_tests(EXAMINER_FAILED));
        }
        Err(err) => return Err(err),
    };
    let answer = ExaminersAnswer::parse(&paper.answer, &commission.task.brief);
    let mut sitting = Sitting { exam, package, commission, paper, answer };
    let examined = sitting.conclude();
    sitting.paper.save(&sitting.commission.folder)?;
    examined
}

impl<'g> Sitting<'_, '_, 'g> {
    fn conclude(&mut self) -> Result<Examined> {
        self.complete_the_tests()?;
        loop {
            let (run, mut failures) = self.run_until_usable()?;
            let files = self.paper.files.len();
            if dispute::is_due(&self.paper, &failures, self.package.record.life.round()) {
                dispute::settle(self, &run, &failures)?;
                failures.retain(|failure| !self.paper.is_dropped(&failure.name));
            }
            // A failure that is dropped now may have hidden that the run was cut short.
            let may_hide_more = failures.is_empty() && run.is_cut_short && run.failed().next().is_some();
            if self.paper.files.len() < files || may_hide_more {
                continue;
            }
            return if failures.is_empty() { self.passed(&run) } else { self.failed(&run, &failures) };
        }
    }

    /// A test that fails and then passes shows nothing either way. One that has failed must be seen to pass.
    pub fn steady_failures(&mut self, run: &HeldOutRun) -> Result<Vec<Failure>> {
        let known = self.paper.steady.clone();
        if self.exam.policy.retries > 0 && run.failed().any(|test| !known.contains(&name_of(test))) {
            let files = self.paper.files.clone();
            let flaky = self.runner().flaky_among(run, &files)?;
            flaky.iter().filter(|name| !known.contains(*name)).for_each(|name| self.paper.drop_test(name, FLAKY, None));
        }
        let Self { paper, answer, .. } = &*self;
        let failure =
            |test| Failure::of_test(run, test, &paper.files, answer.criteria_of(&names_of(test, &paper.files)));
        let mut failures: Vec<_> =
            run.failed().map(failure).filter(|failure| !paper.is_dropped(&failure.name)).collect();
        if failures.is_empty() {
            let lost = known.iter().filter(|name| !run.has_run(name) && !paper.is_dropped(name));
            failures.extend(lost.map(|name| Failure::of_lost_test(name)));
        }
        self.paper.steady.extend(failures.iter().map(|failure| failure.name.clone()));
        Ok(failures)
    }

    /// Where the user has waived the failure, the tests that passed are evidence all the same.
    fn failed(&mut self, run: &HeldOutRun, failures: &[Failure]) -> Result<Examined> {
        let life = &self.package.record.life;
        let finding = failure::tell(&mut self.paper, failures, &self.commission.task.brief, life.round());
        let waivers = Waivers { policy: self.exam.policy, allow: &self.package.brief.allow, accepted: life.accepted() };
        let is_waived = !waivers.apply(vec![finding.clone()]).0.iter().any(Finding::blocks);
        self.log(&format!("{} failed", text::count(failures.len(), "held-out test")));
        let mut held_out = self.held_out(Vec::new());
        if is_waived && run.fault.is_none() {
            let waived =
                |failure: &Failure| DroppedTest { name: failure.name.clone(), why: WAIVED.into(), quotation: None };
            held_out.examination.tests = self.passed_tests(run)?;
            held_out.examination.dropped.extend(failures.iter().map(waived));
        }
        Ok(Examined { finding: Some(finding), held_out: Some(held_out) })
    }

    fn passed(&mut self, run: &HeldOutRun) -> Result<Examined> {
        let tests = self.passed_tests(run)?;
        if !tests.is_empty() {
            let new = tests.iter().filter(|test| test.fails_on_base).count();
            self.log(&format!("{} passed; the base fails {new} of them", text::count(tests.len(), "held-out test")));
        }
        Ok(Examined { finding: self.lack_of_evidence(run, &tests), held_out: Some(self.held_out(tests)) })
    }

    fn passed_tests(&mut self, run: &HeldOutRun) -> Result<Vec<PassedTest>> {
        let mut tests = Vec::new();
        for test in run.tests.iter().filter(|test| test.status == Status::Passed) {
            let name = name_of(test);
            let fails_on_base = self.on_base(run, &name)? != OnBase::Passes;
            let shows = self.answer.shown_by(&names_of(test, &self.paper.files), fails_on_base);
            tests.push(PassedTest { name, shows, fails_on_base });
        }
        Ok(tests)
    }

    fn lack_of_evidence(&self, run: &HeldOutRun, tests: &[PassedTest]) -> Option<Finding> {
        let why = match tests {
            _ if run.is_cut_short => "the test runner stops at a dropped test, so others may never have run",
            _ if tests.iter().any(|test| test.fails_on_base || !test.shows.is_empty()) => return None,
            [] if self.paper.dropped.is_empty() => "the examiner wrote none",
            [] => "some were dropped, and no other is known to have passed",
            _ if is_refactor(&self.commission.task.brief) => return None,
            _ => "all pass without the change too",
        };
        Some(unexamined(why))
    }

    /// The base is run once for a set of files.
    pub fn on_base(&mut self, run: &HeldOutRun, name: &str) -> Result<OnBase> {
        if !self.paper.on_base.contains_key(name) && run.has_run(name) {
            let files = self.paper.files.clone();
            let base = self.runner().on_base(&files)?;
            self.paper.on_base.extend(run.tests.iter().map(|test| (name_of(test), base.result_of(test))));
        }
        Ok(self.paper.on_base.get(name).copied().unwrap_or(OnBase::DoesNotLoad))
    }

    fn held_out(&self, tests: Vec<PassedTest>) -> HeldOut {
        let examination = Examination {
            examiner: self.paper.examiner.clone(),
            tests,
            dropped: self.paper.dropped.clone(),
            untestable: self.answer.untestable(),
        };
        HeldOut { examination, files: self.paper.files.clone() }
    }

    pub fn runner(&mut self) -> HeldOutRunner<'_, 'g> {
        let Exam { context, passed, .. } = *self.exam;
        HeldOutRunner {
            repo: &context.repo,
            gates: self.exam.gates,
            plain: passed.runs(),
            logs: &self.commission.folder,
            dropped: &self.paper.dropped,
        }
    }

    pub fn log(&self, line: &str) {
        let context = self.exam.context;
        context.progress.step(&format!("{}: {line}", self.package.id()));
        // The line is only history, and the verdict does not depend on it.
        let _ = context.store.log_event(&self.package.record.uid, line, None);
    }
}

/// What the examiner may have called a test: its title, and then its groups.
///
/// Where the runner names no test, nothing shows that the one which the examiner claims for a criterion has run.
fn names_of<'t>(test: &'t Test, files: &[HeldOutFile]) -> Vec<&'t str> {
    if test.name == UNNAMED {
        return Vec::new();
    }
    let groups = test.name.rsplit(" > ").flat_map(|part| part.rsplit("::")).skip(1);
    [written_title(test, files)].into_iter().chain(groups).collect()
}
