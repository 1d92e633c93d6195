//! Keeps a command's output, redacted and within a bound: all of it, or else its start and its end.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use super::Stream;
use crate::sys::error::{IoContext, Result};
use crate::sys::files;
use crate::text::secret;

const HALF: usize = 16 * files::MIB as usize;
/// No private key is longer.
const LONGEST_KEY: usize = 16 * 1024;

pub struct Capture {
    /// For each stream, what may end in the first part of a secret.
    unfinished: [Vec<u8>; 2],
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
    log: Option<File>,
}

impl Capture {
    pub fn new(log: Option<&Path>) -> Result<Self> {
        let open = |path| files::make_parent(path).and_then(|_| File::create(path).at("write", path));
        let log = log.map(open).transpose()?;
        Ok(Self { unfinished: Default::default(), head: Vec::new(), tail: VecDeque::new(), dropped: 0, log })
    }

    /// A pipe cuts output anywhere, so only whole lines and whole keys are passed on.
    pub fn push(&mut self, stream: Stream, bytes: &[u8]) {
        let unfinished = &mut self.unfinished[stream as usize];
        let earlier = unfinished.len();
        unfinished.extend_from_slice(bytes);
        let end = match bytes.iter().rposition(|byte| matches!(byte, b'\n' | b'\r')) {
            Some(line_end) => before_open_key(&unfinished[..=earlier + line_end]),
            None if unfinished.len() > HALF => unfinished.len(),
            None => return,
        };
        let rest = unfinished.split_off(end);
        let whole = std::mem::replace(unfinished, rest);
        self.keep(&whole);
    }

    pub fn finish(mut self) -> String {
        for rest in std::mem::take(&mut self.unfinished) {
            self.keep(&rest);
        }
        let mut rest = match self.dropped {
            0 => Vec::new(),
            bytes => format!("\n[{bytes} bytes left out]\n").into_bytes(),
        };
        rest.extend(&self.tail);
        self.log(&rest);
        self.head.append(&mut rest);
        String::from_utf8_lossy(&self.head).into_owned()
    }

    fn keep(&mut self, bytes: &[u8]) {
        let clean = secret::redact(&String::from_utf8_lossy(bytes)).into_bytes();
        let (early, late) = clean.split_at(clean.len().min(HALF - self.head.len()));
        self.head.extend_from_slice(early);
        self.log(early);
        self.tail.extend(late);
        let excess = self.tail.len().saturating_sub(HALF);
        self.tail.drain(..excess);
        self.dropped += excess;
    }

    /// A full disk ends the log, not the run: the verdict comes from memory.
    fn log(&mut self, bytes: &[u8]) {
        if let Some(file) = &mut self.log
            && file.write_all(bytes).is_err()
        {
            self.log = None;
        }
    }
}

/// The length of `lines` without a key that begins in them and has not ended.
fn before_open_key(lines: &[u8]) -> usize {
    let mut start = lines.len();
    for line in lines.split_inclusive(|byte| *byte == b'\n').rev() {
        start -= line.len();
        if lines.len() - start > LONGEST_KEY {
            break;
        }
        let line = String::from_utf8_lossy(line);
        if line.contains("-----END ") {
            break;
        }
        if line.contains("-----BEGIN ") {
            return start;
        }
    }
    lines.len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::secret::tests::noise;

    #[test]
    fn endless_output_keeps_both_ends() {
        let mut capture = Capture::new(None).unwrap();
        capture.push(Stream::Out, b"first");
        capture.push(Stream::Out, &vec![b'.'; 2 * HALF]);
        capture.push(Stream::Out, b"last");
        let text = capture.finish();
        assert!(text.starts_with("first") && text.ends_with("last"));
        assert!(text.len() < 2 * HALF + 100);
    }

    #[test]
    fn a_secret_that_comes_in_pieces_never_reaches_the_log() {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join("log");
        let key = format!("-----BEGIN {0} KEY-----\n{1}\n-----END {0} KEY-----\n", "PRIVATE", noise(64));
        let mut capture = Capture::new(Some(&log)).unwrap();
        for piece in format!("{key}use ghp_{}", noise(36)).as_bytes().chunks(7) {
            capture.push(Stream::Out, piece);
            capture.push(Stream::Err, b"between\n");
        }
        capture.finish();
        let written = std::fs::read_to_string(log).unwrap().replace("between\n", "");
        assert_eq!(written, key.replace(&noise(64), secret::REDACTED) + "use [redacted]");
    }
}
