//! One background process for each user, which keeps the model and each repository's index warm.
//!
//! A connection carries one request and its reply, each a line of JSON. The daemon keeps nothing that is not on disk too.

mod answer;
mod client;
mod repo_worker;
mod server;

use std::io::{BufRead, BufReader, Read};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::answer::Answer;
pub use self::client::{Memory, ask_if_running, status, stop};
pub use self::repo_worker::DaemonRequest;
pub use self::server::serve;
use crate::sys::error::{Error, Kind, Result};
use crate::sys::{files, process};
use crate::text;

const LONGEST_MESSAGE: u64 = 4 * files::MIB;
/// What every system allows for the path of a socket.
const LONGEST_ADDRESS: usize = 100;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    /// A daemon that is older than `build` makes way for it.
    Work {
        build: Option<Build>,
        folder: PathBuf,
        work: DaemonRequest,
    },
    Status,
    Stop,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reply {
    Answer(Answer),
    Error(Error),
    Status(Status),
    Leaving,
}

#[derive(Serialize, Deserialize)]
pub struct Status {
    pub pid: u32,
    pub version: String,
    pub socket: PathBuf,
    pub requests: u64,
    pub repositories: Vec<PathBuf>,
}

/// The program's version, then the time of its file.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Build(Vec<u64>, u64);

impl Build {
    /// The time is that of the file that is there now.
    fn installed() -> Self {
        let written = process::own_program().ok().and_then(|program| program.metadata().ok()?.modified().ok());
        let time =
            written.and_then(|time| time.duration_since(UNIX_EPOCH).ok()).map_or(0, |time| time.as_micros() as u64);
        Self(env!("CARGO_PKG_VERSION").split(['.', '-']).map_while(|part| part.parse().ok()).collect(), time)
    }
}

struct DaemonPaths {
    folder: PathBuf,
    socket: PathBuf,
}

impl DaemonPaths {
    fn find() -> Result<Self> {
        let folder = files::private_state_folder("daemon")?;
        let elsewhere =
            || Some(files::private_temp_dir()?.join(&text::digest(folder.as_os_str().as_encoded_bytes())[..12]));
        let fits = |path: &PathBuf| path.as_os_str().len() <= LONGEST_ADDRESS;
        let socket = Some(folder.join("socket")).filter(fits).or_else(|| elsewhere().filter(fits));
        let too_long = || {
            Error::new(
                Kind::Io,
                "the path of the daemon's socket is too long",
                "set GIT_DUAL_HOME or TMPDIR to a shorter one",
            )
        };
        Ok(Self { socket: socket.ok_or_else(too_long)?, folder })
    }

    /// The daemon holds it for as long as it lives.
    fn life_lock(&self) -> PathBuf {
        self.folder.join("life.lock")
    }
}

fn receive<T: DeserializeOwned>(stream: &UnixStream) -> std::io::Result<T> {
    let mut line = Vec::new();
    BufReader::new(stream.take(LONGEST_MESSAGE)).read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}

fn send(mut stream: &UnixStream, message: &impl Serialize) -> std::io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    std::io::Write::write_all(&mut stream, &line)
}
