use std::io::BufRead;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Exit, Out};
use crate::daemon::{self, DaemonRequest};
use crate::memory::routing::{DEFAULT_BUDGET, ModelUse, SearchScope, budget};
use crate::memory::{Routed, Routing, Task, download};
use crate::model::Scope;
use crate::ops::Context;
use crate::sys::error::IoContext;
use crate::sys::process::{self, interrupt};
use crate::sys::progress::Progress;

/// Print the facts, project rules and skills that bear on a task
///
/// This is how the tool chooses what an agent is told from the project's memory.
#[derive(clap::Args)]
pub struct Args {
    /// The task, in your own words
    #[arg(allow_hyphen_values = true, required_unless_present = "each_line")]
    text: Option<String>,
    /// The most tokens that the result may take
    #[arg(long, value_name = "N", default_value_t = DEFAULT_BUDGET.tokens)]
    max_tokens: usize,
    /// The most items to print, not counting warnings and items that must apply [default: 8, plus the Hot facts]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// The files that the task will change; may be repeated
    #[arg(long, value_name = "GLOB")]
    path: Vec<String>,
    /// Use the project's facts as they were at the end of this day (UTC), or at this exact time
    #[arg(long, value_name = "DATE", value_parser = moment)]
    as_of: Option<Timestamp>,
    /// Show why each item was chosen
    #[arg(long)]
    explain: bool,
    /// Match by keywords only, without the embedding model
    #[arg(long)]
    keywords: bool,
    /// Treat each line of standard input as a task. With --json, print one object for each line
    #[arg(long, conflicts_with = "text")]
    each_line: bool,
}

/// With `--each-line`, there is one such object on a line for each task.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Answer {
    // In the shape that the daemon and the MCP tools share.
    #[serde(flatten)]
    #[cfg_attr(test, schemars(with = "super::json_reference::Routing"))]
    routing: Value,
    /// Present with `--explain`.
    #[serde(skip_serializing_if = "Option::is_none")]
    explain: Option<Explanation>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Explanation {
    /// How many items there were to choose from.
    pieces: usize,
    /// How many passages had to be embedded first.
    embedded: usize,
    /// How long the route took.
    seconds: f64,
    /// How long it takes to embed the task, or null without the model.
    embedding_seconds: Option<f64>,
}

/// The fields of a routing that a person is told.
#[derive(Deserialize)]
struct Summary {
    log_id: String,
    mode: String,
    tokens_used: usize,
}

fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let end_of_day =
        || Some(text.parse::<jiff::civil::Date>().ok()?.at(23, 59, 59, 999_000_000).in_tz("UTC").ok()?.timestamp());
    text.parse().ok().or_else(end_of_day).ok_or("write it as 2026-11-02, or as 2026-11-02T09:30:00Z")
}

pub fn run(args: &Args, context: &Context, out: &Out) -> Exit {
    let paths = Scope::from_flag("--path", &args.path)?;
    let model = if args.keywords {
        ModelUse::Off
    } else if args.each_line {
        ModelUse::Serving
    } else {
        ModelUse::Fetched
    };
    context.memory().with_brain(|brain| {
        let mut router = context.memory().router(
            brain,
            context.memory().pieces(brain, args.as_of.map_or(SearchScope::Current, SearchScope::AsOf))?,
            model,
        )?;
        for line in tasks(args) {
            interrupt::check()?;
            let text = String::from_utf8_lossy(&line.at("read", "standard input".as_ref())?).into_owned();
            let budget = budget(args.max_tokens, args.limit);
            let routing =
                context.memory().ask(&mut router, &Task { text: &text, paths: &paths, is_search: false }, budget)?;
            let id = context.memory().log_route(brain, &text, &routing)?;
            let mut answer = Answer { routing: routing.to_json(&id, args.explain), explain: None };
            if args.explain {
                answer.explain = Some(Explanation {
                    pieces: router.pieces.len(),
                    embedded: router.embedded,
                    seconds: routing.time.as_secs_f64(),
                    embedding_seconds: router.embedding_time(&text).map(|time| time.as_secs_f64()),
                });
            }
            show(&routing.text(), &answer, out);
            if args.explain && routing.all().next().is_some() {
                explain(&routing, out);
            }
            if process::is_output_closed() {
                break;
            }
        }
        Ok(0)
    })
}

/// The one task that was given, or else each line of standard input.
fn tasks(args: &Args) -> Box<dyn Iterator<Item = std::io::Result<Vec<u8>>>> {
    match &args.text {
        Some(text) => Box::new(std::iter::once(Ok(text.clone().into_bytes()))),
        None => Box::new(std::io::stdin().lock().split(b'\n')),
    }
}

/// `None` if no daemon is running, or if it cannot answer this as the command itself would.
pub fn by_daemon(args: &Args, out: &Out) -> Option<u8> {
    let is_plain =
        args.as_of.is_none() && !args.explain && !args.keywords && (download::is_present() || download::is_offline());
    if !is_plain || crate::guard::is_inner() {
        return None;
    }
    let task = args.text.clone()?;
    let work = DaemonRequest::Route {
        task,
        paths: args.path.clone(),
        max_tokens: args.max_tokens,
        limit: args.limit,
        reader: None,
    };
    let answer = daemon::ask_if_running(&std::env::current_dir().ok()?, &work)?;
    for warning in &answer.warnings {
        out.warn(warning);
    }
    show(&answer.text, &Answer { routing: answer.fields, explain: None }, out);
    Some(0)
}

fn show(text: &str, answer: &Answer, out: &Out) {
    out.json(answer);
    if text.is_empty() {
        out.aside("Nothing in memory applies.")
    } else {
        out.say(text)
    }
    if !out.is_json
        && let Ok(summary) = Summary::deserialize(&answer.routing)
    {
        out.aside(&format!("route {}: {} tokens, {}", summary.log_id, summary.tokens_used, summary.mode));
    }
}

fn explain(routing: &Routing, out: &Out) {
    out.say("\nWhy:");
    for Routed { piece, score, why, .. } in routing.all() {
        let meaning = why.meaning.map(|cosine| format!(", cosine {cosine:.2}")).unwrap_or_default();
        let cause = if why.is_partner {
            ", as for the fact that it is paired with"
        } else if why.on_path {
            ", on its path"
        } else if why.is_relevant {
            ""
        } else {
            ", pinned or Hot"
        };
        out.say(&format!(
            "  {}: score {score:.2}, BM25 {:.2}{meaning}, {}, outcomes {:+.2}{cause}",
            piece.id,
            why.keywords,
            crate::text::count(why.shared_words, "shared word"),
            why.outcomes
        ));
    }
}
