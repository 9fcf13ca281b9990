#!/bin/sh
# Unpacks the newest of Debian's 6.1 and 6.12 kernels into a folder, for the tests
# that boot them under QEMU. Nothing is installed.
set -eu
into=$1

newest() {
	apt-cache search --names-only "^linux-image-$1\..*-cloud-amd64-unsigned\$" | cut -d' ' -f1 | sort -V | tail -n 1
}

for series in 6.1 6.12; do
	[ ! -f "$into/vmlinuz-$series" ] || continue
	if [ -z "$(newest "$series")" ]; then
		if [ "$(id -u)" = 0 ]; then apt-get update -qq; else sudo apt-get update -qq; fi
	fi
	package=$(newest "$series")
	if [ -z "$package" ]; then
		echo "apt offers no Linux $series: enable Debian 12's security archive, or put a kernel at $into/vmlinuz-$series" >&2
		exit 1
	fi
	echo "Unpacking $package into $into"
	mkdir -p "$into"
	work=$(mktemp -d)
	chmod 777 "$work" # apt downloads as a user of its own
	(cd "$work" && apt-get download -qq "$package" && dpkg-deb --fsys-tarfile ./*.deb | tar -x --wildcards './boot/vmlinuz-*')
	mv "$work"/boot/vmlinuz-* "$into/vmlinuz-$series"
	rm -r "$work"
done
