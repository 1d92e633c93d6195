//! The daemon's own life: from taking its lock until it is idle, outdated or told to stop.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::repo_worker::RepoWorkers;
use super::{Build, DaemonPaths, Reply, Request, Status, receive, send};
use crate::sys::error::{Error, IoContext, Kind, Result};
use crate::sys::files;
use crate::sys::lock::Lock;
use crate::sys::process::interrupt;

const IDLE_SECONDS: u64 = 15 * 60;
const TICK: Duration = Duration::from_millis(50);
/// For a client to send its request, and for work under way to end when the daemon leaves.
const PATIENCE: Duration = Duration::from_secs(5);

struct Daemon {
    place: DaemonPaths,
    build: Build,
    workers: RepoWorkers,
    is_leaving: AtomicBool,
    requests: AtomicU64,
    /// How many connections are open, and when that last changed by a piece of work.
    activity: Mutex<(usize, Instant)>,
}

pub fn serve() -> Result<()> {
    crate::guard::refuse_if_inner()?;
    let place = DaemonPaths::find()?;
    let running = || Error::new(Kind::Busy, "the daemon is running already", "`git dual daemon status` shows it");
    let _life = Lock::within(&place.life_lock(), 2 * PATIENCE)?.ok_or_else(running)?;
    files::remove(&place.socket)?;
    let listener = UnixListener::bind(&place.socket).at("listen at", &place.socket)?;
    std::fs::set_permissions(&place.socket, std::fs::Permissions::from_mode(0o600)).at("protect", &place.socket)?;
    let idle =
        std::env::var("GIT_DUAL_IDLE_SECONDS").ok().and_then(|seconds| seconds.parse().ok()).unwrap_or(IDLE_SECONDS);
    let daemon = Arc::new(Daemon {
        place,
        build: Build::installed(),
        workers: RepoWorkers::new(true),
        is_leaving: AtomicBool::new(false),
        requests: AtomicU64::new(0),
        activity: Mutex::new((0, Instant::now())),
    });
    let listening = Arc::clone(&daemon);
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let daemon = Arc::clone(&listening);
            // Out of threads or files, it drops the connection, and the client tries again.
            if stream.and_then(|stream| std::thread::Builder::new().spawn(move || daemon.attend(&stream))).is_err() {
                std::thread::sleep(TICK);
            }
        }
    });

    let is_idle = || matches!(daemon.note(0, false), (0, since) if since.elapsed().as_secs() >= idle);
    while !(daemon.is_leaving.load(Ordering::SeqCst) || interrupt::raised() || is_idle())
        && daemon.place.socket.exists()
    {
        std::thread::sleep(TICK);
    }
    daemon.is_leaving.store(true, Ordering::SeqCst);
    files::remove(&daemon.place.socket)?;
    let leaving = Instant::now();
    while daemon.note(0, false).0 > 0 && leaving.elapsed() < PATIENCE {
        std::thread::sleep(TICK / 5);
    }
    Ok(())
}

impl Daemon {
    fn note(&self, change: isize, is_work: bool) -> (usize, Instant) {
        let mut activity = self.activity.lock().unwrap_or_else(PoisonError::into_inner);
        *activity = (activity.0.saturating_add_signed(change), if is_work { Instant::now() } else { activity.1 });
        *activity
    }

    /// A client that has gone needs no reply, so failures to write are dropped.
    fn attend(&self, stream: &UnixStream) {
        self.note(1, false);
        let _ = stream.set_read_timeout(Some(PATIENCE)).and_then(|()| stream.set_write_timeout(Some(PATIENCE)));
        let request = receive::<Request>(stream);
        let is_work = matches!(request, Ok(Request::Work { .. }));
        let unreadable = |cause| {
            Error::new(
                Kind::Usage,
                format!("the daemon cannot read this request: {cause}"),
                "run `git dual daemon stop`",
            )
        };
        let _ =
            send(stream, &request.map_or_else(|cause| Reply::Error(unreadable(cause)), |request| self.reply(request)));
        self.note(-1, is_work);
    }

    fn reply(&self, request: Request) -> Reply {
        let is_outdated = |theirs: Option<Build>| {
            theirs.is_some_and(|theirs| theirs > self.build || Build::installed() != self.build)
        };
        match request {
            Request::Status => Reply::Status(Status {
                pid: std::process::id(),
                version: env!("CARGO_PKG_VERSION").into(),
                socket: self.place.socket.clone(),
                requests: self.requests.load(Ordering::Relaxed),
                repositories: self.workers.checkouts(),
            }),
            Request::Work { build, folder, work }
                if !self.is_leaving.load(Ordering::SeqCst) && !is_outdated(build.clone()) =>
            {
                self.requests.fetch_add(1, Ordering::Relaxed);
                self.workers.ask(&folder, &work).map_or_else(Reply::Error, Reply::Answer)
            }
            Request::Work { .. } | Request::Stop => {
                self.is_leaving.store(true, Ordering::SeqCst);
                Reply::Leaving
            }
        }
    }
}
