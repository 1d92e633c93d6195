//! An HTTP answer, as `gh api --include` prints it.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;

use crate::sys::error::{Error, Kind, Result};
use crate::text;

#[derive(Debug, Clone, Default)]
pub struct Response {
    pub status: u16,
    /// By name, in lower case.
    headers: BTreeMap<String, String>,
    pub body: String,
}

/// Takes the output line by line.
pub struct Reader {
    response: Option<Response>,
    is_in_body: bool,
    longest_body: usize,
}

impl Response {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.body).map_err(|cause| {
            let message = format!("GitHub's answer cannot be read: {}", text::clip(&cause.to_string(), 200));
            Error::new(
                Kind::ForgeUnreachable,
                message,
                "check `url` under `[forge]` and any proxy, then run this again",
            )
            .caused_by(cause)
        })
    }

    /// Only the query is taken from the link, so that paging cannot lead to another server.
    pub fn query_of_next_page(&self) -> Option<String> {
        let link = self.header("link")?.split('<').find(|link| link.contains("rel=\"next\""))?;
        let (address, _) = link.split_once('>')?;
        let (_, query) = address.split_once('?')?;
        Some(query.replace(':', "%3A").replace('{', "%7B"))
    }
}

impl Reader {
    /// Of a longer body, the last whole lines are kept.
    pub fn keeping(longest_body: usize) -> Self {
        Self { response: None, is_in_body: false, longest_body }
    }

    pub fn push(&mut self, line: &str) {
        let Some(response) = &mut self.response else {
            self.response = status_in(line).map(|status| Response { status, ..Response::default() });
            return;
        };
        if self.is_in_body {
            response.body.extend([line, "\n"]);
            // Cutting for each line would copy the body each time.
            if response.body.len() / 2 > self.longest_body {
                keep_end(&mut response.body, self.longest_body);
            }
        } else if let Some((name, value)) = line.split_once(':') {
            response.headers.insert(name.to_lowercase(), value.trim().to_owned());
        } else {
            self.is_in_body = true;
        }
    }

    pub fn finish(self) -> Option<Response> {
        let mut response = self.response?;
        keep_end(&mut response.body, self.longest_body);
        Some(response)
    }
}

fn status_in(line: &str) -> Option<u16> {
    line.strip_prefix("HTTP/")?.split(' ').nth(1)?.parse().ok()
}

fn keep_end(lines: &mut String, length: usize) {
    if lines.len() > length {
        let excess = lines.len() - length;
        let rest_of_line = lines.as_bytes()[excess - 1..].iter().take_while(|byte| **byte != b'\n').count();
        lines.drain(..excess + rest_of_line);
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn response(output: &str) -> Response {
        read(output, usize::MAX)
    }

    fn read(output: &str, longest_body: usize) -> Response {
        let mut reader = Reader::keeping(longest_body);
        output.lines().for_each(|line| reader.push(line));
        reader.finish().unwrap()
    }

    #[test]
    fn a_body_that_looks_like_an_answer_stays_the_body() {
        let read = response("HTTP/2.0 200 OK\n\nHTTP/1.1 500 No\nLink: x\n");
        assert_eq!((read.status, read.header("link")), (200, None));
    }

    #[test]
    fn a_long_body_keeps_its_last_whole_lines() {
        let output = format!("HTTP/2.0 200 OK\n\n{}end\n", "日期\n".repeat(50));
        assert_eq!(read(&output, 15).body, "日期\nend\n");
    }

    #[test]
    fn only_the_query_of_the_next_page_is_taken() {
        let links =
            r#"<https://a.example/x?page=1>; rel="prev", <https://b.example/y?head=me:repo&page=3>; rel="next""#;
        let read = response(&format!("HTTP/2.0 200 OK\nLink: {links}\n\n[]"));
        assert_eq!(read.query_of_next_page().unwrap(), "head=me%3Arepo&page=3");
    }
}
