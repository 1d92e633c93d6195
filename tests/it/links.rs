//! Every link between the manual's pages leads to a file and a heading, and every page can be reached from the README.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::world::files_below;

#[derive(Default)]
struct Page {
    anchors: BTreeSet<String>,
    /// Those without a scheme. CI has no network to follow the others.
    links: Vec<String>,
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).canonicalize().unwrap()
}

fn manual() -> BTreeMap<PathBuf, Page> {
    let mut files = files_below(&root().join("docs"), "md");
    files.extend(["README.md", "CHANGELOG.md"].map(|name| root().join(name)));
    files.into_iter().map(|file| (file.clone(), parse(&fs::read_to_string(file).unwrap()))).collect()
}

/// As GitHub makes it: punctuation is dropped, and a repeated heading gets a number.
fn anchor(heading: &str, taken: &BTreeSet<String>) -> String {
    let kept = heading.to_lowercase().replace(|letter: char| !letter.is_alphanumeric() && !" -_".contains(letter), "");
    let plain = kept.replace(' ', "-");
    let numbered = (1..).map(|number| format!("{plain}-{number}"));
    std::iter::once(plain.clone()).chain(numbered).find(|anchor| !taken.contains(anchor)).unwrap()
}

fn parse(markdown: &str) -> Page {
    let mut page = Page::default();
    let mut words = String::new();
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::Heading { .. }) => words.clear(),
            Event::Text(text) | Event::Code(text) => words.push_str(&text),
            Event::End(TagEnd::Heading(_)) => {
                page.anchors.insert(anchor(&words, &page.anchors));
            }
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) if !dest_url.contains(':') => {
                page.links.push(dest_url.to_string());
            }
            _ => {}
        }
    }
    page
}

/// The file, unless it is missing, and the anchor.
fn follow<'a>(from: &Path, link: &'a str) -> (Option<PathBuf>, &'a str) {
    let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
    let file = if path.is_empty() { from.to_owned() } else { from.with_file_name(path) };
    (file.canonicalize().ok(), anchor)
}

#[test]
fn no_link_is_broken() {
    let pages = manual();
    let mut broken = Vec::new();
    for (from, page) in &pages {
        for link in &page.links {
            let (file, anchor) = follow(from, link);
            let has_anchor = |file: &PathBuf| pages.get(file).is_some_and(|page| page.anchors.contains(anchor));
            if !file.is_some_and(|file| anchor.is_empty() || has_anchor(&file)) {
                broken.push(format!("{}: {link}", from.strip_prefix(root()).unwrap().display()));
            }
        }
    }
    assert!(broken.is_empty(), "broken links:\n{}", broken.join("\n"));
}

#[test]
fn every_page_can_be_reached_from_the_readme() {
    let mut unreached = manual();
    let mut open = vec![root().join("README.md")];
    while let Some(file) = open.pop() {
        let links = unreached.remove(&file).unwrap_or_default().links;
        open.extend(links.iter().filter_map(|link| follow(&file, link).0));
    }
    assert!(unreached.is_empty(), "no link leads to {:#?}", unreached.keys());
}

#[test]
fn anchors_are_made_as_github_makes_them() {
    let page = parse("# `plan --issue`, and more\n\n## Limits\n\n## Limits\n\n```\n# No heading\n```\n");
    assert_eq!(Vec::from_iter(page.anchors), ["limits", "limits-1", "plan---issue-and-more"]);
}
