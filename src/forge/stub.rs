//! For tests: a server on loopback with fixed answers, such as a proxy in front of a forge gives.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};

pub struct Stub {
    pub url: String,
    /// The head of each request.
    pub requests: Receiver<String>,
}

impl Stub {
    /// Each answer is a status with any further header lines, and a body. The last one is repeated.
    pub fn answering(answers: &[(&str, &str)]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let whole = |(head, body): &(&str, &str)| {
            format!("HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
        };
        let answers: Vec<_> = answers.iter().map(whole).collect();
        let (sender, requests) = mpsc::channel();
        std::thread::spawn(move || {
            for (index, mut stream) in listener.incoming().flatten().enumerate() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let _ = sender.send(crate::text::join_lines(lines.take_while(|line| !line.is_empty())));
                stream.write_all(answers[index.min(answers.len() - 1)].as_bytes()).unwrap();
            }
        });
        Self { url, requests }
    }
}
