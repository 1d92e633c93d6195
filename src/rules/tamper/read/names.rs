//! What the names in a test file stand for: its constants, its imports and its helper functions.

use std::collections::HashMap;

use super::code::{Code, Kind, leaf, node};
use super::script;

/// A larger value stays behind its name, which bounds the growth of `b = [a, a]; c = [b, b]; …`.
const LARGEST_VALUE: usize = 300;

/// Names that the rules know by sight, so they must not be replaced.
const RESERVED: &[&str] =
    &["assert", "require", "expect", "should", "is", "t", "it", "test", "describe", "pytest", "unittest", "self", "_"];
const QUALIFIED_LIBRARIES: &[&str] = &["pytest", "unittest", "assert"];
const BARE_LIBRARIES: &[&str] = &["vitest", "mocha", "globals", "test", "chai", "testify", "contextlib", "_pytest"];

pub type Values = HashMap<String, Code>;

#[derive(Default)]
pub struct Names {
    pub values: Values,
    /// In source order.
    pub functions: HashMap<String, Vec<Code>>,
}

impl Names {
    pub fn of(root: &Code) -> Self {
        let mut names = Self::default();
        names.collect(root);
        names
    }

    fn collect(&mut self, code: &Code) {
        match (code.kind, &code.parts[..]) {
            (Kind::Function, _) if !code.text.is_empty() => self.define(&code.text, code),
            (Kind::Assign, [name, value]) if value.kind == Kind::Function => self.define(name.last_name(), value),
            (Kind::Assign, [name, value]) if name.kind == Kind::Name => {
                let value = resolve(value, &|name| self.values.get(name));
                if (may_bind(&name.text) || script::is_switched_off(&value)) && value.links()[0].name != "require" {
                    self.values.entry(name.text.clone()).or_insert(value);
                }
            }
            // `const { ok } = require("assert")`
            (Kind::Assign, [pattern, module])
                if module.last_name() == "require" && module.literals().any(|name| name.contains("assert")) =>
            {
                let member = |name: &str| node(Kind::Member, name, vec![leaf(Kind::Name, "assert")], (0, 0));
                self.values.extend(
                    pattern
                        .parts
                        .iter()
                        .filter(|name| may_bind(&name.text))
                        .map(|name| (name.text.clone(), member(&name.text))),
                );
            }
            (Kind::Import, path) => {
                let path = imported(path).filter(|path| may_bind(&code.text) || script::is_switched_off(path));
                self.values.extend(path.map(|path| (code.text.clone(), path)));
            }
            // The body of a `describe` is a scope of definitions, but that of a test is not.
            (Kind::Call, _) if script::is_group(code) => {
                let bodies = code.arguments().iter().filter(|argument| argument.kind == Kind::Function);
                bodies.for_each(|function| self.collect(&function.parts[2]));
            }
            (Kind::Block | Kind::Group | Kind::If, parts) => parts.iter().for_each(|part| self.collect(part)),
            _ => {}
        }
    }

    fn define(&mut self, name: &str, function: &Code) {
        self.functions.entry(name.to_owned()).or_default().push(function.clone());
    }

    /// Of several functions of one name, the nearest to the caller.
    pub fn function(&self, name: &str, line: usize) -> Option<&Code> {
        let all = self.functions.get(name)?;
        let after = all.partition_point(|function| function.lines.0 < line);
        all.iter().skip(after.saturating_sub(1)).take(2).min_by_key(|function| function.lines.0.abs_diff(line))
    }

    /// Java tells functions of one name apart by their parameters.
    pub fn overload(&self, name: &str, parameters: usize) -> Option<&Code> {
        self.functions.get(name)?.iter().take(20).find(|function| function.parts[1].parts.len() == parameters)
    }

    pub fn resolve(&self, code: &Code) -> Code {
        resolve(code, &|name| self.values.get(name))
    }
}

pub fn may_bind(name: &str) -> bool {
    !RESERVED.contains(&name)
}

/// `from pytest import mark as m` makes `m` stand for `pytest.mark`.
fn imported(path: &[Code]) -> Option<Code> {
    if let Some(at) = path.iter().position(|step| QUALIFIED_LIBRARIES.contains(&&*step.text)) {
        let steps = path[at..].iter().filter(|step| step.text != "strict").cloned();
        return steps.reduce(|owner, step| node(Kind::Member, &step.text, vec![owner], (0, 0)));
    }
    let (last, modules) = path.split_last()?;
    modules.iter().any(|step| BARE_LIBRARIES.contains(&&*step.text)).then(|| leaf(Kind::Name, &last.text))
}

/// `code` with names replaced by their values. An empty collection is usually filled later, so it keeps its name.
pub fn resolve<'a>(code: &Code, value_of: &impl Fn(&str) -> Option<&'a Code>) -> Code {
    match code.kind {
        Kind::Name => {
            let is_usable = |value: &&Code| value.size <= LARGEST_VALUE && (value.kind != Kind::List || value.size > 1);
            value_of(&code.text).filter(is_usable).unwrap_or(code).clone()
        }
        Kind::Await => resolve(&code.parts[0], value_of),
        Kind::Call
            if code.parts.len() == 1 && ["unwrap", "clone"].iter().any(|name| code.parts[0].is(Kind::Member, name)) =>
        {
            resolve(&code.parts[0].parts[0], value_of)
        }
        Kind::Function => code.clone(),
        _ => code.map(|part| resolve(part, value_of)),
    }
}
