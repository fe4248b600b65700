from pathlib import Path

from roughcount.core.labels import Label, LabelledPhoto, Point, Region

LEFT, RIGHT = Region(0, 0, 50, 100), Region(50, 0, 50, 100)


def photo(*labels):
    return LabelledPhoto(Path("a.jpg"), (100, 100), labels)


def guess(count, name=None, region=None):
    return Label(count, count, region, class_name=name)


def test_the_total_is_the_sum_of_each_classes_median():
    seals = photo(guess(10, "pup"), guess(12, "pup"), guess(90, "pup"), guess(3, "cow"))
    assert seals.total().count == 15
    assert seals.of_class("cow").labels == (guess(3),)


def test_a_class_that_is_labelled_in_parts_adds_up_with_a_whole_one():
    seals = photo(guess(10, "pup"), guess(1, "cow", LEFT), guess(2, "cow", RIGHT))
    assert seals.merged().labels == (guess(13),)


def test_a_missing_class_is_unknown_and_not_zero():
    seals = photo(guess(4, "pup", LEFT), guess(6, "pup", RIGHT), guess(1, "cow", LEFT))
    assert (seals.total().regions, seals.total().count) == ((LEFT,), 5)
    assert seals.merged(["pup", "cow", "bull"]).labels == seals.of_class("bull").labels == ()


def test_only_a_zero_without_a_class_says_something_of_each_class():
    assert photo(guess(0)).of_class("pup").labels == (guess(0),)
    assert photo(guess(5)).of_class("pup").labels == ()


def test_points_are_given_once_where_regions_overlap():
    shared, beyond = Point(40, 10), Point(60, 10)
    patch = Region(30, 0, 40, 20)
    labels = Label.of_points([Point(41, 11), beyond], patch), Label.of_points([shared], LEFT)
    marked = photo(*labels, guess(7, region=RIGHT)).marked()
    assert (marked.regions, marked.points) == ((LEFT, patch), (shared, beyond))


def test_points_stay_only_with_a_count_that_they_match():
    dots = Label.of_points([Point(1, 1)])
    assert photo(dots, guess(9), Label(1, 1, exact=True)).marked().points == dots.points
    assert photo(dots, Label(3, 3, exact=True)).marked().regions == ()
