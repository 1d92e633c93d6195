//! `MEMORY.md`, as people type it. Saving rewrites only the items that changed; every other byte stays.

use std::path::Path;

use super::{Item, Tier, private};
use crate::sys::error::{Error, IoContext, Kind, Result};
use crate::sys::files;
use crate::text::markdown::{self, LineKind, loose_list_item};

pub const MEMORY_FILE: &str = ".dual-brain/MEMORY.md";
const LIMIT: u64 = 32 * files::MIB;
const BOM: &[u8] = b"\xef\xbb\xbf";

const TIERS: [(Tier, &str); 4] = [
    (Tier::Hot, "Hot Memory"),
    (Tier::Warm, "Warm Memory"),
    (Tier::Cold, "Cold Memory"),
    (Tier::Archived, "Archived Decisions"),
];
/// A word of an older file's section, and the kind of its items.
const OLDER: &[(&str, &str)] = &[
    ("superseded", "superseded"),
    ("obsolete decision", "superseded"),
    ("deprecated decision", "superseded"),
    ("constraint", "constraint"),
    ("rejected", "rejected-alternative"),
    ("decision", "decision"),
    ("vocabulary", "vocabulary"),
    ("glossary", "vocabulary"),
    ("lexicon", "vocabulary"),
    ("question", "open-question"),
    ("changes", "recent-change"),
];

#[derive(Debug, Clone, Default)]
pub struct Document {
    has_bom: bool,
    blocks: Vec<Block>,
}

