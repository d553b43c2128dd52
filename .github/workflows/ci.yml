name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  # In Debian 12, since another release's clang-format and clang-tidy judge differently.
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    container:
      image: debian:12
      # Docker's default filter blocks io_uring, and CI may skip no stage.
      options: --init --security-opt seccomp=unconfined --cap-add SYS_PTRACE
    steps:
      # Without git, the checkout would be an archive and not a repository.
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  # The slow steps that the change touches. A run that is started by hand has them all.
  choose:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      steps: ${{ steps.names.outputs.steps }}
    steps:
      - uses: actions/checkout@v4
      - id: names
        env:
          BEFORE: ${{ github.event.pull_request.base.sha || github.event.before }}
        run: |
          if [ -n "$BEFORE" ] && git fetch --depth 1 origin "$BEFORE"; then
            names=$(.ci/run --touched "$BEFORE")
          else
            names=$(.ci/run --slow)
          fi
          echo "steps=$(jq -cn '$ARGS.positional' --args $names)" >>"$GITHUB_OUTPUT"

  slow:
    needs: choose
    if: needs.choose.outputs.steps != '[]'
    strategy:
      fail-fast: false
      matrix:
        step: ${{ fromJSON(needs.choose.outputs.steps) }}
    name: ${{ matrix.step }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45 # Each step has a shorter limit of its own, in .ci/slow-steps.
    container:
      image: debian:12
      # The sandbox, the benchmarks and Debian 13 make namespaces and mount file systems.
      options: --init --privileged
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - if: matrix.step == 'ubuntu'
        uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: .ci/run ${{ matrix.step }}

  # What a student types, as an ordinary user with sudo, on real processors of both kinds.
  ubuntu:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-22.04, ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      CI: ${{ matrix.runner != 'ubuntu-22.04' }} # When true, no stage may be left out.
    steps:
      - uses: actions/checkout@v4
      - run: ./ladder doctor
      - run: ./ladder bench --quick
      - run: ./ladder test
      - run: ./ladder test --stress --quick
      # Ubuntu has another name for this one.
      - run: ./ladder provide linux-perf

  book:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    container: debian:12
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run book
      - uses: actions/upload-artifact@v4
        with:
          name: book
          path: build/site
          if-no-files-found: error

  # Off until the repository has Pages, and the variable PUBLISH_BOOK is true.
  pages:
    if: vars.PUBLISH_BOOK == 'true' && github.ref == 'refs/heads/main'
    needs: book
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: book
          path: site
      - uses: actions/upload-pages-artifact@v3
        with:
          path: site
      - id: deploy
        uses: actions/deploy-pages@v4
