#!/usr/bin/env bash
# benches/speed.sh [FILTER]: the speed benchmark, side by side with promptfoo 0.126.
# promptfoo sends an event even with telemetry off, so everything runs with no network but loopback.
# Needs Linux, Node.js 22.22 or later, GNU time and iproute2.
set -euo pipefail
cd "$(dirname "$0")/.."

dir=${TMPDIR:-/var/tmp}/prunecheck-bench-promptfoo
[ -e "$dir/node_modules/.bin/promptfoo" ] || npm install --ignore-scripts --no-audit --no-fund --prefix "$dir" promptfoo@0.126
bench=$(cargo bench --bench speed --no-run 2>&1 | tee /dev/stderr | sed -n 's/.*Executable.*(\(.*\))/\1/p')
as_root=()
[ "$(id -u)" = 0 ] || as_root=(--map-root-user)
# shellcheck disable=SC2016
exec unshare "${as_root[@]}" --net sh -c 'ip link set lo up && exec "$@"' sh \
  env -i PATH="$PATH" PROMPTFOO="$dir/node_modules/.bin/promptfoo" "$bench" "$@"
