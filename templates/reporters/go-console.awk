# Turns the events of `go test -json` back into the text that the command asked for: `style` is json, verbose or quiet.

function field(name,    text) {
    if (!match($0, "\"" name "\":\"([^\"\\\\]|\\\\.)*\"")) return ""
    text = substr($0, RSTART + length(name) + 4, RLENGTH - length(name) - 5)
    gsub(/\\\\/, "\001", text)
    gsub(/\\n/, "\n", text)
    gsub(/\\t/, "\t", text)
    gsub(/\\r/, "\r", text)
    gsub(/\\"/, "\"", text)
    gsub(/\\u003c/, "<", text)
    gsub(/\\u003e/, ">", text)
    gsub(/\\u0026/, "\\&", text)
    gsub(/\\u001b/, "\033", text)
    gsub(/\001/, "\\", text)
    return text
}

function release(key, is_shown) {
    if (is_shown) printf "%s%s", verdicts[key], logs[key]
    delete verdicts[key]
    delete logs[key]
}

style == "json" || !/^\{"/ { print; next }

{
    action = field("Action")
    output = field("Output")
    package = field("Package")
    test = field("Test")
    key = package " " test
}

style == "verbose" || action == "build-output" { printf "%s", output; next }

action == "output" && test == "" && output ~ /^(ok  |\?   |FAIL)\t/ {
    # What is left comes from outside any test, or from one that crashed.
    for (held in logs) if (index(held, package " ") == 1) release(held, output ~ /^FAIL/)
    printf "%s", output
    next
}

action == "output" && output ~ /^ *--- FAIL/ { verdicts[key] = verdicts[key] output; next }
action == "output" && output !~ /^=== / { logs[key] = logs[key] output }
action == "pass" || action == "skip" || action == "fail" { release(key, action == "fail") }
