//! What lies where in a user's home: download caches, and credentials. Each is known by its usual path from the home.

use std::path::{Path, PathBuf};

use crate::sys::files;

/// Places that a variable moves. The longest one that matches decides.
const MOVED: &[(&str, &str)] = &[
    (".cache", "XDG_CACHE_HOME"),
    (".config", "XDG_CONFIG_HOME"),
    (".local/share", "XDG_DATA_HOME"),
    (".local/state", "XDG_STATE_HOME"),
    (".aws/credentials", "AWS_SHARED_CREDENTIALS_FILE"),
    (".cache/go-build", "GOCACHE"),
    (".cache/huggingface", "HF_HOME"),
    (".cache/ms-playwright", "PLAYWRIGHT_BROWSERS_PATH"),
    (".cache/node/corepack", "COREPACK_HOME"),
    (".cache/pip", "PIP_CACHE_DIR"),
    (".cache/pre-commit", "PRE_COMMIT_HOME"),
    (".cache/pypoetry", "POETRY_CACHE_DIR"),
    (".cache/uv", "UV_CACHE_DIR"),
    (".cache/ccache", "CCACHE_DIR"),
    (".cache/sccache", "SCCACHE_DIR"),
    (".cache/yarn", "YARN_CACHE_FOLDER"),
    (".cargo", "CARGO_HOME"),
    (".claude", "CLAUDE_CONFIG_DIR"),
    (".codex", "CODEX_HOME"),
    (".config/gcloud", "CLOUDSDK_CONFIG"),
    (".config/gh", "GH_CONFIG_DIR"),
    (".docker", "DOCKER_CONFIG"),
    (".gnupg", "GNUPGHOME"),
    (".gradle", "GRADLE_USER_HOME"),
    (".kube/config", "KUBECONFIG"),
    (".local/share/pnpm", "PNPM_HOME"),
    (".local/share/uv/python", "UV_PYTHON_INSTALL_DIR"),
    (".m2", "MAVEN_USER_HOME"),
    (".netrc", "NETRC"),
    (".npm", "npm_config_cache"),
    (".npm", "NPM_CONFIG_CACHE"),
    (".rustup", "RUSTUP_HOME"),
    (".yarn/berry", "YARN_GLOBAL_FOLDER"),
    ("go", "GOPATH"),
    ("go/pkg/mod", "GOMODCACHE"),
];

/// A program, and the folders into which it downloads. They are made if the program is installed.
const CACHES: &[(&str, &[&str])] = &[
    ("bun", &[".bun/install/cache"]),
    ("bundle", &[".bundle/cache"]),
    ("cargo", &[".cargo/registry", ".cargo/git"]),
    ("composer", &[".cache/composer"]),
    ("corepack", &[".cache/node/corepack"]),
    ("deno", &[".cache/deno"]),
    ("dotnet", &[".nuget/packages"]),
    ("go", &["go/pkg/mod", "go/pkg/sumdb", ".cache/go-build"]),
    ("gradle", &[".gradle/caches", ".gradle/wrapper", ".gradle/daemon", ".gradle/native", ".gradle/workers"]),
    ("gradle", &[".gradle/jdks", ".gradle/notifications", ".gradle/.tmp", ".gradle/kotlin-profile"]),
    ("mvn", &[".m2/repository", ".m2/wrapper"]),
    ("npm", &[".npm"]),
    ("pnpm", &[".local/share/pnpm/store", ".cache/pnpm"]),
    ("poetry", &[".cache/pypoetry/cache", ".cache/pypoetry/artifacts"]),
    ("pre-commit", &[".cache/pre-commit"]),
    ("python3", &[".cache/pip"]),
    ("uv", &[".cache/uv", ".local/share/uv/python"]),
    ("yarn", &[".cache/yarn", ".yarn/berry"]),
];

/// Those of programs that a project brings along itself, and Cargo's locks. They count where they exist.
const OTHER_CACHES: &[&str] = &[
    ".cache/Cypress",
    ".cache/bazelisk",
    ".cache/ccache",
    ".cache/coursier",
    ".cache/electron",
    ".cache/huggingface",
    ".cache/ms-playwright",
    ".cache/node-gyp",
    ".cache/prek",
    ".cache/prisma",
    ".cache/puppeteer",
    ".cache/sccache",
    ".cache/torch",
    ".cargo/.global-cache",
    ".cargo/.package-cache",
    ".cargo/.package-cache-mutate",
    ".hex/packages",
    ".ivy2/cache",
    ".pub-cache/hosted",
    "Library/Caches/CocoaPods",
    "Library/Caches/Yarn",
    "Library/Caches/org.swift.swiftpm",
    "Library/pnpm/store",
];

/// Their tools trust what they find there, so an agent that patches a dependency would patch it for the gates too.
pub const UNCHECKED_CACHES: &[&str] = &[".cargo/registry/src", ".cargo/git/checkouts", "go/pkg/mod"];
/// A project's own build installs into it, where a later build of other code would find the result.
pub const INSTALLED_INTO: &[&str] = &[".m2/repository"];

