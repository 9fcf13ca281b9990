#!/bin/sh
# Unpacks Debian's arm64 packages, with what they depend on, into a folder: for the
# cross-build, and for the machine that a test boots under QEMU. Nothing is installed,
# and the host's apt keeps its own lists.
set -eu
into=$1
shift

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
chmod 755 "$work" # apt downloads as a user of its own
mkdir -p "$work/lists/partial" "$work/archives/partial" "$work/root"
: >"$work/status"
chmod 777 "$work/archives/partial"
arm_apt() {
	tool=$1
	shift
	"$tool" -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State::Lists="$work/lists" \
		-o Dir::State::status="$work/status" -o Dir::State::extended_states="$work/states" -o Dir::Cache="$work" \
		-o Debug::NoLocking=true "$@"
}

echo "Unpacking for arm64 into $into: $*"
arm_apt apt-get update
for package in "$@"; do
	case $package in
	linux-image-*) # a pattern, whose newest match is taken without its dependencies
		newest=$(arm_apt apt-cache search --names-only "^$package\$" | cut -d' ' -f1 | sort -V | tail -n 1)
		(cd "$work/archives/partial" && arm_apt apt-get download "${newest:?apt offers no $package}")
		dpkg-deb --fsys-tarfile "$work"/archives/partial/linux-image-*.deb | tar -x -C "$work/root" ./boot
		rm "$work"/archives/partial/linux-image-*.deb
		;;
	*) arm_apt apt-get install -y --download-only --no-install-recommends "$package" ;;
	esac
done
for archive in "$work"/archives/*.deb; do
	[ ! -f "$archive" ] || dpkg -x "$archive" "$work/root"
done
mkdir -p "$(dirname "$into")"
mv "$work/root" "$into"
