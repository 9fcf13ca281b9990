#!/bin/sh
# Captures `gpumemtop demo` in tmux as docs/screen.svg and docs/screen-sites.svg.
# Run it as root from the top of the tree, after `make build`.
set -eu

# The screen shows the host's name, so it gets one of its own.
if [ "${1-}" != --renamed ]; then
	exec unshare --uts "$0" --renamed
fi
hostname localhost

columns=116
scratch=$(mktemp -d)
terminal() { tmux -S "$scratch/socket" "$@"; }
trap 'terminal kill-server; rm -rf "$scratch"' EXIT

await() {
	for _ in $(seq 600); do
		if terminal capture-pane -p | grep -q "$1"; then return; fi
		sleep 0.2
	done
	echo "capture-screen: the screen never showed '$1':" >&2
	terminal capture-pane -p >&2
	exit 1
}

capture() { terminal capture-pane -e -p -N | scripts/ansi2svg.py $columns >"$1"; }

terminal -u -f /dev/null new-session -d -x $columns -y 30 \
	env -u NO_COLOR -u SUDO_UID LC_ALL=C.UTF-8 TERM=tmux-256color "${GPUMEMTOP_BIN:-bin}/gpumemtop" demo
await 'demo 5[78]s'
capture docs/screen.svg

terminal send-keys / retain Enter Enter Enter
terminal resize-window -x $columns -y 19
await 'Likely held by'
capture docs/screen-sites.svg
