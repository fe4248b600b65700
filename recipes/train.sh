#!/usr/bin/env bash
# Makes models like the two shipped ones, in runs/shipped. Run it again to resume.
# It needs: pip install -e ".[recipes]", ROUGHCOUNT_DATA and ROUGHCOUNT_FIELD (see places.py).
# Its arguments, such as --minutes 120, go to each `roughcount train`.
set -euo pipefail
cd "$(dirname "$0")/.."
work=runs/shipped

[ -d $work/unlabelled ] || python -m recipes.gather
[ -f $work/cloth.csv ] || python -m recipes.compose

data=()
for share in dense=30 street=19 hard_hats=10 faces=5.5 everyday=9 classroom=1.5 thermal=2.5 \
  empty=6.5 produce=3.5 texture=2 cloth=1 herd=2.5 seats=3.5 far_people=2 from_above=2 \
  drawn_square=0.5; do
  data+=("$work/${share%=*}.csv" --share "${share/=/.csv=}")
done
for table in dense street empty; do
  data+=(--val "$work/held_out_$table.csv")
done
data+=(--notes "The places of heads in the training splits of ShanghaiTech A and B (Zhang, Zhou, \
Chen, Gao and Ma, CVPR 2016; BSD-2-Clause), Hard Hat and Face Mask (CC0), COCO train2017 (Lin et \
al.; CC BY 4.0), BAV classroom (CC BY 4.0) and HIT-UAV (Suo et al.; CC BY 4.0); photos without \
people (model-labelled); and scenes composed from these. docs/models.md has the credits.")

[ -d $work/bundled ] || roughcount train "${data[@]}" --preset bundled --output $work/bundled \
  --licence "MIT. Derived from DINOv2-small (Apache-2.0)." "$@"
[ -d $work/fast ] || roughcount train "${data[@]}" --preset fast --output $work/fast \
  --unlabelled $work/unlabelled --share unlabelled=14 --set teacher=$work/bundled \
  --licence "MIT. Derived from timm's convnext_atto (Apache-2.0)." "$@"
[ -f $work/bundled/branch.onnx ] || python -m recipes.branch $work/bundled $work/fast
