import numpy as np
import pytest
from PIL import Image, ImageDraw

from roughcount.core.labels import Label, LabelledPhoto
from roughcount.errors import TrainingError
from roughcount.learning.split import deal_folds, related_groups, survey
from roughcount.progress import Progress


def place(seed):
    levels = np.random.default_rng(seed).integers(40, 220, (6, 8), np.uint8)
    return Image.fromarray(levels).resize((256, 192), Image.Resampling.BICUBIC)


def peopled(spots):
    image = place(0)
    for x, y in spots:
        ImageDraw.Draw(image).rectangle((x, y, x + 6, y + 12), 20)
    return image


def spots(seed):
    return np.random.default_rng(seed).uniform(10, 150, (6, 2))


def copies(number):
    noise = np.random.default_rng(0).normal(0, 8, (number, 192, 256))
    return [Image.fromarray((each + place(0)).clip(0, 255).astype(np.uint8)) for each in noise]


def video(frames):
    return [peopled(spots(0) + np.array([2 * frame, 0])) for frame in range(frames)]


@pytest.fixture
def examples(tmp_path):
    def surveyed(images):
        photos = []
        for index, image in enumerate(images):
            image.save(path := tmp_path / f"{index}.jpg", quality=90)
            photos.append(LabelledPhoto(path, image.size, (Label(6, 6),)))
        return survey(photos, Progress())

    return surveyed


@pytest.mark.parametrize("make", [copies, video])
@pytest.mark.parametrize("others", [10, 70])
def test_copies_and_neighbouring_frames_are_one_group(examples, make, others):
    groups = related_groups(examples(make(20) + [place(1 + seed) for seed in range(others)]))
    assert sorted(np.bincount(groups)) == [1] * others + [20]


def test_a_fixed_cameras_moments_stay_apart(examples):
    sizes = np.bincount(related_groups(examples([peopled(spots(seed)) for seed in range(30)])))
    # Two rows in a row may be alike by chance.
    assert len(sizes) >= 27


def test_a_table_of_one_video_is_cut_into_stretches(examples):
    groups = related_groups(examples(video(40)))
    assert 5 <= len(set(groups)) == 1 + np.count_nonzero(np.diff(groups)) <= 10


def test_a_table_of_one_photo_cannot_be_split(examples):
    with pytest.raises(TrainingError, match="copies of one photo"):
        deal_folds(examples(copies(20)), 5, seed=0)
