//! Finds the forge, and the remotes on it, from the config and from git.

use std::path::Path;

use super::address::{Address, Transport};
use super::gitea::{self, Gitea};
use super::github::GitHub;
use super::remotes::{Located, Remotes};
use super::{Api, detect, trust};
use crate::config::{CONFIG_FILE, ForgeKind, ForgeSettings};
use crate::git::{Remote, Repo};
use crate::sys::error::{Error, Kind, Result};
use crate::text::secret;

pub struct Site {
    pub kind: ForgeKind,
    /// The remote that has the target branch, the pull requests and the issues.
    pub upstream: Remote,
    /// The remote that gets our branches and receipts. It is another one only for a fork.
    pub own: Remote,
    /// The page of `upstream`'s repository, with no slash at its end. Empty for plain git.
    pub url: String,
    /// `None` for GitLab and for plain git.
    pub api: Option<Box<dyn Api>>,
}

/// What `[forge] url` says.
struct Configured {
    server: Address,
    /// Its page, if it names a repository that no remote's address ends with.
    repository: Option<Address>,
    /// The remote whose repository it names.
    remote: Option<Located>,
}

struct Forge<'a> {
    kind: ForgeKind,
    configured: Option<Configured>,
    home: &'a Path,
    gitea_token: &'a str,
}

impl Site {
    /// `target` is the local branch that the work is for.
    pub fn find(repo: &Repo, home: &Path, settings: &ForgeSettings, target: &str) -> Result<Self> {
        let token = std::env::var(gitea::TOKEN_VARIABLE).unwrap_or_default();
        secret::known::learn_unless_public(gitea::TOKEN_VARIABLE, token.trim(), "the variable GITEA_TOKEN", "");
        Self::find_with_token(repo, home, settings, target, &token)
    }

    pub(super) fn find_with_token(
        repo: &Repo,
        home: &Path,
        settings: &ForgeSettings,
        target: &str,
        gitea_token: &str,
    ) -> Result<Self> {
        let remotes = Remotes::of(repo, home)?;
        let own = remotes.own(settings.remote.as_deref(), target)?;
        let others = remotes.others_on_the_forge_of(&own)?;
        let configured = settings.url.as_deref().map(|url| Configured::read(url, &own, &others)).transpose()?;
        let kind = match (settings.kind, &configured) {
            (Some(kind), _) => kind,
            (None, Some(configured)) => configured.kind(repo, &own)?,
            (None, None) => detect::kind_of(repo, &own.remote, &own.address.server())?,
        };
        let server = configured.as_ref().map_or(&own.address, |configured| &configured.server);
        trust::require(repo, home, kind, server, &own)?;
        let forge = Forge { kind, configured, home, gitea_token };
        let upstream = forge.upstream(&own, &others, remotes.tracked_by(target)?)?;
        let upstream = upstream.unwrap_or_else(|| own.clone());

        let page = forge.main_page(&upstream);
        let own_page = if upstream.remote.name == own.remote.name { page.clone() } else { forge.page_of(&own) };
        Ok(Self {
            kind,
            api: forge.api(&page, &own_page)?,
            url: if kind == ForgeKind::Git { String::new() } else { page.page() },
            upstream: forge.logged_in(upstream, &page),
            own: forge.logged_in(own, &page),
        })
    }

    /// Refuses a remote that does not show what is pushed to it. Reading issues needs no such thing.
    pub fn require_one_repository(&self, repo: &Repo, home: &Path) -> Result<()> {
        Remotes::of(repo, home)?.require_one_repository(&self.own)
    }

    pub fn is_fork(&self) -> bool {
        self.own.name != self.upstream.name
    }

    /// `None` for an address that is not one of this repository's issues.
    pub fn issue_number(&self, url: &str) -> Option<u64> {
        let address = Address::parse(url);
        let [issues, number] = address.path.last_chunk()?;
        let is_ours = !self.url.is_empty() && address.without_last(2).page().eq_ignore_ascii_case(&self.url);
        number.parse().ok().filter(|_| is_ours && issues == "issues")
    }
}

impl Configured {
    fn read(url: &str, own: &Located, others: &[Located]) -> Result<Self> {
        let address = Address::parse(url);
        if address.transport != Transport::Web {
            let message = format!("`url` under [forge] in {CONFIG_FILE} is not a web address");
            return Err(Error::new(Kind::Config, message, "give one such as \"https://git.example.com/owner/name\""));
        }
        let Some(repository) = address.repository().filter(|_| !own.address.lies_below(&address)) else {
            return Ok(Self { server: address, repository: None, remote: None });
        };
        let Some(named) = [own].into_iter().chain(others).find(|one| one.address.has_repository(&repository)) else {
            return Ok(Self { server: address.server(), repository: Some(address), remote: None });
        };
        // GitLab's groups nest.
        let has_whole_path = named.address.transport == Transport::Ssh && address.path.ends_with(&named.address.path);
        let server = if has_whole_path { address.without_last(named.address.path.len()) } else { address.server() };
        Ok(Self { server, repository: None, remote: Some(named.clone()) })
    }

