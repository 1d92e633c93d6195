//! Says what an answer that is no success means, and what to do about it.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822;
use serde::Deserialize;

use super::gh::{GRAPHQL, Gh, Request};
use super::response::Response;
use crate::sys::error::{Error, Kind};
use crate::text::{self, secret};

/// What GitHub asks for where it names no time.
const USUAL_PAUSE: Duration = Duration::from_secs(60);

/// The body of a refusal, in REST and in GraphQL.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Complaint {
    message: String,
    errors: Vec<Detail>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Detail {
    Text(String),
    Fields {
        message: Option<String>,
        field: Option<String>,
        code: Option<String>,
        #[serde(rename = "type")]
        kind: Option<String>,
    },
}

pub fn is_failure(request: &Request, response: &Response) -> bool {
    !response.is_success() || (request.path == GRAPHQL && !Complaint::of(response).errors.is_empty())
}

/// How long to wait, if this failure is a rate limit. Status 403 also stands for a lack of rights.
pub fn rate_limit(response: &Response) -> Option<Duration> {
    if !matches!(response.status, 200 | 403 | 429) {
        return None;
    }
    if let Some(seconds) = response.header("retry-after").and_then(|seconds| seconds.parse().ok()) {
        return Some(Duration::from_secs(seconds));
    }
    if response.header("x-ratelimit-remaining") == Some("0") {
        return Some(time_to_reset(response).unwrap_or(USUAL_PAUSE));
    }
    (response.status == 429 || Complaint::of(response).is_rate_limit()).then_some(USUAL_PAUSE)
}

pub fn rate_limited(gh: &Gh, pause: Duration) -> Error {
    let minutes = pause.as_secs().div_ceil(60).max(1);
    Error::new(
        Kind::ForgeRateLimited,
        format!("this account has reached a rate limit of {}", gh.host),
        format!("run this again in {}", text::count(minutes.try_into().unwrap_or(usize::MAX), "minute")),
    )
}

pub fn error(gh: &Gh, request: &Request, response: &Response) -> Error {
    let host = &gh.host;
    let path = request.path.split('?').next().unwrap_or_default();
    let answer = format!("HTTP {} for {} {path}{}", response.status, request.method, Complaint::of(response).words());
    let refused = |hint: String| Error::new(Kind::ForgeRefused, format!("{host} refused: {answer}"), hint);
    match response.status {
        401 => gh.logged_out(format!("{host} does not accept the login of gh: {answer}")),
        403 if response.header("x-github-sso").is_some() => Error::new(
            Kind::ForgeLoggedOut,
            format!("the organization asks for single sign-on: {answer}"),
            format!("run `gh auth refresh --hostname {host}`, and authorize the organization"),
        ),
        408 | 500.. => gh.unreachable(&answer),
        300..=399 => refused("the repository has moved; correct the remote's address, or `url` under `[forge]`".into()),
        200 | 403 | 404 => refused(format!(
            "check that it exists, and that the account and token in `gh auth status --hostname {host}` may do this"
        )),
        _ => refused("correct what it names, then run this again".into()),
    }
}

/// It goes by the server's clock, since ours may be wrong.
fn time_to_reset(response: &Response) -> Option<Duration> {
    let reset: i64 = response.header("x-ratelimit-reset")?.parse().ok()?;
    let now = response.header("date").and_then(|date| rfc2822::DateTimeParser::new().parse_timestamp(date).ok());
    let seconds = reset.saturating_sub(now.unwrap_or_else(Timestamp::now).as_second());
    Some(Duration::from_secs(seconds.max(0).unsigned_abs() + 1))
}

impl Complaint {
    /// A proxy's page of HTML gives an empty one.
    fn of(response: &Response) -> Self {
        response.json().unwrap_or_default()
    }

    /// A secondary limit may come with no header. GitHub documents its message as the only sign.
    fn is_rate_limit(&self) -> bool {
        let is_marked =
            |detail: &Detail| matches!(detail, Detail::Fields { kind: Some(kind), .. } if kind == "RATE_LIMITED");
        self.errors.iter().any(is_marked) || self.message.contains("secondary rate limit")
    }

    fn words(&self) -> String {
        let parts = [self.message.clone()].into_iter().chain(self.errors.iter().map(Detail::words));
        let words: String = parts.filter(|part| !part.is_empty()).map(|part| format!(": {part}")).collect();
        text::clip(&text::one_line(&secret::redact(&text::without_controls(&words))), 400)
    }
}

impl Detail {
    fn words(&self) -> String {
        match self {
            Self::Text(message) | Self::Fields { message: Some(message), .. } => message.clone(),
            Self::Fields { field: Some(field), code: Some(code), .. } => format!("{field} is {code}"),
            Self::Fields { .. } => String::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::super::response::tests::response;
    use super::*;

    fn pause(output: &str) -> Option<u64> {
        rate_limit(&response(output)).map(|pause| pause.as_secs())
    }

    fn error_for(output: &str) -> Error {
        let gh = Gh::new("git.example", Path::new("/")).unwrap();
        error(&gh, &Request::get("repos/a/b/pulls?page=2".into()), &response(output))
    }

    #[test]
    fn a_primary_limit_ends_by_the_clock_of_the_server() {
        let headers = "Date: Thu, 01 Jan 1970 00:01:00 GMT\nX-Ratelimit-Remaining: 0\nX-Ratelimit-Reset: 90";
        assert_eq!(pause(&format!("HTTP/2.0 403 Forbidden\n{headers}\n\n{{}}")), Some(31));
    }

    #[test]
    fn a_secondary_limit_needs_no_header() {
        let body = r#"{"message": "You have exceeded a secondary rate limit."}"#;
        assert_eq!(pause(&format!("HTTP/2.0 403 Forbidden\nX-Ratelimit-Remaining: 9\n\n{body}")), Some(60));
    }

    #[test]
    fn a_limit_of_graphql_comes_with_status_200() {
        assert_eq!(pause("HTTP/2.0 200 OK\n\n{\"errors\": [{\"type\": \"RATE_LIMITED\"}]}"), Some(60));
    }

    #[test]
    fn a_lack_of_rights_is_no_rate_limit() {
        assert_eq!(pause("HTTP/2.0 403 Forbidden\nX-Ratelimit-Remaining: 9\n\n{\"message\": \"No\"}"), None);
    }

    #[test]
    fn the_kind_of_an_error_comes_from_the_status() {
        for (head, kind) in [
            ("401 Unauthorized", Kind::ForgeLoggedOut),
            ("403 Forbidden\nX-Github-Sso: required", Kind::ForgeLoggedOut),
            ("403 Forbidden", Kind::ForgeRefused),
            ("307 Temporary Redirect", Kind::ForgeRefused),
            ("503 Service Unavailable", Kind::ForgeUnreachable),
        ] {
            assert_eq!(error_for(&format!("HTTP/2.0 {head}\n\n<html>")).kind, kind, "{head}");
        }
    }

    #[test]
    fn a_refusal_gives_each_reason() {
        let body = r#"{"message": "Validation Failed", "errors": [{"field": "base", "code": "invalid"}, "Too long"]}"#;
        assert_eq!(
            error_for(&format!("HTTP/2.0 422 Unprocessable\n\n{body}")).message,
            "git.example refused: HTTP 422 for GET repos/a/b/pulls: Validation Failed: base is invalid: Too long"
        );
    }
}
