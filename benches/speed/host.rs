//! What a coding agent waits for: the hook before each tool call, and a route through the MCP server.

use std::process::Stdio;
use std::time::Instant;

use serde_json::json;

use crate::mcp_client::{Client, crowd};
use crate::measure::{median, verdict};
use crate::world::World;

const SAMPLES: usize = 201;

fn milliseconds(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64() * 1000.0
}

/// Both are started directly, since a shell around them would flatter the ratio.
pub fn pre_tool() {
    let world = World::new();
    let event = json!({"hook_event_name": "PreToolUse", "session_id": "s", "cwd": world.repo, "tool_name": "Read", "tool_input": {"file_path": "README"}});
    world.write("../event", event.to_string());
    let time = |program: &str, arguments: &[&str]| {
        let mut command = std::process::Command::new(world.root.join("bin").join(program));
        command.args(arguments).env_clear().env("HOME", world.root.join("home")).stdout(Stdio::null());
        command.stdin(std::fs::File::open(world.root.join("event")).unwrap());
        milliseconds(|| assert!(command.status().unwrap().success()))
    };
    for host in ["claude", "cursor"] {
        let pairs: Vec<_> =
            (0..SAMPLES).map(|_| (time("git-dual", &["hook", "--host", host]), time("git", &["--version"]))).collect();
        let ours = median(pairs.iter().map(|pair| pair.0));
        let git = median(pairs.iter().map(|pair| pair.1));
        println!(
            "{host}: {ours:.2} ms, git --version {git:.2} ms, ratio {:.2} (3: {})",
            ours / git,
            verdict(ours <= 3.0 * git)
        );
    }
}

pub fn route_task() {
    let mut sentence = crate::sentences::seeded();
    let world = World::new();
    world.use_model();
    let facts: String = (0..2000).map(|number| format!("- [id:{number}] {}\n", sentence(5))).collect();
    world.write(".dual-brain/MEMORY.md", format!("## Warm Memory\n{facts}"));
    let tasks: Vec<_> = (0..SAMPLES).map(|_| sentence(12)).collect();
    world.write("../tasks", tasks.join("\n"));
    let explained = world.sh("git dual route --each-line --explain --json < ../tasks");
    let seconds = |line| {
        serde_json::from_str::<serde_json::Value>(line).unwrap()["explain"]["embedding_seconds"].as_f64().unwrap()
    };
    let alone = median(explained.lines().map(seconds)) * 1000.0;
    let mut client = Client::start(&world);
    let routed = median(tasks.iter().map(|task| {
        milliseconds(|| assert_eq!(client.fields("route_task", json!({"user_message": task}))["mode"], "hybrid"))
    }));
    println!(
        "2,000 items: {routed:.1} ms, the embedding alone {alone:.1} ms, ratio {:.2} (2: {})",
        routed / alone,
        verdict(routed <= 2.0 * alone)
    );
}

pub fn clients() {
    let world = World::new();
    let started = Instant::now();
    world.use_model();
    let facts = crowd(&world, 16, 10_000);
    println!(
        "16 clients, 10,000 calls and a kill in {:.0?}: no call failed, and all {facts} facts are there",
        started.elapsed()
    );
}
