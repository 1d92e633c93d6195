#!/bin/sh
# Stands on PATH under a tool's name, and starts the real tool so that it leaves a report.

tool=${0##*/}
shims=${0%/*}
kit=${shims%/*}

# This also gives build scripts the same PATH on every run, so that nothing is rebuilt.
rest=:$PATH:
while [ "${rest#*":$shims:"}" != "$rest" ]; do
    rest=${rest%%":$shims:"*}:${rest#*":$shims:"}
done
rest=${rest#:}
PATH=${rest%:}

if [ -n "${GIT_DUAL_NESTED-}" ] || [ ! -w "$kit/reports" ]; then
    exec "$tool" "$@"
fi

is_thorough() {
    [ -e "$kit/thorough" ]
}

is_measuring() {
    [ -e "$kit/coverage/wanted" ]
}

# Says whether a further run could be measured with the tool $1: `present` or `missing`.
offer() {
    echo "$1" >> "$kit/coverage/$2"
}

# Whether a later argument is one of the flags that the first lists, with or without a value.
has_flag() {
    flags=$1
    shift
    for argument; do
        case " $flags " in *" ${argument%%=*} "*) return 0 ;; esac
    done
    return 1
}

# Runs the tool with one more argument, which goes after the first $1 of the others.
run_with() {
    position=$1
    extra=$2
    shift 2
    for argument; do
        shift
        set -- "$@" "$argument"
        position=$((position - 1))
        if [ "$position" = 0 ]; then
            set -- "$@" "$extra"
        fi
    done
    "$tool" "$@"
}

start_report() {
    report=$(mktemp -d "$kit/reports/$1.XXXXXX") || return
    pwd -P > "$report/folder"
    export GIT_DUAL_NESTED=1
}

end_report() {
    echo "$1" > "$report/code"
    if is_thorough; then
        exit 0
    fi
    exit "$1"
}

# Runs `go test -json` with a profile of the changed packages, in place of any that the gate asks for.
measure_go() {
    profile=$(mktemp -d "$kit/coverage/go.XXXXXX")/profile
    position=$verb_end
    is_value=
    for argument; do
        shift
        case $is_value${argument%%=*} in
            value*) is_value= ;;
            -coverprofile | --coverprofile | -coverpkg | --coverpkg)
                case $argument in *=*) ;; *) is_value=value ;; esac
                ;;
            *) set -- "$@" "$argument" ;;
        esac
        position=$((position - 1))
        if [ "$position" = 0 ]; then
            set -- "$@" -json "-coverprofile=$profile" "-coverpkg=$(cat "$kit/coverage/go-packages")"
        fi
    done
    go "$@"
}

# Runs `cargo test` or `cargo nextest run` through cargo-llvm-cov, which builds in a folder of its own.
measure_cargo() {
    lcov=$(mktemp -d "$kit/coverage/cargo-llvm-cov.XXXXXX")/lcov.info
    position=0
    for argument; do
        shift
        position=$((position + 1))
        if [ "$position" = "$verb_end" ]; then
            case $verb in nextest) runner=nextest ;; *) runner="test" ;; esac
            set -- "$@" llvm-cov "$runner" --lcov --output-path "$lcov"
        elif [ "$verb" != nextest ] || [ "$position" != $((verb_end + 1)) ]; then
            set -- "$@" "$argument"
        fi
    done
    # It would otherwise install LLVM's tools without asking.
    CARGO_LLVM_COV_SETUP=no cargo "$@"
}

# Whether this run of cargo's tests is to be measured. It also says whether one could be.
cargo_measures() {
    if ! command -v cargo-llvm-cov > /dev/null; then
        offer cargo-llvm-cov missing
        return 1
    fi
    offer cargo-llvm-cov present
    is_measuring && grep -q '\.rs$' "$kit/coverage/wanted" && ! has_flag --doc "$@"
}

go_test() {
    # shellcheck disable=SC2086
    if has_flag '-c -n -h -help -list -bench -fuzz --list --bench --fuzz' "$@" ${GOFLAGS-} || ! start_report go; then
        exec go "$@"
    fi
    offer go present
    style=quiet
    # shellcheck disable=SC2086
    if has_flag '-json --json' "$@" ${GOFLAGS-}; then
        style=json
    elif has_flag '-v --v -test.v' "$@" ${GOFLAGS-}; then
        style=verbose
    fi
    # shellcheck disable=SC2086
    if has_flag '-failfast --failfast -test.failfast' "$@" ${GOFLAGS-}; then
        : > "$report/failfast"
    fi
    {
        if [ -s "$kit/coverage/go-packages" ]; then
            measure_go "$@"
        else
            run_with "$verb_end" -json "$@"
        fi
        echo $? > "$report/code"
    } | tee "$report/events" | awk -v style="$style" -f "$kit/go-console.awk"
    end_report "$(cat "$report/code")"
}

go_shim() {
    # `-C` must be the first flag, before the verb or after it.
    case "${1-} ${2-} ${3-}" in
        "-C "*" test" | "test -C "*) verb=test verb_end=3 ;;
        "-C="*" test "* | "test -C="*) verb=test verb_end=2 ;;
        "-C "*" vet" | "vet -C "*) verb=vet verb_end=3 ;;
        *) verb=${1-} verb_end=1 ;;
    esac
    if [ "$verb" = test ] && command -v awk > /dev/null; then
        go_test "$@"
    elif [ "$verb" = vet ] && is_thorough; then
        run_with "$verb_end" -json "$@"
    else
        exec go "$@"
    fi
}

# Copies cargo's merged output to the report and passes it on, up to the mark $1.
# Only one pipe keeps the order of the two streams, so they are told apart again by cargo's own lines.
relay_cargo() {
    # The copy must be whole even if a filter such as `head` stops reading.
    trap '' PIPE
    # In another locale, bash takes the newline after a broken character for a part of it.
    LC_ALL=C
    stream=2
    while IFS= read -r line; do
        case $line in
            *"$1")
                printf %s "${line%"$1"}" >&3
                printf %s "${line%"$1"}" 2> /dev/null
                return
                ;;
            *' Running'*' ('*')' | *' Doc-tests'*) to=2 stream=1 ;;
            *'failed, to rerun pass'*) to=2 stream=2 ;;
            'running '[0-9]*) to=1 stream=1 ;;
            '{'*) to=1 ;;
            *) to=$stream ;;
        esac
        printf '%s\n' "$line" >&3
        if [ "$to" = 2 ]; then
            printf '%s\n' "$line" >&2
        else
            printf '%s\n' "$line" 2> /dev/null
        fi
    done 3>> "$report/output"
}

cargo_test() {
    if has_flag '--no-run --list -h --help' "$@" || ! start_report cargo; then
        exec cargo "$@"
    fi
    # A server that a test leaves running holds the pipe open, so a mark tells where the output ends.
    mark="end of ${report##*/}"
    {
        if cargo_measures "$@"; then
            measure_cargo "$@"
        elif is_thorough && ! has_flag --no-fail-fast "$@"; then
            run_with "$verb_end" --no-fail-fast "$@"
        else
            cargo "$@"
        fi
        echo $? > "$report/code"
        echo "$mark"
    } 2>&1 | relay_cargo "$mark"
    end_report "$(cat "$report/code")"
}

