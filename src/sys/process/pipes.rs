//! The pipes of a process's output. The thread that deals with the output reads them, so no block is handed over.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::sync::{PoisonError, RwLock};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::Stream;

/// All that a pipe holds, unless its writer has made it larger.
const BLOCK: usize = 64 * 1024;

/// macOS takes two steps to make a pipe that children do not inherit. A child that another thread starts between them
/// would hold the pipe open, and its reader would wait until that child ends.
static NO_PIPE_IS_HALF_MADE: RwLock<()> = RwLock::new(());
const MAKES_PIPES_IN_ONE_STEP: bool = cfg!(target_os = "linux");

/// As [`io::pipe`], but safe beside threads that start processes.
pub fn pipe() -> io::Result<(PipeReader, PipeWriter)> {
    if MAKES_PIPES_IN_ONE_STEP {
        return io::pipe();
    }
    let _turn = NO_PIPE_IS_HALF_MADE.write().unwrap_or_else(PoisonError::into_inner);
    io::pipe()
}

pub(super) fn spawn(expression: &duct::Expression) -> io::Result<duct::Handle> {
    let _turn = NO_PIPE_IS_HALF_MADE.read().unwrap_or_else(PoisonError::into_inner);
    expression.start()
}

pub(super) struct Pipes {
    open: Vec<(Stream, PipeReader)>,
    buffer: Vec<u8>,
}

impl Pipes {
    /// Takes the expression by value: the pipes reach their end only once its copies of them are closed.
    pub fn start(expression: duct::Expression, merged: bool) -> io::Result<(Self, duct::Handle)> {
        let (out, out_writer) = pipe()?;
        let mut open = vec![(Stream::Out, out)];
        let err_writer = if merged {
            out_writer.try_clone()?
        } else {
            let (err, err_writer) = pipe()?;
            open.push((Stream::Err, err));
            err_writer
        };
        let handle = spawn(&expression.stdout_file(out_writer).stderr_file(err_writer))?;
        Ok((Self { open, buffer: vec![0; BLOCK] }, handle))
    }

    pub fn have_ended(&self) -> bool {
        self.open.is_empty()
    }

    /// Reads once from each pipe that is ready. Returns false if none was, for all of `patience`.
    pub fn read(&mut self, patience: Duration, on_bytes: &mut dyn FnMut(Stream, &[u8])) -> io::Result<bool> {
        let mut watched: Vec<_> = self.open.iter().map(|(_, pipe)| PollFd::new(pipe, PollFlags::IN)).collect();
        match poll(&mut watched, Some(&Timespec::try_from(patience).unwrap_or_default())) {
            Ok(0) => return Ok(false),
            Ok(_) | Err(Errno::INTR) => {}
            Err(cause) => return Err(cause.into()),
        }
        let ready: Vec<_> = watched.iter().map(|pipe| !pipe.revents().is_empty()).collect();
        let mut ended = Vec::new();
        for ((stream, pipe), _) in self.open.iter_mut().zip(ready).filter(|(_, is_ready)| *is_ready) {
            match pipe.read(&mut self.buffer) {
                Ok(0) => ended.push(*stream),
                Ok(size) => on_bytes(*stream, &self.buffer[..size]),
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => return Err(cause),
            }
        }
        self.open.retain(|(stream, _)| !ended.contains(stream));
        Ok(true)
    }
}
