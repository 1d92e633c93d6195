#!/usr/bin/env bash
# Draws docs/run.svg from a real run on the demo's sample project. The argument is the git-dual program.
set -euo pipefail

program=$(realpath "${1:-$(command -v git-dual)}")
picture="$(cd "$(dirname "$0")" && pwd)/run.svg"
scratch=$(cd "$(mktemp -d)" && pwd -P)
trap 'rm -rf "$scratch"' EXIT
PATH="$(dirname "$program"):$PATH"
export GIT_DUAL_HOME="$scratch/state"

# The demo makes the sample; this takes it back to before the work.
git dual demo "$scratch/sample" > /dev/null 2>&1
git clone --quiet "$scratch/sample" "$scratch/project"
cd "$scratch/project"
git reset --quiet --hard HEAD~
git config user.name Demo
git config user.email demo@example.com

for command in "git dual plan plan.yaml" "git dual run --land" "git log --oneline"; do
    echo "\$ $command"
    $command 2>&1 | grep -v '^WP-1: \(running\|scripted:\)\|examiner: writing\|^next:'
done | sed "s|$scratch/project/||g; s/🔴 //; s/🟡 //; s/🟢 //" | fold -s -w 110 |
    sed 's/&/\&amp;/g; s/</\&lt;/g; s/>/\&gt;/g' | awk '
    {
        colour = "#c9d1d9"
        if (/critical|correction|failed/) colour = "#ff7b72"
        if (/is sealed|landed on/) colour = "#7ee787"
        if (/^\$ /) colour = "#79c0ff"
        body = body sprintf("<text x=\"16\" y=\"%d\" fill=\"%s\" xml:space=\"preserve\">%s</text>\n", 10 + 18 * NR, colour, $0)
    }
    END {
        printf "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"900\" height=\"%d\" font-family=\"monospace\" font-size=\"13\">\n", 26 + 18 * NR
        printf "<rect width=\"100%%\" height=\"100%%\" rx=\"6\" fill=\"#0d1117\"/>\n%s</svg>\n", body
    }' > "$picture"
