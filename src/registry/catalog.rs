//! A registry's `registry.json`, resolved to the text of every package. Only Markdown and workflows are ever taken.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::names;
use super::source::RegistrySource;
use crate::config::STRICT_SLOP_MARK;
use crate::memory::library::WORKFLOW_NOTE;
use crate::plan::workflow::{WORKFLOW_FILE, Workflow};
use crate::sys::error::{Error, Kind, Result};
use crate::text;

const VERSION: u32 = 1;
const MANIFEST: &str = "registry.json";

#[derive(Default, Serialize, Deserialize)]
pub struct Catalog {
    pub commit: Option<String>,
    pub packages: BTreeMap<String, SkillPack>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SkillPack {
    pub description: String,
    pub commit: Option<String>,
    /// As they go into the project.
    pub files: BTreeMap<PathBuf, String>,
    /// The packages that come with it.
    pub members: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Definition {
    name: Option<String>,
    description: String,
    path: Option<String>,
    git_url: Option<String>,
    git_ref: Option<String>,
    packages: Vec<String>,
    slop: Option<String>,
}

fn fault(cause: impl std::fmt::Display) -> Error {
    Error::new(Kind::Config, format!("{MANIFEST}: {cause}"), "correct the registry")
}

/// An object by name, or a list whose items have names. A bare string is a path, and a bare list a bundle.
fn definitions(section: &Value) -> Result<Vec<(String, Definition)>> {
    let entries: Vec<_> = match section {
        Value::Null => Vec::new(),
        Value::Object(named) => named.iter().map(|(name, value)| (Some(name.clone()), value)).collect(),
        Value::Array(items) => items.iter().map(|value| (None, value)).collect(),
        _ => return Err(fault("`packages` and `workflows` are objects")),
    };
    let read = |(name, value): (Option<String>, &Value)| {
        let definition = match value {
            Value::String(path) => Ok(Definition { path: Some(path.clone()), ..Definition::default() }),
            Value::Array(_) => {
                Deserialize::deserialize(value).map(|packages| Definition { packages, ..Definition::default() })
            }
            _ => Definition::deserialize(value),
        };
        let definition = definition.map_err(fault)?;
        Ok((names::name(&name.or(definition.name.clone()).unwrap_or_default())?, definition))
    };
    entries.into_iter().map(read).collect()
}

impl Catalog {
    /// Packages in other repositories are fetched into `cache`.
    pub fn read(source: &RegistrySource, cache: &Path, is_local: bool) -> Result<Self> {
        let manifest: Value = serde_json::from_str(&source.file(MANIFEST.as_ref())?).map_err(fault)?;
        let version =
            manifest["version"].to_string().trim_matches('"').split('.').next().and_then(|major| major.parse().ok());
        match version.ok_or_else(|| fault("it has no `version`"))? {
            found if found > VERSION => return Err(Error::newer_format(MANIFEST, found, VERSION)),
            _ => {}
        }
        let mut packages = BTreeMap::new();
        for (name, definition) in definitions(&manifest["packages"])? {
            let package = package(&definition, source, cache, is_local);
            packages.insert(
                name.clone(),
                package.map_err(|cause| Error { message: format!("@{name}: {cause}"), ..cause })?,
            );
        }
        for (name, definition) in definitions(&manifest["workflows"])? {
            let path = names::path(&definition.path.unwrap_or_default())?;
            let text = source.file(&path)?;
            let description = Workflow::parse(&text, &path.display().to_string())?.description();
            let package = packages.entry(name).or_insert_with(|| SkillPack {
                description: description.clone(),
                commit: source.commit(),
                ..SkillPack::default()
            });
            package.files.extend([(WORKFLOW_FILE.into(), text), (WORKFLOW_NOTE.into(), description + "\n")]);
        }
        Ok(Self { commit: source.commit(), packages })
    }
}

fn package(definition: &Definition, registry: &RegistrySource, cache: &Path, is_local: bool) -> Result<SkillPack> {
    let members = definition.packages.iter().map(|member| names::name(member)).collect::<Result<Vec<_>>>()?;
    let path = names::path(definition.path.as_deref().unwrap_or_default())?;
    let fetched = definition
        .git_url
        .as_deref()
        .map(|url| RegistrySource::fetch(cache, names::url(url, is_local)?, definition.git_ref.as_deref()))
        .transpose()?;
    let source = fetched.as_ref().unwrap_or(registry);
    let mut files = BTreeMap::new();
    if fetched.is_some() || definition.path.is_some() {
        for (file, text) in
            source.read(&path, |file| file.extension().is_some_and(|end| end == "md" || end == "mdc"))?
        {
            let inside = file.strip_prefix(&path).ok().filter(|inside| inside.file_name().is_some());
            files.insert(inside.unwrap_or("SKILL.md".as_ref()).to_owned(), text);
        }
    }
    if files.is_empty() && (members.is_empty() || definition.path.is_some()) {
        return Err(fault("it needs a `path` or a `git_url` with Markdown files, or a list of `packages`"));
    }
    // With no skill and no rule nothing would be routed, so its pages count as rules.
    if !files.keys().any(|file| file.ends_with("SKILL.md") || file.starts_with("rules")) {
        files = files.into_iter().map(|(file, text)| (Path::new("rules").join(file), text)).collect();
    }
    if definition.slop.as_deref() == Some("strict") {
        files.insert(STRICT_SLOP_MARK.into(), "While this file is here, the comment rules are strict.\n".into());
    }
    Ok(SkillPack {
        description: text::clip(&text::one_line(&definition.description), 300),
        commit: source.commit(),
        files,
        members,
    })
}
