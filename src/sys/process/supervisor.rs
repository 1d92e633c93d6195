//! A copy of this program that sits between the tool and a command, and leaves no descendant alive.
//!
//! On Linux it adopts orphans, so a `setsid` or a double fork cannot get away. On macOS a process gets away if
//! it both starts a session and loses its parent. The supervisor also cleans up when the tool itself is killed.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use clap::ValueEnum;
use rustix::process as sys;
use rustix::process::{Pid, Signal, WaitOptions};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// How the supervisor's output begins when there is no such program. Its exit code alone could be the program's.
pub const CANNOT_START: &str = "cannot start";
pub const COMMAND: &str = "__supervise";

const ADOPTS_ORPHANS: bool = cfg!(target_os = "linux");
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
    while started.elapsed() < GIVE_UP {
        let has_children = reap(child, &mut None);
        if ADOPTS_ORPHANS && !has_children {
            return;
        }
        let alive = if ADOPTS_ORPHANS { below(&listed_in_proc(), vec![sys::getpid()]) } else { traced(child, &asked) };
        if alive.is_empty() && !has_children {
            break;
        }
        for pid in alive {
            if started.elapsed() > GRACE {
                let _ = sys::kill_process(pid, Signal::KILL);
            } else if !asked.contains(&pid) {
                let _ = sys::kill_process(pid, Signal::TERM);
                asked.push(pid);
            }
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    // `ps` cannot start inside some sandboxes.
    if !ADOPTS_ORPHANS {
        let _ = sys::kill_process_group(child, Signal::KILL);
    }
}

/// Where orphans are not adopted, one is still known by the command's session, or from having been `seen` before.
fn traced(child: Pid, seen: &[Pid]) -> Vec<Pid> {
    let table = listed_by_ps();
    let is_ours = |pid: &Pid| seen.contains(pid) || sys::getsid(Some(*pid)) == Ok(child);
    let mut found: Vec<_> = table.iter().map(|(pid, _)| *pid).filter(is_ours).collect();
    found.extend(below(&table, [&found[..], &[sys::getpid()]].concat()));
    found
}

/// The descendants of `roots`, in a table of each process with its parent.
fn below(table: &[(Pid, Pid)], roots: Vec<Pid>) -> Vec<Pid> {
    let mut children: HashMap<Pid, Vec<Pid>> = HashMap::new();
    for (pid, parent) in table {
        children.entry(*parent).or_default().push(*pid);
    }
    let count = roots.len();
    let mut found = roots;
    let mut next = 0;
    while let Some(pid) = found.get(next) {
        found.extend(children.remove(pid).unwrap_or_default());
        next += 1;
    }
    found.split_off(count)
}

fn listed_in_proc() -> Vec<(Pid, Pid)> {
    let read = |folder: &std::path::PathBuf| {
        let pid = parse_pid(folder.file_name()?.to_str()?)?;
        let stat = std::fs::read(folder.join("stat")).ok()?;
        // The name in brackets may hold anything, so fields are counted from the last bracket.
        let parent = parse_pid(String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)?)?;
        Some((pid, parent))
    };
    crate::sys::files::children("/proc".as_ref()).iter().filter_map(read).collect()
}

fn listed_by_ps() -> Vec<(Pid, Pid)> {
    let mut command = Command::new("/bin/ps");
    command.args(["-A", "-o", "pid=", "-o", "ppid="]).stdout(Stdio::piped()).stderr(Stdio::null());
    let Ok(ps) = command.spawn() else { return Vec::new() };
    let own_row = Pid::from_child(&ps);
    let listing = ps.wait_with_output().map(|output| output.stdout).unwrap_or_default();
    let pair = |line: &str| {
        let mut pids = line.split_whitespace().map(parse_pid);
        pids.next()?.zip(pids.next()?)
    };
    String::from_utf8_lossy(&listing).lines().filter_map(pair).filter(|(pid, _)| *pid != own_row).collect()
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok()?)
}
