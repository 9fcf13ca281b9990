#!/bin/sh
# Usage: test-install.sh PACKAGE, as root, from the top of the source tree.
# Installs the package, and then the last commit from a git URL, and has each verify
# itself. All of it happens on overlays in a private mount namespace.
set -eu

if [ "$1" != --inside ]; then
	scratch=$(mktemp -d)
	trap 'rmdir "$scratch"' EXIT
	unshare --mount --propagation private "$0" --inside "$(realpath "$1")" "$scratch"
	exit
fi
package=$2 scratch=$3 source=$PWD

mount -t tmpfs -o mode=755 scratch "$scratch"
for dir in usr etc var; do
	mkdir "$scratch/$dir" "$scratch/$dir.work"
	mount -t overlay -o "lowerdir=/$dir,upperdir=$scratch/$dir,workdir=$scratch/$dir.work" overlay "/$dir"
done
# The package's scripts must not reach the host's systemd.
if [ -d /run/systemd/system ]; then
	mount -t tmpfs hidden /run/systemd
fi
cd /

check() {
	echo "== $1/bin/gpumemtop"
	"$1/bin/gpumemtop" verify
	systemd-analyze verify --man=no "$1/lib/systemd/system/gpumemtop.service"
	zcat "$1/share/man/man1/gpumemtop.1.gz" | grep -q '^\.TH GPUMEMTOP'
	for file in LICENSE bpf/LICENSE.GPL-2.0 bpf/LICENSE.MIT CHANGELOG.md api.txt $(cd "$source" && ls docs/*.md docs/*.svg); do
		test -s "$1/share/doc/gpumemtop/$file"
	done
	bash -n "$1/share/bash-completion/completions/gpumemtop"
}

if dpkg-deb --field "$package" Depends | grep -i opencl; then
	echo "the package must not depend on OpenCL" >&2
	exit 1
fi
dpkg --install --path-include='/usr/share/*' "$package"
check /usr
grep -q -e --users /etc/default/gpumemtop
dpkg --purge gpumemtop
test ! -e /usr/bin/gpumemtop

git -c safe.directory="$source/.git" clone --quiet "file://$source" "$scratch/clone"
make -C "$scratch/clone" install PREFIX=/usr/local
rm -r "$scratch/clone"
check /usr/local
echo "both installs pass"
