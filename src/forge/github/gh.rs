//! Makes one request with `gh api`. Texts go in on its standard input, where it expands nothing.

use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use regex::Regex;
use serde_json::Value;

use super::response::{Reader, Response};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::process::supervisor::{CANNOT_START, Mode};
use crate::sys::process::{Ending, Env, Flow, Process, Stream, Supervised};
use crate::text::{self, secret};

const TIMEOUT: Duration = Duration::from_secs(120);
const SUPERVISED: Supervised = Supervised { mode: Mode::Detached, fence: &[], timeout: TIMEOUT, log: None };
const EXIT_WITHOUT_LOGIN: i32 = 4;
const ALLOW_ESCAPES: &str = "--allow-escape-sequences";
const LONGEST_LOG: usize = 2 << 20;
pub const GRAPHQL: &str = "graphql";

pub struct Gh {
    pub host: String,
    folder: PathBuf,
    knows_escapes_flag: OnceLock<bool>,
}

pub struct Request {
    pub method: &'static str,
    /// With its query. All of it is percent-encoded, so `gh` finds no placeholder such as `:repo` in it.
    pub path: String,
    body: Option<Value>,
    is_for_a_log: bool,
}

impl Request {
    pub fn get(path: String) -> Self {
        Self { method: "GET", path, body: None, is_for_a_log: false }
    }

    pub fn post(path: String, body: Value) -> Self {
        Self { method: "POST", body: Some(body), ..Self::get(path) }
    }

    pub fn patch(path: String, body: Value) -> Self {
        Self { method: "PATCH", body: Some(body), ..Self::get(path) }
    }

    /// The answer is plain text, of which only the end is kept.
    pub fn log(path: String) -> Self {
        Self { is_for_a_log: true, ..Self::get(path) }
    }

    pub fn only_reads(&self) -> bool {
        self.method == "GET" || self.path == GRAPHQL
    }

    pub fn is_worth_keeping(&self) -> bool {
        self.method == "GET" && !self.is_for_a_log
    }
}

impl Gh {
    pub fn new(host: &str, folder: &Path) -> Result<Self> {
        if host.is_empty() || !host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) {
            return Err(Error::new(
                Kind::Config,
                format!("gh cannot reach `{}`: it takes a host's name, with no port", text::clip(host, 80)),
                "set `url` under `[forge]` to the repository's page, such as https://github.com/OWNER/NAME",
            ));
        }
        Ok(Self { host: host.to_owned(), folder: folder.to_owned(), knows_escapes_flag: OnceLock::new() })
    }

    /// An answer of any status is `Ok`. With the `etag` of an earlier answer that still holds, the status is 304.
    pub fn send(&self, request: &Request, etag: Option<&str>) -> Result<Response> {
        let mut process = self.api().arg(format!("--hostname={}", self.host));
        process = process.args(["--include", "--method", request.method]);
        if let Some(etag) = etag {
            process = process.arg(format!("--header=If-None-Match: {etag}"));
        }
        if let Some(body) = &request.body {
            process = process.args(["--input", "-"]).input(body.to_string());
        }
        if request.is_for_a_log && self.knows_escapes_flag()? {
            process = process.arg(ALLOW_ESCAPES);
        }
        let mut reader = Reader::keeping(if request.is_for_a_log { LONGEST_LOG } else { usize::MAX });
        let mut complaint = String::new();
        let finished = process.arg(&request.path).follow(&SUPERVISED, &mut |stream, line| {
            match stream {
                Stream::Out => reader.push(line),
                Stream::Err => complaint.extend([line, "\n"]),
            }
            Flow::Unchanged
        })?;
        // gh also fails for a whole answer that tells of an error, which GraphQL does with status 200.
        let is_whole = |response: &Response| finished.succeeded() || !response.is_success() || request.path == GRAPHQL;
        reader.finish().filter(is_whole).ok_or_else(|| self.no_answer(finished.ending, &complaint))
    }

    pub fn logged_out(&self, message: String) -> Error {
        let hint = format!(
            "run `gh auth login --hostname {}`; a token in the environment, such as GH_TOKEN, comes before that login",
            self.host
        );
        Error::new(Kind::ForgeLoggedOut, message, hint)
    }

    pub fn unreachable(&self, why: &str) -> Error {
        let message = format!("cannot reach {}: {why}", self.host);
        Error::new(Kind::ForgeUnreachable, message, "check the network and the server, then run this again")
    }

    /// With no terminal, `gh` neither prompts nor pages, unless one of these variables says that there is one.
    fn api(&self) -> Process {
        let unset: Env = ["GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG"].map(|name| (name.into(), None)).into();
        Process::new("gh", &self.folder)
            .arg("api")
            .envs(&unset)
            .env("GH_NO_UPDATE_NOTIFIER", "1")
            .env("GH_TELEMETRY", "false")
    }

    /// From 2.97 on, `gh` prints no log with colour in it without this flag. Earlier releases refuse the flag.
    fn knows_escapes_flag(&self) -> Result<bool> {
        if let Some(knows) = self.knows_escapes_flag.get() {
            return Ok(*knows);
        }
        let help = self.api().arg("--help").run(&SUPERVISED)?;
        Ok(*self.knows_escapes_flag.get_or_init(|| help.output.contains(ALLOW_ESCAPES)))
    }

    fn no_answer(&self, ending: Ending, complaint: &str) -> Error {
        match ending {
            Ending::Exited(_) if complaint.starts_with(CANNOT_START) => Error::new(
                Kind::ForgeLoggedOut,
                format!("{} is reached through gh: {}", self.host, shown(complaint)),
                format!("install gh from https://cli.github.com, then run `gh auth login --hostname {}`", self.host),
            ),
            Ending::Exited(EXIT_WITHOUT_LOGIN) => self.logged_out(format!("gh is not logged in to {}", self.host)),
            Ending::Exited(_) | Ending::Stopped => self.unreachable(&shown(complaint)),
            Ending::TimedOut => self.unreachable(&format!("no answer came within {} seconds", TIMEOUT.as_secs())),
        }
    }
}

/// The address that a log is redirected to has a signature in its query.
fn shown(complaint: &str) -> String {
    static QUERY: LazyLock<Regex> = LazyLock::new(|| text::pattern(r#"(://[^\s"?]+)\?[^\s"]+"#));
    let plain = text::without_controls(&QUERY.replace_all(complaint, "$1"));
    text::clip(&text::one_line(&secret::redact(&plain)), 400)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_complaint_loses_the_signature_of_an_address() {
        let complaint = "Get \"https://logs.example/job?sig=abc\": EOF\n";
        assert_eq!(shown(complaint), "Get \"https://logs.example/job\": EOF");
    }

    #[test]
    fn a_host_with_a_port_is_refused() {
        assert_eq!(Gh::new("git.example:8443", Path::new("/")).err().map(|err| err.kind), Some(Kind::Config));
    }
}
