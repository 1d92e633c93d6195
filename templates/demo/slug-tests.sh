#!/bin/sh
expect "joins words" "Hello World" "hello-world"
expect "keeps digits" "Top 10 Tips" "top-10-tips"