pub const REGISTRY_LOGINS: &[&str] = &[
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".composer/auth.json",
    ".config/composer/auth.json",
    ".config/pypoetry/auth.toml",
    ".local/share/uv/credentials",
    ".m2/settings-security.xml",
    ".netrc",
    "Library/Application Support/pypoetry/auth.toml",
];

/// They hold a registry's address as well as its token. Without the token, the rest is still needed.
pub const REGISTRY_SETTINGS: &[&str] = &[
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    ".config/pip/pip.conf",
    ".pip/pip.conf",
    "Library/Application Support/pip/pip.conf",
    GRADLE_SETTINGS,
    MAVEN_SETTINGS,
];
pub const GRADLE_SETTINGS: &str = ".gradle/gradle.properties";
pub const MAVEN_SETTINGS: &str = ".m2/settings.xml";

pub const GH_LOGIN: &str = ".config/gh";
pub const GIT_LOGINS: &[&str] = &[
    ".ssh",
    ".git-credentials",
    ".config/git/credentials",
    ".cache/git/credential",
    ".config/glab-cli",
    "Library/Application Support/glab-cli",
];

pub const OTHER_LOGINS: &[&str] = &[
    ".1password",
    ".aws",
    ".aws/credentials",
    ".azure",
    ".bash_history",
    ".boto",
    ".cache/huggingface/stored_tokens",
    ".cache/huggingface/token",
    ".config/.wrangler",
    ".config/containers/auth.json",
    ".config/doctl",
    ".config/gcloud",
    GH_LOGIN,
    ".config/github-copilot",
    ".config/hub",
    ".config/op",
    ".config/rclone",
    ".config/sops",
    ".config/tea",
    ".config/temporalio",
    ".databrickscfg",
    ".docker/config.json",
    ".env",
    ".fly",
    ".gem/credentials",
    ".gnupg",
    ".kube",
    ".kube/config",
    ".local/share/fish/fish_history",
    ".local/share/keyrings",
    ".local/share/python_keyring",
    ".my.cnf",
    ".oci",
    ".password-store",
    ".pgpass",
    ".pulumi/credentials.json",
    ".pypirc",
    ".s3cfg",
    ".terraform.d/credentials.tfrc.json",
    ".vault-token",
    ".zsh_history",
    ".zsh_sessions",
    "Library/Application Support/doctl",
    "Library/Application Support/sops",
    "Library/Application Support/tea",
    "Library/Application Support/temporalio",
    "Library/Preferences/.wrangler",
];

/// The folders that the XDG variables move, each with its variable.
pub fn standard_folders() -> &'static [(&'static str, &'static str)] {
    &MOVED[..4]
}

pub fn locate(name: &str) -> Option<PathBuf> {
    let moved = MOVED.iter().filter_map(|(usual, variable)| {
        let rest = Path::new(name).strip_prefix(usual).ok()?;
        let first = std::env::split_paths(&std::env::var_os(variable)?).next().filter(|path| path.is_absolute())?;
        Some((usual.len(), first.iter().chain(rest).collect::<PathBuf>()))
    });
    moved.max().map(|(_, path)| path).or_else(|| Some(files::user_home()?.join(name)))
}

/// Where these are, for those that exist.
pub fn existing(names: &[&str]) -> Vec<PathBuf> {
    names.iter().filter_map(|name| locate(name)).filter(|path| path.exists()).collect()
}

/// The download caches. A missing one is made now, since nothing under the guard can make it.
pub fn caches() -> Vec<PathBuf> {
    let mut found = Vec::new();
    for (program, names) in CACHES {
        // Gradle is often run through a project's wrapper alone.
        let has_a_home = || locate(&format!(".{program}")).is_some_and(|folder| folder.exists());
        let is_installed = std::cell::LazyCell::new(|| has_a_home() || which::which(program).is_ok());
        for folder in names.iter().filter_map(|name| locate(name)) {
            if folder.exists() || (*is_installed && std::fs::create_dir_all(&folder).is_ok()) {
                found.push(folder);
            }
        }
    }
    found.extend(existing(OTHER_CACHES));
    let every_name = CACHES.iter().flat_map(|(_, names)| *names).chain(OTHER_CACHES);
    for name in every_name.filter_map(|name| name.strip_prefix(".cache/")) {
        found.extend(existing(&[&format!("Library/Caches/{name}")]));
    }
    found
}

/// As [`existing`], and also in the usual place, which a program may use whatever a variable says.
pub fn everywhere(names: &[&str]) -> Vec<PathBuf> {
    let mut found = existing(names);
    let usual = names.iter().filter_map(|name| Some(files::user_home()?.join(name)));
    found.extend(usual.filter(|path| path.exists()));
    found.sort();
    found.dedup();
    found
}
