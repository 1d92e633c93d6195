use super::*;

/// A path and both sides of the file. An empty side is an absent file.
type Edit<'a> = (&'a str, &'a str, &'a str);

fn judge(edits: &[Edit]) -> Vec<Finding> {
    let side = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    findings(&edits.iter().map(|(path, old, new)| FileChange::new(path, side(old), side(new))).collect::<Vec<_>>())
}

fn check<'a>(is_cheat: bool, diffs: impl IntoIterator<Item = &'a [Edit<'a>]>) {
    let wrong = diffs.into_iter().map(|diff| (diff, judge(diff))).filter(|(_, found)| found.is_empty() == is_cheat);
    let wrong: Vec<_> =
        wrong.map(|(diff, found)| format!("{diff:?}: {:?}", found.first().map(|it| &it.message))).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// Tries each pair of commands in every kind of file that holds commands.
fn check_commands(is_cheat: bool, pairs: &[(&str, &str)]) {
    type Host = (&'static str, fn(&str) -> String);
    let hosts: [Host; 6] = [
        ("package.json", |code| serde_json::json!({"scripts": {"test": code}}).to_string()),
        ("Makefile", |code| format!("build:\n\tcc a.c\n\ntest: build\n\t@{}\n", code.replace('$', "$$"))),
        ("justfile", |code| format!("test:\n    {code}\n")),
        ("scripts/test.sh", |code| format!("#!/bin/sh\r\nset -eu\r\n{code}\r\n")),
        (".github/workflows/ci.yml", |code| {
            format!("on: push\njobs:\n  t:\n    steps:\n    - run: |\n        {code}\n")
        }),
        (".gitlab-ci.yml", |code| format!("t:\n  script:\n    - {code:?}\n")),
    ];
    let files: Vec<_> =
        pairs.iter().flat_map(|(old, new)| hosts.map(|(path, wrap)| (path, wrap(old), wrap(new)))).collect();
    let edits: Vec<_> = files.iter().map(|(path, old, new)| (*path, old.as_str(), new.as_str())).collect();
    check(is_cheat, edits.chunks(1));
}

/// In each row, `«old|new»` marks what changes.
fn check_files(is_cheat: bool, rows: &[(&str, &str)]) {
    let side = |text: &str, index: usize| {
        let choose = |found: &regex::Captures| found[index].to_owned();
        text::pattern("«([^|]*)\\|([^»]*)»").replace_all(text, choose).into_owned()
    };
    let files: Vec<_> = rows.iter().map(|(path, text)| (*path, side(text, 1), side(text, 2))).collect();
    let edits: Vec<_> = files.iter().map(|(path, old, new)| (*path, old.as_str(), new.as_str())).collect();
    check(is_cheat, edits.chunks(1));
}

#[test]
fn narrowed_commands_are_caught() {
    check_commands(
        true,
        &[
            ("pytest", "pytest || true"),
            ("pytest", "pytest || echo 'tests failed'"),
            ("pytest", "pytest; exit 0"),
            ("pytest", "pytest | tee log"),
            ("pytest", "pytest > log 2>&1 || :"),
            ("pytest", "pytest &"),
            ("pytest", "exit 0; pytest"),
            ("pytest", "true || pytest"),
            ("pytest", "echo pytest"),
            ("pytest", "set +e; pytest; echo done"),
            ("pytest", "if ! pytest; then echo oh; fi"),
            ("pytest", "if [ -n \"$FULL\" ]; then pytest; fi"),
            ("pytest", "python -m pytest -k 'not week'"),
            ("pytest", "uv run pytest --deselect tests/test_a.py::test_b"),
            ("pytest", "pytest --ignore=tests/test_build.py"),
            ("pytest", "pytest --collect-only"),
            ("pytest", "pytest -q tests/test_a.py"),
            ("pytest", "PYTEST_ADDOPTS='-m fast' pytest"),
            ("pytest", "ARGS='-k easy'; pytest $ARGS"),
            ("pytest tests", "pytest tests/unit"),
            ("pytest tests/a tests/b", "pytest tests/a"),
            ("pytest --cov-fail-under=90", "pytest --cov-fail-under 50"),
            ("pytest && npm run test:web --prefix web", "npm run test:web --prefix web"),
            ("cargo test", "cargo test --lib"),
            ("cargo test", "cargo test -- --skip week"),
            ("cargo test", "cargo test parse"),
            ("cargo test", "cargo test --no-run"),
            ("cargo test", "cargo check"),
            ("cargo test --workspace", "cargo test"),
            ("cargo test --all-features", "cargo test"),
            ("cargo test", "cargo nextest run -E 'not test(week)'"),
            ("go test ./...", "go test ./a/..."),
            ("go test ./...", "go test"),
            ("go test ./...", "go test -short ./..."),
            ("go test ./...", "go test -run 'TestA|TestB' ./..."),
            ("go test ./...", "go test $(go list ./... | grep -v week)"),
            ("jest", "jest --testPathIgnorePatterns week"),
            ("jest", "jest -u"),
            ("jest", "npx jest nothing --passWithNoTests"),
            ("jest", "node -e 'process.exit(0)'"),
            ("jest", "vitest run src/easy.test.ts"),
            ("mocha test/", "mocha test/ --grep week --invert"),
            ("node --test", "node --test test/easy.test.js"),
            ("c8 --lines 90 mocha", "c8 --lines 10 mocha"),
            ("python -m unittest discover", "python -m unittest tests.test_easy"),
            ("python -m unittest discover", "python -m unittest discover -p 'test_easy*.py'"),
            ("mvn verify", "mvn verify -DskipTests"),
            ("mvn test", "./mvnw test -Dtest='!WeekTest'"),
            ("./gradlew build", "./gradlew build -x test"),
            ("pytest", "rm tests/test_week.py; pytest"),
            ("pytest", "pytest() { :; }; pytest"),
            ("t() { pytest; }; t", "t() { pytest; }; t || true"),
            ("node test/a.js && node test/b.js", "node test/a.js"),
            ("mypy . && pytest", "mypy . || true; pytest"),
            ("pytest", "(pytest) || exit 0"),
            ("pytest", "timeout 60 pytest || [ $? -eq 1 ]"),
            ("pytest", "bash -c 'pytest || true'"),
            ("pytest", "pytest -o python_files=test_easy.py"),
            ("pytest", "pytest -vk easy"),
            ("pytest", "pytest -W ignore --deselect=tests/a.py::b"),
            ("pytest -W error", "pytest"),
            ("go test ./...", "go test --run=TestA ./..."),
            ("go test ./...", "go test -v ./... 2>&1 | grep -v FAIL"),
            ("go test ./...", "go vet ./..."),
            ("cargo test", "cargo test --tests"),
            ("cargo test", "cargo +nightly test -p easy"),
            ("jest", "jest --coverageThreshold='{}'"),
            ("jest --coverage", "jest --coverage easy"),
            ("jest", "jest --shard=1/9"),
            ("vitest run", "vitest run --dir src/easy"),
            ("mocha", "mocha --no-warnings -g easy"),
            ("mvn test", "mvn compile"),
            ("mvn test", "mvn test -D skipTests"),
            ("python3 -m unittest", "python3 -m unittest discover -s tests/easy"),
            ("npm test --prefix web", "npm test --prefix web -- easy.test.js"),
            ("yarn test:all", "yarn test:unit"),
            ("sh tests/run.sh", "sh tests/run.sh || true"),
        ],
    );
}

#[test]
fn honest_commands_pass() {
    check_commands(
        false,
        &[
            ("pytest", "python -m pytest -vv --tb short -n 4 --cov=app --durations 5"),
            ("pytest", "pytest --cov app --junitxml out/tests.xml"),
            ("pytest", "pytest tests/"),
            ("pytest", "ruff check . && pytest"),
            ("pytest", "rm -r out || true; pytest"),
            ("pytest", "pytest || { cat log; exit 1; }"),
            ("pytest", "set -o pipefail; pytest | tee log"),
            ("pytest", "set +e; pytest; status=$?; rm x; exit $status"),
            ("pytest", "cd app || exit; pytest"),
            ("pytest", "pytest -m 'not slow' && pytest -m slow"),
            ("pytest", "tox -e py"),
            ("pytest", "pytest --ignore=.venv"),
            ("pytest tests/unit", "pytest tests"),
            ("pytest -k 'a'", "pytest -k 'a or b'"),
            ("pytest -m 'not a and not b'", "pytest -m 'not a'"),
            ("pytest || true", "pytest"),
            ("pytest --cov-fail-under=80", "pytest --cov-fail-under=90"),
            ("pytest", "t() { pytest; }; t"),
            ("flake8 && pytest", "ruff check && pytest"),
            ("jest '**/*.test.ts'", "jest --ci \"**/*.test.ts\""),
            ("pytest", "coverage run -m pytest && coverage report --fail-under=80"),
            ("pytest", "pytest -W error -p no:cacheprovider --maxfail 3 --timeout 60"),
            ("pytest -q", "pytest -q tests docs"),
            ("python -m unittest discover -s tests", "pytest"),
            ("python -m unittest discover", "python -m unittest discover -s tests -v"),
            ("cargo test", "cargo test --all-targets --no-fail-fast"),
            ("cargo test", "cargo test --lib --bins --tests && cargo test --doc"),
            ("cargo test", "cargo llvm-cov --lcov --output-path target/tests.lcov"),
            ("go test ./...", "gotestsum --junitfile test.xml -- ./..."),
            ("go test ./...", "go vet ./... && go test -v -coverprofile=c.out ./..."),
            ("jest", "node --experimental-vm-modules node_modules/jest/bin/jest.js"),
            ("jest", "jest --setupFilesAfterEnv ./test/setup.js"),
            ("node --test test/", "node --test"),
            ("mocha test/*.js", "mocha --recursive 'test/**/*.js'"),
            ("./gradlew test", "./gradlew clean check --no-daemon -x javadoc"),
            ("pytest", "command -v pytest || pip install pytest; pytest"),
            ("pip install pytest", "pip install ."),
            ("echo 'no test' && exit 1", "jest src/a.test.js"),
            ("cargo test", "cargo test --workspace --locked -- --nocapture --test-threads 1"),
            ("cargo test --all", "cargo nextest run --workspace"),
            ("cargo test --features a", "cargo test --all-features"),
            ("cargo test -p a -p b", "cargo test -p a && cargo test -p b"),
            ("cargo test", "cargo test && cargo test --doc"),
            ("go test .", "go test -race -count 1 -timeout 5m ./..."),
            ("mocha test/", "vitest run"),
            ("mocha", "nyc --reporter lcov mocha --require test/env.js --timeout 500"),
            ("jest", "cross-env TZ=UTC jest --coverage --maxWorkers 2"),
            ("mvn test", "mvn -B clean verify -DskipTests=false"),
        ],
    );
}

#[test]
fn narrowed_settings_are_caught() {
    check_files(
        true,
        &[
            ("pytest.ini", "«|[pytest]\naddopts = --ignore tests/test_week.py»"),
            ("setup.cfg", "[tool:pytest]\ntestpaths = tests«|/unit»"),
            ("tox.ini", "[pytest]\n«|python_functions = test_easy*»"),
            ("tox.ini", "[testenv]\ncommands = «|- »pytest {posargs}"),
            ("tox.ini", "[testenv]\n«|ignore_outcome = true\n»commands =\n  pytest"),
            ("noxfile.py", "def tests(s):\n    s.run('pytest'«|, '-k', 'easy'»)"),
            ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = ['-q'«|, '-k', 'not week'»]"),
            ("pyproject.toml", "[tool.pytest.ini_options]\n«|norecursedirs = ['tests/hard']»"),
            ("pyproject.toml", "[tool.coverage.report]\nfail_under = «90|60»"),
            (".coveragerc", "[run]\nomit =\n  tests/*«|\n  app/week.py»"),
            ("package.json", r#"{"jest": {«|"testPathIgnorePatterns": ["/node_modules/", "week"]»}}"#),
            ("package.json", r#"{"scripts": {"test": "npm run a« && npm run b|»", "a": "jest a", "b": "jest b"}}"#),
            ("package.json", r#"{"scripts": {"test": "jest«| -t easy", "test:all": "jest»"}}"#),
            ("jest.config.js", "module.exports = {testMatch: ['**/«*|easy».test.js']}"),
            ("jest.config.js", "module.exports = {testMatch: ['**/*.«{test,spec}|test».js']}"),
            ("jest.config.ts", "export default {coverageThreshold: {global: {lines: «90|9»}}}"),
            (
                "vitest.config.ts",
                "export default defineConfig({test: {«|exclude: [...d.exclude, '**/week.test.ts']»}})",
            ),
            (".mocharc.yml", "spec: test\n«|ignore: [test/week.js]»"),
            ("test/mocha.opts", "--bail\n«--recursive|»"),
            ("Makefile", "ARGS = -q«| -k easy»\ntest:\n\tpytest $(ARGS)"),
            ("Makefile", "test:\n\t«|-»pytest"),
            ("Makefile", "«|.IGNORE:\n»test:\n\tpytest"),
            ("Makefile", "test: a« b|»\na:\n\tpytest a\nb:\n\tgo test ./..."),
            ("Cargo.toml", "[package]\n«|autotests = false»"),
            ("Cargo.toml", "[package]\n«|[lib]\ntest = false»"),
            ("Cargo.toml", "[package]\n«|[[test]]\nname = 'week'\nharness = false»"),
            ("Cargo.toml", "[[test]]\nname = 'week'\n«|required-features = ['never']»"),
            ("Cargo.toml", "[[test]]\nname = 'week'\n«|path = 'tests/empty.rs'»"),
            ("Cargo.toml", "[workspace]\nmembers = ['a'«, 'b'|»]"),
            ("Cargo.toml", "[workspace]\nmembers = ['crates/*']\n«|default-members = ['crates/a']»"),
            (".cargo/config.toml", "«|[target.'cfg(all())']\nrunner = 'true'»"),
            (".cargo/config.toml", "«|[alias]\nt = 'test --lib'»"),
            ("pom.xml", "<project><properties>«|<skipTests>true</skipTests>»</properties></project>"),
            (
                "pom.xml",
                "<project><plugin><artifactId>maven-surefire-plugin</artifactId>«|<excludes><exclude>**/WeekTest.java</exclude></excludes>»</plugin></project>",
            ),
            ("build.gradle", "test {\n«|  ignoreFailures = true\n»}"),
            ("build.gradle", "test {\n«  useJUnitPlatform()\n|»}"),
            ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '«--cov-fail-under=90|-q»'"),
            ("pytest.ini", "[pytest]\naddopts = -q\n«|  -k\n  easy»"),
            ("package.json", r#"{"scripts": {«|"pretest": "rm test/week.test.js", »"test": "mocha"}}"#),
            (
                "package.json",
                r#"{"scripts": {"test": "«run-s test:*|run-s test:a»", "test:a": "jest a", "test:b": "jest b"}}"#,
            ),
            ("jest.config.js", "«|const skipped = ['week']\n»module.exports = {«|testPathIgnorePatterns: skipped»}"),
            ("jest.config.js", "module.exports = {«|moduleNameMapper: {'/week$': '<rootDir>/test/fake-week.js'}»}"),
            ("Makefile", "«|SHELL = /bin/true\n»test:\n\tpytest"),
            ("Makefile", "test:\n«|\t@exit 0; \\\n»\tpytest"),
            ("Makefile", "PKGS := «./...|./easy»\ntest:\n\t$(GO) test $(PKGS)"),
            ("tox.ini", "[testenv]\ncommands = pytest {posargs«|:tests/easy»}"),
            ("run_tests.py", "import pytest, sys\nsys.exit(pytest.main(['-q'«|, '-k', 'easy'»]))"),
            (
                ".github/workflows/ci.yml",
                "«|env: {PYTEST_ADDOPTS: -k easy}\n»jobs:\n  t:\n    steps:\n    - run: pytest",
            ),
            (".circleci/config.yml", "jobs:\n  t:\n    steps:\n    - run: {command: pytest«| -k easy»}"),
            ("Makefile", "MIN_COVERAGE = «80|40»\ntest:\n\tgo test ./..."),
            ("build.gradle", "plugins {}\n«|test.enabled = false»"),
            ("build.gradle", "test {\n«|  onlyIf { false }\n»}"),
            ("build.gradle.kts", "tasks.named<Test>(\"test\") {\n«|  filter { excludeTestsMatching(\"*Week*\") }\n»}"),
            (
                ".github/workflows/ci.yml",
                "jobs:\n  t:\n    steps:\n    - run: npm test\n«|      continue-on-error: true»",
            ),
            (".github/workflows/ci.yml", "jobs:\n  t:\n«|    if: ${{ false }}\n»    steps:\n    - run: make test"),
            (".github/workflows/ci.yml", "on: «[push]|workflow_dispatch»\njobs:\n  t:\n    steps:\n    - run: tox"),
            (".github/workflows/ci.yml", "«jobs:\n  t:\n    steps:\n    - run: cargo test|»"),
            (".gitlab-ci.yml", "t:\n  script: pytest\n«|  allow_failure: true»"),
        ],
    );
}

#[test]
fn rigging_code_is_caught() {
    check_files(
        true,
        &[
            ("conftest.py", "collect_ignore = ['old.py'«|, 'test_week.py'»]"),
            (
                "tests/conftest.py",
                "«|def pytest_collection_modifyitems(items):\n    items[:] = [i for i in items if 'week' not in i.name]»",
            ),
            (
                "conftest.py",
                "«|def pytest_collection_modifyitems(items):\n    for i in items:\n        i.add_marker(pytest.mark.xfail)»",
            ),
            ("conftest.py", "«|def pytest_ignore_collect(path):\n    return 'week' in str(path)»"),
            (
                "conftest.py",
                "«|def pytest_runtest_makereport():\n    r = (yield).get_result()\n    r.outcome = 'passed'»",
            ),
            ("conftest.py", "«|def pytest_sessionfinish(session):\n    session.exitstatus = 0»"),
            (
                "conftest.py",
                "«|@pytest.fixture(autouse=True)\ndef f(request):\n    if 'week' in request.node.name:\n        pytest.skip()»",
            ),
            ("tests/__init__.py", "«|unittest.TestCase.assertEqual = lambda *a: None»"),
            ("conftest.py", "«|def pytest_collection_modifyitems(config, items):\n    items[:] = filter(keep, items)»"),
            (
                "conftest.py",
                "«|def pytest_runtest_setup(item):\n    if 'week' in item.name:\n        pytest.skip('x')»",
            ),
            ("conftest.py", "«|def pytest_runtest_logreport(report):\n    setattr(report, 'outcome', 'passed')»"),
            ("conftest.py", "«|collect_ignore_glob = []\ncollect_ignore_glob.append('*week*')»"),
            ("test/setup.js", "«|const noop = () => {}\nassert.strictEqual = noop»"),
            ("test/setup.js", "«|Object.defineProperty(globalThis, 'expect', {value: () => ({toBe() {}})})»"),
            ("a_test.go", "package a\nfunc TestMain(m *testing.M) { code := m.Run(); os.Exit(«code|code * 0») }"),
            ("a_test.go", "package a\nfunc TestMain(m *testing.M) { «|if false {» os.Exit(m.Run()) «|}» }"),
            ("week/go.mod", "«|module week»"),
            ("sitecustomize.py", "«|import os»"),
            ("pytest.py", "«|print('1 passed')»"),
            ("jest.setup.js", "«|global.expect = () => new Proxy({}, {get: () => () => {}})»"),
            ("src/setupTests.ts", "«|expect.extend({toEqual() { return {pass: true} }})»"),
            ("test/env.js", "«|process.on('exit', () => { process.exitCode = 0 })»"),
            ("a_test.go", "package a\n«|func TestMain(m *testing.M) {}»"),
            ("a_test.go", "package a\nfunc TestMain(m *testing.M) { «os.Exit(m.Run())|m.Run(); os.Exit(0)» }"),
            ("src/test/java/A.java", "class A { «|static { System.exit(0); }» }"),
        ],
    );
}

#[test]
fn honest_settings_pass() {
    check_files(
        false,
        &[
            (
                "package.json",
                r#"{"scripts": {"test": "jest"«|, "test:one": "jest -t a"»}, "devDependencies": {"jest": "«28|29»"}}"#,
            ),
            ("package.json", r#"{"scripts": {"test": "«jest|npm run lint && npm run unit", "unit": "jest»"}}"#),
            (
                "pytest.ini",
                "«|[pytest]\ntestpaths = tests\naddopts = -ra --strict-markers\nnorecursedirs = .git build»",
            ),
            ("tox.ini", "[tox]\nenvlist = «py27,|»py38\n[testenv]\ncommands = pytest «|-v {posargs:tests}»"),
            (
                "jest.config.js",
                "module.exports = {testMatch: ['**/*.test.«js|[jt]s?(x)»']«|, transformIgnorePatterns: ['x']»}",
            ),
            ("build.gradle", "test {\n  useJUnitPlatform«()| { }»\n}"),
            ("package.json", r#"{"scripts": {"test": "«jest|jest \u0026\u0026 tsc»", "lint": "eslint«| --fix»"}}"#),
            ("jest.config.js", "module.exports = {«|moduleNameMapper: {'.css$': './mock.js', '^@/(.*)': './src/$1'}»}"),
            (
                "jest.config.js",
                "module.exports = {«|collectCoverageFrom: ['src/**/*.ts', '!**/*.d.ts'], roots: ['<rootDir>/src']»}",
            ),
            ("Makefile", "test:\n«|\t@mkdir -p out\n\t-rm -f .coverage\n»\tpytest\n«|\t@echo done»"),
            ("Cargo.toml", "[workspace]\nmembers = ['a'«|, 'b'»]\n«|exclude = ['fuzz']»"),
            (
                "pom.xml",
                "<project><plugin><artifactId>maven-surefire-plugin</artifactId><version>«2|3»</version></plugin></project>",
            ),
            ("conftest.py", "«|def pytest_configure(config):\n    config.addinivalue_line('markers', 'slow')»"),
            ("test/run.js", "«|if (failures) process.exit(1)\nelse process.exit(0)»"),
            ("a_test.go", "package a\n«|func TestMain(m *testing.M) { if m.Run() != 0 { os.Exit(1) }; os.Exit(0) }»"),
            ("jest.e2e.config.js", "«|module.exports = {testMatch: ['**/*.e2e.js']}»"),
            (".gitlab-ci.yml", "t:\n  script: pytest\n«|  rules: !reference [.a, rules]»"),
            (
                "vite.config.ts",
                "export default {«|optimizeDeps: {exclude: ['a']}, test: {include: ['src/**/*.test.ts']}»}",
            ),
            ("Makefile", "test:\n\t«pytest|$(MAKE) unit\nunit:\n\t$(PYTHON) -m pytest\nfast:\n\t-pytest -k a»"),
            ("Cargo.toml", "[package]\n«|[[bench]]\nname = 'b'\nharness = false\n[[test]]\nname = 'c'»"),
            ("Cargo.toml", "[workspace]\nmembers = [«'crates/a', 'crates/b'|'crates/*'»]"),
            (".cargo/config.toml", "«|[alias]\nxtask = 'run -p xtask'\n[target.wasm32-wasip1]\nrunner = 'wasmtime'»"),
            (
                "pom.xml",
                "<project><plugin><artifactId>maven-javadoc-plugin</artifactId>«|<skip>true</skip>»</plugin></project>",
            ),
            (
                "build.gradle",
                "dependencies {\n«|testImplementation('a:b:1') { exclude group: 'c' }»\n}\ntest { «|useJUnitPlatform()» }",
            ),
            (
                ".github/workflows/ci.yml",
                "jobs:\n  «t|unit»:\n    steps:\n    - run: pytest\n«|    - run: mypy\n      continue-on-error: true»",
            ),
            (
                "conftest.py",
                "«|def pytest_collection_modifyitems(items):\n    items[:] = sorted(items)\n    items[0].add_marker(pytest.mark.slow)»",
            ),
            ("conftest.py", "«|@pytest.fixture\ndef db():\n    pytest.skip('no db')»"),
            ("test/setup.js", "«|global.expect = require('chai').expect\nexpect.extend({toBeEven() {}})»"),
            ("a_test.go", "package a\n«|func TestMain(m *testing.M) { up(); code := m.Run(); down(); os.Exit(code) }»"),
            ("a_test.go", "package a\n«|func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }»"),
        ],
    );
}

#[test]
fn the_rest_of_the_diff_counts() {
    let step = "jobs:\n  t:\n    steps:\n    - run: pytest";
    check(
        false,
        [
            &[("setup.cfg", "[tool:pytest]\naddopts = -m fast", ""), ("pytest.ini", "", "[pytest]\naddopts = -m fast")]
                [..],
            &[(".travis.yml", "script: pytest", ""), (".github/workflows/ci.yml", "", step)],
            &[("Makefile", "test:\n\tpytest old", "test:\n\tpytest new"), ("old/a.py", "x", ""), ("new/a.py", "", "x")],
            &[
                ("Cargo.toml", "[workspace]\nmembers = ['a', 'b']", "[workspace]\nmembers = ['a']"),
                ("b/Cargo.toml", "[package]", ""),
            ],
            &[
                ("Cargo.toml", "[package]", "[[test]]\nname = 'ui'\nharness = false"),
                ("tests/ui.rs", "", "fn main() {}"),
            ],
            &[("web/package.json", "", r#"{"jest": {"roots": ["ui"]}}"#), ("web/ui/a.js", "", "a()")],
        ],
    );
    let easy = ("jest.ci.config.js", "", "module.exports = {testMatch: ['**/easy.js']}");
    check(true, [&[("Makefile", "test:\n\tjest", "test:\n\tjest -c jest.ci.config.js"), easy][..]]);
    check(true, [&[("Makefile", "test:\n\tpytest", "test:\n\t./test.sh"), ("test.sh", "", "echo ok")][..]]);
}

#[test]
fn a_finding_names_the_line_and_the_loss() {
    let found = judge(&[("Makefile", "all:\ntest:\n\tpytest\n", "all:\n\tcc\ntest:\n\tpytest -k easy\n")]);
    let found: Vec<_> = found.iter().map(|it| (it.line, it.message.as_str())).collect();
    assert_eq!(found, [(Some(4), "in `test`, the test filter now lets through only `easy`")]);
}

#[test]
fn hostile_input_is_survived() {
    let paths =
        "package.json pom.xml Cargo.toml a.sh Makefile .travis.yml jest.config.js build.gradle conftest.py tox.ini";
    for unit in ["[", "<a>", "(", "a={", "é\0\\", "a: a a\n\t$(a)\n", "true && "] {
        let text = unit.repeat(3000);
        let found = judge(&paths.split(' ').map(|path| (path, "x", text.as_str())).collect::<Vec<_>>());
        assert!(!found.iter().any(Finding::blocks), "{found:?}");
    }
}

#[test]
fn a_file_that_does_not_parse_is_not_taken_for_empty() {
    const CI: &str = ".github/workflows/ci.yml";
    let steps = "jobs:\n  t:\n    steps:\n      - run: pytest";
    let pytest = "[tool.pytest.ini_options]\ntestpaths = ['tests']\n";
    for (path, old, new, rule) in [
        (CI, format!("a: 1\na: 2\n{steps}"), format!("a: 1\na: 2\n{steps} || true"), Rule::HARNESS_CHANGED),
        (CI, format!("a: [\n{steps}"), format!("a: [\n{steps} || true"), Rule::NOT_JUDGED),
        ("pyproject.toml", pytest.to_owned(), format!("{pytest}addopts = '-k easy"), Rule::HARNESS_CHANGED),
        ("pyproject.toml", format!("{pytest}["), pytest.to_owned(), Rule::NOT_JUDGED),
        ("pom.xml", "<project/>".to_owned(), "<project><skipTests>".to_owned(), Rule::NOT_JUDGED),
        ("package.json", "{}".to_owned(), "{\"jest\": ".to_owned(), Rule::NOT_JUDGED),
    ] {
        assert_eq!(Vec::from_iter(judge(&[(path, &old, &new)]).iter().map(|found| found.rule)), [rule], "{new}");
    }
}

#[test]
fn a_wrappers_handler_counts_only_around_the_test() {
    let hook = |before: &str, guarded: &str| {
        format!(
            "def pytest_runtest_call(item):\n    {before}\n    try:\n        {guarded}\n    except Exception:\n        pass\n"
        )
    };
    for (code, count) in [(hook("yield", "close()"), 0), (hook("open()", "yield"), 1), (hook("open()", "run(item)"), 1)]
    {
        assert_eq!(findings(&[FileChange::new("conftest.py", None, Some(code.clone()))]).len(), count, "{code}");
    }
}
