#!/usr/bin/env bash
# tests/agents.sh [FILTER]: drives pinned copies of the five agent CLIs against a scripted model.
# They run with a clean environment, a throwaway home, and no network but loopback.
# Needs Linux x64, Node.js 20 or later, bubblewrap, iproute2, ripgrep, Chromium and Firefox.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=(@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 @google/gemini-cli@0.72.0
  opencode-ai@1.19.5 @github/copilot@1.0.102)
dir=${PRUNECHECK_TEST_AGENTS:-${TMPDIR:-/var/tmp}/prunecheck-test-agents}
if [ "$(cat "$dir/installed" 2>/dev/null)" != "${packages[*]}" ]; then
  # No install script runs: that would be the CLIs' own code, with the network on.
  npm install --ignore-scripts --no-audit --no-fund --prefix "$dir" "${packages[@]}"
  mkdir -p "$dir/node/bin"
  cp "$(node -p process.execPath)" "$dir/node/bin/"
  echo "${packages[*]}" > "$dir/installed"
fi

tests=$(cargo test --test cli --no-run 2>&1 | tee /dev/stderr | sed -n 's/.*Executable.*(\(.*\))/\1/p')
as_root=()
[ "$(id -u)" = 0 ] || as_root=(--map-root-user)
# shellcheck disable=SC2016
exec unshare "${as_root[@]}" --net sh -c 'ip link set lo up && exec "$@"' sh \
  env -i PATH="$PATH" PRUNECHECK_TEST_AGENTS="$dir" "$tests" --ignored --show-output --test-threads 2 "agents::${1:-}"