/// One line, or one item with the lines that go on with it.
#[derive(Debug, Clone)]
struct Block {
    raw: Vec<u8>,
    line: usize,
    section: Section,
    is_heading: bool,
    /// It is a subheading or stands below one, where an item from elsewhere would take on that topic.
    has_topic: bool,
    /// As it is now, and as it was read.
    item: Option<(Item, Item)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Section {
    Tier(Tier),
    Older(Option<&'static str>),
    Other,
}

/// A line on its way out: its section, whether it is a heading, and its bytes.
type Line = (Section, bool, Vec<u8>);

impl Document {
    /// A missing file is an empty one.
    pub fn read(path: &Path) -> Result<Self> {
        let Ok(data) = path.metadata() else { return Ok(Self::default()) };
        if !data.is_file() || data.len() > LIMIT {
            return Err(Error::new(
                Kind::Config,
                format!("{} is not a file of at most 32 MiB", path.display()),
                "move it away, or shorten it",
            ));
        }
        let bytes = std::fs::read(path).at("read", path)?;
        Ok(match bytes[..] {
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [_, 0, ..] | [0, ..] => Self::parse(
                files::read_text_from(&bytes[..], &path.display().to_string(), LIMIT, Kind::Config)?.as_bytes(),
            ),
            _ => Self::parse(&bytes),
        })
    }

    pub fn parse(bytes: &[u8]) -> Self {
        let body = bytes.strip_prefix(BOM).unwrap_or(bytes);
        let end = if body.contains(&b'\n') { b'\n' } else { b'\r' };
        let raw_lines: Vec<_> = body.split_inclusive(|byte| *byte == end).collect();
        let decoded: Vec<_> = raw_lines.iter().map(|raw| String::from_utf8_lossy(raw)).collect();
        let lines: Vec<&str> = decoded.iter().map(AsRef::as_ref).collect();
        // A fence or a comment that is never closed would hide every fact after it.
        let kinds = markdown::closed_fences_and_comments(&lines);
        let has_tiers = lines.iter().any(|line| matches!(heading(line, true), Some((_, Section::Tier(_)))));
        let untitled = if has_tiers { Section::Other } else { Section::Older(None) };
        let mut blocks = Vec::<Block>::new();
        let mut section = untitled;
        let mut depth = usize::MAX;
        // The heading that says what the items below it are about, since they may leave it.
        let mut topic: Option<String> = None;
        for (index, (raw, line)) in raw_lines.into_iter().zip(lines).enumerate() {
            let trimmed = line.trim();
            let mut block = Block {
                raw: raw.to_vec(),
                line: index + 1,
                section,
                is_heading: false,
                has_topic: topic.is_some(),
                item: None,
            };
            if kinds[index] != LineKind::Text {
                blocks.push(block);
                continue;
            }
            if let Some((level, found)) =
                heading(line, has_tiers).filter(|(level, found)| *level <= depth || matches!(found, Section::Tier(_)))
            {
                if found == Section::Other {
                    section = untitled;
                    depth = usize::MAX;
                } else {
                    section = found;
                    depth = level;
                }
                block.section = found;
                block.is_heading = true;
                topic = (found == Section::Older(None)).then(|| title_of(trimmed));
            } else if heading(line, has_tiers).is_some() {
                topic = Some(title_of(trimmed));
            } else if let Some(Block { raw: whole, item: Some((now, read)), .. }) =
                blocks.last_mut().filter(|last| goes_on_with(&last.raw, line))
            {
                whole.extend(raw);
                let is_open =
                    loose_list_item(trimmed).is_none() || now.text.ends_with(|c: char| c.is_ascii_punctuation());
                let joint = if is_open { " " } else { "; " };
                now.text = crate::text::one_line(&format!(
                    "{}{joint}{}",
                    now.text,
                    loose_list_item(trimmed).unwrap_or(trimmed)
                ));
                read.text.clone_from(&now.text);
                continue;
            } else if let Some(item) = item_in(section, trimmed, topic.as_deref()) {
                block.item = Some((item.clone(), item));
            }
            blocks.push(Block { has_topic: topic.is_some(), ..block });
        }
        Self { has_bom: bytes.starts_with(BOM), blocks }
    }

    /// The file as it was read, in UTF-8.
    pub fn unmoved(&self) -> Vec<u8> {
        let lines = self.blocks.iter().flat_map(|block| &block.raw);
        let start = if self.has_bom { BOM } else { b"" };
        start.iter().chain(lines).copied().collect()
    }

    /// The line of the first conflict marker.
    pub fn conflict(&self) -> Option<usize> {
        let is_marker = |block: &&Block| block.raw.starts_with(b"<<<<<<<") || block.raw.starts_with(b">>>>>>>");
        self.blocks.iter().find(is_marker).map(|block| block.line)
    }

    /// Whether saving moves items out of an older file's sections.
    pub fn is_older(&self) -> bool {
        self.blocks
            .iter()
            .any(|block| block.line > 0 && block.item.is_some() && matches!(block.section, Section::Older(_)))
    }

    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.numbered_items().map(|(_, item)| item)
    }

    pub fn numbered_items(&self) -> impl Iterator<Item = (usize, &Item)> {
        self.blocks.iter().filter_map(|block| Some((block.line, &block.item.as_ref()?.0)))
    }

    pub fn items_mut(&mut self) -> impl Iterator<Item = &mut Item> {
        self.blocks.iter_mut().filter_map(|block| Some(&mut block.item.as_mut()?.0))
    }

    /// Every line or item as it was read.
    pub fn lines(&self) -> impl Iterator<Item = (usize, String)> {
        self.blocks.iter().map(|block| (block.line, String::from_utf8_lossy(&block.raw).into_owned()))
    }

    pub fn add(&mut self, item: Item) {
        let unread = Item { text: String::new(), ..item.clone() };
        self.blocks.push(Block {
            raw: Vec::new(),
            line: 0,
            section: Section::Older(None),
            is_heading: false,
            has_topic: false,
            item: Some((item, unread)),
        });
    }

    /// `keep` gets each item's position among [`Self::items`].
    pub fn retain(&mut self, keep: impl Fn(usize, &Item) -> bool) {
        let mut positions = 0..;
        self.blocks
            .retain(|block| block.item.as_ref().is_none_or(|(item, _)| keep(positions.next().unwrap_or(0), item)));
    }

    /// Takes secrets and personal data out, and returns their categories.
    pub fn scrub(&mut self) -> Vec<&'static str> {
        let bytes = self.render();
        let found = private::categories(&String::from_utf8_lossy(&bytes));
        if !found.is_empty() {
            *self = Self::parse(&private::redact_bytes(&bytes));
        }
        found
    }

