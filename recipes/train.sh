#!/usr/bin/env bash
# Makes the two shipped models, in about five hours on one core. Run it again to resume.
# It needs: pip install -e ".[recipes]", ROUGHCOUNT_DATA and ROUGHCOUNT_FIELD (see places.py).
set -euo pipefail
cd "$(dirname "$0")/.."
work=runs/shipped
models=src/roughcount/models

mkdir -p $work/0.2.0
git archive 160348c:src/roughcount/bundled | tar -x -C $work/0.2.0
[ -f $work/sets/unlabelled.json ] || python -m recipes.gather
[ -f $work/sets/drawn_square.json ] || python -m recipes.compose

python -m recipes.encode
python -m recipes.train_bundled
python -m recipes.package bundled $models/bundled
python -m recipes.orient bundled $models/bundled
python -m benchmarks.ranges fit $models/bundled

python -m recipes.label $models/bundled
python -m recipes.train_fast
python -m recipes.package fast $models/fast
python -m recipes.orient fast $models/fast
python -m benchmarks.ranges fit $models/fast
