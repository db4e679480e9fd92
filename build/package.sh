#!/bin/sh
# Builds the portable package in DIR: a server for the baseline CPU, the CPU variants among which it picks at
# run time, any GPU back ends that are named, the manual and the licences.
#
#   build/package.sh DIR [cuda] [vulkan]
#
# VERSION overrides the version from git. ADDED_ENGINE=cpu, cuda or vulkan also packs that build of conda-forge's
# llama.cpp. The variables of backend.sh apply.
set -eu

if [ $# -eq 0 ]; then
	echo "usage: $0 DIR [cuda] [vulkan]" >&2
	exit 1
fi
mkdir -p "$1"
out=$(cd "$1" && pwd)
shift
cd "$(dirname "$0")/.."

# macOS gets no variants, so its baseline is the oldest CPU of the Macs that Go supports.
case $(uname -s)/$(uname -m) in
Linux/x86_64) baseline=-march=x86-64 && set -- "$@" cpu ;;
Linux/aarch64) baseline=-march=armv8-a && set -- "$@" cpu ;;
Darwin/arm64) baseline=-mcpu=apple-m1 ;;
Darwin/x86_64) baseline=-march=haswell ;;
*)
	echo "$0: there is no portable package for $(uname -sm); use make install" >&2
	exit 1
	;;
esac

for backend; do
	PORTABLE=1 build/backend.sh "$backend" "$out/lib"
done
goal=${ADDED_ENGINE:+engine}
GOAMD64=v1 GOARM64=v8.0 make "${goal:-build}" "BACKEND=${ADDED_ENGINE:-}" LLAMA_PREFIX= "BIN=$out" "CPU_FLAGS=$baseline" ${VERSION:+"VERSION=$VERSION"}
mv "$out/server" "$out/verbatim"
build/licenses.sh "$out/licenses"
cp -R LICENSE README.md docs "$out"
