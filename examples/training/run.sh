#!/bin/sh
# Generates two repositories of Harbor tasks, freezes a plan of them, feeds a trainer, and evaluates the held-out part in
# two shards. It needs no model server, since the tasks' own solutions stand in for the policy.
# Usage, in a clone after npm run build: sh examples/training/run.sh [FOLDER]
#   SANDBOX  podman (the default) or docker. With none, the arithmetic questions of plan.toml take the tasks' place.
#   IMAGE    An image with bash, to stand in for debian:12.
#   BATCHES  How many batches of 64 to feed. Default 10.
set -eu
here=$(dirname "$0")
out=${1:-outputs/training-example}
rollpool() { node "$here/../../dist/src/cli/main.js" "$@"; }

mkdir -p "$out"
if [ "${SANDBOX:=podman}" = none ]; then
  plan=$here/plan.toml
else
  node "$here/generate.mjs" "$out" "$SANDBOX" "${IMAGE:-debian:12}"
  plan=$out/plan.toml
  # Each rollout is a container.
  export MAX_CONCURRENT="${MAX_CONCURRENT:-8}"
fi
rollpool freeze "$plan" -o "$out/plan.frozen.json"
node "$here/feed.mjs" "$out/plan.frozen.json"
for shard in 1 2; do
  rollpool run "$out/plan.frozen.json" --held-out --shard "$shard/2" --run-dir "$out/shard-$shard" >/dev/null
done
rollpool merge "$out/shard-1" "$out/shard-2" -o "$out/held-out"
rollpool audit "$out/held-out" --manifest "$out/plan.frozen.json" --no-errors
