//! Follows calls: those that assert, those that take a callback, and those of helpers.

use super::calls::seems_to_assert;
use super::claim::{Claim, Relation, empty};
use super::code::{Code, Kind, Link};
use super::constant::truth;
use super::flow::Flow;
use super::frame::Frame;
use super::marks::{rows_of, skips_when};
use super::model::{Fate, written};
use super::names::{Names, may_bind};
use super::{matchers, script};
use crate::rules::syntax::Language;

const DEEPEST_HELPER: usize = 3;

impl<'a> Flow<'a> {
    pub fn expression(&mut self, code: &Code, is_statement: bool) {
        match code.kind {
            Kind::Function => self.enter(code),
            Kind::Call | Kind::Member => self.chain(code, is_statement),
            Kind::Block | Kind::If | Kind::Switch | Kind::Each | Kind::Try | Kind::Return | Kind::Assign => {
                self.walk(code);
            }
            Kind::Binary if matches!(&*code.text, "&&" | "||") && truth(&code.parts[0]) == Some(code.text == "||") => {
                self.walk_as(Fate::Unreachable, &code.parts[1]);
            }
            Kind::Other if code.text == "defer_statement" && swallows_panics(code) => {
                self.note(code, Fate::Live, |_| vec![Claim::new(Relation::Throws, &empty(), &[])]);
            }
            _ => code.parts.iter().for_each(|part| self.expression(part, false)),
        }
    }

    /// Reads a callback where it stands. Its `return` ends only itself.
    pub fn enter(&mut self, function: &Code) {
        self.frame.forget(&function.parts[1]);
        self.walk(&function.parts[2]);
    }

    fn chain(&mut self, code: &Code, is_statement: bool) {
        let links = code.links();
        // A file may define an `expect` of its own, and then that is what the name means.
        if self.follow(code, &links) {
            return;
        }
        if is_statement {
            self.body.unfollowed.insert(written(code, 0));
        }
        let language = self.language;
        let start = self.body.checks.len();
        if is_statement
            || links.iter().any(|link| ["assert", "require", "expect"].iter().any(|word| link.name.starts_with(word)))
        {
            let unknown = |call: &Code| {
                let asserts = is_statement
                    && call.kind == Kind::Call
                    && !matches!(call.last_name(), "expect" | "assert")
                    && seems_to_assert(call, language);
                if asserts { vec![Claim::new(Relation::Unknown, call, &[])] } else { Vec::new() }
            };
            self.note(code, Fate::Live, |call| matchers::claims(call, language).unwrap_or_else(|| unknown(call)));
        }
        let is_assertion = self.body.checks.len() > start;
        if self.since(start).any(|check| check.claim.relation == Relation::Unknown) {
            let tables =
                code.arguments().iter().filter_map(|argument| rows_of(argument, &|name| self.frame.value(name)));
            let rows: Vec<_> = tables.filter(|rows| rows.iter().all(|row| row.kind == Kind::List)).flatten().collect();
            self.note_rows(rows);
        }
        let expects_error = self.since(start).any(|check| check.claim.relation == Relation::Throws);
        if let Some(Link { name: name @ ("unwrap" | "unwrap_err" | "expect_err"), owner: Some(subject), .. }) =
            links.last()
        {
            let relation = if *name == "unwrap" { Relation::Succeeds } else { Relation::Throws };
            self.note(subject, Fate::Live, |subject| vec![Claim::new(relation, subject, &[])]);
        }
        self.body.calls += usize::from(code.kind == Kind::Call && code.last_name() != "done" && !is_assertion);
        let mut root = code;
        while matches!(root.kind, Kind::Call | Kind::Member | Kind::Await) {
            root = &root.parts[0];
        }
        self.expression(root, false);
        let is_result_dropped = is_statement
            && matches!(
                code.last_name(),
                "ok" | "catch_unwind" | "is_ok" | "is_err" | "unwrap_or" | "unwrap_or_default"
            );
        for link in links {
            let arguments = link.arguments.unwrap_or_default();
            match (link.name, link.owner, arguments) {
                ("forEach" | "for_each" | "map", Some(table), [each]) if each.kind == Kind::Function => {
                    self.repeat(&each.parts[1], table, &each.parts[2]);
                }
                ("Run" | "test", Some(_), [name, .., body])
                    if name.kind == Kind::Text && body.kind == Kind::Function =>
                {
                    let place = self.place(name);
                    let skips = code.option(&["skip", "todo"]).map(|condition| skips_when(condition, true, place));
                    self.body.skips.extend(skips.into_iter().flatten());
                    let outer = self.subtest.replace(name.text.clone());
                    self.enter(body);
                    self.subtest = outer;
                }
                ("spawn", Some(runtime), [work])
                    if is_statement
                        && code.last_name() == "spawn"
                        && matches!(runtime.last_name(), "thread" | "tokio") =>
                {
                    self.walk_as(Fate::Unawaited, work);
                }
                ("catch_unwind", _, [function]) if is_result_dropped => self.walk_as(Fate::Swallowed, function),
                // Supertest hands a failure to the last callback, and does not throw it.
                ("end" | "expect", Some(_), [.., last])
                    if is_assertion
                        && last.kind == Kind::Function
                        && last.parts[1].parts.is_empty()
                        && last.names().any(|name| name == "done") =>
                {
                    self.since(start).for_each(|check| check.fate = Fate::Swallowed);
                }
                ("catch", Some(_), [handler]) => {
                    let before = self.body.checks.len();
                    self.expression(handler, false);
                    if handler.kind == Kind::Function && self.body.checks.len() == before {
                        self.since(start).for_each(|check| check.fate = Fate::Swallowed);
                    }
                }
                ("setTimeout" | "setImmediate", _, [later, ..])
                    if !self.frame.has_callback
                        && is_statement
                        && later.kind == Kind::Function
                        && !later.names().any(|name| name.starts_with("res")) =>
                {
                    self.walk_as(Fate::Unawaited, later);
                }
                _ if expects_error => arguments.iter().for_each(|argument| self.walk_as(Fate::Expected, argument)),
                _ => arguments.iter().for_each(|argument| self.expression(argument, false)),
            }
        }
    }

