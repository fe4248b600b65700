import csv
import json
import math
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.commands import run
from support.ink import save_squares

from roughcount.errors import InputError
from roughcount.outputs.rows import Csv
from roughcount.pipeline.summary import Summary
from roughcount.progress import Progress

BERLIN = ZoneInfo("Europe/Berlin")
NOON = datetime(2026, 5, 1, 12, tzinfo=UTC)
COLUMNS = ["path", "time", "clock", "count", "low", "high", "=a, b.count", "blackout", "events"]


def row(clock, count, **more):
    record = {"path": "hall/a.jpg", "clock": clock.isoformat(), "count": count}
    return record | {"low": count, "high": count, **more}


@pytest.fixture(params=["jsonl", "csv"])
def summarise(request, tmp_path):
    def summarise(records, by="hour", zone=None, limits=None):
        rows = Csv([*COLUMNS, "error", "door.in", "door.out"])
        lines = [rows.header(), *map(rows.row, records)]
        if request.param == "jsonl":
            lines = [json.dumps(each) + "\n" for each in records]
        (file := tmp_path / "results").write_text("".join(lines))
        return Summary([file], limits or {}, zone, Progress()).periods(by)

    return summarise


def test_a_gap_is_never_a_zero(summarise):
    def at(minute, count, **more):
        return row(NOON + timedelta(minutes=minute), count, **more)

    records = [at(0, 10), at(10, 40), at(20, 10), at(30, 0, blackout=True), at(120, 0), at(130, 4)]
    first, dead, last = summarise(records, limits={"total": 30})
    assert (first.camera, first.zone, first.start) == ("hall", "total", NOON)
    assert (first.mean, first.peak, first.seconds_over, first.seen) == (20, 40, 600, 0.5)
    assert first.peak_time == NOON + timedelta(minutes=10)
    assert (dead.mean, dead.peak, dead.seconds_over, dead.seen) == (None, None, None, 0)
    assert (last.mean, last.seconds_over) == (2, 0)


def test_zones_take_the_limit_of_their_events_and_lines_their_steps(summarise):
    def at(minute, count, entered, **more):
        more |= {"zones": {"=a, b": {"count": count}}, "lines": {"door": {"in": entered, "out": 1}}}
        return row(NOON + timedelta(minutes=minute), 50, path="a.mp4", time=0, **more)

    events = [{"state": "back"}, {"zone": "=a, b", "state": "above", "limit": 7.5}]
    # The third row is from a restarted run.
    records = [at(0, 5, 2), at(30, 9, 10, events=events), at(60, 8, 0), at(90, 8, 3)]
    found = {(each.zone, each.start.hour): each for each in summarise(records)}
    assert [found["=a, b", hour].seconds_over for hour in (12, 13)] == [1800, 3600]
    assert found["total", 12].seconds_over is None
    assert [(found["door", hour].entered, found["door", hour].left) for hour in (12, 13)] == [
        (10, 1),
        (3, 1),
    ]


