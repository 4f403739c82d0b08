name: Wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  native:
    name: ${{ matrix.system }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { system: linux, runner: ubuntu-24.04 }
          - { system: macos, runner: macos-15 }
    steps:
      - uses: actions/checkout@v4
      - run: pipx run 'cibuildwheel>=3,<5' --output-dir dist
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.system }}
          path: dist/*.whl

  # Built as .ci/run builds the wheel that it tests under Wine.
  windows:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: sudo apt-get update && sudo apt-get install -y --no-install-recommends g++-mingw-w64-x86-64-posix
      - run: .ci/windows-wheel dist
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-windows
          path: dist/*.whl

  test-windows:
    needs: windows
    runs-on: windows-2022
    defaults:
      run:
        shell: bash
    env:
      OFX_PLUGIN_PATH: ofx
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - uses: actions/download-artifact@v4
        with:
          name: wheel-windows
      - run: |
          pip install ./*.whl
          nitlift demo
          nitlift install ofx --into ofx
          nitlift doctor --into ofx
