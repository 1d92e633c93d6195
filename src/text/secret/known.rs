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

/// After PASSWORD or SECRET in a name, these say that the value is about a secret and is not one.
const SETTING_WORDS: &str = "AGE ALG ALGO ALGORITHM ARN ATTEMPTS BACKEND CHARS CHARSET CLASS CMD COLUMN COMMAND COST DAYS \
    DIR DRIVER EMAIL ENABLED ENCODER ENCODING ENDPOINT ENGINE ENV EXPIRATION EXPIRE EXPIRES EXPIRY FIELD FILE FILENAME \
    FORMAT FROM HASHER HASHERS HEADER HINT HOST HOURS ID ITERATIONS LABEL LEN LENGTH LIFETIME LIMIT LINK LOCATION \
    MANAGER MAX MESSAGE METHOD MIN MINUTES MODE MOUNT MS NAME NAMESPACE PAGE PARAM PATH PATTERN POLICY PREFIX PROJECT \
    PROMPT PROVIDER QUEUE REDIRECT REF REGEX REGION REQUIRED RESET ROTATION ROUNDS ROUTE RULES SCHEME SECONDS SENDER \
    SIZE SOURCE STORE STRATEGY STRENGTH SUBJECT SUFFIX TABLE TEMPLATE TEXT TIMEOUT TITLE TTL TYPE URI URL VALIDATOR \
    VALIDATORS VAR VERSION";

/// Each value, with where it is from, such as "DB_PASSWORD in .env".
static VALUES: RwLock<BTreeMap<String, String>> = RwLock::new(BTreeMap::new());

pub struct Known {
    pub value: String,
    pub origin: String,
}

/// Notes what is secret in the value of the variable `name`. Ordinary settings, and what `public` has, add nothing.
pub fn learn_unless_public(name: &str, value: &str, origin: &str, public: &str) {
    if public.contains(value) {
        return;
    }
    let mut values = VALUES.write().unwrap_or_else(PoisonError::into_inner);
    for secret in secret_parts(name, value).into_iter().filter(|secret| !public.contains(secret)) {
        // Agents' logs are JSON, and source code escapes the same characters.
        let escaped = secret.replace('\\', r"\\").replace('"', "\\\"");
        for spelling in [secret, escaped] {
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

fn secret_parts(name: &str, value: &str) -> Vec<String> {
    static LABELLED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?i:\b(?:password|pwd|secret|token|api_?key)"?[=:] ?"?)([^;&\s"]+)"#));
    let name = name.to_ascii_uppercase();
    let words: Vec<_> = name.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty()).collect();
    let last = words.last().copied().unwrap_or_default();
    // A public address is one that can be reached from outside. Its password is as secret as any.
    let mut parts = url_passwords(value);
    if words.iter().any(|word| ["PUBLIC", "PUBLISHABLE"].contains(word)) {
        return parts;
    }

    let labelled = LABELLED.captures_iter(value).map(|found| found[1].to_owned());
    parts.extend(labelled.filter(|password| is_password(password)));
    // Of a key file, a JSON object or an address, most is boilerplate.
    let is_document = value.contains('\n') || value.contains("://") || is_json(value);
    if is_document || value.contains('{') {
        let pieces = value.split(|c: char| !c.is_ascii_alphanumeric() && !"+_-".contains(c));
        parts.extend(pieces.filter(|piece| piece.len() >= 20 && is_random(piece)).map(str::to_owned));
    }
    if is_document || is_path(value) {
        return parts;
    }
    let is_named_secret = has_password_word(&words) || ends_as_a_credential(&words, value);
    if is_named_secret && is_password(value) {
        parts.push(value.to_owned());
    } else if is_random(value) && !["ID", "SHA", "COMMIT", "HOST", "BUCKET", "NAME", "VERSION"].contains(&last) {
        parts.push(value.trim_start_matches("Bearer ").to_owned());
    }
    parts
}

/// Each as the address spells it, and as the server gets it.
fn url_passwords(value: &str) -> Vec<String> {
    static PASSWORD: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"://[^/:@\s]*:([^/\s]+)@|[?&;](?i:password|pwd)=([^;&\s]+)"));
    let written = PASSWORD.captures_iter(value).filter_map(|found| found.get(1).or(found.get(2)));
    let mut passwords = Vec::new();
    for raw in written.map(|found| found.as_str()) {
        let decoded = percent_decoded(raw);
        if value.contains("://") && is_password(raw) {
            passwords.push(raw.to_owned());
            passwords.extend(Some(decoded).filter(|decoded| decoded != raw && is_password(decoded)));
        }
    }
    passwords
}

fn percent_decoded(text: &str) -> String {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:%[0-9A-Fa-f]{2})+"));
    let decode = |found: &regex::Captures| {
        let bytes: Vec<_> = found[0].split('%').filter_map(|hex| u8::from_str_radix(hex, 16).ok()).collect();
        String::from_utf8_lossy(&bytes).into_owned()
    };
    ESCAPES.replace_all(text, decode).into_owned()
}

fn is_json(value: &str) -> bool {
    serde_json::from_str::<serde_json::Value>(value).is_ok_and(|json| json.is_object() || json.is_array())
}

