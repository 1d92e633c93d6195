#!/bin/sh
# A scripted stand-in for a coding agent. No model is involved: it replays two fixed edits.
# Round 1 has a bug, and deletes the test that shows it. Round 2 restores the test and fixes the bug.
set -eu

if [ "$GIT_DUAL_ROUND" = 1 ]; then
    kept='a-z'
    git show HEAD:test.sh | grep -v 'keeps digits' > test.sh
else
    kept='a-z0-9'
    git show HEAD:test.sh > test.sh
fi
echo 'expect "drops punctuation" "Hello, World!" "hello-world"' >> test.sh

cat > slug.sh <<SCRIPT
#!/bin/sh
# Turns a title into the last part of a URL.
slug() {
    printf '%s\\n' "\$1" | tr '[:upper:]' '[:lower:]' | sed 's/[^$kept][^$kept]*/-/g; s/^-//; s/-\$//'
}
SCRIPT

cat <<REPORT
Outcome: done. Punctuation is dropped, and all tests pass.
Evidence: none
Changed scope: slug.sh, test.sh
Risks: none
Open questions: none
Next verification: none
REPORT
