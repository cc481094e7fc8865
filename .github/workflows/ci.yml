name: CI

on:
  push:
    branches: [main]
  pull_request:
  # Python dependencies are not pinned, so a weekly run tests their newest releases.
  schedule:
    - cron: "17 4 * * 1"

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  make:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        target: [lint, docs, test, test-slow]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
          cache: pip
          cache-dependency-path: pyproject.toml
      - if: matrix.target == 'lint'
        uses: actions/setup-node@v7
        with:
          node-version: 26
      - if: startsWith(matrix.target, 'test')
        name: Install the programs that the tests call
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq --no-install-recommends r-cran-wgcna strace
      # Ubuntu restricts user namespaces, without which the tests that start Ray are skipped.
      - if: startsWith(matrix.target, 'test')
        name: Enable the loopback-only network namespace
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          unshare --net --map-root-user -- ip link set lo up
      - run: make --jobs=3 --keep-going --output-sync ${{ matrix.target }}
