//! The ways in which people name an issue. An address is only compared with the repository's own, and never visited.

use std::sync::LazyLock;

use regex::Regex;

use crate::sys::error::{Error, Kind, Result};
use crate::text::{self, pattern};

#[derive(Debug, PartialEq, Eq)]
pub struct Reference {
    number: u64,
    /// As [`place_of`] gives it, or `owner/name` alone. `None` for a bare number.
    repository: Option<String>,
}

impl Reference {
    pub fn parse(typed: &str) -> Result<Self> {
        static SHORT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:([\w.-]+/[\w.-]+)?#)?([0-9]+)$"));
        static PAGE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^(\S+?)(?:/-)?/(issues|pulls?|merge_requests)/([0-9]+)(?:/[a-z/]*)?$"));
        let typed = typed.trim().trim_start_matches('<').trim_end_matches('>');
        let usage = |message: &str| {
            Error::new(Kind::Usage, message, "give --issue the number of an issue, such as 12, or its address")
        };
        let place = place_of(typed);
        let (repository, number) = if let Some(short) = SHORT.captures(typed) {
            (short.get(1).map(|name| name.as_str().to_lowercase()), short[2].parse())
        } else if let Some(page) = PAGE.captures(&place) {
            if &page[2] != "issues" {
                return Err(usage("this is the address of a pull request, not of an issue"));
            }
            (Some(page[1].to_owned()), page[3].parse())
        } else {
            return Err(usage("this is neither the number nor the address of an issue"));
        };
        let is_possible = |number: &u64| (1..=u64::from(u32::MAX)).contains(number);
        let number = number.ok().filter(is_possible).ok_or_else(|| usage("no issue has this number"))?;
        Ok(Self { number, repository })
    }

    /// Its number, if it is an issue of the repository that has this page.
    pub fn number_in(&self, page: &str) -> Result<u64> {
        let own = place_of(page);
        match &self.repository {
            Some(named) if *named != own && *named != last_parts(&own, 2) => Err(Error::new(
                Kind::Usage,
                format!("this issue belongs to {}, and this repository is {own}", text::clip(named, 200)),
                format!("plan it in a clone of that repository; if both are the same, give `--issue {}`", self.number),
            )),
            _ => Ok(self.number),
        }
    }
}

/// The same for an issue in every clone, under whatever name that clone knows the server.
pub fn identity(address: &str) -> String {
    last_parts(&place_of(address), 4)
}

/// The host and the path in lower case. A login, which may hold a token, is left out.
fn place_of(address: &str) -> String {
    let address = address.split(['?', '#']).next().unwrap_or_default().to_lowercase();
    let address = address.split_once("://").map_or(&*address, |(_, rest)| rest);
    let (authority, path) = address.split_once('/').unwrap_or((address, ""));
    let host = authority.rsplit('@').next().unwrap_or_default();
    format!("{}/{}", host.trim_start_matches("www."), path.trim_end_matches('/'))
}

fn last_parts(place: &str, count: usize) -> String {
    let parts: Vec<_> = place.split('/').collect();
    parts[parts.len().saturating_sub(count)..].join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number(typed: &str) -> std::result::Result<u64, String> {
        Reference::parse(typed)
            .and_then(|found| found.number_in("https://forge.test/Ada/app"))
            .map_err(|err| err.message)
    }

    #[test]
    fn an_issue_is_known_however_it_is_pasted() {
        for typed in [
            "12",
            " #12\n",
            "ada/app#12",
            "https://forge.test/Ada/app/issues/12",
            "http://www.forge.test/ada/app/issues/12/",
            "forge.test/ada/app/issues/12#issuecomment-7",
            "<https://forge.test/ada/app/issues/12?tab=a/b#x>",
        ] {
            assert_eq!(number(typed), Ok(12), "{typed}");
        }
    }

    #[test]
    fn anything_else_is_refused_with_its_cause() {
        for (typed, cause) in [
            ("https://other.test/ada/app/issues/12", "belongs to other.test/ada/app"),
            ("https://forge.test:8443/ada/app/issues/12", "belongs to forge.test:8443"),
            ("https://forge.test@other.test/ada/app/issues/12", "belongs to other.test/ada/app"),
            ("https://forge.test/ada/app2/issues/12", "belongs to forge.test/ada/app2"),
            ("ben/app#12", "belongs to ben/app"),
            ("https://forge.test/ada/app/pull/12/files", "pull request"),
            ("https://forge.test/ada/app/issues", "neither"),
            ("", "neither"),
            ("-1", "neither"),
            ("0", "no issue has"),
            ("99999999999999999999999", "no issue has"),
        ] {
            assert!(number(typed).unwrap_err().contains(cause), "{typed}: {:?}", number(typed));
        }
    }

    #[test]
    fn two_names_of_one_server_give_one_identity() {
        assert_eq!(identity("https://forge.test/Ada/app/issues/1"), identity("http://alias:3000/ada/app/issues/1/"));
        assert_ne!(identity("https://forge.test/ada/app/issues/1"), identity("https://forge.test/ben/app/issues/1"));
    }
}
