//! Speed, as ratios from one run, and the long trials at full size. `docs/performance.md` has the method.
//!
//! `cargo bench --bench speed -- [PART...] [--semver CLONE]`. `TMPDIR` chooses the file system.
//! With `--no-default-features` it builds faster, and skips the parts that need the model.

#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints, and fails by a panic")]

#[path = "../../tests/it/fresh_clone.rs"]
mod fresh_clone;
mod hook;
mod host;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/mcp_client.rs"]
mod mcp_client;
mod measure;
mod packages;
mod sentences;
#[path = "../../tests/it/stress.rs"]
mod stress;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/world.rs"]
mod world;

use std::time::Instant;

const SEMVER: &str = "https://github.com/dtolnay/semver";
const NEED_THE_MODEL: [&str; 2] = ["route-task", "clients"];

fn main() {
    let mut named: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let flag = named.iter().position(|argument| argument == "--semver");
    let semver = flag.and_then(|at| named.drain(at..at + 2).nth(1)).unwrap_or_else(|| SEMVER.into());
    let parts: [(&str, &dyn Fn()); 13] = [
        ("large", &packages::large),
        ("semver", &|| packages::semver(&semver)),
        ("status", &packages::status),
        ("growth", &packages::growth),
        ("import", &packages::import),
        ("hook", &hook::staged),
        ("scale", &hook::scale),
        ("pre-tool", &host::pre_tool),
        ("route-task", &host::route_task),
        ("clients", &host::clients),
        ("fresh-clone", &fresh_clones),
        ("kills", &|| println!("200 kills, {} of them during the run: nothing was lost", stress::kills(0..200))),
        ("crowd", &|| {
            let started = Instant::now();
            let commands = stress::crowd(200, 16);
            println!(
                "200 packages at -j 16 landed in {:.0?}, beside {commands} commands of a second process",
                started.elapsed()
            );
        }),
    ];
    let known = parts.map(|(name, _)| name);
    assert!(named.iter().all(|name| known.contains(&name.as_str())), "the parts are {known:?}");
    for (name, run) in parts.iter().filter(|(name, _)| named.is_empty() || named.iter().any(|wanted| wanted == name)) {
        println!("== {name}");
        if NEED_THE_MODEL.contains(name) && !cfg!(feature = "embed") {
            println!("skipped: it needs the `embed` feature");
            continue;
        }
        run();
    }
}

fn fresh_clones() {
    const HISTORIES: u64 = 1000;
    const THREADS: u64 = 4;
    let share = |number: u64| {
        let mut tally = fresh_clone::Tally::default();
        fresh_clone::histories(number * HISTORIES / THREADS..(number + 1) * HISTORIES / THREADS, &mut tally);
        tally
    };
    let tallies: Vec<_> = std::thread::scope(|threads| {
        let running: Vec<_> = (0..THREADS).map(|number| threads.spawn(move || share(number))).collect();
        running.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let sum = |count: fn(&fresh_clone::Tally) -> usize| tallies.iter().map(count).sum::<usize>();
    println!(
        "{HISTORIES} histories agree with a fresh clone: {} seals, {} refusals, {} landings made and {} refused",
        sum(|tally| tally.sealed),
        sum(|tally| tally.refused),
        sum(|tally| tally.landed),
        sum(|tally| tally.not_landed),
    );
}
