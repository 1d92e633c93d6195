//! Cargo, Go, Maven, Gradle and Make: projects whose build tool fetches what it needs, so that none has a set-up.

use super::{Recipe, Sources};

pub fn cargo(sources: &Sources) -> Option<Recipe> {
    sources.has("Cargo.toml").then_some(())?;
    let mut recipe = Recipe::new("Cargo", "cargo", sources);
    let all = if sources.toml("Cargo.toml")["workspace"].is_object() { " --workspace" } else { "" };
    recipe.gate("test", format!("cargo test{all} --no-fail-fast"));
    if (sources.works)("cargo clippy --version") {
        recipe.gate("lint", format!("cargo clippy{all} --all-targets -- -D warnings"));
    }
    if (sources.works)("cargo fmt --version") {
        recipe.gate("fmt", "cargo fmt --all -- --check");
    }
    recipe.allow("cargo test");
    recipe.keep.extend(sources.shell_folder().map(|_| "target".to_owned()));
    Some(recipe)
}

pub fn go(sources: &Sources) -> Option<Recipe> {
    let workspace = sources.has("go.work");
    (workspace || sources.has("go.mod")).then_some(())?;
    let mut recipe = Recipe::new("Go", "go", sources);
    let packages = if workspace { "$(go list -m -f '{{.Path}}/...')" } else { "./..." };
    recipe.gate("test", format!("go test -v {packages}"));
    if sources.has_starting(".golangci.") && (sources.works)("command -v golangci-lint") {
        recipe.gate("lint", "golangci-lint run");
    } else {
        recipe.gate("lint", format!("go vet {packages}"));
    }
    // `gofmt -l` exits 0 even when it lists files.
    recipe.gate("fmt", "! gofmt -l . | grep -v -e '^vendor/' -e 'testdata/'");
    recipe.allow("go test");
    recipe.allow.extend(sources.shell_folder().map(|folder| format!("go -C {folder} test *")));
    Some(recipe)
}

pub fn maven(sources: &Sources) -> Option<Recipe> {
    let pom = sources.text("pom.xml")?;
    let program = if sources.has("mvnw") { "./mvnw" } else { "mvn" };
    let mut recipe = Recipe::new("Maven", program, sources);
    // Without `clean`, classes and resources of deleted files stay in `target/`.
    recipe.gate("test", format!("{program} -B -ntp clean test"));
    for (job, plugin, goal) in
        [("lint", "maven-checkstyle-plugin", "checkstyle:check"), ("fmt", "spotless-maven-plugin", "spotless:check")]
    {
        if pom.contains(plugin) {
            recipe.gate(job, format!("{program} -B -q {goal}"));
        }
    }
    for runner in ["test", "-B test", "-q test", "-B -ntp test"] {
        recipe.allow(&format!("{program} {runner}"));
    }
    Some(recipe)
}

pub fn gradle(sources: &Sources) -> Option<Recipe> {
    let build = ["build.gradle.kts", "build.gradle", "settings.gradle.kts", "settings.gradle"]
        .iter()
        .find_map(|name| sources.text(name))?;
    let program = if sources.has("gradlew") { "./gradlew" } else { "gradle" };
    let mut recipe = Recipe::new("Gradle", program, sources);
    // A daemon that was started outside the guard would do the work outside it.
    let run = format!("{program} --no-daemon --console=plain");
    recipe.gate("test", format!("{run} test --continue"));
    if build.contains("spotless") {
        recipe.gate("fmt", format!("{run} spotlessCheck"));
    }
    recipe.allow(&format!("{program} test"));
    recipe.allow(&format!("{run} test"));
    Some(recipe)
}

pub fn make(sources: &Sources) -> Option<Recipe> {
    let makefile = ["GNUmakefile", "makefile", "Makefile"].iter().find_map(|name| sources.text(name))?;
    let rules = makefile.lines().filter(|line| !line.starts_with(['\t', '#'])).filter_map(|line| line.split_once(':'));
    let rules =
        rules.filter(|(targets, rest)| !targets.contains('=') && !rest.trim_start_matches(':').starts_with('='));
    let targets: Vec<_> = rules.flat_map(|(targets, _)| targets.split_whitespace()).collect();

    let mut recipe = Recipe::new("Make", "make", sources);
    // A plain `fmt` target rewrites files, so only the checking kind is a gate.
    let jobs: [(_, &[_]); 4] = [
        ("test", &["test", "tests", "check"]),
        ("types", &["typecheck", "type-check"]),
        ("lint", &["lint"]),
        ("fmt", &["fmt-check", "format-check", "check-format", "check-fmt"]),
    ];
    for (job, names) in jobs {
        if let Some(target) = names.iter().find(|name| targets.contains(name)) {
            recipe.gate(job, format!("make {target}"));
            if job == "test" {
                recipe.allow.push(format!("make {target} *"));
            }
        }
    }
    (!recipe.gates.is_empty()).then_some(recipe)
}