    /// Items go to the section of their tier, which migrates an older file.
    pub fn render(&self) -> Vec<u8> {
        let end: &[u8] =
            if self.blocks.first().is_some_and(|first| first.raw.ends_with(b"\r\n")) { b"\r\n" } else { b"\n" };
        let line = |text: &str| [text.as_bytes(), end].concat();
        let mut kept: Vec<Line> = Vec::new();
        let mut moving = Vec::new();
        for block in &self.blocks {
            let moves =
                |(now, read): &(Item, Item)| now.tier != read.tier || matches!(block.section, Section::Older(_));
            let raw = match &block.item {
                Some(item @ (now, read)) if now != read || moves(item) => {
                    let kept = if now.text == read.text { retagged(&block.raw, now, moves(item)) } else { None };
                    kept.unwrap_or_else(|| line(&now.to_string()))
                }
                _ => block.raw.clone(),
            };
            match block.item.as_ref().filter(|item| moves(item)) {
                Some((now, _)) => moving.push((now.tier, raw)),
                None if block.has_topic && matches!(block.section, Section::Tier(_)) => {
                    kept.push((Section::Other, false, raw))
                }
                None => kept.push((block.section, block.is_heading, raw)),
            }
        }
        if !moving.is_empty() {
            drop_emptied_sections(&mut kept);
            if kept.is_empty() {
                kept.push((Section::Other, true, line("# Project Memory")));
            }
            for (tier, title) in TIERS {
                if !kept.iter().any(|(section, ..)| *section == Section::Tier(tier)) {
                    let gap = kept
                        .last()
                        .filter(|(.., raw)| !raw.trim_ascii().is_empty())
                        .map(|(section, ..)| (*section, false, line("")));
                    kept.extend(gap.into_iter().chain([(Section::Tier(tier), true, line(&format!("## {title}")))]));
                }
                let last = kept
                    .iter()
                    .rposition(|(section, _, raw)| *section == Section::Tier(tier) && !raw.trim_ascii().is_empty())
                    .unwrap_or(0);
                let mut new: Vec<_> = moving.iter().filter(|(to, _)| *to == tier).map(|(_, raw)| raw.clone()).collect();
                if !new.is_empty() && loose_list_item(String::from_utf8_lossy(&kept[last].2).trim()).is_none() {
                    new.insert(0, line(""));
                }
                kept.splice(last + 1..last + 1, new.into_iter().map(|raw| (Section::Tier(tier), false, raw)));
            }
        }
        let mut bytes = if self.has_bom { BOM.to_vec() } else { Vec::new() };
        for (position, (.., raw)) in kept.iter().enumerate() {
            bytes.extend(raw);
            if position + 1 < kept.len() && !raw.ends_with(b"\n") && !raw.ends_with(b"\r") {
                bytes.extend(end);
            }
        }
        bytes
    }
}

/// `raw` with the tags of `item`, and its text as it was typed. One that moves gets a plain bullet.
fn retagged(raw: &[u8], item: &Item, moves: bool) -> Option<Vec<u8>> {
    let whole = String::from_utf8_lossy(raw);
    let first = whole.split(['\n', '\r']).next()?.trim_end();
    let after_bullet = loose_list_item(first.trim_start())?;
    let (lead, rest) = raw.split_at_checked(first.len() - after_bullet.len())?;
    let typed = Item::parse(after_bullet, item.tier);
    let text = rest.splitn(typed.tags.len() + typed.kind.iter().count() + 1, |byte| *byte == b']').last()?;
    let text = text.trim_ascii_start();
    let tags = Item { text: String::new(), ..item.clone() }.to_string();
    let guard: &[u8] = if text.starts_with(b"[") { b"\\" } else { b"" };
    Some([if moves { b"-" } else { lead }, tags.strip_prefix('-')?.as_bytes(), guard, text].concat())
}

fn drop_emptied_sections(lines: &mut Vec<Line>) {
    let is_emptied = |section: &[Line]| {
        matches!(section[0], (Section::Older(_), true, _))
            && section[1..].iter().all(|(.., raw)| raw.trim_ascii().is_empty())
    };
    *lines = lines.chunk_by(|_, next| !next.1).filter(|section| !is_emptied(section)).flatten().cloned().collect();
}

