#!/bin/sh
# shellcheck disable=SC1090,SC1091,SC2317 # The files in tests/ call expect.
. ./slug.sh
count=0
failed=0

expect() {
    count=$((count + 1))
    actual=$(slug "$2")
    if [ "$actual" = "$3" ]; then
        echo "ok $count - $1"
    else
        echo "not ok $count - $1"
        echo "# slug \"$2\" gave \"$actual\", expected \"$3\""
        failed=1
    fi
}

for file in tests/*.sh; do
    . "$file"
done
exit "$failed"
