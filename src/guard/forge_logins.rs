//! A forge's login can approve and merge, so only a grant in the config hands one out.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::access::Access;
use super::{global_config, places};
use crate::git::Repo;
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::Process;
use crate::text::{pattern, secret};

const GH_VARIABLES: &[&str] = &["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];

pub fn is_variable(name: &str) -> bool {
    name == "GITEA_TOKEN" || GH_VARIABLES.contains(&name)
}

/// gh keeps its token in the system's keyring, and asks for it there even with its config hidden. So where its login
/// is withheld, this returns a folder for PATH with a `gh` that refuses. It is made in `folder`.
pub fn stand_in_for_gh(access: &Access, folder: &Path) -> Result<Option<PathBuf>> {
    let is_withheld = places::everywhere(&[places::GH_LOGIN]).iter().any(|store| access.hidden.contains(store));
    let is_granted = |name: &&str| {
        std::env::var_os(name).is_some_and(|token| !token.is_empty())
            && !access.withheld_variables.iter().any(|withheld| withheld == name)
    };
    if !is_withheld || GH_VARIABLES.iter().any(is_granted) || which::which("gh").is_err() {
        return Ok(None);
    }
    let bin = folder.join("without-gh");
    let script = "#!/bin/sh\necho 'gh cannot be used here: git dual withholds ~/.config/gh' >&2\nexit 4\n";
    files::write_script(&bin.join("gh"), script)?;
    Ok(Some(bin))
}

/// The text of the repository's config without its logins, if it has any.
pub fn cleaned_git_config(repo: &Repo) -> Option<String> {
    let config = std::fs::read_to_string(repo.common_dir.join("config")).ok()?;
    (!tokens_in(&config).is_empty())
        .then(|| header().replace_all(&secret::without_url_logins(&config), "").into_owned())
}

/// Has `git` show each address in the repository's config without its login. Only the environment names one.
pub fn hiding_url_logins(mut git: Process, common_dir: &Path) -> Process {
    let config = std::fs::read_to_string(common_dir.join("config")).unwrap_or_default();
    for (index, start) in login().find_iter(&config).map(|found| found.as_str()).enumerate() {
        let scheme = start.split(':').next().unwrap_or_default();
        let variable = format!("GIT_DUAL_LOGIN_{index}");
        let rule = |key| format!("--config-env=url.{scheme}://.{key}={variable}");
        git = git.env(&variable, start).args(["insteadOf", "pushInsteadOf"].map(rule));
    }
    git
}

/// Those that stand in the repository's and the user's git config.
pub fn tokens_in_git_config(repo: &Repo) -> Vec<String> {
    let configs = global_config().into_iter().chain([repo.common_dir.join("config")]);
    configs.filter_map(|file| std::fs::read_to_string(file).ok()).flat_map(|config| tokens_in(&config)).collect()
}

/// A start of `url` that picks out the same addresses, and holds no token.
pub fn before_token(url: &str) -> &str {
    /// Of a token that has no user's name before it, since `https://` alone is the start of every address.
    const KEPT: usize = 3;
    let Some(found) = login().captures(url) else { return url };
    let end = match (found.name("password"), found.name("user")) {
        (_, Some(user)) if is_a_token(user.as_str()) => user.start() + KEPT,
        (Some(password), _) => password.start(),
        _ => url.len(),
    };
    &url[..url.floor_char_boundary(end)]
}

fn tokens_in(config: &str) -> Vec<String> {
    let mut tokens = Vec::new();
    for found in login().captures_iter(config) {
        let user = found.name("user").filter(|user| is_a_token(user.as_str()));
        tokens.extend(user.or(found.name("password")).map(|token| token.as_str().to_owned()));
    }
    tokens.extend(header().captures_iter(config).map(|found| found["token"].to_owned()));
    tokens
}

/// No forge's tokens are shorter, and few names are as long.
fn is_a_token(user: &str) -> bool {
    user.len() >= 20 && user.contains(|c: char| c.is_ascii_digit())
}

fn login() -> &'static Regex {
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"https?://(?<user>[^\s/:]*)(?::(?<password>[^\s/]+))?@"));
    &LOGIN
}

/// A workflow's checkout leaves its token in this form.
fn header() -> &'static Regex {
    static HEADER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?im)^[ \t]*extraheader *= *"?authorization: *\w+ +(?<token>[^\s"]+).*$"#));
    &HEADER
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::secret::tests::noise;

    #[test]
    fn the_start_of_an_address_holds_no_token() {
        let token = format!("ab1{}", noise(37));
        for (url, start) in [
            ("https://me:§@a.example/r", "https://me:"),
            ("https://§@a.example/r", "https://ab1"),
            ("https://§:x-oauth-basic@a.example/r", "https://ab1"),
            ("https://me@a.example/r", "https://me@a.example/r"),
            ("https://a.example:3000/r@1", "https://a.example:3000/r@1"),
            ("git@a.example:r", "git@a.example:r"),
        ] {
            assert_eq!(before_token(&url.replace('§', &token)), start);
        }
    }
}
