//! The command line: one thin file for each command, and the only module that prints.

mod audit;
mod board;
mod check;
mod clean;
mod demo;
mod doctor;
mod fields;
mod formats;
mod handoff;
mod init;
mod install;
mod internal;
mod json;
mod land;
mod look;
mod memory;
mod opinion;
mod out;
mod plan;
mod review;
mod route;
mod run;
mod steer;
mod think;
mod verify;
mod views;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::out::Out;
use crate::cycle::Project;
use crate::error::{Error, IoContext, Kind, Result};
use crate::process::interrupt;

/// The exit code of a command that ran to its end: 0, or 1 for a verdict against the work.
type Exit = Result<u8>;

/// Hands work to a coding agent, and commits it only after it has passed your tests.
#[derive(Parser)]
#[command(name = "git-dual", bin_name = "git dual", version, max_term_width = 110, after_help = AFTER_HELP)]
struct Cli {
    /// Print one JSON object on stdout
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "\
Try it:    git dual demo
Start:     git dual init && git dual run --goal \"what you want\" --land
More:      git dual help COMMAND

Exit codes: 0 success, 1 findings, 2 bad input, 3 the surroundings failed, 130 interrupted";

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
    #[command(flatten)]
    Look(look::Command),
    Board(board::Args),
    #[command(flatten)]
    Steer(steer::Command),
    Clean(clean::Args),
    Check(check::CheckArgs),
    Slop(check::SlopArgs),
    BriefCheck(fields::BriefArgs),
    HandoffCheck(fields::ReportArgs),
    Audit(audit::Args),
    Think(think::Args),
    Review(review::Args),
    SecondOpinion(opinion::OpinionArgs),
    ApplyCritique(opinion::CritiqueArgs),
    Route(route::Args),
    Memory(memory::Args),
    Gc(memory::GcArgs),
    Install(install::InstallArgs),
    Uninstall(install::UninstallArgs),
}

/// Runs the program with this process's arguments.
pub fn main() -> ExitCode {
    if let Some(code) = internal::run() {
        return ExitCode::from(code);
    }
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(fault) => return ExitCode::from(usage_error(&fault)),
    };
    interrupt::install();
    let out = Out::new(cli.json);
    let code = dispatch(&cli.command, &out).unwrap_or_else(|fault| {
        out.fail(&if interrupt::raised() { Error::interrupted() } else { fault }, serde_json::json!({}))
    });
    out.clear_activity();
    ExitCode::from(code)
}

fn dispatch(command: &Command, out: &Out) -> Exit {
    let here = std::path::Path::new(".");
    let open = || Project::open(&std::env::current_dir().at("find", here)?, out);
    match command {
        Command::Demo(args) => demo::run(args, out),
        Command::Check(args) => check::check(args, out),
        Command::Slop(args) => check::slop(args, out),
        Command::BriefCheck(args) => fields::brief(args, out),
        Command::HandoffCheck(args) => fields::report(args, open, out),
        Command::Install(_) => install::install(out),
        Command::Uninstall(_) => install::uninstall(out),
        Command::Init(args) => init::run(args, &mut open()?, out),
        Command::Doctor(args) => doctor::run(args, &open()?, out),
        Command::Plan(args) => plan::run(args, &open()?, out),
        Command::Handoff(args) => handoff::run(args, &open()?, out),
        Command::Route(args) => route::run(args, &open()?.prefer_main_checkout()?, out),
        Command::Memory(args) => memory::run(args, &open()?.prefer_main_checkout()?, out),
        Command::Gc(_) => memory::gc(&open()?.prefer_main_checkout()?, out),
        Command::Verify(args) if args.has_command() => Ok(verify::command(args, open(), out)),
        Command::Verify(args) => verify::run(args, &open()?, out),
        Command::Run(args) => run::run(args, &mut open()?, out),
        Command::Think(args) => think::run(args, &open()?, out),
        Command::Review(args) => review::run(args, &open()?, out),
        Command::SecondOpinion(args) => opinion::second_opinion(args, &open()?, out),
        Command::ApplyCritique(args) => opinion::apply_critique(args, &open()?, out),
        Command::Land(args) => land::run(args, &open()?, out),
        Command::Board(_) => board::run(&open()?, out),
        Command::Clean(args) => clean::run(args, &open()?, out),
        Command::Audit(args) => audit::run(args, &open()?, out),
        Command::Look(command) => look::run(command, &open()?, out),
        Command::Steer(command) => steer::run(command, &open()?, out),
    }
}

fn usage_error(fault: &clap::Error) -> u8 {
    let json = std::env::args_os().any(|argument| argument == "--json");
    let (out, text) = (Out::new(json), fault.render().to_string());
    if !fault.use_stderr() {
        Out::new(false).say(text.trim_end());
        return 0;
    }
    if json {
        let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        return out.fail(
            &Error::new(Kind::Usage, crate::text::one_line(cause), "run `git dual help`"),
            serde_json::json!({}),
        );
    }
    // Git answers `git dual --help` itself, with a man page that `cargo install` does not bring.
    out.aside(&text.trim_end().replace("try '--help'", "try 'git dual help'"));
    2
}
