"""Running the real command in a process of its own."""

import json
import subprocess
import sys
import time

COMMAND = [sys.executable, "-m", "roughcount"]


def run(*arguments, **options):
    result = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, encoding="utf-8", **options
    )
    assert "Traceback" not in result.stderr, result.stderr
    return result


def start(*arguments, **options):
    return subprocess.Popen([*COMMAND, *map(str, arguments)], encoding="utf-8", **options)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition was never met"
        time.sleep(0.05)
    return result
