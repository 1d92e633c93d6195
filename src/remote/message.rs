//! What a job's ref holds at each stage. Each stage is a commit whose message is JSON.
//!
//! An order's parents are the commits that the job needs. A result's tree is the tree that the job left.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Queue;
use super::settings::Settings;
use crate::git::Repo;
use crate::model::{CommitId, TreeId};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::files::MIB;
use crate::text;

/// Both ends must be the same program, since a gate's result depends on how it reads the tests.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
const LARGEST: u64 = 64 * MIB;

/// One kind of job.
pub trait Order: Serialize + DeserializeOwned {
    /// Tells a worker which kind it is.
    const TASK: &'static str;
    type Answer: Serialize + DeserializeOwned;

    fn queue(&self) -> Queue;
}

/// What a worker has made of an order.
pub struct Done<A> {
    pub answer: A,
    /// The files that go home, if any do.
    pub tree: Option<TreeId>,
}

/// An order, and all that a worker needs beside it.
#[derive(Serialize, Deserialize)]
pub struct Parcel {
    pub task: String,
    /// A package's id, or a command's name.
    pub owner: String,
    pub uid: String,
    pub settings: Settings,
    pub order: Value,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Try {
    /// The commit that holds the order.
    pub input: CommitId,
    pub worker: String,
    /// From 1.
    pub number: u32,
    /// When the engine began it, by the engine's clock.
    pub began: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Ordered(Box<Parcel>),
    Claimed(Try),
    Finished { by: Try, result: Result<Value> },
}

#[derive(Serialize, Deserialize)]
struct Message<S> {
    version: String,
    /// No two commits of different jobs or tries are alike.
    job: String,
    stage: S,
}

impl Stage {
    pub fn write(&self, repo: &Repo, job: &str, tree: &TreeId, parents: &[&CommitId]) -> Result<CommitId> {
        let message = Message { version: VERSION.to_owned(), job: job.to_owned(), stage: self };
        let json = to_value(message)?.to_string();
        if json.len() as u64 > LARGEST {
            return Err(too_large(job));
        }
        repo.record_merge(tree, parents, &format!("A job of git dual\n\n{json}\n"))
    }

    pub fn read(repo: &Repo, job: &str, commit: &CommitId) -> Result<Self> {
        let size = repo.git().args(["cat-file", "-s"]).arg(commit).text()?;
        if size.parse().is_ok_and(|size: u64| size > LARGEST + MIB) {
            return Err(too_large(job));
        }
        let (_, text) = repo.parents_and_message(commit).map_err(|cause| unreadable(job, &cause))?;
        let json = text.split_once("\n\n").unwrap_or_default().1;
        let message: Message<Value> = serde_json::from_str(json).map_err(|cause| unreadable(job, &cause))?;
        if message.version != VERSION {
            let theirs = text::clip(&text::one_line(&message.version), 40);
            let message = format!("this machine has git dual {VERSION}, and the job {job} comes from {theirs}");
            let hint =
                "install the same version on your machine and on each worker, then run this again; no work is lost";
            return Err(Error::new(Kind::WorkerVersion, message, hint));
        }
        if message.job != job {
            return Err(unreadable(job, &"it belongs to another job"));
        }
        from_value(job, message.stage)
    }
}

pub fn to_value(value: impl Serialize) -> Result<Value> {
    serde_json::to_value(value)
        .map_err(|cause| Error::new(Kind::Io, format!("cannot encode the job: {cause}"), "rename what is not UTF-8"))
}

pub fn from_value<T: DeserializeOwned>(job: &str, value: Value) -> Result<T> {
    serde_json::from_value(value).map_err(|cause| unreadable(job, &cause))
}

pub fn unreadable(job: &str, cause: &dyn std::fmt::Display) -> Error {
    let cause = text::clip(&text::one_line(&cause.to_string()), 300);
    let hint = "check that each worker has the same build of git dual as this machine, then run this again";
    Error::new(Kind::BadResult, format!("what the exchange holds for the job {job} cannot be used: {cause}"), hint)
}

fn too_large(job: &str) -> Error {
    let message = format!("the job {job} has more than {} MiB of text", LARGEST / MIB);
    Error::new(Kind::BadResult, message, "keep large files out of .verify/, and have commands print less")
}
