#!/bin/sh
# Installs a built server, its back ends and any added engine in PREFIX/lib/verbatim, and links PREFIX/bin/verbatim to it.
#
#   build/install.sh BIN PREFIX
set -eu

if [ $# -ne 2 ] || [ -z "$2" ]; then
	echo "usage: $0 BIN PREFIX" >&2
	exit 1
fi
bin=$1
prefix=$2
home=$prefix/lib/verbatim

install -d "$prefix/bin" "$home"
install "$bin/server" "$home/verbatim"
# Back ends from an earlier install may belong to another engine.
rm -f "$home"/lib/libggml-*
for library in "$bin"/lib/libggml-*; do
	[ -f "$library" ] || continue
	install -d "$home/lib"
	install "$library" "$home/lib"
done
rm -rf "$home/engine"
if [ -x "$bin/engine/server" ]; then
	cp -RP "$bin/engine" "$home/engine"
fi
ln -sf ../lib/verbatim/verbatim "$prefix/bin/verbatim"
echo "installed $prefix/bin/verbatim"
