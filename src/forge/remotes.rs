//! Git's remotes: where each is, which one we push to, and which one the target follows.

use std::net::IpAddr;
use std::path::Path;

use super::address::{Address, Transport};
use crate::config::CONFIG_FILE;
use crate::git::{Remote, Repo};
use crate::sys::error::{Error, Kind, Result};
use crate::text;

pub struct Remotes<'a> {
    repo: &'a Repo,
    home: &'a Path,
    names: Vec<String>,
}

#[derive(Clone)]
pub struct Located {
    pub remote: Remote,
    pub address: Address,
    /// It is reached over ssh by a name with no dot, which says nothing of where its web server is.
    pub is_an_alias: bool,
}

impl<'a> Remotes<'a> {
    pub fn of(repo: &'a Repo, home: &'a Path) -> Result<Self> {
        let names = repo.git_in(home).arg("remote").text()?.lines().map(str::to_owned).collect();
        Ok(Self { repo, home, names })
    }

    /// Those that lead to another repository there.
    pub fn others_on_the_forge_of(&self, own: &Located) -> Result<Vec<Located>> {
        let mut others = Vec::new();
        for name in self.names.iter().filter(|name| **name != own.remote.name) {
            let other = self.locate(name)?;
            if other.address.is_on_the_forge_of(&own.address) && !other.address.is_the_repository_of(&own.address) {
                others.push(other);
            }
        }
        Ok(others)
    }

    /// The one that gets our branches. `configured` is `[forge] remote`.
    pub fn own(&self, configured: Option<&str>, target: &str) -> Result<Located> {
        if self.names.is_empty() {
            let hint = "add one with `git remote add origin URL`, or land here with `git dual land`";
            return Err(Error::new(Kind::Config, "this repository has no remote", hint));
        }
        let not_settled = |message: String| {
            let hint = format!("set `remote` under [forge] in {CONFIG_FILE} to one of {}", text::join(&self.names));
            Error::new(Kind::Config, message, hint)
        };
        let name = match configured {
            Some(name) => self.existing(name).ok_or_else(|| not_settled(format!("there is no remote {name}")))?,
            None => self.usual(target)?.ok_or_else(|| not_settled("no remote is named origin".to_owned()))?,
        };
        self.locate(&name)
    }

    /// The name of the one that this branch tracks.
    pub fn tracked_by(&self, branch: &str) -> Result<Option<String>> {
        self.named_by(&format!("branch.{branch}.remote"))
    }

    fn usual(&self, target: &str) -> Result<Option<String>> {
        let only = self.names.first().filter(|_| self.names.len() == 1).cloned();
        let name = self.named_by(&format!("branch.{target}.pushRemote"))?.or(self.named_by("remote.pushDefault")?);
        Ok(name.or(self.existing("origin")).or(only).or(self.tracked_by(target)?))
    }

    /// People block pushes with a `pushRemote` that does not exist.
    fn named_by(&self, key: &str) -> Result<Option<String>> {
        Ok(self.setting(key)?.and_then(|name| self.existing(&name)))
    }

    fn existing(&self, name: &str) -> Option<String> {
        self.names.iter().find(|known| *known == name).cloned()
    }

    fn setting(&self, key: &str) -> Result<Option<String>> {
        self.repo.git_in(self.home).args(["config", "--get", "--", key]).answer()
    }

    /// After `insteadOf`. Git fetches from the first.
    fn urls(&self, name: &str, flags: &[&str]) -> Result<String> {
        self.repo.git_in(self.home).args(["remote", "get-url"]).args(flags).args(["--", name]).text()
    }

    /// The one that git fetches from, before `insteadOf`. An empty value drops those before it.
    fn written_address(&self, name: &str) -> Result<Option<Address>> {
        let key = format!("remote.{name}.url");
        let listing = self.repo.git_in(self.home).args(["config", "--get-all", "--", &key]).answer()?;
        let listing = listing.unwrap_or_default();
        Ok(listing.lines().rev().take_while(|url| !url.is_empty()).last().map(Address::parse))
    }

    fn locate(&self, name: &str) -> Result<Located> {
        let remote = Remote::new(name, self.home);
        let used = Address::parse(&self.urls(name, &[])?);
        // A web address that `insteadOf` turns into ssh or a path still names the forge best.
        let written = self.written_address(name)?;
        let named = written.filter(|written| written.transport == Transport::Web && used.transport != Transport::Web);
        let named = named.unwrap_or(used);
        let is_an_alias = named.transport == Transport::Ssh && !named.host.contains(['.', ':']);
        Ok(Located { address: self.behind_alias(&remote, named)?, remote, is_an_alias })
    }

    fn behind_alias(&self, remote: &Remote, address: Address) -> Result<Address> {
        if address.transport != Transport::Ssh {
            return Ok(address);
        }
        // A server's certificate has its name, and not its number.
        let is_a_name = |host: &String| host.parse::<IpAddr>().is_err() || !address.host.contains('.');
        Ok(match self.repo.ssh_host(remote, &address.host)?.filter(is_a_name) {
            Some(host) => address.over_ssh_to(&host),
            None => address,
        })
    }

    /// A branch that is pushed to one repository and looked for in another would count as deleted.
    pub fn require_one_repository(&self, remote: &Remote) -> Result<()> {
        let name = &remote.name;
        let fetch_url = self.urls(name, &[])?;
        let push_urls = self.urls(name, &["--push", "--all"])?;
        if push_urls.lines().any(|url| url == fetch_url) {
            return Ok(());
        }
        let read = |url: &str| self.behind_alias(remote, Address::parse(url));
        let fetched = read(&fetch_url)?;
        let pushed = push_urls.lines().map(read).collect::<Result<Vec<_>>>()?;
        let is_the_same = |to: &Address| to.is_on_the_forge_of(&fetched) && to.is_the_repository_of(&fetched);
        if fetched.transport != Transport::Local && pushed.iter().any(is_the_same) {
            return Ok(());
        }
        let from = place(&fetched, "a path");
        let to = text::join(pushed.iter().map(|to| place(to, "a path of its own")));
        let message = format!("the remote {name} fetches from {from} and pushes to {to}");
        let hint =
            format!("add the second as a remote of its own, and name it as `remote` under [forge] in {CONFIG_FILE}");
        Err(Error::new(Kind::Config, message, hint))
    }
}

fn place(address: &Address, if_local: &str) -> String {
    if address.transport == Transport::Local { if_local.to_owned() } else { address.page() }
}
