#!/bin/sh
# Lints what golangci-lint does not: the scripts, the Dockerfiles, the Kubernetes manifest, and the code for
# Apple Silicon that needs no cgo. Needs micromamba, and installs its tools into .cache/lint-tools once.
set -eu
cd "$(dirname "$0")/.."

tools=$PWD/.cache/lint-tools
conda="shellcheck=0.11 nodejs=22 python=3.12 pip"
npm="dockerfile-utils@0.16.3"
pip="kubernetes-validate==1.37.0"
PATH=$tools/bin:$PATH

if [ "$(cat "$tools/installed" 2>/dev/null)" != "$conda $npm $pip" ]; then
	if ! command -v micromamba >/dev/null; then
		echo "micromamba is needed to install the linters: see https://mamba.readthedocs.io" >&2
		exit 1
	fi
	rm -rf "$tools"
	# shellcheck disable=SC2086 # a list of words
	micromamba create --yes --quiet --prefix "$tools" --override-channels --channel conda-forge $conda
	npm install --global --prefix "$tools" --ignore-scripts --silent $npm
	python -m pip install --quiet --root-user-action ignore $pip
	echo "$conda $npm $pip" >"$tools/installed"
fi

shellcheck .ci/run build/*.sh test/e2e/*.sh api/internal/page/*.sh

for dockerfile in Dockerfile*; do
	# The linter's status ignores warnings.
	findings=$(dockerfile-utils lint "$dockerfile" 2>&1) || findings=${findings:-failed}
	if [ -n "$findings" ]; then
		printf '%s:\n%s\n' "$dockerfile" "$findings" >&2
		exit 1
	fi
done

kubernetes-validate --strict --quiet build/replicas/kubernetes.yaml

# Every package but the binding and those that import it or the engine, even in their tests.
export GOTOOLCHAIN=go1.27.3 GOOS=darwin GOARCH=arm64 CGO_ENABLED=0
binding=verbatim/runtime/llama
engine=github.com/ollama/ollama/llama
imports=$(go list -e -test -f '{{.ImportPath}} {{join .Deps " "}} ' ./...)
needs_cgo=$(echo "$imports" | grep -F -e "$binding " -e $engine | sed -e 's/ .*//' -e 's/\.test$//')
packages=$(go list -e ./... | grep -vxF "$needs_cgo")
# shellcheck disable=SC2086 # a list of words
go vet $packages
