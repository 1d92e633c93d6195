//! Which servers may get the user's login. The config is committed, so it alone cannot lead a login away from the remote.

use std::net::IpAddr;
use std::path::Path;

use super::address::{Address, Transport};
use super::remotes::Located;
use crate::config::{CONFIG_FILE, ForgeKind};
use crate::git::Repo;
use crate::sys::error::{Error, Kind, Result};

/// In git's config, which no commit can change. Each value is a server's web address.
const SETTING: &str = "dual.trustedForge";

/// `server` is where the API of this kind would be asked.
pub fn require(repo: &Repo, home: &Path, kind: ForgeKind, server: &Address, own: &Located) -> Result<()> {
    let host = &*server.host;
    match kind {
        ForgeKind::GitLab | ForgeKind::Git => return Ok(()),
        ForgeKind::Gitea | ForgeKind::Forgejo if matches!(host, "github.com" | "gitlab.com") => {
            let message = format!("{host} is not Gitea or Forgejo, so it does not get GITEA_TOKEN");
            let hint =
                format!("correct `kind` under [forge] in {CONFIG_FILE}, or work in a clone from the forge itself");
            return Err(Error::new(Kind::Config, message, hint));
        }
        _ => {}
    }
    let has_no_host = own.address.transport == Transport::Local || own.is_an_alias;
    if has_no_host || is_near(host, &own.address.host) || is_confirmed(repo, home, server)? {
        return Ok(());
    }
    let origin = &server.origin;
    let message = format!(
        "`url` under [forge] in {CONFIG_FILE} would send your login to {origin}, but the remote {} is on {}",
        own.remote.name, own.address.host
    );
    let command = format!("git config --add {SETTING} {}", shell_words::quote(origin));
    Err(Error::new(Kind::Config, message, format!("if that is your forge, run `{command}`; if not, correct `url`")))
}

fn is_confirmed(repo: &Repo, home: &Path, server: &Address) -> Result<bool> {
    let listing = repo.git_in(home).args(["config", "--get-all", SETTING]).answer()?;
    Ok(listing.unwrap_or_default().lines().any(|url| Address::parse(url).origin == server.origin))
}

/// It is the remote's host, this machine, or a host of the same registered domain.
fn is_near(host: &str, remote_host: &str) -> bool {
    if host == remote_host {
        return true;
    }
    if let Ok(number) = host.trim_matches(['[', ']']).parse::<IpAddr>() {
        return number.is_loopback();
    }
    // Any other sign may end the name early for whoever connects to it.
    if !host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) {
        return false;
    }
    let is_this_machine = host == "localhost" || host.ends_with(".localhost");
    is_this_machine || psl::domain_str(host).is_some_and(|domain| psl::domain_str(remote_host) == Some(domain))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_near_on_loopback_or_in_the_same_registered_domain() {
        for (host, remote_host, expected) in [
            ("git.acme.example", "ssh.acme.example", true),
            ("acme.co.uk", "ssh.acme.co.uk", true),
            ("127.0.0.1", "a.example", true),
            ("[::1]", "a.example", true),
            ("github.localhost", "a.example", true),
            ("192.0.2.1", "192.0.2.1", true),
            ("192.0.2.1", "198.51.2.1", false),
            ("other.co.uk", "acme.co.uk", false),
            ("one.duckdns.org", "other.duckdns.org", false),
            ("localhost.b.example", "a.example", false),
            ("b.example/.a.example", "a.example", false),
            ("one", "other", false),
        ] {
            assert_eq!(is_near(host, remote_host), expected, "{host}");
        }
    }
}
