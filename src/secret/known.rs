//! The user's own secret values, which need not look like a credential.
//!
//! They are kept for the whole process and never on disk, since any layer may have to redact one.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::{LazyLock, PoisonError, RwLock};

use regex::Regex;

use super::{Proof, looks_real};
use crate::text::pattern;

/// A shorter value turns up in honest text by chance.
const SHORTEST: usize = 8;

/// What development passwords and placeholders are made of.
const STOCK_WORDS: &str = "a abc access admin api app auth change changeit changeme client database db default dev \
    development do dummy example fake false guest here in insecure jwt key local localhost me minio minioadmin mock \
    my mysql none not pass passwd password placeholder please postgres postgresql prod production real redis replace \
    required root sample secret sk some staging super supersecret test testing the this todo token true undefined \
    unsafe use user value your";

/// Each value, with where it is from, such as "DB_PASSWORD in .env".
static VALUES: RwLock<BTreeMap<String, String>> = RwLock::new(BTreeMap::new());

pub struct Known {
    pub value: String,
    pub origin: String,
}

/// Notes what is secret in the value of the variable `name`. An ordinary setting adds nothing.
pub fn learn(name: &str, value: &str, origin: &str) {
    let mut values = VALUES.write().unwrap_or_else(PoisonError::into_inner);
    for secret in secret_parts(name, value) {
        // Agents' logs are JSON, and source code escapes the same characters.
        let escaped = secret.replace('\\', r"\\").replace('"', "\\\"");
        for spelling in [secret.to_owned(), escaped] {
            values.entry(spelling).or_insert_with(|| origin.to_owned());
        }
    }
}

pub fn found_in(text: &str) -> Vec<Known> {
    let values = VALUES.read().unwrap_or_else(PoisonError::into_inner);
    let present = values.iter().filter(|(value, _)| text.contains(value.as_str()));
    present.map(|(value, origin)| Known { value: value.clone(), origin: origin.clone() }).collect()
}

pub(super) fn spans(text: &str) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    for known in found_in(text) {
        spans.extend(text.match_indices(&known.value).map(|(start, value)| start..start + value.len()));
    }
    spans
}

fn secret_parts<'v>(name: &str, value: &'v str) -> Vec<&'v str> {
    static PASSWORD_INSIDE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"://[^/:@\s]*:([^/\s]+)@|(?i:\b(?:password|pwd|secret|token|api_?key)"?[=:] ?"?)([^;&\s"]+)"#)
    });
    let name = name.to_ascii_uppercase();
    let words: Vec<_> = name.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty()).collect();
    let last = words.last().copied().unwrap_or_default();
    if words.iter().any(|word| ["PUBLIC", "PUBLISHABLE"].contains(word)) {
        return Vec::new();
    }

    let inside = PASSWORD_INSIDE.captures_iter(value).filter_map(|found| found.get(1).or(found.get(2)));
    let mut parts: Vec<_> = inside.map(|found| found.as_str()).filter(|password| is_password(password)).collect();
    if value.contains(['\n', '{']) || value.contains("://") {
        // Of a key file, a JSON object or an address, most is boilerplate.
        let pieces = value.split(|c: char| !c.is_ascii_alphanumeric() && !"+_-".contains(c));
        parts.extend(pieces.filter(|piece| piece.len() >= 20 && is_random(piece)));
    } else if is_path(value) {
        return parts;
    } else if names_a_password(&words) && is_password(value) {
        parts.push(value);
    } else if is_random(value) && !["ID", "SHA", "COMMIT", "HOST", "BUCKET", "NAME", "VERSION"].contains(&last) {
        parts.push(value.trim_start_matches("Bearer "));
    }
    parts
}

