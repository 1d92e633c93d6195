//! What memory never holds: credentials, and personal data that has a known shape.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::{pattern, secret};

type Check = fn(&str) -> bool;

/// A pattern's group, if it has one, is the part that is checked and removed.
const PERSONAL: [(&str, &str, Check); 8] = [
    (
        "an e-mail address",
        r"(?:\b(?:ssh|scp|sftp|rsync) +(?:-\S+ +)*)?[\w.+-]+@(?:[a-zA-Z0-9-]+\.)+[a-zA-Z]{2,}\b(?::\S)?",
        is_a_persons,
    ),
    (
        "a phone number",
        r"\+\d{1,3}[ .-]?\(?\d{2,4}\)?(?:[ .-]?\d{2,4}){2,4}\b|(?:\(\d{3}\) ?|\b\d{3}-)\d{3}-\d{4}\b",
        |number| digits(number).count() >= 10,
    ),
    ("a social security number", r"\b\d{3}-\d{2}-\d{4}\b", |_| true),
    ("a card number", r"\b[3-6]\d{3}(?:[ -]?\d{4}){3}\b", passes_luhn),
    (
        "a password",
        r#"(?i)(?:\b|_)pass(?:word|phrase|wd)(?: (?:for|of) [\w /-]{1,40}? is +| is +| *[:=] *| +)["'`]?([\w!@#%^&*+][\w!@#$%^&*+-]{5,})(?:[ \n\r"'`,;)]|\. |\.?$|\.\r?\n)"#,
        is_a_password,
    ),
    ("a password", r"://[\w.-]+:([\w!#%^&*+-][\w!#$%^&*+.-]{5,})@", |value| digits(value).count() > 0),
    ("a key or token", r#"(?i)(?:\bapi[ _-]?key|token|secret)(?: is +| *[:=] *| +)["'`]?([0-9a-f]{32,})\b"#, |value| {
        digits(value).count() > 0 && value.contains(char::is_alphabetic)
    }),
    ("a key or token", r#"(?i)\b(?:key|token|secret)(?: is|:)? +["'`]?([a-z0-9][a-z0-9/+]{15,}=*)"#, |value| {
        digits(value).count() > 1 && value.contains(char::is_lowercase) && value.matches(char::is_uppercase).count() > 3
    }),
];

static COMPILED: LazyLock<[Regex; 8]> =
    LazyLock::new(|| PERSONAL.map(|(_, source, _)| pattern(&format!("(?-u){}", source.replace(r"\S", "[!-~]")))));

pub fn categories(text: &str) -> Vec<&'static str> {
    let personal = PERSONAL
        .iter()
        .zip(COMPILED.iter())
        .filter(|((.., check), regex)| places(regex, *check, text).next().is_some());
    let mut found: Vec<_> = secret::occurrences(text)
        .iter()
        .map(|secret| secret.category)
        .chain(personal.map(|((category, ..), _)| *category))
        .collect();
    found.sort_unstable();
    found.dedup();
    found
}

pub fn redact(text: &str) -> String {
    PERSONAL.iter().zip(COMPILED.iter()).fold(secret::redact(text), |text, ((.., check), regex)| {
        let mut clean = String::new();
        let mut done = 0;
        for place in places(regex, *check, &text) {
            clean.extend([&text[done..place.start], crate::text::secret::REDACTED]);
            done = place.end;
        }
        clean + &text[done..]
    })
}

/// Bytes that are not UTF-8 stay as they are.
pub fn redact_bytes(bytes: &[u8]) -> Vec<u8> {
    bytes.utf8_chunks().flat_map(|chunk| [redact(chunk.valid()).as_bytes(), chunk.invalid()].concat()).collect()
}

fn places<'a>(regex: &'a Regex, check: Check, text: &'a str) -> impl Iterator<Item = std::ops::Range<usize>> {
    let parts = regex.captures_iter(text).filter_map(|found| found.get(1).or(found.get(0)));
    parts.filter(move |part| check(part.as_str())).map(|part| part.range())
}

/// Not `git@host.org:repo`, an ssh login, a machine's sender, a systemd unit, or `logo@2x.png`.
fn is_a_persons(address: &str) -> bool {
    let (name, host) = address.split_once('@').unwrap_or_default();
    let is_an_image = host.starts_with(|c: char| c.is_ascii_digit()) && host.get(1..3) == Some("x.");
    let is_a_unit = [".service", ".timer", ".socket"].iter().any(|unit| host.ends_with(unit));
    let is_a_machines = address.contains([':', ' ']) || ["git", "noreply", "no-reply", "user", "root"].contains(&name);
    !(is_an_image || is_a_unit || is_a_machines)
}

/// Not "base64" or "Argon2id-hashed", which say how it is kept.
fn is_a_password(value: &str) -> bool {
    let lower = value.to_lowercase();
    let schemes =
        ["argon2", "pbkdf2", "bcrypt", "scrypt", "sha1", "sha2", "sha3", "sha5", "sha-", "aes", "base64", "utf"];
    let is_a_method = schemes.iter().any(|scheme| lower.starts_with(scheme))
        || (value.contains('-') && (value == lower || value.ends_with("ed")));
    digits(value).count() > 0 && value.contains(char::is_lowercase) && !is_a_method
}

fn passes_luhn(number: &str) -> bool {
    let weigh =
        |(position, digit): (usize, u32)| if position % 2 == 0 { digit * 2 / 10 + digit * 2 % 10 } else { digit };
    digits(number).enumerate().map(weigh).sum::<u32>() % 10 == 0
}

fn digits(text: &str) -> impl Iterator<Item = u32> {
    text.chars().filter_map(|c| c.to_digit(10))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn personal_data_goes_and_its_look_alikes_stay() {
        assert_eq!(
            redact("Ask a.b@corp.io, +44 20 7946 0958, 4111 1111 1111 1111."),
            "Ask [redacted], [redacted], [redacted]."
        );
        assert_eq!(
            redact("The password is Tr0ub4dor. Use --token Xk9mP2vL8qR4zT7wQ or li@163.com, 415-555-2671"),
            "The password is [redacted]. Use --token [redacted] or [redacted], [redacted]"
        );
        for said in [
            "The staging password is Tr0ub4dor-x9.",
            "The password for staging is Tr0ub4dor.",
            "DB_PASSWORD=hunter2024",
            "postgres://admin:Summer2024@db/app",
            "The API key is 9f86d081884c7d659a2feaa0c55ad015",
        ] {
            assert_eq!(categories(said).len(), 1, "{said}");
        }
        let named =
            "DB_PASSWORD=$db_pass1, postgres://app:${PASS1}@db, the cache key is 9f86d081884c7d659a2feaa0c55ad015";
        assert_eq!(redact(named), named);
        let methods =
            "Every password is PBKDF2-hashed. The password for each tenant is base64 text; hash_password = argon2id";
        assert_eq!(redact(methods), methods);
        let harmless =
            "ssh deploy@prod.acme.io, worker@main.service; the password is argon2id-hashed, the key is DB_KEY_2";
        assert_eq!(redact(harmless), harmless);
        assert_eq!(categories("git@host.org:a/b on 2026-11-02 +0100, logo@2x.png, id 4111111111111112"), [""; 0]);
    }
}
