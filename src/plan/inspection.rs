//! `brief-check` and `handoff-check`: which fields a text has, and which it lacks.

use serde::Serialize;
use serde_json::{Map, Value};

use super::brief::{self, refuse_credentials};
use super::fields::{self, Label};
use super::{Brief, report};
use crate::sys::error::{Kind, Result};

#[derive(Debug, Serialize)]
pub struct Inspection {
    pub missing: Vec<&'static str>,
    /// By their English labels, as they were written.
    pub fields: Map<String, Value>,
    /// What else is wrong.
    pub problems: Vec<String>,
}

impl Inspection {
    pub fn of_brief(source: &str, name: &str) -> Result<Self> {
        refuse_credentials(source, name)?;
        let mut inspection = Self::of(&brief::body_of(source), &brief::LABELS);
        match Brief::parse(source, name) {
            Err(fault) if fault.kind == Kind::NewerFormat => return Err(fault),
            Err(fault) if inspection.missing.is_empty() => {
                inspection.problems.push(format!("{}; {}", fault.message, fault.hint))
            }
            _ => {}
        }
        Ok(inspection)
    }

    pub fn of_report(source: &str, name: &str) -> Result<Self> {
        refuse_credentials(source, name).map(|()| Self::of(source, &report::LABELS))
    }

    fn of(source: &str, labels: &[Label]) -> Self {
        let mut found = vec![String::new(); labels.len()];
        fields::sections(source, labels).into_iter().for_each(|section| found[section.label] = section.text);
        let (missing, present): (Vec<_>, Vec<_>) = labels.iter().zip(found).partition(|(_, text)| text.is_empty());
        Self {
            missing: missing.iter().map(|(label, _)| label.english).collect(),
            fields: present.into_iter().map(|(label, text)| (label.english.to_owned(), text.into())).collect(),
            problems: Vec::new(),
        }
    }

    pub fn is_ok(&self) -> bool {
        self.missing.is_empty() && self.problems.is_empty()
    }
}
