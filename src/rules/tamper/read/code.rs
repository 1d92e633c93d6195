//! One small syntax tree for all five languages, so that each rule is written once.
//!
//! It holds no layout and no comments, and its depth is bounded, so it is safe to recurse over.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

pub type Code = Rc<Node>;
pub type Lines = (usize, usize);

/// Each kind's `text` and `parts` are given as `text: parts`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Name,
    Text,
    Number,
    /// `true`, `false` or `null`.
    Word,
    /// source: pieces
    Template,
    /// field: owner
    Member,
    /// callee, arguments…
    Call,
    /// key: value
    Pair,
    /// type: elements…
    List,
    /// operator: left, right
    Binary,
    Not,
    Await,
    Block,
    /// condition, then, else
    If,
    /// subject, arms…
    Switch,
    /// variables, source, body
    Each,
    /// body, catches and other clauses…
    Try,
    /// types, body
    Catch,
    /// managers, body
    With,
    Return,
    /// `break` or `continue`, in its text.
    Jump,
    Throw,
    /// condition
    Assert,
    /// target, value
    Assign,
    /// name: marks, parameters, body
    Function,
    /// A class or an inline module. name: marks, bases, body
    Group,
    /// `mod name;`. name: marks
    Module,
    /// An attribute of the enclosing module.
    Mark,
    /// local name: what it stands for
    Import,
    /// the grammar's name for it: children…
    Other,
}

#[derive(Debug)]
pub struct Node {
    pub kind: Kind,
    pub text: String,
    pub parts: Vec<Code>,
    pub lines: Lines,
    /// Equal for code that differs only in layout.
    pub id: u64,
    pub size: usize,
}

/// One step of `a.b(c).d`. A step that is not called has no arguments.
#[derive(Clone, Copy)]
pub struct Link<'a> {
    pub name: &'a str,
    pub arguments: Option<&'a [Code]>,
    pub owner: Option<&'a Code>,
}

pub fn id_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub fn node(kind: Kind, text: impl Into<String>, parts: Vec<Code>, lines: Lines) -> Code {
    let text = text.into();
    let id = parts.iter().fold(id_of((kind, &text)), |id, part| id_of((id, part.id)));
    let size = parts.iter().fold(1_usize, |size, part| size.saturating_add(part.size));
    Rc::new(Node { kind, text, parts, lines, id, size })
}

pub fn leaf(kind: Kind, text: &str) -> Code {
    node(kind, text, Vec::new(), (0, 0))
}

impl Node {
    pub fn is(&self, kind: Kind, text: &str) -> bool {
        self.kind == kind && self.text == text
    }

    pub fn is_literal(&self) -> bool {
        matches!(self.kind, Kind::Text | Kind::Number | Kind::Word)
    }

    /// This node and all below it, in source order.
    pub fn all(&self) -> impl Iterator<Item = &Self> {
        let mut stack = vec![self];
        std::iter::from_fn(move || {
            let next = stack.pop()?;
            stack.extend(next.parts.iter().rev().map(|part| &**part));
            Some(next)
        })
    }

    pub fn holds(&self, other: &Self) -> bool {
        self.size >= other.size && self.all().any(|part| part.id == other.id)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.all().filter(|part| matches!(part.kind, Kind::Name | Kind::Member | Kind::Pair)).map(|part| &*part.text)
    }

    pub fn literals(&self) -> impl Iterator<Item = &str> {
        self.all().filter(|part| part.is_literal()).map(|part| &*part.text)
    }

    /// The last name of `a.b.c` or `a.b.c(d)`.
    pub fn last_name(&self) -> &str {
        match self.kind {
            Kind::Call => self.parts[0].last_name(),
            Kind::Name | Kind::Member | Kind::Pair => &self.text,
            _ => "",
        }
    }

    pub fn arguments(&self) -> &[Code] {
        if self.kind == Kind::Call { &self.parts[1..] } else { &[] }
    }

    /// The value of a named argument, or of a key in an argument that is an object of options.
    pub fn option(&self, keys: &[&str]) -> Option<&Code> {
        let options = self.arguments().iter().flat_map(|argument| match argument.kind {
            Kind::List => &argument.parts[..],
            _ => std::slice::from_ref(argument),
        });
        options.filter(|pair| pair.kind == Kind::Pair).find(|pair| keys.contains(&&*pair.text))?.parts.first()
    }

    /// The steps of a chain of members and calls, first to last. A root that is no name has an empty one.
    pub fn links(&self) -> Vec<Link<'_>> {
        let mut links = Vec::new();
        let mut at = self;
        let mut arguments = None;
        loop {
            match at.kind {
                Kind::Call if arguments.is_some() => links.push(Link { name: "", arguments, owner: None }),
                Kind::Call | Kind::Await => {}
                Kind::Member => {
                    links.push(Link { name: &at.text, arguments: arguments.take(), owner: at.parts.first() })
                }
                kind => {
                    links.push(Link { name: if kind == Kind::Name { &at.text } else { "" }, arguments, owner: None });
                    links.reverse();
                    return links;
                }
            }
            if at.kind == Kind::Call {
                arguments = Some(at.arguments());
            }
            at = &at.parts[0];
        }
    }

    /// The statements of a block, or this one alone.
    pub fn statements(self: &Rc<Self>) -> &[Code] {
        if self.kind == Kind::Block { &self.parts } else { std::slice::from_ref(self) }
    }

    /// The same node with each part rewritten.
    pub fn map(self: &Code, rewrite: impl FnMut(&Code) -> Code) -> Code {
        let parts: Vec<_> = self.parts.iter().map(rewrite).collect();
        let is_same = parts.iter().zip(&self.parts).all(|(new, old)| Rc::ptr_eq(new, old));
        if is_same { self.clone() } else { node(self.kind, &self.text, parts, self.lines) }
    }
}
