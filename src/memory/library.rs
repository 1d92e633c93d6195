//! All that can be routed, in one shape, and the project's skills and rules read into it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Item, Tier, private};
use crate::config::PACKAGES_FOLDER;
use crate::model::Scope;
use crate::plan::yaml;
use crate::sys::error::Kind as ErrorKind;
use crate::sys::files;
use crate::text;

const SKILL_FOLDERS: &[&str] = &[".dual-brain/skills", PACKAGES_FOLDER, ".agents/skills", ".claude/skills"];
/// Skills that teach the outer loop, and are nothing for a worker.
pub const OWN_SKILL_PREFIX: &str = "git-dual-";
/// In the user's state: the descriptions of the synced registries' workflows, by name.
pub const SYNCED_WORKFLOWS: &str = "registry/workflows.json";
/// In an added package: the description of its workflow.
pub const WORKFLOW_NOTE: &str = "workflow.txt";
/// Stands between a description and its body, or a recipe's tasks. No passage spans it, since each would blur the other.
pub(super) const BREAK: &str = "\n\u{c}\n";
const RULE_FOLDERS: &[&str] = &[".dual-brain/rules", ".cursor/rules"];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Fact,
    Rule,
    Skill,
    Recipe,
    Trap,
}

#[derive(Debug, Clone, Default)]
pub struct ContextItem {
    pub id: String,
    pub kind: Kind,
    pub topic: String,
    /// It goes before the text, which may hold only there.
    pub label: String,
    /// See [`Item::caveat`].
    pub caveat: &'static str,
    /// What an agent is shown.
    pub text: String,
    /// What a task is matched with.
    pub searched: String,
    /// The file that has the rest.
    pub file: Option<PathBuf>,
    pub paths: Scope,
    pub tier: Option<Tier>,
    /// It applies to every task.
    pub pinned: bool,
    /// Where it is relevant, it must be applied.
    pub proven: bool,
    pub is_global: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FrontMatter {
    name: Option<String>,
    description: Option<String>,
    #[serde(alias = "paths", deserialize_with = "yaml::list")]
    globs: Vec<String>,
    #[serde(alias = "alwaysApply")]
    pin: bool,
}

impl ContextItem {
    pub fn of(item: &Item, is_global: bool) -> Self {
        let text = private::redact(&item.text);
        let topic = private::redact(item.topic());
        let names =
            private::redact(&text::join(item.own_kind().map(str::to_owned).into_iter().chain(item.all("topic"))));
        Self {
            id: item.id(),
            kind: if item.kind.as_deref() == Some("trap") { Kind::Trap } else { Kind::Fact },
            searched: if names.is_empty() { text.clone() } else { format!("{names}: {text}") },
            label: private::redact(&item.label()),
            caveat: item.caveat().unwrap_or_default(),
            paths: Scope::try_from(item.all("path")).unwrap_or_default(),
            tier: Some(if item.is_live() { item.tier } else { Tier::Archived }),
            pinned: item.is_pinned(),
            topic,
            text,
            is_global,
            ..Self::default()
        }
    }
}

/// The skills and rules that the project has, in the order of their folders.
pub fn sources(home: &Path) -> Vec<(Kind, PathBuf)> {
    let below = |folder: &&str| files::children(&home.join(folder));
    let is_ours =
        |folder: &PathBuf| folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(OWN_SKILL_PREFIX));
    let skills = SKILL_FOLDERS
        .iter()
        .flat_map(below)
        .filter(|folder| !is_ours(folder))
        .flat_map(|folder| files::files_below(&folder.join("")))
        .filter(|file| file.ends_with("SKILL.md"));
    let packaged = below(&PACKAGES_FOLDER).into_iter().map(|package| package.join("rules"));
    let rules = RULE_FOLDERS
        .iter()
        .map(|folder| home.join(folder))
        .chain(packaged)
        .flat_map(|folder| files::files_below(&folder));
    let rules = rules.filter(|file| file.extension().is_some_and(|extension| extension == "md" || extension == "mdc"));
    skills.map(|file| (Kind::Skill, file)).chain(rules.map(|file| (Kind::Rule, file))).collect()
}

