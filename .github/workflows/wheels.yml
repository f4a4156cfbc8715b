# Builds the sdist and a wheel for each platform, and tests each wheel on its own hardware.
# It also runs .ci/release. A tag such as v1.2.3 then attaches the files to a release.
name: Wheels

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
  wheel:
    name: ${{ matrix.platform }} on ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: manylinux, runner: ubuntu-24.04, arguments: --sdist }
          - { platform: manylinux, runner: ubuntu-24.04-arm }
          - { platform: musllinux, runner: ubuntu-24.04 }
          - { platform: musllinux, runner: ubuntu-24.04-arm }
          - { platform: macos, runner: macos-15-intel }
          - { platform: macos, runner: macos-15 }
          - { platform: windows, runner: windows-2025 }
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"

      - name: Build with the portable script
        if: matrix.platform == 'manylinux'
        run: scripts/wheel ${{ matrix.arguments }}
      - name: Build with maturin
        if: matrix.platform != 'manylinux'
        uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out dist
          manylinux: ${{ matrix.platform == 'musllinux' && 'musllinux_1_2' || 'off' }}
          target: ${{ runner.arch == 'ARM64' && 'aarch64' || 'x86_64' }}

      - name: Test
        if: matrix.platform != 'musllinux'
        env:
          CI: "false" # Lets the browser tests skip on the runners that have no Chromium.
        run: |
          python -m pip install "pip>=25.1"
          python -m pip install "$(echo dist/*.whl)[all]" --group test
          python -m pytest tests --pyargs hitopk
      - name: Test with numpy alone, as scikit-learn has no wheel for musl
        if: matrix.platform == 'musllinux'
        run: >
          docker run --rm --volume "$PWD:/hitopk:ro" --workdir /hitopk python:3.13-alpine
          sh -c 'pip install --no-deps dist/*.whl numpy && python .ci/numpy_alone.py'

      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.platform }}-${{ runner.arch }}
          path: dist
          if-no-files-found: error

  checks:
    runs-on: ubuntu-24.04 # It comes with Rust, Chromium and chromedriver.
    timeout-minutes: 120
    steps:
      - name: Make room for PyTorch
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: bash .ci/release

  release:
    if: github.ref_type == 'tag'
    needs: [wheel, checks]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      GH_REPO: ${{ github.repository }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/download-artifact@v6
        with:
          path: dist
          merge-multiple: true
      - name: Check that the tag is the package's version
        run: ls "dist/hitopk-${GITHUB_REF_NAME#v}.tar.gz"
      - run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
