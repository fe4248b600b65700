"""Keeping up with a camera, on a clock that only the work moves."""

from roughcount.pipeline.pace import BACKLOG, Pace
from roughcount.progress import Progress


class Notes(Progress):
    def __init__(self):
        self.notes = []

    def note(self, message):
        self.notes.append(message)


def run(notes, count_costs, look_costs=0.0, step=0.2):
    """The times of the counts in two minutes of frames that all wait their turn."""
    now, counts = [0.0], []
    pace = Pace("gate", "bundled", 1.0, notes, lambda: now[0])
    for number in range(round(120 / step)):
        pace.reach(time := number * step)
        due = pace.has_time(step) and (not counts or int(time) > int(counts[-1]))
        with pace.working():
            now[0] += look_costs / (2 if pace.is_hurried else 1) + due * count_costs
        if due:
            pace.counted()
            counts.append(time)
        assert pace.behind < BACKLOG
    return counts


def test_a_machine_that_keeps_up_counts_each_second_and_says_nothing():
    assert (len(run(notes := Notes(), 0.5, 0.08)), notes.notes) == (120, [])


def test_a_slow_machine_counts_less_often_states_the_rate_and_mentions_fast_once():
    notes = Notes()
    assert [len(run(notes, 3.0)) for _ in range(2)] == [41, 41]
    assert ["counts every 2.9 s" in each or "every 3 s" in each for each in notes.notes] == [
        True
    ] * 2
    assert ["fast" in each for each in notes.notes] == [True, False]


def test_lines_that_fill_the_machine_leave_room_for_counts():
    assert len(run(Notes(), 1.0, look_costs=0.22)) >= 120 / BACKLOG


def test_a_camera_that_sends_few_frames_is_not_blamed_on_the_machine():
    assert (len(run(notes := Notes(), 0.5, step=4)), notes.notes) == (30, [])
