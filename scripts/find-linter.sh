#!/bin/sh
# Prints the path of a version of golangci-lint, after building it into .tools/ if
# the one on PATH is another.
set -eu
version=$1

for candidate in "$(command -v golangci-lint || true)" "$PWD/.tools/golangci-lint"; do
	if [ -x "$candidate" ] && [ "$("$candidate" version --short)" = "$version" ]; then
		echo "$candidate"
		exit
	fi
done
echo "Building golangci-lint $version into .tools/" >&2
GOBIN=$PWD/.tools go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
echo "$PWD/.tools/golangci-lint"
