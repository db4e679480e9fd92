#!/bin/sh
# Copies the licences of all code that is compiled into the server to DIR, by module path.
# Fails if a module has none.
#
#   build/licenses.sh DIR
set -eu

if [ $# -ne 1 ]; then
	echo "usage: $0 DIR" >&2
	exit 1
fi
mkdir -p "$1"
out=$(cd "$1" && pwd)
cd "$(dirname "$0")/.."

# copy_notices FROM TO
copy_notices() {
	for file in "$1"/LICEN[CS]E* "$1"/COPYING* "$1"/*NOTICE* "$1"/PATENTS; do
		[ -f "$file" ] || continue
		mkdir -p "$2"
		install -m 644 "$file" "$2"
	done
}

copy_notices "$(go env GOROOT)" "$out/go"

# A module may hold other people's code under its own licence, as the engine's does, so look in every folder
# from each linked package up to its module's root.
packages=$(go list -deps -f '{{if and .Module (not .Module.Main)}}{{.Module.Path}}|{{.Module.Dir}}|{{.Dir}}{{end}}' ./cmd/server)
echo "$packages" | while IFS='|' read -r module root folder; do
	copy_notices "$root" "$out/$module"
	if [ ! -d "$out/$module" ]; then
		echo "$0: $module has no licence file" >&2
		exit 1
	fi
	while [ "$folder" != "$root" ]; do
		copy_notices "$folder" "$out/$module${folder#"$root"}"
		folder=${folder%/*}
	done
done

# Two parts of ggml carry their notice only in a comment.
engine=github.com/ollama/ollama
ggml=ml/backend/ggml/ggml
cpu=$(go list -m -f '{{.Dir}}' $engine)/$ggml/src/ggml-cpu
sed '/^$/q' "$cpu/llamafile/sgemm.cpp" >"$out/$engine/$ggml/NOTICE-llamafile"
grep -B1 'MIT licensed. Copyright' "$cpu/ops.cpp" >"$out/$engine/$ggml/NOTICE-yarn"
