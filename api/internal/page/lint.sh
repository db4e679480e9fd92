#!/bin/sh
# Lints and type-checks the chat page's JavaScript. Needs Node.js 20.19 or later; the tools go to .cache/.
set -eu

page=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
tools=$page/../../../.cache/page-lint
mkdir -p "$tools"
cd "$tools"

if ! cmp -s "$page/package.json" installed.json; then
	cp "$page/package.json" .
	npm install --ignore-scripts --no-audit --no-fund --loglevel=error
	cp package.json installed.json
fi

# ESLint finds its plugins beside its configuration and checks only what is below it, so it gets copies.
rm -rf web browser
cp -R "$page/eslint.config.js" "$page/web" .
node_modules/.bin/eslint --max-warnings 0 .
node_modules/.bin/tsc --allowJs --checkJs --strict --noEmit --target es2023 --module es2022 --moduleResolution bundler web/*.js
