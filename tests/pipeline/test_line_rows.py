import pytest
from support.crowds import ground
from support.videos import write_video

SIZE = (320, 192)
SCENE = ground((640, 192))
LINES = {"size": SIZE, "lines": {"gate": {"points": [[160, 0], [160, 192]]}}}


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """The scene slides 140 pixels to the left in 2.8 seconds."""
    pictures = [SCENE.crop((x, 0, x + 320, 192)) for x in range(0, 141, 10)]
    return write_video(tmp_path_factory.mktemp("lines") / "slide.mp4", pictures)


def test_the_last_row_has_the_same_totals_however_few_the_rows(ink, video):
    often, seldom = (list(ink.stream(video, zones=LINES, every=every)) for every in (0.2, 60))
    assert (len(often), [row.time for row in seldom]) == (15, pytest.approx([0, 2.8]))
    assert often[-1].lines == seldom[-1].lines
    crossed = ink.count(SCENE).map.region_counts([(160, 0, 140, 192)])[0]
    assert seldom[-1].lines["gate"] == pytest.approx((crossed, 0), rel=0.05, abs=0.1)


def test_an_excluded_zone_hides_its_people_from_a_line(ink, video):
    top = {"points": [[0, 0], [320, 0], [320, 96], [0, 96]], "exclude": True}
    *_, whole = ink.stream(video, zones=LINES)
    *_, half = ink.stream(video, zones=LINES | {"zones": {"screen": top}})
    assert half.lines["gate"].entered == pytest.approx(whole.lines["gate"].entered / 2, rel=0.1)
