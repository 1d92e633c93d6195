//! Ctrl-C, a closed terminal and `kill` set a flag that operations check where it is safe to stop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::error::{Error, Result};

static RAISED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn install() {
    // `nohup` hides the terminal and ignores SIGHUP; a handler would undo that.
    let hangup = std::io::IsTerminal::is_terminal(&std::io::stderr()).then_some(SIGHUP);
    for signal in [SIGINT, SIGTERM].into_iter().chain(hangup) {
        // Without the handler the signal ends the program at once, and the supervisor still cleans up.
        let _ = signal_hook::flag::register(signal, Arc::clone(&RAISED));
    }
}

pub fn raised() -> bool {
    RAISED.load(Ordering::Relaxed)
}

/// Forgets a Ctrl-C that was meant for an interactive child.
pub fn clear() {
    RAISED.store(false, Ordering::Relaxed);
}

pub fn check() -> Result<()> {
    if raised() { Err(Error::interrupted()) } else { Ok(()) }
}
