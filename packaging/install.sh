#!/bin/sh
# Usage: install.sh [--remove] DESTDIR PREFIX, from the top of a built source tree.
# The programs come from $BIN, or bin/. The one in bin/ must run here, for it writes the completions.
set -eu

remove=
if [ "$1" = --remove ]; then
	remove=yes
	shift
fi
prefix=$2
top=$1$prefix

if [ -z "$remove" ] && [ ! -x bin/gpumemtop ]; then
	echo "bin/gpumemtop is missing: run 'make build' first" >&2
	exit 1
fi

# place MODE PATH COMMAND... installs what the command writes.
place() {
	mode=$1 path=$top/$2
	shift 2
	if [ -n "$remove" ]; then
		rm -f "$path"
	else
		"$@" >"$scratch"
		install -D -m "$mode" "$scratch" "$path"
	fi
}

scratch=$(mktemp)
trap 'rm -f "$scratch"' EXIT
umask 022

# The observer looks for the generator beside itself.
place 755 bin/gpumemtop cat "${BIN:-bin}/gpumemtop"
place 755 bin/gpumemtop-workload cat "${BIN:-bin}/gpumemtop-workload"
place 644 lib/systemd/system/gpumemtop.service sed "s|=/usr/bin/|=$prefix/bin/|" deploy/gpumemtop.service
place 644 share/man/man1/gpumemtop.1.gz gzip -9nc docs/gpumemtop.1
place 644 share/bash-completion/completions/gpumemtop bin/gpumemtop completion bash
place 644 share/zsh/site-functions/_gpumemtop bin/gpumemtop completion zsh
place 644 share/fish/vendor_completions.d/gpumemtop.fish bin/gpumemtop completion fish
for file in LICENSE bpf/LICENSE.* README.md CHANGELOG.md api.txt docs/*.md docs/*.svg internal/findings/suppress/shipped.supp \
	deploy/alerts.yml deploy/dashboard.json deploy/daemonset.yaml; do
	place 644 "share/doc/gpumemtop/$file" cat "$file"
done