/// `DB_PASSWORD_READONLY` holds a password, and `DB_PASSWORD_FILE` does not.
fn has_password_word(words: &[&str]) -> bool {
    const ENDINGS: &[&str] = &["PASSWORD", "PASSWD", "PASSPHRASE", "SECRET"];
    let is_setting = |word: &str| SETTING_WORDS.split(' ').any(|setting| setting == word);
    let mut after_the_settings = words.iter().rev().take_while(|word| !is_setting(word));
    after_the_settings.any(|word| ENDINGS.iter().any(|ending| word.ends_with(ending)))
}

/// `TOKEN_TTL` and `SORT_KEY` name settings.
fn ends_as_a_credential(words: &[&str], value: &str) -> bool {
    const ENDINGS: &[&str] = &["TOKEN", "APIKEY"];
    const WORDS: &[&str] = &["PASS", "PWD", "PW", "PAT", "SALT", "CREDENTIALS", "CREDS"];
    const SECRET_KEYS: &[&str] = &["API", "ACCESS", "PRIVATE", "ENCRYPTION", "SIGNING", "MASTER", "JWT", "HMAC"];
    const SETTINGS: &[&str] = &["SORT", "CACHE", "PARTITION", "PRIMARY", "ROUTING", "STORAGE", "PROJECT", "HASH"];
    const STAGES: &[&str] = &["PROD", "PRODUCTION", "STAGING", "DEV", "LIVE", "OLD", "NEW", "BASE"];
    let mut from_the_end = words.iter().rev().skip_while(|word| STAGES.contains(word));
    match (from_the_end.next(), from_the_end.next()) {
        (Some(&"KEY"), Some(kind)) if SECRET_KEYS.contains(kind) => true,
        (Some(&"KEY"), Some(kind)) if SETTINGS.contains(kind) => false,
        // Any other key may well be the name of an entry in a store.
        (Some(&"KEY"), _) => !is_lower_case_words(value),
        (Some(word), _) => WORDS.contains(word) || ENDINGS.iter().any(|ending| word.ends_with(ending)),
        (None, _) => false,
    }
}

fn is_lower_case_words(value: &str) -> bool {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:[a-z]{0,15}|v\d+)$"));
    value.split(['_', '-', '.', ':', '/']).all(|word| WORD.is_match(word))
}

fn is_password(value: &str) -> bool {
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:\$[({]|\$[A-Z_]+$|<.*>$|\{\{.*\}\}$|\{[A-Za-z_]+\}$)|\$\{\w+\}"));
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
    use crate::text::secret::tests::noise;

    #[test]
    fn a_name_or_a_random_look_makes_a_value_secret() {
        let random = noise(24);
        for (name, value, secret) in [
            ("DB_PASSWORD", "tulip-garden", "tulip-garden"),
            ("smtp_pass", "Winter 2031!", "Winter 2031!"),
            ("API_KEY_PROD", "83920174", "83920174"),
            ("DB_PASSWORD", "Tr0ub{4dor&3x-Kq", "Tr0ub{4dor&3x-Kq"),
            ("DB_PASSWORD_READONLY", "Winter-garten-2031", "Winter-garten-2031"),
            ("SECRET_FOR_WEBHOOKS", "tulip-garden", "tulip-garden"),
            ("PASSWORD_RESET_SECRET", "tulip-garden", "tulip-garden"),
            ("API_KEY", "tulip-garden", "tulip-garden"),
            ("SESSION_KEY", "Winter-garten-2031", "Winter-garten-2031"),
            ("DATABASE_PUBLIC_URL", "postgres://app:tulip-garden@db/app", "tulip-garden"),
            ("ACCOUNT", &format!(r#"{{"type": "service", "id": "{random}"}}"#), &random),
            ("PARTNER", &random, &random),
            ("DATABASE_URL", "postgres://app:tulip-garden@localhost:5432/app", "tulip-garden"),
            ("CONNECTION", "Server=db;Password=tulip-garden;", "tulip-garden"),
            ("SIGNER", &format!("-----BEGIN-----\n{random}\n-----END-----"), &random),
        ] {
            assert_eq!(secret_parts(name, value), [secret], "{name}");
        }
    }

    #[test]
    fn a_password_in_an_address_counts_in_both_spellings() {
        assert_eq!(secret_parts("DB", "postgres://app:Winter%40garten@db/app"), ["Winter%40garten", "Winter@garten"]);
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
            ("SESSION_KEY", "user_session"),
            ("S3_KEY", "exports/daily.csv"),
            ("DB_PASSWORD_FILE", "db_password_main"),
            ("SECRET_TTL", "86400000"),
            ("PASSWORD_RESET_SUBJECT", "Choose a new password"),
            ("AUTH_TOKEN", "Bearer ${OTHER_TOKEN}"),
            ("SORT_KEY", "created_at"),
            ("GOOGLE_APPLICATION_CREDENTIALS", "keys/service.json"),
            ("SSH_AUTH_SOCK", &format!("/tmp/ssh-{}/agent.7", noise(12))),
            ("NEXT_PUBLIC_KEY", &noise(24)),
        ] {
            assert_eq!(secret_parts(name, value), [""; 0], "{name}");
        }
    }
}
