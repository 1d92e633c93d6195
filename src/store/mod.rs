//! What the tool knows about each package, in SQLite inside the git directory.
//!
//! Reading never creates the database, so a refused command leaves no trace.

mod landed;
mod lease;
pub mod package;
mod parsed;
mod record;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use rusqlite::{Connection, Params, Row};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::landed::Standing;
pub use self::lease::Lease;
pub use self::package::Package;
pub use self::parsed::ParsedBriefs;
pub use self::record::{Attempt, InPlace, Place, Record, Review, Source, Stage};
use crate::lifecycle::Lane;
use crate::model::Id;
use crate::sys::database::{Database, Schema};
use crate::sys::error::{Error, Kind, Result};

const SCHEMA: Schema = Schema { migrations: MIGRATIONS, explain: broken };
const MIGRATIONS: &[&str] = &["
    CREATE TABLE packages (
        number INTEGER PRIMARY KEY, lane TEXT NOT NULL, uid TEXT NOT NULL, target TEXT NOT NULL, sealed_scope TEXT,
        record TEXT NOT NULL
    );
    CREATE INDEX packages_in_brief ON packages (uid, target, lane, sealed_scope);
    CREATE TABLE parsed_briefs (number INTEGER PRIMARY KEY, key TEXT NOT NULL, brief TEXT NOT NULL);
    CREATE TABLE leases (number INTEGER PRIMARY KEY, owner TEXT NOT NULL, scope TEXT NOT NULL, expires INTEGER NOT NULL);
    CREATE TABLE events (uid TEXT NOT NULL, time TEXT NOT NULL, text TEXT NOT NULL, log TEXT);
    CREATE INDEX events_by_uid ON events (uid);
    CREATE TABLE landed (target TEXT NOT NULL, uid TEXT NOT NULL, commit_id TEXT NOT NULL, PRIMARY KEY (target, uid));
    CREATE TABLE runs (key TEXT PRIMARY KEY, time INTEGER NOT NULL, run TEXT NOT NULL);
    CREATE INDEX runs_by_time ON runs (time);
    CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL);
", "
    ALTER TABLE landed ADD COLUMN standing TEXT NOT NULL DEFAULT 'landed';
    -- The histories are searched again, since reverts were not looked for.
    DELETE FROM landed WHERE uid = '';
    DELETE FROM facts WHERE key = 'batch';
"];

pub struct Store {
    path: PathBuf,
    connection: OnceCell<Database>,
}

pub struct Event {
    pub time: String,
    pub text: String,
    pub log: Option<PathBuf>,
}

impl Store {
    pub fn new(state_dir: &Path) -> Self {
        Self { path: state_dir.join("board.db"), connection: OnceCell::new() }
    }

    pub fn record(&self, id: Id) -> Result<Option<Record>> {
        Ok(self.read_records("SELECT record FROM packages WHERE number = ?", [id.number()])?.pop())
    }

    pub fn records(&self) -> Result<Vec<Record>> {
        self.read_records("SELECT record FROM packages ORDER BY number", [])
    }

    /// Each package's lane, without the cost of reading its record.
    pub fn lanes(&self) -> Result<BTreeMap<Id, Lane>> {
        let row = |row: &Row| Ok((id_in(row)?, row.get::<_, Json<Lane>>(1)?.0));
        Ok(self.query("SELECT number, json_quote(lane) FROM packages", [], row)?.into_iter().collect())
    }

    /// The package that has this uid.
    pub fn holder_of(&self, uid: &str) -> Result<Option<Id>> {
        Ok(self.query("SELECT number FROM packages WHERE uid = ?", [uid], id_in)?.pop())
    }

    /// A lane that ends the package's lease ends it in the same step.
    pub fn save(&self, record: &Record) -> Result<()> {
        self.save_all([record])
    }

