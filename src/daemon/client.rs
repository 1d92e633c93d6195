//! Reaches the daemon, starts it if need be, and does the work itself where there can be none.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use super::repo_worker::RepoWorkers;
use super::{Answer, Build, DaemonPaths, DaemonRequest, Reply, Request, Status, receive, send};
use crate::sys::error::{Error, IoContext, Kind, Result};
use crate::sys::lock::{self, Lock};
use crate::sys::process::{self, Process};

const TRIES: usize = 5;
const STARTING: Duration = Duration::from_secs(12);
/// The first index of a large memory takes minutes.
const PATIENCE: Duration = Duration::from_secs(15 * 60);
const HURRY: Duration = Duration::from_secs(4);

/// Taken when first needed, so that a long-lived client keeps the build that it is.
static BUILD: LazyLock<Build> = LazyLock::new(Build::installed);

/// Project memory, wherever it is served from.
pub struct Memory {
    own: RepoWorkers,
    patience: Duration,
}

impl Memory {
    pub fn patient() -> Self {
        LazyLock::force(&BUILD);
        Self { own: RepoWorkers::new(true), patience: PATIENCE }
    }

    /// For a hook, which a person is waiting on: if the daemon is slow, keywords have to do.
    pub fn hurried() -> Self {
        Self { own: RepoWorkers::new(false), patience: HURRY }
    }

    /// Every piece of work can be repeated, so a daemon that dies halfway costs only another try.
    pub fn ask(&self, folder: &Path, work: &DaemonRequest) -> Result<Answer> {
        // The daemon is outside the guard, so an inner agent must not get its rights.
        let place = DaemonPaths::find().ok().filter(|_| !crate::guard::is_inner());
        let mut build = Some(BUILD.clone());
        for place in place.iter().cycle().take(TRIES) {
            let Ok(stream) = UnixStream::connect(&place.socket).or_else(|_| start(place, STARTING.min(self.patience)))
            else {
                break;
            };
            match exchange(
                &stream,
                &Request::Work { build: build.clone(), folder: folder.to_owned(), work: work.clone() },
                self.patience,
            ) {
                Ok(Reply::Answer(answer)) => return Ok(answer),
                Ok(Reply::Error(err)) => return Err(err),
                Err(cause) if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => break,
                Err(_) => {}
                Ok(_) => {
                    // Its successor is whatever is installed, so asking again would never end.
                    build = None;
                    let leaving = Instant::now();
                    lock::wait_for(|| {
                        Ok((!matches!(ask(place, &Request::Status), Some(Reply::Status(_)))
                            || leaving.elapsed() > HURRY / 16)
                            .then_some(()))
                    })?;
                }
            }
        }
        self.own.ask(folder, work)
    }
}

/// Of clients that race here, one starts the daemon, and the others find it.
fn start(place: &DaemonPaths, patience: Duration) -> Result<UnixStream> {
    let late =
        || Error::new(Kind::Io, "the daemon did not start", format!("read {}", place.folder.join("log").display()));
    let _lock = Lock::within(&place.folder.join("start.lock"), patience)?.ok_or_else(late)?;
    if let Ok(stream) = UnixStream::connect(&place.socket) {
        return Ok(stream);
    }
    let path = place.folder.join("log");
    let log = File::create(&path).at("write", &path)?;
    Process::new(process::own_program()?, Path::new("/"))
        .args(["daemon", "run"])
        .detach(log.try_clone().at("write", &path)?, log)?;
    let started = Instant::now();
    lock::wait_for(|| match UnixStream::connect(&place.socket) {
        Err(_) if started.elapsed() > patience || crate::sys::files::size(&path) > 0 => Err(late()),
        connected => Ok(connected.ok()),
    })
}

fn exchange(stream: &UnixStream, request: &Request, patience: Duration) -> std::io::Result<Reply> {
    stream.set_read_timeout(Some(patience))?;
    stream.set_write_timeout(Some(patience))?;
    send(stream, request)?;
    receive(stream)
}

fn ask(place: &DaemonPaths, request: &Request) -> Option<Reply> {
    let patience = if matches!(request, Request::Work { .. }) { STARTING } else { HURRY };
    exchange(&UnixStream::connect(&place.socket).ok()?, request, patience).ok()
}

/// Looking for a daemon creates nothing.
fn place_if_used() -> Option<DaemonPaths> {
    crate::sys::files::state_home().filter(|state| state.join("daemon").exists()).and_then(|_| DaemonPaths::find().ok())
}

pub fn ask_if_running(folder: &Path, work: &DaemonRequest) -> Option<Answer> {
    let request = Request::Work { build: Some(BUILD.clone()), folder: folder.to_owned(), work: work.clone() };
    if let Reply::Answer(answer) = ask(&place_if_used()?, &request)? { Some(answer) } else { None }
}

pub fn status() -> Option<Status> {
    if let Reply::Status(status) = ask(&place_if_used()?, &Request::Status)? { Some(status) } else { None }
}

/// Returns whether one was running.
pub fn stop() -> Result<bool> {
    crate::guard::refuse_if_inner()?;
    let Some(place) = place_if_used().filter(|place| ask(place, &Request::Stop).is_some()) else { return Ok(false) };
    Lock::within(&place.life_lock(), STARTING).map(|_| true)
}
