//! Which environment variables hold credentials.

use std::collections::BTreeMap;

use crate::text::secret;

/// Each counts as a whole word of a name, so that `TOKENIZERS_PARALLELISM` and `GIT_AUTHOR_NAME` do not.
const WORDS: &[&str] = &["KEY", "KEYS", "PASS", "PAT", "AUTH", "DSN", "COOKIE", "JWT", "WEBHOOK", "CREDS", "PW"];
/// Each counts at the end of a word too, as in `PGPASSWORD`.
const ENDINGS: &[&str] =
    &["TOKEN", "SECRET", "SECRETS", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "CREDENTIALS", "APIKEY"];
/// They hold no secret themselves, and lead to a program that has some.
const LEAD_TO_KEYS: &[&str] = &["SSH_AGENT_PID", "SSH_ASKPASS", "GIT_ASKPASS", "GPG_AGENT_INFO", "BW_SESSION"];

/// The variables of this process that look like credentials, with their values.
pub fn credentials() -> BTreeMap<String, String> {
    let lossy = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned())
    };
    std::env::vars_os().map(lossy).filter(|(name, value)| is_credential(name, value)).collect()
}

pub fn is_credential(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let is_a_switch = ["", "0", "1", "true", "false", "yes", "no"].contains(&value.to_ascii_lowercase().as_str());
    // Nothing reaches the network without its proxy, and git refuses a list of settings that has a gap.
    if is_a_switch || name.ends_with("_PROXY") || name.starts_with("GIT_CONFIG_") {
        return false;
    }
    let is_telling = |word: &str| WORDS.contains(&word) || ENDINGS.iter().any(|ending| word.ends_with(ending));
    name.split(|c: char| !c.is_ascii_alphabetic()).any(is_telling)
        || name.ends_with("_PWD")
        || LEAD_TO_KEYS.contains(&name.as_str())
        || secret::find(value).is_some()
}

/// Whether `text` holds the name as a whole word.
pub fn is_named_in(name: &str, text: &str) -> bool {
    let is_part_of_a_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    text.match_indices(name).any(|(start, _)| {
        !text[..start].ends_with(is_part_of_a_name) && !text[start + name.len()..].starts_with(is_part_of_a_name)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_or_a_value_marks_a_credential() {
        for name in ["DEPLOY_PASSWORD", "PGPASSWORD", "MYSQL_PWD", "npm_config__authToken", "SSH_AUTH_SOCK", "API_KEY2"]
        {
            assert!(is_credential(name, "tulip"), "{name}");
        }
        assert!(is_credential("DATABASE_URL", &["postgres://app:", "Vq7mK2xw9Lp4Tz", "@db/app"].concat()));
    }

    #[test]
    fn settings_are_no_credentials() {
        for (name, value) in [
            ("PWD", "/tmp"),
            ("GIT_AUTHOR_NAME", "Ada"),
            ("TOKENIZERS_PARALLELISM", "off"),
            ("MAX_THINKING_TOKENS", "4000"),
            ("USE_AUTH", "true"),
            ("GIT_CONFIG_KEY_0", "user.name"),
            ("DATABASE_URL", "postgres://postgres:postgres@localhost/test"),
        ] {
            assert!(!is_credential(name, value), "{name}");
        }
    }
}
