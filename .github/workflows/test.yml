# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  lint:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - run: tools/setup build lint
      - run: make -s lint

  matrix:
    runs-on: ubuntu-latest
    container:
      image: debian:12
      options: --device /dev/kvm
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        stages: [host, '5.10', '6.1', '6.12', backports, 6.1-arm64, 6.12-arm64-16k]
    steps:
      # Without git, the checkout would not be a repository that the install test can clone.
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - run: git config --global --add safe.directory '*'
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the upgrade test builds the first release
      - run: make -s matrix ONLY='^${{ matrix.stages }}[ :]'
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: results-${{ matrix.stages }}
          path: build/test-results
