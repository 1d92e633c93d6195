//! What the tool knows about each package, in SQLite inside the git directory.
//!
//! Reading never creates the database, so a refused command leaves no trace.

mod lane;
mod record;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use lane::Lane;
pub use record::{Attempt, InPlace, Place, Record, Seal, Source, Stage};
use rusqlite::{Connection, Params, Row, TransactionBehavior};

use crate::error::{Error, Kind, Result};
use crate::files::{self, Lock};
use crate::plan::Id;
use crate::repo::Oid;

/// Step N takes the database from version N to N + 1. Released steps never change.
const MIGRATIONS: &[&str] = &["
    CREATE TABLE packages (number INTEGER PRIMARY KEY, lane TEXT NOT NULL, record TEXT NOT NULL);
    CREATE TABLE events (uid TEXT NOT NULL, time TEXT NOT NULL, text TEXT NOT NULL, log TEXT);
    CREATE INDEX events_by_uid ON events (uid);
    CREATE TABLE landed (target TEXT NOT NULL, uid TEXT NOT NULL, commit_id TEXT NOT NULL, PRIMARY KEY (target, uid));
    CREATE TABLE runs (key TEXT PRIMARY KEY, time INTEGER NOT NULL, run TEXT NOT NULL);
    CREATE INDEX runs_by_time ON runs (time);
    CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL);
"];

pub struct Board {
    path: PathBuf,
    connection: OnceCell<Connection>,
}

pub struct Event {
    pub time: String,
    pub text: String,
    pub log: Option<PathBuf>,
}

impl Board {
    pub fn new(state_dir: &Path) -> Self {
        Self { path: state_dir.join("board.db"), connection: OnceCell::new() }
    }

    pub fn record(&self, id: Id) -> Result<Option<Record>> {
        Ok(self.read_records("SELECT record FROM packages WHERE number = ?", [id.number()])?.pop())
    }

    pub fn records(&self) -> Result<Vec<Record>> {
        self.read_records("SELECT record FROM packages ORDER BY number", [])
    }

    pub fn save(&self, record: &Record) -> Result<()> {
        self.save_all([record])
    }

