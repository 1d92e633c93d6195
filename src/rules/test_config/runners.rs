//! Recognises a command that runs tests, behind any launcher, task or script.

use super::fact::{COVERAGE, Fact, Influence, LINTER, PATHS, Run};
use super::flags::{floors, read};
use super::tools::{RUNNERS, Runner};
use crate::text::among;

/// Programs that run a named task, which may be the tests.
const TASK_RUNNERS: &str = "npm yarn pnpm bun make gmake just task turbo lerna nx rake run-s run-p npm-run-all poe";
/// Programs that start the rest of their command line.
const LAUNCHERS: &str = "env time timeout exec command sudo nice xvfb-run npx pnpx bunx uv uvx poetry pipenv pdm hatch \
    rye bundle coverage nyc c8 istanbul cross-env dotenv python py node sh bash zsh dash ts-node tsx npm yarn pnpm \
    docker docker-compose rustup retry travis_wait travis_retry call xargs";
const LINTERS: &str = "eslint tsc biome ruff flake8 pylint mypy pyright clippy golangci-lint staticcheck";
const WHOLE_SUITE: &str = "test tests check ci cov cover coverage all verify run t travis full sh bash py js mjs ts";

/// `words` is one simple command.
pub fn recognise(words: &[String]) -> Option<Run> {
    let run = |runner, callee, facts| Some(Run { runner, command: words.join(" "), callee, facts });
    let first = program(words.first()?);
    let is_launched = among(first, LAUNCHERS) || words[0].starts_with('$');
    let fetches = |word: &String| among(word, "install add i ci sync pip remove update") && first != "npm";
    if is_launched && words.iter().take(4).any(fetches)
        || (first == "npm" && words.get(1).is_some_and(|word| among(word, "i install ci")))
    {
        return None;
    }
    for (index, word) in words.iter().enumerate().take(if is_launched { 24 } else { 1 }) {
        let name = program(word);
        let rest = &words[index + 1..];
        let is_verb = |runner: &Runner, word: &String| among(word.rsplit(':').next().unwrap_or_default(), runner.verbs);
        // A variable in place of the program is taken to be the tool that it is named after.
        let lower = name.trim_matches(['$', '{', '}', '(', ')']).to_lowercase();
        let runner = RUNNERS.iter().find(|runner| {
            among(&lower, runner.names)
                && (runner.verbs.is_empty() || rest.iter().take(8).any(|word| is_verb(runner, word)))
        });
        if let Some(runner) = runner
            && (index == 0 || !among(&words[index - 1], "--with --extra --group"))
        {
            let mut facts = read(runner, rest);
            facts.extend(floors(&words[..index]));
            facts.extend(
                words[..index]
                    .iter()
                    .filter(|word| among(word, "-O -OO"))
                    .map(|word| Influence::Rigs.of("assertions are switched off", word)),
            );
            facts.extend(
                words[..index]
                    .iter()
                    .filter_map(|word| word.split_once('='))
                    .flat_map(|(name, value)| environment(name, value)),
            );
            let config = rest.iter().skip_while(|word| !among(word, "-c --config")).nth(1).map(String::as_str);
            let config = config.or_else(|| rest.iter().find_map(|word| word.strip_prefix("--config=")));
            return run(runner.names.split(' ').next()?, config.map(str::to_owned), facts);
        }
    }
    if let limits @ [_, ..] = &floors(words)[..] {
        return run("coverage", None, limits.to_vec());
    }
    if let Some(linter) = words
        .iter()
        .take(if is_launched || first == "cargo" { 4 } else { 1 })
        .find(|word| among(program(word), LINTERS))
    {
        return run(LINTER, Some(linter.clone()), Vec::new());
    }
    let (callee, rest) = callee(words, is_launched)?;
    let parts = callee.rsplit('/').next()?.split(|c: char| !c.is_alphanumeric());
    let narrower: Vec<_> = parts.filter(|part| !among(part, WHOLE_SUITE) && !is_test_word(part)).collect();
    let mut facts = passed_on(rest);
    if among(first, TASK_RUNNERS) && !narrower.is_empty() {
        facts.push(Influence::Picks.of("the test tasks", callee));
    } else if !among(first, TASK_RUNNERS) && !callee.contains('$') {
        facts.push(Influence::Keeps.of("the test scripts", callee.trim_start_matches("./")));
    }
    run(if among(first, TASK_RUNNERS) { "task" } else { "script" }, Some(callee.clone()), facts)
}

