//! The board as the place where runs are logged and remembered.

use std::path::Path;

use super::Store;
use crate::exec::RunHistory;
use crate::sys::error::Result;

impl RunHistory for Store {
    fn log_run(&self, uid: &str, line: &str, log: &Path) -> Result<()> {
        self.log_event(uid, line, Some(log))
    }

    /// A stored run lasts a day, since nothing tells when a compiler or a service has changed.
    fn stored_run(&self, key: &str) -> Result<Option<String>> {
        Ok(self
            .query("SELECT run FROM runs WHERE key = ? AND time > unixepoch() - 86400", [key], |row| row.get(0))?
            .pop())
    }

    fn store_run(&self, key: &str, run: &str) -> Result<()> {
        self.change(|db| {
            db.execute("DELETE FROM runs WHERE time <= unixepoch() - 86400", [])?;
            db.execute("REPLACE INTO runs VALUES (?, unixepoch(), ?)", [key, run]).map(drop)
        })
    }

    fn forget_runs(&self) -> Result<()> {
        self.change(|db| db.execute("DELETE FROM runs", []).map(drop))
    }
}
