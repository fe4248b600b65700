"""The ink model counts darkness, so a total must be the darkness of the scene that was shot."""

import base64
import hashlib
import io
import json
import re

import cv2
import numpy as np
import pytest
from PIL import Image
from support.commands import run
from support.crowds import ground
from support.inks import write_inks_model
from support.videos import write_video

import roughcount
from roughcount.analysis.spot_checks.check import spot_check
from roughcount.outputs.reports.joined_picture import joined_picture, stitched
from roughcount.outputs.reports.total import total_html
from roughcount.outputs.total_text import caveats, total_table
from roughcount.pipeline import shots
from roughcount.pipeline.packed_totals import packed_total, unpacked_total

SCENE = ground((800, 192))
OTHER = ground((800, 192), seed=5)


def window(x, scene=SCENE):
    return scene.crop((x, 0, x + 320, 192))


def save(folder, xs, scene=SCENE, name="shot"):
    paths = [folder / f"{name}{x}.png" for x in xs]
    for x, path in zip(xs, paths, strict=True):
        window(x, scene).save(path)
    return paths


@pytest.fixture(scope="module")
def whole(ink):
    return ink.count(SCENE)


def test_overlapping_photos_give_the_scene_and_no_narrower_range(ink, whole, tmp_path):
    total = roughcount.total(save(tmp_path, (480, 0, 250)), ink)
    assert total.count == pytest.approx(whole.count, rel=0.01)
    assert total.high / total.count >= whole.high / whole.count
    assert total.low / total.count <= whole.low / whole.count
    joined = stitched(total.groups[0])
    assert joined.size == pytest.approx(SCENE.size, abs=2)
    assert np.abs(np.array(joined.resize(SCENE.size), int) - SCENE).mean() < 6


def test_a_pan_that_doubles_back_is_counted_once(ink, whole, tmp_path):
    xs = [*range(200, 480, 20), *range(480, -1, -20)]
    total = roughcount.total(write_video(tmp_path / "pan.mp4", list(map(window, xs))), ink)
    assert total.count == pytest.approx(whole.count, rel=0.03)
    assert len(total.parts) <= 4


def test_a_photo_links_the_two_sides_of_a_cut(ink, whole, tmp_path):
    pictures = [*[window(0)] * 4, *[Image.new("RGB", (320, 192))] * 3, *[window(480)] * 4]
    video = write_video(tmp_path / "cut.mp4", pictures)
    apart = roughcount.total(video, ink)
    assert (apart.count, len(apart.groups)) == (None, 2)
    assert apart.left_out == (f"{video} shows nothing from 0:00:00.8 to 0:00:01.2.",)
    linked = roughcount.total([video, *save(tmp_path, [240])], ink)
    assert linked.count == pytest.approx(whole.count, rel=0.03)


def test_one_spoilt_frame_does_not_cost_the_total(ink, tmp_path):
    pictures = [*[window(0)] * 4, window(0, OTHER), *[window(0)] * 4]
    total = roughcount.total(write_video(tmp_path / "jerk.mp4", pictures), ink)
    assert total.count == pytest.approx(ink.count(window(0)).count, rel=0.03)
    assert "a moment at 0:00:00.8 that fits nowhere" in total.left_out[0]


def test_groups_are_added_only_on_the_users_word(ink_model, tmp_path):
    save(tmp_path, (0, 200))
    save(tmp_path, [0], OTHER, "other")
    refused = run("total", tmp_path, "--model", ink_model, "--format", "json")
    answer = json.loads(refused.stdout)
    assert (refused.returncode, answer["count"], answer["low"]) == (1, None, None)
    assert [len(group["pictures"]) for group in answer["groups"]] == [1, 2]
    assert "--different-people" in refused.stderr

    report = tmp_path / "out" / "report.html"
    added = run("total", tmp_path, "--model", ink_model, "--different-people", "--report", report)
    assert added.returncode == 0
    expected = round(sum(group["count"] for group in answer["groups"]), -1)
    assert added.stdout.splitlines()[-1].startswith(f"About {expected:.0f} ")
    assert "word that they show different people" in report.read_text()


