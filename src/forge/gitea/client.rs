//! Calls to Gitea's API: the token, pages, rate limits, and what each failure means.

use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::Method;

use crate::forge::web::{self, Answer, Web};
use crate::sys::error::{Error, Kind, Result};
use crate::text::{self, secret};

pub const TOKEN_VARIABLE: &str = "GITEA_TOKEN";
/// Gitea's own default for the longest page.
const PAGE_SIZE: usize = 50;
const MOST_PAGES: usize = 2000;
/// For all the waits of one call together.
const PATIENCE: Duration = Duration::from_secs(90);
const USUAL_WAIT: Duration = Duration::from_secs(15);

pub struct Client {
    pub server: String,
    token: String,
    web: Web,
}

#[derive(Default, Deserialize)]
struct Refusal {
    message: String,
}

impl Client {
    pub fn new(server: &str, token: &str) -> Result<Self> {
        let token = token.trim();
        if token.is_empty() || !token.chars().all(|c| c.is_ascii_graphic()) {
            let fault = if token.is_empty() { "is not set" } else { "does not hold a token" };
            let message = format!("{server} needs a login, and {TOKEN_VARIABLE} {fault}");
            return Err(Error::new(Kind::ForgeLoggedOut, message, login_hint(server)));
        }
        let web = Web::new(Some(format!("token {token}")), Duration::from_secs(20), Duration::from_secs(120));
        Ok(Self { server: server.to_owned(), token: token.to_owned(), web })
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.read(&self.call(&Method::GET, path, None, &[])?)
    }

