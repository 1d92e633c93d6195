//! The tools: one table gives both their schemas and the check of their arguments.

use std::path::{Path, PathBuf};

use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use serde_json::{Value, json};

use super::file_tools::FileTools;
use super::jobs;
use crate::daemon::{Answer, DaemonRequest, Memory};
use crate::git::checkout_around;
use crate::memory::routing::DEFAULT_BUDGET;
use crate::model::Scope;
use crate::sys::error::{Error, Kind, Result};
use crate::sys::files;
use crate::text;

const MOST_OPEN_FILES: usize = 50;

#[derive(Clone, Copy)]
enum Type {
    Text,
    Number,
    Switch,
    Texts,
}

/// A name, a type and a description.
type Parameter = (&'static str, Type, &'static str);

struct Definition {
    name: &'static str,
    about: &'static str,
    only_reads: bool,
    required: &'static [Parameter],
    optional: &'static [Parameter],
}

const CWD: Parameter = ("cwd", Type::Text, "A folder in the repository; the default is where the server was started");
const MAX_TOKENS: Parameter = ("max_tokens", Type::Number, "The most tokens to return");
const FILE: Parameter = ("path", Type::Text, "A file in the repository");
const LINES: Parameter = ("lines", Type::Number, "How many lines; the default is 50");
const LOG_ID: Parameter = ("log_id", Type::Text, "The route; the default is the latest one");
const PACKAGE: Parameter = ("id", Type::Text, "The package, such as WP-3");

const TOOLS: &[Definition] = &[
    Definition {
        name: "route_task",
        about: "The few project facts, rules, skills and warnings that bear on a task. Call it first in each turn, unless the turn already carries routed context.",
        only_reads: true,
        required: &[("user_message", Type::Text, "The user's message, as they wrote it")],
        optional: &[("open_files", Type::Texts, "Files that the task is about"), MAX_TOKENS],
    },
    Definition {
        name: "store_memory",
        about: "Save one lasting fact about the project in MEMORY.md. Not for secrets, personal data, or notes on this conversation.",
        only_reads: false,
        required: &[
            ("topic", Type::Text, "A word or two"),
            ("fact", Type::Text, "One sentence that stands alone, with its reason"),
        ],
        optional: &[
            (
                "kind",
                Type::Text,
                "decision (the default), constraint, vocabulary, rejected-alternative, open-question or trap",
            ),
            ("paths", Type::Texts, "Globs of the files that it concerns"),
        ],
    },
    Definition {
        name: "search_memory",
        about: "Search all project memory, old and archived facts included, and the skills and rules.",
        only_reads: true,
        required: &[("query", Type::Text, "What to look for")],
        optional: &[("limit", Type::Number, "The most results; the default is 10")],
    },
    Definition {
        name: "report_context_useful",
        about: "Say whether routed context helped, so that later routes rank better.",
        only_reads: false,
        required: &[("useful", Type::Switch, "Whether it helped")],
        optional: &[("ids", Type::Texts, "The items that this is about; the default is all"), LOG_ID],
    },
    Definition {
        name: "explain_last_context",
        about: "What the latest route held, and why each item was chosen.",
        only_reads: true,
        required: &[],
        optional: &[LOG_ID],
    },
    Definition {
        name: "file_summary",
        about: "An outline of a file: its types and functions, with their lines. Use it before reading a long file.",
        only_reads: true,
        required: &[FILE],
        optional: &[MAX_TOKENS],
    },
    Definition {
        name: "grep_search",
        about: "The lines that match a regular expression, in the files that git does not ignore.",
        only_reads: true,
        required: &[("pattern", Type::Text, "A regular expression")],
        optional: &[
            ("path", Type::Text, "A file, a folder or a glob to stay within"),
            ("ignore_case", Type::Switch, "Whether to ignore letter case"),
            MAX_TOKENS,
        ],
    },
    Definition {
        name: "read_file_head",
        about: "The first lines of a file, or some from a given line on.",
        only_reads: true,
        required: &[FILE],
        optional: &[LINES, ("from_line", Type::Number, "The first line, from 1"), MAX_TOKENS],
    },
    Definition {
        name: "read_file_tail",
        about: "The last lines of a file, such as a log.",
        only_reads: true,
        required: &[FILE],
        optional: &[LINES, MAX_TOKENS],
    },
    Definition {
        name: "plan",
        about: "Make Work Packages, only when the user asks for work to be handed off. Give one of plan, file and goal. A goal returns at once: follow it with status. No waiver can be given, and checks must be commands that the project allows.",
        only_reads: false,
        required: &[],
        optional: &[
            (
                "plan",
                Type::Text,
                "YAML with `request` (the user's own words) and `packages`, each with title, goal, scope, done_when, and optionally id, checks and depends_on",
            ),
            ("file", Type::Text, "A plan or a task list in the repository"),
            ("goal", Type::Text, "The user's words, for a planning agent to draft from"),
        ],
    },
    Definition {
        name: "handoff",
        about: "Have another agent work on a package, or on its correction, in a worktree of its own. Returns at once: follow it with status.",
        only_reads: false,
        required: &[PACKAGE],
        optional: &[("agent", Type::Text, "A configured agent")],
    },
    Definition {
        name: "verify",
        about: "Test a package's work, and seal it as a commit or write a correction. Returns at once: follow it with status.",
        only_reads: false,
        required: &[PACKAGE],
        optional: &[],
    },
    Definition {
        name: "status",
        about: "The packages with their lanes and questions, and the jobs that plan, handoff and verify started. With an id, that package's findings and report.",
        only_reads: true,
        required: &[],
        optional: &[PACKAGE],
    },
];

