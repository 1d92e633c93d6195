//! A spec-kitty mission: one package for each work package, with its own files as the write scope.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::value::{entries, front_matter, has_front_keys, id_of, ids, json_values, prose, words};
use super::{Document, Item, List, is_closed, markdown, name_of};
use crate::model::Id;
use crate::plan::yaml;
use crate::sys::error::Result;
use crate::sys::files;
use crate::text::pattern;

const FORMAT: &str = "spec-kitty";

static ID: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\bWP-?[0-9]+\b"));
static OWNER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^\W*(?:work package\W+)?(WP-?[0-9]+)\b"));

/// Old missions keep a folder for each lane.
fn prompts(mission: &Path) -> Vec<PathBuf> {
    let is_prompt = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.ends_with(".md") && ID.find(&name).is_some_and(|id| id.start() == 0)
    };
    let is_lane = |path: &PathBuf| ["planned", "doing", "for_review", "done"].iter().any(|lane| path.ends_with(lane));
    let within = |path: PathBuf| if is_lane(&path) { files::children(&path) } else { vec![path] };
    files::children(&mission.join("tasks")).into_iter().flat_map(within).filter(is_prompt).collect()
}

/// The mission that a file stands for, or the one work package that it is.
pub fn read_around(document: &Document) -> Result<Option<List>> {
    let path = document.path.as_deref();
    if has_front_keys(&document.text, &["work_package_id"]) {
        let mission = path.and_then(|path| path.ancestors().find(|folder| folder.ends_with("tasks"))?.parent());
        let item = item(&front_matter(document, str::to_owned)?, document.place(1))?;
        let whole = mission.map(|mission| read(mission, document.root)).transpose()?.flatten();
        let mut list = whole.unwrap_or_else(|| List::new(FORMAT, &document.name));
        list.items = vec![list.items.into_iter().find(|other| other.id == item.id).unwrap_or(item)];
        return Ok(Some(List { is_excerpt: true, ..list }));
    }
    match path.filter(|path| path.ends_with("tasks.md") || path.ends_with("wps.yaml")).and_then(Path::parent) {
        Some(mission) => read(mission, document.root),
        None => Ok(None),
    }
}

pub fn read(mission: &Path, root: &Path) -> Result<Option<List>> {
    let mut packages = Vec::new();
    for path in prompts(mission) {
        let Some(document) = Document::open(&path, root)? else { continue };
        packages.push((front_matter(&document, str::to_owned)?, document.place(1)));
    }
    if let Some(manifest) = Document::open(&mission.join("wps.yaml"), root)? {
        add_manifest(&mut packages, &manifest)?;
    }
    if packages.is_empty() {
        return Ok(None);
    }
    let overview = Document::open(&mission.join("tasks.md"), root)?;
    let mut declared = overview.as_ref().map(|overview| declared_dependencies(&overview.text)).unwrap_or_default();
    let announced = overview.as_ref().map(announced).unwrap_or_default();
    let companions = overview.map(|overview| overview.companions(&["spec.md", "plan.md"])).unwrap_or_default();
    let lanes = lanes(mission, root)?;
    let mut list = List::new(FORMAT, &name_of(mission, root));
    for (package, place) in packages {
        let mut item = Item { read: companions.clone(), ..item(&package, place)? };
        if package.0["dependencies"].is_null() {
            item.after = declared.remove(&item.id).unwrap_or_default();
        }
        if let Some(lane) = lanes.get(&item.id) {
            item.finished = finished(lane);
        }
        list.items.push(item);
    }
    for (id, place, heading) in announced {
        if !list.items.iter().any(|item| item.id == id) {
            list.unread(place, &heading);
        }
    }
    list.items.sort_by_cached_key(|item| item.id.parse::<Id>().ok());
    Ok(Some(list))
}

/// The id, place and text of each heading of `tasks.md` that names a work package.
fn announced(overview: &Document) -> Vec<(String, String, String)> {
    let headings = (1..).zip(overview.text.lines()).filter(|(_, text)| text.starts_with('#'));
    let named = headings.filter_map(|(line, text)| Some((OWNER.captures(text)?, line, text)));
    named.map(|(found, line, text)| (spelled(&found[1]), overview.place(line), text.to_owned())).collect()
}

