import shutil
from functools import partial
from pathlib import Path

import pytest
from inputs.benchmark_folders import eoco, jhu_crowd, nwpu_crowd, shanghaitech, ucf_qnrf

from roughcount.core.labels import Label
from roughcount.errors import InputError
from roughcount.inputs import datasets
from roughcount.inputs.conversion import convert
from roughcount.inputs.datasets.nwpu_crowd import unlabelled_photos, write_submission
from roughcount.inputs.label_table import read_labels


@pytest.fixture
def part(tmp_path):
    return shanghaitech(tmp_path / "data" / "part_A_final")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def counts(table):
    return [[label.low for label in photo.labels] for photo in read_labels([table])]


def written(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.*"))


@pytest.mark.parametrize(
    ("build", "name", "held_out"),
    [
        (shanghaitech, "ShanghaiTech", ["test.csv"]),
        (partial(shanghaitech, truth="ground-truth"), "ShanghaiTech", ["test.csv"]),
        (ucf_qnrf, "UCF-QNRF", ["test.csv"]),
        (jhu_crowd, "JHU-Crowd++", ["test.csv", "val.csv"]),
        (nwpu_crowd, "NWPU-Crowd", ["val.csv"]),
        (partial(nwpu_crowd, annotations="jsons"), "NWPU-Crowd", ["val.csv"]),
        (eoco, "EoCo", ["test.csv", "val.csv"]),
    ],
)
def test_each_benchmark_is_recognised_and_only_training_is_tiled(
    tmp_path, out, build, name, held_out
):
    build(tmp_path / "download" / "unpacked")
    assert convert(tmp_path / "download", out, tile=32).benchmark == name
    assert written(out) == sorted(["train.csv", *held_out])
    assert counts(out / "train.csv") == [[1, 2, 0, 0], [0, 0, 0, 0]]
    for table in held_out:
        labels = [photo.labels for photo in read_labels([out / table])]
        assert labels == [(Label(3, 3, exact=True),), (Label(0, 0, exact=True),)]


@pytest.mark.parametrize("tile", [None, 32])
def test_a_benchmark_keeps_its_points_only_when_asked(part, out, tile):
    convert(part, out, tile=tile)
    assert all("points" not in table.read_text().splitlines()[0] for table in out.iterdir())
    without = counts(out / "train.csv")
    result = convert(part, out, tile=tile, points=True, overwrite=True)
    assert counts(out / "train.csv") == without
    for table in result.tables:
        assert [len(photo.marked().points) for photo in read_labels([table.path])] == [3, 0]
        assert table.points == 3


def test_density_maps_have_no_points_to_keep(tmp_path, out):
    with pytest.raises(InputError, match="density maps"):
        convert(eoco(tmp_path / "data"), out, points=True)


def test_guesses_are_rough_bounded_and_repeatable(part, out):
    def guesses(seed):
        convert(part, out, noise=0.5, bias=1, guesses=50, seed=seed, overwrite=True)
        return counts(out / "train.csv")

    crowd, empty = guesses(seed=1)
    assert (len(crowd), min(crowd), max(crowd), set(empty)) == (50, 3, 9, {0})
    assert guesses(seed=2)[0] != crowd == guesses(seed=1)[0]
    assert not any(label.exact for label in read_labels([out / "train.csv"])[0].labels)
    assert counts(out / "test.csv") == [[3], [0]]


def test_both_parts_get_their_own_tables_and_joint_ones(tmp_path, part, out):
    shanghaitech(part.with_name("part_B_final"))
    convert(part.parent, out, noise=0.5, guesses=5)
    convert(part, tmp_path / "alone", noise=0.5, guesses=5)
    places = ("part_A/", "part_B/", "")
    assert written(out) == [f"{at}{split}.csv" for at in places for split in ("test", "train")]
    assert counts(out / "part_A/train.csv") == counts(tmp_path / "alone/train.csv")
    assert counts(out / "test.csv") == [[3], [0], [3], [0]]


def test_different_objects_are_never_joined(tmp_path, out):
    for kind in ("tulips", "chickens"):
        eoco(tmp_path / "data" / kind)
    convert(tmp_path / "data", out)
    assert sorted(path.name for path in out.iterdir()) == ["chickens", "tulips"]


def test_tables_are_not_replaced_unasked(part, out):
    out.mkdir()
    (out / "test.csv").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        convert(part, out)
    assert (written(out), (out / "test.csv").read_text()) == (["test.csv"], "mine")


def test_every_unreadable_file_is_named_and_nothing_is_written(part, out):
    (part / "train_data/ground_truth/GT_IMG_1.mat").write_bytes(b"cut short")
    (part / "train_data/ground_truth/GT_IMG_2.mat").unlink()
    (part / "test_data/images/IMG_1.jpg").write_bytes(b"")
    with pytest.raises(InputError, match=r"(?s)IMG_1.jpg.*GT_IMG_1.mat: damaged.*GT_IMG_2.mat: no"):
        convert(part, out)
    assert not out.exists()


@pytest.mark.parametrize(
    ("build", "photo"),
    [(shanghaitech, "test_data/images/IMG_2.jpg"), (nwpu_crowd, "images/0002.jpg")],
)
def test_a_missing_photo_never_shrinks_a_split(tmp_path, out, build, photo):
    (build(tmp_path / "data") / photo).unlink()
    with pytest.raises(InputError, match=Path(photo).stem):
        convert(tmp_path / "data", out)


def test_a_missing_split_is_mentioned(part, out):
    shutil.rmtree(part / "test_data")
    assert "no labelled test split" in convert(part, out).notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tile": 0}, "--tile"),
        ({"stride": 16}, "needs --tile"),
        ({"tile": 16, "stride": 17}, "gaps"),
        ({"noise": 5}, "0.05 means"),
        ({"noise": float("nan")}, "--noise"),
        ({"bias": -1}, "--bias"),
        ({"guesses": 0}, "at least 1"),
        ({"guesses": 10}, "needs --noise"),
        ({"guesses": 10**7, "noise": 0.1}, "20,000,000 rows"),
        ({"points": True, "noise": 0.1}, "cannot go with"),
        ({"seed": -1}, "--seed"),
    ],
)
def test_bad_options(part, out, options, message):
    with pytest.raises(InputError, match=message):
        convert(part, out, **options)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gone", "no such folder"),
        ("qnrf/Test/img_0001.jpg", "not a folder"),
        ("qnrf/Test", "not a benchmark folder"),
        (".", "ShanghaiTech and UCF-QNRF"),
    ],
)
def test_folders_that_are_not_one_benchmark(part, out, name, message):
    ucf_qnrf(part.parent / "qnrf")
    with pytest.raises(InputError, match=message):
        convert(part.parent / name, out)


