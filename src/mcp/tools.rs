//! The tools. Each method's name is that of its tool, and its doc comment is what an agent reads.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rmcp::handler::server::tool::ToolRouter;
use rmcp::{tool, tool_router};

use super::arguments::{self, Cwd, MaxTokens};
use super::file_tools::FileTools;
use super::jobs;
use super::parameters::Parameters;
use super::schema::InputSchema;
use crate::daemon::{Answer, DaemonRequest, Memory};
use crate::git::checkout_around;
use crate::memory::routing::DEFAULT_BUDGET;
use crate::model::Scope;
use crate::sys::error::{Error, Kind, Result};
use crate::sys::files;
use crate::text;

const MOST_OPEN_FILES: usize = 50;
const DEFAULT_LINES: usize = 50;
const DEFAULT_RESULTS: usize = 10;

pub struct Tools {
    pub started_in: PathBuf,
    pub memory: Memory,
}

#[tool_router]
impl Tools {
    /// The few project facts, rules, skills and warnings that bear on a task. Call it first in each turn, unless the
    /// turn already carries routed context.
    #[tool(annotations(read_only_hint = true))]
    fn route_task(&self, Parameters(call): Parameters<arguments::RouteTask>) -> Result<Answer> {
        let folder = self.folder(call.cwd)?;
        let request = DaemonRequest::Route {
            task: call.user_message,
            paths: places(&folder, &call.open_files),
            max_tokens: tokens(call.max_tokens).unwrap_or(DEFAULT_BUDGET.tokens),
            limit: None,
        };
        let answer = self.memory.ask(&folder, &request)?;
        let found = if answer.text.is_empty() { "Nothing in memory applies." } else { &answer.text };
        let text = format!("{found}\n\n(route {})", answer.route_id().unwrap_or_default());
        Ok(Answer { text, ..answer })
    }

    /// Save one lasting fact about the project in MEMORY.md. Not for secrets, personal data, or notes on this
    /// conversation.
    #[tool(annotations(read_only_hint = false))]
    fn store_memory(&self, Parameters(call): Parameters<arguments::StoreMemory>) -> Result<Answer> {
        let kind = call.kind.unwrap_or_else(|| "decision".into());
        let request = DaemonRequest::Store { topic: call.topic, fact: call.fact, kind, paths: call.paths };
        self.memory.ask(&self.folder(call.cwd)?, &request)
    }

    /// Search all project memory, old and archived facts included, and the skills and rules.
    #[tool(annotations(read_only_hint = true))]
    fn search_memory(&self, Parameters(call): Parameters<arguments::SearchMemory>) -> Result<Answer> {
        let request = DaemonRequest::Search { query: call.query, limit: call.limit.map_or(DEFAULT_RESULTS, bounded) };
        self.memory.ask(&self.folder(call.cwd)?, &request)
    }

    /// Say whether routed context helped, so that later routes rank better.
    #[tool(annotations(read_only_hint = false))]
    fn report_context_useful(&self, Parameters(call): Parameters<arguments::ReportContextUseful>) -> Result<Answer> {
        let request = DaemonRequest::Credit { route: call.log_id, is_useful: call.useful, ids: call.ids };
        self.memory.ask(&self.folder(call.cwd)?, &request)
    }

    /// What the latest route held, and why each item was chosen.
    #[tool(annotations(read_only_hint = true))]
    fn explain_last_context(&self, Parameters(call): Parameters<arguments::ExplainLastContext>) -> Result<Answer> {
        self.memory.ask(&self.folder(call.cwd)?, &DaemonRequest::Explain { route: call.log_id })
    }

    /// An outline of a file: its types and functions, with their lines. Use it before reading a long file.
    #[tool(annotations(read_only_hint = true))]
    fn file_summary(&self, Parameters(call): Parameters<arguments::FileSummary>) -> Result<Answer> {
        self.file_tools(call.cwd, call.max_tokens)?.summary(&call.path).map(Answer::plain)
    }

    /// The lines that match a regular expression, in the files that git does not ignore.
    #[tool(annotations(read_only_hint = true))]
    fn grep_search(&self, Parameters(call): Parameters<arguments::GrepSearch>) -> Result<Answer> {
        let files = self.file_tools(call.cwd, call.max_tokens)?;
        files.grep(&call.pattern, call.path.as_deref(), call.ignore_case).map(Answer::plain)
    }

