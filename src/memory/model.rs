//! Embeddings, through fastembed on tract. They are made on other threads, so that a caller can stop waiting.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, Once, PoisonError};
use std::time::{Duration, Instant};

use fastembed::{InitOptionsUserDefined, Pooling, TextEmbedding, TokenizerFiles, UserDefinedEmbeddingModel};
use ort::sys::{OrtStatusPtr, OrtTensorTypeAndShapeInfo};

use super::download::{self, unavailable};
use crate::sys::error::Result;
use crate::sys::process::interrupt;

const MOST_TOKENS: usize = 256;
/// Each thread has a copy of the model, of about 300 MB, which pays only for this many texts.
const TEXTS_A_THREAD: usize = 48;
const MOST_THREADS: usize = 4;
const TICK: Duration = Duration::from_millis(100);

/// Loaded models that no thread is using.
static IDLE: Mutex<Vec<TextEmbedding>> = Mutex::new(Vec::new());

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
                    if sender.send(embed(&text).map(|vector| (position, vector))).is_err() {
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
            if let Err(fault) = interrupt::check() {
                return Some(Err(fault));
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

/// One text at a time, since padding a batch to its longest text costs more than the batch saves.
fn embed(text: &str) -> Result<Vec<f32>> {
    let idle = || IDLE.lock().unwrap_or_else(PoisonError::into_inner);
    let loaded = idle().pop();
    let mut model = loaded.map_or_else(load, Ok)?;
    let vector = model.embed([text], None).map_err(unavailable)?.pop().unwrap_or_default();
    idle().push(model);
    Ok(vector)
}

fn load() -> Result<TextEmbedding> {
    /// Tract's own entry panics, and the names of dimensions are of no use here.
    extern "system" fn ignore(
        _: *mut OrtTensorTypeAndShapeInfo,
        _: *mut *const std::ffi::c_char,
        _: usize,
    ) -> OrtStatusPtr {
        OrtStatusPtr::default()
    }
    static BACKEND: Once = Once::new();
    BACKEND.call_once(|| _ = ort::set_api(ort::sys::OrtApi { SetSymbolicDimensions: ignore, ..ort_tract::api() }));

    let read = |name: &str| std::fs::read(download::folder().join(name)).map_err(unavailable);
    let tokenizer = TokenizerFiles {
        tokenizer_file: read("tokenizer.json")?,
        config_file: read("config.json")?,
        special_tokens_map_file: read("special_tokens_map.json")?,
        tokenizer_config_file: read("tokenizer_config.json")?,
    };
    let model = UserDefinedEmbeddingModel::new(read("onnx/model.onnx")?, tokenizer).with_pooling(Pooling::Mean);
    TextEmbedding::try_new_from_user_defined(model, InitOptionsUserDefined::new().with_max_length(MOST_TOKENS))
        .map_err(unavailable)
}
