# Checks the agent instructions on every pull request. It starts no agent and needs no secret.
name: prunecheck
on: pull_request
permissions:
  contents: read
jobs:
  instructions:
    runs-on: ubuntu-latest
    env:
      # The git URL that you installed prunecheck from, as a repository variable.
      SOURCE: ${{ vars.PRUNECHECK_GIT_URL }}
      BASE: ${{ github.event.pull_request.base.sha }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - id: cache
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/prunecheck
          key: prunecheck-${{ runner.os }}-${{ hashFiles('.github/workflows/prunecheck.yml') }}
      - if: steps.cache.outputs.cache-hit != 'true'
        run: cargo install --locked --git "${SOURCE:?set the variable PRUNECHECK_GIT_URL}" prunecheck
      - run: prunecheck audit --base "$BASE" --format github
      - if: ${{ !cancelled() }}
        run: prunecheck score --format github
