//! How `git-dual-embed` is found, and what its failures do. No test here needs the model.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Stdio;

use serde_json::json;

use crate::mcp_client::Client;
use crate::memory::FILE;
use crate::world::{Ran, World, wait_until};

const SNAPSHOT: &str = "../home/.cache/huggingface/hub/models--Xenova--all-MiniLM-L6-v2/snapshots/751bff37182d3f1213fa05d7196b954e230abad9";
const SIZES: [(&str, u64); 5] = [
    ("config.json", 650),
    ("special_tokens_map.json", 125),
    ("tokenizer_config.json", 366),
    ("tokenizer.json", 711_661),
    ("onnx/model.onnx", 90_387_606),
];
const GREET: &str = concat!(r#"echo '{"version": ""#, env!("CARGO_PKG_VERSION"), r#""}'"#);
const ANSWER: &str = r#"echo '{"vector": [1,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0]}'"#;

fn with_a_fact() -> World {
    let world = World::new();
    world.write(FILE, "## Warm Memory\n- Dates are stored in UTC.\n");
    world
}

/// The model's files have the right sizes, and hold only zeros.
fn with_blank_model() -> World {
    let world = with_a_fact();
    for (name, size) in SIZES {
        let path = world.repo.join(SNAPSHOT).join(name);
        world.write(&path, "");
        File::create(path).unwrap().set_len(size).unwrap();
    }
    world
}

fn with_stand_in(script: &str) -> World {
    let world = with_blank_model();
    world.sh("rm ../bin/git-dual-embed");
    world.script("../bin/git-dual-embed", script);
    world
}

fn with_working_stand_in() -> World {
    with_stand_in(&format!("{GREET}; while read -r _; do {ANSWER}; done"))
}

fn route(world: &World) -> Ran {
    world.dual("route dates --json").expect(0)
}

#[track_caller]
fn assert_falls_back(world: &World, cause: &str) {
    assert_eq!(route(world).says(cause).json()["mode"], "keyword");
}

#[test]
fn it_is_found_beside_the_target_of_a_link() {
    let world = with_working_stand_in();
    world.sh("mkdir ../real && mv ../bin/git-dual* ../real && ln -s ../real/git-dual ../bin");
    assert_eq!(route(&world).json()["mode"], "hybrid");
}

#[test]
fn it_is_found_on_the_path() {
    let world = with_working_stand_in();
    world.sh("mkdir ../other && mv ../bin/git-dual-embed ../other");
    world.set_env("PATH", world.sh("echo \"$PATH:$OUT/../other\""));
    assert_eq!(route(&world).json()["mode"], "hybrid");
}

#[test]
fn a_relative_entry_of_the_path_is_not_searched() {
    let world = with_working_stand_in();
    world.sh("mv ../bin/git-dual-embed .");
    world.set_env("PATH", world.sh("echo \"$PATH:.\""));
    assert_falls_back(&world, "neither beside git-dual nor on PATH");
}

#[test]
fn doctor_says_that_it_is_missing() {
    let world = World::new();
    world.sh("rm ../bin/git-dual-embed");
    world.dual("doctor").expect(0).says("git-dual-embed is neither beside git-dual nor on PATH");
}

#[test]
fn another_version_is_not_used() {
    let world = with_stand_in(r#"echo '{"version": "0.0.1"}'; read -r _"#);
    assert_falls_back(&world, "is version 0.0.1");
}

#[test]
fn a_crash_falls_back_to_keywords() {
    let world = with_stand_in(&format!("{GREET}; read -r _; exit 7"));
    assert_falls_back(&world, "crashed (exit status: 7)");
}

#[test]
fn a_model_that_does_not_load_falls_back_to_keywords() {
    assert_falls_back(&with_blank_model(), "the embedding model is not available");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_handoff_does_not_wait_for_a_silent_one() {
    let world = with_stand_in(&format!("{GREET}; while read -r _; do :; done"));
    world.hand_off("true").says("it took too long");
}

#[test]
fn the_daemon_tries_again_after_a_crash() {
    let world = with_stand_in(&format!("{GREET}; while read -r _ && [ ! -e \"$OUT/crash\" ]; do {ANSWER}; done"));
    let mut client = Client::start(&world);
    let mut mode = |before: &str| {
        world.sh(before);
        client.fields("route_task", json!({"user_message": "dates"}))["mode"].take()
    };
    assert_eq!([mode("true"), mode("touch ../out/crash"), mode("rm ../out/crash")], ["hybrid", "keyword", "hybrid"]);
}

#[test]
fn a_download_with_the_wrong_checksum_leaves_no_file() {
    let world = with_a_fact();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    world.set_env("HF_HUB_OFFLINE", "0");
    world.set_env("HF_ENDPOINT", format!("http://{}", server.local_addr().unwrap()));
    std::thread::spawn(move || {
        let (mut stream, _) = server.accept().unwrap();
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}").unwrap();
    });
    assert_falls_back(&world, "config.json came with the wrong checksum");
    assert_eq!(world.sh("find ../home/.cache/huggingface -type f"), "");
}

#[test]
fn it_exits_in_the_middle_of_a_request_when_its_input_ends() {
    let world = World::new();
    // Nothing writes to this file, so the loading of the model never ends.
    world.sh("mkfifo tokenizer.json");
    let mut program = world.command("exec git-dual-embed .").stdin(Stdio::piped()).spawn().unwrap();
    program.stdin.take().unwrap().write_all(b"{\"embed\": {\"text\": \"dates\"}}\n").unwrap();
    let program = std::cell::RefCell::new(program);
    wait_until("its exit", || program.borrow_mut().try_wait().unwrap().is_some());
}
