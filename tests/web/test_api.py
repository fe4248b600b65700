"""The API that docs/page.md describes, and who may use it."""

import io
import json
import re
import socket
import subprocess
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image
from support.commands import json_lines, run, start, wait_for
from support.ink import save_squares, squares
from support.served import Api, Server, rows_of, saved, serving
from support.videos import write_video

from roughcount.counting.model import Model
from roughcount.project import project

TOKEN = "a-token-for-the-test"
ZONES = {"size": [320, 192], "zones": {"=a": {"points": [[0, 0], [16, 0], [16, 192], [0, 192]]}}}


@pytest.fixture
def client(api):
    with Api(api.project, most_upload_bytes=100_000) as client:
        yield client


def upload(client, path, name=None):
    return client.post("/api/counts", params={"name": name or path.name}, content=path.read_bytes())


def guess(client, photo, text):
    return client.put("/api/guess", json={"photo": photo, "guess": text})


def test_a_photo_is_counted_drawn_zoned_and_forgotten(client, folder):
    row = upload(client, folder / "a.png", "../<b>.png").json()
    assert (row["path"], row["count"], row["text"]["count"]) == ("../<b>.png", 10, "10")
    heat = Image.open(io.BytesIO(client.get(f"/api/counts/{row['id']}/0/heat.png").content))
    assert (heat.size, heat.mode) == ((320, 192), "RGBA")

    wanted = {"counts": [{"id": row["id"], "zones": ZONES}], "format": "csv"}
    [line] = rows_of(client.post("/api/report", json=wanted).text)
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


def test_with_a_token_nothing_is_served_without_it(ink_model):
    with serving(None, ink_model, token=TOKEN, host="laptop.example") as client:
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
    lesson = wait_for(lambda: not (found := client.lesson())["busy"] and found)
    photos = client.get("/api/library").json()["photos"]
    assert {"name": "sub/=c.png", "guess": None} in photos[:2]
    assert [each["name"] for each in photos] == [each["name"] for each in lesson["next"]]


def test_guesses_go_into_an_ordinary_table(client, folder):
    assert guess(client, "a.png", "~1,200").json()["model"]["count"] == 10
    guess(client, "-d.png", "10-20")
    guess(client, "b.png", 7)
    guess(client, "a.png", "120")
    guess(client, "b.png", None)
    assert guess(client, "a.png", "many").status_code == 422
    assert saved(folder) == {"a.png": [(120, 120, False)], "-d.png": [(10, 20, False)]}
    listed = {each["name"]: each["guess"] for each in client.get("/api/library").json()["photos"]}
    assert listed == {"a.png": "120", "-d.png": "10-20", "b.png": None, "sub/=c.png": None}


def test_edits_made_in_a_spreadsheet_survive_the_next_guess(client, folder):
    table = folder / "roughcount-guesses.csv"
    table.write_text("image;low;high;notes\r\na.png;5;6;früh, Regen\r\n", encoding="cp1252")
    guess(client, "b.png", "8")
    assert saved(folder) == {"a.png": [(5, 6, False)], "b.png": [(8, 8, False)]}
    assert "früh, Regen" in table.read_text(encoding="cp1252")


def test_frames_of_a_video_become_photos_to_guess_at(client, folder):
    write_video(folder / "clip.mp4", [squares(n) for n in range(1, 21)])
    assert client.get("/api/library").json()["videos"] == ["clip.mp4"]
    assert client.post("/api/frames", json={"video": "clip.mp4", "frames": 4}).json()["frames"] == 4
    names = sorted(each["name"] for each in client.get("/api/library").json()["photos"])
    frames = [name for name in names if name.startswith("roughcount-frames/")]
    counts = [guess(client, name, "1").json()["model"]["count"] for name in frames]
    assert counts == pytest.approx([1, 6, 11, 16], abs=2)


def test_what_a_program_sends_is_not_kept_or_listed_but_its_count_is(
    folder, ink_model, monkeypatch
):
    with serving(folder, ink_model) as api:
        first = upload(api, folder / "a.png").json()["id"]
        assert len(api.listed()) == 4
        assert not [*(folder / ".roughcount").rglob("*.png")]
    with serving(folder, ink_model) as api:
        assert api.post("/api/report", json={"counts": [{"id": first}]}).json()["count"] == 10
        assert api.get(f"/api/counts/{first}/0/picture.jpg").is_success
        monkeypatch.setattr(project, "MOST_SENT_BYTES", 1)
        upload(api, folder / "b.png")
        assert api.get(f"/api/counts/{first}/0/picture.jpg").status_code == 404


def test_many_uploads_at_once_are_counted_one_at_a_time(client, folder, monkeypatch):
    decoded, most, read, finish = [], [], Model.read, Model.estimate
    monkeypatch.setattr(Model, "read", lambda *a: decoded.append(1) or read(*a))
    monkeypatch.setattr(
        Model, "estimate", lambda *a: (most.append(len(decoded)), decoded.pop(), finish(*a))[2]
    )
    with ThreadPoolExecutor(32) as pool:
        answers = list(pool.map(upload, [client] * 32, [folder / "a.png", folder / "b.png"] * 16))
    assert [each.json()["count"] for each in answers] == [10, 11] * 16
    assert most == [1] * 32


@pytest.mark.parametrize("path", ["counts", "files"])
def test_an_abandoned_upload_leaves_nothing(folder, ink_model, path):
    server, arriving = Server(folder, ink_model), folder / ".roughcount" / "sent"
    try:
        port = int(server.address.split(":")[2].strip("/"))
        with socket.create_connection(("127.0.0.1", port)) as connection:
            head = f"POST /api/{path}?name=x.png HTTP/1.1\r\nHost: localhost\r\n"
            connection.sendall(f"{head}Content-Length: 5000\r\n\r\nhalf".encode())
            wait_for(lambda: [*arriving.glob("*")])
        wait_for(lambda: not [*arriving.glob("*")])
        assert len(server.api.listed()) == 4
    finally:
        server.stop()


def test_a_second_server_is_sent_to_the_first_and_a_kill_loses_nothing(folder, ink_model):
    arguments = ("serve", folder, "--model", ink_model, "--port", 0)
    with start(*arguments, stderr=subprocess.PIPE) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+/", server.stderr.readline())[0]
            second = run(*arguments, timeout=120)
            body = json.dumps({"photo": "a.png", "guess": 7}).encode()
            headers = {"Content-Type": "application/json"}
            request = urllib.request.Request(f"{address}api/guess", body, headers, method="PUT")
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()
        finally:
            server.kill()
    assert (second.returncode, address in second.stderr) == (2, True)
    (left := folder / ".roughcount" / "sent" / "half.png").parent.mkdir()
    left.touch()
    with serving(folder) as api:
        assert (api.file("a.png")["record"]["count"], left.exists()) == (10, False)
    assert saved(folder) == {"a.png": [(7, 7, False)]}
