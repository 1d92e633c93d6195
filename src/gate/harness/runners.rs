//! Recognises a command that runs tests, and reads its flags.

use super::entries::among;
use super::fact::{COVERAGE, Effect, FILTER, Fact, IGNORED, LINTER, PATHS, Run};

/// Each list holds flags, divided by spaces.
struct Runner {
    names: &'static str,
    /// One of these words must follow; none if empty.
    verbs: &'static str,
    /// Fewer tests run, or failures count for less.
    rigs: &'static str,
    filters: &'static str,
    excludes: &'static str,
    picks: &'static str,
    requires: &'static str,
    /// They take a value that is not a test path.
    valued: &'static str,
}

const PLAIN: Runner =
    Runner { names: "", verbs: "", rigs: "", filters: "", excludes: "", picks: "", requires: "", valued: "" };

const RUNNERS: &[Runner] = &[
    Runner {
        names: "pytest py.test nosetests nose2",
        rigs: "--collect-only --co --lf --last-failed --sw-skip --setup-only --setup-plan --fixtures --markers \
            --snapshot-update --force-regen --suppress-no-test-exit-code --suppress-tests-failed-exit-code --no-cov \
            --reruns",
        filters: "-k -m",
        excludes: "--ignore --ignore-glob --deselect",
        requires: "--doctest-modules --runslow",
        valued: "-c -p -o -n -W --cov --cov-report --cov-config --junitxml --junit-xml --rootdir --basetemp --ds --html",
        ..PLAIN
    },
    Runner { names: "unittest", filters: "-k", valued: "-t", ..PLAIN },
    Runner {
        names: "cargo cross",
        verbs: "test t nextest tarpaulin llvm-cov",
        rigs: "--no-run --list --ignored --retries --no-default-features",
        filters: "-E --filter-expr --filterset",
        excludes: "--skip --exclude",
        picks: "-p --package --test --bin --example",
        requires: "--workspace --all --all-features --include-ignored",
        valued: "--target --manifest-path --profile -j --jobs --color --test-threads --target-dir -Z --format",
    },
    Runner {
        names: "go gotestsum richgo",
        verbs: "test --",
        rigs: "-short -c -n -list -exec -update",
        filters: "-run",
        excludes: "-skip",
        requires: "-race",
        valued: "-coverprofile -coverpkg -covermode -timeout -count -p -parallel -o -bench -mod -ldflags",
        ..PLAIN
    },
    Runner {
        names: "jest vitest mocha _mocha ava tap tape jasmine karma bats",
        rigs: "--passWithNoTests --onlyChanged -o --changed --changedSince --onlyFailures --lastCommit --listTests \
            --findRelatedTests --showConfig --dry-run --invert --updateSnapshot --update -u \
            --dangerouslyIgnoreUnhandledErrors --pass-on-failing-test-suite --retries --retry list related",
        filters: "-t --testNamePattern --testPathPattern --testPathPatterns -g --grep --fgrep -f --match --filter",
        excludes: "--testPathIgnorePatterns --modulePathIgnorePatterns --exclude --ignore --ignoreProjects",
        picks: "--selectProjects --project",
        requires: "--recursive",
        valued: "--require -r --config -c --reporter -R --reporters --file --opts --outputFile --import --ui --env",
        ..PLAIN
    },
    Runner {
        names: "node tsx bun deno playwright react-scripts ng",
        verbs: "--test test",
        rigs: "--test-only --test-update-snapshots --passWithNoTests --update-snapshots --list --no-run",
        filters: "--test-name-pattern --filter -t --grep -g --testPathPattern",
        excludes: "--test-skip-pattern --ignore --grep-invert --testPathIgnorePatterns",
        valued: "--import --require -r --loader --test-reporter --config",
        ..PLAIN
    },
    Runner {
        names: "mvn mvnw",
        verbs: "test verify install package deploy integration-test",
        rigs: "-DskipTests -DskipITs -Dmaven.test.skip -Dmaven.test.skip.exec -Dmaven.test.failure.ignore \
            -DtestFailureIgnore -fn --fail-never -Djacoco.skip",
        filters: "-Dtest -Dit.test -Dgroups",
        excludes: "-DexcludedGroups -Dsurefire.excludes",
        picks: "-pl --projects",
        ..PLAIN
    },
    Runner {
        names: "gradle gradlew",
        verbs: "test check build",
        rigs: "--dry-run -m --test-dry-run",
        filters: "--tests",
        excludes: "-x --exclude-task",
        ..PLAIN
    },
    Runner { names: "tox nox", rigs: "--notest -l --list", valued: "-e -s -c -f -m", ..PLAIN },
    Runner { names: "manage.py django-admin setup.py hatch dotnet", verbs: "test", excludes: "--exclude-tag", ..PLAIN },
    Runner { names: "rspec ctest phpunit", filters: "-R -e --filter", excludes: "-E", ..PLAIN },
];

