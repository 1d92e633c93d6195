//! One fact: a bullet with tags. Tags that the tool does not know are kept.

use std::collections::BTreeSet;
use std::fmt;

use jiff::civil::Date;

use super::doubt::STALE_TAG;
use super::terms;
use crate::text;

const KNOWN_TAGS: &[&str] = &[
    "refs",
    "last_referenced",
    "last_verified",
    "archived",
    "added",
    "id",
    "topic",
    "path",
    "pin",
    "supersedes",
    "near",
    "beside",
    STALE_TAG,
];
const KINDS: &str =
    "constraint decision vocabulary rejected-alternative open-question recent-change superseded recipe trap";
const REJECTED: &str = "Rejected alternative: ";
pub const DATE_TAGS: [&str; 4] = ["last_referenced", "last_verified", "archived", "added"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum, serde::Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    Hot,
    Warm,
    Cold,
    Archived,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Item {
    pub tier: Tier,
    pub kind: Option<String>,
    pub tags: Vec<(String, String)>,
    pub text: String,
}

#[derive(PartialEq, Eq, Hash)]
pub struct Statement {
    text: String,
    topics: BTreeSet<String>,
    paths: BTreeSet<String>,
    own_kind: Option<String>,
    caveat: Option<&'static str>,
}

pub fn today() -> Date {
    jiff::Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::UTC).date()
}

impl Item {
    /// `line` is what follows the bullet.
    pub fn parse(line: &str, tier: Tier) -> Self {
        let mut kind = None;
        let mut tags = Vec::new();
        let mut rest = line.trim();
        while let Some((inside, after)) = rest.trim_start().strip_prefix('[').and_then(|tag| tag.split_once(']')) {
            let is_word =
                |word: &str| word.len() > 1 && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_ ".contains(c));
            let (key, value) = inside.split_once(':').map_or((inside, None), |(key, value)| (key, Some(value)));
            let key = key.trim().to_lowercase();
            // After a space, a bracket is more likely the start of the text.
            let is_attached = rest.starts_with('[') || KNOWN_TAGS.contains(&key.as_str());
            match value {
                _ if !is_word(&key) || after.starts_with('(') || inside.contains('[') => break,
                Some(value) if is_attached => tags.push((key, unescape(value.trim()))),
                None if kind.is_none() && is_attached => kind = Some(key),
                _ => break,
            }
            rest = after;
        }
        let text = text::one_line(rest);
        Self {
            tier,
            kind,
            tags,
            text: text.strip_prefix("\\[").map_or_else(|| text.clone(), |rest| format!("[{rest}")),
        }
    }

    /// Without an `id` tag it comes from the text, and so lasts until that is edited.
    pub fn id(&self) -> String {
        self.tag("id").map_or_else(|| Self::id_for(&self.text), str::to_owned)
    }

    pub fn id_for(text: &str) -> String {
        format!("m-{}", &text::digest(text)[..8])
    }

    /// Names a forgotten fact without telling it. Another fact may take over its id.
    pub fn fingerprint(&self) -> String {
        text::digest(format!("{}\n{}", self.id(), self.text))[..12].to_owned()
    }

    pub fn tag(&self, key: &str) -> Option<&str> {
        self.tags.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    pub fn all(&self, key: &str) -> Vec<String> {
        self.tags.iter().filter(|(name, _)| name == key).map(|(_, value)| value.clone()).collect()
    }

    pub fn set(&mut self, key: &str, value: impl ToString) {
        match self.tags.iter_mut().find(|(name, _)| name == key) {
            Some((_, old)) => *old = value.to_string(),
            None => self.tags.push((key.to_owned(), value.to_string())),
        }
    }

    pub fn date(&self, key: &str) -> Option<Date> {
        self.tag(key)?.parse().ok()
    }

    pub fn days_since(&self, key: &str) -> Option<i32> {
        self.date(key).map(|date| (today() - date).get_days())
    }

    pub fn refs(&self) -> u32 {
        self.tag("refs").and_then(|refs| refs.parse().ok()).unwrap_or(0)
    }

    pub fn topic(&self) -> &str {
        self.tag("topic").or(self.kind.as_deref()).unwrap_or_default()
    }

    /// A kind such as `[Windows]`, which says where the fact holds.
    pub fn own_kind(&self) -> Option<&str> {
        self.kind.as_deref().filter(|kind| !KINDS.split(' ').any(|known| known == *kind))
    }

    /// What it is about, as far as its text does not say so.
    pub fn label(&self) -> String {
        let text = self.text.to_lowercase();
        let names = self.own_kind().map(str::to_owned).into_iter().chain(self.all("topic"));
        text::join(names.filter(|name| !text.contains(terms::stem(&name.to_lowercase()))))
    }

    /// What must be said before its text, which alone would read as advice.
    pub fn caveat(&self) -> Option<&'static str> {
        let is_a_ban = || {
            let text = self.text.to_lowercase();
            ["do not ", "don't ", "don’t ", "never ", "avoid "].iter().any(|start| text.starts_with(start))
        };
        match self.kind.as_deref()? {
            "rejected-alternative" if !is_a_ban() => Some(REJECTED),
            "open-question" => Some("Open question: "),
            _ => None,
        }
    }

