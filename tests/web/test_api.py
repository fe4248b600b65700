import csv
import io

import pytest
from fastapi.testclient import TestClient
from PIL import Image
from support.commands import json_lines
from support.ink import save_squares, squares
from support.videos import write_video

from roughcount.inputs.label_table import read_labels
from roughcount.web.app import create_app

TOKEN = "a-token-for-the-test"
ZONES = {"size": [320, 192], "zones": {"=a": {"points": [[0, 0], [16, 0], [16, 192], [0, 192]]}}}


@pytest.fixture
def folder(tmp_path):
    for name, number in {"a.png": 10, "b.png": 11, "sub/=c.png": 200, "-d.png": 12}.items():
        save_squares(tmp_path / "served" / name, number)
    return tmp_path / "served"


@pytest.fixture
def client(ink, folder):
    with TestClient(create_app(ink, folder, None, 100_000), "http://localhost:8765") as client:
        yield client


def upload(client, path, name=None):
    return client.post("/api/counts", params={"name": name or path.name}, content=path.read_bytes())


def guess(client, photo, text):
    return client.put("/api/guess", json={"photo": photo, "guess": text})


def saved(folder):
    photos = read_labels([folder / "roughcount-guesses.csv"])
    return {each.path.name: [(label.low, label.high) for label in each.labels] for each in photos}


def test_a_photo_is_counted_drawn_zoned_and_forgotten(client, folder):
    row = upload(client, folder / "a.png", "../<b>.png").json()
    assert (row["path"], row["count"], row["text"]["count"]) == ("../<b>.png", 10, "10")
    heat = Image.open(io.BytesIO(client.get(f"/api/counts/{row['id']}/0/heat.png").content))
    assert (heat.size, heat.mode) == ((320, 192), "RGBA")

    wanted = {"counts": [{"id": row["id"], "zones": ZONES}], "format": "csv"}
    [line] = csv.DictReader(io.StringIO(client.post("/api/report", json=wanted).text))
    assert line["'=a.count"] == "10.0"
    client.delete(f"/api/counts/{row['id']}")
    assert client.get(f"/api/counts/{row['id']}/0/picture.jpg").status_code == 404


def test_a_video_gives_a_line_a_second_and_a_chart(client, tmp_path):
    rows = json_lines(upload(client, write_video(tmp_path / "a.mp4", [squares(20)] * 15)).text)
    assert [each["time"] for each in rows] == [0, 1, 2]
    chart = client.post("/api/report", json={"counts": [{"id": rows[0]["id"]}], "format": "svg"})
    assert ">a.mp4<" in chart.text


def test_a_bad_upload_is_explained_under_its_own_name(client):
    response = client.post("/api/counts", params={"name": "notes.jpg"}, content=b"text")
    assert response.status_code == 422
    assert response.json()["detail"].startswith("notes.jpg: damaged")


@pytest.mark.parametrize(
    "content", [bytes(100_001), iter([bytes(60_000)] * 2)], ids=["sized", "chunked"]
)
def test_an_upload_past_the_limit_is_refused(client, content):
    assert client.post("/api/counts", content=content).status_code == 413


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "127.0.0.1:8765", "Origin": "http://127.0.0.1:8765"}, 200),
        ({"Host": "[::1]:8765"}, 200),
        ({"Host": "other.example:8765"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://localhost:9999"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_only_the_page_itself_is_answered(client, headers, status):
    assert client.get("/api/status", headers=headers).status_code == status


def test_with_a_token_nothing_is_served_without_it(ink):
    with TestClient(create_app(ink, None, TOKEN, 1000), "http://laptop.example") as client:
        for path in ("/", "/api/status", "/openapi.json", "/?token=wrong"):
            assert client.get(path).status_code == 401
        assert client.get("/api/status", headers={"Authorization": f"Bearer {TOKEN}"}).is_success
        assert client.get(f"/?token={TOKEN}").url == "http://laptop.example/"
        assert client.get("/api/status").is_success


def test_nothing_outside_the_folder_is_served(client, folder):
    outside = save_squares(folder.parent / "private.png", 3)
    (folder / "link.png").symlink_to(outside)
    (folder / "notes.txt").write_text("private")
    assert len(client.get("/api/library").json()["photos"]) == 4
    for name in ("../private.png", str(outside), "link.png", "notes.txt"):
        assert client.get("/api/photo", params={"name": name}).status_code == 404
        assert guess(client, name, "3").status_code == 404
    assert client.get("/api/photo", params={"name": "sub/=c.png"}).is_success
    assert client.put("/api/model", json={"name": str(folder)}).status_code == 422


def test_the_odd_photo_comes_early_and_no_count_comes_with_it(client):
    assert client.get("/api/library").json()["photos"][1] == {"name": "sub/=c.png", "guess": None}


def test_guesses_go_into_an_ordinary_table(client, folder):
    assert guess(client, "a.png", "~1,200").json()["model"]["count"] == 10
    guess(client, "-d.png", "10-20")
    guess(client, "b.png", 7)
    guess(client, "a.png", "120")
    guess(client, "b.png", None)
    assert guess(client, "a.png", "many").status_code == 422
    assert saved(folder) == {"a.png": [(120, 120)], "-d.png": [(10, 20)]}
    listed = {each["name"]: each["guess"] for each in client.get("/api/library").json()["photos"]}
    assert listed == {"a.png": "120", "-d.png": "10-20", "b.png": None, "sub/=c.png": None}


def test_edits_made_in_a_spreadsheet_survive_the_next_guess(client, folder):
    table = folder / "roughcount-guesses.csv"
    table.write_text("image;low;high;notes\r\na.png;5;6;früh, Regen\r\n", encoding="cp1252")
    guess(client, "b.png", "8")
    assert saved(folder) == {"a.png": [(5, 6)], "b.png": [(8, 8)]}
    assert "früh, Regen" in table.read_text(encoding="utf-8")


def test_frames_of_a_video_become_photos_to_guess_at(client, folder):
    write_video(folder / "clip.mp4", [squares(n) for n in range(1, 21)])
    assert client.get("/api/library").json()["videos"] == ["clip.mp4"]
    assert client.post("/api/frames", json={"video": "clip.mp4", "frames": 4}).json()["frames"] == 4
    names = sorted(each["name"] for each in client.get("/api/library").json()["photos"])
    frames = [name for name in names if name.startswith("roughcount-frames/")]
    counts = [guess(client, name, "1").json()["model"]["count"] for name in frames]
    assert counts == pytest.approx([1, 6, 11, 16], abs=2)
