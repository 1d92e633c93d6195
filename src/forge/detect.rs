//! Tells which kind of forge a server is: by its name, or else by asking it without a token.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use ureq::http::Method;

use super::address::{Address, Transport};
use super::gitea;
use super::web::{Answer, Web};
use crate::config::{CONFIG_FILE, ForgeKind};
use crate::git::{Remote, Repo};
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::text;

const REMEMBERED: [ForgeKind; 3] = [ForgeKind::Gitea, ForgeKind::Forgejo, ForgeKind::GitHub];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Greeting {
    version: String,
    message: String,
}

/// `remote` is on `server`.
pub fn kind_of(repo: &Repo, remote: &Remote, server: &Address) -> Result<ForgeKind> {
    if server.transport == Transport::Local {
        return Ok(ForgeKind::Git);
    }
    // A known forge is never taken for plain git when it is down, or when `gh` has logged out of it.
    let mark = |kind: ForgeKind| {
        repo.state_dir().join("forges").join(format!("{kind:?}-{}", &text::digest(server.page())[..16]))
    };
    let remembered = REMEMBERED.into_iter().find(|kind| mark(*kind).exists());
    let kind = match by_name(&server.host, &hosts_of_gh()).or(remembered) {
        Some(kind) => kind,
        None => by_asking(repo, remote, server)?,
    };
    if remembered.is_none() && REMEMBERED.contains(&kind) {
        files::write(&mark(kind), "")?;
    }
    Ok(kind)
}

fn by_name(host: &str, hosts_of_gh: &[String]) -> Option<ForgeKind> {
    if host == "github.com"
        || host.ends_with(".ghe.com")
        || hosts_of_gh.iter().any(|own| own.eq_ignore_ascii_case(host))
    {
        Some(ForgeKind::GitHub)
    } else if host.contains("gitlab") {
        Some(ForgeKind::GitLab)
    } else if host == "codeberg.org" {
        Some(ForgeKind::Forgejo)
    } else {
        None
    }
}

/// `gh auth status` would try each on the network.
fn hosts_of_gh() -> Vec<String> {
    let folder = files::path_from_env("GH_CONFIG_DIR")
        .or_else(|| Some(files::path_from_env("XDG_CONFIG_HOME")?.join("gh")))
        .or_else(|| Some(files::user_home()?.join(".config/gh")));
    let listing = folder.and_then(|folder| std::fs::read_to_string(folder.join("hosts.yml")).ok());
    let hosts: Option<BTreeMap<String, IgnoredAny>> = listing.and_then(|listing| serde_saphyr::from_str(&listing).ok());
    hosts.unwrap_or_default().into_keys().chain(std::env::var("GH_HOST")).collect()
}

fn by_asking(repo: &Repo, remote: &Remote, server: &Address) -> Result<ForgeKind> {
    let web = Web::new(None, Duration::from_secs(10), Duration::from_secs(30));
    let cause = match web.send(&Method::GET, &format!("{}/api/v1/version", server.page()), None)? {
        Ok(answer) if answer.status < 500 && answer.status != 429 => return Ok(by_answer(&answer)),
        Ok(answer) => format!("status {}", answer.status),
        Err(cause) if server.transport == Transport::Ssh && is_nobody_there(&cause) => {
            // Gitea's ssh needs its web server. So if git gets through, this is not a Gitea that is down.
            repo.remote_refs(remote, &["refs/heads/HEAD".to_owned()])?;
            return Ok(ForgeKind::Git);
        }
        Err(cause) => cause.to_string(),
    };
    let error = gitea::unreachable(&server.page(), &cause);
    let hint = format!("{}; if it is not a forge, set `kind = \"git\"` under [forge] in {CONFIG_FILE}", error.hint);
    Err(Error { hint, ..error })
}

fn by_answer(answer: &Answer) -> ForgeKind {
    let greeting: Greeting = serde_json::from_slice(&answer.body).unwrap_or_default();
    match answer.status {
        200 if greeting.version.contains("+gitea-") => ForgeKind::Forgejo,
        200 if !greeting.version.is_empty() => ForgeKind::Gitea,
        // It shows nothing to visitors.
        403 if greeting.message.contains("signed in") => ForgeKind::Gitea,
        _ => ForgeKind::Git,
    }
}

/// A certificate that is not trusted shows that there is a web server.
fn is_nobody_there(cause: &ureq::Error) -> bool {
    match cause {
        ureq::Error::Io(cause) => cause.kind() != io::ErrorKind::InvalidData,
        ureq::Error::Timeout(step) => matches!(step, ureq::Timeout::Resolve | ureq::Timeout::Connect),
        ureq::Error::HostNotFound | ureq::Error::ConnectionFailed | ureq::Error::ConnectProxyFailed(_) => true,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_well_known_name_settles_the_kind() {
        for (host, kind) in [
            ("github.com", Some(ForgeKind::GitHub)),
            ("acme.ghe.com", Some(ForgeKind::GitHub)),
            ("code.acme.example", Some(ForgeKind::GitHub)),
            ("gitlab.com", Some(ForgeKind::GitLab)),
            ("gitlab.acme.example", Some(ForgeKind::GitLab)),
            ("codeberg.org", Some(ForgeKind::Forgejo)),
            ("github.com.example", None),
        ] {
            assert_eq!(by_name(host, &["Code.Acme.example".to_owned()]), kind, "{host}");
        }
    }
}
