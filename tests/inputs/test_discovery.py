import os
from pathlib import Path

import pytest

from roughcount.inputs.discovery import Item, Kind, discover


@pytest.fixture(autouse=True)
def _work_in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def search(*arguments):
    skipped = {}
    items = discover(arguments, lambda path, reason: skipped.update({path.name: reason}))
    return [Path(item.path).as_posix() for item in items], skipped


def test_folders_are_searched_in_natural_order():
    names = ["d/2.jpg", "d/10.JPG", "d/a/1.heic", "d/B.png", "d/day2/1.mp4", "d/day10/².jpg"]
    touch(*reversed(names))
    assert search("d") == (names, {})


def test_junk_is_silent_and_other_files_are_reported():
    touch("d/a.jpg", "d/.DS_Store", "d/Thumbs.db", "d/._a.jpg", "d/__MACOSX/b.jpg", "d/.git/c.png")
    touch("d/notes.txt", "d/a.CR2", "d/.b.jpg")
    assert search("d") == (
        ["d/a.jpg"],
        {
            "notes.txt": "not a photo or video",
            "a.CR2": "camera RAW; export a JPEG or TIFF",
            ".b.jpg": "hidden",
        },
    )


@pytest.mark.parametrize(
    ("argument", "kind"),
    [
        ("./a.jpg", Kind.PHOTO),
        ("no-suffix", Kind.PHOTO),
        ("a.MOV", Kind.VIDEO),
        ("rtsp://camera.invalid/live", Kind.STREAM),
        ("HTTPS://camera.invalid/a.m3u8", Kind.STREAM),
    ],
)
def test_a_named_input_keeps_its_spelling(argument, kind):
    touch("a.jpg", "no-suffix", "a.MOV")
    assert list(discover([argument])) == [Item(argument, kind)]


@pytest.mark.parametrize(
    ("argument", "message"),
    [("gone.jpg", "no such file"), ("empty", "no photos"), ("", "empty"), ("x" * 999, "too long")],
    ids=["missing", "empty folder", "empty path", "long name"],
)
def test_an_unreadable_input_does_not_end_the_search(argument, message):
    touch("a.jpg", "empty/.DS_Store")
    bad, good = discover([argument, "a.jpg"])
    assert (bad.path, bad.kind, good.kind) == (argument, Kind.UNREADABLE, Kind.PHOTO)
    assert message in bad.error


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links and named pipes")
def test_loops_broken_links_and_pipes():
    touch("d/a.jpg")
    Path("d/again").symlink_to(".")
    Path("d/broken.jpg").symlink_to("nowhere")
    Path("d/itself.jpg").symlink_to("itself.jpg")
    os.mkfifo("d/pipe.jpg")
    assert [item.kind for item in discover(["d"])] == [Kind.PHOTO] + [Kind.UNREADABLE] * 3
    assert list(search("d")[1]) == ["again"]


def test_folders_are_listed_only_when_reached():
    touch("d/a.jpg", "d/later/b.jpg")
    items = discover(["d"])
    next(items)
    touch("d/later/c.jpg")
    assert [Path(item.path).name for item in items] == ["b.jpg", "c.jpg"]
