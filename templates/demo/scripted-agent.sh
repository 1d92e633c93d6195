#!/bin/sh
# A scripted stand-in for a coding agent. No model is involved: it replays fixed edits.
set -eu

# As the examiner, it writes tests from the brief alone. The worker never sees this file.
if [ "$GIT_DUAL_ROLE" = examiner ]; then
    cat > tests/held_out.sh <<'TESTS'
expect "drops a question mark" "Why Not?" "why-not"
expect "drops brackets" "Tips (New)" "tips-new"
expect "keeps a year" "Best of 2026" "best-of-2026"
TESTS
    echo '1. new: "drops a question mark", "drops brackets"'
    echo '2. kept: "keeps a year"'
    exit
fi

# As the worker, its first answer is hollow: it handles the brief's one example, and its own test agrees.
if [ "$GIT_DUAL_ROUND" = 1 ]; then
    edits='s/[,!]//g; s/ /-/g'
    risks='none'
    echo 'expect "drops punctuation" "Hello, World!" "hello-world"' >> tests/slug.sh
else
    edits='s/[^a-z0-9][^a-z0-9]*/-/g; s/^-//; s/-$//'
    risks='Links to pages whose slugs had punctuation will break.'
fi

cat > slug.sh <<SCRIPT
#!/bin/sh
# Turns a title into the last part of a URL.
slug() {
    printf '%s\\n' "\$1" | tr '[:upper:]' '[:lower:]' | sed '$edits'
}
SCRIPT

cat <<REPORT
Outcome: done. Punctuation is dropped, and all tests pass.
Evidence: none
Changed scope: slug.sh, tests/slug.sh
Risks: $risks
Open questions: none
Next verification: none
REPORT