/// The workflows of the synced registries and of the project's packages, as recipes.
pub fn workflows(home: &Path) -> Vec<ContextItem> {
    let synced = files::state_home().and_then(|state| std::fs::read(state.join(SYNCED_WORKFLOWS)).ok());
    let mut described: BTreeMap<String, String> =
        synced.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
    for package in files::children(&home.join(PACKAGES_FOLDER)) {
        let name = package.file_name().unwrap_or_default().to_string_lossy().replace('+', "/");
        let file = package.join(WORKFLOW_NOTE);
        if !files::leaves_checkout(&file) {
            described.extend(std::fs::read_to_string(file).map(|note| (name, note)));
        }
    }
    let recipe = |(name, description): (String, String)| {
        let description = private::redact(&text::one_line(&description));
        ContextItem {
            id: format!("workflow:@{name}"),
            kind: Kind::Recipe,
            text: format!("{description} `git dual plan --workflow @{name}` makes the packages."),
            searched: format!("{name}: {description}"),
            topic: format!("@{name}"),
            ..ContextItem::default()
        }
    };
    described.into_iter().map(recipe).collect()
}

/// Of two with one name, the first folder's counts, but no package hides another's. A file that cannot be read goes to `warn`.
pub fn read(home: &Path, warn: &dyn Fn(&str)) -> Vec<ContextItem> {
    let mut pieces = Vec::new();
    let mut packages_by_id = BTreeMap::new();
    for (kind, file) in sources(home) {
        let inside = file.strip_prefix(home.join(PACKAGES_FOLDER)).ok();
        let package = inside.and_then(|inside| Some(inside.iter().next()?.to_string_lossy().into_owned()));
        if files::leaves_checkout(&file) {
            warn(&format!("{} is not read, since a link leads from there out of the repository", file.display()));
            continue;
        }
        let source = files::read_text(&file, files::MIB, ErrorKind::Config).inspect_err(|err| warn(&err.message));
        let Some(mut piece) = source.ok().flatten().and_then(|source| piece(kind, file, &private::redact(&source)))
        else {
            continue;
        };
        if let (Some(Some(first)), Some(own)) = (packages_by_id.get(&piece.id), &package)
            && first != own
        {
            piece.id = piece.id.replacen(':', &format!(":{own}/"), 1);
        }
        if let Entry::Vacant(free) = packages_by_id.entry(piece.id.clone()) {
            free.insert(package);
            pieces.push(piece);
        }
    }
    pieces
}

fn piece(kind: Kind, file: PathBuf, source: &str) -> Option<ContextItem> {
    let (front, body) =
        source.trim_start().strip_prefix("---\n").and_then(|rest| rest.split_once("\n---")).unwrap_or(("", source));
    // Cursor writes `globs: *.ts` without quotes, and people write colons in descriptions. Neither is YAML.
    let requote = |line: &str| match line.split_once(": ") {
        Some((key @ ("globs" | "description"), value)) => format!("{key}: {}\n", yaml::inline(&value.trim())),
        _ => format!("{line}\n"),
    };
    let parse = |front: &str| yaml::parse::<FrontMatter>(front, "", 0).ok();
    let front = parse(front).or_else(|| parse(&front.lines().map(requote).collect::<String>())).unwrap_or_default();
    let is_the_top = |folder: &&Path| RULE_FOLDERS.iter().chain([&PACKAGES_FOLDER]).any(|top| folder.ends_with(top));
    let own_name = match file.ancestors().find(is_the_top) {
        Some(top) if kind == Kind::Rule => file.strip_prefix(top).ok()?.with_extension(""),
        _ => file.parent()?.file_name()?.into(),
    };
    let topic = text::one_line(&front.name.unwrap_or_else(|| own_name.to_string_lossy().replace("/rules/", "/")));
    let description = front.description.unwrap_or_default();
    let body = body.trim();
    let shown = if (kind == Kind::Skill && !description.is_empty()) || body.is_empty() { &description } else { body };
    // A pattern with no folder means any folder.
    let anywhere = |glob: String| if glob.contains('/') { glob } else { format!("**/{glob}") };
    let globs: Vec<_> = front.globs.iter().flat_map(|list| crate::plan::split_at_commas(list)).map(anywhere).collect();
    (!shown.is_empty()).then(|| ContextItem {
        id: format!("{}:{topic}", if kind == Kind::Skill { "skill" } else { "rule" }),
        kind,
        text: text::one_line(shown),
        searched: format!("{topic}: {description}{BREAK}{}", if body == description { "" } else { body }),
        topic,
        file: Some(file),
        paths: Scope::try_from(globs).unwrap_or_default(),
        pinned: front.pin,
        ..ContextItem::default()
    })
}
