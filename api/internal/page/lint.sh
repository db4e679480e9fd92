#!/bin/sh
# Lints and type-checks the JavaScript of the chat page and its tests. Needs Node.js 20.19 or later.
set -eu

root=$(CDPATH='' cd -- "$(dirname -- "$0")/../../.." && pwd)
page=api/internal/page
tests=test/e2e/testdata/page
mkdir -p "$root/.cache/page-lint"
cd "$root/.cache/page-lint"

if ! cmp -s "$root/$page/package.json" installed.json; then
	cp "$root/$page/package.json" .
	npm install --ignore-scripts --no-audit --no-fund --loglevel=error
	cp package.json installed.json
fi

# The tools find packages only above the files that name them, so they work on copies.
for folder in "$page/web" "$tests"; do
	rm -rf "$folder"
	mkdir -p "$folder"
	cp "$root/$folder"/*js "$folder"
done
cp "$root/$page/eslint.config.js" .

check_types() {
	node_modules/.bin/tsc --allowJs --checkJs --strict --noEmit --target es2023 --module nodenext --skipLibCheck "$@"
}
node_modules/.bin/eslint --max-warnings 0 .
check_types "$page"/web/*.js
check_types --types node "$tests"/*.mjs
