//! What was found in each target's history, so that no commit is searched twice.

use std::collections::BTreeMap;

use rusqlite::{OptionalExtension, Row};

use super::{Board, Json, id_in};
use crate::error::Result;
use crate::plan::{Id, Scope};
use crate::repo::Oid;

const FIND: &str = "SELECT commit_id FROM landed WHERE target = ? AND uid = ?";
/// The uid under which the last searched tip is stored.
const TIP: &str = "";

impl Board {
    pub fn landed(&self, target: &str, uid: &str) -> Result<Option<Oid>> {
        Ok(self.query(FIND, [target, uid], |row| row.get::<_, String>(0))?.pop().map(Oid::from))
    }

    pub fn all_landed(&self, target: &str) -> Result<BTreeMap<String, Oid>> {
        let row = |row: &Row| Ok((row.get(0)?, row.get::<_, String>(1)?.into()));
        Ok(self.query("SELECT uid, commit_id FROM landed WHERE target = ?", [target], row)?.into_iter().collect())
    }

    pub fn searched_tip(&self, target: &str) -> Result<Option<Oid>> {
        self.landed(target, TIP)
    }

    /// Stores a search from `searched` to `tip`, or with `anew` one of the whole history.
    ///
    /// Returns `false`, and stores nothing, if someone else has stored a search since `searched` was read.
    pub fn store_search(
        &self,
        target: &str,
        searched: Option<&Oid>,
        anew: bool,
        tip: &Oid,
        found: &[(String, Oid)],
    ) -> Result<bool> {
        self.change(|db| {
            let stored: Option<String> = db.query_row(FIND, [target, TIP], |row| row.get(0)).optional()?;
            if stored.as_deref() != searched.map(Oid::as_str) {
                return Ok(false);
            }
            db.execute("DELETE FROM landed WHERE target = ? AND ?", (target, anew))?;
            let mut insert = db.prepare("REPLACE INTO landed VALUES (?, ?, ?)")?;
            for (uid, commit) in found.iter().map(|(uid, commit)| (uid.as_str(), commit)).chain([(TIP, tip)]) {
                insert.execute([target, uid, commit.as_str()])?;
            }
            Ok(true)
        })
    }

    /// The sealed packages that no search has found on their target, each with its scope.
    pub fn unlanded(&self, target_of_all: Option<&str>) -> Result<Vec<(Id, Scope)>> {
        let sql = "SELECT number, sealed_scope FROM packages p INDEXED BY packages_in_brief WHERE sealed_scope IS NOT NULL \
                   AND NOT EXISTS (SELECT 1 FROM landed WHERE target = coalesce(?, p.target) AND uid = p.uid)";
        self.query(sql, [target_of_all], |row| Ok((id_in(row)?, row.get::<_, Json<Scope>>(1)?.0)))
    }
}
