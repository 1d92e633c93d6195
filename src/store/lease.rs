//! Leases on write scopes. They have a table of their own, so that renewing one never overwrites a record.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::{Json, Store, id_in};
use crate::model::{Id, Scope};
use crate::sys::error::Result;

#[derive(Debug, Clone)]
pub struct Lease {
    /// An agent's name, or a person's.
    pub owner: String,
    pub scope: Scope,
    pub expires: Timestamp,
}

impl Lease {
    pub fn has_expired(&self) -> bool {
        self.expires <= Timestamp::now()
    }
}

impl Store {
    pub fn leases(&self) -> Result<BTreeMap<Id, Lease>> {
        let rows = self.query("SELECT number, owner, scope, expires FROM leases", [], |row| {
            let expires = Timestamp::from_millisecond(row.get(3)?).unwrap_or_default();
            Ok((id_in(row)?, Lease { owner: row.get(1)?, scope: row.get::<_, Json<Scope>>(2)?.0, expires }))
        })?;
        Ok(rows.into_iter().collect())
    }

    /// The caller has made sure that no other lease overlaps it.
    pub fn grant_lease(&self, id: Id, owner: &str, scope: &Scope, term: Duration) -> Result<()> {
        let row = (id.number(), owner, Json(scope), end_of(term));
        self.change(|db| db.execute("REPLACE INTO leases VALUES (?, ?, ?, ?)", row).map(drop))
    }

    pub fn extend_lease(&self, id: Id, term: Duration) -> Result<()> {
        self.change(|db| {
            db.execute("UPDATE leases SET expires = ? WHERE number = ?", (end_of(term), id.number())).map(drop)
        })
    }

    pub fn end_lease(&self, id: Id) -> Result<()> {
        self.change(|db| db.execute("DELETE FROM leases WHERE number = ?", [id.number()]).map(drop))
    }
}

fn end_of(term: Duration) -> i64 {
    Timestamp::now().saturating_add(term).unwrap_or(Timestamp::MAX).as_millisecond()
}
