//! Recall and speed of the real router. `docs/benchmarks.md` has the method.
//!
//! `cargo bench --bench routing -- DATA [SET | prompts | speed]...`, where each set is a folder of DATA.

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
    let (data, parts) =
        arguments.split_first().expect("usage: cargo bench --bench routing -- DATA [SET | prompts | speed]...");
    for part in parts {
        if part == "speed" {
            [2000, 20_000].into_iter().for_each(speed)
        } else if part == "prompts" {
            short_prompts(&Path::new(data).join(part))
        } else if Path::new(data).join(part).join("MEMORY.md").exists() {
            working_memory(part, &Path::new(data).join(part))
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
        let manual = Vec::from_iter(include_str!("../docs/topics/verification.md").split_whitespace());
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

#[derive(serde::Deserialize)]
struct LabelledTask {
    text: String,
    paths: Vec<String>,
    needed: Vec<String>,
    #[serde(default)]
    idle: bool,
}

/// A pinned fact is in every task's route by the user's order, so it counts only against an idle prompt.
fn working_memory(name: &str, folder: &Path) {
    let world = World::new();
    world.use_model();
    world.write(MEMORY, std::fs::read_to_string(folder.join("MEMORY.md")).unwrap());
    let lines = std::fs::read_to_string(folder.join("tasks.jsonl")).unwrap();
    let labelled = lines.lines().map(|line| serde_json::from_str::<LabelledTask>(line).unwrap());
    let (idle, tasks): (Vec<_>, Vec<_>) = labelled.partition(|task| task.idle);
    let route = |task: &LabelledTask, lists: &[&str]| {
        let paths = task.paths.iter().flat_map(|path| ["--path", path]);
        let arguments = shell_words::join(paths.chain(["--", &task.text]));
        let answer = world.dual(&format!("route --json {arguments}")).expect(0).json();
        assert_eq!(answer["mode"], "hybrid", "the model is not available");
        let items = lists.iter().flat_map(|list| answer[list].as_array().unwrap());
        items.map(|item| item["id"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let mut routed = 0.0;
    let mut needed = 0.0;
    let mut both = 0.0;
    for task in &tasks {
        let ids = route(task, &["warnings", "items"]);
        routed += ids.len() as f64;
        needed += task.needed.len() as f64;
        both += ids.iter().filter(|id| task.needed.contains(id)).count() as f64;
    }
    let disturbed = idle.iter().filter(|task| !route(task, &["must_apply", "warnings", "items"]).is_empty()).count();
    println!(
        "{name}: {:.0}% of the needed facts are routed, {:.0}% of the routed are unneeded, {:.1} facts a task; \
         {disturbed} of {} idle prompts get something",
        100.0 * both / needed,
        100.0 * (1.0 - both / routed),
        routed / tasks.len() as f64,
        idle.len()
    );
}

/// With one pinned fact, a route is empty only for what is taken for small talk.
fn short_prompts(folder: &Path) {
    let world = world_with(std::iter::empty());
    world.write(MEMORY, "## Warm Memory\n- [pin:true] No GPL dependencies.\n");
    for kind in ["idle", "work"] {
        let prompts = std::fs::read_to_string(folder.join(format!("{kind}.txt"))).unwrap();
        let answers = route_all(&world, prompts.lines().map(str::to_owned), "");
        let empty = answers.iter().filter(|answer| answer["must_apply"][0].is_null()).count();
        println!("{kind}: {empty} of {} prompts are taken for small talk", answers.len());
    }
}

fn speed(count: usize) {
    let mut sentence = sentences::seeded();
    let world = world_with(std::iter::empty());
    let fact = |number: usize| {
        let path = if number.is_multiple_of(2) { format!("[path:src/part{}/**]", number / 10) } else { String::new() };
        format!("- [id:{number}]{path} {}\n", sentence(5))
    };
    world.write(MEMORY, format!("## Warm Memory\n{}", String::from_iter((0..count).map(fact))));
    let answers = route_all(&world, (0..101).map(|_| sentence(12)), "--explain --path src/part7/lib.rs");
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