/// Beside the four tiers, a section of an unknown name is someone's prose. In an older file it holds facts.
fn heading(line: &str, has_tiers: bool) -> Option<(usize, Section)> {
    let markdown::Heading { level, title } = markdown::loose_heading(line)?;
    let title = title.to_lowercase();
    let words: Vec<_> = title.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).collect();
    let tier = match words[..] {
        ["archive" | "archived"] | ["archive" | "archived", "decisions" | "memory" | "facts" | "items", ..] => {
            Some(Tier::Archived)
        }
        [name] | [name, "memory", ..] => TIERS[..3]
            .iter()
            .find(|(_, known)| known.to_lowercase().split(' ').next() == Some(name))
            .map(|(tier, _)| *tier),
        _ => None,
    };
    let older = OLDER.iter().find(|(word, _)| words.len() <= 3 && title.contains(word)).map(|(_, kind)| *kind);
    let is_older = level > 1 && (older.is_some() || !has_tiers);
    let section = tier.map_or(if is_older { Section::Older(older) } else { Section::Other }, Section::Tier);
    (tier.is_some() || level > 1 || markdown::heading(line.trim_start()).is_some()).then_some((level, section))
}

fn title_of(heading: &str) -> String {
    crate::text::one_line(heading.trim_matches(['#', ':', ' ']))
}

/// A wrapped line, or an untagged bullet below another, which means little without the one above it.
fn goes_on_with(above: &[u8], line: &str) -> bool {
    let indent = |text: &[u8]| {
        text.iter()
            .map_while(|byte| match byte {
                b' ' => Some(1),
                b'\t' => Some(4),
                _ => None,
            })
            .sum::<usize>()
    };
    match loose_list_item(line.trim()) {
        Some(text) => indent(line.as_bytes()) >= indent(above) + 2 && !text.trim_start().starts_with('['),
        None => indent(line.as_bytes()) > 0 && !line.trim().is_empty() && !line.trim().starts_with('<'),
    }
}

