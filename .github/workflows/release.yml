# Builds both programs for each platform when a tag such as v0.1.0 is pushed, and attaches them to a draft release.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-15, target: aarch64-apple-darwin }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install stable --profile minimal
      - run: cargo +stable build --locked --release
      - name: Check the version, and run the demo
        run: |
          test "$(target/release/git-dual --version)" = "git-dual ${GITHUB_REF_NAME#v}"
          test "$(target/release/git-dual-embed --version)" = "git-dual-embed ${GITHUB_REF_NAME#v}"
          target/release/git-dual demo
      - name: Pack
        env:
          NAME: git-dual-${{ matrix.target }}.tar.gz
        run: |
          mkdir dist
          tar -czf "dist/$NAME" README.md LICENSE-APACHE LICENSE-MIT -C target/release git-dual git-dual-embed
          cd dist && shasum -a 256 "$NAME" > "$NAME.sha256"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  publish:
    needs: build
    if: ${{ !cancelled() }}
    runs-on: ubuntu-22.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          NOTES: The tests have run on x86-64 Linux only. The builds for ARM Linux and for macOS are untried beyond the demo.
        run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --draft --notes "$NOTES"