    fn kind(&self, repo: &Repo, own: &Located) -> Result<ForgeKind> {
        match detect::kind_of(repo, &own.remote, &self.server)? {
            ForgeKind::Git => Err(Error::new(
                Kind::Config,
                format!("cannot tell which forge {} is", self.server.page()),
                format!(
                    "check `url` under [forge] in {CONFIG_FILE}, or set `kind` to github, gitea, forgejo or gitlab"
                ),
            )),
            kind => Ok(kind),
        }
    }
}

impl Forge<'_> {
    /// `None` unless `own` is a fork.
    fn upstream(&self, own: &Located, others: &[Located], tracked: Option<String>) -> Result<Option<Located>> {
        let named = |name: &str| others.iter().find(|other| other.remote.name == name);
        let in_the_config = self.configured.as_ref().and_then(|configured| configured.remote.as_ref());
        let settled = in_the_config.and_then(|one| named(&one.remote.name)).or(tracked.and_then(|name| named(&name)));
        let usual: Vec<_> = ["upstream", "origin"].into_iter().filter_map(named).collect();
        if settled.is_some() || usual.is_empty() {
            return Ok(settled.cloned());
        }
        let Some(parent) = self.parent_of(&self.page_of(own))? else { return Ok(None) };
        Ok(usual.into_iter().find(|other| other.address.has_repository(&parent)).cloned())
    }

    fn main_page(&self, upstream: &Located) -> Address {
        let configured = self.configured.as_ref().and_then(|configured| configured.repository.clone());
        configured.unwrap_or_else(|| self.page_of(upstream))
    }

    fn page_of(&self, located: &Located) -> Address {
        let address = &located.address;
        let Some(Configured { server, .. }) = &self.configured else { return address.clone() };
        if address.transport == Transport::Web && address.lies_below(server) {
            return address.clone();
        }
        let nests = self.kind == ForgeKind::GitLab && address.transport != Transport::Local;
        let skipped = if nests { 0 } else { address.path.len().saturating_sub(2) };
        Address { path: [&server.path[..], &address.path[skipped..]].concat(), ..server.clone() }
    }

    fn api(&self, page: &Address, own_page: &Address) -> Result<Option<Box<dyn Api>>> {
        Ok(match self.kind {
            ForgeKind::Gitea | ForgeKind::Forgejo => Some(Box::new(self.gitea(page, own_page)?)),
            ForgeKind::GitHub => Some(Box::new(self.github(page, own_page)?)),
            ForgeKind::GitLab | ForgeKind::Git => None,
        })
    }

    /// `owner/name` of the repository that this one was forked from.
    fn parent_of(&self, page: &Address) -> Result<Option<String>> {
        match self.kind {
            ForgeKind::Gitea | ForgeKind::Forgejo => self.gitea(page, page)?.parent(),
            ForgeKind::GitHub => self.github(page, page)?.parent(),
            ForgeKind::GitLab | ForgeKind::Git => Ok(None),
        }
    }

    fn gitea(&self, page: &Address, own_page: &Address) -> Result<Gitea> {
        Gitea::new(&page.server().page(), self.gitea_token, &repository_of(page)?, &repository_of(own_page)?)
    }

    fn github(&self, page: &Address, own_page: &Address) -> Result<GitHub> {
        GitHub::new(&page.host, &repository_of(page)?, &repository_of(own_page)?, self.home)
    }

    /// The helper reads the token itself, so no command line has it.
    fn logged_in(&self, located: Located, page: &Address) -> Remote {
        let helper = match self.kind {
            ForgeKind::GitHub => "!gh auth git-credential",
            ForgeKind::Gitea | ForgeKind::Forgejo => {
                r#"!f() { [ "$1" != get ] || printf 'username=oauth2\npassword=%s\n' $GITEA_TOKEN; }; f"#
            }
            ForgeKind::GitLab | ForgeKind::Git => return located.remote,
        };
        if located.address.origin == page.origin {
            located.remote.with_login(&page.origin, helper)
        } else {
            located.remote
        }
    }
}

fn repository_of(page: &Address) -> Result<String> {
    page.repository().filter(|_| page.transport != Transport::Local).ok_or_else(|| {
        let hint = format!("set `url` under [forge] in {CONFIG_FILE} to the repository's web address");
        Error::new(Kind::Config, "the remote's address does not say which repository of the forge it is", hint)
    })
}

#[cfg(test)]
mod tests;
