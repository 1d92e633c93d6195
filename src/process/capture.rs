//! Keeps a command's output within a bound: all of it, or else its start and its end.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use crate::error::{IoContext, Result};
use crate::files;

const HALF: usize = 16 * files::MIB as usize;

pub struct Capture {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
    log: Option<File>,
}

impl Capture {
    pub fn new(log: Option<&Path>) -> Result<Self> {
        let open = |path| files::make_parent(path).and_then(|_| File::create(path).at("write", path));
        Ok(Self { head: Vec::new(), tail: VecDeque::new(), dropped: 0, log: log.map(open).transpose()? })
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (early, late) = bytes.split_at(bytes.len().min(HALF - self.head.len()));
        self.head.extend_from_slice(early);
        self.log(early);
        self.tail.extend(late);
        let excess = self.tail.len().saturating_sub(HALF);
        self.tail.drain(..excess);
        self.dropped += excess;
    }

    pub fn finish(mut self) -> String {
        let mut rest = match self.dropped {
            0 => Vec::new(),
            bytes => format!("\n[{bytes} bytes left out]\n").into_bytes(),
        };
        rest.extend(&self.tail);
        self.log(&rest);
        self.head.append(&mut rest);
        String::from_utf8_lossy(&self.head).into_owned()
    }

    /// A full disk ends the log, not the run: the verdict comes from memory.
    fn log(&mut self, bytes: &[u8]) {
        self.log.take_if(|file| file.write_all(bytes).is_err());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_output_keeps_both_ends() {
        let mut capture = Capture::new(None).unwrap();
        capture.push(b"first");
        capture.push(&vec![b'.'; 2 * HALF]);
        capture.push(b"last");
        let text = capture.finish();
        assert!(text.starts_with("first") && text.ends_with("last"));
        assert!(text.len() < 2 * HALF + 100);
    }
}
