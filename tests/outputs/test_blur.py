from dataclasses import replace

import av
import numpy as np
import pytest
from PIL import Image
from support.videos import write_video

from roughcount.core.count_map import CountMap
from roughcount.core.estimate import Estimate
from roughcount.pipeline.batch.job import Batch
from roughcount.pipeline.batch.recorder import Recorder
from roughcount.pipeline.settings import Settings
from roughcount.progress import Progress

SIZE = (960, 480)
LEFT, RIGHT = np.s_[100:380, 60:360], np.s_[100:380, 700:900]


def stripes(period, size=SIZE):
    row = 128 + 100 * np.sin(2 * np.pi * np.arange(size[0]) / period)
    return Image.fromarray(np.tile(row, (size[1], 1)).astype(np.uint8)).convert("RGB")


def left_of(estimate, period, where):
    """The share of the contrast of stripes that is left."""
    return np.array(estimate.blurred(stripes(period)))[where].std() / 70.7


@pytest.fixture
def crowd():
    """On the left, with heads of 10 pixels. The model says the same size where it sees nobody."""
    cells = np.zeros((30, 60), np.float32)
    cells[:, :28] = 1
    return Estimate(CountMap(cells, SIZE), sizes=np.full(cells.shape, 10, np.float32))


def test_a_crowd_keeps_its_shapes_but_where_nobody_was_found_a_large_face_is_covered(crowd):
    assert left_of(crowd, 10, LEFT) < 0.05
    assert left_of(crowd, 45, LEFT) > 0.5
    assert left_of(crowd, 45, RIGHT) < 0.15


@pytest.mark.parametrize("sizes", [None, np.full((30, 60), 160, np.float32)])
def test_large_heads_and_heads_of_unknown_size_are_blurred_more(crowd, sizes):
    assert left_of(replace(crowd, sizes=sizes), 45, LEFT) < 0.15


@pytest.mark.parametrize("size", [(1, 1), (60, 900), SIZE])
def test_a_picture_that_was_not_counted_is_blurred_too(size):
    blurred = Estimate.without_count(size).blurred(stripes(3, size))
    assert blurred.size == size and np.array(blurred).std() < 20


def test_count_blurs_its_pictures_and_its_videos(ink_model, tmp_path):
    (picture := stripes(8, (320, 192))).save(photo := tmp_path / "photo.png")
    video = write_video(tmp_path / "video.mp4", [picture] * 3)
    edges = {}
    for blur in (False, True):
        recorder = Recorder(Settings(blur=blur), folder := tmp_path / str(blur))
        job = Batch([str(photo), str(video)], recorder, str(ink_model), output=folder / "rows")
        assert job.run(Progress()) == 0
        with av.open(str(*folder.glob("*.mp4"))) as container:
            shown = [Image.open(*folder.glob("*.jpg")), *(x.to_image() for x in container.decode())]
        # The stripes' own frequency, which marks and words hardly have.
        rows = [np.array(each.convert("L"))[20:140].mean(axis=0) for each in shown]
        edges[blur] = np.abs(np.fft.rfft(rows)[:, 40])
    assert (edges[True] < 0.3 * edges[False]).all()
