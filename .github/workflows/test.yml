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

  kernel:
    runs-on: ubuntu-latest
    container:
      image: debian:12
      options: --device /dev/kvm
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        kernel: ['5.10', '6.1', '6.12', backports]
    steps:
      # Without git, the checkout would not be a repository that the install test can clone.
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - run: git config --global --add safe.directory '*'
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the upgrade test builds the first release
      - run: make -s matrix KERNELS=${{ matrix.kernel }}
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: results-${{ matrix.kernel }}
          path: build/test-results