def test_the_report_stands_alone_and_keeps_names_as_text(ink, tmp_path):
    paths = save(tmp_path, (0, 200), name="<b>_20260501_1830")
    total = roughcount.total(paths, ink)
    page = total_html(total)
    assert all(hashlib.sha256(path.read_bytes()).hexdigest() in page for path in paths)
    assert roughcount.__version__ in page
    assert "probably goes on beyond them" in page
    assert "<b>_" not in page
    assert str(tmp_path) not in page
    for address in re.findall(r'(?:src|href)="([^"]*)"', page):
        Image.open(io.BytesIO(base64.b64decode(address.removeprefix("data:image/jpeg;base64,"))))


def test_photos_taken_far_apart_in_time_are_remarked_on(ink, tmp_path):
    window(0).save(tmp_path / "20260501_180000.png")
    window(200).save(tmp_path / "20260501_193000.png")
    total = roughcount.total(tmp_path, ink)
    assert "span 1:30:00" in caveats(total)[0]
    assert "2026-05-01 19:30:00" in total_html(total)


def test_a_copy_or_a_black_photo_adds_nothing(ink, tmp_path):
    (path,) = save(tmp_path, [0])
    Image.new("RGB", (320, 192)).save(tmp_path / "pocket.png")
    total, alone = roughcount.total([tmp_path, path], ink), ink.count(path)
    assert (total.count, total.low, total.high) == pytest.approx(
        (alone.count, alone.low, alone.high)
    )
    assert total.left_out == (f"{tmp_path / 'pocket.png'} shows nothing.",)


def test_every_unreadable_input_is_named_and_there_is_no_total(ink, tmp_path):
    (tmp_path / "bad.jpg").write_text("not a photo")
    with pytest.raises(roughcount.InputError, match=r"(?s)bad\.jpg.*gone\.jpg"):
        roughcount.total([*save(tmp_path, [0]), tmp_path / "bad.jpg", tmp_path / "gone.jpg"], ink)


def test_too_many_pictures_are_refused(ink, tmp_path, monkeypatch):
    monkeypatch.setattr(shots, "MOST_SHOTS", 2)
    with pytest.raises(roughcount.InputError, match="2 pictures at most"):
        roughcount.total(save(tmp_path, (0, 100, 200)), ink)


def test_a_pan_too_wide_for_any_plane_is_counted_and_shown(ink, tmp_path):
    """Eight photos 25 degrees apart, from inside a cylinder. Each sees 53 degrees."""
    wall = np.array(ground((1500, 192)))
    x, y = np.meshgrid(np.arange(320) - 159.5, np.arange(192) - 95.5)
    for index in range(8):
        across = 320 * (np.arctan(x / 320) + np.radians(25 * index + 30))
        down = 95.5 + y * 320 / np.hypot(x, 320)
        seen = cv2.remap(wall, np.float32(across), np.float32(down), cv2.INTER_CUBIC)
        Image.fromarray(seen).save(tmp_path / f"{index}.png")
    total = roughcount.total(tmp_path, ink)
    turns = (7 * 25 + 53) / 53
    assert total.count == pytest.approx(turns * total.parts[0].estimate.count, rel=0.1)
    width, height = joined_picture(total.groups[0]).size
    assert width / height == pytest.approx(turns * 320 / 192, rel=0.2)


def test_a_video_that_is_cut_short_gives_what_it_shows_and_says_so(ink, whole, tmp_path):
    video = write_video(tmp_path / "pan.avi", [window(x) for x in range(0, 481, 20)])
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    total = roughcount.total(video, ink)
    assert 0.5 * whole.count < total.count < 0.85 * whole.count
    assert caveats(total)[0].startswith(f"Read only in part: {video}")


def box(left, right, **more):
    return {"points": [[left, 0], [right, 0], [right, 192], [left, 192]], **more}


def darkness(whole, left, right):
    return whole.map.region_counts((left, 0, right - left, 192))[0]


