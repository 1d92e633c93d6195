//! Finds and talks to `git-dual-embed`, which runs and downloads the model so that this program need not link either.
//!
//! Every failure but an interruption has the kind `Model`, on which routing falls back to keywords.

mod protocol;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use self::protocol::{Greeting, PROGRAM, VERSION};
pub use self::protocol::{Reply, Request};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::process::{self, Dialogue, Process, interrupt};
use crate::text::secret;

const GREETING_PATIENCE: Duration = Duration::from_secs(15);
const TICK: Duration = Duration::from_millis(100);

/// A running copy of our own version. Dropping it ends the process.
pub struct EmbedProgram {
    path: PathBuf,
    dialogue: Dialogue,
}

/// Beside this program, or else on PATH.
pub fn find() -> Result<PathBuf> {
    if !cfg!(feature = "embed") {
        return Err(badly_installed("this git dual was built without the `embed` feature"));
    }
    let own = process::own_program().map_err(unavailable)?;
    let mut folders = Vec::new();
    // macOS gives the path of the link that the program was started through.
    for program in [own.canonicalize().unwrap_or_default(), own] {
        folders.extend(program.parent().map(Path::to_owned));
    }
    folders.extend(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
    // A relative entry of PATH would run a program out of the repository.
    folders.retain(|folder| folder.is_absolute());
    let found = folders.iter().find_map(|folder| which::which(folder.join(PROGRAM)).ok());
    found.ok_or_else(|| badly_installed(format!("{PROGRAM} is neither beside git-dual nor on PATH")))
}

impl EmbedProgram {
    pub fn start(model_folder: &Path) -> Result<Self> {
        let path = find()?;
        let model_folder = std::path::absolute(model_folder).map_err(unavailable)?;
        let dialogue =
            Process::new(&path, Path::new("/")).arg(model_folder).start_dialogue().map_err(badly_installed)?;
        let program = Self { path, dialogue };
        let Some(line) = program.next_line(GREETING_PATIENCE)? else {
            return Err(program.fault("does not answer"));
        };
        let greeting: Greeting = serde_json::from_str(&line).map_err(|_| program.unreadable())?;
        if greeting.version != VERSION {
            return Err(program.fault(format!("is version {}, but git-dual is {VERSION}", greeting.version)));
        }
        Ok(program)
    }

    pub fn send(&mut self, request: &Request) -> Result<()> {
        let line = serde_json::to_string(request).map_err(unavailable)?;
        self.dialogue.send(&line).map_err(|_| self.crashed())
    }

    /// `None` if it stays silent for that long. [`Reply::Failed`] is returned as an error.
    pub fn receive(&self, patience: Duration) -> Result<Option<Reply>> {
        let Some(line) = self.next_line(patience)? else { return Ok(None) };
        match serde_json::from_str(&line) {
            Ok(Reply::Failed(cause)) => Err(unavailable(cause)),
            Ok(reply) => Ok(Some(reply)),
            Err(_) => Err(self.unreadable()),
        }
    }

    pub fn unreadable(&self) -> Error {
        self.fault("gave an answer that this version cannot read")
    }

    fn next_line(&self, patience: Duration) -> Result<Option<String>> {
        let started = Instant::now();
        while started.elapsed() < patience {
            interrupt::check()?;
            match self.dialogue.receive(TICK) {
                Ok(line) => return Ok(Some(line)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(self.crashed()),
            }
        }
        Ok(None)
    }

    fn crashed(&self) -> Error {
        match self.dialogue.end() {
            Ok(status) => self.fault(format!("crashed ({status})")),
            Err(_) => self.fault("crashed"),
        }
    }

    fn fault(&self, what: impl Display) -> Error {
        badly_installed(format!("{} {what}", self.path.display()))
    }
}

pub fn unavailable(cause: impl Display) -> Error {
    let message = format!("the embedding model is not available: {}", secret::redact(&cause.to_string()));
    Error::new(Kind::Model, message, "run `git dual doctor --fix` when you are online")
}

fn badly_installed(cause: impl Display) -> Error {
    Error {
        hint: format!("install git dual again with its default features, which add {PROGRAM}"),
        ..unavailable(cause)
    }
}
