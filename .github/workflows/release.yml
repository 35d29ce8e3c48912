# NOT YET RUN. This has only been checked with actionlint. docs/internals/releasing.md describes it.
name: release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  build:
    # Debian 12, with user namespaces and micromamba. Its build cache lasts from one run to the next.
    runs-on: [self-hosted, linux, x64]
    timeout-minutes: 720
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Check that the tag names this version
        run: |
          grep -F "project(cloche VERSION ${GITHUB_REF_NAME#v} " CMakeLists.txt
          grep -F "\"version\": \"${GITHUB_REF_NAME#v}\"" sdk/typescript/package.json
      - name: Run the checks
        run: .ci/run && make test-long
      - name: Make the packages
        # The checks leave wheels of their own there.
        run: rm -rf dist && make dist
      - name: Test the packages
        run: make test-dist test-pure-wheel && make test-arm
      - name: List their hashes
        working-directory: dist
        run: sha256sum -- cloche* >SHA256SUMS
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: packages
          path: dist/
          compression-level: 0
          if-no-files-found: error

  # Apart from the build, so that no third party's code runs with the right to write.
  draft:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@d3f86a106a0bac45b974a628896c90dbdf5c8093 # v4.3.0
        with:
          name: packages
          path: dist
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*
