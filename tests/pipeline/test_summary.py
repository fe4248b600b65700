import csv
import json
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
