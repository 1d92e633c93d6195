//! Embeddings, from copies of `git-dual-embed`. Other threads wait for those, so that a caller can stop waiting.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::download;
use super::embed_program::{EmbedProgram, Reply, Request, unavailable};
use crate::sys::error::Result;
use crate::sys::process::interrupt;

/// Each thread has a process with a copy of the model, of about 300 MB, which pays only for this many texts.
const TEXTS_A_THREAD: usize = 48;
const MOST_THREADS: usize = 4;
const TICK: Duration = Duration::from_millis(100);

/// Processes that have the model loaded, and that no thread is using. They end with this one.
static IDLE: Mutex<Vec<EmbedProgram>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, Default)]
pub struct Embedder {
    pub deadline: Option<Instant>,
}

/// Vectors as they are made, each with the position of its text. Dropping it stops the work.
pub struct Pending {
    made: Receiver<Result<(usize, Vec<f32>)>>,
    left: usize,
    deadline: Option<Instant>,
}

impl Embedder {
    pub fn start(self, texts: Vec<String>) -> Pending {
        let (sender, made) = mpsc::channel();
        let left = texts.len();
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let queue = Arc::new(Mutex::new(texts.into_iter().enumerate()));
        for _ in 0..left.div_ceil(TEXTS_A_THREAD).min(cores).min(MOST_THREADS) {
            let sender = sender.clone();
            let queue = Arc::clone(&queue);
            std::thread::spawn(move || {
                let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
                while let Some((position, text)) = next() {
                    let made = embed(&text).map(|vector| (position, vector));
                    let has_failed = made.is_err();
                    if sender.send(made).is_err() || has_failed {
                        break;
                    }
                }
            });
        }
        Pending { made, left, deadline: self.deadline }
    }
}

impl Iterator for Pending {
    type Item = Result<(usize, Vec<f32>)>;

    fn next(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        loop {
            if let Err(err) = interrupt::check() {
                return Some(Err(err));
            }
            if self.deadline.is_some_and(|deadline| deadline < Instant::now()) {
                return Some(Err(unavailable("it took too long")));
            }
            match self.made.recv_timeout(TICK) {
                Ok(vector) => return Some(vector),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Some(Err(unavailable("it crashed"))),
            }
        }
    }
}

fn embed(text: &str) -> Result<Vec<f32>> {
    let warm = idle().pop();
    // One that was killed while it was idle is replaced unnoticed.
    if let Some(program) = warm
        && let Ok(vector) = embed_with(program, text)
    {
        return Ok(vector);
    }
    embed_with(EmbedProgram::start(&download::folder())?, text)
}

/// The process is kept for the next text only if it answers this one.
fn embed_with(mut program: EmbedProgram, text: &str) -> Result<Vec<f32>> {
    program.send(&Request::Embed { text: text.to_owned() })?;
    let Some(Reply::Vector(vector)) = program.receive(Duration::MAX)? else {
        return Err(program.unreadable());
    };
    idle().push(program);
    Ok(vector)
}

fn idle() -> MutexGuard<'static, Vec<EmbedProgram>> {
    IDLE.lock().unwrap_or_else(PoisonError::into_inner)
}
