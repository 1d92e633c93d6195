//! Briefs as `plan` parsed them, since parsing is most of what listing a thousand would cost. The files stay the truth.

use std::collections::BTreeMap;

use super::{Json, Store, id_in};
use crate::model::Id;
use crate::plan::Brief;
use crate::sys::error::Result;
use crate::text;

#[derive(Default)]
pub struct ParsedBriefs(BTreeMap<Id, (String, String)>);

impl ParsedBriefs {
    /// Only if this release parsed this very text.
    pub fn take(&mut self, id: Id, text: &str) -> Option<Brief> {
        self.0
            .remove(&id)
            .filter(|(stored, _)| *stored == key(text))
            .and_then(|(_, json)| serde_json::from_str(&json).ok())
    }
}

impl Store {
    pub fn parsed_briefs(&self) -> Result<ParsedBriefs> {
        let rows = self.query("SELECT number, key, brief FROM parsed_briefs", [], |row| {
            Ok((id_in(row)?, (row.get(1)?, row.get(2)?)))
        })?;
        Ok(ParsedBriefs(rows.into_iter().collect()))
    }

    /// The titles of the packages nearest to `id` that were planned from these same words, as they were then.
    pub fn planned_from(&self, users_words: &str, id: Id, most: u32) -> Result<Vec<(Id, String)>> {
        let sql = "SELECT number, brief ->> 'title' FROM parsed_briefs \
                   WHERE brief ->> 'users_words' = ?1 AND ?1 != '' AND number != ?2 ORDER BY abs(number - ?2) LIMIT ?3";
        let mut found = self.query(sql, (users_words, id.number(), most), |row| Ok((id_in(row)?, row.get(1)?)))?;
        found.sort();
        Ok(found)
    }

    pub fn store_parsed<'a>(&self, briefs: impl IntoIterator<Item = (Id, &'a str, &'a Brief)>) -> Result<()> {
        self.change(|db| {
            let mut insert = db.prepare("REPLACE INTO parsed_briefs VALUES (?, ?, ?)")?;
            briefs
                .into_iter()
                .try_for_each(|(id, text, brief)| insert.execute((id.number(), key(text), Json(brief))).map(drop))
        })
    }
}

fn key(text: &str) -> String {
    text::digest(text) + env!("CARGO_PKG_VERSION")
}
