//! Follows a test's statements, into its helpers too, and notes each assertion with whether it can fail the test.

use super::calls::{TestAction, effect, rejects_misuse};
use super::claim::{Claim, Relation, empty};
use super::code::{Code, Kind, node};
use super::frame::Frame;
use super::marks::{certain, skips_when};
use super::model::{Body, Check, Fate, Location, written};
use super::{Library, names};
use crate::rules::syntax::Language;

/// In nodes of syntax, for one test.
const HELPER_BUDGET: usize = 10_000;

/// Whether what follows a statement is left out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Never,
    Sometimes,
    Always,
}

pub struct Flow<'a> {
    pub language: Language,
    pub library: &'a Library,
    pub body: Body,
    pub frame: Frame<'a>,
    /// The helpers being followed, and how much more code of helpers this test may have read.
    pub stack: Vec<u64>,
    pub budget: usize,
    /// What the innermost branch depends on.
    pub condition: Option<(Code, bool)>,
    pub subtest: Option<String>,
    /// The statement just before this one. To say the same twice running proves no more than to say it once.
    previous: Option<u64>,
}

impl<'a> Flow<'a> {
    pub fn new(language: Language, library: &'a Library, frame: Frame<'a>, body: Body) -> Self {
        Self {
            language,
            library,
            body,
            frame,
            stack: Vec::new(),
            budget: HELPER_BUDGET,
            condition: None,
            subtest: None,
            previous: None,
        }
    }

    pub fn place(&self, code: &Code) -> Location {
        Location { file: self.frame.file, lines: code.lines }
    }

    /// Notes what `read` makes of `code`.
    pub fn note(&mut self, code: &Code, fate: Fate, read: impl Fn(&Code) -> Vec<Claim>) {
        let as_written = read(code);
        for (index, claim) in read(&self.frame.resolve(code)).into_iter().enumerate() {
            let fate = if as_written.get(index).is_some_and(|claim| claim.vacuous) { Fate::Vacuous } else { fate };
            let check = Check::new(claim, written(code, index), self.place(code));
            let repeats =
                |last: &Check| last.is_live() && last.written == check.written && last.claim.id() == check.claim.id();
            if !(self.previous == Some(code.id) && self.body.checks.last().is_some_and(repeats)) {
                self.body.checks.push(Check { fate, subtest: self.subtest.clone(), ..check });
            }
        }
    }

    /// The assertions noted since there were `start` of them.
    pub fn since(&mut self, start: usize) -> impl Iterator<Item = &mut Check> {
        self.body.checks[start..].iter_mut().filter(|check| check.is_live())
    }

    pub fn walk_as(&mut self, fate: Fate, code: &Code) {
        let checks = self.body.checks.len();
        let calls = self.body.calls;
        let unfollowed = std::mem::take(&mut self.body.unfollowed);
        self.walk(code);
        self.since(checks).for_each(|check| check.fate = fate);
        self.body.calls = calls;
        self.body.unfollowed = unfollowed;
    }

    /// Walks `code` as a statement.
    pub fn walk(&mut self, code: &Code) -> Exit {
        match (code.kind, &code.parts[..]) {
            (Kind::Block, statements) => return self.block(statements),
            (Kind::If, [condition, then, otherwise]) => return self.branch(condition, then, otherwise),
            (Kind::Switch, [subject, arms @ ..]) => return self.switch(subject, arms),
            (Kind::Each, [variables, source, body]) => return self.repeat(variables, source, body),
            (Kind::Try, [body, clauses @ ..]) => return self.attempt(body, clauses),
            (Kind::With, [managers, body]) => return self.with(managers, body),
            (Kind::Assign, [target, value]) => self.assign(target, value),
            (Kind::Function, _) if !code.text.is_empty() => self.define(&code.text, code, 0),
            (Kind::Group, [_, _, members]) => {
                members.statements().iter().for_each(|member| self.expression(member, false))
            }
            (Kind::Jump, _) => return Exit::Always,
            (Kind::Await, [inner]) => return self.walk(inner),
            _ => return self.act(code),
        }
        Exit::Never
    }

    fn act(&mut self, code: &Code) -> Exit {
        let place = self.place(code);
        let resolved = if code.kind == Kind::Assert { code.clone() } else { self.frame.resolve(code) };
        match (effect(&resolved, self.language), code.kind) {
            (Some(TestAction::Skips), _) => {
                let skips = self.condition.as_ref().map(|(condition, when)| skips_when(condition, *when, place));
                self.body.skips.extend(skips.unwrap_or_else(|| vec![certain(place)]));
            }
            (Some(TestAction::Assumes), _) => {
                let condition = resolved.arguments().iter().find(|argument| argument.kind != Kind::Text);
                let is_plain = matches!(resolved.last_name(), "assumeTrue" | "assumeFalse");
                let condition = if is_plain { condition.unwrap_or(&resolved) } else { &resolved };
                self.body.skips.extend(skips_when(condition, resolved.last_name() == "assumeFalse", place));
            }
            (Some(TestAction::Exits), _) => return Exit::Always,
            (Some(TestAction::Fails), _) if rejects_misuse(code) => {}
            (Some(TestAction::Fails), _) => {
                let cause = self.condition.as_ref().map_or_else(empty, |(condition, _)| condition.clone());
                self.note(code, Fate::Live, |_| vec![Claim::new(Relation::Succeeds, &cause, &[])]);
            }
            (_, Kind::Assert) => {
                self.note(&code.parts[0], Fate::Live, |condition| Claim::of(condition, false));
                self.expression(&code.parts[0], false);
            }
            (_, Kind::Return) => {
                for value in &code.parts {
                    self.walk(value);
                }
                return Exit::Always;
            }
            (Some(TestAction::Logs), _) if code.last_name() == "assert" && !code.arguments().is_empty() => {
                self.note(&code.arguments()[0], Fate::Logged, |condition| Claim::of(condition, false));
            }
            (Some(TestAction::Logs), _) => {}
            _ => self.expression(code, true),
        }
        Exit::Never
    }

