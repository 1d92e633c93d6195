//! The command line: one thin file for each command, and the only module that prints.

mod activities;
mod audit;
mod board;
mod check;
mod clean;
mod daemon;
mod demo;
mod digest;
mod doctor;
mod explain;
mod fields;
mod formats;
mod gc;
mod handoff;
mod help;
mod hook;
mod import;
mod init;
mod install;
mod internal;
mod issues;
mod job;
mod json;
#[cfg(test)]
mod json_reference;
mod land;
mod log;
mod log_file;
mod look;
mod manuals;
mod memory;
mod notify;
mod opinion;
mod out;
mod overview;
mod plan;
mod registry;
mod revert;
mod review;
mod route;
mod run;
mod stderr;
mod steer;
mod submit;
mod think;
mod verify;
mod views;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::log::Log;
use self::out::Out;
use crate::ops::Context;
use crate::ops::consent::Consent;
use crate::sys::error::{Error, IoContext, Kind, Result};
use crate::sys::process::interrupt;
use crate::sys::progress::Progress;

/// The exit code of a command that ran to its end: 0, or 1 for a verdict against the work.
type Exit = Result<u8>;

/// The exit code for bad input, which promises that nothing was changed.
const REFUSED: u8 = 2;
/// The exit code for a failure of the surroundings, which is what a log can explain.
const SURROUNDINGS_FAILED: u8 = 3;

/// Hands work to a coding agent, and commits it only after it has passed your tests.
#[derive(Parser)]
#[command(name = "git-dual", bin_name = "git dual", version, max_term_width = 110, disable_help_flag = true)]
struct Cli {
    /// Print one JSON object on stdout
    #[arg(long, global = true)]
    json: bool,
    /// Show on stderr each command that is run
    #[arg(long, global = true)]
    verbose: bool,
    // Clap's own flag advises `--help`, for which git looks for a man page.
    /// Print help
    #[arg(short, long, global = true, action = clap::ArgAction::Help, display_order = usize::MAX)]
    help: Option<bool>,
    /// From the MCP server: all that the user has agreed to
    #[arg(long, hide = true, value_parser = consent)]
    confirmed: Option<Consent>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Args),
    Demo(demo::Args),
    Doctor(doctor::Args),
    Plan(plan::Args),
    Handoff(handoff::Args),
    Verify(verify::Args),
    Run(run::Args),
    Land(land::Args),
    Revert(revert::Args),
    Submit(submit::Args),
    /// Fetch merges, review comments and CI results from the pull requests
    ///
    /// It also refreshes the pull requests that need it.
    Sync,
    Digest(digest::Args),
    #[command(flatten)]
    Look(look::Command),
    Board(board::Args),
    #[command(flatten)]
    Steer(steer::Command),
    Clean(clean::Args),
    Check(check::CheckArgs),
    Slop(check::SlopArgs),
    Explain(explain::Args),
    BriefCheck(fields::BriefArgs),
    HandoffCheck(fields::ReportArgs),
    Audit(audit::Args),
    Think(think::Args),
    Review(review::Args),
    SecondOpinion(opinion::OpinionArgs),
    ApplyCritique(opinion::CritiqueArgs),
    Route(route::Args),
    Memory(memory::Args),
    Gc(gc::Args),
    /// Let the coding agent that you talk to drive git dual
    ///
    /// It adds the MCP server, hooks and skills to your agents, and installs man pages and shell completions.
    Install(install::Args),
    /// Remove what install added, and leave the rest as it was
    Uninstall(install::Args),
    /// Run the MCP server on standard input and output; a coding agent starts this
    Serve,
    Job(job::Args),
    Daemon(daemon::Args),
    Registry(registry::RegistryArgs),
    Package(registry::PackageArgs),
    Completions(manuals::Args),
    #[command(hide = true)]
    Hook(hook::Args),
}

/// Runs the program with this process's arguments.
pub fn main() -> ExitCode {
    if let Some(code) = internal::run().or_else(hook::run_early) {
        return ExitCode::from(code);
    }
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(err) => return ExitCode::from(usage_error(&help::command().try_get_matches().err().unwrap_or(err))),
    };
    interrupt::install();
    let out = Out::new(cli.json);
    let log = start_log(&cli, &out);
    let code = dispatch(&cli, &out, &log)
        .unwrap_or_else(|err| out.fail(&if interrupt::raised() { Error::interrupted() } else { err }, ()));
    if let Err(err) = crate::remote::release_history() {
        out.warn(&format!("the project's history stays in the exchange until `git dual clean`: {}", err.message));
    }
    out.clear_activity();
    finish_log(&log, code, cli.verbose, &out);
    ExitCode::from(code)
}

