"""Exports rebuilt from real ones, which an earlier release misread."""

import pytest

from roughcount.inputs.conversion import convert
from roughcount.inputs.label_table import read_labels


@pytest.mark.parametrize(
    ("source", "options", "totals", "note"),
    [
        ("ls_min_two_lists/export.json", {"merge": True}, [6], "all 6"),
        ("labelme_group_as_attribute", {}, [12], "face 12"),
        ("same_name_other_folder/export.json", {}, [2], "not found: 'site_a/001.jpg'"),
        ("ls_upload_renamed/export.json", {"unmarked_empty": True}, [6, 4, 1], "head 11"),
        ("yolo_pose_3d_even", {"tile": 224}, [4], "0 4"),
        ("yolo_repeated_rows", {}, [3], "Identical marks are one thing"),
        ("labelme_thin_ignore", {}, [6, 1], "person 6, bus 1"),
        ("cvat_coco_masks", {}, [6], "seal 6"),
        ("makesense_boxes/labels.csv", {}, [6], "head 6"),
        ("via_points/via_region_data.json", {}, [5], "object 5"),
    ],
)
def test_hard_annotations(real_data, tmp_path, source, options, totals, note):
    result = convert(real_data / "hard_inputs/annotations" / source, tmp_path, **options)
    photos = read_labels([tmp_path / "train.csv"])
    assert [photo.total().count for photo in photos] == totals
    assert note in " ".join(result.notes)
    if "pose" in source:
        assert [label.low for label in photos[0].labels] == [3, 1, 0, 0]
