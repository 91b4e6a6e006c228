#!/usr/bin/env bash
# Packs the command and the tests that use a device into dist/, for a GPU machine that has no Rust.
set -euo pipefail
cd "$(dirname "$0")/.."

built=$(cargo test --locked --workspace --no-run --profile "${1:-release}" --message-format json-render-diagnostics)
executables=$(grep -o '"executable":"[^"]*"' <<<"$built" | cut -d'"' -f4)

mkdir -p dist
strip -o dist/warpfactor "$(grep '/warpfactor$' <<<"$executables")"
for test in suite command public_data gaussian_process whitening cudarc_buffer launches; do
  strip -o "dist/test-$test" "$(grep "/$test-[0-9a-f]*$" <<<"$executables")"
done
cat >dist/test <<'SCRIPT'
#!/bin/sh
# Runs the tests, on the GPU and on the emulator. WARPFACTOR_TEST_DATA may name the public matrices.
status=0
for test in "$(dirname "$0")"/test-*; do
  "$test" "$@" || status=1
done
exit $status
SCRIPT
cat >dist/sanitize <<'SCRIPT'
#!/bin/sh
# Runs every kernel under each tool of the CUDA toolkit's compute-sanitizer, or under those that are named.
status=0
for tool in ${@:-memcheck racecheck initcheck synccheck}; do
  # Left to itself, synccheck makes room for too few of the copy barriers.
  compute-sanitizer --tool "$tool" --num-cuda-barriers 64 --error-exitcode 1 \
    "$(dirname "$0")/warpfactor" selftest --device cuda || status=1
done
exit $status
SCRIPT
chmod +x dist/test dist/sanitize
echo "packed dist/: copy it to the GPU machine, and run dist/test or dist/warpfactor"
