//! A trusted helper that stays running, and is talked to in lines.
//!
//! Only this process holds the helper's input open, so a helper that exits at the end of its input cannot outlive it.
//! A parent-death signal would not do: Linux sends it when the thread that started the helper ends.

use std::io::{self, BufRead, BufReader, PipeWriter, Write};
use std::path::Path;
use std::process::ExitStatus;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use super::{Process, own_group, pipe, spawn};
use crate::sys::error::{IoContext, Result};

/// How many lines may wait to be dealt with.
const QUEUE: usize = 64;

/// Dropping it ends the helper.
pub struct Dialogue {
    handle: duct::Handle,
    input: PipeWriter,
    lines: Receiver<String>,
}

impl Process {
    /// The helper has a process group of its own, so that Ctrl-C is not mistaken for its crash.
    pub fn start_dialogue(&self) -> Result<Dialogue> {
        let program = Path::new(&self.program);
        let (their_input, input) = pipe().at("start", program)?;
        let (output, their_output) = pipe().at("start", program)?;
        let expression =
            self.expression(&self.program, &self.args).stdin_file(their_input).stdout_file(their_output).stderr_null();
        let handle = spawn(&own_group(&expression)).at("start", program)?;
        let (sender, lines) = mpsc::sync_channel(QUEUE);
        std::thread::spawn(move || {
            for line in BufReader::new(output).lines().map_while(io::Result::ok) {
                if sender.send(line).is_err() {
                    break;
                }
            }
        });
        Ok(Dialogue { handle, input, lines })
    }
}

impl Dialogue {
    pub fn send(&mut self, line: &str) -> io::Result<()> {
        self.input.write_all(format!("{line}\n").as_bytes())
    }

    pub fn receive(&self, timeout: Duration) -> std::result::Result<String, RecvTimeoutError> {
        self.lines.recv_timeout(timeout)
    }

    /// Kills the helper if it still runs, and tells how it ended.
    pub fn end(&self) -> io::Result<ExitStatus> {
        self.handle.kill()?;
        Ok(self.handle.wait()?.status)
    }
}

impl Drop for Dialogue {
    fn drop(&mut self) {
        // If this fails, the end of its input still stops it.
        let _ = self.end();
    }
}
