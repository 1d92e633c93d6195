//! A copy of this program that sits between the tool and a command, and leaves no descendant alive.
//!
//! On Linux it adopts orphans, so a `setsid` or a double fork cannot get away. It also cleans up when the
//! tool itself is killed.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use clap::ValueEnum;
use rustix::process as sys;
use rustix::process::{Pid, Signal, WaitOptions};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// How the supervisor's output begins when there is no such program. Its exit code alone could be the program's.
pub const CANNOT_START: &str = "cannot start";
pub const COMMAND: &str = "__supervise";

/// How long processes get to act on SIGTERM.
const GRACE: Duration = Duration::from_secs(2);
/// A process in an uninterruptible wait cannot be killed; waiting longer would hang the tool.
const GIVE_UP: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Mode {
    /// No terminal; nothing outlives the command.
    Detached,
    /// Owns the terminal and Ctrl-C; nothing outlives the command.
    Interactive,
    /// The user's signer, which may prompt, and may leave a key agent running.
    Trusted,
    /// Git on the network. It has no terminal, and may leave a credential cache or a shared connection running.
    Unattended,
}

impl Mode {
    pub(super) fn has_terminal(self) -> bool {
        matches!(self, Self::Interactive | Self::Trusted)
    }
}

pub(super) fn arguments(mode: Mode) -> Vec<OsString> {
    let mode = format!("--mode={mode:?}").to_lowercase();
    vec![COMMAND.into(), mode.into(), format!("--parent={}", std::process::id()).into()]
}

/// Arguments that make the supervisor share a lock for as long as any of its processes lives.
pub fn occupying(lock: &std::path::Path) -> [OsString; 2] {
    ["--occupy".into(), lock.into()]
}

pub(super) fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
}

/// Runs `program` until it ends, `parent` dies or a signal arrives, and returns its exit code.
pub fn supervise(mode: Mode, parent: i32, program: &OsString, args: &[OsString]) -> io::Result<i32> {
    #[cfg(target_os = "linux")]
    sys::set_child_subreaper(Some(sys::getpid()))?;
    let mut signals = Signals::new([SIGCHLD, SIGTERM, SIGINT, SIGHUP])?;
    if sys::getppid() != Pid::from_raw(parent) {
        return Ok(128 + SIGTERM);
    }
    let mut command = Command::new(program);
    command.args(args);
    super::die_with_parent(&mut command, Signal::KILL);
    if !mode.has_terminal() {
        new_session(&mut command);
    }
    let child = Pid::from_child(&command.spawn()?);

    let orphaned = signals.handle();
    std::thread::spawn(move || {
        while sys::getppid() == Pid::from_raw(parent) {
            std::thread::sleep(Duration::from_millis(100));
        }
        orphaned.close();
    });

    let mut code = None;
    for signal in signals.forever() {
        match signal {
            SIGCHLD => reap(child, &mut code),
            SIGINT if mode == Mode::Interactive => continue,
            _ => break,
        };
        if code.is_some() {
            break;
        }
    }
    let finished = code;
    if finished.is_none() || !matches!(mode, Mode::Trusted | Mode::Unattended) {
        end_descendants(child);
    }
    Ok(finished.unwrap_or(128 + SIGTERM))
}

#[expect(unsafe_code, reason = "the standard library has no stable way to start a session")]
fn new_session(command: &mut Command) {
    // SAFETY: `setsid` is async-signal-safe, and the closure touches no memory.
    unsafe { command.pre_exec(|| sys::setsid().map(drop).map_err(io::Error::from)) };
}

/// Collects every child that has ended, and returns whether any is left.
fn reap(child: Pid, code: &mut Option<i32>) -> bool {
    loop {
        match sys::wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) if pid == child => *code = Some(exit_code(ExitStatus::from_raw(status.as_raw()))),
            Ok(Some(_)) => {}
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}

/// Signals can only fail here for a process that has just ended.
fn end_descendants(child: Pid) {
    let started = Instant::now();
    let mut asked = Vec::new();
    while reap(child, &mut None) && started.elapsed() < GIVE_UP {
        for pid in descendants() {
            if started.elapsed() > GRACE {
                let _ = sys::kill_process(pid, Signal::KILL);
            } else if !asked.contains(&pid) {
                let _ = sys::kill_process(pid, Signal::TERM);
                asked.push(pid);
            }
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    // Elsewhere orphans are not adopted, and only their process group still ties them to the command.
    if cfg!(not(target_os = "linux")) {
        let _ = sys::kill_process_group(child, Signal::KILL);
    }
}

fn descendants() -> Vec<Pid> {
    let mut children: HashMap<i32, Vec<i32>> = HashMap::new();
    for (pid, parent) in process_table() {
        children.entry(parent).or_default().push(pid);
    }
    let mut found = vec![sys::getpid().as_raw_pid()];
    let mut next = 0;
    while let Some(pid) = found.get(next) {
        found.extend(children.remove(pid).unwrap_or_default());
        next += 1;
    }
    found.into_iter().skip(1).filter_map(Pid::from_raw).collect()
}

/// Each process with its parent.
fn process_table() -> Vec<(i32, i32)> {
    if cfg!(target_os = "linux") {
        let read = |folder: &std::path::PathBuf| {
            let pid = folder.file_name()?.to_str()?.parse().ok()?;
            let stat = std::fs::read(folder.join("stat")).ok()?;
            // The name in brackets may hold anything, so fields are counted from the last bracket.
            let parent = String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?;
            Some((pid, parent))
        };
        return crate::sys::files::children("/proc".as_ref()).iter().filter_map(read).collect();
    }
    let listing = Command::new("/bin/ps").args(["-A", "-o", "pid=", "-o", "ppid="]).output();
    let pair = |line: &str| {
        let mut numbers = line.split_whitespace().filter_map(|word| word.parse().ok());
        numbers.next().zip(numbers.next())
    };
    listing.map(|ps| String::from_utf8_lossy(&ps.stdout).lines().filter_map(pair).collect()).unwrap_or_default()
}
