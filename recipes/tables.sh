# Sourced by the other scripts. It gathers the photos, and leaves `train`'s arguments in $data.
# It needs: pip install -e ".[recipes]", ROUGHCOUNT_DATA and ROUGHCOUNT_FIELD (see places.py).
work=runs/shipped

[ -d $work/unlabelled ] || python -m recipes.gather
python -m recipes.compose

data=()
for share in dense=27 street=21 hard_hats=8 faces=5 everyday=5 classroom=1.5 thermal=1.5 \
  bus_door=1 empty=4 produce=2 texture=1.5 cloth=1 surface=1.5 pattern=4 mosaic=4 patched=4 \
  herd=1.5 seats=3 far_people=1.5 from_above=1.5 aslant=1 drawn_square=0.5; do
  data+=("$work/${share%=*}.csv" --share "${share/=/.csv=}")
done
for table in dense street empty surface; do
  data+=(--val "$work/held_out_$table.csv")
done
data+=(--notes "The places of heads in the training splits of ShanghaiTech A and B (Zhang, Zhou, \
Chen, Gao and Ma, CVPR 2016; BSD-2-Clause), Hard Hat and Face Mask (CC0), COCO train2017 (Lin et \
al.; CC BY 4.0), BAV classroom (CC BY 4.0), APC (CC BY 4.0) and HIT-UAV (Suo et al.; CC BY 4.0); \
photos without people (model-labelled); and scenes composed from these. docs/models.md has the credits.")
bundled_licence="MIT. Derived from DINOv2-small (Apache-2.0)."
