import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from support.commands import run
from support.ink import save_squares, write_ink_model

import roughcount
from roughcount.core.count_map import CountMap
from roughcount.counting.card import fingerprint
from roughcount.outputs.scores import caveats, predictions_csv, scores_json, scores_table


def test_scores_worked_out_by_hand(tmp_path):
    for name, number in {"a": 10, "b": 100, "<img src=x>": 200}.items():
        save_squares(tmp_path / f"{name}.png", number)
    (tmp_path / "t.csv").write_text("image,count\na.png,10\nb.png,100-106\n<img src=x>.png,160\n")
    model = write_ink_model(tmp_path / "model", seen=[fingerprint(tmp_path / "a.png")])
    result = run(
        "evaluate", "t.csv", "--model", model, "--format", "json", "--predictions", "p.csv",
        "--report", "r.html", cwd=tmp_path,
    )  # fmt: skip

    scores = json.loads(result.stdout)
    expected = {"photos": 3, "mae": 43 / 3, "rmse": (1609 / 3) ** 0.5, "bias": 37 / 3}
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert (scores["coverage"], scores["trained_on"]) == (pytest.approx(2 / 3), 1)
    assert [band["photos"] for band in scores["bands"]] == [1, 2, 0, 0, 0, 0]
    assert "trained on 1 of these 3" in result.stderr
    rows = csv.DictReader((tmp_path / "p.csv").read_text().splitlines())
    assert [(row["label"], row["count"]) for row in rows][1] == ("103.0", "100.0")
    report = (tmp_path / "r.html").read_text()
    assert "<img src=x>" not in report and "&lt;img src=x&gt;" in report
    assert report.count('src="data:image/jpeg') == 3


def test_classes_are_scored_one_by_one(ink, tmp_path, monkeypatch):
    whole = ink.count(save_squares(tmp_path / "a.png", 40))
    layers = whole.map.layers * np.array([0.75, 0.25], np.float32)[:, None, None]
    estimate = replace(whole, map=CountMap(layers, whole.map.size, ("pup", "cow")))
    card = ink.card.model_copy(update={"classes": dict.fromkeys(("pup", "cow"), ink.card.range)})
    table = tmp_path / "t.csv"

    def scored(text, **where):
        table.write_text(text)
        return roughcount.evaluate(table, ink, where=where)

    both = "image,class,count\na.png,Pup,28\na.png,cow,11\n"
    assert scored(both).scores.bias == 1 and "sum of Pup, cow" in caveats(scored(both))[0]

    monkeypatch.setattr(roughcount.Counter, "card", card)
    monkeypatch.setattr(roughcount.Counter, "count", lambda *_, **__: estimate)
    result = scored(both)
    assert {name: x.bias for name, x in result.class_scores.items()} == {"pup": 2, "cow": -1}
    assert result.scores.bias == 1 and scores_json(result)["classes"]["cow"]["mae"] == 1
    assert scores_table(result).splitlines()[-1].split()[:3] == ["cow", "1", "1.0"]
    assert predictions_csv(result).splitlines()[-1].endswith(",cow")
    assert scored("image,count\na.png,37\n").scores.bias == 3
    assert scored("image,class,count\na.png,cow,11\n").scores.bias == -1
    assert scored(both.replace("class", "species"), species="pup").scores.bias == 2
    with pytest.raises(roughcount.InputError, match="'bull', but the model counts pup, cow"):
        scored("image,class,count\na.png,bull,1\n")


def test_predictions_do_not_replace_another_table(ink_model, tmp_path):
    save_squares(tmp_path / "a.png", 10)
    for name in ("test.csv", "train.csv"):
        (tmp_path / name).write_text("image,count\na.png,10\n")
    result = run(
        "evaluate", "test.csv", "--model", ink_model, "--predictions=train.csv", cwd=tmp_path
    )
    assert result.returncode == 2 and "--overwrite" in result.stderr
    assert (tmp_path / "train.csv").read_text() == "image,count\na.png,10\n"


def test_rectangles_are_scored_where_they_lie(ink, tmp_path):
    save_squares(tmp_path / "a.png", 24)
    (tmp_path / "t.csv").write_text("image,count,x,y,width,height\na.png,10,16,0,64,192\n")
    assert roughcount.evaluate(tmp_path / "t.csv", ink).scores.bias == pytest.approx(2)


def test_a_photo_that_fails_to_decode_is_reported_not_dropped(ink_model, tmp_path):
    save_squares(tmp_path / "a.png", 10)
    data = save_squares(tmp_path / "b.png", 10).read_bytes()
    (tmp_path / "b.png").write_bytes(data[:60] + bytes(40) + data[100:])
    (tmp_path / "t.csv").write_text("image,count\na.png,10\nb.png,10\n")
    result = run("evaluate", "t.csv", "--model", ink_model, cwd=tmp_path)
    assert result.returncode == 1
    assert "b.png" in result.stderr
    assert result.stdout.splitlines()[1].split() == ["All", "1", "0.0", "0.0", "+0.0", "100%"]