def test_eocos_backgrounds_are_empty_but_its_other_photos_need_their_map(tmp_path, out):
    data = eoco(tmp_path / "eoco") / "train_data"
    for path in list(data.glob("*/*")):
        path.rename(path.with_name(f"IMG_{path.name}"))
    photo = next(data.glob("images/*"))
    photo.with_name("lawn.jpg").write_bytes(photo.read_bytes())
    convert(data.parent, out)
    assert counts(out / "train.csv")[-1] == [0]
    photo.with_name("lawn.jpg").rename(photo.with_name("IMG_99.jpg"))
    with pytest.raises(InputError, match=r"IMG_99\.csv: no such file"):
        convert(data.parent, out, overwrite=True)


def test_an_nwpu_submission(tmp_path):
    first, second = unlabelled_photos(nwpu_crowd(tmp_path))
    write_submission([(second, 0), (first, 12.34567)], tmp_path / "submission.txt")
    assert (tmp_path / "submission.txt").read_text() == "0005 12.3457\n0006 0.0000\n"


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([], "no counts"),
        ([("lawn.jpg", 1)], "named by number"),
        ([("a/1.jpg", 1), ("b/1.jpg", 2)], "two counts"),
        ([("1.jpg", float("nan"))], "not a count"),
    ],
)
def test_bad_submissions(tmp_path, pairs, message):
    with pytest.raises(InputError, match=message):
        write_submission(pairs, tmp_path / "submission.txt")


def test_real_shanghaitech(real_data, out):
    convert(real_data / "shanghaitech", out, tile=224)
    for name, photos, heads in [("part_A", (300, 182), 241_275), ("part_B", (400, 316), 88_272)]:
        train, test = counts(out / name / "train.csv"), counts(out / name / "test.csv")
        assert (len(train), len(test)) == photos
        # Copies in circulation differ by a few hundred heads.
        assert sum(map(sum, train + test)) == pytest.approx(heads, rel=0.003)


def test_real_annotation_files(real_data):
    jhu = real_data / "format_samples/jhu"
    for line in (jhu / "image_labels.txt").read_text().splitlines():
        name, count, *_ = line.split(",")
        assert len(datasets.jhu_crowd.read_points(jhu / f"gt/{name}.txt").xy) == int(count)
    qnrf = real_data / "format_samples/ucf_qnrf/img_0001_ann.mat"
    assert datasets.ucf_qnrf.read_points(qnrf).xy.shape == (977, 2)
