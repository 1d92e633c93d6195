#!/usr/bin/env bash
# `look` gives a digest of the action's sources as a step's output, unless git-dual is on PATH already.
# `build` builds those sources, unless the cache had them, and puts the program on the PATH of later steps.
set -euo pipefail

# Cargo and rustup read settings from the current folder, so that must not be the pull request's.
cd "$GITHUB_ACTION_PATH"
root="$RUNNER_TEMP/git-dual"

look() {
    if command -v git-dual; then
        return
    fi
    local digest
    # A build may need the C library of the image that it was made on.
    digest=$({
        echo "${ImageOS:-}"
        find Cargo.toml Cargo.lock src templates -type f | LC_ALL=C sort | git hash-object --stdin-paths
    } | git hash-object --stdin)
    echo "digest=$digest" >> "$GITHUB_OUTPUT"
}

build() {
    if [ ! -x "$root/bin/git-dual" ]; then
        if ! command -v cargo; then
            echo "::error::Neither git-dual nor cargo is on PATH. Install one of them in an earlier step."
            exit 3
        fi
        cargo install --locked --no-default-features --path . --root "$root" --target-dir "$root-build"
    fi
    echo "$root/bin" >> "$GITHUB_PATH"
}

case "$1" in
    look) look ;;
    build) build ;;
esac
