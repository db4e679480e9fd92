#!/bin/sh
# Packs what gpu-kit-run.sh needs on a machine without Go or a network: the programs, built for any CPU with AVX2,
# and the sources of the bundled engine's back ends.
#
#   build/gpu-kit.sh FILE.tar.gz
set -eu

fail() {
	echo "$0: $*" >&2
	exit 1
}

[ $# -eq 1 ] || fail "usage: $0 FILE.tar.gz"
case $(uname -s)/$(uname -m) in
Linux/x86_64) flags=-march=haswell ;;
Linux/aarch64) flags=-march=armv8.2-a+dotprod+fp16 ;;
*) fail "the kit is built on Linux, for its own kind of CPU" ;;
esac
mkdir -p "$(dirname "$1")"
archive=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'chmod -R u+w "$work" && rm -rf "$work"' EXIT
kit=$work/gpu-kit

export CGO_CFLAGS="-O3 $flags" CGO_CXXFLAGS="-O3 $flags" GOAMD64=v1
for program in server=./cmd/server bare=./test/bench/bare bench=./test/bench; do
	go build -ldflags "-s -X main.version=${VERSION:-development}" -o "$kit/bin/${program%=*}" "${program#*=}"
done
go test -c -ldflags -s -o "$kit/test/e2e/e2e.test" ./test/e2e

module=$(go list -m -f '{{.Dir}}' github.com/ollama/ollama)
mkdir -p "$kit/engine" "$kit/build"
tar -C "$module" -cf - CMakeLists.txt LICENSE ml/backend/ggml/ggml | tar -C "$kit/engine" -xf - --no-same-permissions
cp build/backend.sh build/cuda-architectures.sh build/glslc.sh "$kit/build"
cp build/gpu-kit-run.sh "$kit/run"
cp LICENSE "$kit"
chmod -R u+w "$kit"
tar -C "$work" -czf "$archive" gpu-kit

size=$(wc -c <"$archive")
[ "$size" -lt 60000000 ] || fail "$archive has $size bytes, which is over 60 MB"
echo "packed $archive ($((size / 1000000)) MB); unpack it on the machine with the card, and run gpu-kit/run"
