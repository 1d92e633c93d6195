//! Where a remote's repository is. An address holds no login, so it can be shown.

use gix::url::Scheme;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Transport {
    Web,
    /// Also git's own protocol. Neither says where the web server is.
    Ssh,
    /// A path, or something that only a remote helper understands.
    #[default]
    Local,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Address {
    pub transport: Transport,
    /// Empty for a local path.
    pub host: String,
    /// The web server, such as `https://host:3000`. For ssh it is a guess, and for a local path it is empty.
    pub origin: String,
    /// With no `.git` at its end.
    pub path: Vec<String>,
}

impl Address {
    pub fn parse(url: &str) -> Self {
        let Ok(url) = gix::url::parse(url) else { return Self::default() };
        let path = url.path_query_fragment().path.to_string();
        let path = path.trim_end_matches('/');
        let parts = path.strip_suffix(".git").unwrap_or(path).split('/').filter(|part| !part.is_empty());
        let local = Self { path: parts.map(str::to_owned).collect(), ..Self::default() };
        match (&url.scheme, url.host()) {
            (Scheme::Http | Scheme::Https, Some(host)) => {
                let host = main_name(host);
                let port = url.port.filter(|port| Some(*port) != url.scheme.default_port());
                let port = port.map(|port| format!(":{port}")).unwrap_or_default();
                let origin = format!("{}://{host}{port}", url.scheme.as_str());
                Self { transport: Transport::Web, host, origin, ..local }
            }
            (Scheme::Ssh | Scheme::Git, Some(host)) => local.over_ssh_to(host),
            _ => local,
        }
    }

    /// Plain HTTP is never guessed, since a token would cross the network in the clear.
    pub fn over_ssh_to(self, host: &str) -> Self {
        let host = main_name(host);
        Self { transport: Transport::Ssh, origin: format!("https://{host}"), host, ..self }
    }

    /// `owner/name`, which a forge puts at the end of the path.
    pub fn repository(&self) -> Option<String> {
        self.path.last_chunk::<2>().filter(|[owner, _]| !owner.starts_with('.')).map(|parts| parts.join("/"))
    }

    pub fn has_repository(&self, repository: &str) -> bool {
        self.repository().is_some_and(|own| own.eq_ignore_ascii_case(repository))
    }

    /// What is left without `owner/name`.
    pub fn server(&self) -> Self {
        self.without_last(2)
    }

    pub fn without_last(&self, parts: usize) -> Self {
        Self { path: self.path[..self.path.len().saturating_sub(parts)].to_vec(), ..self.clone() }
    }

    /// With no slash at its end. Empty for a local path.
    pub fn page(&self) -> String {
        match self.transport {
            Transport::Local => String::new(),
            _ => self.path.iter().fold(self.origin.clone(), |page, part| format!("{page}/{part}")),
        }
    }

    pub fn is_on_the_forge_of(&self, other: &Self) -> bool {
        let are_both_web = self.transport == Transport::Web && other.transport == Transport::Web;
        if are_both_web { self.origin == other.origin } else { self.host == other.host }
    }

    /// Of two addresses on one forge. Only the web address has the server's own path.
    pub fn is_the_repository_of(&self, other: &Self) -> bool {
        self.path.iter().rev().zip(other.path.iter().rev()).all(|(one, other)| one.eq_ignore_ascii_case(other))
    }

    pub fn lies_below(&self, server: &Self) -> bool {
        self.origin == server.origin && self.path.len() >= server.path.len() + 2 && self.path.starts_with(&server.path)
    }
}

/// The large forges have other names for ssh on port 443.
fn main_name(host: &str) -> String {
    match host.to_ascii_lowercase().as_str() {
        "ssh.github.com" | "www.github.com" => "github.com".to_owned(),
        "altssh.gitlab.com" => "gitlab.com".to_owned(),
        other => other.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_a_remote_gives_its_page() {
        for (url, page) in [
            ("https://a.example/o/r.git", "https://a.example/o/r"),
            ("https://me:tulip@A.example:443/o/r.git/", "https://a.example/o/r"),
            ("http://tulip@a.example:3000/git/o/r", "http://a.example:3000/git/o/r"),
            ("https://a.example/o/r?token=tulip", "https://a.example/o/r"),
            ("http://[::1]:3000/o/r", "http://[::1]:3000/o/r"),
            ("ssh://git@a.example:2222/o/r.git", "https://a.example/o/r"),
            ("git@a.example:group/sub/r.git", "https://a.example/group/sub/r"),
            ("ssh://git@ssh.github.com:443/o/r.git", "https://github.com/o/r"),
            ("/srv/o/r.git", ""),
            ("file:///srv/o/r.git", ""),
            ("codecommit::us-east-1://r", ""),
            ("https://", ""),
        ] {
            assert_eq!(Address::parse(url).page(), page, "{url}");
        }
    }
}
