# A weekly run on four machines, with a history. Copy it to .github/workflows/, with an `api` provider named `hosted`.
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
    permissions:
      contents: read
      actions: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: eval "$PREPARE"
      # A cache is dropped after a week without use, so the runs travel in an artifact.
      - id: earlier
        name: Fetch the runs of earlier weeks
        run: |
          last=$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?name=prunecheck-runs&per_page=100" --jq '
            [.artifacts[] | select(.expired | not) | .workflow_run
              | select(.head_repository_id == .repository_id and .head_branch == env.GITHUB_REF_NAME) | .id] | max // empty')
          [ -z "$last" ] || gh run download "$last" --name prunecheck-runs --dir .prunecheck/reports/runs
        env:
          GH_TOKEN: ${{ github.token }}
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: ${{ runner.temp }}/shards
          merge-multiple: true
      - name: Merge the shards, and take any follow-up
        run: |
          prunecheck report "$RUNNER_TEMP"/shards/* > /dev/null || [ $? -ne 2 ]
          prunecheck run --resume --format github
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      - name: Say what has drifted
        if: ${{ !cancelled() }}
        run: prunecheck history --provider hosted --format github
      # If the earlier runs could not be fetched, an upload would put this week's alone in their place.
      - if: ${{ !cancelled() && steps.earlier.outcome == 'success' }}
        uses: actions/upload-artifact@v7
        with:
          name: prunecheck-runs
          path: .prunecheck/reports/runs/2*
          include-hidden-files: true
          overwrite: true
