#!/usr/bin/env bash
# Runs the fuzz targets of build/sanitize in turn, or those that $FUZZ_TARGETS names.
# Usage: tools/fuzz.sh SECONDS [LIBFUZZER_FLAG...]
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=$1
shift

for name in ${FUZZ_TARGETS:-$(basename -s .cc tests/fuzz/*.cc)}; do
  # What a run finds is kept for the next, and stays out of the seeds.
  corpora=("build/sanitize/corpus/$name")
  mkdir -p "${corpora[0]}"
  if [ -d "tests/fuzz/seeds/$name" ]; then corpora+=("tests/fuzz/seeds/$name"); fi
  log=build/sanitize/fuzz-$name.log
  if ! "build/sanitize/bin/fuzz-$name" -max_total_time="$seconds" -print_funcs=0 \
    -artifact_prefix="build/sanitize/$name-" "$@" "${corpora[@]}" >"$log" 2>&1; then
    tail -n 80 "$log"
    exit 1
  fi
  echo "$name: $(grep '^Done' "$log")"
done
