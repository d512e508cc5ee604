# Builds an archive on each kind of machine, applies with it there, and drafts a release of them all.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  archive:
    strategy:
      fail-fast: false
      matrix:
        # The oldest Ubuntu, since a binary needs the C library that it was built with or a newer one.
        machine: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.machine }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install stable --profile minimal && rustup default stable
      - run: cargo xtask dist
      - run: tar -xzf target/dist/*.tar.gz -C "$RUNNER_TEMP" && .ci/smoke "$RUNNER_TEMP"/berm-*/berm
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.machine }}
          path: target/dist/*.tar.gz
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: archive
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      # This fails if the tag is not the version in Cargo.toml.
      - run: sha256sum berm-"${GITHUB_REF_NAME#v}"-*.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --repo "$GITHUB_REPOSITORY" --notes "" berm-*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
