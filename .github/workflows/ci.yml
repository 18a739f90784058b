name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    name: ${{ matrix.part }} on Node ${{ matrix.node }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        node: ["20.20", current]
        part: [containers, check, conformance, system, package, python, bench]
    env:
      # The data sets that some tests replay are not in the repository.
      ROLLPOOL_TEST_WITHOUT_SHARED: "1"
    steps:
      - uses: actions/checkout@v4
        with:
          # Some tests build the released commit from the history.
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      # From 24.04, Ubuntu denies bubblewrap the user namespace that the shell tests need.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: bash .ci/run ${{ matrix.part }}
