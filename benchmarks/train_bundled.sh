#!/usr/bin/env bash
# Trains the model that ships, into runs/bundled. Run it again to resume.
# ROUGHCOUNT_DATA names a folder that holds shanghaitech/ and empty_scenes/.
set -euo pipefail
cd "$(dirname "$0")/.."
data=${ROUGHCOUNT_DATA:?Set ROUGHCOUNT_DATA to the folder that holds the data}

[ -f runs/a-32/train.csv ] || roughcount convert "$data/shanghaitech/part_A" --output runs/a-32 --tile 32
[ -f runs/b-32/train.csv ] || roughcount convert "$data/shanghaitech/part_B" --output runs/b-32 --tile 32
[ -f runs/drawn/drawn.csv ] || python benchmarks/drawn_data.py runs/drawn

tables=(runs/a-32/train.csv runs/b-32/train.csv "$data/empty_scenes/train.csv" runs/drawn/drawn.csv)
credits=(
  --licence "MIT. Derived from timm's convnext_atto.d2_in1k (Apache-2.0, trained on ImageNet-1k)."
  --notes "Exact counts of 32-pixel tiles from the training splits of ShanghaiTech A and B \
(Zhang, Zhou, Chen, Gao and Ma, CVPR 2016; BSD-2-Clause); Creative Commons photos without people \
(model-labelled; credited in docs/models.md); and crowds and empty textures drawn by \
benchmarks/drawn_data.py."
)

[ -d runs/bundled-gelu ] || roughcount train "${tables[@]}" "${credits[@]}" \
  --output runs/bundled-gelu --backbone convnext_atto.d2_in1k --epochs 4 --seed 0 \
  --set batch_megapixels=0.52 --set learning_rate=0.0005

roughcount train "${tables[@]}" "${credits[@]}" \
  --output runs/bundled --from runs/bundled-gelu --epochs 5 --seed 1 \
  --set relu=true --set int8=true --set max_megapixels=1.05
