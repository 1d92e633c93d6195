//! Speed, as ratios from one run, and the long trials at full size. `docs/benchmarks.md` has the method.
//!
//! `cargo bench --bench speed -- [PART...] [--semver CLONE] [--humanize CLONE]`. `TMPDIR` chooses the file system.
//! With `--no-default-features` it builds faster, and skips the parts that need the model.

#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints, and fails by a panic")]

mod environment;
#[path = "../../tests/it/fresh_clone.rs"]
mod fresh_clone;
mod hook;
mod host;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/mcp_client.rs"]
mod mcp_client;
mod measure;
mod output;
mod packages;
mod plans;
mod sentences;
mod start;
#[path = "../../tests/it/stress.rs"]
mod stress;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/world.rs"]
mod world;

use std::ops::Range;
use std::time::Instant;

const SEMVER: &str = "https://github.com/dtolnay/semver";
const HUMANIZE: &str = "https://github.com/python-humanize/humanize";
const THREADS: u64 = 4;
const NEED_THE_MODEL: [&str; 2] = ["route-task", "clients"];

fn main() {
    let mut named: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let semver = take_option(&mut named, "--semver").unwrap_or_else(|| SEMVER.into());
    let humanize = take_option(&mut named, "--humanize").unwrap_or_else(|| HUMANIZE.into());
    let parts: [(&str, &dyn Fn()); 18] = [
        ("large", &packages::large),
        ("semver", &|| packages::semver(&semver)),
        ("environment", &|| environment::builds(&humanize)),
        ("first-prompt", &start::first_prompt),
        ("output", &output::flood),
        ("landing", &plans::landing),
        ("plan-size", &plans::size),
        ("status", &packages::status),
        ("growth", &packages::growth),
        ("import", &packages::import),
        ("hook", &hook::staged),
        ("scale", &hook::scale),
        ("pre-tool", &host::pre_tool),
        ("route-task", &host::route_task),
        ("clients", &host::clients),
        ("fresh-clone", &fresh_clones),
        ("kills", &kills),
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

fn take_option(arguments: &mut Vec<String>, name: &str) -> Option<String> {
    let at = arguments.iter().position(|argument| argument == name)?;
    arguments.drain(at..at + 2).nth(1)
}

/// Gives each of a few threads its share of the seeds.
fn in_threads<T: Send>(seeds: u64, work: impl Fn(Range<u64>) -> T + Sync) -> Vec<T> {
    let work = &work;
    std::thread::scope(|threads| {
        let share = |number: u64| number * seeds / THREADS..(number + 1) * seeds / THREADS;
        let running: Vec<_> = (0..THREADS).map(|number| threads.spawn(move || work(share(number)))).collect();
        running.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

fn kills() {
    const KILLS: u64 = 2000;
    let plans: usize = in_threads(KILLS, |seeds| stress::kills(seeds, (KILLS / THREADS) as usize)).into_iter().sum();
    println!("{KILLS} kills of a running command, in {plans} plans: nothing was lost");
}

fn fresh_clones() {
    const HISTORIES: u64 = 1000;
    let tallies = in_threads(HISTORIES, |seeds| {
        let mut tally = fresh_clone::Tally::default();
        fresh_clone::histories(seeds, &mut tally);
        tally
    });
    let sum = |count: fn(&fresh_clone::Tally) -> usize| tallies.iter().map(count).sum::<usize>();
    println!(
        "{HISTORIES} histories agree with a fresh clone: {} seals and {} refusals, {} of them on a copied environment; \
         {} landings made alone, {} in a queue, and {} not made",
        sum(|tally| tally.sealed),
        sum(|tally| tally.refused),
        sum(|tally| tally.on_a_copy),
        sum(|tally| tally.landed),
        sum(|tally| tally.landed_in_a_queue),
        sum(|tally| tally.not_landed),
    );
}
