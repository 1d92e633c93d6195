//! Takes the logins out of a package manager's settings. The rest stays, since builds need the addresses and mirrors.
//!
//! A proxy's login stays too, since nothing reaches the network without it.

use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::variables;
use crate::text::pattern;
use crate::text::secret::without_url_logins;

/// The file's name tells its format.
pub fn removed_from(file: &Path, settings: &str) -> String {
    match file.extension().and_then(|extension| extension.to_str()) {
        Some("xml") => from_maven(settings),
        Some("properties") => from_gradle(settings),
        Some("conf") => from_pip(settings),
        _ => from_npm(settings),
    }
}

fn from_npm(settings: &str) -> String {
    let is_login = |line: &str| {
        let parts = line.split_once('=').or_else(|| line.trim().split_once(' '));
        parts.is_some_and(|(key, value)| {
            let setting = key.trim_end_matches([':', ' ']).rsplit(':').next().unwrap_or_default();
            setting.contains("AuthIdent") || variables::is_credential(setting, value.trim())
        })
    };
    settings.split_inclusive('\n').filter(|line| !is_login(line)).collect()
}

/// The index keeps its address. Without that, pip would look for private names on the public one.
fn from_pip(settings: &str) -> String {
    let clean =
        |line: &str| if line.trim_start().starts_with("proxy") { line.to_owned() } else { without_url_logins(line) };
    settings.split_inclusive('\n').map(clean).collect()
}

/// A property keeps its name, since a build script fails at one that is not set.
fn from_gradle(settings: &str) -> String {
    static PROPERTY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?m)^(?<start>[ \t#!]*(?<name>[^\s=:]+)[ \t]*[=: \t][ \t]*)(?<value>(?:\\\r?\n|[^\r\n])*)")
    });
    let clean = |found: &Captures| {
        let is_withheld = !found["name"].contains(".proxy") && is_login(&found["name"], &found["value"]);
        if is_withheld { found["start"].to_owned() } else { found[0].to_owned() }
    };
    PROPERTY.replace_all(&without_url_logins(settings), clean).into_owned()
}

/// It goes by the text and not by a parser, so that it also covers what is commented out.
fn from_maven(settings: &str) -> String {
    static PART: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?s)<proxies>.*?</proxies>|(?<headers><httpHeaders>.*?</httpHeaders>)|",
            r"(?<start><(?<name>[\w.-]+)(?:\s[^<>]*)?>)(?<value>(?:[^<]|<!\[CDATA\[.*?\]\]>)+)</"
        ))
    });
    let clean = |found: &Captures| {
        // Such a value only names a variable, which is withheld or granted by itself.
        let is_written_out = !found[0].contains("${");
        match found.name("name") {
            Some(name) if is_written_out && is_login(name.as_str(), &found["value"]) => {
                format!("{}</", &found["start"])
            }
            None if is_written_out && found.name("headers").is_some() => String::new(),
            _ => found[0].to_owned(),
        }
    };
    PART.replace_all(&without_url_logins(settings), clean).into_owned()
}

/// `name` may join its words as `signingKey` does.
fn is_login(name: &str, value: &str) -> bool {
    static JOINT: LazyLock<Regex> = LazyLock::new(|| pattern("([a-z])([A-Z])"));
    variables::is_credential(&JOINT.replace_all(name, "${1}_$2"), value.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_goes_and_the_rest_stays() {
        for (file, settings, expected) in [
            (
                ".npmrc",
                "registry=https://npm.example/\n//npm.example/:_authToken=tulip\n@auth:registry=https://a.example/\n",
                "registry=https://npm.example/\n@auth:registry=https://a.example/\n",
            ),
            (
                ".yarnrc.yml",
                "npmRegistryServer: https://npm.example/\nnpmAuthToken: tulip\n  npmAuthIdent: me:tulip\n",
                "npmRegistryServer: https://npm.example/\n",
            ),
            (
                "pip.conf",
                "[global]\r\nextra-index-url =\r\n  https://me:tulip@a.example/\r\n  https://tulip@b.example/\r\n",
                "[global]\r\nextra-index-url =\r\n  https://a.example/\r\n  https://b.example/\r\n",
            ),
            (
                "gradle.properties",
                "repoPassword = tulip\r\nsigningKey:tu\\\r\n  lip\r\n#gpr.key=tulip\r\norg.gradle.caching=true\r\n",
                "repoPassword = \r\nsigningKey:\r\n#gpr.key=\r\norg.gradle.caching=true\r\n",
            ),
            (
                "settings.xml",
                "<server><id>a</id><password>\n tulip\n</password><passphrase><![CDATA[t<p]]></passphrase></server>",
                "<server><id>a</id><password></password><passphrase></passphrase></server>",
            ),
            ("settings.xml", "<a><httpHeaders><value>tulip</value></httpHeaders></a>", "<a></a>"),
            ("settings.xml", "<!-- <sonar.token>tulip</sonar.token> -->", "<!-- <sonar.token></sonar.token> -->"),
        ] {
            assert_eq!(removed_from(file.as_ref(), settings), expected);
        }
    }

    #[test]
    fn settings_with_no_login_of_a_registry_stay_as_they_are() {
        for (file, settings) in [
            ("pip.conf", "[global]\nindex-url = https://a.example/@me/\nproxy = http://me:tulip@proxy.example\n"),
            ("gradle.properties", "org.gradle.jvmargs=-Xmx2g\nsystemProp.https.proxyPassword=tulip\n"),
            ("settings.xml", "<proxies><proxy><password>tulip</password></proxy></proxies>"),
            ("settings.xml", "<server><password>${env.REPO_TOKEN}</password></server>"),
        ] {
            assert_eq!(removed_from(file.as_ref(), settings), settings);
        }
    }
}
