#!/bin/sh
# Lint, type-check and rebuild the extension, and fail if the bundle in dist/ is not what the source gives.
set -eu
cd "$(dirname "$0")"

if grep -q '"resolved":' package-lock.json; then
    echo "package-lock.json records download addresses. Run npm install in labextension/ to drop them." >&2
    exit 1
fi
npm ci --ignore-scripts
npm run lint

before=$(mktemp -d)
trap 'rm -rf "$before"' EXIT
cp -R dist/. "$before"
rm -rf lib dist/static
npm run build
if ! diff -rq "$before" dist; then
    echo "labextension/dist was out of date, and has been rebuilt. Commit it." >&2
    exit 1
fi
