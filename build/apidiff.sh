#!/bin/sh
# Fails if a program that was written against a release would no longer compile. Run it through make, whose cgo
# flags spare another build of the engine.
#
#   build/apidiff.sh COMMIT
set -eu
cd "$(dirname "$0")/.."

release=$1
version=v0.0.0-20261211212107-2c960c75c82f
tools=$PWD/.cache/tools/apidiff-$version

if ! git cat-file -e "$release^{commit}" 2>/dev/null; then
	echo "skipped: this clone's history does not reach $release; git fetch --unshallow gets it" >&2
	exit 0
fi
[ -x "$tools/apidiff" ] || CGO_ENABLED=0 GOBIN=$tools go install "golang.org/x/exp/cmd/apidiff@$version"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# It lists every internal package on standard error, which is of use only when it fails.
apidiff() {
	"$tools/apidiff" -m "$@" verbatim 2>"$work/log" || { cat "$work/log" >&2 && false; }
}

mkdir "$work/release"
git archive "$release" | tar -x -C "$work/release"
(cd "$work/release" && apidiff -w "$work/release.api")

# The tool's status does not tell whether it found anything.
apidiff -incompatible "$work/release.api" >"$work/report"
if grep -vxF -f build/apidiff-allowed.txt "$work/report" >&2; then
	exit 1
fi
echo "every name that $release exports is compatible"