    pub fn save_all<'a>(&self, records: impl IntoIterator<Item = &'a Record>) -> Result<()> {
        self.change(|db| {
            for record in records {
                let number = record.id.number();
                let scope = record.seal.as_ref().map(|seal| Json(&seal.scope));
                let row = (number, record.lane().to_string(), &record.uid, &record.target, scope, Json(record));
                db.prepare_cached("REPLACE INTO packages VALUES (?, ?, ?, ?, ?, ?)")?.execute(row)?;
                if matches!(record.lane(), Lane::Done | Lane::Blocked | Lane::Cancelled) {
                    db.execute("DELETE FROM leases WHERE number = ?", [number])?;
                }
            }
            Ok(())
        })
    }

    /// Adds to a package's history. `log` is a file with the output of what happened.
    pub fn log_event(&self, uid: &str, text: &str, log: Option<&Path>) -> Result<()> {
        let text = crate::text::secret::redact(text);
        let row = (uid, format!("{:.0}", jiff::Timestamp::now()), text, log.map(Path::to_string_lossy));
        self.change(|db| db.execute("INSERT INTO events VALUES (?, ?, ?, ?)", row).map(drop))
    }

    pub fn events(&self, uid: &str) -> Result<Vec<Event>> {
        self.query("SELECT time, text, log FROM events WHERE uid = ? ORDER BY rowid", [uid], |row| {
            Ok(Event { time: row.get(0)?, text: row.get(1)?, log: row.get::<_, Option<String>>(2)?.map(Into::into) })
        })
    }

    pub fn meta(&self, key: &str) -> Result<Option<String>> {
        Ok(self.query("SELECT value FROM facts WHERE key = ?", [key], |row| row.get(0))?.pop())
    }

    pub fn set_meta(&self, key: &str, value: &str) -> Result<()> {
        self.change(|db| db.execute("REPLACE INTO facts VALUES (?, ?)", [key, value]).map(drop))
    }

    /// A stored run lasts a day, since nothing tells when a compiler or a service has changed.
    pub fn run(&self, key: &str) -> Result<Option<String>> {
        Ok(self
            .query("SELECT run FROM runs WHERE key = ? AND time > unixepoch() - 86400", [key], |row| row.get(0))?
            .pop())
    }

    pub fn forget_runs(&self) -> Result<()> {
        self.change(|db| db.execute("DELETE FROM runs", []).map(drop))
    }

    pub fn store_run(&self, key: &str, run: &str) -> Result<()> {
        self.change(|db| {
            db.execute("DELETE FROM runs WHERE time <= unixepoch() - 86400", [])?;
            db.execute("REPLACE INTO runs VALUES (?, unixepoch(), ?)", [key, run]).map(drop)
        })
    }

    fn read_records(&self, sql: &str, params: impl Params) -> Result<Vec<Record>> {
        self.query(sql, params, |row| Ok(row.get::<_, Json<Record>>(0)?.0))
    }

    pub fn exists(&self) -> bool {
        self.connection.get().is_some() || self.path.exists()
    }

    fn query<T>(&self, sql: &str, params: impl Params, read: impl Fn(&Row) -> rusqlite::Result<T>) -> Result<Vec<T>> {
        if !self.exists() {
            return Ok(Vec::new());
        }
        self.connect()?.query(sql, params, read)
    }

    fn change<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        self.connect()?.change(work)
    }

    fn connect(&self) -> Result<&Database> {
        if let Some(db) = self.connection.get() {
            return Ok(db);
        }
        let db = Database::open(&self.path, &SCHEMA, &self.path.with_extension("lock"), Duration::from_secs(60))?;
        Ok(self.connection.get_or_init(|| db))
    }
}

fn broken(path: &Path, cause: &rusqlite::Error) -> Error {
    Error::new(
        Kind::Board,
        format!("cannot use {}: {cause}", path.display()),
        "check disk space and permissions; if the file is damaged, move it away and run `git dual plan`: \
         attempts stay under refs/dual/",
    )
}

/// The package whose number is the row's first column.
fn id_in(row: &Row) -> rusqlite::Result<Id> {
    row.get::<_, u32>(0)?.to_string().parse().map_err(|_| rusqlite::Error::InvalidColumnIndex(0))
}

/// A value that is stored as JSON text.
struct Json<T>(T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        serde_json::to_string(&self.0)
            .map_err(|fault| rusqlite::Error::ToSqlConversionFailure(fault.into()))?
            .to_sql(assign)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(|fault| FromSqlError::Other(fault.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_board_of_the_first_version_keeps_what_has_landed() {
        let folder = tempfile::tempdir().unwrap();
        let old = Connection::open(folder.path().join("board.db")).unwrap();
        old.execute_batch(MIGRATIONS[0]).unwrap();
        old.execute_batch(
            "INSERT INTO landed VALUES ('main', 'uid', 'abc'), ('main', '', 'def'); PRAGMA user_version = 1",
        )
        .unwrap();
        let board = Store::new(folder.path());
        assert_eq!(board.standing("main", "uid").unwrap(), Some(Standing::Landed("abc".to_owned().into())));
        assert_eq!(board.searched_tip("main").unwrap(), None);
    }

    #[test]
    fn a_newer_database_is_refused_and_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("board.db");
        Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
        let before = std::fs::read(&path).unwrap();
        assert_eq!(Store::new(folder.path()).set_meta("a", "b").unwrap_err().kind, Kind::NewerFormat);
        assert_eq!(std::fs::read(&path).unwrap(), before);
    }
}
