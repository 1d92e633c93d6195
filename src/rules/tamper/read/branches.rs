//! Follows branches, loops and handlers, which decide whether an assertion is reached and whether its failure counts.

use super::calls::{self, TestAction, effect};
use super::claim::{Claim, Relation, empty};
use super::code::{Code, Kind, Lines, leaf, node};
use super::constant::truth;
use super::flow::{Exit, Flow};
use super::marks::{provided_rows, rows_of, skips_when};
use super::matchers::thrower;
use super::model::{Fate, Location, Row};
use super::platform;
use crate::rules::syntax::Language;

impl Flow<'_> {
    /// Walks one way through a branch. Returns its exit, and whether anything on it can fail or skip the test.
    fn arm(&mut self, condition: Option<(Code, bool)>, code: &Code) -> (Exit, bool) {
        let start = self.body.checks.len();
        let skips = self.body.skips.len();
        let outer = std::mem::replace(&mut self.condition, condition);
        let exit = self.walk(code);
        self.condition = outer;
        (exit, self.since(start).next().is_some() || self.body.skips.len() > skips)
    }

    pub fn branch(&mut self, condition: &Code, then: &Code, otherwise: &Code) -> Exit {
        let does = |arm: &Code, wanted| {
            arm.statements().iter().any(|statement| effect(statement, self.language) == Some(wanted))
        };
        let [then_fails, else_fails] = [then, otherwise].map(|arm| {
            does(arm, TestAction::Fails) && !arm.statements().iter().any(|statement| calls::rejects_misuse(statement))
        });
        let then_logs = does(then, TestAction::Logs);
        let start = self.body.checks.len();
        self.expression(condition, false);
        let asserts = self.since(start).any(|check| check.claim.relation != Relation::Succeeds);
        if then_fails || else_fails {
            self.note(condition, Fate::Live, |condition| Claim::of(condition, then_fails));
            return self.walk(if then_fails { otherwise } else { then });
        }
        if then_logs {
            self.note(condition, Fate::Logged, |condition| Claim::of(condition, true));
        }
        let resolved = self.frame.resolve(condition);
        if condition.is(Kind::Binary, "matches") {
            self.frame.unpack(&condition.parts[1], &condition.parts[0]);
        }
        if let Some(holds) = truth(&resolved) {
            let (taken, left) = if holds { (then, otherwise) } else { (otherwise, then) };
            let skips = self.body.skips.len();
            self.walk_as(Fate::Unreachable, left);
            self.body.skips.truncate(skips);
            return self.walk(taken);
        }
        let start = self.body.checks.len();
        let arms = [(true, then), (false, otherwise)].map(|(when, arm)| self.arm(Some((resolved.clone(), when)), arm));
        // A way around the assertions that only another system takes is a skip for that system.
        if let Some(holds) = platform::holds_here(&resolved) {
            let (here, elsewhere) = if holds { (arms[0], arms[1]) } else { (arms[1], arms[0]) };
            if let ((Exit::Never, _), (exit, false)) = (here, elsewhere) {
                if self.since(start).next().is_some() || exit != Exit::Never {
                    self.body.skips.extend(skips_when(&resolved, !holds, self.place(condition)));
                }
                return Exit::Never;
            }
        }
        if asserts { Exit::Never } else { self.join(start, &arms) }
    }

    pub fn switch(&mut self, subject: &Code, arms: &[Code]) -> Exit {
        // Go's switch with no subject is a chain of conditions.
        if self.language == Language::Go && subject.kind == Kind::Block {
            for (condition, body) in arms.iter().filter_map(|arm| arm.parts.split_first()) {
                match condition.kind {
                    Kind::Binary | Kind::Not => {
                        self.branch(condition, &node(Kind::Block, "", body.to_vec(), condition.lines), subject);
                    }
                    _ => {
                        for statement in [condition].into_iter().chain(body) {
                            self.walk(statement);
                        }
                    }
                }
            }
            return Exit::Never;
        }
        self.expression(subject, false);
        let start = self.body.checks.len();
        let resolved = self.frame.resolve(subject);
        arms.iter().filter_map(|arm| arm.parts.first()).for_each(|pattern| self.frame.unpack(pattern, subject));
        let arms: Vec<_> = arms.iter().map(|arm| self.arm(Some((resolved.clone(), true)), arm)).collect();
        // A `break` leaves only the switch.
        let exit = self.join(start, &arms);
        if matches!(self.language, Language::Rust | Language::Python) { exit } else { Exit::Never }
    }

    /// A way that asserts nothing is a way around the assertions on the others, and if it exits, around all later ones.
    fn join(&mut self, start: usize, arms: &[(Exit, bool)]) -> Exit {
        let quiet = || arms.iter().filter(|(_, asserts)| !asserts);
        if quiet().next().is_some() {
            self.since(start).for_each(|check| check.conditions += 1);
        }
        match quiet().any(|(exit, _)| *exit != Exit::Never) {
            true if arms.iter().all(|(exit, _)| *exit == Exit::Always) => Exit::Always,
            true => Exit::Sometimes,
            false => Exit::Never,
        }
    }

    pub fn repeat(&mut self, variables: &Code, source: &Code, body: &Code) -> Exit {
        self.expression(source, false);
        let provided = || {
            if source.kind != Kind::Call || source.parts[0].kind != Kind::Name {
                return None;
            }
            provided_rows(self.frame.names.function(source.last_name(), source.lines.0)?)
        };
        let mut rows = rows_of(source, &|name| self.frame.value(name)).or_else(provided).unwrap_or_default();
        let start = self.body.checks.len();
        self.frame.forget(variables);
        if truth(source) == Some(false) {
            self.walk_as(Fate::Unreachable, body);
        } else if self.walk(body) == Exit::Always
            && body.statements().last().is_some_and(|last| last.text != "continue")
        {
            rows.truncate(1);
        }
        if self.body.checks.len() > start {
            self.note_rows(rows);
            self.body.loop_sources.extend([source.id, self.frame.resolve(source).id]);
        }
        Exit::Never
    }

    /// Rows count against the budget too, since many loops may go over one long table.
    pub fn note_rows(&mut self, rows: Vec<Code>) {
        let Some(left) = self.budget.checked_sub(rows.len() / 20) else { return };
        let file = self.frame.file;
        self.budget = left;
        self.body.rows.extend(rows.into_iter().map(|code| Row { place: Location { file, lines: code.lines }, code }));
    }

    pub fn attempt(&mut self, body: &Code, clauses: &[Code]) -> Exit {
        let (catches, others): (Vec<_>, Vec<_>) = clauses.iter().partition(|clause| clause.kind == Kind::Catch);
        let language = self.language;
        let fails = |code: &Code| {
            code.statements().iter().position(|statement| effect(statement, language) == Some(TestAction::Fails))
        };
        let awaited =
            fails(body).or_else(|| others.iter().find_map(|clause| fails(clause)).map(|_| body.statements().len()));
        if let (Some(end), [first, ..]) = (awaited, &catches[..]) {
            let thrower = node(Kind::Block, "", body.statements()[..end].to_vec(), body.lines);
            let types: Vec<_> = first.parts[0]
                .names()
                .filter(|name| name.starts_with(char::is_uppercase))
                .map(|name| leaf(Kind::Name, name))
                .collect();
            self.expect_error(&thrower, &types, body.lines);
            for catch in &catches {
                self.walk(&catch.parts[1]);
            }
            return Exit::Never;
        }
        let start = self.body.checks.len();
        let calls = self.body.calls;
        let mut exit = self.walk(body);
        let end = self.body.checks.len();
        for catch in catches {
            let types = &catch.parts[0];
            let handler = &catch.parts[1];
            let skips = self.body.skips.len();
            let (leaves, asserts) = self.arm(Some((types.clone(), true)), handler);
            let rethrows = handler.all().any(|part| effect(part, language) == Some(TestAction::Fails));
            if rethrows || self.body.skips.len() > skips || (asserts && !calls::catches_assertions(types, language)) {
                continue;
            }
            self.swallow(start..end, types);
            self.body.calls = calls;
            exit = exit.max(if asserts { Exit::Never } else { leaves.min(Exit::Sometimes) });
        }
        others.into_iter().fold(exit, |exit, clause| {
            let this = self.walk(clause);
            if clause.statements().last().is_some_and(|last| last.kind == Kind::Return) {
                self.swallow(start..end, &empty());
            }
            exit.max(this)
        })
    }

    fn swallow(&mut self, range: std::ops::Range<usize>, types: &Code) {
        let is_total = calls::catches_assertions(types, self.language);
        for check in self.body.checks[range].iter_mut().filter(|check| check.is_live()) {
            if is_total { check.fate = Fate::Swallowed } else { check.exits += 1 }
        }
    }

    fn expect_error(&mut self, code: &Code, expected: &[Code], lines: Lines) {
        let thrower = thrower(code);
        let thrower = node(thrower.kind, &thrower.text, thrower.parts.clone(), lines);
        self.note(&thrower, Fate::Live, |thrower| vec![Claim::new(Relation::Throws, thrower, expected)]);
        self.walk_as(Fate::Expected, code);
    }

    pub fn with(&mut self, managers: &Code, body: &Code) -> Exit {
        let start = self.body.checks.len();
        let managers = self.frame.resolve(managers);
        let named = |names: &[&str]| managers.parts.iter().find(|manager| names.contains(&manager.last_name()));
        if let Some(raises) = named(&["raises", "assertRaises", "assertRaisesRegex", "assertRaisesRegexp"]) {
            let expected = raises.arguments().iter().filter(|argument| argument.text != "msg");
            self.expect_error(
                body,
                &expected
                    .map(|part| if part.kind == Kind::Pair { &part.parts[0] } else { part })
                    .cloned()
                    .collect::<Vec<_>>(),
                managers.lines,
            );
            return Exit::Never;
        }
        if let Some(warns) = named(&["warns", "assertWarns", "assertWarnsRegex", "deprecated_call", "assertLogs"]) {
            let warns = node(Kind::Call, "", warns.parts.clone(), body.lines);
            self.note(&warns, Fate::Live, |warns| vec![Claim::new(Relation::Unknown, warns, &[])]);
        }
        self.body.calls += 1;
        let exit = self.walk(body);
        if let Some(suppress) = named(&["suppress"]) {
            self.swallow(start..self.body.checks.len(), suppress);
        }
        exit
    }
}
