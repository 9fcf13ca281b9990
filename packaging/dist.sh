#!/bin/sh
# Usage: NFPM=COMMAND dist.sh VERSION, from the top of a built source tree.
set -eu

VERSION=$1
name=gpumemtop-$VERSION-linux-amd64
rm -rf dist
mkdir dist

# The tarball unpacks over /usr/local.
packaging/install.sh dist/local /usr/local
mv dist/local/usr/local "dist/$name"
tar -C dist --sort=name --owner=0 --group=0 --numeric-owner -czf "dist/$name.tar.gz" "$name"

packaging/install.sh dist/deb /usr
mv dist/deb/usr/share/zsh/site-functions dist/deb/usr/share/zsh/vendor-completions
cp dist/deb/usr/share/doc/gpumemtop/LICENSE dist/deb/usr/share/doc/gpumemtop/copyright
GLIBC=$(objdump -p bin/gpumemtop bin/gpumemtop-workload | sed -n 's/.* GLIBC_\([0-9.]*\)$/\1/p' | sort -V | tail -n 1)
export VERSION GLIBC
$NFPM package --config packaging/nfpm.yaml --packager deb --target "dist/gpumemtop_${VERSION}_amd64.deb"

rm -r dist/local dist/deb "dist/$name"
cd dist
sha256sum -- *.deb *.tar.gz >SHA256SUMS
