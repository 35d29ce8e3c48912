#!/usr/bin/env bash
# unpack_debian.sh [--with-dependencies] ARCHITECTURE FOLDER PACKAGE...
# Unpacks Debian's packages of any architecture into FOLDER, and describes each in a file of
# var/lib/dpkg/status.d, where scanners look. They come from this machine's mirror and release, or
# from the release that $SUITE names, checked by apt's keys. The machine's own apt is not changed.
set -euo pipefail

command=(download)
if [[ $1 == --with-dependencies ]]; then
  command=(install --yes --download-only --no-install-recommends)
  shift
fi
architecture=$1
folder=$(realpath -m "$2")
shift 2

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$state"/{lists,archives}/partial "$state/none" "$folder/var/lib/dpkg/status.d"
touch "$state/status"
apt-get indextargets --format "deb \$(REPO_URI) ${SUITE:-\$(RELEASE)} main" 'Origin: Debian' \
  'Component: main' ${SUITE:+'Label: Debian'} | sort -u >"$state/sources.list"
apt=(apt-get -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
  -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
  -o "Dir::Etc::SourceList=$state/sources.list" -o "Dir::Etc::SourceParts=$state/none"
  -o APT::Sandbox::User=root -o Acquire::Languages=none -o Debug::NoLocking=true)
"${apt[@]}" update --error-on=any
cd "$state/archives"
"${apt[@]}" "${command[@]}" "$@"
for package in *.deb; do
  dpkg-deb --fsys-tarfile "$package" | tar -xp --keep-directory-symlink -C "$folder"
  dpkg-deb --field "$package" >"$folder/var/lib/dpkg/status.d/${package%%_*}"
done
