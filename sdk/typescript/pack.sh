#!/usr/bin/env bash
# usage: pack.sh BUILD_FOLDER OUTPUT_FOLDER
# Packs the compiled SDK with the program and its guests, and prints the tarball's path.
set -euo pipefail
sdk=$(dirname "$(realpath "$0")")
output=$(realpath -m "$2")
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

cmake --install "$1" --component runtime --strip --prefix "$stage/runtime" >/dev/null
cp -r "$sdk"/{package.json,README.md,dist} "$sdk/../../LICENSE" "$stage"
mkdir -p "$output"
cd "$stage"
npm pkg delete devDependencies
npm pkg set bin.cloche=runtime/bin/cloche 'os[]=linux' "cpu[]=$(node -p process.arch)"
echo "$output/$(npm pack --loglevel=error --pack-destination "$output")"
