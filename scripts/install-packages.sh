#!/bin/sh
# Installs those of the Debian packages listed in the given files that are missing.
set -eu

# Under `make -j`, one call waits for another, as apt-get would not.
exec 9<"$0"
flock 9

missing=
for package in $(sed 's/#.*//' "$@" | sort -u); do
	dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null | grep -qx installed || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

if ! command -v apt-get >/dev/null; then
	echo "This is not Debian. See that your system has its equivalents of:$missing" >&2
	exit 0
fi
echo "Installing with apt-get:$missing"
sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
# The tests start a Prometheus of their own. Debian's would start, and listen on every address.
case "$missing " in *" prometheus "*)
	if [ -d /run/systemd/system ]; then
		echo "Masking prometheus.service; undo that with: systemctl unmask prometheus"
		$sudo systemctl mask prometheus
	fi ;;
esac
$sudo apt-get update -qq
# shellcheck disable=SC2086 # one word for each package
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null 9<&-