/// `TOKEN_TTL` and `SORT_KEY` name settings.
fn names_a_password(words: &[&str]) -> bool {
    const ENDINGS: &[&str] = &["PASSWORD", "PASSWD", "PASSPHRASE", "SECRET", "TOKEN", "APIKEY"];
    const WORDS: &[&str] = &["PASS", "PWD", "PW", "PAT", "SALT", "CREDENTIALS", "CREDS"];
    const SETTINGS: &[&str] = &["SORT", "CACHE", "PARTITION", "PRIMARY", "ROUTING", "STORAGE", "PROJECT", "HASH"];
    const STAGES: &[&str] = &["PROD", "PRODUCTION", "STAGING", "DEV", "LIVE", "OLD", "NEW", "BASE"];
    let mut from_the_end = words.iter().rev().skip_while(|word| STAGES.contains(word));
    match from_the_end.next() {
        Some(&"KEY") => from_the_end.next().is_none_or(|word| !SETTINGS.contains(word)),
        Some(word) => WORDS.contains(word) || ENDINGS.iter().any(|ending| word.ends_with(ending)),
        None => false,
    }
}

fn is_password(value: &str) -> bool {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:\$[({]|\$[A-Z_]+$|<.*>$)"));
    let lower = value.to_lowercase();
    let is_stock = |word: &str| STOCK_WORDS.split(' ').any(|stock| stock == word) || word.chars().all(|c| c == 'x');
    let is_counting = |digits: &str| "01234567890".contains(digits) || digits.chars().all(|c| c == '0');
    let is_placeholder = lower.split(|c: char| !c.is_alphabetic()).all(is_stock)
        && lower.split(|c: char| !c.is_ascii_digit()).all(is_counting);
    let is_one_word = value.len() < 12 && value.chars().all(|c| c.is_ascii_lowercase());
    value.len() >= SHORTEST && !is_placeholder && !is_one_word && !REFERENCE.is_match(value)
}

/// Names of models, regions and machines mix letters and digits too, but only in short pieces.
fn is_random(value: &str) -> bool {
    let is_mixed = |piece: &str| piece.contains(char::is_numeric) && piece.contains(char::is_alphabetic);
    let mut pieces = value.split(|c: char| !c.is_ascii_alphanumeric());
    value.len() >= 12 && pieces.any(|piece| piece.len() >= 10 && is_mixed(piece) && looks_real(piece, Proof::Label))
}

fn is_path(value: &str) -> bool {
    static PATH: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:\.{1,2}/|~/|/[a-z]{3,}/)|\.(?:json|pem|key|crt|p12|txt|ya?ml|sock)$"));
    PATH.is_match(value) || (value.starts_with('/') && Path::new(value).exists())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::secret::tests::noise;

    #[test]
    fn a_name_or_a_random_look_makes_a_value_secret() {
        let random = noise(24);
        for (name, value, secret) in [
            ("DB_PASSWORD", "tulip-garden", "tulip-garden"),
            ("smtp_pass", "Winter 2031!", "Winter 2031!"),
            ("API_KEY_PROD", "83920174", "83920174"),
            ("PARTNER", &random, &random),
            ("DATABASE_URL", "postgres://app:tulip-garden@localhost:5432/app", "tulip-garden"),
            ("CONNECTION", "Server=db;Password=tulip-garden;", "tulip-garden"),
            ("SIGNER", &format!("-----BEGIN-----\n{random}\n-----END-----"), &random),
        ] {
            assert_eq!(secret_parts(name, value), [secret], "{name}");
        }
    }

    #[test]
    fn ordinary_settings_are_not_secret() {
        for (name, value) in [
            ("HOST", "localhost"),
            ("NODE_ENV", "development"),
            ("PORT", "8080"),
            ("MODEL", "gpt-4o-mini-2024-07-18"),
            ("API_URL", "https://api.example.com/v1/customers"),
            ("DATABASE_URL", "postgres://postgres:postgres@localhost/app_development"),
            ("SECRET_KEY", "dev-secret-key-change-me"),
            ("DB_PASSWORD", "password123"),
            ("API_TOKEN", "${OTHER_TOKEN}"),
            ("AUTH_HEADER", "Authorization"),
            ("SORT_KEY", "created_at"),
            ("GOOGLE_APPLICATION_CREDENTIALS", "keys/service.json"),
            ("SSH_AUTH_SOCK", &format!("/tmp/ssh-{}/agent.7", noise(12))),
            ("NEXT_PUBLIC_KEY", &noise(24)),
        ] {
            assert_eq!(secret_parts(name, value), [""; 0], "{name}");
        }
    }
}