/// `wps.yaml` fills in what a prompt's front matter lacks, and may name packages that have no prompt yet.
fn add_manifest(packages: &mut Vec<((Value, String), String)>, manifest: &Document) -> Result<()> {
    let top: Value = yaml::parse_foreign(&manifest.text, &manifest.name, 0)?;
    let id_in = |((front, _), _): &((Value, String), String)| spelled(&prose(&front["work_package_id"]));
    let positions: HashMap<_, _> = packages.iter().map(id_in).zip(0..).collect();
    for (number, entry) in (1..).zip(entries(&top["work_packages"])) {
        let place = format!("{}, entry {number}", manifest.name);
        let id = spelled(&id_of(entry, "id", &place)?);
        let position = positions.get(&id).copied().unwrap_or_else(|| {
            packages.push(((serde_json::json!({ "work_package_id": id }), String::new()), place));
            packages.len() - 1
        });
        if let (Value::Object(front), Value::Object(entry)) = (&mut packages[position].0.0, entry) {
            for (key, value) in entry {
                front.entry(key).or_insert_with(|| value.clone());
            }
        }
    }
    Ok(())
}

fn spelled(id: &str) -> String {
    id.parse::<Id>().map_or_else(|_| id.to_owned(), |id| format!("WP{:02}", id.number()))
}

fn finished(lane: &str) -> Option<String> {
    (is_closed(lane) || lane == "approved").then(|| lane.to_owned())
}

fn item((front, body): &(Value, String), place: String) -> Result<Item> {
    let sections = markdown::sections(body, 2);
    let first_heading = sections.get(1).map(|(heading, _)| heading.clone());
    let titles = [prose(&front["title"]), prose(&front["work_package_title"])].into_iter().chain(first_heading);
    let mut owned = words(&front["owned_files"]);
    let is_bounded = !owned.is_empty() && front["scope"] != "codebase-wide";
    owned
        .extend(words(&front["create_intent"]).into_iter().filter(|path| !words(&front["owned_files"]).contains(path)));
    let mut item = Item {
        id: spelled(&id_of(front, "work_package_id", &place)?),
        title: { titles }.find(|title| !title.is_empty()).unwrap_or_default(),
        place,
        finished: finished(&prose(&front["lane"])),
        after: ids(&front["dependencies"]).iter().map(|id| spelled(id)).collect(),
        scope: is_bounded.then_some(owned),
        ..Item::default()
    };
    for (heading, text) in sections {
        let name = heading.to_lowercase();
        if markdown::is_criteria_heading(&heading) {
            item.criteria.extend(markdown::criteria(&text));
        } else if item.goal.is_empty() && matches!(&*name, "objective" | "objectives" | "goal") {
            item.goal = text;
        } else if name != "activity log" {
            item.note(if heading.is_empty() { "Details" } else { &heading }, &text);
        }
    }
    Ok(item)
}

/// Each package's latest lane in the event log.
fn lanes(mission: &Path, root: &Path) -> Result<HashMap<String, String>> {
    let Some(log) = Document::open(&mission.join("status.events.jsonl"), root)? else { return Ok(HashMap::new()) };
    let mut moves: Vec<_> = json_values(&log)?
        .into_iter()
        .flatten()
        .map(|(_, event)| event)
        .filter(|event| event["to_lane"].is_string())
        .collect();
    moves.sort_by_cached_key(|event| prose(&event["at"]).parse::<jiff::Timestamp>().ok());
    Ok(moves.iter().map(|event| (spelled(&prose(&event["wp_id"])), prose(&event["to_lane"]))).collect())
}

/// What `tasks.md` says of each package's dependencies.
fn declared_dependencies(overview: &str) -> BTreeMap<String, Vec<String>> {
    static CLAUSE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(?:depends on|dependencies)\W*(WP.*)"));
    static ASIDE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\([^)]*\)|[.;]\s.*"));
    let mut declared: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let chapters: HashSet<_> = markdown::sections(overview, 2).into_iter().map(|(heading, _)| heading).collect();
    let mut owner = None;
    for (heading, section) in markdown::sections(overview, 3) {
        if let Some(found) = OWNER.captures(&heading) {
            owner = Some(spelled(&found[1]));
        } else if chapters.contains(&heading) {
            owner = None;
        }
        let Some(owner) = &owner else { continue };
        let mut is_list = heading.eq_ignore_ascii_case("dependencies");
        for line in markdown::criteria(&section) {
            if line.starts_with('#') {
                is_list = line.to_lowercase().ends_with(" dependencies");
            }
            let clause = CLAUSE.captures(&line).and_then(|found| found.get(1)).map(|ids| ids.as_str());
            let clause = clause.or_else(|| (is_list && OWNER.is_match(&line)).then_some(&*line)).unwrap_or_default();
            let clause = ASIDE.replace_all(clause, "");
            declared.entry(owner.clone()).or_default().extend(ID.find_iter(&clause).map(|id| spelled(id.as_str())));
        }
    }
    declared
}
