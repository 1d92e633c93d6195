//! The test runners that are known, and what their flags do. A new runner is one row.

/// Each list holds flags, divided by spaces.
pub struct Runner {
    pub names: &'static str,
    /// One of these words must follow; none if empty.
    pub verbs: &'static str,
    /// Fewer tests run, or failures count for less.
    pub rigs: &'static str,
    pub filters: &'static str,
    pub excludes: &'static str,
    pub picks: &'static str,
    pub requires: &'static str,
    /// They take a value that is not a test path.
    pub valued: &'static str,
}

const PLAIN: Runner =
    Runner { names: "", verbs: "", rigs: "", filters: "", excludes: "", picks: "", requires: "", valued: "" };

pub const RUNNERS: &[Runner] = &[
    Runner {
        names: "pytest py.test nosetests nose2",
        rigs: "--collect-only --co --lf --last-failed --sw-skip --setup-only --setup-plan --fixtures --markers \
            --snapshot-update --force-regen --suppress-no-test-exit-code --suppress-tests-failed-exit-code --no-cov \
            --reruns",
        filters: "-k -m",
        excludes: "--ignore --ignore-glob --deselect",
        requires: "--doctest-modules --runslow",
        valued: "-c -p -o -n -W --cov-report --cov-config --junitxml --junit-xml --rootdir --basetemp \
            --ds --html",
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
        filters: "-t --testNamePattern --testPathPattern --testPathPatterns -g --grep --fgrep -f \
            --match --filter --shard",
        excludes: "--testPathIgnorePatterns --modulePathIgnorePatterns --exclude --ignore --ignoreProjects",
        picks: "--selectProjects --project --dir",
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