/// Programs that run a named task, which may be the tests.
const TASK_RUNNERS: &str = "npm yarn pnpm bun make gmake just task turbo lerna nx rake run-s run-p npm-run-all poe";
/// Programs that start the rest of their command line.
const LAUNCHERS: &str = "env time timeout exec command sudo nice xvfb-run npx pnpx bunx uv uvx poetry pipenv pdm hatch \
    rye bundle coverage nyc c8 istanbul cross-env dotenv python py node sh bash zsh dash ts-node tsx npm yarn pnpm \
    docker docker-compose rustup retry travis_wait travis_retry call xargs";
const LINTERS: &str = "eslint tsc biome ruff flake8 pylint mypy pyright clippy golangci-lint staticcheck";
const WHOLE_SUITE: &str = "test tests check ci cov cover coverage all verify run t travis full sh bash py js mjs ts";
const SWITCHES: &str = "-v -vv -q -x -s -ra -- --verbose --quiet --bail --ci --coverage --run --runInBand -i --silent \
    --exit --check-leaks --release --locked --nocapture --exact -cover";
const FLOORS: &str = "--cov-fail-under --fail-under --fail-under-lines --lines --branches --functions --statements";

/// `words` is one simple command.
pub fn recognise(words: &[String]) -> Option<Run> {
    let run = |runner, callee, facts| Some(Run { runner, command: words.join(" "), callee, facts });
    let first = program(words.first()?);
    let is_launched = among(first, LAUNCHERS) || words[0].starts_with('$');
    let fetches = |word: &String| among(word, "install add i ci sync pip remove update") && first != "npm";
    if is_launched && words.iter().take(4).any(fetches) || (first == "npm" && words.get(1).is_some_and(|word| among(word, "i install ci"))) {
        return None;
    }
    for (index, word) in words.iter().enumerate().take(if is_launched { 24 } else { 1 }) {
        let (name, rest) = (program(word), &words[index + 1..]);
        let is_verb = |runner: &Runner, word: &String| among(word.rsplit(':').next().unwrap_or_default(), runner.verbs);
        // A variable in place of the program is taken to be the tool that it is named after.
        let lower = name.trim_matches(['$', '{', '}', '(', ')']).to_lowercase();
        let runner = RUNNERS.iter().find(|runner| {
            among(&lower, runner.names) && (runner.verbs.is_empty() || rest.iter().take(8).any(|word| is_verb(runner, word)))
        });
        if let Some(runner) = runner.filter(|_| index == 0 || !among(&words[index - 1], "--with --extra --group")) {
            let mut facts = read(runner, rest);
            facts.extend(floors(&words[..index]));
            facts.extend(words[..index].iter().filter(|word| among(word, "-O -OO")).map(|word| Effect::Rigs.of("assertions are switched off", word)));
            facts.extend(words[..index].iter().filter_map(|word| word.split_once('=')).flat_map(|(name, value)| environment(name, value)));
            let config = rest.iter().skip_while(|word| !among(word, "-c --config")).nth(1).map(String::as_str);
            let config = config.or_else(|| rest.iter().find_map(|word| word.strip_prefix("--config=")));
            return run(runner.names.split(' ').next()?, config.map(str::to_owned), facts);
        }
    }
    if let limits @ [_, ..] = &floors(words)[..] {
        return run("coverage", None, limits.to_vec());
    }
    if let Some(linter) = words.iter().take(if is_launched || first == "cargo" { 4 } else { 1 }).find(|word| among(program(word), LINTERS)) {
        return run(LINTER, Some(linter.clone()), Vec::new());
    }
    let (callee, rest) = callee(words, is_launched)?;
    let parts = callee.rsplit('/').next()?.split(|c: char| !c.is_alphanumeric());
    let narrower: Vec<_> = parts.filter(|part| !among(part, WHOLE_SUITE) && !part.ends_with("tests")).collect();
    let mut facts = passed_on(rest);
    if among(first, TASK_RUNNERS) && !narrower.is_empty() {
        facts.push(Effect::Picks.of("the test tasks", callee));
    } else if !among(first, TASK_RUNNERS) && !callee.contains('$') {
        facts.push(Effect::Keeps.of("the test scripts", callee.trim_start_matches("./")));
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
    let mut facts: Vec<_> = ["pytest", "jest"].iter().flat_map(|name| flags(name, &shell_words::join(&words[start..]))).collect();
    facts.retain(|fact| fact.effect != Effect::Requires);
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
        _ if is_on && (among(name, "PYTHONOPTIMIZE INSTA_FORCE_PASS UPDATE_EXPECT UPDATE_SNAPSHOTS")
            || (name.contains("SKIP") && name.contains("TEST"))
            || (name == "INSTA_UPDATE" && value == "always")
            || (name.starts_with("CARGO_TARGET_") && name.ends_with("_RUNNER") && among(value, "true echo /bin/true"))) =>
        {
            vec![Effect::Rigs.of("a variable changes how the tests are judged", name)]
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
        parts.any(|part| among(part, "test tests runtests unittest unittests") || (is_task && among(part, "check ci cover coverage")))
    };
    let is_script = |word: &String| word.contains(['/', '.']) && !word.contains("requirements");
    let index = (words.iter().take(if is_task || is_launched { 6 } else { 1 }))
        .position(|word| !word.starts_with('-') && !word.contains('=') && names_tests(word) && (is_task || is_script(word)))?;
    let is_other_check = ["lint", "format", "fmt", "type", "style"].iter().any(|word| words[index].contains(word));
    (!is_other_check).then(|| (&words[index], &words[index + 1..]))
}

fn floors(words: &[String]) -> Vec<Fact> {
    let floor = |(index, word): (usize, &String)| {
        let (flag, value) = word.split_once('=').or_else(|| Some((word, words.get(index + 1)?)))?;
        let key = if flag.contains("fail-under") { COVERAGE.to_owned() } else { format!("{COVERAGE} for {}", flag.trim_start_matches('-')) };
        (among(flag, FLOORS) && value.parse::<f64>().is_ok()).then(|| Effect::Floor.of(key, value))
    };
    words.iter().enumerate().filter_map(floor).collect()
}

fn read(runner: &Runner, words: &[String]) -> Vec<Fact> {
    let family = runner.names.split(' ').next().unwrap_or_default();
    let mut facts = floors(words);
    let mut words = words.iter().map(String::as_str);
    let mut after_unknown = false;
    while let Some(word) = words.next() {
        let (flag, attached) = match word.split_once('=').filter(|_| word.starts_with('-')) {
            Some((flag, value)) => (flag, Some(value)),
            None if family == "pytest" && word.len() > 2 && word.starts_with("-k") => ("-k", word.get(2..)),
            None => (word, None),
        };
        let flag = if family == "go" { flag.strip_prefix("-test.").map_or(flag.to_owned(), |rest| format!("-{rest}")) } else { flag.to_owned() };
        let flag = flag.as_str();
        let mut value = || attached.or_else(|| words.next()).unwrap_or_default();
        let follows_unknown = std::mem::take(&mut after_unknown);
        if among(flag, runner.rigs) || among(flag, "--help --version") || (family == "go" && word == "-count=0") {
            facts.extend((attached != Some("false")).then(|| Effect::Rigs.of("fewer tests run, or failures count for less", flag)));
        } else if among(flag, runner.filters) {
            facts.extend(Some(value()).filter(|value| !among(value, ". .*") && !value.starts_with('$')).map(|value| Effect::Filters.of(FILTER, value)));
        } else if among(flag, runner.excludes) {
            let is_relevant = |item: &&str| family != "gradle" || item.to_lowercase().contains("test") || *item == "check";
            facts.extend(value().split(',').filter(is_relevant).map(|item| Effect::Excludes.of(IGNORED, item)));
        } else if among(flag, runner.picks) {
            let key = if among(flag, "--test --bin --example") { "the targets" } else { "the packages" };
            facts.extend(value().split(',').map(|item| Effect::Picks.of(key, item)));
        } else if family == "cargo" && among(flag, "--lib --bins --doc --examples --benches") {
            facts.push(Effect::Picks.of("the targets", flag));
        } else if among(flag, runner.requires) {
            facts.push(Effect::Requires.of("the flags", if flag == "--all" { "--workspace" } else { flag }));
        } else if among(flag, "--features -tags") {
            facts.extend(value().split([',', ' ']).map(|item| Effect::Requires.of("the features", item)));
        } else if among(flag, runner.valued) && (flag != "--cov" || attached.is_some()) {
            let value = value();
            let drops_settings = value == "/dev/null" || ["addopts=", "testpaths=", "python_", "no:python"].iter().any(|start| value.starts_with(start));
            facts.extend(drops_settings.then(|| Effect::Rigs.of("the runner's settings are overridden", value)));
        } else if flag.starts_with('-') {
            after_unknown = attached.is_none() && !among(flag, SWITCHES);
        } else if !among(word, runner.verbs) && !among(word, "run watch discover start") && !word.starts_with('+') {
            let is_value = follows_unknown && !["test", "spec", "./"].iter().any(|sign| word.contains(sign));
            facts.extend((!is_value).then(|| operand(family, word)).flatten());
        }
    }
    facts
}

fn operand(family: &str, word: &str) -> Option<Fact> {
    match family {
        "go" if word.contains("grep") => Some(Effect::Filters.of(FILTER, word)),
        _ if word.contains(['$', '`', '%']) || word.is_empty() => None,
        "mvn" | "tox" => None,
        "gradle" => word.contains(':').then(|| Effect::Picks.of("the packages", word)),
        "cargo" => Some(Effect::Filters.of(FILTER, word)),
        "go" => Some(Effect::Searches.of(PATHS, match word.strip_suffix("...") {
            Some(folder) => format!("{}**", folder.trim_start_matches("./")),
            None => format!("{}/*.go", word.trim_end_matches('/')),
        })),
        _ => Some(Effect::Searches.of(PATHS, word)),
    }
}
