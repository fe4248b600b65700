#!/usr/bin/env bash
# Makes models like the two shipped ones from public encoders, in runs/shipped. Run it again to resume.
# Its arguments, such as --minutes 120, go to each `roughcount train`.
set -euo pipefail
cd "$(dirname "$0")/.."
source recipes/tables.sh

[ -d $work/bundled ] || roughcount train "${data[@]}" --preset bundled --output $work/bundled \
  --licence "$bundled_licence" "$@"
[ -d $work/fast ] || roughcount train "${data[@]}" --preset fast --output $work/fast \
  --unlabelled $work/unlabelled --share unlabelled=24 --set teacher=$work/bundled \
  --licence "MIT. Derived from timm's convnext_atto (Apache-2.0)." "$@"
[ -f $work/bundled/branch.onnx ] || python -m recipes.branch $work/bundled $work/fast
