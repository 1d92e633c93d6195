//! A versioned SQLite file that several processes share. One that a later release wrote is refused, never changed.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, Params, Row, Transaction, TransactionBehavior};

use super::error::{Error, Result};
use super::files;
use super::lock::Lock;

pub struct Schema {
    /// Step N takes the database from version N to N + 1. Released steps never change.
    pub migrations: &'static [&'static str],
    pub explain: fn(&Path, &rusqlite::Error) -> Error,
}

pub struct Database {
    connection: Connection,
    pub path: PathBuf,
    schema: &'static Schema,
}

impl Database {
    /// `patience` is how long a write waits for another.
    pub fn open(path: &Path, schema: &'static Schema, lock: &Path, patience: Duration) -> Result<Self> {
        files::make_parent(path)?;
        let connection = Connection::open(path).and_then(|db| db.busy_timeout(patience).map(|()| db));
        let connection = connection.map_err(|fault| (schema.explain)(path, &fault))?;
        let database = Self { connection, path: path.to_owned(), schema };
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
        let connection = Connection::open_in_memory().map_err(|fault| (schema.explain)(&path, &fault))?;
        let database = Self { connection, path, schema };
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
        let whole = || {
            let transaction = Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
            work(&transaction).and_then(|result| transaction.commit().map(|()| result))
        };
        self.explained(whole())
    }

    /// For statements that cannot run in a transaction.
    pub fn run(&self, sql: &str) -> Result<()> {
        self.explained(self.connection.execute_batch(sql))
    }

    fn migrate(&self) -> Result<()> {
        for (step, next) in self.schema.migrations.iter().zip(1u32..).skip(self.version()? as usize) {
            self.change(|db| db.execute_batch(step).and_then(|()| db.pragma_update(None, "user_version", next)))?;
        }
        Ok(())
    }

    fn version(&self) -> Result<u32> {
        self.explained(self.connection.pragma_query_value(None, "user_version", |row| row.get(0)))
    }

    fn explained<T>(&self, result: rusqlite::Result<T>) -> Result<T> {
        result.map_err(|fault| (self.schema.explain)(&self.path, &fault))
    }
}
