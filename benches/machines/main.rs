//! Agents on Temporal's workers, each worker in a network namespace of its own. `docs/benchmarks.md` has the method.
//!
//! `.ci/real-temporal --bench [SECONDS]`, as root. `SECONDS` is how long each agent sleeps.

#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints, and fails by a panic")]

#[expect(dead_code, reason = "the other benchmark uses the rest")]
#[path = "../speed/measure.rs"]
mod measure;
mod network;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/remote_world.rs"]
mod remote_world;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/temporal_world.rs"]
mod temporal_world;
mod usage;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/world.rs"]
mod world;

use std::time::{Duration, Instant};

use self::measure::{Cost, cost, side_by_side, verdict};
use self::network::{HUB_ADDRESS, Network};
use self::temporal_world::Background;
use self::world::{World, wait_until};

const PACKAGES: usize = 16;
const WORKERS: usize = 8;
const SAMPLES: usize = 7;
const USUAL_SLEEP: u64 = 18;
const EDIT: &str = "echo x >> \"src/$GIT_DUAL_PACKAGE\"";

/// The fields end in this order.
struct Bench {
    workers: Vec<Background>,
    server: Background,
    exchange: Background,
    network: Network,
    world: World,
    planned: usize,
}

fn main() {
    let seconds = std::env::args().skip(1).find(|argument| argument != "--bench");
    let seconds = seconds.map_or(USUAL_SLEEP, |seconds| seconds.parse().expect("the argument is a number of seconds"));
    let mut bench = Bench::new();
    bench.add_workers(1);
    bench.overhead();

    bench.world.agent(&format!("sleep {seconds}; {EDIT}"));
    let with_one = bench.run(Bench::report_waiting);
    bench.add_workers(WORKERS - 1);
    let before = bench.spent();
    let with_all = bench.run(|_, _| {});
    let [home, server, exchange, connections] =
        std::array::from_fn(|part| (bench.spent()[part] - before[part]) / PACKAGES as f64);
    println!(
        "one package, in CPU time: {home:.0} ms at home, {server:.0} ms at the server, \
         {exchange:.0} ms in {connections:.1} connections at the exchange"
    );
    let ratio = with_one / with_all;
    println!(
        "{PACKAGES} agents of {seconds} s: {with_one:.1} s with 1 worker, {with_all:.1} s with {WORKERS}, \
         ratio {ratio:.2} (at least 6: {})",
        verdict(ratio >= 6.0)
    );
}

fn exchange_address() -> String {
    format!("git://{HUB_ADDRESS}/exchange.git")
}

impl Bench {
    fn new() -> Self {
        let network = Network::new();
        let hub = network.at_the_hub();
        let world = World::new();
        std::os::unix::fs::symlink(which::which("ip").unwrap(), world.root.join("bin/ip")).unwrap();
        world.use_temporal(&format!("{HUB_ADDRESS}:7233"));
        world.sh("git init -q --bare \"$OUT/exchange.git\"");
        let flags = format!("--verbose --listen={HUB_ADDRESS} --export-all --enable=receive-pack --max-connections=0");
        let exchange = world.in_background("exchange", &format!("{hub} git daemon {flags} --base-path=\"$OUT\""));
        wait_until("the exchange", || world.log_of("exchange").contains("Ready"));
        // Its parts find each other on loopback. The hub has only that and the bridge.
        let server = world.start_server(&hub, "0.0.0.0");
        Self { workers: Vec::new(), server, exchange, network, world, planned: 0 }
    }

    fn add_workers(&mut self, count: usize) {
        for _ in 0..count {
            let name = format!("w{}", self.workers.len() + 1);
            let host = self.network.add_host(&name);
            let command = format!("git-dual-temporal worker --exchange {}", exchange_address());
            self.workers.push(self.world.start_worker(&host, &name, &command));
        }
    }