impl Type {
    fn schema(self) -> Value {
        match self {
            Self::Text => json!({"type": "string"}),
            Self::Number => json!({"type": "integer", "minimum": 0}),
            Self::Switch => json!({"type": "boolean"}),
            Self::Texts => json!({"type": "array", "items": {"type": "string"}}),
        }
    }

    fn fits(self, value: &Value) -> bool {
        match self {
            Self::Text => value.is_string(),
            Self::Number => value.is_u64(),
            Self::Switch => value.is_boolean(),
            Self::Texts => value.as_array().is_some_and(|items| items.iter().all(Value::is_string)),
        }
    }
}

impl Definition {
    fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.required.iter().chain(self.optional).chain([&CWD])
    }

    fn check(&self, arguments: &JsonObject) -> Result<()> {
        let hint = format!("{} takes: {}", self.name, text::join(self.parameters().map(|(name, ..)| name)));
        let refuse = |cause: String| Err(Error::new(Kind::Usage, cause, &*hint));
        if let Some((name, ..)) = self.required.iter().find(|(name, ..)| !arguments.contains_key(*name)) {
            return refuse(format!("`{name}` is missing"));
        }
        for (name, value) in arguments {
            match self.parameters().find(|(known, ..)| known == name) {
                None => return refuse(format!("there is no argument `{}`", text::clip(name, 60))),
                Some((_, kind, _)) if !kind.fits(value) => {
                    return refuse(format!("`{name}` must be {}", kind.schema()));
                }
                Some(_) => {}
            }
        }
        Ok(())
    }
}

pub fn exists(name: &str) -> bool {
    TOOLS.iter().any(|tool| tool.name == name)
}

pub fn list() -> Vec<Tool> {
    let tool = |tool: &Definition| {
        let property = |(name, kind, about): &Parameter| {
            let mut schema = kind.schema();
            schema["description"] = json!(about);
            ((*name).to_owned(), schema)
        };
        let schema = [
            ("type", json!("object")),
            ("properties", tool.parameters().map(property).collect()),
            ("required", tool.required.iter().map(|(name, ..)| *name).collect()),
        ];
        let schema: JsonObject = schema.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
        Tool::new(tool.name, tool.about, schema)
            .annotate(ToolAnnotations::new().read_only(tool.only_reads).destructive(false).open_world(false))
    };
    TOOLS.iter().map(tool).collect()
}

