//! What memory never holds: credentials, and personal data that has a known shape.

use std::sync::LazyLock;

use regex::Regex;

use crate::secret;
use crate::text::pattern;

type Check = fn(&str) -> bool;

const PERSONAL: [(&str, &str, Check); 4] = [
    ("an e-mail address", r"[\w.+-]+@(?:[a-zA-Z0-9-]+\.)+[a-zA-Z]{2,}\b(?::\S)?", is_a_persons),
    ("a phone number", r"\+\d{1,3}[ .-]?\(?\d{2,4}\)?(?:[ .-]?\d{2,4}){2,4}\b|\(\d{3}\) ?\d{3}-\d{4}\b", |number| {
        digits(number).count() >= 10
    }),
    ("a social security number", r"\b\d{3}-\d{2}-\d{4}\b", |_| true),
    ("a card number", r"\b[3-6]\d{3}(?:[ -]?\d{4}){3}\b", passes_luhn),
];

static COMPILED: LazyLock<[Regex; 4]> =
    LazyLock::new(|| PERSONAL.map(|(_, source, _)| pattern(&format!("(?-u){}", source.replace(r"\S", "[!-~]")))));

pub fn categories(text: &str) -> Vec<&'static str> {
    let personal = PERSONAL
        .iter()
        .zip(COMPILED.iter())
        .filter(|((.., check), regex)| regex.find_iter(text).any(|found| check(found.as_str())));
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
        regex
            .replace_all(
                &text,
                |found: &regex::Captures| if check(&found[0]) { "[redacted]".to_owned() } else { found[0].to_owned() },
            )
            .into_owned()
    })
}

/// Not `git@host.org:repo`, a machine's sender, or `logo@2x.png`.
fn is_a_persons(address: &str) -> bool {
    let (name, host) = address.split_once('@').unwrap_or_default();
    !host.contains(':')
        && !host.starts_with(|c: char| c.is_ascii_digit())
        && !["git", "noreply", "no-reply", "user", "root"].contains(&name)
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
        assert_eq!(categories("git@host.org:a/b on 2026-11-02 +0100, logo@2x.png, id 4111111111111112"), [""; 0]);
    }
}