    /// When it was last stored, or else checked.
    pub fn stated(&self) -> Option<Date> {
        self.date("added").or(self.date("last_verified"))
    }

    /// Equal for exact repeats. A kind counts only where it changes what the text means.
    pub fn statement(&self) -> Statement {
        Statement {
            text: self.text.clone(),
            topics: self.all("topic").iter().map(|topic| topic.to_lowercase()).collect(),
            paths: self.all("path").into_iter().collect(),
            own_kind: self.own_kind().map(str::to_owned),
            caveat: self.caveat(),
        }
    }

    /// Adds a tag that may have several values.
    pub fn add_tag(&mut self, key: &str, value: &str) {
        let tag = (key.to_owned(), value.to_owned());
        if !self.tags.contains(&tag) {
            self.tags.push(tag);
        }
    }

    pub fn remove_tag(&mut self, key: &str, value: &str) {
        self.tags.retain(|(name, old)| name != key || old != value);
    }

    /// Whether it records what the project has settled.
    pub fn is_decision(&self) -> bool {
        matches!(self.kind.as_deref(), Some("decision" | "constraint" | "rejected-alternative")) || self.is_pinned()
    }

    /// A line for a prompt or a report, with nothing private in it.
    pub fn cited(&self) -> String {
        let label = Some(self.label()).filter(|label| !label.is_empty()).map(|label| label + ": ").unwrap_or_default();
        super::private::redact(&format!(
            "- {} [{}] {label}{}",
            self.id(),
            self.kind.as_deref().unwrap_or("fact"),
            self.text
        ))
    }

    pub fn is_pinned(&self) -> bool {
        self.tag("pin").is_some_and(|pin| !["false", "no"].contains(&pin.to_lowercase().as_str()))
    }

    pub fn is_live(&self) -> bool {
        self.tier != Tier::Archived && self.kind.as_deref() != Some("superseded")
    }

    /// It influenced some work.
    pub fn cite(&mut self, day: Date) {
        self.set("refs", self.refs().saturating_add(1));
        self.set("last_referenced", self.date("last_referenced").map_or(day, |last| last.max(day)));
    }

    /// It was checked against the code, the tests or the user.
    pub fn confirm(&mut self) {
        self.set("last_verified", today());
        self.tags.retain(|(key, _)| key != STALE_TAG);
        if self.tier == Tier::Cold {
            self.tier = Tier::Warm;
        }
        self.tags.retain(|(key, value)| key != "added" || *value != today().to_string());
    }

    /// It counts as stored today, which unlike a confirmation does not lift it to Hot.
    pub fn renew(&mut self) {
        self.confirm();
        self.set("added", today());
    }

    pub fn archive(&mut self) {
        self.tier = Tier::Archived;
        self.kind = Some("superseded".into());
        self.tags.retain(|(key, _)| !["pin", "last_referenced"].contains(&key.as_str()));
        self.set("archived", today());
    }

    /// Takes over the use, dates, links and pin of an exact repeat. After a merge both count the same citations.
    pub fn absorb(&mut self, other: &Self) {
        if other.refs() > self.refs() {
            self.set("refs", other.refs());
        }
        for key in ["last_referenced", "last_verified", "added"] {
            if let Some(date) = self.date(key).max(other.date(key)) {
                self.set(key, date);
            }
        }
        for (key, value) in other.tags.iter().filter(|(key, _)| key != "id") {
            if ["supersedes", "near", "beside"].contains(&key.as_str()) || self.tag(key).is_none() {
                self.add_tag(key, value);
            }
        }
        if other.kind.is_some() && matches!(self.kind.as_deref(), None | Some("decision")) {
            self.kind.clone_from(&other.kind);
        }
        self.tier = self.tier.min(other.tier);
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut tags: String = self.kind.iter().map(|kind| format!("[{kind}]")).collect();
        tags.extend(self.tags.iter().map(|(key, value)| format!("[{key}:{}]", escape(value))));
        let guard = if self.text.starts_with('[') { "\\" } else { "" };
        write!(f, "- {tags}{}{guard}{}", if tags.is_empty() { "" } else { " " }, self.text)
    }
}

fn escape(value: &str) -> String {
    value.replace('[', "%5B").replace(']', "%5D")
}

fn unescape(value: &str) -> String {
    value.replace("%5B", "[").replace("%5D", "]")
}