    /// Reads a helper in place of its call. Returns whether that tells all there is to know of the call.
    fn follow(&mut self, call: &Code, links: &[Link]) -> bool {
        let (link, is_whole) = match links {
            [only] => (only, true),
            [first, _, ..] if first.name == "expect" => (first, false),
            [owner, method] if matches!(owner.name, "self" | "this" | "Self" | "super" | "s" | "suite") => {
                (method, true)
            }
            [owner, function]
                if owner.arguments.is_none()
                    && function.name != "expect"
                    && seems_to_assert(call, self.language)
                    && matchers::claims(call, self.language).is_none() =>
            {
                (function, true)
            }
            _ => return false,
        };
        let Some(arguments) = link.arguments else { return false };
        let local = self.frame.functions.get(link.name).cloned();
        let find = |file: usize, names: &'a Names| {
            let function = match self.language {
                Language::Java => names.overload(link.name, arguments.len()),
                _ => names.function(link.name, call.lines.0),
            };
            Some((file, names, local.as_ref().or(function)?.clone()))
        };
        // A library's assertion is not the function of that name in some other file.
        let elsewhere = || {
            let definer = self.library.definer(link.name, self.frame.file)?;
            matchers::claims(call, self.language).is_none().then_some(definer)
        };
        let found =
            find(self.frame.file, self.frame.names).or_else(|| elsewhere().and_then(|(file, names)| find(file, names)));
        let Some((file, names, function)) = found else { return false };
        if self.stack.len() > DEEPEST_HELPER
            || self.stack.contains(&function.id)
            || function.size > self.budget
            || !self.library.is_helper(file, &function)
        {
            return false;
        }
        self.budget -= function.size;
        arguments.iter().for_each(|argument| self.expression(argument, false));
        let mut frame = Frame::new(file, names, &function);
        frame.has_callback = true;
        if local.is_some() {
            let captured =
                frame.uses.keys().filter_map(|name| Some((name.clone(), self.frame.values.get(name)?.clone())));
            frame.values.extend(captured.collect::<Vec<_>>());
            frame.forget(&function.parts[1]);
        }
        for (parameter, argument) in function.parts[1].parts.iter().zip(arguments) {
            let (name, value) =
                if argument.kind == Kind::Pair { (argument, &argument.parts[0]) } else { (parameter, argument) };
            if may_bind(&name.text) {
                frame.values.insert(name.text.clone(), self.frame.resolve(value));
            }
        }
        let start = self.body.checks.len();
        let caller = std::mem::replace(&mut self.frame, frame);
        self.stack.push(function.id);
        self.walk(&function.parts[2]);
        self.stack.pop();
        self.frame = caller;
        self.body.calls += 1;
        self.body.helpers.push(function.clone());
        self.body.stand_ins.insert(link.name.to_owned());
        // A macro's parameters are not bound, so its arguments would be lost.
        let is_macro = link.name.ends_with('!');
        if is_macro && self.since(start).next().is_some() {
            self.body.checks.truncate(start);
            return false;
        }
        self.since(start).for_each(|check| check.via = Some(written(call, 0)));
        is_whole || self.body.checks.len() == start
    }

    /// A promise that nothing waits for settles after the test has passed.
    pub fn is_unawaited(&self, statement: &Code) -> bool {
        let is_script = script::is_script(self.language);
        let is_promise = |link: &Link| {
            matches!(link.name, "resolves" | "rejects" | "then" | "eventually")
                || (link.name == "expect" && link.owner.is_some_and(|owner| owner.kind == Kind::Call))
        };
        is_script
            && statement.kind == Kind::Call
            && !self.frame.has_callback
            && statement.links().iter().any(is_promise)
    }
}

/// Go's `defer func() { recover() }()`.
fn swallows_panics(deferred: &Code) -> bool {
    let objects = |name: &str| {
        ["Error", "Fatal", "Fail", "assert", "require", "panic"].iter().any(|start| name.starts_with(start))
    };
    deferred.names().any(|name| name == "recover") && !deferred.names().any(objects)
}
