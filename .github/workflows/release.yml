# Builds and tries the files of a release when a tag such as v0.1.0 is pushed, and attaches them to a draft.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  programs:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v6
      - run: rustup default stable
      - name: Check that the tag names this version
        run: test "v$(cargo pkgid | sed 's/.*[#@]//')" = "$GITHUB_REF_NAME"
      - run: .ci/release programs
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.runner }}
          path: |
            target/distrib/*.tar.gz
            target/distrib/*.sha256
            target/distrib/*.whl
            target/distrib/*-dist-manifest.json
      - run: .ci/release installers
      - run: .ci/try-release

  draft:
    needs: programs
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
      - run: rustup default stable
      - uses: actions/download-artifact@v8
        with:
          path: target/distrib
          merge-multiple: true
      - run: .ci/release installers
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          cd target/distrib
          gh release create "$GITHUB_REF_NAME" --draft --notes "CHANGELOG.md has the changes and the upgrade steps." \
            ./*.tar.gz ./*.sha256 ./*.whl git-dual-installer.sh git-dual.rb