fn start_log(cli: &Cli, out: &Out) -> Log {
    let fills_the_terminal = matches!(cli.command, Some(Command::Board(_)))
        && !cli.json
        && std::io::stdout().is_terminal()
        && std::io::stderr().is_terminal();
    let screen = if cli.verbose && !fills_the_terminal { Some(out.clone()) } else { None };
    Log::start(screen, matches!(cli.command, Some(Command::Run(_))))
}

fn finish_log(log: &Log, code: u8, is_verbose: bool, out: &Out) {
    tracing::debug!("exiting with code {code}");
    let Some(file) = log.take_file() else { return };
    if code == REFUSED {
        file.discard();
        return;
    }
    let path = file.keep();
    if is_verbose || code == SURROUNDINGS_FAILED {
        out.aside(&format!("note: the log of this run is {}", path.display()));
    }
}

fn consent(json: &str) -> serde_json::Result<Consent> {
    serde_json::from_str(json)
}

fn dispatch(cli: &Cli, out: &Out, log: &Log) -> Exit {
    let here = std::path::Path::new(".");
    let open = || -> Result<Context> {
        let mut context = Context::open(&std::env::current_dir().at("find", here)?, out)?;
        context.consent.clone_from(&cli.confirmed);
        Ok(context)
    };
    let Some(command) = &cli.command else { return overview::run(open(), out) };
    match command {
        Command::Demo(args) => demo::run(args, out),
        Command::Check(args) => check::check(args, out),
        Command::Slop(args) => check::slop(args, out),
        Command::Explain(args) => explain::run(args, out),
        Command::BriefCheck(args) => fields::brief(args, out),
        Command::HandoffCheck(args) => fields::report(args, open, out),
        Command::Install(args) => install::install(args, out),
        Command::Uninstall(args) => install::uninstall(args, out),
        Command::Job(args) => job::run(args, out),
        Command::Serve => daemon::serve(),
        Command::Daemon(args) => daemon::run(args, out),
        Command::Hook(args) => Ok(hook::run(args)),
        Command::Completions(args) => manuals::run(args, out),
        Command::Registry(args) => {
            registry::registry(args, open().and_then(Context::prefer_main_checkout).ok().as_ref(), out)
        }
        Command::Package(args) => registry::package(args, open().and_then(Context::prefer_main_checkout), out),
        Command::Init(args) => init::run(args, &mut open()?, out),
        Command::Doctor(args) => doctor::run(args, &open()?, out),
        Command::Plan(args) => plan::run(args, &open()?, out),
        Command::Handoff(args) => handoff::run(args, &open()?, out),
        Command::Route(args) => {
            route::by_daemon(args, out).map_or_else(|| route::run(args, &open()?.prefer_main_checkout()?, out), Ok)
        }
        Command::Memory(args) => memory::run(args, &open()?.prefer_main_checkout()?, out),
        Command::Gc(_) => gc::run(&open()?.prefer_main_checkout()?, out),
        Command::Verify(args) if args.has_command() => Ok(verify::command(args, open(), out)),
        Command::Verify(args) => verify::run(args, &open()?, out),
        Command::Run(args) => {
            let mut context = open()?;
            // Under the guard a run is refused, and must write nothing into the repository.
            if context.refuse_under_guard().is_ok() {
                log.keep_in(&context.repo.state_dir().join("logs/runs"));
            }
            run::run(args, &mut context, out)
        }
        Command::Think(args) => think::run(args, &open()?, out),
        Command::Review(args) => review::run(args, &open()?, out),
        Command::SecondOpinion(args) => opinion::second_opinion(args, &open()?, out),
        Command::ApplyCritique(args) => opinion::apply_critique(args, &open()?, out),
        Command::Land(args) => land::run(args, &open()?, out),
        Command::Submit(args) => submit::submit(args, &open()?, out),
        Command::Sync => submit::sync(&open()?, out),
        Command::Revert(args) => revert::run(args, &open()?, out),
        Command::Digest(args) => digest::run(args, &open()?, out),
        Command::Board(_) => board::run(&open()?, out),
        Command::Clean(args) => clean::run(args, &open()?, out),
        Command::Audit(args) => audit::run(args, &open()?, out),
        Command::Look(command) => look::run(command, &open()?, out),
        Command::Steer(command) => steer::run(command, &open()?, out),
    }
}

fn usage_error(err: &clap::Error) -> u8 {
    let json = std::env::args_os().any(|argument| argument == "--json");
    let out = Out::new(json);
    let text = err.render().to_string();
    if !err.use_stderr() {
        Out::new(false).say(text.trim_end());
        return 0;
    }
    if json {
        let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        return out.fail(&Error::new(Kind::Usage, crate::text::one_line(cause), "run `git dual help`"), ());
    }
    // Git answers `git dual --help` itself, with a man page that `cargo install` does not bring.
    out.aside(&text.trim_end().replace("try '--help'", "try 'git dual help'"));
    2
}
