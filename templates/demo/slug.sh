#!/bin/sh
# Turns a title into the last part of a URL.
slug() {
    printf '%s\n' "$1" | tr '[:upper:]' '[:lower:]' | sed 's/ /-/g'
}