pub fn call(name: &str, mut arguments: JsonObject, started_in: &Path, memory: &Memory) -> Result<Answer> {
    arguments.retain(|_, value| !value.is_null());
    TOOLS.iter().filter(|tool| tool.name == name).try_for_each(|tool| tool.check(&arguments))?;
    let arguments = Value::Object(arguments);
    let maybe = |key: &str| arguments[key].as_str();
    let text = |key: &str| maybe(key).unwrap_or_default().to_owned();
    let number = |key: &str| arguments[key].as_u64().map(|number| number.min(u32::MAX.into()) as usize);
    let texts = |key: &str| serde_json::from_value::<Vec<String>>(arguments[key].clone()).unwrap_or_default();
    let folder = started_in.join(text("cwd"));
    let path = PathBuf::from(text("path"));
    if folder.ancestors().any(|part| part.is_symlink() && files::leaves_checkout(part)) {
        return Err(Error::new(
            Kind::Usage,
            "a link leads from `cwd` out of the repository",
            "give the folder's real path",
        ));
    }
    let file_tools = || FileTools::new(&folder, number("max_tokens"))?.near(started_in)?.knowing_secrets();
    let seen = |text: String| Answer { text, ..Answer::default() };
    let route = maybe("log_id").map(str::to_owned);
    let lines = number("lines").unwrap_or(50);
    match name {
        "route_task" => {
            let paths = places(&folder, &texts("open_files"));
            let max_tokens = number("max_tokens").unwrap_or(DEFAULT_BUDGET.tokens);
            let answer = memory
                .ask(&folder, &DaemonRequest::Route { task: text("user_message"), paths, max_tokens, limit: None })?;
            let found = if answer.text.is_empty() { "Nothing in memory applies." } else { &answer.text };
            Ok(Answer {
                text: format!("{found}\n\n(route {})", answer.fields["log_id"].as_str().unwrap_or_default()),
                ..answer
            })
        }
        "store_memory" => {
            let kind = maybe("kind").unwrap_or("decision").to_owned();
            memory.ask(
                &folder,
                &DaemonRequest::Store { topic: text("topic"), fact: text("fact"), kind, paths: texts("paths") },
            )
        }
        "search_memory" => {
            memory.ask(&folder, &DaemonRequest::Search { query: text("query"), limit: number("limit").unwrap_or(10) })
        }
        "report_context_useful" => memory
            .ask(&folder, &DaemonRequest::Credit { route, is_useful: arguments["useful"] == true, ids: texts("ids") }),
        "explain_last_context" => memory.ask(&folder, &DaemonRequest::Explain { route }),
        "file_summary" => file_tools()?.summary(&path).map(seen),
        "grep_search" => {
            file_tools()?.grep(&text("pattern"), maybe("path"), arguments["ignore_case"] == true).map(seen)
        }
        "read_file_head" => file_tools()?.head(&path, number("from_line").unwrap_or(1), lines).map(seen),
        "read_file_tail" => file_tools()?.tail(&path, lines).map(seen),
        "plan" => jobs::plan(&folder, maybe("plan"), maybe("file"), maybe("goal")),
        "handoff" | "verify" => jobs::step(&folder, name, &text("id"), maybe("agent")),
        _ => jobs::status(&folder, maybe("id")),
    }
}

/// Open files as patterns from the root. An editor also has files open that are outside the repository.
fn places(folder: &Path, files: &[String]) -> Vec<String> {
    let real = |path: PathBuf| path.canonicalize().unwrap_or(path);
    let folder = real(folder.to_owned());
    let inside = |file: &String| {
        Some(real(folder.join(file)).strip_prefix(checkout_around(&folder)).ok()?.display().to_string())
    };
    files
        .iter()
        .take(MOST_OPEN_FILES)
        .filter_map(inside)
        .filter(|path| Scope::try_from(vec![path.clone()]).is_ok())
        .collect()
}
