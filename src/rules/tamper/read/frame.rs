//! What the names inside one function stand for, at the statement being read.

use std::collections::HashMap;

use super::code::{Code, Kind, leaf};
use super::names::{self, Names, Values};

pub struct Frame<'a> {
    pub file: usize,
    pub names: &'a Names,
    pub values: Values,
    pub functions: Values,
    /// For each name: how often it is assigned, called, and mentioned at all.
    pub uses: HashMap<String, Uses>,
    pub has_callback: bool,
}

#[derive(Default, Clone, Copy)]
pub struct Uses {
    pub assigned: usize,
    pub called: usize,
    pub mentioned: usize,
}

impl<'a> Frame<'a> {
    pub fn new(file: usize, names: &'a Names, function: &Code) -> Self {
        let mut uses: HashMap<String, Uses> = HashMap::new();
        for part in function.all() {
            let is_update = part.kind == Kind::Other
                && ["augmented", "compound", "update", "inc_", "dec_"].iter().any(|word| part.text.starts_with(word));
            let name = if part.kind == Kind::Name { Some(part) } else { part.parts.first().map(|first| &**first) };
            let Some(name) = name.filter(|name| name.kind == Kind::Name) else { continue };
            let counts = uses.entry(name.text.clone()).or_default();
            counts.assigned += usize::from(part.kind == Kind::Assign || is_update);
            counts.called += usize::from(part.kind == Kind::Call);
            counts.mentioned += usize::from(part.kind == Kind::Name);
        }
        let parameters = if function.kind == Kind::Function { &function.parts[1].parts[..] } else { &[] };
        let values = parameters.iter().map(|name| (name.text.clone(), name.clone())).collect();
        Self { file, names, values, functions: Values::new(), uses, has_callback: !parameters.is_empty() }
    }

    pub fn value(&self, name: &str) -> Option<&Code> {
        self.values.get(name).or_else(|| self.names.values.get(name))
    }

    pub fn resolve(&self, code: &Code) -> Code {
        names::resolve(code, &|name| self.value(name))
    }

    /// The one variable of a pattern such as `Ok(found)` stands for the value that is matched.
    pub fn unpack(&mut self, pattern: &Code, value: &Code) {
        if let ([wrapper, variable], Kind::Other) = (&pattern.parts[..], pattern.kind)
            && matches!(&*wrapper.text, "Ok" | "Some")
            && variable.kind == Kind::Name
        {
            self.values.insert(variable.text.clone(), self.resolve(value));
        }
    }

    /// Makes these names stand for themselves again.
    pub fn forget(&mut self, variables: &Code) {
        self.values.extend(variables.names().map(|name| (name.to_owned(), leaf(Kind::Name, name))));
    }
}