    /// `None` if the server has no such thing, or will not show it to this account.
    pub fn get_if_shown<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        let answer = self.call(&Method::GET, path, None, &[403, 404, 405])?;
        (answer.status < 300).then(|| self.read(&answer)).transpose()
    }

    pub fn send(&self, method: &Method, path: &str, body: &Value) -> Result<()> {
        self.call(method, path, Some(body), &[]).map(drop)
    }

    /// Gitea puts `null` in the place of an entry that it cannot load.
    pub fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let joint = if path.contains('?') { '&' } else { '?' };
        let mut items = Vec::new();
        let mut longest_page = 1;
        for page in 1..=MOST_PAGES {
            let answer = self.call(&Method::GET, &format!("{path}{joint}limit={PAGE_SIZE}&page={page}"), None, &[])?;
            let found = self.read::<Option<Vec<Option<T>>>>(&answer)?.unwrap_or_default();
            longest_page = longest_page.max(found.len());
            items.extend(found.into_iter().flatten());
            // The total counts what is hidden from this account, so a short page need not be the last.
            let total = answer.header("x-total-count").and_then(|total| total.parse().ok()).unwrap_or(0);
            let has_more = match answer.header("link") {
                Some(links) => links.contains(r#"rel="next""#),
                None => page * longest_page < total,
            };
            if !has_more {
                return Ok(items);
            }
        }
        let message = format!("{} has more than {MOST_PAGES} pages for {path}", self.server);
        Err(Error::new(Kind::ForgeRefused, message, "see whether a proxy in front of it drops the query"))
    }

    /// A status that is no success is an error, unless it is `expected`.
    pub fn call(&self, method: &Method, path: &str, body: Option<&Value>, expected: &[u16]) -> Result<Answer> {
        let url = format!("{}/api/v1{path}", self.server);
        let json = body.map(Value::to_string);
        let mut waited = Duration::ZERO;
        loop {
            let answer = self.ask(method, &url, json.as_deref())?;
            if (200..300).contains(&answer.status) || expected.contains(&answer.status) {
                return Ok(answer);
            }
            match wait_asked_for(&answer).filter(|wait| waited + *wait <= PATIENCE) {
                Some(wait) => {
                    web::wait(wait)?;
                    waited += wait;
                }
                None => return Err(self.failure(method, path, &answer)),
            }
        }
    }

    /// `url` is on the server. An answer with any status is `Ok`.
    pub fn ask(&self, method: &Method, url: &str, json: Option<&str>) -> Result<Answer> {
        self.web
            .send(method, url, json)?
            .map_err(|cause| unreachable(&self.server, &cause.to_string()).caused_by(cause))
    }

    pub fn read<T: DeserializeOwned>(&self, answer: &Answer) -> Result<T> {
        serde_json::from_slice(&answer.body).map_err(|cause| {
            let cause = self.shown(&cause.to_string());
            let message = format!("{} does not answer as Gitea does: {cause}", self.server);
            Error::new(Kind::ForgeRefused, message, "check `kind` and `url` under [forge] in the config")
        })
    }

    pub fn failure(&self, method: &Method, path: &str, answer: &Answer) -> Error {
        let server = &self.server;
        let status = answer.status;
        let refusal: Refusal = serde_json::from_slice(&answer.body).unwrap_or_default();
        let said = match self.shown(&refusal.message) {
            words if words.is_empty() => format!("status {status}"),
            words => format!("{words} (status {status})"),
        };
        let refused = |hint: &str| {
            let path = path.split('?').next().unwrap_or(path);
            Error::new(Kind::ForgeRefused, format!("{server} refused {method} {path}: {said}"), hint)
        };
        match status {
            300..400 => {
                let location = answer.header("location").unwrap_or_default().split('?').next().unwrap_or_default();
                let message = format!("{server} redirects to {}, which does not get your token", self.shown(location));
                Error::new(Kind::ForgeRefused, message, "if it has moved, change the remote's address or [forge] `url`")
            }
            _ if status == 401 || (status == 403 && refusal.message.contains("required scope")) => {
                let message = format!("{server} does not accept {TOKEN_VARIABLE}: {said}");
                Error::new(Kind::ForgeLoggedOut, message, login_hint(server))
            }
            403 => refused("ask the repository's owner for access, or push to a fork"),
            404 => refused("check that it exists, and that the account of your token can see it"),
            429 => {
                let wait = text::duration(wait_asked_for(answer).unwrap_or(USUAL_WAIT));
                let hint = format!("run this again in {wait}");
                Error::new(Kind::ForgeRateLimited, format!("{server} has had too many requests"), hint)
            }
            408 | 500.. => unreachable(server, &said),
            _ => refused("fix what it names, then run this again"),
        }
    }

    /// Gitea quotes a token that it does not know.
    fn shown(&self, words: &str) -> String {
        let words = words.replace(&self.token, secret::REDACTED);
        text::clip(&text::one_line(&text::without_controls(&secret::redact(&words))), 300)
    }
}

pub fn unreachable(server: &str, cause: &str) -> Error {
    let hint = if cause.contains("certificate") {
        "add the authority that signed its certificate to your system's, then run this again"
    } else {
        "check your network and that the server is up, then run this again"
    };
    Error::new(Kind::ForgeUnreachable, format!("cannot reach {server}: {cause}"), hint)
}

fn login_hint(server: &str) -> String {
    format!(
        "make a token at {server}/user/settings/applications with the scopes write:repository, write:issue, \
         read:user and read:organization, and export it as {TOKEN_VARIABLE}"
    )
}

/// `Retry-After` holds seconds or a date.
fn wait_asked_for(answer: &Answer) -> Option<Duration> {
    let seconds_of = |value: &str| {
        let until_date = || {
            let date = jiff::fmt::rfc2822::parse(value).ok()?;
            Some(date.timestamp().duration_since(jiff::Timestamp::now()).as_secs())
        };
        value.parse::<i64>().ok().or_else(until_date)
    };
    let asked = answer.header("retry-after").and_then(seconds_of);
    let asked = asked.map(|seconds| Duration::from_secs(seconds.max(1).unsigned_abs()));
    match answer.status {
        429 => asked.or(Some(USUAL_WAIT)),
        503 => asked,
        _ => None,
    }
}
