#!/bin/sh
# Runs a TypeScript entry point, also on a fresh clone. npm writes its own copy of the lock file last of all.
set -eu
installed=node_modules/.package-lock.json
if [ ! -f "$installed" ] || [ package-lock.json -nt "$installed" ]; then
  npm ci --include=dev --no-audit --no-fund >&2 || {
    if [ "$1" = scripts/test.ts ]; then echo '0 passed, 1 failed'; fi
    exit 1
  }
fi
exec node --import tsx "$@"
