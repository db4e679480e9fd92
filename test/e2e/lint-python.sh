#!/bin/sh
# Checks every Python file in the repository with ruff and mypy --strict. The first run installs both into
# .cache/, with the packages whose types the scripts use.
set -eu
cd "$(dirname "$0")/../.."

requirements=test/e2e/testdata/requirements
tools=.cache/python/lint
wanted=$(cat "$requirements"/*.txt)
if [ ! -x "$tools/bin/python" ] || [ "$wanted" != "$(cat "$tools/installed.txt" 2>/dev/null)" ]; then
	python3 -m venv --clear "$tools"
	"$tools/bin/python" -m pip install --quiet --no-compile --disable-pip-version-check -r "$requirements/lint.txt"
	printf '%s\n' "$wanted" >"$tools/installed.txt"
fi

on_python_files() {
	git ls-files -z --cached --others --exclude-standard -- '*.py' | xargs -0 "$@"
}
on_python_files "$tools/bin/ruff" check --no-cache --line-length 120 --extend-select B,I,SIM,UP
on_python_files "$tools/bin/ruff" format --no-cache --line-length 120 --diff
on_python_files "$tools/bin/mypy" --strict --cache-dir .cache/mypy
