//! Speed, as ratios from one run, and the two ordeals at full size. `docs/performance.md` has the method.
//!
//! `cargo bench --bench speed -- [PART...] [--semver CLONE]`. `TMPDIR` chooses the file system.

#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints, and fails by a panic")]

mod hook;
mod host;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/mcp_client.rs"]
mod mcp_client;
mod measure;
#[path = "../../tests/it/ordeals.rs"]
mod ordeals;
mod packages;
mod sentences;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/world.rs"]
mod world;

use std::time::Instant;

const SEMVER: &str = "https://github.com/dtolnay/semver";

fn main() {
    let mut named: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let flag = named.iter().position(|argument| argument == "--semver");
    let semver = flag.and_then(|at| named.drain(at..at + 2).nth(1)).unwrap_or_else(|| SEMVER.into());
    let parts: [(&str, &dyn Fn()); 12] = [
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
        ("kills", &|| println!("200 kills, {} of them during the run: nothing was lost", ordeals::kills(0..200))),
        ("crowd", &|| {
            let (started, commands) = (Instant::now(), ordeals::crowd(200, 16));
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
        run();
    }
}