    fn send_agents_away(&self) {
        let runner = "['git-dual-temporal', 'submit', '{exchange}', '{job}']";
        self.world
            .config(&format!("jobs = {PACKAGES}\n[remote]\nexchange = '{}'\nrunner = {runner}", exchange_address()));
    }

    fn plan(&mut self, count: usize) {
        self.planned += count;
        self.world.plan_separate(self.planned);
    }

    fn at_home(&self, arguments: &str) -> Cost {
        cost(&self.world, &format!("{} git-dual {arguments}", self.network.at_the_hub()), 0)
    }

    /// The first pair warms the worktrees.
    fn overhead(&mut self) {
        let count = 2 * (SAMPLES + 1);
        self.world.agent(EDIT);
        self.plan(count);
        let hand_off = |number: usize| {
            let taken = self.at_home(&format!("handoff WP-{number}"));
            self.at_home(&format!("verify WP-{number}"));
            taken
        };
        let away = |pair: usize| {
            self.send_agents_away();
            hand_off(2 * pair + 1)
        };
        let here = |pair: usize| {
            self.world.config("");
            hand_off(2 * pair + 2)
        };
        let first = away(0).ms;
        here(0);
        let (away, here) = side_by_side(SAMPLES, |pair| away(pair + 1), |pair| here(pair + 1));
        println!(
            "one job: {away:.0} ms on a worker ({first:.0} ms for its first), {here:.0} ms at home, \
             overhead {:.0} ms (under 2,000: {})",
            away - here,
            verdict(away - here < 2000.0)
        );
        println!("one landing: {:.0} ms", self.at_home("land").ms / count as f64);
    }

    /// Returns the seconds from the start of `run --land` until each package has landed.
    fn run(&mut self, meanwhile: fn(&Self, &Background)) -> f64 {
        self.send_agents_away();
        self.plan(PACKAGES);
        let started = Instant::now();
        let mut run = self.world.in_background("run", &format!("{} git-dual run --land", self.network.at_the_hub()));
        meanwhile(self, &run);
        assert_eq!(run.child.wait().unwrap().code(), Some(0), "{}", self.world.log_of("run"));
        let seconds = started.elapsed().as_secs_f64();
        assert_eq!(self.world.lanes(), vec!["landed"; self.planned].join(" "));
        assert_eq!(self.world.sh("git -C \"$OUT/exchange.git\" for-each-ref"), "");
        seconds
    }

    /// Looks while each job is out and the first agent still sleeps.
    fn report_waiting(&self, run: &Background) {
        let is_a_runner = |id: &&u32| {
            std::fs::read_to_string(format!("/proc/{id}/comm")).is_ok_and(|name| name.starts_with("git-dual-tempor"))
        };
        let runners = || run.family().iter().filter(is_a_runner).count();
        let started = Instant::now();
        while runners() < PACKAGES && started.elapsed() < Duration::from_secs(USUAL_SLEEP) {
            std::thread::sleep(Duration::from_millis(200));
        }
        // The runners connect and start their workflows.
        std::thread::sleep(Duration::from_secs(2));
        let jobs = runners() as f64;
        let all = usage::footprint(run);
        let before = usage::cpu_ms(run);
        let watched = Duration::from_secs(4);
        std::thread::sleep(watched);
        println!(
            "one of {jobs} jobs that are out, at home: {:.1} processes, {:.1} threads, {:.1} MB, {:.1} open files, \
             {:.1} ms of CPU time a second",
            all.processes / jobs,
            all.threads / jobs,
            all.megabytes / jobs,
            all.open_files / jobs,
            (usage::cpu_ms(run) - before) / jobs / watched.as_secs_f64()
        );
    }

    /// CPU time at home, at the server and at the exchange, and then the connections to the exchange.
    fn spent(&self) -> [f64; 4] {
        let connections = self.world.log_of("exchange").matches("Connection from").count() as f64;
        [usage::cpu_ms_of_ended_commands(), usage::cpu_ms(&self.server), usage::cpu_ms(&self.exchange), connections]
    }
}
