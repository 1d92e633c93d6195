//! A versioned SQLite file that several processes share. One that a later release wrote is refused, never changed.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, Params, Row, Transaction, TransactionBehavior};

use super::error::{Error, Result};
use super::files;
use super::lock::Lock;

pub struct Schema {
    /// Step N takes the database from version N to N + 1. Released steps never change.
    pub migrations: &'static [Migration],
    pub explain: fn(&Path, &rusqlite::Error) -> Error,
}

pub enum Migration {
    Sql(&'static str),
    Code(fn(&Connection) -> rusqlite::Result<()>),
}

pub struct Database {
    connection: Connection,
    pub path: PathBuf,
    schema: &'static Schema,
    patience: Duration,
}

impl Database {
    /// `patience` is how long a write waits for another.
    pub fn open(path: &Path, schema: &'static Schema, lock: &Path, patience: Duration) -> Result<Self> {
        files::make_parent(path)?;
        let connection = Connection::open(path).and_then(|db| db.busy_timeout(patience).map(|()| db));
        let connection = connection.map_err(|err| (schema.explain)(path, &err).caused_by(err))?;
        let database = Self { connection, path: path.to_owned(), schema, patience };
        let known = schema.migrations.len() as u32;
        if database.version()? < known {
            // Switching to WAL does not wait for other connections, so first uses take turns.
            let _lock = Lock::take(lock)?;
            database.run("PRAGMA journal_mode = WAL")?;
            database.migrate()?;
        }
        match database.version()? {
            found if found > known => Err(Error::newer_format(path.display(), found, known)),
            _ => Ok(database),
        }
    }

    pub fn in_memory(schema: &'static Schema) -> Result<Self> {
        let path = PathBuf::from(":memory:");
        let connection = Connection::open_in_memory().map_err(|err| (schema.explain)(&path, &err).caused_by(err))?;
        let database = Self { connection, path, schema, patience: Duration::ZERO };
        database.migrate().map(|()| database)
    }

    pub fn query<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl Fn(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.explained(
            self.connection.prepare_cached(sql).and_then(|mut query| query.query_map(params, read)?.collect()),
        )
    }

    /// All of `work` is stored, or none of it.
    pub fn change<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        self.explained(self.transaction(work))
    }

    /// As [`Self::change`], for a reader that must not wait. `None` if another writer is at work.
    pub fn change_if_free<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<Option<T>> {
        self.explained(self.connection.busy_timeout(Duration::ZERO))?;
        let changed = self.transaction(work);
        self.explained(self.connection.busy_timeout(self.patience))?;
        match changed {
            Err(cause) if cause.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => Ok(None),
            other => self.explained(other).map(Some),
        }
    }

    fn transaction<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> rusqlite::Result<T> {
        let transaction = Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        let result = work(&transaction)?;
        transaction.commit()?;
        Ok(result)
    }

    /// For statements that cannot run in a transaction.
    pub fn run(&self, sql: &str) -> Result<()> {
        self.explained(self.connection.execute_batch(sql))
    }

    fn migrate(&self) -> Result<()> {
        for (step, next) in self.schema.migrations.iter().zip(1u32..).skip(self.version()? as usize) {
            self.change(|db| {
                match step {
                    Migration::Sql(statements) => db.execute_batch(statements)?,
                    Migration::Code(migrate) => migrate(db)?,
                }
                db.pragma_update(None, "user_version", next)
            })?;
        }
        Ok(())
    }

    fn version(&self) -> Result<u32> {
        self.explained(self.connection.pragma_query_value(None, "user_version", |row| row.get(0)))
    }

    fn explained<T>(&self, result: rusqlite::Result<T>) -> Result<T> {
        result.map_err(|err| (self.schema.explain)(&self.path, &err).caused_by(err))
    }
}
