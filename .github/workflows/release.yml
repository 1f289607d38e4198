# Builds the wheels, the archives and the image, and publishes them on a tag such as v1.2.0.
#
# Set these in the repository's settings:
#   variables    IMAGE_REPOSITORY, where to push the image, as REGISTRY/TEAM/witwire
#   secrets      REGISTRY_USER and REGISTRY_PASSWORD
#   environment  release, which the package index must know as a trusted publisher
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  # Once, so that the bundled plugins have the same digests on every platform.
  crate:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: scripts/package crate
      - uses: actions/upload-artifact@v4
        with:
          name: crate
          path: target/package/*.crate

  build:
    needs: crate
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.10"
      - uses: actions/download-artifact@v4
        with:
          name: crate

      - name: Take the built plugins
        run: |
          mkdir crate
          tar -xzf witwire-*.crate -C crate --strip-components 1
          mv crate/host/crates/host/bundle host/crates/host/bundle

      - name: Build the archive
        run: |
          cargo install --locked --profile dist --path host --root "witwire-$TARGET" --no-track
          cp LICENSE README.md "witwire-$TARGET"
          mkdir archives
          tar -czf "archives/witwire-$TARGET.tar.gz" "witwire-$TARGET"

      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --release --out wheels

      - name: Try both
        run: |
          "witwire-$TARGET/bin/witwire" send echo Hello
          python -m pip install --no-index wheels/*.whl
          python examples/python/first_run.py

      - uses: actions/upload-artifact@v4
        with:
          name: archive-${{ matrix.target }}
          path: archives
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.target }}
          path: wheels

  publish:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: build
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
      id-token: write
    env:
      IMAGE_REPOSITORY: ${{ vars.IMAGE_REPOSITORY }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: files
          merge-multiple: true
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3

      - name: Push the image
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          for pair in amd64:x86_64 arm64:aarch64; do
            name=witwire-${pair#*:}-unknown-linux-gnu
            mkdir -p "image/${pair%:*}"
            tar -xzf "files/$name.tar.gz" -C "image/${pair%:*}" --strip-components 2 "$name/bin/witwire"
          done
          printenv REGISTRY_PASSWORD | docker login "${IMAGE_REPOSITORY%%/*}" --username "$REGISTRY_USER" --password-stdin
          docker buildx build --platform linux/amd64,linux/arm64 --push --file Dockerfile \
            --tag "$IMAGE_REPOSITORY:${GITHUB_REF_NAME#v}" --tag "$IMAGE_REPOSITORY:latest" image

      - name: Make the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release create "$GITHUB_REF_NAME" --notes-file CHANGELOG.md files/*
          mkdir dist
          cp files/*.whl dist

      - uses: pypa/gh-action-pypi-publish@release/v1
