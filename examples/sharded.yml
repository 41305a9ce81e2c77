# A weekly run on four machines. Copy it to .github/workflows/, with an `api` provider named `hosted`.
name: prunecheck weekly
on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:
permissions:
  contents: read
env:
  SOURCE: ${{ vars.PRUNECHECK_GIT_URL }}
  PREPARE: >-
    sudo apt-get update &&
    sudo apt-get install -y bubblewrap &&
    sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0 &&
    cargo install --locked --git "$SOURCE" prunecheck
jobs:
  shard:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: eval "$PREPARE"
      - name: Take this shard's samples, which give no verdict
        run: prunecheck run HEAD --provider hosted --shard ${{ matrix.shard }}/4 || [ $? -eq 3 ]
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      - uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.shard }}
          path: .prunecheck/reports/runs/2*
          include-hidden-files: true
  verdict:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: eval "$PREPARE"
      - uses: actions/download-artifact@v8
        with:
          path: ${{ runner.temp }}/shards
          merge-multiple: true
      - name: Merge the shards, and take any follow-up
        run: |
          prunecheck report "$RUNNER_TEMP"/shards/* > /dev/null || [ $? -ne 2 ]
          prunecheck run --resume --format github
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
