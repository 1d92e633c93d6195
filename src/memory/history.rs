//! The facts over time. A version never changes: it only gets an end, and links.

use std::collections::{BTreeSet, HashSet};

use jiff::Timestamp;
use jiff::civil::Date;

use super::{Brain, Document, Item, Tier, private, today};
use crate::sys::error::Result;

/// How long `gc` keeps a version that has ended.
const KEPT_DAYS: u32 = 365;

pub struct Version {
    pub id: String,
    pub kind: Option<String>,
    pub text: String,
    pub valid_from: Timestamp,
    pub valid_to: Option<Timestamp>,
    /// Each a `topic`, `path`, `package` or `supersedes`, and its value.
    pub links: Vec<(String, String)>,
}

impl Version {
    pub fn item(&self) -> Item {
        let tags = self.links.iter().cloned().chain([("id".to_owned(), self.id.clone())]).collect();
        Item { tier: Tier::Warm, kind: self.kind.clone(), tags, text: self.text.clone() }
    }
}

impl Brain {
    /// Ends the versions that the file no longer has as live, and starts the new ones, whoever edited it.
    pub fn follow(&self, document: &Document) -> Result<()> {
        let row =
            |row: &rusqlite::Row| Ok((row.get::<_, String>(0)?, row.get::<_, String>(1)?, row.get::<_, bool>(2)?));
        let stored = self.db.query("SELECT id, text, valid_to IS NULL FROM facts", [], row)?;
        let known: HashSet<_> = stored.iter().map(|(id, ..)| id).collect();
        let open: BTreeSet<_> =
            stored.iter().filter(|(.., is_open)| *is_open).map(|(id, text, _)| (id.clone(), text.clone())).collect();
        let items: Vec<_> = document.items().map(|item| ((item.id(), private::redact(&item.text)), item)).collect();
        let live: BTreeSet<_> = items.iter().filter(|(_, item)| item.is_live()).map(|(key, _)| key.clone()).collect();
        let is_new =
            |(key, item): &&(_, &Item)| if item.is_live() { !open.contains(key) } else { !known.contains(&key.0) };
        if open == live && !items.iter().any(|entry| is_new(&entry)) {
            return Ok(());
        }
        let now = Timestamp::now().as_millisecond();
        let start_of = |day: Date| match day.in_tz("UTC") {
            Ok(start) if day < today() => start.timestamp().as_millisecond(),
            _ => now,
        };
        self.db.change(|db| {
            for (id, text) in open.difference(&live) {
                db.execute(
                    "UPDATE facts SET valid_to = ? WHERE id = ? AND text = ? AND valid_to IS NULL",
                    (now, id, text),
                )?;
            }
            for ((id, text), item) in items.iter().filter(is_new) {
                // A fact that is met for the first time has held since the oldest date in its tags, and if it is archived,
                // until that day, or else the newest.
                let dates =
                    ["added", "last_referenced", "last_verified"].map(|key| item.date(key)).into_iter().flatten();
                let ended = item.date("archived").or(dates.clone().max());
                let to = (!item.is_live()).then(|| ended.map_or(now, start_of));
                let from = match dates.min() {
                    Some(first) if !known.contains(id) => start_of(first),
                    _ => to.unwrap_or(now),
                };
                let insert = "INSERT INTO facts (id, kind, text, valid_from, valid_to) SELECT ?1, ?2, ?3, ?4, ?5 \
                              WHERE NOT EXISTS (SELECT 1 FROM facts WHERE id = ?1 AND text = ?3 AND valid_to IS ?5)";
                if db.prepare_cached(insert)?.execute((id, &item.kind, text, from, to))? == 1 {
                    let fact = db.last_insert_rowid();
                    for (key, value) in
                        item.tags.iter().filter(|(key, _)| ["topic", "path", "supersedes"].contains(&key.as_str()))
                    {
                        db.prepare_cached("REPLACE INTO links VALUES (?, ?, ?)")?.execute((
                            fact,
                            key,
                            private::redact(value),
                        ))?;
                    }
                }
            }
            Ok(())
        })
    }

    /// Oldest first; with `at`, those that held then.
    pub fn versions(&self, at: Option<Timestamp>) -> Result<Vec<Version>> {
        let sql = "SELECT id, kind, text, valid_from, valid_to, (SELECT json_group_array(json_array(type, value)) FROM links WHERE fact = row) \
                   FROM facts WHERE ?1 IS NULL OR (valid_from <= ?1 AND (valid_to IS NULL OR valid_to > ?1)) ORDER BY valid_from, row";
        let time = |milliseconds| Timestamp::from_millisecond(milliseconds).unwrap_or_default();
        self.db.query(sql, [at.map(Timestamp::as_millisecond)], |row| {
            let links = serde_json::from_str(&row.get::<_, String>(5)?).unwrap_or_default();
            Ok(Version {
                id: row.get(0)?,
                kind: row.get(1)?,
                text: row.get(2)?,
                valid_from: time(row.get(3)?),
                valid_to: row.get::<_, Option<_>>(4)?.map(time),
                links,
            })
        })
    }

    pub fn link_to_package(&self, ids: &[String], package: &str) -> Result<()> {
        let link = "REPLACE INTO links SELECT row, 'package', ? FROM facts WHERE id = ? AND valid_to IS NULL";
        self.db.change(|db| ids.iter().try_for_each(|id| db.execute(link, [package, id]).map(drop)))
    }

    /// Returns how many versions went.
    pub fn expire_history(&self) -> Result<usize> {
        self.db.change(|db| {
            let gone =
                db.execute("DELETE FROM facts WHERE valid_to < (unixepoch() - ? * 86400) * 1000", [KEPT_DAYS])?;
            db.execute("DELETE FROM links WHERE fact NOT IN (SELECT row FROM facts)", []).map(|_| gone)
        })
    }
}
