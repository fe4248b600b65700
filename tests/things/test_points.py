import pytest
from support.heaps import ACROSS, BLUE, RED, heap, lie_on

import roughcount
from roughcount.core.labels import Label, LabelledPhoto, Point, Region
from roughcount.errors import TrainingError
from roughcount.inputs.label_writer import write_labels
from roughcount.learning.things import run


@pytest.fixture(autouse=True)
def no_people(monkeypatch):
    """Looking for people takes most of a small run's time."""
    monkeypatch.setattr(run, "_untaught_f1", lambda *_: 0.0)


def label(centres, name=None, size=ACROSS, region=None):
    return Label.of_points([Point(x, y, size) for x, y in centres], region, name)


def table(folder, *images_and_labels):
    photos = []
    for index, (image, *labels) in enumerate(images_and_labels):
        image.save(folder / f"{index}.png")
        photos.append(LabelledPhoto(folder / f"{index}.png", image.size, tuple(labels)))
    write_labels(photos, folder / "labels.csv")
    return folder / "labels.csv"


def test_one_photo_of_boxes_teaches_two_classes(tmp_path):
    image, reds, blues = heap((12, RED), (9, BLUE))
    labels = table(tmp_path, (image, label(reds, "red"), label(blues, "blue")))
    result = roughcount.train(labels, tmp_path / "model")
    assert result.card.history[-1].points == 21

    other, reds, blues = heap((5, RED), (13, BLUE), seed=1)
    estimate = roughcount.load(result).count(other)
    assert lie_on(estimate.classes["red"].points, reds)
    assert lie_on(estimate.classes["blue"].points, blues)
    blue = estimate.to_dict()["classes"]["blue"]
    assert blue["low"] <= 13 <= blue["high"]
    with pytest.raises(TrainingError, match="tables together"):
        roughcount.train(labels, tmp_path / "again", from_model=result.folder)


def test_dots_in_one_region_do_not_make_the_rest_bare_ground(tmp_path):
    image, reds, _ = heap((28, RED), (12, BLUE), size=(560, 280))
    dots = label(reds[reds[:, 0] < 224], size=None, region=Region(0, 0, 224, 280))
    counter = roughcount.load(roughcount.train(table(tmp_path, (image, dots)), tmp_path / "model"))
    assert lie_on(counter.count(image).points, reds)


@pytest.mark.parametrize(
    ("untaught", "rival_error", "method"), [(0.9, 9, "head"), (0.5, 0, "head"), (0.5, 9, "things")]
)
def test_people_keep_the_better_of_the_two_ways(
    tmp_path, monkeypatch, untaught, rival_error, method
):
    heaps = [heap((number, RED), size=(168, 168), seed=number) for number in (3, 5, 7)]

    def teach(request, _):
        counts = {x.photo.path: x.total.count + rival_error for x in request.examples}
        card = run.ModelFolder.open().card.derive(method="head")
        return run.TrainingResult(request.output, card, (), counts)

    monkeypatch.setattr(run, "teach", teach)
    monkeypatch.setattr(run, "_untaught_f1", lambda *_: untaught)
    labels = table(tmp_path, *((image, label(centres)) for image, centres in heaps))
    assert roughcount.train(labels, tmp_path / "model").card.method == method
