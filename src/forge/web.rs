//! One HTTP request, which is bounded in time and size, ends on Ctrl-C, and never follows a redirect to another server.

use std::collections::VecDeque;
use std::io::Read;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::http::{HeaderMap, Method, Request, Uri};

use crate::sys::error::Result;
use crate::sys::lock::wait_for;
use crate::sys::process::interrupt;
use crate::sys::{files, tls};

const MOST_REDIRECTS: usize = 5;
/// Of a longer answer, only the end is kept.
const LONGEST_ANSWER: usize = 32 * files::MIB as usize;

#[derive(Clone)]
pub struct Web {
    agent: ureq::Agent,
    authorization: Option<String>,
}

pub struct Answer {
    pub status: u16,
    pub body: Vec<u8>,
    headers: HeaderMap,
}

/// The server's answer with any status, or why there is none.
pub type Exchange = std::result::Result<Answer, ureq::Error>;

impl Web {
    pub fn new(authorization: Option<String>, time_to_connect: Duration, time_in_all: Duration) -> Self {
        let config = ureq::Agent::config_builder()
            .tls_config(tls::config())
            .user_agent(concat!("git-dual/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(time_to_connect))
            .timeout_global(Some(time_in_all));
        Self { agent: config.build().new_agent(), authorization }
    }

    /// The only error is an interruption.
    pub fn send(&self, method: &Method, url: &str, json: Option<&str>) -> Result<Exchange> {
        interrupt::check()?;
        let (sender, receiver) = mpsc::channel();
        let web = self.clone();
        let request = (method.clone(), url.to_owned(), json.map(str::to_owned));
        let thread = std::thread::spawn(move || {
            let (method, url, json) = request;
            // Nobody listens after an interruption.
            let _ = sender.send(web.follow(&method, url, json.as_deref()));
        });
        loop {
            match receiver.recv_timeout(Duration::from_millis(50)) {
                Ok(exchange) => return Ok(exchange),
                Err(RecvTimeoutError::Timeout) => interrupt::check()?,
                Err(RecvTimeoutError::Disconnected) => {
                    std::panic::resume_unwind(thread.join().expect_err("only a panic ends it with no answer"))
                }
            }
        }
    }

    /// ureq's own redirects would turn a POST into a GET, and take another port for the same server.
    fn follow(&self, method: &Method, mut url: String, json: Option<&str>) -> Exchange {
        for _ in 0..=MOST_REDIRECTS {
            let answer = self.once(method, &url, json)?;
            let location = answer.header("location").filter(|_| matches!(answer.status, 301 | 302 | 307 | 308));
            match location.and_then(|location| on_the_same_server(&url, location)) {
                Some(next) => url = next,
                None => return Ok(answer),
            }
        }
        Err(ureq::Error::TooManyRedirects)
    }

    fn once(&self, method: &Method, url: &str, json: Option<&str>) -> Exchange {
        let mut request = Request::builder().method(method).uri(url);
        if let Some(authorization) = &self.authorization {
            request = request.header("Authorization", authorization);
        }
        let response = match json {
            Some(json) => self.agent.run(request.header("Content-Type", "application/json").body(json)?)?,
            None => self.agent.run(request.body(())?)?,
        };
        let (head, body) = response.into_parts();
        let answer = Answer { status: head.status.as_u16(), body: end_of(body.into_reader())?, headers: head.headers };
        tracing::debug!(status = answer.status, "asked {method} {url}");
        Ok(answer)
    }
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

/// Makes any text one part of a path, or one value in a query.
pub fn encode(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Between two requests. It ends on Ctrl-C.
pub fn wait(pause: Duration) -> Result<()> {
    tracing::debug!("waiting {} s before asking the forge again", pause.as_secs());
    let started = Instant::now();
    wait_for(|| Ok((started.elapsed() >= pause).then_some(())))
}

fn end_of(mut reader: impl Read) -> std::io::Result<Vec<u8>> {
    let mut kept = VecDeque::new();
    let mut buffer = vec![0; 1 << 16];
    while let count @ 1.. = reader.read(&mut buffer)? {
        kept.extend(&buffer[..count]);
        kept.drain(..kept.len().saturating_sub(LONGEST_ANSWER));
    }
    Ok(kept.into())
}

/// Where `location` leads from `url`, unless that is another server. A move from HTTP to HTTPS is allowed.
fn on_the_same_server(url: &str, location: &str) -> Option<String> {
    let from: Uri = url.parse().ok()?;
    if location.starts_with('/') && !location.starts_with("//") {
        return Some(format!("{}://{}{location}", from.scheme()?, from.authority()?));
    }
    let to: Uri = location.parse().ok()?;
    let is_same_place = from.authority() == to.authority();
    (is_same_place && (from.scheme() == to.scheme() || to.scheme_str() == Some("https"))).then(|| location.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_stays_on_its_server() {
        for (url, location, expected) in [
            ("https://a.example/x", "/y?z", Some("https://a.example/y?z")),
            ("http://a.example/x", "https://a.example/x", Some("https://a.example/x")),
            ("https://a.example/x", "http://a.example/x", None),
            ("https://a.example/x", "https://a.example:8443/x", None),
            ("https://a.example/x", "https://b.example/x", None),
            ("https://a.example/x", "//b.example/x", None),
        ] {
            assert_eq!(on_the_same_server(url, location).as_deref(), expected, "{location}");
        }
    }
}
