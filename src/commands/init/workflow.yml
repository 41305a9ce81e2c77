# Checks the agent instructions on every pull request. It starts no agent and needs no secret.
name: prunecheck
# A pull request can restore only what the default branch has cached, so it runs there too.
on: [pull_request, push]
permissions:
  contents: read
jobs:
  instructions:
    if: github.event_name == 'pull_request' || github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-latest
    env:
      # The git URL that you installed prunecheck from, as a repository variable.
      SOURCE: ${{ vars.PRUNECHECK_GIT_URL }}
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2
          persist-credentials: false
      - id: cache
        uses: actions/cache@v5
        with:
          path: ~/.cargo/bin/prunecheck
          key: prunecheck-${{ runner.os }}-${{ hashFiles('.github/workflows/prunecheck.yml') }}
      - if: steps.cache.outputs.cache-hit != 'true'
        run: cargo install --locked --git "${SOURCE:?set the variable PRUNECHECK_GIT_URL}" prunecheck
      # What is checked out is the pull request merged into its base, which is the first parent.
      # With --require-evidence, a change to the instructions needs a saved comparison that passed.
      - if: github.event_name == 'pull_request'
        run: prunecheck audit --base HEAD^1 GATE --format github
      - if: ${{ !cancelled() && hashFiles('FIXTURES/**') != '' }}
        run: prunecheck score --format github