/// Numbered steps under an unknown heading are a procedure, which must stay in one piece.
fn item_in(section: Section, line: &str, topic: Option<&str>) -> Option<Item> {
    let mut item =
        Item::parse(loose_list_item(line)?, if let Section::Tier(tier) = section { tier } else { Tier::Warm });
    if let Section::Older(kind) = section {
        if item.kind.is_none() || kind == Some("superseded") {
            item.kind = kind.map(str::to_owned);
        }
        if item.kind.is_none() && line.starts_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
    }
    if let Some(topic) =
        topic.filter(|topic| section != Section::Other && !topic.is_empty() && item.tag("topic").is_none())
    {
        item.set("topic", topic);
    }
    let words = item.text.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
    let is_fact = section != Section::Other || item.kind.is_some() || !item.tags.is_empty();
    (is_fact && !["", "none", "none yet", "empty"].contains(&words.as_str())).then_some(item)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str =
        "# Project Memory\n\n## Hot Memory\n\n- [decision][refs:3] Dates are UTC.\n\n## Cold Memory\n\n- Old news.\n";
    const LINES: &[&[u8]] = &[
        b"## Hot Memory",
        b"## warm",
        b"# Archive",
        b"## Notes",
        b"### Sub",
        b"",
        b"",
        b"prose \xff",
        b"<!-- a note -->",
        b"- plain",
        b"  goes on",
        b"* [Decision] [refs:2] spaced",
        b"1. [x:y][odd] numbered",
        b"- [refs:3 unclosed",
        b"- [link](to) text",
        b"- \\[a:b] bracket",
        b"```\n- code\n```",
    ];

    fn items(bytes: &[u8]) -> Vec<Item> {
        let mut items: Vec<_> = Document::parse(bytes).items().cloned().collect();
        items.sort_by_key(|item| (item.tier, item.to_string()));
        items
    }

    #[test]
    fn a_hand_typed_file_gives_the_same_items() {
        let sloppy = "\u{feff}Notes first\r\n##HOT MEMORY:\r\n * [Decision] [REFS: 3]  Dates are\r\n   UTC.\r\n### cold\r\n1) Old news.";
        assert_eq!((items(sloppy.as_bytes()), items(CLEAN.as_bytes()).len()), (items(CLEAN.as_bytes()), 2));
    }

    #[test]
    fn an_older_file_counts_as_warm_and_is_migrated() {
        let older =
            "# Memory\n\n## Active Constraints\n- No GPL.\n\n## Architecture Decisions\nSee the wiki.\n- One binary.\n";
        let saved = String::from_utf8(Document::parse(older.as_bytes()).render()).unwrap();
        let warm = "## Warm Memory\n\n- [constraint] No GPL.\n- [decision] One binary.\n";
        assert!(saved.contains(warm) && saved.contains("See the wiki.") && !saved.contains("Active"), "{saved}");
        assert_eq!(items(saved.as_bytes()), items(older.as_bytes()));
    }

    #[test]
    fn facts_keep_their_context_and_nothing_hides_them() {
        let texts = |file: &str| items(file.as_bytes()).iter().map(Item::to_string).collect::<Vec<_>>();
        assert_eq!(
            texts("## Warm\n- Never, in production:\n  - migrate\n  - seed\n"),
            ["- Never, in production: migrate; seed"]
        );
        assert_eq!(
            texts("## Warm\n#12 has more\n- One\n### Archive format\n```\n- Two\n"),
            ["- One", "- [topic:Archive format] Two"]
        );
        assert_eq!(texts("## Warm\n## How we record decisions\n1. Write it down\n"), [""; 0]);
        let older = "# Notes\n- Loose\n## Release\n1. Tag\n## Constraints\n### Android\n- At least 12\n";
        assert_eq!(texts(older), ["- Loose", "- [constraint][topic:Android] At least 12"]);
        let saved = String::from_utf8(Document::parse(older.as_bytes()).render()).unwrap();
        assert!(saved.starts_with("# Notes\n## Release\n1. Tag\n") && texts(&saved) == texts(older), "{saved}");
    }

    #[test]
    fn a_list_in_a_fence_holds_no_facts() {
        for code in ["````\n```\n- a\n```\n````", "```\nsay ``` here\n- a\n```", "````\n- a\n```", "```\n- a\nb```"] {
            let found = items(format!("## Warm\n{code}\n- Fact\n").as_bytes());
            assert_eq!(found.iter().map(Item::to_string).collect::<Vec<_>>(), ["- Fact"], "{code}");
        }
    }

    #[test]
    fn what_stood_under_superseded_does_not_come_back() {
        let older = "## Architecture Decisions\n- UTC\n## Superseded Decisions\n- [decision] Local time\n";
        assert_eq!(items(older.as_bytes()).iter().map(Item::is_live).collect::<Vec<_>>(), [true, false]);
    }

    #[test]
    fn a_new_tag_keeps_the_typed_text_and_a_new_item_stays_out_of_a_subsection() {
        let mut document = Document::parse(b"## Warm\n### iOS\n* Caf\xe9:\n  1. build\n  2. upload\n");
        document.items_mut().for_each(|item| item.set("refs", 1));
        document.add(Item::parse("New", Tier::Warm));
        let expected = b"## Warm\n\n- New\n### iOS\n* [topic:iOS][refs:1] Caf\xe9:\n  1. build\n  2. upload\n";
        assert!(document.render().starts_with(expected), "{}", String::from_utf8_lossy(&document.render()));
    }

    #[test]
    fn parsing_and_saving_loses_nothing() {
        for seed in 0..2000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let end: &[u8] = if random.bool() { b"\n" } else { b"\r\n" };
            let mut lines: Vec<_> = (0..random.usize(..14)).map(|_| LINES[random.usize(..LINES.len())]).collect();
            lines.insert(random.usize(..=lines.len()), b"## Cold Memory");
            let bytes = lines.join(end);
            let mut document = Document::parse(&bytes);
            assert_eq!(document.render(), bytes, "seed {seed}");

            for item in document.items_mut() {
                match random.u8(..4) {
                    0 => item.archive(),
                    1 => item.set("path", "app/[id]/*"),
                    _ => {}
                }
            }
            document.add(Item { tier: Tier::Hot, kind: None, tags: Vec::new(), text: "[refs:1] is text".into() });
            let saved = document.render();
            let mut expected = document.items().cloned().collect::<Vec<_>>();
            expected.sort_by_key(|item| (item.tier, item.to_string()));
            assert_eq!(items(&saved), expected, "seed {seed}: {}", String::from_utf8_lossy(&saved));
            let mut written = saved.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii_end);
            let mut others =
                document.blocks.iter().filter(|block| block.item.is_none()).map(|block| block.raw.trim_ascii_end());
            assert!(others.all(|raw| raw.is_empty() || written.any(|line| line == raw)), "seed {seed}");
        }
    }
}