@pytest.mark.parametrize("clock", ["with offsets", "bare", "of a video"])
@pytest.mark.parametrize(("month", "day", "hours"), [(3, 29, 23), (10, 25, 25)])
def test_the_night_when_clocks_change(summarise, clock, month, day, hours):
    midnight = datetime(2026, month, day, tzinfo=BERLIN)
    records = []
    for step in range(6 * hours):
        seconds = timedelta(minutes=10 * step)
        local = (midnight.astimezone(UTC) + seconds).astimezone(BERLIN)
        if clock == "of a video":
            shown = midnight.replace(tzinfo=None) + seconds
            records.append(row(shown, step // 6, time=seconds.total_seconds()))
        else:
            records.append(row(local.replace(tzinfo=None) if clock == "bare" else local, step // 6))
    zone = None if clock == "with offsets" else BERLIN
    assert [(each.mean, each.seen) for each in summarise(records, "hour", zone)] == [
        (hour, 1) for hour in range(hours)
    ]
    [whole] = summarise(records, "day", zone)
    assert (whole.start.isoformat(), whole.seen) == (midnight.isoformat(), 1)


@settings(max_examples=25)
@given(st.dictionaries(st.integers(0, 300_000), st.integers(0, 99), min_size=1, max_size=30))
def test_rows_in_any_order_keep_their_peak_and_their_mean_between_them(tmp_path_factory, counts):
    file = tmp_path_factory.mktemp("summary") / "a.jsonl"
    records = [row(NOON + timedelta(seconds=at), count) for at, count in counts.items()]
    file.write_text("\n".join(map(json.dumps, records)))
    for each in Summary([file], {}, None, Progress()).periods("day"):
        inside = [n for at, n in counts.items() if (NOON + timedelta(0, at)).day == each.start.day]
        assert each.peak == max(inside, default=None) and 0 <= each.seen <= 1
        assert min(inside) - 1e-9 <= each.mean <= each.peak + 1e-9 if inside else each.mean is None


def test_a_clock_that_was_never_set_brings_no_years_of_empty_rows(summarise):
    assert len(summarise([row(NOON.replace(year=2000), 1), row(NOON, 2)])) == 2


def test_results_that_cannot_be_summarised_say_why(summarise, tmp_path):
    with pytest.raises(InputError, match="--start"):
        summarise([{"path": "a.mp4", "time": 0, "count": 1, "low": 0, "high": 2}])
    with pytest.raises(InputError, match=r"record 2 .*1/5/26"):
        summarise([row(NOON, 1), row(NOON, 1) | {"clock": "1/5/26 12:00"}])
    (labels := tmp_path / "labels.csv").write_text("image,count\na.jpg,3\n")
    with pytest.raises(InputError, match="neither"):
        Summary([labels], {}, None, Progress())


def test_snapshots_from_count_to_a_report(ink_model, tmp_path):
    for camera, time, number in [("<b>", "1800", 20), ("<b>", "1830", 40), ("yard", "1800", 30)]:
        save_squares(tmp_path / camera / f"20260501_{time}00.png", number)
    run("count", "<b>", "yard", "--model", ink_model, "--output=all.csv", cwd=tmp_path)
    result = run("summary", "all.csv", "--format=csv", "--report=a.html", cwd=tmp_path)
    rows = csv.DictReader(result.stdout.splitlines())
    assert [(each["camera"], each["mean"], each["peak"]) for each in rows] == [
        ("<b>", "30.0", "40.0"),
        ("yard", "30.0", "30.0"),
    ]
    report = (tmp_path / "a.html").read_text()
    assert report.count("<svg") == 2 and "<b>" not in report


SAVED = {
    "semicolons": lambda rows: "\r\n".join(";".join(x) for x in rows).encode("utf-8-sig"),
    "decimal commas": lambda rows: "\n".join(
        ";".join(re.sub(r"^(\d+)\.(\d+)$", r"\1,\2", cell) for cell in x) for x in rows
    ).encode("cp1252"),
    "unicode text": lambda rows: "\n".join("\t".join(x) for x in rows).encode("utf-16"),
    "capitals": lambda rows: "\n".join(
        ",".join(x) for x in [[cell.title() for cell in rows[0]], *rows[1:]]
    ).encode(),
}


@pytest.mark.parametrize("saved", SAVED)
def test_a_csv_that_a_spreadsheet_saved_reads_the_same(tmp_path, saved):
    rows = [["path", "clock", "count", "Süd.count", "Süd.per_m2", "classes.pup.count", "events"]]
    for minute, count in enumerate([12.5, 40.25, 7.125]):
        clock, event = NOON + timedelta(minutes=minute), "Süd above 1.5 per m² (now 2.01)"
        rows.append(["hall/a.jpg", clock.isoformat(), *map(str, [count, count / 2, count / 20, 1])])
        rows[-1].append(event * (minute == 1))
    (clean := tmp_path / "a.csv").write_text("\n".join(",".join(x) for x in rows), "utf-8")
    (other := tmp_path / "b.csv").write_bytes(SAVED[saved](rows))
    expected, found = (Summary([x], {}, None, Progress()).periods("hour") for x in (clean, other))
    assert found == expected and [each.zone for each in found] == ["total", "Süd"]
    assert (found[1].peak_per_m2, found[1].limit, found[1].seconds_over) == (
        2.0125,
        "1.5 per m²",
        60,
    )


def test_a_count_that_is_no_number_is_a_gap(summarise):
    counts = [10, math.nan, math.inf, 20]
    [hour] = summarise([row(NOON + timedelta(minutes=n), x) for n, x in enumerate(counts)])
    assert (hour.mean, hour.peak, hour.seen) == (15, 20, 2 / 60)


def test_a_stream_that_is_counted_late_is_still_seen(summarise):
    seconds = [*range(30), *range(30, 121, 10)]
    stream = {"path": "rtsp://camera/", "live": True}
    rows = [row(NOON + timedelta(seconds=at), 5, time=at, **stream) for at in seconds]
    assert [each.seen for each in summarise(rows, "minute")[:2]] == [1, 1]


def test_each_run_in_a_file_keeps_its_own_limit(summarise):
    def run_of(minute, limit):
        event = [{"zone": "total", "state": "above", "limit": limit}]
        for at, count in enumerate([30, 30, 60, 60]):
            clock = NOON + timedelta(minutes=minute, seconds=15 * at)
            yield row(clock, count, time=15 * at, events=event * (at == 3))

    found = summarise([*run_of(0, 20), *run_of(1, 50)], "minute")
    assert [(each.limit, each.seconds_over) for each in found] == [("20", 60), ("50", 30)]


def test_the_same_rows_in_two_files_are_taken_once(tmp_path):
    def at(minute):
        clock, lines = NOON + timedelta(minutes=minute), {"door": {"in": minute, "out": 0}}
        return json.dumps(row(clock, 5, time=60 * minute, lines=lines))

    for name, minutes in (("a", 30), ("b", 20)):
        (tmp_path / name).write_text("\n".join(map(at, range(minutes))))
    _, door = Summary(sorted(tmp_path.iterdir()), {}, None, Progress()).periods("hour")
    assert (door.entered, door.seen) == (29, 0.5)
