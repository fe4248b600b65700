# Sourced by train.sh and continue.sh. It gathers the photos, and leaves `train`'s arguments in $data.
# It needs: pip install -e ".[recipes]", ROUGHCOUNT_DATA and ROUGHCOUNT_FIELD (see places.py).
work=runs/shipped

[ -d $work/unlabelled ] || python -m recipes.gather
[ -f $work/held_out_surface.csv ] || python -m recipes.compose

# Its arguments are the shares of the three tables that the two scripts weigh differently.
tables() {
  data=()
  for share in dense=30 street=19 hard_hats=10 faces=5.5 everyday=9 classroom=1.5 thermal=2.5 \
    "bus_door=$1" empty=6.5 produce=3.5 texture=2 cloth=1 "surface=$2" herd=2.5 seats=3.5 \
    far_people=2 from_above=2 "aslant=$3" drawn_square=0.5; do
    data+=("$work/${share%=*}.csv" --share "${share/=/.csv=}")
  done
  for table in dense street empty; do
    data+=(--val "$work/held_out_$table.csv")
  done
  data+=(--notes "The places of heads in the training splits of ShanghaiTech A and B (Zhang, Zhou, \
Chen, Gao and Ma, CVPR 2016; BSD-2-Clause), Hard Hat and Face Mask (CC0), COCO train2017 (Lin et \
al.; CC BY 4.0), BAV classroom (CC BY 4.0), APC (CC BY 4.0) and HIT-UAV (Suo et al.; CC BY 4.0); \
photos without people (model-labelled); and scenes composed from these. docs/models.md has the credits.")
}
bundled_licence="MIT. Derived from DINOv2-small (Apache-2.0)."
fast_licence="MIT. Derived from timm's convnext_atto (Apache-2.0)."
