#!/usr/bin/env bash
# usage: pack.sh OUTPUT_FOLDER [PREFIX]
# Packs the compiled SDK as `cloche`, which installs anywhere. With PREFIX, it packs the bin/ and
# libexec/ of that installation as `cloche-linux-CPU` instead. It prints the tarball's path.
set -euo pipefail
sdk=$(dirname "$(realpath "$0")")
output=$(realpath -m "${1:?usage: pack.sh OUTPUT_FOLDER [PREFIX]}")
version=$(node -p 'require(process.argv[1]).version' "$sdk/package.json")
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
package=$stage/package
mkdir "$package"
cp "$sdk/../../LICENSE" "$package"

stage_sdk() {
  name=cloche
  cp -r "$sdk"/{package.json,README.md,dist} "$package"
  chmod +x "$package/dist/command.js"
  # The locked copy of ws goes inside, so that the tarball installs with no registry.
  mkdir "$package/node_modules"
  cp -r "$sdk/node_modules/ws" "$package/node_modules"
  cd "$package"
  npm pkg delete devDependencies
  npm pkg set 'bundleDependencies[]=ws' bin.cloche=dist/command.js \
    optionalDependencies.cloche-linux-{x64,arm64}="$version"
}

stage_runtime() {
  # The processor is in the program's ELF header.
  case $(od -An -tu2 -j18 -N2 "$1/bin/cloche" | tr -d ' ') in
    62) cpu=x64 ;;
    183) cpu=arm64 ;;
    *) echo "pack.sh: $1/bin/cloche is no program for x86-64 or aarch64" >&2 && exit 1 ;;
  esac
  name=cloche-linux-$cpu
  # npm leaves links out as it installs.
  cp -rL "$1"/{bin,libexec} "$package"
  cat >"$package/package.json" <<END
{
  "name": "$name",
  "version": "$version",
  "description": "The program and the guests of the package cloche, for Linux on $cpu",
  "license": "SEE LICENSE IN libexec/cloche/licenses",
  "os": ["linux"],
  "cpu": ["$cpu"],
  "libc": ["glibc"],
  "preferUnplugged": true
}
END
}

if (($# > 1)); then stage_runtime "$2"; else stage_sdk; fi

# `npm pack` writes the same format, but its gzip level takes minutes on the precompiled guests.
mkdir -p "$output"
tarball=$output/$name-$version.tgz
tar -C "$stage" --owner=0 --group=0 --sort=name --hard-dereference -cf - package | gzip -4 -n >"$tarball"
echo "$tarball"
