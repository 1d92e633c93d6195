//! What `git-dual` and `git-dual-embed` say to each other, one JSON value a line. Both programs compile this file.
//!
//! `git-dual-embed` starts with a [`Greeting`], and then answers each [`Request`] in turn.

use serde::{Deserialize, Serialize};

pub const PROGRAM: &str = "git-dual-embed";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Its shape must never change, since it is how a program of another version is recognised.
#[derive(Serialize, Deserialize)]
pub struct Greeting {
    pub version: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Embed {
        text: String,
    },
    /// `file` is the name of an empty file in the model's folder.
    Download {
        url: String,
        file: String,
        most_bytes: u64,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Vector(Vec<f32>),
    /// How many bytes of a download have come so far. Another reply follows.
    Received(u64),
    Downloaded,
    Failed(String),
}
