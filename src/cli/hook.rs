use std::io::Read;

use clap::Parser;
use serde_json::Value;

use super::Out;
use crate::hosts::Host;
use crate::hosts::hook::Event;
use crate::sys::files;

const LONGEST_INPUT: u64 = 16 * files::MIB;

/// What a coding agent's hooks call, with their event on standard input
#[derive(Parser)]
pub struct Args {
    /// The agent [default: told from the event]
    #[arg(long, value_name = "NAME")]
    host: Option<Host>,
    /// The event, for an agent that does not name it
    #[arg(long, value_name = "NAME")]
    event: Option<String>,
}

/// It runs before every tool call of the user's agent, so it does not wait for the whole command line to be set up.
pub fn run_early() -> Option<u8> {
    std::env::args_os().nth(1).filter(|first| first == "hook")?;
    Args::try_parse_from(std::env::args_os().skip(1)).ok().map(|args| run(&args))
}

/// Hosts take exit code 2 for a block, so a failure is 1, or 0 where the host needs a decision.
pub fn run(args: &Args) -> u8 {
    let out = Out::new(false);
    let mut bytes = Vec::new();
    let read = std::io::stdin().take(LONGEST_INPUT).read_to_end(&mut bytes);
    let input = read.ok().and_then(|_| serde_json::from_slice::<Value>(&bytes).ok()).filter(Value::is_object);
    let is_readable = input.is_some();
    let event = Event::new(args.host, args.event.as_deref(), input.unwrap_or_default());
    let reply = if is_readable { event.respond() } else { event.pass() };
    if !is_readable {
        // The host may still be writing, and must not meet a closed pipe.
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        out.aside("error: git dual's hook needs one JSON object of at most 16 MiB, and lets this call pass");
    }
    if let Some(reply) = &reply {
        out.bytes(format!("{reply}\n").as_bytes());
    }
    u8::from(!is_readable && reply.is_none())
}
