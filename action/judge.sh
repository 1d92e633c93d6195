#!/usr/bin/env bash
# Runs `check` and `audit` on a pull request's own commits, and exits with the higher of their codes.
# action.yml sets the variables. The current folder is a checkout of the target's repository, at any commit and depth.
set -euo pipefail

FORK_REMOTE=git-dual-fork
TARGET_REF=refs/git-dual-action/target

stop() {
    echo "::error::$2"
    exit "$1"
}

audit_flags=()
add_flag() {
    case "$2" in
        true) audit_flags+=("--$1") ;;
        false) ;;
        *) stop 2 "The input $1 must be true or false." ;;
    esac
}
add_flag allow-unsealed "$ALLOW_UNSEALED"
add_flag require-signed "$REQUIRE_SIGNED"

[[ "$HEAD_COMMIT" =~ ^[0-9a-f]{40,64}$ ]] || stop 2 "There is no pull request. Run this action on the event pull_request."
git remote get-url origin > /dev/null || stop 2 "There is no checkout. Run actions/checkout before this action."

# The event's own base commit can be older than what the pull request has merged in, so the branch is fetched.
fetch_flags=(--quiet --no-tags --no-recurse-submodules)
if [ "$(git rev-parse --is-shallow-repository)" = true ]; then
    fetch_flags+=(--unshallow)
fi
git fetch "${fetch_flags[@]}" origin "+refs/heads/$TARGET_BRANCH:$TARGET_REF" "$HEAD_COMMIT" ||
    stop 3 "The commits could not be fetched. In a private repository, let actions/checkout keep its credentials."
target=$(git rev-parse "$TARGET_REF")

scratch=$(mktemp -d)
clean_up() {
    git worktree remove --force "$scratch/target" || true
    git remote remove "$FORK_REMOTE" 2> /dev/null || true
    git update-ref -d "$TARGET_REF"
    rm -rf "$scratch"
}
trap clean_up EXIT

# The workspace has the pull request's files. Every setting must come from the target's.
GIT_LFS_SKIP_SMUDGE=1 git worktree add --quiet --detach "$scratch/target" "$target"

# A fork keeps its own receipts.
if [ -n "$HEAD_URL" ] && [ "$HEAD_URL" != "$TARGET_URL" ]; then
    git config "remote.$FORK_REMOTE.url" "$HEAD_URL"
fi

check_code=0
git -C "$scratch/target" dual check "$target...$HEAD_COMMIT" --format github || check_code=$?

# `audit` prints the subjects of commits, which the runner must not take for its commands.
resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$resume"
audit_code=0
git -C "$scratch/target" dual audit "$target..$HEAD_COMMIT" ${audit_flags[@]+"${audit_flags[@]}"} 2>&1 || audit_code=$?
echo "::$resume::"
if [ "$audit_code" != 0 ]; then
    echo "::error::git dual audit did not pass. The log of this step says why."
fi

# Seals have met the same rules, less what their user waived. Only a signature shows that a receipt is not made up.
if [ "$check_code $audit_code $REQUIRE_SIGNED $ALLOW_UNSEALED" = "1 0 true false" ]; then
    echo "::notice::Every commit is a signed seal, so the findings of check do not fail this step."
    check_code=0
fi

code=$((check_code > audit_code ? check_code : audit_code))
if [ "$code" != 0 ]; then
    exit "$code"
fi
