#!/usr/bin/env bash
# Makes the shipped bundled from that of release 0.5.0, in runs/shipped. Run it again to resume.
# It takes about an hour on one core with bfloat16, and 7 GB of disk.
set -euo pipefail
cd "$(dirname "$0")/.."
source recipes/tables.sh

old=$work/0.5.0
mkdir -p $old
git archive 03d9e03:src/roughcount/models | tar -x -C $old

[ -d $work/bundled ] || roughcount train "${data[@]}" --preset bundled --from $old/bundled \
  --set windows=4000 --set blend=0.5 --epochs 4 --output $work/bundled --licence "$bundled_licence"
[ -f $work/bundled/branch.onnx ] || python -m recipes.branch $work/bundled $old/fast
python -m benchmarks.ranges fit $work/bundled