@pytest.mark.parametrize(
    ("picture", "origin"), [(None, 0), ("shot250.png", 250), ("still.png", 120)]
)
def test_zones_of_one_picture_hold_in_all_that_see_them(ink, whole, tmp_path, picture, origin):
    window(120).save(tmp_path / "still.png")
    drawn = {
        "stage": box(200 - origin, 400 - origin, exclude=True),
        "front": box(150 - origin, 700 - origin, area_m2=100),
    }
    content = {"size": (320, 192), "picture": picture, "zones": drawn}
    (zones := tmp_path / "zones.json").write_text(json.dumps(content))
    total = roughcount.total(save(tmp_path, (0, 250, 480)), ink, zones=zones)
    stage, front = darkness(whole, 200, 400), total.zones["front"]
    assert total.count == pytest.approx(whole.count - stage, rel=0.01)
    assert front.count == pytest.approx(darkness(whole, 150, 700) - stage, rel=0.01)
    assert total.to_dict()["zones"]["front"]["per_m2"] == pytest.approx(front.count / 100, abs=1e-3)
    assert "Left out on the user's word: stage." in caveats(total)
    again = unpacked_total(packed_total(total))
    assert again.to_dict() == total.to_dict()
    assert ">front (" in total_html(again)


def test_zones_of_an_unknown_picture_are_refused(ink, tmp_path):
    paths, zones = save(tmp_path, [0]), {"size": (320, 192), "zones": {"a": box(0, 99)}}
    with pytest.raises(roughcount.InputError, match="fits none of the pictures"):
        roughcount.total(paths, ink, zones=zones | {"picture": str(*save(tmp_path, [9], OTHER))})
    with pytest.raises(roughcount.InputError, match=r"is 320 x 192.*Name the picture"):
        roughcount.total(paths, ink, zones=zones | {"size": (800, 192)})


def test_each_class_has_its_total(tmp_path):
    inks = roughcount.load(write_inks_model(tmp_path / "inks"))
    scene = Image.fromarray(np.array(SCENE) // np.array([1, 1, 2], np.uint8))
    total = roughcount.total(save(tmp_path, (0, 250, 480), scene), inks)
    expected = {name: each.count for name, each in inks.count(scene).classes.items()}
    assert {n: x.count for n, x in total.classes.items()} == pytest.approx(expected, rel=0.01)
    assert all(each.low < each.count < each.high for each in total.classes.values())
    assert "\n=blue " in total_table(total)


def test_a_camera_that_stands_still_points_to_lines(ink, tmp_path):
    still = roughcount.total(write_video(tmp_path / "still.mp4", [window(0)] * 20), ink)
    assert "visible at one moment" in still.headline
    assert "draw a line" in caveats(still)[0]
    pan = write_video(tmp_path / "pan.mp4", [window(x) for x in range(0, 200, 10)])
    assert caveats(roughcount.total(pan, ink)) == []


def test_a_report_holds_one_picture_and_blur_leaves_no_detail_in_it(ink, tmp_path):
    total = roughcount.total(save(tmp_path, (0, 200)), ink)
    sharp, blurred = (re.findall('base64,[^"]*', total_html(total, blur=x)) for x in (False, True))
    assert len(sharp) == len(blurred) == 1 and sharp != blurred
    steps = [np.abs(np.diff(np.array(stitched(total.groups[0], x), int), axis=0)) for x in (0, 1)]
    assert np.median(steps[1]) <= 1 < np.median(steps[0])


def test_a_spot_check_becomes_the_headline(ink, tmp_path):
    total = roughcount.total(save(tmp_path, (0, 200)), ink)
    check = spot_check(total)
    result = check.result([round(2 * patch.expected) for patch in check.patches])
    page = total_html(total, result, blur=True)
    assert int(re.search(r"<h1>About (\d+) visible", page)[1]) == pytest.approx(result.count, abs=5)
    assert f"The model alone: {total.headline}" in page
    assert page.count("<img") == 1
