#!/bin/sh
# Unpacks conda-forge packages into a folder, for tests on what Debian lacks. Nothing is
# installed. The arguments after the folder are micromamba's.
set -eu
into=$(realpath -m "$1")
shift

[ ! -d "$into" ] || exit 0
if ! command -v micromamba >/dev/null; then
	echo "Without micromamba, the tests that need $into are skipped (in CI they fail)." >&2
	exit 0
fi
echo "Unpacking $* into $into"
cache=$(mktemp -d)
trap 'rm -rf "$cache"' EXIT
HOME=$cache micromamba create --quiet --yes --no-rc --always-copy --root-prefix "$cache" --prefix "$into" -c conda-forge "$@" ||
	{ rm -rf "$into"; exit 1; }
