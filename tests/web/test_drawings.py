"""Zones and lines that are drawn on the page."""

import io

import numpy as np
from PIL import Image
from support.crowds import ground
from support.ink import SIZE, save_squares
from support.served import LEFT, TOP_OUT, box, counts
from support.videos import write_video

from roughcount.project.file_state import id_of


def test_a_zone_belongs_to_its_picture_until_it_is_shared(api, folder):
    save_squares(folder / "square.png", 10, (192, 192))
    api.count()
    api.draw("a.png", TOP_OUT)
    api.draw("-d.png", {"own": LEFT})
    assert counts(api) == {
        "a.png": 5.5,
        "b.png": 11,
        "-d.png": 12,
        "square.png": 10,
        "sub/=c.png": 200,
    }
    shared = api.act(f"files/{id_of('a.png')}/zones/share", "b.png", "-d.png", "square.png").json()
    assert shared == {"shared": 1, "have_their_own": 1, "misfits": 1}
    api.draw("b.png", {"poster": box(0, 0, 320, 32, exclude=True)})
    assert [counts(api)[name] for name in ("a.png", "b.png", "-d.png")] == [8, 9, 12]
    api.post(f"/api/files/{id_of('b.png')}/zones/unshare")
    api.draw("b.png")
    assert [counts(api)[name] for name in ("a.png", "b.png")] == [8, 11]
    assert api.act(f"files/{id_of('a.png')}/zones/share").json()["shared"] == 2


def test_no_heat_shows_where_a_part_is_left_out(api):
    api.count("sub/=c.png")
    api.draw("sub/=c.png", TOP_OUT)
    heat = api.get(f"/api/files/{id_of('sub/=c.png')}/heat.png").content
    alpha = np.array(Image.open(io.BytesIO(heat)))[..., 3]
    assert (alpha[:72].max(), alpha[80:].max()) == (0, 255)


def test_a_stale_or_crossed_outline_and_one_for_a_removed_file_are_refused(api, folder):
    name = api.upload(folder / "a.png", "up.png").json()["name"]
    api.count("a.png")
    api.draw("a.png", {"left": LEFT})
    assert api.draw("a.png", TOP_OUT, replaces="").status_code == 409
    crossed = api.draw("a.png", {"x": {"points": [[0, 0], [99, 99], [99, 0], [0, 99]]}})
    assert crossed.json()["detail"].startswith("The outline of “x” would cross itself")
    api.act("files/remove", name)
    late = api.put(f"/api/files/{id_of(name)}/zones", json={"size": SIZE, "zones": TOP_OUT})
    assert late.status_code == 404
    assert [(each["path"], each["left.count"]) for each in api.csv()] == [("a.png", "10.0")]


def test_a_video_with_lines_and_zones_gets_the_library_s_records(api, folder, ink):
    scene = ground((400, 192))
    video = write_video(
        folder / "walk.mp4", [scene.crop((x, 0, x + 320, 192)) for x in range(0, 40, 4)]
    )
    api.count("walk.mp4")
    api.draw("walk.mp4", {"left": LEFT} | TOP_OUT, {"gate": {"points": [[160, 0], [160, 192]]}})
    api.settle()
    drawn = api.get(f"/api/files/{id_of('walk.mp4')}/zones.json").json()
    expected = [each.to_dict() | {"path": "walk.mp4"} for each in ink.stream(video, zones=drawn)]
    assert api.project.results.records(api.project.catalogue.get(id_of("walk.mp4"))) == expected
    assert sum(api.file("walk.mp4")["crossed"]["gate"].values()) > 1
    assert ">left<" in api.get(f"/api/files/{id_of('walk.mp4')}/chart.svg").text