    pub fn save_all<'a>(&self, records: impl IntoIterator<Item = &'a Record>) -> Result<()> {
        self.change(|db| {
            for record in records {
                let json = serde_json::to_string(record)
                    .map_err(|fault| rusqlite::Error::ToSqlConversionFailure(fault.into()))?;
                let row = (record.id.number(), record.lane().to_string(), json);
                db.execute("REPLACE INTO packages VALUES (?, ?, ?)", row)?;
            }
            Ok(())
        })
    }

    /// Adds to a package's history. `log` is a file with the output of what happened.
    pub fn tell(&self, uid: &str, text: &str, log: Option<&Path>) -> Result<()> {
        let row = (uid, format!("{:.0}", jiff::Timestamp::now()), text, log.map(Path::to_string_lossy));
        self.change(|db| db.execute("INSERT INTO events VALUES (?, ?, ?, ?)", row).map(drop))
    }

    pub fn events(&self, uid: &str) -> Result<Vec<Event>> {
        self.query("SELECT time, text, log FROM events WHERE uid = ? ORDER BY rowid", [uid], |row| {
            Ok(Event { time: row.get(0)?, text: row.get(1)?, log: row.get::<_, Option<String>>(2)?.map(Into::into) })
        })
    }

    pub fn fact(&self, key: &str) -> Result<Option<String>> {
        Ok(self.query("SELECT value FROM facts WHERE key = ?", [key], |row| row.get(0))?.pop())
    }

    pub fn set_fact(&self, key: &str, value: &str) -> Result<()> {
        self.change(|db| db.execute("REPLACE INTO facts VALUES (?, ?)", [key, value]).map(drop))
    }

    /// A stored run lasts a day, since nothing tells when a compiler or a service has changed.
    pub fn run(&self, key: &str) -> Result<Option<String>> {
        Ok(self
            .query("SELECT run FROM runs WHERE key = ? AND time > unixepoch() - 86400", [key], |row| row.get(0))?
            .pop())
    }

    pub fn store_run(&self, key: &str, run: &str) -> Result<()> {
        self.change(|db| {
            db.execute("DELETE FROM runs WHERE time <= unixepoch() - 86400", [])?;
            db.execute("REPLACE INTO runs VALUES (?, unixepoch(), ?)", [key, run]).map(drop)
        })
    }

    /// The last tip of `target` that was searched for packages, and the uids found up to it.
    pub fn landed(&self, target: &str) -> Result<(Option<Oid>, BTreeMap<String, Oid>)> {
        let rows = self.query("SELECT uid, commit_id FROM landed WHERE target = ?", [target], |row| {
            Ok((row.get::<_, String>(0)?, Oid::from(row.get::<_, String>(1)?)))
        })?;
        let mut found: BTreeMap<_, _> = rows.into_iter().collect();
        Ok((found.remove(""), found))
    }

    /// The tip is stored as the empty uid, so that one query reads a consistent whole.
    pub fn remember_landed(&self, target: &str, tip: &Oid, found: &BTreeMap<String, Oid>) -> Result<()> {
        if !self.path.exists() {
            return Ok(());
        }
        self.change(|db| {
            db.execute("DELETE FROM landed WHERE target = ?", [target])?;
            let mut insert = db.prepare("REPLACE INTO landed VALUES (?, ?, ?)")?;
            for (uid, commit) in found.iter().map(|(uid, commit)| (uid.as_str(), commit)).chain([("", tip)]) {
                insert.execute([target, uid, commit.as_str()])?;
            }
            Ok(())
        })
    }

    fn read_records(&self, sql: &str, params: impl Params) -> Result<Vec<Record>> {
        let rows: Vec<String> = self.query(sql, params, |row| row.get(0))?;
        rows.iter().map(|json| serde_json::from_str(json).map_err(|fault| self.broken(&fault))).collect()
    }

    fn query<T>(&self, sql: &str, params: impl Params, read: impl Fn(&Row) -> rusqlite::Result<T>) -> Result<Vec<T>> {
        if !self.path.exists() {
            return Ok(Vec::new());
        }
        let rows = self.connect()?.prepare_cached(sql).and_then(|mut query| query.query_map(params, read)?.collect());
        rows.map_err(|fault| self.broken(&fault))
    }

    fn change(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<()>) -> Result<()> {
        in_transaction(self.connect()?, work).map_err(|fault| self.broken(&fault))
    }

    fn connect(&self) -> Result<&Connection> {
        if let Some(db) = self.connection.get() {
            return Ok(db);
        }
        files::make_parent(&self.path)?;
        let broken = |fault: rusqlite::Error| self.broken(&fault);
        let db = Connection::open(&self.path).map_err(broken)?;
        db.busy_timeout(Duration::from_secs(60)).map_err(broken)?;
        let version = || db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0)).map_err(broken);
        let known = MIGRATIONS.len() as u32;
        if version()? < known {
            // Switching to WAL does not wait for other connections, so first uses take turns.
            let _turn = Lock::wait(&self.path.with_extension("lock"))?;
            db.pragma_update(None, "journal_mode", "WAL").map_err(broken)?;
            for (step, from) in MIGRATIONS.iter().zip(0u32..).skip(version()? as usize) {
                let migrate = |db: &Connection| {
                    db.execute_batch(step).and_then(|()| db.pragma_update(None, "user_version", from + 1))
                };
                in_transaction(&db, migrate).map_err(broken)?;
            }
        }
        match version()? {
            found if found > known => Err(Error::newer_format(self.path.display(), found, known)),
            _ => Ok(self.connection.get_or_init(|| db)),
        }
    }

    fn broken(&self, cause: &dyn std::error::Error) -> Error {
        Error::new(
            Kind::Board,
            format!("cannot use {}: {cause}", self.path.display()),
            "check disk space and permissions; if the file is damaged, move it away and run `git dual plan`: \
             attempts stay under refs/dual/",
        )
    }
}

fn in_transaction(db: &Connection, work: impl FnOnce(&Connection) -> rusqlite::Result<()>) -> rusqlite::Result<()> {
    let transaction = rusqlite::Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
    work(&transaction)?;
    transaction.commit()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_database_is_refused_and_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("board.db");
        Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
        let before = std::fs::read(&path).unwrap();
        assert_eq!(Board::new(folder.path()).set_fact("a", "b").unwrap_err().kind, Kind::NewerFormat);
        assert_eq!(std::fs::read(&path).unwrap(), before);
    }
}
