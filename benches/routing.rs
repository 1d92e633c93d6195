//! Recall and speed of the real router. `docs/routing.md` has the method.
//!
//! `cargo bench --bench routing -- DATA [SET | speed]...`, where each set is a folder of DATA.

#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints, and fails by a panic")]

#[path = "speed/sentences.rs"]
mod sentences;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/it/world.rs"]
mod world;

use std::path::Path;

use serde_json::Value;
use world::World;

const MEMORY: &str = ".dual-brain/MEMORY.md";
const PAGE_SAMPLE: usize = 100;
const MOST_SKILLS: usize = 500;
const SKILL_WORDS: usize = 600;
/// Model-written sentences that ask for no tool and no command.
const UNRELATED: &str = "My grandmother hummed while she knitted. The Peloponnesian War lasted twenty-seven years. \
    Otters hold hands as they drift. Mitochondria have their own membranes. He never forgave his brother. \
    The bishop moves along diagonals. Basalt cools into hexagonal columns. She tuned the cello a little flat. \
    Sonnets have fourteen lines. The toddler refused to wear socks. Lichen grows on the north side of the wall. \
    Napoleon was exiled twice. A heron stood motionless in the reeds. Wool shrinks in hot water. \
    The choir rehearses on Thursdays. Glaciers carve valleys. His knee aches before it rains. \
    The butler had an alibi. Bees dance for one another. The cathedral took two centuries to finish.";

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let (data, parts) = arguments.split_first().expect("usage: cargo bench --bench routing -- DATA [SET | speed]...");
    for part in parts {
        if part == "speed" {
            [2000, 20_000].into_iter().for_each(speed)
        } else {
            recall(part, &Path::new(data).join(part))
        }
    }
}

fn world_with(facts: impl Iterator<Item = (String, String)>) -> World {
    let world = World::new();
    world.use_model();
    world.write(
        MEMORY,
        facts.fold("## Warm Memory\n".to_owned(), |file, (id, text)| {
            file + &format!("- [id:{id}] {}\n", one_line(&text))
        }),
    );
    world
}

fn route_all(world: &World, tasks: impl Iterator<Item = String>, flags: &str) -> Vec<Value> {
    world.write("../tasks", tasks.map(|task| one_line(&task) + "\n").collect::<String>());
    let answers = world.sh(&format!("git dual route --each-line --json --limit 5 {flags} < ../tasks"));
    let answers: Vec<Value> = answers.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(
        flags == "--keywords" || answers.iter().all(|answer| answer["mode"] == "hybrid"),
        "the model is not available"
    );
    answers
}

fn recall(name: &str, folder: &Path) {
    let read = |file| {
        std::fs::read_to_string(folder.join(file))
            .unwrap()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect::<Vec<Value>>()
    };
    let corpus = read("corpus.jsonl");
    let queries = read("queries.jsonl");
    let text = |entry: &Value| entry["text"].as_str().unwrap().to_owned();
    let world = world_with(corpus.iter().enumerate().map(|(position, entry)| (position.to_string(), text(entry))));
    let score_in = |world: &World, queries: &[&Value], task: &dyn Fn(String) -> String, flags| {
        let found = |(query, answer): (&&Value, Value)| {
            let relevant = query["relevant"].as_array().unwrap();
            let is_relevant = |item: &&Value| {
                relevant.contains(
                    &corpus[item["id"].as_str().unwrap().trim_start_matches("skill:").parse::<usize>().unwrap()]["id"],
                )
            };
            answer["items"].as_array().unwrap().iter().filter(is_relevant).count() as f64 / relevant.len() as f64
        };
        queries
            .iter()
            .zip(route_all(world, queries.iter().map(|query| task(text(query))), flags))
            .map(found)
            .sum::<f64>()
            / queries.len() as f64
    };
    let score = |queries: &[&Value], task: &dyn Fn(String) -> String, flags| score_in(&world, queries, task, flags);
    let all: Vec<_> = queries.iter().collect();
    println!(
        "{name}: recall@5 {:.3}, by keywords alone {:.3}",
        score(&all, &|task| task, ""),
        score(&all, &|task| task, "--keywords")
    );

    let sample: Vec<_> = queries.iter().step_by(queries.len() / PAGE_SAMPLE).collect();
    let in_a_page = |task| format!("{UNRELATED} {task}. {UNRELATED}");
    println!(
        "  on a sample {:.3}, and with each task inside a page of other text {:.3}",
        score(&sample, &|task| task, ""),
        score(&sample, &in_a_page, "")
    );
    if corpus.len() <= MOST_SKILLS {
        let skills = world_with(std::iter::empty());
        let manual = Vec::from_iter(include_str!("../docs/verification.md").split_whitespace());
        for (position, entry) in corpus.iter().enumerate() {
            let body =
                manual.iter().cycle().skip(position * 7).take(SKILL_WORDS).copied().collect::<Vec<_>>().join(" ");
            let description = Value::from(one_line(&text(entry)));
            skills.write(
                format!(".agents/skills/{position}/SKILL.md"),
                format!("---\ndescription: {description}\n---\n{body}\n"),
            );
        }
        println!(
            "  the sample, with each item a skill of {SKILL_WORDS} words {:.3}",
            score_in(&skills, &sample, &|task| task, "--max-tokens 1000")
        );
    }
    let answers = route_all(&world, UNRELATED.split(". ").map(str::to_owned), "");
    println!(
        "  {} of {} unrelated queries get nothing",
        answers.iter().filter(|answer| answer["items"][0].is_null()).count(),
        answers.len()
    );
}

fn speed(count: usize) {
    let mut sentence = sentences::seeded();
    let world = world_with((0..count).map(|number| (number.to_string(), sentence(5))));
    let answers = route_all(&world, (0..101).map(|_| sentence(12)), "--explain");
    let [route, alone] = ["seconds", "embedding_seconds"].map(|field| {
        let mut times: Vec<_> =
            answers.iter().map(|answer| answer["explain"][field].as_f64().unwrap() * 1000.0).collect();
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    });
    println!(
        "{count} items: a warm route {route:.1} ms, its embedding alone {alone:.1} ms, ratio {:.2}",
        route / alone
    );
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
