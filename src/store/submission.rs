//! A branch on a remote, its pull request, and the packages in it. It is apart from their records, so it needs no lock of theirs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Json, Store};
use crate::forge::PullState;
use crate::model::CommitId;
use crate::sys::error::Result;

/// It is kept as JSON, so a new field needs a default.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Submission {
    /// The uids of its packages. Each stands on the one before, and the last one's seal is the head of the branch.
    pub members: Vec<String>,
    /// It takes in the further packages of `submit --together`.
    pub is_together: bool,
    pub target: String,
    pub branch: String,
    /// The branch that it is to be merged into.
    pub base: String,
    /// The commit that was made for it to stand on, where no one branch has all that it needs.
    pub own_base: Option<CommitId>,

    /// `None` until the pull request is open, and on a remote that has none.
    pub number: Option<u64>,
    pub url: Option<String>,
    pub state: PullState,
    /// Earlier pull requests of the branch, which say nothing about this one.
    pub superseded: Vec<u64>,

    /// Where the branch was after the last push. `None` before the first.
    pub head: Option<CommitId>,
    /// The heads that it has had, the oldest first. Ours are stored before their push, so the last may not have got through.
    pub pushed: Vec<CommitId>,
    /// Someone else has pushed to the branch, or the remote takes no forced push.
    pub only_grows: bool,

    /// By uid, the seals that the pull request was last brought up to date with.
    pub seals: BTreeMap<String, CommitId>,
    /// A digest of all that its text and its status were made from.
    pub described: String,
}

impl Submission {
    pub fn is_open(&self) -> bool {
        self.state == PullState::Open
    }

    pub fn note_push_of(&mut self, commit: &CommitId) {
        self.pushed.retain(|earlier| earlier != commit);
        self.pushed.push(commit.clone());
    }

    /// As in "pull request #12".
    pub fn name(&self) -> String {
        self.number.map_or_else(|| format!("branch {}", self.branch), |number| format!("pull request #{number}"))
    }
}

impl Store {
    pub fn submission(&self, uid: &str) -> Result<Option<Submission>> {
        let read = |row: &rusqlite::Row| Ok(row.get::<_, Json<Submission>>(0)?.0);
        Ok(self.query("SELECT submission FROM submissions WHERE uid = ?", [uid], read)?.pop())
    }

    /// Each comes once, the oldest first.
    pub fn open_submissions(&self) -> Result<Vec<Submission>> {
        let sql =
            "SELECT submission FROM submissions WHERE submission ->> 'state' = 'open' GROUP BY 1 ORDER BY min(rowid)";
        self.query(sql, [], |row| Ok(row.get::<_, Json<Submission>>(0)?.0))
    }

    /// Stores it for each of its members, and takes it from the packages in `left`.
    pub fn save_submission(&self, submission: &Submission, left: &[String]) -> Result<()> {
        self.change(|db| {
            for uid in left {
                db.execute("DELETE FROM submissions WHERE uid = ?", [uid])?;
            }
            let sql = "INSERT INTO submissions VALUES (?1, ?2) ON CONFLICT (uid) DO UPDATE SET submission = ?2";
            for uid in &submission.members {
                db.execute(sql, (uid, Json(submission)))?;
            }
            Ok(())
        })
    }
}