    fn block(&mut self, statements: &[Code]) -> Exit {
        let mut exit = Exit::Never;
        let mut exits = 0;
        for (at, statement) in statements.iter().enumerate() {
            self.previous = at
                .checked_sub(1)
                .map(|before| &statements[before])
                .map(|before| if before.kind == Kind::Assert { before.parts[0].id } else { before.id });
            if exit == Exit::Always {
                self.walk_as(Fate::Unreachable, statement);
                continue;
            }
            let start = self.body.checks.len();
            let this = match statements.get(at + 1).and_then(|next| self.escapes_failure(statement, next)) {
                Some(condition) => {
                    self.note(condition, Fate::Live, |condition| Claim::of(condition, false));
                    Exit::Never
                }
                None if statement.is(Kind::Function, "") && self.language != Language::Rust => {
                    self.walk_as(Fate::Unreachable, statement);
                    Exit::Never
                }
                None => self.walk(statement),
            };
            let is_unawaited = self.is_unawaited(statement);
            for check in self.since(start) {
                check.exits += exits;
                check.fate = if is_unawaited { Fate::Unawaited } else { check.fate };
            }
            exits += usize::from(this == Exit::Sometimes);
            exit = exit.max(this);
        }
        exit
    }

    /// The condition of `if ok { return }`, where the next statement fails the test.
    fn escapes_failure<'c>(&self, statement: &'c Code, next: &Code) -> Option<&'c Code> {
        let (Kind::If, [condition, then, _]) = (statement.kind, &statement.parts[..]) else { return None };
        let only_leaves = matches!(then.statements(), [only] if matches!(only.kind, Kind::Return | Kind::Jump) && only.parts.is_empty());
        (only_leaves && effect(next, self.language) == Some(TestAction::Fails)).then_some(condition)
    }

    fn assign(&mut self, target: &Code, value: &Code) {
        if value.kind == Kind::Function && target.kind == Kind::Name {
            return self.define(&target.text, value, 1);
        }
        if value.last_name() == "catch_unwind"
            && self.frame.uses.get(&target.text).is_none_or(|uses| uses.mentioned < 2 || target.text == "_")
        {
            return value.arguments().iter().for_each(|function| self.walk_as(Fate::Swallowed, function));
        }
        if value.last_name() == "importorskip" {
            self.act(value);
        } else {
            self.expression(value, false)
        }
        self.frame.unpack(target, value);
        let resolved = self.frame.resolve(value);
        let targets = if target.kind == Kind::List { &target.parts[..] } else { std::slice::from_ref(target) };
        for (index, name) in
            targets.iter().enumerate().filter(|(_, name)| name.kind == Kind::Name && names::may_bind(&name.text))
        {
            let is_computed = self.frame.values.get(&name.text).is_some_and(|value| value.kind != Kind::Name);
            let is_counter = resolved.is_literal()
                && !is_computed
                && self.frame.uses.get(&name.text).is_some_and(|uses| uses.assigned > 1);
            let value = match resolved.kind {
                _ if is_counter => name.clone(),
                Kind::List if targets.len() > 1 && resolved.parts.len() == targets.len() => {
                    resolved.parts[index].clone()
                }
                _ if self.language == Language::Go && name.text.to_lowercase().contains("err") => {
                    node(Kind::Member, "err", vec![resolved.clone()], name.lines)
                }
                _ if index > 0 => node(Kind::Member, format!("#{index}"), vec![resolved.clone()], name.lines),
                _ => resolved.clone(),
            };
            if value.is(Kind::Member, "err") {
                self.body.errors.insert(value.id);
            }
            self.frame.values.insert(name.text.clone(), value);
        }
    }

    /// A function inside a test is read where it is called. If it is handed to other code, it is read here.
    fn define(&mut self, name: &str, function: &Code, own_mentions: usize) {
        let uses = self.frame.uses.get(name).copied().unwrap_or_default();
        if !function.parts[0].parts.is_empty() || uses.mentioned > uses.called + own_mentions {
            self.enter(function);
        } else if uses.called == 0 {
            self.walk_as(Fate::Unreachable, &function.parts[2]);
        } else {
            self.frame.functions.insert(name.to_owned(), function.clone());
        }
    }
}
