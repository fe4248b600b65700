#!/usr/bin/env bash
# Trains the models of release 0.5.0 further, into runs/shipped. Run it again to resume.
# Each takes one core: about 45 minutes for bundled, and 100 for fast.
set -euo pipefail
cd "$(dirname "$0")/.."
source recipes/tables.sh

old=$work/0.5.0
mkdir -p $old
git archive 03d9e03:src/roughcount/models | tar -x -C $old

tables 2 9 6
[ -d $work/bundled ] || roughcount train "${data[@]}" --val $work/held_out_surface.csv \
  --preset bundled --from $old/bundled --set windows=1200 --epochs 2 --output $work/bundled \
  --licence "$bundled_licence"
[ -f $work/bundled/branch.onnx ] || python -m recipes.branch $work/bundled $old/fast

tables 1 2.5 3
[ -d $work/fast ] || roughcount train "${data[@]}" --preset fast --from $old/fast --minutes 100 \
  --unlabelled $work/unlabelled --share unlabelled=10 --set teacher=$old/bundled \
  --output $work/fast --licence "$fast_licence"
