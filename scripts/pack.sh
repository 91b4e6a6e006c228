#!/usr/bin/env bash
# Packs the command and the tests that use a device into dist/, for a GPU machine that has no Rust.
set -euo pipefail
cd "$(dirname "$0")/.."

built=$(cargo test --locked --workspace --no-run --profile "${1:-release}" --message-format json-render-diagnostics)
executables=$(grep -o '"executable":"[^"]*"' <<<"$built" | cut -d'"' -f4)

mkdir -p dist
strip -o dist/warpfactor "$(grep '/warpfactor$' <<<"$executables")"
for test in suite command gaussian_process whitening; do
  strip -o "dist/test-$test" "$(grep "/$test-[0-9a-f]*$" <<<"$executables")"
done
cat >dist/test <<'SCRIPT'
#!/bin/sh
# Runs the tests, on the GPU and on the emulator. WARPFACTOR_TEST_DATA may name the public matrices.
here=$(dirname "$0")
status=0
"$here/test-suite" "$@" || status=1
"$here/test-command" "$@" || status=1
"$here/test-gaussian_process" "$@" || status=1
"$here/test-whitening" "$@" || status=1
exit $status
SCRIPT
chmod +x dist/test
echo "packed dist/: copy it to the GPU machine, and run dist/test or dist/warpfactor"