    /// The first lines of a file, or some from a given line on.
    #[tool(annotations(read_only_hint = true))]
    fn read_file_head(&self, Parameters(call): Parameters<arguments::ReadFileHead>) -> Result<Answer> {
        let first = call.from_line.map_or(1, bounded);
        let lines = call.lines.map_or(DEFAULT_LINES, bounded);
        self.file_tools(call.cwd, call.max_tokens)?.head(&call.path, first, lines).map(Answer::plain)
    }

    /// The last lines of a file, such as a log.
    #[tool(annotations(read_only_hint = true))]
    fn read_file_tail(&self, Parameters(call): Parameters<arguments::ReadFileTail>) -> Result<Answer> {
        let lines = call.lines.map_or(DEFAULT_LINES, bounded);
        self.file_tools(call.cwd, call.max_tokens)?.tail(&call.path, lines).map(Answer::plain)
    }

    /// Make Work Packages, only when the user asks for work to be handed off. Give one of plan, file, goal, issue and
    /// label. The last three return at once: follow them with status. No waiver can be given, and checks must be
    /// commands that the project allows.
    #[tool(annotations(read_only_hint = false))]
    fn plan(&self, Parameters(mut call): Parameters<arguments::Plan>) -> Result<Answer> {
        jobs::plan(&self.folder(call.cwd.take())?, &call)
    }

    /// Have another agent work on a package, or on its correction, in a worktree of its own. Returns at once: follow it
    /// with status.
    #[tool(annotations(read_only_hint = false))]
    fn handoff(&self, Parameters(call): Parameters<arguments::Handoff>) -> Result<Answer> {
        jobs::step(&self.folder(call.cwd)?, "handoff", &call.id, call.agent.as_deref())
    }

    /// Test a package's work, and seal it as a commit or write a correction. Returns at once: follow it with status.
    #[tool(annotations(read_only_hint = false))]
    fn verify(&self, Parameters(call): Parameters<arguments::Verify>) -> Result<Answer> {
        jobs::step(&self.folder(call.cwd)?, "verify", &call.id, None)
    }

    /// The packages with their lanes and questions, and the jobs that plan, handoff and verify started. With an id,
    /// that package's findings and report.
    #[tool(annotations(read_only_hint = true))]
    fn status(&self, Parameters(call): Parameters<arguments::Status>) -> Result<Answer> {
        jobs::status(&self.folder(call.cwd)?, call.id.as_deref())
    }
}

impl Tools {
    /// The generated router, with what holds for every tool.
    pub fn router() -> ToolRouter<Self> {
        let mut router = Self::tool_router();
        for route in router.map.values_mut() {
            let tool = &mut route.attr;
            tool.description = tool.description.as_deref().map(|lines| text::one_line(lines).into());
            tool.input_schema = Arc::new(InputSchema::of(&tool.input_schema).into_json());
            tool.annotations = tool.annotations.take().map(|hints| hints.destructive(false).open_world(false));
        }
        router
    }

    fn folder(&self, cwd: Option<Cwd>) -> Result<PathBuf> {
        let folder = self.started_in.join(cwd.unwrap_or_default().0);
        if folder.ancestors().any(|part| part.is_symlink() && files::leaves_checkout(part)) {
            let message = "a link leads from `cwd` out of the repository";
            return Err(Error::new(Kind::Usage, message, "give the folder's real path"));
        }
        Ok(folder)
    }

    fn file_tools(&self, cwd: Option<Cwd>, max_tokens: Option<MaxTokens>) -> Result<FileTools> {
        FileTools::new(&self.folder(cwd)?, tokens(max_tokens))?.near(&self.started_in)?.knowing_secrets()
    }
}

fn tokens(max_tokens: Option<MaxTokens>) -> Option<usize> {
    max_tokens.map(|MaxTokens(number)| bounded(number))
}

/// Small enough that no sum overflows.
fn bounded(number: u64) -> usize {
    number.min(u32::MAX.into()) as usize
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