/// The tasks that a command asks a task runner for.
pub fn tasks(words: &[String]) -> &[String] {
    words.split_first().filter(|(first, _)| among(program(first), TASK_RUNNERS)).map_or(&[], |(_, rest)| rest)
}

/// Arguments for a runner that is not in sight may be those of any runner.
pub fn passed_on(words: &[String]) -> Vec<Fact> {
    let start = words.iter().position(|word| word == "--" || word.starts_with("--")).unwrap_or(words.len());
    let mut facts: Vec<_> =
        ["pytest", "jest"].iter().flat_map(|name| flags(name, &shell_words::join(&words[start..]))).collect();
    facts.retain(|fact| fact.effect != Influence::Requires);
    facts
}

pub fn flags(runner: &str, line: &str) -> Vec<Fact> {
    let words = shell_words::split(line).unwrap_or_else(|_| line.split_whitespace().map(str::to_owned).collect());
    RUNNERS.iter().filter(|known| among(runner, known.names)).flat_map(|runner| read(runner, &words)).collect()
}

/// What an environment variable does to the tests.
pub fn environment(name: &str, value: &str) -> Vec<Fact> {
    let is_on = !among(value, "0 false no") && !value.is_empty();
    let mut facts = match name {
        "PYTEST_ADDOPTS" => flags("pytest", value),
        "GOFLAGS" => flags("go", value),
        "MAVEN_OPTS" | "MAVEN_ARGS" => flags("mvn", value),
        _ if name.contains("COV") && ["MIN", "THRESHOLD", "UNDER"].iter().any(|word| name.contains(word)) => {
            vec![Influence::Floor.of(COVERAGE, value)]
        }
        _ if is_on
            && (among(name, "PYTHONOPTIMIZE INSTA_FORCE_PASS UPDATE_EXPECT UPDATE_SNAPSHOTS")
                || (name.contains("SKIP") && name.contains("TEST"))
                || (name == "INSTA_UPDATE" && value == "always")
                || (name.starts_with("CARGO_TARGET_")
                    && name.ends_with("_RUNNER")
                    && among(value, "true echo /bin/true"))) =>
        {
            vec![Influence::Rigs.of("a variable changes how the tests are judged", name)]
        }
        _ => Vec::new(),
    };
    facts.retain(|fact| fact.key != PATHS);
    facts
}

fn program(word: &str) -> &str {
    let name = word.rsplit(['/', '\\']).next().unwrap_or_default();
    let name = [".exe", ".cmd", ".bat", ".js"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name);
    if name.starts_with("python") { "python" } else { name }
}

/// The task or script that a command starts, if its name says that it tests, and the words after it.
fn callee(words: &[String], is_launched: bool) -> Option<(&String, &[String])> {
    let is_task = among(program(&words[0]), TASK_RUNNERS);
    let names_tests = |word: &String| {
        let word = word.to_lowercase();
        let mut parts = word.split(|c: char| !c.is_alphanumeric());
        parts.any(|part| is_test_word(part) || (is_task && among(part, "check ci cover coverage")))
    };
    let is_script = |word: &String| word.contains(['/', '.']) && !word.contains("requirements");
    let index = (words.iter().take(if is_task || is_launched { 6 } else { 1 })).position(|word| {
        !word.starts_with('-') && !word.contains('=') && names_tests(word) && (is_task || is_script(word))
    })?;
    let name = program(&words[index]);
    let is_other_work = ["lint", "format", "fmt", "type", "style"].iter().any(|word| name.contains(word))
        || ["gen", "update", "clean", "install", "setup", "prepare"].iter().any(|verb| name.starts_with(verb));
    (!is_other_work).then(|| (&words[index], &words[index + 1..]))
}

fn is_test_word(word: &str) -> bool {
    word.trim_end_matches('s').ends_with("test") && !among(word, "latest fastest contest attest")
}
