#!/bin/sh
# Usage: NFPM=COMMAND dist.sh VERSION ARCH BIN, from the top of a built source tree.
# BIN has the programs for ARCH. Packages for other architectures stay in dist/.
set -eu

VERSION=$1 ARCH=$2 BIN=$3
export VERSION ARCH BIN
name=gpumemtop-$VERSION-linux-$ARCH
rm -rf dist/local dist/deb "dist/$name" dist/*"$ARCH".*
mkdir -p dist

# The tarball unpacks over /usr/local.
packaging/install.sh dist/local /usr/local
mv dist/local/usr/local "dist/$name"
tar -C dist --sort=name --owner=0 --group=0 --numeric-owner -czf "dist/$name.tar.gz" "$name"

packaging/install.sh dist/deb /usr
mv dist/deb/usr/share/zsh/site-functions dist/deb/usr/share/zsh/vendor-completions
cp dist/deb/usr/share/doc/gpumemtop/LICENSE dist/deb/usr/share/doc/gpumemtop/copyright
GLIBC=$(readelf --version-info "$BIN/gpumemtop" "$BIN/gpumemtop-workload" |
	sed -n 's/.*Name: GLIBC_\([0-9.]*\) .*/\1/p' | sort -V | tail -n 1)
export GLIBC
$NFPM package --config packaging/nfpm.yaml --packager deb --target "dist/gpumemtop_${VERSION}_$ARCH.deb"

rm -r dist/local dist/deb "dist/$name"
cd dist
sha256sum -- *.deb *.tar.gz >SHA256SUMS