cargo_nextest() {
    if has_flag '--no-run -h --help' "$@" || ! start_report nextest; then
        exec cargo "$@"
    fi
    {
        if is_thorough; then
            printf '[profile.default]\nfail-fast = false\n'
        fi
        printf "[profile.default.junit]\npath = '''%s'''\n" "$report/junit.xml"
        # Only its output tells a test that passed from one that ended its process with 0.
        echo 'store-success-output = true'
    } > "$report/config.toml"
    if cargo_measures "$@"; then
        measure_cargo "$@"
    else
        run_with $((verb_end + 1)) "--tool-config-file=git-dual:$report/config.toml" "$@"
    fi
    end_report $?
}

# A denied lint keeps the crates that depend on its own from being checked, so each is capped to a warning.
cargo_clippy() {
    if ! has_flag -- "$@"; then
        set -- "$@" --
    fi
    # A target that does not compile must not keep the others from being checked. Cargo has this option since 1.74.
    if ! has_flag --keep-going "$@" && cargo check --help | grep -q -e --keep-going; then
        missing=--keep-going
        for argument; do
            shift
            if [ "$argument" = -- ] && [ -n "$missing" ]; then
                set -- "$@" "$missing"
                missing=
            fi
            set -- "$@" "$argument"
        done
    fi
    if has_flag --message-format "$@"; then
        exec cargo "$@" --cap-lints=warn
    fi
    run_with "$verb_end" --message-format=json "$@" --cap-lints=warn
}

cargo_shim() {
    verb=
    verb_end=0
    action=
    for argument; do
        if [ -n "$verb" ]; then
            action=$argument
            break
        fi
        verb_end=$((verb_end + 1))
        case $argument in [+-]*) ;; *) verb=$argument ;; esac
    done
    case "$verb $action" in
        "test "* | "t "*) cargo_test "$@" ;;
        "nextest run" | "nextest r") cargo_nextest "$@" ;;
        "clippy "*) if is_thorough; then cargo_clippy "$@"; else exec cargo "$@"; fi ;;
        *) exec cargo "$@" ;;
    esac
}

# A script that sets NODE_OPTIONS or PYTHONPATH for itself has dropped the reporters, so they are put back.
case $tool in
    go) go_shim "$@" ;;
    cargo) cargo_shim "$@" ;;
    node)
        case ${NODE_OPTIONS-} in
            *preload.cjs*) ;;
            *) NODE_OPTIONS="${NODE_OPTIONS-} $(cat "$kit/node-options")" ;;
        esac
        # Node could not read the reporters under its permission model.
        if has_flag '--permission --experimental-permission' "$@"; then
            NODE_OPTIONS=${NODE_OPTIONS%%"$(cat "$kit/node-options")"*}
        fi
        export NODE_OPTIONS
        exec node "$@"
        ;;
    *)
        case ${PYTHONPATH-} in
            "$kit/python" | "$kit/python:"*) ;;
            *) export PYTHONPATH="$kit/python${PYTHONPATH:+:$PYTHONPATH}" ;;
        esac
        exec "$tool" "$@"
        ;;
esac
